"""The density and the two tails of any law. Each formula holds for values inside the law's support."""

from dataclasses import replace

from sympy import Add, And, Dummy, Eq, Expr, Function, Integral, Max, Min, Mul, Not, Piecewise, S, oo

from derive.algebra.facts import Facts
from derive.domains import Domain
from derive.errors import ModelError
from derive.expressions import Indicator, Numeral, varies
from derive.integrals.rules import integral
from derive.integrals.supports import declared_mass, inside, restrictions, support
from derive.integrals.terms import unused_symbol, without_catalan
from derive.model import Censored, Flat, Law, Mixture, Named, Table, Truncated, Typed

FEW_TERMS = 4  # up to here, a tail of a discrete law is written out term by term


def density(law: Law, value: Expr, facts: Facts | None = None) -> Expr:
    """The density or mass at a value. The facts let a typed density's tail be integrated."""
    match law:
        case Named(family):
            return without_catalan(family.density(value, *law.values))
        case Typed(variable):
            return law.density.xreplace({variable: value})
        case Table(probabilities) if value in probabilities:
            return probabilities[value]
        case Table(probabilities):
            return Mul(*(chance ** Indicator(value, outcome) for outcome, chance in probabilities.items()))
        case Truncated(base):
            return density(base, value, facts) / _kept_mass(law, facts)
        case Censored():
            return _censored_density(law, value, facts)
        case Mixture(weights):
            return Add(*(weight * part for weight, part in zip(weights, parts(law, value, facts), strict=True)))
        case Flat():
            return S.One
    raise ModelError("Jeffreys() is a prior: it has a density only in a model with data")


def parts(law: Mixture, value: Expr, facts: Facts | None = None) -> tuple[Expr, ...]:
    """Each component's density, made zero off its own support. A point with mass outweighs any continuous density."""
    whole, domains = support(law), [support(component) for component in law.components]
    atoms = [domain for domain in domains if domain.integer or domain.outcomes]

    def part(component: Law, domain: Domain) -> Expr:
        formula = density(component, value, facts)
        if isinstance(formula, Indicator):
            return formula
        conditions = [] if domain in atoms else [Not(inside(atom, value)) for atom in atoms]
        conditions.append(inside(_beyond(whole, domain), value))
        return Piecewise((formula, And(*conditions, *restrictions(component, value))), (0, True))

    return tuple(part(*pair) for pair in zip(law.components, domains, strict=True))


def _beyond(whole: Domain, part: Domain) -> Domain:
    """The part, without what lying in the whole already implies."""
    if (part.lower, part.lower_closed) == (whole.lower, whole.lower_closed):
        part = replace(part, lower=-oo)
    if (part.upper, part.upper_closed) == (whole.upper, whole.upper_closed):
        part = replace(part, upper=oo)
    return replace(part, integer=part.integer and not whole.integer)


def cdf(law: Law, value: Expr, facts: Facts | None = None) -> Expr:
    """P(X ≤ value)."""
    return mass(law, replace(support(law), upper=value, upper_closed=True), facts)


def survival(law: Law, value: Expr, facts: Facts | None = None) -> Expr:
    """P(X > value)."""
    domain = support(law)
    return mass(law, replace(domain, lower=value + 1 if domain.integer else value, lower_closed=domain.integer), facts)


