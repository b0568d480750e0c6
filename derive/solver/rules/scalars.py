"""Parameters that are single numbers: those of a whole model, or those that are left once the arrays are found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sympy import Basic, Expr, S, Symbol, Tuple, oo
from sympy.logic.boolalg import Boolean

from derive.algebra.shapes import without_constants
from derive.algebra.single import as_mean, in_observations
from derive.algebra.totals import depends_on
from derive.domains import NON_NEGATIVE, closed
from derive.expressions import Across
from derive.solution import Problem, Solution, Step
from derive.solver.narration.parts import beside_arrays
from derive.solver.pose.predictors import holds_arrays
from derive.solver.pose.region import parts_of
from derive.solver.rules.rule import Maximise
from derive.solver.scalar.chain import solve_chain


@dataclass(frozen=True)
class Scalars:
    """The `solution` has short names for its sums. The other fields spell them out, for the page of the whole."""

    solution: Solution
    estimates: dict[str, Basic]
    conditions: tuple[Boolean, ...]
    steps: list[Step]


def maximise_scalars(problem: Problem, objective: Expr, sums: Mapping[Symbol, Expr], found: Sequence[Basic]) -> Scalars:
    """Solve for the parameters that are not yet `found`. The objective holds data only through `sums`."""
    model = problem.model
    names = tuple(name for name in problem.parameters if name not in found)
    objective = without_constants(objective, names)
    constraints = tuple(condition for condition in problem.constraints if depends_on(condition, names))
    ends = (end for name in names for end in (problem.domains[name].lower, problem.domains[name].upper))
    used = set().union(*(S(part).free_symbols for part in (objective, *constraints, *ends)))
    constants = tuple(sorted(used - set(names), key=str))
    sizes = [
        *(sample.size for sample in model.samples),
        *(name.rows for name in (*found, *model.samples[0].columns) if name.is_Matrix and name.rows.is_Symbol),
    ]
    own = replace(
        problem,
        model=replace(model, samples=(), parameters=names, constants=constants),
        densities={},
        log_densities={},
        log_likelihood=S.Zero,
        log_prior=objective,
        objective=objective,
        domains={**dict.fromkeys(sums, NON_NEGATIVE), **problem.domains, **dict.fromkeys(sizes, closed(1, oo))},
        checks=tuple(check for check in problem.checks if check.free_symbols <= used),
        constraints=constraints,
        units={name: problem.units[name] for name in names},
    )
    solution = solve_chain(own)
    estimates = {name: formula.xreplace(sums) for name, formula in solution.estimates.items()}
    conditions = tuple(condition.xreplace(sums) for condition in solution.conditions)
    return Scalars(solution, estimates, conditions, beside_arrays(solution, problem, found))


def solve_scalar(problem: Problem, _: Maximise) -> Solution | None:
    """One number at a time. Whatever no strategy solves is left to a search over its profile."""
    whole = Tuple(problem.objective, *problem.constraints, *problem.parameters)
    if holds_arrays(whole, problem.parameters) or problem.objective.has(Across):
        return None
    return _solve_with_singles(problem) if problem.model.single_columns else solve_chain(problem)


def _solve_with_singles(problem: Problem) -> Solution:
    """One observation has no sum to take apart, so more has a closed form: a Cauchy's centre, a population's size."""
    model = problem.model
    ends = (each for column in model.single_columns for each in problem.domains[column].relations(column))
    ranges = (part for each in ends for part in parts_of(each))
    objective, constraints, checks = (
        in_observations(part, model)
        for part in (problem.objective, Tuple(*problem.constraints), Tuple(*problem.checks, *ranges))
    )
    objective = without_constants(objective, problem.parameters)
    solution = solve_chain(replace(problem, objective=objective, constraints=tuple(constraints), checks=tuple(checks)))
    estimates = {name: as_mean(formula, model) for name, formula in solution.estimates.items()}
    return replace(solution, problem=problem, estimates=estimates)
