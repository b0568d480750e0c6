"""An expression's value, gradient and Hessian as straight-line code, by the chain rule on each of its nodes.

Differentiating the whole expression would swell it and undo its stable forms. Each derivative here is per the
parameter's unit, and is built from ratios such as du/u, so that data of any magnitude leave it of ordinary size.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations_with_replacement
from operator import sub

from sympy import Abs, Add, Basic, Dummy, Expr, Gt, Integral, Max, Min, Mul, Piecewise, S, Sum, Symbol, Tuple, exp, log
from sympy.core.sorting import ordered

from derive.algebra.totals import depends_on, split_factors
from derive.codegen.names import Names
from derive.codegen.passes.calls import LogRatio, Softplus, WherePositive, log1p
from derive.codegen.passes.matrix_rules import along
from derive.codegen.passes.polish import TimesLog
from derive.codegen.passes.rounding import sized_terms
from derive.expressions import Group, Mean, Total, ungroup, varies
from derive.expressions.arrays import OverIndex

HIGHEST_EXPONENT = 700


@dataclass(frozen=True)
class Jet:
    value: Expr
    first: tuple[Expr, ...]
    second: tuple[Expr, ...]  # the upper triangle, by rows

    @property
    def parts(self) -> tuple[Expr, ...]:
        return (self.value, *self.first, *self.second)


@dataclass(frozen=True)
class RowSum:
    """Σ weight·factor·factor over one sample; the weight is free of the parameters."""

    size: Symbol
    weight: Expr
    factors: tuple[Expr, ...]


class Tape:
    """`lines` defines each temporary, after those that it uses.

    What is free of the parameters is left out of the passes: `features` along the rows, `constants` otherwise.
    """

    def __init__(
        self, names: Names, directions: Sequence[Mapping[Basic, Basic]], moving: Iterable[Symbol] = ()
    ) -> None:
        """Derivatives are along `directions`, each of which has a change in some names.

        Other `moving` names have none.
        """
        self.names, self.directions = names, directions
        self.moving = {*(name for direction in directions for name in direction), *moving}
        self.pairs = list(combinations_with_replacement(range(len(directions)), 2))
        self.flat = (S.Zero,) * len(directions), (S.Zero,) * len(self.pairs)
        self.lines: dict[Symbol, Basic | RowSum] = {}
        self.features: dict[Expr, Symbol] = {}
        self.constants: dict[Expr, Symbol] = {}
        self.along_rows: set[Symbol] = set()
        self._named: dict[Basic | RowSum, Symbol] = {}
        self._jets = {
            name: Jet(name, tuple(direction.get(name, S.Zero) for direction in directions), self.flat[1])
            for name in self.moving
            if not name.is_Matrix
        }

    def results(self, expression: Expr) -> tuple[Expr, ...]:
        """The value and its derivatives, and then the size of the terms that were added up for the value."""
        parts, sizes = self.jet(expression).parts, sized_terms(expression, self.moving).items()
        return (*parts, Add(*(Abs(self.jet(term).value, evaluate=False) * self._fixed(size) for term, size in sizes)))

    def jet(self, node: Expr) -> Jet:
        if node not in self._jets:
            self._jets[node] = self._differentiate(node)
        return self._jets[node]

    def _differentiate(self, node: Expr) -> Jet:
        if not depends_on(node, self.moving) and not (isinstance(node, Total | Mean) or node.has(Total, Mean)):
            return Jet(self._fixed(node), *self.flat)
        if isinstance(node, OverIndex) or any(part.is_Matrix for part in node.args):
            first = [along(node, direction) for direction in self.directions]
            second = (along(first[i], self.directions[j]) for i, j in self.pairs)
            return self._build(map(self.name, (node, *first, *second)))
        if isinstance(node, Group):
            inner = self.jet(node.args[0])
            return Jet(self.name(inner.value), inner.first, inner.second)
        if isinstance(node, Total | Mean):
            return self._total(node)
        if isinstance(node, TimesLog):
            factors = [self.jet(part) for part in node.args]
            return replace(self._times(*factors), value=self.name(TimesLog(*(self.name(jet.value) for jet in factors))))
        if isinstance(node, WherePositive):
            return self._pieces([(node.args[1], Gt(node.args[0], 0, evaluate=False)), (node.args[2], S.true)])
        if isinstance(node, Piecewise):
            return self._pieces(node.args)
        if node.is_Add or node.is_Mul:
            moving = [part for part in node.args if depends_on(part, self.moving) or part.has(Total, Mean)]
            fixed = [part for part in node.args if part not in moving]
            grouped = (node.func(*(part for part in fixed if varies(part) == along)) for along in (False, True))
            jets = [self.jet(part) for part in (*grouped, *moving)]
            return self._build(map(Add, *(jet.parts for jet in jets))) if node.is_Add else reduce(self._times, jets)
        if node.is_Pow and node.exp.is_number and not (node.exp.is_Integer and node.exp > 0):
            inner = self.jet(node.base)
            return self._relative(self.name(self.name(inner.value) ** node.exp), inner, inner.value, node.exp)
        if isinstance(node, log | log1p | LogRatio):
            return self._logarithm(node)
        return self._softplus(self.jet(node.args[0])) if isinstance(node, Softplus) else self._function(node)

    def _build(self, parts: Iterable[Expr]) -> Jet:
        value, *derivatives = parts
        return Jet(value, tuple(derivatives[: len(self.flat[0])]), tuple(derivatives[len(self.flat[0]) :]))

    def _fixed(self, node: Expr) -> Expr:
        number, rest = node.as_coeff_Mul()
        if rest.is_number or (rest.is_Symbol and not varies(rest)):
            return node
        table = self.features if varies(rest) else self.constants
        if rest not in table:
            table[rest] = rest if rest.is_Symbol else self.names.fresh("f" if varies(rest) else "c")
            self.along_rows |= {table[rest]} if varies(rest) else set()
        return number * table[rest]

    def _times(self, a: Jet, b: Jet) -> Jet:
        product = self.product
        first = (product(da, b.value) + product(a.value, db) for da, db in zip(a.first, b.first, strict=True))
        second = (
            product(dda, b.value)
            + product(a.value, ddb)
            + product(a.first[i], b.first[j])
            + product(a.first[j], b.first[i])
            for (i, j), dda, ddb in zip(self.pairs, a.second, b.second, strict=True)
        )
        return Jet(product(a.value, b.value), tuple(first), tuple(second))

    def _function(self, node: Expr) -> Jet:
        """The chain rule, with the partial derivatives that the node declares."""
        whole: dict[Basic, Expr] = {}
        if isinstance(node, Sum):  # its limits move only in jumps
            ends = (end for limit in node.limits for end in limit[1:] if depends_on(end, self.moving))
            whole = {Dummy(integer=True): end for end in ends}
            node = Sum(node.function, *Tuple(*node.limits).xreplace({end: name for name, end in whole.items()}))
        if isinstance(node, Integral | Sum):
            arguments = list(ordered(node.free_symbols - whole.keys()))
            inputs = [Dummy(real=True) for _ in arguments]
            local = ungroup(node).xreplace(dict(zip(arguments, inputs, strict=True)))
        else:
            arguments = list(node.args)
            inputs = [part if part.is_number else Dummy(real=True) for part in arguments]
            local = node.func(*inputs)
        jets = [self.jet(part) for part in arguments]
        values = {name: self.name(jet.value) for name, jet in zip(inputs, jets, strict=True) if not name.is_number}
        values |= {name: self.name(self.jet(end).value) for name, end in whole.items()}
        moving = {name: jet for name, jet in zip(inputs, jets, strict=True) if any(jet.first)}
        firsts = [local.diff(name) for name in moving]
        return self._chained(
            self.spelt(local.xreplace(values)),
            list(moving.values()),
            [self.spelt(first.xreplace(values)) for first in firsts],
            [[self.spelt(first.diff(name).xreplace(values)) for name in moving] for first in firsts],
        )

    def _chained(self, value: Expr, jets: list[Jet], firsts: list[Expr], seconds: list[list[Expr]]) -> Jet:
        parts = [value, *self.flat[0], *self.flat[1]]
        for jet, first, row in zip(jets, firsts, seconds, strict=True):
            for place, part in enumerate(jet.parts[1:], 1):
                parts[place] += self.product(first, part)
            for other, second in zip(jets, row, strict=True):
                for place, (i, j) in enumerate(self.pairs, 1 + len(jet.first)):
                    parts[place] += self.product(self.product(second, jet.first[i]), other.first[j])
        return self._build(parts)

    def _logarithm(self, node: Expr) -> Jet:
        jets = [self.jet(part) for part in node.args]
        values = [self.name(jet.value) for jet in jets]
        value = self.name(node.func(*values))
        top, *bottom = (
            self._relative(value, jet, base + int(isinstance(node, log1p)), S.Zero)
            for jet, base in zip(jets, values, strict=True)
        )
        return self._build([value, *map(sub, top.parts[1:], bottom[0].parts[1:])]) if bottom else top

    def _softplus(self, inner: Jet) -> Jet:
        """From one exponential, which serves the value and both derivatives."""
        z = self.name(inner.value)
        power = self.spelt(exp(Min(z, HIGHEST_EXPONENT)))
        rest = self.spelt(1 / (1 + power))
        share = self.name(power * rest)
        value = self.name(log1p(power)) + self.name(Max(z - HIGHEST_EXPONENT, 0))
        return self._chained(value, [inner], [share], [[self.name(share * rest)]])

    def _relative(self, value: Expr, inner: Jet, base: Expr, power: Expr) -> Jet:
        """For uᵖ, or for log u if the power is 0, through du/u."""
        base = self.name(base)
        inverse = self.name(1 / base) if self.varies(base) else 1 / base
        ratios = [self.product(part, inverse) for part in inner.first]
        seconds = [
            self.product(part, inverse) + (power - 1) * self.product(ratios[i], ratios[j])
            for (i, j), part in zip(self.pairs, inner.second, strict=True)
        ]
        factor = power * value if power else S.One
        return self._build([value, *(self.product(factor, part) for part in (*ratios, *seconds))])

    def _pieces(self, pieces: Sequence[Sequence[Basic]]) -> Jet:
        conditions = [self._condition(when) for _, when in pieces]
        branches = zip(*(self.jet(value).parts for value, _ in pieces), strict=True)
        return self._build(
            self.name(Piecewise(*zip(map(self.name, parts), conditions, strict=True))) for parts in branches
        )

    def _condition(self, node: Basic) -> Basic:
        if isinstance(node, Expr):
            return self.name(self.jet(node).value)
        return node.func(*map(self._condition, node.args)) if node.args else node

    def _total(self, node: Total | Mean) -> Jet:
        weight, term = split_factors(node.term, lambda part: varies(part) and not depends_on(part, self.moving))
        weight, term = (S.One, node.term) if term == 1 or weight.has(Total, Mean) else (self._fixed(weight), term)
        share = S.One if isinstance(node, Total) else 1 / node.size
        sums = (
            Add(*(self._sum(node.size, weight, product) for product in Add.make_args(part)))
            for part in self.jet(term).parts
        )
        return self._build(self.name(share * part) for part in sums)

    def _sum(self, size: Symbol, weight: Expr, product: Expr) -> Expr:
        inside, outside = split_factors(product, self.varies)
        if inside == 1:
            inside, weight = weight, S.One
        if inside == 1 or outside == 0:
            return size * outside
        factors = (inside.base,) * 2 if inside.is_Pow and inside.exp == 2 else Mul.make_args(inside)
        return outside * self._define(RowSum(size, weight, factors), along_rows=False)

    def varies(self, node: Basic) -> bool:
        return depends_on(node, self.along_rows)

    def product(self, a: Expr, b: Expr) -> Expr:
        """A factor that is the same in every row is kept apart, so that it can multiply the finished sum."""
        if a.is_number or b.is_number:
            number, other = (a, b) if a.is_number else (b, a)
            return Add(*(number * term for term in Add.make_args(other)))
        if self.varies(a) == self.varies(b):
            return (
                self.name(a) * self.name(b)
                if self.varies(a)
                else self.name(a * b if (a * b).is_Atom else self.name(a) * self.name(b))
            )
        factor, other = (b, a) if self.varies(a) else (a, b)
        if other.is_Add:
            return self.name(factor) * self.name(other)
        inside, outside = split_factors(other, self.varies)
        return self.name(self.name(factor) * outside) * inside

    def spelt(self, node: Expr) -> Expr:
        """Name every function value in a formula, so that each is computed once."""
        if node.is_Atom or node.is_number or isinstance(node, Integral | Sum):
            return self.name(node)
        return self.name(node.func(*map(self.spelt, node.args)))

    def name(self, node: Expr) -> Expr:
        """The same value as a number times one symbol."""
        number, rest = node.as_coeff_Mul()
        if rest.is_Atom or rest.is_number:
            return node
        return number * self._define(rest, self.varies(rest))

    def _define(self, definition: Basic | RowSum, along_rows: bool) -> Symbol:
        if definition not in self._named:
            symbol = self._named[definition] = self.names.fresh("total" if isinstance(definition, RowSum) else "t")
            self.lines[symbol] = definition
            self.along_rows |= {symbol} if along_rows else set()
        return self._named[definition]

    def needed(self, results: Sequence[Basic], beyond_rows: bool = True) -> list[Symbol]:
        """The temporaries that the results use, in order; or only those along the rows."""
        wanted = set().union(*(result.free_symbols for result in results))
        lines = []
        for symbol in reversed(self.lines):
            if symbol in wanted and (beyond_rows or symbol in self.along_rows):
                wanted |= inputs_of(self.lines[symbol])
                lines.append(symbol)
        return lines[::-1]


def inputs_of(definition: Basic | RowSum) -> set[Basic]:
    parts = (definition.weight, *definition.factors) if isinstance(definition, RowSum) else (definition,)
    return set().union(*(part.free_symbols for part in parts))


def per_unit(units: Mapping[Symbol, Expr]) -> list[dict[Basic, Basic]]:
    """One direction for each name, by its unit."""
    return [{name: unit} for name, unit in units.items()]
