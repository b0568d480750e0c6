"""Where climbs start, and the look around that decides whether one climb is enough."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.optimize.ascent import INFINITE_RISE, varied
from derive.runtime.optimize.given import GIVEN_START
from derive.runtime.optimize.newton import trust_region_newton
from derive.runtime.optimize.nonsmooth import SMOOTHEST, smoothed
from derive.runtime.optimize.objective import Objective
from derive.runtime.optimize.parameters import START_MARGIN
from derive.runtime.optimize.projection import ROUGHLY, STEPS_PER_ROUND, projected_starts
from derive.runtime.optimize.ranges import Range, near, pick
from derive.runtime.optimize.result import SearchOptions, SearchResult
from derive.runtime.optimize.scans import even_points, peaks_along, trial_values

LADDER = (0.0, -4.0, 4.0, -30.0, 30.0)  # steps from the centre, in case the objective overflows there
FEW_ROWS = 24  # up to here modes are common, and every start is climbed
SOME_ROWS = 100  # below this, more of the scattered points are climbed
MOST_STARTS = 40  # of the scattered points, however many the coordinates
WIDER_LOOKS = ((512, 1), (512, 4), (512, 50))  # points and reach, while none is feasible
LEVEL = 1e-9  # as a share of the value or of the sample size: a smaller difference or slope is rounding
MODE_DEPTH, MODE_DEPTH_PER_ROW = 5, 1 / 3  # in nats: a point so close to the top that slopes away may be on a rival
OFF_WALL = 1e-9  # units
SUITING_ROWS = 4096  # enough to suit the rest of a start to a curve or a hint
BUMPY_POINTS, BUMPY_WORK = (512, 2048), 1 << 23  # scattered where a narrow mode may lie anywhere, and those times rows


def given_starts(objective: Objective) -> list[Array]:
    """The caller's start, if there is one, moved off any end of the range."""
    if not (values := GIVEN_START.get()):
        return []
    box, point = objective.box, objective.point_of(values)
    nearest = np.clip(point, box.lower, box.upper)
    return [np.where(box.contains(point), point, nearest + START_MARGIN * (box.centre - nearest))]


def with_curve_guesses(objective: Objective) -> Objective:
    """With the peaks of its curve's least squares as guesses, and the other coordinates made to suit each."""
    if (curve := objective.curve) is None:
        return objective
    box, given = objective.box, given_starts(objective)
    fitted = np.array([*projected_starts(curve, objective.ranges, np.array([box.centre, *given])), *given])
    if len(fitted):
        # Where the curve is not the response's mean, its least-squares coefficients may be of no use.
        is_held = np.isin(range(len(box.centre)), curve.nonlinear) | (box.lower == box.upper)
        starts = np.concatenate([fitted, np.where(is_held, fitted, box.centre)])
        ends = _suited(objective, starts, is_held)
        pairs = zip(ends[: len(fitted)], ends[len(fitted) :], strict=True)
        fitted = np.array([max(pair, key=lambda end: end.value).point for pair in pairs])
    return replace(objective, guesses=[*fitted], curve=None)  # type: ignore[type-var]


def _suited(objective: Objective, starts: Array, is_held: Array) -> list[SearchResult]:
    """Rough climbs in the coordinates that are not held."""
    evaluate = smoothed(objective.subsample(SUITING_ROWS), objective.box, SMOOTHEST)
    return trust_region_newton(evaluate, starts, objective.box, is_held, ROUGHLY, STEPS_PER_ROUND)


def scattered(ranges: Sequence[Range], count: int, reach: float = 1.0) -> Array:
    """Evenly scattered points (count, ..., p). Every fifth ignores the marks, to look further."""
    points = []
    for own, fractions in zip(ranges, even_points(count, len(ranges)).T, strict=True):
        shape = (count,) + (1,) * np.ndim(own.centre)
        steps = (reach * np.log(fractions / (1 - fractions))).reshape(shape)
        point = own.move(own.centre, pick(own.free > 0, np.sinh(steps), steps))
        if own.marks is not None:
            marks = np.moveaxis(own.marks[..., (fractions * own.marks.shape[-1]).astype(int)], -1, 0)
            marks = marks.reshape(marks.shape + (1,) * (point.ndim - marks.ndim))
            point = np.where(own.contains(marks) & (np.arange(count) % 5 != 2).reshape(shape), marks, point)
        points.append(point)
    return np.stack(points, -1)


