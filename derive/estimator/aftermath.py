"""What a chain's fit works out only when it is asked: the covariance, and the log-likelihood anywhere."""

from collections.abc import Callable, Mapping, Sequence

from sympy import (
    Add,
    And,
    Basic,
    DiracDelta,
    Dummy,
    Expr,
    Ge,
    Gt,
    Le,
    Lt,
    Piecewise,
    S,
    Symbol,
    default_sort_key,
    false,
    nan,
    true,
)
from sympy.logic.boolalg import Boolean

from derive.algebra.monotone import isolate
from derive.estimator.polish import widened, without_zero_logs
from derive.estimator.script import Script, as_tuple
from derive.estimator.stable import stabilise
from derive.estimator.sums import Sums
from derive.expressions import Greatest, Least, Statistic, Total, row_columns, varies
from derive.runtime.curvature import covariance_from
from derive.runtime.totals import within_range
from derive.solution import Problem


def whole_loglik(problem: Problem) -> Expr:
    return Add(*(Total(density, size) for size, density in problem.log_densities.items()))


def summed(
    script: Script, problem: Problem, expressions: Sequence[Expr], finish: Callable[[Expr], Expr] = S
) -> tuple[list[str], list[str]]:
    """Lines that take the totals still left in `expressions` over the rows, and then the code of each expression."""
    lines, names = [], {}
    for sample in problem.model.samples:
        found = {node for expression in expressions for node in expression.atoms(Total) if node.size == sample.size}
        if totals := sorted(found, key=default_sort_key):
            names |= {node: script.fresh("row_sum") for node in totals}
            call = script.totals("row_sums", script.rows[sample.size], sample.columns, [node.term for node in totals])
            lines.append(f"{as_tuple(names[node].name for node in totals)} = {call}")
    steps, codes = script.shared([finish(expression.xreplace(names)) for expression in expressions])
    return [*lines, *steps], codes


def write_covariance(
    script: Script, problem: Problem, sums: Sums, regular: Mapping[Basic, Boolean], searched: str
) -> list[str]:
    """The second derivative along two steps. That of a positive parameter is relative, so no power of it overflows."""
    parameters = problem.parameters
    flags = [false if problem.domains[name].integer else regular.get(name, true) for name in parameters]
    units = [name if script.facts.is_positive(name) else S.One for name in parameters]
    bend = "lambda *_: ()"
    lines = []
    if any(flag != false for name, flag in zip(parameters, flags, strict=True) if name in regular):
        us, vs = ([script.fresh(f"{letter}_{name.name}") for name in parameters] for letter in "uv")
        s, t = Dummy(real=True), Dummy(real=True)
        steps = zip(parameters, flags, units, us, vs, strict=True)
        moved = {name: name + unit * (s * u + t * v) for name, flag, unit, u, v in steps if flag != false}
        sums.moving = parameters
        objective = stabilise(sums.centred(whole_loglik(problem) + problem.log_prior), script.facts).xreplace(moved)
        terms = [-term.diff(s).diff(t).xreplace({s: 0, t: 0}) for term in Add.make_args(objective) if term.has(s)]
        terms = [
            sums.at_estimates(
                term.replace(DiracDelta, lambda *_: S.Zero).replace(
                    Total, lambda row, size: Total(row, size) if varies(row) else size * row
                )
            )
            for term in terms
        ]
        terms = [part for term in terms for part in Add.make_args(term) if part != 0]
        sums.moving = ()
        steps_taken, codes = summed(
            script,
            problem,
            [sums.polished(term, again=True) for term in terms],
            lambda term: widened(term, lambda name: 0 if name in (*us, *vs) else sums.degree(name)),
        )
        bend = script.identifier("bend")
        lines.append(script.function(bend, [*us, *vs], [*steps_taken, f"return {as_tuple(codes) or '()'}"]))
    batch = script.identifier("batch")
    arguments = [
        batch,
        bend,
        *(f"[{', '.join(map(script.code, items))}]" for items in (units, flags)),
        *[searched] * bool(searched),
    ]
    return [*lines, f"outcome.set_spread(lambda {batch}: {script.use(covariance_from)}({', '.join(arguments)}))"]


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
