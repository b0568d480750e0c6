"""A file's rows as the model's arrays, a chunk at a time. No row is dropped and no value changed in silence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from derive.errors import DataError
from derive.tables import cells
from derive.tables.blocks import ROWS_AT_EACH_END, Block, Row
from derive.tables.cells import BadCell, Merged, Uncomputed
from derive.tables.columns import Array, Labels, Matrix, Numbers
from derive.tables.formats import open_sheets
from derive.tables.header import find_layout, is_content
from derive.tables.opening import guess_note, naming_guess
from derive.tables.places import INTERCEPT
from derive.tables.request import BY, Request, Wanted
from derive.tables.totals import RunningSum, summary_row


@dataclass(frozen=True)
class Chunk:
    """Columns by the model's names, and for each the lines of the file that its rows came from."""

    columns: dict[str, Any]
    lines: dict[str, Sequence[int]]


class LabelsTurnToText(DataError):
    """The labels of earlier chunks were handed out as numbers, so the file must be read whole."""


class TableReader:
    """Refusals name a line, but not the file."""

    def __init__(
        self, file: BinaryIO, name: str, request: Request, on_block: Callable[[], None] = lambda: None
    ) -> None:
        self.request = request
        sheets = open_sheets(file, name, request.encoding)
        with naming_guess(sheets[0].guessed_encoding if sheets else ""):
            self.layout = find_layout(sheets, request)
        self.unit = self.layout.sheet.unit
        self.dropped = 0
        self.on_block = on_block
        self._mark = request.decimal
        self._samples = request.samples
        self._ended: dict[int, tuple[int, int]] = {}  # where a sample's cells first ran out, and for how many rows
        self._sums = {each.name: RunningSum() for each in request.wanted if each.kind == "number"}
        self._converters = {
            (each.name, place): self._converter(each, place)
            for each in request.wanted
            for place in self.layout.places[each.name]
            if place != INTERCEPT
        }
        self._labels = {name: each for (name, _), each in self._converters.items() if isinstance(each, Labels)}
        self._matrix_headers = {
            each.name: self.layout.headers(each) for each in request.wanted if each.kind == "matrix"
        }

    def _converter(self, wanted: Wanted, place: int) -> Numbers | Labels:
        if wanted.kind in ("number", "matrix"):
            return Numbers(wanted.may_be_infinite)
        is_exact = self.request.exact_labels or wanted.kind == "outcome"
        return Labels(self.layout.header.cells[place], is_exact, may_be_numbers=wanted.kind == "label")

    def chunks(self) -> Iterator[Chunk]:
        """For a file too long to hold."""
        were_numbers: dict[str, bool] = {}
        for chunk in self._coded_chunks():
            for name, labels in self._labels.items():
                if were_numbers.setdefault(name, labels.are_numbers) != labels.are_numbers:
                    raise LabelsTurnToText(f"the labels in {name} start as numbers, but are not all numbers")
            yield self._finished(chunk)

    def whole(self) -> Chunk:
        chunks = list(self._coded_chunks())
        columns = {
            name: np.concatenate([chunk.columns.pop(name) for chunk in chunks]) for name in list(chunks[0].columns)
        }
        return self._finished(
            Chunk(columns, {name: _Joined([chunk.lines[name] for chunk in chunks]) for name in columns})
        )

    def notes(self) -> Iterator[str]:
        """What the user should know of how the file was read, once it has been."""
        if self.layout.note:
            yield self.layout.note
        if self.layout.sheet.guessed_encoding and self._has_labels_beyond_ascii():
            yield guess_note(self.layout.sheet.guessed_encoding)
        if self.request.drop_missing:
            yield f"left out {self.dropped:,} row{'s' * (self.dropped != 1)} with a missing value"

    def _has_labels_beyond_ascii(self) -> bool:
        """The headers of a matrix's columns label its coefficients."""
        texts = (*(labels.codes for labels in self._labels.values()), *self._matrix_headers.values())
        return not all(map(str.isascii, chain(*texts)))

    def _finished(self, chunk: Chunk) -> Chunk:
        labels = {name: converter.finished(chunk.columns[name]) for name, converter in self._labels.items()}
        matrices = {name: Matrix(chunk.columns[name], headers) for name, headers in self._matrix_headers.items()}
        return Chunk(chunk.columns | labels | matrices, chunk.lines)

    def _coded_chunks(self) -> Iterator[Chunk]:
        sheet, has_data = self.layout.sheet, False
        latest: list[Block] = []
        last_lines = np.zeros(0, int)
        for block in chain([sheet.head], sheet.rest({place for _, place in self._converters})):
            latest = [*latest[-1:], block]
            self.on_block()
            chunk = self._assembled(*((block is not sheet.head and self._in_bulk(block)) or self._cell_by_cell(block)))
            if any(map(len, chunk.columns.values())):
                has_data = True
                if self.request.is_series and BY not in chunk.columns:
                    last_lines = self._unbroken(np.r_[last_lines, next(iter(chunk.lines.values()))])
                for name, running in self._sums.items():
                    running.add(chunk.columns[name])
                yield chunk
        if not has_data:
            raise DataError("every row has a missing value" if self.dropped else "there are no data under the header")
        self._refuse_total_at_foot(latest)

    def _unbroken(self, lines: Array) -> Array:
        """The last two lines of a series, once they are all seen to be evenly spaced."""
        steps = np.diff(lines)
        for place in np.flatnonzero(steps > steps.min(initial=lines[-1]))[:1]:
            gap = f"{self.unit} {lines[place] + 1} is blank, which would make neighbours of the rows around it"
            raise DataError(f"{gap}; fill it in, delete it, or split the series there")
        return lines[-2:]

    def _refuse_total_at_foot(self, latest: list[Block]) -> None:
        tail = self._data_rows(chain.from_iterable(block.last_rows(self.layout.separator) for block in latest))
        self._refuse_summary(tail[-ROWS_AT_EACH_END:], at_end=True)
        if self._sums and all(running.ends_in_total for running in self._sums.values()):
            advice = "remove it, or if it is data, move it up"
            raise DataError(f"{self.unit} {tail[-1].line} is the sum of the rows above it; {advice}")

    def _data_rows(self, rows: Iterator[Row]) -> list[Row]:
        is_typed = self.layout.sheet.has_header  # then an empty row is a record of missing values, not a blank line
        return [row for row in rows if row.line > self.layout.header.line and (is_typed or is_content(row))]

    def _refuse_summary(self, rows: list[Row], *, at_end: bool) -> None:
        found = summary_row([row for row in rows if row.width], at_end=at_end)
        if found and not self.request.exact_labels and found[1] not in self.request.outcomes:
            raise DataError(
                f"{self.unit} {found[0].line} is a '{found[1]}' row, not an observation; "
                "remove it, or give --exact-labels if it is data"
            )

    def _in_bulk(self, block: Block) -> tuple[dict[tuple[str, int], Array], Sequence[int]] | None:
        """None if anything is out of the ordinary, for the cell-by-cell reading to sort out."""
        from pyarrow import ArrowException

        from derive.tables.bulk import Irregular, read_in_bulk

        types = {place: converter.arrow_type for (_, place), converter in self._converters.items()}
        if len(types) < len(self._converters):
            return None
        try:
            columns, lines = read_in_bulk(block, self.layout, types, self._mark, self.request)
            values = {key: converter.of_arrow(columns[key[1]]) for key, converter in self._converters.items()}
        except (ArrowException, Irregular, ValueError, OverflowError, KeyError):
            return None
        for (_, place), column in values.items():
            allowed = columns[place].null_count if len(self._samples) > 1 else 0  # a sample's cells may end early
            if not self.request.drop_missing and np.count_nonzero(np.isnan(column)) > allowed:
                return None
        return values, lines

    def _cell_by_cell(self, block: Block) -> tuple[dict[tuple[str, int], Array], Sequence[int]]:
        rows = self._data_rows(block.rows(self.layout.separator))
        self._refuse_summary(rows, at_end=False)
        self._mark = self._mark or self._decimal_mark(rows)
        values: dict[tuple[str, int], list[float]] = {key: [] for key in self._converters}
        for row in rows:
            self._require_width(row)
            for key, converter in self._converters.items():
                values[key].append(self._value(converter, row, *key))
        return {key: np.array(each, float) for key, each in values.items()}, [row.line for row in rows]

    def _decimal_mark(self, rows: list[Row]) -> str | None:
        places = [place for (_, place), converter in self._converters.items() if isinstance(converter, Numbers)]
        own = [cell for row in rows for place in places for cell in row.cells[place : place + 1]]
        return cells.decimal_mark(own, [cell for row in rows for cell in row.cells], self.layout.separator)

    def _require_width(self, row: Row) -> None:
        header, has_commas = self.layout.header, self.layout.separator == ","
        width, beyond = header.width or len(header.cells), "".join(row.cells[header.width :])
        is_split = row.width > len(header.cells) or (has_commas and header.width > 0 and beyond.isdigit())
        if is_split or (len(row.cells) < (header.width or width - 1) and len(self._samples) == 1):
            count = row.width if is_split else len(row.cells)
            hint = "; a cell that holds a comma needs quotation marks" if is_split and has_commas else ""
            raise DataError(f"{self.unit} {row.line} has {count} cell{'s' * (count != 1)}, not {width}{hint}")

    def _value(self, converter: Numbers | Labels, row: Row, name: str, place: int) -> float:
        cell = row.cell(place)
        try:
            if isinstance(cell.top if isinstance(cell, Merged) else cell, Uncomputed):
                raise BadCell(
                    "is a formula with no computed value; recalculate the workbook in a spreadsheet, and save it"
                )
            value = converter.of_cell(cell, self._mark)
            if value != value and not self.request.drop_missing and (cell or len(self._samples) == 1):
                cause = "a spreadsheet error" if cells.is_error(cell) else "a missing value"
                otherwise = (
                    "split the series there" if self.request.is_series else "give --drop-missing to leave out such rows"
                )
                raise BadCell(f"is {cause}; mend it, or {otherwise}")
        except BadCell as error:
            title, shown = self.layout.header.cells[place] or name, repr(cell[:60]) if cell else "empty"
            raise DataError(f"{self.unit} {row.line}: {title} is {shown}, which {error}") from None
        return value

    def _assembled(self, values: dict[tuple[str, int], Array], lines: Sequence[int]) -> Chunk:
        chunk = Chunk({}, {})
        for sample in self._samples:
            wanted = [each for each in self.request.wanted if each.sample == sample]
            gaps = [np.isnan(values[key]) for key in values if key[0] in {each.name for each in wanted}]
            kept = self._kept(sample, np.array(gaps).reshape(len(gaps), len(lines)), lines)
            for each in wanted:
                places = self.layout.places[each.name]
                parts = [np.ones(len(lines)) if place == INTERCEPT else values[each.name, place] for place in places]
                chunk.columns[each.name] = (np.column_stack(parts) if each.kind == "matrix" else parts[0])[kept]
                chunk.lines[each.name] = lines if isinstance(kept, slice) else np.asarray(lines)[kept]
        return chunk

    def _kept(self, sample: int, gaps: Array, lines: Sequence[int]) -> Any:
        """Samples side by side may differ in length, so empty cells at the foot of one are not missing values."""
        if not gaps.any() and sample not in self._ended:
            return slice(None)
        is_gap, filled = np.asarray(gaps.any(0)), np.flatnonzero(~gaps.all(0))
        end = len(lines) if len(self._samples) == 1 else filled[-1] + 1 if len(filled) else 0
        line, count = self._ended.pop(sample, (None, 0)) if end else (None, 0)
        count += int(is_gap[:end].sum())
        if count and not self.request.drop_missing:
            line = line or lines[int(is_gap.argmax())]
            raise DataError(
                f"{self.unit} {line} has an empty cell; fill it in, or give --drop-missing to leave out such rows"
            )
        self.dropped += count
        if end < len(lines):
            line, count = self._ended.get(sample, (lines[end], 0))
            self._ended[sample] = line, count + len(lines) - end
        return ~is_gap


@dataclass(frozen=True)
class _Joined(Sequence[int]):
    """Several runs of line numbers as one, without a copy."""

    runs: list[Sequence[int]]

    def __len__(self) -> int:
        return sum(map(len, self.runs))

    def __getitem__(self, row: Any) -> Any:
        for run in self.runs:
            if row < len(run):
                return run[row]
            row -= len(run)
        raise IndexError(row)
