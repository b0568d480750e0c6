"""Rewrite the textbook's statistics in those that are collected: centred, mergeable, and safe from overflow."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from typing import Any

from sympy import Add, Basic, Expr, Mul, S, Symbol, Trace, binomial, cos, exp, log, loggamma, sin

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma, expand_log, log_of
from derive.algebra.rational import TooLarge, vanishes
from derive.algebra.totals import depends_on, separate, split_factors
from derive.codegen.passes.calls import log1p
from derive.codegen.passes.collect import Pass, reciprocal, stem, weights_times
from derive.codegen.passes.liveness import reads
from derive.codegen.passes.polish import Net, cancelled, folded, on_circle, with_excess, without_zero_logs
from derive.codegen.passes.sharing import kernel
from derive.codegen.passes.variables import Variable
from derive.codegen.program import WEIGHTS, Let, call
from derive.expressions import (
    Across,
    Dot,
    Entry,
    Greatest,
    Group,
    Indicator,
    Least,
    LogDet,
    Mean,
    Median,
    Product,
    Statistic,
    Total,
    varies,
)
from derive.runtime.median import median_ends
from derive.solution import Problem

Form = dict[Expr, Expr]  # Σ coefficient·variable, as {variable: coefficient}; the variable 1 carries the constant


class Sums:
    """Statistics that are free of the parameters are collected in one first pass over each sample.

    Any other takes a pass of its own, which is added to the `body`, unless it holds a parameter that is still `moving`:
    then it stays as it is. `meanings` restates the statistics of formulas that were derived for other columns.
    """

    def __init__(
        self,
        problem: Problem,
        facts: Facts,
        first: Mapping[Symbol, Pass],
        body: list[Any],
        formulas: Iterable[Basic] = (),
        meanings: Mapping[Basic, Basic] | None = None,
    ) -> None:
        self.facts, self.first, self.body, self.meanings = facts, first, body, meanings or {}
        self.subjects = [statement.subject for statement in problem.model.observations]
        self.given = {*problem.model.constants, *(c for sample in problem.model.samples for c in sample.columns)}
        self.parameters = problem.parameters
        self.moving: Collection[Basic] = problem.parameters
        self.anchored: set[Basic] = set()  # the names that the formulas so far hold
        self.later: dict[Expr, Expr] = {}
        self.medians: dict[Symbol, list[Symbol]] = {}  # the ends of the interval of which each is the middle
        self.same: dict[Symbol, Expr] = {}  # parameters that are simply a mean
        self.solved: dict[Symbol, Expr] = {}  # those with only one formula
        self._variables: dict[Symbol, Variable] = {}
        self._families: list[tuple[Symbol, Expr, tuple[Expr, ...]]] = []
        self._curved: set[tuple[Callable, Expr]] = set()
        self._circles: set[tuple[Symbol, Symbol, Symbol]] = set()
        for formula in formulas:
            self._find_gaps(self._opened(formula))
        # The log-density shows which variables are squared together, however the formulas were multiplied out.
        for size, density in problem.log_densities.items():
            if not holds_whole_arrays(density, problem.parameters):
                self.centred(Total(density, size))

    def condition(self, expression: Basic) -> Basic:
        """The expression in plain symbols, which the program binds, but for statistics that hold a moving parameter."""
        found = self.polished(self.centred(expression))
        self.anchored |= found.free_symbols
        return found

    def centred(self, expression: Basic) -> Basic:
        expression = self._opened(expression)
        self._find_gaps(expression)
        result = self._replaced(expression.xreplace({k: v for k, v in self.same.items() if k not in self.moving}))
        return cancelled(
            folded(reduce(lambda form, circle: on_circle(form, *circle), sorted(self._circles, key=str), result))
        )

    def polished(self, expression: Basic, again: bool = False) -> Basic:
        """With each difference from a mean taken from the mean's anchor; `again` asks for no new anchor."""
        means = {mean: found for mean, found in self._variables.items() if not again or found.rest in self.anchored}
        return with_excess(expression, means, self.moving)

    def found(self, parameter: Symbol, value: Expr) -> None:
        """Note a parameter's formula. If it is a mean, deviations from it cancel by algebra and not by rounding."""
        self.solved[parameter] = value
        if value in self._variables or any(value == direction for direction, *_ in self._circles):
            self.same[parameter] = value

    def at_estimates(self, expression: Expr) -> Expr:
        """With the sums that the fit took anyway, and exactly zero for a bracket that a formula makes zero."""

        def vanishing(node: Basic) -> bool:
            return node.is_Add and any(
                node.has(name) and vanishes(node.xreplace({name: value})) for name, value in self.solved.items()
            )

        return expression.xreplace(self.later).replace(vanishing, lambda _: S.Zero)

    def degree(self, name: Symbol) -> int:
        """How many times, at most, the data's unit is a factor of it."""
        return 0 if name in self.first else 2 if any(name == each.scatter for each in self.every_variable()) else 1

    def every_variable(self) -> Iterable[Variable]:
        return (each for own in self.first.values() for each in own.asked.values() if isinstance(each, Variable))

    def exactly(self) -> dict[Symbol, Expr]:
        """Each mean in the two parts that were collected."""
        collected = {symbol for each in self.first.values() for symbol in each.values}
        return {mean: found.origin + found.rest for mean, found in self._variables.items() if found.rest in collected}

    def _opened(self, expression: Basic) -> Basic:
        expression = expression.xreplace(self.meanings)
        logs = {node: expand_log(node, self.facts) for node in expression.atoms(log) if node.has(Statistic)}
        # SymPy would work out the factorial of a whole number of trials in full.
        trials = {
            node: binomial(Group(m), node.args[1])
            for node in expression.atoms(binomial)
            if (m := node.args[0]).is_Integer
        }
        opened = as_loggamma(expression.xreplace(logs).xreplace(trials))
        totals = [node.args[0] for node in opened.atoms(log) if isinstance(node.args[0], Total)]
        return opened.xreplace({log(t): log(t.size) + log(Mean(*t.args)) for t in totals if not self._is_late(t.term)})

    def _find_gaps(self, expression: Basic) -> None:
        """Σ log u beside log ū, or Σ 1/u beside ū, is about to cancel."""
        sums = {node.term for node in expression.atoms(Total, Mean) if not self._is_late(node.term)}
        logged = {node.args[0].term for node in expression.atoms(log) if isinstance(node.args[0], Total | Mean)}
        self._curved |= {
            (log, term)
            for term in logged & sums
            if self.facts.is_positive(term)
            and any(isinstance(other, log) and (other / log_of(term, self.facts)).is_number for other in sums)
        }
        self._curved |= {
            (reciprocal, term) for term in sums if term.is_Atom and 1 / term in sums and self.facts.is_positive(term)
        }

    def _is_late(self, term: Expr) -> bool:
        return bool(term.free_symbols - self.given)

    def _replaced(self, node: Basic) -> Basic:
        if not node.has(Statistic):
            return node
        if not isinstance(node, Statistic):
            return node.func(*map(self._replaced, node.args))
        term = self._replaced(node.term)
        if isinstance(node, Median):
            return self._late(Median(term, node.size, self._replaced(node.weight)), self._median)
        if isinstance(node, Least | Greatest):
            return self._extreme(term, node.size, isinstance(node, Greatest))
        if isinstance(node, Product):
            return exp(self._total(log_of(term, self.facts), node.size))
        return self._total(term, node.size) / (node.size if isinstance(node, Mean) else 1)

    def _total(self, term: Expr, size: Symbol) -> Expr:
        if term.is_Add:
            return Add(*(self._total(part, size) for part in term.args))
        inside, outside = split_factors(term, varies)
        if isinstance(inside, log1p) and not self._is_late(inside):
            inside = log(1 + inside.args[0])  # `log_total` keeps its digits too, and is quicker
        if isinstance(inside, log) and split_factors(inside.args[0], varies)[1] != 1:
            inside = expand_log(inside, self.facts)
        if inside == 1 or inside.is_Add:
            return outside * (size if inside == 1 else self._total(inside, size))
        if (squares := self._quadratic(inside, size)) is not None:
            # A factor such as 1/μ² must meet the μ² of a gap on paper, or its derivatives cancel in floating point.
            is_over_itself = any(function is reciprocal for function, _ in self._curved)
            return Add(*(outside * part for part in Add.make_args(squares))) if is_over_itself else outside * squares
        if isinstance(inside, cos | sin) and not self._is_late(angle := row_part(inside.args[0])):
            return outside * self._circular(inside, angle, size)
        if not self._is_late(inside):
            return outside * self._fixed(inside, size)
        if parts := self._separated(inside):
            return outside * Add(*(weight * self._total(part, size) for part, weight in parts.items()))
        return outside * self._late(Total(inside, size), lambda node, each: self._summed(node.term, each))

    def _circular(self, wave: Expr, angle: Expr, size: Symbol) -> Expr:
        """Σ cos(x − μ) is the length of the resultant times cos(its direction − μ)."""
        sign = -1 if angle.could_extract_minus_sign() else 1
        direction, shortfall = self.first[size].resultant(sign * angle)
        self._circles.add((direction, shortfall, size))
        return (size - shortfall) * wave.func(wave.args[0] - angle + sign * direction)

    def _separated(self, term: Expr) -> Form | None:
        """As Σ c(θ)·T(x), unless that would multiply out a high power, which would cancel."""
        late = term.free_symbols - self.given
        if any(
            part.is_Pow and part.base.is_Add and part.exp.is_Integer and part.exp > 2 for part in Mul.make_args(term)
        ):
            return None
        try:
            parts = separate(expand_log(term, self.facts), late)
        except TooLarge:
            return None
        return None if any(map(self._is_late, parts)) else parts

    def _fixed(self, term: Expr, size: Symbol) -> Expr:
        """The total of a product that holds only data and constants."""
        first = self.first[size]
        for function, inner in sorted(self._curved, key=lambda pair: (pair[0].__name__, str(pair[1]))):
            if term == inner:
                return size * self._mean(term, size)
            if (multiple := term / expand_log(function(inner), self.facts)).is_number:
                return multiple * (size * function(self._mean(inner, size)) + first.gap(function, inner))
        if isinstance(term, loggamma):
            return size * loggamma(self._total(term.args[0], size) / size) + first.gap(loggamma, term.args[0])
        if (product := self._in_family(term, size)) is not None:
            return product
        if term.is_Atom or (isinstance(term, log) and self.facts.is_positive(term.args[0])):
            return size * self._mean(term, size)
        return self._summed(term, first)

    def _summed(self, term: Expr, each: Pass) -> Expr:
        """Exponentials and high powers are summed relative to the largest."""

        def soars(factor: Expr) -> bool:
            base, power = factor.as_base_exp()
            return not (power.is_number and abs(power) <= 2) and (base is S.Exp1 or self.facts.is_nonnegative(base))

        soaring, factor = split_factors(term, soars)
        if soaring == 1:
            return each.total(without_zero_logs(term, self.facts))
        peak, scaled = each.exponentials(
            Add(*(power * log(base) for base, power in soaring.as_powers_dict().items())), factor
        )
        return scaled * exp(peak)

    def _mean(self, term: Expr, size: Symbol, weight: Expr = S.One) -> Expr:
        """A total of whole numbers is exact, and the conditions that compare it must be too."""
        if weight == 1 and (isinstance(term, Indicator) or (term.is_Atom and self.facts.bounds(term).integer)):
            return self.first[size].total(term) / size
        found = self.first[size].variable(term, weight)
        self._variables[found.mean] = found
        return found.mean

    def _quadratic(self, term: Expr, size: Symbol) -> Expr | None:
        """Σ weight·(linear form)·(linear form), if it is that."""
        brackets, weight = split_factors(term, lambda part: (b := part.as_base_exp())[0].is_Add and b[1] in (1, 2))
        forms = [base for base, power in brackets.as_powers_dict().items() if base != 1 for _ in range(int(power))]
        if len(forms) == 1 and weight.is_Atom and weight != 1 and self._is_late(forms[0]):
            forms, weight = [forms[0], weight], S.One
        if not forms and term.is_Pow and term.exp == 2 and (log, term) not in self._curved:
            forms, weight = [term.base] * 2, S.One
        if len(forms) != 2 or self._is_late(weight) or not self.facts.is_nonnegative(weight):
            return None
        left, right = map(self._linear, forms)
        return None if left is None or right is None else self._product(left, right, size, weight)

    def _linear(self, bracket: Expr) -> Form | None:
        form: Form = {}
        for term in Add.make_args(expand_log(bracket, self.facts)):
            inside, outside = split_factors(term, varies)
            parts = self._linear(inside) if inside.is_Add else None if self._is_late(inside) else {inside: S.One}
            if parts is None:
                return None
            for variable, coefficient in parts.items():
                form[variable] = form.get(variable, S.Zero) + outside * coefficient
        return form

    def _in_family(self, term: Expr, size: Symbol) -> Expr | None:
        """A raw sum of squares or products, from the moments that are collected anyway."""
        for own, weight, variables in self._families:
            for left in (S.One, *variables) if own == size and not term.is_Atom else ():
                if (right := term / weight / left) in variables:
                    return self._product({left: S.One}, {right: S.One}, size, weight)
        return None

    def _product(self, left: Form, right: Form, size: Symbol, weight: Expr) -> Expr:
        """The scatter about the means, and then the part that the means make."""
        if {*left, *right} - {S.One} == {1 / weight} and (1 / weight).is_Atom and self.facts.is_positive(1 / weight):
            return self._over_itself(left, right, size, 1 / weight)
        first, family = self.first[size], self._family({*left, *right} - {S.One}, size, weight)
        mass = size if weight == 1 else first.total(weight)

        def combined(form: Form, values: dict[Expr, Expr]) -> Expr:
            terms = [form[variable] * value for variable, value in values.items() if variable in form]
            return Add(*terms) if self.moving or len(form.keys() - {S.One}) < 2 else Net.of(terms)

        means = {S.One: S.One} | {variable: self._mean(variable, size, weight) for variable in family}
        result = mass * combined(left, means) * combined(right, means)
        if len(family) == 1:
            return result + left.get(family[0], 0) * right.get(family[0], 0) * first.variable(family[0], weight).scatter
        root = first.root(family, weight)
        for row in range(len(family)):
            entries = {family[column]: root[row, column] for column in range(row, len(family))}
            result += combined(left, entries) * combined(right, entries)
        return result

    def _over_itself(self, left: Form, right: Form, size: Symbol, variable: Expr) -> Expr:
        """Σ(ax + b)(cx + d)/x is linear in x but for bd/x, so it is its value at the mean plus bd times that gap."""
        self._curved.add((reciprocal, variable))
        mean, gap = self._mean(variable, size), self.first[size].gap(reciprocal, variable)
        (a, b), (c, d) = ((form.get(variable, 0), form.get(S.One, 0)) for form in (left, right))
        return size * (a * mean + b) * (c * mean + d) / mean + b * d * gap

    def _family(self, variables: set[Expr], size: Symbol, weight: Expr) -> tuple[Expr, ...]:
        """Variables whose moments are collected together. What is observed goes last, so its residual is an entry."""
        for own, its_weight, family in self._families:
            if (own, its_weight) == (size, weight) and variables <= set(family):
                return family
        family = tuple(sorted(variables, key=lambda variable: (depends_on(variable, self.subjects), str(variable))))
        self._families.append((size, weight, family))
        return family

    def _extreme(self, term: Expr, size: Symbol, highest: bool) -> Expr:
        rows = row_part(term)
        inside, outside = split_factors(rows, varies)
        if rows != term:
            return term - rows + (self._extreme(rows, size, highest) if rows != 0 else 0)
        if outside != 1 and (self.facts.is_nonnegative(outside) or self.facts.is_nonpositive(outside)):
            return outside * self._extreme(inside, size, highest == self.facts.is_nonnegative(outside))
        if not self._is_late(term):
            return self.first[size].extreme(term, highest)
        return self._late(
            (Greatest if highest else Least)(term, size), lambda node, each: each.extreme(node.term, highest)
        )

    def _late(self, node: Statistic, collect: Callable[[Statistic, Pass], Expr]) -> Expr:
        if depends_on(node, self.moving):
            return node
        if node not in self.later:
            self.later[node] = self._collected_later(node, collect)
        return self.later[node]

    def _collected_later(self, node: Statistic, collect: Callable[[Statistic, Pass], Expr]) -> Expr:
        each = self.first[node.size].another(self.facts)
        found = collect(node, each)
        self.body += [*each.reduce(each.parts), *each.readings()]
        return found

    def _median(self, node: Median, each: Pass) -> Expr:
        result = (node.term, weights_times(node.weight))
        numbers = each.names.in_order(name for name in reads(result) - {*each.columns, WEIGHTS} if not name.is_Matrix)
        weigh = kernel(f"weigh_{stem(node.term)}", [*each.columns, WEIGHTS, *numbers], result, self.facts, each.names)
        middle, low, high = each.fresh(node.term, "median", "low", "high")
        ends = Let((low, high), call(median_ends, each.rows, weigh.name, *numbers))
        self.body += [weigh, ends, Let(middle, low / 2 + high / 2)]
        self.medians[middle] = [low, high]
        return middle


def row_part(term: Expr) -> Expr:
    return Add(*filter(varies, Add.make_args(term)))


def holds_whole_arrays(log_density: Expr, parameters: Collection[Basic]) -> bool:
    """Whether a row's term has more to do with arrays than a known offset."""
    is_offset = (
        isinstance(node, Dot | Entry) and not depends_on(node, parameters) for node in log_density.atoms(Dot, Entry)
    )
    return log_density.has(Across, LogDet, Trace) or not all(is_offset)
