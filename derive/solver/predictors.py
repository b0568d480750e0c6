"""Restate each row's log-density in its linear predictors, so that no matrix calculus is needed."""

from collections.abc import Iterator, Sequence

from sympy import Abs, Add, Basic, Expr, Max, Min, S, Tuple, ordered, preorder_traversal

from derive.algebra.rational import distribute
from derive.algebra.totals import holds, split_factors
from derive.algebra.words import words
from derive.errors import ModelError
from derive.expressions import Column, Dot, VectorColumn, row_columns, varies
from derive.printer import text
from derive.solution import Problem
from derive.solution.arrays import Predictor, RowTerm
from derive.solver.quadratic import free_name

FEWEST_SCALARS = 3  # a straight line has the textbook's scalar formulas


def row_terms(problem: Problem) -> tuple[RowTerm, ...]:
    terms: list[RowTerm] = []
    names: list[Column] = []
    for sample in problem.model.samples:
        own = [condition for condition in problem.constraints if row_columns(condition) & set(sample.columns)]
        parts = [part.replace(Dot, _opened) for part in (problem.log_densities[sample.size], *own)]
        predictors = []
        while dots := [
            dot for name in problem.parameters for dot in ordered(Tuple(*parts).atoms(Dot)) if dot.args[1] == name
        ]:
            names.append(Column(free_name(problem, "eta", "zeta", "xi", besides=names)))
            predictor, parts = next(_absorbed(dots[0], names[-1], parts, problem.parameters))
            predictors.append(predictor)
        if left := [
            name for name in problem.parameters if name.is_Matrix and any(holds(part, [name]) for part in parts)
        ]:
            raise ModelError(f"{text(left[0])} must enter the distribution only through products such as X[i] @ w")
        terms.append(RowTerm(sample.size, parts[0], tuple(predictors), tuple(parts[1:])))
    return tuple(terms)


def scalar_term(problem: Problem) -> RowTerm | None:
    """The one sample's row, if `FEWEST_SCALARS` or more parameters occur in it only as the coefficients of one sum."""
    (sample, *more), eta = problem.model.samples, Column(free_name(problem, "eta"))
    row = problem.log_densities[sample.size]
    for node in () if more or any(map(varies, problem.constraints)) else preorder_traversal(row):
        names = [name for name in problem.parameters if node.is_Add and holds(node, [name])]
        slopes = {name: node.diff(name) for name in names} if len(names) >= FEWEST_SCALARS else {}
        if slopes and not holds(Tuple(*slopes.values()), problem.parameters) and any(map(varies, slopes.values())):
            sign = -1 if slopes[names[0]].could_extract_minus_sign() else 1
            changed = row.xreplace({node: node.xreplace(dict.fromkeys(names, S.Zero)) + sign * eta})
            if not holds(changed, names):
                design = {name: sign * slope for name, slope in slopes.items()}
                return RowTerm(sample.size, changed, (Predictor(eta, design),), ())
    return None


def _opened(left: Basic, right: Basic) -> Expr:
    """The row first, and one vector at a time: (w + v)ᵀx is xᵀw + xᵀv."""
    left, right = (left, right) if isinstance(left, VectorColumn) else (right, left)
    terms = words(right)
    if not isinstance(left, VectorColumn) or any(len(word) > 1 for word in terms):
        return Dot(left, right)
    return Add(*(scale * Dot(left, word[0]) for word, scale in terms.items()))


def _absorbed(
    dot: Dot, name: Column, parts: list[Basic], parameters: Sequence[Basic]
) -> Iterator[tuple[Predictor, list[Basic]]]:
    """Each sum around xᵀw whose other coefficients occur nowhere else, longest first; at worst, xᵀw alone."""
    sums = (node for node in preorder_traversal(Tuple(*parts)) if node.is_Add)
    designs = [design for node in sums if (design := _linear_terms(node, dot, parameters))]
    for design in (*sorted(designs, key=len, reverse=True), {dot: 1}):
        others = {unknown: column for unknown, column in design.items() if unknown != dot}
        value = name - Add(*(unknown * column for unknown, column in others.items()))
        new = [_without(part.xreplace({dot: value}), list(others)) for part in parts]
        if not any(part.has(*others) for part in new):
            pairs = (
                (unknown.args[1], column * unknown.args[0]) if isinstance(unknown, Dot) else (unknown, column)
                for unknown, column in design.items()
            )
            columns = dict(pairs)
            if len(columns) == len(design):
                yield Predictor(name, {each: columns[each] for each in parameters if each in columns}), new


def _linear_terms(node: Add, dot: Dot, parameters: Sequence[Basic]) -> dict[Expr, Expr] | None:
    """The terms of a sum that are a coefficient times data, scaled so that `dot` stands alone."""
    pairs = (split_factors(term, lambda factor: holds(factor, parameters)) for term in node.args)
    linear = {unknown: column for unknown, column in pairs if unknown in parameters or isinstance(unknown, Dot)}
    if dot not in linear or not linear[dot].is_number:
        return None
    return {unknown: column / linear[dot] for unknown, column in linear.items()}


def _without(part: Basic, names: list[Expr]) -> Basic:
    """Multiply out just those sums in which that cancels the names."""
    return part.replace(lambda node: node.is_Add and node.has(*names), distribute) if names else part


def is_kinked(expression: Expr, names: Sequence[Basic]) -> bool:
    return any(holds(corner, names) for corner in expression.atoms(Abs, Max, Min))


def with_absolute_values(expression: Expr) -> Expr:
    """max(a, b) = (a + b + |a − b|)/2, and likewise min."""
    return expression.replace(
        lambda node: isinstance(node, Max | Min) and len(node.args) == 2,
        lambda node: (Add(*node.args) + (1 if isinstance(node, Max) else -1) * Abs(node.args[0] - node.args[1])) / 2,
    )
