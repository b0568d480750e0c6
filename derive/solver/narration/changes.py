"""The steps for a change point: the likelihood, the two sides as two samples, and the profile over the splits."""

from collections.abc import Iterator
from dataclasses import replace

from derive.algebra.arrays import hat
from derive.algebra.shapes import join_logs, length
from derive.expressions import Product, Quantity
from derive.solution import Line, Problem, Solution, Step
from derive.solver.narration.opening import posterior_steps
from derive.solver.narration.parts import in_entries
from derive.solver.pose.changes import Sides

LONGEST_SHOWN = 40  # of a formula that is stated again once the working has found it


def change_steps(problem: Problem, sides: Sides, solution: Solution) -> Iterator[Step]:
    name, (before, after) = sides.parameter, sides.model.samples
    at, (density,) = tuple(problem.units.values()), problem.densities.values()
    lines = (
        Line(Quantity("likelihood", *at), Product(density, sides.sample.size)),
        Line(Quantity("loglik", *at), problem.log_likelihood),
    )
    yield Step("likelihood", "change.likelihood", lines, {"name": name, "has_lags": problem.model.has_lags})
    if solution.plan:
        values = {
            "name": name,
            "before": sides.position <= name,
            "sizes": (before.size, after.size),
            "copies": tuple(sample.statements[0].subject for sample in (before, after)),
            "has_covariates": len(before.given) > 2,
        }
        loglik = Line(
            Quantity("loglik", *solution.problem.units.values()),
            join_logs(solution.problem.log_likelihood, solution.problem.parameters),
        )
        bayes = posterior_steps(solution.problem) if problem.model.priors else ()
        steps = (Step("sides", "change.loglik", (loglik,)), *bayes, *solution.steps, *_result(solution))
        yield Step("sides", "change.sides", (), values, aside=replace(solution, steps=steps))
    values = {"name": name, "position": sides.position, "estimate": hat(name), "is_alone": not solution.plan}
    yield Step("splits", "change.profile", (), values)
    if solution.is_closed_form and solution.plan and not any(each.is_Matrix for each in sides.sample.columns):
        yield Step("splits", "change.running", routine=True)


def _result(solution: Solution) -> Iterator[Step]:
    problem = solution.problem
    pairs = [in_entries(problem, name, solution.estimates[name.name]) for name in problem.parameters]
    if solution.is_closed_form and pairs[1:] and all(length(formula) <= LONGEST_SHOWN for _, formula in pairs):
        yield Step("joint", "change.best", tuple(Line(hat(unit), formula) for unit, formula in pairs), routine=True)
