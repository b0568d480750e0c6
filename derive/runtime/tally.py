"""The statistics of each label, as one statistic that merges by `+`."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array
from derive.runtime.data.labels import as_labels, code_labels, including, is_present, united
from derive.runtime.observations import Observations, add


@dataclass
class Tally:
    """Each part has distinct labels, and their statistics as a batch over those labels."""

    name: str
    parts: list[tuple[Array, tuple]]
    categories: Array | None = None  # where the column declares them

    def __add__(self, other: "Tally") -> "Tally":
        if len({labels.dtype.kind in "fiub" for labels, _ in (*self.parts, *other.parts)}) > 1:
            raise DataError(f"the labels of {self.name} must be all text or all numbers")
        both = Tally(self.name, self.parts + other.parts, united(self.name, self.categories, other.categories))
        lengths = [len(labels) for labels, _ in both.parts]
        # Joining only once the later parts outweigh the first keeps many labels from costing their square.
        return Tally(self.name, [both.joined()], both.categories) if sum(lengths) > 4 * sum(lengths[:1]) else both

    def joined(self) -> tuple[Array, tuple]:
        """The labels in sorted order, and their statistics."""
        labels, codes = code_labels(self.name, np.concatenate([labels for labels, _ in self.parts]))
        whole = leafwise(
            lambda leaf: np.zeros((len(labels), *np.shape(leaf)[1:]), np.result_type(leaf)), self.parts[0][1]
        )
        seen, start = np.zeros(len(labels), bool), 0
        for own, part in self.parts:
            places, start = codes[start : start + len(own)], start + len(own)
            if not seen.any() and np.array_equal(places, np.arange(len(labels))):
                _put(whole, slice(None), part)  # much quicker than by places
                seen[:] = True
                continue
            again = seen[places]
            _put(whole, places[~again], taken(part, ~again))
            if again.any():
                _put(whole, places[again], add(taken(whole, places[again]), taken(part, again)))
            seen[places] = True
        return labels, whole


def tally_labels(name: str, place: int, read: Sequence[int], summarise: Callable | None, *block: Any) -> tuple[Tally]:
    """A kernel for a `raw` block, whose column at `place` has the labels.

    `summarise(codes, columns, weights)` gives runs of codes with their statistics, from the columns to `read`.
    """
    *columns, weights = block
    if weights is not None:
        *columns, weights = (part[weights > 0] for part in block)
    if not len(columns[place]):
        return (Tally(name, []),)
    factor = as_labels(name, columns[place])
    labels, codes = code_labels(name, factor)
    if labels.dtype.kind == "f" and abs(labels).max() >= 2**53:
        raise DataError(f"the labels of {name} are too long to tell apart as numbers; pass them as text")
    if summarise is None:
        return (Tally(name, [(labels, (np.bincount(codes, weights).astype(float),))], factor.categories),)
    runs = summarise(codes, {str(k): columns[k] for k in read}, weights)
    return (Tally(name, [(labels[own], statistics) for own, statistics in runs], factor.categories),)


def ordered_labels(rows: Observations, name: str, place: int) -> tuple[Array, bool]:
    """The labels of a column, and whether it declares them."""
    tally = copy(rows).tally(name, partial(_tally_present, name, place))
    labels = tally.joined()[0] if tally.parts else np.zeros(0)
    return (labels, False) if tally.categories is None else (including(name, tally.categories, labels), True)


def _tally_present(name: str, place: int, *block: Any) -> tuple[Tally]:
    """A missing label is left for the fit, which names its row."""
    weights = is_present(block[place]) * (1 if block[-1] is None else block[-1])
    return tally_labels(name, 0, (), None, block[place], weights)


def leafwise(function: Callable[..., Any], *statistics: Any) -> Any:
    """Apply a function to the arrays that statistics of one kind are made of."""
    first = statistics[0]
    if isinstance(first, tuple | list):
        return type(first)(leafwise(function, *parts) for parts in zip(*statistics, strict=True))
    if is_dataclass(first):
        return type(first)(*leafwise(function, *([getattr(s, f.name) for f in fields(s)] for s in statistics)))  # type: ignore[misc]
    return first if callable(first) else function(*statistics)


def taken(statistics: tuple, places: Array | slice) -> tuple:
    """Of some of a batch's data sets. A lone number holds for all of them."""
    return leafwise(lambda leaf: leaf[places] if np.ndim(leaf) else leaf, statistics)


def running(statistics: tuple) -> tuple:
    """Of a batch whose first statistic is its sizes: each data set's merged with all before it, in linear time."""
    count = len(statistics[0])
    if count == 1:
        return statistics
    pairs = running(add(taken(statistics, slice(0, count - 1, 2)), taken(statistics, slice(1, count, 2))))
    whole = leafwise(np.array, statistics)
    _put(whole, slice(1, count, 2), pairs)
    _put(whole, slice(2, count, 2), add(taken(pairs, slice((count - 1) // 2)), taken(statistics, slice(2, count, 2))))
    return whole


def _put(whole: tuple, places: Array | slice, part: tuple) -> None:
    leafwise(lambda into, leaf: into.__setitem__(places, leaf), whole, part)
