"""From one start to a maximum of a regression's objective."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.runtime.inputs import Array
from derive.runtime.layout import Layout
from derive.runtime.newton import Summit
from derive.runtime.predictors import Objective


@dataclass(frozen=True)
class Peak:
    """Where a search ended, and the inverse curvature there. It is `tied` if other points are as high."""

    summit: Summit
    covariance: Array
    tied: bool = False


@dataclass(frozen=True)
class Ascent:
    """What the derivation found out about an objective, and so how to climb it.

    One that is `concave` in the coefficients needs few starts. Where coefficients can rest at a kink of their prior or
    a closed end, `settle(ascent, point, blur)` gives a better point and which of them rest. Where the rows have kinks
    or closed constraints, `follow(ascent, start, spread)` takes the place of a single climb.
    """

    objective: Objective
    concave: bool = False
    settle: Callable[["Ascent", Array, float], tuple[Array, Array]] | None = None
    follow: Callable[["Ascent", Array, Array], Peak] | None = None
    tolerance: float = 1e-6  # in standard errors, as is `lasting`
    lasting: float = 0.0  # how far a Hessian stays good

    @property
    def layout(self) -> Layout:
        return self.objective.frame.layout

    def spread(self, point: Array) -> Array:
        """The standard error that one row would give."""
        hessian = self.objective.thinned(4096).slopes(point, 1.0)[2]
        spread = np.sqrt(self.objective.samples[0].rows.size / abs(hessian.diagonal()))
        return np.where((spread > 0) & np.isfinite(spread), spread, 1.0)

    def run(self, start: Array, spread: Array) -> Peak:
        return self.follow(self, start, spread) if self.follow else self.climb(start, spread, 0.0)

    def climb(self, point: Array, spread: Array, blur: float) -> Peak:
        """Newton's method in the coordinates that do not rest."""
        last: list[Array] = []

        def evaluate(point: Array, unit: Array) -> tuple[Any, Any, Any]:
            near = bool(last) and 0 <= (point - last[0]) @ last[1] @ (last[0] - point) < self.lasting**2
            value, gradient, hessian = self.objective.slopes(point, blur, curved=not near)
            if self.lasting and not near:
                last[:] = point, hessian
            return value, gradient * unit, (last[1] if near else hessian) * unit * unit[:, None]

        point, resting = self.settle(self, point, blur) if self.settle else (point, False)
        summit = self.layout.ascend(evaluate, point, spread, resting, tolerance=self.tolerance)
        summit = replace(summit, point=self.layout.snapped(summit.point))
        scale = 1 / np.sqrt(abs(summit.hessian.diagonal()) + 1e-300)
        inverse = np.linalg.pinv(-summit.hessian * scale * scale[:, None], hermitian=True)
        scale = np.where(resting | self.layout.at_end(summit.point), np.nan, scale * summit.unit)
        return Peak(summit, inverse * scale * scale[:, None])
