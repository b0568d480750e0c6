"""A score that is linear in the predictor gives linear equations for the coefficients: the normal equations."""

from derive.algebra.arrays import hat, hatted
from derive.algebra.facts import Facts
from derive.expressions import CONST
from derive.solution import Line, Problem, Solution, Step, Subproblem
from derive.solver.narration.normal_equations import SquaresPage
from derive.solver.narration.parts import objective_name
from derive.solver.narration.thresholds import threshold_steps
from derive.solver.pose.pooling import picked_labels
from derive.solver.pose.predictors import linear_model, scalar_linear_model
from derive.solver.pose.squares import as_squares
from derive.solver.rules.rule import Maximise, in_order
from derive.solver.rules.scalars import maximise_scalars


def solve_quadratic(problem: Problem, _: Maximise) -> Solution | None:
    facts, has_vectors = Facts.of(problem), any(name.is_Matrix for name in problem.parameters)
    if not problem.model.samples or picked_labels(problem.model):
        return None
    linear = linear_model(problem, facts) if has_vectors else scalar_linear_model(problem)
    squares = linear and as_squares(problem, linear, facts)
    if not linear or not squares or (squares.is_nonsmooth and not has_vectors):
        return None
    names, page = list(squares.columns), SquaresPage(problem, squares)
    steps = list(page.stacking(linear.priors))
    if squares.is_nonsmooth:
        steps += threshold_steps(problem, linear)
        return Solution(problem, (squares,), {name.name: hat(name) for name in names}, (), tuple(steps))

    formulas, solving = page.solved()
    estimates = {name.name: formula for name, formula in formulas.items()}
    if len(names) == len(problem.parameters):
        return Solution(problem, (squares,), estimates, (), (*steps, *solving))

    least, profile = page.sum_of_squares(), squares.rest + squares.prior_rest - squares.scale * squares.least / 2
    scalars = maximise_scalars(problem, profile, {squares.least: least.xreplace(formulas)}, names)
    lines = (
        Line(squares.least, hatted(least, names)),
        Line(objective_name(problem, names), scalars.solution.problem.objective + CONST),
    )
    values = {
        "estimates": tuple(map(hat, names)),
        "rest": tuple(scalars.solution.problem.units.values()),
        "penalised": bool(squares.shrinkage),
    }
    steps += [*solving, Step("rest", "squares-profile", lines, values), *scalars.steps]
    plan = (squares, Subproblem(scalars.solution))
    return Solution(problem, plan, in_order(problem, estimates | scalars.estimates), scalars.conditions, tuple(steps))
