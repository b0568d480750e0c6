"""One function of a program as it is being written, and one solution as it becomes statements of that function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import inf

from sympy import Basic, Expr, Not, S, Symbol, true

from derive.algebra.facts import Facts
from derive.codegen.lower.guards import title_of
from derive.codegen.names import Names
from derive.codegen.passes.array_statistics import ArraySums
from derive.codegen.passes.collect import Pass
from derive.codegen.passes.liveness import Deferred
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.statistics import Sums
from derive.codegen.program import Code, Define, Field, Item, Let, Open, Require, Statement, call, method
from derive.errors import DataError
from derive.runtime.by_label import label_sizes
from derive.runtime.covariance import independent
from derive.runtime.observations import TOO_WIDE
from derive.solution import Formula, Problem, Search, Solution, Term


class NeedsRows(Exception):
    """Some part of the fit cannot be stated in the labels' statistics."""


@dataclass
class Labels:
    """For each column of labels: the labels `in_order`, and either their `tables` or the rows' `codes`.

    Whatever a table must collect besides the labels' weights is in `tabulating`, as further arguments of `tabulate`.
    """

    in_order: dict[Basic, Code] = field(default_factory=dict)
    codes: dict[Basic, Basic] = field(default_factory=dict)
    tables: dict[Basic, Symbol] = field(default_factory=dict)
    tabulating: dict[Basic, tuple[Define, list[int], bool, bool]] = field(default_factory=dict)
    meanings: dict[tuple[Symbol, str], list[str]] = field(default_factory=dict)  # of each table's statistics

    def require_codes(self, columns: Iterable[Basic]) -> None:
        if any(column in self.in_order and column not in self.codes for column in columns):
            raise NeedsRows


@dataclass
class Scope:
    """`lower` turns a solution's plan into statements, so that one update can hold another solution.

    A `bare` function gives no log-likelihood. It `copies_rows` that are read after the fit, if they may be the
    caller's, and stays `batched` until an update cannot take a batch. `lowerings` has those whose statistics a fit can
    be asked for.
    """

    names: Names
    lower: Callable[[Lowering], None]
    is_bare: bool
    copies_rows: bool = False
    is_batched: bool = True
    labels: Labels = field(default_factory=Labels)
    lowerings: dict[tuple[Basic, ...], Lowering] = field(default_factory=dict)
    body: list[Statement | Deferred] = field(default_factory=list)
    first: dict[Symbol, Pass] = field(default_factory=dict)  # over the rows that the updates read, by their size
    passes: list[Pass] = field(default_factory=list)  # those, and any over rows that are derived from them
    kept: dict[Symbol, float] = field(default_factory=dict)  # the most rows that are worth copying
    summarised: set[Basic] = field(default_factory=set)  # the names that a summary of the rows can give too
    statistics: dict[str, Code] = field(default_factory=dict)  # besides those of the passes
    when_zero: dict[Basic, str] = field(default_factory=dict)

    def add(self, *statements: Statement | Deferred) -> None:
        self.body.extend(statements)

    def let(self, hint: str, value: Code, may_refuse: bool = False) -> Symbol:
        name = self.names.fresh(hint)
        self.add(Let(name, value, may_refuse))
        return name

    def define(self, function: Define) -> Symbol:
        self.add(function)
        return function.name

    def new_pass(self, rows: Symbol, size: Symbol, columns: Sequence[Basic], facts: Facts) -> Pass:
        self.passes.append(Pass(self.names, rows, size, tuple(columns), facts))
        return self.passes[-1]

    def collect(self, each: Pass) -> None:
        """Make a first pass here, over rows that are known to be valid, for whatever later statements read."""

        def statements(live: set[Basic]) -> list[Statement]:
            reduction = each.reduce(each.choose(live), is_first=True)
            steps, is_finite = each.finiteness()
            overflow = [] if is_finite is true else [Require(Not(is_finite), DataError, TOO_WIDE)]
            return [*reduction, *steps, *overflow, *each.readings()]

        self.add(self.copying(each.rows), statements)

    def copying(self, rows: Symbol) -> Deferred:
        def statements(_: set[Basic]) -> list[Statement]:
            most = [] if self.kept.get(rows, inf) == inf else [self.kept[rows]]
            return [Let(rows, method(rows, "kept", *most))] if self.copies_rows and rows in self.kept else []

        return statements

    def keep(self, rows: Symbol, most: float = inf) -> None:
        """Note that the rows are read after the fit, when the caller may have changed them."""
        self.kept[rows] = max(most, self.kept.get(rows, 0))

    def nested(self, problem: Problem, is_bare: bool = True, copies_rows: bool = False) -> Scope:
        """A function of the rows of the problem's samples, in which labels are codes, and then of its constants."""
        inner = Scope(self.names, self.lower, is_bare, copies_rows, labels=self.labels, lowerings=self.lowerings)
        for sample in problem.model.samples:
            each = inner.new_pass(self.names.fresh("rows"), sample.size, sample.columns, Facts.of(problem))
            inner.first[sample.size] = each
            inner.add(Open(each.rows, each.size, each.columns))
            inner.collect(each)
            inner.is_batched &= not any(column.is_Matrix for column in sample.columns)
        return inner


