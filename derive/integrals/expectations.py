"""Expectations of functions of one observation."""

from dataclasses import replace

from sympy import Add, Dummy, Expr, S, Symbol, false, true

from derive.algebra.facts import Facts
from derive.domains import POSITIVE, Domain
from derive.expressions import Entry, Indicator
from derive.integrals.densities import density
from derive.integrals.kernels import named
from derive.integrals.rules import Found, integrate
from derive.integrals.supports import restrictions, support
from derive.integrals.terms import reduced
from derive.model import Censored, Law, Mixture, Named


def one_turn(law: Law) -> Domain:
    """The range over which the density integrates to 1: the support, or one turn of an angle."""
    period = law.family.period if isinstance(law, Named) else None
    return Domain(-period / 2, period / 2, upper_closed=True) if period else support(law)


def expectation(function: Expr, variable: Symbol, law: Law, facts: Facts) -> Found | None:
    """E[function], with the conditions for it to exist; None where no rule gives it."""
    if variable not in function.free_symbols:
        return Found(function)
    if isinstance(law, Mixture):
        parts = [found for part in law.components if (found := expectation(function, variable, part, facts))]
        if len(parts) < len(law.components):
            return None
        value = Add(*(weight * part.value for weight, part in zip(law.weights, parts, strict=True)))
        return Found(reduced(value, facts), tuple(condition for part in parts for condition in part.conditions))
    if isinstance(law, Named) and law.family.labelled and (chance := _of_one_label(function, variable, law)):
        return chance
    if isinstance(law, Named) and (law.family.rank or law.family.labelled):
        return None
    if isinstance(law, Censored) or restrictions(law, variable):
        return None
    if outcomes := support(law).outcomes:
        shares = (at_outcome(density(law, variable, facts) * function, variable, outcome) for outcome in outcomes)
        return Found(reduced(Add(*shares), facts))
    found = integrate(function * density(law, variable, facts), variable, one_turn(law), facts)
    return found or in_general(function, variable, law, facts)


def in_general(function: Expr, variable: Symbol, law: Law, facts: Facts) -> Found | None:
    """With a name for each number in the law, since a number can hide the form of a kernel by joining another."""
    if not isinstance(law, Named) or law.family.requires:
        return None
    names, domains = dict[Expr, Dummy](), {}
    for parameter, value in zip(law.family.parameters, law.values, strict=True):
        if value.is_positive and value.is_number and parameter.domain.upper.is_infinite:
            names[value] = name = names.get(value, Dummy(real=True))
            domains[name] = replace(POSITIVE, integer=parameter.domain.integer)
    if not names:
        return None
    general = named(law.family, [names.get(value, value) for value in law.values])
    found, numbers = expectation(function, variable, general, facts.within(domains)), {v: k for k, v in names.items()}
    if found is None or false in (conditions := [each.xreplace(numbers) for each in found.conditions]):
        return None
    return Found(found.value.xreplace(numbers), tuple(each for each in conditions if each is not true))


def _of_one_label(function: Expr, variable: Symbol, law: Named) -> Found | None:
    """A function of the indicator of one label takes two values."""
    test, *others = [node for node in function.atoms(Indicator) if node.args[0] == variable] or [None]
    if test is None or others or not law.values[0].is_symbol:
        return None
    chance, (present, absent) = Entry(law.values[0], test.args[1]), (function.xreplace({test: S(k)}) for k in (1, 0))
    return None if absent.has(variable) else Found(chance * present + (1 - chance) * absent)


def at_outcome(function: Expr, variable: Symbol, outcome: Expr) -> Expr:
    """The value at one listed outcome, which may be a label."""
    tests = {node: S(int(node.args[1] == outcome)) for node in function.atoms(Indicator) if node.args[0] == variable}
    return function.xreplace(tests).xreplace({variable: outcome})
