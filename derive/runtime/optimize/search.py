"""The numeric search: undamped Newton steps where they plainly succeed, and the careful search for the rest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from derive.errors import DeriveError
from derive.runtime.data.inputs import Array
from derive.runtime.observations import anywhere
from derive.runtime.optimize.multistart import COLLAPSE, multistart, rival_modes
from derive.runtime.optimize.objective import Objective
from derive.runtime.optimize.result import SearchOptions, SearchResult
from derive.runtime.optimize.starts import (
    beside_hints,
    can_collapse,
    chosen_starts,
    given_starts,
    is_only_mode,
    rescanned,
    with_curve_guesses,
)
from derive.runtime.optimize.undamped import undamped_newton
from derive.runtime.outcome import Outcome

PILOT_ROWS, SKETCHED_ROWS = 1 << 10, 1 << 16  # the subsamples that go before a pass over four times as many rows
BUMPY_ROWS = 1 << 14  # in the first of those, where a narrow peak may hold few of the rows
ROWS_PER_COORDINATE = 50  # in a subsample, so that it has an estimate if the whole has
MOST_MODES = 4  # of a subsample, that all the rows then rank
# The last step of each stage, in units. It leaves about its square: a subsample's own error, or ten digits.
PILOT, SKETCHING, BORROWING, AFTER_SKETCH, FINAL = 1e-2, 5e-2, 5e-3, 1e-4, 1e-5
SEARCH_ONLY = "only a numeric search from many starts, and no proof, says that this is the highest maximum"


def search(outcome: Outcome, objective: Objective, options: SearchOptions) -> SearchResult:
    """The maximiser of each data set. Notes and a batch's refusals go to the outcome."""
    pilot = max(BUMPY_ROWS if options.has_bumps else PILOT_ROWS, ROWS_PER_COORDINATE * len(objective.ranges))
    is_long = objective.count > 4 * pilot and not objective.batch
    is_curved = bool(objective.curve and not objective.curve.is_monotone)
    if is_long and is_curved:
        objective = with_curve_guesses(objective)
    modes = _modes_of(objective.subsample(pilot), options, is_curved) if is_long else None
    result, is_settled = _quick_search(objective, options, modes)
    if not options.unimodal:
        outcome.note(True, SEARCH_ONLY)
    if objective.batch:
        return _with_each_settled(outcome, objective, options, result, np.broadcast_to(is_settled, objective.batch))
    if not is_settled:
        result, *others = _careful_search(objective, options, modes)
        outcome.other_modes += rival_modes(objective, result, others)
        for note in result.notes:
            outcome.note(all(note != said or not where for where, said, _ in outcome.notes), note)
    may_collapse = options.collapses and len(objective.ranges) > 1 and not (options.unimodal or is_long)
    if may_collapse and COLLAPSE not in result.notes:
        outcome.note(can_collapse(objective, result.point), COLLAPSE)
    return result


def _careful_search(objective: Objective, options: SearchOptions, modes: Array | None = None) -> list[SearchResult]:
    """With `modes`, it starts from those, and from elsewhere only if they all fail."""
    objective = objective if modes is not None else with_curve_guesses(objective)

    def starts(results: list[SearchResult]) -> Iterator[Array]:
        if modes is not None:
            yield np.unique(modes, axis=0)
        if not results:
            points = chosen_starts(objective, options)
            is_enough = options.unimodal and objective.is_kinked and not options.closed  # each start costs much
            yield points[:1] if is_enough else points
            if is_enough and len(points) > 1 and not any(result.is_maximum for result in results):
                yield points[1:]
            if results and not options.unimodal:
                best = max(results, key=lambda result: result.value)
                again = [*beside_hints(objective, best)]
                if options.has_bumps:
                    again += [*rescanned(objective, best.point)]
                if again:
                    yield np.array(again)

    return multistart(objective, options, starts)


def _is_nonsmooth(objective: Objective, options: SearchOptions) -> bool:
    return objective.is_kinked or bool(options.whole or options.listed)


