"""Names that say what a value is, such as log_x_sum."""

from itertools import cycle

from sympy import Basic, Dummy, Expr, Function, MatrixSymbol, Max, Min, Mul, Symbol, fraction

from derive.codegen.names import Names
from derive.codegen.passes.calls import LogRatio
from derive.codegen.short.nodes import At
from derive.expressions import Group, Indicator, Total

LONGEST_NAME = 26
ROW_LETTERS = "zuv"  # for a value along the rows that has no short description


class Hints(Names):
    """Symbols that keep their hints. A back end gives identifiers to those that are left in the end."""

    def __init__(self) -> None:
        super().__init__()
        self.row_letters = cycle(ROW_LETTERS)

    def fresh(self, hint: str) -> Symbol:
        return Dummy(hint, real=True)


def described(value: Basic, otherwise: str = "term") -> str:
    words = _words(value)
    return words if words and "?" not in words and len(words) <= LONGEST_NAME else otherwise


def _words(value: Basic) -> str:
    """With a question mark for what words cannot say."""
    if isinstance(value, Symbol | MatrixSymbol):
        return value.name
    if value.is_number:
        return "one" if value == 1 else "?"
    if isinstance(value, Total):
        return f"{_words(value.term)}_sum"
    if isinstance(value, Indicator):
        return f"{_words(value.args[0])}_is_{value.args[1]}"
    if isinstance(value, Group | At):
        return _words(value.args[0])
    if isinstance(value, Min | Max) and value.args[0].is_number:  # a guard against overflow
        return _words(value.args[-1])
    if isinstance(value, Function):
        name = "log" if isinstance(value, LogRatio) else type(value).__name__.lower()
        return f"{name}_{_words(value.args[0])}"
    return _arithmetic(value) if isinstance(value, Expr) else "?"


def _arithmetic(value: Expr) -> str:
    if value.is_Add and len(value.args) == 2:
        left, right = sorted(value.args, key=lambda term: term.could_extract_minus_sign())
        return f"{_words(left)}_{'minus' if right.could_extract_minus_sign() else 'plus'}_{_words(right)}"
    top, bottom = fraction(value.as_coeff_Mul()[1])
    if bottom != 1:
        return f"{_words(bottom)}_inverse" if top == 1 else f"{_words(top)}_over_{_words(bottom)}"
    if top.is_Pow:
        return _words(top.base) + ("_squared" if top.exp == 2 else "_power")
    if top.is_Mul:
        return "_".join(sorted(map(_words, Mul.make_args(top)), key=len))
    return _words(top) if top != value else "?"
