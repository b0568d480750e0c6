"""Recognise a function as a multiple of a density of the catalogue, which integrates it with no integration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations

from sympy import Abs, Dummy, Expr, I, Pow, S, Symbol, cos, count_ops, false, log, loggamma, nan, oo, sqrt, true, zoo
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, expand_log, log_of
from derive.algebra.rational import simplest, size, vanishes
from derive.domains import Domain
from derive.families import CATALOGUE, Family
from derive.integrals.supports import declared_mass, requirements, support
from derive.integrals.terms import compact, factored, isolate, polynomial, terms_in, with_one_wave, without_catalan
from derive.model import Named, Truncated

Equation = tuple[Expr, Expr]


@dataclass(frozen=True)
class Match:
    """exp(log_kernel) is the density of `law` times exp(log_integral), wherever `conditions` hold."""

    law: Named | Truncated
    log_integral: Expr
    conditions: tuple[Boolean, ...]

    @property
    def named(self) -> Named:
        law = self.law.base if isinstance(self.law, Truncated) else self.law
        assert isinstance(law, Named)
        return law


@dataclass(frozen=True)
class Term:
    """weight·T(x). Two terms of one `shape` are the same function if their `slots` agree."""

    shape: tuple[object, ...]
    slots: tuple[Expr, ...]
    weight: Expr


@dataclass(frozen=True)
class Pattern:
    """A family's log-density or cumulant function, in placeholders for its parameters."""

    unknowns: tuple[Symbol, ...]
    terms: tuple[Term, ...]
    constant: Expr


def match_kernel(log_kernel: Expr, x: Symbol, domain: Domain, facts: Facts, cut: bool = False) -> Match | None:
    """The first family on this support whose log-density has these terms in x. If `cut`, it may be truncated."""
    facts = facts.within({x: domain})
    terms, constant = described(log_kernel, x, facts)
    for truncating in (False, True)[: 1 + cut]:
        for family in CATALOGUE:
            ends = _end_equations(family, domain, truncating)
            for values in fittings(terms, pattern_of(family), facts, ends) if ends is not None else ():
                if match := _matched(family, values, constant, domain, facts, truncating):
                    return match
    return None


def fittings(
    terms: tuple[Term, ...], pattern: Pattern, facts: Facts, also: Sequence[Equation] = ()
) -> Iterator[dict[Symbol, Expr]]:
    """The values of a pattern's unknowns for which it has these terms, and meets some further equations."""
    solved = (_solve([*also, *equations], pattern.unknowns, facts) for equations in _pairings(terms, pattern.terms))
    return filter(None, solved)


def named(family: Family, values: Sequence[Expr]) -> Named:
    """A family at these values of its own parameters."""
    return Named(family, {parameter.keyword: value for parameter, value in zip(family.parameters, values, strict=True)})


def conditions_of(law: Named) -> tuple[Boolean, ...]:
    """The inequalities under which a law's arguments are in range."""
    nested = (need[1].relations(need[0]) if isinstance(need, tuple) else (need,) for need in requirements(law))
    return tuple(condition for conditions in nested for condition in conditions)


def generic(family: Family) -> tuple[Named, Facts]:
    """A family with a placeholder for each parameter, and what is known of those."""
    law = named(family, [Dummy(parameter.keyword, real=True) for parameter in family.parameters])
    domains = {value: parameter.domain for value, parameter in zip(law.values, family.parameters, strict=True)}
    return law, Facts(domains, family.requires(*law.values) if family.requires else ())


_placeholders = cache(generic)  # never handed out, so no kernel can hold them


@cache
def pattern_of(family: Family) -> Pattern:
    (law, facts), x = _placeholders(family), Dummy("x", real=True)
    facts = facts.within({x: support(law)})
    return Pattern(law.values, *described(log_of(family.density(x, *law.values), facts), x, facts))


def described(log_kernel: Expr, x: Symbol, facts: Facts) -> tuple[tuple[Term, ...], Expr]:
    terms = with_one_wave(terms_in(as_loggamma(log_kernel, [x]), x, facts), x)
    moving = ((function, weight) for function, weight in terms.items() if function != 1 and not vanishes(weight))
    return tuple(Term(*_shape(function, x, facts), weight) for function, weight in moving), terms.get(S.One, S.Zero)


