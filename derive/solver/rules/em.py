"""Mixtures by EM. The M-step solves the model with its labels seen, on rows weighted by responsibilities."""

from collections.abc import Sequence
from dataclasses import replace

from sympy import Abs, Add, And, Basic, Expr, Max, Min, Mul, Piecewise, S, true
from sympy.logic.boolalg import Boolean

from derive import integrals
from derive.algebra.entries import at_label
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, log_of
from derive.algebra.rational import distribute
from derive.algebra.restating import found_in, names_in, picks, restated, unused
from derive.algebra.totals import depends_on
from derive.errors import ModelError
from derive.expressions import (
    Column,
    Entry,
    Greatest,
    Indicator,
    Label,
    Least,
    Median,
    Subsample,
    VectorColumn,
    row_columns,
    varies,
)
from derive.integrals.supports import exactness
from derive.model import Censored, Mixture, Model, Named, Sample, Statement, flattened
from derive.solution import Component, ForEach, Formula, Iterate, MixtureTerm, Problem, Solution
from derive.solver.narration.em import latent_steps, listed_steps
from derive.solver.pose import pose
from derive.solver.pose.latent import complete_model, latent_sample, responsibilities
from derive.solver.pose.pooling import WEIGHT
from derive.solver.pose.predictors import row_term, row_terms
from derive.solver.pose.ranges import is_discrete
from derive.solver.pose.terms import objective_of
from derive.solver.rules.rule import Maximise


def expect_labels(problem: Problem, maximise: Maximise) -> Solution | None:
    model = problem.model
    if model.latent:
        return _with_latent_column(problem, maximise)
    mixed = [each for each in model.observations if len(flattened(each.law).weights) > 1]
    return _with_listed_components(problem, mixed[0], maximise) if len(mixed) == len(model.samples) == 1 else None


def _with_latent_column(problem: Problem, maximise: Maximise) -> Solution:
    model, label, sample = problem.model, problem.model.latent[0].subject, latent_sample(problem.model)
    complete = pose(complete_model(model))
    m_step = maximise(complete)
    drawn = next(each for each in complete.model.observations if each.subject == label)
    facts = Facts.of(complete)
    log_weight = at_label(log_of(integrals.density(drawn.law, label, facts), facts))
    inside = And(*(each for each in complete.constraints if row_columns(each) & {*sample.columns, label}))
    log_density = distribute(at_label(complete.log_densities[sample.size]) - log_weight)
    own = [pick.array for pick in picks(sample) if pick.index == label]
    component = _component(complete, sample, log_weight, log_density, inside, own)
    others = [term for term in row_terms(complete) if term.axes != (sample.size,)]
    constraints = tuple(each for each in problem.constraints if not varies(each))
    objective = objective_of(
        replace(problem, constraints=constraints), [MixtureTerm(sample.size, (component,), label), *others]
    )
    estimates, steps = latent_steps(problem, complete, m_step, component)
    return Solution(problem, (Iterate(m_step, objective, _corners(complete, m_step)),), estimates, (), steps)


def _with_listed_components(problem: Problem, mixed: Statement, maximise: Maximise) -> Solution:
    model, law, (sample,) = problem.model, flattened(mixed.law), problem.model.samples
    if found_in(law, Label):
        raise ModelError("the components of a mixture need numbers for outcomes; code the labels as 0, 1, 2, …")
    labelled, back = _one_sample_each(model, mixed, law)
    complete = pose(labelled)
    if any(depends_on(node, model.parameters) for node in found_in(complete.objective, Indicator)):
        raise ModelError("a constant component's value must be known: the likelihood jumps wherever it meets a row")
    m_step = maximise(pose(_for_m_step(labelled)))
    facts = Facts.of(complete)
    parts = [Facts.of(problem).tidy(part) for part in integrals.parts(law, mixed.subject)]
    components = []
    for own, part, each in zip(labelled.samples, parts, law.components, strict=True):
        weight, *densities = (facts.tidy(integrals.density(each.law, each.subject, facts)) for each in own.statements)
        log_weight, log_density = (log_of(each, facts).xreplace(back) for each in (weight, Mul(*densities)))
        inside = [condition.xreplace(back) for condition in complete.constraints if depends_on(condition, own.columns)]
        inside.append(part.args[0].cond if isinstance(part, Piecewise) else true)
        shared = names_in(tuple(other for other in law.components if other is not each))
        statements = restated(own.statements[1:], back)
        components.append(
            _component(
                problem,
                replace(sample, statements=statements),
                log_weight,
                log_density,
                And(*inside),
                own=[name for name in model.parameters if name not in shared],
            )
        )
    objective = objective_of(problem, [MixtureTerm(sample.size, tuple(components))])
    terms = [weight * part for weight, part in zip(law.weights, parts, strict=True)]
    estimates, steps = listed_steps(problem, complete, m_step, terms, back, components)
    corners = restated(_corners(complete, m_step), back)
    return Solution(problem, (Iterate(m_step, objective, corners),), estimates, (), steps)


