"""Numbers that a hand derivation gives for the data and constants: in words, or by writing them in the likelihood."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from sympy import Add, Basic, Expr, Integer, Max, Min, Mul, Rational, S, binomial, exp, log

from derive.algebra.evaluate import evaluate
from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.normal import in_row
from derive.algebra.numbers import Undefined, mp
from derive.algebra.rational import TooLarge, distribute, size
from derive.algebra.shapes import without_constants
from derive.algebra.totals import raw_totals
from derive.check.claims.hats import held, in_order
from derive.check.claims.targets import Scale
from derive.check.claims.trials import Claim, Trials
from derive.check.findings import Note
from derive.domains import BINARY
from derive.expressions import (
    Column,
    Greatest,
    Indicator,
    Least,
    Mean,
    Median,
    Product,
    Statistic,
    Total,
    row_columns,
    symbol,
)
from derive.solution import Line, Problem, Solution

MOST_IMPLIED = 6
NEGLIGIBLE = 1e-15
MOST_ROWS_DRAWN = 50  # a larger sample size is put into the formulas, but the data that are tried stay small

REDUCTIONS = {
    Total: Add,
    Mean: lambda *terms: Add(*terms) / len(terms),
    Product: Mul,
    Least: Min,
    Greatest: Max,
    Median: lambda *terms: median(terms),
}


@dataclass(frozen=True)
class Givens:
    """`values` are for constants, sample sizes and raw statistics; `data` are whole columns."""

    problem: Problem
    values: Mapping[Basic, Expr] = field(default_factory=dict)
    data: Mapping[Basic, tuple[Expr, ...]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def remarks(self) -> tuple[Note, ...]:
        return (Note("numbers-read", {"values": tuple(Line(*pair) for pair in self.values.items())}),) if self else ()

    def put_in(self, expression: Basic) -> Basic:
        if not self:
            return expression
        expression = expression.replace(lambda node: type(node) in REDUCTIONS, self._written_out)
        is_by_size = not self.data and any(sample.size in self.values for sample in self.problem.model.samples)
        if is_by_size or any(isinstance(name, Statistic) for name in self.values):
            facts = Facts.of(self.problem)
            with suppress(TooLarge):
                expression = raw_totals(expression.replace(Product, lambda term, n: exp(Total(log_of(term, facts), n))))
        single = {column: rows[0] for column, rows in self.data.items() if len(rows) == 1}
        unknown = {each: each for each in expression.atoms(Statistic)}  # these keep their symbolic size
        known = unknown | dict(self.values)
        return expression.xreplace(known | single).xreplace(known)

    def _written_out(self, node: Statistic) -> Expr:
        columns = row_columns(node.term)
        if not columns or not columns <= self.data.keys() or not node.size.is_Symbol:
            return node
        rows = zip(*(self.data[column] for column in columns), strict=False)
        terms = [in_row(node.term, dict(zip(columns, row, strict=True))) for row in rows]
        if isinstance(node, Median) and (node.weight != 1 or not all(term.is_number for term in terms)):
            return node
        return REDUCTIONS[type(node)](*terms)

    def trials(self, solution: Solution) -> Trials:
        """The points of the solved model for these numbers alone."""
        problem = solution.problem
        functions = {name: self.put_in(getattr(problem, name)) for name in ("objective", "log_likelihood", "log_prior")}
        solution = replace(
            solution,
            problem=replace(problem, **functions),
            estimates={name: self.put_in(formula) for name, formula in solution.estimates.items()},
            conditions=tuple(map(self.put_in, solution.conditions)),
        )
        trials, given = Trials(solution), (each for each in problem.model.samples if each.size in self.values)
        is_by_totals = any(isinstance(name, Statistic) for name in self.values)
        sizes = [
            each.size
            for each in given
            if self.data.keys() & {*each.columns} or (self.values[each.size] <= MOST_ROWS_DRAWN and not is_by_totals)
        ]
        columns = {name: rows for name, rows in self.data.items() if rows[0].is_number}
        trials.sampler.fixed = {
            **{count.name: evaluate(self.values[count], {}) for count in sizes},
            **{column.name: [evaluate(each, {}) for each in rows] for column, rows in columns.items()},
        }
        return trials

    def _with(self, values: Mapping[Basic, Expr]) -> "Givens":
        return replace(self, values={**self.values, **values})

    def with_column(self, column: Basic, rows: tuple[Expr, ...]) -> "Givens":
        (count,) = (sample.size for sample in self.problem.model.samples if column in sample.columns)
        return replace(self._with({count: Integer(len(rows))}), data={**self.data, column: rows})

    def with_one_row(self) -> "Givens":
        (sample,) = self.problem.model.samples
        return replace(self._with({sample.size: S.One}), data={column: (column,) for column in sample.columns})

    def with_value(self, name: Basic, value: Expr) -> "Givens | None":
        """Take `name = value` as given, unless it is about a parameter or is settled already."""
        model = self.problem.model
        if any(name in sample.columns for sample in model.samples) and not name.is_Matrix:
            return self.with_column(name, (value,))
        if name.is_Matrix or held(name, self.problem.parameters) or row_columns(name):
            return None
        if name.is_Pow and name.base in model.constants and name.exp.is_number and value.is_positive:  # σ² = 10
            return self.with_value(name.base, value ** (1 / name.exp))
        if name.is_Symbol:
            if any(name == sample.size for sample in model.samples) and not (value.is_Integer and value > 0):
                return None
            arrays = (each for each in (*model.parameters, *model.constants) if each.is_Matrix)
            return None if any(name in each.shape for each in arrays) else self._with({name: value})
        excess = distribute(self.put_in(raw_totals(name)) - value)
        for unknown in sorted(in_order(excess.atoms(Statistic)), key=size, reverse=True):
            weight = excess.coeff(unknown)
            if weight != 0 and not (rest := distribute(excess - weight * unknown)).has(unknown):
                return self._with({unknown: -rest / weight})
        return None

    def orderings(self) -> list[Expr]:
        """Where only the number of ones is kept, its likelihood has the factor C(n, Σx)."""
        samples, domains = self.problem.model.samples, self.problem.domains
        ones = (Total(each.columns[0], each.size) for each in samples if domains.get(each.columns[0]) == BINARY)
        return [self.put_in(log(binomial(total.size, total))) for total in ones]

    def implied(self, trials: Trials, given: Expr, right: Expr, scale: Scale) -> "Givens":
        """With the sample size and totals for which `right` is `given`: p⁴⁰⁰(1 − p)⁶⁰⁰ implies 400 of 1,000."""
        count, *others = (sample.size for sample in self.problem.model.samples)
        if (
            others
            or given.is_Matrix
            or given.has(Statistic, Column, count)
            or not self.put_in(right).has(Statistic, count)
        ):
            return self
        right = log_of(right, trials.facts) if scale == "factor" else right
        if not without_constants(right, self.problem.parameters).has(Statistic, count):
            return self  # as for a parameter of a prior, which the data do not bear on directly
        given = log(given, evaluate=False) if scale == "factor" else given
        for start in (self, replace(self, values={count: S.One, **self.values})):
            with suppress(Undefined, TooLarge, ZeroDivisionError, ValueError):  # the last two: no unique solution
                found = start._with(_matched(trials, given, start.put_in(raw_totals(right))))
                if sized := found._with_size(count, raw_totals(right)):
                    return sized
        return self

    def _with_size(self, count: Basic, log_likelihood: Expr) -> "Givens | None":
        """None if the size is no whole number. The counts of a table's outcomes add up to it."""
        counts = [each for each in log_likelihood.atoms(Total) if isinstance(each.term, Indicator)]
        rows = self.values.get(count, Add(*counts).xreplace(self.values))
        if not (rows.is_Integer and rows > 0):
            return None
        sums = [name for name in self.values if isinstance(name, Total) and name.term.is_Atom]
        if sums and rows == 1:
            return self.with_column(sums[0].term, (self.values[sums[0]],))
        return self._with({count: rows})


