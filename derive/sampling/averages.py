"""Rules for the mean and the variance of an estimator that is one number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sympy import Add, Basic, Expr, Max, Min, Mul, Symbol, ceiling, floor
from sympy.logic.boolalg import Boolean

from derive.algebra.monotone import isolate, linear_in
from derive.algebra.rational import cancel, distribute, simplest
from derive.algebra.shapes import length
from derive.algebra.totals import split_factors, total
from derive.domains import Domain
from derive.expressions import Group, Quantity, varies
from derive.expressions.single import One
from derive.integrals import density, support
from derive.integrals.expectations import expectation
from derive.integrals.rules import integrate
from derive.integrals.terms import powers_apart
from derive.model import Named, Statement, Typed
from derive.sampling.cumulants import Expectations, NotFound
from derive.sampling.laws import written_out
from derive.sampling.narration import chain, said
from derive.sampling.population import LinearForm, SamplingLaw
from derive.sampling.statistics import Sampling
from derive.solution import Line, Step


@dataclass(frozen=True)
class Moment:
    """A mean or a variance, which is finite under `conditions`."""

    value: Basic
    steps: tuple[Step, ...] = ()
    conditions: tuple[Boolean, ...] = ()


def mean_of(thing: Basic) -> Quantity:
    return Quantity("mean", thing)


def variance_of(thing: Basic) -> Quantity:
    return Quantity("covariance" if thing.is_Matrix else "variance", thing)


def row_moment(expected: Expectations, function: Expr, size: Expr) -> tuple[Expr, tuple[Line, ...]]:
    """E[function] for one row, with the integral written out unless it is just a named law's mean."""
    value, statement = expected.of_row(function, size), expected.population.statement(size)
    if statement is None or _is_quoted(function, statement):
        return value, chain(mean_of(function), value)
    return value, chain(mean_of(function), written_out(function, statement, expected.facts), value)


def _is_quoted(function: Expr, statement: Statement) -> bool:
    return isinstance(statement.law, Named) and (function == statement.subject or statement.law.family.labelled)


def by_linearity(sampling: Sampling, estimator: Expr, shown: Expr) -> Iterator[Moment]:
    """Means add, and so do the variances of independent terms."""
    if (form := sampling.linear_form(estimator)) is None:
        raise NotFound
    expected = Expectations(sampling)
    terms = {size: split_factors(term, sampling.is_random) for size, term in form.rows.items()}
    rows = {size: row_moment(expected, function, size) for size, (function, _) in terms.items()}
    sums = (total(weight * mean_of(function), size, whole=True) for size, (function, weight) in terms.items())
    value = sampling.neat(form.constant + Add(*(total(terms[size][1] * rows[size][0], size) for size in terms)))
    steps = (
        *_as_one_sum(sampling, form, estimator, shown),
        said("mean.row", *(line for _, lines in rows.values() for line in lines)),
        said("mean.linear", *chain(mean_of(shown), form.constant + Add(*sums), value), **_provided(expected)),
    )
    yield Moment(value, steps, expected.conditions)

    spreads = {size: _row_variance(expected, function, size) for size, (function, _) in terms.items()}
    sums = (total(Group(weight) ** 2 * variance_of(f), size, whole=True) for size, (f, weight) in terms.items())
    value = sampling.neat(Add(*(total(terms[size][1] ** 2 * spreads[size][0], size) for size in terms)))
    values = {"is_single": [type(size) for size in terms] == [One], **_provided(expected)}
    steps = (
        said("variance.row", *(line for _, lines in spreads.values() for line in lines)),
        said("variance.linear", *chain(variance_of(shown), _squared_out(Add(*sums)), value), **values),
    )
    yield Moment(value, steps, expected.conditions)


def _squared_out(expression: Expr) -> Expr:
    return expression.replace(Group, lambda weight: Group(weight) if varies(weight) else weight)


def _as_one_sum(sampling: Sampling, form: LinearForm, estimator: Expr, shown: Expr) -> list[Step]:
    """For an estimator such as a slope, whose formula does not show that it is linear in the observations."""
    if all(map(sampling.is_plain_sum, nodes := sampling.statistics(estimator))) and len(nodes) == len(form.rows):
        return []
    whole = form.constant + Add(*(total(term, size, whole=True) for size, term in form.rows.items()))
    return [said("mean.as_sum", Line(shown, whole))]


def _row_variance(expected: Expectations, function: Expr, size: Expr) -> tuple[Expr, tuple[Line, ...]]:
    (mean, _), (square, working) = (row_moment(expected, each, size) for each in (function, function**2))
    value = expected.population.neat(square - mean**2, expected.facts)
    statement = expected.population.statement(size)
    if statement and isinstance(statement.law, Named) and function == statement.subject:
        return value, chain(variance_of(function), value)
    return value, (*working, *chain(variance_of(function), mean_of(function**2) - mean_of(function) ** 2, value))


def _provided(expected: Expectations) -> dict[str, object]:
    return {"conditions": expected.conditions}


