"""A law in a book's notation: N(μ, σ²), a mixture as a sum, and a typed density as its formula."""

from collections.abc import Callable

from sympy import Basic, MatrixBase, S, log

from derive import model
from derive.domains import closed
from derive.expressions import Entry, Quantity
from derive.printer.boxes import (
    Box,
    Fence,
    Glyph,
    Root,
    Scripts,
    Terms,
    call,
    infix,
    joined,
    multiplied,
    operand,
    row,
)

Lay = Callable[[object], Box]


def shown_arguments(law: model.Named) -> dict[str, Basic]:
    """By keyword. A spread is always the variance, and a known argument that has its default is left out."""
    shown = {}
    for parameter, value, (keyword, typed) in zip(
        law.family.parameters, law.values, law.arguments.items(), strict=True
    ):
        if parameter.ambiguous or parameter.rank == 2:
            shown[parameter.meaning or parameter.keyword] = value
        elif not (parameter.known and parameter.default is not None and typed.is_number):
            shown[parameter.meaning if parameter.meaning and keyword == parameter.keyword else keyword] = typed
    return shown


def shown_subject(statement: model.Statement) -> Basic:
    """What follows the law that is named: the variable, each of its entries, or its logarithm."""
    subject, law = statement.subject, statement.law
    if isinstance(law, model.Named) and law.family.entry:
        return Entry(subject, law.family.entry[1])
    return log(subject) if isinstance(law, model.Named) and law.family.logarithmic else subject


def statement_box(statement: model.Statement, lay: Lay) -> Box:
    subject, law = shown_subject(statement), statement.law
    match law:
        case model.Flat() | model.Jeffreys():
            root = Root(lay(Quantity("fisher", subject)))
            return infix(lay(Quantity("prior", subject)), "∝", lay(S.One) if isinstance(law, model.Flat) else root)
        case model.Table(probabilities):
            events = {at: call(Glyph("P"), infix(lay(subject), "=", lay(at))) for at in probabilities}
            return joined(infix(events[at], "=", lay(chance)) for at, chance in probabilities.items())
    return infix(lay(subject), "∼", law_box(law, lay))


def law_box(law: model.Law, lay: Lay) -> Box:
    match law:
        case model.Named():
            return call(_name(law), *_arguments(law, lay))
        case model.Truncated(model.Named() as base, lower, upper):
            return call(Scripts(_name(base), lay(closed(lower, upper))), *_arguments(base, lay))
        case model.Truncated(base, lower, upper):
            return Scripts(Fence(law_box(base, lay)), lay(closed(lower, upper)))
        case model.Censored(base):
            return law_box(base, lay)
        case model.Mixture(weights, components):
            parts = (operand(law_box(each, lay)) for each in components)
            return Terms(
                tuple((False, multiplied([lay(each), part])) for each, part in zip(weights, parts, strict=True))
            )
        case model.Typed(variable, density, support):
            return Fence(row(lay(density), Glyph(",", "mark"), infix(lay(variable), "∈", lay(support))), "[", "]")
        case model.Table(probabilities):
            return Fence(joined(infix(lay(at), "↦", lay(chance)) for at, chance in probabilities.items()), "{", "}")
    return lay(S.One)


def _name(law: model.Named) -> Box:
    letter, _, power = law.family.notation.partition("^")
    name = Glyph(letter) if letter else Glyph(law.family.name, "word")
    return Scripts(name, above=Glyph(power, "number")) if power else name


def _arguments(law: model.Named, lay: Lay) -> list[Box]:
    """A list has brackets of its own unless it is the only argument."""
    values = shown_arguments(law).values()
    boxes = [(joined(map(lay, each)), True) if _is_list(each) else (lay(each), False) for each in values]
    return [Fence(box) if is_list and boxes[1:] else box for box, is_list in boxes]


def _is_list(value: Basic) -> bool:
    return isinstance(value, MatrixBase) and value.cols == 1
