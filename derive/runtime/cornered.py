"""Climbing a regression's objective that has corners: in the priors by thresholds, in the rows by blurring them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.runtime.ascent import Ascent, Peak
from derive.runtime.corners import Corners
from derive.runtime.gram import exceeds
from derive.runtime.inputs import Array
from derive.runtime.newton import Summit
from derive.runtime.predictors import Objective

BLURS = [10.0**-power for power in range(12)]
MOST_TRIES = 20  # a climb creeps along the walls of many constraints


@dataclass(frozen=True)
class Thresholds:
    """Maximises the local quadratic with its corners, again and again. `kinks(parameter, …)` describes the priors'."""

    kinks: Callable[..., Mapping[str, tuple[Any, Any]]]

    def corners(self, ascent: Ascent, point: Array) -> Corners:
        return Corners.within(ascent.layout, self.kinks(*ascent.layout.unpack(point).values()))

    def __call__(self, ascent: Ascent, point: Array, blur: float) -> tuple[Array, Array]:
        value, gradient, hessian = ascent.objective.slopes(point, blur)
        for _ in range(100 if np.isfinite(value + hessian.sum()) else 0):
            corners, curvature = self.corners(ascent, point), curving_down(hessian)
            trial = corners.maximise(curvature, gradient + corners.slope(point), point)
            alike = (corners.hold(trial) == corners.hold(point)).all()
            if alike and (trial - point) @ curvature @ (trial - point) < 1e-12:
                break
            for _ in range(40):
                found = ascent.objective.slopes(trial, blur)
                if ascent.layout.allows(trial) and found[0] + 0 * found[2].sum() >= value - 1e-13 * abs(value):
                    break
                trial = (point + trial) / 2
            else:
                break
            point, (value, gradient, hessian) = trial, found
        return point, self.corners(ascent, point).hold(point)


def curving_down(hessian: Array) -> Array:
    """Minus the Hessian, with the sign changed along any axis on which the objective curves upwards."""
    scale = np.sqrt(abs(hessian.diagonal())) + 1e-150
    if exceeds(scaled := -hessian / scale / scale[:, None], -1e-12):
        return -hessian
    curvatures, axes = np.linalg.eigh(scaled)
    return (axes * abs(curvatures)) @ axes.T * scale * scale[:, None]


def follow_blurs(ascent: Ascent, start: Array, spread: Array) -> Peak:
    """Follow the maximum as the blur goes to nothing. It moves in proportion, which foretells each next one."""
    objective = ascent.objective
    before: Any = None
    peak: Any = None
    for blur in BLURS:
        point = peak.summit.point if peak else start
        ahead = point + (point - before.summit.point) / 10 if before else point
        inside = ascent.layout.allows(ahead) and np.isfinite(objective.value(ahead))
        before, peak = peak, ascent.climb(ahead if inside else point, spread, blur)
        # Under a fine blur, rounding can hide that the top is reached. Under a coarse one there is no such excuse.
        for tries_left in reversed(range(MOST_TRIES if blur > 1e-7 else 0)):
            if not is_top(peak.summit):
                again = ascent.climb(peak.summit.point, spread, blur)
                if not (is_top(again.summit) or (tries_left and again.summit.value > peak.summit.value + 1e-3)):
                    return peak
                peak = again
    # Curvature that still depends on the blur is that of a corner, and gives no standard error.
    smooth = abs(before.covariance.diagonal() / peak.covariance.diagonal() - 1) < 1e-2
    smooth &= abs(peak.summit.hessian.diagonal()) < 3 * abs(before.summit.hessian.diagonal())
    point = middle_of_ties(objective, peak.summit)
    summit = replace(peak.summit, point=point, value=objective.value(point), converged=np.True_)
    return Peak(summit, np.where(smooth & smooth[:, None], peak.covariance, np.nan), point is not peak.summit.point)


def is_top(summit: Summit) -> bool:
    return bool(summit.converged or (summit.ridge and np.isfinite(summit.value)))


def middle_of_ties(objective: Objective, summit: Summit) -> Array:
    """Along each axis on which the objective is level, go to the middle of the level stretch."""
    point, mixed = summit.point, objective.frame.layout.mixed
    curvatures, axes = np.linalg.eigh(-summit.hessian[np.ix_(mixed, mixed)])
    for axis in axes.T[curvatures < 1e-4 + 1e-13 * curvatures.max(initial=0)]:
        ways = np.zeros((2, len(point)))
        ways[:, mixed] = np.outer([-1, 1], axis * summit.unit[mixed])
        near, far, floor = np.zeros((2, 1)), np.full((2, 1), 1e3), objective.value(point) - 1e-13 * objective.count
        for _ in range(55):
            level = objective.value(point + (half := (near + far) / 2) * ways)[:, None] >= floor
            near, far = np.where(level, half, near), np.where(level, far, half)
        if near.sum() > 1e-5:
            point = point + (near * ways).sum(0) / 2
    return point
