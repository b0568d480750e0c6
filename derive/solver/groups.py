"""Parameters for each label of an observed column."""

from dataclasses import replace

from sympy import Basic, Expr, MatrixSymbol, Symbol, log

from derive.errors import ModelError
from derive.expressions import Column, Entry, Indicator
from derive.expressions.labels import Member
from derive.model import Model, Sample, Statement
from derive.solution import Problem, Solution
from derive.solution.labels import Groups, StackedGroups
from derive.solver.generic import found_in, names_in, picks, unused, without_picks
from derive.solver.labelled import Generic
from derive.solver.lagrange import lagrange_steps, prior_on, prior_ranges, probabilities_of, proportion, simplex_of
from derive.solver.opening import opening_steps
from derive.solver.shapes import join_logs, without_constants
from derive.solver.sharing import share
from derive.solver.stacks import StackedGeneric, share_arrays


def solve_groups(model: Model) -> Solution | None:
    labels = sorted({entry.index for entry in picks(model.samples) if isinstance(entry.index, Column)}, key=str)
    if not labels or model.latent:
        return None
    if len(labels) > 1 or len(model.samples) > 1:
        raise ModelError(
            "derive fits parameters for the labels of one column, in one sample; "
            "join several columns of labels into one, or code them in a matrix, as in X[i] @ w"
        )
    (label,), (sample,) = labels, model.samples
    drawn = [each for each in sample.statements if each.subject == label and _is_vector(probabilities_of(each.law))]
    vector = probabilities_of(drawn[0].law) if drawn else None
    index = unused(model, "j", "k", "l")
    generic = generic_of(
        without_probabilities(model, vector, drawn),
        index,
        Indicator(label, index),
        None if vector is None else vector.rows,
    )
    problem, estimates = _problem(model, generic, label, vector), {n.name: e for n, e in generic.estimates.items()}
    shares = simplex_of(vector, index, generic.count, model) if vector in model.parameters else None
    values = {"index": index, "label": label, "count": generic.count}
    steps = [
        replace(step, reason="group-rows", values=values) if step.reason == "likelihood.counts" else step
        for step in opening_steps(problem)
    ]
    steps += generic.steps("each-group", "shared")
    if shares:
        estimates[shares.parameter.name] = proportion(shares, sample.size)
        steps += lagrange_steps(shares, sample.size, model, "label-shares")
    ordered = {name.name: estimates[name.name] for name in model.parameters}
    return Solution(
        problem,
        (StackedGroups if isinstance(generic, StackedGeneric) else Groups)(
            label, generic.sharing, shares, vector, generic.within
        ),
        ordered,
        generic.conditions,
        tuple(steps),
    )


def generic_of(model: Model, index: Symbol, weight: Expr, length: Expr | None) -> Generic:
    """The solution for the label `index`, whose rows have this weight."""
    entries = [each for each in picks(model.samples) if isinstance(each, Entry)]
    length = length or (entries[0].array.rows if entries else unused(model, "K", "J"))
    if found_in(model.samples, Member) or any(column.is_Matrix for column in model.samples[0].columns[:1]):
        return StackedGeneric(share_arrays(model), index, length, weight)
    return Generic(share(model), index, length, weight)


def _is_vector(argument: Basic | None) -> bool:
    return isinstance(argument, MatrixSymbol)


def without_probabilities(model: Model, vector: MatrixSymbol | None, drawn: list[Statement]) -> Model:
    """The model less the labels' own probabilities, which part from the rest in the logarithm."""
    (sample,) = model.samples
    statements = tuple(each for each in sample.statements if each not in drawn)
    read = names_in(without_picks(statements))  # a label that only picks entries is no column of numbers
    rest = replace(
        model,
        samples=(Sample(sample.size, statements, tuple(column for column in sample.columns if column in read)),),
        parameters=tuple(name for name in model.parameters if name != vector),
        priors=tuple(prior for prior in model.priors if vector not in prior.subject.free_symbols),
        constraints=tuple(each for each in model.constraints if vector not in each.free_symbols),
        latent=(),
    )
    used = names_in((rest.samples, rest.priors, rest.constraints))
    if vector in used:
        raise ModelError(f"{vector} holds the labels' probabilities, and derive cannot also use it elsewhere")
    return replace(rest, constants=tuple(name for name in model.constants if name in used))


def _problem(model: Model, generic: Generic, label: Column, vector: MatrixSymbol | None) -> Problem:
    pooled, by_row = generic.sharing.pooled, generic.entries(label)
    density, log_density = (each[generic.size].xreplace(by_row) for each in (pooled.densities, pooled.log_densities))
    part = join_logs(pooled.log_likelihood, pooled.parameters).xreplace(generic.within)
    if vector is not None:
        density, log_density = density * Entry(vector, label), log_density + log(Entry(vector, label))
        part += generic.count * log(Entry(vector, generic.index))
    return with_probabilities(generic.problem(model, density, log_density, generic.over_labels(part)), vector, generic)


def with_probabilities(problem: Problem, vector: MatrixSymbol | None, generic: Generic) -> Problem:
    """The problem with the range of the labels' probabilities, and their prior."""
    if vector is None:
        return problem
    model, ranges = problem.model, prior_ranges(problem.model, vector)
    if vector not in model.parameters:
        return replace(problem, domains={**problem.domains, **ranges})
    log_prior = problem.log_prior + simplex_of(vector, generic.index, generic.count, model).log_prior
    units = {**problem.units, vector: vector}
    return replace(
        problem,
        prior=problem.prior * prior_on(vector, model, generic.index),
        log_prior=log_prior,
        objective=without_constants(problem.log_likelihood + log_prior, model.parameters),
        domains={**problem.domains, **ranges},
        natural={**problem.natural, vector: ranges[vector]},
        units={name: units[name] for name in model.parameters},
    )
