"""Sums, products, extremes and integrals in a formula. Their limits are honoured or refused, never ignored."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp
from lark import Token, Tree
from sympy import Basic, Expr, Mul, S

from derive import limits
from derive.expressions import (
    Across,
    AcrossProduct,
    Diagonal,
    Entry,
    Greatest,
    Least,
    Mean,
    Median,
    Product,
    Quantity,
    Total,
    symbol,
    varies,
)
from derive.expressions.labels import Subsample
from derive.language import arithmetic, functions
from derive.language.arithmetic import Undefined
from derive.language.conditions import condition, indicator
from derive.language.mentions import MentionReader, Scope
from derive.language.source import Node, tokens_of
from derive.language.syntax import (
    head,
    is_operator,
    items,
    kind,
    name_of,
    operands,
    scripts,
    signs,
    spelt,
    table_rows,
    unwrapped,
)

_STATISTICS = {
    "∑": Total,
    "sum": Total,
    "∏": Product,
    "prod": Product,
    "mean": Mean,
    "min": Least,
    "max": Greatest,
    "median": Median,
    "diag": Diagonal,
}


@dataclass(frozen=True)
class _Limits:
    letter: str | None = None
    first: Tree | None = None
    last: Tree | None = None
    among: Tree | None = None  # a condition that picks the rows


class ReductionReader(MentionReader):
    rows_counted: Expr | None = None  # the number at which a sum over the rows ends

    def read_call(self, node: Tree) -> Expr:
        name, arguments = head(node), items(operands(node)[0])
        if name in ("var", "sd", "std", "variance"):
            readings = "sum((x - xbar)^2)/n or sum((x - xbar)^2)/(n - 1)"
            raise Undefined(f"'{name}' is ambiguous, as programs divide differently; write it out from {readings}")
        if name in _STATISTICS and "..." in map(name_of, arguments):
            return self._listed(name, arguments)
        if name == "len" and len(arguments) == 1:
            with self.scope():
                return self.reduce(Total, self.read(arguments[0])).size
        if name == "median" and len(arguments) == 2:
            with self.scope():
                term, weight = (arithmetic.scalar(self.read(argument)) for argument in arguments)
            return Median(term, self.reduce(Total, term * weight).size, weight)
        if name in ("sum", "prod") and len(arguments) in (2, 4):  # sum(x[i], i, 1, n), as an algebra system has it
            ranged = arguments[1:] if len(arguments) == 4 else items(arguments[1])
            if len(ranged) == 3 and (letter := name_of(ranged[0])):
                with self.scope(letter) as scope:
                    return self._reduced(name, self.read(arguments[0]), scope, _Limits(letter, *ranged[1:]))
        if name not in _STATISTICS or len(arguments) != 1:
            return super().read_call(node)
        with self.scope() as scope:
            return self._reduced(name, self.read_as("column", arguments[0]), scope, _Limits())

    def read_sum(self, node: Tree) -> Expr:
        term = self._elided(operands(node)) if set(map(str, signs(node))) == {"+"} else None
        return super().read_sum(node) if term is None else self.reduce(Total, term)

    def read_term(self, node: Tree) -> Expr:
        term = None if "/" in signs(node) else self._elided(operands(node), is_product=True)
        return super().read_term(node) if term is None else self.reduce(Product, term)

    def _listed(self, name: str, listed: list[Tree]) -> Expr:
        """A statistic of x₁, …, xₙ. A least or greatest may list other values too."""
        rows = [item for item in listed if name_of(item) == "..." or any(map(self._is_column, tokens_of(item)))]
        others = [self.read(item) for item in listed if item not in rows] if name in ("min", "max") else []
        value = self.reduce(_STATISTICS[name], self._elided(rows if others else listed))
        return functions.apply(name, [value, *others]) if others else value

    def _elided(self, listed: Sequence[Tree], is_product: bool = False) -> Expr | None:
        """The general term of a list such as x₁², x₂², …, xₙ². In a product, each may be several factors."""
        names = [name_of(item) for item in listed]
        if "..." not in names:
            return None
        first, last = listed[: names.index("...")], listed[names.index("...") + 1 :]
        if first and last and (is_product or len(last) == 1):
            starts = range(0, len(first), len(last))
            shown = {str(row): first[start : start + len(last)] for row, start in enumerate(starts, 1)}
            for size in (name for each in self.vocabulary.sample_sizes for name in self.vocabulary.names_of(each)):
                if size in tokens_of(*last):
                    terms = {self._at_row(row, factors) for row, factors in {**shown, size: last}.items()}
                    if len(terms) == 1 and varies(*terms):
                        return terms.pop()
        for leaf in tokens_of(*last):
            if leaf.type == "NAME" and len(leaf) == 1 and not self.has_name(leaf) and leaf in tokens_of(last[-1])[2:]:
                raise self.unknown(leaf, last[-1], "size")
        raise Undefined("dots must run over the whole sample, as in x_1 + … + x_n, in brackets of their own")

    def _at_row(self, row: str, factors: Sequence[Tree]) -> Expr:
        with self.scope(row):
            return self.product(list(factors))

    def take_factor(self, rest: list[Node]) -> Expr:
        """In p^Σx(1 − p)^…, an unbracketed sum in an exponent takes just the next factor."""
        if (
            kind(rest[0]) != "power"
            or not is_operator(operands(rest[0])[1])
            or isinstance([*rest, None][1], Token | None)
        ):
            return super().take_factor(rest)
        base, operator = operands(rest.pop(0))
        return self.located([base], arithmetic.power, self.read(base), self.product([operator, rest.pop(0)]))

    def apply_operator(self, operator: Tree, rest: list[Node]) -> Expr:
        core, lower, upper = scripts(operator)
        name = head(core)
        if name == "#":
            return self._count(rest)
        if name == "∫":
            return self._integral(lower, upper, rest)
        if name in ("min", "max") and self.compares(rest):
            is_elided = "..." in map(name_of, items(rest[0]))
            return self._listed(name, items(rest.pop(0))) if is_elided else super().apply_operator(operator, rest)
        if name not in _STATISTICS:
            return super().apply_operator(operator, rest)
        bounds = self._limits(lower, upper)
        body = self._take_reach(name, bounds.letter, rest)
        with self.scope(bounds.letter) as scope:
            order = self.vocabulary.model.samples[0].order
            scope.ahead = order if order and upper is not None and spelt(upper).endswith(f"-{order}") else 0
            term, after = self.product(body), S.One
            if _STATISTICS[name] is Product and len(body) > 1 and term.is_Mul and varies(term):
                # In ∏xᵢ·exp(−θΣxᵢ) the exponential has had its product taken already.
                after = Mul(*(f for f in term.args if not varies(f) and f.as_base_exp()[1].has(Total, Mean)))
            term = term if after == 1 else Mul(*(f for f in term.args if f not in Mul.make_args(after)))
            return after * self.located([operator, *body], self._reduced, name, term, scope, bounds)

    def _count(self, rest: list[Node]) -> Expr:
        """#{i : xᵢ = 1}, or #{xᵢ = 1}."""
        if not rest or kind(rest[0]) != "group" or not items(rest[0]):
            raise Undefined("a count needs a condition in braces, as in #{i : x_i = 1}")
        with self.scope():
            return self.reduce(Total, indicator(condition(self, items(rest.pop(0))[-1])))

    def _limits(self, lower: Tree | None, upper: Tree | None) -> _Limits:
        if lower is None:
            return _Limits(last=upper)
        listed = items(lower) if kind(lower) == "group" else [lower]
        first, among = listed[0] if listed else lower, listed[1] if len(listed) == 2 else None
        sides, relations = (operands(first), signs(first)) if kind(first) == "relation" else ([first], [])
        if len(listed) <= 2:
            if not relations and name_of(first):
                return _Limits(name_of(first), None, upper, among)
            if not relations and kind(first) == "number":
                return _Limits(None, first, upper, among)
            if relations == ["="] and name_of(sides[0]) and len(sides) == 2:
                return _Limits(name_of(sides[0]), sides[1], upper, among)
            if relations == ["≤", "≤"] and len(sides) == 3 and name_of(sides[1]) and upper is None:
                return _Limits(name_of(sides[1]), sides[0], sides[2], among)
            if relations and kind(sides[0]) == "subscript" and among is None and upper is None:
                return _Limits(name_of(operands(sides[0])[1]), among=first)
        raise self.error("cannot read these limits; write them as i=1 to n, or as i: d_i = 1", lower)

    def _take_reach(self, name: str, letter: str | None, rest: list[Node]) -> list[Node]:
        """The term after a big operator, up to the next one that has no use for this one's index."""
        end = len(rest)
        for position, node in enumerate(rest[1:], 1):
            core, lower, _ = scripts(node)
            if is_operator(node) and kind(core) == "operator" and head(core) in _STATISTICS:
                own = self._limits(lower, None).letter
                if own == letter or (letter or "i") not in tokens_of(*rest[position:]) or own is None:
                    end = position - isinstance(rest[position - 1], Token)
                    break
        for position in range(end - 1, 0, -1):
            # What is the same in every row may as well stand outside, where a programmer expects it: 1/Σx · n.
            if isinstance(rest[position], Token) and _STATISTICS[name] is not Product:
                if any(self._is_column(leaf) or leaf in ("_", letter) for leaf in tokens_of(*rest[position:end])):
                    break
                end = position
        if _STATISTICS[name] is Product:  # the last factors may have had their product taken already, or be a prior
            end = self.choose(
                "product", [end, *(p for p in range(end - 1, 0, -1) if not isinstance(rest[p - 1], Token))]
            )
        if not end or isinstance(rest[0], Token):
            raise Undefined("this needs a term after it")
        body, rest[:] = rest[:end], rest[end:]
        return body

    def _is_column(self, leaf: Token) -> bool:
        return varies(self.vocabulary.get(leaf) or S.One)

    def _reduced(self, name: str, term: Basic, scope: Scope, bounds: _Limits) -> Expr:
        statistic = _STATISTICS[name]
        first, last = (None if end is None else self._outside(end) for end in (bounds.first, bounds.last))
        letter = bounds.letter
        if self.vocabulary.model.has_lags and (scope.indexes_rows or last in self.vocabulary.sample_sizes):
            first, last = self._limits_in_a_series(first, last, scope.ahead)
        elif first == 0 and last is not None and last + 1 in self.vocabulary.sample_sizes and scope.indexes_rows:
            first, last = S.One, last + 1
        is_by_rows = scope.indexes_rows or (term.has(Quantity) and varies(term))
        if self.is_step and last is not None and last.is_Integer and is_by_rows and not scope.lengths:
            self.rows_counted, last = last, None
        if letter is None and not varies(term):
            letter = next((each for each in scope.lengths if not self.is_bound(each)), None)
        if letter is None and term.is_Matrix and term.cols == 1 and not varies(term):
            letter, scope.lengths["j"], term = "j", S(term.rows), Entry(term, symbol("j"))
        is_counted = last is not None and last not in self.vocabulary.sample_sizes and not varies(term)
        indices = term.free_symbols - {*self.vocabulary.sample_sizes}
        if letter is not None and (symbol(letter) in indices or is_counted):
            return self._over_entries(
                statistic, term, letter, first, scope.lengths.get(letter) if last is None else last
            )
        if scope.foreign_row:
            raise Undefined(f"this runs over its own index, but a column inside has the index {scope.foreign_row}")
        size = self.reduce(
            Total, term, last if last in self.vocabulary.sample_sizes and not varies(term) else None
        ).size
        if first not in (None, 1) or last not in (None, size, self.vocabulary.defined.get(size.name)):
            raise Undefined(f"this must run over the whole sample, from 1 to {size}")
        if not varies(term) and statistic not in (Total, Product, Diagonal):
            raise Undefined(f"{name} reduces a data column, and this holds none")
        if bounds.among is not None:
            size = Subsample(indicator(condition(self, bounds.among)), size)
        return self.reduce(statistic, term, size)

    def _limits_in_a_series(self, first: Expr | None, last: Expr | None, ahead: int) -> tuple[Expr | None, Expr | None]:
        """As those of the rows that have a past. All the sums of one formula must count the rows alike."""
        if first is None or last is None:
            return first, last and last + ahead
        order, first = self.vocabulary.model.samples[0].order, first + ahead
        self.first_rows.add(first)
        if {1, order + 1} <= self.first_rows:
            raise Undefined("one sum here takes in the first rows of the series, and another leaves them out")
        return S.One if first == order + 1 else first, last + ahead

    def _outside(self, node: Tree) -> Expr:
        scope = self.scopes.pop()
        try:
            return arithmetic.scalar(self.read_as("size", node))
        finally:
            self.scopes.append(scope)

    def _over_entries(self, statistic: type, term: Basic, letter: str, first: Expr | None, last: Expr | None) -> Expr:
        scope, index = self.scopes[-1], symbol(letter)
        if statistic not in (Total, Product) or last is None or (varies(term) and scope.indexes_rows):
            raise Undefined(f"cannot tell what {letter} runs over; it may index rows, or the entries of a vector")
        if (length := scope.lengths.get(letter)) is not None:
            missed = (length - last).subs(self.vocabulary.model.listed_lengths)
            if first not in (None, 1) or missed not in (0, 1):
                raise Undefined(f"this must run over the entries, from 1 to {length}")
        for end in (first, last):
            limits.require_within(
                abs(end) if end is not None and end.is_Rational else 0, limits.EXPONENT, "terms in a sum"
            )
        if first in (None, 1) and last is not S.Infinity:
            return (Across if statistic is Total else AcrossProduct)(arithmetic.scalar(term), index, last)
        return (sp.Sum if statistic is Total else sp.Product)(
            arithmetic.scalar(term), (index, 1 if first is None else first, last)
        )

    def _integral(self, lower: Tree | None, upper: Tree | None, rest: list[Node]) -> Expr:
        ends = [p for p in range(len(rest) - 1) if name_of(rest[p]) == "d" and name_of(rest[p + 1])]
        if not ends or (lower is None) != (upper is None):
            raise Undefined("an integral needs both limits or neither, one term and a differential: ∫₀¹ f dt")
        body, variable = rest[: ends[-1]], name_of(rest[ends[-1] + 1]) or ""
        del rest[: ends[-1] + 2]
        with self.scope(variable):
            integrand = arithmetic.scalar(self.product(body))
        limit = [arithmetic.scalar(self.read(end)) for end in (lower, upper) if end is not None]
        return sp.Integral(integrand, (symbol(variable), *limit))

    def read_relation(self, node: Tree) -> Expr:
        """Inside brackets, a condition counts 1 where it holds: 𝟙[xᵢ = k], sum(x > 0)."""
        return indicator(condition(self, node))

    def read_group(self, node: Tree) -> Expr:
        if head(node) != "cases":
            return super().read_group(node)
        cases = []
        for (value, *conditions), joins in table_rows(node):
            is_last = spelt(*conditions) in ("otherwise", "else") if conditions else True
            clauses = [] if is_last else [condition(self, each) for each in conditions]
            cases.append((arithmetic.scalar(self.read(value)), (sp.Or if "or" in joins else sp.And)(*clauses)))
        return sp.Piecewise(*cases, evaluate=False)

    def outcome(self, node: Tree) -> Expr:
        return self.vocabulary.labels.get(spelt(node)) or super().outcome(unwrapped(node))
