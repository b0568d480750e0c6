"""The objective in the shared parameters, with every label's own at their best.

Its Hessian is an arrow. With Cⱼ the covariance within label j and Bⱼ its cross derivatives, label j's estimates move
with the shared ones at the rate CⱼBⱼ, and the profile's Hessian is the shared block plus Σ BⱼᵀCⱼBⱼ. So time and memory
grow only in proportion to the number of labels.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from derive.errors import DeriveError, NoEstimate
from derive.runtime.by_label import ByLabel, Groups
from derive.runtime.covariance import arrow, dense_covariance, shapes_of
from derive.runtime.data.inputs import Array
from derive.runtime.floats import TINY
from derive.runtime.gram import exceeds, side_by_side
from derive.runtime.messages import in_words
from derive.runtime.optimize.arrays import ArrayObjective
from derive.runtime.optimize.failures import impossible
from derive.runtime.optimize.fitting import (
    MOST_COPIED,
    MOST_LABELS_WHITENED,
    Maximum,
    centred,
    log_likelihood,
    maximise_arrays,
    orthogonalised,
    require_few,
    without_columns,
)
from derive.runtime.optimize.guesses import GUESSING_ROWS
from derive.runtime.optimize.newton import trust_region_newton
from derive.runtime.optimize.objective import NO_WIDTH
from derive.runtime.optimize.parameters import START_MARGIN, Parameters
from derive.runtime.optimize.result import SearchOptions, SearchResult, Status
from derive.runtime.optimize.search import covariance_of, search
from derive.runtime.optimize.terms import ArrayBody, Body, Position, Term
from derive.runtime.outcome import Outcome

SCANNED_ROWS = 1 << 17  # in all the fits to single labels that may serve as starts
MOST_SCANNED, MOST_GUESSES = 12, 2
ROUGHLY = 1e-2  # standard errors: near enough for a start
LEAST_WITHIN = 1e-7  # of a column's sum of squares, left within the labels: with less, standard errors lose five digits
LARGEST_SCALE = 1e6  # times a coordinate's size: a curvature that is any slighter is rounding, along a ridge


@dataclass
class ProfileObjective(ArrayObjective):
    """`whole` has the shared blocks and then the labels' own. `solve(*shared)` gives the outcome of every label."""

    whole: Parameters = None  # type: ignore[assignment]
    solve: Callable[..., ByLabel] = None  # type: ignore[assignment]
    is_costly = True

    def __post_init__(self) -> None:
        super().__post_init__()
        # The labels' own solution takes care of their kinks, and needs all of their rows.
        self.is_kinked, self.count = False, min(self.count, 1)

    def barrier(self, strict: bool = False) -> ArrayObjective | None:
        """Only constraints among the shared parameters need one."""
        shared = set(self.parameters.blocks)
        priors = [term for term in self.priors if any(term.barriers) and _blocks_of(term) <= shared]
        return ArrayObjective(self.parameters, [], priors, self.ranges).barrier(strict)

    def log_prior(self, point: Array) -> float:
        return 0.0

    def sums(self, at: Position, order: int) -> list[Array]:
        found = at.zeros(order)
        for k, (point, unit) in enumerate(zip(at.points, at.units, strict=True)):
            try:
                parts = self.at(point, unit, order)[0]
            except DeriveError:
                parts = [-np.inf, 0.0, 0.0]
            for whole, part in zip(found, parts, strict=False):
                whole[k] = part
        return found

    def at(self, point: Array, unit: Array, order: int) -> tuple[list[Any], ByLabel, Any]:
        """The value and derivatives, the labels' outcome, and the rates (labels, entries, shared) per unit."""
        shared = self.parameters.unpack(point)
        own, size = self.solve(*shared.values()), self.parameters.size
        whole = self.whole.inward(self.whole.pack(shared | own.estimates))
        whole[:size], units = point, np.concatenate([unit, np.ones(self.whole.size - size)])
        position = Position(self.whole, whole[None], units[None], np.full(len(whole), NO_WIDTH), size)
        value, *derivatives = (each[0] for each in super().sums(position, order))
        if order < 2:
            return [value, *(each[:size] for each in derivatives)], own, None
        gradient, hessian = derivatives
        within = np.nan_to_num(own.covariance().matrices())
        blocks, places = self.whole.blocks, self.whole.places
        # Each of a symmetric matrix's two entries takes half of their coordinate's derivative.
        entries = np.hstack([places[name][blocks[name].coordinates].reshape(len(within), -1) for name in own.estimates])
        cross = hessian[entries] / np.bincount(entries.ravel())[entries][..., None]
        cross = np.where(within.any(-1, keepdims=True), cross, 0)
        rates = within @ cross
        return [value, gradient[:size], hessian[:size] + np.einsum("jqs,jqt->st", cross, rates)], own, rates

    def step_scale(self, point: Array) -> Array:
        """From the profile's own curvature."""
        unit = np.where(point == 0, 1, abs(point))
        scale = unit * np.sqrt(self.size / abs(self.derivatives(point, unit)[2].diagonal()))
        return np.where((scale > 0) & (scale < LARGEST_SCALE * (1 + abs(point))), scale, 1 + abs(point))

    def explanation(self, result: SearchResult) -> str:
        """The labels' parameters go along a ridge too."""
        if result.status is not Status.NOT_IDENTIFIED:
            return super().explanation(result)
        names = list(dict.fromkeys(self.parameters.owners[result.direction != 0]))
        own = [name for name in self.whole.blocks if name not in self.parameters.blocks]
        return f"{in_words(names)} {'is' if len(names) == 1 else 'are'} not identified apart from {in_words(own)}"


