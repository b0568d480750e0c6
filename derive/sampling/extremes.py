"""The smallest and the largest value together, as in a range or a midrange."""

from dataclasses import replace

from sympy import Expr, Integral, Mul

from derive.algebra.logs import log_of
from derive.algebra.rational import simplest
from derive.expressions import Greatest, Least, Ordered, varies
from derive.integrals import cdf, density, support
from derive.integrals.rules import integrate
from derive.integrals.terms import exp_of, powers_apart, reduced
from derive.printer import Applied
from derive.sampling.averages import Moment, mean_of
from derive.sampling.cumulants import Expectations, NotFound
from derive.sampling.narration import chain, said
from derive.sampling.statistics import Sampling
from derive.solution import Line


def mean_product_of_extremes(sampling: Sampling, parts: list[Expr]) -> Moment:
    """E[min · max]. One row is at u, another at v, and the other n − 2 lie between them."""
    if not isinstance(parts[0], Least | Greatest):
        raise NotFound
    statement = sampling.statement(n := parts[0].size)
    if statement is None or {*parts} != {Least(statement.subject, n), Greatest(statement.subject, n)}:
        raise NotFound
    law, domain, u, v = statement.law, support(statement.law), sampling.name("u", "y"), sampling.name("v", "z")
    below_v = replace(domain, upper=v).interior
    outer = sampling.facts.assuming(n > 1).within({v: domain.interior})
    inner = outer.within({u: below_v})
    between = simplest(cdf(law, v, inner) - cdf(law, u, inner))
    if domain.discrete or varies(between):
        raise NotFound
    rows = density(law, u, inner) * density(law, v, inner)
    joint = reduced(n * (n - 1) * exp_of((n - 2) * log_of(between, inner)) * rows, inner)
    expected = Expectations(sampling)
    given_v = expected.settled(integrate(u * joint, u, below_v, outer))
    value = sampling.neat(powers_apart(expected.settled(integrate(v * given_v, v, domain, outer)), outer))
    area = Integral(Ordered(u * v, joint), (u, domain.lower, v), (v, domain.lower, domain.upper))
    steps = (
        said("law.both_extremes", Line(Applied("f", (u, v)), joint), least=u, greatest=v, between=n - 2),
        said("mean.of_extremes", *chain(mean_of(Mul(*parts)), area, value)),
    )
    return Moment(value, steps, expected.conditions)
