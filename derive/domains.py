"""The values that a parameter, constant or observation may take."""

from dataclasses import dataclass, replace

from sympy import Basic, Expr, Ge, Gt, Le, Lt, S, oo
from sympy.core.relational import Relational


@dataclass(frozen=True)
class Domain:
    """An interval of reals or integers, whose ends may be expressions, or else the listed `outcomes`."""

    lower: Expr = -oo
    upper: Expr = oo
    lower_closed: bool = False
    upper_closed: bool = False
    integer: bool = False
    outcomes: tuple[Basic, ...] = ()

    @property
    def discrete(self) -> bool:
        return self.integer or bool(self.outcomes)

    @property
    def is_bounded(self) -> bool:
        return bool(self.outcomes) or not (self.lower.is_infinite or self.upper.is_infinite)

    @property
    def interior(self) -> "Domain":
        return self if self.discrete else replace(self, lower_closed=False, upper_closed=False)

    def relations(self, value: Expr) -> tuple[Relational, ...]:
        """The inequalities that keep `value` between the finite ends, left unevaluated."""
        above = (Ge if self.lower_closed else Gt)(value, self.lower, evaluate=False)
        below = (Le if self.upper_closed else Lt)(value, self.upper, evaluate=False)
        return tuple(relation for relation in (above, below) if relation.rhs not in (oo, -oo))


def closed(lower: Expr, upper: Expr, *, integer: bool = False) -> Domain:
    """The interval that holds each of its finite ends."""
    return Domain(S(lower), S(upper), lower != -oo, upper != oo, integer)


REALS = Domain()
POSITIVE = Domain(lower=S.Zero)
NON_NEGATIVE = closed(0, oo)
PROBABILITY = closed(0, 1)
OPEN_UNIT = Domain(S.Zero, S.One)
INTEGERS = Domain(integer=True)
COUNTS = closed(0, oo, integer=True)
POSITIVE_INTEGERS = closed(1, oo, integer=True)
BINARY = closed(0, 1, integer=True)
