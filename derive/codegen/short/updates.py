"""Each kind of update as statements of a short program."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

from sympy import Abs, And, Basic, Dummy, Eq, Expr, Gt, Max, Or, S, Symbol
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.codegen.lower.guards import shown, title_of
from derive.codegen.lower.scalar_search import is_scalar_search
from derive.codegen.lower.scalars import Formulas
from derive.codegen.lower.scope import formulas_in
from derive.codegen.nodes import Entries, IsFinite
from derive.codegen.passes.polish import Net, Wide, rationalised, widened
from derive.codegen.passes.sharing import stable
from derive.codegen.program import Let, NoShortForm, Require
from derive.codegen.short.draft import Rows
from derive.codegen.short.least_squares import write_least_squares
from derive.codegen.short.nodes import At, Index, Matches, at, order, summed
from derive.codegen.short.program import For
from derive.codegen.short.searches import write_array_search, write_scalar_search
from derive.codegen.short.statistics import ShortSums, Statistics
from derive.codegen.short.writer import Writer, own_shape
from derive.errors import DataError, NoEstimate
from derive.runtime.observations import TOO_WIDE
from derive.solution import (
    ArrayFormula,
    Check,
    Definition,
    ForEach,
    Formula,
    Iterate,
    LinearSolve,
    Search,
    Solution,
    Subproblem,
)

ONLY_A_SEARCH = "only a numeric search from many starts stands behind its estimate"
SINGULAR = 1e-13  # of a scatter matrix's diagonal: with less left in its Cholesky factor, the rest is rounding
WIDEST = 1e75  # the fourth power of a number beyond this, or of its reciprocal, leaves floating point


class Part:
    """One solution, which is the whole model's or that of a part of it."""

    def __init__(self, writer: Writer, solution: Solution) -> None:
        self.writer = self.scope = writer
        self.solution, self.problem, self.facts = solution, solution.problem, Facts.of(solution.problem)
        self.title = title_of(self.problem)

    @cached_property
    def sums(self) -> ShortSums:
        first: Any = {each.size: Statistics(self.writer, each.size, self.facts) for each in self.problem.model.samples}
        return ShortSums(self.problem, self.facts, first, [], formulas_in(self.solution))

    def write(self) -> None:
        plan = self.solution.plan
        if any(isinstance(each, Iterate) or (isinstance(each, Search) and not each.unimodal) for each in plan):
            raise NoShortForm(ONLY_A_SEARCH)
        if self.problem.model.equalities:
            raise NoShortForm("it has equalities among its parameters")
        if all(isinstance(update, Formula | Check) or is_scalar_search(update) for update in plan):
            ShortFormulas(self).estimates()
            return
        for update in plan:
            match update:
                case Definition(name, value, when_zero):
                    self.writer.let(name, value)
                    self.writer.when_zero |= {name: when_zero} if when_zero else {}
                case ArrayFormula():
                    self.array_formula(update)
                case LinearSolve():
                    write_least_squares(self.writer, self.problem, update)
                case ForEach():
                    for name in (update.arrays[own] for own in update.body.problem.parameters):
                        self.writer.add(Let(At(name, *map(Index, self.writer.shapes[name])), S.Zero))
                    self.for_each_label(update, lambda part, _: part.write())
                case Subproblem():
                    self.subproblem(update)
                case Search():
                    write_array_search(self.writer, self.problem, update.objective, self.facts)
                case _:
                    raise NoShortForm(f"its plan has a step of the kind {type(update).__name__}")

    def array_formula(self, update: ArrayFormula) -> None:
        writer, name = self.writer, update.parameter
        if name in self.problem.model.simplexes:
            power = writer.entry(update.information, index := Index(name.rows))
            powers = writer.define(
                "powers", Max(power, 0, evaluate=False) if self.problem.model.priors else power, index
            )
            total = writer.define("power_sum", summed(powers, index))
            writer.require(total > 0, NoEstimate, f"no category has any count, so nothing singles out one {name.name}")
            writer.add(Let(writer.entry(name, index), powers / total))
            return
        if update.scatter is not None:
            self.require_definite(update)
        writer.let(name, update.value)
        if update.value.has(S.NaN):
            message = f"the objective has no maximum in some entry of {name.name}, as when a column does not vary"
            writer.require(writer.everywhere(IsFinite(Entries(name))), NoEstimate, message)

    def require_definite(self, update: ArrayFormula) -> None:
        writer, name, count = self.writer, update.parameter.name, update.information
        if count is not None and not self.facts.is_positive(count):
            message = f"there are too few rows: the objective has a maximum in {name} only if {shown(count > 0)}"
            writer.require(writer.scalar(count) > 0, NoEstimate, message.format())
        scatter, j, k = writer.array(update.scatter), Index(update.parameter.rows), Index(update.parameter.rows)
        is_definite = writer.is_definite(At(scatter, j, k), j, k, SINGULAR * At(scatter, j, j))
        writer.require(
            is_definite, NoEstimate, f"the scatter matrix is singular, so the objective is unbounded in {name}"
        )

    def for_each_label(self, each: ForEach, write: Callable[[Part, Dummy], None]) -> None:
        """Runs over the rows in the order of their labels, so that the work grows only with their number."""
        writer, (sample,) = self.writer, each.body.problem.model.samples
        rows, code = writer.rows[sample.size], writer.places[each.label]
        labels, label = Index(self.problem.model.label_counts[each.label]), Dummy("label", integer=True)
        counts = writer.define("counts", summed(Matches(code, labels), rows.index), labels, is_integer=True)
        sorted_rows = writer.define("sorted_rows", order(code.array), rows.index, is_integer=True)
        start = writer.define("start", S.Zero, is_integer=True)
        with writer.block() as body:
            count = writer.define("count", At(counts.array, label), is_integer=True)
            writer.require(count > 0, NoEstimate, f"some label of {each.label.name} has no rows")
            index = Index(count, is_row=True)
            row = writer.define("own_rows", At(sorted_rows.array, start + index), index, is_integer=True)
            inner = writer.at_rows(rows.index, row)
            inner.rows = {**writer.rows, sample.size: Rows(index, rows.weight.xreplace({rows.index: row}))}
            size = count if rows.weight == 1 else writer.define("size", summed(inner.rows[sample.size].weight, index))
            inner.values |= {name: partial(At, array, label) for name, array in each.arrays.items()}
            inner.values |= {
                column: partial(writer.at_rows(rows.index, row).scalar, value) for column, value in each.offsets.items()
            }
            inner.values[sample.size] = lambda: size
            write(Part(inner, each.body), label)
            writer.add(Let(start, start + count))
        writer.add(For(label, labels.length, tuple(body)))

    def subproblem(self, update: Subproblem) -> None:
        writer, inner = self.writer, self.writer.inner()
        if update.label is None:
            inner.values |= {column: partial(writer.entry, value) for column, value in update.columns.items()}
        else:
            arrays = self.by_label(self.solution.updates(ForEach)[0], update)
            inner.values |= {
                column: partial(At, array, writer.places[update.label]) for column, array in arrays.items()
            }
        Part(inner, update.solution).write()

    def by_label(self, each: ForEach, update: Subproblem) -> dict[Basic, Basic]:
        """For each further column of the subproblem, the array that has its value for every label."""
        labels = Index(self.problem.model.label_counts[each.label])
        summaries = {column: value for column, value in update.columns.items() if value not in each.arrays}
        if any(map(own_shape, summaries)):
            raise NoShortForm("its labels share a statistic that is an array")
        arrays = {column: self.writer.define(f"{column.name}_by_label", S.Zero, labels).array for column in summaries}

        def write(part: Part, label: Dummy) -> None:
            part.sums.moving = ()
            for column, value in summaries.items():
                found = part.writer.scalar(stable(part.sums.condition(value), part.facts))
                part.writer.add(Let(at(arrays[column], label), found))

        if summaries:
            self.for_each_label(each, write)
        return {column: each.arrays.get(value) for column, value in update.columns.items()} | arrays


