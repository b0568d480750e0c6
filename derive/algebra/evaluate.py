"""The value of any expression on a small data set, to sixty digits, with no NumPy and no generated code.

A point maps spelt names to values: `{"x": [1, 0, 1], "n": 3, "p": 0.5}`. A column or a vector is a list, a matrix or
a column of vectors is a list of rows, and labels that pick entries count from 1. An array for each label is a
dictionary by label. `Hat(p)` takes the value of p.
"""

import operator
from collections.abc import Callable, Mapping
from functools import cache, reduce
from itertools import compress
from typing import Any

import sympy
from sympy import Basic, Integral, Inverse, MatrixSymbol, Symbol
from sympy.core.relational import Relational
from sympy.matrices.expressions.matexpr import MatrixElement

from derive import expressions as nodes
from derive.algebra.numbers import (
    FUNCTIONS,
    MATRIX_FUNCTIONS,
    NOISE,
    Pole,
    Undefined,
    Unknown,
    Value,
    add,
    agree,
    as_value,
    is_matrix,
    mp,
    multiply,
    power,
    real,
    scalar,
    size,
    weighted_median,
)
from derive.algebra.quantiles import least_reaching
from derive.expressions import Member, Subsample

Point = Mapping[str, Any]

STEP = mp.mpf(2) ** -50
"""A central difference over this step is good to thirty digits, even when it is taken twice."""

LEVEL = mp.mpf("1e-9")  # a slope above this is no mere error of differencing
QUADRATURE_NOISE = mp.mpf("1e-7")
QUADRATURE_DEGREES = (4, 6)
MOST_TERMS = 2000
COMPARISONS = {"<": operator.lt, "<=": operator.lt, ">": operator.gt, ">=": operator.gt, "!=": operator.ne}
SPENT = 1e-12  # of the largest term of an endless sum: the rest no longer count
MOST_ERROR = 1e-9  # of an integral: with more, it could not tell two formulas apart


def evaluate(expression: Basic, point: Point, noise: Value = NOISE) -> Value:
    """A number, a matrix or a truth value; `Undefined` where there is none.

    A sum that cancels to within `noise` of its largest term is zero. A column outside any statistic is the first row's.
    """
    return Evaluation({name: as_value(value) for name, value in point.items()}, noise).run(expression)


def holds(condition: Basic, point: Point) -> bool:
    """Whether a condition is true, in every row if it holds a column."""
    try:
        return all(Evaluation({name: as_value(value) for name, value in point.items()}).in_each_row(condition))
    except Undefined:
        return False


def noise_of(*expressions: Basic) -> Value:
    """The relative error to allow when these are compared."""
    return QUADRATURE_NOISE if any(each.has(Integral, sympy.Sum) for each in expressions) else NOISE


