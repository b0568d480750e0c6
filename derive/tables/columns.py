"""One column of a file, converted block by block: from its cells' text, or from Arrow's array where that is clean."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.tables import cells
from derive.tables.cells import BadCell

Array = NDArray[Any]
_GENOTYPE = re.compile(r"(?:(\w)\1)+")  # AA, Aa and aa differ on purpose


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

    def arrow_type(self, arrow: Any) -> Any:
        return arrow.bool_() if self.has_truths else arrow.float64()

    def of_arrow(self, column: Any) -> Array:
        values = _as_numpy(column.cast("float64") if self.has_truths else column)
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
        key = cells.loose(text)
        if not self.is_exact and text == self.header:
            raise BadCell("repeats the header; remove the row, or give --exact-labels if it is a label")
        if not self.is_exact and self.spellings.setdefault(key, text) != text and not _GENOTYPE.fullmatch(key):
            raise BadCell(
                f"is nearly {self.spellings[key]!r} above; spell them alike, or give --exact-labels if they differ"
            )
        # 007 is a name: as a number it would lose its spelling.
        if len(self.numbers) == len(self.codes) and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]{1,9})?", text):
            self.numbers.append(float(text.replace(",", ".")))
        return self.codes.setdefault(text, len(self.codes))

    def arrow_type(self, arrow: Any) -> Any:
        return arrow.string()

    def of_arrow(self, column: Any) -> Array:
        encoded = (column.fill_null("") if column.null_count else column).dictionary_encode()
        if any('"' in text for text in encoded.dictionary.to_pylist()):
            raise BadCell  # Arrow does not take a quotation mark after a space as opening a cell
        codes = np.array([self.of_cell(text, None) for text in encoded.dictionary.to_pylist()], float)
        return codes[_as_numpy(encoded.indices)]

    def finished(self, codes: Array) -> Array:
        """Labels that are all numbers sort as numbers."""
        if not (self.may_be_numbers and len(set(self.numbers)) == len(self.codes)):
            return np.array(list(self.codes), str)[codes.astype(np.intp)]
        numbers = np.array(self.numbers)
        return (numbers.astype(int) if (numbers % 1 == 0).all() else numbers)[codes.astype(np.intp)]
