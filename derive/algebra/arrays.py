"""Sums, products and estimates that may be numbers or matrices."""

from collections.abc import Collection

from sympy import Add, Basic, MatAdd, MatMul, MatrixSymbol, Mul, ZeroMatrix

from derive.expressions import Dot, Hat, Member


def hat(name: Basic) -> Basic:
    if isinstance(name, Member):
        return Member(hat(name.array), name.index)
    return MatrixSymbol(f"{name.name}_hat", *name.shape) if name.is_Matrix else Hat(name)


def hatted(expression: Basic, names: Collection[Basic]) -> Basic:
    return expression.xreplace({name: hat(name) for name in names})


def unhatted(expression: Basic) -> Basic:
    """With each estimate of a number as its parameter."""
    return expression.replace(Hat, lambda inner: inner)


def plus(*terms: Basic) -> Basic:
    """A sum that leaves matrices as they are written."""
    if not terms[0].is_Matrix:
        return Add(*terms)
    kept = [part for term in terms for part in MatAdd.make_args(term) if not isinstance(part, ZeroMatrix)]
    return MatAdd(*kept) if len(kept) > 1 else kept[0] if kept else terms[0]


def matrix_product(*factors: Basic) -> Basic:
    """A product in which a row times a column is a number."""
    matrices = [factor for factor in factors if factor.is_Matrix]
    scale = Mul(*(factor for factor in factors if not factor.is_Matrix))
    if not matrices:
        return scale
    if (matrices[0].rows, matrices[-1].cols) == (1, 1):
        return scale * Dot(matrices[0].T, matrix_product(*matrices[1:]))
    return MatMul(scale, *matrices).doit(deep=False) if scale != 1 or len(matrices) > 1 else matrices[0]
