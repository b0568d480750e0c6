"""Kinks rounded off, and constraints as barriers, so that Newton's method can follow a maximum into a corner."""

from collections.abc import Iterable, Mapping
from functools import partial, reduce

from sympy import Abs, Basic, Expr, Float, Max, Min, Mul, Piecewise, S, Sum, Symbol, log, oo, sqrt
from sympy.logic.boolalg import Boolean

from derive.algebra.totals import depends_on, split_factors
from derive.codegen.passes.calls import WherePositive
from derive.expressions import Group, Mean, Statistic, ungroup, varies
from derive.solver.pose.region import is_inequality

NO_RATE = Float(1e-30)  # keeps the width of a row whose data are 0 from vanishing


def rounded(node: Basic, widths: Mapping[Symbol, Symbol], size: Symbol | None = None) -> Basic:
    """Each |u| as √(u² + w²), and min and max likewise."""
    if not depends_on(node, widths) or not node.has(Abs, Min, Max):
        return node
    if isinstance(node, Sum):  # its limits stay whole
        return Sum(rounded(node.function, widths, size), *node.limits)
    parts = [rounded(part, widths, node.size if isinstance(node, Statistic) else size) for part in node.args]
    if isinstance(node, Abs):
        inner, width = parts[0], _width(parts[0], widths, size)
        return width * sqrt(1 + Group(Group(inner) / width) ** 2) if width != 0 else Abs(inner)
    if isinstance(node, Min | Max):
        return reduce(partial(_rounded_extreme, 1 if isinstance(node, Max) else -1, widths, size), parts)
    return node.func(*parts)


def _rounded_extreme(side: int, widths: Mapping[Symbol, Symbol], size: Symbol | None, a: Expr, b: Expr) -> Expr:
    """(a + b ± √((a − b)² + w²))/2, as the extreme itself and a small rest, so that the other one cannot swamp it."""
    lead, width = Group(side * (a - b)), _width(a - b, widths, size)
    if width == 0:
        return WherePositive(lead, a, b)
    gap = Group(WherePositive(lead, lead, -lead) / width)
    return WherePositive(lead, a, b) + side * width / Group(gap + sqrt(1 + gap**2)) / 2


def _width(inner: Expr, widths: Mapping[Symbol, Symbol], size: Symbol | None) -> Expr:
    """How much u changes when each name changes by its width: in an average row, if it is inside a sum."""
    width = S.Zero
    for name, own in widths.items():
        rows, rest = split_factors(ungroup(inner).diff(name), varies)
        data = Mul(*(part for part in Mul.make_args(rows) if not depends_on(part, widths)))
        rate = S.One if rest.has(*widths.values()) else Abs(rest)
        if varies(data):
            rate *= Abs(data) + NO_RATE if size is None else Mean(Abs(data), size)
        width += own * rate
    return Group(width) if width != 0 else width


def slacks_of(constraints: Iterable[Boolean]) -> dict[Expr, bool]:
    """What each inequality keeps positive, and whether that may reach 0."""
    return {each.gts - each.lts: "=" in each.rel_op for each in constraints if is_inequality(each)}


def barrier(slack: Expr) -> Expr:
    """A row whose slack is infinite, as one with no upper limit, has none."""
    return WherePositive(slack, WherePositive(1 / Group(slack), log(slack), 0), 0)


def wall(condition: Boolean) -> Expr:
    """−∞ where the condition fails."""
    return Piecewise((0, condition), (-oo, True))
