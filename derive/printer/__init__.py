"""Formulas as a lecturer writes them. Order and brackets are decided once, then spelt as text, LaTeX or Typst.

Anything can be printed: an expression, condition, number, `Domain`, `Within`, law, `Statement`, `Line`, or a tuple of
them. The options are the fields `data` and `numbers` of `Layout`.
"""

from collections.abc import Sequence
from typing import Any, Literal

from derive.printer import tex, typ, unicode
from derive.printer.boxes import Box, Glyph, row
from derive.printer.breaking import Measure, broken, typeset_width
from derive.printer.layout import Layout
from derive.printer.statements import Within, box_of
from derive.solution import Line

__all__ = ["Within", "display", "latex", "text", "typst"]

TERMINAL_COLUMNS = 96
PAGE_LETTERS = 72


def text(thing: object, **options: Any) -> str:
    return unicode.spell(box_of(thing, Layout(**options))).strip()


def latex(thing: object, **options: Any) -> str:
    return tex.spell(box_of(thing, Layout(**options))).strip()


def typst(thing: object, **options: Any) -> str:
    return typ.spell(box_of(thing, Layout(**options)))


def display(things: Sequence[object], spelling: Literal["text", "latex", "typst"], **options: Any) -> str:
    """One displayed block: a line and those that continue it, aligned at the relation and broken to fit the page."""
    layout = Layout(**options)
    if spelling == "text":
        rows = _rows(things, layout, TERMINAL_COLUMNS, lambda box: unicode.width(unicode.spell(box)))
        cells = [(unicode.spell(left), "  " * is_run_on + unicode.spell(right)) for left, right, is_run_on in rows]
        margin = max(unicode.width(left) for left, _ in cells)
        return "\n".join(" " * (margin - unicode.width(left)) + left + right for left, right in cells)
    spell, indent, newline = (tex.spell, "\\quad ", " \\\\\n") if spelling == "latex" else (typ.spell, "quad ", " \\\n")
    rows = _rows(things, layout, PAGE_LETTERS, typeset_width)
    if len(rows) == 1:
        return spell(row(*rows[0][:2])).strip()
    body = newline.join(
        f"{spell(left)} &{indent * is_run_on}{spell(right).strip()}".strip() for left, right, is_run_on in rows
    )
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}" if spelling == "latex" else body


def _rows(things: Sequence[object], layout: Layout, room: float, measure: Measure) -> list[tuple[Box, Box, bool]]:
    """What stands left and right of the alignment in each row, and whether the row runs on from the one above."""
    rows: list[tuple[Box, Box, bool]] = []
    margin = 0.0
    for thing in things:
        left, whole = row(), box_of(thing, layout)
        if isinstance(thing, Line) and thing.left is not None:
            side = box_of(thing.left, layout)
            if measure(side) < room / 3 or (len(things) == 1 and measure(whole) <= room):
                left, margin = row(side), max(margin, measure(side))
                whole = box_of(Line(None, thing.right, thing.relation), layout)
        pieces = _relation_rows(whole, room - margin - 3, measure) if measure(whole) > room - margin else [whole]
        rows += [(row() if place else left, piece, place > 0) for place, piece in enumerate(pieces)]
    return rows


def _relation_rows(box: Box, room: float, measure: Measure) -> list[Box]:
    """A relation sign starts a row and never ends one."""
    match box:
        case ((*before, Glyph(_, "infix") as sign, right),):
            first, *rest = broken(right, room - 3, measure)
            head = broken(row(*before), room, measure) if before else []
            if head and measure(row(head[-1], sign, first)) <= room:
                return [*head[:-1], row(head[-1], sign, first), *rest]
            return [*head, row(sign, first), *rest]
    return broken(box, room, measure)
