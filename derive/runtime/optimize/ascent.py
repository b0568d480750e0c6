"""From some starts to where their climbs end: inside the range, at a closed end, or among whole numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array
from derive.runtime.messages import in_words
from derive.runtime.optimize.newton import trust_region_newton
from derive.runtime.optimize.nonsmooth import MIDPOINT, e_folds, nonsmooth_search
from derive.runtime.optimize.objective import Objective
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchOptions, SearchResult, Status

NEAR_END = 1e-4  # of the way from an end to the centre, or of a step: a failed climb that is nearer ran into the end
INFINITE_RISE = 1e-3  # per unit, beside an end: only a power or a logarithm of the distance rises so fast there
FURTHER_IN = 100  # times as far from an end: an objective that has a limit there is still the same
FALL = 1e-6  # per unit, beside an end: more is no rounding
WHOLE_TIE, WHOLE_TIE_RELATIVE = 1e-12, 2e-14  # outright and relative: whole numbers whose values are so close tie
RESCALED = (1e3, 1e100)  # a scale that grew by this much leaves the locations' units too small, unless it ran off


def local_search(
    objective: Objective, options: SearchOptions, starts: Array, box: Range, frozen: Any
) -> list[SearchResult]:
    if options.listed:
        starts, frozen = _at_listed_values(options.listed, starts, box, frozen)
    if objective.is_kinked or options.has_pieces or objective.barrier():
        return nonsmooth_search(objective, starts, box, frozen)
    return trust_region_newton(objective.derivatives, starts, box, frozen)


def local_maxima(objective: Objective, options: SearchOptions, starts: Array) -> list[SearchResult]:
    """The ends of the climbs from those starts under which the data are possible."""
    box = objective.box
    frozen = (box.lower == box.upper) | np.isin(range(len(box.centre)), options.frozen)
    results = [result for result in local_search(objective, options, starts, box, frozen) if result.value > -np.inf]
    return with_ends(_rescaled(results, objective, options), objective, options) if results else []


def _rescaled(results: list[SearchResult], objective: Objective, options: SearchOptions) -> list[SearchResult]:
    """If the best climb failed after a scale grew greatly, the locations' units grow as much, and it goes on."""
    box, best = objective.box, max(results, key=lambda result: result.value)
    is_free = box.free > 0
    growth = np.exp(e_folds(best, box)[~is_free].max(initial=0))
    if best.is_maximum or not (is_free.any() and RESCALED[0] < growth < RESCALED[1]):
        return results
    wider = replace(box, step_scale=box.step_scale * growth)
    again, *_ = local_search(objective, replace(options, listed=None), best.point[None], wider, best.frozen)
    return [again, *results] if again.is_maximum else results


def with_ends(results: list[SearchResult], objective: Objective, options: SearchOptions) -> list[SearchResult]:
    """Hold each climb that ran into a closed end there, and climb again in the other coordinates."""
    held, rest = [], []
    for result in results:
        point, frozen = result.point.copy(), result.frozen.copy()
        for k, side in _ends_reached(result, objective, options):
            point[k], frozen[k] = objective.ranges[k].beside_end(side, point[k]), True
        if (frozen == result.frozen).all():
            rest.append(result)
        else:
            held.append((point, frozen, result))
    if not held:
        return results
    points, masks, sources = zip(*held, strict=True)
    again = local_search(objective, replace(options, listed=None), np.array(points), objective.box, np.array(masks))
    stays = [_stays_at_end(result, objective, options) for result in again]
    rest += [source for source, is_held in zip(sources, stays, strict=True) if not is_held]
    return rest + with_ends([*compress(again, stays)], objective, options)


def _ends_reached(result: SearchResult, objective: Objective, options: SearchOptions) -> list[tuple[int, int]]:
    """Those that the climb was heading for come first, since a small estimate may only seem to be at its end."""
    if result.is_maximum and MIDPOINT not in result.notes:  # a level top may yet press on an end
        return []
    is_single = result.status is Status.UNATTAINED and np.count_nonzero(result.direction) == 1
    reached = []
    for k, side in options.closed:
        own = objective.ranges[k]
        reach = max(abs(own.centre - own.end(side)), min(own.step_scale, own.upper - own.lower))
        is_near = abs(result.point[k] - own.end(side)) < NEAR_END * reach
        if not result.frozen[k] and (is_near or (is_single and result.direction[k] == side)):
            reached.append((k, side))
    return [(k, side) for k, side in reached if result.direction[k] == side] or reached


