"""Where each label has sufficient statistics, the labels can stand for the rows: one row each, weighted by its size."""

from collections.abc import Mapping
from dataclasses import replace

from sympy import Add, And, Basic, Dummy, Expr, Mul

from derive.domains import POSITIVE, REALS
from derive.estimator.chain import ChainWriter
from derive.estimator.loglik import for_all_rows
from derive.estimator.script import as_tuple
from derive.expressions import Column, Greatest, Least, Mean, Statistic, Total, varies
from derive.runtime.groups import LabelledSums
from derive.solution import Chain, Problem
from derive.solution.labels import Sharing
from derive.solver.generic import found_in, restated


class NeedsRows(Exception):
    """Some part of the fit cannot be stated in the labels' statistics."""


class LabelTable:
    """The statistics that the `own` chain collects for one label."""

    def __init__(self, own: ChainWriter, sharing: Sharing) -> None:
        self.script, self.sums, self.sharing = own.script, own.sums, sharing
        (self.sample,) = sharing.pooled.model.samples
        self.first = own.sums.first[self.sample.size]
        if not own.streams or not self.first.kernel:
            raise NeedsRows
        if not {*sharing.pooled.parameters, *sharing.scalars.values()}.isdisjoint(self.first.arguments):
            raise NeedsRows
        self.names = [self.sample.size, *self.first.collected]

    def groups_code(self, label: Column) -> str:
        script, first, columns = self.script, self.first, self.script.model.samples[0].columns
        size, places = script.name(self.sample.size), [columns.index(label), [*map(columns.index, self.sample.columns)]]
        lines = [f"return {as_tuple([size, *first.collected.values()])}"]
        table = script.define(script.identifier("label_table"), [size, *first.results], lines)
        arguments = [script.rows[self.sample.size], repr(label.name), *map(repr, places), table, first.kernel]
        return f"{script.use(LabelledSums)}({', '.join([*arguments, *map(script.name, first.arguments)])})"

    def stated(self, expression: Expr) -> Expr:
        """An expression in one label's totals, in the table's names."""
        given = expression.free_symbols - {self.sample.size, *self.sample.columns}
        self.sums.moving = given
        result = self.sums.centred(expression)
        if result.has(Statistic) or not result.free_symbols <= {*given, *self.names}:
            raise NeedsRows
        return result

    def allowed(self) -> Expr:
        """The condition that a label's parameters allow all of its rows."""
        pooled, size = self.sharing.pooled, self.sample.size
        return self.stated(
            And(*(for_all_rows(c, size, pooled, self.sums) if varies(c) else c for c in pooled.constraints))
        )

    def as_rows(self, problem: Problem, chain: Chain) -> tuple[Problem, Chain, Mapping[Basic, Basic]]:
        """The problem of all the rows as one of the labels, and what each statistic of its formulas then is."""
        (sample,), summaries = problem.model.samples, self.sharing.summaries
        columns = {name: Column(self.script.identifier(f"label_{name.name}")) for name in self.names}
        size = columns[sample.size]
        columns |= {name: column for column, name in summaries.items() if name.is_Symbol and name != sample.size}

        def over_labels(node: Statistic) -> Expr:
            outer = [*found_in(node.term, Statistic), sample.size]
            hidden = {part: Dummy(real=True) for part in outer}
            term = node.term.xreplace(hidden).xreplace(summaries)
            if isinstance(node, Total | Mean):
                term = per_row(self.stated(Total(term, sample.size)).xreplace(columns), size)
            elif isinstance(node, Least | Greatest):
                term = self.stated(node.func(term, sample.size)).xreplace(columns)
            else:
                raise NeedsRows
            back = {name: part if part.is_Symbol else over_labels(part) for part, name in hidden.items()}
            return node.func(term.xreplace(back), sample.size)

        if chain.iteration and any(map(varies, chain.iteration.constraints)):
            raise NeedsRows
        meanings = {node: over_labels(node) for node in found_in((chain, problem.checks), Statistic)}
        log_density = over_labels(Total(problem.log_densities[sample.size], sample.size)).term
        problem = replace(
            problem,
            model=replace(problem.model, samples=(replace(sample, columns=tuple(columns.values())),)),
            densities={sample.size: log_density},  # its brackets suggest where a search starts
            log_densities={sample.size: log_density},
            domains={**dict.fromkeys(columns.values(), REALS), **problem.domains, size: POSITIVE},
            checks=tuple(check for check in problem.checks if not varies(check)),
        )
        return problem, replace(chain, iteration=restated(chain.iteration, meanings)), meanings


def per_row(total: Expr, size: Expr) -> Expr:
    """A label's total over its size. Only the brackets that hold the size are opened, since the others may cancel."""
    bracket = next((part for part in Mul.make_args(total) if part.is_Add and (part == total or part.has(size))), None)
    if bracket is None:
        return total / size
    others = Mul(*(part for part in Mul.make_args(total) if part != bracket))
    return Add(*(per_row(others * term, size) for term in bracket.args))
