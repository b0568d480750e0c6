"""The columns of a file, converted block by block: from their cells' text, or from Arrow's arrays."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.runtime.data.labels import Factor, as_factor
from derive.tables import cells
from derive.tables.cells import BadCell, Merged, Stored

Array = NDArray[Any]
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")  # AA, Aa and aa differ on purpose
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,9}|,[0-9]{1,2})?")  # not 007 or 1,000
_POSITION = re.compile(r"\[\d+\]$")
_INFINITIES = ("inf", "infinity", "∞")
_EXACT_INTEGERS = 10**15


def as_numpy(column: Any) -> Array:
    """`to_numpy` imports pandas if it is installed, which takes as long as reading millions of rows."""
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)


@dataclass
class Numbers:
    """A gap is NaN. TRUE and yes are 1, but only in a column of zeros and ones."""

    may_be_infinite: bool = False
    has_truths: bool = False
    has_others: bool = False

    def of_cell(self, cell: str, mark: str | None) -> float:
        if isinstance(cell, Merged):
            raise BadCell("is merged with the cell above; unmerge it, and give each row its own number")
        if cells.is_gap(cell):
            return np.nan
        if self.may_be_infinite and cell.casefold().removeprefix("+") in _INFINITIES:
            return np.inf
        is_truth = cell.casefold() in cells.TRUTHS
        value = cells.TRUTHS[cell.casefold()] if is_truth else cells.number(cell, mark)
        self._require_one_kind(is_truth, value not in (0, 1))
        return value

    def _require_one_kind(self, is_truth: bool, is_other: bool) -> None:
        if (is_truth and self.has_others) or (is_other and self.has_truths):
            raise BadCell("is not a number" if is_truth else "does not fit the yes/no values above it")
        self.has_truths |= is_truth
        self.has_others |= is_other

    @property
    def arrow_type(self) -> str:
        """What Arrow is to make of the column's text."""
        return "bool" if self.has_truths else "float64"

    def of_arrow(self, column: Any) -> Array:
        from pyarrow import types

        kinds = (types.is_floating, types.is_integer, types.is_decimal, types.is_boolean)
        if not any(is_kind(column.type) for is_kind in kinds):
            raise BadCell  # a cast would read text by Arrow's rules, and take a date for a number
        values = as_numpy(column if types.is_float64(column.type) else column.cast("float64"))
        if not self.may_be_infinite and np.isinf(values).any():
            raise BadCell
        is_other = self.has_others or bool(((values != 0) & (values != 1) & ~np.isnan(values)).any())
        self._require_one_kind(types.is_boolean(column.type), is_other)
        return values


@dataclass
class Labels:
    """Each label is held as its number in order of appearance, and a gap as NaN."""

    header: str
    is_exact: bool
    may_be_numbers: bool
    codes: dict[str, int] = field(default_factory=dict)
    spellings: dict[str | float, str] = field(default_factory=dict)
    numbers: list[float] = field(default_factory=list)
    arrow_type = "string"

    def of_cell(self, cell: str, mark: str | None) -> float:
        cell = cell.top if isinstance(cell, Merged) else cell
        text = cells.label(cell)
        if text in self.codes:
            return self.codes[text]
        if not text or (not self.is_exact and cells.is_gap(text, among_labels=True)):
            return np.nan
        number = _numeral(cell) if self.may_be_numbers else None
        if not self.is_exact:
            self._require_distinct(text, cells.loose(text) if number is None else number)
        if number is not None:
            self.numbers.append(number)
        return self.codes.setdefault(text, len(self.codes))

    def _require_distinct(self, text: str, key: str | float) -> None:
        if text == self.header:
            raise BadCell("repeats the header; remove the row, or give --exact-labels if it is a label")
        earlier = self.spellings.setdefault(key, text)
        if earlier != text and not _GENOTYPE.fullmatch(str(key)):
            raise BadCell(f"is nearly {earlier!r} above; spell them alike, or give --exact-labels if they differ")

    def of_arrow(self, column: Any) -> Array:
        encoded = column.dictionary_encode()
        labels = [*encoded.dictionary.to_pylist(), None]
        codes = np.array([self.of_cell(cells.cell_of(label), None) for label in labels], float)
        places = encoded.indices.fill_null(len(labels) - 1) if column.null_count else encoded.indices
        return codes[as_numpy(places)]

    @property
    def are_numbers(self) -> bool:
        """Labels that are all numbers sort as numbers."""
        return len(set(self.numbers)) == len(self.codes)

    def finished(self, codes: Array) -> Array | Factor:
        """Rows share their label's text: in an array of strings, each would be as wide as the longest."""
        places = codes.astype(np.intp)
        if not self.are_numbers:
            return as_factor(self.header, list(self.codes))[places]
        numbers = np.array(self.numbers)
        return (numbers.astype(int) if (numbers % 1 == 0).all() else numbers)[places]


@dataclass(frozen=True)
class Matrix:
    """Several columns of numbers. Their headers name the coefficients, as a data frame's do."""

    values: Array
    headers: list[str]

    @property
    def column_names(self) -> list[str]:
        """None at all if one is missing, or is only a position in a JSON list."""
        return [] if any(not header or _POSITION.search(header) for header in self.headers) else self.headers

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)


def _numeral(cell: str) -> float | None:
    """The number that a label is, unless that would lose some of its spelling or its digits."""
    if isinstance(cell, Stored):
        return cell.value if abs(cell.value) < _EXACT_INTEGERS else None
    return float(cell.replace(",", ".")) if _NUMERAL.fullmatch(cell) else None
