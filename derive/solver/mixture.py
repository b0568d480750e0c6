"""Mixtures by EM. The M-step is the scalar solver, on rows that are weighted by their responsibilities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sympy import Abs, Add, And, Basic, Expr, MatrixSymbol, Max, Min, Mul, Piecewise, S, Symbol, log, true

from derive import integrals
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, log_of
from derive.algebra.totals import holds
from derive.domains import POSITIVE_INTEGERS, PROBABILITY, REALS
from derive.errors import ModelError
from derive.expressions import (
    Column,
    Entry,
    Greatest,
    Group,
    Hat,
    Indicator,
    Least,
    Median,
    Quantity,
    Total,
    VectorColumn,
    varies,
)
from derive.expressions.labels import Subsample
from derive.families.family import Family, Parameter
from derive.model import Censored, Law, Mixture, Model, Named, Sample, Statement
from derive.solution import Line, Problem, Solution, Step
from derive.solution.labels import Component, LatentLabels, ListedMixture, StackedLatentLabels
from derive.solver.chain import maximise
from derive.solver.generic import argued, found_in, headed, names_in, picks, restated, unused
from derive.solver.groups import generic_of, with_probabilities, without_probabilities
from derive.solver.lagrange import lagrange_steps, probabilities_of, proportion, simplex_of
from derive.solver.opening import opening_steps
from derive.solver.pose import observations, pose
from derive.solver.shapes import join_logs
from derive.solver.simplex import runs_over_entries
from derive.solver.stacks import StackedGeneric

WEIGHT = Family("Weight", (Parameter("weight", PROBABILITY),), REALS, lambda _, weight: weight)
"""A component's weight, as one more factor of each row's density."""


def solve_mixture(model: Model) -> Solution | None:
    if model.latent:
        return _solve_latent(model)
    mixed = [each for each in observations(model) if len(_flattened(each.law).weights) > 1]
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


def _corners(problem: Problem, parts: Iterable[Solution | None]) -> dict[Symbol, Expr] | None:
    """The parameters whose M-step is a median or an extreme, each with the term among whose values it lies.

    None if Newton's method cannot finish the rest: a kink or an end of a support moves with one, or one is whole.
    """
    found = {}
    for plan in (part.plan for part in parts if part):
        for maximiser in (*plan.before, *plan.after):
            nodes = found_in(tuple(case.value for case in maximiser.cases if case.exists), Least, Greatest, Median)
            if len(nodes) == 1 and not holds(nodes[0], problem.parameters):
                found[maximiser.parameter] = nodes[0].term
    moving = [each for each in problem.constraints if varies(each) and not holds(each, _covariates(problem.model))]
    rough = names_in((*moving, *found_in(problem.objective, Abs, Min, Max))) & {*problem.parameters}
    whole = any(problem.domains[name].integer for name in problem.parameters)
    return None if whole or rough - found.keys() else {name: found[name] for name in found if name in rough}


def _covariates(model: Model) -> set[Basic]:
    columns = {column for sample in model.samples for column in sample.columns}
    return columns - {statement.subject for statement in observations(model)}


def _is_continuous(statements: Iterable[Statement]) -> bool:
    return any(not (domain.integer or domain.outcomes) for domain in (integrals.support(s.law) for s in statements))


def _solve_listed(model: Model, mixed: Statement) -> Solution | None:
    (sample,), law = model.samples, _flattened(mixed.law)
    if any(name.is_Matrix for name in names_in(model.samples)):
        raise ModelError("a list of components takes numbers; for vectors write z[i] ~ Categorical(pi) and latent z")
    shares = VectorColumn(unused(model, "r", "rho").name, len(law.weights), 1)
    samples, back = [], {}
    for place, (weight, part) in enumerate(zip(law.weights, law.components, strict=True), 1):
        size, *copies = (unused(model, f"{name.name}_{place}") for name in (sample.size, *sample.columns))
        own = {column: Column(copy.name) for column, copy in zip(sample.columns, copies, strict=True)}
        statements = [replace(each, law=part) if each is mixed else each for each in sample.statements]
        statements.insert(0, Statement(mixed.subject, Named(WEIGHT, {"weight": weight})))
        samples.append(restated(Sample(size, tuple(statements), sample.columns), own))
        back |= {size: Subsample(Entry(shares, place), sample.size), **{copy: name for name, copy in own.items()}}
    complete = pose(replace(model, samples=tuple(samples)))
    if any(holds(node, model.parameters) for node in found_in(complete.objective, Indicator)):
        raise ModelError(
            "the value of a constant component must be known: the likelihood jumps wherever it meets a row"
        )
    m_step = _listed_m_step(complete.model)
    if (corners := _corners(complete, [m_step])) is None:
        return None
    problem, parts = pose(model), integrals.parts(law, mixed.subject)
    components = tuple(_component(own, part, complete, back) for own, part in zip(samples, parts, strict=True))
    sizes = Add(*(own.size for own in samples))
    summed = {node: node.subs(sizes, sample.size) for node in found_in((m_step.steps, m_step.estimates), Add)}
    shown = restated(replace(m_step, plan=None), {node: value for node, value in summed.items() if node != value})
    estimates = restated(shown.estimates, back)
    terms = [weight * part for weight, part in zip(law.weights, parts, strict=True)]
    shared = tuple(Line(Entry(shares, place), Group(term) / Group(Add(*terms))) for place, term in enumerate(terms, 1))
    # A row has no responsibility where a component's indicator is 0, so the indicator's logarithm adds nothing.
    certain = {
        node: S.Zero
        for node in found_in(complete.log_likelihood, Total)
        if node.has(Indicator) and isinstance(node.term, log)
    }
    expected = join_logs(complete.log_likelihood.xreplace(certain), model.parameters) + complete.log_prior
    steps = (
        *opening_steps(problem),
        *_e_step(problem, shared, expected.xreplace(back), tuple(back[own.size] for own in samples)),
        *headed(argued(shown, "m-step", back, "expected"), None),
        *_closing(problem, _updates(problem.units, estimates), any(each.continuous for each in components)),
    )
    return Solution(problem, ListedMixture(components, m_step, restated(corners, back)), estimates, (), steps)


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
    return Component(log_weight, log_density, _is_continuous(sample.statements[1:]), inside)


def _solve_latent(model: Model) -> Solution:
    (drawn, *others), sample = model.latent, model.samples[0]
    vector = probabilities_of(drawn.law)
    if others or len(model.samples) > 1 or not isinstance(vector, MatrixSymbol):
        raise ModelError(
            "derive takes one latent column, z[i] ~ Categorical(pi), in a model of one sample; "
            "for weights of another form write Mixture([w, 1 - w], [first, second])"
        )
    if stray := [entry for entry in picks(model.samples) if entry.index != drawn.subject]:
        raise ModelError(f"beside the latent {drawn.subject}, derive cannot also fit the labels of {stray[0].index}")
    index = unused(model, *("j", "l") if any(map(runs_over_entries, sample.statements)) else ("k", "j", "l"))
    shares = VectorColumn(unused(model, "r", "rho").name, vector.rows, 1)
    generic = generic_of(without_probabilities(model, vector, []), index, Entry(shares, index), vector.rows)
    sharing, pooled, is_stacked = generic.sharing, generic.sharing.pooled, isinstance(generic, StackedGeneric)
    if drawn.subject in names_in(pooled.model.samples):
        raise ModelError(f"the latent {drawn.subject} may only pick entries, as in mu[{drawn.subject}[i]]")
    if (corners := {} if is_stacked else _corners(pooled, [sharing.own, sharing.shared])) is None:
        raise ModelError("derive cannot fit components with a whole-number parameter, or a kink that several move")
    term = Entry(vector, index) * pooled.densities[sample.size].xreplace(generic.entries(index))
    density, other = generic.over_labels(term), unused(model, "l", "j", besides=[index])
    problem = generic.problem(model, density, log(density), Total(log(density), sample.size))
    problem = with_probabilities(problem, vector, generic)
    problem = replace(problem, domains={**problem.domains, vector.rows: POSITIVE_INTEGERS})
    part = generic.count * log(Entry(vector, index))
    part += join_logs(pooled.log_likelihood, pooled.parameters).xreplace(generic.within)
    shared = (Line(generic.weight, Group(term) / density.xreplace({index: other})),)
    steps = [
        *opening_steps(problem),
        *_e_step(problem, shared, generic.over_labels(part) + problem.log_prior, (generic.count,)),
    ]
    estimates, simplex = {name.name: formula for name, formula in generic.estimates.items()}, None
    if vector in model.parameters:
        simplex = simplex_of(vector, index, generic.count, model)
        estimates[vector.name] = proportion(simplex, sample.size)
        steps += lagrange_steps(simplex, sample.size, model, "m-step")
    estimates = {name.name: estimates[name.name] for name in model.parameters}
    units = {name.name: unit for name, unit in pooled.units.items()}
    units = restated(units, generic.entries(index)) | {vector.name: Entry(vector, index)}
    units = {name: units[name.name] for name in model.parameters}
    component = Component(
        S.Zero,
        pooled.log_densities[sample.size],
        _is_continuous(sample.statements),
        And(*filter(varies, pooled.constraints)),
    )
    steps += [
        *generic.steps("m-step", "m-step", "expected"),
        *_closing(problem, _updates(units, estimates), component.continuous, is_stacked),
    ]
    return Solution(
        problem,
        (StackedLatentLabels if is_stacked else LatentLabels)(component, vector, sharing, simplex, corners),
        estimates,
        (),
        tuple(steps),
    )


def _e_step(problem: Problem, shares: tuple[Line, ...], expected: Expr, counts: tuple[Subsample, ...]) -> list[Step]:
    values = {"share": shares[0].left, "counts": counts, "posterior": bool(problem.model.priors)}
    return [
        Step("e-step", "responsibilities", shares, values),
        Step("e-step", "expected", (Line(Quantity("expected", *problem.units.values()), expected),), values),
    ]


def _updates(units: Mapping[Basic, Expr], estimates: Mapping[str, Expr]) -> tuple[Line, ...]:
    """Each explicit formula of the M-step, for σ² where that is the unit."""
    formulas = ((unit, estimates[name.name]) for name, unit in units.items())
    return tuple(
        Line(unit, formula**2 if unit.is_Pow else formula, "←") for unit, formula in formulas if not formula.has(Hat)
    )


def _closing(problem: Problem, updates: tuple[Line, ...], continuous: bool, stacked: bool = False) -> list[Step]:
    values = {"stacked": stacked, "posterior": bool(problem.model.priors), "explicit": bool(updates)}
    return [
        Step("em", "em-updates", updates, values),
        Step("em", "em-search", (), values),
        *[Step("em", "em-collapse", (), values)] * continuous,
    ]
