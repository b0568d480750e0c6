"""The search over arrays from end to end: coordinates, starts, the maximum, and what the fit keeps of it."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from derive.errors import NoEstimate
from derive.limits import SEARCHED, require_within
from derive.runtime.covariance import Covariance, dense_covariance, shapes_of
from derive.runtime.gram import Gram, gram
from derive.runtime.optimize.arrays import ArrayObjective
from derive.runtime.optimize.designs import Piece, dense, piece_of
from derive.runtime.optimize.equalities import Equalities, Equality
from derive.runtime.optimize.failures import impossible
from derive.runtime.optimize.guesses import GUESSING_ROWS, guessed_points
from derive.runtime.optimize.parameters import Parameters
from derive.runtime.optimize.result import SearchOptions, SearchResult
from derive.runtime.optimize.search import covariance_of, search
from derive.runtime.optimize.terms import Body, Term
from derive.runtime.outcome import Outcome

MOST_COPIED = 1 << 20  # values that a fit keeps for its intervals
MOST_LABELS_WHITENED = 300  # their indicators are then dense columns
MOST_ROUNDS = 30
GAP_COST = 1e-14  # nats: what is left of an equality's gap is then far below a standard error
WEAK_PRIOR = 1e-7  # of a column's length: what a prior is taken to add, in the test for collinear columns


@dataclass
class Maximum:
    """The estimates by name, their covariance, and the log-likelihood there and as a function of the parameters."""

    estimates: dict[str, Any]
    covariance: Callable[[], Covariance]
    peak: Callable[[], Any]
    loglik: Callable[..., Any]


def maximise_arrays(outcome: Outcome, objective: ArrayObjective, options: SearchOptions, is_concave: bool) -> Maximum:
    require_few(objective.parameters)
    blocks = objective.parameters.blocks.values()
    objective = without_columns(objective, [each.name for each in blocks if len(each.labels) > MOST_LABELS_WHITENED])
    objective = centred(orthogonalised(objective), options, is_concave)
    return maximum_at(search(outcome, objective, objective.parameters.options(options)), objective)


def maximise_within(
    outcome: Outcome, objective: ArrayObjective, options: SearchOptions, is_concave: bool, listed: Sequence[Equality]
) -> Maximum:
    """Under equalities. If they only identify the parameters, no multiplier moves and the first round meets them."""
    require_few(objective.parameters)
    equalities = Equalities.of(listed, objective.parameters)
    objective = centred(orthogonalised(replace(objective, equalities=equalities)), options, is_concave)
    parameters, scale = objective.parameters, np.array([each.step_scale for each in objective.ranges])
    equalities = equalities.stiffened(parameters, scale, objective.size)
    for _ in range(MOST_ROUNDS):
        objective = replace(objective, equalities=equalities)
        result = search(outcome, objective, parameters.options(options))
        if (equalities.weights * equalities.gaps(parameters, result.point) ** 2).max() < GAP_COST:
            break
        equalities, objective = equalities.after(parameters, result.point), objective.centred_at(result.point)
    else:
        raise NoEstimate("no maximum was found that meets the model's equalities")
    outcome.equalities = {name: equalities.matrix[:, places] for name, places in parameters.places.items()}
    return maximum_at(result, objective)


def without_columns(objective: ArrayObjective, names: Collection[str]) -> ArrayObjective:
    """With these blocks left out of the test for collinear columns."""
    blocks = (replace(each, column="") if each.name in names else each for each in objective.parameters.blocks.values())
    return replace(objective, parameters=Parameters(*blocks)) if names else objective


def require_few(parameters: Parameters) -> None:
    require_within(parameters.size, SEARCHED, "numbers in one numeric search")


def centred(objective: ArrayObjective, options: SearchOptions, is_concave: bool) -> ArrayObjective:
    """At the best guess, with as many more as the objective's shape calls for. Zero will do for a concave one."""
    parameters, zero = objective.parameters, np.zeros(objective.parameters.size)
    is_free = np.isinf([parameters.lower, parameters.upper]).all() and len(parameters.coefficients) == len(zero)
    if is_concave and is_free and not objective.is_kinked and not objective.barrier():
        return objective.centred_at(zero)
    points = guessed_points(objective, is_concave)
    if not len(points):
        raise impossible(parameters.options(options))
    count = 1 if options.unimodal else 12 if objective.priors else 2 if is_concave else 6
    return objective.centred_at(points[0], [*points[1:count]])


