"""From one start to a maximum of a regression's objective, past its kinks, closed ends and constraints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.runtime.corners import Corners
from derive.runtime.gram import exceeds
from derive.runtime.inputs import Array
from derive.runtime.layout import Layout
from derive.runtime.newton import Summit
from derive.runtime.predictors import Objective

BLURS = [10.0**-power for power in range(12)]


@dataclass(frozen=True)
class Terrain:
    """What the derivation found out about the objective.

    `kinks(parameter, …)` describes the priors' kinks, as `Layout.corners` takes them. A `rough` objective has kinks or
    closed constraints in the rows, which its slopes round off by `blur`. One that is `concave` in the coefficients
    needs few starts.
    """

    kinks: Callable[..., Mapping[str, tuple[Any, Any]]] | None = None
    rough: bool = False
    concave: bool = False


@dataclass(frozen=True)
class Ascent:
    objective: Objective
    terrain: Terrain
    tolerance: float = 1e-6

    @property
    def layout(self) -> Layout:
        return self.objective.frame.layout

    def corners(self, point: Array) -> Corners:
        kinks = self.terrain.kinks
        return self.layout.corners(kinks(*self.layout.unpack(point).values()) if kinks else {})

    def spread(self, point: Array) -> Array:
        """The standard error that one row would give."""
        few = self.objective.thinned(4096)
        spread = np.sqrt(self.objective.samples[0].rows.size / abs(few.slopes(point, 1.0)[2].diagonal()))
        return np.where((spread > 0) & np.isfinite(spread), spread, 1.0)

    def run(self, start: Array, spread: Array) -> tuple[Summit, Array]:
        """Where the search ends, and the inverse curvature there."""
        if not self.terrain.rough:
            summit = self._climb(start, spread, 0.0)
            return summit, self._covariance(summit)
        path = [self._climb(start, spread, BLURS[0])]
        if not (path[0].converged or path[0].ridge):
            return path[0], self._covariance(path[0])
        for blur in BLURS[1:]:
            # The maximum moves in proportion to the blur.
            ahead = path[-1].point + (path[-1].point - path[-2:][0].point) / 10
            inside = np.isfinite(self.objective.value(ahead)) and self.layout.allows(ahead)
            path.append(self._climb(ahead if inside else path[-1].point, spread, blur))
        # Curvature that still depends on the blur is that of a kink, and gives no standard error.
        before, covariance = map(self._covariance, path[-2:])
        settled = abs(before.diagonal() / covariance.diagonal() - 1) < 1e-2
        summit = replace(path[-1], value=self.objective.value(path[-1].point), converged=np.True_)
        return summit, np.where(settled & settled[:, None], covariance, np.nan)

    def _climb(self, point: Array, spread: Array, blur: float) -> Summit:
        """Newton's method in the coordinates that are not at a corner."""

        def evaluate(point: Array, unit: Array) -> tuple[Any, Any, Any]:
            value, gradient, hessian = self.objective.slopes(point, blur)
            return value, gradient * unit, hessian * unit * unit[:, None]

        if self.terrain.kinks or self.layout.closed[:, self.layout.mixed].any() or self.layout.at_end(point).any():
            point = self._threshold(point, blur)
        summit = self.layout.ascend(evaluate, point, spread, self.corners(point).hold(point), tolerance=self.tolerance)
        return replace(summit, point=self.layout.snapped(summit.point))

    def _threshold(self, point: Array, blur: float) -> Array:
        """Maximise the local quadratic with its corners, again and again, to find which entries rest at one."""
        value, gradient, hessian = self.objective.slopes(point, blur)
        for _ in range(100):
            if not np.isfinite(value + hessian.sum()):
                break
            corners, curvature = self.corners(point), curving_down(hessian)
            trial = corners.maximise(curvature, gradient + corners.slope(point), point)
            if (trial - point) @ curvature @ (trial - point) < 1e-12 and (
                corners.hold(trial) == corners.hold(point)
            ).all():
                break
            for _ in range(40):
                found = self.objective.slopes(trial, blur)
                if self.layout.allows(trial) and found[0] >= value - 1e-13 * abs(value):
                    break
                trial = (point + trial) / 2
            else:
                break
            point, (value, gradient, hessian) = trial, found
        return point

    def _covariance(self, summit: Summit) -> Array:
        scale = 1 / np.sqrt(abs(summit.hessian.diagonal()) + 1e-300)
        inverse = np.linalg.pinv(-summit.hessian * scale * scale[:, None], hermitian=True)
        scale = np.where(self.corners(summit.point).hold(summit.point), np.nan, scale * summit.unit)
        return inverse * scale * scale[:, None]


def curving_down(hessian: Array) -> Array:
    """Minus the Hessian, with the sign changed along any axis on which the objective curves upwards."""
    scale = np.sqrt(abs(hessian.diagonal())) + 1e-150
    if exceeds(scaled := -hessian / scale / scale[:, None], -1e-12):
        return -hessian
    curvatures, axes = np.linalg.eigh(scaled)
    return (axes * abs(curvatures)) @ axes.T * scale * scale[:, None]
