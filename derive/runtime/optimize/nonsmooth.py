"""Maxima at a kink or on a constraint: round the corner off, and follow the maximum as it sharpens again."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import EPSILON
from derive.runtime.optimize.newton import FAR, TAKES_PART, TOLERANCE, trust_region_newton
from derive.runtime.optimize.objective import Derivatives, Objective
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchResult, Status

SMOOTHEST, SHARPEST = 1e-1, 1e-9  # each stage is ten times sharper; the limit is extrapolated from the last two
LESS_SMOOTH, LEAST_SHARPENING = (1e-3, 1e-5), 1e-4  # first stages, and the factor from one to the last
STEEPEST = 1e12  # nats a row: a greater rise is that of a pole
WIDEST = 1e-2  # of a step scale: a kink that is any rounder hides the modes beside it
AT_WALL, ON_WALL = 1e6, 1e7  # of `push`
WELL_INSIDE, SINGULAR_GROWTH = 1e4, 2  # a factor of the distance to a wall, and of the curvature over it near a pole
RISE, RISE_RELATIVE = 1e-2, 1e-4  # in nats and as a share of the value: no bounded objective gains so by sharpening
STIFFENING = 3  # a curvature that grows by this from one stage to the next is that of a corner
LAGGING, AT_ZERO = 1e-7, 1e-11  # step scales: a last move that extrapolation cannot finish, and a limit that is 0
PROBES, PROBE_CHANGE = (1e-6, 1e-5), 0.1  # two softnesses, and the change of curvature that shows a kink between them
LEVEL_CURVATURE, LEVEL_RELATIVE = 1e-5, 1e-14  # outright and beside the greatest: an axis with less may be level
SHORTEST_LEVEL = 1e-6  # in units; any smooth top is level to within rounding over less
OBLIQUE_SLOPE = 1e-8  # nats a row and a unit, along a level direction that was found with the least softness
ONE_SIDE = 1e-2  # in units: over such a step, no smooth top is level
ROUNDING = 1e-13  # of a value that is a long sum
HIGHEST = 1e300  # stands for the value at a pole, since an infinite one marks a mode at an end
GRID = 17  # points of each round of a search along a line
MIDPOINT = "a whole interval of values is equally good; this is its midpoint"
SHARP_FALL = 1e3  # roundings: beyond a level stretch the objective falls by more, and beyond a smooth top by less


def nonsmooth_search(objective: Objective, starts: Array, box: Range, frozen: Any) -> list[SearchResult]:
    """Climb an objective that has kinks, constraints or pieces. Without kinks, most climbs need no smoothing."""
    frozen = np.broadcast_to(frozen, starts.shape)
    if objective.is_kinked:
        return _smoothed_climbs(objective, starts, starts, box, frozen)
    results = trust_region_newton(objective.derivatives, starts, box, frozen)
    for result in results:
        _mark_if_walled(result, objective, box)
    stopped = [k for k, result in enumerate(results) if result.status in (Status.UNBOUNDED, Status.NOT_IDENTIFIED)]
    if stopped:
        walls = np.array([results[k].point for k in stopped])
        followed = _smoothed_climbs(objective, starts[stopped], walls, box, frozen[stopped])
        # A climb may only have brushed a constraint on its way to a smooth maximum.
        ends = np.array([result.point for result in followed])
        again = trust_region_newton(objective.derivatives, ends, box, frozen[stopped])
        for k, smooth, nonsmooth in zip(stopped, again, followed, strict=True):
            if MIDPOINT in nonsmooth.notes and smooth.value > nonsmooth.value + rounding(nonsmooth.value):
                nonsmooth.point, nonsmooth.value = smooth.point, smooth.value  # the level way had slowed the others
            results[k] = smooth if smooth.is_maximum and nonsmooth.is_maximum else nonsmooth
    for result in results:
        if result.is_maximum and _is_singular(result, objective, box):
            result.shown_to_be(Status.UNBOUNDED)
    return results


def _smoothed_climbs(objective: Objective, starts: Array, ends: Array, box: Range, frozen: Array) -> list[SearchResult]:
    """Follow climbs from their starts. Smoothing may drive one far off, or to somewhere lower than where it `ends`
    without any, and then less of it is tried from there.
    """
    reached = _sharp_value(objective, box, ends)
    first = _first_smoothing(objective, box, ends[reached.argmax()])
    results = _follow(objective, starts, box, frozen, first)
    for smoothing in (each for each in LESS_SMOOTH if each < first):
        best = max(results, key=_standing)
        again = np.flatnonzero((reached > _standing(best)) | _has_run_off(best, box))
        if not len(again):
            break
        inside = ends[again] + smoothing * (starts[again] - ends[again])
        for k, result in zip(again, _follow(objective, inside, box, frozen[again], smoothing), strict=True):
            results[k] = max(result, results[k], key=_standing)
    return _further_from_walls(results, objective, starts, box, frozen)


def _standing(result: SearchResult) -> float:
    """The value, with any tie that rounding leaves going to a maximum and against a failure."""
    margin = SHARP_FALL * rounding(result.value) if np.isfinite(result.value) else 0.0
    return result.value + margin if result.is_maximum else result.value - margin


def _further_from_walls(
    results: list[SearchResult], objective: Objective, starts: Array, box: Range, frozen: Array
) -> list[SearchResult]:
    """A steep slope presses a climb so hard on a curved constraint that it crawls. The barrier must match the slope."""
    best, opening = max(results, key=lambda result: result.value), _sharp_value(objective, box, starts)
    if best.is_maximum or not objective.barrier():
        return results
    k = int(opening.argmax())
    rise = (best.value - opening[k]) / objective.size
    if not SMOOTHEST < rise < STEEPEST:
        return results
    (again,) = _follow(objective, starts[k : k + 1], box, frozen[k : k + 1], 10 ** np.ceil(np.log10(rise)))
    return [*results[:k], again, *results[k + 1 :]] if again.is_maximum and again.value > results[k].value else results


def _first_smoothing(objective: Objective, box: Range, point: Array) -> float:
    """It must change a good point's value by under a nat a row. A prior's kink may be far sharper than the data's."""
    blur = abs(objective.rounded(WIDEST * box.step_scale).value(point) - objective.value(point)) / (1 + objective.size)
    return max(WIDEST / blur, SHARPEST) if 1 < blur < np.inf else SMOOTHEST