def by_law(sampling: Sampling, estimator: Expr, shown: Expr) -> Iterator[Moment]:
    """Integrate the estimator and its square against the law of the one statistic that it is a function of."""
    if (reduced := sampling.reduced(estimator)) is None:
        raise NotFound
    law, function, expected = reduced.statistic, reduced.function, Expectations(sampling)
    if isinstance(law.law, Named) and (line := linear_in(function, law.name)):
        yield from _of_a_multiple(expected, law, line, shown)
        return
    mean, lines = _averaged(expected, law, function, mean_of(shown))
    yield Moment(
        mean, (*law.steps, said("mean.by_law", *lines, **_named(law, shown, function, expected))), expected.conditions
    )
    square, lines = _averaged(expected, law, function, mean_of(Group(shown) ** 2), power=2)
    value = sampling.neat(square - mean**2, expected.facts)
    lines += chain(variance_of(shown), mean_of(Group(shown) ** 2) - mean_of(shown) ** 2, value)
    yield Moment(value, (said("variance.by_law", *lines, **_provided(expected)),), expected.conditions)


def _named(law: SamplingLaw, shown: Expr, function: Expr, expected: Expectations) -> dict[str, object]:
    return {"estimator": Line(shown, function), "statistic": law.name, **_provided(expected)}


def _of_a_multiple(expected: Expectations, law: SamplingLaw, line: tuple[Expr, Expr], shown: Expr) -> Iterator[Moment]:
    (slope, intercept), name, neat = line, law.name, expected.population.neat
    first, second = (expected.settled(expectation(name**k, name, law.law, expected.facts)) for k in (1, 2))
    first, spread = neat(first), neat(second - first**2)
    mean, variance = neat(slope * first + intercept), neat(slope**2 * spread)
    lines = (Line(mean_of(name), first), *chain(mean_of(shown), slope * mean_of(name) + intercept, mean))
    values = _named(law, shown, slope * name + intercept, expected)
    yield Moment(mean, (*law.steps, said("mean.of_multiple", *lines, **values)), expected.conditions)
    lines = (Line(variance_of(name), spread), *chain(variance_of(shown), slope**2 * variance_of(name), variance))
    yield Moment(variance, (said("variance.of_multiple", *lines),), expected.conditions)


def _averaged(
    expected: Expectations, law: SamplingLaw, function: Expr, left: Expr, power: int = 1
) -> tuple[Expr, tuple[Line, ...]]:
    """Where the function is clipped, the clipped part of the range is put right afterwards."""
    name, facts = law.name, expected.facts
    inner, clips = _unclipped(function, name, support(law.law), expected)
    value = expected.settled(expectation(inner**power, name, law.law, facts))
    for end, part in clips:
        excess = (end**power - inner**power) * density(law.law, name, facts)
        value += expected.settled(integrate(excess, name, part, facts))
    value = expected.population.neat(powers_apart(value, expected.facts), expected.facts)
    value = min(value, _as_one_power(value), key=length)
    variable = law.law.variable if isinstance(law.law, Typed) else expected.population.name("t", "u", "v")
    working = written_out(function.xreplace({name: variable}) ** power, Statement(variable, law.law), facts)
    return value, chain(left, working, value)


def _as_one_power(product: Expr) -> Expr:
    """σ²ᵏ(1/σ² − 1/n)ᵏ as (1 − σ²/n)ᵏ."""
    powers = [factor.as_base_exp() for factor in Mul.make_args(product)]
    shared = next((power for base, power in powers if base.is_Add and not power.is_number), None)
    if shared is None:
        return product
    ratios = {base: ratio for base, power in powers if (ratio := cancel(power / shared)).is_Integer}
    joined = distribute(Mul(*(base**ratio for base, ratio in ratios.items())))
    return Mul(joined**shared, *(base**power for base, power in powers if base not in ratios))


def _unclipped(
    function: Expr, name: Symbol, domain: Domain, expected: Expectations
) -> tuple[Expr, list[tuple[Expr, Domain]]]:
    """The formula inside max(c, …) and min(c, …), and each constant with the range where it applies instead."""
    if not isinstance(function, Max | Min):
        return function, []
    (moving, *others), ends = ([part for part in function.args if part.has(name) == has] for has in (True, False))
    inner, clips = _unclipped(moving, name, domain, expected)
    end = function.func(*ends)
    beyond = inner < end if isinstance(function, Max) else inner > end
    bound = isolate(beyond, name, expected.facts.within({name: domain.interior}))
    bound = bound and replace(bound, value=simplest(bound.value))
    if others or bound is None or (domain.integer and not bound.value.is_number):
        raise NotFound
    if bound.side > 0:
        part = replace(domain, upper=ceiling(bound.value) - 1 if domain.integer else bound.value)
    else:
        part = replace(domain, lower=floor(bound.value) + 1 if domain.integer else bound.value)
    return inner, [*clips, (end, part)]


def by_expanding(sampling: Sampling, estimator: Expr, shown: Expr) -> Iterator[Moment]:
    """A polynomial in sums needs only the moments of one row."""
    expected = Expectations(sampling)
    mean = sampling.neat(expected.of_polynomial(estimator))
    yield Moment(mean, (said("mean.expanded", Line(mean_of(shown), mean), **_provided(expected)),), expected.conditions)
    value = sampling.neat(expected.of_polynomial(estimator**2) - mean**2)
    step = said("variance.expanded", Line(variance_of(shown), value), **_provided(expected))
    yield Moment(value, (step,), expected.conditions)
