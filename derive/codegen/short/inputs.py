"""What a short program takes, and the checks that it must pass."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby

from sympy import Abs, And, Basic, Dummy, Eq, S, sqrt

from derive.algebra.facts import Facts
from derive.codegen.lower.guards import domain_tests, row_rules, shown, size_guards
from derive.codegen.lower.inputs import has_own_value, readers_of
from derive.codegen.nodes import Entries, IsFinite
from derive.codegen.passes.sharing import stable
from derive.codegen.program import WEIGHTS, NoShortForm, Require
from derive.codegen.short.draft import Rows
from derive.codegen.short.nodes import At, Index, at, every, summed
from derive.codegen.short.program import Input, ShortProgram, Table, pruned
from derive.codegen.short.writer import Writer
from derive.domains import BINARY, REALS, Domain
from derive.errors import DataError
from derive.expressions import Statistic, varies
from derive.model import Sample
from derive.runtime.data.inputs import as_vectors
from derive.runtime.data.labels import as_labels
from derive.runtime.data.shapes import DEFINITE, SUM_TOLERANCE, SYMMETRY
from derive.runtime.messages import in_words
from derive.solution import Problem


class Opening:
    """Several programs can share one. If it `is_weighted`, each sample's rows have frequencies."""

    def __init__(self, problem: Problem, is_weighted: bool = False) -> None:
        self.problem, self.model, self.readers = problem, problem.model, readers_of(problem)
        self.listed = self.model.listed_lengths  # the sizes that the model fixes
        self.tables = tuple(self._table(sample, is_weighted) for sample in self.model.samples)
        self.indices = [Index(table.count, is_row=True) for table in self.tables]
        self.constants = tuple(Input(name, problem.block(name).axes) for name in self.model.constants)
        self.inputs = (*(column for table in self.tables for column in table.columns), *self.constants)
        lengths = [length for each in self.inputs for length in (*each.shape, each.levels)]
        names = (name for length in lengths if length is not None for name in S(length).free_symbols)
        self.sizes = tuple(dict.fromkeys((*(table.count for table in self.tables), *names)))
        checker = self._reader()
        with checker.block() as self.size_checks:
            self._check_sizes(checker)
        with checker.block() as of_constants:
            self._check_constants(checker)
        with checker.block() as of_rows:
            for sample in self.model.samples:
                self._check_rows(checker, sample)
        self.is_possible = And(*(each.unless.args[0] for each in of_rows if isinstance(each, Require)))
        self.checks, self.shapes = (*self.size_checks, *of_constants, *of_rows), checker.shapes

    @property
    def is_in_numbers(self) -> bool:
        """Whether the model has no vectors, and no labels that pick entries."""
        names = (*(each.symbol for each in self.inputs), *self.model.parameters)
        return not any(name.is_Matrix for name in names) and all(each.codes is None for each in self.inputs)

    @property
    def is_bounded(self) -> bool:
        """Whether the data and the parameters all have bounded ranges, so that nothing can overflow."""
        columns = [column.symbol for table in self.tables for column in table.columns if column.kind == "numbers"]
        return all(self.problem.domains.get(name, REALS).is_bounded for name in (*columns, *self.model.parameters))

    def _table(self, sample: Sample, is_weighted: bool) -> Table:
        count = Dummy("rows", integer=True) if is_weighted else sample.size
        weights = Dummy(f"{sample.columns[0].name}_weights") if self.model.samples[1:] else WEIGHTS
        columns = tuple(self._column(column, count) for column in sample.columns)
        return Table(count, columns, weights if is_weighted else None)

    def _column(self, column: Basic, count: Basic) -> Input:
        if column.is_Matrix:
            return Input(column, (count, column.rows), is_one_row=self.readers[column] is as_vectors)
        if column not in self.model.label_counts:
            return Input(column, (count,), "text" if self.readers[column] is as_labels else "numbers")
        levels = wanted = self.model.label_counts[column]
        if wanted.is_number:
            levels = Dummy(f"{column.name}_labels", integer=True)
            self.listed[levels] = wanted
        if has_own_value(column, self.model):
            return Input(column, (count,), "numbers", levels, Dummy(f"{column.name}_codes", integer=True))
        return Input(column, (count,), "labels", levels, column)

    def _reader(self) -> Writer:
        writer = Writer()
        writer.shapes |= {each.symbol: each.shape for each in self.inputs if each.shape}
        writer.shapes |= {name: self.problem.block(name).axes for name in self.model.parameters if name.is_Matrix}
        writer.values |= {name: partial(At, name) for name in self.model.parameters if name.is_Matrix}
        rows = {}
        for sample, table, index in zip(self.model.samples, self.tables, self.indices, strict=True):
            rows[sample.size] = Rows(index, S.One if table.weights is None else At(table.weights, index))
            writer.shapes |= {} if table.weights is None else {table.weights: (table.count,)}
            for column in table.columns:
                if column.codes is not None:
                    writer.shapes[column.codes] = column.shape
                    writer.places[column.symbol] = At(column.codes, index)
                if column.kind != "labels":
                    writer.values[column.symbol] = partial(At, column.symbol, index)
        writer.rows = rows
        return writer

    def writer(self) -> Writer:
        writer = self._reader()
        for size, rows in writer.rows.items():
            if rows.weight != 1:
                writer.let(size, summed(rows.weight, rows.index))
        return writer

    def program(self, writer: Writer, outputs: Mapping[str, Basic]) -> ShortProgram:
        body = pruned(tuple(writer.body), outputs.values())
        return ShortProgram(
            self.tables, self.constants, self.sizes, self.shapes | writer.shapes, self.checks, body, outputs
        )

    def _check_sizes(self, writer: Writer) -> None:
        for size, count in self.listed.items():
            writer.require(Eq(size, count), DataError, f"the data must have the {count} entries or labels of the model")
        for guard in size_guards(self.model):
            rows = writer.rows[guard.values[0]]
            writer.require(Eq(summed(rows.weight, rows.index), 1), DataError, guard.message.format("more"))

    def _check_constants(self, writer: Writer) -> None:
        tests = {test: be for each in self.constants for test, be in self._constant_tests(each.symbol)}
        joint = (check for check in self.problem.checks if not varies(check) and not check.has(Statistic))
        tests |= {check: shown(check) for check in joint}
        demands = [be for be in tests.values() if be]
        message = "the constants must be finite" + (f", with {in_words(demands)}" if demands else "")
        writer.require(And(*map(writer.everywhere, tests)), DataError, message.format())
        for each in self.constants:
            self._check_array(writer, each)

    def _constant_tests(self, name: Basic) -> Iterator[tuple[Basic, str]]:
        """Each with its words for the message. `_check_array` tests a matrix."""
        domain = self.problem.domains.get(name, REALS)
        if len(self.problem.block(name).axes) < 2:
            if not domain.is_bounded:
                yield IsFinite(Entries(name) if name.is_Matrix else name), ""
            for test, be in domain_tests(name, domain).items():
                yield test, be.removeprefix("satisfy ").replace("be ", f"{name.name} ", be.startswith("be "))

    def _check_array(self, writer: Writer, constant: Input) -> None:
        name, space = constant.symbol, self.problem.block(constant.symbol).space
        axes = [Index(length) for length in constant.shape]
        if space == "simplex":
            is_whole = Abs(summed(at(name, *axes), axes[-1]) - 1) <= SUM_TOLERANCE
            writer.require(every(is_whole, *axes), DataError, f"the entries of {name.name} must sum to 1")
        elif space == "positive-definite" and len(axes) == 2:
            j, k = axes
            slack = SYMMETRY * sqrt(Abs(At(name, j, j))) * sqrt(Abs(At(name, k, k)))
            is_symmetric = every(Abs(At(name, j, k) - At(name, k, j)) <= slack, k, j)
            is_definite = writer.is_definite(At(name, j, k), j, k, DEFINITE * At(name, j, j))
            writer.require(
                is_symmetric & is_definite, DataError, f"{name.name} must be symmetric and positive definite"
            )
        elif len(axes) > 1:
            raise NoShortForm(f"its constant {name.name} has an array for each label")

    def _check_rows(self, writer: Writer, sample: Sample) -> None:
        domains = {name: _as_tested(domain) for name, domain in self.problem.domains.items()}
        rules = [
            rule
            for rule in row_rules(replace(self.problem, domains=domains), sample, self.readers)
            if isinstance(rule.test, Basic)
            and not (isinstance(rule.test, IsFinite) and domains.get(rule.value, REALS).is_bounded)
        ]
        facts, names = Facts.of(self.problem), [column.name for column in sample.columns]
        rules.sort(key=lambda rule: names.index(rule.column))
        for (column, _), group in groupby(rules, lambda rule: (rule.column, bool(rule.finding))):
            own = [*group]
            test = writer.everywhere(And(*(stable(rule.test, facts) for rule in own)))
            writer.require(
                test, DataError, f"every row of {column} must {in_words(rule.demand for rule in own)}".format()
            )


def _as_tested(domain: Domain) -> Domain:
    return Domain(outcomes=(S.Zero, S.One)) if domain == BINARY else domain
