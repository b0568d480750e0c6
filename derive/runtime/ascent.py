"""From one start to a maximum of a regression's objective."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.runtime.gram import exceeds
from derive.runtime.inputs import Array
from derive.runtime.layout import Layout
from derive.runtime.newton import Summit
from derive.runtime.predictors import Objective

MOST_STRIDES = 12


@dataclass(frozen=True)
class Peak:
    """Where a search ended, and the inverse curvature there. It is `tied` if other points are as high."""

    summit: Summit
    covariance: Array
    tied: bool = False


@dataclass(frozen=True)
class Ascent:
    """What the derivation found out about an objective, and so how to climb it.

    One that is `concave` in the coefficients needs few starts, and a `unimodal` one a single start. Where coefficients
    can rest at a kink of their prior or a closed end, `settle(ascent, point, blur)` gives a better point and which of
    them rest. Where the rows have kinks or closed constraints, `follow(ascent, start, spread)` replaces a single climb.
    """

    objective: Objective
    concave: bool = False
    unimodal: bool = False
    settle: Callable[["Ascent", Array, float], tuple[Array, Array]] | None = None
    follow: Callable[["Ascent", Array, Array], Peak] | None = None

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

    def sprint(self, point: Array, tolerance: float, is_near: bool = False) -> Peak | None:
        """Newton's whole steps, until one is under `tolerance` standard errors; None as soon as one misbehaves.

        On the way to infinity the steps shrink too, but so does the curvature. That cannot be if a maximum `is_near`.
        """
        highest, volume = -np.inf, np.nan
        for _ in range(0 if self.settle or self.follow else MOST_STRIDES):
            value, gradient, hessian = self.objective.slopes(point)
            if not (value >= highest - 1e-12 * abs(highest) and exceeds(-hessian, -1e-9 * hessian.diagonal())):
                break
            covariance, before, volume = np.linalg.inv(-hessian), volume, np.linalg.slogdet(hessian)[1]
            point, highest = point + (step := covariance @ gradient), value
            if not (np.isfinite(value) and self.layout.allows(point)):
                break
            if step @ gradient < tolerance**2 and (is_near or abs(volume - before) < 0.1):
                return Peak(
                    Summit(point, value + step @ gradient / 2, hessian, 1.0, True, False, False, 0 * point), covariance
                )
        return None

    def climb(self, point: Array, spread: Array, blur: float) -> Peak:
        """Newton's method in the coordinates that do not rest."""

        def evaluate(point: Array, unit: Array) -> tuple[Any, Any, Any]:
            value, gradient, hessian = self.objective.slopes(point, blur)
            return value, gradient * unit, hessian * unit * unit[:, None]

        point, resting = self.settle(self, point, blur) if self.settle else (point, False)
        summit = self.layout.ascend(evaluate, point, spread, resting)
        summit = replace(summit, point=self.layout.snapped(summit.point))
        scale = 1 / np.sqrt(abs(summit.hessian.diagonal()) + 1e-300)
        inverse = np.linalg.pinv(-summit.hessian * scale * scale[:, None], hermitian=True)
        scale = np.where(resting | self.layout.at_end(summit.point), np.nan, scale * summit.unit)
        return Peak(summit, inverse * scale * scale[:, None])
