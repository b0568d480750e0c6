"""The rules that find a posterior. One that splits a problem applies them all again to each part."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sympy import Add, Expr, log

from derive.algebra.restating import restated
from derive.expressions import Across, Quantity
from derive.inference.array_predictive import array_predictive
from derive.inference.arrays import ArrayBayes, array_bayes
from derive.inference.posterior import SECTION, Bayes
from derive.inference.predictive import predictive
from derive.inference.records import Conjugate, Derived, Posterior
from derive.inference.simplex import simplex_bayes
from derive.integrals.terms import exp_of
from derive.model import Model
from derive.solution import ForEach, Line, LinearSolve, Solution, Step, Subproblem
from derive.solver.pose.pooling import label_index


@dataclass(frozen=True)
class LabelBayes(Conjugate):
    """The posterior is a product over the labels, each factor that of the `body` of `each`."""

    each: ForEach
    body: "Found"


@dataclass(frozen=True)
class PartsBayes(Conjugate):
    """The posterior is the product of those of independent `parts`."""

    parts: tuple[tuple[Solution, "Found"], ...]


Found = Bayes | ArrayBayes | Conjugate


def bayes_of(solution: Solution) -> Found | None:
    """By the first rule that applies; None without priors, or if only a numeric approximation is left."""
    model = solution.problem.model
    if not model.priors or model.equalities or model.effects or model.changes:
        return None
    return next(filter(None, (rule(solution) for rule in RULES)), None)


def predictive_of(bayes: Found) -> Derived:
    if isinstance(bayes, Conjugate):
        return bayes.predictive
    return predictive(bayes) if isinstance(bayes, Bayes) else array_predictive(bayes)


def is_scalar(model: Model) -> bool:
    return not model.latent and not any(name.is_Matrix for name in (*model.parameters, *model.constants))


def _by_parts(solution: Solution) -> PartsBayes | None:
    subproblems = solution.updates(Subproblem)
    if len(subproblems) < 2:
        return None
    estimated = [each.solution for each in subproblems if each.solution.plan]
    parts = tuple((part, bayes) for part in estimated if (bayes := bayes_of(part)) and bayes.posterior.family)
    if len(parts) < len(estimated):
        return None
    posteriors = [bayes.posterior for _, bayes in parts]
    known = (each.solution.problem.log_likelihood for each in subproblems if not each.solution.plan)
    logs = [posterior.log_evidence for posterior in posteriors]
    log_evidence = None if any(each is None for each in logs) else Add(*logs, *known)
    marginals: dict[str, Posterior] = {}
    for (part, _), posterior in zip(parts, posteriors, strict=True):
        marginals |= posterior.marginals or {part.problem.parameters[0].name: posterior}
    joint = Posterior(
        tuple(subject for posterior in posteriors for subject in posterior.subjects),
        " × ".join(str(posterior.family) for posterior in posteriors),
        conditions=tuple(condition for posterior in posteriors for condition in posterior.conditions),
        marginals=marginals,
        log_evidence=log_evidence,
        steps=tuple(step for posterior in posteriors for step in posterior.steps),
    )
    lacking = next((bayes.evidence for _, bayes in parts if bayes.posterior.log_evidence is None), Derived())
    coming = Derived(steps=tuple(step for _, bayes in parts for step in predictive_of(bayes).steps))
    return PartsBayes(joint, _evidence(log_evidence, "evidence-by-part", lacking), coming, parts)


def _by_label(solution: Solution) -> LabelBayes | None:
    """Labels that share an unknown have no such product."""
    model, (each, *others) = solution.problem.model, solution.plan
    if others or not isinstance(each, ForEach):
        return None
    body = bayes_of(each.body)
    if body is None or isinstance(body, ArrayBayes) or not body.posterior.family:
        return None
    index = label_index(model)
    posterior, coming = restated((body.posterior, predictive_of(body)), each.meanings)
    opening = Step(SECTION, "posterior-by-label", (), {"index": index, "own": posterior.subjects})
    log_evidence = posterior.log_evidence
    if log_evidence is not None:
        log_evidence = Across(log_evidence, index, model.label_counts[each.label])
    return LabelBayes(
        replace(posterior, log_evidence=log_evidence, steps=(opening, *posterior.steps)),
        _evidence(log_evidence, "evidence-by-label", body.evidence),
        replace(coming, steps=(Step("predictive", "predictive-by-label", (), {"index": index}), *coming.steps)),
        each,
        body,
    )


def _evidence(logarithm: Expr | None, reason: str, otherwise: Derived) -> Derived:
    if logarithm is None:
        return Derived(steps=otherwise.steps)
    return Derived(exp_of(logarithm), steps=(Step("evidence", reason, (Line(log(Quantity("evidence")), logarithm),)),))


def _by_kernels(solution: Solution) -> Bayes | None:
    """Three or more coefficients are past the reach of elimination, and their square is completed at once."""
    is_covered = is_scalar(solution.problem.model) and not solution.updates(LinearSolve)
    return Bayes(solution.problem) if is_covered else None


RULES: tuple[Callable[[Solution], Found | None], ...] = (_by_kernels, _by_parts, _by_label, simplex_bayes, array_bayes)
