"""The one view that the search has of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.optimize.ranges import Range, side_by_side_ranges
from derive.runtime.optimize.result import SearchResult

NO_WIDTH = 1e-30  # leaves a kink as it is, without dividing by 0

Derivatives = tuple[Any, Any, Any]
"""The value (...), the gradient (..., p) times the unit, and the Hessian (..., p, p) times the unit on both sides."""


class NewtonStep(NamedTuple):
    """A step with no line search. It `is_firm` if the objective clearly curves down, and rounding hides nothing."""

    value: Any
    steps: list[Any]
    length: Any
    gain: Any
    is_firm: Any
    hessian: Any = None  # per unit, where it is worth keeping


class Objective(ABC):
    """A function of points (..., p), which is −∞ or NaN where the model forbids them.

    One evaluation goes through `count` rows, of total weight `size`. With a `batch` shape, each data set has its own
    point. `barrier` sums the logarithms of the slacks of any constraints, and `strict_barrier` those that may not reach
    0. `guesses` are good starts besides the centre. If it `is_costly`, no other start is tried. A `curve` in the
    model gives more guesses.
    """

    count: int
    size: Any
    ranges: list[Range]
    batch: tuple[int, ...] = ()
    is_kinked: bool = False
    is_costly: bool = False
    has_prior: bool = False
    guesses: Sequence[Array] = ()
    curve: Any = None

    @abstractmethod
    def derivatives(self, point: Array, unit: Array) -> Derivatives: ...

    @abstractmethod
    def newton_step(self, point: list[Any], charts: list[tuple[Any, Any, Any]]) -> NewtonStep:
        """From a point that is divided as `parts` is."""

    @abstractmethod
    def subsample(self, count: int) -> "Objective":
        """On at most `count` rows of each sample, weighted up to stand for all."""

    @abstractmethod
    def rounded(self, widths: Array) -> "Objective":
        """With each kink rounded off over this change in the coordinates."""

    @abstractmethod
    def barrier(self, strict: bool = False) -> "Objective | None": ...

    @abstractmethod
    def log_prior(self, point: Array) -> Any: ...

    @abstractmethod
    def values_at(self, point: Array) -> dict[str, Any]:
        """The parameters, by name."""

    @abstractmethod
    def point_of(self, values: Mapping[str, Any]) -> Array:
        """The point with these values of any of the parameters, and otherwise the centre."""

    @cached_property
    def box(self) -> Range:
        return side_by_side_ranges(self.ranges)

    @property
    def parts(self) -> list[Range]:
        """How the undamped steps divide a point: into numbers, which is quickest for a few, or not at all."""
        return self.ranges

    def value(self, points: Array) -> Any:
        return self.derivatives(points, np.ones(points.shape))[0]

    def gradient(self, points: Array, unit: Array) -> tuple[Any, Any]:
        return self.derivatives(points, unit)[:2]

    def noise(self, points: Array) -> Any:
        """How far rounding may have moved the value, where its terms cancel."""
        return np.zeros(points.shape[:-1])

    def select(self, index: int) -> "Objective":
        """One data set of a batch."""
        return self

    def with_curvature_of(self, rough: SearchResult) -> "Objective | None":
        """One whose steps borrow a subsample's Hessian, if that saves much work."""
        return None

    def admissible(self, results: list[SearchResult]) -> list[SearchResult]:
        """Those that the model does not rule out, the one that it prefers first among equals."""
        return results

    def explanation(self, result: SearchResult) -> str:
        """Why a climb found no maximum, if there is more to say than which way it went."""
        return ""
