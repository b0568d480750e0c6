"""Probabilities, quantiles and means of a law, as expressions in its parameters that hold for any argument."""

from collections.abc import Callable
from dataclasses import replace

from sympy import Add, And, Dummy, Expr, Piecewise, S, floor, oo

from derive.algebra.facts import Facts
from derive.algebra.monotone import solved_for
from derive.domains import OPEN_UNIT, REALS, Domain
from derive.expressions import Label, Quantile
from derive.integrals.densities import cdf, density, mass, survival
from derive.integrals.expectations import at_outcome, expectation, one_turn
from derive.integrals.rules import unevaluated
from derive.integrals.supports import inside, restrictions, support
from derive.model import Law, Mixture, Named


def tail(law: Law, value: Expr, facts: Facts, is_upper: bool = False) -> Expr:
    """P(X ≤ value), or P(X > value)."""
    if isinstance(law, Mixture):
        return _weighted(law, lambda part: tail(part, value, facts, is_upper))
    domain, point = one_turn(law), Dummy(real=True)
    if domain.outcomes:
        sides = {at: at > value if is_upper else at <= value for at in domain.outcomes}
        return Add(*(Piecewise((exactly(law, at, facts), is_in), (0, True)) for at, is_in in sides.items()))
    if domain == support(law):
        within = (survival if is_upper else cdf)(law, point, facts)
    else:
        within = mass(law, replace(domain, lower=point) if is_upper else replace(domain, upper=point), facts)
    before, after = (1, 0) if is_upper else (0, 1)
    if conditions := restrictions(law, point):  # an end that moves with the parameters is on one side of the median
        within = Piecewise((within, And(*conditions)), (before, point < quantile(law, S.Half, facts)), (after, True))
    is_before = point < domain.lower if domain.integer else point <= domain.lower
    whole = Piecewise((before, is_before), (after, point >= domain.upper), (within, True))
    return whole.xreplace({point: floor(value) if domain.integer else value})


def _weighted(law: Mixture, of_part: Callable[[Law], Expr]) -> Expr:
    return Add(*(weight * of_part(part) for weight, part in zip(law.weights, law.components, strict=True)))


def exactly(law: Law, value: Expr, facts: Facts) -> Expr:
    """P(X = value)."""
    if isinstance(law, Mixture):
        return _weighted(law, lambda part: exactly(part, value, facts))
    domain, point = support(law), Dummy(real=True)
    if domain.outcomes:
        return at_outcome(density(law, point, facts), point, value) if value in domain.outcomes else S.Zero
    if not domain.integer or isinstance(value, Label):
        return S.Zero
    return Piecewise((density(law, point, facts), inside(domain, value)), (0, True)).xreplace({point: value})


def quantile(law: Law, level: Expr, facts: Facts) -> Expr:
    """The least value that has at least this probability at or below it."""
    domain, point = one_turn(law), Dummy(real=True)
    if not (domain.discrete or isinstance(law, Mixture) or domain != support(law)):
        within = facts.within({point: domain.interior}).assuming(*restrictions(law, point))
        if (solved := solved_for(cdf(law, point, facts), level, point, within)) is not None:
            return solved
    ends = (-oo, oo) if domain.outcomes else (domain.lower, domain.upper)
    is_integer = domain.integer or (domain.discrete and all(at.is_Integer for at in domain.outcomes))
    return Quantile(tail(law, point, facts) - level, point, *ends, int(is_integer))


def mean(function: Expr, variable: Expr, law: Law, facts: Facts) -> Expr:
    """E[function], which is NaN where it does not exist."""
    if isinstance(law, Mixture):
        return _weighted(law, lambda part: mean(function, variable, part, facts))
    if found := expectation(function, variable, law, facts):
        return Piecewise((found.value, And(*found.conditions)), (S.NaN, True))
    point = Dummy(real=True)
    if restrictions(law, point):  # over the levels, since no interval is the range of the values
        return unevaluated(function.xreplace({variable: quantile(law, point, facts)}), point, OPEN_UNIT)
    weighted = function * density(law, variable, facts)
    if one_turn(law) != REALS:
        return unevaluated(weighted.xreplace({variable: point}), point, one_turn(law))
    # A quadrature over the whole line finds the mass only in standard units.
    arguments = law.arguments if isinstance(law, Named) else {}
    loc, scale = arguments.get("loc", S.Zero), arguments.get("scale", S.One)
    halves = (weighted.xreplace({variable: loc + side * scale * point}) for side in (1, -1))
    return Add(*(scale * unevaluated(half, point, Domain(lower=S.Zero)) for half in halves))
