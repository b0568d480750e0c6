"""Parameters by label: one function for the rows of any label, joined to that for the shared parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sympy import Basic, Expr, Identity, OneMatrix, S, Symbol, Tuple

from derive.algebra.restating import restated
from derive.codegen.lower.functions import nested_solver, summariser, summarising
from derive.codegen.lower.label_table import LabelTable
from derive.codegen.lower.loglik import at_any_points
from derive.codegen.lower.scope import Labels, Lowering, NeedsRows, Scope
from derive.codegen.passes.liveness import pruned, reads
from derive.codegen.passes.polish import Narrow
from derive.codegen.passes.sharing import stable
from derive.codegen.program import OUTCOME, Call, Code, Define, Field, Item, Lambda, Let, call, method
from derive.domains import REALS, Domain
from derive.expressions import Entry, varies
from derive.model import Named
from derive.runtime.by_label import (
    Groups,
    PerLabel,
    coupled_covariance,
    equivalent_rows,
    groups_of_rows,
    groups_of_table,
    label_rows,
)
from derive.runtime.matrices import gather
from derive.runtime.observations import derived
from derive.solution import ForEach, Problem, Subproblem


def somewhere_in(domain: Domain) -> Expr:
    if domain.lower.is_infinite:
        return S.One if domain.upper.is_infinite else domain.upper - 1
    return domain.lower + 1 if domain.upper.is_infinite else (domain.lower + domain.upper) / 2


class LabelSolver:
    """Defines the function for one label, and the `groups` of rows or statistics that it runs on.

    `own` are the arrays that it estimates. If it `is_profiled`, a search has the objective, and needs the rows.
    """

    def __init__(self, lowering: Lowering, each: ForEach, is_profiled: bool = False) -> None:
        self.lowering, self.scope, self.each, self.problem = lowering, lowering.scope, each, each.body.problem
        self.own = [each.arrays[name] for name in self.problem.parameters]
        self.shared = tuple(name for name in lowering.problem.parameters if name not in self.own)
        (self.sample,), labels = self.problem.model.samples, self.scope.labels
        self.first, self.is_tabled = lowering.first[self.sample.size], each.label not in labels.codes
        labels.require_codes(
            self.first.columns if is_profiled or each.offsets else set(self.sample.columns) - {each.label}
        )

        inner = replace(
            self.scope, labels=replace(labels, in_order={k: v for k, v in labels.in_order.items() if k != each.label})
        )
        inner = inner.nested(self.problem, is_bare=is_profiled or self.scope.is_bare)
        self.solver, self.body = nested_solver(
            inner, each.body, "solve_label", whole=None if is_profiled or each.offsets else each.pooled
        )
        has_codes = any(column in labels.codes.values() for column in self.sample.columns if column != each.label)
        has_arrays = any(name.is_Matrix for name in self.problem.model.constants)
        self.is_batched = inner.is_batched and not has_codes and not has_arrays
        self.scope.is_batched &= self.is_batched
        self.scope.define(self.solver)
        self.read = [self.first.columns.index(column) for column in self.sample.columns if column not in each.offsets]
        self.groups = self.scope.let("groups", self._of_table() if self.is_tabled else self._of_rows())

    def _of_rows(self) -> Call:
        label, labels, rows = self.each.label, self.scope.labels, self.first.rows
        self.scope.add(Let(rows, method(rows, "in_memory")))
        own, place = [name.name for name in self.own], self.first.columns.index(labels.codes[label])
        groups = call(Groups, label.name, labels.in_order[label], own, rows, place)
        return call(groups_of_rows, groups, self.read, self.is_batched, *self._empty_row())

    def _of_table(self) -> Call:
        label, labels, summarise = self.each.label, self.scope.labels, self.summariser()
        if label in labels.tabulating:
            raise NeedsRows
        labels.tabulating[label] = (
            summarise,
            self.read,
            self.is_batched,
            self.is_batched and self.body.first[self.sample.size].scatters,
        )
        labels.meanings[self.sample.size, label.name] = [
            part.meaning for part in self.body.first[self.sample.size].collected
        ]
        own = [name.name for name in self.own]
        return call(groups_of_table, label.name, labels.tables[label], own, summarise.name, *self._empty_row())

    def summariser(self, values: Sequence[Basic] = ()) -> Define:
        """The pass over one label's rows, which must need nothing but them. It gives some of their statistics."""
        first = self.body.first[self.sample.size]
        found = summariser(self.body.scope, self.solver, first.rows, tuple(values), first.readings())
        if found is None or not reads(found).isdisjoint([*self.each.arrays, *self.shared]):
            raise NeedsRows
        return found

    def _empty_row(self) -> list[Code]:
        """A row to stand in, with no weight, for a label that has none.

        Only a proper prior can then give an estimate.
        """
        problem, columns = self.problem, self.sample.columns
        proper = Tuple(*(prior.subject for prior in problem.model.priors if isinstance(prior.law, Named)))
        row = [
            somewhere_in(problem.domains.get(column, REALS)) for column in columns if column not in self.each.offsets
        ]
        is_plain = not any(column.is_Matrix for column in columns) and not Tuple(*row).has(
            *self.each.arrays, *self.shared, *columns
        )
        has_priors = all(proper.has(name) for name in problem.parameters)
        return [row] if is_plain and has_priors and not any(map(varies, problem.constraints)) else []

    def argument(self, name: Basic) -> Code:
        return call(PerLabel, self.each.arrays[name]) if name in self.each.arrays else name

    def solved(self, outcome: Code = None, values: Mapping[Basic, Code] | None = None) -> Call:
        """The outcome of every label, with other `values` for some shared parameters."""
        arguments = [(values or {}).get(name, self.argument(name)) for name in self.problem.model.constants]
        offsets = tuple(
            restated(each, {name: Entry(array, self.each.label) for name, array in self.each.arrays.items()})
            for each in self.each.offsets.values()
        )
        options = {"offsets": Lambda(self.first.columns, offsets)} if offsets else {}
        return method(self.groups, "solve", outcome, self.solver.name, *arguments, **options)


