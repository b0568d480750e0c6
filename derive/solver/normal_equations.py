"""The normal equations of a sum of squares: their blocks, their solution, and the working."""

from collections.abc import Iterator, Sequence

from sympy import Add, Basic, Expr, ImmutableMatrix, Inverse, MatAdd, MatMul, MatrixExpr, S, Transpose, eye

from derive.algebra.totals import split_factors, total
from derive.expressions import Diagonal, Dot, MatrixTotal, Rows, Slope, Total, varies
from derive.solution import Line, Problem, Step
from derive.solution.arrays import Squares
from derive.solver.predictor_steps import value_of
from derive.solver.quadratic import hat, hatted, objective_name, plus, times

System = dict[Basic, tuple[dict[Basic, Basic], Basic]]
"""For each coefficient, its equation Σ block·coefficient = right side."""


def solve_equations(problem: Problem, plan: Squares) -> tuple[dict[Basic, Basic], list[Step]]:
    """Each coefficient's formula in the data alone, and the steps to it."""
    system, formulas = normal_equations(plan), {}
    if not any(name.is_Matrix for name in system):
        matrix = ImmutableMatrix([list(blocks.values()) for blocks, _ in system.values()])
        whole = MatMul(Inverse(matrix), ImmutableMatrix([right for _, right in system.values()]))
        formulas = {name: Dot(ImmutableMatrix(eye(len(system))[:, k]), whole) for k, name in enumerate(system)}
        return formulas, list(_steps(problem, plan, system, {}))
    solved = dict(_eliminated(system, sorted(system, key=lambda name: name.is_Matrix)))
    for name, formula in reversed(solved.items()):
        formulas[name] = formula.xreplace(formulas)
    return formulas, list(_steps(problem, plan, system, solved))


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


def penalties(plan: Squares) -> Iterator[Expr]:
    for name, (precision, mean) in plan.shrinkage.items():
        if name.is_Matrix:
            factor, metric = precision.as_coeff_mmul() if precision.is_MatMul else (S.One, precision)
            yield factor * Dot(name - mean, (metric * (name - mean)).doit(deep=False))
        else:
            yield precision * (name - mean) ** 2


def data_squares(plan: Squares) -> Expr:
    term = plan.regression.terms[0]
    if not any(name.is_Matrix for name in plan.regression.coefficients):
        return Total(plan.weight * (plan.response - value_of(term.predictors[0])) ** 2, term.size)
    residual = _residual(plan)
    return Dot(residual, MatMul(*_weighting(plan), residual) if _weighting(plan) else residual)


def sum_of_squares(plan: Squares) -> Expr:
    return Add(data_squares(plan), *penalties(plan))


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


def _slope(plan: Squares, name: Basic, column: Basic) -> Basic:
    term = plan.regression.terms[0]
    if name.is_Matrix:
        slope = times(plan.scale, Transpose(Rows(column, term.size)), *_weighting(plan), _residual(plan))
    else:
        moving, fixed = split_factors(plan.weight * column, varies)
        slope = plan.scale * fixed * Total(moving * (plan.response - value_of(term.predictors[0])), term.size)
    if name not in plan.shrinkage:
        return slope
    precision, mean = plan.shrinkage[name]
    return plus(slope, times(-plan.scale, precision, name - mean))


def _steps(problem: Problem, plan: Squares, system: System, solved: dict[Basic, Basic]) -> Iterator[Step]:
    quantity, names, design = objective_name(problem), list(system), plan.regression.coefficients
    values = {"parameters": tuple(names), "several": len(names) > 1, "shrunk": set(plan.shrinkage) == set(names)}
    values |= {"multiplier": 1 / plan.scale, "scaled": plan.scale != 1, "columns": tuple(design.values())}
    slopes = (Line(Slope(quantity, name), _slope(plan, name, column)) for name, column in design.items())
    yield Step("stationary", "squares-gradient", tuple(slopes), values)
    equations = (
        Line(plus(*(times(block, hat(other)) for other, block in blocks.items())), right)
        for blocks, right in system.values()
    )
    yield Step("stationary", "normal-equations", tuple(equations), values)
    solutions = (Line(hat(name), hatted(formula, names)) for name, formula in reversed(solved.items()))
    yield Step("stationary", "squares-solve" if solved else "squares-invert", tuple(solutions), values)
    first = names[0]
    hessian = Line(Slope(quantity, first, first), times(-plan.scale, system[first][0][first]))
    yield Step("maximum", "squares-concave", () if len(names) > 1 else (hessian,), values)
