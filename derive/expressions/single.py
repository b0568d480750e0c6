"""A sample of one observation, whose every statistic is just its term."""

from collections.abc import Iterable

from sympy import Basic, MatrixSymbol, S, Symbol

from derive.expressions.matrices import MatrixMean, MatrixTotal
from derive.expressions.statistics import Statistic, row_columns, symbol


class One(Symbol):
    """The size of a sample that has a single observation."""

    def __new__(cls, name: str, **_: bool) -> "One":
        return super().__new__(cls, name, real=True)


def observation(column: Basic) -> Basic:
    """y, in place of yᵢ."""
    return MatrixSymbol(column.name, *column.shape) if column.is_Matrix else symbol(column.name)


def without_sums(expression: Basic, columns: Iterable[Basic] = ()) -> Basic:
    """Σ f(yᵢ) as f(y) and n as 1, in each sample of one. Its `columns` lose their index outside a statistic too."""

    def is_of_one(node: Basic) -> bool:
        return isinstance(node, Statistic | MatrixTotal | MatrixMean) and isinstance(node.size, One)

    def term_of(node: Statistic) -> Basic:
        return node.term.xreplace({column: observation(column) for column in row_columns(node.term)})

    sizes = dict.fromkeys(expression.atoms(One), S.One)
    opened = expression.replace(is_of_one, term_of) if sizes else expression
    return opened.xreplace(sizes | {column: observation(column) for column in columns})