def _quick_search(objective: Objective, options: SearchOptions, modes: Array | None) -> tuple[SearchResult, Any]:
    if _is_nonsmooth(objective, options) or (modes is not None and len(modes) > 1):
        return SearchResult(objective.box.centre.copy(), -np.inf), np.False_
    if modes is None:
        result, is_settled = undamped_newton(objective, [part.centre for part in objective.parts], FINAL)
        if not options.unimodal and anywhere(is_settled):
            is_settled = is_settled & is_only_mode(objective, options, result.point)
        return result, is_settled
    return undamped_newton(objective, _divided(warm_start(objective, modes[0]), objective), AFTER_SKETCH)


def warm_start(objective: Objective, point: Array) -> Array:
    """From a subsample's maximum to near that of all the rows, at a small part of the cost of their Hessian."""
    if objective.count <= 4 * SKETCHED_ROWS:
        return point
    rough, is_settled = undamped_newton(objective.subsample(SKETCHED_ROWS), _divided(point, objective), SKETCHING)
    if not is_settled:
        return point
    if borrowing := objective.with_curvature_of(rough):
        nearer, is_settled = undamped_newton(borrowing, _divided(rough.point, objective), BORROWING)
        return nearer.point if is_settled else rough.point
    return rough.point


def _divided(point: Array, objective: Objective) -> list[Any]:
    return [*point] if objective.parts is objective.ranges else [point]


def _modes_of(part: Objective, options: SearchOptions, is_curved: bool) -> Array:
    """The modes of a subsample, best first: all the rows may rank them otherwise. With none, the centre."""
    box = part.box
    if not _is_nonsmooth(part, options):
        result, is_settled = undamped_newton(part, [each.centre for each in part.parts], PILOT)
        if is_settled and (options.unimodal or is_only_mode(part, options, result.point)):
            return result.point[None]
    try:
        results = _careful_search(part, options)[:MOST_MODES]
    except DeriveError:
        results = [SearchResult(box.centre, -np.inf)]
    # On all the rows a maximum may leave an end, or enter one.
    modes = [each.point if box.contains(each.point).all() else box.centre for each in results]
    # The subsample may not show what a curve's guess saw in all the rows, or what the caller knows.
    return np.array([*modes, *(part.guesses[:1] if is_curved else ()), *given_starts(part)])


def _with_each_settled(
    outcome: Outcome, objective: Objective, options: SearchOptions, result: SearchResult, is_settled: Array
) -> SearchResult:
    """A batch's result, once each data set that the quick search left has had the careful one."""
    if is_settled.all():
        return result
    shape = (*objective.batch, len(objective.ranges))
    whole = SearchResult(np.broadcast_to(result.point, shape).copy(), np.nan, at_kink=np.zeros(shape, bool))
    whole.unit = objective.box.unit(whole.point)
    hessian = objective.derivatives(whole.point, whole.unit)[2] if is_settled.any() else np.zeros((*shape, 1))
    whole.hessian = np.where(is_settled[:, None, None], hessian, -np.eye(shape[-1]))
    for index in (index for index in np.flatnonzero(~is_settled).tolist() if index not in outcome.refusals):
        is_own = np.arange(shape[0]) == index
        try:
            best = _careful_search(objective.select(index), options)[0]
        except DeriveError as error:
            outcome.refuse(is_own, type(error), str(error))
            continue
        whole.point[index], whole.hessian[index], whole.unit[index] = best.point, best.hessian, best.unit
        whole.at_kink[index] = best.frozen | best.at_kink
        for note in best.notes:
            outcome.note(is_own, note)
    return whole


@np.errstate(all="ignore")
def covariance_of(result: SearchResult, objective: Objective) -> Array:
    """The inverse curvature at the estimate, which the fast path leaves until it is asked for."""
    if result.hessian is None:
        unit = objective.box.unit(result.point)
        hessian = objective.derivatives(result.point, unit)[2]
        result = replace(result, hessian=hessian, unit=unit)
    return result.covariance()
