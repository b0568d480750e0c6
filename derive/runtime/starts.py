"""Starting points for a search, from the values that the data suggest for each parameter."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from derive.runtime.newton import Box

ONE = np.float64(1)


@dataclass
class Axis(Box):
    """One parameter's range, with the `centre` where a search starts and other places where a mode may be.

    `marks` are the data's, sorted along the last axis, and `hints` the prior's.
    """

    marks: Any = None
    hints: tuple = ()

    def holds(self, value: Any) -> Any:
        return (self.lower < value) & (value < self.upper)

    def across(self, batch: tuple[int, ...]) -> "Axis":
        """With one number for each data set, and no axis for its rows."""
        fields = (self.lower, self.upper, self.spread, self.centre, *self.hints)
        lower, upper, spread, centre, *hints = (np.broadcast_to(value, (*batch, 1))[..., 0] for value in fields)
        return Axis(lower, upper, spread, centre, self.marks, tuple(hints))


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


def rank(ordered: Any, share: float) -> Any:
    """A quantile of sorted rows. A batch keeps an axis, to broadcast along its rows."""
    place = round(share * (ordered.shape[-1] - 1))
    return ordered[place] if ordered.ndim == 1 else ordered[..., place : place + 1]


def spread_of(ordered: Any) -> Any:
    quartiles = (rank(ordered, 0.75) - rank(ordered, 0.25)) / 2
    return first_usable(quartiles, (rank(ordered, 1) - rank(ordered, 0)) / 2, abs(rank(ordered, 0.5)))


def magnitude_of(values: Any) -> Any:
    ordered = abs(np.atleast_1d(values))
    ordered.sort()
    return first_usable(rank(ordered, 0.6), rank(ordered, 1), rank(ordered, 0))


def near(lower: Any, upper: Any, value: Any = 0.0, spread: Any = 1.0, hints: tuple = ()) -> Axis:
    """Start at the value if the range holds it; or else `spread` in from the nearer end, but not past the middle."""
    lower, upper, spread = np.float64(lower), np.float64(upper), first_usable(spread, abs(value))
    inset = pick(2 * spread < upper - lower, spread, (upper - lower) / 2)
    centre = pick(value > lower, value, lower + inset + 1e-12 * abs(lower))
    centre = pick(centre < upper, centre, upper - inset - 1e-12 * abs(upper))
    return Axis(lower, upper, spread, pick(lower < upper, centre, lower) + np.float64(0), hints=hints)


@cache
def unguided(lower: float, upper: float) -> Axis:
    """For a parameter with fixed ends, of which the data suggest nothing."""
    return near(lower, upper)


def located(lower: Any, upper: Any, values: Any, hints: tuple = ()) -> Axis:
    """A parameter that lies among the values."""
    ordered = np.sort(values)
    median = rank(ordered, 0.5)
    axis = near(lower, upper, pick(abs(median) < np.inf, median, 0.0), spread_of(ordered), hints)
    axis.marks = ordered
    return axis


def scaled(lower: Any, upper: Any, values: Any, hints: tuple = ()) -> Axis:
    """A parameter of the values' magnitude."""
    size = magnitude_of(values)
    return near(lower, upper, size, size, hints)


def sloped(lower: Any, upper: Any, values: Any, beside: Any, hints: tuple = ()) -> Axis:
    """A parameter that multiplies the values, in a sum whose other terms are `beside`."""
    return near(lower, upper, 0.0, magnitude_of(beside) / magnitude_of(values), hints)


def scattered(axes: list[Axis], count: int, reach: float = 1.0) -> Any:
    """Evenly scattered points (count, ..., p). Every fifth ignores the marks, to look further."""
    ratio = 2.0
    for _ in range(20):  # the generalised golden ratio, whose powers fill a cube evenly
        ratio = (1 + ratio) ** (1 / len(axes)) if len(axes) > 1 else 1.0
    points = []
    for place, axis in enumerate(axes):
        order = np.arange(count) + 0.5
        shares = np.clip(order / ratio**place % 1, 0.5 / count, 1 - 0.5 / count) if place else order / count
        shape = (count,) + (1,) * np.ndim(axis.centre)
        steps = (reach * np.log(shares / (1 - shares))).reshape(shape)
        point = axis.move(axis.centre, pick(axis.free > 0, np.sinh(steps), steps))
        if axis.marks is not None:
            marks = np.moveaxis(axis.marks[..., (shares * axis.marks.shape[-1]).astype(int)], -1, 0)
            marks = marks.reshape(marks.shape + (1,) * (point.ndim - marks.ndim))
            point = np.where(axis.holds(marks) & (np.arange(count) % 5 != 2).reshape(shape), marks, point)
        points.append(point)
    return np.stack(points, -1)


def varied(point: Any, changes: list[tuple[int, Any]]) -> Any:
    """One copy of a point (..., p) for each change of one coordinate."""
    copies = np.repeat(point[None], len(changes), 0)
    for copy, (place, value) in zip(copies, changes, strict=True):
        copy[..., place] = value
    return copies


def box_of(axes: list[Axis]) -> Box:
    """The axes side by side."""
    table = np.array([(axis.lower, axis.upper, axis.spread, axis.centre) for axis in axes])
    return Box(*np.moveaxis(table, 0, -1))