def orthogonalised(objective: ArrayObjective) -> ArrayObjective:
    """Refuse collinear columns, and search along orthogonal ones where they nearly are."""
    parameters, places = objective.parameters, objective.parameters.coefficients
    with_prior = [piece.places for term in objective.priors for own in _head(term, parameters) for piece in own]
    is_held = np.isin(places, np.concatenate([places[:0], *with_prior]))
    if not len(places) or (is_held.all() and objective.count < len(places)):
        return objective
    coarse = objective.subsample(max(GUESSING_ROWS // 4, 50 * len(places)))
    products = _products(coarse)
    if products is None or (products.is_safe and products.norms.all()):
        return objective
    products = products if coarse is objective else _products(objective)
    prior = Gram.holding(np.diag(is_held * np.where(products.norms == 0, 1.0, WEAK_PRIOR * products.norms) ** 2))
    if objective.equalities:
        rows = objective.equalities.matrix[:, places] * products.norms.max()
        prior += Gram.holding(rows.T @ rows)
    basis = parameters.whitener(products + prior, places)
    is_bounded = np.isfinite([parameters.lower[places], parameters.upper[places]]).any()
    if is_bounded or any(body.is_kinked for term in objective.priors for body, _ in term.bodies):
        return objective
    parameters = copy(parameters)
    parameters.basis = basis
    return replace(objective, parameters=parameters)


def _head(term: Term, parameters: Parameters) -> list[list[Piece]]:
    return term.body.pieces(term.rows.subsample(1).block()[:-1], parameters)


def _products(objective: ArrayObjective) -> Any:
    """The Gram matrix of all the columns that the coefficients multiply."""
    found = [
        products
        for term in objective.likelihood
        for body, code in term.bodies
        if isinstance(body, Body)
        for products in term.rows.reduce(
            _block_products,
            width=objective.parameters.size // 8 + 1,
            body=body,
            code=code,
            parameters=objective.parameters,
        )
    ]
    return reduce(operator.add, found) if found else None


def _block_products(*block: Any, body: Body, code: tuple, parameters: Parameters) -> tuple:
    *columns, weights = block
    count, names = len(columns[0]), [name for name, each in parameters.blocks.items() if each.column]
    found = []
    for designs in body.designs(*columns, *code):
        own = {each.block: dense(piece_of(each, parameters, count), count) for each in designs if each.block in names}
        if own:
            parts = [own[name] if name in own else np.zeros((count, len(parameters.places[name]))) for name in names]
            found.append(gram(parts, weights))
    return tuple(found)


def maximum_at(result: SearchResult, objective: ArrayObjective) -> Maximum:
    """Rows that are too many to copy may change, so what the search knows of them is taken now."""
    parameters, point = objective.parameters, objective.parameters.normalised(result.point)
    estimates, is_large = parameters.unpack(point), objective.count * parameters.size > MOST_COPIED
    if equalities := objective.equalities:
        entries = equalities.met_exactly(parameters.pack(estimates))
        estimates = Parameters(*parameters.blocks.values()).unpack(entries)
    kept = objective if is_large else objective.with_rows(lambda rows: rows.kept())
    loglik = partial(log_likelihood, kept)
    if is_large and np.isfinite(result.value):
        peak = result.value - objective.log_prior(point) + sum(term.constant() for term in objective.likelihood)
    else:
        peak = None

    def covariance() -> Covariance:
        is_rough = not is_large and not np.any(result.frozen | result.at_kink)
        found = covariance_of(replace(result, point=point, hessian=None) if is_rough else result, kept)
        found = parameters.covariance_of_entries(point, found)
        return dense_covariance(shapes_of(estimates), equalities.conditioned(found) if equalities else found)

    return Maximum(estimates, covariance, lambda: loglik(estimates) if peak is None else peak, loglik)


def covariance_at(objective: ArrayObjective, estimates: Mapping[str, Any]) -> Covariance:
    """For a maximum that formulas gave."""
    point = objective.parameters.pack(estimates)
    return maximum_at(SearchResult(point, np.nan), objective.centred_at(point)).covariance()


def log_likelihood(objective: ArrayObjective, values: Mapping[str, Any]) -> Any:
    """At any values of the parameters, which may have leading axes. It is −∞ outside their ranges."""
    parameters = copy(objective.parameters)
    parameters.basis = None
    points = parameters.normalised(parameters.pack(values))
    value = ArrayObjective(parameters, objective.likelihood).value(parameters.inward(points))
    constant = sum(term.constant() for term in objective.likelihood)
    return np.where(parameters.allows(points), value + constant, -np.inf)[()]