class Evaluation:
    """One point, with its statistics remembered so that nesting them costs no more than listing them."""

    def __init__(self, values: Point, noise: Value = NOISE, row: int = 0) -> None:
        self.values, self.noise, self.row = values, noise, row
        self._statistics: dict[Basic, Value] = {}

    def __call__(self, node: Basic) -> Value:
        kind: type = type(node)
        return _rule_for(kind)(self, node)

    def run(self, node: Basic) -> Value:
        try:
            return self(node)
        except ZeroDivisionError as error:
            raise Pole from error
        except (ValueError, TypeError, IndexError, OverflowError, mp.NoConvergence) as error:
            raise Unknown(str(error)) from error

    def where(self, name: str, value: Value) -> "Evaluation":
        return Evaluation({**self.values, name: value}, self.noise, self.row)

    def in_each_row(self, term: Basic, rows: int | None = None) -> list[Value]:
        if rows is None:
            rows = min((len(self.named(column)) for column in _row_columns(term)), default=1)
        outer, results = self.row, []
        for self.row in range(rows):
            results.append(self.run(term))
        self.row = outer
        return results

    def named(self, node: Basic) -> Value:
        for name in (node.name, node.name.removesuffix("_hat")):
            if name in self.values:
                return self.values[name]
        raise Unknown(node.name)

    def array(self, node: MatrixSymbol) -> Value:
        return mp.matrix(self.named(node))

    def statistic(self, node: nodes.Statistic | nodes.OverRows) -> Value:
        if node not in self._statistics:
            kind, rows = type(node), node.size
            weights = self.in_each_row(rows.term, int(self(rows.size))) if isinstance(rows, Subsample) else None
            terms = self.in_each_row(node.term, int(self(rows)) if weights is None else len(weights))
            if kind is nodes.Median:
                own = self.in_each_row(node.weight, len(terms))
                weights = own if weights is None else list(map(operator.mul, own, weights))
            self._statistics[node] = self.reduce(kind, terms, weights)
        return self._statistics[node]

    def reduce(self, kind: type, terms: list[Value], weights: list[Value] | None = None) -> Value:
        if kind is nodes.Rows:
            return mp.matrix([list(term) if is_matrix(term) else [term] for term in terms])
        if kind is nodes.Diagonal:
            return mp.diag(terms)
        if kind is nodes.Median:
            return weighted_median(terms, weights)
        if kind in (nodes.Product, nodes.AcrossProduct, sympy.Product):
            return mp.fprod(map(power, terms, weights) if weights else terms)
        if kind in (nodes.Least, nodes.Greatest):
            return (min if kind is nodes.Least else max)(compress(terms, weights) if weights else terms)
        total = add(list(map(operator.mul, terms, weights)) if weights else terms, self.noise)
        return total / (add(weights) if weights else len(terms)) if kind in (nodes.Mean, nodes.MatrixMean) else total

    def over(self, kind: type, term: Basic, index: Symbol, first: Value, last: Value) -> Value:
        """A sum or product over an index. An endless one stops once its terms no longer count."""
        terms: list[Value] = []
        while first + len(terms) <= last:
            terms.append(self.where(index.name, first + len(terms))(term))
            if mp.isinf(last) and len(terms) % 10 == 0 and abs(terms[-1]) < SPENT * max(map(abs, terms)):
                break
            if len(terms) > MOST_TERMS:
                raise Unknown(str(kind))
        return self.reduce(kind, terms)

    def series(self, node: sympy.Sum) -> Value:
        *inner, (index, first, last) = node.limits
        term = node.func(node.function, *inner) if inner else node.function
        return self.over(type(node), term, index, self(first), self(last))

    def integral(self, node: Integral) -> Value:
        """A rule of fixed nodes, so that the result is smooth in the parameters and can be differenced."""
        if len(node.limits) > 1 or len(node.limits[0]) < 3:
            raise Unknown("Integral")
        variable, lower, upper = node.limits[0]

        def integrand(at: Value) -> Value:
            try:
                value = [at] * (self.row + 1) if isinstance(variable, nodes.Column) else at
                return self.where(variable.name, value).run(node.function)
            except Unknown:
                raise
            except Undefined:  # the outermost nodes round onto the ends, and have no weight
                return mp.zero

        ends = [self(lower), self(upper)]
        for degree in QUADRATURE_DEGREES:
            value, error = mp.quad(integrand, ends, maxdegree=degree, error=True)
            if error <= MOST_ERROR * abs(value) or (mp.isfinite(ends[1] - ends[0]) and error < NOISE):
                return value
        raise Unknown("Integral")

    def quantile(self, node: nodes.Quantile) -> Value:
        excess, variable, lower, upper, is_integer = node.args
        return least_reaching(
            lambda at: self.where(variable.name, at)(excess), self(lower), self(upper), is_integer == 1
        )

    def relation(self, node: Relational) -> bool:
        left, right = self(node.lhs), self(node.rhs)
        if agree(left, right, self.noise):
            return node.rel_op in ("==", "<=", ">=")
        return node.rel_op != "==" and COMPARISONS[node.rel_op](left, right)

    def cases(self, node: sympy.Piecewise) -> Value:
        for value, condition in node.args:
            if self(condition):
                return self(value)
        raise Undefined("no case applies")

    def function(self, node: Basic) -> Value:
        name, arguments = type(node).__name__, map(self, node.args)
        if name in MATRIX_FUNCTIONS:
            return MATRIX_FUNCTIONS[name](*arguments)
        if name not in FUNCTIONS:
            raise Unknown(name)
        return real(FUNCTIONS[name], *map(scalar, arguments))

    def derivative(self, term: Basic, variables: tuple[Basic, ...]) -> Value:
        """By central differences, so that it owes nothing to the rules of differentiation."""
        if not variables:
            return self(term)
        *inner, variable = variables
        if isinstance(variable, sympy.Transpose):
            return self.derivative(term, (*inner, variable.arg))

        def along(*cell: int) -> Value:
            ends = [self.shifted(variable, step, cell) for step in (STEP, -STEP)]
            high, low = (end.derivative(term, tuple(inner)) for end in ends)
            run = 2 * STEP if cell else ends[0](variable) - ends[1](variable)
            rise = add([high, -low], STEP * NOISE / 1000)
            if size(rise) < STEP * LEVEL * max(size(high), 1):
                # At a stationary point the third derivative is left over, which is as nothing beside the second.
                second = add([high, low, -2 * self.derivative(term, tuple(inner))], 0)
                rise = rise * 0 if size(rise) < NOISE / STEP * size(second) else rise
            return rise / run

        if not variable.is_Matrix:
            return along()
        rows, columns = (int(self(length)) for length in variable.shape)
        derivatives = [[along(row, column) for column in range(columns)] for row in range(rows)]
        return mp.matrix([list(row[0]) if is_matrix(row[0]) else row for row in derivatives])

    def shifted(self, variable: Basic, step: Value, cell: tuple[int, ...] = ()) -> "Evaluation":
        """This point with a name, an entry, or the one name under an expression such as σ² or Σ⁻¹, moved a step."""
        for entry in variable.atoms(nodes.Entry):
            return self.shifted(entry.array, step, (int(self(entry.index)) - 1, 0))
        name, *others = variable.atoms(MatrixSymbol) or variable.free_symbols
        if others:
            raise Unknown(str(variable))
        key = name.name if name.name in self.values else name.name.removesuffix("_hat")
        if not cell:
            old = self.named(name)
            return self.where(key, [each + step for each in old] if isinstance(old, list) else old + step)
        moved = self(variable).copy()
        moved[cell] += step
        if isinstance(variable, Inverse):
            variable, moved = variable.arg, moved**-1
        if isinstance(variable, Member):
            moved = {**self.named(name), int(self(variable.index)): moved}
        return self.where(key, moved)


