"""The opening of a program: the sizes that the data give, the known arrays, the rows' checks, and the labels."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from sympy import And, Basic, Expr, Ge, Gt, Le, Lt, Not, S, Tuple

from derive.algebra.facts import Facts
from derive.algebra.restating import names_in, picks, restated
from derive.codegen.lower.guards import constant_guards, needs_codes, row_rules, size_guards
from derive.codegen.lower.scope import NeedsRows, Scope, by_name
from derive.codegen.nodes import IsFinite
from derive.codegen.passes.calls import BlockGreatest, BlockLeast
from derive.codegen.passes.collect import Pass
from derive.codegen.passes.liveness import reads
from derive.codegen.passes.sharing import stable
from derive.codegen.program import (
    OUTCOME,
    Code,
    Field,
    Lambda,
    Let,
    Open,
    Reader,
    Statement,
    Validate,
    call,
    method,
    with_expressions,
)
from derive.domains import REALS
from derive.expressions import Column, Label, varies
from derive.model import Model, Sample, runs_over_entries
from derive.runtime.by_label import frequency_table, tabulate
from derive.runtime.data.coding import codes_of, labels_in
from derive.runtime.data.faults import any_entry_fails, any_fail
from derive.runtime.data.inputs import as_column, as_constant, as_constants, as_matrix, as_vectors
from derive.runtime.data.labels import as_labels
from derive.runtime.data.shapes import as_count, common_width, known_array, require_listed
from derive.runtime.observations import derived
from derive.solution import Problem, Solution


def readers_of(problem: Problem) -> dict[Basic, Reader]:
    """What turns each column, and then each constant, into an array."""
    model, readers = problem.model, dict[Basic, Reader]()
    by_entry = {statement.subject for statement in model.observations if runs_over_entries(statement)}
    for column in (column for sample in model.samples for column in sample.columns):
        has_text = any(isinstance(each, Label) for each in problem.domains.get(column, REALS).outcomes)
        if column.is_Matrix:
            readers[column] = as_vectors if column in by_entry else as_matrix
        else:
            is_label = column in model.label_counts and not has_own_value(column, model)
            readers[column] = as_labels if has_text or is_label else as_column
    return readers | {name: as_constants if name.is_Matrix else as_constant for name in model.constants}


def has_own_value(label: Basic, model: Model) -> bool:
    """Whether a column of labels does more than pick entries, as g does in mu[g[i]] + b*g[i]."""
    parts = tuple(each.law if runs_over_entries(each) else each for each in model.observations)
    return label in names_in(restated(parts, {pick: pick.array if pick.is_Matrix else S.One for pick in picks(parts)}))


class Inputs:
    """`rows` names each sample's rows as they were passed. Unless it works `from_tables`, the fit reads coded ones."""

    def __init__(self, scope: Scope, problem: Problem, readers: Mapping[Basic, Reader], from_tables: bool) -> None:
        self.scope, self.problem, self.model, self.readers = scope, problem, problem.model, readers
        self.facts, samples = Facts.of(problem), problem.model.samples
        self.rows = {
            each.size: scope.names.fresh(f"{each.columns[0].name}_rows" if samples[1:] else "rows") for each in samples
        }
        self.sizes: set[Basic] = set()  # those that are bound so far
        self.arrays, self.guards = [name for name in self.model.constants if name.is_Matrix], constant_guards(problem)
        self.rules = {sample.size: row_rules(problem, sample, readers) for sample in samples}

        scope.add(*(Open(self.rows[sample.size], sample.size, sample.columns) for sample in samples))
        self._read_sizes()
        self._check_constants()
        for sample in samples:
            self._check_rows(sample, is_coded=bool(self._labels_of(sample)) and not from_tables)
        scope.add(*size_guards(self.model))
        self._read_labels(from_tables)
        for array in self.arrays:  # tied to no data
            if unbound := array.rows.free_symbols - self.sizes:
                self._bind(unbound.pop(), call(len, array))
        self._check_constants()
        for sample in filter(self._labels_of, samples):
            self._code(sample, from_tables)

    def coded(self, solution: Solution) -> Solution:
        """With entries picked by the columns of codes, where those stand beside the labels' own."""
        codes = {label: code for label, code in self.scope.labels.codes.items() if label != code}
        changes = (
            {pick: pick.func(pick.array, codes[pick.index]) for pick in picks(solution.problem) if pick.index in codes}
            if codes
            else {}
        )
        return restated(replace(solution, steps=()), changes) if changes else solution

    def _labels_of(self, sample: Sample) -> list[Basic]:
        return [column for column in sample.columns if column in self.model.label_counts]

    def _bind(self, size: Expr, value: Code, name: str = "", of: str = "") -> None:
        """A size that the model lists is checked too."""
        target = size if size.is_Symbol else self.scope.names.fresh("listed")
        listed = self.model.listed_lengths.get(size) if size.is_Symbol else int(size)
        self.scope.add(Let(target, call(require_listed, name, value, listed, of) if listed and of else value, bool(of)))
        self.scope.summarised.add(target)
        self.sizes.add(size)
        self.scope.statistics |= by_name(size.free_symbols)

    def _read_sizes(self) -> None:
        widths: dict[Expr, dict[str, Code]] = {}
        for sample in self.model.samples:
            for place, column in enumerate(sample.columns):
                if column.is_Matrix:
                    widths.setdefault(column.rows, {})[column.name] = method(self.rows[sample.size], "width", place)
        for size, own in widths.items():
            (name, first), *others = own.items()
            self._bind(size, call(common_width, own) if others else first, name, "columns")
        for label in (statement.subject for statement in self.model.latent):
            count = self.model.label_counts[label]
            if count.is_Symbol:
                self._bind(count, call(as_count, count.name, count), count.name, "components")
            self.scope.labels.in_order[label], self.scope.labels.codes[label] = call(range, count), label

    def _check_constants(self) -> None:
        """Those whose sizes are known by now."""
        for array in [*self.arrays]:
            block = self.problem.block(array)
            if Tuple(*block.axes).free_symbols <= self.sizes:
                options: dict[str, str] = {"space": block.space} if block.space != "interval" else {}
                options |= {"of": of} if (of := self._entries_of(block.axes[0])) else {}
                self.scope.add(Let(array, call(known_array, array.name, array, block.axes, **options), True))
                self.arrays.remove(array)
        known = {*self.model.constants, *self.sizes, OUTCOME} - {*self.arrays}
        self.scope.add(*stable([guard for guard in self.guards if reads(guard) <= known], self.facts))
        self.guards = [guard for guard in self.guards if not reads(guard) <= known]

    def _entries_of(self, size: Expr) -> str:
        """What the entries along an axis stand for, if they are labels of some kind."""
        picking = {pick.index for pick in picks(tuple(self.model.observations))}
        for label in (label for label, count in self.model.label_counts.items() if count == size):
            return (
                "components"
                if label not in self.readers
                else f"labels of {label.name}"
                if label in picking
                else "categories"
            )
        is_of_counts = any(reader is as_vectors and name.rows == size for name, reader in self.readers.items())
        return "categories" if is_of_counts else ""

    def _check_rows(self, sample: Sample, is_coded: bool) -> None:
        """By the rules that need no codes.

        The first pass screens the rows, and only if that fails is the fault sought.
        """
        rows, rules = self.rows[sample.size], [rule for rule in self.rules[sample.size] if not needs_codes(rule)]
        validation = Validate(rows, sample.columns, stable(tuple(rules), self.facts))
        if is_coded:
            self.scope.add(validation)
            return
        each = self.scope.first[sample.size] = self.scope.new_pass(rows, sample.size, sample.columns, self.facts)
        self.scope.add(self.scope.copying(rows), partial(screened_pass, each, validation, self.problem))

    def _read_labels(self, from_tables: bool) -> None:
        scope, labels, columns = self.scope, self.scope.labels, dict[Expr, list[tuple[Sample, Basic]]]()
        for sample in self.model.samples:
            for label in self._labels_of(sample):
                columns.setdefault(self.model.label_counts[label], []).append((sample, label))
        for count, own in columns.items():
            places = [(self.rows[sample.size], label.name, sample.columns.index(label)) for sample, label in own]
            (sample, label), *others = own
            if others and from_tables:
                raise NeedsRows
            if from_tables or not (others or sample.columns[1:]):
                table = labels.tables[label] = scope.names.fresh(f"{label.name}_table")
                scope.summarised.add(table)
                scope.add(partial(self._tabulated, label, places[0]))
                found = scope.let(f"{label.name}_labels", Field(table, "labels"))
            else:
                found = scope.let(f"{label.name}_labels", call(labels_in, *places))
            labels.in_order |= {label: found for _, label in own}
            self._bind(count, call(len, found), label.name, "labels")
        if observed := {label.name: code for label, code in labels.in_order.items() if label in self.readers}:
            scope.add(Let(Field(OUTCOME, "labels"), observed))

    def _tabulated(self, label: Basic, place: tuple, _: set[Basic]) -> list[Statement]:
        table = self.scope.labels.tables[label]
        if label not in self.scope.labels.tabulating:
            return [Let(table, call(tabulate, *place))]
        summarise, read, *options = self.scope.labels.tabulating[label]
        return [summarise, Let(table, call(tabulate, *place, read, summarise.name, *options))]

    def _code(self, sample: Sample, from_tables: bool) -> None:
        """A lone column of labels becomes their frequency table."""
        scope, labels, own = self.scope, self.scope.labels, self._labels_of(sample)
        late = tuple(filter(needs_codes, self.rules[sample.size]))
        if from_tables:
            labels.require_codes(own if late else ())
            return
        values = dict(zip(sample.columns, sample.columns, strict=True))
        for label in own:
            is_beside = has_own_value(label, self.model)
            labels.codes[label] = Column(scope.names.identifier(f"{label.name}_code")) if is_beside else label
            values[labels.codes[label]] = call(codes_of, label.name, label, labels.in_order[label])
        if len(values) == 1 and own[0] in labels.tables:
            rows = scope.let("frequencies", call(frequency_table, labels.tables[own[0]]))
        else:
            rows = scope.let(
                "coded", call(derived, self.rows[sample.size], Lambda(sample.columns, tuple(values.values())))
            )
        if late:
            changes = {
                pick: pick.func(pick.array, labels.codes[pick.index]) for rule in late for pick in picks(rule.test)
            }
            rules = with_expressions(late, lambda part: part.xreplace(changes))
            scope.add(Validate(rows, tuple(values), stable(rules, self.facts)))
        scope.first[sample.size] = scope.new_pass(rows, sample.size, [*values], self.facts)
        scope.collect(scope.first[sample.size])


