"""Where a law lives, and what it demands of its arguments."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from sympy import (
    Basic,
    Dummy,
    Eq,
    Expr,
    ImmutableMatrix,
    Max,
    Min,
    Or,
    Piecewise,
    Pow,
    S,
    ceiling,
    false,
    floor,
    lowergamma,
    oo,
    true,
    uppergamma,
)
from sympy.logic.boolalg import Boolean

from derive.domains import BINARY, INTEGERS, NON_NEGATIVE, POSITIVE, PROBABILITY, REALS, Domain, closed
from derive.errors import ModelError
from derive.expressions import Indicator, Numeral
from derive.model import Censored, Law, Mixture, Named, Table, Truncated, Typed

Requirement: TypeAlias = tuple[Basic, Domain] | Boolean
LONGEST_SERIES = 5  # terms that a tail is written out in


def support(law: Law) -> Domain:
    """The values that can be observed. For a vector, those of each entry."""
    match law:
        case Named(family):
            return family.support_at(*law.values)
        case Typed():
            return law.support
        case Table(probabilities):
            return _listing(tuple(probabilities))
        case Truncated():
            return _truncated_support(law)
        case Censored():
            return _censored_support(law)
        case Mixture(_, components):
            return _union([support(component) for component in components])
    return REALS


def restrictions(law: Law, value: Expr) -> tuple[Boolean, ...]:
    """The conditions on an observation that `support` cannot state."""
    match law:
        case Named(family) if family.restricts:
            return tuple(condition for condition in family.restricts(value, *law.values) if condition is not true)
        case Truncated(base):
            return restrictions(base, value)
        case Censored(base):
            return (
                *(_if_exact(law, value, each) for each in restrictions(base, value)),
                *_censored_restrictions(law, value),
            )
        case Mixture(_, components) if support(law) not in (parts := [support(part) for part in components]):
            return () if support(law).outcomes else (Or(*(inside(part, value) for part in parts)),)
    return ()


def inside(domain: Domain, value: Expr) -> Boolean:
    """The condition that a value lies in a domain."""
    if domain.outcomes:
        return Or(*(Eq(value, outcome) for outcome in domain.outcomes))
    condition = Eq(value, floor(value)) if domain.integer else true
    for relation in domain.relations(value):
        condition &= relation.func(*relation.args)
    return condition


def requirements(law: Law) -> tuple[Requirement, ...]:
    """Each argument as it was typed with the domain that it must lie in, then the conditions that join arguments."""
    match law:
        case Named():
            return _named_requirements(law)
        case Typed(support=domain) if domain.integer:
            return tuple((end, INTEGERS) for end in (domain.lower, domain.upper) if end.is_Symbol)
        case Typed(variable, density):  # a name is positive if it, or its reciprocal, is raised to a real power
            raised = (power.base for power in density.atoms(Pow) if not power.exp.is_Integer)
            bases = {name for base in raised for name in (base, 1 / base) if name.is_Symbol}
            return tuple((base, POSITIVE) for base in sorted(bases - variable.free_symbols, key=str))
        case Table(probabilities):
            return tuple((probability, NON_NEGATIVE) for probability in probabilities.values())
        case Truncated(base):
            return (*requirements(base), *_limit_requirements(law))
        case Censored(base, event):
            return requirements(base) if event is None else (*requirements(base), (event, BINARY))
        case Mixture(weights, components):
            inner = (requirement for component in components for requirement in requirements(component))
            return (*((weight, PROBABILITY) for weight in weights), *inner)
    return ()


def declared_mass(law: Named, part: Domain) -> Expr | None:
    """An interval's probability from whichever tail the family declares, so that nothing is needlessly taken from 1."""
    whole, below, above = support(law), law.family.cdf, law.family.survival
    start = part.lower - 1 if whole.integer else part.lower
    from_start, to_end = part.lower == whole.lower, part.upper == whole.upper

    def at_start(tail: Callable[..., Expr], at_end: int) -> Expr:
        """A start that may be the support's open end is kept from the formula, which can be singular there."""
        if from_start:
            return S(at_end)
        may_be_end = isinstance(start, Max) and whole.lower in start.args and not whole.lower_closed
        inner = Max(*(end for end in start.args if end != whole.lower)) if may_be_end else start
        return Piecewise(
            (_tail_at(tail, inner, *law.values), inner > whole.lower if may_be_end else True), (at_end, True)
        )

    if below and not (above and to_end):
        return (1 if to_end else _tail_at(below, part.upper, *law.values)) - at_start(below, 0)
    return above and at_start(above, 1) - (0 if to_end else _tail_at(above, part.upper, *law.values))