_row_columns = cache(nodes.row_columns)

RULES: dict[type, Callable[[Evaluation, Any], Value]] = {
    sympy.Rational: lambda at, node: mp.mpf(node.p) / node.q,
    sympy.Integer: lambda at, node: mp.mpf(node.p),
    sympy.Number: lambda at, node: real(mp.mpf, float(node), infinite=True),
    sympy.NumberSymbol: lambda at, node: mp.make_mpf(node._as_mpf_val(mp.prec)),
    type(sympy.zoo): lambda at, node: mp.one / 0,
    type(sympy.I): lambda at, node: real(mp.sqrt, -1),
    Symbol: Evaluation.named,
    MatrixSymbol: Evaluation.array,
    nodes.Column: lambda at, node: at.named(node)[at.row],
    nodes.VectorColumn: lambda at, node: mp.matrix(at.named(node)[at.row]),
    nodes.Label: lambda at, node: node.name,
    sympy.Add: lambda at, node: add([at(term) for term in node.args], at.noise),
    sympy.Mul: lambda at, node: reduce(multiply, map(at, node.args)),
    nodes.Ordered: lambda at, node: reduce(multiply, map(at, node.args)),
    sympy.Pow: lambda at, node: power(at(node.base), at(node.exp)),
    sympy.MatAdd: lambda at, node: add([at(term) for term in node.args], at.noise),
    sympy.MatMul: lambda at, node: reduce(multiply, map(at, node.args)),
    sympy.MatPow: lambda at, node: power(at(node.base), at(node.exp)),
    sympy.MatrixBase: lambda at, node: mp.matrix([[at(entry) for entry in row] for row in node.tolist()]),
    sympy.ImmutableMatrix: lambda at, node: RULES[sympy.MatrixBase](at, node),
    MatrixElement: lambda at, node: at(node.parent)[int(at(node.i)), int(at(node.j))],
    nodes.Entry: lambda at, node: at(node.array)[int(at(node.index)) - 1, 0],
    Member: lambda at, node: mp.matrix(at.named(node.array)[int(at(node.index))]),
    nodes.Statistic: Evaluation.statistic,
    nodes.OverRows: Evaluation.statistic,
    nodes.arrays.OverIndex: lambda at, node: at.over(type(node), node.term, node.index, mp.one, at(node.length)),
    sympy.Sum: Evaluation.series,
    sympy.Product: Evaluation.series,
    Integral: Evaluation.integral,
    nodes.Quantile: Evaluation.quantile,
    nodes.Indicator: lambda at, node: mp.mpf(agree(*map(at, node.args))),
    nodes.Hat: lambda at, node: at(node.args[0]),
    nodes.Group: lambda at, node: at(node.args[0]),
    nodes.DerivativeOf: lambda at, node: at.derivative(node.of, node.variables),
    sympy.Derivative: lambda at, node: at.derivative(node.expr, node.variables),
    sympy.Subs: lambda at, node: at.where(node.variables[0].name, at(node.point[0]))(node.expr),
    sympy.Piecewise: Evaluation.cases,
    Relational: Evaluation.relation,
    sympy.And: lambda at, node: all(map(at, node.args)),
    sympy.Or: lambda at, node: any(map(at, node.args)),
    sympy.Not: lambda at, node: not at(node.args[0]),
    sympy.logic.boolalg.BooleanAtom: lambda at, node: bool(node),
    Basic: Evaluation.function,
}


@cache
def _rule_for(kind: type) -> Callable[[Evaluation, Any], Value]:
    return next(RULES[base] for base in kind.__mro__ if base in RULES)
