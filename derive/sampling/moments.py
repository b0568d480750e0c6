"""The mean and variance of an estimator over repeated samples, by the first of a few rules that applies."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sympy import Add, Expr, Mul, S, exp, expand_power_exp

from derive.algebra.rational import TooLarge, distribute
from derive.algebra.totals import split_factors
from derive.expressions import Group, Quantity, ungroup
from derive.sampling.arrays import by_linear_map, by_mean_vector, by_scatter
from derive.sampling.averages import Moment, by_expanding, by_law, by_linearity, mean_of, variance_of
from derive.sampling.cumulants import NotFound
from derive.sampling.extremes import mean_product_of_extremes
from derive.sampling.narration import chain, said
from derive.sampling.statistics import Sampling
from derive.solution import Line


@dataclass(frozen=True)
class Moments:
    mean: Moment | None = None
    variance: Moment | None = None


Rule = Callable[[Sampling, Expr, Expr], Iterator[Moment]]
"""Gives the mean and then the variance of an estimator, which is shown by a name, or raises `NotFound`."""


def moments(sampling: Sampling, estimator: Expr, shown: Expr) -> Moments:
    """By the first rule that gives both, or else by the first that gives the mean."""
    best: list[Moment] = []
    for rule in (ARRAY_RULES if estimator.is_Matrix else RULES) if sampling.is_specified else ():
        found: list[Moment] = []
        with suppress(NotFound, TooLarge):
            for moment in rule(sampling, estimator, shown):
                found.append(moment)
        if len(best := max(best, found, key=len)) == 2:
            break
    return Moments(*best)


def by_terms(sampling: Sampling, estimator: Expr, shown: Expr) -> Iterator[Moment]:
    """The mean of a sum of terms in different statistics, and its variance if they are the two extremes."""
    terms = [split_factors(term, sampling.is_random) for term in Add.make_args(estimator)]
    found = {part: moments(sampling, part, part) for part, _ in terms if part != 1} if len(terms) > 1 else {}
    means = {mean_of(part): each.mean for part, each in found.items() if each.mean}
    if not means or len(means) < len(found):
        raise NotFound
    named = Add(*(weight * (mean_of(part) if part != 1 else S.One) for part, weight in terms))
    yield _put_together(sampling, "mean.linear", mean_of(shown), named, means)

    known = {variance_of(part): each.variance for part, each in found.items() if each.variance}
    if len(known) < len(found):
        raise NotFound
    known[product := mean_of(Mul(*found))] = mean_product_of_extremes(sampling, [*found])
    known |= {name: Moment(mean.value) for name, mean in means.items()}
    weights = {part: Add(*(weight for each, weight in terms if each == part)) for part in found}
    spread = Add(*(weight**2 * variance_of(part) for part, weight in weights.items()))
    named = spread + 2 * Mul(*weights.values()) * Group(product - Mul(*means))
    yield _put_together(sampling, "variance.of_terms", variance_of(shown), named, known)


def _put_together(sampling: Sampling, reason: str, left: Expr, named: Expr, known: Mapping[Quantity, Moment]) -> Moment:
    """A formula in other moments, after the working for each of them."""
    value = sampling.neat(ungroup(named.xreplace({name: moment.value for name, moment in known.items()})))
    conditions = tuple(dict.fromkeys(each for moment in known.values() for each in moment.conditions))
    last = said(reason, *chain(left, named, value), conditions=conditions)
    return Moment(value, (*(step for moment in known.values() for step in moment.steps), last), conditions)


def by_independence(sampling: Sampling, estimator: Expr, shown: Expr) -> Iterator[Moment]:
    """The mean of a product of independent factors is the product of their means, and so is that of its square."""
    product = expand_power_exp(estimator.replace(exp, lambda exponent: exp(distribute(exponent))))
    random, weight = split_factors(product, sampling.is_random)
    factors = Mul.make_args(random)
    if len(factors) != 2 or not sampling.are_independent(*factors):
        raise NotFound
    names = (sampling.name("A", "G"), sampling.name("B", "H"))
    definitions = tuple(map(Line, names, factors))
    first, second = (moments(sampling, factor, name) for factor, name in zip(factors, names, strict=True))
    if first.mean is None or second.mean is None:
        raise NotFound
    mean = sampling.neat(weight * first.mean.value * second.mean.value)
    lines = chain(mean_of(shown), weight * Mul(*map(mean_of, names)), mean)
    whole = Line(shown, weight * Mul(*names))
    opening = said("mean.factors", *definitions, estimator=whole, is_of_two_samples=sampling.are_apart(*factors))
    steps = (opening, *first.mean.steps, *second.mean.steps, said("mean.product", *lines))
    yield Moment(mean, steps, (*first.mean.conditions, *second.mean.conditions))

    if first.variance is None or second.variance is None:
        raise NotFound
    squares = (first.variance.value + first.mean.value**2) * (second.variance.value + second.mean.value**2)
    value = sampling.neat(weight**2 * squares - mean**2)
    named = weight**2 * Mul(*(variance_of(name) + mean_of(name) ** 2 for name in names)) - mean_of(shown) ** 2
    steps = (
        *first.variance.steps,
        *second.variance.steps,
        said("variance.product", *chain(variance_of(shown), named, value)),
    )
    yield Moment(value, steps, (*first.variance.conditions, *second.variance.conditions))


RULES: tuple[Rule, ...] = (by_linearity, by_law, by_independence, by_expanding, by_terms)
ARRAY_RULES: tuple[Rule, ...] = (by_linear_map, by_mean_vector, by_scatter)
