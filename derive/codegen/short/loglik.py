"""The log-likelihood at any values of the parameters, row by row."""

from sympy import Add, And, Basic, Dummy, Expr, S, Symbol, exp, log, oo

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.codegen.lower.guards import domain_tests
from derive.codegen.lower.loglik import computable_row
from derive.codegen.nodes import Where
from derive.codegen.passes.sharing import stable
from derive.codegen.program import Let
from derive.codegen.short.nodes import Highest, Index, Matches, indices_in, summed
from derive.codegen.short.program import For
from derive.codegen.short.writer import Writer
from derive.expressions import Across, Member, varies
from derive.solution import Problem


def write_loglik(writer: Writer, problem: Problem, is_possible: Basic) -> Symbol:
    """It is −∞ where the parameters are not allowed, or unless the data are possible."""
    facts = Facts.of(problem)
    totals = [
        _total(writer, computable_row(as_loggamma(density), problem, facts), size, facts)
        for size, density in problem.log_densities.items()
    ]
    ranges = (
        test
        for name in problem.parameters
        if len(problem.block(name).axes) < 2 and name in problem.domains
        for test in domain_tests(name, problem.domains[name])
    )
    allowed = And(is_possible, *map(writer.everywhere, (*ranges, *problem.constraints)))
    return writer.define("loglik", Add(*totals) if allowed is And() else Where(allowed, Add(*totals), -oo))


def _total(writer: Writer, density: Expr, size: Symbol, facts: Facts) -> Expr:
    """Where each label has a matrix of its own, the labels are taken one at a time."""
    pick = next((each for each in density.atoms(Member) if each.is_square and varies(each.index)), None)
    if pick is None:
        row = _row(writer, density, facts)
        return writer.total(writer.define("log_densities", row, *indices_in(row)), size)
    total, label = writer.define("total", S.Zero), Dummy("label", integer=True)
    with writer.block() as body:
        row = _row(writer.with_place(pick.index, label), density, facts)
        own = Matches(writer.places[pick.index], label) * writer.define("log_densities", row, *indices_in(row))
        writer.add(Let(total, total + writer.total(own, size)))
    writer.add(For(label, writer.shapes[pick.array][0], tuple(body)))
    return total


def _row(writer: Writer, density: Basic, facts: Facts) -> Expr:
    if isinstance(density, log) and isinstance(mixture := density.args[0], Across):  # whose terms may underflow
        index = Index(mixture.length)
        part = writer.with_place(mixture.index, index).scalar(stable(log(mixture.term, evaluate=False), facts))
        (row,) = indices_in(part) - {index}
        parts = writer.define("components", part, row, index)
        peak = writer.define("peak", Highest(parts, index), row)
        return peak + log(summed(exp(parts - peak), index))
    return writer.scalar(stable(density, facts))
