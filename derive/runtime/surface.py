"""An objective together with the rows that it sums over."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from derive.runtime.newton import EPSILON, Slopes, is_swamped
from derive.runtime.observations import BLOCK, Observations, anywhere, row_dot
from derive.runtime.starts import Axis

PROBED_ROWS = 256
SCOUTED_ROWS, SKETCHED_ROWS = 1 << 10, 1 << 16  # the subsamples that go before a pass over many rows
NO_WIDTH = 1e-30  # leaves a kink as it is, without dividing by 0


def dot(a: Any, b: Any, weights: Any) -> Any:
    """Σ weight·a·b over a block."""
    return row_dot(a, b) if weights is None else counted(a * b, weights)


def counted(values: Any, weights: Any) -> Any:
    """Σ weight·value, in which a row of weight 0 may have no value: the density of a censored row, say."""
    result = row_dot(values, weights)
    return row_dot(np.where(weights == 0, 0.0, values), weights) if anywhere(result != result) else result


def per_set(value: Any) -> Any:
    """One number for each data set of a batch, shaped to broadcast along its rows."""
    return value[..., None] if isinstance(value, np.ndarray) and value.ndim else value


def of_set(value: Any, index: Any) -> Any:
    """One data set's share of a value that may differ across a batch."""
    return value[index] if np.ndim(value) else value


class Features:
    """A sample's rows as the parameter-free functions of them that the objective uses.

    These are computed once if they fit in a block, and otherwise in each pass, which needs no more memory.
    """

    def __init__(self, rows: Observations, compute: Callable[..., tuple], given: tuple, share: Any = 1) -> None:
        self.rows, self.compute, self.given, self.share = rows, compute, given, share
        count = len(rows.names)
        self.block = lambda *block: (*compute(*block[:count], *block[count + 1 :]), block[count])
        self.held = rows.reduce(self.block, *given, merge=self._join) if rows.count <= 2 * BLOCK else None

    @staticmethod
    def _join(left: tuple, right: tuple) -> tuple:
        return tuple(None if a is None else np.concatenate([a, b], -1) for a, b in zip(left, right, strict=True))

    def reduce(self, kernel: Callable[..., tuple], *each: Any) -> tuple:
        """Σ over blocks of `kernel(*features, weights, *each)`."""
        if self.held is not None and self.rows.count * max([1, *(getattr(at, "size", 1) for at in each)]) <= 2 * BLOCK:
            sums = kernel(*self.held, *map(per_set, each))
        else:
            features, own = self.block, len(self.rows.names) + 1 + len(self.given)
            sums = self.rows.reduce(lambda *block: kernel(*features(*block[:own]), *block[own:]), *self.given, *each)
        return sums if self.share == 1 else tuple(self.share * part for part in sums)

    def subsample(self, count: int) -> "Features":
        """At most `count` rows, weighted up to stand for all."""
        part = self.rows.subsample(count)
        return self if part is self.rows else Features(part, self.compute, self.given, self.rows.size / part.size)

    def select(self, index: int) -> "Features":
        return Features(self.rows.select(index), self.compute, tuple(of_set(value, index) for value in self.given))


def probe(rows: Observations) -> tuple:
    """Enough of each column to judge its location and spread."""
    return rows.subsample(PROBED_ROWS).reduce(lambda *block: block[:-1])


def tallied(rows: Observations, least: Any, greatest: Any) -> Observations:
    """One column of whole numbers as its distinct values and their counts, where that makes it shorter."""
    if rows.batch or 2 * (greatest - least) > min(rows.count, BLOCK):
        return rows

    def count(values: Any, weights: Any) -> tuple:
        return (np.bincount((values - least).astype(np.intp), weights, int(greatest - least) + 1),)

    (counts,) = rows.reduce(count)
    seen = np.flatnonzero(counts)
    return Observations({rows.names[0]: least + seen}, counts[seen].astype(float))


@dataclass
class Surface:
    """`objective(*samples, *given, *point, *units, *widths)` gives the value, the gradient, the Hessian's upper
    triangle and the size of the value's terms, in one tuple. Derivatives are per unit. `widths` round off any corners.

    `guess(*rows, *given)` gives an `Axis` for each parameter. `samples` are the same rows as `Features`.
    """

    objective: Callable[..., tuple]
    guess: Callable[..., tuple[Axis, ...]]
    rows: list[Observations]
    samples: list[Features]
    given: tuple
    batch: tuple[int, ...] = ()
    kinked: bool = False
    widths: tuple = ()

    @property
    def count(self) -> int:
        """The rows that one evaluation goes through."""
        return sum(sample.rows.count for sample in self.samples)

    def axes(self) -> list[Axis]:
        """Where to search. This comes first, since it also sets the widths in the data's own units."""
        axes: Any = self.guess(*self.rows, *map(per_set, self.given))
        axes = [axis.across(self.batch) for axis in axes] if self.batch else list(axes)
        if self.kinked:
            self.widths = tuple(NO_WIDTH * axis.spread for axis in axes)
        return axes

    def at(self, point: list[Any], units: list[Any]) -> tuple:
        return self.objective(*self.samples, *self.given, *point, *units, *self.widths)

    def slopes(self, point: Any, unit: Any) -> Slopes:
        """The same for points (..., p), as arrays."""
        count = point.shape[-1]
        results = self.at([point[..., k] for k in range(count)], [unit[..., k] for k in range(count)])
        table = np.empty((*point.shape[:-1], len(results)))
        for place, result in enumerate(results):
            table[..., place] = result
        table[is_swamped(table[..., 0], table[..., -1]), 0] = np.nan
        return table[..., 0], table[..., 1 : count + 1], table[..., count + 1 + triangle_places(count)]

    def noise(self, point: Any) -> Any:
        """How far rounding may have moved the value."""
        return EPSILON * self.at(list(point.T), list(np.ones(point.T.shape)))[-1]

    def subsample(self, count: int) -> "Surface":
        return replace(self, samples=[sample.subsample(count) for sample in self.samples])

    def select(self, index: int) -> "Surface":
        """One data set of a batch."""
        rows, samples = [part.select(index) for part in self.rows], [part.select(index) for part in self.samples]
        given = tuple(of_set(value, index) for value in self.given)
        return replace(self, rows=rows, samples=samples, given=given, batch=())


@cache
def triangle_places(count: int) -> Any:
    """Where each entry of a symmetric matrix stands in its upper triangle."""
    low, high = np.minimum.outer(range(count), range(count)), np.maximum.outer(range(count), range(count))
    return low * (2 * count - low - 1) // 2 + high
