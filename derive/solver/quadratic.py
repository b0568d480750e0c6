"""What the routes for arrays share: names on the page, and the scalars' problem once the arrays are found."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sympy import Add, Basic, Expr, MatAdd, MatMul, MatrixSymbol, Mul, S, Symbol, ZeroMatrix, oo
from sympy.logic.boolalg import Boolean

from derive.algebra.totals import holds
from derive.domains import NON_NEGATIVE, closed
from derive.expressions import Dot, Hat, Quantity
from derive.solution import Chain, Line, Problem, Solution, Step
from derive.solution.arrays import Scalars
from derive.solver.chain import maximise
from derive.solver.shapes import without_constants


def free_name(problem: Problem, *wishes: str, besides: Collection[Basic] = ()) -> str:
    """The first wish that the model leaves unused, in either letter case, or else the first one numbered."""
    model = problem.model
    columns = (name for sample in model.samples for name in (sample.size, *sample.columns))
    taken = {name.name.lower() for name in (*model.parameters, *model.constants, *columns, *besides)}
    return next(
        name for name in (*wishes, *(f"{wishes[0]}_{k}" for k in range(1, len(taken) + 2))) if name.lower() not in taken
    )


def hat(name: Basic) -> Basic:
    return MatrixSymbol(f"{name.name}_hat", *name.shape) if name.is_Matrix else Hat(name)


def hatted(expression: Basic, names: Collection[Basic]) -> Basic:
    return expression.xreplace({name: hat(name) for name in names})


def objective_name(problem: Problem, found: Collection[Basic] = ()) -> Quantity:
    """ℓ(ŵ, σ²), or the log-posterior."""
    return hatted(Quantity("logposterior" if problem.model.priors else "loglik", *problem.units.values()), found)


def plus(*terms: Basic) -> Basic:
    """A sum that leaves matrices as they are written."""
    if not terms[0].is_Matrix:
        return Add(*terms)
    kept = [part for term in terms for part in MatAdd.make_args(term) if not isinstance(part, ZeroMatrix)]
    return MatAdd(*kept) if len(kept) > 1 else kept[0] if kept else terms[0]


def times(*factors: Basic) -> Basic:
    """A product in which a row times a column is a number."""
    matrices = [factor for factor in factors if factor.is_Matrix]
    scale = Mul(*(factor for factor in factors if not factor.is_Matrix))
    if not matrices:
        return scale
    if (matrices[0].rows, matrices[-1].cols) == (1, 1):
        return scale * Dot(matrices[0].T, times(*matrices[1:]))
    return MatMul(scale, *matrices).doit(deep=False) if scale != 1 or len(matrices) > 1 else matrices[0]


def maximise_scalars(
    problem: Problem, objective: Expr, sums: Mapping[Symbol, Expr], found: Sequence[Basic]
) -> tuple[Scalars, dict[str, Basic], tuple[Boolean, ...], list[Step]]:
    """The plan, formulas, conditions and steps for the other parameters. `objective` holds data only through `sums`."""
    model = problem.model
    names = tuple(name for name in problem.parameters if name not in found)
    objective = without_constants(objective, names)
    constraints = tuple(condition for condition in problem.constraints if holds(condition, names))
    ends = (end for name in names for end in (problem.domains[name].lower, problem.domains[name].upper))
    used = set().union(*(S(part).free_symbols for part in (objective, *constraints, *ends)))
    constants = tuple(sorted(used - set(names), key=str))
    sizes = [
        *(sample.size for sample in model.samples),
        *(name.rows for name in (*found, *model.samples[0].columns) if name.is_Matrix),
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
    solution = maximise(own)
    assert isinstance(solution.plan, Chain)
    estimates = {name: formula.xreplace(sums) for name, formula in solution.estimates.items()}
    conditions = tuple(condition.xreplace(sums) for condition in solution.conditions)
    return Scalars(own, solution.plan, sums), estimates, conditions, _own_steps(solution, problem, found)


def _own_steps(solution: Solution, whole: Problem, found: Sequence[Basic]) -> list[Step]:
    """The steps after the opening, with the arrays put back among the objective's arguments."""

    def widened(side: Basic | None) -> Basic | None:
        def named(part: Quantity) -> Quantity:
            known = [name for name in solution.problem.parameters if part.has(Hat(name))]
            return objective_name(whole, [*found, *known]) if part.role.startswith("log") else part

        return side if side is None else side.xreplace({part: named(part) for part in side.atoms(Quantity)})

    return [
        replace(step, lines=tuple(Line(widened(line.left), widened(line.right), line.relation) for line in step.lines))
        for step in solution.steps
        if step.section not in ("likelihood", "posterior")
    ]
