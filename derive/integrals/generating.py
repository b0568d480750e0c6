"""Recognise a law of the catalogue by its moment generating function."""

from functools import cache

from sympy import Dummy, Expr, Mul, S, Symbol, exp, log

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.rational import simplest
from derive.domains import OPEN_UNIT, Domain
from derive.families import CATALOGUE, Family
from derive.integrals.expectations import expectation, in_general
from derive.integrals.kernels import Pattern, Term, described, fittings, generic, named, pattern_of
from derive.integrals.supports import support
from derive.integrals.terms import exp_of, factored, like_powers_joined
from derive.model import Law, Named

BELOW_ZERO = Domain(upper=S.Zero)  # where the generating function of any variable that is bounded below exists


def generating_function(term: Expr, variable: Symbol, law: Law, s: Symbol, facts: Facts) -> Expr | None:
    """E[exp(s·term)], for s just below 0."""
    facts = facts.within({s: BELOW_ZERO})
    task = (exp_of(s * term), variable, law, facts)
    is_finite = support(law).discrete and support(law).upper.is_finite  # term by term, the sum would lose its form
    if (found := (is_finite and in_general(*task)) or expectation(*task)) is None:
        return None
    value = found.value.replace(
        lambda node: node.is_Pow and node.base.is_Add, lambda node: simplest(node.base) ** node.exp
    )
    value = like_powers_joined(exp_of(log_of(value, facts))) if value.is_Mul else value
    return exp(factored(value.exp, facts)) if isinstance(value, exp) and support(law).discrete else value


def cumulant_function(generating: Expr, s: Symbol, facts: Facts) -> Expr:
    """The logarithm of a generating function, as a sum with one term for each of its factors."""
    facts = facts.within({s: BELOW_ZERO})
    powers = (factor.as_base_exp() for factor in Mul.make_args(generating))
    return log_of(Mul(*(factored(base, facts) ** power for base, power in powers)), facts)


def match_cumulants(cumulants: Expr, s: Symbol, domain: Domain, facts: Facts) -> Named | None:
    """The first family with a range of this kind whose cumulant function has these terms in s."""
    terms = _terms(cumulants, s, domain.integer, facts)
    for family in CATALOGUE:
        if _is_candidate(family, domain) and (pattern := _pattern(family)):
            for values in fittings(terms, pattern, facts):
                return named(family, [values[unknown] for unknown in pattern.unknowns])
    return None


def _is_candidate(family: Family, domain: Domain) -> bool:
    """Only a density that holds the factor exp(c·x) keeps its form under exp(s·x), which gives the integral."""
    if family.rank or family.labelled or family.restricts or family.period:
        return False
    own = support(generic(family)[0])
    is_alike = (own.integer, own.lower, own.upper.is_infinite) == (
        domain.integer,
        domain.lower,
        domain.upper.is_infinite,
    )
    return is_alike and any(term.shape == ("power",) and term.slots == (1,) for term in pattern_of(family).terms)


@cache
def _pattern(family: Family) -> Pattern | None:
    (law, facts), x, s = generic(family), Dummy("x", real=True), Dummy("s", real=True)
    facts = facts.within({name: domain.interior for name, domain in facts.domains.items()})
    if (generating := generating_function(x, x, law, s, facts)) is None:
        return None
    return Pattern(law.values, _terms(cumulant_function(generating, s, facts), s, support(law).integer, facts), S.Zero)


def _terms(cumulants: Expr, s: Symbol, is_count: bool, facts: Facts) -> tuple[Term, ...]:
    """For a count these are terms in z = eˢ, as in its probability generating function."""
    if not is_count:
        return described(cumulants, s, facts.within({s: BELOW_ZERO}))[0]
    z = Dummy("z", real=True)
    return described(cumulants.xreplace({s: log(z)}), z, facts.within({z: OPEN_UNIT}))[0]
