"""The size of an objective's terms. Its rounding error is in proportion to that, however nearly they cancel."""

from collections.abc import Collection

from sympy import Abs, Add, Basic, Expr, Mul

from derive.algebra.totals import depends_on, split_factors
from derive.codegen.passes.polish import Excess
from derive.expressions import Total


def sized_terms(objective: Expr, names: Collection[Basic]) -> dict[Expr, Expr]:
    """Each function of the parameters or sum over the rows, with the size of the constant that multiplies it."""
    sizes: dict[Expr, Expr] = {}
    for term in Add.make_args(objective):
        function, weight = split_factors(term, lambda factor: depends_on(factor, names) or factor.has(Total))
        sizes[function] = sizes.get(function, 0) + _size(weight)
    return sizes


def _size(value: Expr) -> Expr:
    """What it would be if no term cancelled another. A difference of given numbers loses nothing."""
    if value.is_Add or (isinstance(value, Excess) and not all(part.is_Atom for part in value.args)):
        return Add(*map(_size, value.args))
    return Mul(*map(_size, value.args)) if value.is_Mul else Abs(value)