def e_folds(result: SearchResult, box: Range) -> Array:
    """How far each coordinate is from the centre."""
    return np.nan_to_num(abs(np.log(box.unit(result.point) / box.unit(box.centre))))


def _has_run_off(result: SearchResult, box: Range) -> bool:
    return not result.is_maximum and bool((box.unit(result.point) > np.exp(FAR) * box.unit(box.centre)).any())


def push(result: SearchResult, objective: Objective, box: Range) -> float:
    """The barrier's slope, which is about 1 over the distance to the nearest constraint."""
    barrier = objective.barrier()
    if barrier is None:
        return 0.0
    return abs(barrier.gradient(result.point, box.unit(result.point))[1][~result.frozen]).max(initial=0.0)


def _mark_if_walled(result: SearchResult, objective: Objective, box: Range) -> None:
    """A climb that failed right beside a constraint cannot tell how high the objective goes."""
    if not result.is_maximum and push(result, objective, box) > AT_WALL:
        result.status = Status.UNBOUNDED


def _is_singular(result: SearchResult, objective: Objective, box: Range) -> bool:
    """Whether it is on a constraint at which the objective's own curvature is infinite: the brink of a collapse."""
    if objective.barrier() is None:
        return False
    unit, free = box.unit(result.point), np.ix_(~result.frozen, ~result.frozen)

    def curvature(point: Array) -> float:
        return abs(objective.derivatives(point, unit)[2][free]).max(initial=0.0)

    if not (at_wall := curvature(result.point)) > ON_WALL * (1 + objective.count):
        return bool(np.isnan(at_wall))
    if not push(result, objective, box) > ON_WALL:
        return False
    return not at_wall < SINGULAR_GROWTH * curvature(off_wall(result, objective, box, WELL_INSIDE))


