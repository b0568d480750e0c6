"""Formulas as a lecturer writes them. Order and brackets are decided once, then spelt in each notation.

Anything can be printed: an expression, condition, number, `Domain`, law, `Statement`, `Line`, one of the records
exported here, or a tuple of them. `data` names the columns that a posterior is conditioned on.
"""

from derive.printer import boxes, mml, tex, typ, unicode
from derive.printer.blocks import displays
from derive.printer.layout import Layout
from derive.printer.notation import Observed
from derive.printer.statements import (
    Applied,
    Conditioned,
    Given,
    InNotation,
    InOrder,
    PlusOrMinus,
    Substituted,
    Tending,
    Within,
    box_of,
)

__all__ = [
    "Applied",
    "Conditioned",
    "Given",
    "InNotation",
    "InOrder",
    "Observed",
    "PlusOrMinus",
    "Substituted",
    "Tending",
    "Within",
    "displays",
    "function_signs",
    "latex",
    "mathml",
    "text",
    "typst",
]


def text(thing: object, data: Observed = ("x",)) -> str:
    return unicode.spell(box_of(thing, Layout(data))).strip()


def latex(thing: object, data: Observed = ("x",)) -> str:
    return tex.spell(box_of(thing, Layout(data))).strip()


def mathml(thing: object, data: Observed = ("x",)) -> str:
    """What goes inside a <math> element."""
    return mml.spell(box_of(thing, Layout(data)))


def typst(thing: object, data: Observed = ("x",)) -> str:
    return typ.spell(box_of(thing, Layout(data)))


def function_signs(thing: object) -> list[str]:
    """The functions that appear in print, in reading order: log, Γ, ψ′."""
    return [
        unicode.spell(part.function) for part in boxes.parts(box_of(thing, Layout())) if isinstance(part, boxes.Call)
    ]
