"""Numbers that a hand derivation gives for the data and the constants, in words or by writing them into the likelihood."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from sympy import Add, Basic, Expr, Integer, Max, Min, Mul, Rational, S, binomial, log

from derive.algebra.evaluate import evaluate
from derive.algebra.normal import in_row
from derive.algebra.numbers import Undefined, mp
from derive.algebra.rational import TooLarge, size
from derive.algebra.totals import raw_totals
from derive.check.hats import held, in_order
from derive.check.targets import Scale
from derive.check.trials import Claim, Trials
from derive.domains import BINARY
from derive.expressions import Column, Greatest, Least, Mean, Median, Product, Statistic, Total, row_columns, symbol
from derive.solution import Problem, Solution


@dataclass(frozen=True)
class Givens:
    """`values` are for constants, sample sizes and raw statistics; `data` are whole columns."""

    values: dict[Basic, Expr] = field(default_factory=dict)
    data: dict[Basic, tuple[Expr, ...]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.values or self.data)

    def put_in(self, expression: Basic) -> Basic:
        if not self:
            return expression
        expression = expression.replace(lambda node: isinstance(node, Statistic), self._written_out)
        if any(isinstance(name, Statistic) for name in self.values):
            with suppress(TooLarge):
                expression = raw_totals(expression)
        single = {column: rows[0] for column, rows in self.data.items() if len(rows) == 1}
        # A statistic that has no value keeps its symbolic size.
        unknown = {each: each for each in expression.atoms(Statistic)}
        return expression.xreplace(unknown | self.values | single).xreplace(unknown | self.values)

    def _written_out(self, node: Statistic) -> Expr:
        columns = row_columns(node.term)
        if not columns or not columns <= self.data.keys() or not node.size.is_Symbol:
            return node
        rows = zip(*(self.data[column] for column in columns), strict=False)
        terms = [in_row(node.term, dict(zip(columns, row, strict=True))) for row in rows]
        if isinstance(node, Median):
            if node.weight != 1 or not all(term.is_number for term in terms):
                return node
            terms.sort()
            return (terms[len(terms) // 2] + terms[(len(terms) - 1) // 2]) / 2
        reduced = {Total: Add, Mean: Add, Product: Mul, Least: Min, Greatest: Max}.get(type(node), Add)(*terms)
        return reduced / len(terms) if isinstance(node, Mean) else reduced

    def applied(self, solution: Solution) -> Solution:
        """The solved model for these numbers alone."""
        problem = solution.problem
        functions = {name: self.put_in(getattr(problem, name)) for name in ("objective", "log_likelihood", "log_prior")}
        return replace(
            solution,
            problem=replace(problem, **functions),
            estimates={name: self.put_in(formula) for name, formula in solution.estimates.items()},
            conditions=tuple(map(self.put_in, solution.conditions)),
        )

    def with_column(self, problem: Problem, column: Basic, rows: tuple[Expr, ...]) -> "Givens":
        (count,) = (sample.size for sample in problem.model.samples if column in sample.columns)
        return Givens({**self.values, count: Integer(len(rows))}, {**self.data, column: rows})

    def with_value(self, problem: Problem, name: Basic, value: Expr) -> "Givens | None":
        """Take `name = value` as given, unless it is about a parameter or is settled already."""
        if isinstance(name, Column):
            return self.with_column(problem, name, (value,))
        if name.is_Matrix or held(name, problem.parameters) or row_columns(name):
            return None
        if name.is_Symbol:
            return replace(self, values={**self.values, name: value})
        if not name.has(Statistic):
            return None
        excess = self.put_in(raw_totals(name)) - value
        for unknown in sorted(in_order(excess.atoms(Statistic)), key=size, reverse=True):
            weight = excess.expand(deep=False).coeff(unknown)
            if weight != 0 and not (rest := (excess - weight * unknown).expand()).has(unknown):
                return replace(self, values={**self.values, unknown: -rest / weight})
        return None

    def orderings(self, problem: Problem) -> list[Expr]:
        """Where only the number of ones is given, its likelihood has the factor C(n, Σx)."""
        totals = (name for name in self.values if isinstance(name, Total) and problem.domains.get(name.term) == BINARY)
        return [self.put_in(log(binomial(total.size, total))) for total in totals]


def implied(trials: Trials, givens: Givens, given: Expr, right: Expr, scale: Scale) -> Givens | None:
    """The sample size and totals for which `right` is `given`, as p⁴⁰⁰(1 − p)⁶⁰⁰ implies 400 of 1,000."""
    problem = trials.problem
    sizes = [sample.size for sample in problem.model.samples]
    if given.has(Statistic, Column, *sizes) or len(sizes) > 1 or not givens.put_in(right).has(Statistic, *sizes):
        return None
    objective = (
        problem.objective if right.has(problem.prior) or right.has(problem.log_prior) else problem.log_likelihood
    )
    given = log(given, evaluate=False) if scale == "factor" else given
    for start in (givens, replace(givens, values={sizes[0]: S.One, **givens.values})):
        with suppress(Undefined, TooLarge, ZeroDivisionError, ValueError):
            found = _matched(trials, start, given, start.put_in(raw_totals(objective)))
            if (count := found.values.get(sizes[0], S.Zero)).is_Integer and count > 0:
                ones = [name for name in found.values if isinstance(name, Total) and name.term.is_Atom and count == 1]
                return found.with_column(problem, ones[0].term, (found.values[ones[0]],)) if ones else found
    return None


def _matched(trials: Trials, givens: Givens, given: Expr, objective: Expr) -> Givens:
    """The objective is linear in its totals, so its values at a few parameters settle them."""
    parameters = trials.problem.parameters
    moving = Add(
        *(term for term in Add.make_args(objective.expand(log=False, power_base=False)) if held(term, parameters))
    )
    statistics = in_order(moving.atoms(Statistic))
    names = {each: symbol(f"total {k}") for k, each in enumerate(statistics)}
    moving = moving.xreplace(names)
    unknowns = in_order(moving.free_symbols - set(parameters) - given.free_symbols)
    if any(held(each, parameters) for each in statistics) or not 0 < len(unknowns) < 5:
        raise Undefined("the data do not enter by a few totals")
    first = next(trials.generic(Claim(given, given)))
    points = [first, *filter(None, (trials.sampler.moved(first) for _ in range(len(unknowns) + 2)))]
    zeros = {each: S.Zero for each in unknowns}
    rows = [[*(evaluate(moving.diff(each).xreplace(zeros), point) for each in unknowns), 1] for point in points]
    wanted = [evaluate(given, point) - evaluate(moving.xreplace(zeros), point) for point in points]
    *solved, _ = mp.lu_solve(mp.matrix(rows), mp.matrix(wanted))
    numbers = [Rational(str(value)).limit_denominator(10**6) for value in solved]
    if not all(abs(evaluate(number, {}) - value) < 1e-15 for number, value in zip(numbers, solved, strict=True)):
        raise Undefined("no round numbers fit")
    back = {name: each for each, name in names.items()}
    return replace(
        givens,
        values={
            **givens.values,
            **{back.get(each, each): number for each, number in zip(unknowns, numbers, strict=True)},
        },
    )
