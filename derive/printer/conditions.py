"""Equations and inequalities, alone or joined."""

import sympy as sp
from sympy import Basic, Expr, S
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from derive.printer.boxes import Box, Fence, Glyph, Row, infix, joined, row
from derive.printer.order import is_subtracted, spelling
from derive.printer.products import Lay

_SIGNS = {"==": "=", "!=": "≠", "<": "<", "<=": "≤", ">": ">", ">=": "≥"}


def condition_box(condition: Basic, lay: Lay) -> Box:
    if isinstance(condition, Relational):
        left, sign, right = _balanced(condition)
        return infix(lay(left), sign, lay(right))
    if isinstance(condition, sp.Contains):
        return infix(lay(condition.args[0]), "∈", Glyph("ℤ" if condition.args[1] is S.Integers else "ℝ", "mark"))
    if isinstance(condition, sp.Not):
        return row(Glyph("not", "infix"), Fence(condition_box(condition.args[0], lay)))
    if isinstance(condition, BooleanAtom):
        return Glyph(str(condition).lower(), "word")
    if chain := as_chain(condition):
        first, second = chain
        start = infix(lay(first.lts), _less(first), lay(first.gts))
        return Row((*start.items, Glyph(_less(second), "infix"), lay(second.gts)))
    parts = [(condition_box(part, lay), isinstance(part, BooleanFunction)) for part in clauses(condition)]
    word = Glyph(type(condition).__name__.lower(), "infix")
    return joined((Fence(box) if is_nested else box for box, is_nested in parts), word)


def clauses(condition: BooleanFunction) -> list[Basic]:
    return sorted(condition.args, key=spelling)


def as_chain(condition: Basic) -> tuple[Relational, Relational] | None:
    """The two halves of a < x < b."""
    if not isinstance(condition, sp.And) or len(condition.args) != 2:
        return None
    if not all(hasattr(half, "lts") for half in condition.args):
        return None
    orders = (condition.args, condition.args[::-1])
    return next(((low, high) for low, high in orders if low.gts == high.lts and not low.gts.is_number), None)


def _less(inequality: Relational) -> str:
    return "≤" if "=" in inequality.rel_op else "<"


def _balanced(relation: Relational) -> tuple[Expr, str, Expr]:
    """A comparison with zero has its number, or else what is subtracted, moved across: ∑xᵢ + α > 1, x̄ > a."""
    if relation.lhs.is_number and not relation.rhs.is_number:
        relation = relation.reversed
    left, right = relation.lhs, relation.rhs
    if right is S.Zero and isinstance(left, sp.Add) and not left.is_Matrix:
        minus = [term for term in left.args if is_subtracted(term)]
        moved = [term for term in minus if term.is_number] or minus
        if len(moved) == 1:
            left, right = sp.Add(*(term for term in left.args if term not in moved)), -moved[0]
        if left.is_number:
            return right, _SIGNS[relation.reversed.rel_op], left
    return left, _SIGNS[relation.rel_op], right
