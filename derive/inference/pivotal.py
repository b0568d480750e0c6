"""A pivotal quantity: a function of the data and of what is estimated, whose law holds no parameter."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from sympy import Basic, Expr, log, sqrt

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import undo
from derive.algebra.rational import cancel, distribute
from derive.algebra.shapes import gather, length
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Entry, Group, symbol
from derive.inference.references import NORMAL, Reference
from derive.integrals.terms import exp_of, isolate
from derive.solution import Step

VALUE, PIVOT = symbol("the value"), symbol("the pivot")  # no model can have these names


@dataclass(frozen=True)
class Pivot:
    """`quantity` has `law` when `VALUE` is the true value of `subject`, and is monotone in `VALUE`.

    `fitted` is the same with its statistics written in the estimates. For the null that the subject is `VALUE`,
    `log_ratio` is log Λ as a function of `PIVOT`.
    """

    subject: Expr
    quantity: Expr
    fitted: Expr
    law: Reference
    log_ratio: Expr
    facts: Facts
    steps: tuple[Step, ...] = ()

    def solved(self, quantity: Expr) -> tuple[Expr, int]:
        """The subject as a function of `PIVOT`, and whether that rises or falls."""
        found = undo(quantity, PIVOT, VALUE, self.facts, attained=True)
        assert found
        (value, way), is_product = found, self.facts.is_positive(found[0])
        opened = exp_of(log_of(value, self.facts)) if is_product else distribute(value)
        return _right_way_up(min(opened, value, gather(opened, [PIVOT]), key=length)), way

    @cached_property
    def fitted_inverse(self) -> tuple[Expr, int]:
        return self.solved(self.fitted)


def _right_way_up(value: Expr) -> Expr:
    """√(b/a), and not 1/√(a/b)."""
    base, exponent = value.as_base_exp()
    return (1 / base) ** -exponent if exponent.is_negative and base.as_numer_denom()[1] != 1 else value


def outer_and_core(function: Expr, names: Collection[Basic]) -> tuple[Expr, Expr]:
    """The function as outer(core), with `VALUE` for the core: its one parameter, or where its parameters meet."""
    if len(held := function.free_symbols & {*names}) == 1 and not function.has(Entry):
        return function.xreplace({(core := held.pop()): VALUE}), core
    moving = [part for part in function.args if depends_on(part, names)]
    if isinstance(function, Entry) or len(moving) != 1:
        return VALUE, function
    outer, core = outer_and_core(moving[0], names)
    return function.xreplace({moving[0]: outer}), core


def direction_of(outer: Expr, facts: Facts) -> int | None:
    """+1 if a function of `VALUE` rises throughout, −1 if it falls, and None if neither was shown."""
    if solved := undo(outer, PIVOT, VALUE, facts, attained=True):
        return solved[1]
    divisors = [node.base for node in outer.atoms(Expr) if node.is_Pow and node.has(VALUE) and not node.exp.is_positive]
    if not all(facts.is_positive(each) or facts.is_negative(each) for each in divisors):
        return None
    slope = cancel(outer.diff(VALUE))
    return 1 if facts.is_positive(slope) else -1 if facts.is_negative(slope) else None


def value_where(outer: Expr, level: Expr, facts: Facts) -> Expr | None:
    """The `VALUE` at which a monotone function has this level."""
    solved = undo(outer, level, VALUE, facts, attained=True)
    return solved[0] if solved else isolate(outer, level, VALUE)


def studentised(subject: Expr, estimate: Expr, error: Expr, counts: tuple[Expr, Expr] | None) -> Pivot:
    """`counts` are the size and the residual degrees of freedom, where the variance is estimated.

    Holding the contrast fixed raises the least sum of squares by the factor 1 + Q²/freedom.
    """
    quantity, facts = (estimate - VALUE) / Group(error), Facts({}, [Group(error) > 0])
    if counts is None:
        return Pivot(subject, quantity, quantity, NORMAL, -(PIVOT**2) / 2, facts)
    size, freedom = counts
    return Pivot(
        subject, quantity, quantity, Reference("t", (freedom,)), -size / 2 * log(1 + PIVOT**2 / freedom), facts
    )


def root(variance: Expr, facts: Facts) -> Expr:
    """σ/√n, and not √(σ²/n)."""
    squares, rest = split_factors(variance, lambda factor: factor.as_base_exp()[1].is_even or sqrt(factor).is_Rational)
    top, bottom = split_factors(rest, lambda factor: not factor.as_base_exp()[1].is_negative)
    return facts.tidy(sqrt(squares)) * (1 / sqrt(1 / bottom) if top == 1 else sqrt(Group(rest)))
