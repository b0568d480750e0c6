"""A score that is linear in the predictor gives linear equations for the coefficients: the normal equations."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Add, Basic, Expr, Tuple

from derive.algebra.facts import Facts
from derive.algebra.rational import distribute, simplest
from derive.algebra.totals import holds, split_factors, total
from derive.algebra.words import assemble, words
from derive.domains import REALS
from derive.expressions import CONST, Rows, Total, symbol, varies
from derive.solution import Line, Problem, Solution, Step
from derive.solution.arrays import Regression, Squares
from derive.solver.array_priors import across
from derive.solver.normal_equations import data_squares, penalties, solve_equations, sum_of_squares
from derive.solver.opening import opening_steps
from derive.solver.predictor_steps import threshold_steps
from derive.solver.predictors import is_kinked, scalar_term
from derive.solver.quadratic import free_name, hat, hatted, maximise_scalars, objective_name
from derive.solver.region import end_of
from derive.solver.shapes import without_constants

MOST_ELIMINATED = 4  # scalars and vectors together: the formulas grow threefold with each


def solve_scalar_squares(problem: Problem) -> Solution | None:
    """For a predictor with a name for each coefficient, as in a + b·xᵢ + c·xᵢ²."""
    term = scalar_term(problem)
    regression = term and Regression((term,), (), problem.log_prior, problem.constraints, True)
    solution = regression and solve_squares(problem, regression, Facts.of(problem))
    return solution if solution and isinstance(solution.plan, Squares) and not solution.plan.cornered else None


def solve_squares(problem: Problem, regression: Regression, facts: Facts) -> Solution | None:
    if (plan := _as_squares(problem, regression, facts)) is None or not _stands_apart(problem, plan):
        return None
    names = list(regression.coefficients)
    steps = [*opening_steps(problem), *_stacking(problem, plan)]
    if plan.cornered:
        steps += threshold_steps(problem, regression) if any(name.is_Matrix for name in names) else ()
        return Solution(problem, plan, {name.name: hat(name) for name in names}, (), tuple(steps))
    formulas, solving = solve_equations(problem, plan)
    estimates, conditions, steps = {name.name: each for name, each in formulas.items()}, (), steps + solving
    if len(names) < len(problem.parameters):
        profile, least = rest_of(problem, plan) - plan.scale * plan.least / 2, sum_of_squares(plan)
        scalars, more, conditions, own = maximise_scalars(
            problem, profile, {plan.least: least.xreplace(formulas)}, names
        )
        plan, estimates = replace(plan, scalars=scalars), estimates | more
        lines = (
            Line(plan.least, hatted(least, names)),
            Line(objective_name(problem, names), scalars.problem.objective + CONST),
        )
        values = {"estimates": tuple(map(hat, names)), "rest": tuple(scalars.problem.units.values())}
        steps += [Step("rest", "squares-profile", lines, values | {"penalised": bool(plan.shrinkage)}), *own]
    return Solution(
        problem, plan, {name.name: estimates[name.name] for name in problem.parameters}, conditions, tuple(steps)
    )


def _as_squares(problem: Problem, regression: Regression, facts: Facts) -> Squares | None:
    """The plan, if the rows' log-density and the coefficients' priors are quadratic, but for kinks in the priors."""
    term, *more = regression.terms
    if (
        more
        or len(term.predictors) != 1
        or term.constraints
        or is_kinked(term.log_density, [eta := term.predictors[0].name])
    ):
        return None
    curvature = -term.log_density.diff(eta, 2)
    if curvature.has(eta) or not facts.is_nonnegative(curvature := simplest(curvature)):
        return None
    weight, scale = split_factors(curvature, varies)
    if not facts.is_positive(scale) or (shrinkage := _shrinkage(regression, scale)) is None:
        return None
    response = simplest(term.log_density.diff(eta).xreplace({eta: 0}) / curvature)
    cornered = any(prior.kink for prior in regression.priors) or any(
        problem.domains[name] != REALS for name in regression.coefficients
    )
    least = symbol(free_name(problem, *(("R", "T") if shrinkage else ("RSS", "R"))))
    return Squares(regression, scale, weight, response, shrinkage, least, None, cornered)


def _stands_apart(problem: Problem, plan: Squares) -> bool:
    """Whether the data and the coefficients are only in the sum of squares, and the other parameters only outside."""
    names = list(plan.regression.coefficients)
    vectors, rest = (
        [name for name in names if name.is_Matrix],
        without_constants(rest_of(problem, plan), problem.parameters),
    )
    inside = Tuple(plan.weight, plan.response, *(part for pair in plan.shrinkage.values() for part in pair))
    if holds(inside, problem.parameters) or holds(Tuple(rest, *plan.regression.constraints), names) or rest.has(Total):
        return False
    if plan.cornered:
        ends = (end_of(problem.domains[name], side) for name in names for side in (-1, 1))
        return len(names) == len(problem.parameters) and all(end.closed or end.value.is_infinite for end in ends)
    # Vectors share one letter for their lengths, which may differ.
    return not vectors or (len(names) <= MOST_ELIMINATED and not (vectors[1:] and rest.has(vectors[0].rows)))


def _shrinkage(regression: Regression, scale: Expr) -> dict[Basic, tuple[Basic, Basic]] | None:
    """Each quadratic prior's precision, in units of the data's, and its mean."""
    found = {}
    for prior in regression.priors:
        if prior.rest is None:
            return None
        if prior.precision is not None:
            relative = {word: simplest(factor / scale) for word, factor in words(prior.precision).items()}
            found[prior.vector] = assemble(relative, prior.precision.shape), prior.mean
    for name in regression.coefficients:
        if not name.is_Matrix and (precision := -regression.scalar_prior.diff(name, 2)) != 0:
            if precision.has(name):
                return None
            found[name] = (
                simplest(precision / scale),
                simplest(regression.scalar_prior.diff(name).xreplace({name: 0}) / precision),
            )
    return found


def rest_of(problem: Problem, plan: Squares, priors: bool = True) -> Expr:
    """The log-likelihood, and the log-prior, where every square is zero. Constants are kept."""
    regression = plan.regression
    term = regression.terms[0]
    row = distribute(term.log_density.xreplace({term.predictors[0].name: plan.response}))
    peaks = {name: mean for name, (_, mean) in plan.shrinkage.items() if not name.is_Matrix}
    others = Add(*(prior.rest for prior in regression.priors), regression.scalar_prior.xreplace(peaks))
    return total(row, term.size) + (others if priors else 0)


def _stacking(problem: Problem, plan: Squares) -> Iterator[Step]:
    regression, size = plan.regression, plan.regression.terms[0].size
    kinks = [(prior.entry, *prior.kink) for prior in regression.priors if prior.kink and prior.entry is not None]
    absolute = (across(-c * abs(entry - centre), entry.index, entry.array.rows) for entry, c, centre in kinks)
    squares = (-plan.scale * part / 2 for part in (data_squares(plan), *penalties(plan)))
    objective = Add(without_constants(rest_of(problem, plan), problem.parameters), *squares, *absolute)
    if rows := [column for column in regression.coefficients.values() if column.is_Matrix]:
        values = {
            "response": Rows(plan.response, size),
            "each": plan.response,
            "matrix": Rows(rows[0], size),
            "row": rows[0].T,
        }
        yield Step("matrices", "stack", (Line(objective_name(problem), objective + CONST),), values)
