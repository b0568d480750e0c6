"""Mixtures by EM. The M-step is the scalar solver, on rows that are weighted by their responsibilities."""

from dataclasses import replace

from sympy import Add, And, Basic, Expr, Mul, Piecewise, S, Symbol, log, true

from derive import integrals
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, log_of
from derive.algebra.totals import holds
from derive.domains import PROBABILITY, REALS
from derive.errors import ModelError
from derive.expressions import (
    Column,
    Entry,
    Group,
    Indicator,
    Label,
    Total,
    VectorColumn,
)
from derive.expressions.labels import Subsample
from derive.families.family import Family, Parameter
from derive.model import Censored, Law, Mixture, Model, Named, Sample, Statement
from derive.solution import Line, Problem, Solution
from derive.solution.labels import Component, ListedMixture
from derive.solver.chain import maximise
from derive.solver.em import closing_steps, corners_of, e_steps, is_continuous, updates_of
from derive.solver.generic import argued, found_in, names_in, restated, unused
from derive.solver.latent import solve_latent
from derive.solver.opening import opening_steps
from derive.solver.pose import pose
from derive.solver.shapes import join_logs

WEIGHT = Family("Weight", (Parameter("weight", PROBABILITY),), REALS, lambda _, weight: weight)
"""A component's weight, as one more factor of each row's density."""


def solve_mixture(model: Model) -> Solution | None:
    if model.latent:
        return solve_latent(model)
    mixed = [each for each in model.observations if len(_flattened(each.law).weights) > 1]
    return _solve_listed(model, mixed[0]) if len(mixed) == len(model.samples) == 1 else None


def _flattened(law: Law) -> Mixture:
    """One list of components. A censored mixture is the mixture of its censored components."""
    if isinstance(law, Censored):
        base = _flattened(law.base)
        return Mixture(base.weights, tuple(replace(law, base=part) for part in base.components))
    if not isinstance(law, Mixture):
        return Mixture((S.One,), (law,))
    inner = [_flattened(part) for part in law.components]
    weights = (outer * weight for outer, part in zip(law.weights, inner, strict=True) for weight in part.weights)
    return Mixture(tuple(weights), tuple(each for part in inner for each in part.components))


def _solve_listed(model: Model, mixed: Statement) -> Solution | None:
    law = _flattened(mixed.law)
    if any(name.is_Matrix for name in names_in(model.samples)):
        raise ModelError(
            "the components of a Mixture([…], […]) take single numbers; for vector observations write "
            "z[i] ~ Categorical(pi); x[i] ~ MultivariateNormal(mu[z[i]], Sigma[z[i]]); latent z"
        )
    if found_in(law, Label):
        raise ModelError("the components of a mixture need numbers for outcomes; code the labels as 0, 1, 2, …")
    samples, back = _labelled_samples(model, mixed, law)
    complete = pose(replace(model, samples=samples))
    if any(holds(node, model.parameters) for node in found_in(complete.objective, Indicator)):
        raise ModelError("a constant component's value must be known: the likelihood jumps wherever it meets a row")
    m_step = _listed_m_step(complete.model)
    if (corners := corners_of(complete, [m_step])) is None:
        return None
    problem = pose(model)
    parts = [Facts.of(problem).tidy(part) for part in integrals.parts(law, mixed.subject)]
    components = tuple(_component(own, part, complete, back) for own, part in zip(samples, parts, strict=True))
    shown = _with_whole_size(m_step, model.samples[0].size)
    estimates, counts = restated(shown.estimates, back), tuple(back[own.size] for own in samples)
    terms = [weight * part for weight, part in zip(law.weights, parts, strict=True)]
    shares = tuple(Line(n.term, Group(term) / Group(Add(*terms))) for n, term in zip(counts, terms, strict=True))
    steps = (
        *opening_steps(problem),
        *e_steps(problem, shares, _expected(complete).xreplace(back), counts),
        *argued(shown, "m-step", back, "expected"),
        *closing_steps(problem, updates_of(problem.units, estimates), any(each.continuous for each in components)),
    )
    return Solution(problem, ListedMixture(components, m_step, restated(corners, back)), estimates, (), steps)


def _labelled_samples(model: Model, mixed: Statement, law: Mixture) -> tuple[tuple[Sample, ...], dict[Basic, Basic]]:
    """One sample for each component, as if the labels were seen, and what its names mean in the mixture."""
    (sample,), samples = model.samples, []
    back: dict[Basic, Basic] = {}
    shares = VectorColumn(unused(model, "r", "rho").name, len(law.weights), 1)
    for place, (weight, part) in enumerate(zip(law.weights, law.components, strict=True), 1):
        size, *copies = (unused(model, f"{name.name}_{place}", besides=back) for name in (sample.size, *sample.columns))
        own = {column: Column(copy.name) for column, copy in zip(sample.columns, copies, strict=True)}
        statements = [replace(each, law=part) if each is mixed else each for each in sample.statements]
        statements.insert(0, Statement(mixed.subject, Named(WEIGHT, {"weight": weight})))
        samples.append(restated(Sample(size, tuple(statements), sample.columns), own))
        back |= {size: Subsample(Entry(shares, place), sample.size), **{copy: name for name, copy in own.items()}}
    return tuple(samples), back


def _expected(complete: Problem) -> Expr:
    """A row has no responsibility where a component's indicator is 0, so the indicator's logarithm adds nothing."""
    logs = (node for node in found_in(complete.log_likelihood, Total) if isinstance(node.term, log))
    certain = {node: S.Zero for node in logs if node.has(Indicator)}
    return join_logs(complete.log_likelihood.xreplace(certain), complete.parameters) + complete.log_prior


def _with_whole_size(m_step: Solution, size: Symbol) -> Solution:
    """For the page, with n for n₁ + n₂ + …"""
    sizes = Add(*(sample.size for sample in m_step.problem.model.samples))
    summed = {node: node.subs(sizes, size) for node in found_in((m_step.steps, m_step.estimates), Add)}
    return restated(m_step, {node: value for node, value in summed.items() if node != value})


def _listed_m_step(complete: Model) -> Solution:
    """A known component adds only its weight. Constraints that join parameters are left to Newton's method."""

    def unknown(sample: Sample) -> Sample:
        weight, *rest = sample.statements
        return replace(sample, statements=(weight, *(s for s in rest if names_in(s).intersection(complete.parameters))))

    joint = (each for each in complete.constraints if len(names_in(each).intersection(complete.parameters)) < 2)
    return maximise(pose(replace(complete, samples=tuple(map(unknown, complete.samples)), constraints=tuple(joint))))


def _component(sample: Sample, masked: Expr, complete: Problem, back: dict[Basic, Basic]) -> Component:
    facts = Facts.of(complete)
    weight, density = (
        Mul(*(facts.tidy(integrals.density(each.law, each.subject, facts)) for each in statements))
        for statements in (sample.statements[:1], sample.statements[1:])
    )
    log_weight, log_density = (as_loggamma(log_of(each, facts)).xreplace(back) for each in (weight, density))
    inside = masked.args[0].cond if isinstance(masked, Piecewise) else true
    inside = And(inside, *(each.xreplace(back) for each in complete.constraints if holds(each, sample.columns)))
    return Component(log_weight, log_density, is_continuous(sample.statements[1:]), inside)
