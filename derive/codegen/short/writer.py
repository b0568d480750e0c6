"""The model's expressions in index notation."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial

from sympy import (
    Add,
    Basic,
    Expr,
    Identity,
    Inverse,
    MatAdd,
    MatMul,
    MatPow,
    MatrixBase,
    MatrixSymbol,
    Not,
    OneMatrix,
    S,
    Symbol,
    Trace,
    Transpose,
    ZeroMatrix,
    log,
    preorder_traversal,
)

from derive.codegen.nodes import Entries, Fails
from derive.codegen.program import Let, NoShortForm
from derive.codegen.short.draft import Draft, Value
from derive.codegen.short.naming import described
from derive.codegen.short.nodes import (
    At,
    Counted,
    First,
    Highest,
    Index,
    Lowest,
    Matches,
    Reduction,
    Summed,
    SummedLogs,
    cholesky,
    every,
    indices_in,
    inverse,
    summed,
)
from derive.expressions import (
    Across,
    Column,
    Dot,
    EachEntry,
    Entry,
    Greatest,
    Indicator,
    Least,
    LogDet,
    MatrixMean,
    MatrixTotal,
    Mean,
    Member,
    Statistic,
    Total,
)
from derive.expressions.arrays import CholeskyRoot, OverIndex


class AnyRow(Statistic):
    """The term's value in any one row."""


class LogOfProduct(Statistic):
    """Σ log term, in a program that takes no weights."""


REDUCTIONS = {Least: Lowest, Greatest: Highest, AnyRow: First, LogOfProduct: SummedLogs}


