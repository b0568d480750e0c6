"""Sums and extremes over a block of rows, each in the form that is quick and does not overflow."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import HUGE
from derive.runtime.observations import anywhere, total

SMALL_LOGS = 1e-3  # on average: a product's rounding is absolute, and would swamp less


def log_total(values: Array, weights: Array | None, less_one: Any = None) -> Any:
    """Σ log x, as the logarithms of long products. `less_one()` gives x − 1, where x was rounded in adding that 1."""
    if weights is None and values.shape[-1] > 2048:
        factors, result = values, 0.0
        with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
            for length in (16, 8) if values.shape[-1] > 16384 else (16,):
                whole = factors.shape[-1] // length * length
                products = np.multiply.reduce(factors[..., :whole].reshape(*factors.shape[:-1], length, -1), -2)
                if whole < factors.shape[-1]:
                    result = result + total(np.log(factors[..., whole:]), None)
                factors = products
        result = result + total(np.log(factors), None)
        if not anywhere(abs(result) < SMALL_LOGS * values.shape[-1]):
            return result
    return total(np.log(values) if less_one is None else np.log1p(less_one()), weights)


def block_least(values: Array) -> Array:
    """Of each data set, shaped as one row. It is NaN if any value is."""
    return np.minimum.reduce(values, -1, keepdims=True)


def block_greatest(values: Array) -> Array:
    return np.maximum.reduce(values, -1, keepdims=True)


@dataclass(slots=True)
class Lowest:
    """It is made `of` a block's least value, which a screen of the rows may need too."""

    value: Any

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values.T[0])

    def __add__(self, other: Self) -> Self:
        return type(self)(np.minimum(self.value, other.value))


@dataclass(slots=True)
class Highest:
    value: Any

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values.T[0])

    def __add__(self, other: Self) -> Self:
        return type(self)(np.maximum(self.value, other.value))


@dataclass(slots=True)
class Exponentials:
    """Σ factor·exp(exponent), held as `scaled`·exp(`peak`)."""

    peak: Any
    scaled: Any

    @classmethod
    def of(cls, exponents: Array, weights: Array | None, factors: Any = None) -> Self:
        peak = np.maximum(exponents.max(-1), -HUGE)
        terms = np.exp(exponents - peak[..., None])
        return cls(peak, total(terms if factors is None else terms * factors, weights))

    def __add__(self, other: Self) -> Self:
        peak = np.maximum(self.peak, other.peak)
        return type(self)(peak, self.scaled * np.exp(self.peak - peak) + other.scaled * np.exp(other.peak - peak))


def tally(values: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """A long block of whole numbers from a short range, as its distinct values and their weights."""
    if values.ndim > 1 or len(values) < 512 or (weights is not None and weights.ndim > 1):
        return values, weights
    lowest = values.min()
    if not values.max() - lowest < len(values) // 4 or not (np.rint(values) == values).all():
        return values, weights
    counts = np.bincount((values - lowest).astype(np.intp), weights)
    seen = np.flatnonzero(counts)
    return (seen + lowest, counts[seen].astype(float)) if len(seen) else (values, weights)


def within_range(loglik: Any, allowed: Any) -> Any:
    """−∞ where the parameters are not allowed, or the formula has no value."""
    return np.where(allowed & (loglik == loglik), loglik, -np.inf)[()]