def _blocks_of(term: Term) -> set[str]:
    if isinstance(term.body, ArrayBody):
        return set(term.body.blocks)
    return {each.block for designs in term.body.designs(*term.rows.block()[:-1]) for each in designs}


def maximise_profile(
    outcome: Outcome, objective: ArrayObjective, options: SearchOptions, solve: Callable[..., ByLabel], groups: Groups
) -> Maximum:
    """The objective's last blocks are those that `groups` has for each label."""
    if _is_confounded(objective, groups):
        if len(groups.labels) <= MOST_LABELS_WHITENED:
            return maximise_arrays(outcome, objective, options, is_concave=False)
        if all(_blocks_of(term).isdisjoint(groups.own) for term in objective.priors):
            raise NoEstimate(
                f"the predictor's columns are collinear with the labels of {groups.label}, or nearly so;"
                " drop any that is constant within each label, and centre any that lies far from 0"
            )
    objective = without_columns(objective, groups.own)
    blocks = objective.parameters.blocks.values()
    shared = Parameters(*(block for block in blocks if block.name not in groups.own))
    require_few(shared)
    basis = orthogonalised(_pooled(objective, groups)).parameters.basis if len(shared.coefficients) else None
    whole = copy(objective.parameters)
    shared.basis = whole.basis = basis
    profile = ProfileObjective(shared, objective.likelihood, objective.priors, whole=whole, solve=solve)

    starts = _starts(objective, groups, shared, options)
    values = profile.value(starts)
    if not np.isfinite(values).any():
        solve(*shared.unpack(starts[0]).values())  # a label that has no estimate here is refused in its own words
    best, *others = starts[np.argsort(-values)[: 1 if options.unimodal else 1 + MOST_GUESSES]]
    profile = profile.centred_at(best, others)
    result = search(outcome, profile, shared.options(replace(options, collapses=False)))

    point = shared.normalised(result.point)
    _, own, rates = profile.at(point, np.ones(shared.size), 2)
    outcome.notes += own.notes
    found = replace(result, point=point, hessian=None) if not np.any(result.frozen | result.at_kink) else result
    between = covariance_of(found, profile)
    estimates = shared.unpack(point) | own.estimates
    rates = rates @ np.linalg.pinv(shared.jacobian(point))
    common = dense_covariance(shapes_of(shared.unpack(point)), shared.covariance_of_entries(point, between))
    kept = objective.with_rows(lambda rows: rows.kept(MOST_COPIED))
    peak = log_likelihood(objective, estimates)
    return Maximum(
        estimates, lambda: arrow(own.covariance(), common, rates), lambda: peak, partial(log_likelihood, kept)
    )


def _is_confounded(objective: ArrayObjective, groups: Groups) -> bool:
    """Whether the labels' intercepts nearly account for some mix of the shared columns, so that the profile cancels."""
    for term in (term for term in objective.likelihood if term.rows is groups.rows):
        *columns, _ = term.rows.block()
        body, count = term.bodies[0][0], term.rows.count
        for designs in body.designs(*columns) if isinstance(body, Body) else ():
            has_intercept = any(each.block in groups.own and each.column is None for each in designs)
            shared = [1.0 if each.column is None else each.column for each in designs if each.codes is None]
            if has_intercept and shared:
                matrix, codes = np.hstack(side_by_side(shared, count)), columns[groups.place].astype(np.intp)
                sizes = np.maximum(np.bincount(codes), 1)
                means = np.column_stack([np.bincount(codes, column) / sizes for column in matrix.T])
                within = (matrix - means[codes]) / (np.linalg.norm(matrix, axis=0) + TINY)
                if not exceeds(within.T @ within, LEAST_WITHIN):
                    return True
    return False


def _pooled(objective: ArrayObjective, groups: Groups, label: int | None = None) -> ArrayObjective:
    """The likelihood with one label for all the rows, or for the rows of one label."""
    blocks = [
        replace(block, shape=(1, *block.shape[1:]), lower=np.min(block.lower), upper=np.max(block.upper), labels=())
        if block.name in groups.own
        else block
        for block in objective.parameters.blocks.values()
    ]
    pooled: Any = groups.pooled(label)
    terms = [replace(term, rows=pooled) if term.rows is groups.rows else term for term in objective.likelihood]
    priors = [term for term in objective.priors if _blocks_of(term).isdisjoint(groups.own)]
    return ArrayObjective(Parameters(*blocks), terms, priors)


def _starts(objective: ArrayObjective, groups: Groups, shared: Parameters, options: SearchOptions) -> Array:
    """The shared parameters of the fit that ignores the labels, and of those to the largest single labels."""
    count = 0 if options.unimodal else min(SCANNED_ROWS // groups.rows.count, MOST_SCANNED)
    starts = []
    for label in (None, *np.argsort(-groups.sizes)[:count]):
        with suppress(DeriveError):
            each = _pooled(objective, groups, label).subsample(GUESSING_ROWS)
            each = centred(each, replace(options, unimodal=True), is_concave=True)
            (end,) = trust_region_newton(each.derivatives, each.box.centre[None], each.box, False, ROUGHLY)
            point = end.point if end.status in (Status.MAXIMUM, Status.NOT_IDENTIFIED) else each.box.centre
            starts.append(shared.coordinates(each.values_at(point)))
    if not starts:
        raise impossible(shared.options(options))
    return shared.inward(np.array(starts), START_MARGIN)
