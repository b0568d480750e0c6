"""The careful search of one data set: climb from many starts, and judge where the climbs end."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from derive.errors import NoEstimate
from derive.runtime.data.inputs import Array
from derive.runtime.optimize.ascent import best_whole_numbers, local_maxima
from derive.runtime.optimize.failures import (
    FAR_OUT,
    impossible,
    level_top,
    not_identified,
    place_of,
    stalled,
    unattained,
)
from derive.runtime.optimize.newton import FAR
from derive.runtime.optimize.nonsmooth import HIGHEST, MIDPOINT, e_folds
from derive.runtime.optimize.objective import Objective
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchOptions, SearchResult, Status
from derive.runtime.optimize.verdicts import (
    INWARD,
    TIED,
    TIED_RELATIVE,
    confirm_failure,
    confirm_maximum,
    discount_rounding,
    gains_steadily,
    is_level_at_wall,
    is_regular,
    require_digits,
    ridge_through,
    unit_at,
)

DISTINCT = 1e-3  # units between two maxima that are not the same one
SAME_PLACE = 1e-9  # units: a climb that failed so near a maximum differs from it only by rounding
ON_END = 1e-9  # of a coordinate's size and scale: one that was held so near an end is on it
MOST_PURSUITS = 8  # further climbs from where the last ran out of steps
ABSURD = 1e6
SAME_LAW = 1e-6  # nats for each row
UNDERFLOW = 1e-250  # a unit so small was still shrinking where the floats ran out
RIVAL_DEPTH = 60  # nats: a mode that is any lower holds no mass, however wide it is
COLLAPSE = "the objective is unbounded only by collapsing onto data points; this is the best regular maximum"

Starts = Callable[[list[SearchResult]], Iterable[Array]]
"""Gives rounds of starts (s, p). It sees the list of results grow, so a round may build on the earlier ones."""

LOOK_BACK, PRIOR_RISE = 1e100, 0.1  # a factor, and the nats that a prior gains over it if it is unbounded


def multistart(
    objective: Objective,
    options: SearchOptions,
    starts: Starts,
    optimiser: Callable[[Array], list[SearchResult]] | None = None,
) -> list[SearchResult]:
    """The maximum, and after it the other distinct local maxima. Climbs are Newton's, unless another way is given."""
    results: list[SearchResult] = []
    optimiser = optimiser or partial(local_maxima, objective, options)
    for points in starts(results):
        results[:] = objective.admissible(results + optimiser(points))
    if not results:
        raise impossible(options)
    results = _pursued(results, objective, optimiser)
    try:
        best, *others = _judged(results, objective, options)
    except NoEstimate as refusal:
        raise NoEstimate("; ".join(filter(None, (str(refusal), options.assumption)))) from None
    require_digits(best, objective, options)
    if options.whole:
        best = best_whole_numbers(best, objective, options)
    for k, side in options.closed:
        own = objective.ranges[k]
        if best.frozen[k] and abs(best.point[k] - own.end(side)) <= ON_END * (own.step_scale + abs(best.point[k])):
            best.point[k] = own.end(side)
    return [best, *others]


def _pursued(
    results: list[SearchResult], objective: Objective, optimiser: Callable[[Array], list[SearchResult]]
) -> list[SearchResult]:
    """If the highest climb was still gaining when its steps ran out, it goes on: a long valley may yet have a top."""
    for _ in range(MOST_PURSUITS):
        best = max(results, key=lambda result: result.value)
        if best.is_maximum or not best.is_unfinished:
            break
        further = objective.admissible(optimiser(best.point[None]))
        if not any(each.value > best.value - TIED for each in further):
            break
        results = further + [each for each in results if each is not best]
    return results


def rival_modes(objective: Objective, best: SearchResult, others: Iterable[SearchResult]) -> tuple[dict[str, Any], ...]:
    """The parameters at those other maxima that an interval or an integral may have to take in."""
    near = (each for each in others if each.value > best.value - RIVAL_DEPTH)
    return tuple(objective.values_at(each.point) for each in near if not _is_relabelling(each, best, objective))


