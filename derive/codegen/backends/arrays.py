"""Expressions in vectors and matrices as NumPy code. Their own axes come last, so any of them may be a stack."""

from typing import Any

from sympy import (
    Basic,
    Dummy,
    Expr,
    Identity,
    Inverse,
    MatAdd,
    MatMul,
    MatPow,
    MatrixBase,
    MatrixExpr,
    OneMatrix,
    S,
    Symbol,
    Transpose,
    ZeroMatrix,
)

from derive.codegen.backends.expressions import ScalarPrinter
from derive.codegen.backends.infix import Binding, Text, joined
from derive.codegen.nodes import Entries, StackedArray
from derive.expressions import Across, Column, EachEntry, Entry, Indicator, Member, VectorColumn, varies
from derive.expressions.arrays import CholeskyRoot
from derive.runtime import matrices


def may_be_stacked(expression: Basic) -> bool:
    """Whether it can have leading axes: over rows, labels or directions."""
    return expression.has(Dummy, Column, VectorColumn, StackedArray, Entries, Member)


class ArrayPrinter(ScalarPrinter):
    """Inside a sum over an `index`, every value has that index's axis last."""

    FUNCTIONS = ScalarPrinter.FUNCTIONS | {
        "Entries": "{0:b}",
        "Dot": matrices.inner,
        "Trace": "np.trace({0}, 0, -2, -1)",
        "LogDet": matrices.log_determinant,
        "DiagonalOf": "np.diagonal",
    }

    index: Symbol | None = None
    length: Expr | None = None  # of that index's range

    def text(self, node: Any) -> Text:
        node = S(node)
        if self.index is not None and not node.has(self.index):
            return self.with_new_axis(node)
        match node:
            case Symbol() if node == self.index:
                return Text(f"np.arange(1, {self.outside(self.length)} + 1)")
            case Indicator(args=(label, outcome)) if outcome == self.index:  # codes count from 0, and an index from 1
                return self.native("Indicator", label + 1, outcome)
            case Entry() | Member():
                return self.picked(node)
            case EachEntry() | Across():
                return self.over_index(node)
            case CholeskyRoot(args=(matrix, *vector)):
                root = self.call(matrices.cholesky_root, matrix)
                return joined("@", (root, *map(self.text, vector)), Binding.PRODUCT, Binding.POWER)
        return (
            self.array(node) if isinstance(node, MatrixExpr | MatrixBase) and not node.is_symbol else super().text(node)
        )

    def outside(self, node: Basic, index: Symbol | None = None) -> Text:
        """With another index in force, or none."""
        outer, self.index = self.index, index
        try:
            return self.text(node)
        finally:
            self.index = outer

    def with_new_axis(self, node: Basic) -> Text:
        text = self.outside(node)
        if not isinstance(node, Expr) or not may_be_stacked(node):
            return text
        if node.is_Matrix:
            return Text(f"np.expand_dims({text}, {-2 if node.cols == 1 else -3})")
        return self.filled(matrices.stacked, text, Text("1"))

    def over_index(self, node: EachEntry | Across) -> Text:
        outer, self.length = self.length, node.length
        term = self.outside(node.term, node.index)
        self.length = outer
        entries = self.filled(matrices.each_entry, term, self.outside(node.length))
        return Text(f"{entries}.sum(-1)") if isinstance(node, Across) else entries

    def picked(self, node: Entry | Member) -> Text:
        array, index = node.args
        if isinstance(node, Entry) and index.is_Integer:
            return Text(f"{self.outside(array):b}[..., {index - 1}]")
        if not isinstance(index, Column):
            return self.outside(array)
        if isinstance(node, Member):
            return self.call(matrices.gather, array, index, -2 if array.cols == 1 else -3)
        return (
            self.call(matrices.entry_at, array, index)
            if varies(array)
            else self.call(matrices.gather, array, index, -1)
        )

    def array(self, node: Basic) -> Text:
        match node:
            case MatAdd():
                return joined("+", map(self.text, node.args), Binding.SUM)
            case MatMul():
                return self.scaled(node)
            case Transpose():
                return Text(f"{self.text(node.arg):b}" + (".mT" if node.is_square else ""))
            case Inverse():
                return self.call(matrices.inverse, node.arg)
            case MatPow() if node.exp == S.Half:
                return self.call(matrices.matrix_root, node.base)
            case MatPow():
                return self.call("np.linalg.matrix_power", *node.args)
            case Identity():
                return self.call("np.eye", node.rows)
            case ZeroMatrix() | OneMatrix():
                shape = "{0}" if node.cols == 1 else "({0}, {1})"
                return self.call(f"np.{'ones' if isinstance(node, OneMatrix) else 'zeros'}({shape})", *node.shape)
            case MatrixBase():
                rows = (node.T if node.cols == 1 else node).tolist()
                listed = ", ".join(f"[{', '.join(map(self.outside, row))}]" for row in rows)
                return Text(f"{self.use(matrices.listed)}([{listed}])" + ("[..., 0, :]" if node.cols == 1 else ""))
        return self.function(node)

    def scaled(self, node: MatMul) -> Text:
        scale, factors = node.as_coeff_matrices()
        text = self.multiplied(factors)
        if scale in (1, -1):
            return text if scale == 1 else Text(f"-{text:b}", Binding.PRODUCT)
        axes = 1 if node.cols == 1 else 2
        multiple = self.call(matrices.stacked, scale, axes) if may_be_stacked(scale) else self.text(scale)
        return joined("*", (multiple, text), Binding.PRODUCT, Binding.POWER)

    def multiplied(self, factors: list[MatrixExpr]) -> Text:
        *others, last = factors
        if others and last.cols == 1 and others[0].is_square:
            return self.filled(matrices.apply, self.text(others[0]), self.multiplied(factors[1:]))
        for place, factor in enumerate(others, 1):
            if factor.cols == 1:
                return self.filled(
                    matrices.outer, self.multiplied(factors[:place]), self.text(MatMul(*factors[place:]).T)
                )
        return joined("@", map(self.text, factors), Binding.PRODUCT, Binding.POWER)