def mass(law: Law, part: Domain, facts: Facts | None = None) -> Expr:
    """The probability of an interval within the support. Integer ends are included."""
    whole = support(law)
    if isinstance(law, Truncated):
        return mass(law.base, part, facts) / mass(law.base, whole, facts)
    if isinstance(law, Mixture):
        shares = (mass(component, _clipped(part, support(component)), facts) for component in law.components)
        return Add(*(weight * share for weight, share in zip(law.weights, shares, strict=True)))
    if whole.outcomes:
        within = replace(part, integer=False, outcomes=())
        return Add(*(Piecewise((_atom(law, at, facts), inside(within, at)), (0, True)) for at in whole.outcomes))
    if whole.integer and _is_short(part.lower, part.upper):
        return Add(*(density(law, part.lower + step, facts) for step in range(part.upper - part.lower + 1)))
    if (part.lower, part.upper) == (whole.lower, whole.upper):
        return S.One
    if isinstance(law, Named) and law.family.period and (part.upper - part.lower).has(oo):
        raise ModelError(f"{law.family.name} is a law of angles, which have no upper or lower tail: give both limits")
    declared = declared_mass(law, part) if isinstance(law, Named) else None
    if whole.integer and part.upper == whole.upper and _is_short(whole.lower, part.lower - 1):
        return (
            declared if declared is not None and not declared.atoms(Function) else 1 - cdf(law, part.lower - 1, facts)
        )
    if declared is not None:
        return declared
    variable = unused_symbol("jkl" if whole.integer else "uvw", density(law, Dummy(), facts), part.lower, part.upper)
    found = integral(density(law, variable, facts), variable, part, facts or Facts({}))
    if found.has(Integral) and part.upper == whole.upper == oo and whole.lower.is_finite:
        # The formula may end before ∞ for some parameters, and then only the part below has one form for them all.
        below = mass(law, replace(whole, upper=part.lower), facts)
        return found if below.has(Integral) else 1 - below
    return found


def _atom(law: Law, outcome: Expr, facts: Facts | None) -> Expr:
    return density(law, outcome, facts).xreplace({Indicator(outcome, outcome): S.One})


def _is_short(first: Expr, last: Expr) -> bool:
    return bool((last - first).is_Integer and last - first < FEW_TERMS)


def _clipped(part: Domain, whole: Domain) -> Domain:
    """An interval with both ends moved into another."""
    if whole.outcomes:
        return part
    lower = Min(Max(part.lower, whole.lower), whole.upper + int(whole.integer))
    return replace(part, lower=lower, upper=Max(Min(part.upper, whole.upper), whole.lower - int(whole.integer)))


def _kept_mass(law: Truncated, facts: Facts | None) -> Expr:
    whole, kept = support(law.base), support(law)
    if not (isinstance(law.base, Named) and law.base.family.restricts):
        return mass(law.base, kept, facts)
    if kept.upper == whole.upper:
        return _tail(law.base, kept.lower, 1, facts)
    below = 0 if kept.lower == whole.lower else _tail(law.base, kept.lower, -1, facts)
    return _tail(law.base, kept.upper, -1, facts) - below


def _tail(law: Law, limit: Expr, side: int, facts: Facts | None) -> Expr:
    """The mass above a limit, or up to it. The limit may lie past where a bracket such as 1 + ξx ends the support."""
    formula, x = (survival if side > 0 else cdf)(law, limit, facts), Dummy(real=True)
    for condition in (each for each in restrictions(law, x) if each.is_Relational and each.rel_op != "=="):
        is_all_on_that_side = side * (condition.gts - condition.lts).diff(x) > 0
        formula = Piecewise((formula, condition.xreplace({x: limit})), (1, is_all_on_that_side), (0, True))
    return formula


def _censored_density(law: Censored, value: Expr, facts: Facts | None) -> Expr:
    """A value that was seen contributes its density, and a censored one the probability of what is known."""
    whole, seen = support(law.base), support(law)
    start = value if seen.lower == whole.lower else Max(value, whole.lower)
    if law.upper is not None:
        beyond = _tail(law.base, start, 1, facts)
        if not whole.lower_closed and whole.lower != -oo:  # the formula may be singular at an open end
            beyond = Piecewise((beyond, value > whole.lower), (1, True))
        between = beyond - _tail(law.base, Min(law.upper, whole.upper), 1, facts)
        if not varies(law.upper):
            return between
        endless = [(beyond, Eq(law.upper, Numeral(oo)))] if whole.upper == oo else []
        return Piecewise((density(law.base, start, facts), Eq(law.upper, value)), *endless, (between, True))
    end = value if seen.upper == whole.upper else Min(value, whole.upper)
    assert law.event is not None
    if law.side == "right":
        return density(law.base, start, facts) ** law.event * _tail(law.base, start, 1, facts) ** (1 - law.event)
    return density(law.base, end, facts) ** law.event * _tail(law.base, end, -1, facts) ** (1 - law.event)