def lower_by_label(lowering: Lowering, each: ForEach) -> None:
    """With the plan's subproblem for the shared parameters, whether that comes before or after."""
    scope, solver = lowering.scope, LabelSolver(lowering, each)
    subproblem = next(iter(lowering.solution.updates(Subproblem)), None)
    is_own_first = lowering.solution.plan[0] is each
    if subproblem and not is_own_first:
        shared = _solve_shared(solver, subproblem, has_own=False)
    stand_ins = {name: _any_value(each.pooled, name) for name in solver.shared if is_own_first}
    own = scope.let("own", solver.solved(OUTCOME, stand_ins), may_refuse=True)
    lowering.assign(solver.own, own)
    if subproblem and is_own_first:
        shared = _solve_shared(solver, subproblem, has_own=True)

    if not subproblem:
        lowering.covariances = [method(own, "covariance")] if solver.own else []
    elif is_own_first:
        lowering.covariances = [
            *([method(solver.solved(), "covariance")] if solver.own else []),
            method(shared, "uncertainty"),
        ]
    else:
        lowering.covariances = [
            call(coupled_covariance, Lambda(tuple(subproblem.solution.problem.parameters), solver.solved()), shared)
        ]
    if not scope.is_bare:
        loglik = method(own, "loglik", *map(solver.argument, each.pooled.parameters))
        lowering.loglik = at_any_points(
            lowering, Define(scope.names.fresh("loglik"), lowering.problem.parameters, (), loglik)
        )
        scope.statistics[label_key(each)] = own


def label_key(each: ForEach) -> str:
    """Among an outcome's statistics, that of the labels' own outcomes."""
    return f"outcomes by {each.label.name}"


def _any_value(problem: Problem, name: Basic) -> Expr:
    """For a parameter that a part of the fit takes, but does not depend on."""
    if name.is_Matrix:
        return Identity(name.rows) if name.is_square else OneMatrix(*name.shape)
    return Narrow(somewhere_in(problem.domains[name]))


