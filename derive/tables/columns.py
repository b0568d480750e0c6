"""One column of a file, converted block by block: from its cells' text, or from Arrow's array where that is clean."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.tables import cells
from derive.tables.blocks import cell_text
from derive.tables.cells import BadCell

Array = NDArray[Any]
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")  # AA, Aa and aa differ on purpose
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]{1,9})?")  # not 007, which would lose its spelling


def _as_numpy(column: Any) -> Array:
    """`to_numpy` imports pandas if it is installed, which takes as long as reading millions of rows."""
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)


@dataclass
class Numbers:
    """A gap is NaN. TRUE and yes are 1, but only in a column of zeros and ones."""

    has_truths: bool = False
    has_others: bool = False

    def of_cell(self, cell: str, mark: str | None) -> float:
        if cells.is_gap(cell):
            return np.nan
        is_truth = cell.casefold() in cells.TRUTHS
        value = cells.TRUTHS[cell.casefold()] if is_truth else cells.number(cell, mark)
        self.has_truths |= is_truth
        self.has_others |= value not in (0, 1)
        if self.has_truths and self.has_others:
            raise BadCell("is not a number" if is_truth else "does not fit the yes/no values above it")
        return value

    def arrow_type(self, mark: str | None) -> str:
        """Until the decimal mark is known, only whole numbers are safe to read in bulk."""
        return "bool" if self.has_truths else "float64" if mark else "int64"

    def of_arrow(self, column: Any) -> Array:
        values = _as_numpy(column.cast("float64") if self.has_truths else column).astype(float, copy=False)
        if np.isinf(values).any():
            raise BadCell
        return values

    def finished(self, values: Array) -> Array:
        return values


@dataclass
class Labels:
    """Each label is held as its number in order of appearance, and a gap as NaN."""

    header: str
    is_exact: bool
    may_be_numbers: bool
    codes: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    numbers: list[float] = field(default_factory=list)

    def of_cell(self, cell: str, mark: str | None) -> float:
        text = cells.label(cell)
        if text in self.codes:
            return self.codes[text]
        if not text or (not self.is_exact and cells.is_gap(text, among_labels=True)):
            return np.nan
        if self.may_be_numbers and _NUMERAL.fullmatch(text):
            self.numbers.append(float(text.replace(",", ".")))
        if not self.is_exact:
            self._require_distinct(text)
        return self.codes.setdefault(text, len(self.codes))

    def _require_distinct(self, text: str) -> None:
        if text == self.header:
            raise BadCell("repeats the header; remove the row, or give --exact-labels if it is a label")
        key = str(self.numbers[-1]) if _NUMERAL.fullmatch(text) else cells.loose(text)
        earlier = self.spellings.setdefault(key, text)
        if earlier != text and not _GENOTYPE.fullmatch(key):
            raise BadCell(f"is nearly {earlier!r} above; spell them alike, or give --exact-labels if they differ")

    def arrow_type(self, mark: str | None) -> str:
        return "string"

    def of_arrow(self, column: Any) -> Array:
        encoded = column.dictionary_encode()
        texts = [cell_text(value) for value in encoded.dictionary.to_pylist()]
        if column.null_count or any('"' in text for text in texts):
            raise BadCell  # Arrow does not take a quotation mark after a space as opening a cell
        codes = np.array([self.of_cell(text, None) for text in texts], float)
        return codes[_as_numpy(encoded.indices)]

    def finished(self, codes: Array) -> Array:
        """Labels that are all numbers sort as numbers."""
        if len(set(self.numbers)) < len(self.codes):
            return np.array(list(self.codes), str)[codes.astype(np.intp)]
        numbers = np.array(self.numbers)
        return (numbers.astype(int) if (numbers % 1 == 0).all() else numbers)[codes.astype(np.intp)]
