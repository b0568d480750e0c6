"""A score that is linear in the predictor gives linear equations for the coefficients: the normal equations."""

from collections.abc import Iterator, Mapping, Sequence

from sympy import Add, Basic, Expr, Inverse, MatAdd, MatMul, MatrixExpr, S, Transpose

from derive.algebra.facts import Facts
from derive.algebra.rational import distribute, simplest
from derive.algebra.totals import holds, split_factors, total
from derive.algebra.words import assemble, words
from derive.expressions import CONST, Diagonal, Dot, MatrixTotal, Rows, Slope, Total, symbol, varies
from derive.solution import Line, Problem, Solution, Step
from derive.solution.arrays import Regression, Squares
from derive.solver.array_priors import across
from derive.solver.opening import opening_steps
from derive.solver.predictor_steps import threshold_steps
from derive.solver.predictors import is_kinked
from derive.solver.quadratic import free_name, hat, hatted, maximise_scalars, objective_name, plus, times
from derive.solver.shapes import without_constants

System = dict[Basic, tuple[dict[Basic, Basic], Basic]]
"""For each coefficient, its equation Σ block·coefficient = right side."""


def solve_squares(problem: Problem, regression: Regression, facts: Facts) -> Solution | None:
    plan = _as_squares(problem, regression, facts)
    if plan is None:
        return None
    names = list(regression.coefficients)
    if plan.cornered:
        steps = (*opening_steps(problem), _stacking(problem, plan), *threshold_steps(problem, regression))
        return Solution(problem, plan, {name.name: hat(name) for name in names}, (), steps)
    system = normal_equations(plan)
    solved = dict(_eliminated(system, sorted(names, key=lambda name: name.is_Matrix)))
    formulas: dict[Basic, Basic] = {}
    for name, formula in reversed(solved.items()):
        formulas[name] = formula.xreplace(formulas)
    steps = (*opening_steps(problem), _stacking(problem, plan), *_solving(problem, plan, system, solved))
    estimates, conditions = {name.name: formula for name, formula in formulas.items()}, ()
    if len(names) < len(problem.parameters):
        profile, least = rest_of(problem, plan) - plan.scale * plan.least / 2, sum_of_squares(plan)
        scalars, more, conditions, own = maximise_scalars(
            problem, profile, {plan.least: least.xreplace(formulas)}, names
        )
        plan, estimates = Squares(**vars(plan) | {"scalars": scalars}), estimates | more
        lines = (
            Line(plan.least, hatted(least, names)),
            Line(objective_name(problem, names), scalars.problem.objective + CONST),
        )
        values = {"estimates": tuple(map(hat, names)), "rest": tuple(scalars.problem.units.values())}
        steps += (Step("profile", "squares-profile", lines, values | {"penalised": bool(plan.shrinkage)}), *own)
    return Solution(problem, plan, {name.name: estimates[name.name] for name in problem.parameters}, conditions, steps)


def _as_squares(problem: Problem, regression: Regression, facts: Facts) -> Squares | None:
    """The plan, if the objective is −(c/2)·Q + rest, with the data only in Q and the other parameters only outside."""
    term, names = regression.terms[0], list(regression.coefficients)
    if (
        len(regression.terms) > 1
        or len(term.predictors) != 1
        or term.constraints
        or is_kinked(term.log_density, [term.predictors[0].name])
    ):
        return None
    eta = term.predictors[0].name
    curvature = -term.log_density.diff(eta, 2)
    if curvature.has(eta) or not facts.is_nonnegative(curvature := simplest(curvature)):
        return None
    weight, scale = split_factors(curvature, varies)
    response = simplest(term.log_density.diff(eta).xreplace({eta: 0}) / curvature)
    shrinkage = _shrinkage(regression, scale)
    if shrinkage is None or not facts.is_positive(scale):
        return None
    bounded = [name for name in names if problem.domains[name].relations(symbol("t"))]
    cornered = bool(bounded) or any(prior.kink for prior in regression.priors)
    least = symbol(free_name(problem, *(("Q", "R") if shrinkage else ("RSS", "Q"))))
    plan = Squares(regression, scale, weight, response, shrinkage, least, None, cornered)
    known = [weight, response, *(part for pair in shrinkage.values() for part in pair)]
    rest = without_constants(rest_of(problem, plan), problem.parameters)
    if any(holds(part, problem.parameters) for part in known) or holds(rest, names) or rest.has(Total):
        return None
    ends = [
        (domain.lower_closed or domain.lower.is_infinite, domain.upper_closed or domain.upper.is_infinite)
        for domain in map(problem.domains.get, bounded)
    ]
    if cornered and (len(names) < len(problem.parameters) or not all(map(all, ends))):
        return None
    vectors = [name for name in names if name.is_Matrix]
    ambiguous = len(vectors) > 1 and rest.has(vectors[0].rows)  # they share the letter for their lengths
    return None if ambiguous or any(holds(condition, names) for condition in regression.constraints) else plan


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


