"""How far a mean of a function falls from the function of the mean. Each gap is exactly zero for equal values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from derive.runtime.data.inputs import Array
from derive.runtime.observations import anywhere, total, weight_of

Curve = Callable[[Any], tuple[Any, Any, Any]]  # t ↦ T(t), t·T′(t), t²·T″(t), for a T that is smooth for t > 0
CANCELLING = 1e-5  # of the terms whose difference a gap is: with less, it is summed from the tangent instead
SHORT_STEP = 0.03  # of the centre: Gauss's rule is then exact to rounding
NO_DIRECTION = 1e-14  # of the number of angles: a shorter resultant is rounding


def log_curve(t: Any) -> tuple[Any, Any, Any]:
    return np.log(t), 1.0, -1.0


def reciprocal_curve(t: Any) -> tuple[Any, Any, Any]:
    return 1 / t, -1 / t, 2 / t


def loggamma_curve(t: Any) -> tuple[Any, Any, Any]:
    return special.gammaln(t), t * special.digamma(t), t * t * special.zeta(2, t)


def above_tangent(curve: Curve, centre: Any, step: Any, point: Any) -> Any:
    """T(point) − T(centre) − T′(centre)·step. For a short step it is ∫(point − t)·T″(t) dt, by Gauss's rule."""
    ratio = step / centre
    if not np.any(ratio):  # as for data sets of one row each
        return ratio
    value, derivative, _ = curve(centre)
    near = 0.0
    for node, weight in zip(*np.polynomial.legendre.leggauss(4), strict=True):
        stretch = 1 + ratio * (1 + node) / 2
        near = near + weight * (1 - node) / 4 * curve(centre * stretch)[2] / stretch**2
    return np.where(abs(ratio) < SHORT_STEP, near * ratio**2, curve(point)[0] - value - derivative * ratio)[()]


@dataclass(slots=True)
class Jensen:
    """The `gap` ΣT(x) − n·T(x̄), for positive x. The mean is `anchor + rest`, and `summed` is ΣT(x)."""

    curve: Curve
    size: Any
    anchor: Any
    rest: Any
    summed: Any
    gap: Any

    @classmethod
    def of(cls, curve: Curve, values: Array, weights: Array | None, summed: Any) -> Self:
        size = weight_of(values, weights)
        mean = total(values, weights) / size
        value, derivative, _ = curve(mean)
        result = cls(curve, size, mean, 0.0, summed, summed - size * value)
        if result.cancels(derivative):
            result.anchor = np.where((values == values[..., :1]).all(-1) | (mean == 0), values.T[0], mean)[()]
            centre = result.anchor[..., None]
            result.rest = total(values - centre, weights) / size
            rises = total(above_tangent(curve, centre, values - centre, values), weights)
            result.gap = rises - size * above_tangent(curve, result.anchor, result.rest, result.anchor + result.rest)
        return result

    def cancels(self, derivative: Any) -> bool:
        """Whether the gap is lost in the rounding of the sum, or in that of the mean times the `derivative` there."""
        return anywhere(abs(self.gap) <= CANCELLING * (abs(self.summed) + self.size * abs(derivative)))

    def __add__(self, other: Self) -> Self:
        size, summed = self.size + other.size, self.summed + other.summed
        step = (other.anchor - self.anchor) + other.rest - self.rest
        rest = self.rest + other.size / size * step
        mean = self.anchor + rest
        value, derivative, _ = self.curve(mean)
        result = type(self)(self.curve, size, self.anchor, rest, summed, summed - size * value)
        if result.cancels(derivative):
            left = above_tangent(self.curve, mean, -other.size / size * step, self.anchor + self.rest)
            right = above_tangent(self.curve, mean, self.size / size * step, other.anchor + other.rest)
            result.gap = self.gap + other.gap + self.size * left + other.size * right
        return result


@dataclass(slots=True)
class Resultant:
    """The sum of the angles' unit vectors: it points to `anchor + rest`, and its length is `size − gap`."""

    size: Any
    anchor: Any
    rest: Any
    gap: Any

    @classmethod
    def of(cls, angles: Array, weights: Array | None) -> Self:
        result = cls.about(angles.T[0], angles, weights)
        if anywhere(result.gap < result.size * result.rest**2 / 256):  # the first angle was far out
            result = cls.about(result.anchor + result.rest, angles, weights)
        return result

    @classmethod
    def about(cls, anchor: Any, angles: Array, weights: Array | None) -> Self:
        half = np.tan((angles - anchor[..., None]) / 2)
        sines = 2 * half / (1 + half * half)
        return cls.turned(weight_of(angles, weights), anchor, total(sines, weights), total(sines * half, weights))

    @classmethod
    def turned(cls, size: Any, anchor: Any, sines: Any, versines: Any) -> Self:
        """From Σ sin(x − anchor) and Σ(1 − cos(x − anchor))."""
        length = np.hypot(size - versines, sines)
        gap = np.maximum(versines * (2 * size - versines) - sines**2, 0.0) / (size + length)
        return cls(
            size, anchor, np.arctan2(sines, size - versines), np.where(length < NO_DIRECTION * size, size, gap)[()]
        )

    def __add__(self, other: Self) -> Self:
        sines, versines = 0.0, self.gap + other.gap
        for part, angle in ((self, self.rest), (other, (other.anchor - self.anchor) + other.rest)):
            sines = sines + (part.size - part.gap) * np.sin(angle)
            versines = versines + (part.size - part.gap) * 2 * np.sin(angle / 2) ** 2
        return self.turned(self.size + other.size, self.anchor, sines, versines)

    def direction(self) -> Any:
        """In (−π, π]."""
        angle = self.anchor + self.rest
        return angle - 2 * np.pi * np.ceil((angle - np.pi) / (2 * np.pi))
