"""The range of a coordinate, the unit in which it steps, and where its search starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

ONE = np.float64(1)
INSET = 1e-12  # of an end's size: enough that a start does not round back onto the end
BESIDE = 1e-13  # of the way from an end to a value: nearer than any estimate that is not on the end
NEAREST = 1e-100  # of the way from an end to the centre: the logarithm and its square are still far from overflow


@dataclass
class Range:
    """An open range, or several side by side, with the `centre` where a search starts.

    Towards a finite end the unit of a step is the distance to it, so that steps are in the logarithm or the logit.
    On the whole line it is `step_scale`, the change that matters, and it grows with the distance from the centre.
    A mode may also lie at the data's `marks`, which are sorted along the last axis, or at the prior's `hints`.
    """

    lower: Any = -np.inf
    upper: Any = np.inf
    step_scale: Any = 1.0
    centre: Any = 0.0
    marks: Any = None
    hints: tuple = ()

    def __post_init__(self) -> None:
        is_free = (self.lower == -np.inf) & (self.upper == np.inf)
        self.free = is_free.astype(float) if isinstance(is_free, np.ndarray) else np.float64(float(is_free))

    def chart(self, point: Any) -> tuple[Any, Any, Any]:
        """The unit at `point`, and the shares of it that the lower and the upper end account for."""
        below, above = 1 / (point - self.lower), 1 / (self.upper - point)
        unit = 1 / (below + above + self.free / (self.step_scale + abs(point - self.centre)))
        return unit, unit * below, unit * above

    def unit(self, point: Any) -> Any:
        return self.chart(point)[0]

    def move(self, point: Any, step: Any, chart: tuple[Any, Any, Any] | None = None) -> Any:
        unit, _, above = chart or self.chart(point)
        growth = np.expm1(step - step * self.free)
        return point + unit * (growth / (1 + above * growth) + step * self.free)

    def end(self, side: int) -> Any:
        return self.upper if side > 0 else self.lower

    def contains(self, value: Any) -> Any:
        return (self.lower < value) & (value < self.upper)

    def closure_contains(self, point: Any) -> Any:
        """For ranges side by side, whether every coordinate is in its range or on an end."""
        return ((self.lower <= point) & (point <= self.upper)).all(-1)

    def beside_end(self, side: int, value: Any) -> Any:
        """Much nearer to an end than the value is, but not on it, where the objective may be 0·log 0."""
        end = self.end(side)
        gap = np.maximum(BESIDE * abs(value - end), NEAREST * abs(self.centre - end))
        return end - side * gap - side * 2 * np.spacing(abs(end))

    def across(self, batch: tuple[int, ...]) -> "Range":
        """With one number for each data set, and no axis for its rows."""
        values = (self.lower, self.upper, self.step_scale, self.centre, *self.hints)
        lower, upper, step_scale, centre, *hints = (np.broadcast_to(value, (*batch, 1))[..., 0] for value in values)
        return Range(lower, upper, step_scale, centre, self.marks, tuple(hints))


def side_by_side_ranges(ranges: Sequence[Range]) -> Range:
    table = np.array([(each.lower, each.upper, each.step_scale, each.centre) for each in ranges])
    return Range(*np.moveaxis(table, 0, -1))


def pick(condition: Any, value: Any, otherwise: Any) -> Any:
    """`np.where`, without its cost for one number."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, value, otherwise)
    return value if condition else otherwise


def first_usable(*sizes: Any) -> Any:
    """The first of the sizes that is positive and finite, or 1."""
    result = ONE
    for size in reversed(sizes):
        result = pick((size > 0) & (size < np.inf), size, result)
    return result


def quantile(ordered: Any, share: float) -> Any:
    """Of sorted rows. A batch keeps an axis, to broadcast along its rows."""
    place = round(share * (ordered.shape[-1] - 1))
    return ordered[place] if ordered.ndim == 1 else ordered[..., place : place + 1]


def dispersion_of(ordered: Any) -> Any:
    """Half the interquartile range; or where ties leave none, half the range, or else the median's size."""
    quartiles = (quantile(ordered, 0.75) - quantile(ordered, 0.25)) / 2
    return first_usable(quartiles, (quantile(ordered, 1) - quantile(ordered, 0)) / 2, abs(quantile(ordered, 0.5)))


def magnitude_of(values: Any) -> Any:
    """A little above the median size, so that a column that is half zeros still has one."""
    ordered = abs(np.atleast_1d(values))
    ordered.sort()
    return first_usable(quantile(ordered, 0.6), quantile(ordered, 1), quantile(ordered, 0))


def near(lower: Any, upper: Any, value: Any = 0.0, scale: Any = 1.0, hints: tuple = ()) -> Range:
    """Start at the value if the range holds it; or else `scale` in from the nearer end, but not past the middle."""
    lower, upper, scale = np.float64(lower), np.float64(upper), first_usable(scale, abs(value))
    span = upper - lower
    scale, inset = pick((span > 0) & (span < scale), span, scale), pick(2 * scale < span, scale, span / 2)
    centre = pick(value > lower, value, lower + np.maximum(inset, INSET * abs(lower)))
    centre = pick(centre < upper, centre, upper - np.maximum(inset, INSET * abs(upper)))
    return Range(lower, upper, scale, pick(lower < upper, centre, lower) + np.float64(0), hints=hints)


@cache
def unguided(lower: float, upper: float) -> Range:
    """For a parameter with fixed ends, of which the data suggest nothing."""
    return near(lower, upper)


def located(lower: Any, upper: Any, values: Any, hints: tuple = ()) -> Range:
    """A parameter that lies among the values."""
    ordered = np.sort(values)
    median = quantile(ordered, 0.5)
    found = near(lower, upper, pick(abs(median) < np.inf, median, 0.0), dispersion_of(ordered), hints)
    found.marks = ordered
    return found


def scaled(lower: Any, upper: Any, values: Any, hints: tuple = ()) -> Range:
    """A parameter of the values' magnitude."""
    size = magnitude_of(values)
    return near(lower, upper, size, size, hints)


def multiplying(lower: Any, upper: Any, values: Any, beside: Any, hints: tuple = ()) -> Range:
    """A parameter that multiplies the values, in a sum whose other terms are `beside`."""
    return near(lower, upper, 0.0, magnitude_of(beside) / magnitude_of(values), hints)
