"""Expressions in vectors and matrices as NumPy code. Their own axes come last, so any of them may be a stack."""

from collections.abc import Callable
from typing import Any

from sympy import Basic, Dummy, Expr, MatMul, MatrixExpr, S, Symbol
from sympy.printing.precedence import PRECEDENCE

from derive.codegen.backends.expressions import ScalarPrinter
from derive.codegen.nodes import Entries, StackedArray
from derive.expressions import Column, Indicator, Member, VectorColumn, varies
from derive.runtime import matrices


def may_be_stacked(expression: Basic) -> bool:
    """Whether it can have leading axes: over rows, labels or directions."""
    return expression.has(Dummy, Column, VectorColumn, StackedArray, Entries, Member)


class ArrayPrinter(ScalarPrinter):
    """Inside a sum over an index, every value has that index's axis last."""

    index: Symbol | None = None
    length: Expr | None = None  # of that index's range

    def helper(self, function: Callable[..., Any], *arguments: Basic | int) -> str:
        return self.call(self.use(function), *arguments)

    def _print(self, expr: Any, **options: Any) -> str:
        index = self.index
        if index is None or not isinstance(expr, Basic) or expr.has(index):
            return super()._print(expr, **options)
        text = self.outside(expr)
        if not isinstance(expr, Expr) or not may_be_stacked(expr):
            return text
        if expr.is_Matrix:
            return f"np.expand_dims({text}, {-2 if expr.cols == 1 else -3})"
        return f"{self.use(matrices.stacked)}({text}, 1)"

    def outside(self, expr: Basic, index: Symbol | None = None) -> str:
        """With another index in force, or none."""
        outer, self.index = self.index, index
        try:
            return self._print(expr)
        finally:
            self.index = outer

    def operand(self, expr: Basic) -> str:
        text = self._print(expr)
        return f"({text})" if expr.is_MatAdd or expr.is_MatMul else text

    def _print_MatAdd(self, expr: Basic) -> str:
        return " + ".join(map(self._print, expr.args))

    def _print_MatMul(self, expr: Basic) -> str:
        scale, factors = expr.as_coeff_matrices()
        text = self._product(factors)
        if scale in (1, -1):
            return text if scale == 1 else f"-({text})"
        if may_be_stacked(scale):
            return f"{self.helper(matrices.stacked, scale, 1 if expr.cols == 1 else 2)}*({text})"
        return f"{self.parenthesize(scale, PRECEDENCE['Mul'])}*({text})"

    def _product(self, factors: list[MatrixExpr]) -> str:
        *others, last = factors
        if not others:
            return self._print(last)
        if last.cols == 1 and others[0].is_square:
            return f"{self.use(matrices.apply)}({self._print(others[0])}, {self._product(factors[1:])})"
        for place, factor in enumerate(others):
            if factor.cols == 1:
                left, right = self._product(factors[: place + 1]), self._print(MatMul(*factors[place + 1 :]).T)
                return f"{self.use(matrices.outer)}({left}, {right})"
        return " @ ".join(map(self.operand, factors))

    def _print_Transpose(self, expr: Basic) -> str:
        return self.operand(expr.arg) + (".mT" if expr.is_square else "")

    def _print_Inverse(self, expr: Basic) -> str:
        return self.helper(matrices.inverse, expr.arg)

    def _print_MatPow(self, expr: Basic) -> str:
        if expr.exp == S.Half:
            return self.helper(matrices.matrix_root, expr.base)
        return self.call("np.linalg.matrix_power", *expr.args)

    def _print_MatrixBase(self, expr: Basic) -> str:
        rows = (f"[{', '.join(map(self.outside, row))}]" for row in (expr.T if expr.cols == 1 else expr).tolist())
        return f"{self.use(matrices.listed)}([{', '.join(rows)}])" + ("[..., 0, :]" if expr.cols == 1 else "")

    def _print_Identity(self, expr: Basic) -> str:
        return self.call("np.eye", expr.rows)

    def _shape(self, expr: Basic) -> str:
        return self._print(expr.rows) if expr.cols == 1 else f"({self._print(expr.rows)}, {self._print(expr.cols)})"

    def _print_ZeroMatrix(self, expr: Basic) -> str:
        return f"np.zeros({self._shape(expr)})"

    def _print_OneMatrix(self, expr: Basic) -> str:
        return f"np.ones({self._shape(expr)})"

    def _print_Dot(self, expr: Basic) -> str:
        return self.helper(matrices.inner, *expr.args)

    def _print_Trace(self, expr: Basic) -> str:
        return f"np.trace({self._print(expr.arg)}, 0, -2, -1)"

    def _print_LogDet(self, expr: Basic) -> str:
        return self.helper(matrices.log_determinant, *expr.args)

    def _print_CholeskyRoot(self, expr: Basic) -> str:
        root = self.helper(matrices.cholesky_root, expr.args[0])
        return root if len(expr.args) == 1 else f"({root} @ {self.operand(expr.args[1])})"

    def _print_Entry(self, expr: Basic) -> str:
        array, index = expr.args
        if index.is_Integer:
            return f"({self.outside(array)})[..., {index - 1}]"
        if not isinstance(index, Column):
            return f"({self.outside(array)})" if array.is_MatAdd or array.is_MatMul else self.outside(array)
        return (
            self.helper(matrices.entry_at, array, index)
            if varies(array)
            else self.helper(matrices.gather, array, index, -1)
        )

    def _print_Member(self, expr: Basic) -> str:
        array, index = expr.args
        return (
            self.helper(matrices.gather, array, index, -2 if array.cols == 1 else -3)
            if isinstance(index, Column)
            else self.outside(array)
        )

    def _print_Symbol(self, expr: Basic) -> str:
        return f"np.arange(1, {self.outside(self.length)} + 1)" if expr == self.index else self.name(expr)

    def alone(self, expr: Any) -> str:
        """Labels are coded from 0, and a generic index counts from 1."""
        if isinstance(expr, Indicator) and expr.args[1] == self.index:
            expr = Indicator(expr.args[0] + 1, self.index)
        return super().alone(expr)

    def _print_DiagonalOf(self, expr: Basic) -> str:
        return f"np.diagonal({self._print(expr.arg)})"

    def _print_EachEntry(self, expr: Basic) -> str:
        outer, self.length = self.length, expr.length
        text = self.outside(expr.term, expr.index)
        self.length = outer
        return f"{self.use(matrices.each_entry)}({text}, {self.outside(expr.length)})"

    def _print_Across(self, expr: Basic) -> str:
        return f"{self._print_EachEntry(expr)}.sum(-1)"
