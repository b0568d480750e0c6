"""Rewrite sums of vectors, of quadratic forms and over entries in the statistics that one pass collects."""

from collections.abc import Callable, Collection, Mapping

from sympy import Basic, Expr, MatAdd, MatMul, MatrixExpr, Symbol
from sympy.matrices.expressions.diagonal import DiagonalOf

from derive.algebra.arrays import plus
from derive.algebra.entries import entry_deviation
from derive.algebra.logs import as_loggamma
from derive.algebra.scatter import centre_and_metric, summed_form
from derive.codegen.passes.collect import Pass
from derive.expressions import (
    Dot,
    Indicator,
    MatrixMean,
    MatrixTotal,
    Mean,
    OverRows,
    Statistic,
    Total,
    row_columns,
    varies,
)
from derive.expressions.arrays import Entry, OverIndex


class ArraySums:
    """A sum that cannot be so rewritten stays as it is.

    `counts` gives the total weight of each of a column's labels.
    """

    def __init__(
        self, first: Mapping[Symbol, Pass], given: Collection[Basic], counts: Callable[[Basic, Symbol, Expr], Basic]
    ) -> None:
        self.first, self.given, self.counts = first, set(given), counts

    def restated(self, node: Basic, lengths: Mapping[Basic, Expr] | None = None) -> Basic:
        """`lengths` has the range of each index of the sums around the node."""
        lengths = lengths or {}
        if not node.has(Statistic, OverRows):
            return node
        if isinstance(node, OverIndex):
            return node.func(self.restated(node.term, {**lengths, node.index: node.length}), *node.args[1:])
        if isinstance(node, MatrixMean):
            return self.first[node.size].vector(node.term)[0]
        if isinstance(node, MatrixTotal):
            return self._scatter(node)
        if isinstance(node, Total):
            return self._total(node, lengths)
        if isinstance(node, Mean):
            return self._total(Total(*node.args), lengths) / node.size
        return node if isinstance(node, Statistic) else node.func(*(self.restated(part, lengths) for part in node.args))

    def _scatter(self, node: MatrixTotal) -> MatrixExpr:
        """Σ(xᵢ − c)(xᵢ − c)ᵀ is the scatter about the mean, plus n times the square of the mean's gap from c."""
        deviation = node.term.args[0]
        rows = [part for part in MatAdd.make_args(deviation) if varies(part)]
        mean, scatter = self.first[node.size].vector(plus(*rows))
        gap = plus(mean, *(self.restated(part) for part in MatAdd.make_args(deviation) if part not in rows)).doit()
        return scatter if gap.is_ZeroMatrix else MatAdd(scatter, MatMul(node.size, gap, gap.T))

    def _total(self, node: Total, lengths: Mapping[Basic, Expr]) -> Expr:
        first, indices = self.first[node.size], [index for index in lengths if node.has(index)]
        if node.term.free_symbols <= self.given | set(indices):
            if not indices:
                return first.total(as_loggamma(node.term))
            (index,) = indices
            if isinstance(node.term, Indicator):
                return Entry(self.counts(node.term.args[0], node.size, lengths[index]), index)
            return Entry(first.entry_totals(node.term, index, lengths[index]), index)
        columns = [column for column in row_columns(node.term) if column.is_Matrix]
        if indices and (deviation := entry_deviation(node.term)):
            entry, centre = deviation
            mean, scatter = first.vector(entry.array)
            gap = Entry(mean, entry.index) - self.restated(centre, lengths)
            return Entry(DiagonalOf(scatter), entry.index) + node.size * gap**2
        parts = centre_and_metric(node.term, *columns) if isinstance(node.term, Dot) and len(columns) == 1 else None
        if parts is None or varies(parts[0]):
            return node
        return self.restated(summed_form(columns[0], *parts, first.vector(columns[0])[1], node.size))
