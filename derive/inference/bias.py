"""The bias, variance and mean squared error of each estimator, and whether it is consistent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from sympy import Basic, Dummy, Expr, Max, Min, S, false, true, zoo
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from derive.algebra.equality import provably_equal
from derive.algebra.facts import Facts
from derive.algebra.monotone import linear_in, slack
from derive.algebra.rational import cancel, simplest, vanishes
from derive.algebra.shapes import gather
from derive.algebra.totals import depends_on
from derive.expressions import Group, Quantity
from derive.inference.consistency import consistency_steps
from derive.inference.estimands import Estimand, estimands
from derive.inference.moments import tilde
from derive.inference.records import Bias
from derive.inference.sufficiency import limits_on_parameters
from derive.integrals import support
from derive.integrals.expectations import expectation
from derive.integrals.terms import factored
from derive.sampling.averages import Moment, mean_of, variance_of
from derive.sampling.moments import Moments, moments
from derive.sampling.narration import chain, in_turn, said
from derive.sampling.statistics import Reduced, Sampling
from derive.solution import Formula, Line, Step


@dataclass(frozen=True)
class Accuracy:
    """What was found of one estimator. All of it holds under `conditions`."""

    mean: Basic | None = None
    bias: Basic | None = None
    variance: Basic | None = None
    mse: Basic | None = None
    conditions: tuple[Boolean, ...] = ()
    steps: tuple[Step, ...] = ()


def bias(sampling: Sampling) -> Bias:
    found = {each: accuracy(sampling, each) for each in estimands(sampling)}
    values: dict[str, Any] = {
        field: {estimand.key: value for estimand, each in found.items() if (value := getattr(each, field)) is not None}
        for field in ("mean", "bias", "variance", "mse")
    }
    return Bias(**values, steps=in_turn((estimand.estimate, each.steps) for estimand, each in found.items()))


def of_other_estimators(sampling: Sampling, estimates: Mapping[str, Basic]) -> Iterator[Step]:
    """For the method of moments, where it differs from the estimate and its mean is found."""
    for name, unit in sampling.problem.units.items():
        estimator = estimates.get(name.name)
        if estimator is None or provably_equal(estimator, sampling.estimator(unit), sampling.facts):
            continue
        estimand = Estimand(name.name, unit, unit, tilde(unit))
        if steps := judged(sampling, estimand, moments(sampling, estimator, estimand.estimate)).steps:
            yield from (said("next", subject=estimand.estimate, opens=True), *steps)


def accuracy(sampling: Sampling, estimand: Estimand) -> Accuracy:
    about = {"estimate": estimand.estimate, "subject": estimand.shown}
    if not sampling.is_explicit(estimand.subject):
        return Accuracy(steps=(said("bias.no_formula", **about),))
    if not sampling.is_specified:
        return Accuracy(steps=(said("bias.unspecified", **about),))
    if (whole := estimator_on_every_sample(sampling, estimand.subject)) is None:
        return Accuracy(steps=(said("bias.not_always", **about),))
    estimator, conditions = whole
    opening = [said("bias.provided", conditions=conditions, **about)] if conditions else []
    opening += [said("bias.clipped", Line(estimand.estimate, estimator))] if estimator.has(Max, Min) else []
    found = judged(sampling, estimand, moments(sampling, estimator, estimand.estimate))
    closing = [] if found.mean is not None else [_without_a_mean(sampling, estimand, estimator)]
    spread = found.variance if estimand.subject.is_Matrix else found.mse
    closing += consistency_steps(sampling, estimand, estimator, spread)
    closing += _unbiased_multiple(sampling, estimand, found)
    return replace(found, conditions=(*conditions, *found.conditions), steps=(*opening, *found.steps, *closing))


def estimator_on_every_sample(sampling: Sampling, subject: Basic) -> tuple[Basic, tuple[Boolean, ...]] | None:
    """The formula, clipped where some samples put the estimate at an edge, and what it needs of the constants."""
    needed = [_for_every_sample(sampling, each) for each in sampling.solution.conditions if sampling.is_random(each)]
    if false not in needed:
        return sampling.estimator(subject), tuple(each for each in needed if each is not true)
    (name, *others), formulas = sampling.problem.parameters, sampling.solution.updates(Formula)
    cases = formulas[0].cases[1:] if formulas and not others else ()
    if not cases or any(case.kind != "edge" for case in cases):
        return None
    estimator, lowest = sampling.estimator(name), sampling.problem.domains[name].lower
    for case in cases:
        estimator = (Max if case.value == lowest else Min)(case.value, estimator)
    return subject.xreplace({name: estimator}), ()


def _for_every_sample(sampling: Sampling, condition: Boolean) -> Boolean:
    """What makes a condition hold with probability 1. Where it is met with equality, the formula is at the edge."""
    if not isinstance(condition, Relational) or condition.rel_op in ("==", "!="):
        return false
    facts, (room, _) = Facts.of(sampling.problem), slack(condition)
    if facts.is_nonnegative(room) or all(map(_is_a_square, sampling.statistics(room))):
        return true
    if any(simplest(room / width).is_positive for width in _widths(sampling)):
        return true
    (node, *others), name = sampling.statistics(room), Dummy(real=True)
    if others or not (line := linear_in(room.xreplace({node: name}), name)) or not line[0].is_number:
        return false
    worst = facts.bounds(node).lower if line[0] > 0 else facts.bounds(node).upper
    return false if worst.is_infinite else facts.open_part(line[0] * worst + line[1] >= 0)


def _widths(sampling: Sampling) -> Iterator[Expr]:
    """Of the ranges to which the data confine a parameter. The true value is in each, so none is negative."""
    for lower, upper in permutations(limits_on_parameters(sampling) or (), 2):
        if lower.lhs == upper.lhs and (lower.rel_op, upper.rel_op) == (">=", "<="):
            yield upper.rhs - lower.rhs


def _is_a_square(node: Basic) -> bool:
    return len(node.args) == 2 and node.args[0] == node.args[1]  # the squared length of a vector


def judged(sampling: Sampling, estimand: Estimand, found: Moments) -> Accuracy:
    """The bias and the mean squared error, from an estimator's mean and variance."""
    estimate, subject = estimand.estimate, estimand.subject
    if found.mean is None:
        return Accuracy()
    error = _difference(sampling, found.mean.value, subject)
    about = {"estimate": estimate, "subject": estimand.shown, "about": estimate}
    if _is_nil(error):
        verdict = said("bias.unbiased", asks="unbiased", **about)
    else:
        lines = chain(
            Quantity("bias", estimate), None if subject.is_Matrix else mean_of(estimate) - Group(subject), error
        )
        verdict = said("bias.biased", *lines, asks="bias", **about)
    first = Accuracy(found.mean.value, error, conditions=found.mean.conditions, steps=(*found.mean.steps, verdict))
    if found.variance is None:
        return replace(first, steps=(*first.steps, said("bias.no_variance", **about)))
    return _with_variance(sampling, estimand, first, found.variance)


