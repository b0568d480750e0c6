"""The maximum over one parameter of a smooth objective that is proved to have one hill, for one data set."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import copysign, inf, isfinite, log, log1p
from typing import Any

import numpy as np

from derive.errors import DeriveError
from derive.runtime.newton import EPSILON, FLAT_CURVATURE, LONGEST_STEP, OTHER_STARTS, Box, is_swamped
from derive.runtime.runaway import impossible, runaway, unidentified
from derive.runtime.surface import SCOUTED_ROWS, SKETCHED_ROWS, Surface

Curve = Callable[[Any, Any], tuple]
"""From a point and its unit: the value, the slope and the curvature per unit, and the size of the value's terms."""


def top_of_rows(surface: Surface, name: str, objective: str, size: Any) -> tuple[Any, Callable[[], Any]]:
    """`hilltop` for an objective that sums over rows. Where they are many, subsamples find the start."""
    (axis,), start = surface.axes(), None
    for rows in (SCOUTED_ROWS, SKETCHED_ROWS):
        if surface.count > 4 * rows:
            with suppress(DeriveError):
                start, _ = hilltop(curve_of(surface.subsample(rows)), axis, name, objective, size, start, 2e-2)
    return hilltop(curve_of(surface), axis, name, objective, size, start, 1e-5 if start is None else 1e-4)


def curve_of(surface: Surface) -> Curve:
    return partial(surface.objective, *surface.samples, *surface.given)


def hilltop(
    curve: Curve, axis: Box, name: str, objective: str, size: Any, start: Any = None, tolerance: float = 1e-5
) -> tuple[Any, Callable[[], Any]]:
    """The maximiser, and a function that gives its variance as a matrix.

    The slope says on which side the top lies, so Newton's steps are kept between the nearest points on each side.
    A last step under `tolerance` leaves about its square.
    """
    point = trial = axis.centre if start is None else start
    low, high, starts = axis.lower, axis.upper, iter(OTHER_STARTS)
    height, slope, bend, step, radius = -inf, 0.0, 0.0, 0.0, 2.0
    for _ in range(300):
        unit, below, above = chart = axis.chart(trial)
        value, rise, fall, terms = curve(trial, unit)
        if isfinite(value + rise + fall) and not is_swamped(value, terms) and (rise or fall or value >= height):
            radius = abs(step or radius) / 2 if rise * slope < 0 else min(max(radius, 2 * abs(step)), LONGEST_STEP)
            point, height, slope, earlier, bend = trial, value, float(rise), bend, float(fall + rise * (below - above))
            low, high = (point, high) if slope > 0 else (low, point)
            step = stride(slope, bend, 0.0 if axis.free else earlier, step)
            grain = EPSILON * abs(point) / unit
            # On the way to infinity the steps may be small too, but the curvature fades.
            is_near = abs(step) < tolerance and abs(bend - earlier) < -bend / 4
            is_close = is_near and (step * slope < tolerance**2 * size or high - low <= 4 * grain * unit)
            # A peak as narrow as the floats is a pole, and one as low as the rounding is no peak.
            is_firm = -bend > FLAT_CURVATURE and -bend > 1e3 * EPSILON * terms and -bend * grain**2 < 1e-3
            if is_firm and (is_close or abs(step) <= 2 * grain):
                return (top := axis.move(point, step, chart)), partial(variance, curve, axis, top)
            if abs(slope) < FLAT_CURVATURE and -FLAT_CURVATURE < bend <= 0:
                break
            step = copysign(min(abs(step), radius), slope)
            trial = axis.move(point, step, chart)
        elif height > -inf:
            low, high = (low, trial) if trial > point else (trial, high)
        elif offset := next(starts, None):
            trial = axis.move(point, offset)
        else:
            raise impossible([name])
        if height > -inf and not low < trial < high:
            trial, step = (low + high) / 2, 0.0
            if not low < trial < high:
                break
    if point == axis.centre and abs(slope) < FLAT_CURVATURE:
        raise unidentified([name], objective)
    raise runaway([name], objective, [axis], [point], [point - axis.centre], abs(slope) > 1e-3)


def stride(slope: float, bend: float, earlier: float, taken: float) -> float:
    """The step to the top, if the curvature goes on growing at the rate that it did over the step just `taken`."""
    if bend >= 0:
        return copysign(inf, slope)
    newton = -slope / bend
    rate = (log(-bend) - log(-earlier)) / taken if earlier < 0 and abs(taken) > 1e-7 else 0.0
    if not rate:
        return newton
    return log1p(rate * newton) / rate if rate * newton > -0.9 else 2.5 * newton


@np.errstate(all="ignore")
def variance(curve: Curve, axis: Box, top: Any) -> Any:
    unit = axis.chart(top)[0]
    return np.array([[-unit / curve(top, unit)[2] * unit]])
