"""A stretch of a table. Every block can be read cell by cell, and a large clean one by Arrow in bulk."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from derive.errors import DataError
from derive.tables.cells import TRUTHS

ONE_COLUMN, SPACES = "\x1f", " "  # as separators: none at all, and any run of spaces
EMPTY_CELL = '""'
ROWS_AT_EACH_END = 200


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Up to the last cell that holds something."""
        return next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1]), 0)


def cell_text(value: Any) -> str:
    return "" if value is None else str(value).strip()


@dataclass(frozen=True)
class CellBlock:
    """Rows that come as cells already, from a workbook or JSON."""

    listed: list[Row]

    def rows(self, separator: str) -> Iterator[Row]:
        return iter(self.listed)

    def last_rows(self, separator: str) -> list[Row]:
        return self.listed[-ROWS_AT_EACH_END:]

    def bulk(self, separator: str, width: int, types: Mapping[int, str], mark: str | None) -> None:
        return None


@dataclass(frozen=True)
class ArrowBlock:
    """A batch of a Parquet file."""

    first_line: int
    batch: Any

    def rows(self, separator: str) -> Iterator[Row]:
        columns = (map(cell_text, column.to_pylist()) for column in self.batch.columns)
        return (Row(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), self.first_line))

    def last_rows(self, separator: str) -> list[Row]:
        start = max(len(self.batch) - ROWS_AT_EACH_END, 0)
        return list(ArrowBlock(self.first_line + start, self.batch[start:]).rows(separator))

    def bulk(
        self, separator: str, width: int, types: Mapping[int, str], mark: str | None
    ) -> tuple[dict[int, Any], Sequence[int]]:
        columns = {place: self.batch.column(place) for place in types}
        columns |= {place: columns[place].cast(kind) for place, kind in types.items() if kind != "string"}
        return columns, range(self.first_line, self.first_line + len(self.batch))


@dataclass(frozen=True)
class TextBlock:
    """Whole lines of a text file."""

    first_line: int
    text: str

    def rows(self, separator: str) -> Iterator[Row]:
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", self.text).replace("\t", " ") if separator == SPACES else self.text
        text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.M) if separator != SPACES else text
        lines = io.StringIO(text).readlines()
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = self.first_line
        try:
            for cells in reader:
                # In a file of one column, only a quoted "" tells an empty cell from an empty row.
                is_quoted_gap = cells == [""] and separator == ONE_COLUMN and lines[reader.line_num - 1].strip()
                yield Row(line, [EMPTY_CELL] if is_quoted_gap else [cell.strip() for cell in cells])
                line = self.first_line + reader.line_num
        except csv.Error:
            raise DataError(f"line {line}: a quotation mark is not closed at the end of its cell") from None

    def last_rows(self, separator: str) -> list[Row]:
        start = max(len(self.text) - 100 * ROWS_AT_EACH_END, 0)
        start = self.text.rfind("\n", 0, start) + 1
        start = 0 if self.text.count('"', start) % 2 else start  # that line break is inside a quoted cell
        tail = TextBlock(self.first_line + self.text.count("\n", 0, start), self.text[start:])
        return list(tail.rows(separator))[-ROWS_AT_EACH_END:]

    @cached_property
    def content(self) -> bytes:
        return self.text.encode()

    def marks(self, character: str) -> NDArray[np.bool_]:
        """Where an ASCII character is. Counting these is several times faster than `str.count`."""
        return np.frombuffer(self.content, np.uint8) == ord(character)

    @cached_property
    def line_count(self) -> int:
        return int(np.count_nonzero(self.marks("\n")))

    def bulk(
        self, separator: str, width: int, types: Mapping[int, str], mark: str | None
    ) -> tuple[dict[int, Any], Sequence[int]] | None:
        from pyarrow import csv as arrow_csv
        from pyarrow import py_buffer

        spellings = {
            truth: [
                case(word) for word in TRUTHS if TRUTHS[word] == truth for case in (str.lower, str.upper, str.title)
            ]
            for truth in (0, 1)
        }
        table = arrow_csv.read_csv(
            py_buffer(self.content),
            arrow_csv.ReadOptions(column_names=list(map(str, range(width)))),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(
                column_types={str(place): kind for place, kind in types.items()},
                include_columns=list(map(str, types)),
                decimal_point=mark or ".",
                null_values=["", "NA", "NaN", "nan"],
                false_values=spellings[0],
                true_values=spellings[1],
            ),
        )
        lines: Any = range(self.first_line, self.first_line + self.line_count)
        if len(table) != len(lines):
            ends = np.flatnonzero(self.marks("\n"))
            lines = self.first_line + np.flatnonzero(np.diff(ends, prepend=-1) > 1)
        if len(table) != len(lines):
            return None
        return {place: table[str(place)].combine_chunks() for place in types}, lines


Block = CellBlock | ArrowBlock | TextBlock
