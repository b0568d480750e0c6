"""The rows of one sample, and the one way to sum over them."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import FLOAT, Array, require_one_length
from derive.runtime.data.scattered import ByCode
from derive.runtime.floats import LEAST_WEIGHT, TINY
from derive.runtime.outcome import Outcome

BLOCK = 1 << 15  # values at a time: few enough for a kernel's temporaries to stay in cache
PIECE = 4 * BLOCK  # values in one batch
ROWS_PER_LABEL = 16  # in a raw block: with fewer, merging the labels' statistics costs more than taking them
TOO_WIDE = "the numbers leave the range of floating point: rescale the data"
SHORT, RUN = 10_000, 8192  # the longest product that OpenBLAS keeps to one thread, and the runs of a longer one
ONES = np.ones(SHORT)  # a product with these is quicker than a short sum


def add(left: tuple, right: tuple) -> tuple:
    """Merge the results of two runs of rows. Every statistic merges by `+`."""
    return tuple(a + b for a, b in zip(left, right, strict=True))


def total(values: Any, weights: Array | ByCode | None) -> Any:
    """Σ over the rows of a block, each counted as often as its weight says."""
    if weights is not None:
        return weights.total(values) if isinstance(weights, ByCode) else row_dot(values, weights)
    if values.ndim == 1 and len(values) <= SHORT:
        return values.dot(ONES[: len(values)])
    if values.ndim == 1:
        whole = len(values) - len(values) % RUN
        return np.vecdot(values[:whole].reshape(-1, RUN), ONES[:RUN]).sum() + total(values[whole:], None)
    return np.vecdot(values, ONES[: values.shape[-1]]) if values.shape[-1] <= 256 else np.add.reduce(values, -1)


def row_dot(left: Array, right: Array) -> Any:
    """Σ left·right along the rows. BLAS gets only short runs, since on a busy machine its threads stall for long."""
    count = left.shape[-1]
    if count <= SHORT:
        return left.dot(right) if left.ndim == right.ndim == 1 else np.vecdot(left, right)
    whole = count - count % RUN
    runs = np.vecdot(*(part[..., :whole].reshape(*part.shape[:-1], -1, RUN) for part in (left, right))).sum(-1)
    return runs if whole == count else runs + np.vecdot(left[..., whole:], right[..., whole:])


def anywhere(condition: Any) -> bool:
    """For any data set. NumPy's own `any` is slow on a lone one."""
    return condition.any() if condition.ndim else bool(condition)


def weight_of(values: Array, weights: Array | None) -> Any:
    """The total weight of a block: never quite zero, so that it can divide."""
    return values.shape[-1] if weights is None else total(weights, None) + TINY


def is_mapped(array: Any) -> bool:
    """Whether an array lies in a file, which may be larger than memory."""
    return isinstance(array, np.memmap) or (isinstance(array, np.ndarray) and is_mapped(array.base))