def _at_extreme(test: Basic) -> Basic:
    """A bound holds of every row if it does of the nearest, which is quicker to find."""
    if isinstance(test, IsFinite) and isinstance(column := test.args[0], Column):
        return And(IsFinite(BlockLeast(column)), IsFinite(BlockGreatest(column)))
    if isinstance(test, Ge | Gt | Le | Lt) and isinstance(test.lhs, Column) and not varies(test.rhs):
        return test.func(
            (BlockLeast if isinstance(test, Ge | Gt) else BlockGreatest)(test.lhs), test.rhs, evaluate=False
        )
    return test


def screened_pass(each: Pass, validation: Validate, problem: Problem, live: set[Basic]) -> list[Statement]:
    parts, names = each.choose(live), each.names
    is_flat = not any(column.is_Matrix for column in each.columns)
    if not (parts or is_flat) or not all(isinstance(rule.test, Basic) for rule in validation.rules):
        return [validation, *each.reduce(parts, is_first=True), *each.readings()]

    def shows_anyway(column: Basic) -> bool:
        """A value that is not finite would, in a sum of the column or against its two bounds."""
        is_bounded = problem.domains.get(column, REALS).is_bounded
        return is_bounded or any(part.proof is not None and column in part.terms for part in parts)

    tests = [
        rule.test for rule in validation.rules if not (isinstance(rule.test, IsFinite) and shows_anyway(rule.value))
    ]
    screen = (
        {
            names.fresh("faulty"): call(any_fail, And(*map(_at_extreme, tests)))
            if is_flat
            else call(any_entry_fails, *tests)
        }
        if tests
        else {}
    )
    reduction = each.reduce(parts, screen, is_first=True)
    steps, is_finite = each.finiteness()
    validation = replace(validation, passed=And(is_finite, *map(Not, screen)), is_finite=is_finite)
    return [*reduction, *steps, validation, *each.readings()]
