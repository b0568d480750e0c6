"""Whether an estimator attains the Cramér–Rao bound."""

from collections.abc import Iterator

from sympy import Basic, Inverse

from derive.algebra.equality import provably_equal
from derive.expressions import Quantity
from derive.inference.bias import without_bias
from derive.inference.estimands import Estimand, estimands, large_sample_variance
from derive.inference.records import Bias, Information
from derive.sampling.narration import said
from derive.sampling.statistics import Sampling
from derive.solution import Line, Step


def efficiency_steps(sampling: Sampling, information: Information, bias: Bias) -> Iterator[Step]:
    for estimand in estimands(sampling) if not information.irregular else ():
        bound = cramer_rao_bound(sampling, information, estimand.subject)
        if bound is not None and estimand.subject in sampling.model.estimands:
            yield _function_bound(sampling, estimand.subject, bound)
        if bound is not None and estimand.key in bias.variance and not sampling.model.priors:
            yield _compared(sampling, estimand, bound, bias.mean[estimand.key], bias.variance[estimand.key])


def _function_bound(sampling: Sampling, function: Basic, bound: Basic) -> Step:
    name = sampling.name("U", "V")
    line = Line(Quantity("variance", name), bound, "≥")
    values = {"is_first": function == sampling.model.estimands[0], "is_joint": len(sampling.problem.parameters) > 1}
    return said("bound.function", line, name=name, subject=function, asks="bound", about=function, **values)


def cramer_rao_bound(sampling: Sampling, information: Information, subject: Basic) -> Basic | None:
    """A block's own inverse is the bound only where it is uncorrelated with the others."""
    if subject not in information.blocks:
        return large_sample_variance(sampling, information, subject)
    if any(step.reason == "array_coupled" for step in information.steps):
        return None
    block = information.blocks[subject]
    if not subject.is_Matrix:
        return 1 / block
    scale, matrix = block.as_coeff_mmul()
    return Inverse(matrix.doit()).doit(deep=False) / scale


def _compared(sampling: Sampling, estimand: Estimand, bound: Basic, mean: Basic, variance: Basic) -> Step:
    values = {"estimate": estimand.estimate, "subject": estimand.shown, "asks": "attained", "about": estimand.estimate}
    scale, shift = without_bias(sampling, estimand, mean) or (None, None)
    if scale is None:
        return said("bound.biased", **values)
    is_unbiased, variance = (scale, shift) == (1, 0), variance if scale == 1 else sampling.neat(variance / scale**2)
    is_attained = provably_equal(variance, bound, sampling.facts)
    reason = "bound.unbiased" if is_unbiased else "bound.corrected"
    return said(reason, variance=variance, bound=bound, is_attained=is_attained, **values)
