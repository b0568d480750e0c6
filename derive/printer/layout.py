"""From an expression to boxes: the one place where order and brackets are decided."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import sympy as sp
from sympy import Basic, Expr, S
from sympy.core.symbol import Str

from derive import expressions as ex
from derive.expressions.labels import Member, Subsample
from derive.expressions.lags import lag_of
from derive.expressions.single import without_sums
from derive.printer import boxes, notation
from derive.printer.boxes import (
    ONE,
    TRANSPOSE,
    Big,
    Box,
    Fence,
    Fraction,
    Glyph,
    Grid,
    Row,
    Scripts,
    Terms,
    accented,
    call,
    infix,
    joined,
    lowered,
    multiplied,
    operand,
    raised,
    row,
)
from derive.printer.conditions import condition_box
from derive.printer.names import name_box, number_box
from derive.printer.order import common_denominator, common_number, is_bar, is_subtracted, ordered_terms, undistributed
from derive.printer.products import is_inverse_derivative, unsigned_product

_CONSTANTS = {S.Pi: Glyph("π"), S.Exp1: Glyph("e"), S.EulerGamma: Glyph("γ"), ex.CONST: Glyph("const", "word")}
_BIG = {
    "Total": "∑",
    "MatrixTotal": "∑",
    "Across": "∑",
    "Product": "∏",
    "AcrossProduct": "∏",
    "Least": "min",
    "Greatest": "max",
}


@dataclass(frozen=True)
class Layout:
    """`data` names what a posterior is conditioned on, and `numbers` are shown in place of their expressions."""

    data: notation.Observed = ("x",)
    numbers: Mapping[Basic, float | Expr] = field(default_factory=dict)
    taken: frozenset[str] = frozenset()  # letters that a new row index may not be
    index: str = "i"
    free: frozenset[Basic] = frozenset()  # names that no sum may run over

    def whole(self, node: Basic) -> Box:
        """Lay out an expression that is inside no other."""
        node = without_sums(node)
        return self._opened(node) if self.numbers else _remembered(node, self.data if node.has(ex.Quantity) else ())

    def _opened(self, node: Basic) -> Box:
        taken = {name.name for name in node.atoms(sp.Symbol, sp.MatrixSymbol)}
        index = _fresh(taken)
        taken |= {index} if ex.varies(node) else set()
        return replace(self, taken=frozenset(taken), index=index, free=frozenset(node.free_symbols)).lay(node)

    def lay(self, node: Basic) -> Box:
        if node in self.numbers:
            return self.lay(S(self.numbers[node]))
        if (
            isinstance(node, sp.MatAdd)
            and all(term.has(sp.Transpose) for term in node.args)
            and not node.T.doit().has(sp.Transpose)
        ):
            return raised(self.lay(node.T.doit()), TRANSPOSE)  # SymPy spreads a transpose over a sum
        if isinstance(node, sp.Add):
            if not node.is_Matrix and common_denominator(node) > 1:
                return self._sum([sp.Mul(*common_number(node), evaluate=False)])
            return self._sum(ordered_terms(node))
        if isinstance(node, sp.Mul | sp.Number) and not node.is_Float and not node.is_infinite:
            return self._sum([undistributed(node)])
        if isinstance(node, ex.Statistic | ex.OverRows):
            return self._statistic(node)
        if node.is_Matrix:
            return self._array(node)
        return self._atom(node) if node.is_Atom else self._compound(node)

    def _atom(self, node: Basic) -> Box:
        match node:
            case ex.Numeral():
                return self.lay(node.value)
            case sp.NumberSymbol() if {S.Pi: "pi", S.Exp1: "e"}.get(node) in self.taken:
                return _CONSTANTS[node]._replace(style="word")  # upright, beside a parameter of the same name
            case _ if node in _CONSTANTS:
                return _CONSTANTS[node]
            case ex.Column() if lag := lag_of(node):
                return lowered(name_box(lag.source), row(Glyph(self.index), Glyph("−", "mark"), number_box(lag.steps)))
            case ex.Column():
                return lowered(name_box(node.name), Glyph(self.index))
            case sp.Symbol():
                return name_box(node.name)
            case Str():
                return Glyph(node.name, "label")
            case sp.Number():
                return number_box(node)
        return Glyph(str(node), "word")

    def _sum(self, terms: list[Expr]) -> Box:
        signed: list[tuple[bool, Box]] = []
        for term in terms:
            minus, box = is_subtracted(term), self._unsigned(term)
            if isinstance(box, Terms) and not minus and not (signed and term in self.numbers):
                signed += box.terms
            else:
                signed.append((minus, operand(box)))
        return signed[0][1] if len(signed) == 1 and not signed[0][0] else Terms(tuple(signed))

    def _unsigned(self, term: Expr) -> Box:
        return unsigned_product([term], self.lay, self.numbers.__contains__)

    def _compound(self, node: Basic) -> Box:
        match node:
            case ex.Group():
                return self.lay(node.args[0])
            case ex.Ordered():
                return multiplied(self.lay(factor) for factor in node.args if factor != 1)
            case sp.Pow():
                return self._power(node)
            case ex.Hat():
                return accented(self.lay(node.args[0]), "hat")
            case ex.Entry() | sp.matrices.expressions.matexpr.MatrixElement():
                return lowered(
                    _unbolded(self.lay(node.args[0])), joined(map(self.lay, node.args[1:]), boxes.INDEX_COMMA)
                )
            case ex.Dot() if node.args[0] == node.args[1]:
                return raised(Fence(self.lay(node.args[0]), "‖", "‖"), number_box(2))
            case ex.Dot():
                return multiplied([raised(self.lay(node.args[0]), TRANSPOSE), self.lay(node.args[1])])
            case ex.Across() | ex.AcrossProduct() if node.index in self.free:
                return self.lay(node.xreplace({node.index: ex.symbol(_fresh(self.taken | {"i"}))}))
            case ex.Across() | ex.AcrossProduct():
                return self._big(_BIG[type(node).__name__], node.term, node.index, S.One, node.length)
            case sp.Sum() | sp.Product():
                return self._big("∑" if isinstance(node, sp.Sum) else "∏", node.function, *node.limits[0])
            case sp.Integral():
                return self._integral(node.function, *node.limits)
            case ex.Quantity():
                return notation.quantity(node, self.lay, self.data, self.taken)
            case ex.DerivativeOf():
                return notation.slope(node.of, node.variables, self.lay)
            case sp.Derivative() | sp.Subs():
                return notation.derivative(node, self.lay)
            case sp.Piecewise():
                return self._cases(node)
            case sp.Tuple():
                return Fence(joined(map(self.lay, node.args)))
        return notation.function(node, self.lay, self.taken)

    def _cases(self, node: sp.Piecewise) -> Box:
        if [value for value, _ in node.args] == [1, 0]:
            return boxes.Call(Glyph("𝟙", "mark"), Fence(condition_box(node.args[0].cond, self.lay), "[", "]"))
        otherwise = Glyph("otherwise", "word")
        cases = (
            row(self.lay(value), otherwise if when is S.true else condition_box(when, self.lay))
            for value, when in node.args
        )
        return Grid(tuple(cases), cases=True)

    def _power(self, node: sp.Pow) -> Box:
        if node.exp in (S.Half, -S.Half) or (node.exp.is_Number and node.exp < 0 and not is_inverse_derivative(node)):
            return self._unsigned(node)
        return raised(self.lay(node.base), self.lay(node.exp))

    def _big(self, sign: str, term: Expr, *limits: Expr) -> Box:
        return Big(sign, operand(self.lay(term)), *map(self.lay, limits))

    def _integral(self, integrand: Expr, *limits: sp.Tuple) -> Box:
        box = self.lay(integrand)
        for variable, *ends in limits:
            body = row(operand(box), boxes.SPACE, row(Glyph("d"), self.lay(variable)))
            box = Big("∫", body, None, *map(self.lay, ends))
        return box

    def _statistic(self, node: ex.Statistic | ex.OverRows) -> Box:
        if isinstance(node, Subsample):
            return lowered(self.lay(node.size), self.lay(node.index))
        if is_bar(node):
            lag = lag_of(node.term)
            mean = accented(
                name_box(lag.source if lag else node.term.name, "array" if node.is_Matrix else "name"), "bar"
            )
            mean = lowered(mean, number_box(-lag.steps)) if lag else mean
            return lowered(mean, self.lay(node.size.index)) if isinstance(node.size, Subsample) else mean
        if isinstance(node, ex.Mean):
            return self._unsigned(node)
        if isinstance(node, ex.MatrixMean):
            return multiplied([Fraction(ONE, self.lay(node.size)), self.lay(ex.MatrixTotal(*node.args))])
        index = _fresh(self.taken)
        return replace(self, index=index, taken=self.taken | {index})._over_rows(node)

    def _over_rows(self, node: ex.Statistic | ex.OverRows) -> Box:
        term, size, index, among = self.lay(node.term), node.size, Glyph(self.index), []
        if isinstance(size, Subsample) and isinstance(size.term, ex.Indicator):
            among = [infix(self.lay(size.term.args[0]), "=", self.lay(size.index))]
        elif isinstance(size, Subsample) and isinstance(node, ex.Total | ex.MatrixTotal):
            term, size = multiplied([self.lay(size.term), term]), size.size
        if isinstance(node, ex.Rows):
            return self._stacked(node.term)
        if isinstance(node, ex.Diagonal):
            return call("diag", term)
        if isinstance(node, ex.Median):
            weight = node.weight * (size.term if isinstance(size, Subsample) else 1)
            return call("median", term, *([] if weight == 1 else [self.lay(weight)]))
        sign = _BIG[type(node).__name__]
        if sign != "∑" and isinstance(term, boxes.Factors) and isinstance(term.factors[-1], Big):
            term = Fence(term)  # only a sum reaches past another big sign
        if among:
            return Big(sign, operand(term), row(index, Glyph(":", "mark"), *among))
        return Big(sign, operand(term), index, *((ONE, self.lay(size)) if sign in "∑∏" else ()))

    def _stacked(self, term: Expr) -> Box:
        """All the rows at once: the vector y for yᵢ, and the design matrix X for Xᵢ."""
        if lag := lag_of(term):
            return lowered(name_box(lag.source, "array"), number_box(-lag.steps))
        if isinstance(term, ex.Column | ex.VectorColumn) or term == 1:
            return Glyph("1", "array") if term == 1 else name_box(term.name, "array")
        return Scripts(Fence(self.lay(term)), Glyph(self.index))

    def _array(self, node: Basic) -> Box:
        match node:
            case ex.VectorColumn():
                return lowered(name_box(node.name, "array"), Glyph(self.index))
            case sp.MatrixSymbol():
                return name_box(node.name, "array")
            case Member():
                return lowered(self.lay(node.array), self.lay(node.index))
            case sp.Identity() | sp.ZeroMatrix() | sp.OneMatrix():
                return Glyph("I" if node.is_Identity else "0" if node.is_ZeroMatrix else "1", "array")
            case sp.Transpose():
                return raised(self.lay(node.arg), TRANSPOSE)
            case sp.MatPow():
                return raised(self.lay(node.base), self.lay(node.exp))
            case sp.HadamardProduct():
                return joined((operand(self.lay(factor)) for factor in node.args), Glyph("⊙", "infix"))
            case sp.MatrixBase():
                return Grid(tuple(Row(tuple(map(self.lay, entries))) for entries in node.tolist()))
        return call(type(node).__name__.lower().removesuffix("matrix"), *map(self.lay, node.args))


@lru_cache(maxsize=1024)
def _remembered(node: Basic, data: notation.Observed) -> Box:
    """A write-up lays each formula out for its check, its glossary and its page."""
    return Layout(data)._opened(node)


def _fresh(taken: frozenset[str] | set[str]) -> str:
    return next(
        letter for letter in (*"ijklmhrstuv", *(f"i{count}" for count in range(len(taken)))) if letter not in taken
    )


def _unbolded(box: Box) -> Box:
    """An entry of a vector is a number, so its letter is not bold."""
    if isinstance(box, Scripts | boxes.Accent) and getattr(box, "above", None) is None:
        return box._replace(base=_unbolded(box.base))
    return box._replace(style="name") if isinstance(box, Glyph) else box
