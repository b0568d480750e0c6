"""Unbiased estimators found by correcting the maximum-likelihood estimator."""

from dataclasses import replace

from sympy import Basic, Dummy, Expr, Matrix, Max, Min, S, sqrt

from derive.algebra.facts import Facts
from derive.algebra.monotone import is_affine
from derive.algebra.rational import vanishes
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import Group, Mean, Phi, Total, ungroup
from derive.inference.bias import corrected_name, estimator_on_every_sample, without_bias
from derive.inference.estimands import Estimand, estimands
from derive.inference.records import Unbiased
from derive.integrals.terms import factored
from derive.printer import Applied
from derive.sampling.averages import mean_of
from derive.sampling.moments import moments
from derive.sampling.narration import chain, said
from derive.sampling.statistics import Sampling
from derive.solution import Line, Step

MOST_CORRECTIONS = 2


def by_correction(sampling: Sampling, estimand: Estimand, corrections: int = MOST_CORRECTIONS) -> Unbiased | None:
    """Rescale the estimate, or take from it an unbiased estimator of its bias."""
    if (start := _with_its_mean(sampling, estimand)) is None:
        return None
    (estimator, mean, steps), estimate = start, estimand.estimate
    line = without_bias(sampling, estimand, mean)
    if line:
        found: Unbiased | None = _rescaled(sampling, estimate, estimator, *line)
    else:
        found = _less_its_bias(sampling, estimand, estimator, mean, corrections)
    if found is None:
        return None
    last = said("umvue.corrected", mean=Line(mean_of(estimate), mean), shown=found.shown, is_unbiased=line == (1, 0))
    return replace(found, steps=(*steps, *found.steps, last))


def _with_its_mean(sampling: Sampling, estimand: Estimand) -> tuple[Basic, Basic, tuple[Step, ...]] | None:
    """The estimator, its mean, and the working for that."""
    whole = estimator_on_every_sample(sampling, estimand.subject)
    if whole is None or whole[0].has(Max, Min) or not (mean := moments(sampling, whole[0], estimand.estimate).mean):
        return None
    opening = [] if estimand.shown == estimand.subject else [said("umvue.start", Line(estimand.estimate, whole[0]))]
    return whole[0], mean.value, (*opening, *mean.steps)


def _rescaled(sampling: Sampling, estimate: Basic, estimator: Basic, slope: Expr, shift: Expr) -> Unbiased:
    scale = factored(1 / slope, sampling.facts)
    value = scale * estimator if estimate.is_Matrix else _polished(sampling, scale, estimator - shift)
    return Unbiased(value, corrected_name(sampling, estimate, slope, shift))


def _polished(sampling: Sampling, scale: Expr, value: Expr) -> Expr:
    """The product, with the scale in front unless it cancels or the value is a fraction too."""
    names, of_data = {node: Dummy(real=True) for node in sampling.statistics(value)}, Facts.of(sampling.problem)
    facts = sampling.facts.within({name: of_data.bounds(node) for node, name in names.items()})
    joined = factored((scale * value).xreplace(names), facts).xreplace({name: node for node, name in names.items()})
    forms = [joined.replace(Mean, lambda term, size: Total(term, size) / size), joined]
    in_front = scale * value if scale == 1 else Group(scale) * value
    is_fraction = scale != 1 and sampling.is_random(value.as_numer_denom()[1])
    return min([*forms, in_front] if is_fraction else [in_front, *reversed(forms)], key=length)


def _less_its_bias(
    sampling: Sampling, estimand: Estimand, estimator: Expr, mean: Expr, corrections: int
) -> Unbiased | None:
    """Where the bias is a known multiple of something else that is estimated."""
    if estimator.is_Matrix or not corrections:
        return None
    parameters = sampling.problem.parameters
    bias, factor = split_factors(sampling.neat(mean - estimand.subject), lambda part: depends_on(part, parameters))
    other = next((each for each in estimands(sampling) if each.subject == bias and each != estimand), None)
    if not other or not (inner := by_correction(sampling, other, corrections - 1)):
        return None
    shown = estimand.estimate - sampling.neat(factor * ungroup(inner.shown))
    return Unbiased(estimator - factor * ungroup(inner.value), shown, inner.steps)


def by_solving(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """Where every estimate has a mean that is linear in the parameters, those equations can be solved for them."""
    names = sampling.problem.parameters
    own = [each for each in estimands(sampling) if each.subject in names and not each.subject.is_Matrix]
    if len(own) != len(names) or not is_affine(estimand.subject, names):
        return None
    starts = [start for each in own if (start := _with_its_mean(sampling, each)) and is_affine(start[1], names)]
    if len(starts) != len(own):
        return None
    estimators, means, workings = zip(*starts, strict=True)
    slopes = Matrix(means).jacobian(names)
    if vanishes(determinant := slopes.det(method="berkowitz")):
        return None
    excesses = Matrix([each.estimate for each in own]) - Matrix(means).xreplace(dict.fromkeys(names, S.Zero))
    solved = dict(zip(names, slopes.adjugate() * excesses / determinant, strict=True))
    shown = sampling.neat(estimand.subject.xreplace(solved))
    value = shown.xreplace({each.estimate: estimator for each, estimator in zip(own, estimators, strict=True)})
    last = said("umvue.solved", Line(mean_of(shown), estimand.subject))
    return Unbiased(value, shown, (*(step for working in workings for step in working), last))


def by_sharpening(sampling: Sampling, estimand: Estimand) -> Unbiased | None:
    """Averaging Φ over a Normal argument only flattens it, so a steeper Φ of the estimate is unbiased."""
    tail, *others = estimand.subject.atoms(Phi) or [None]
    models = [each for each in sampling.linear_models if each.spread is None]
    names, mark = [name for each in models for name in each.coefficients], Dummy(real=True)
    if tail is None or others or not is_affine(outer := estimand.subject.xreplace({tail: mark}), [mark]):
        return None
    argument, parameters = tail.args[0], sampling.problem.parameters
    if depends_on(outer, parameters) or {*names} != {*parameters} or not is_affine(argument, names):
        return None
    w, z, estimator = sampling.name("W", "V"), sampling.name("Z", "Y"), sampling.estimator(argument)
    if not (variance := moments(sampling, estimator, w).variance):
        return None
    rest = sampling.neat(1 - variance.value)
    steeper = Phi(w / sqrt(Group(rest)))
    event = Applied("P", Line(sqrt(Group(rest)) * z - w, S.Zero, "≤"))
    values = {"definition": Line(w, estimator), "mean": argument, "variance": variance.value, "normal": z}
    values |= {"condition": Line(variance.value, S.One, "<")}
    step = said("umvue.sharpened", *chain(mean_of(steeper), event, tail), **values)
    shown = outer.xreplace({mark: steeper})
    return Unbiased(shown.xreplace({w: estimator}), shown, (step,))
