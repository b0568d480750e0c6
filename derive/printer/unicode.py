"""Boxes as one line of Unicode text."""

import re
import unicodedata
from itertools import pairwise

from derive.printer import boxes as b
from derive.printer.boxes import Box
from derive.printer.names import is_name

_RAISED = dict(zip("0123456789+−n⊤()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀ⁽⁾", strict=True))
_LOWERED = dict(zip("0123456789ijklmn−", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₗₘₙ₋", strict=True))
_ACCENTS = {"hat": "\N{COMBINING CIRCUMFLEX ACCENT}", "bar": "\N{COMBINING MACRON}", "tilde": "\N{COMBINING TILDE}"}
_LETTER = "[A-Za-z가-힣]"
_SIGNS = {",": ", ", ";": "; ", ":": ": ", "∼": "~", "∣": "|", b.INDEX_COMMA.text: ""}


def spell(box: Box) -> str:
    match box:
        case b.Glyph(text, "label"):
            return f'"{printable(text)}"'
        case b.Glyph("·"):
            return "·"
        case b.Glyph(text, style):
            return f" {_SIGNS.get(text, text)} " if style == "infix" else _SIGNS.get(text) or printable(text)
        case b.Row(items):
            return "".join(map(spell, items))
        case b.Terms(terms):
            return b.signed(terms, spell, "−")
        case b.Factors(factors):
            return _product(factors)
        case b.Fraction(top, bottom):
            return f"{_fenced(top, _is_loose(top))}/{_fenced(bottom, not _is_divisor(bottom))}"
        case b.Choose(top, bottom):
            return f"C({spell(top)}, {spell(bottom)})"
        case b.Scripts(base, below, above):
            return spell(base) + _script(below, _LOWERED, "_") + _script(above, _RAISED, "^")
        case b.Accent(base, mark):
            return _accented(spell(base), mark)
        case b.Root(body):
            return "√" + (text if len(text := spell(body)) < 3 and b.is_unit(body) else f"({text})")
        case b.Fence(body, left, right):
            return left + spell(body) + right
        case b.Call(function, argument):
            return spell(function) + (text if (text := spell(argument))[0] in "([" else " " + text)
        case b.Big():
            return _big(box)
    return _grid(box)


def printable(text: str) -> str:
    """Control characters would act on the terminal, so they are dropped."""
    return "".join(letter for letter in text if unicodedata.category(letter) not in ("Cc", "Cf") or letter == "\n")


def width(text: str) -> int:
    """Terminal columns: an accent takes none, and a Korean syllable two."""
    sizes = (
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) == "W") for letter in text
    )
    return sum(sizes)


def _fenced(box: Box, needed: bool) -> str:
    return f"({spell(box)})" if needed else spell(box)


def _is_loose(top: Box) -> bool:
    """∑xᵢ/p has one value however it is read, so only a sum of one letter stands bare before the bar."""
    return isinstance(top, b.Terms | b.Fraction) or (b.is_open(top) and not _is_plain_sum(top))


def _is_plain_sum(box: Box) -> bool:
    return isinstance(box, b.Big) and (box.sign, box.variable) == ("∑", b.Glyph("i")) and is_name(box.body)


def _is_divisor(bottom: Box) -> bool:
    return _is_plain_sum(bottom) or not (isinstance(bottom, b.Terms | b.Factors | b.Fraction) or b.is_open(bottom))


def _product(factors: tuple[Box, ...]) -> str:
    spelt = [(factor, _fenced(factor, isinstance(factor, b.Fraction))) for factor in factors]
    return spelt[0][1] + "".join(" " * _needs_space(*left, *right) + right[1] for left, right in pairwise(spelt))


def _needs_space(left: Box, before: str, right: Box, after: str) -> bool:
    """Factors touch, as in 2πσ², unless they would read as one word or one exponent."""
    if b.TIMES in (left, right) or (isinstance(left, b.Fraction) and isinstance(right, b.Fence)):
        return False
    if isinstance(right, b.Call | b.Big | b.Choose) or isinstance(left, b.Call | b.Fraction | b.Row | b.Root):
        return True
    ends_loosely = not isinstance(left, b.Fence) and re.search(f"[_^]|^{_LETTER}[A-Za-z0-9가-힣]", before)
    starts_loosely = re.match(rf"\w+\^|{_LETTER}{{2}}", after)
    return bool(ends_loosely or starts_loosely or re.search(f"{_LETTER}[\u0300-\u036f]?{_LETTER}$", before + after[0]))


def _script(script: Box | None, small: dict[str, str], sign: str) -> str:
    if script is None:
        return ""
    text = spell(script)
    if all(letter in small for letter in text):
        return "".join(small[letter] for letter in text)
    if sign == "_" and not isinstance(script, b.Glyph):
        return f"[{text}]" if isinstance(script, b.Scripts) else f"_{{{text}}}"
    return sign + (text if b.is_unit(script) and not isinstance(script, b.Call) else f"({text})")


def _accented(text: str, mark: str) -> str:
    if len(text) == 1:
        return text + _ACCENTS[mark]
    return f"mean({text})" if mark == "bar" else f"{text}_{mark}" if text.isidentifier() else f"{mark}({text})"


def _big(box: b.Big) -> str:
    """The limits of a sum over the rows go without saying."""
    body = spell(box.body)
    if box.sign == "∫":
        return f"∫{_script(box.lower, _LOWERED, '_')}{_script(box.upper, _RAISED, '^')} {body}"
    if box.lower not in (None, b.ONE) or (box.upper is not None and spell(box.upper) == "∞"):
        below = b.row(box.variable or b.row(), b.Glyph("=", "mark"), box.lower or b.row())
        return f"{box.sign}_{{{spell(below)}}}{_script(box.upper, _RAISED, '^')} {body}"
    head = box.sign + ("" if box.variable == b.Glyph("i") else _script(box.variable, _LOWERED, "_"))
    if box.sign in ("min", "max") and not is_name(box.body):
        return f"{head}({body})"
    if needs_brackets(box):
        return f"{head}[{body}]"
    is_tight = body[0] in "([" or (len(head) == 1 and isinstance(box.body, b.Scripts))
    return head + ("" if is_tight else " ") + body


def needs_brackets(box: b.Big) -> bool:
    """Whether the body opens with a bracket that would be taken for the whole of it."""
    first = box.body.factors[0] if isinstance(box.body, b.Factors) else box.body
    is_part = isinstance(first, b.Fraction) or (box.sign == "∏" and first != box.body)
    return is_part and spell(box.body)[0] == "("


def _grid(grid: b.Grid) -> str:
    if grid.cases:
        cases = [f"{spell(value)} if {spell(when)}" for value, when in (case.items for case in grid.rows)]
        return "{" + "; ".join(cases).replace(" if otherwise", " otherwise") + "}"
    rows = [", ".join(map(spell, entries.items)) for entries in grid.rows]
    return "[" + ", ".join(rows if len(grid.rows[0].items) == 1 else (f"[{entries}]" for entries in rows)) + "]"
