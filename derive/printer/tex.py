"""Boxes as LaTeX that pdflatex, KaTeX and MathJax all accept."""

import re
import unicodedata
from itertools import pairwise

from derive.printer import boxes as b
from derive.printer.boxes import Box
from derive.printer.names import GREEK

_COMMANDS = {letter: "\\" + name for name, letter in GREEK.items()} | {
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "∝": r"\propto",
    "→": r"\to",
    "↦": r"\mapsto",
    "←": r"\leftarrow",
    "∼": r"\sim",
    "∈": r"\in",
    "∣": r"\mid",
    "·": r"\cdot",
    "±": r"\pm",
    "×": r"\times",
    "⊙": r"\odot",
    "−": "-",
    "∞": r"\infty",
    "…": r"\ldots",
    "⊤": r"\top",
    "∂": r"\partial",
    "∇": r"\nabla",
    "′": "'",
    "′′": "''",
    "ℝ": r"\mathbb{R}",
    "ℤ": r"\mathbb{Z}",
    "𝟙": r"\mathbf{1}",
    "∑": r"\sum",
    "∏": r"\prod",
    "∫": r"\int",
    "{": r"\lbrace",
    "}": r"\rbrace",
    "‖": r"\Vert",
    "⌊": r"\lfloor",
    "⌋": r"\rfloor",
    "⌈": r"\lceil",
    "⌉": r"\rceil",
    " ": r"\,",
    ",": ", ",
    ";": "; ",
    ":": r"\colon ",
    b.INDEX_COMMA.text: ",",
}
_OPERATORS = {"log", "exp", "sin", "cos", "tan", "arctan", "arcsin", "arccos", "tanh", "min", "max", "det"}
_ESCAPES = {letter: "\\" + letter for letter in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def spell(box: Box) -> str:
    match box:
        case b.Glyph():
            return _glyph(box)
        case b.Row(items):
            return _adjoined(*map(spell, items))
        case b.Terms(terms):
            return b.signed(terms, spell, "-")
        case b.Factors(factors):
            return _product(factors)
        case b.Fraction(top, bottom) if b.is_stacked(box):
            return f"\\frac{{\\displaystyle {spell(top)}}}{{\\displaystyle {spell(bottom)}}}"
        case b.Fraction(top, bottom) | b.Choose(top, bottom):
            return ("\\frac" if isinstance(box, b.Fraction) else "\\binom") + f"{{{spell(top)}}}{{{spell(bottom)}}}"
        case b.Scripts(base, below, above):
            return spell(base) + _script("_", below) + _script("^", above)
        case b.Accent(base, mark):
            wide = "overline" if mark == "bar" else "wide" + mark
            return f"\\{mark if isinstance(base, b.Glyph) and len(base.text) == 1 else wide}{{{spell(base)}}}"
        case b.Root(body):
            return f"\\sqrt{{{spell(body)}}}"
        case b.Fence():
            return _fence(box)
        case b.Call(function, argument):
            return _adjoined(spell(function), "" if isinstance(argument, b.Fence) else " ", spell(argument))
        case b.Big(sign, body, index, lower, upper):
            below = b.row(index, b.Glyph("=", "mark"), lower) if index and lower else index or lower
            limits = _script("_", below).replace("{=}", "=") + _script("^", upper)
            return f"{_COMMANDS.get(sign) or _glyph(b.Glyph(sign, 'word'))}{limits} {spell(body)}"
    shape = "cases" if box.cases else "pmatrix"
    rows = r" \\ ".join(" & ".join(map(spell, entries.items)) for entries in box.rows)
    return f"\\begin{{{shape}}} {rows} \\end{{{shape}}}"


def escape(text: str) -> str:
    """Text that stays text, in prose or inside \\text."""
    return "".join(_ESCAPES.get(letter) or _prose_letter(letter) for letter in text)


def _prose_letter(letter: str) -> str:
    if letter.isascii():
        return letter if letter.isprintable() else " "
    if shift := re.match("<(super|sub)>", unicodedata.decomposition(letter)):
        return f"\\text{shift[1]}script{{{escape(unicodedata.normalize('NFKC', letter))}}}"
    return f"${_COMMANDS[letter]}$" if letter in _COMMANDS else letter


def _glyph(glyph: b.Glyph) -> str:
    text, style = glyph
    if style == "label":
        return f"\\text{{{escape(text)}}}"
    if style == "infix":
        return f" \\text{{ {text} }} " if text.isalpha() else f" {_COMMANDS.get(text, text)} "
    if style == "bracket":
        return ("\\Bigl" if text in "([" else "\\Bigr") + text
    if style in ("mark", "number"):
        return "{=}" if text == "=" else _COMMANDS.get(text, text)
    if style == "word" and text in _OPERATORS:
        return "\\" + text
    if text in _COMMANDS:
        font = {"array": "boldsymbol", "word": "mathrm"}.get(style)
        return f"\\{font}{{{_COMMANDS[text]}}}" if font else _COMMANDS[text]
    if not re.fullmatch("[A-Za-z0-9]+", text) or text == "const":
        return f"\\text{{{escape(text)}}}"
    font = {"array": "mathbf", "word": "mathrm"}.get(style, "mathit" if len(text) > 1 else "")
    return f"\\{font}{{{text}}}" if font else text


def _adjoined(*pieces: str) -> str:
    """A command must not run into the letters after it."""
    text = ""
    for piece in pieces:
        text += " " + piece if piece[:1].isalnum() and re.search(r"\\[A-Za-z]+$", text) else piece
    return text


def _product(factors: tuple[Box, ...]) -> str:
    pieces = [spell(factor).strip() for factor in factors]
    words = [piece.startswith((r"\mathit", r"\text", r"\mathrm", r"\overline")) for piece in pieces]
    gaps = (r"\," if one or other else " " for one, other in pairwise(words))
    return pieces[0] + "".join(gap + piece for gap, piece in zip(gaps, pieces[1:], strict=True))


def _script(sign: str, script: Box | None) -> str:
    if script is None:
        return ""
    text = spell(b.flattened(script))
    return sign + (text if len(text) == 1 else f"{{{text}}}")


def _fence(fence: b.Fence) -> str:
    left, right = (_COMMANDS.get(side, side) for side in (fence.left, fence.right))
    if b.holds(fence.body, b.Fraction, b.Big, b.Choose, b.Grid):
        left, right = "\\left" + left, "\\right" + right
    elif fence.left in "|‖":
        left, right = (r"\lvert", r"\rvert") if left == "|" else (r"\lVert", r"\rVert")
    return _adjoined(left, spell(fence.body), right)
