"""Means and sums of squares that keep every digit, and merge by `+`.

Each is measured from an `anchor`, a value among the data, so that an offset of 10⁹ costs nothing and equal values have
no spread at all.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.data.scattered import ByCode
from derive.runtime.floats import TINY
from derive.runtime.observations import SHORT, anywhere, row_dot, total, weight_of
from derive.runtime.special.elementary import log_ratio
from derive.runtime.totals import log_total

ROUNDING = 2.0**-49  # eight units in the last place
LEAST_SQUARE, LEAST_SIZE = 1e-310, 1e-200  # squares of rows that differ have underflowed, if those rows count at all
FAR_ANCHOR = 256  # the squares about an anchor, over those about the mean, at which their difference has lost 8 bits
NEAR_ZERO = 8  # steps between two values: squares about a zero that is no farther lose few digits
CLOSE_LOGS = 1e-6  # a variance of logarithms, beside their squares, at which ratios must be taken first
CLOSE_MEAN_LOG = 1e-4  # and the same for their mean's distance from the first


@dataclass(slots=True)
class Moments:
    """The mean is `anchor + rest`, and `scatter` is Σ(x − x̄)²: NaN where the squares underflow."""

    size: Any
    anchor: Any
    rest: Any
    scatter: Any

    @classmethod
    def of(cls, values: Array, weights: Array | ByCode | None) -> Self:
        if isinstance(weights, ByCode):
            return cls.of_each_label(values, weights)
        size, anchor = weight_of(values, weights), values.T[0]
        is_long = cls is Moments and values.ndim == 1 and len(values) > SHORT
        is_near_zero = is_long and abs(anchor) < NEAR_ZERO * abs(values[1] - anchor)  # then no copy is worth making
        deviations, floor = (values, TINY) if is_near_zero else cls.from_first(values, anchor, size)
        summed, squares = total(deviations, weights), sum_of_squares(deviations, weights)
        rest, scatter = summed / size - (anchor if is_near_zero else 0), squares - summed * (summed / size)
        if anywhere(scatter <= squares / FAR_ANCHOR + floor):  # the first value was far out, or all are close
            anchor = cls.moved(anchor, rest) if weights is None else heaviest(values, weights)
            deviations = cls.between(values, anchor[..., None])
            rest, squares = total(deviations, weights) / size, sum_of_squares(deviations, weights)
            scatter = net(squares, -size * rest * rest)
            differ = (deviations if weights is None else deviations * (weights > 0)).any(-1)
            scatter = np.where((squares < LEAST_SQUARE * size) & (size > LEAST_SIZE) & differ, np.nan, scatter)[()]
        return cls(size, anchor, rest, scatter)

    @classmethod
    def of_each_label(cls, values: Array, rows: ByCode) -> Self:
        anchor = rows.any_of(values)
        deviations = anchor.take(rows.codes)
        np.subtract(values, deviations, out=deviations)
        summed = rows.total(deviations)
        squares, rest = rows.total(np.square(deviations, out=deviations)), summed / rows.sizes
        scatter = squares - summed * rest
        is_rough = (scatter < squares / FAR_ANCHOR) | ((squares < TINY) & (summed != 0))
        if is_rough.any():
            own = np.flatnonzero(is_rough.take(rows.codes))
            part = ByCode(rows.codes[own], None if rows.weights is None else rows.weights[own], rows.sizes)
            deviations = (values[own] - anchor[part.codes]) - rest[part.codes]
            again = part.total(deviations**2)
            has_underflowed = (again < LEAST_SQUARE * rows.sizes) & (part.total(deviations != 0) > LEAST_SIZE)
            scatter = np.where(is_rough, np.where(has_underflowed, np.nan, again), scatter)
        return cls(rows.sizes, anchor, rest, scatter)

    @staticmethod
    def from_first(values: Array, first: Any, size: Any) -> tuple[Array, Any]:
        """The deviations, quickly, and the least scatter for which they are accurate enough."""
        return values - (first if values.ndim == 1 else first[:, None]), TINY

    @staticmethod
    def between(values: Any, anchor: Any) -> Any:
        return values - anchor

    @staticmethod
    def moved(anchor: Any, step: Any) -> Any:
        return anchor + step

    def step_to(self, other: Self) -> Any:
        """From this mean to the other."""
        return self.between(other.anchor, self.anchor) + other.rest - self.rest

    def __add__(self, other: Self) -> Self:
        if not anywhere(np.greater_equal(self.size, other.size)):  # the heavier anchor is the nearer to the mean
            self, other = other, self
        size, step = self.size + other.size, self.step_to(other)
        share = other.size / size
        scatter = self.scatter + other.scatter + self.size * share * step * step
        return type(self)(size, self.anchor, self.rest + share * step, scatter)


class LogMoments(Moments):
    """The moments of log x. The anchor is still a value of x, so the mean is `log(anchor) + rest`."""

    @staticmethod
    def from_first(values: Array, first: Any, size: Any) -> tuple[Array, Any]:
        logs, origin = np.log(values), np.log(first)
        logs -= origin[..., None]
        return logs, CLOSE_LOGS * size * (1 + origin * origin)

    @staticmethod
    def between(values: Any, anchor: Any) -> Any:
        return log_ratio(values, anchor)

    @staticmethod
    def moved(anchor: Any, step: Any) -> Any:
        return np.where(step == 0, anchor, np.exp(np.log(anchor) + step))[()]

    @classmethod
    def mean_of(cls, values: Array, weights: Array | None) -> Self:
        """Without the scatter, which would need the logarithm of every value."""
        size, anchor = weight_of(values, weights), values.T[0]
        rest = log_total(values, weights) / size - np.log(anchor)
        if anywhere(abs(rest) <= CLOSE_MEAN_LOG * (1 + abs(np.log(anchor)))):
            rest = total(log_ratio(values, values[..., :1]), weights) / size
        return cls(size, anchor, rest, 0.0)


def heaviest(values: Array, weights: Array) -> Any:
    values, weights = np.broadcast_arrays(values, weights)
    return np.take_along_axis(values, weights.argmax(-1, keepdims=True), -1).T[0]


def sum_of_squares(values: Array, weights: Array | None) -> Any:
    return row_dot(values, values if weights is None else values * weights)


@dataclass(slots=True)
class JointMoments:
    """The moments of `each` of several variables. Their scatter matrix is RᵀR for the triangle R, its `root`.

    A sum of squared residuals is then a sum of squares again, and not a small difference of large sums.
    """

    each: list[Moments]
    root: Array

    @classmethod
    def of(cls, variables: list[tuple[type[Moments], Array]], weights: Array | None) -> Self:
        each, left = [], []
        for kind, values in variables:
            each.append(own := kind.of(values, weights))
            deviations = kind.between(values, own.anchor[..., None]) - own.rest[..., None]
            left.append(deviations if weights is None else deviations * np.sqrt(weights))
        root = np.zeros((*np.broadcast(*left).shape[:-1], len(left), len(left)))
        for j, own in enumerate(each):  # modified Gram–Schmidt
            root[..., j, j] = np.sqrt(row_dot(left[j], left[j])) + 0 * own.scatter  # NaN if that underflowed
            length = np.where(root[..., j, j] == 0, 1.0, root[..., j, j])
            for k in range(j + 1, len(left)):
                root[..., j, k] = row_dot(left[j], left[k]) / length
                left[k] = left[k] - (root[..., j, k] / length)[..., None] * left[j]
        return cls(each, root)

    def __add__(self, other: Self) -> Self:
        pairs = list(zip(self.each, other.each, strict=True))
        between = np.stack([np.sqrt(a.size * (b.size / (a.size + b.size))) * a.step_to(b) for a, b in pairs], -1)
        root: Any = np.linalg.qr(np.concatenate([self.root, other.root, between[..., None, :]], -2), mode="r")
        return type(self)([a + b for a, b in pairs], root)

    def entry(self, row: int, column: int) -> Any:
        """Of the root. What is left of a variable after the earlier ones is nothing if it is only rounding."""
        entries, own = np.abs(self.root[..., :, column]), self.each[column]
        noise = ROUNDING * (4 * entries.sum(-1) + np.sqrt(own.size) * abs(own.between(own.anchor * 1.25, own.anchor)))
        return np.where((row > 0) & (entries[..., row:].sum(-1) <= noise), 0.0, self.root[..., row, column])[()]


def excess(anchor: Any, origin: Any, rest: Any) -> Any:
    """x̄ − origin, with the large parts cancelled first."""
    return (anchor - origin) + rest


def net(*terms: Any) -> Any:
    """The sum, and exactly zero where it is within the rounding of its terms."""
    value = sum(terms)
    return np.where(abs(value) <= ROUNDING * sum(map(abs, terms)), 0.0, value)[()]
