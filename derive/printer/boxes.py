"""A formula once its order and brackets are decided, and before it is spelt."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple


class Glyph(NamedTuple):
    """A `name` is a variable and a `word` is upright. An `infix` has space on both sides, a `mark` has none."""

    text: str
    style: Literal["name", "array", "number", "word", "label", "infix", "mark", "bracket"] = "name"


class Row(NamedTuple):
    items: tuple[Box, ...]


class Terms(NamedTuple):
    """A sum, each term with whether it is subtracted."""

    terms: tuple[tuple[bool, Box], ...]


class Factors(NamedTuple):
    factors: tuple[Box, ...]


class Fraction(NamedTuple):
    top: Box
    bottom: Box


class Choose(NamedTuple):
    top: Box
    bottom: Box


class Scripts(NamedTuple):
    base: Box
    below: Box | None = None
    above: Box | None = None


class Accent(NamedTuple):
    base: Box
    mark: str  # hat, bar or tilde


class Root(NamedTuple):
    body: Box


class Fence(NamedTuple):
    body: Box
    left: str = "("
    right: str = ")"


class Call(NamedTuple):
    """A function and its argument, which is a `Fence` or, as in log p, bare."""

    function: Box
    argument: Box


class Big(NamedTuple):
    """∑, ∏, ∫, min or max over `body`, which runs to the end of the term."""

    sign: str
    body: Box
    variable: Box | None = None
    lower: Box | None = None
    upper: Box | None = None


class Grid(NamedTuple):
    """A matrix, or values beside the conditions under which they hold."""

    rows: tuple[Row, ...]
    cases: bool = False


Box = Glyph | Row | Terms | Factors | Fraction | Choose | Scripts | Accent | Root | Fence | Call | Big | Grid

COMMA = Glyph(",", "mark")
INDEX_COMMA = Glyph("\N{INVISIBLE SEPARATOR}", "mark")
DOTS = Glyph("…", "mark")
ONE = Glyph("1", "number")
SPACE = Glyph(" ", "mark")
TIMES = Glyph("·", "infix")
TRANSPOSE = Glyph("⊤", "mark")


def row(*items: Box) -> Row:
    return Row(items)


def infix(left: Box, sign: str, right: Box) -> Row:
    return row(left, Glyph(sign, "infix"), right)


def joined(items: Iterable[Box], separator: Box = COMMA) -> Box:
    spaced = [box for item in items for box in (separator, item)][1:]
    return spaced[0] if len(spaced) == 1 else Row(tuple(spaced))


def call(function: str | Box, *arguments: Box) -> Call:
    return Call(Glyph(function, "word") if isinstance(function, str) else function, Fence(joined(arguments)))


def parts(box: tuple) -> Iterator[tuple]:
    """The box and all that is inside it."""
    yield box
    for field in box:
        if isinstance(field, tuple):
            yield from parts(field)


def holds(box: Box, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in parts(box))


def is_unit(box: Box) -> bool:
    """Whether the box can take an exponent or a factorial sign without brackets."""
    if isinstance(box, Scripts):
        return box.above is None
    if isinstance(box, Call):
        return (
            isinstance(box.argument, Fence)
            and isinstance(box.function, Glyph)
            and box.function.text not in ("log", "exp")
        )
    return isinstance(box, Glyph | Accent | Fence | Choose | Grid)


def is_open(box: Box) -> bool:
    """Whether a factor written after the box would be read as a part of it."""
    if isinstance(box, Factors):
        return is_open(box.factors[-1])
    if isinstance(box, Row):
        return SPACE in box.items  # a derivative, before what it acts on
    return isinstance(box, Big) or (isinstance(box, Call) and not isinstance(box.argument, Fence))


def is_stacked(fraction: Fraction) -> bool:
    """Whether it has fractions both above and below its bar, which are then set at full size."""
    return not holds(fraction, Big) and all(holds(side, Fraction) for side in fraction)


def starts_with_digit(box: Box) -> bool:
    if isinstance(box, Scripts):
        return starts_with_digit(box.base)
    if isinstance(box, Factors | Row):
        return starts_with_digit(box[0][0])
    if isinstance(box, Call):
        return starts_with_digit(box[0])
    return isinstance(box, Glyph) and (box.style == "number" or box.text.isdigit())  # bold ones and indicators too


def bracketed(box: Box) -> Fence:
    """Round brackets, or square ones around a sum that has round ones of its own."""
    nested = isinstance(box, Terms) and any(isinstance(part, Fence) and part.left == "(" for part in parts(box))
    return Fence(box, "[", "]") if nested else Fence(box)


def operand(box: Box) -> Box:
    return bracketed(box) if isinstance(box, Terms) else box


def raised(base: Box, exponent: Box) -> Scripts:
    if isinstance(base, Scripts) and base.above is None:
        return base._replace(above=exponent)
    return Scripts(base if is_unit(base) else Fence(base), above=exponent)


def lowered(base: Box, index: Box) -> Scripts:
    if isinstance(base, Scripts) and base.above is None and base.below is not None:
        is_pair = all(isinstance(box, Glyph) and box.text in "ijklm" for box in (base.below, index))
        return base._replace(below=row(base.below, index) if is_pair else row(base.below, INDEX_COMMA, index))
    return Scripts(base if is_unit(base) else Fence(base), index)


def accented(box: Box, mark: str) -> Box:
    """The accent sits on the letter, clear of its scripts."""
    return box._replace(base=accented(box.base, mark)) if isinstance(box, Scripts) else Accent(box, mark)


def _ends_before(box: Box, following: Box) -> bool:
    """As in log a log b, and in the product of two samples' likelihoods."""
    if isinstance(box, Big) and isinstance(following, Big):
        return box.sign == following.sign == "∏" and not is_open(box.body)
    return isinstance(box, Call) and isinstance(following, Call)


def multiplied(factors: Iterable[Box]) -> Box:
    """Factors side by side, each bracketed only where it would be misread."""
    boxes = [part for box in factors for part in (box.factors if isinstance(box, Factors) else (box,))]
    boxes = [box for box in boxes if box != TIMES]
    if len(boxes) < 2:
        return boxes[0] if boxes else ONE
    shown: list[Box] = []
    for box, following in zip(boxes, [*boxes[1:], None], strict=True):
        swallows = following is not None and is_open(box) and not _ends_before(box, following)
        is_number = isinstance(box, Fraction) and starts_with_digit(box.top)
        if shown and (starts_with_digit(box) or is_number):
            shown.append(TIMES)
        shown.append(bracketed(box) if isinstance(box, Terms) or swallows else box)
    return Factors(tuple(shown))


def signed(terms: Iterable[tuple[bool, Box]], spell: Callable[[Box], str], minus: str) -> str:
    """A sum in any spelling."""
    (is_negative, first), *rest = terms
    tail = "".join(f" {minus if subtracted else '+'} {spell(term)}" for subtracted, term in rest)
    return minus * is_negative + spell(first) + tail


def flattened(script: Box) -> Box:
    """A fraction in an exponent is written with a slash, to stay legible."""
    if isinstance(script, Terms):
        return Terms(tuple((minus, flattened(term)) for minus, term in script.terms))
    if not isinstance(script, Fraction) or holds(script, Big, Call):
        return script
    top = Fence(script.top) if isinstance(script.top, Terms | Fraction) else script.top
    bottom = Fence(script.bottom) if isinstance(script.bottom, Terms | Factors | Fraction) else script.bottom
    return row(top, Glyph("/", "mark"), bottom)
