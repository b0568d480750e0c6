"""A chain's log-likelihood, at the estimates and anywhere else. It is worked out only when it is asked for."""

from collections.abc import Callable, Sequence

from sympy import (
    Add,
    And,
    Basic,
    Expr,
    Ge,
    Gt,
    Le,
    Lt,
    Piecewise,
    S,
    Symbol,
    default_sort_key,
    nan,
)
from sympy.logic.boolalg import Boolean

from derive.algebra.monotone import isolate
from derive.estimator.polish import without_zero_logs
from derive.estimator.script import Script, as_tuple
from derive.estimator.sums import Sums
from derive.expressions import Greatest, Least, Statistic, Total, row_columns, varies
from derive.runtime.totals import within_range
from derive.solution import Problem


def whole_loglik(problem: Problem) -> Expr:
    return Add(*(Total(density, size) for size, density in problem.log_densities.items()))


def summed(
    script: Script, problem: Problem, expressions: Sequence[Expr], finish: Callable[[Expr], Expr] = S
) -> tuple[list[str], list[str]]:
    """Lines that take the totals still left in `expressions` over the rows, and then the code of each expression."""
    lines = []
    names: dict[Expr, Symbol] = {}
    for sample in problem.model.samples:
        found = {node for expression in expressions for node in expression.atoms(Total) if node.size == sample.size}
        if totals := sorted(found, key=default_sort_key):
            names |= {node: script.fresh("row_sum") for node in totals}
            call = script.totals("row_sums", script.rows[sample.size], sample.columns, [node.term for node in totals])
            lines.append(f"{as_tuple(names[node].name for node in totals)} = {call}")
    steps, codes = script.shared([finish(expression.xreplace(names)) for expression in expressions])
    return [*lines, *steps], codes


def write_loglik(script: Script, problem: Problem, sums: Sums) -> list[str]:
    """The log-likelihood at the estimates first; then it and the log-prior as functions of the parameters."""
    parameters, facts = problem.parameters, script.facts
    sums.moving = parameters
    loglik = sums.centred(whole_loglik(problem))
    if loglik.xreplace(sums.later).has(Statistic):  # the rows are needed, and each is most accurate taken whole
        loglik = Add(*(Total(without_zero_logs(row, facts), size) for size, row in problem.log_densities.items()))
    allowed, unless = ranges(problem, sums)
    sums.moving = ()
    peak, loglik = (
        without_zero_logs(sums.polished(each, again=True), facts) for each in (sums.at_estimates(loglik), loglik)
    )

    def function(hint: str, arguments: Sequence[Basic], expressions: Sequence[Expr], result: str) -> str:
        lines, codes = summed(script, problem, expressions)
        name = script.identifier(f"{hint}_of")
        body = [*lines, f"return {result.format(*codes, all=as_tuple(codes))}"]
        return f"{script.function(name, arguments, body)}\noutcome.{hint} = {name}"

    return [
        function("peak", [], Add.make_args(peak), "{all}"),
        function("loglik", parameters, [loglik + unless, allowed], script.use(within_range) + "({}, {})"),
        function("log_prior", parameters, [without_zero_logs(problem.log_prior, facts)], "{}"),
    ]


def ranges(problem: Problem, sums: Sums) -> tuple[Boolean, Expr]:
    """The condition that the parameters are allowed, and a term that is NaN where the rest of it fails on some row."""
    conditions = [end for name in problem.parameters for end in problem.domains[name].relations(name)]
    unless = S.Zero
    for constraint in problem.constraints:
        size = next((s.size for s in problem.model.samples if row_columns(constraint) & set(s.columns)), None)
        condition = sums.centred(for_all_rows(constraint, size, problem, sums) if size else constraint)
        if varies(condition) or condition.has(Statistic):
            unless += Total(Piecewise((0, constraint), (nan, True)), size)
        else:
            conditions.append(condition)
    return And(*conditions), unless


def for_all_rows(constraint: Boolean, size: Symbol, problem: Problem, sums: Sums) -> Boolean:
    """θ ≥ xᵢ for every row is θ ≥ max xᵢ."""
    for name in problem.parameters:
        if constraint.has(name) and (bound := isolate(constraint, name, sums.facts)):
            if bound.side < 0:
                return (Ge if bound.closed else Gt)(name, Greatest(bound.value, size))
            return (Le if bound.closed else Lt)(name, Least(bound.value, size))
    return constraint