class Lowering:
    """The updates add statements to the `scope`, and leave here the code of what is worked out only on request.

    That is the `covariances` of independent blocks of parameters, and a `loglik` in the parameters of `whole`, with its
    terms at the `peak`. `whole` is the solution's own problem, or for one label that with the shared parameters too.
    `meanings` is as for `Sums`.
    """

    def __init__(
        self,
        scope: Scope,
        solution: Solution,
        first: Mapping[Symbol, Pass] | None = None,
        whole: Problem | None = None,
        meanings: Mapping[Basic, Basic] | None = None,
    ) -> None:
        self.scope, self.names, self.solution, self.problem = scope, scope.names, solution, solution.problem
        self.whole, self.meanings, self.facts = whole or self.problem, meanings, Facts.of(self.problem)
        self.first = {sample.size: (first or scope.first)[sample.size] for sample in self.problem.model.samples}
        self.title, self.covariances = title_of(self.problem), list[Code]()
        self.loglik: Code = None
        self.peak: Code = None
        self.renamed: Mapping[Basic, Basic] = {}  # the solution's own columns, for what the page calls them

    @cached_property
    def sums(self) -> Sums:
        self.scope.labels.require_codes(column for sample in self.problem.model.samples for column in sample.columns)
        return Sums(self.whole, self.facts, self.first, self.scope.body, formulas_in(self.solution), self.meanings)

    @cached_property
    def arrays(self) -> ArraySums:
        model = self.whole.model
        columns = [column for sample in model.samples for column in sample.columns]
        sizes = {size for column in columns if column.is_Matrix for size in column.rows.free_symbols}
        return ArraySums(self.first, {*model.constants, *columns, *sizes}, cache(self._counts))

    def _counts(self, label: Basic, size: Symbol, length: Expr) -> Basic:
        """The total weight of each label."""
        labels, each, name = self.scope.labels, self.first[size], self.names.fresh_array("counts", length)
        if label in labels.codes:
            self.scope.add(Let(name, call(label_sizes, each.rows, each.columns.index(labels.codes[label]), length)))
        else:
            self.scope.add(Let(name, Field(labels.tables[label], "sizes")))
        self.scope.statistics[name.name] = name
        return name

    def inner(self, solution: Solution, first: Mapping[Symbol, Pass] | None = None) -> Lowering:
        """Another solution, lowered in the same function."""
        lowering = Lowering(self.scope, solution, first or self.first)
        self.scope.lower(lowering)
        return lowering

    def computed(self, expression: Basic) -> Basic:
        """An expression in arrays, as it is to be worked out."""
        return stable(self.arrays.restated(S(expression)), self.facts)

    def in_statistics(self, expression: Basic, at_estimates: bool = False) -> Basic:
        """In the parameters, the constants and what a fit collects, as far as it can be."""
        expression = expression.xreplace(self.renamed)
        if "sums" not in vars(self):
            return self.arrays.restated(expression)
        self.sums.moving = self.sums.parameters
        centred = self.sums.centred(expression)
        return (self.sums.at_estimates(centred) if at_estimates else centred).xreplace(self.sums.exactly())

    def assign(self, parameters: Sequence[Basic], found: Code) -> None:
        """From the `estimates` of an outcome or a maximum."""
        self.scope.add(*(Let(name, Item(Field(found, "estimates"), name.name)) for name in parameters))

    def covariance(self) -> Code:
        return self.covariances[0] if len(self.covariances) == 1 else call(independent, *self.covariances)


def formulas_in(solution: Solution) -> list[Basic]:
    """The conditions, values and objectives whose statistics the plan's own updates need."""
    cases = [case for formula in solution.updates(Formula) for case in formula.cases]
    terms = (term for each in solution.updates(Search) for term in each.objective.likelihood)
    parts = (part for case in cases for part in (case.when, case.value) if part is not None)
    return [*parts, *(term.body for term in terms if isinstance(term, Term))]


def by_name(symbols: Iterable[Basic]) -> dict[str, Basic]:
    return {each.name: each for each in symbols}
