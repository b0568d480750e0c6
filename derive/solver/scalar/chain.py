"""Maximise over one scalar parameter at a time, and substitute it back. A chain of global maxima is global."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Expr, Max, Min, Piecewise, Symbol, true

from derive.algebra.facts import MOST_WORK, Facts
from derive.algebra.rational import TooLarge, size
from derive.algebra.shapes import length, polish
from derive.algebra.totals import depends_on
from derive.errors import NoEstimate
from derive.expressions import CONST, Hat, Statistic
from derive.phrases import say
from derive.solution import Check, Formula, Line, Problem, Solution, Step
from derive.solver.scalar.angles import align_phase
from derive.solver.scalar.integers import compare_neighbours
from derive.solver.scalar.iteration import leave_to_search
from derive.solver.scalar.kinks import split_at_kink, take_median
from derive.solver.scalar.profile import Link, next_stage
from derive.solver.scalar.roots import rise_to_edge, solve_for_root, stay_level
from derive.solver.scalar.section import Stage, section_of

STRATEGIES = (stay_level, rise_to_edge, solve_for_root, take_median, split_at_kink, align_phase, compare_neighbours)

LARGEST_OBJECTIVE = 250
LONGEST_POLISHED = 40

Route = tuple[tuple[Link, ...], Stage]


def solve_chain(problem: Problem) -> Solution:
    start = Stage(problem, problem.objective, problem.parameters, problem.constraints, Facts.of(problem))
    links, last = _Ordering(size(problem.objective)).best((), start)
    searches, feasible, last_steps = leave_to_search(last) if last.parameters else ((), (), ())
    by_name = {link.parameter: link for link in links}
    before = [by_name[name] for name in last.settled]
    after = [link for link in links[::-1] if link.parameter not in last.settled]
    formulas = _substituted([*before, *after], last)
    gaps = (gap for link in links for gap in link.section.feasible if not depends_on(gap, link.section.others))
    checks = tuple(check.xreplace(formulas) for check in (*gaps, *feasible))
    conditions = (condition.xreplace(formulas) for link in links for condition in link.maximum.conditions)
    return Solution(
        problem,
        (*map(Check, checks), *map(_formula, before), *searches, *map(_formula, after)),
        {name.name: formulas[name] for name in problem.parameters},
        tuple(condition for condition in dict.fromkeys([*checks, *conditions]) if condition is not true),
        (*_link_steps(links, last), *last_steps, *_closing(links, after, last)),
    )


def _formula(link: Link) -> Formula:
    """The last case is whatever the others leave."""
    *cases, otherwise = link.maximum.cases
    return Formula(link.parameter, (*cases, replace(otherwise, when=true, stated=otherwise.when)))


class _Ordering:
    """The order of parameters that leaves the fewest to iterate."""

    def __init__(self, first_size: int) -> None:
        self.first_size = first_size
        self.seen: set[tuple[Symbol, ...]] = set()

    def best(self, links: tuple[Link, ...], stage: Stage) -> Route:
        dependent = []
        for link in self._links(stage):
            if not link.needs:
                return self._through(links, link) or (links, stage)
            dependent.append(link)
        best = links, stage
        for link in sorted((link for link in dependent if link.substitutes), key=lambda link: not link.is_location):
            found = self._through(links, link)
            # A profile that is far longer than the objective is no help to an iteration.
            if found and size(found[1].objective) <= 2 * self.first_size + 20 and not _needs_two_passes(found[1]):
                best = min(best, found, key=lambda route: len(route[1].parameters))
            if not best[1].parameters:
                break
        return best

    def _links(self, stage: Stage) -> Iterator[Link]:
        cost = size(stage.objective)
        switches = stage.objective.atoms(Min, Max, Piecewise)
        smooth = [name for name in stage.parameters if not any(depends_on(node, [name]) for node in switches)]
        smooth = [name for name in smooth if not stage.problem.domains[name].outcomes]
        for name in smooth if cost <= LARGEST_OBJECTIVE else ():
            stage.facts.work["attempts"] += 3 * cost
            try:
                section = section_of(stage, name) if stage.facts.work.total() <= MOST_WORK / 2 else None
                maximum = section and next(filter(None, (strategy(section) for strategy in STRATEGIES)), None)
            except TooLarge:
                continue
            if maximum and maximum.formula is None:
                raise NoEstimate(say(f"never.{maximum.cases[0].kind}", parameter=name, end=maximum.cases[0].value))
            if section and maximum:
                yield Link(section, maximum)

    def _through(self, links: tuple[Link, ...], link: Link) -> Route | None:
        """The profile is the same whatever the order in which its parameters went, so each is tried once."""
        if link.needs and (rest := tuple(link.section.others)) in self.seen:
            return None
        self.seen.add(rest if link.needs else ())
        try:
            return self.best((*links, link), next_stage(link, links))
        except TooLarge:
            return None


def _needs_two_passes(stage: Stage) -> bool:
    """Whether a sum that moves with the parameters sits inside another."""
    inner = (part for node in stage.objective.atoms(Statistic) for part in node.term.atoms(Statistic))
    return any(depends_on(part, stage.parameters) for part in inner)


def _substituted(links: list[Link], last: Stage) -> dict[Symbol, Expr]:
    """Each formula with the parameters in it replaced by their own formulas."""
    formulas: dict[Symbol, Expr] = {name: Hat(name) for name in last.parameters}
    for link in links:
        assert link.maximum.formula is not None
        whole = link.maximum.formula.xreplace(formulas)
        short = size(whole) <= LONGEST_POLISHED and whole != link.maximum.formula and not whole.has(Hat)
        simpler = polish(whole, last.facts) if short else whole
        formulas[link.parameter] = simpler if 3 * length(simpler) <= 2 * length(whole) else whole
    return formulas


def _link_steps(links: tuple[Link, ...], last: Stage) -> Iterator[Step]:
    for link, stage in zip(links, [*(link.section.stage for link in links[1:]), last], strict=False):
        yield from link.maximum.steps
        rest = tuple(stage.problem.units[name] for name in stage.parameters)
        unit = link.section.unit
        values = {"heading": unit, "parameter": unit, "estimate": stage.shown(unit), "rest": rest}
        if link.needs:
            profile = Line(stage.quantity, stage.shown(stage.objective) + CONST)
            yield Step("for", "chain.profile", (profile,), values)
            continue
        freed = stage.settled[len(link.section.stage.settled) + 1 :]
        if lines := tuple(_answer(each, stage) for name in freed for each in links if each.parameter == name):
            yield Step("for", "chain.back", lines, values)
        if rest:
            yield Step("for", "chain.settled", (), values, routine=True)


def _answer(link: Link, stage: Stage) -> Line:
    unit = link.section.unit
    sides = unit, unit.xreplace({link.parameter: link.maximum.formula})
    return Line(*(stage.shown(side, *stage.parameters) for side in sides))


def _closing(links: tuple[Link, ...], after: list[Link], last: Stage) -> list[Step]:
    if after:
        return [Step("joint", "chain.afterwards", tuple(_answer(link, last) for link in after))]
    return [Step("joint", "chain.global")] if len(links) > 1 and not last.parameters else []