def off_wall(result: SearchResult, objective: Objective, box: Range, factor: float) -> Array:
    """A point so many times as far from the nearest constraint."""
    unit, barrier = box.unit(result.point), objective.barrier()
    assert barrier
    inward = np.where(result.frozen, 0.0, barrier.gradient(result.point, unit)[1])
    return result.point + unit * inward / (inward @ inward) * factor


def smoothed(
    objective: Objective, box: Range, smoothing: float, widest: float = WIDEST
) -> Callable[[Array, Array], Derivatives]:
    rounded = objective.rounded(min(smoothing, widest) * box.step_scale)
    if (barrier := rounded.barrier()) is None:
        return rounded.derivatives

    def with_barrier(point: Array, unit: Array) -> Any:
        pairs = zip(rounded.derivatives(point, unit), barrier.derivatives(point, unit), strict=True)
        return tuple(own + smoothing * wall for own, wall in pairs)

    return with_barrier


def _follow(objective: Objective, starts: Array, box: Range, frozen: Array, smoothing: float) -> list[SearchResult]:
    """The maximum moves in proportion to the softness, which foretells each next one and, at last, the limit."""
    resolved = 100 * EPSILON * (abs(box.centre) / box.step_scale).max()
    sharpest = np.clip(resolved, min(SHARPEST, smoothing * LEAST_SHARPENING), WIDEST / 10)
    results: dict[int, SearchResult] = {}
    alive, middle, here, ahead = [*range(len(starts))], starts.copy(), starts, starts
    while alive:
        evaluate, smoother = smoothed(objective, box, smoothing), dict(results)
        foretold, unmoved = evaluate(np.array([ahead, here]), np.ones((2, *here.shape)))[0]
        start = np.where(((foretold >= unmoved) & box.closure_contains(ahead))[:, None], ahead, here)
        found = trust_region_newton(evaluate, start, box, frozen[alive], min(smoothing, TOLERANCE))
        for k, result in zip(alive, found, strict=True):
            results[k], middle[k] = result, result.point if result.is_maximum else middle[k]
            _mark_if_walled(result, objective, box)
        alive = [k for k in alive if _is_worth_sharpening(results[k], objective, box)]
        if smoother and smoothing < 2 * sharpest:
            for k in alive:
                _finish(results[k], smoother[k], middle[k], objective, box)
            break
        here, before = (np.array([(stage or results)[k].point for k in alive]) for stage in (results, smoother))
        ahead, smoothing = here + (here - before) / 10, smoothing / 10
    values = _sharp_value(objective, box, np.array([result.point for result in results.values()]))
    for result, value in zip(results.values(), values, strict=True):
        if value == np.inf or (value == -np.inf and result.status is Status.UNBOUNDED):  # it is on a pole
            result.shown_to_be(Status.UNBOUNDED)
            result.value = min(result.value, HIGHEST)
        else:
            result.value = value
    return [*results.values()]


def _is_worth_sharpening(result: SearchResult, objective: Objective, box: Range) -> bool:
    """Softness tilts a level stretch, and a climb that sticks on one has found no pole. Far out, anything is level."""
    if result.status is Status.UNBOUNDED:
        return e_folds(result, box).max() < FAR and len(_level_on_one_side(result, objective, box)) > 0
    return result.value > -np.inf


