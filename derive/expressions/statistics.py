"""Names, data columns, and the statistics that reduce a column to one number."""

from sympy import Basic, Expr, S, Symbol

from derive.expressions.arrays import VectorColumn
from derive.expressions.scalar import Scalar


def symbol(name: str) -> Symbol:
    """A parameter, constant, index or sample size. It is only known to be real: `Facts` hold the rest."""
    return Symbol(name, real=True)


class Column(Symbol):
    """A data column's value in the current row: xᵢ."""

    def __new__(cls, name: str, **_: bool) -> "Column":
        return super().__new__(cls, name, real=True)


def row_columns(expression: Basic) -> set[Basic]:
    """The columns that no statistic has reduced."""
    return {name for name in expression.free_symbols if isinstance(name, Column | VectorColumn)}


def varies(expression: Basic) -> bool:
    """Whether the value can differ from row to row."""
    return bool(row_columns(expression))


class Statistic(Scalar):
    """`Statistic(term, size)` reduces `term` over the rows of the sample whose size is the symbol `size`.

    Statistics nest, as in Σ(xᵢ − x̄)². A frequency weight counts its row that many times.
    """

    @property
    def term(self) -> Expr:
        return self.args[0]

    @property
    def size(self) -> Symbol:
        return self.args[1]

    @property
    def free_symbols(self) -> set[Basic]:
        names = set().union(*(arg.free_symbols for arg in self.args))
        return {name for name in names if not isinstance(name, Column | VectorColumn)}

    def _eval_subs(self, old: Basic, new: Basic) -> Expr | None:
        # A column is bound here, so `subs` leaves it alone; `xreplace` still reaches it.
        return self if varies(old) else None


class Total(Statistic):
    """Σᵢ term."""

    def _eval_derivative(self, name: Symbol) -> Expr:
        slope = self.term.diff(name)
        return Total(slope, self.size) if varies(slope) else self.size * slope


class Mean(Statistic):
    """(1/n) Σᵢ term: x̄ for a bare column."""

    def _eval_derivative(self, name: Symbol) -> Expr:
        slope = self.term.diff(name)
        return Mean(slope, self.size) if varies(slope) else slope


class Product(Statistic):
    """Πᵢ term."""

    def _eval_derivative(self, name: Symbol) -> Expr:
        return self * Total(self.term.diff(name) / self.term, self.size)


class Least(Statistic):
    """minᵢ term."""


class Greatest(Statistic):
    """maxᵢ term."""


class Median(Statistic):
    """The midpoint of the values m that minimise Σᵢ weightᵢ·|termᵢ − m|."""

    def __new__(cls, term: Expr, size: Symbol, weight: Expr = S.One) -> "Median":
        return Expr.__new__(cls, term, size, weight)

    @property
    def weight(self) -> Expr:
        return self.args[2]
