"""K components of one form, picked by a latent label, through one generic component."""

from dataclasses import replace

from sympy import And, MatrixSymbol, S, log

from derive.domains import POSITIVE_INTEGERS
from derive.errors import ModelError
from derive.expressions import (
    Entry,
    Group,
    Total,
    VectorColumn,
    varies,
)
from derive.model import Model
from derive.solution import Line, Problem, Solution, Step
from derive.solution.labels import Component, LatentLabels, StackedLatentLabels
from derive.solver.em import closing_steps, corners_of, e_steps, is_continuous, updates_of
from derive.solver.generic import names_in, picks, unused, without_picks
from derive.solver.groups import generic_of, with_probabilities, without_probabilities
from derive.solver.labelled import Generic
from derive.solver.lagrange import lagrange_steps, probabilities_of, proportion, simplex_of
from derive.solver.opening import opening_steps
from derive.solver.shapes import join_logs
from derive.solver.simplex import runs_over_entries
from derive.solver.stacks import StackedGeneric


def solve_latent(model: Model) -> Solution:
    sample, vector = model.samples[0], _weights_of(model)
    letters = ("j", "l") if any(map(runs_over_entries, sample.statements)) else ("k", "j", "l")
    index, shares = unused(model, *letters), VectorColumn(unused(model, "r", "rho").name, vector.rows, 1)
    generic = generic_of(without_probabilities(model, vector, []), index, Entry(shares, index), vector.rows)
    sharing, pooled, is_stacked = generic.sharing, generic.sharing.pooled, isinstance(generic, StackedGeneric)
    if (corners := {} if is_stacked else corners_of(pooled, [sharing.own, sharing.shared])) is None:
        raise ModelError("derive cannot fit components with a whole-number parameter, or a kink that several move")
    problem, steps = _posed(model, generic, vector)
    estimates, simplex = {name.name: formula for name, formula in generic.estimates.items()}, None
    if vector in model.parameters:
        simplex = simplex_of(vector, index, generic.count, model)
        estimates[vector.name] = proportion(simplex, sample.size)
        steps += lagrange_steps(simplex, sample.size, model, "m-step")
    estimates = {name.name: estimates[name.name] for name in model.parameters}
    units = {name.name: unit.xreplace(generic.entries(index)) for name, unit in pooled.units.items()}
    updates = updates_of({name: units.get(name.name, Entry(vector, index)) for name in model.parameters}, estimates)
    inside = And(*filter(varies, pooled.constraints))
    component = Component(S.Zero, pooled.log_densities[sample.size], is_continuous(sample.statements), inside)
    steps += [
        *generic.steps("m-step", "m-step", "expected"),
        *closing_steps(problem, updates, component.continuous, is_stacked),
    ]
    plan = (StackedLatentLabels if is_stacked else LatentLabels)(component, vector, sharing, simplex, corners)
    return Solution(problem, plan, estimates, (), tuple(steps))


def _weights_of(model: Model) -> MatrixSymbol:
    label, vector = model.latent[0].subject, probabilities_of(model.latent[0].law)
    if len(model.latent) > 1 or len(model.samples) > 1 or not isinstance(vector, MatrixSymbol):
        raise ModelError(
            "derive takes one latent column, z[i] ~ Categorical(pi), in a model of one sample; "
            "for weights of another form write Mixture([w, 1 - w], [first, second])"
        )
    if stray := [entry for entry in picks(model.samples) if entry.index != label]:
        raise ModelError(f"beside the latent {label}, derive cannot also fit the labels of {stray[0].index}")
    if label in names_in(without_picks(model.samples)):
        raise ModelError(f"the latent {label} may only pick entries, as in mu[{label}[i]]")
    return vector


def _posed(model: Model, generic: Generic, vector: MatrixSymbol) -> tuple[Problem, list[Step]]:
    """The problem with the labels summed out, and the steps as far as Q."""
    pooled, index, size = generic.sharing.pooled, generic.index, generic.size
    term = Entry(vector, index) * pooled.densities[size].xreplace(generic.entries(index))
    density, other = generic.over_labels(term), unused(model, "l", "j", besides=[index])
    problem = with_probabilities(
        generic.problem(model, density, log(density), Total(log(density), size)), vector, generic
    )
    problem = replace(problem, domains={**problem.domains, vector.rows: POSITIVE_INTEGERS})
    part = join_logs(pooled.log_likelihood, pooled.parameters).xreplace(generic.within)
    expected = generic.over_labels(generic.count * log(Entry(vector, index)) + part) + problem.log_prior
    shares = (Line(generic.weight, Group(term) / density.xreplace({index: other})),)
    return problem, [*opening_steps(problem), *e_steps(problem, shares, expected, (generic.count,))]
