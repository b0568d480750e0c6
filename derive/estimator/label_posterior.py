"""The posterior of probabilities, and of each label's parameters, in numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sympy import And, Dummy, Expr, log

from derive import printer
from derive.algebra.facts import Facts
from derive.domains import OPEN_UNIT, POSITIVE
from derive.estimator.fit import Fit
from derive.estimator.grids import Improper
from derive.estimator.marginals import FittedPosterior, Marginal, compiled, equal_tails, exact_marginal, is_met
from derive.expressions import Across
from derive.inference import Inference
from derive.inference.labels import SimplexKernel
from derive.integrals.kernels import match_kernel
from derive.runtime.inputs import Array
from derive.runtime.outcome import spell
from derive.runtime.simplex import WideOutcome
from derive.solution.labels import Groups, Simplex, of_kind


def simplex_posterior(fit: Fit) -> FittedPosterior:
    name, powers = next(iter(fit.outcome.statistics().items()))
    marginal, log_normaliser = _of_simplex(fit, of_kind(fit.solution.plan, Simplex), powers)

    def evidence() -> float:
        # Likelihood times prior over the posterior is the same at every point.
        joint = fit.outcome.loglik(marginal.mean) + fit.outcome.log_prior(marginal.mean)
        return float(joint - log_normaliser - powers @ np.log(marginal.mean))

    return FittedPosterior("exact", {name: lambda: marginal}, evidence, marginal.family, marginal.parameters)


def _of_simplex(fit: Fit, plan: Simplex, powers: Array) -> tuple[Marginal, float]:
    """The law whose kernel has these powers of the entries, and the logarithm of its normalising factor."""
    kernel, problem = SimplexKernel(plan), fit.solution.problem
    argument, (entry, whole, x) = powers + float(kernel.offset), (Dummy(name, real=True) for name in "asx")
    plain = {Across(kernel.argument, plan.index, plan.parameter.rows): whole, kernel.argument: entry}
    outer, inner = (part.xreplace(plain) for part in kernel.normaliser_parts)
    # With the other entries integrated out, they count as one, whose argument is their sum.
    two = (entry - kernel.offset) * log(x) + (whole - entry - kernel.offset) * log(1 - x)
    match = match_kernel(two, x, OPEN_UNIT, Facts({entry: POSITIVE}, [whole > entry]))
    assert match
    results = [kernel.moment(1).xreplace(plain), kernel.variance().xreplace(plain), outer, inner, *match.named.values]
    mean, variance, outer, inner, *values = compiled(problem, [entry, whole], results)(argument, argument.sum())
    ends = equal_tails(problem, match.named.family, values) if len(mean) > 1 else lambda _: (mean, mean)
    marginal = Marginal(mean, variance, ends, kernel.family.name, {kernel.family.parameters[0].keyword: argument})
    return marginal, outer + inner.sum()


class EachLabel:
    """Evaluates expressions in one label's statistics, for every label."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.own = fit, of_kind(fit.solution.plan, Groups).sharing.own
        self.groups, (sample,) = of_kind(fit.outcome, WideOutcome).groups, self.own.problem.model.samples
        self.known = fit.constants | {sample.size.name: self.groups.sizes} | fit.outcome.statistics()

    def __call__(self, expressions: Sequence[Expr]) -> Array:
        results = [self.fit.program.in_statistics(expression, of_label=True) for expression in expressions]
        names = sorted({name for result in results for name in result.free_symbols}, key=str)
        values = compiled(self.own.problem, names, results)(*(self.known[name.name] for name in names))
        return np.array([np.broadcast_to(value, self.groups.count) for value in values], float)

    def value(self, expression: Expr) -> Array:
        return self([expression])[0]


def groups_posterior(fit: Fit) -> FittedPosterior | None:
    plan = of_kind(fit.solution.plan, Groups)
    if fit.inference.bayes is None:
        return None
    each = EachLabel(fit)
    bayes: Any = Inference(each.own).bayes
    found, names = bayes.posterior, [name.name for name in bayes.problem.parameters]
    if bayes.short is None or any(found.marginals.get(name, found).law is None for name in names):
        return None
    if not (proper := is_met(And(*found.conditions), each.value)).all():
        raise Improper(
            f"the posterior is improper where {plan.label} is {spell(each.groups.labels[proper.argmin()])}: "
            f"its integral is finite only if {printer.text(And(*found.conditions))}"
        )
    makers: dict[str, Callable[[], Marginal]] = {
        name: partial(exact_marginal, bayes.problem, each.value, found.marginals.get(name, found)) for name in names
    }
    parameters = dict(zip(found.parameters, each([*found.parameters.values()]), strict=True))
    log_ratio = 0.0
    if plan.shares:
        powers = fit.outcome.statistics()[plan.shares.parameter.name]
        (after, bottom), (_, top) = (_of_simplex(fit, plan.shares, c) for c in (powers, powers - each.groups.sizes))
        makers[plan.shares.parameter.name], log_ratio = lambda: after, top - bottom

    def evidence() -> float | None:
        return None if bayes.log_evidence is None else float(each([bayes.log_evidence]).sum() + log_ratio)

    return FittedPosterior("exact", makers, evidence, fit.inference.posterior.family, parameters)