def _gathered(plan: Squares, left: Basic, right: Basic) -> Basic:
    """Σ weightᵢ·leftᵢ·rightᵢᵀ, in whole matrices where either is a vector."""
    size = plan.regression.terms[0].size
    if not left.is_Matrix:
        return Transpose(_gathered(plan, right, left)) if right.is_Matrix else total(plan.weight * left * right, size)
    if not varies(right):
        return right * MatrixTotal(plan.weight * left, size)
    return MatMul(Transpose(Rows(left, size)), *_weighting(plan), Rows(right, size))


def _weighting(plan: Squares) -> list[MatrixExpr]:
    return [] if plan.weight == 1 else [Diagonal(plan.weight, plan.regression.terms[0].size)]


def _residual(plan: Squares) -> MatrixExpr:
    term = plan.regression.terms[0]
    fitted = (Rows(column, term.size) * name for name, column in term.predictors[0].design.items())
    return MatAdd(Rows(plan.response, term.size), *(-part for part in fitted))


def _penalties(plan: Squares) -> Iterator[Expr]:
    for name, (precision, mean) in plan.shrinkage.items():
        if name.is_Matrix:
            factor, metric = precision.as_coeff_mmul() if precision.is_MatMul else (S.One, precision)
            yield factor * Dot(name - mean, (metric * (name - mean)).doit(deep=False))
        else:
            yield precision * (name - mean) ** 2


def _data_squares(plan: Squares) -> Expr:
    residual = _residual(plan)
    return Dot(residual, MatMul(*_weighting(plan), residual) if _weighting(plan) else residual)


def sum_of_squares(plan: Squares) -> Expr:
    return Add(_data_squares(plan), *_penalties(plan))


def _stacking(problem: Problem, plan: Squares) -> Step:
    regression = plan.regression
    term, kinks = regression.terms[0], (prior for prior in regression.priors if prior.kink)
    absolute = (across(-prior.kink[0] * abs(prior.entry - prior.kink[1]), prior.entry) for prior in kinks)
    squares = (-plan.scale * part / 2 for part in (_data_squares(plan), *_penalties(plan)))
    objective = Add(without_constants(rest_of(problem, plan), problem.parameters), *squares, *absolute)
    row = next(column for column in term.predictors[0].design.values() if column.is_Matrix)
    values = {"response": Rows(plan.response, term.size), "each": plan.response, "matrix": Rows(row, term.size)}
    return Step("matrices", "stack", (Line(objective_name(problem), objective + CONST),), values | {"row": row.T})


def normal_equations(plan: Squares) -> System:
    design, system = plan.regression.terms[0].predictors[0].design, {}
    for name, column in design.items():
        blocks = {other: _gathered(plan, column, theirs) for other, theirs in design.items()}
        right = _gathered(plan, column, plan.response)
        if name in plan.shrinkage:
            precision, mean = plan.shrinkage[name]
            blocks[name], right = plus(blocks[name], precision), plus(right, precision * mean)
        system[name] = blocks, right
    return system


def _eliminated(system: System, order: Sequence[Basic]) -> Iterator[tuple[Basic, Basic]]:
    """Gaussian elimination by blocks: each coefficient in terms of those after it."""
    for place, name in enumerate(order):
        (blocks, right), later = system[name], order[place + 1 :]
        inverse = Inverse(blocks[name]) if name.is_Matrix else 1 / blocks[name]
        yield name, times(inverse, plus(right, *(times(S.NegativeOne, blocks[other], other) for other in later)))

        def less(entry: Basic, row: Basic, pivot: Basic, inverse: Basic = inverse) -> Basic:
            return plus(entry, times(S.NegativeOne, row, inverse, pivot))

        system = {
            row: ({other: less(own[other], own[name], blocks[other]) for other in later}, less(side, own[name], right))
            for row, (own, side) in system.items()
            if row in later
        }


def _solving(problem: Problem, plan: Squares, system: System, solved: Mapping[Basic, Basic]) -> Iterator[Step]:
    quantity, names, term = objective_name(problem), list(system), plan.regression.terms[0]
    slopes, equations = [], []
    for name, column in term.predictors[0].design.items():
        slope = times(plan.scale, Transpose(Rows(column, term.size)), *_weighting(plan), _residual(plan))
        if name in plan.shrinkage:
            precision, mean = plan.shrinkage[name]
            slope = plus(slope, times(-plan.scale, precision, name - mean))
        slopes.append(Line(Slope(quantity, name), slope))
        blocks, right = system[name]
        equations.append(Line(plus(*(times(block, hat(other)) for other, block in blocks.items())), right))
    first = next(name for name in names if name.is_Matrix)
    values = {"parameters": tuple(names), "estimates": tuple(map(hat, names)), "several": len(names) > 1}
    values |= {"matrix": Rows(term.predictors[0].design[first], term.size), "shrunk": set(plan.shrinkage) == set(names)}
    values |= {"block": system[first][0][first], "multiplier": 1 / plan.scale, "scaled": plan.scale != 1}
    yield Step("stationary", "squares-gradient", tuple(slopes), values)
    yield Step("stationary", "normal-equations", tuple(equations), values)
    yield Step(
        "stationary",
        "squares-solve",
        tuple(Line(hat(n), hatted(f, names)) for n, f in reversed(solved.items())),
        values,
    )
    hessian = () if len(names) > 1 else (Line(Slope(quantity, first, first), times(-plan.scale, values["block"])),)
    yield Step("maximum", "squares-concave", hessian, values)
