"""The rows of a sample group by group, and sums within each group."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.observations import Observations, weighted

FEWEST_GROUPS, FEWEST_ROWS = 32, 8  # in a subsample, and in each of its groups, so that both variances show


def group_totals(rows: Observations, place: int, count: int, term: Callable[..., Any], *known: Array) -> Array:
    """Σ term by the codes in the column at `place`. The term takes the columns, and then the group's `known`."""
    return copy(rows).reduce(_block_totals, place=place, count=count, term=term, known=known)[0]


def _block_totals(*block: Any, place: int, count: int, term: Callable[..., Any], known: tuple[Array, ...]) -> tuple:
    *columns, weights = block
    codes = columns[place].astype(np.intp)
    values = weighted(weights, term(*columns, *(each[codes] for each in known)))
    return (np.bincount(codes, np.broadcast_to(values, codes.shape), count),)


def group_means(rows: Observations, place: int, sizes: Array, term: Callable[..., Any], *known: Array) -> Array:
    """Corrected by a second pass, so that equal values have no spread. A group with no rows has the mean 0."""
    divisors = np.where(sizes > 0, sizes, 1)
    rough = group_totals(rows, place, len(sizes), term, *known) / divisors
    return rough + group_totals(rows, place, len(sizes), partial(_less_last, term), *known, rough) / divisors


def _less_last(term: Callable[..., Any], *arguments: Any) -> Any:
    return term(*arguments[:-1]) - arguments[-1]


class Clusters(Observations):
    """Rows in the order of their groups, which begin at `starts` and have the `codes`.

    If `are_rows`, each row is a group, and its weight says how often that group occurs.
    """

    starts: Array
    codes: Array
    are_rows: bool

    @classmethod
    def of(cls, rows: Observations, place: int | None) -> Self:
        """From the codes in the column at `place`, or with each row as a group. Rows of no weight are left out."""
        rows = rows.in_memory()
        kept = np.arange(rows.count) if rows.weights is None else np.flatnonzero(rows.weights)
        codes = kept if place is None else rows.columns[place][kept].astype(np.intp)
        in_turn = np.argsort(codes, kind="stable")
        return cls._in_order(rows.at(kept[in_turn]), codes[in_turn], place is None)

    @classmethod
    def _in_order(cls, rows: Observations, codes: Array, are_rows: bool) -> Self:
        *columns, weights = rows.block()
        clusters = cls(dict(zip(rows.names, columns, strict=True)), weights)
        clusters.starts = np.flatnonzero(np.diff(codes, prepend=-1))
        clusters.codes, clusters.are_rows = codes[clusters.starts], are_rows
        return clusters

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=self.count)

    def kept(self, most: float = np.inf) -> Self:
        return self

    def subsample(self, count: int) -> Self:
        """Some of the groups, and no more of each than leaves about `count` rows."""
        groups = len(self.starts)
        if count >= self.count:
            return self
        wanted = min(max(groups * count // self.count, FEWEST_GROUPS), groups, count)
        chosen = np.linspace(0, groups - 1, wanted).astype(np.intp)
        whole = self.lengths[chosen]
        lengths = np.minimum(whole, max(2 * count // wanted, FEWEST_ROWS))
        turns = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        places = np.repeat(self.starts[chosen], lengths) + turns * np.repeat(whole, lengths) // np.repeat(
            lengths, lengths
        )
        return self._in_order(self.at(places), np.repeat(self.codes[chosen], lengths), self.are_rows)

    def runs(self, count: int) -> Iterator[Self]:
        """Whole groups, with about `count` rows at a time."""
        firsts = np.unique(np.searchsorted(self.starts, np.arange(0, self.count, count), "right") - 1)
        ends = np.append(self.starts, self.count)
        for first, last in zip(firsts, [*firsts[1:], len(self.starts)], strict=True):
            run = copy(self)
            *run.columns, run.weights = self.block(slice(ends[first], ends[last]))
            run.count, run.starts = ends[last] - ends[first], self.starts[first:last] - ends[first]
            yield run

    def summed(self, values: Any) -> Array:
        """Along the last axis, from the rows to the groups."""
        values = np.broadcast_to(values, (*np.shape(values)[:-1], self.count))
        return values if self.are_rows else np.add.reduceat(weighted(self.weights, values), self.starts, -1)

    def spread(self, values: Array) -> Array:
        """Along the last axis, from the groups to their rows."""
        return values if self.are_rows else np.repeat(values, self.lengths, -1)