def _is_relabelling(other: SearchResult, best: SearchResult, objective: Objective) -> bool:
    """Whether two maxima are one law under two names, as when two terms swap: then they tie on any of the rows."""
    if objective.has_prior or objective.count < 2 or other.value < best.value - TIED:
        return False
    first, second = objective.subsample(1).value(np.array([best.point, other.point]))
    return bool(abs(first - second) < SAME_LAW * (objective.size + abs(first)))


def _judged(results: list[SearchResult], objective: Objective, options: SearchOptions) -> list[SearchResult]:
    """The distinct maxima, best first, unless a climb that found none went higher."""
    box = objective.box
    for result, noise in zip(results, objective.noise(np.array([each.point for each in results])), strict=True):
        if 0 < noise < np.inf:
            discount_rounding(result, noise, box)
    # The midpoint of a level top, which has a note, goes before its edges.
    results = sorted(results, key=lambda result: -result.value - TIED / 100 * bool(result.notes))
    if ridge := ridge_through(results[0], objective, options):
        raise _refusal(ridge, objective, options)
    maxima: list[SearchResult] = []
    for result in results:
        if result.is_maximum and all(_gap(result, other, box) > DISTINCT for other in maxima):
            confirm_maximum(result, objective, options)
            maxima += [result] if result.is_maximum else []
    highest = maxima[0].value if maxima else -np.inf
    if highest == np.inf:
        if any(each.value == np.inf and (each.direction != maxima[0].direction).any() for each in results):
            raise NoEstimate(f"the {options.title} is infinite at more than one end, so it has no mode")
        return maxima

    margin = TIED + TIED_RELATIVE * abs(highest) if maxima else 0.0
    maxima = _unless_outdone(maxima, results, margin, objective, options)
    if (
        len(maxima) > 1
        and MIDPOINT not in maxima[0].notes + maxima[1].notes
        and maxima[1].value > highest - margin / 100
    ):
        maxima[:2] = sorted(maxima[:2], key=lambda result: tuple(-result.point))
        maxima[0].notes += (f"the {options.title} is just as high at {place_of(maxima[1], objective)}",)
    return maxima


def _unless_outdone(
    maxima: list[SearchResult], results: list[SearchResult], margin: float, objective: Objective, options: SearchOptions
) -> list[SearchResult]:
    """Refuse if a climb that found no maximum went higher, unless it only collapsed onto data points."""
    box, has_collapse = objective.box, False
    higher = [result for result in results if _outdoes(result, maxima, margin, box)]
    higher = [result for result in higher if not (maxima and _is_overflow(result, maxima[0], objective))]
    regular = [each for each in maxima if is_regular(each, objective, options)] if higher and options.collapses else []
    for failure in sorted(higher, key=lambda failure: _precedence(failure, higher[0].value, options)):
        if failure is higher[0] or not _is_collapse(failure, regular, objective):
            confirm_failure(failure, objective, options)
        if regular and failure.status is Status.UNATTAINED and gains_steadily(failure, objective, options):
            failure.status = Status.UNBOUNDED
        if _is_collapse(failure, regular, objective):
            has_collapse |= failure.value > regular[0].value
        elif failure.status is not Status.STALLED and _outdoes(failure, maxima, margin, box):
            raise _refusal(failure, objective, options)
    # A lower climb that stalled may have been on its way to the highest.
    if higher and higher[0].status is Status.STALLED and _outdoes(higher[0], maxima, margin, box):
        if not options.whole:  # whole numbers are compared one by one, so it is enough that the climb came near
            raise stalled(higher[0], objective, options)
        return [higher[0], *maxima]
    return [replace(each, notes=(*each.notes, COLLAPSE)) for each in regular] if has_collapse else maxima


def _gap(result: SearchResult, other: SearchResult, box: Range) -> float:
    return abs((result.point - other.point) / unit_at(other, box)).max()