def _shape(function: Expr, x: Symbol, facts: Facts) -> tuple[tuple[object, ...], tuple[Expr, ...]]:
    base, exponent = function.as_base_exp()
    if base == x and x not in exponent.free_symbols:
        return ("power",), (exponent,)
    if isinstance(function, log | loggamma | Abs | cos) and (inner := polynomial(function.args[0], x, facts)):
        *rest, lead = inner
        if isinstance(function, Abs | cos) and lead == -1:
            rest, lead = [-coefficient for coefficient in rest], S.One
        return (function.func, len(rest), lead), tuple(rest)
    return (function.xreplace({x: Symbol("")}),), ()


def _end_equations(family: Family, domain: Domain, truncating: bool) -> list[Equation] | None:
    """What a family's parameters must satisfy for its support to be the domain, or to hold it."""
    if family.rank or family.labelled or family.restricts or (own := support(_placeholders(family)[0])).outcomes:
        return None
    if own.integer != domain.integer or (truncating and not (family.cdf or family.survival)):
        return None
    if family.period:
        return [] if domain.upper - domain.lower == family.period else None
    pairs = [(own.lower, domain.lower), (own.upper, domain.upper)]
    moving = [(end, given) for end, given in pairs if not end.is_number]
    if any(given.is_infinite for _, given in moving):
        return None
    return moving if truncating != all(end == given for end, given in pairs if end.is_number) else None


def _pairings(terms: tuple[Term, ...], pattern: tuple[Term, ...]) -> Iterator[list[Equation]]:
    """For each way to give every term a partner of its shape, the equations that make the two sums equal."""
    if not {term.shape for term in terms} <= {term.shape for term in pattern}:
        return
    for partners in permutations(pattern, len(terms)):
        if all(term.shape == partner.shape for term, partner in zip(terms, partners, strict=True)):
            equations = [(absent.weight, S.Zero) for absent in pattern if absent not in partners]
            for term, partner in zip(terms, partners, strict=True):
                equations += zip((*partner.slots, partner.weight), (*term.slots, term.weight), strict=True)
            yield equations


def _solve(equations: list[Equation], unknowns: tuple[Symbol, ...], facts: Facts) -> dict[Symbol, Expr] | None:
    """Always take next the equation with the fewest unknowns left, which must be one or none."""
    values: dict[Symbol, Expr] = {}
    while equations:
        left, right = equation = min(equations, key=lambda pair: len(pair[0].free_symbols & set(unknowns)))
        equations = [other for other in equations if other is not equation]
        if not (held := left.free_symbols & set(unknowns)):
            if not vanishes(facts.tidy(left - right)):
                return None
            continue
        unknown, *others = held
        if others or (value := isolate(left, right, unknown)) is None or value.has(zoo, nan, oo, -oo, I):
            return None
        values[unknown] = value = _neat(value, facts)
        equations = [(side.xreplace({unknown: value}), given) for side, given in equations]
    return values if len(values) == len(unknowns) else None


def _neat(value: Expr, facts: Facts) -> Expr:
    value = value.replace(
        lambda node: node.is_Pow and node.exp == S.Half, lambda root: sqrt(factored(root.base, facts))
    )
    value = facts.tidy(simplest(compact(value, facts)))
    return min(value, factored(value, facts), key=count_ops) if size(value) < 8 else value


def _matched(
    family: Family, values: dict[Symbol, Expr], constant: Expr, domain: Domain, facts: Facts, cut: bool
) -> Match | None:
    pattern = pattern_of(family)
    law = named(family, [values[unknown] for unknown in pattern.unknowns])
    conditions = tuple(open_ for condition in conditions_of(law) if (open_ := facts.open_part(condition)) is not true)
    roots = (node for value in law.values for node in value.atoms(Pow) if not node.exp.is_integer)
    if false in conditions or any(facts.is_negative(root.base) for root in roots):
        return None
    log_integral = constant - expand_log(
        without_catalan(pattern.constant.xreplace(values)), facts.assuming(*conditions)
    )
    if not cut:
        return Match(law, log_integral, () if family.period else conditions)
    whole = support(law)
    if not all(facts.is_nonnegative(gap) for gap in _gaps(whole, domain)):
        return None
    lower, upper = (
        -oo if domain.lower == whole.lower else domain.lower,
        oo if domain.upper == whole.upper else domain.upper,
    )
    return Match(Truncated(law, lower, upper), log_integral + log(declared_mass(law, domain)), conditions)


def _gaps(whole: Domain, part: Domain) -> list[Expr]:
    pairs = ((part.lower, whole.lower, 1), (part.upper, whole.upper, -1))
    return [side * (inner - outer) for inner, outer, side in pairs if not outer.is_infinite]
