"""Posteriors of probabilities and of each label's parameters, by matching one generic entry's kernel."""

from dataclasses import dataclass, replace

from sympy import Add, Expr, Mul, S, log

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.totals import holds, total
from derive.domains import POSITIVE
from derive.expressions import Across, AcrossProduct, Entry, Indicator, Quantity
from derive.families import CATALOGUE
from derive.inference.posterior import SECTION, Bayes
from derive.inference.predictive import predictive
from derive.inference.records import Derived, Posterior
from derive.integrals.terms import exp_of, factored
from derive.model import Named, Statement
from derive.solution import Line, Solution, Step
from derive.solution.labels import Groups, Simplex
from derive.solver.generic import restated, unused
from derive.solver.labelled import Generic
from derive.solver.lagrange import across, entry_slope, reindexed
from derive.solver.simplex import row_sum


@dataclass(frozen=True)
class Conjugate:
    """An array's posterior is given by its generic entry, as its estimate is."""

    posterior: Posterior
    evidence: Derived
    predictive: Derived


def conjugate(solution: Solution) -> Conjugate | None:
    """None where the labels share an unknown, which ties their posteriors together."""
    plan, model = solution.plan, solution.problem.model
    if isinstance(plan, Simplex) and model.priors:
        (sample,) = model.samples
        free = _free_of(solution.problem.log_likelihood, plan.parameter)
        return _of_simplex(plan, solution, total(row_sum(sample.statements[0]), sample.size), free)
    if type(plan) is Groups and model.priors and plan.sharing.shared is None:
        return _of_groups(plan, solution)
    return None


def _free_of(expression: Expr, vector: Expr) -> Expr:
    """The terms that do not hold the vector, inside the sums over entries and out."""
    kept = Add(*(term for term in Add.make_args(expression) if not holds(term, [vector])))
    for term in Add.make_args(expression):
        if isinstance(term, Across) and holds(term, [vector]) and (inner := _free_of(term.term, vector)) != 0:
            kept += Across(inner, term.index, term.length)
    return kept


class SimplexKernel:
    """The catalogue's family on the simplex, whose log-density is a normaliser plus powers of the entries."""

    def __init__(self, plan: Simplex) -> None:
        self.family, self.index = next(each for each in CATALOGUE if each.simplex), plan.index
        unknown = plan.parameter.func("argument", *plan.parameter.shape)
        density = reindexed(self.family.density(plan.parameter, unknown), plan.index)
        log_density = log_of(density, Facts(dict.fromkeys((unknown, plan.parameter, unknown.rows), POSITIVE)))
        self.argument, entry = Entry(unknown, plan.index), Entry(plan.parameter, plan.index)
        self.offset = self.argument - entry * entry_slope(log_density, entry)
        self.log_normaliser = _free_of(log_density, plan.parameter)
        inner = next(term for term in self.log_normaliser.args if isinstance(term, Across))
        self.normaliser_parts = self.log_normaliser - inner, inner.term  # of the whole vector, and of each entry

    def variance(self) -> Expr:
        return factored(self.moment(2) - self.moment(1) ** 2, Facts({}))

    def moment(self, order: int) -> Expr:
        """E pₖᵐ is a ratio of normalisers, in which each Γ(z + m)/Γ(z) is z(z + 1)…"""
        pairs = (term.as_coeff_Mul() for term in self.normaliser_parts)
        return Mul(*((part.args[0] + step) ** -sign for sign, part in pairs for step in range(order)))


def _of_simplex(plan: Simplex, solution: Solution, whole: Expr, free: Expr) -> Conjugate:
    model, kernel, vector, index = solution.problem.model, SimplexKernel(plan), plan.parameter, plan.index
    entry, before = Entry(vector, index), plan.added + kernel.offset
    after, length = plan.count + before, vector.rows
    sums = {before: across(before, index, length), after: whole + across(before, index, length)}

    def at(expression: Expr, argument: Expr) -> Expr:
        return expression.xreplace({Across(kernel.argument, index, length): sums[argument], kernel.argument: argument})

    mean = at(kernel.moment(1), after)
    variance = at(kernel.variance(), after)
    ratio = at(kernel.log_normaliser, before) - at(kernel.log_normaliser, after)
    log_evidence = (free + ratio).replace(Across, across)
    updated = vector.func(unused(model, "a", "b", "c").name, *vector.shape)
    law = Named(kernel.family, {kernel.family.parameters[0].keyword: updated})
    product = AcrossProduct(entry ** (plan.count + plan.added), index, length)
    steps = (
        Step(SECTION, "collect_kernel", (Line(Quantity("posterior", vector), product, "∝"),), {"subject": vector}),
        Step(
            SECTION, "simplex-posterior", (Line(Entry(updated, index), after),), {"statement": Statement(vector, law)}
        ),
        Step(
            SECTION,
            "simplex-moments",
            (Line(Quantity("postmean", entry), mean), Line(Quantity("postvariance", entry), variance)),
        ),
    )
    parameters = dict.fromkeys(law.arguments, after)
    posterior = Posterior(
        (vector,), kernel.family.name, parameters, law, mean, variance, log_evidence=log_evidence, steps=steps
    )
    line = Line(log(Quantity("evidence")), log_evidence)
    evidence = Derived(exp_of(log_evidence), steps=(Step("evidence", "simplex-evidence", (line,)),))
    coming = Step("predictive", "simplex-predictive", (), {"index": index, "chance": mean})
    return Conjugate(posterior, evidence, Derived(mean, steps=(coming,)))


def _of_groups(plan: Groups, solution: Solution) -> Conjugate | None:
    """The posterior is a product over the labels, each factor that of a scalar model."""
    model, bayes = solution.problem.model, Bayes(plan.sharing.own.problem)
    if bayes.best is None or (plan.weights is not None and not plan.shares):
        return None
    index = unused(model, "j", "k", "l")
    generic = Generic(plan.sharing, index, next(iter(plan.sharing.scalars)).rows, Indicator(plan.label, index))
    posterior, coming = restated(bayes.posterior, generic.within), restated(predictive(bayes), generic.within)
    opening = Step(SECTION, "posterior-by-label", (), {"index": index, "own": posterior.subjects})
    log_evidence = None if bayes.log_evidence is None else generic.over_labels(posterior.log_evidence)
    posterior = replace(posterior, steps=(opening, *posterior.steps))
    if plan.shares:
        shares = _of_simplex(plan.shares, solution, generic.size, S.Zero).posterior
        own = posterior.marginals or {bayes.problem.parameters[0].name: posterior}
        log_evidence = None if log_evidence is None else log_evidence + shares.log_evidence
        subjects, steps = (*posterior.subjects, plan.weights), (*posterior.steps, *shares.steps)
        family, marginals = f"{posterior.family} × {shares.family}", {**own, plan.shares.parameter.name: shares}
        posterior = Posterior(subjects, family, conditions=posterior.conditions, marginals=marginals, steps=steps)
    evidence = Derived(steps=bayes.evidence.steps)
    if log_evidence is not None:
        line = Line(log(Quantity("evidence")), log_evidence)
        evidence = Derived(exp_of(log_evidence), steps=(Step("evidence", "evidence-by-label", (line,)),))
    coming = replace(coming, steps=(Step("predictive", "predictive-by-label", (), {"index": index}), *coming.steps))
    return Conjugate(replace(posterior, log_evidence=log_evidence), evidence, coming)