def _solve_shared(solver: LabelSolver, subproblem: Subproblem, has_own: bool) -> Symbol:
    scope, solution, meanings = solver.scope, subproblem.solution, None
    has_vectors = any(column.is_Matrix for column in solution.problem.model.samples[0].columns)
    if solver.is_tabled and not has_vectors:
        table = LabelTable(solver.body, subproblem)
        solution, meanings = table.as_rows()
        values = scope.let("values", method(solver.groups, "each", scope.define(solver.summariser(table.values))))
        columns = [Item(values, place) for place in range(len(table.values))]
        columns += [_for_each_label(solver, name, has_own) for name in table.given]
        rows = call(label_rows, solver.groups, *columns)
    else:
        rows = _rows_with_summaries(solver, subproblem, has_own)
    inner = replace(scope, labels=Labels()).nested(
        solution.problem, copies_rows=scope.copies_rows and not solver.is_tabled
    )
    function, _ = nested_solver(inner, solution, "solve_shared", meanings=meanings)
    if solver.is_tabled and has_vectors and not _takes_only_moments(inner, function):
        raise NeedsRows
    scope.is_batched &= inner.is_batched
    found = call(scope.define(function), rows, *solution.problem.model.constants)
    shared = scope.let("shared", method(OUTCOME, "including", found), may_refuse=True)
    solver.lowering.assign(solution.problem.parameters, shared)
    return shared


def _for_each_label(solver: LabelSolver, meaning: Basic, has_own: bool) -> Code:
    """An array over the labels: of their estimates, their known entries, their sizes, or a statistic of their rows."""
    scope, problem = solver.scope, solver.problem
    if meaning == solver.sample.size:
        return Field(solver.groups, "sizes")
    if meaning in problem.parameters and not has_own:
        return method(solver.groups, "filled", _any_value(problem, meaning))
    if meaning in solver.each.arrays:
        return solver.each.arrays[meaning]
    inner = scope.nested(problem)
    sums = Lowering(inner, solver.each.body).sums
    sums.moving, known = (), [name for name in problem.model.constants if name not in solver.shared]
    result = (stable(sums.condition(meaning), sums.facts),)
    body = pruned(inner.body, reads(result), lambda _: False)
    function = Define(
        scope.names.fresh("label_statistic"), (inner.first[solver.sample.size].rows, *known), body, result
    )
    return Item(method(solver.groups, "each", scope.define(function), *map(solver.argument, known)), 0)


def _rows_with_summaries(solver: LabelSolver, subproblem: Subproblem, has_own: bool) -> Call:
    """All the rows, each with its own label's value in the subproblem's further columns."""
    scope, label = solver.scope, solver.each.label
    if solver.is_tabled:
        first, (column, *others) = solver.body.first[solver.sample.size], solver.sample.columns
        if others or not column.is_Matrix or not set(moments := first.vector(column)) <= set(first.values):
            raise NeedsRows
        rows, columns, code = (
            call(equivalent_rows, solver.groups, scope.define(solver.summariser(moments))),
            (column, label),
            label,
        )
    else:
        rows, columns, code = solver.first.rows, solver.first.columns, scope.labels.codes[label]
    values = {}
    for column, meaning in subproblem.columns.items():
        array = scope.let(f"{column.name}_by_label", _for_each_label(solver, meaning, has_own))
        values[column] = call(gather, array, code, -2 if column.is_Matrix else -1)
    wanted = subproblem.solution.problem.model.samples[0].columns
    return call(derived, rows, Lambda(columns, tuple(values.get(column, column) for column in wanted)))


def _takes_only_moments(scope: Scope, solver: Define) -> bool:
    (first,) = scope.first.values()
    is_linear = all(part.meaning.startswith("products") and part.terms[0] == 1 for part in first.collected)
    return is_linear and summarising(scope, solver, first.rows) is not None