def _tail_at(tail: Callable[..., Expr], *arguments: Expr) -> Expr:
    """An incomplete gamma function stays whole unless its shape is a small whole number: other series cancel."""
    held = {each: Dummy(positive=True) for each in arguments if each.is_Rational and each > 0}
    formula, values = tail(*(held.get(each, each) for each in arguments)), {name: each for each, name in held.items()}
    shapes = {node.args[0]: node.args[0].xreplace(values) for node in formula.atoms(lowergamma, uppergamma)}
    kept_whole = {
        shape: Numeral(value)
        for shape, value in shapes.items()
        if shape.has(*values) and value.is_Rational and (value > LONGEST_SERIES or not value.is_Integer)
    }
    return formula.xreplace(values | kept_whole)


def _named_requirements(law: Named) -> tuple[Requirement, ...]:
    pairs = zip(law.family.parameters, law.arguments.items(), strict=True)
    ranges = [
        (entry, parameter.domain_of(keyword))
        for parameter, (keyword, value) in pairs
        for entry in (value if isinstance(value, ImmutableMatrix) else (value,))
    ]
    return (*ranges, *(law.family.requires(*law.values) if law.family.requires else ()))


def _limit_requirements(law: Truncated) -> tuple[Requirement, ...]:
    """A symbolic limit lies within the fixed ends of the base, where the base's tail formula holds."""
    base = support(law.base)
    lower, upper = (end if end.is_number else far for end, far in ((base.lower, -oo), (base.upper, oo)))
    within = closed(lower, upper, integer=base.integer)
    ranges = [(limit, within) for limit in (law.lower, law.upper) if not limit.is_number]
    if law.lower == -oo or law.upper == oo:
        return tuple(ranges)
    return (*ranges, law.lower <= law.upper if base.integer else law.lower < law.upper)


def _listing(outcomes: tuple[Basic, ...]) -> Domain:
    if not all(isinstance(outcome, Expr) for outcome in outcomes):
        return Domain(outcomes=outcomes)
    integer = all(outcome.is_integer for outcome in outcomes)
    return Domain(Min(*outcomes), Max(*outcomes), True, True, integer, outcomes)


def _truncated_support(law: Truncated) -> Domain:
    base = support(law.base)
    lower, upper = law.lower, law.upper
    if base.integer:
        lower, upper = (ceiling(lower) if lower.is_number else lower), (floor(upper) if upper.is_number else upper)
    lower = lower if base.lower.is_number and not lower.is_number else Max(lower, base.lower)
    upper = upper if base.upper.is_number and not upper.is_number else Min(upper, base.upper)
    if (upper - lower).is_negative or (upper == lower and not base.integer):
        raise ModelError("the truncation limits leave none of the distribution's support")
    if base.outcomes:
        return _listing(
            tuple(outcome for outcome in base.outcomes if inside(closed(lower, upper), outcome) is not false)
        )
    lower_closed = base.lower_closed if lower == base.lower else True
    return Domain(lower, upper, lower_closed, base.upper_closed if upper == base.upper else True, base.integer)


def _censored_support(law: Censored) -> Domain:
    """A censored value may lie beyond a moving end of the base's support, on the side that it does not rule out."""
    base = support(law.base)
    if law.upper is not None or law.side == "right":
        if not base.lower.is_number:
            return replace(base, lower=-oo, lower_closed=False)
        if law.upper is not None:
            return replace(base, lower_closed=base.lower != -oo, upper_closed=False)
    elif not base.upper.is_number:
        return replace(base, upper=oo, upper_closed=False)
    return base


def exactness(law: Censored, value: Expr) -> Expr:
    """1 where a value was seen, and 0 where it is censored."""
    return Indicator(law.upper, value) if law.event is None else law.event


def _if_exact(law: Censored, value: Expr, condition: Boolean) -> Boolean:
    """A bracket that ends the support binds only the values that were seen."""
    if not condition.is_Relational or condition.rel_op not in (">", "<"):
        return condition
    is_exact = exactness(law, value)
    return is_exact * (condition.gts - condition.lts - 1) + 1 > 0


def _censored_restrictions(law: Censored, value: Expr) -> tuple[Boolean, ...]:
    base, seen = support(law.base), support(law)
    if law.upper is not None:
        is_apart = seen.lower != base.lower or seen.lower_closed != base.lower_closed
        beyond_start = law.upper > base.lower if seen.lower == base.lower else law.upper >= base.lower
        return (value <= law.upper, beyond_start) if is_apart else (value <= law.upper,)
    if seen.lower != base.lower:
        return (law.event * (value - base.lower) >= 0,)
    return () if seen.upper == base.upper else (law.event * (base.upper - value) >= 0,)


def _union(parts: list[Domain]) -> Domain:
    if all(part.outcomes for part in parts):
        return _listing(tuple(dict.fromkeys(outcome for part in parts for outcome in part.outcomes)))
    lower, upper = Min(*(part.lower for part in parts)), Max(*(part.upper for part in parts))
    return Domain(
        lower,
        upper,
        any(part.lower_closed for part in parts if lower.has(part.lower)),
        any(part.upper_closed for part in parts if upper.has(part.upper)),
        all(part.integer for part in parts),
    )
