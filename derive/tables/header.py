"""Where a table starts, what separates its cells, and which of them hold the model's columns."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

from derive.errors import DataError
from derive.language import GREEK, suggestion
from derive.tables.blocks import ONE_COLUMN, ROWS_AT_EACH_END, SPACES, CellBlock, Row, TextBlock
from derive.tables.cells import TRUTHS, is_gap, is_value, loose, possible_marks
from derive.tables.formats import Sheet
from derive.tables.request import BY, WEIGHTS, Request, Wanted

INTERCEPT = -1


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    separator: str
    header: Row  # data start after its line; it has empty cells if the file has no header
    places: dict[str, tuple[int, ...]]


def find_layout(sheets: list[Sheet], request: Request) -> Layout:
    titles = ", ".join(sheet.name for sheet in sheets)
    if request.sheet is not None:
        sheets = [sheet for sheet in sheets if loose(sheet.name) == loose(request.sheet)]
        if not sheets:
            raise DataError(
                f"there is no sheet '{request.sheet}'; "
                + (f"the sheets are {titles}" if titles else "this is not a workbook")
            )
    layouts, refusals = [], []
    for sheet in sheets:
        try:
            layouts.append(_layout(_as_column(sheet, request), request))
        except DataError as error:
            refusals.append(error)
    if len(layouts) > 1:
        raise DataError(
            f"the sheets {', '.join(each.sheet.name for each in layouts)} could each be meant; choose with --sheet"
        )
    if not layouts:
        raise refusals[0] if refusals else DataError("there are no data")
    return layouts[0]


def _as_column(sheet: Sheet, request: Request) -> Sheet:
    """A list of numbers on one line is one column."""
    text = sheet.head.text.strip() if isinstance(sheet.head, TextBlock) else "\n"
    if "\n" in text or len(request.wanted) > 1 or request.wanted[0].kind == "matrix" or not sheet.is_whole:
        return sheet
    if re.fullmatch(r"[^,]*,[^,]*|[-+]?\d{1,3}(,\d{3})+", text) and possible_marks(text) and request.decimal is None:
        raise DataError(f"'{text}' could be one number or several; put a space after each comma, or give --decimal")
    has_spaces = re.search(r"[;\s]", text) or request.decimal == ","
    cells = re.split(r"\s*[,;]\s+|\s*;\s*|\s+" if has_spaces else ",", text.rstrip(",;"))
    if len(cells) < 2 or not any(map(is_value, cells)):
        return sheet
    rows = [Row(place, [cell or "NA"]) for place, cell in enumerate(cells, 1)]
    return Sheet(CellBlock([Row(0, [request.wanted[0].name]), *rows]), unit="value", has_header=True)


def _layout(sheet: Sheet, request: Request) -> Layout:
    splits = dict(_splits(sheet))
    if not any(splits.values()):
        list(sheet.head.rows(sheet.separators[-1]))
        raise DataError("there are no data")
    for separator, rows in splits.items():
        for row in rows[:1] if sheet.has_header else rows:
            places = {each.name: _find(each, row) for each in request.wanted}
            if all(places.values()) and row.width >= _usual_width(rows) and not any(map(_is_by_number, request.wanted)):
                return Layout(sheet, separator, row, places)
    separator, rows = next(iter(splits.items()))
    if separator in (",", SPACES) and _is_one_column(splits.get(ONE_COLUMN, []), rows, request):
        separator, rows = ONE_COLUMN, splits[ONE_COLUMN]
    header = rows[0] if sheet.has_header else _unnamed_header(sheet, rows, request)
    return Layout(sheet, separator, header, _by_elimination(header, rows, request))


def _splits(sheet: Sheet) -> Iterator[tuple[str, list[Row]]]:
    """The first rows under each separator that divides most of them."""
    for separator in sheet.separators:
        rows = []
        with suppress(DataError):  # a quotation mark that is really unclosed is refused when the rows are read
            for row in islice(sheet.head.rows(separator), ROWS_AT_EACH_END):
                rows += [row] if is_content(row) else []
        divided = [row for row in rows if len(row.cells) > 1]
        is_usual = bool(rows) and (len(divided) * 2 > len(rows) or (rows[-1] in divided and rows[-2:][0] in divided))
        if separator == SPACES:
            is_usual = is_usual and any(is_value(cell) for cell in rows[-1].cells)
        if is_usual or separator == sheet.separators[-1]:
            yield separator, rows


def is_content(row: Row) -> bool:
    """Not empty, and not the fence of a code block that was pasted along."""
    return bool(row.width) and not row.cells[0].startswith("```")


def _usual_width(rows: list[Row]) -> int:
    return Counter(row.width for row in reversed(rows)).most_common(1)[0][0]


def _is_by_number(wanted: Wanted) -> bool:
    return bool(re.search(r"(^|,)#\d+(,|$)", wanted.header or ""))


def _find(wanted: Wanted, header: Row) -> tuple[int, ...]:
    """The places of a column under this header, or none."""
    name = wanted.name if wanted.header is None else wanted.header
    if (place := _place(name, header)) is not None and not (wanted.kind == "matrix" and name == "1"):
        return (place,)
    if wanted.kind != "matrix":
        return ()
    if wanted.header is None:
        numbered = re.compile(rf"{re.escape(loose(name))}(\d+|\[\d+\])")
        return tuple(place for place, cell in enumerate(header.cells) if numbered.fullmatch(loose(cell)))
    places = [INTERCEPT if part.strip() == "1" else _place(part.strip(), header) for part in name.split(",")]
    return () if None in places else tuple(place for place in places if place is not None)


def _place(name: str, header: Row) -> int | None:
    """An exact match comes first, then one in another case or spacing, then one without its unit: speed (km/s)."""
    if re.fullmatch(r"#[1-9]\d{0,5}", name) and name not in header.cells:
        return int(name[1:]) - 1 if int(name[1:]) <= len(header.cells) else None
    for spelling in (str, _spelt, lambda cell: _spelt(re.sub(r"^#|\s*[(\[][^\d].*[)\]]$", "", cell))):
        places = [
            place
            for place, cell in enumerate(header.cells)
            if cell and spelling(cell) == (name if spelling is str else _spelt(name))
        ]
        if len(places) > 1:
            numbers = " and ".join(f"#{place + 1}" for place in places)
            raise DataError(
                f"the columns {numbers} are all called '{name}'; choose one by its number, as in --column x=#{places[0] + 1}"
            )
        if places:
            return places[0]
    return None


def _spelt(text: str) -> str:
    return loose("".join(GREEK.get(letter, letter) for letter in text))


def _is_one_column(lines: list[Row], rows: list[Row], request: Request) -> bool:
    """Whether what looks like a separator is part of each number: 1,5 or 1 234."""
    start = next((place for place, line in enumerate(lines) if is_value(line.cells[0])), len(lines))
    numbers = [line for line in lines[start:] if is_value(line.cells[0])]
    if (
        len(numbers) * 2 <= len(rows) - start
        or not numbers
        or any(each.kind == "matrix" or _is_by_number(each) for each in request.wanted)
    ):
        return False
    if start or request.decimal:
        return not start or len(rows[start - 1].cells) == 1 or "," not in lines[start - 1].cells[0]
    example = next(line for line, row in zip(lines, rows, strict=False) if len(row.cells) > 1)
    raise DataError(
        f"line {example.line}: '{example.cells[0]}' could be one number or two columns; "
        f"give --decimal for one number, or choose a column with --column {request.wanted[0].name}=#1"
    )


def _unnamed_header(sheet: Sheet, rows: list[Row], request: Request) -> Row:
    """The row of text just above the values. Where it might itself be a value, it is not silently passed over."""
    width = _usual_width(rows)
    start = next((place for place, row in enumerate(rows) if _holds_values(row, width, request)), None)
    if start is None:
        return _header_of_labels(rows, width, request)
    if not rows[start].cells[0] and _is_index([row.cells[0] for row in rows[start + 1 :]]):
        return rows[start]
    above = [row for row in rows[:start] if not row.cells[0].startswith("# ")]
    if not above or above[-1].width < width:
        return Row(rows[start].line - 1, [""] * len(rows[start].cells))
    header = above[-1]
    if width == 1 and request.wanted[0].header is None:
        is_under_text = len(above) > 1 and above[-2].line == header.line - 1
        if is_gap(header.cells[0]) or re.search(r"^\W*\d|\s[-+]?[\d.,]+$", header.cells[0]) or is_under_text:
            raise DataError(
                f"{sheet.unit} {header.line}: '{header.cells[0]}' is not a number; "
                f'if it is the header, give --column "{request.wanted[0].name}={header.cells[0]}"'
            )
    return header


def _holds_values(row: Row, width: int, request: Request) -> bool:
    cells = [cell for cell in row.cells if cell]
    if row.width < width and not all(map(is_value, cells)):
        return False
    return any(possible_marks(cell) or cell in request.outcomes for cell in cells) or all(
        cell.casefold() in TRUTHS for cell in cells
    )


def _header_of_labels(rows: list[Row], width: int, request: Request) -> Row:
    """Among words alone, a header is the first row after any title, unless it recurs or looks like the others."""
    start = next(
        (
            place + 1
            for place, (a, b) in enumerate(pairwise(rows[:6]))
            if b.line > a.line + 1 and _are_unique(rows[: place + 2], rows)
        ),
        0,
    )
    first, *others = [row for row in rows[start:] if row.width >= width]
    if any(first.cells == row.cells for row in others):
        return Row(first.line - 1, [""] * len(first.cells))
    shapes = {(len(row.cells[0]), row.cells[0].isupper()) for row in (first, *others)}
    if width == 1 and others and len(shapes) == 1 and not _is_by_number(request.wanted[0]):
        name = request.wanted[0].name
        raise DataError(
            f"'{first.cells[0]}' could be the header or a label; put the header {name} above the labels, or give --column {name}={first.cells[0]}"
        )
    return first


def _are_unique(some: list[Row], rows: list[Row]) -> bool:
    return all([each.cells for each in rows].count(row.cells) == 1 for row in some)


def _is_index(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(str.isdigit, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))


def _by_elimination(header: Row, rows: list[Row], request: Request) -> dict[str, tuple[int, ...]]:
    """A model with one column takes what is left of the file, whatever it is called."""
    places = {each.name: _find(each, header) for each in request.wanted}
    lost = [each for each in request.wanted if not places[each.name]]
    if not lost:
        return places
    taken = {place for found in places.values() for place in found}
    below = [row for row in rows if row.line > header.line]
    left = [
        place
        for place in range(len(header.cells))
        if place not in taken and (header.cells[place] or any(any(row.cells[place : place + 1]) for row in below))
    ]
    if header.width and not header.cells[0] and len(left) > 1 and _is_index([row.cells[0] for row in below]):
        left = [place for place in left if place]  # a data frame's row numbers
    is_alone = len([each for each in request.wanted if each.name not in (WEIGHTS, BY)]) == 1
    if (
        is_alone
        and len(lost) == 1
        and lost[0].header is None
        and (len(left) == 1 or (left and lost[0].kind == "matrix"))
    ):
        return places | {lost[0].name: tuple(left)}
    raise DataError(_not_found(lost[0], header))


def _not_found(wanted: Wanted, header: Row) -> str:
    names = [cell[:40] for cell in header.cells if cell]
    parts = (wanted.header or wanted.name).split(",") if wanted.kind == "matrix" else [wanted.header or wanted.name]
    name = next((part for part in parts if part.strip() != "1" and _place(part.strip(), header) is None), parts[0])
    option = f"{wanted.name} " if wanted.name in (WEIGHTS, BY) else f"--column {wanted.name}="
    if not names:
        return f"there is no header to find '{name}' in, and {len(header.cells)} column(s); choose by number, as in {option}#1"
    example = "1," * (wanted.kind == "matrix") + ",".join(names[-2:] if wanted.kind == "matrix" else names[-1:])
    hint = suggestion(name, names) or ("" if wanted.header else f"; choose, as in {option}{example}")
    return f"there is no column '{name}' among {', '.join(names[:20])}{', …' * (len(names) > 20)}{hint}"
