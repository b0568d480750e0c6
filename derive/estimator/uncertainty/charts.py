"""Free coordinates for parameters that are bounded, sum to 1, or form a positive-definite matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, special

from derive.runtime.data.inputs import Array


@dataclass(frozen=True)
class Stretch:
    """An interval stretched over the whole line, by the logarithm of the distance to each finite end."""

    lower: Any = -np.inf
    upper: Any = np.inf

    @cached_property
    def has_lower(self) -> bool:
        return bool(np.all(self.lower > -np.inf))

    @cached_property
    def has_upper(self) -> bool:
        return bool(np.all(self.upper < np.inf))

    @property
    def is_line(self) -> bool:
        return not (self.has_lower or self.has_upper)

    def value(self, z: Any) -> Any:
        if not self.has_upper:
            return self.lower + np.exp(z) if self.has_lower else z
        if not self.has_lower:
            return self.upper - np.exp(-z)
        width = self.upper - self.lower
        return np.where(z < 0, self.lower + width * special.expit(z), self.upper - width * special.expit(-z))[()]

    def coordinate(self, value: Any) -> Any:
        if self.is_line:
            return value
        above = np.log(value - self.lower) if self.has_lower else 0.0
        return above - (np.log(self.upper - value) if self.has_upper else 0.0)

    def log_jacobian(self, z: Any) -> Any:
        """log d value/dz."""
        if self.has_lower and self.has_upper:
            return np.log(self.upper - self.lower) + special.log_expit(z) + special.log_expit(-z)
        return (self.has_lower - self.has_upper) * z


class Chart:
    """One parameter near its estimate, which is at the origin of `size` coordinates."""

    size: int
    estimate: Array

    def value(self, z: Array) -> Array:
        raise NotImplementedError

    def free_entries(self) -> Array:
        """The flat places of entries that fix all the others."""
        return np.arange(self.size)


class Entries(Chart):
    """Entries in a range. One that sits on an end moves by a square, which makes that end an ordinary maximum."""

    def __init__(self, estimate: Array, stretch: Stretch) -> None:
        self.estimate, self.stretch, self.size = estimate, stretch, estimate.size
        self.inward = (1.0 * (estimate <= stretch.lower) - (estimate >= stretch.upper)).ravel()
        self.origin, self.has_entry_on_end = stretch.coordinate(estimate).ravel(), bool(self.inward.any())

    def value(self, z: Array) -> Array:
        # The round trip through a logarithm could leave an estimate that is on a constraint just outside it.
        moved = np.where(z == 0, self.estimate.ravel(), self.stretch.value(self.origin + z))
        moved = np.where(self.inward, self._stepped_in(z), moved) if self.has_entry_on_end else moved
        return moved.reshape(z.shape[:-1] + self.estimate.shape)

    def coordinate(self, value: Array) -> Array:
        span, distance = self.stretch.upper - self.stretch.lower, abs(value - self.estimate).ravel()
        square = -np.log1p(-distance / span) if np.all(np.isfinite(span)) else distance
        return np.where(self.inward, np.sqrt(square), self.stretch.coordinate(value).ravel() - self.origin)

    def _stepped_in(self, z: Array) -> Array:
        span = self.stretch.upper - self.stretch.lower  # the far end, if there is one, is neared by ever smaller steps
        distance = -span * np.expm1(-(z**2)) if np.all(np.isfinite(span)) else z**2
        return np.clip(self.estimate.ravel() + self.inward * distance, self.stretch.lower, self.stretch.upper)


class Subspace(Chart):
    """Entries whose linear combinations in the rows of `equalities` stay as they are."""

    def __init__(self, estimate: Array, equalities: Array) -> None:
        self.estimate, self.directions = estimate, linalg.null_space(equalities)
        self.size = self.directions.shape[1]

    def value(self, z: Array) -> Array:
        return self.estimate + self.directions @ z

    def free_entries(self) -> Array:
        return np.sort(linalg.qr(self.directions.T, pivoting=True)[2][: self.size])


class Simplex(Chart):
    """Weights over their sum. The largest stays where it is, and a weight of 0 moves by a square."""

    def __init__(self, estimate: Array) -> None:
        self.estimate, self.moving = estimate, np.arange(estimate.shape[-1]) != estimate.argmax(-1, keepdims=True)
        self.weights = Entries(estimate[self.moving], Stretch(lower=0.0))
        self.size = self.weights.size

    def value(self, z: Array) -> Array:
        weights = self.estimate.copy()
        weights[self.moving] = self.weights.value(z)
        return weights / weights.sum(-1, keepdims=True)

    def free_entries(self) -> Array:
        return np.flatnonzero(self.moving)


class Definite(Chart):
    """L·M·Mᵀ·Lᵀ, for the estimate's Cholesky factor L and a triangular M with a positive diagonal."""

    def __init__(self, estimate: Array) -> None:
        self.estimate, self.root = estimate, np.linalg.cholesky(estimate)
        self.moving = np.broadcast_to(np.tri(estimate.shape[-1], dtype=bool), estimate.shape)
        self.size = int(self.moving.sum())

    def value(self, z: Array) -> Array:
        step = np.zeros(self.estimate.shape)
        step[self.moving] = z
        root = self.root @ np.where(np.eye(self.estimate.shape[-1]), np.exp(step), step)
        return root @ root.mT

    def free_entries(self) -> Array:
        return np.flatnonzero(self.moving)