def _with_variance(sampling: Sampling, estimand: Estimand, found: Accuracy, variance: Moment) -> Accuracy:
    estimate, (*working, last) = estimand.estimate, variance.steps
    last = replace(last, values={**last.values, "asks": "variance", "about": estimate})
    found = replace(
        found, variance=variance.value, conditions=variance.conditions, steps=(*found.steps, *working, last)
    )
    if estimand.subject.is_Matrix or found.bias is None:
        return found
    mse = sampling.neat(variance.value + found.bias**2, sampling.facts.assuming(*variance.conditions))
    parts = variance_of(estimate) + (0 if found.bias == 0 else Quantity("bias", estimate) ** 2)
    lines = chain(Quantity("mse", estimate), parts, mse)
    step = said("bias.mse", *lines, is_unbiased=found.bias == 0, asks="mse", about=estimate)
    return replace(found, mse=mse, steps=(*found.steps, step))


def bias_of(sampling: Sampling, mean: Expr, subject: Expr) -> Expr:
    """Over one denominator, where the mean is a fraction."""
    if (error := sampling.neat(mean - subject)).is_Add and mean.is_Mul and mean.as_numer_denom()[1].is_Add:
        top, bottom = cancel(error).as_numer_denom()
        return gather(top, sampling.problem.parameters) / factored(bottom, sampling.facts)
    return error