def _one_sample_each(model: Model, mixed: Statement, law: Mixture) -> tuple[Model, dict[Basic, Basic]]:
    """One sample for each component, as if the labels were seen, and what its names mean in the mixture."""
    (sample,), samples, counts = model.samples, [], dict(model.label_counts)
    back: dict[Basic, Basic] = {}
    weights_column = responsibilities(model, S(len(law.weights)))
    for place, (weight, part) in enumerate(zip(law.weights, law.components, strict=True), 1):
        size, *copies = (unused(model, f"{name.name}_{place}", besides=back) for name in (sample.size, *sample.columns))
        own = {
            column: VectorColumn(copy.name, *column.shape) if column.is_Matrix else Column(copy.name)
            for column, copy in zip(sample.columns, copies, strict=True)
        }
        statements = [replace(each, law=part) if each is mixed else each for each in sample.statements]
        statements.insert(0, Statement(mixed.subject, Named(WEIGHT, {"weight": weight})))
        samples.append(restated(Sample(size, tuple(statements), sample.columns, Entry(weights_column, place)), own))
        counts |= {copy: counts[column] for column, copy in own.items() if column in counts}
        back |= {
            size: Subsample(Entry(weights_column, place), sample.size),
            **{copy: name for name, copy in own.items()},
        }
    return replace(model, samples=tuple(samples), label_counts=counts), back


def _for_m_step(complete: Model) -> Model:
    """A known component adds only its weight. Constraints that join parameters are left to Newton's method."""

    def unknown(sample: Sample) -> Sample:
        weight, *rest = sample.statements
        return replace(sample, statements=(weight, *(s for s in rest if names_in(s).intersection(complete.parameters))))

    single = (each for each in complete.constraints if len(names_in(each).intersection(complete.parameters)) < 2)
    return replace(complete, samples=tuple(map(unknown, complete.samples)), constraints=tuple(single))


def _component(
    problem: Problem, sample: Sample, log_weight: Expr, log_density: Expr, inside: Boolean, own: Sequence[Basic]
) -> Component:
    """It may collapse if one of its `own` parameters stands in a term without the observations, as log σ does."""
    continuous = [each for each in sample.statements if not is_discrete(each.law)]
    subjects = [statement.subject for statement in continuous]
    normalisers = (term for term in Add.make_args(distribute(log_density)) if not depends_on(term, subjects))
    own = [name for name in own if name in problem.parameters]
    exact = Mul(*(exactness(each.law, each.subject) for each in continuous if isinstance(each.law, Censored)))
    term = row_term(problem, sample.size, as_loggamma(log_weight + log_density), [inside, log_weight])
    inside, log_weight = term.support  # in the predictors' names too
    may_collapse = bool(continuous) and any(depends_on(normaliser, own) for normaliser in normalisers)
    return Component(replace(term, support=()), log_weight, inside, bool(continuous), may_collapse, exact)


def _corners(complete: Problem, m_step: Solution) -> dict[Basic, Expr]:
    """The parameters whose M-step is a median or an extreme, each with the term among whose values it lies."""
    model, updates = complete.model, list(m_step.all_updates())
    covariates = {column for sample in model.samples for column in sample.columns}
    covariates -= {statement.subject for statement in model.observations}
    moving = [each for each in complete.constraints if varies(each) and not depends_on(each, covariates)]
    rough = names_in((*moving, *found_in(complete.objective, Abs, Min, Max)))
    arrays = {name: array for each in updates if isinstance(each, ForEach) for name, array in each.arrays.items()}
    unknown, found = [*complete.parameters, *arrays], {}
    for formula in (each for each in updates if isinstance(each, Formula)):
        nodes = found_in(tuple(case.value for case in formula.cases if case.exists), Least, Greatest, Median)
        name = arrays.get(formula.parameter, formula.parameter)
        is_of_data = len(nodes) == 1 and row_columns(nodes[0].term) <= {
            *covariates,
            *(each.subject for each in model.observations),
        }
        if name in rough and is_of_data and not depends_on(nodes[0], unknown):
            found[name] = nodes[0].term
    return found