class Observations:
    """Columns that share their rows, and their frequency weights.

    With a `batch` shape of (B,), a column or the weights may be B×n, one data set a row.
    Without one, a column is n long or n×d. `count` is n, and `size` the total weight of each data set.
    """

    block_size = BLOCK
    is_weighted, is_whole, rows_before = False, True, 0  # a chunk of a stream is not the whole sample
    categories: Mapping[str, Array] = MappingProxyType({})  # of the columns for which a constant lists them
    statistics: tuple | None = None  # from the latest `reduce`
    tallies: Mapping[str, Any] = MappingProxyType({})  # from `tally`, by the column of labels
    own_copy: Any = None  # what `kept` made of these rows
    successor: Any = None  # and what `remade` did
    spare: Any = None  # where some rows have no weight, the place of a row that has

    def __init__(self, columns: dict[str, Array], weights: Array | None = None, batch: tuple[int, ...] = ()) -> None:
        self.names, self.columns, self.weights, self.batch = [*columns], [*columns.values()], weights, batch
        self.count = count = self.columns[0].shape[-1] if batch else len(self.columns[0])
        if len(columns) > 1 or weights is not None:
            named = columns if weights is None else {**columns, "weights": weights}
            require_one_length({name: column.shape[-1 if batch else 0] for name, column in named.items()})
        if not count:
            raise DataError(f"{self.names[0]} is empty")
        self.size = np.float64(count) if weights is None else self.weigh(weights)

    def weigh(self, weights: Array) -> Any:
        self.is_weighted = True
        size, least = weights.sum(-1, dtype=float), weights.min()
        if not (least >= 0 and np.isfinite(size).all()):
            place = np.unravel_index(np.argmin((weights >= 0) & (weights < np.inf)), weights.shape)
            error = DataError(f"the weight in row {place[-1] + 1} is {weights[place]}, but must be finite and ≥ 0")
            error.row = int(place[-1])
            raise error
        if least == 0:
            self.spare = weights.argmax(-1, keepdims=True)
        return size

    def reduce(
        self, kernel: Callable, *each: Any, merge: Callable = add, raw: bool = False, width: int = 1, **shared: Any
    ) -> tuple:
        """Merge `kernel(*columns, weights, *each, **shared)` over blocks of rows, in order.

        Each of `each` holds one number a data set, or a search point, and gains an axis to broadcast along the rows.
        A block has no row of weight zero, unless as a stand-in that repeats another row. A `raw` block is longer, and
        is just as the rows were passed. A kernel that makes `width` values from each row gets shorter blocks.
        """
        if raw:
            length = max(PIECE, *(ROWS_PER_LABEL * len(getattr(column, "levels", ())) for column in self.columns))
            runs = [slice(start, start + length) for start in range(0, self.count, length)]
            parts = (*self.columns, self.weights)
            return self.over_blocks(lambda rows: kernel(*(p if p is None else p[rows] for p in parts)), runs, merge)
        points = self.batch[0] if self.batch else width
        if each:
            each = tuple(value[..., None] if isinstance(value, np.ndarray) and value.ndim else value for value in each)
            points = max(points, *(getattr(value, "size", 1) for value in each))
        if self.count * points <= BLOCK:
            found = kernel(*self.block(), *each, **shared)
        else:
            step = max(self.block_size // points, 256)
            blocks = [slice(start, start + step) for start in range(0, self.count, step)]
            found = self.over_blocks(lambda rows: kernel(*self.block(rows), *each, **shared), blocks, merge)
        self.statistics = found
        return found

    def tally(self, label: str, kernel: Callable) -> Any:
        """The statistics of each label, from a kernel for `raw` blocks."""
        (found,) = self.reduce(kernel, raw=True)
        self.tallies = {**self.tallies, label: found}
        return found

    def width(self, place: int) -> int:
        """The number of entries in each row of a column."""
        return self.subsample(1).columns[place].shape[1]

    def summary(self) -> "Summary":
        """What a fit that needed only one pass took from the rows, however they have changed since."""
        later = self.successor or self.own_copy
        statistics = (later.summary().statistics if later else None) or self.statistics or ()
        columns = self.subsample(1).columns if not self.batch else []
        widths = {place: column.shape[1] for place, column in enumerate(columns) if column.ndim == 2}
        return Summary(statistics, self.count, self.size, batch=self.batch, tallies={**self.tallies}, widths=widths)

    def over_blocks(self, run: Callable[[slice], tuple], blocks: list[slice], merge: Callable) -> tuple:
        return reduce(merge, map(run, blocks))

    def block(self, rows: slice | None = None) -> list[Any]:
        """The columns and the weights of some rows, with numbers as floats."""
        parts: list[Any] = []
        for part in (*self.columns, self.weights):
            if part is not None:
                part = part if rows is None else part[..., rows] if self.batch else part[rows]
                part = part if part.dtype is FLOAT or part.dtype.kind not in "fiub" else part.astype(float, copy=False)
            parts.append(part)
        if self.spare is not None:
            parts[:-1] = [self.filled(*pair, parts[-1] > 0) for pair in zip(parts, self.columns, strict=False)]
        return parts

    def filled(self, part: Any, column: Any, counted: Array) -> Any:
        if not isinstance(part, np.ndarray):  # labels, by their codes
            return replace(part, codes=self.filled(part.codes, column.codes, counted))
        if counted.ndim > 1:
            column = np.broadcast_to(column, (len(counted), self.count))
            return np.where(counted, part, np.take_along_axis(column, self.spare, -1))
        if self.batch:
            return np.where(counted, part, column[..., self.spare])
        return np.where(counted, part.T, column[self.spare].T).T

    def validate(
        self, outcome: Outcome, kernel: Callable, rules: list[str], *each: Any, passed: Any = False, **shared: Any
    ) -> None:
        """Refuse where `kernel` finds a `Fault`, one for each rule, unless a quicker test was `passed`."""
        if self.is_weighted and self.is_whole:
            self.require_weight(outcome)
        if passed is not False and (passed.all() if self.batch else passed):
            return
        for rule, fault in zip(rules, copy(self).reduce(kernel, *each, **shared), strict=True):
            number = self.row_number(fault.row)
            try:
                outcome.refuse(fault.row >= 0, DataError, rule, fault.value, number)
            except DataError as error:
                error.row = int(np.min(number)) - 1
                raise
        self.require_range(outcome, passed)

    def require_weight(self, outcome: Outcome) -> None:
        message = "the weights count rows, so they must add up to at least 1, not to {}"
        outcome.refuse(self.size < LEAST_WEIGHT, DataError, message, self.size)

    @staticmethod
    def require_range(outcome: Outcome, passed: Any) -> None:
        """Where a test on the sums failed and no row is at fault, they overflowed."""
        if not isinstance(passed, bool):
            outcome.refuse(~passed, DataError, TOO_WIDE)

    def row_number(self, row: Any) -> Any:
        return self.rows_before + row + 1

    def kept(self, most: float = np.inf) -> Self:
        """The same rows, safe from later changes to the caller's arrays if there are at `most` so many."""
        if self.count > most:
            return self
        rows = copy(self)
        rows.columns = [column if is_mapped(column) else column.copy() for column in self.columns]
        rows.weights = None if self.weights is None else self.weights.copy()
        self.own_copy = rows
        return rows

    def declaring(self, column: str, categories: Array) -> Self:
        self.categories = {**self.categories, column: categories}
        return self

    def remade(self, function: Callable[["Observations"], "Observations"]) -> "Observations":
        """With other columns, which `function` makes from any run of these rows."""
        self.successor = function(self)
        return self.successor

    def subsample(self, count: int) -> "Observations":
        """At most `count` rows, the same on every run. The golden ratio spreads them over any periodic order."""
        if count >= self.count:
            return self
        return self.at(np.sort((np.arange(count) * 0.6180339887498949 % 1 * self.count).astype(np.intp)))

    def in_memory(self) -> "Observations":
        return self.subsample(self.count)

    def at(self, picks: Array) -> "Observations":
        return self.taking(lambda column: column.take(picks, -1 if self.batch else 0), self.batch)

    def select(self, sets: Any) -> "Observations":
        """Some data sets of a batch, by an array of indices, or one alone by its index."""
        return self.taking(lambda column: column[sets] if column.ndim == 2 else column, np.shape(sets))

    def taking(self, part: Callable[[Array], Array], batch: tuple[int, ...]) -> "Observations":
        columns = {name: part(column) for name, column in zip(self.names, self.columns, strict=True)}
        return Observations(columns, None if self.weights is None else part(self.weights), batch)


@dataclass(frozen=True)
class Summary:
    """Stands in for rows that are gone, with what their one `reduce` and each `tally` gave."""

    statistics: tuple
    count: int
    size: Any
    batch: tuple[int, ...] = ()
    listed: tuple[tuple[str, Array], ...] = ()
    tallies: Mapping[str, Any] = field(default_factory=dict)
    widths: Mapping[int, int] = field(default_factory=dict)  # of the columns that are matrices, by place

    @property
    def categories(self) -> Mapping[str, Array]:
        return dict(self.listed)

    def declaring(self, column: str, categories: Array) -> Self:
        return replace(self, listed=(*self.listed, (column, categories)))

    def __add__(self, other: Self) -> Self:
        if [*self.widths.values()] != [*other.widths.values()]:
            raise DataError("the rows differ in their number of columns")
        tallies = {label: tally + other.tallies[label] for label, tally in self.tallies.items()}
        statistics = add(self.statistics, other.statistics)
        return replace(
            self, statistics=statistics, count=self.count + other.count, size=self.size + other.size, tallies=tallies
        )

    def tally(self, label: str, _: Callable) -> Any:
        return self.tallies[label]

    def width(self, place: int) -> int:
        return self.widths[place]

    def reduce(self, *_: Any, **__: Any) -> tuple:
        return self.statistics

    def validate(self, outcome: Outcome, *_: Any, passed: Any = False, **__: Any) -> None:
        Observations.require_weight(self, outcome)  # type: ignore[arg-type]
        Observations.require_range(outcome, passed)

    def kept(self, *_: Any) -> Self:
        return self

    def remade(self, _: Callable) -> Self:
        return self


def weighted(weights: Array | None, factors: Any) -> Any:
    return factors if weights is None else weights * factors


def derived(rows: Observations, function: Callable[..., tuple]) -> Observations:
    """The same rows, with the columns that `function` makes from theirs."""
    return rows.remade(partial(_with_columns, function))


def _with_columns(function: Callable[..., tuple], rows: Observations) -> Observations:
    columns = {str(place): column for place, column in enumerate(function(*rows.columns))}
    return Observations(columns, rows.weights, rows.batch)
