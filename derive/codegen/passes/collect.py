"""One pass over a sample: the statistics that are asked for, and the statements that collect those that get used."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Function,
    MatrixExpr,
    MatrixSymbol,
    Mul,
    S,
    Symbol,
    gamma,
    log,
    loggamma,
    polygamma,
    true,
)
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.codegen.names import Names
from derive.codegen.nodes import IsBounded, StackedArray
from derive.codegen.passes.calls import BlockGreatest, BlockLeast
from derive.codegen.passes.sharing import shared, stable
from derive.codegen.passes.variables import Variable, is_log
from derive.codegen.program import WEIGHTS, Call, Code, Field, Item, Lambda, Let, Reduce, call, method
from derive.expressions import EachEntry, Indicator, Label
from derive.runtime.gaps import Jensen, Resultant, log_curve, loggamma_curve, reciprocal_curve
from derive.runtime.gram import gram
from derive.runtime.matrices import mean_and_scatter
from derive.runtime.moments import JointMoments, LogMoments, Moments
from derive.runtime.observations import total, weighted
from derive.runtime.totals import Exponentials, Highest, Lowest, log_total, tally

SCREEN = "screen"  # among the results of a pass, whether any row broke a rule


def meaning(statistic: str, *terms: Basic, weight: Basic | int = 1) -> str:
    """The name under which a statistic is stored, such as "sum of log(x)"."""
    name = f"{statistic} of {', '.join(map(str, terms))}"
    return name if weight == 1 else f"{name} weighted by {weight}"


def reciprocal(value: Expr) -> Expr:
    return 1 / value


CURVES = {log: log_curve, reciprocal: reciprocal_curve, loggamma: loggamma_curve}


@dataclass
class Part:
    """One result of a pass, `name` = `value`. It is collected if any of `own` is used, and then gives its `readings`.

    `proof` is a reading that is finite only if all is well with the `terms`.
    """

    meaning: str
    name: Symbol
    value: Code
    terms: Sequence[Basic]
    own: Collection[Basic]
    readings: dict[Any, Code] = field(default_factory=dict)
    rank: int = 0  # a part of higher rank may make one of lower rank needless
    proof: Code = None

    @property
    def gives(self) -> set[Basic]:
        return {self.name}.union(*(key if isinstance(key, tuple) else [key] for key in self.readings))


@dataclass
class Pass:
    """`columns` are those of the `rows`, in order.

    Once its statements are made, `collected` has the parts they take.
    """

    names: Names
    rows: Symbol
    size: Symbol
    columns: tuple[Basic, ...]
    facts: Facts
    parts: list[Part] = field(default_factory=list)
    asked: dict[Hashable, Any] = field(default_factory=dict)
    collected: list[Part] = field(default_factory=list)

    def another(self, facts: Facts) -> "Pass":
        return Pass(self.names, self.rows, self.size, self.columns, facts)

    def fresh(self, term: Expr, *kinds: str) -> list[Symbol]:
        return [self.names.fresh(f"{stem(term)}_{kind}") for kind in kinds]

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self.asked:
            self.asked[key] = make()
        return self.asked[key]

    def total(self, term: Expr) -> Symbol:
        def make() -> Symbol:
            (name,) = self.fresh(term, "sum")
            proof = name if term.is_Atom else None
            self.parts.append(Part(meaning("sum", term), name, self.summed(term), [operand(term)], [name], proof=proof))
            return name

        return self.once(("sum", term), make)

    def entry_totals(self, term: Expr, index: Symbol, length: Expr) -> StackedArray:
        """The total of a term for each entry of a vector."""

        def make() -> StackedArray:
            name = self.names.fresh_array("sums", length)
            value = call(total, Field(EachEntry(term, index, length), "T"), WEIGHTS)
            self.parts.append(Part(meaning("sum", term), name, value, [], [name]))
            return name

        return self.once(("sums", term), make)

    def extreme(self, term: Expr, highest: bool) -> Symbol:
        kind, statistic = ("max", Highest) if highest else ("min", Lowest)

        def make() -> Symbol:
            name, value = self.names.fresh(kind), self.fresh(term, kind)[0]
            self.parts.append(
                Part(
                    meaning(kind, term),
                    name,
                    method(statistic, "of", (BlockGreatest if highest else BlockLeast)(term)),
                    [term],
                    [value],
                    {value: Field(name, "value")},
                )
            )
            return value

        return self.once((kind, term), make)

    def summed(self, term: Expr) -> Call:
        if not is_log(term):
            return call(total, term, WEIGHTS)
        inner = term.args[0]
        less_one = [Lambda((), stable(inner - 1, self.facts))] if inner.as_coeff_Add()[0] == 1 else []
        return call(log_total, inner, WEIGHTS, *less_one)

    def variable(self, term: Expr, weight: Expr = S.One) -> Variable:
        return self.once(("variable", term, weight), lambda: self._variable(term, weight))

    def _variable(self, term: Expr, weight: Expr) -> Variable:
        """From the moments, from the mean of logarithms alone, or from a plain total: whichever is enough."""
        found = Variable(term, *self.fresh(term, "mean", "anchor", "rest", "scatter"))
        moments, summed = self.fresh(term, "moments", "total")
        values, kind, readings = operand(term), kind_of(term), found.readings(moments)
        centring = [found.anchor, found.rest]
        own = [found.scatter, *([] if is_log(term) else centring), *([] if weight == 1 else [found.mean])]
        self.parts.append(
            Part(
                meaning("moments", term, weight=weight),
                moments,
                method(kind, "of", values, weights_times(weight)),
                [values, weight],
                own,
                {**readings, found.scatter: Field(moments, "scatter")},
                rank=2,
                proof=Field(moments, "scatter"),
            )
        )
        if is_log(term):
            name, value = meaning("mean", term, weight=weight), method(kind, "mean_of", values, weights_times(weight))
            self.parts.append(
                Part(name, moments, value, [values, weight], centring, readings, 1, Field(moments, "rest"))
            )
        mean, proof = {found.mean: summed / self.size}, summed if values.is_Atom else None
        self.parts.append(Part(meaning("sum", term), summed, self.summed(term), [values], mean, mean, 0, proof))
        return found

    def root(self, terms: tuple[Expr, ...], weight: Expr) -> dict[tuple[int, int], Symbol]:
        """The entries of the triangle R whose RᵀR is the scatter matrix of several variables."""

        def make() -> dict[tuple[int, int], Symbol]:
            places = [(row, column) for column in range(len(terms)) for row in range(column + 1)]
            name, entries = (
                self.names.fresh("moments"),
                {at: self.names.fresh(f"root_{at[0]}_{at[1]}") for at in places},
            )
            readings = {entry: method(name, "entry", *place) for place, entry in entries.items()}
            for place, term in enumerate(terms):
                readings |= self.variable(term, weight).readings(Item(Field(name, "each"), place))
            value = method(
                JointMoments, "of", [(kind_of(term), operand(term)) for term in terms], weights_times(weight)
            )
            proof, operands = method(Field(name, "root"), "sum", (-2, -1)), [*map(operand, terms), weight]
            stored = meaning("joint moments", *terms, weight=weight)
            self.parts.append(Part(stored, name, value, operands, [*entries.values()], readings, 4, proof))
            return entries

        return self.once(("root", terms, weight), make)

    def gap(self, function: Callable[[Expr], Expr], inner: Expr) -> Symbol:
        """Σ function(inner) − n·function(the mean of inner)."""
        term = function(inner)

        def make() -> Symbol:
            gap, name = self.fresh(term, "gap", "jensen")
            readings = {gap: Field(name, "gap")}
            if not (inner.is_Add or is_log(inner)):
                readings |= self.variable(inner).readings(name)
            value, terms = (
                method(Jensen, "of", CURVES[function], inner, WEIGHTS, self.summed(term)),
                [inner, operand(term)],
            )
            self.parts.append(
                Part(meaning("Jensen gap", term), name, value, terms, [gap], readings, 3, Field(name, "gap"))
            )
            return gap

        return self.once(("gap", term), make)

    def resultant(self, angle: Expr) -> list[Symbol]:
        """The direction of the sum of the unit vectors, and by how much its length falls short of n."""

        def make() -> list[Symbol]:
            direction, shortfall, name = self.fresh(angle, "direction", "shortfall", "resultant")
            readings = {direction: method(name, "direction"), shortfall: Field(name, "gap")}
            value, proof = method(Resultant, "of", angle, WEIGHTS), Field(name, "gap")
            self.parts.append(Part(meaning("resultant", angle), name, value, [angle], readings, readings, proof=proof))
            return [direction, shortfall]

        return self.once(("resultant", angle), make)

    def exponentials(self, exponent: Expr, factor: Expr) -> list[Symbol]:
        """Σ factor·exp(exponent) is the second of these times the exponential of the first."""

        def make() -> list[Symbol]:
            peak, scaled, name = map(self.names.fresh, ("peak", "scaled_sum", "exponentials"))
            readings = {peak: Field(name, "peak"), scaled: Field(name, "scaled")}
            value = method(Exponentials, "of", exponent, WEIGHTS, *([] if factor == 1 else [factor]))
            stored = meaning("exponentials", exponent, weight=factor)
            self.parts.append(Part(stored, name, value, [exponent, factor], readings, readings))
            return [peak, scaled]

        return self.once(("exponentials", exponent, factor), make)

    def products(self, columns: tuple[Basic, ...], weight: Expr = S.One) -> Symbol:
        """The Gram matrix of some columns, numbers and matrices."""

        def make() -> Symbol:
            name, stored = self.names.fresh("products"), meaning("products", *columns, weight=weight)
            value, proof = call(gram, [*columns], weights_times(weight)), method(Field(name, "high"), "sum")
            self.parts.append(Part(stored, name, value, columns, [name], rank=5, proof=proof))
            return name

        return self.once(("products", columns, weight), make)

    def vector(self, column: MatrixExpr) -> tuple[StackedArray, StackedArray]:
        """The mean of a vector, and its scatter matrix about that."""

        def make() -> tuple[StackedArray, StackedArray]:
            products, hint = self.products((S.One, column)), stem(column)
            found = (
                self.names.fresh_array(f"{hint}_mean", column.rows),
                self.names.fresh_array(f"{hint}_scatter", column.rows, column.rows),
            )
            part = next(part for part in self.parts if part.name == products)
            part.own, part.readings[found] = [products, *found], call(mean_and_scatter, products)
            return found

        return self.once(("vector", column), make)

    def choose(self, live: Collection[Basic]) -> list[Part]:
        chosen: list[Part] = []
        for part in sorted(self.parts, key=lambda part: -part.rank):
            if any(own in live and all(own not in other.gives for other in chosen) for own in part.own):
                chosen.append(part)
        return chosen

    def reduce(
        self, parts: Sequence[Part], screen: Mapping[Symbol, Code] | None = None, is_first: bool = False
    ) -> list[Any]:
        """The pass that collects some parts, and makes any `screen` of the rows."""
        self.collected = [*parts]
        steps, results = shared({part.name: part.value for part in parts} | dict(screen or {}), self.facts, self.names)
        steps = (*self._tallied(parts), *steps)
        return [Reduce(self.rows, self.columns, steps, results, "summarise", is_first)] if results else []

    def finiteness(self) -> tuple[list[Let], Boolean]:
        """Some steps, and then the condition that shows that all is well with what was collected."""
        proofs = [part.proof for part in self.collected if part.proof is not None]
        steps = [Let(self.names.fresh("proof"), proof) for proof in proofs if not isinstance(proof, Basic)]
        terms = [*(proof for proof in proofs if isinstance(proof, Basic)), *(step.target for step in steps)]
        return steps, IsBounded(Add(*terms)) if terms else true

    def readings(self) -> list[Let]:
        found: dict[Any, Code] = {}
        for part in self.collected:
            found |= {key: code for key, code in part.readings.items() if key not in found}
        return [Let(*pair) for pair in found.items()]

    @property
    def values(self) -> list[Basic]:
        """The numbers and arrays that formulas can use, once the pass is made."""
        given = (name for part in self.collected for name in part.gives if name != part.name or not part.readings)
        return self.names.in_order(set(given))

    @property
    def scatters(self) -> bool:
        """Whether it collects only plain totals and moments, which need not have each label's rows together."""
        calls = [part.value for part in self.collected]
        is_plain = (each.function in (total, Field(Moments, "of")) and each.arguments[-1] == WEIGHTS for each in calls)
        return (
            all(is_plain)
            and not self._tallied(self.collected)
            and not any(each.has(Label) for part in self.collected for each in part.terms)
        )

    def _tallied(self, parts: Sequence[Part]) -> list[Let]:
        """Counts repeat, so a costly function of them is taken once for each distinct value."""
        column, *others = self.columns
        is_costly = any(term.has(loggamma, gamma, polygamma) for part in parts for term in part.terms)
        if others or not is_costly or column.is_Matrix or not self.facts.bounds(column).integer:
            return []
        return [Let((column, WEIGHTS), call(tally, column, WEIGHTS))]


def weights_times(weight: Expr) -> Code:
    return WEIGHTS if weight == 1 else call(weighted, WEIGHTS, weight)


def kind_of(term: Expr) -> type[Moments]:
    return LogMoments if is_log(term) else Moments


def operand(term: Expr) -> Expr:
    """What a kernel works out for each row. Logarithms are summed from their arguments."""
    return term.args[0] if is_log(term) else term


def stem(term: Basic) -> str:
    """A few words for a function of a row, to name its statistics by."""
    if isinstance(term, Symbol | MatrixSymbol) and not isinstance(term, Dummy):
        return term.name
    if isinstance(term, Indicator):
        return f"{stem(term.args[0])}_matches"
    if term.is_Pow and term.exp in (-1, 2):
        return f"{stem(term.base)}_{'squared' if term.exp == 2 else 'inverse'}"
    if isinstance(term, Function) and term.args[0].is_Symbol:
        return f"{type(term).__name__.lower()}_{stem(term.args[0])}"
    if term.is_Mul and len(term.args) == 2 and not term.args[0].is_number:
        return "_".join(map(stem, Mul.make_args(term)))
    return "term"
