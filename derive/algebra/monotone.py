"""Functions that are monotone in one name: undoing them, and following them to the end of a range."""

from collections.abc import Collection
from dataclasses import dataclass

from sympy import Add, Basic, Dummy, Expr, Pow, S, atan, exp, log, oo, tan
from sympy.core.relational import Relational

from derive.algebra.facts import Facts
from derive.algebra.rational import distribute
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Logistic, Phi, PhiInverse

LARGEST_EXPONENT = 700  # past it no double is large enough, and SymPy cannot compare a tower of exponentials
INVERSES = {exp: log, log: exp, Logistic: lambda p: log(p / (1 - p)), Phi: PhiInverse, atan: tan}


@dataclass(frozen=True)
class Bound:
    """name ≥ value if `side` is −1 (a lower bound), and name ≤ value if it is +1; strictly unless `closed`."""

    side: int
    value: Expr
    closed: bool


def linear_in(expression: Expr, name: Basic) -> tuple[Expr, Expr] | None:
    """The slope and the intercept, if the expression is a straight line in the name."""
    if not expression.has(name):
        return S.Zero, expression
    if expression == name:
        return S.One, S.Zero
    if expression.is_Add:
        lines = [linear_in(term, name) for term in expression.args]
        found = [line for line in lines if line]
        return (Add(*(a for a, _ in found)), Add(*(b for _, b in found))) if len(found) == len(lines) else None
    inner, scale = split_factors(expression, lambda factor: factor.has(name))
    line = linear_in(inner, name) if scale != 1 else None
    return line and (scale * line[0], scale * line[1])


def undo(function: Expr, value: Expr, name: Basic, facts: Facts, attained: bool = False) -> tuple[Expr, int] | None:
    """Solve function(name) = value, and give +1 if the function rises or −1 if it falls.

    Unless the value is known to be `attained`, the facts must show that it lies in each function's range.
    """
    direction = 1
    while function != name:
        peeled = _peel(function, value, name, facts)
        if peeled is None or not (attained or _in_range(function, value, facts)):
            return None
        function, value, derivative = peeled
        if facts.is_negative(derivative):
            direction = -direction
        elif not facts.is_positive(derivative):
            return None
    return facts.tidy(value), direction


def solved_for(function: Expr, value: Expr, name: Basic, facts: Facts) -> Expr | None:
    """Solve function(name) = value, for a function that is known to be monotone and to take the value."""
    while function != name:
        if (peeled := _peel(function, value, name, facts)) is None:
            return None
        function, value, _ = peeled
    return value


def _peel(function: Expr, value: Expr, name: Basic, facts: Facts) -> tuple[Expr, Expr, Expr] | None:
    """The inner function, its value, and something with the sign of the outer function's slope."""
    if line := linear_in(function, name):
        return (
            name,
            distribute((value - line[1]) / line[0]) if line[0].is_number else (value - line[1]) / line[0],
            line[0],
        )
    moving = [part for part in function.args if part.has(name)]
    if len(moving) != 1:
        return None
    inner = moving[0]
    if function.is_Add:
        return inner, value - (function - inner), S.One
    if function.is_Mul:
        multiple = split_factors(function, lambda factor: factor.has(name))[1]
        return inner, value / multiple, multiple
    if function.is_Pow and inner == function.base:
        return (inner, value ** (1 / function.exp), function.exp) if facts.is_nonnegative(inner) else None
    if function.is_Pow:
        return inner, log(value) / log(function.base), function.base - 1
    if isinstance(function, log) and value.is_number and value > LARGEST_EXPONENT:
        return None
    return (inner, INVERSES[type(function)](value), S.One) if type(function) in INVERSES else None


def _in_range(function: Expr, value: Expr, facts: Facts) -> bool:
    if function.is_Pow and function.exp.is_positive and function.exp.is_number:
        return facts.is_nonnegative(value)
    if function.is_Pow or isinstance(function, exp):
        return facts.is_positive(value)
    return not isinstance(function, Logistic | Phi) or facts.is_positive(value * (1 - value))


def slack(relation: Relational) -> tuple[Expr, bool]:
    """An inequality as the expression that it keeps non-negative, and whether that may be zero."""
    return relation.gts - relation.lts, relation.rel_op in (">=", "<=")


def isolate(relation: Basic, name: Basic, facts: Facts) -> Bound | None:
    """The inequality as a bound on one name."""
    if not isinstance(relation, Relational) or relation.rel_op in ("==", "!="):
        return None
    difference, closed = slack(relation)
    solved = undo(difference, S.Zero, name, facts)
    return solved and Bound(-solved[1], solved[0], closed)


def value_at(function: Expr, name: Basic, end: Expr, facts: Facts) -> Expr:
    """A monotone function's limit at an end. Signed stand-ins let SymPy see that 0ᵏ = 0 and ∞/β = ∞."""
    if function == name:
        return end
    stand_ins = {}
    for other in sorted(function.free_symbols - {name}, key=str):
        if facts.is_positive(other):
            stand_ins[other] = Dummy(positive=True)
        elif facts.is_negative(other):
            stand_ins[other] = Dummy(negative=True)
    poles = (each for each in function.atoms(Pow) if each.exp.is_negative and each.base.xreplace({name: end}) == 0)
    infinities = {each: -oo if facts.is_negative(each) else oo for each in poles}  # SymPy's 1/0 has no sign
    limit = function.xreplace({**stand_ins, **infinities, name: end.xreplace(stand_ins)})
    return limit.xreplace({stand_in: other for other, stand_in in stand_ins.items()})


def is_affine(expression: Expr, parameters: Collection[Basic]) -> bool:
    """Whether it is a constant plus multiples of the parameters."""
    lines = (linear_in(distribute(expression), name) for name in parameters)
    return all(line is not None and not depends_on(line[0], parameters) for line in lines)
