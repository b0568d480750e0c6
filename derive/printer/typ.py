"""Boxes as Typst mathematics."""

import json

from derive.printer import boxes as b
from derive.printer.boxes import Box
from derive.printer.unicode import printable

_SIGNS = {
    " ": "thin",
    "·": "dot",
    "′": "'",
    "′′": "''",
    "𝟙": "bold(1)",
    ":": 'class("punctuation", :)',
}
_SIGNS[b.INDEX_COMMA.text] = "\\,"
_BIG = {"∑": "sum", "∏": "product", "∫": "integral"}


def spell(box: Box) -> str:
    match box:
        case b.Glyph():
            return _glyph(box)
        case b.Row(items) | b.Factors(items):
            return " ".join(map(spell, items)).replace(" '", "'")
        case b.Terms(terms):
            return b.signed(terms, spell, "−")
        case b.Fraction(top, bottom) if b.is_stacked(box):
            return f"frac(display({spell(top)}), display({spell(bottom)}))"
        case b.Fraction(top, bottom) | b.Choose(top, bottom):
            return f"{'frac' if isinstance(box, b.Fraction) else 'binom'}({spell(top)}, {spell(bottom)})"
        case b.Scripts(base, below, above):
            return _attached(spell(base), below, above)
        case b.Accent(base, mark):
            is_letter = isinstance(base, b.Glyph) and len(base.text) == 1
            return f"{mark if mark != 'bar' else 'macron' if is_letter else 'overline'}({spell(base)})"
        case b.Root(body):
            return f"sqrt({spell(body)})"
        case b.Fence(body, left, right):
            size = "" if b.holds(body, b.Fraction, b.Big, b.Choose, b.Grid) else ", size: #1em"
            return f"lr(\\{left} {spell(body)} \\{right}{size})"
        case b.Call(function, argument):
            return f"{spell(function)} {spell(argument)}"
        case b.Big(sign, body, index, lower, upper):
            below = b.infix(index, "=", lower) if index and lower else index or lower
            return f"{_attached(_BIG.get(sign, sign), below, upper)} {spell(body)}"
    if box.cases:
        return "cases(" + ", ".join(" & quad ".join(map(spell, case.items)) for case in box.rows) + ")"
    return "mat(" + "; ".join(", ".join(map(spell, entries.items)) for entries in box.rows) + ")"


def quoted(text: str) -> str:
    """A Typst string, in which nothing is markup."""
    return json.dumps(printable(text), ensure_ascii=False)


def _glyph(glyph: b.Glyph) -> str:
    text, style = glyph
    if style == "label":
        return f"upright({quoted(text)})"
    if style == "word":
        return f"op({quoted(text)})"
    if style == "infix":
        return f'thick "{text}" thick' if text.isalpha() else "dot" if text == "·" else text
    if style == "bracket":
        return f"stretch(\\{text}, size: #200%)"
    if style in ("mark", "number"):
        return _SIGNS.get(text, "\\" + text if text in (",", ";", "/") else text)
    name = text if len(text) == 1 and text.isalnum() else f"italic({quoted(text)})"
    return f"bold({f'upright({name})' if text.isascii() else name})" if style == "array" else name


def _attached(base: str, below: Box | None, above: Box | None) -> str:
    scripts = [f"{side}: {spell(b.flattened(box))}" for side, box in (("b", below), ("t", above)) if box is not None]
    return f"attach({', '.join([base, *scripts])})"
