"""The rows of one sample, and the one way to sum over them."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import reduce
from typing import Any, Self

import numpy as np

from derive.errors import DataError
from derive.runtime.inputs import Array

BLOCK = 1 << 15  # values at a time: few enough for a kernel's temporaries to stay in cache


def add(left: tuple, right: tuple) -> tuple:
    """Merge the results of two runs of rows. Every statistic merges by `+`."""
    return tuple(a + b for a, b in zip(left, right, strict=True))


def total(values: Any, weights: Array | None) -> Any:
    """Σ over the rows of a block, each counted as often as its weight says."""
    return np.add.reduce(values, -1) if weights is None else np.vecdot(values, weights)


class Observations:
    """Columns that share their rows, and their frequency weights.

    With a `batch` shape of (B,), a column or the weights may be B×n, one data set a row.
    Without one, a column is n long or n×d. `count` is n, and `size` the total weight of each data set.
    """

    def __init__(self, columns: dict[str, Array], weights: Array | None = None, batch: tuple[int, ...] = ()) -> None:
        self.names, self.columns, self.weights, self.batch = list(columns), list(columns.values()), weights, batch
        named = columns if weights is None else {**columns, "weights": weights}
        lengths = {name: column.shape[-1 if batch else 0] for name, column in named.items()}
        self.count = lengths[self.names[0]]
        if len(set(lengths.values())) > 1:
            raise DataError("the columns differ in length: " + ", ".join(f"{k} has {n}" for k, n in lengths.items()))
        if not self.count:
            raise DataError(f"{self.names[0]} is empty")
        self.size = np.float64(self.count) if weights is None else weights.sum(-1, dtype=float)

    def reduce(self, kernel: Callable[..., tuple], *each: Any, merge: Callable = add, **shared: Any) -> tuple:
        """Merge `kernel(*columns, weights, *each, **shared)` over blocks of rows, in order.

        Each of `each` holds one number a data set, or a search point, and gains an axis to broadcast along the rows.
        A block has no row of weight zero, unless as a stand-in that repeats another row.
        """
        points = 1
        if each:
            each = tuple(value[..., None] if isinstance(value, np.ndarray) and value.ndim else value for value in each)
            points = max(getattr(value, "size", 1) for value in each)
        step = max(BLOCK // max(points, *self.batch, 1), 256)

        def run(start: int) -> tuple:
            return kernel(*self.block(start, start + step), *each, **shared)

        return run(0) if self.count <= step else reduce(merge, self.spread(run, range(0, self.count, step), merge))

    def spread(self, run: Callable[[int], tuple], starts: range, merge: Callable) -> Iterable[tuple]:
        return map(run, starts)

    def block(self, start: int, stop: int) -> Iterator[Any]:
        rows = (..., slice(start, stop)) if self.batch else slice(start, stop)
        for column in (*self.columns, self.weights):
            if column is None:
                yield None
            else:
                yield column[rows].astype(float, copy=False) if column.dtype.kind in "fiub" else column[rows]

    def kept(self) -> Self:
        """The same rows, safe from later changes to the caller's arrays."""
        rows = copy(self)
        rows.columns = [column.copy() for column in self.columns]
        rows.weights = None if self.weights is None else self.weights.copy()
        return rows

    def subsample(self, count: int) -> "Observations":
        """At most `count` rows, the same on every run. The golden ratio spreads them over any periodic order."""
        if count >= self.count:
            return self
        picks = np.sort((np.arange(count) * 0.6180339887498949 % 1 * self.count).astype(np.intp))
        return self.taking(lambda column: column.take(picks, -1 if self.batch else 0), self.batch)

    def select(self, sets: Any) -> "Observations":
        """Some data sets of a batch, by an array of indices, or one alone by its index."""
        return self.taking(lambda column: column[sets] if column.ndim == 2 else column, np.shape(sets))

    def taking(self, part: Callable[[Array], Array], batch: tuple[int, ...]) -> "Observations":
        columns = {name: part(column) for name, column in zip(self.names, self.columns, strict=True)}
        return Observations(columns, None if self.weights is None else part(self.weights), batch)