class ShortFormulas(Formulas):
    lowering: Any

    def __init__(self, part: Any) -> None:
        super().__init__(part)
        self.residual_squares = cache(lambda value: part.writer.named("residual_squares", stable(value, self.facts)))

    def find(self, update: Search) -> None:
        write_scalar_search(self.lowering.writer, self.lowering.problem, update.objective, self.sums)

    def assign(self, name: Symbol, value: Expr) -> None:
        self.lowering.writer.let(name, value)

    def require(self, unless: Boolean, error: type, message: str) -> None:
        self.lowering.writer.add(Require(self.lowering.writer.scalar(unless), error, message.format()))

    def computable(self, formula: Basic) -> Basic:
        """In a language without wide numbers, a formula refuses the values that would need them."""
        formula = rationalised(formula).replace(lambda node: node.is_Add and node.has(Net), self.residual_squares)
        if self.lowering.writer.has_wide_numbers:
            return stable(widened(formula, self.sums.degree), self.facts)
        limits = {
            each.args[0]: WIDEST ** self.sums.degree(each.args[0])
            for each in widened(formula, self.sums.degree).atoms(Wide)
        }
        are_moderate = (
            Or(Eq(value, 0), Gt(Abs(value), 1 / most)) & (Abs(value) < most) for value, most in limits.items()
        )
        self.lowering.writer.require(self.lowering.writer.scalar(And(*are_moderate)), DataError, TOO_WIDE)
        return stable(formula, self.facts)

    def note_tie(self, *_: Any) -> None:
        """The docstring's formula shows that an estimate is a midpoint."""
