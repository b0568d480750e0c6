"""The log-likelihood and the log-prior as functions of the parameters. They are worked out only on request."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from math import inf

from sympy import (
    Add,
    And,
    Basic,
    Expr,
    Ge,
    Gt,
    Le,
    Lt,
    MatrixSymbol,
    Piecewise,
    S,
    Symbol,
    Tuple,
    default_sort_key,
    loggamma,
    nan,
)
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.logs import as_loggamma
from derive.algebra.monotone import isolate
from derive.algebra.totals import split_factors
from derive.codegen.lower.functions import function_of
from derive.codegen.lower.guards import whole_arrays
from derive.codegen.lower.scope import Lowering
from derive.codegen.passes.centring import as_exponentials
from derive.codegen.passes.gathering import through_zero, with_stirling
from derive.codegen.passes.polish import TimesLog, without_zero_logs
from derive.codegen.passes.sharing import kernel, shared
from derive.codegen.passes.smoothing import wall
from derive.codegen.passes.stable import stabilise
from derive.codegen.passes.statistics import Sums
from derive.codegen.program import WEIGHTS, Code, Define, Let, Reduce, Statement, call
from derive.expressions import Across, Greatest, Least, Statistic, Total, row_columns, varies
from derive.model import Censored
from derive.runtime.matrices import at_each_point, normalised
from derive.runtime.observations import total
from derive.runtime.totals import within_range
from derive.solution import Problem

MOST_ROWS_COPIED = 1 << 20  # only for intervals and plots, which can tell if the caller's array has changed


def whole_loglik(problem: Problem) -> Expr:
    return Add(*(Total(density, size) for size, density in problem.log_densities.items()))


def function_with_totals(
    lowering: Lowering,
    hint: str,
    parameters: Sequence[Basic],
    results: Sequence[Basic],
    finish: Callable[[Basic], Basic] = S,
    most_copied: float = inf,
) -> Define:
    """A function that gives a tuple of results, for which it takes over the rows any totals that are still in them."""
    names, body, totals = lowering.names, list[Statement](), dict[Basic, Symbol]()
    for size, each in lowering.first.items():
        found = {node for result in results for node in result.atoms(Total) if node.size == size}
        if own := {node: names.fresh("row_sum") for node in sorted(found, key=default_sort_key)}:
            lowering.scope.labels.require_codes(Tuple(*own).free_symbols)
            lowering.scope.keep(each.rows, most_copied)
            sums = {name: call(total, node.term, WEIGHTS) for node, name in own.items()}
            body.append(Reduce(each.rows, each.columns, *shared(sums, lowering.facts, names), "row_sums"))
            totals |= own
    steps, result = shared(tuple(finish(each.xreplace(totals)) for each in results), lowering.facts, names)
    return Define(names.fresh(hint), tuple(parameters), (*body, *steps), result)


def scalar_loglik(lowering: Lowering) -> tuple[Code, Code]:
    """Its terms at the estimates, and its value anywhere."""
    problem, sums, facts, scope = lowering.whole, lowering.sums, lowering.facts, lowering.scope
    sums.moving = problem.parameters
    loglik = peak = sums.centred(whole_loglik(problem))
    if loglik.has(Statistic):  # the rows are needed, and each is most accurate taken whole
        loglik = Add(*(Total(computable_row(row, problem, facts), size) for size, row in problem.log_densities.items()))
    if peak.xreplace(sums.later).has(Statistic):  # the sums that the fit took are not enough
        peak = loglik
    allowed, unless = ranges(problem, sums)
    sums.moving = ()
    peak, loglik = (
        without_zero_logs(sums.polished(each, again=True), facts) for each in (sums.at_estimates(peak), loglik)
    )
    at_peak = function_with_totals(lowering, "peak", [], Add.make_args(peak))
    anywhere = function_with_totals(
        lowering, "loglik", problem.parameters, [loglik + unless, allowed], S, MOST_ROWS_COPIED
    )
    anywhere = replace(anywhere, result=call(within_range, *anywhere.result))
    return call(scope.define(at_peak)), call(scope.define(anywhere), *problem.parameters)


def computable_row(row: Expr, problem: Problem, facts: Facts) -> Expr:
    """In the search's forms, where it would be 0/0 at a tail's shape of 0, or would cancel at large shapes.

    What a row does not count, as a censored one does not its density, may be infinite there.
    """
    names = [name for name in (*problem.parameters, *problem.model.constants) if not name.is_Matrix]
    if signed := [name for name in names if row.has(1 / name) and 0 in facts.signs(name)]:
        row = through_zero(stabilise(as_exponentials(row, facts), facts), signed, facts)
    gammas = [node for node in as_loggamma(row).atoms(loggamma) if node.has(*problem.parameters)]
    gaps = [one.args[0] - other.args[0] for one, other in combinations(gammas, 2)]
    if any(varies(gap) or gap.is_number for gap in gaps):
        row = with_stirling(as_loggamma(row), problem.parameters, facts)
    events = [each.law.event for each in problem.model.observations if isinstance(each.law, Censored)]
    counted: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for term in Add.make_args(row):
        weight, rest = split_factors(term, lambda factor: factor in events or 1 - factor in events)
        counted[weight] += rest
    parts = {weight: without_zero_logs(rest, facts) for weight, rest in counted.items()}
    return Add(*(part if weight == 1 else TimesLog(weight, part) for weight, part in parts.items()))


def array_function(lowering: Lowering, hint: str, expression: Expr, steps: Sequence[Let] = ()) -> Code:
    """A log-density in the parameters, which may have leading axes. It is −∞ outside their ranges."""
    problem, facts = lowering.whole, lowering.facts
    expression = as_loggamma(lowering.arrays.restated(expression))
    expression = expression.replace(Across, lambda term, *rest: Across(without_zero_logs(term, facts), *rest))
    joint = And(*(each for each in problem.constraints if not varies(each) and not each.has(MatrixSymbol)))
    function = function_with_totals(lowering, hint, problem.parameters, [expression + wall(joint)], S, MOST_ROWS_COPIED)
    on_simplex = (Let(name, call(normalised, name)) for name in problem.parameters if name in problem.model.simplexes)
    return at_any_points(
        lowering, replace(function, body=(*on_simplex, *steps, *function.body), result=function.result[0])
    )


def at_any_points(lowering: Lowering, function: Define) -> Code:
    """The call of a function that takes one value of each parameter, and knows nothing of their ranges."""
    blocks = [lowering.whole.block(name) for name in function.parameters]
    ranges = [(len(each.axes), whole_arrays(each.domain.lower), whole_arrays(each.domain.upper)) for each in blocks]
    return call(call(at_each_point, lowering.scope.define(function), ranges), *function.parameters)


def log_prior_function(lowering: Lowering) -> Code:
    problem = lowering.problem
    if any(name.is_Matrix for name in problem.parameters):
        return function_of(problem.parameters, array_function(lowering, "log_prior", problem.log_prior))
    log_prior = without_zero_logs(problem.log_prior, lowering.facts)
    if log_prior.has(Total):  # as a regression's Jeffreys prior does
        results = [stabilise(log_prior, lowering.facts)]
        function = function_with_totals(lowering, "log_prior", problem.parameters, results, S, MOST_ROWS_COPIED)
        return lowering.scope.define(replace(function, result=function.result[0]))
    return lowering.scope.define(kernel("log_prior", problem.parameters, log_prior, lowering.facts, lowering.names))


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
