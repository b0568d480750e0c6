"""The search when random effects are integrated by quadrature: its starts, and how many nodes it needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from derive.errors import LimitExceeded, NoEstimate
from derive.limits import NODES
from derive.runtime.data.inputs import Array
from derive.runtime.observations import Observations
from derive.runtime.optimize.arrays import ArrayObjective
from derive.runtime.optimize.failures import impossible
from derive.runtime.optimize.fitting import Maximum, log_likelihood, maximum_at, orthogonalised, require_few
from derive.runtime.optimize.guesses import guessed_points, rescaled
from derive.runtime.optimize.marginal import MarginalTerm
from derive.runtime.optimize.result import SearchOptions, SearchResult
from derive.runtime.optimize.search import search
from derive.runtime.optimize.terms import Term
from derive.runtime.outcome import Outcome

COUNTS = (5, 9, 15, 25, 41, 67, 109, 177, 287)  # of the nodes for one effect
AGREEMENT = 1e-9  # nats for each group, between two counts
ROUGH_AGREEMENT = 1e-6  # the same, which will do where no more nodes are allowed
PATIENT_NODES = 41  # with fewer, a search may fail only because its derivatives do not match its values
STARTING_ROWS = 1024
OTHER_SPREADS = (0.1, 5.0)  # times the guess at each spread, for further starts


def maximise_marginal(outcome: Outcome, objective: ArrayObjective, options: SearchOptions) -> tuple[Maximum, Any]:
    """The maximum, and a function that gives the posterior means there of functions of the body's arguments."""
    require_few(objective.parameters)
    objective, options = orthogonalised(objective), objective.parameters.options(options)
    if _term(objective).is_gaussian:
        _require_few_nodes(objective)
        objective = _centred(objective, options)
        result = search(outcome, objective, options)
    else:
        result, objective = _with_enough_nodes(outcome, _centred(_with_nodes(objective, COUNTS[1]), options), options)

    def means(function: Callable[..., tuple]) -> Array:
        return _term(objective).means(objective.position(result.point), function)

    return maximum_at(result, objective), means


def integrated_loglik(objective: ArrayObjective, values: Mapping[str, Any]) -> Any:
    """At one value of the parameters, with as many nodes as it needs there."""
    parameters, point = objective.parameters, objective.parameters.pack(values)
    if parameters.allows(point) and not _term(objective).is_gaussian:
        counts = _allowed_counts(objective)
        place, gap = _enough(objective, parameters.inward(point), counts, 0)
        _require_agreement(gap, counts)
        objective = _with_nodes(objective, counts[place])
    return log_likelihood(objective, values)


def _term(objective: ArrayObjective) -> MarginalTerm:
    (term,) = objective.likelihood
    assert isinstance(term, MarginalTerm)
    return term


def _with_nodes(objective: ArrayObjective, count: int) -> ArrayObjective:
    return replace(objective, likelihood=[replace(_term(objective), nodes=count)])


def _require_few_nodes(objective: ArrayObjective) -> None:
    if _term(objective).nodes ** _term(objective).effects > NODES:
        raise LimitExceeded(f"too large: the limit is {NODES:,} nodes in the integral over one group's effects")


def _centred(objective: ArrayObjective, options: SearchOptions) -> ArrayObjective:
    """The coefficients are guessed as if there were no effects, and the spreads then by the integrals."""
    term, parameters = _term(objective), objective.parameters
    rows = term.rows.subsample(4 * STARTING_ROWS)
    zeros = {f"node {place}": np.zeros(rows.count) for place in range(1 + term.effects)}
    fixed = Term(Observations(dict(zip(rows.names, rows.columns, strict=True)) | zeros, rows.weights), term.body)
    points = guessed_points(replace(objective, likelihood=[fixed]), is_concave=True)[:1]
    rough = _with_nodes(objective, 3).subsample(STARTING_ROWS)
    if not len(points) or not len(points := rescaled(rough, points)):
        raise impossible(options)
    is_spread = (parameters.lower == 0) & parameters.closed[0]
    others = [np.where(is_spread, factor * points[0], points[0]) for factor in OTHER_SPREADS if is_spread.any()]
    return replace(objective, is_costly=True).centred_at(points[0], others)


def _with_enough_nodes(
    outcome: Outcome, objective: ArrayObjective, options: SearchOptions
) -> tuple[SearchResult, ArrayObjective]:
    """The search is made again for as long as more nodes change the likelihood at its maximum."""
    counts = _allowed_counts(objective)
    place, _ = _enough(objective.subsample(STARTING_ROWS), objective.box.centre, counts[:4], 0)
    while True:
        objective, trial = _with_nodes(objective, counts[place]), Outcome()
        try:
            result = search(trial, objective, options)
        except NoEstimate:
            if counts[place] >= min(PATIENT_NODES, counts[-1]):
                raise
            place = min(place + 2, len(counts) - 1)
            continue
        needed, gap = _enough(objective, result.point, counts, min(place, len(counts) - 2))
        _require_agreement(gap, counts)
        if needed <= place:
            outcome.including(trial)
            return result, objective
        inside = np.where(objective.box.contains(result.point), result.point, objective.box.centre)
        place, objective = needed, objective.centred_at(inside)


def _allowed_counts(objective: ArrayObjective) -> list[int]:
    _require_few_nodes(_with_nodes(objective, COUNTS[1]))
    return [count for count in COUNTS if count ** _term(objective).effects <= NODES]


def _require_agreement(gap: float, counts: Sequence[int]) -> None:
    if gap > ROUGH_AGREEMENT:
        raise LimitExceeded(
            f"the integral over the effects does not settle within the limit of {counts[-1]} nodes for each,"
            " as when its integrand has corners, heavy tails or several peaks"
        )


def _enough(objective: ArrayObjective, point: Array, counts: Sequence[int], first: int) -> tuple[int, float]:
    """The place of the first count that agrees with the next, or else of the last, and by how much they differ."""
    values = (_with_nodes(objective, count).value(point) for count in counts[first:])
    scale = len(_term(objective).rows.starts) * _term(objective).factor
    for place, (rough, fine) in enumerate(pairwise(values), first):
        if (gap := abs(fine - rough) / scale) < AGREEMENT:
            return place, gap
    return len(counts) - 1, gap


def by_code(names: Sequence[str], means: Array, codes: Array, count: int) -> dict[str, Array]:
    """Each effect's means for all the labels or rows, with NaN for those that have no weight."""
    whole = np.full((len(names), count), np.nan)
    whole[:, codes] = means
    return dict(zip(names, whole, strict=True))