def _matched(trials: Trials, given: Expr, right: Expr) -> dict[Basic, Expr]:
    """A log-likelihood is linear in its totals, so its values at a few parameters settle them."""
    parameters = trials.problem.parameters
    moving = Add(*(term for term in Add.make_args(distribute(right)) if held(term, parameters)))
    totals = {symbol(f"total {place}"): each for place, each in enumerate(in_order(moving.atoms(Statistic)))}
    moving = moving.xreplace({each: name for name, each in totals.items()})
    unknowns = in_order(moving.free_symbols - set(parameters) - given.free_symbols)
    first = next(trials.generic(Claim(given, given)), None)
    if not first or any(held(each, parameters) for each in totals.values()) or not 0 < len(unknowns) <= MOST_IMPLIED:
        raise Undefined("the data do not enter by a few totals")
    points = [first, *filter(None, (trials.sampler.moved(first) for _ in range(len(unknowns) + 2)))]
    zeros = dict.fromkeys(unknowns, S.Zero)
    weights = {each: [evaluate(moving.diff(each).xreplace(zeros), point) for point in points] for each in unknowns}
    wanted = [evaluate(given - moving.xreplace(zeros), point) for point in points]
    values = _solved(weights, wanted)
    return {totals.get(each, each): value.xreplace(totals) for each, value in values.items()}


def _solved(weights: Mapping[Basic, list[Any]], wanted: list[Any]) -> dict[Basic, Expr]:
    """Totals that only enter together, as the counts of a table may, are settled in terms of the later ones."""
    basis: dict[Basic, list[Any]] = {}
    shares = {}
    for name, weight in weights.items():
        if (combination := _combination(basis, weight)) is None:
            basis[name] = weight
        else:
            shares[name] = combination
    if (numbers := _combination(basis, wanted)) is None:
        raise Undefined("no round numbers fit")
    return {name: numbers[name] - Add(*(each.get(name, 0) * free for free, each in shares.items())) for name in basis}


def _combination(basis: Mapping[Basic, list[Any]], target: list[Any]) -> dict[Basic, Expr] | None:
    """The round multiples of the basis that give the target, but for a constant."""
    matrix = mp.matrix([*basis.values(), [1] * len(target)]).T
    solved = mp.lu_solve(matrix, mp.matrix(target))
    numbers = [Rational(str(value)).limit_denominator(10**6) for value in list(solved)[:-1]]
    errors = [abs(evaluate(number, {}) - value) for number, value in zip(numbers, solved, strict=False)]
    if max([*errors, mp.norm(matrix * solved - mp.matrix(target))]) > NEGLIGIBLE:
        return None
    return dict(zip(basis, numbers, strict=True))
