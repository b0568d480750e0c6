"""The last strategy: state the equations that remain, and leave them to a numeric search."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations_with_replacement

from sympy import Abs, Expr, Max, Min, Piecewise, Pow, S, Symbol, fraction, powsimp, together
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.monotone import Bound, linear_in, slack
from derive.algebra.rational import TooLarge, distribute, simplest, size
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on, total
from derive.domains import Domain
from derive.expressions import DerivativeOf, Ordered, Product, Quantity, Statistic, Total, varies
from derive.solution import Block, Line, Objective, Problem, Search, Step, Term
from derive.solver.pose.region import at_least_zero, end_of, implies, is_inequality, tightened, with_end
from derive.solver.scalar.concavity import why_unimodal
from derive.solver.scalar.ends import end_steps
from derive.solver.scalar.integers import neighbour_ratio
from derive.solver.scalar.section import Stage, bound_on

LARGEST_WRITTEN_OUT = 600
LONGEST_SHOWN = 45


def leave_to_search(stage: Stage) -> tuple[tuple[Search], tuple[Boolean, ...], tuple[Step, ...]]:
    """The search, the conditions without which it has nowhere to look, and its steps."""
    plain = Facts(stage.problem.domains, stage.problem.checks)
    domains, constraints = _boxed(stage, plain)
    gaps = (
        at_least_zero(domain.upper - domain.lower, domain.lower_closed and domain.upper_closed)
        for domain in domains.values()
        if not domain.lower.is_infinite and not domain.upper.is_infinite
    )
    proof = why_unimodal(stage)
    blocks = tuple(Block(name, domain=domain) for name, domain in domains.items())
    search = Search(Objective(blocks, (Term((), stage.objective, support=constraints),)), unimodal=proof is not None)
    steps = tuple(_steps(stage))
    if proof:
        values = {"parameters": tuple(stage.problem.units[name] for name in stage.parameters), **proof[1]}
        steps += (Step("unique", f"unimodal.{proof[0]}", (), values),)
    steps += end_steps(stage, is_unimodal=proof is not None)
    return (search,), tuple(gap for gap in gaps if not plain.decide(gap)), steps


def _boxed(stage: Stage, facts: Facts) -> tuple[dict[Symbol, Domain], tuple[Boolean, ...]]:
    """Move each constraint on a single parameter into its domain."""
    domains, left = {name: stage.problem.domains[name] for name in stage.parameters}, []
    for relation in stage.constraints:
        names = [name for name in stage.parameters if depends_on(relation, [name])]
        bound = bound_on(names[0], relation, stage.problem, facts) if len(names) == 1 else None
        end = bound and _tightened(end_of(domains[names[0]], bound.side), bound, facts)
        if end is None:
            left.append(relation)
        else:
            end = end if end is bound else replace(end, value=facts.tidy(end.value))
            domains[names[0]] = with_end(domains[names[0]], end)
    return domains, tuple(left)


def _tightened(present: Bound, bound: Bound, facts: Facts) -> Bound | None:
    """θ ≥ max xᵢ stands for θ > 0 too. Where every xᵢ is 0 the objective is infinite there, and the search says so."""
    is_met_first = bound.value.has(Statistic) and implies(bound, replace(present, closed=True), facts)
    return bound if is_met_first else tightened(present, bound, facts)


def _steps(stage: Stage) -> Iterator[Step]:
    problem = stage.problem
    units = tuple(problem.units[name] for name in stage.parameters if not problem.domains[name].discrete)
    for name in stage.parameters:
        if listed := problem.domains[name].outcomes:
            yield Step("extreme", "iterate.listed", (), {"parameter": name, "values": listed})
        elif problem.domains[name].integer:
            ratio = _neighbours(stage, name)
            yield Step("extreme", "iterate.neighbours" if ratio else "iterate.integer", ratio, {"parameter": name})
    if any(depends_on(node, stage.parameters) for node in stage.objective.atoms(Abs, Min, Max)):
        yield Step("iteration", "iterate.corners", (), {"parameters": units})
    elif size(stage.objective) * len(units) * (1 + stage.objective.count(Piecewise)) > LARGEST_WRITTEN_OUT:
        yield Step("iteration", "iterate.unwritten", (), {"parameters": units})
    elif units:
        yield from _newton(stage, units)


def _newton(stage: Stage, units: tuple[Expr, ...]) -> Iterator[Step]:
    quantity, values = stage.quantity, {"parameters": units}
    scores = {unit: stage.derivative(stage.objective, unit) for unit in units}
    lines = tuple(Line(DerivativeOf(quantity, unit), stage.shown(score)) for unit, score in scores.items())
    yield Step("iteration", "iterate.score", lines, values)
    if walls := tuple(each for each in stage.constraints if _has_density_on(each, stage.problem)):
        yield Step("iteration", "iterate.walls", (), {"conditions": tuple(map(stage.shown, walls))})
        return
    if len(units) == 1:
        (unit,) = units
        yield Step("iteration", "iterate.equation", (Line(stage.shown(scores[unit], *stage.parameters), S.Zero),))
        update = unit - Ordered(1 / DerivativeOf(quantity, unit, unit), DerivativeOf(quantity, unit))
        yield Step("iteration", "iterate.newton", (Line(unit, update, "←"),))
    else:
        short = sum(map(length, scores.values())) <= 2 * LONGEST_SHOWN
        zeros = tuple(Line(stage.shown(score, *stage.parameters), S.Zero) for score in scores.values())
        yield Step("iteration", "iterate.equations" if short else "iterate.long", zeros if short else ())
        yield Step("iteration", "iterate.system", (), values)
    if sum(map(length, scores.values())) <= LONGEST_SHOWN:
        pairs = combinations_with_replacement(units, 2)
        second = {pair: _combined(stage.derivative(scores[pair[0]], pair[1])) for pair in pairs}
        lines = tuple(Line(DerivativeOf(quantity, *pair), stage.shown(value)) for pair, value in second.items())
        if sum(map(length, second.values())) <= LONGEST_SHOWN:
            yield Step("iteration", "iterate.curvature" + "s" * (len(units) > 1), lines, routine=True)


def _has_density_on(constraint: Boolean, problem: Problem) -> bool:
    """Whether it is an end of the support at which the density is neither 0 nor infinite, so that it may bind."""
    for sample in problem.model.samples if is_inequality(constraint) else ():
        for subject in (each.subject for each in sample.statements if constraint.has(each.subject)):
            if line := linear_in(slack(constraint)[0], subject):
                at_end = problem.densities[sample.size].xreplace({subject: -line[1] / line[0]})
                at_end = at_end.replace(lambda node: node.is_Add, simplest)
                has_zero_base = any(node.base == 0 for node in at_end.atoms(Pow))
                return at_end != 0 and not has_zero_base and not at_end.has(S.NaN, S.ComplexInfinity)
    return False


def _combined(derivative: Expr) -> Expr:
    """The quotient rule leaves two fractions inside a sum, which may be shorter as one."""

    def shortest(node: Total) -> Expr:
        top, bottom = fraction(together(node.term))
        forms = (total(powsimp(each / bottom), node.size, whole=True) for each in (top, distribute(top)))
        return min(node, *forms, key=length)

    with suppress(TooLarge):
        return derivative.xreplace({node: shortest(node) for node in derivative.atoms(Total) if node.term.is_Add})
    return derivative


def _neighbours(stage: Stage, name: Symbol) -> tuple[Line, ...]:
    """L(k)/L(k − 1)."""
    problem, ratio = stage.problem, S.One
    for rows, row in problem.log_densities.items():
        if (each := neighbour_ratio(row, name)) is None:
            return ()
        ratio *= Product(each, rows) if varies(each) else each**rows
    now = Quantity("likelihood", *problem.units.values())
    return (Line(now / now.xreplace({name: name - 1}), ratio),)
