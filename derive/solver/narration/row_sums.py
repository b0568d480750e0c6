"""The entries of a vector of counts add up to the number of trials, which shortens formulas in all of them."""

from collections.abc import Iterator
from functools import partial

from sympy import Add, Basic, Expr, S

from derive.algebra.restating import Record, mapped
from derive.algebra.totals import total
from derive.expressions import Entry, Greatest, Total
from derive.expressions.single import One
from derive.model import Model, named_law, row_sum, runs_over_entries


def with_row_sums(record: Record, model: Model) -> Record:
    """Any record with 2x₁ + 2x₂ + 2x₃ as 2m."""
    for totals, whole in _listed_totals(model):
        record = mapped(record, partial(_with_whole, totals=totals, whole=whole))
    return record


def _listed_totals(model: Model) -> Iterator[tuple[list[Expr], Expr]]:
    """For each vector of a fixed length, its entries or their totals, and what those add up to."""
    for sample in model.samples:
        for statement in filter(runs_over_entries, sample.statements):
            law = named_law(statement)
            count = S(law.values[-1].rows)
            if count.is_Integer and not law.family.labelled:
                entries = [Entry(statement.subject, S(place + 1)) for place in range(count)]
                yield entries, row_sum(statement)
                yield [Total(entry, sample.size) for entry in entries], total(row_sum(statement), sample.size)
                if isinstance(sample.size, One):  # the solver knows a single observation as its own maximum
                    yield [Greatest(entry, sample.size) for entry in entries], row_sum(statement)


def _with_whole(expression: Basic, totals: list[Expr], whole: Expr) -> Basic:
    def shortened(*terms: Expr) -> Expr:
        summed = Add(*terms)
        multiple, *others = {summed.coeff(each) for each in totals}
        if others or multiple == 0:
            return summed
        return summed - Add(*(multiple * each for each in totals)) + multiple * whole

    return expression.replace(Add, shortened) if expression.has(*totals) else expression
