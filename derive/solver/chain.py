"""Maximise over one scalar parameter at a time, and substitute it back. A chain of global maxima is global."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sympy import Add, Expr, Mul, Symbol, log, true

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import slack
from derive.algebra.rational import TooLarge, cancel, distribute, simplest, size
from derive.algebra.totals import holds, separate, split_totals, total
from derive.errors import NoEstimate
from derive.expressions import CONST, Greatest, Hat, Least, Mean, Median, Total
from derive.phrases import say
from derive.solution import Case, Chain, Line, Maximiser, Problem, Solution, Step
from derive.solver.angles import align_phase
from derive.solver.iteration import iterate
from derive.solver.kinks import split_at_kink, take_median
from derive.solver.opening import opening_steps
from derive.solver.region import is_inequality
from derive.solver.roots import climb_to_edge, solve_for_root, stay_level
from derive.solver.section import Maximum, Section, Stage, section_of
from derive.solver.shapes import as_means, length, polish, times, without_constants

STRATEGIES = (stay_level, climb_to_edge, solve_for_root, take_median, split_at_kink, align_phase)

# Limits on work, not on time, so that a model gets the same answer on every machine.
MOST_ATTEMPTS = 60
LARGEST_OBJECTIVE = 400


@dataclass(frozen=True)
class Link:
    section: Section
    maximum: Maximum

    @property
    def settled(self) -> bool:
        """Whether the maximiser is the same for all values of the other parameters."""
        parts = (part for case in self.maximum.cases for part in (case.when, case.value) if part is not None)
        return not any(holds(part, self.section.others) for part in parts)


def maximise(problem: Problem) -> Solution:
    start = Stage(problem, problem.objective, problem.parameters, problem.constraints, Facts.of(problem))
    links, last = _Search(size(problem.objective)).best(start)
    for link in links:
        if link.maximum.formula is None:
            case = link.maximum.cases[0]
            raise NoEstimate(say(f"never.{case.kind}", parameter=link.section.parameter, end=case.value))
    iteration, feasible, last_steps = iterate(last) if last.parameters else (None, (), ())
    formulas = _substituted(links, last)
    checks = [gap for link in links for gap in link.section.feasible if not holds(gap, link.section.others)]
    checks = [check.xreplace(formulas) for check in (*checks, *feasible)]
    before, after = (
        tuple(Maximiser(link.section.parameter, _total(link.maximum)) for link in links if link.settled == settled)
        for settled in (True, False)
    )
    conditions = (condition.xreplace(formulas) for link in links for condition in link.maximum.conditions)
    return Solution(
        problem,
        Chain(before, iteration, after[::-1], tuple(checks)),
        {name.name: formulas[name] for name in problem.parameters},
        tuple(condition for condition in dict.fromkeys([*checks, *conditions]) if condition is not true),
        (*opening_steps(problem), *_link_steps(links, last), *last_steps, *_closing(links, formulas)),
    )


def _total(maximum: Maximum) -> tuple[Case, ...]:
    """The last case is whatever the others leave."""
    return (*maximum.cases[:-1], replace(maximum.cases[-1], when=true))


class _Search:
    """The order of parameters that leaves the fewest to iterate."""

    def __init__(self, first_size: int) -> None:
        self.attempts, self.first_size = MOST_ATTEMPTS, first_size

    def best(self, stage: Stage) -> tuple[list[Link], Stage]:
        dependent = []
        for link in self._links(stage):
            if link.maximum.formula is None:
                return [link], replace(stage, parameters=())
            if link.settled:
                return self._through(link) or ([], stage)
            dependent.append(link)
        best: tuple[list[Link], Stage] = ([], stage)
        for link in sorted(filter(_substitutes, dependent), key=lambda link: not _is_location(link.section)):
            found = self._through(link)
            # A profile that is far longer than the objective is no help to an iteration.
            if found and (not found[1].parameters or size(found[1].objective) <= 2 * self.first_size + 20):
                best = min(best, found, key=lambda option: len(option[1].parameters))
            if not best[1].parameters:
                break
        return best

    def _links(self, stage: Stage) -> Iterator[Link]:
        for name in stage.parameters if size(stage.objective) <= LARGEST_OBJECTIVE else ():
            self.attempts -= 1
            try:
                section = section_of(stage, name) if self.attempts >= 0 else None
                maximum = section and next(filter(None, (strategy(section) for strategy in STRATEGIES)), None)
            except TooLarge:
                continue
            if section and maximum:
                yield Link(section, maximum)

    def _through(self, link: Link) -> tuple[list[Link], Stage] | None:
        try:
            links, last = self.best(_next_stage(link))
        except TooLarge:
            return None
        return [link, *links], last


def _is_location(section: Section) -> bool:
    """Whether the objective is a polynomial in the parameter, inside its sums and out."""
    opened = section.objective.replace(Total, lambda term, _: term)
    return bool(opened.is_polynomial(section.parameter))


def _substitutes(link: Link) -> bool:
    """Whether one formula serves for all values of the other parameters, so that it can be put in their objective."""
    maximum, others, facts = link.maximum, link.section.others, link.section.stage.facts
    moving = [condition for condition in maximum.conditions if holds(condition, others)]
    weakly_true = all(is_inequality(condition) and facts.is_nonnegative(slack(condition)[0]) for condition in moving)
    ordered = any(holds(node, others) for node in maximum.formula.atoms(Least, Greatest, Median))
    one_formula = sum(case.kind == "stationary" for case in maximum.cases) <= 1
    return maximum.continuous and weakly_true and one_formula and not ordered


def _next_stage(link: Link) -> Stage:
    section, maximum, stage = link.section, link.maximum, link.section.stage
    others = tuple(section.others)
    constraints = (*section.left, *(gap for gap in section.feasible if holds(gap, others)))
    facts, objective = stage.facts.assuming(*maximum.conditions, *constraints), stage.objective
    if not link.settled:
        constraints = tuple(relation.xreplace({section.parameter: maximum.formula}) for relation in constraints)
        objective = _profiled(section, maximum, facts)
    settled = (*stage.settled, section.parameter) if link.settled else stage.settled
    return Stage(stage.problem, without_constants(objective, others), others, constraints, facts, settled)


def _profiled(section: Section, maximum: Maximum, facts: Facts) -> Expr:
    """The objective with the formula in place of the parameter. Sums of squares are kept whole."""
    name, objective = section.parameter, section.stage.objective
    if not _is_location(section):
        objective = split_totals(objective, [name])
        objective = as_means(objective, [node.term for node in maximum.formula.atoms(Mean)])
    terms = []
    for term in Add.make_args(objective):
        term = facts.tidy(term.xreplace({name: maximum.formula}))
        fresh = {node: node.args[0] for node in term.atoms(log) - objective.atoms(log)}
        term = term.xreplace({node: log_of(cancel(of) if of.is_Add else of, facts) for node, of in fresh.items()})
        moved = [node for node in term.atoms(Total) if holds(node, section.others)]
        term = term.xreplace({node: total(_regrouped(node.term, section.others), node.size) for node in moved})
        terms.append(distribute(term) if term.has(log) else simplest(term))
    return Add(*terms)


def _regrouped(term: Expr, parameters: list[Symbol]) -> Expr:
    """(yᵢ − ȳ + b x̄ − b xᵢ)² as (yᵢ − ȳ − b(xᵢ − x̄))²."""

    def regrouped(bracket: Expr) -> Expr:
        return Add(*(times(statistic, weight) for statistic, weight in separate(bracket, parameters).items()))

    squares = (factor.base for factor in Mul.make_args(term) if factor.is_Pow and factor.base.is_Add)
    return term.xreplace({bracket: min(bracket, regrouped(bracket), key=length) for bracket in squares})


def _substituted(links: list[Link], last: Stage) -> dict[Symbol, Expr]:
    """Each formula with the parameters in it replaced by their own formulas."""
    formulas: dict[Symbol, Expr] = {name: Hat(name) for name in last.parameters}
    for link in [*(link for link in links if link.settled), *(link for link in links[::-1] if not link.settled)]:
        formula = link.maximum.formula
        whole = formula.xreplace(formulas)
        short = size(whole) < 30 and whole != formula and not whole.has(Hat)
        formulas[link.section.parameter] = min(whole, polish(whole, last.facts), key=length) if short else whole
    return formulas


def _link_steps(links: list[Link], last: Stage) -> Iterator[Step]:
    for link, stage in zip(links, [*(link.section.stage for link in links[1:]), last], strict=False):
        yield from link.maximum.steps
        unit, rest = link.section.unit, tuple(stage.problem.units[name] for name in stage.parameters)
        values = {"parameter": unit, "estimate": stage.shown(unit), "rest": rest}
        if rest and link.settled:
            yield Step(link.maximum.steps[-1].section, "chain.settled", (), values)
        elif rest:
            yield Step(
                "profile", "chain.profile", (Line(stage.quantity, stage.shown(stage.objective) + CONST),), values
            )


def _closing(links: list[Link], formulas: dict[Symbol, Expr]) -> list[Step]:
    hats = {name: Hat(name) for name in formulas}
    dependent = [(link.section, link.maximum.formula) for link in links[::-1] if not link.settled]
    lines = tuple(
        Line(section.unit.xreplace(hats), section.unit.xreplace({section.parameter: formula}).xreplace(hats))
        for section, formula in dependent
    )
    if len(links) < len(formulas):
        return [Step("joint", "chain.afterwards", lines)] if lines else []
    return [Step("joint", "chain.back" if lines else "chain.global", lines)] if len(links) > 1 else []