def _finish(result: SearchResult, smoother: SearchResult, middle: Array, objective: Objective, box: Range) -> None:
    """Judge a climb by its last two stages."""
    if result.value > smoother.value + RISE + RISE_RELATIVE * abs(result.value):
        result.shown_to_be(Status.UNBOUNDED)
        return
    if (is_fleeing := result.unit < smoother.unit / 2).any():  # only the softness keeps these from an end
        result.status, result.direction = Status.UNATTAINED, np.sign(result.point - smoother.point) * is_fleeing
        return
    is_stiff = abs(result.hessian.diagonal()) > STIFFENING * abs(smoother.hessian.diagonal())
    is_pressed = _presses(objective, result.point, smoother.point)
    _sharpen(result, smoother.point, is_stiff, objective, box)
    result.at_kink = is_stiff | _on_kink(result, objective, box)
    _centre_if_level(result, middle, objective, box)
    if is_pressed and result.is_maximum:
        result.shown_to_be(Status.UNATTAINED)


def _sharp_value(objective: Objective, box: Range, points: Array) -> Array:
    value = objective.value(points)
    return np.where(box.closure_contains(points) & (value == value), value, -np.inf)


def rounding(value: float) -> float:
    return ROUNDING * (1 + abs(value))


def _presses(objective: Objective, point: Array, smoother: Array) -> bool:
    """Whether the slack of a strict constraint shrinks with the softness."""
    if (barrier := objective.barrier(strict=True)) is None:
        return False
    now, before = barrier.value(np.array([point, smoother]))
    return not now > before - 1


def _sharpen(result: SearchResult, smoother: Array, is_stiff: Array, objective: Objective, box: Range) -> None:
    """Take a climb to the limit of no softness, which is a ninth of the last move further on."""
    move = result.point - smoother
    is_lagging = objective.is_kinked & (abs(move) > LAGGING * box.step_scale)  # as where one side of a kink is level
    lag = _moves_to_crest(objective, result.point, move * is_lagging) if is_lagging.any() else 0
    limit = result.point + move * np.where(is_lagging, lag, 1 / 9)
    limit = np.where((is_stiff | is_lagging) & (abs(limit) < AT_ZERO * box.step_scale), 0.0, limit)
    # The limit itself may round to just outside a constraint.
    choices = np.array([limit, limit + (result.point - limit) / 1000, result.point])
    values = _sharp_value(objective, box, choices)
    best = np.argmax(values >= values.max() - 10 * rounding(values.max()))
    result.point, result.value = choices[best], values[best]


def _last_step(holds_at: Callable[[Array], Array], steps: Array) -> float:
    """The last step before a test first fails, by ever finer grids."""
    for _ in range(11):
        first = max(int(np.argmin(holds_at(steps))), 1)
        steps = np.linspace(steps[first - 1], steps[first], GRID)
    return steps[0]


def _moves_to_crest(objective: Objective, point: Array, move: Array) -> float:
    """After how many such moves, up to 4, the sharp objective stops rising."""

    def rises(steps: Array) -> Array:
        points = point + steps[:, None] * move
        return objective.gradient(points, np.ones(points.shape))[1] @ move > 0

    return _last_step(rises, np.linspace(0, 4, GRID))


def _on_kink(result: SearchResult, objective: Objective, box: Range) -> Array:
    """The coordinates whose curvature at the point depends on the softness."""
    rounded = (objective.rounded(smoothing * box.step_scale) for smoothing in PROBES)
    sharp, soft = (each.derivatives(result.point, result.unit)[2].diagonal() for each in rounded)
    return abs(sharp - soft) > PROBE_CHANGE * abs(sharp)


