"""The centred statistics of `passes.statistics`, each as a few statements over rows that are all in memory."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Abs, Add, Basic, Expr, Gt, Le, S, Symbol, atan2, ceiling, cos, exp, log, oo, pi, sin, sqrt, tan

from derive.algebra.facts import Facts
from derive.codegen.nodes import Where
from derive.codegen.passes.calls import LogRatio
from derive.codegen.passes.collect import operand, reciprocal
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.statistics import Sums
from derive.codegen.passes.variables import Variable, is_log
from derive.codegen.short import routines
from derive.codegen.short.naming import described
from derive.codegen.short.nodes import At, indices_in, median, weighted_median
from derive.codegen.short.program import If
from derive.codegen.short.writer import AnyRow, LogOfProduct, Writer
from derive.expressions import Greatest, Group, Least, Median, Total
from derive.runtime.gaps import CANCELLING, NO_DIRECTION
from derive.runtime.moments import CLOSE_LOGS, CLOSE_MEAN_LOG, FAR_ANCHOR
from derive.runtime.totals import SMALL_LOGS


class Statistics:
    """Stands in for a `Pass`. Each statistic is written where it is first asked for, and dropped if nothing uses it."""

    def __init__(self, writer: Writer, size: Symbol, facts: Facts) -> None:
        self.writer, self.size, self.facts = writer, size, facts
        self.asked: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self.asked:
            self.asked[key] = make()
        return self.asked[key]

    def named(self, term: Expr, kind: str, value: Expr) -> Symbol:
        return self.writer.named(f"{described(term)}_{kind}", value)

    def sum(self, term: Expr) -> Expr:
        return Total(stable(term, self.facts), self.size)

    def log_sum(self, term: Expr) -> Expr:
        """Of a logarithm. A quick program takes it of long products, unless that leaves too few digits."""
        if not (self.writer.is_quick and is_log(term)):
            return self.sum(term)

        def make() -> Symbol:
            name = self.named(term, "sum", LogOfProduct(operand(term), self.size))
            with self.writer.block() as exact:
                self.writer.let(name, self.sum(term))
            self.writer.add(If(self.writer.scalar(Abs(name) < SMALL_LOGS * self.size), tuple(exact)))
            return name

        return self.once(("log sum", term), make)

    def mass(self, weight: Expr) -> Expr:
        return self.size if weight == 1 else self.total(weight)

    def total(self, term: Expr) -> Symbol:
        def make() -> Symbol:
            name = self.named(term, "sum", self.sum(term))
            self.writer.checked += [name] if term.is_Atom and not self.is_bounded(term) else []
            return name

        return self.once(("sum", term), make)

    def is_bounded(self, term: Expr) -> bool:
        bounds = self.facts.bounds(term)
        return bool(bounds.lower.is_finite and bounds.upper.is_finite)

    def extreme(self, term: Expr, highest: bool) -> Symbol:
        kind, statistic = ("max", Greatest) if highest else ("min", Least)
        return self.once((kind, term), lambda: self.named(term, kind, statistic(stable(term, self.facts), self.size)))

    def variable(self, term: Expr, weight: Expr = S.One) -> Variable:
        return self.once(("variable", term, weight), lambda: self._variable(term, weight))

    def _variable(self, term: Expr, weight: Expr) -> Variable:
        """Measured from one of the values, so that an offset costs nothing and equal values have exactly no spread."""
        values, writer = stable(operand(term), self.facts), self.writer
        if self.facts.is_positive(weight):
            anchor = self.origin(values)
        else:
            counted = Greatest(Where(Gt(weight, 0), values, -oo), self.size)
            anchor = self.named(operand(term), "origin", Where(Gt(self.mass(weight), 0), counted, 1))
        rest, scatter = (writer.names.fresh(f"{described(term)}_{kind}") for kind in ("shift", "scatter"))
        found = Variable(term, writer.names.fresh(f"{described(term)}_mean"), anchor, rest, scatter)
        self.asked["deviation", term, weight] = (self._quick_moments if writer.is_quick else self._moments)(
            found, weight
        )
        plain = self.log_sum(term) / self.size if weight == 1 else self.mean(stable(term, self.facts), weight)
        writer.let(found.mean, plain)
        writer.refined[found.mean] = {rest, scatter}, writer.scalar(found.origin + rest)
        writer.checked += [scatter, *([found.mean] if term.is_Atom else [])]
        writer.squares += [] if is_log(term) else [scatter]
        return found

    def mean(self, term: Expr, weight: Expr) -> Expr:
        mean = Total(weight * term, self.size) / self.mass(weight)
        return mean if self.facts.is_positive(weight) else Where(Gt(self.mass(weight), 0), mean, 0)

    def _moments(self, found: Variable, weight: Expr) -> Expr:
        """Binds the shift and the scatter, and gives each row's deviation from the anchor."""
        deviation = self.deviation(found.term, found.anchor)
        deviation = self.named(found.term, "from_origin", deviation) if is_log(found.term) else deviation
        self.writer.let(found.rest, self.mean(deviation, weight))
        self.writer.let(found.scatter, Total(weight * (deviation - found.rest) ** 2, self.size))
        return deviation

    def _quick_moments(self, found: Variable, weight: Expr) -> Expr:
        """In one pass, unless the anchor was far out or the logarithms are close."""
        term, mass, writer = found.term, self.mass(weight), self.writer
        exact = self.deviation(term, found.anchor)
        origin = self.named(term, "origin", found.origin) if is_log(term) else S.Zero
        deviation = self.named(term, "from_origin", stable(term, self.facts) - origin if is_log(term) else exact)
        shift = self.named(term, "plain_shift", self.mean(deviation, weight))
        squares = self.named(term, "squares", Total(weight * deviation**2, self.size))
        writer.let(found.scatter, squares - mass * shift**2)
        if is_log(term) and weight == 1:  # without the scatter, no row needs a logarithm of its own
            writer.let(found.rest, self.log_sum(term) / self.size - origin)
            writer.refined[found.rest] = {found.scatter}, shift
        else:
            writer.let(found.rest, shift)
        with writer.block() as centred:
            writer.let(found.rest, self.mean(exact, weight))
        with writer.block() as both:
            self._moments(replace(found, rest=writer.names.fresh("exact_shift")), weight)
        floor = CLOSE_LOGS * mass * (1 + origin**2) if is_log(term) else 0
        if is_log(term):
            writer.add(If(Le(Abs(found.rest), CLOSE_MEAN_LOG * (1 + Abs(origin))), tuple(centred)))
        writer.add(If(writer.scalar(Le(found.scatter, squares / FAR_ANCHOR + floor)), tuple(both)))
        return exact

    def origin(self, values: Expr) -> Symbol:
        """One of the values. The programs that take weights are printed in whole arrays, where x[0] needs no name."""
        writer, first = self.writer, AnyRow(values, self.size)
        if writer.rows[self.size].weight == 1 or not values.is_Atom:
            return self.named(values, "origin", first)
        writer.values[name := writer.names.fresh("origin")] = partial(writer.scalar, first)
        return name

    def deviation(self, term: Expr, anchor: Symbol) -> Expr:
        values = stable(operand(term), self.facts)
        if is_log(term):
            return LogRatio(values, anchor)
        return Group(Group(values) - anchor if values.is_Add else values - anchor)

    def root(self, terms: tuple[Expr, ...], weight: Expr) -> dict[tuple[int, int], Symbol]:
        """The triangle R whose RᵀR is the scatter matrix of several variables, by modified Gram–Schmidt."""
        return self.once(("root", terms, weight), lambda: self._root(terms, weight))

    def _root(self, terms: tuple[Expr, ...], weight: Expr) -> dict[tuple[int, int], Symbol]:
        entries: dict[tuple[int, int], Symbol] = {}
        residuals: list[Expr] = []
        for column, term in enumerate(terms):
            found = self.variable(term, weight)
            residual = self.named(term, "centred", self.asked["deviation", term, weight] - found.rest)
            for row, earlier in enumerate(residuals):
                length, product = entries[row, row], Total(weight * earlier * residual, self.size)
                entry = self.named(term, f"along_{described(terms[row])}", Where(Gt(length, 0), product / length, 0))
                slope = self.named(term, f"per_{described(terms[row])}", Where(Gt(length, 0), entry / length, 0))
                entries[row, column], residual = entry, self.named(term, "residual", residual - slope * earlier)
            squares = self.named(term, "squares", Total(weight * residual**2, self.size))
            self.writer.checked.append(squares)
            self.writer.squares.append(squares)
            entries[column, column] = self.named(term, "norm", self._beyond_rounding(squares, found, weight, entries))
            residuals.append(residual)
        return entries

    def _beyond_rounding(self, squares: Expr, found: Variable, weight: Expr, entries: dict) -> Expr:
        """The length of what the earlier variables leave of one, which is 0 if the data's rounding accounts for it."""
        column = sum(row == own for row, own in entries)
        if not column:
            return sqrt(squares)
        explained = Add(*(Abs(entries[row, column]) for row in range(column)))
        level = 1 if is_log(found.term) else Abs(found.anchor)
        return routines.beyond_rounding(sqrt(squares), 4 * explained + sqrt(self.mass(weight)) * level / 4)

    def gap(self, function: Callable[[Expr], Expr], inner: Expr) -> Symbol:
        """Σ function(inner) − n·function(the mean of inner)."""
        return self.once(("gap", function, inner), lambda: self._gap(function, inner))

    def _gap(self, function: Callable[[Expr], Expr], inner: Expr) -> Symbol:
        term, writer = function(inner), self.writer
        gap = writer.names.fresh(f"{described(term)}_gap")
        writer.checked.append(gap)
        if function in (log, reciprocal) and not writer.is_quick:
            writer.let(gap, self._above_tangent(function, self.variable(inner), inner))
            return gap
        mean, whole = self.variable(inner).mean, self.named(term, "total", self.log_sum(term))
        writer.let(gap, whole - self.size * function(mean))
        if function in (log, reciprocal):
            with writer.block() as careful:
                exact = Statistics(writer, self.size, self.facts).variable(inner)
                writer.let(gap, self._above_tangent(function, exact, inner))
            cancels = Le(Abs(gap), CANCELLING * (Abs(whole) + (self.size if function is log else 0)))
            writer.add(If(writer.scalar(cancels), tuple(careful)))
        return gap

    def _above_tangent(self, function: Callable[[Expr], Expr], found: Variable, inner: Expr) -> Expr:
        """The tangent at the mean adds nothing to the sum, and without it no term cancels."""
        excess = (self.deviation(inner, found.anchor) - found.rest) / found.mean
        return self.sum(routines.log_less_tangent(inner / found.mean, excess) if function is log else excess**2 / inner)

    def resultant(self, angle: Expr) -> list[Symbol]:
        """The direction of the sum of the unit vectors, and by how much its length falls short of n."""
        return self.once(("resultant", angle), lambda: self._resultant(angle))

    def _resultant(self, angle: Expr) -> list[Symbol]:
        size, writer = self.size, self.writer
        anchor = self.origin(angle)
        turn = self.deviation(angle, anchor)
        sine, versine = sin(turn), 1 - cos(turn)
        if writer.is_quick:  # one tangent serves for both
            half = writer.named("half_tangent", tan(turn / 2))
            sine = writer.named("sine", 2 * half / (1 + half**2))
            versine = sine * half
        sines, versines = (
            writer.named(hint, Total(each, size)) for hint, each in (("sines", sine), ("versines", versine))
        )
        rest = self.named(angle, "shift", atan2(sines, size - versines))
        length = writer.named("resultant", sqrt((size - versines) ** 2 + sines**2))
        careful = 2 * Total(sin(Group(turn - rest) / 2) ** 2, size)
        quick = (versines * (2 * size - versines) - sines**2) / (size + length)
        shortfall = self.named(angle, "shortfall", quick if writer.is_quick else careful)
        if writer.is_quick:
            with writer.block() as again:
                writer.let(shortfall, careful)
            writer.add(If(Le(shortfall, versines / FAR_ANCHOR), tuple(again)))
        writer.let(shortfall, Where(length < NO_DIRECTION * size, size, shortfall))
        unwrapped = Group(anchor + rest)
        direction = self.named(angle, "direction", unwrapped - 2 * pi * ceiling((unwrapped - pi) / (2 * pi)))
        return [direction, shortfall]

    def exponentials(self, exponent: Expr, factor: Expr) -> list[Symbol]:
        """Σ factor·exp(exponent) is the second of these times the exponential of the first."""

        def make() -> list[Symbol]:
            exponents = self.writer.named("exponents", stable(exponent, self.facts))
            peak = self.writer.named("peak", Greatest(exponents, self.size))
            return [peak, self.writer.named("scaled_sum", self.sum(factor * exp(exponents - peak)))]

        return self.once(("exponentials", exponent, factor), make)

    def median(self, node: Median) -> Symbol:
        writer, rows = self.writer, self.writer.rows[self.size]

        def array(hint: str, value: Expr) -> Basic:
            is_named = isinstance(value, At) and value.places == (rows.index,)
            return (value if is_named else writer.define(hint, value, rows.index)).array

        values, weight = writer.scalar(stable(node.term, self.facts)), rows.weight * writer.scalar(node.weight)
        arrays = [array("values", values), *([array("pulls", weight)] if indices_in(weight) else [])]
        return writer.define(f"{described(node.term)}_median", (weighted_median if arrays[1:] else median)(*arrays))


class ShortSums(Sums):
    """All the rows are at hand, so a statistic that holds an estimate needs no pass of its own."""

    def _collected_later(self, node: Any, collect: Callable) -> Expr:
        return collect(node, self.first[node.size])

    def _median(self, node: Median, each: Any) -> Expr:
        return each.median(node)