def _difference(sampling: Sampling, mean: Basic, subject: Basic) -> Basic:
    if not subject.is_Matrix:
        return bias_of(sampling, mean, subject)
    scale, rest = mean.as_coeff_mmul()
    return sampling.neat(scale - 1) * subject if rest.doit() == subject else mean - subject


def _is_nil(value: Basic) -> bool:
    return value == 0 or bool(getattr(value, "is_ZeroMatrix", False))


def _without_a_mean(sampling: Sampling, estimand: Estimand, estimator: Basic) -> Step:
    """What can be said of the bias where no rule gives the mean."""
    reduced = None if estimator.is_Matrix or estimator.has(Max, Min) else sampling.reduced(estimator)
    if reduced and _can_be_infinite(reduced):
        return said("bias.infinite", estimate=estimand.estimate)
    by_jensen = _by_jensen(sampling, estimand, reduced) if reduced else None
    return by_jensen or said("bias.open", estimate=estimand.estimate)


def _can_be_infinite(reduced: Reduced) -> bool:
    """Whether it has a pole at an end of the range of a count, which that count takes with positive probability."""
    name, domain = reduced.statistic.name, support(reduced.statistic.law)
    ends = [end for end in (domain.lower, domain.upper) if end.is_finite]
    return domain.discrete and any(reduced.function.xreplace({name: end}).has(zoo) for end in ends)


def _by_jensen(sampling: Sampling, estimand: Estimand, reduced: Reduced) -> Step | None:
    """If g(E[T]) = θ, then E[g(T)] is above θ for a strictly convex g, and below it for a strictly concave one."""
    law, function, estimate = reduced.statistic, reduced.function, estimand.estimate
    if (mean := expectation(law.name, law.name, law.law, sampling.facts)) is None:
        return None
    facts = sampling.facts.within({law.name: support(law.law)})
    curvature = sampling.neat(function.diff(law.name, 2), facts)
    is_convex = facts.is_positive(curvature)
    if not (is_convex or facts.is_negative(curvature)):
        return None
    if not provably_equal(function.xreplace({law.name: mean.value}), estimand.subject, facts):
        return None
    return said(
        "bias.jensen",
        Line(mean_of(estimate), estimand.subject, ">" if is_convex else "<"),
        definition=Line(law.name, law.statistic),
        estimator=Line(estimate, function),
        mean=Line(mean_of(law.name), mean.value),
        subject=estimand.shown,
        is_convex=is_convex,
        asks="biased",
        about=estimate,
    )


def without_bias(sampling: Sampling, estimand: Estimand, mean: Basic) -> tuple[Expr, Expr] | None:
    """The known c and d for which the mean is c·θ + d."""
    parameters, subject = sampling.problem.parameters, estimand.subject
    if subject.is_Matrix:
        scale, rest = mean.as_coeff_mmul()
        return (scale, S.Zero) if rest.doit() == subject else None
    for scale in (sampling.neat(mean / subject), S.One):
        shift = sampling.neat(mean - scale * subject)
        if not depends_on(scale, parameters) and not depends_on(shift, parameters) and not vanishes(scale):
            return scale, shift
    return None


def corrected_name(sampling: Sampling, estimate: Basic, slope: Expr, shift: Expr) -> Basic:
    """The unbiased estimator, written in one whose mean is slope·θ + shift."""
    scale = factored(1 / slope, sampling.facts)
    if estimate.is_Matrix:
        return scale * estimate
    return estimate - shift if scale == 1 else Group(scale) * (estimate - shift)


def _unbiased_multiple(sampling: Sampling, estimand: Estimand, found: Accuracy) -> Iterator[Step]:
    if found.mean is None or _is_nil(found.bias) or sampling.model.priors:
        return
    if line := without_bias(sampling, estimand, found.mean):
        estimate = estimand.estimate
        corrected = corrected_name(sampling, estimate, *line)
        has_variance = found.variance is not None and not estimate.is_Matrix
        lines = [Line(variance_of(corrected), sampling.neat(found.variance / line[0] ** 2))] if has_variance else []
        yield said(
            "bias.corrected", *lines, corrected=corrected, has_variance=has_variance, asks="corrected", about=estimate
        )