def _scatter_count(objective: Objective, options: SearchOptions) -> int:
    """A lone location may have a mode at any row."""
    ranges = objective.ranges
    if options.has_bumps:
        return int(np.clip(BUMPY_WORK // max(objective.count, 1), *BUMPY_POINTS))
    is_lone_location = len(ranges) == 1 and ranges[0].marks is not None
    return max(32, 5 * ranges[0].marks.shape[-1] // 4) if is_lone_location else 16 * min(len(ranges), 6)


def finite_ends(ranges: Sequence[Range]) -> list[tuple[int, int]]:
    return [(k, side) for k, own in enumerate(ranges) for side in (-1, 1) if np.isfinite(own.end(side)).all()]


def landmarks(objective: Objective, options: SearchOptions) -> list[tuple[int, Any]]:
    """The prior's hints, and a place just inside each end that is closed or where a prior may be infinite."""
    ranges = objective.ranges
    ends = finite_ends(ranges) if objective.has_prior else options.closed
    return [*_hints(ranges), *((k, ranges[k].beside_end(side, ranges[k].centre)) for k, side in ends[:MOST_STARTS])]


def _hints(ranges: Sequence[Range]) -> list[tuple[int, Any]]:
    return [(k, np.where(own.contains(hint), hint, own.centre)) for k, own in enumerate(ranges) for hint in own.hints]


def beside_hints(objective: Objective, best: SearchResult) -> Array:
    """The best point with each of the prior's hints in turn, and the other coordinates made to suit it."""
    count, hints = len(objective.ranges), _hints(objective.ranges)[:MOST_STARTS]
    if not (hints and objective.has_prior and count > 1) or objective.is_costly:
        return np.empty((0, count))
    is_held = np.eye(count, dtype=bool)[[k for k, _ in hints]] | best.frozen
    return np.array([end.point for end in _suited(objective, varied(best.point, hints), is_held)])


def _ever_wider(objective: Objective, options: SearchOptions) -> Iterator[Array]:
    """Scatters to try while no point is feasible. A typed constraint is likelier to lie about 0 than about the data."""
    yield scattered(objective.ranges, _scatter_count(objective, options))
    for ranges in (objective.ranges, [near(own.lower, own.upper) for own in objective.ranges]):
        yield from (scattered(ranges, count, reach) for count, reach in WIDER_LOOKS)


def chosen_starts(objective: Objective, options: SearchOptions) -> Array:
    """The centre, the guesses, the landmarks, and the highest of the scattered points."""
    box = objective.box
    guessed = np.array([box.centre, *objective.guesses, *given_starts(objective)])
    if objective.is_costly:
        return guessed
    if options.unimodal and not (options.closed or objective.barrier()):
        ladder = box.move(box.centre, np.array(LADDER)[:, None])
        return np.where(box.lower == box.upper, box.lower, np.concatenate([ladder, guessed[1:]]))
    fixed = np.concatenate([guessed, varied(box.centre, landmarks(objective, options))])
    for points in _ever_wider(objective, options):
        points = np.concatenate([fixed, np.where(box.lower == box.upper, box.lower, points)])
        unit = box.unit(points)
        value, gradient = objective.gradient(points, unit)
        is_usable = np.isfinite(value + gradient.sum(-1, where=box.lower < box.upper))
        if is_usable.any():
            break
    is_stuck = is_usable & _is_on_wall(objective, points, unit * np.sign(gradient))
    is_stuck &= (is_usable & ~is_stuck).any()  # unless there is nowhere else to start
    peaks: list[int] = []
    others: list[int] = []
    for k in (k for k in np.argsort(-value, kind="stable") if is_usable[k] and not is_stuck[k]):
        # A point that slopes up towards a higher start is likely to be on the same hill.
        is_apart = (np.vecdot(gradient[k], (points[peaks] - points[k]) / unit[k]) < 0).all()
        (peaks if is_apart else others).append(k)
    for_each = 10 if objective.count < SOME_ROWS else 3
    kept = 2 if options.unimodal else min(for_each * len(box.centre), MOST_STARTS)
    peaks = peaks[: 2 * kept]
    return points[sorted({*np.flatnonzero(~is_stuck[: len(fixed)]), *(peaks + others)[: max(kept, len(peaks))]})]


def _is_on_wall(objective: Objective, points: Array, uphill: Array) -> Array:
    """Round data can put a point right on a constraint, where its barrier cannot push a climb off."""
    if not objective.barrier():
        return np.zeros(len(points), bool)
    step = OFF_WALL * uphill * (1 + even_points(1, points.shape[-1]))  # uneven, so that it runs along no constraint
    return ~(np.minimum(objective.value(points + step), objective.value(points - step)) > -np.inf)


def rescanned(objective: Objective, point: Array) -> Array:
    """The peaks along each coordinate, with the rest as they are at a point."""
    scans = (peaks_along(objective.value, point, axis, trial_values(own)) for axis, own in enumerate(objective.ranges))
    return np.concatenate([*scans])


def is_only_mode(objective: Objective, options: SearchOptions, top: Array) -> Any:
    """Whether points scattered over the whole range all lie below this maximum, and the high ones slope towards it."""
    ranges, size = objective.ranges, objective.size
    has_rivals = len(objective.guesses) or GIVEN_START.get() or (objective.curve and not objective.curve.is_monotone)
    if has_rivals or (np.min(size) <= FEW_ROWS and (objective.count or len(ranges) > 1)):
        return np.False_
    if objective.is_costly:
        return np.True_
    marked = varied(top, landmarks(objective, options))
    others = np.concatenate([top[None], marked, scattered(ranges, _scatter_count(objective, options))])
    unit = objective.box.unit(others)
    value, gradient = objective.gradient(others, unit)
    leads_away = np.vecdot(gradient, (top - others) / unit) < -LEVEL * size
    margin = np.where(leads_away, -MODE_DEPTH - MODE_DEPTH_PER_ROW * size, LEVEL * abs(value[0]))
    return ~((value > value[0] + margin).any(0) | leads_away[: 1 + len(marked)].any(0))


def can_collapse(objective: Objective, top: Array) -> bool:
    """Whether the objective still rises steeply right beside an end, for some values of the other parameters.

    An end at 0 can be approached so closely that the objective must also pass its `top` there.
    """
    ranges, ends = objective.ranges, finite_ends(objective.ranges)
    if not ends or objective.is_costly:
        return False
    points = np.repeat(scattered(ranges, 16, reach=3)[None], len(ends), 0)
    for own, (k, side) in zip(points, ends, strict=True):
        own[:, k] = ranges[k].beside_end(side, ranges[k].end(side))
    value, gradient = objective.gradient(points, objective.box.unit(points))
    floors = [objective.value(top) if ranges[k].end(side) == 0 else -np.inf for k, side in ends]
    rises = (side * gradient[own, value[own] > floors[own], k] for own, (k, side) in enumerate(ends))
    return any((rise > INFINITE_RISE).any() for rise in rises)
