"""The normal equations of a sum of squares: their blocks, their solution, and the working."""

from collections.abc import Iterator, Sequence

from sympy import Add, Basic, Expr, ImmutableMatrix, Inverse, MatAdd, MatMul, MatrixExpr, S, Transpose, eye

from derive.algebra.arrays import hat, hatted, matrix_product, plus
from derive.algebra.entries import across
from derive.algebra.shapes import without_constants
from derive.algebra.totals import split_factors, total
from derive.expressions import CONST, DerivativeOf, Diagonal, Dot, MatrixTotal, Rows, Total, varies
from derive.solution import Line, LinearSolve, Problem, Step
from derive.solver.narration.parts import objective_name
from derive.solver.pose.priors import VectorPrior

MOST_WRITTEN_OUT = 4  # coefficients; the matrix of more would not fit a page

System = dict[Basic, tuple[dict[Basic, Basic], Basic]]
"""For each coefficient, its equation Σ block·coefficient = right side."""


class SquaresPage:
    def __init__(self, problem: Problem, squares: LinearSolve) -> None:
        self.problem, self.squares, self.size = problem, squares, squares.size
        weight = squares.weight * problem.model.samples[0].weight
        self.weighting = [] if weight == 1 else [Diagonal(weight, self.size)]

    @property
    def fitted(self) -> Expr:
        return Add(*(Dot(c, name) if name.is_Matrix else c * name for name, c in self.squares.columns.items()))

    @property
    def residual(self) -> MatrixExpr:
        fitted = (Rows(column, self.size) * name for name, column in self.squares.columns.items())
        return MatAdd(Rows(self.squares.response, self.size), *(-part for part in fitted))

    def penalties(self) -> Iterator[Expr]:
        for name, (precision, mean) in self.squares.shrinkage.items():
            if name.is_Matrix:
                factor, metric = precision.as_coeff_mmul() if precision.is_MatMul else (S.One, precision)
                yield factor * Dot(name - mean, (metric * (name - mean)).doit(deep=False))
            else:
                yield precision * (name - mean) ** 2

    def data_squares(self) -> Expr:
        squares = self.squares
        if not any(name.is_Matrix for name in squares.columns):
            return Total(squares.weight * (squares.response - self.fitted) ** 2, self.size)
        return Dot(self.residual, MatMul(*self.weighting, self.residual) if self.weighting else self.residual)

    def sum_of_squares(self) -> Expr:
        return Add(self.data_squares(), *self.penalties())

    def equations(self) -> System:
        squares, system = self.squares, {}
        for name, column in squares.columns.items():
            blocks = {other: self._products(column, theirs) for other, theirs in squares.columns.items()}
            right = self._products(column, squares.response)
            if name in squares.shrinkage:
                precision, mean = squares.shrinkage[name]
                blocks[name], right = plus(blocks[name], precision), plus(right, precision * mean)
            system[name] = blocks, right
        return system

    def _products(self, left: Basic, right: Basic) -> Basic:
        """Σ weightᵢ·leftᵢ·rightᵢᵀ, in whole matrices where either is a vector."""
        weight = self.squares.weight
        if not left.is_Matrix:
            return (
                Transpose(self._products(right, left)) if right.is_Matrix else total(weight * left * right, self.size)
            )
        if not varies(right):
            return right * MatrixTotal(weight * left, self.size)
        return MatMul(Transpose(Rows(left, self.size)), *self.weighting, Rows(right, self.size))

    def stacking(self, priors: Sequence[VectorPrior]) -> Iterator[Step]:
        squares, problem = self.squares, self.problem
        rows = [column for column in squares.columns.values() if column.is_Matrix]
        if not rows:
            return
        kinks = [(prior.entry, *prior.kink) for prior in priors if prior.kink and prior.entry is not None]
        absolute = (across(-c * abs(entry - centre), entry.index, entry.array.rows) for entry, c, centre in kinks)
        quadratic = (-squares.scale * part / 2 for part in (self.data_squares(), *self.penalties()))
        objective = Add(without_constants(squares.rest + squares.prior_rest, problem.parameters), *quadratic, *absolute)
        values = {
            "response": Rows(squares.response, self.size),
            "each": squares.response,
            "matrix": Rows(rows[0], self.size),
            "row": rows[0].T,
        }
        yield Step("matrices", "stack", (Line(objective_name(problem), objective + CONST),), values)

    def solved(self) -> tuple[dict[Basic, Basic], list[Step]]:
        """Each coefficient's formula in the data alone, and the steps to it."""
        system, formulas = self.equations(), {}
        if not any(name.is_Matrix for name in system):
            matrix = ImmutableMatrix([list(blocks.values()) for blocks, _ in system.values()])
            whole = MatMul(Inverse(matrix), ImmutableMatrix([right for _, right in system.values()]))
            formulas = {name: Dot(ImmutableMatrix(eye(len(system))[:, k]), whole) for k, name in enumerate(system)}
            return formulas, list(self._steps(system, {}))
        solved = dict(_eliminated(system, sorted(system, key=lambda name: name.is_Matrix)))
        for name, formula in reversed(solved.items()):
            formulas[name] = formula.xreplace(formulas)
        return formulas, list(self._steps(system, solved))

    def _gradient(self, name: Basic, column: Basic) -> Basic:
        squares = self.squares
        if name.is_Matrix:
            score = matrix_product(squares.scale, Transpose(Rows(column, self.size)), *self.weighting, self.residual)
        else:
            moving, fixed = split_factors(squares.weight * column, varies)
            score = squares.scale * fixed * Total(moving * (squares.response - self.fitted), self.size)
        if name not in squares.shrinkage:
            return score
        precision, mean = squares.shrinkage[name]
        return plus(score, matrix_product(-squares.scale, precision, name - mean))

    def _steps(self, system: System, solved: dict[Basic, Basic]) -> Iterator[Step]:
        squares, quantity, names = self.squares, objective_name(self.problem), list(system)
        values = {
            "parameters": tuple(names),
            "several": len(names) > 1,
            "shrunk": set(squares.shrinkage) == set(names),
            "multiplier": 1 / squares.scale,
            "scaled": squares.scale != 1,
            "columns": tuple(squares.columns.values()),
        }
        scores = (
            Line(DerivativeOf(quantity, name), self._gradient(name, each)) for name, each in squares.columns.items()
        )
        yield Step("stationary", "squares-gradient", tuple(scores), values)
        equations = (
            Line(plus(*(matrix_product(block, hat(other)) for other, block in blocks.items())), right)
            for blocks, right in system.values()
        )
        if len(names) > MOST_WRITTEN_OUT:
            zeros = (
                hatted(self._gradient(name, each) / squares.scale, names) for name, each in squares.columns.items()
            )
            equations = (Line(zero, S.Zero) for zero in zeros)
        yield Step("stationary", "normal-equations", tuple(equations), values)
        solutions = (Line(hat(name), hatted(formula, names)) for name, formula in reversed(solved.items()))
        yield Step("stationary", "squares-solve" if solved else "squares-invert", tuple(solutions), values)
        first = names[0]
        hessian = Line(DerivativeOf(quantity, first, first), matrix_product(-squares.scale, system[first][0][first]))
        yield Step("maximum", "squares-concave", () if len(names) > 1 else (hessian,), values)


def _eliminated(system: System, order: Sequence[Basic]) -> Iterator[tuple[Basic, Basic]]:
    """Gaussian elimination by blocks: each coefficient in terms of those after it."""
    for place, name in enumerate(order):
        (blocks, right), later = system[name], order[place + 1 :]
        inverse = Inverse(blocks[name]) if name.is_Matrix else 1 / blocks[name]
        yield (
            name,
            matrix_product(
                inverse, plus(right, *(matrix_product(S.NegativeOne, blocks[other], other) for other in later))
            ),
        )

        def less(entry: Basic, row: Basic, pivot: Basic, inverse: Basic = inverse) -> Basic:
            return plus(entry, matrix_product(S.NegativeOne, row, inverse, pivot))

        system = {
            row: ({other: less(own[other], own[name], blocks[other]) for other in later}, less(side, own[name], right))
            for row, (own, side) in system.items()
            if row in later
        }
