"""Vectors and matrices made from all the rows of a sample. Each binds the columns in its term, as a statistic does."""

from sympy import Basic, Expr, Identity, Inverse, MatMul, MatrixExpr, S, Symbol, log, sympify
from sympy.printing.printer import Printer

from derive.expressions.arrays import LogDet, VectorColumn
from derive.expressions.statistics import Column, varies


class OverRows(MatrixExpr):
    """`OverRows(term, size)` gathers `term` over the rows of the sample whose size is the symbol `size`."""

    def __new__(cls, term: Basic, size: Symbol) -> "OverRows":
        return Basic.__new__(cls, sympify(term, strict=True), size)

    @property
    def term(self) -> Expr:
        return self.args[0]

    @property
    def size(self) -> Symbol:
        return self.args[1]

    @property
    def shape(self) -> tuple[Expr, Expr]:
        return self.term.shape

    @property
    def free_symbols(self) -> set[Basic]:
        names = {name for name in self.term.free_symbols if not isinstance(name, Column | VectorColumn)}
        return names | self.size.free_symbols

    def _eval_subs(self, old: Basic, new: Basic) -> Basic | None:
        return self if varies(old) else None

    def _sympystr(self, printer: Printer) -> str:
        return f"{type(self).__name__}({printer.doprint(self.term)}, {self.size})"


class Rows(OverRows):
    """The rows stacked: the n×1 vector y from a scalar term yᵢ, or the n×d matrix X from a vector term Xᵢ."""

    @property
    def shape(self) -> tuple[Expr, Expr]:
        return self.size, self.term.rows if self.term.is_Matrix else S.One


class Diagonal(OverRows):
    """The n×n matrix diag(termᵢ)."""

    @property
    def shape(self) -> tuple[Expr, Expr]:
        return self.size, self.size

    def _eval_transpose(self) -> "Diagonal":
        return self


class MatrixTotal(OverRows):
    """Σᵢ term, for a vector or matrix term."""


class MatrixMean(OverRows):
    """(1/n) Σᵢ term, for a vector or matrix term: x̄ for a bare column."""


def log_det(matrix: MatrixExpr) -> Expr:
    """log det(cA) = d log c + log det A, and log det A⁻¹ = −log det A."""
    if isinstance(matrix, Identity):
        return S.Zero
    if isinstance(matrix, Inverse):
        return -log_det(matrix.arg)
    if isinstance(matrix, MatMul):
        scale, factors = matrix.as_coeff_matrices()
        if len(factors) == 1:
            return matrix.rows * log(scale) + log_det(factors[0])
    return LogDet(matrix)