def _outdoes(result: SearchResult, maxima: list[SearchResult], margin: float, box: Range) -> bool:
    highest = maxima[0].value if maxima else -np.inf
    if result.is_maximum or (maxima and _gap(result, maxima[0], box) < SAME_PLACE):
        return False
    if result.status is Status.NOT_IDENTIFIED:
        return result.value > highest - margin
    ran_out_of_floats = result.status is Status.UNBOUNDED and unit_at(result, box).min() < UNDERFLOW
    return result.value > highest + margin or ran_out_of_floats


def _precedence(failure: SearchResult, highest: float, options: SearchOptions) -> tuple[bool, bool]:
    """A ridge that is as high as any climb went is the reason to give, and a collapse the last to consider."""
    is_high_ridge = failure.status is Status.NOT_IDENTIFIED and failure.value >= highest - TIED
    return failure.status is Status.UNBOUNDED and options.collapses, not is_high_ridge


def _refusal(failure: SearchResult, objective: Objective, options: SearchOptions) -> NoEstimate:
    if failure.level_from is not None:
        return level_top(failure, failure.level_from, options)
    if failure.status is Status.NOT_IDENTIFIED and _has_faded(failure, objective):
        direction = failure.direction * np.sign(failure.point - objective.box.centre)
        failure = replace(failure, status=Status.UNATTAINED, direction=direction)
    if failure.status is Status.UNBOUNDED and is_level_at_wall(failure, objective):
        failure = replace(failure, status=Status.UNATTAINED)
    if failure.status is Status.UNBOUNDED and options.is_bounded:
        return stalled(failure, objective, options)
    if explanation := objective.explanation(failure):
        return NoEstimate(explanation)
    if failure.status is Status.NOT_IDENTIFIED:
        return not_identified(failure, options)
    return unattained(failure, objective.ranges, options)


def _has_faded(ridge: SearchResult, objective: Objective) -> bool:
    """Whether parameters no longer matter only because they have gone far, as a does in eᵃ."""
    box = objective.box
    is_far = (ridge.direction != 0) & (abs(ridge.point - box.centre) > FAR_OUT * box.step_scale)
    if not is_far.any() or np.count_nonzero(ridge.direction) > 1:
        return False
    return bool(objective.value(np.where(is_far, box.centre, ridge.point)) < ridge.value - TIED)


def _is_overflow(failure: SearchResult, maximum: SearchResult, objective: Objective) -> bool:
    """No row's log-density reaches a thousand, so far more than that is what is left of terms that failed to cancel."""
    is_absurd = ABSURD * (objective.size + abs(maximum.value)) < failure.value < HIGHEST
    return is_absurd and not _rises_by_prior(failure, maximum, objective)


def _is_collapse(failure: SearchResult, regular: list[SearchResult], objective: Objective) -> bool:
    """Whether a climb may be passed over for the best of the regular maxima."""
    may_be = bool(regular) and failure.status is Status.UNBOUNDED
    return may_be and not _rises_by_prior(failure, regular[0], objective)


def _rises_by_prior(failure: SearchResult, maximum: SearchResult, objective: Objective) -> bool:
    """Whether it is the prior, and no collapse of the likelihood, that makes the objective unbounded."""
    if not objective.has_prior:
        return False
    nearby = failure.point + INWARD * (maximum.point - failure.point)
    is_smooth = abs(objective.log_prior(failure.point) - objective.log_prior(nearby)) < PRIOR_RISE
    if is_smooth and e_folds(failure, objective.box).max() < FAR:  # however high the prior is there, it has no pole
        return False
    if failure.value > maximum.value:
        before, rise = maximum.point, failure.value - maximum.value - 1
    else:  # it was still rising where the floats ran out, so look back a hundred decades
        before, rise = np.where(abs(failure.point) < UNDERFLOW, failure.point * LOOK_BACK, failure.point), PRIOR_RISE
    return bool(objective.log_prior(failure.point) - objective.log_prior(before) > rise)