def _stays_at_end(result: SearchResult, objective: Objective, options: SearchOptions) -> bool:
    """False if the objective falls towards an end that the climb was held at. There it may also be infinite."""
    unit, ranges = objective.box.unit(result.point), objective.ranges
    ends = [
        (k, side)
        for k, side in options.closed
        if result.frozen[k] and abs(result.point[k] - ranges[k].end(side)) <= 2 * unit[k]
    ]
    on_ends = varied(result.point, [(k, ranges[k].end(side)) for k, side in ends])
    points = np.array([result.point, *on_ends, *(on_ends + FURTHER_IN * (result.point - on_ends))])
    (held, *values), (gradient, *_) = objective.gradient(points, np.tile(unit, (len(points), 1)))
    for (k, side), value, further_in in zip(ends, values, values[len(ends) :], strict=False):
        rise, is_moving = side * gradient[k], (k, side) in options.moving
        # Another parameter may make up for any distance from the end, and yet not for the end itself.
        is_made_up_for = not further_in > held - 1 - 2 * abs(rise) * np.log(FURTHER_IN)
        is_barred = (is_made_up_for or (value == -np.inf and rise <= INFINITE_RISE)) and not is_moving
        is_barred |= rise > INFINITE_RISE and not (objective.has_prior or options.collapses)  # probabilities are finite
        if rise < -FALL or is_barred or not result.value > -np.inf:
            return False
        if rise > INFINITE_RISE:
            result.direction[k], result.value = side, result.value if is_moving else np.inf
            result.shown_to_be(result.status if result.is_maximum and not is_moving else Status.UNBOUNDED)
        elif np.isnan(value) and options.collapses and is_moving:  # a limit of collapses
            result.direction[k] = side
            result.shown_to_be(Status.UNATTAINED if result.is_maximum else result.status)
    return True


def varied(point: Array, changes: Sequence[tuple[int, Any]]) -> Array:
    """One copy of a point (..., p) for each change of one coordinate."""
    copies = np.repeat(point[None], len(changes), 0)
    for own, (place, value) in zip(copies, changes, strict=True):
        own[..., place] = value
    return copies


def best_whole_numbers(result: SearchResult, objective: Objective, options: SearchOptions) -> SearchResult:
    """From the maximum over the reals, move to the best neighbour until none is better. Ties go to the larger."""
    box, places = objective.box, [*options.whole]
    relaxed, moves = result.point[places], np.array([*product((-1, 0, 1), repeat=len(places))])
    frozen = np.isin(range(len(box.centre)), (*places, *options.frozen)) | (box.lower == box.upper)
    centre, seen = np.round(relaxed), set()
    while tuple(centre) not in seen:
        seen.add(tuple(centre))
        is_released = result.frozen & ~frozen
        starts = np.tile(np.where(is_released, box.centre, result.point), (len(moves), 1))
        starts[:, places] = centre + moves
        starts = _off_ends(starts[box.closure_contains(starts)], box)
        ends = with_ends(local_search(objective, options, starts, box, frozen), objective, options)
        if not (maxima := [found for found in ends if found.is_maximum]):
            names = in_words(options.names[k] for k in places)
            raise DataError(f"no whole values of {names} were found under which these data are possible")
        highest = max(found.value for found in maxima)
        tied = (found for found in maxima if found.value >= highest - WHOLE_TIE - WHOLE_TIE_RELATIVE * abs(highest))
        # Among huge numbers rounding ties them all, and there the nearest to the real maximum is the best.
        favoured = relaxed + 5 / (5 + abs(relaxed))
        best = min(tied, key=lambda found: abs(found.point[places] - favoured).sum())
        centre = best.point[places] = np.round(best.point[places])
    return best


def _off_ends(points: Array, box: Range) -> Array:
    """Just inside the ends, where the objective may be 0·log 0."""
    return points + 4 * np.spacing(abs(points) + 1) * (1.0 * (points == box.lower) - (points == box.upper))


def _at_listed_values(
    listed: Mapping[int, Sequence[Any]], starts: Array, box: Range, frozen: Any
) -> tuple[Array, Array]:
    """Each start with the listed coordinates held at each combination of their values."""
    places, choices = [*listed], np.array([*product(*listed.values())], float)
    choices = choices[((box.lower[places] <= choices) & (choices <= box.upper[places])).all(-1)]
    points = np.repeat(starts, len(choices), 0)
    points[:, places] = np.tile(choices, (len(starts), 1))
    frozen = np.repeat(np.broadcast_to(frozen, starts.shape), len(choices), 0)
    frozen[:, places] = True
    points, first = np.unique(points, axis=0, return_index=True)
    return points, frozen[first]