def _centre_if_level(result: SearchResult, middle: Array, objective: Objective, box: Range) -> None:
    """Move to the midpoint of each level stretch through a top, starting from the `middle` that softness gave it."""
    (curvatures, directions), unit = np.linalg.eigh(-result.hessian), result.unit
    level = directions.T[curvatures < LEVEL_CURVATURE + LEVEL_RELATIVE * curvatures.max()]
    centred = result.point + (middle - result.point) / unit @ level.T @ level * unit
    if _sharp_value(objective, box, centred[None])[0] >= result.value - rounding(result.value):
        growth = np.fmax(box.unit(centred) / box.unit(result.point), 1.0)  # it may have left an end's tiny units
        result.point, result.unit, result.hessian = centred, unit * growth, result.hessian * np.outer(growth, growth)
        unit, level = result.unit, level / growth / np.linalg.norm(level / growth, axis=1, keepdims=True)
    for direction in [*_level_on_one_side(result, objective, box), *level]:
        back, forth = (_level_extent(objective, box, result, side * direction) for side in (-1, 1))
        corners = [
            _corner(result, side * direction, extent, min(back + forth, ONE_SIDE), objective, box)
            for side, extent in ((-1, back), (1, forth))
        ]
        if np.isinf(back + forth):
            result.status = Status.NOT_IDENTIFIED if np.isinf(back) and np.isinf(forth) else Status.UNATTAINED
            result.direction = np.sign(direction if back < forth else -direction) * (abs(direction) > TAKES_PART)
            result.level_from = corners[0] if back < forth else corners[1]
            return
        # Beside an end the unit is tiny, and a stretch of many units is still no length at all.
        length = (back + forth) * min(abs(direction * unit / box.step_scale).max(), 1.0)
        if length > SHORTEST_LEVEL and all(corner is not None for corner in corners):
            result.point = result.point + direction * unit * (forth - back) / 2
            result.status, result.notes = Status.MAXIMUM, (MIDPOINT,)
            result.at_kink = result.at_kink | (abs(direction) > TAKES_PART)


def _corner(
    result: SearchResult, direction: Array, extent: float, step: float, objective: Objective, box: Range
) -> Array | None:
    """The end of a level stretch, if the objective has fallen sharply a `step` beyond it.

    A smooth top and an asymptote are level too, to within rounding, but fall away slowly.
    """
    if np.isinf(extent):
        return None
    end = result.point + extent * direction * result.unit
    unit = np.minimum(result.unit, np.maximum(box.unit(end), box.step_scale))
    (beyond,) = _sharp_value(objective, box, (end + step * direction * unit)[None])
    if beyond < result.value - SHARP_FALL * _drift(result, direction, extent, objective):
        return np.where(abs(end) < SHORTEST_LEVEL * box.step_scale, 0.0, end)
    return None


def _drift(result: SearchResult, direction: Array, steps: Any, objective: Objective) -> Any:
    """How much a level value may seem to change. A direction that is not an axis is itself a little off."""
    is_oblique = np.count_nonzero(abs(direction) > TAKES_PART) > 1
    return rounding(result.value) + is_oblique * OBLIQUE_SLOPE * objective.size * steps


def _level_on_one_side(result: SearchResult, objective: Objective, box: Range) -> Array:
    """The coordinates in which a top is the edge of a level stretch. Its curvature is then that of the slope."""
    axes = np.eye(len(result.point))
    beside = result.point + ONE_SIDE * np.array([axes, -axes]) * result.unit
    here, *values = _sharp_value(objective, box, np.vstack([result.point, *beside]))
    is_level = abs(np.reshape(values, (2, -1)) - here) <= rounding(here)
    return axes[is_level.any(0) & ~result.frozen & np.isfinite(here)]


def _level_extent(objective: Objective, box: Range, result: SearchResult, direction: Array) -> float:
    """How far along a direction the objective keeps its value. A thousand units count as for ever."""

    def is_level(steps: Array) -> Array:
        values = _sharp_value(objective, box, result.point + steps[:, None] * direction * result.unit)
        return abs(values - result.value) <= _drift(result, direction, steps, objective)

    steps = np.concatenate([[0.0], 4.0 ** np.arange(-12, 6)])
    return np.inf if is_level(steps).all() else _last_step(is_level, steps)
