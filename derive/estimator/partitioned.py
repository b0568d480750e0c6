"""The rows of Dask arrays and frames. Each pass is one reduction, and only its result reaches the client."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Self

import dask
import numpy as np

from derive.codegen.program import Reader
from derive.errors import DataError
from derive.runtime.data.inputs import Array, as_column, is_partitioned, require_one_index, require_one_length
from derive.runtime.data.labels import joined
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
        found = level[0].compute()
        self.statistics = self.statistics if shared.get("raw") else found
        return found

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
        columns = {name: joined(name, [piece.columns[k] for piece in pieces]) for k, name in enumerate(pieces[0].names)}
        return Observations(columns, np.concatenate([piece.weights for piece in pieces]) if self.is_weighted else None)

    def subsample(self, count: int) -> Observations:
        return self.at(np.arange(self.count)) if count >= self.count else super().subsample(count)

    def remade(self, function: Callable[[Observations], Observations]) -> Self:
        rows = copy(self)
        rows.parts = [dask.delayed(function)(part) for part in self.parts]
        self.successor = rows
        return rows

    def kept(self, most: float = np.inf) -> Self:
        return self


def is_frame(values: Any) -> bool:
    return is_partitioned(values) and hasattr(values, "divisions")


def partitions(frame: Any) -> list[Any]:
    """Unoptimised: Dask would give each column a shuffle of its own, and their rows would no longer match."""
    return frame.to_delayed(optimize_graph=False)


def collected(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """With Dask's frames and series in memory, from one computation."""
    frames = {name: partitions(values) for name, values in inputs.items() if is_frame(values)}
    if not frames:
        return dict(inputs)
    import pandas as pd  # which Dask's frames need, and its arrays do not

    (computed,) = dask.compute(frames)
    return {**inputs, **{name: pd.concat(parts) for name, parts in computed.items()}}


def aligned(named: Mapping[str, Any]) -> list[list[Any]]:
    """Each column's partitions, cut at the same rows."""
    frames = frame_partitions({name: values for name, values in named.items() if is_frame(values)})
    others = {name: with_known_length(values) for name, values in named.items() if name not in frames}
    if not others:
        return [*frames.values()]
    lengths = {name: len(values) for name, values in others.items()}
    if frames:
        name, parts = next(iter(frames.items()))
        counts = dask.compute(*map(dask.delayed(len), parts))
        lengths = {name: sum(counts)} | lengths
    else:
        counts = max((values.chunks[0] for values in others.values() if is_partitioned(values)), key=len)
    require_one_length(lengths)
    return [frames[name] if name in frames else cut(others[name], counts) for name in named]


def frame_partitions(frames: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Those of one frame already match. That those of several do is checked by their indexes, as each is read."""
    found, first = {}, next(iter(frames), "")
    for name, frame in frames.items():
        if frame.known_divisions and frames[first].known_divisions:
            own, wanted = frame.divisions, frames[first].divisions
            if own != wanted and (own[0], own[-1]) == (wanted[0], wanted[-1]):
                frame = frame.repartition(divisions=wanted)
        found[name] = partitions(frame)
        if len(found[name]) != len(found[first]):
            raise DataError(f"{first} and {name} come from frames that are partitioned differently; join them in one")
    return found


def with_known_length(values: Any) -> Any:
    is_unknown = is_partitioned(values) and np.isnan(values.shape).any()
    return values.copy().compute_chunk_sizes() if is_unknown else values


def cut(values: Any, counts: Sequence[int]) -> list[Any]:
    """Into runs of so many rows."""
    if is_partitioned(values):
        return values.rechunk((tuple(counts), *values.shape[1:])).to_delayed().ravel().tolist()
    rows = getattr(values, "iloc", values)
    ends = np.cumsum([0, *counts]).tolist()
    return [dask.delayed(rows[start:stop], traverse=False) for start, stop in pairwise(ends)]


def read_part(readers: Mapping[str, Reader], *values: Any) -> Observations | None:
    if not any(map(len, values)):
        return None
    require_one_index(dict(zip([*readers, "weights"], values, strict=False)))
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