class Writer(Draft):
    """A matrix that is inverted, or a vector of means, gets a statement of its own on the way."""

    def let(self, name: Basic, value: Basic) -> None:
        """Binds a name to one of the model's expressions. It varies along the rows if that does."""
        axes = [Index(length) for length in own_shape(name)]
        entry = self.entry(value, *axes) if name.is_Matrix else self.scalar(value)
        entry = self._without_repeats(entry, axes)
        along = sorted(indices_in(entry) - {*axes}, key=str)
        if name not in self.values and (along or axes):
            self.shapes[name] = tuple(index.length for index in (*along, *axes))
            self.values[name] = partial(At, name, *along)
        self.add(Let(self.entry(name, *axes) if name.is_Matrix else self.scalar(name), entry))

    def _without_repeats(self, value: Expr, axes: list[Index]) -> Expr:
        """With a name for each sum that it holds more than once."""
        counts = Counter(node for node in preorder_traversal(value) if isinstance(node, Summed))
        repeated = (node for node, count in counts.items() if count > 1 and indices_in(node) <= {*axes})
        own = {node: [index for index in axes if index in indices_in(node)] for node in repeated}
        return value.xreplace({node: self.define(f"{described(node.term)}_sum", node, *own[node]) for node in own})

    def named(self, hint: str, value: Basic) -> Symbol:
        self.let(name := self.names.fresh(hint), value)
        return name

    def scalar(self, node: Basic) -> Expr:
        """A number or a condition."""
        match node := S(node):
            case Reduction() | At() | Counted():
                return node
            case Symbol() if node in self.values:
                return self.values[node]()
            case Symbol() if node in self.places:
                return Counted(self.places[node]) + int(not isinstance(node, Column))  # a generic index is from 1
            case Not(args=(condition,)):
                return Fails(self.scalar(condition))
            case Statistic():
                return self._statistic(node)
            case Indicator(args=(label, outcome)) if label in self.places and (
                label not in self.values or outcome in self.places
            ):
                return Matches(self.places[label], self.place(outcome))
            case Entry(array=array, index=index):
                return self.entry(array, self.place(index))
            case Dot() | Trace() | LogDet() | Across():
                return self._over_entries(node)
        if node.is_Matrix or isinstance(node, OverIndex):
            raise NoShortForm(f"it needs {type(node).__name__}")
        parts = [*map(self.scalar, node.args)]
        return node if parts == [*node.args] else node.func(*parts)

    def place(self, index: Basic) -> Expr:
        """Of a label, a generic index, or a position from 1."""
        if index not in self.places and not index.is_Integer:
            raise NoShortForm(f"it picks entries by {index}")
        return self.places[index] if index in self.places else index - 1

    def with_place(self, name: Basic, place: Expr) -> Writer:
        return replace(self, places=self.places | {name: place})

    def total(self, term: Expr, size: Symbol) -> Expr:
        """Of a term in index notation, over a sample's rows."""
        rows = self.rows[size]
        return summed(rows.weight * term, rows.index) if rows.index in indices_in(term) else self.scalar(size) * term

    def _statistic(self, node: Statistic) -> Expr:
        if node.size not in self.rows or not isinstance(node, (Total, Mean, *REDUCTIONS)):
            raise NoShortForm(f"it needs a {type(node).__name__.lower()} that has no short form")
        term, index = self.scalar(node.term), self.rows[node.size].index
        if isinstance(node, Total | Mean):
            return self.total(term, node.size) / (self.scalar(node.size) if isinstance(node, Mean) else 1)
        return REDUCTIONS[type(node)](term, index) if index in indices_in(term) else term

    def _over_entries(self, node: Expr) -> Expr:
        first = node.args[0]
        index = Index(node.length if isinstance(node, Across) else first.rows)
        if isinstance(node, Across):
            return summed(self.with_place(node.index, index).scalar(first), index)
        if isinstance(node, Dot):
            return summed(self.entry(first, index) * self.entry(node.args[1], index), index)
        if isinstance(node, Trace):
            return summed(self.entry(first, index, index), index)
        return 2 * summed(log(self._of_whole(cholesky, first)(index, index)), index)

    def entry(self, node: Basic, *places: Expr) -> Expr:
        """Of a vector at one place, or of a matrix at two."""
        match node:
            case MatrixSymbol():
                return self.values.get(node, partial(At, node))(*places)
            case Member(array=array, index=index):
                return At(array, self.place(index), *places)
            case MatAdd():
                return Add(*(self.entry(part, *places) for part in node.args))
            case MatMul() | MatPow() if not isinstance(node, Inverse):
                return self._product(node, *places)
            case Transpose():
                return self.entry(node.arg, *reversed(places))
            case Inverse():
                return self._of_whole(inverse, node.arg)(*places)
            case CholeskyRoot(args=(matrix, *vector)):
                root, index = self._of_whole(cholesky, matrix), Index(matrix.rows)
                return summed(root(*places, index) * self.entry(vector[0], index), index) if vector else root(*places)
            case MatrixTotal():
                return self.total(self.entry(node.term, *places), node.size)
            case MatrixMean():
                return At(self._mean_vector(node), *places)
            case EachEntry():
                return self.with_place(node.index, *places).scalar(node.term)
        return self._filled(node, *places)

    def _mean_vector(self, node: MatrixMean) -> Basic:
        """Measured from one row, so that a column that does not vary has exactly no spread."""
        if node not in self.stored:
            values, hint = self.entry(node.term, index := Index(node.rows)), described(node.term)
            origin = self.define(f"{hint}_origin", First(values, self.rows[node.size].index), index)
            shift = self.total(values - origin, node.size) / self.scalar(node.size)
            self.stored[node] = self.define(f"{hint}_mean", origin + shift, index).array
        return self.stored[node]

    def _filled(self, node: Basic, *places: Expr) -> Expr:
        if isinstance(node, Identity):
            return Matches(*places) if len(set(places)) > 1 else S.One
        if isinstance(node, ZeroMatrix | OneMatrix):
            return S(int(isinstance(node, OneMatrix)))
        if isinstance(node, MatrixBase):
            listed = self.define("listed", S.Zero, *(Index(length) for length in node.shape[: len(places)]))
            for (row, column), value in node.todok().items():
                if indices_in(value := self.scalar(value)):
                    raise NoShortForm("it lists a vector that differs from row to row")
                self.add(Let(At(listed.array, *(row, column)[: len(places)]), value))
            return At(listed.array, *places)
        if node.is_Matrix:
            raise NoShortForm(f"it needs {type(node).__name__}")
        return self.scalar(node)  # one number for every entry

    def _product(self, node: Basic, *places: Expr) -> Expr:
        if isinstance(node, MatPow) and not (node.exp.is_Integer and node.exp > 0):
            raise NoShortForm("it needs a root of a matrix")
        scale, factors = (S.One, [node.base] * int(node.exp)) if isinstance(node, MatPow) else node.as_coeff_matrices()
        first, *rest = factors
        if not rest:
            return self.scalar(scale) * self.entry(first, *places)
        own = len(own_shape(first)) - (first.cols != 1)
        shared = [Index(first.cols)] if first.cols != 1 else []
        left, right = self.entry(first, *places[:own], *shared), self._product(MatMul(*rest), *shared, *places[own:])
        return self.scalar(scale) * summed(left * right, *shared)

    def array(self, matrix: Basic) -> Basic:
        """The name of an array that holds a square matrix."""
        if matrix not in self.stored:
            axes = Index(matrix.rows), Index(matrix.rows)
            value = self.entry(matrix, *axes)
            if indices_in(value) - {*axes}:
                raise NoShortForm("it has a matrix that differs from row to row")
            is_named = isinstance(value, At) and value.places == axes
            self.stored[matrix] = (value if is_named else self.define(described(matrix, "matrix"), value, *axes)).array
        return self.stored[matrix]

    def _of_whole(self, routine: type, matrix: Basic) -> Value:
        key = routine(array := self.array(matrix))
        if key not in self.stored:
            axes = Index(matrix.rows), Index(matrix.rows)
            self.stored[key] = self.define(f"{array.name}_{routine.__name__}", key, *axes).array
        return partial(At, self.stored[key])

    def everywhere(self, condition: Basic) -> Basic:
        """That a condition holds in every row, and for every entry that it leaves open."""
        condition = condition.replace(Entries, lambda array: Entry(array, Symbol(f"entry of {array.rows}")))
        generic = {
            pick.index: Index(self.shapes[pick.array][0] if isinstance(pick, Member) else pick.array.rows)
            for pick in condition.atoms(Entry, Member)
            if pick.index in condition.free_symbols and pick.index not in self.places
        }
        found = replace(self, places=self.places | generic).scalar(condition)
        return every(found, *sorted(indices_in(found), key=lambda index: (index.is_row, index.dummy_index)))


def own_shape(name: Basic) -> tuple[Expr, ...]:
    """A vector has one axis, and a number none."""
    if not name.is_Matrix:
        return ()
    return (name.rows,) if name.cols == 1 else (name.cols,) if name.rows == 1 else name.shape
