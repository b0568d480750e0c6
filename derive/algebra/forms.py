"""What the outermost operation of an expression says of its sign and its range."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sympy import (
    Abs,
    Expr,
    ImmutableMatrix,
    Integral,
    Max,
    Min,
    S,
    Sum,
    atan,
    besseli,
    beta,
    betainc_regularized,
    binomial,
    cos,
    cosh,
    exp,
    factorial,
    gamma,
    log,
    lowergamma,
    oo,
    polygamma,
    sign,
    sin,
    uppergamma,
    zeta,
)

from derive.algebra.rational import generators
from derive.algebra.signs import ANY, MINUS, NOT_MINUS, NOT_PLUS, PLUS, ZERO, Signs, of_product, of_sum
from derive.domains import NON_NEGATIVE, OPEN_UNIT, POSITIVE, PROBABILITY, REALS, Domain, closed
from derive.expressions import (
    Across,
    AcrossProduct,
    Entry,
    Group,
    Hat,
    Indicator,
    Logistic,
    Phi,
    Product,
    Statistic,
    Subsample,
    Total,
    varies,
)

if TYPE_CHECKING:
    from derive.algebra.facts import Facts

RANGES = {
    (Logistic, Phi): OPEN_UNIT,
    (Indicator, betainc_regularized): PROBABILITY,
    (sin, cos): closed(-1, 1),
    (cosh,): closed(1, oo),
    (factorial, lowergamma, uppergamma): POSITIVE,
    (binomial,): NON_NEGATIVE,
}
POSITIVE_WHERE_ARGUMENT_IS = (gamma, beta, besseli, zeta)
BY_SIGN = {
    PLUS: POSITIVE,
    NOT_MINUS: NON_NEGATIVE,
    MINUS: Domain(upper=S.Zero),
    NOT_PLUS: closed(-oo, 0),
    ZERO: closed(0, 0),
}
SIGNS_OF = {REALS: ANY, **{domain: signs for signs, domain in BY_SIGN.items()}}


def signs_by_form(facts: Facts, node: Expr) -> Signs:
    if node.is_number and not node.has(Logistic, Phi):
        return PLUS if node.is_extended_positive else MINUS if node.is_extended_negative else _zero_or_any(node)
    if node.is_Add:
        return of_sum(map(facts.signs, node.args))
    if node.is_Mul:
        return of_product(map(facts.signs, node.args))
    if node.is_Pow or isinstance(node, exp):
        return _of_power(facts, *node.as_base_exp())
    if isinstance(node, log):
        return facts.signs(node.args[0] - 1)
    if isinstance(node, Abs):
        return Signs(map(abs, facts.signs(node.args[0])))
    if isinstance(node, Min | Max):
        pick, (first, *rest) = min if isinstance(node, Min) else max, map(facts.signs, node.args)
        for signs in rest:
            first = Signs(pick(a, b) for a in first for b in signs)
        return first
    if isinstance(node, Product | AcrossProduct):
        return facts.signs(node.term) if facts.is_nonnegative(node.term) else ANY
    if isinstance(node, Statistic | Across):
        return of_sum([facts.signs(node.term)] * 2)
    if isinstance(node, Group | Hat | sign | atan):
        return facts.signs(node.args[0])
    if isinstance(node, Integral | Sum):
        return _of_integral(facts, node)
    if isinstance(node, POSITIVE_WHERE_ARGUMENT_IS):
        arguments = node.args[1:] if isinstance(node, besseli) else node.args
        return PLUS if all(map(facts.is_positive, arguments)) else ANY
    if isinstance(node, polygamma) and node.args[0].is_positive and facts.is_positive(node.args[1]):
        return PLUS if node.args[0].is_odd else MINUS
    return ANY


def _of_power(facts: Facts, base: Expr, exponent: Expr) -> Signs:
    signs = facts.signs(base)
    if exponent.is_Integer:
        signs = signs if exponent.is_odd else Signs(map(abs, signs))
    elif not exponent.is_Rational and not signs <= NOT_MINUS:
        return ANY  # the exponent may be a whole number
    else:
        signs = (signs & NOT_MINUS) | (Signs() if exponent.is_Rational else PLUS)
    return (signs - ZERO if exponent.is_negative else signs) or ANY


def _of_integral(facts: Facts, node: Integral | Sum) -> Signs:
    (variable, lower, upper), *others = node.limits
    inside = facts.within({variable: closed(lower, upper) if isinstance(node, Sum) else Domain(lower, upper)})
    return NOT_MINUS if not others and inside.is_nonnegative(node.function) else ANY


def bounds_by_form(facts: Facts, part: Expr) -> Domain:
    if (name := part.array if isinstance(part, Entry) else part) in facts.domains:
        domain = facts.domains[name]
        numeric = domain.outcomes and all(outcome.is_number for outcome in domain.outcomes)
        return closed(min(domain.outcomes), max(domain.outcomes)) if numeric else domain
    if isinstance(name, ImmutableMatrix) and all(entry.is_number for entry in name):
        return closed(min(name), max(name))
    if isinstance(name, ImmutableMatrix) and all(map(facts.is_positive, name)):
        return POSITIVE
    if isinstance(part, Hat | Group) and part.args[0].is_Atom:
        return facts.bounds(part.args[0])
    if isinstance(part, Subsample):
        return replace(NON_NEGATIVE, integer=isinstance(part.term, Indicator))
    if isinstance(part, Abs) and part.args[0] in facts.domains:
        inner = facts.bounds(part.args[0])
        if inner.lower.is_number and inner.upper.is_number:
            return closed(0, Max(-inner.lower, inner.upper), integer=inner.integer)
    if isinstance(part, Statistic) and not isinstance(part, Product) and generators(part.term) == [part.term]:
        rows = facts.bounds(part.term)
        if not varies(rows.lower) and not varies(rows.upper):
            count = part.size if isinstance(part, Total) else 1
            lower, upper = (end if end.is_infinite else count * end for end in (rows.lower, rows.upper))
            return replace(rows, lower=lower, upper=upper)
    for kinds, domain in RANGES.items():
        if isinstance(part, kinds):
            return domain
    return _bounds_by_sign(facts, part)


def _bounds_by_sign(facts: Facts, part: Expr) -> Domain:
    signs = signs_by_form(facts, part)
    if signs == PLUS and isinstance(part, polygamma) and part.args[0] == 1:
        return Domain(lower=1 / part.args[1])  # Σ 1/(a + k)² exceeds ∫ dt/(a + t)²
    if signs <= NOT_MINUS and (part.is_Pow or isinstance(part, exp)):
        base, exponent = part.as_base_exp()
        growth = of_product([facts.signs(base - 1), facts.signs(exponent)])
        if growth <= NOT_MINUS:
            return Domain(S.One, oo, 0 in growth)
        if growth <= NOT_PLUS:
            return Domain(S.Zero, S.One, 0 in signs, 0 in growth)
    return BY_SIGN.get(signs, REALS)


def _zero_or_any(number: Expr) -> Signs:
    return ZERO if number.is_zero else ANY
