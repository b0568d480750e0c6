"""Groups of equal size, for which one variance component has the closed form of the analysis of variance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sympy import Basic, Expr, S, Symbol, exp, log

from derive.algebra.arrays import hat, hatted
from derive.algebra.monotone import linear_in
from derive.algebra.restating import unused
from derive.algebra.shapes import gather, without_constants
from derive.algebra.totals import total
from derive.domains import NON_NEGATIVE, POSITIVE, POSITIVE_INTEGERS, REALS, closed
from derive.expressions import Column, Mean, Quantity, Total
from derive.model import Model, Sample, Statement, Typed
from derive.solution import Line, Problem, Solution, Step
from derive.solver.narration.parts import in_entries
from derive.solver.pose.effects import Hierarchy, Integrated
from derive.solver.scalar.chain import solve_chain


@dataclass(frozen=True)
class Balanced:
    """Groups of so many `rows` each. `whole` names the one `bracket` that holds the `spread` of the effects.

    `free` maximises with that as a parameter, and `pooled` with no spread.
    """

    rows: Symbol
    spread: Symbol
    whole: Symbol
    bracket: Expr
    free: Solution
    pooled: Solution


def balanced_steps(hierarchy: Hierarchy, integrated: Integrated, problem: Problem) -> Iterator[Step]:
    if (found := _balanced(hierarchy, integrated, problem)) is None:
        return
    free, unit = found.free, problem.units[found.spread]
    (sample,), loglik = free.problem.model.samples, Quantity("loglik", *free.problem.units.values())
    (means, squares), named = sample.columns, Line(found.whole, found.bracket)
    opening = Step("balanced", "balanced.loglik", (Line(loglik, free.problem.log_likelihood),))
    values = {"rows": found.rows, "count": sample.size, "means": means, "squares": squares, "bracket": named}
    yield Step("balanced", "balanced.named", (), values, aside=replace(free, steps=(opening, *free.steps), plan=()))

    offset = found.bracket.xreplace({unit: S.Zero})
    variance = (found.whole - offset) * unit / (found.bracket - offset)
    yield Step("anova", "balanced.back", (), {"estimate": Line(hat(unit), hatted(variance, free.problem.parameters))})

    pairs = (in_entries(problem, name, found.pooled.estimates[name.name]) for name in found.pooled.problem.parameters)
    result = Step("anova", "balanced.pooled", tuple(Line(hat(own), formula) for own, formula in pairs))
    pooled = replace(found.pooled, steps=(result,), plan=())
    yield Step("anova", "balanced.zero", (), {"estimate": Line(hat(unit), S.Zero)}, aside=pooled)


def _balanced(hierarchy: Hierarchy, integrated: Integrated, problem: Problem) -> Balanced | None:
    """None unless a group is known by its mean and its sum of squares, and both maxima have formulas."""
    model, (response, *others), size = problem.model, hierarchy.sample.columns, hierarchy.sample.size
    if model.priors or model.constraints or len(others) > 1 or len(hierarchy.vanishing) != 1:
        return None
    (spread,), rows, whole = hierarchy.vanishing, unused(model, "m", "r"), unused(model, "v", "u")
    means, squares = (Column(unused(model, *wishes).name) for wishes in (("z", "w"), ("S", "W")))
    centre = Mean(response, size)
    statistics = {Total((response - centre) ** 2, size): squares, centre: means, size: rows}
    group = integrated.log_marginal.xreplace(statistics)
    brackets = {each.args[0] for each in group.atoms(log) if each.has(spread) and each.args[0].is_Add}
    if len(brackets) != 1:
        return None
    (bracket,) = brackets
    renamed = group.xreplace({bracket: whole})
    if renamed.has(spread, response) or not linear_in(bracket.xreplace({problem.units[spread]: spread}), spread):
        return None
    sample, rest = Sample(hierarchy.count, (), (means, squares)), [name for name in model.parameters if name != spread]
    free = _solved(renamed, sample, (*rest, whole), rows, problem)
    pooled = _solved(group.xreplace({spread: S.Zero}), sample, tuple(rest), rows, problem)
    return (
        Balanced(rows, spread, whole, bracket, free, pooled) if free.is_closed_form and pooled.is_closed_form else None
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
