"""Random effects are integrated out, group by group: in closed form if a kernel matches, and else by quadrature."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

from sympy import Add, Basic, Expr, S, Symbol, Tuple, exp, log, preorder_traversal, sqrt

from derive.algebra.arrays import hat
from derive.algebra.restating import names_in, restated
from derive.algebra.totals import depends_on, split_totals
from derive.domains import Domain
from derive.errors import ModelError
from derive.expressions import Column, Logistic, Statistic, symbol, varies
from derive.solution import MarginalTerm, Predictor, Problem, Search, Solution, Term
from derive.solver.narration.effects import effect_steps
from derive.solver.pose.effects import Hierarchy, Integrated
from derive.solver.pose.predictors import row_term
from derive.solver.pose.terms import objective_of
from derive.solver.rules.rule import Maximise


def integrate_effects(problem: Problem, _: Maximise) -> Solution | None:
    if not problem.model.effects:
        return None
    hierarchy = Hierarchy(problem.model)
    term = (hierarchy.integrated and _in_statistics(hierarchy, hierarchy.integrated)) or _by_quadrature(
        hierarchy, problem
    )
    constraints = tuple(each for each in problem.constraints if not varies(each))
    search = Search(objective_of(replace(problem, constraints=constraints), [term]))
    estimates = {name.name: hat(name) for name in problem.parameters}
    return Solution(problem, (search,), estimates, (), tuple(effect_steps(hierarchy, problem)))


def _in_statistics(hierarchy: Hierarchy, integrated: Integrated) -> MarginalTerm | None:
    """Each group is one row of statistics, if the parameters come out of its sums."""
    parameters, size = hierarchy.model.parameters, hierarchy.sample.size
    if hierarchy.label is None or any(map(varies, hierarchy.complete.constraints)):
        return None
    if any(name.is_Matrix for name in parameters):
        return None
    whole = split_totals(Tuple(integrated.mean, integrated.log_marginal), parameters)
    statistics = _outermost(whole)
    if any(depends_on(node, parameters) for node in statistics):
        return None
    response = hierarchy.sample.columns[0]
    statistics.sort(key=lambda node: node.term != response)  # the search's first guess is from the first column
    names = {node: Column(f"statistic {place}") for place, node in enumerate([*statistics, size])}
    mean, body = whole.xreplace(names)
    term = Term((hierarchy.count,), body, columns={name: node for node, name in names.items()})
    return MarginalTerm(size, hierarchy.label, term, {hierarchy.effects[0].name: mean})


def _outermost(expression: Basic) -> list[Statistic]:
    found = []
    for node in (walk := preorder_traversal(expression)):
        if isinstance(node, Statistic):
            found.append(node)
            walk.skip()
    return [*dict.fromkeys(found)]


def _by_quadrature(hierarchy: Hierarchy, problem: Problem) -> MarginalTerm:
    """The body is a row's log-density, with its share of that of the nodes."""
    nodes = {effect: Column(f"{effect.name} node") for effect in hierarchy.effects}
    unknowns = {effect: symbol(node.name) for effect, node in nodes.items()}
    values, log_prior = _in_nodes(hierarchy, unknowns)

    # While the predictors are found the nodes count as parameters, or else τ·node would be a coefficient times data.
    widened = replace(problem, model=replace(problem.model, parameters=(*problem.parameters, *unknowns.values())))
    beside = [log_prior, *values.values(), *(each for each in problem.constraints if varies(each))]
    term = row_term(widened, hierarchy.sample.size, hierarchy.row.xreplace(values), beside)
    term = _with_nodes_apart(term, {unknowns[effect]: node for effect, node in nodes.items()})
    (log_prior, *rest), share = term.support, Column("share of the group")
    effects = {effect.name: value for effect, value in zip(values, rest, strict=False)}
    term = replace(term, body=term.body + share * log_prior, support=tuple(rest[len(effects) :]))
    is_gaussian = all(term.body.is_polynomial(node) for node in nodes.values()) and not any(
        term.body.diff(first, second).has(*nodes.values()) for first in nodes.values() for second in nodes.values()
    )
    return MarginalTerm(hierarchy.sample.size, hierarchy.label, term, effects, (share, *nodes.values()), is_gaussian)


def _in_nodes(hierarchy: Hierarchy, nodes: Mapping[Symbol, Symbol]) -> tuple[dict[Basic, Expr], Expr]:
    """Each effect as a function of nodes on the whole line, and the nodes' log-density.

    A Normal effect is its mean plus its spread times a standard node, which still holds where the spread is 0.
    """
    values, log_density = dict[Basic, Expr](), S.Zero
    by_subject = {statement.subject: statement for statement in hierarchy.statements}
    needs = {effect: names_in(statement.law) & {*nodes} - {effect} for effect, statement in by_subject.items()}
    for effect in TopologicalSorter(needs).static_order():
        statement, node = by_subject[effect], nodes[effect]
        if form := hierarchy.normal_form(statement):
            values[effect] = (form[0] + hierarchy.facts.tidy(sqrt(form[1])) * node).xreplace(values)
            log_density -= (node**2 + log(2 * S.Pi)) / 2
        else:
            values[effect], log_slope = _onto(hierarchy.domain(effect), node)
            log_density += hierarchy.log_density(statement).xreplace(values) + log_slope
    return values, log_density


def _onto(domain: Domain, node: Symbol) -> tuple[Expr, Expr]:
    """A map from the line onto a range, and the logarithm of its slope."""
    lower, upper = domain.lower, domain.upper
    if domain.discrete:
        raise ModelError("a latent count is summed out only where the law that is left is a named one")
    if lower.is_infinite and upper.is_infinite:
        return node, S.Zero
    if lower.is_infinite or upper.is_infinite:
        return (lower + exp(node) if upper.is_infinite else upper - exp(node)), node
    return lower + (upper - lower) * Logistic(node), log(upper - lower) + log(Logistic(node)) + log(Logistic(-node))


def _with_nodes_apart(term: Term, nodes: Mapping[Basic, Column]) -> Term:
    """With the nodes as columns, and outside the predictors."""
    changes: dict[Basic, Basic] = {**nodes}
    predictors = []
    for each in term.predictors:
        moved = (design.column * nodes[name] for name, design in each.designs.items() if name in nodes)
        changes[each.name] = Add(each.name, *moved)
        predictors.append(Predictor(each.name, {name: own for name, own in each.designs.items() if name not in nodes}))
    return Term(term.axes, term.body.xreplace(changes), tuple(predictors), restated(term.support, changes))
