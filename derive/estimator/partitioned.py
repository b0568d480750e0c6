"""The rows of Dask arrays and frames. Each pass is one reduction, and only its result reaches the client."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial, reduce
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from derive.errors import DataError
from derive.estimator.script import Reader
from derive.runtime.inputs import Array, as_column
from derive.runtime.observations import Observations, add
from derive.runtime.outcome import Outcome

FAN_IN = 8


class PartitionedObservations(Observations):
    def __init__(self, columns: Mapping[str, tuple[Reader, Any]], weights: Any) -> None:
        named = {name: values for name, (_, values) in columns.items()} | (
            {} if weights is None else {"weights": weights}
        )
        readers = {name: reader for name, (reader, _) in columns.items()}
        self.parts = [dask.delayed(read_part)(readers, *values) for values in zip(*aligned(named), strict=True)]
        extents = dask.compute(*map(dask.delayed(extent), self.parts))
        self.counts = np.array([count for count, _ in extents])
        self.names, self.batch, self.count = [*columns], (), int(self.counts.sum())
        self.size = np.float64(sum(size for _, size in extents))
        self.weighed = [size > 0 for _, size in extents]
        self.is_weighted = weights is not None
        if not self.count:
            raise DataError(f"{self.names[0]} is empty")
        self.require_weight(Outcome())

    def reduce(self, kernel: Callable[..., tuple], *each: Any, merge: Callable = add, **shared: Any) -> tuple:
        task = dask.delayed(partial(reduce_part, kernel, each, merge, shared))
        level = [task(part) for part, weighed in zip(self.parts, self.weighed, strict=True) if weighed]
        join = dask.delayed(partial(merge_parts, merge))
        while len(level) > 1:
            level = [join(*level[start : start + FAN_IN]) for start in range(0, len(level), FAN_IN)]
        return level[0].compute()

    def at(self, picks: Array) -> Observations:
        starts = np.cumsum(self.counts) - self.counts
        own = [
            picks[(picks >= start) & (picks < start + count)] - start
            for start, count in zip(starts, self.counts, strict=True)
        ]
        tasks = [
            dask.delayed(Observations.at)(part, rows) for part, rows in zip(self.parts, own, strict=True) if len(rows)
        ]
        pieces = dask.compute(*tasks)
        columns = {
            name: np.concatenate([piece.columns[k] for piece in pieces]) for k, name in enumerate(pieces[0].names)
        }
        return Observations(columns, np.concatenate([piece.weights for piece in pieces]) if self.is_weighted else None)

    def subsample(self, count: int) -> Observations:
        return self.at(np.arange(self.count)) if count >= self.count else super().subsample(count)

    def remade(self, function: Callable[[Observations], Observations]) -> Self:
        rows = copy(self)
        rows.parts = [dask.delayed(function)(part) for part in self.parts]
        return rows

    def kept(self, most: float = np.inf) -> Self:
        return self


def aligned(named: Mapping[str, Any]) -> list[list[Any]]:
    """Each column's partitions, cut at the same rows. Those of one frame already are."""
    values = list(named.values())
    if all(hasattr(each, "divisions") and each.divisions == values[0].divisions for each in values):
        return [each.to_delayed() for each in values]
    arrays = [each.to_dask_array(lengths=True) if hasattr(each, "divisions") else da.asarray(each) for each in values]
    arrays = [each.copy().compute_chunk_sizes() if np.isnan(each.shape).any() else each for each in arrays]
    if len({len(each) for each in arrays}) > 1:
        lengths = (f"{name} has {len(each)}" for name, each in zip(named, arrays, strict=True))
        raise DataError("the lengths differ: " + ", ".join(lengths))
    rows = max((each.chunks[0] for each in arrays), key=len)
    return [each.rechunk((rows, *each.shape[1:])).to_delayed().ravel().tolist() for each in arrays]


def read_part(readers: Mapping[str, Reader], *values: Any) -> Observations | None:
    if not any(map(len, values)):
        return None
    columns = {name: reader(name, own) for (name, reader), own in zip(readers.items(), values, strict=False)}
    return Observations(columns, as_column("weights", values[-1]) if len(values) > len(readers) else None)


def extent(rows: Observations | None) -> tuple[int, float]:
    return (0, 0.0) if rows is None else (rows.count, rows.size)


@np.errstate(all="ignore")
def reduce_part(kernel: Callable, each: tuple, merge: Callable, shared: dict, rows: Observations) -> tuple:
    return rows.reduce(kernel, *each, merge=merge, **shared)


@np.errstate(all="ignore")
def merge_parts(merge: Callable, *parts: tuple) -> tuple:
    return reduce(merge, parts)
