"""Groups of equal size, for which one variance component has the closed form of the analysis of variance."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Basic, Expr, S, exp, log

from derive.algebra.arrays import hat, hatted
from derive.algebra.monotone import linear_in
from derive.algebra.restating import unused
from derive.algebra.shapes import gather, without_constants
from derive.algebra.totals import total
from derive.domains import NON_NEGATIVE, POSITIVE, POSITIVE_INTEGERS, REALS, closed
from derive.expressions import Column, Mean, Quantity, Total
from derive.model import Model, Sample, Statement, Typed
from derive.solution import Line, Problem, Solution, Step
from derive.solver.pose.effects import Hierarchy, Integrated
from derive.solver.scalar.chain import solve_chain


def balanced_steps(hierarchy: Hierarchy, integrated: Integrated, problem: Problem) -> Iterator[Step]:
    """If every group has m rows, the one bracket that holds the effect's variance is a parameter of its own."""
    model, (response, *others), size = problem.model, hierarchy.sample.columns, hierarchy.sample.size
    if model.priors or model.constraints or len(others) > 1 or len(hierarchy.vanishing) != 1:
        return
    (spread,), rows, whole = hierarchy.vanishing, unused(model, "m", "r"), unused(model, "v", "u")
    centre = Mean(response, size)
    means, squares = (Column(unused(model, *wishes).name) for wishes in (("z", "w"), ("S", "W")))
    group = integrated.log_marginal.xreplace(
        {Total((response - centre) ** 2, size): squares, centre: means, size: rows}
    )
    brackets = {each.args[0] for each in group.atoms(log) if each.has(spread) and each.args[0].is_Add}
    if len(brackets) != 1 or (pooled := group.xreplace({spread: S.Zero})).has(S.NaN, S.ComplexInfinity):
        return
    (bracket,), unit = brackets, problem.units[spread]
    renamed = group.xreplace({bracket: whole})
    if renamed.has(spread, response) or (line := linear_in(bracket.xreplace({unit: spread}), spread)) is None:
        return
    sample = Sample(hierarchy.count, (), (means, squares))
    rest = tuple(name for name in problem.parameters if name != spread)
    free, at_zero = (
        _solved(renamed, sample, (*rest, whole), rows, problem),
        _solved(pooled, sample, rest, rows, problem),
    )
    if not (free.is_closed_form and at_zero.is_closed_form):
        return
    values = {
        "rows": rows,
        "count": hierarchy.count,
        "means": means,
        "squares": squares,
        "bracket": Line(whole, bracket),
    }
    opening = Step(
        "balanced",
        "balanced.loglik",
        (Line(Quantity("loglik", *free.problem.units.values()), free.problem.log_likelihood),),
    )
    yield Step("balanced", "balanced.named", (), values, aside=replace(free, steps=(opening, *free.steps), plan=()))
    slope, offset = line
    estimate = Line(hat(unit), hatted((whole - offset) / slope, [whole, *rest]))
    yield Step("anova", "balanced.back", (), {"estimate": estimate})
    lines = tuple(
        Line(hat(problem.units[name]), problem.units[name].xreplace({name: at_zero.estimates[name.name]}))
        for name in rest
    )
    zero = Step("anova", "balanced.pooled", lines)
    yield Step(
        "anova",
        "balanced.zero",
        (),
        {"estimate": Line(hat(unit), S.Zero)},
        aside=replace(at_zero, steps=(zero,), plan=()),
    )


def _solved(group: Expr, sample: Sample, parameters: tuple[Basic, ...], rows: Basic, whole: Problem) -> Solution:
    """The groups are the rows, each with its mean and its sum of squares, and with this log-likelihood."""
    means, squares = sample.columns
    statement = Statement(means, Typed(means, exp(group), REALS))
    model = Model("", (replace(sample, statements=(statement,)),), parameters, (*whole.model.constants, rows))
    ranges = {
        means: REALS,
        squares: NON_NEGATIVE,
        rows: closed(2, S.Infinity, integer=True),
        sample.size: POSITIVE_INTEGERS,
    }
    domains = {name: whole.domains.get(name, POSITIVE) for name in (*parameters, *whole.model.constants)} | ranges
    log_likelihood = gather(total(group, sample.size), parameters)
    problem = replace(
        whole,
        model=model,
        densities={sample.size: exp(group)},
        log_densities={sample.size: group},
        log_likelihood=log_likelihood,
        objective=without_constants(log_likelihood, parameters),
        domains=domains,
        natural={name: domains[name] for name in parameters},
        units={name: whole.units.get(name, name) for name in parameters},
    )
    return solve_chain(problem)
