"""Each kind of file as blocks of rows: delimited text, JSON, workbooks and Parquet."""

import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import PurePath
from typing import Any, BinaryIO

import numpy as np

from derive.errors import DataError
from derive.extras import import_extra
from derive.tables.blocks import (
    ONE_COLUMN,
    ROWS_AT_EACH_END,
    SPACES,
    ArrowBlock,
    Block,
    CellBlock,
    Row,
    TextBlock,
    cell_text,
)
from derive.tables.opening import decoded

FIRST_CHARACTERS, BLOCK_CHARACTERS, BLOCK_ROWS = 2**15, 2**22, 2**16
_LINES_IN_A_CELL = 1000
_SEPARATORS = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)


@dataclass(frozen=True)
class Sheet:
    """One table. Its `head` is small, and holds the header if there is one."""

    head: Block
    rest: Iterable[Block] = ()
    separators: tuple[str, ...] = ("",)
    name: str = ""
    unit: str = "line"
    has_header: bool | None = None  # None where the format does not say
    is_whole: bool = True  # the head is all of it


def open_sheets(file: BinaryIO, name: str) -> list[Sheet]:
    """The format is told by the content, since a file's suffix is so often wrong."""
    start = file.read(8)
    file.seek(0)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError("this is an old .xls workbook, or one with a password; save it as .xlsx or CSV")
    if start.startswith((b"\x1f\x8b", b"%PDF", b"\x89PNG", b"\x93NUMPY")):
        raise DataError("this is not a table; derive reads CSV, TSV, JSON, JSON Lines, xlsx and Parquet, uncompressed")
    if start.startswith((b"PK\x03\x04", b"PAR1")):
        return _workbook(file) if start.startswith(b"PK") else [_parquet(file)]
    blocks: Iterator[TextBlock] = _text_blocks(decoded(file))
    head, suffix = next(blocks, TextBlock(1, "")), PurePath(name).suffix.lower()
    if re.match(r"\s*(\{|\[\s*[-\d\[\]{\"tfn])", head.text) or suffix in (".json", ".jsonl"):
        return [_json("".join(block.text for block in chain([head], blocks)))]
    second = list(islice(blocks, 1))
    is_whole, blocks = not second, chain(second, blocks)
    if told := re.match(r'"?sep=(.)"?[,;]*\n', head.text):
        return [Sheet(TextBlock(2, head.text[told.end() :]), blocks, (told[1],), is_whole=is_whole)]
    return [Sheet(head, blocks, _SEPARATORS, is_whole=is_whole)]


def _text_blocks(text: io.TextIOBase) -> Iterator[TextBlock]:
    line, size = 1, FIRST_CHARACTERS
    while piece := text.read(size):
        block = TextBlock(line, _ended(piece + text.readline()))
        if '"' in block.text and np.count_nonzero(block.marks('"')) % 2:  # a quoted cell may hold line breaks
            block = TextBlock(line, _ended(block.text + "".join(_lines_to_quote(text))))
        yield block
        line, size = line + block.line_count, BLOCK_CHARACTERS


def _ended(text: str) -> str:
    return text if text.endswith("\n") else text + "\n"


def _lines_to_quote(text: io.TextIOBase) -> Iterator[str]:
    for line in islice(iter(text.readline, ""), _LINES_IN_A_CELL):
        yield line
        if line.count('"') % 2:
            return


def _json(text: str) -> Sheet:
    """A list of values, rows or records, an object of columns, or one of those a line."""
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while following := re.compile(r"\S").search(text, position):
            document, position = decoder.raw_decode(text, following.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise DataError(f"line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise DataError("this JSON is nested too deeply, or holds too long a number") from None
    records = _records(documents[0]) if len(documents) == 1 else documents
    flat = [dict(_flattened("", record)) for record in records]
    header = list(dict.fromkeys(key for record in flat for key in record))
    rows = (Row(number, [record.get(key, "") for key in header]) for number, record in enumerate(flat, 1))
    listed = [
        Row(0, [key or "value" for key in header]),
        *(Row(line, cells if any(cells) else ["null"] * len(cells)) for line, cells in rows),
    ]
    return Sheet(CellBlock(listed), unit="record", has_header=True)


def _records(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [
            dict(zip(map(str, document["columns"]), row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        ]
    columns = {key: value for key, value in document.items() if isinstance(value, list)}
    if len(columns) == 1 and all(isinstance(record, dict) for record in next(iter(columns.values()))):
        return next(iter(columns.values()))
    if (
        not columns
        and document
        and all(isinstance(value, dict) and all(map(str.isdigit, value)) for value in document.values())
    ):
        rows = dict.fromkeys(row for value in document.values() for row in value)  # a data frame, by column and index
        return [{key: value.get(row) for key, value in document.items()} for row in rows]
    return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())] if columns else [document]


def _flattened(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    if depth > 3 or not isinstance(value, dict | list):
        yield key, "…" if isinstance(value, dict | list) else cell_text(value)
    elif isinstance(value, dict):
        yield from (
            pair
            for inner, each in value.items()
            for pair in _flattened(f"{key}.{inner}" if key else inner, each, depth + 1)
        )
    else:
        yield from (
            pair for place, each in enumerate(value, 1) for pair in _flattened(f"{key}[{place}]", each, depth + 1)
        )


def _workbook(file: BinaryIO) -> list[Sheet]:
    openpyxl = import_extra("openpyxl", "xlsx")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and validation, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [_worksheet(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except Exception as error:  # a damaged archive fails in many ways
        raise DataError(f"this cannot be read as an .xlsx workbook ({error})") from None


def _worksheet(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs record too small a range, which would hide rows
    rows = [Row(number, list(map(cell_text, values))) for number, values in enumerate(sheet.values, 1)]
    width = max((row.width for row in rows), default=0)
    return Sheet(
        CellBlock([Row(row.line, (row.cells + [""] * width)[:width]) for row in rows if row.width]),
        name=sheet.title,
        unit="row",
    )


def _parquet(file: BinaryIO) -> Sheet:
    rest = _parquet_blocks(file)
    if (first := next(rest, None)) is None:
        return Sheet(CellBlock([]))
    top, below = ArrowBlock(1, first.batch[:ROWS_AT_EACH_END]), first.batch[ROWS_AT_EACH_END:]
    head = CellBlock([Row(0, first.batch.schema.names), *top.rows("")])
    return Sheet(head, chain([ArrowBlock(ROWS_AT_EACH_END + 1, below)], rest), unit="row", has_header=True)


def _parquet_blocks(file: BinaryIO) -> Iterator[ArrowBlock]:
    from pyarrow import ArrowException, parquet

    line = 1
    try:
        for batch in parquet.ParquetFile(file).iter_batches(BLOCK_ROWS):
            yield ArrowBlock(line, batch)
            line += len(batch)
    except (ArrowException, OSError) as error:
        raise DataError(f"this cannot be read as Parquet ({error})") from None
