"""Fisher information about coefficients, mean vectors and covariance matrices."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement

from sympy import Basic, Expr, Inverse, MatMul, MatrixSymbol, Trace, Transpose
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.arrays import hat, matrix_product, plus
from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.algebra.matrices import gradient, kernel_of, linear_parts
from derive.algebra.rational import simplest
from derive.algebra.restating import unused
from derive.algebra.totals import depends_on, split_factors, total
from derive.expressions import Diagonal, Quantity, Rows, symbol, varies
from derive.inference.information import SECTION, irregular_step
from derive.inference.records import Information
from derive.integrals.information import averaged, curvature, obstacle
from derive.integrals.terms import reduced
from derive.model import Sample
from derive.solution import Line, Problem, Step, Term
from derive.solver.pose.pooling import picked_labels
from derive.solver.pose.predictors import linear_model, value_of
from derive.solver.pose.scatters import summarised


def array_information(problem: Problem) -> Information | None:
    """None for a model of numbers alone, or with arrays that no rule covers."""
    if problem.model.latent or problem.model.dependence or picked_labels(problem.model):
        return None
    units, facts = tuple(problem.units.values()), Facts.of(problem)
    if summary := summarised(problem, facts):
        blocks = dict(_of_means(problem, summary.log_likelihood))
        steps = [Step(SECTION, "array_information_blocks", _lines(blocks), {"asks": "information"})] if blocks else []
        return Information(units, steps=(*steps, *_of_matrices(problem, summary.log_likelihood)), blocks=blocks)
    arrays = [name for name in problem.parameters if name.is_Matrix]
    linear = linear_model(problem, facts) if arrays else None
    if not linear or linear.has_labels or not all(name in linear.coefficients for name in arrays):
        return None
    if reason := obstacle(problem.model, problem.parameters, facts, arrays=True):
        return Information(units, irregular=reason, steps=(irregular_step(reason),))
    blocks, coupled = {}, False
    for term, sample in zip(linear.terms, problem.model.samples, strict=True):
        for unit, block in _of_rows(problem, term, sample, facts):
            if unit is None:
                coupled = True
            else:
                blocks[unit] = plus(blocks[unit], block) if unit in blocks else block
    steps = [Step(SECTION, "predictor_information", _lines(blocks), {"asks": "information"})]
    if coupled or len(linear.coefficients) > 1:
        steps += [Step(SECTION, "array_coupled"), Step(SECTION, "asymptotic_matrix")]
        return Information(units, steps=tuple(steps), blocks=blocks)
    (vector,) = linear.coefficients
    values = {"estimate": hat(vector), "unit": vector, "variance": blocks[vector].inverse(), "others": len(units) > 1}
    return Information(units, steps=(*steps, Step(SECTION, "array_bound", values=values)), blocks=blocks)


def _lines(blocks: dict[Basic, Basic]) -> tuple[Line, ...]:
    return tuple(Line(Quantity("fisher", unit), block) for unit, block in blocks.items())


def _of_rows(problem: Problem, term: Term, sample: Sample, facts: Facts) -> Iterator[tuple[Basic | None, Basic]]:
    """Each unit's own block, and None for a pair of variables whose expected cross-derivative is not zero."""
    scalars = [name for name in problem.parameters if depends_on(term.body, [name])]
    predictors = {predictor.name: predictor for predictor in term.predictors}
    back = {name: value_of(predictor) for name, predictor in predictors.items()}
    for one, other in combinations_with_replacement([*predictors, *scalars], 2):
        value = curvature(as_loggamma(term.body, (one, other)), one, other).xreplace(back)
        for statement in sample.statements:
            value = averaged(value, statement, facts)
        value = reduced(value, facts)
        if one != other:
            yield from [(None, value)] * (value != 0)
        elif one in scalars:
            yield problem.units[one], total(simplest(value / problem.units[one].diff(one) ** 2), sample.size)
        else:
            weight, factor = split_factors(value, varies)
            for name, design in predictors[one].designs.items():
                column = design.column
                rows, middle = Rows(column, sample.size), [] if weight == 1 else [Diagonal(weight, sample.size)]
                yield (
                    name,
                    matrix_product(factor, Transpose(rows), *middle, rows)
                    if name.is_Matrix
                    else total(value * column**2, sample.size),
                )


def _of_means(problem: Problem, log_likelihood: Expr) -> Iterator[tuple[Basic, Basic]]:
    """The Hessian in a mean vector is free of the data, so it is its own expectation."""
    for name in problem.parameters:
        if name.is_Matrix and not name.is_square and log_likelihood.has(name):
            yield name, linear_parts(gradient(log_likelihood, name), name)[0]


def _of_matrices(problem: Problem, log_likelihood: Expr) -> Iterator[Step]:
    for name in (name for name in problem.parameters if name.is_Matrix and name.is_square):
        if kernel := kernel_of(log_likelihood, name):
            count: Expr = simplest(2 * kernel[0] * (1 if kernel[1].is_ZeroMatrix else -1))
            change, (j, k) = MatrixSymbol(unused(problem.model, "D", "Delta").name, *name.shape), map(symbol, "jk")
            entry = partial(MatrixElement, name)
            variance = (entry(j, j) * entry(k, k) + entry(j, k) ** 2) / count
            values = {"unit": name, "change": change, "entry": entry(j, k), "variance": variance}
            values["curvature"] = count / 2 * Trace(MatMul(Inverse(name), change, Inverse(name), change))
            yield Step(SECTION, "matrix_information", values=values)
    yield Step(SECTION, "asymptotic_matrix")
