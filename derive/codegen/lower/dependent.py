"""Searches over a change point, and over a likelihood whose random effects are integrated out."""

from dataclasses import replace

from sympy import And, Basic, Symbol, ordered

from derive.codegen.lower.functions import solver_function, summariser
from derive.codegen.lower.loglik import log_prior_function
from derive.codegen.lower.scope import Lowering, by_name
from derive.codegen.lower.terms import BodyWriter, objective_code
from derive.codegen.passes.polish import without_zero_logs
from derive.codegen.passes.sharing import stable
from derive.codegen.program import OUTCOME, Call, Code, Field, Item, Lambda, Let, call
from derive.expressions import Column, Mean, Statistic
from derive.runtime.by_label import label_sizes
from derive.runtime.data.clusters import Clusters, group_means, group_totals
from derive.runtime.observations import Observations
from derive.runtime.optimize import marginal, terms
from derive.runtime.optimize.effects import by_code, integrated_loglik, maximise_marginal
from derive.runtime.optimize.fitting import log_likelihood, maximise_arrays
from derive.runtime.splits import Splits, maximise_split
from derive.solution import Change, MarginalTerm, Objective, Search


def split_maximum(lowering: Lowering, change: Change) -> Call:
    scope, problem, (first,) = lowering.scope, change.sides.problem, lowering.first.values()
    inner = scope.nested(problem, is_bare=False)
    sides = Lowering(inner, change.sides)
    scope.lower(sides)
    inner.add(Let(Field(OUTCOME, "log_prior"), log_prior_function(sides)))
    solver, rows = solver_function(sides, "solve_sides"), [each.rows for each in inner.first.values()]
    found = [summariser(inner, solver, each) for each in rows]
    is_batched = inner.is_batched and not any(name.is_Matrix for name in problem.model.constants)
    summarise = [scope.define(each) for each in found if each and is_batched and all(found)]
    solve = Lambda(tuple(rows), call(scope.define(solver), *rows, *problem.model.constants))
    domain, position = lowering.problem.domains[change.parameter], Lambda(first.columns, change.position)
    is_climbable = is_batched and problem.has_discrete_data
    ends = domain.lower, domain.upper
    splits = call(Splits, change.parameter.name, first.rows, position, ends, solve, summarise, is_climbable)
    return call(maximise_split, OUTCOME, splits)


def marginal_maximum(lowering: Lowering, objective: Objective, term: MarginalTerm, options: Code) -> Code:
    """It also leaves the effects' posterior means to be worked out on request."""
    scope = lowering.scope
    if term.nodes:
        code, effects, groups = _by_quadrature(lowering, objective, term)
        found = scope.let("found", call(maximise_marginal, OUTCOME, code, options))
        maximum, means = Item(found, 0), call(by_code, [*term.effects], call(Item(found, 1), effects), *groups)
    else:
        code, effects = _in_closed_form(lowering, objective, term)
        maximum = scope.let("maximum", call(maximise_arrays, OUTCOME, code, options, False))
        estimates = (Item(Field(maximum, "estimates"), name.name) for name in objective.parameters)
        means = call(scope.let("posterior_means", effects), *estimates)
    if not scope.is_bare:
        scope.add(Let(Field(OUTCOME, "effects"), Lambda((), means)))
    return maximum


def marginal_loglik(lowering: Lowering) -> Call:
    """In the parameters, with no search."""
    objective = replace(lowering.solution.updates(Search)[0].objective, priors=())
    term = objective.likelihood[0]
    assert isinstance(term, MarginalTerm)
    code = (_by_quadrature if term.nodes else _in_closed_form)(lowering, objective, term)[0]
    return call(integrated_loglik if term.nodes else log_likelihood, code, by_name(objective.parameters))


def _place_of_codes(lowering: Lowering, term: MarginalTerm) -> int | None:
    columns, codes = lowering.first[term.size].columns, lowering.scope.labels.codes
    lowering.scope.labels.require_codes(columns)
    return None if term.label is None else columns.index(codes[term.label])


def _in_closed_form(lowering: Lowering, objective: Objective, term: MarginalTerm) -> tuple[Call, Lambda]:
    """The objective, and the effects' posterior means as a function of the parameters."""
    statistics = _GroupStatistics(lowering, term)
    arrays = {column: statistics.of(statistic) for column, statistic in term.term.columns.items()}
    body = BodyWriter(lowering, objective, term.term, tuple(arrays)).body(term.term.body, has_constant=True)
    rows = call(Observations, {column.name: array for column, array in arrays.items()})
    code = objective_code(lowering, objective, likelihood=[call(terms.Term, rows, body)])
    means = {name: mean.xreplace(arrays) for name, mean in term.effects.items()}
    return code, Lambda(objective.parameters, means)


class _GroupStatistics:
    """The array over the groups for each statistic. One inside another is worked out first."""

    def __init__(self, lowering: Lowering, term: MarginalTerm) -> None:
        self.scope, self.facts, first = lowering.scope, lowering.facts, lowering.first[term.size]
        self.columns, self.rows, (self.count,) = first.columns, first.rows, term.term.axes
        self.place = _place_of_codes(lowering, term)
        self.sizes = self.scope.let("sizes", call(label_sizes, self.rows, self.place, self.count))
        self.found: dict[Basic, Symbol] = {term.size: self.sizes}

    def of(self, statistic: Basic) -> Symbol:
        if statistic not in self.found:
            inner = {node: self.of(node) for node in ordered(statistic.term.atoms(Statistic))}
            names = {node: Column(f"group mean {place}") for place, node in enumerate(inner)}
            value = stable(without_zero_logs(statistic.term.xreplace(names), self.facts), self.facts)
            function, extent = (group_means, self.sizes) if isinstance(statistic, Mean) else (group_totals, self.count)
            term = Lambda((*self.columns, *names.values()), value)
            found = call(function, self.rows, self.place, extent, term, *inner.values())
            self.found[statistic] = self.scope.let("statistic", found)
        return self.found[statistic]


def _by_quadrature(lowering: Lowering, objective: Objective, term: MarginalTerm) -> tuple[Call, Lambda, tuple]:
    """The objective, the effects as a function of the body's arguments, and the groups' codes and number."""
    scope, first, row = lowering.scope, lowering.first[term.size], term.term
    writer = BodyWriter(lowering, objective, row, (*first.columns, *term.nodes), term.nodes)
    body = writer.body(row.body, And(*row.support), has_constant=True)
    rows = scope.let("clusters", call(Field(Clusters, "of"), first.rows, _place_of_codes(lowering, term)))
    own = call(marginal.MarginalTerm, rows, body, len(term.effects), term.is_gaussian)
    effects = Lambda((*writer.columns, *writer.variables), tuple(term.effects.values()))
    count = Field(first.rows, "count") if term.label is None else lowering.problem.model.label_counts[term.label]
    return objective_code(lowering, objective, likelihood=[own]), effects, (Field(rows, "codes"), count)
