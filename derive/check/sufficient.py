"""Judging a proposed sufficient statistic: the minimal one must be a function of it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations_with_replacement

from sympy import Dummy, Tuple, exp

from derive.algebra.evaluate import Point, evaluate
from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.monotone import linear_in, undo
from derive.algebra.numbers import Undefined, mp
from derive.algebra.points import Sampler
from derive.algebra.rational import simplest
from derive.algebra.totals import depends_on
from derive.check.claims.targets import inference_of
from derive.check.findings import Counterexample, Finding, Note
from derive.check.notation.formulas import LoneFormulas
from derive.check.notation.notation import Notation
from derive.check.verdict import Verdict
from derive.errors import ModelError
from derive.expressions import Product, Total
from derive.sampling.statistics import Sampling
from derive.solution import Solution

POOL, SIZES = 24, (2, 3)  # small samples are put together from the rows of one larger sample
DIGITS = 25


def check_statistic(solution: Solution, text: str) -> Verdict:
    reader = LoneFormulas(solution, Notation(solution))
    given = reader.notation.expanded(reader.read(text)[0].sides[-1].value)
    minimal = Tuple(*inference_of(solution).sufficiency.statistics)
    parts = given if isinstance(given, Tuple) else Tuple(given)
    if not minimal or any(each.is_Matrix for each in (*minimal, *parts)):
        raise ModelError("no sufficient statistic of a few numbers was found for this model to compare with")
    if depends_on(parts, solution.problem.parameters):
        raise ModelError("a statistic is a function of the data alone, and this holds a parameter")
    shown, data = minimal if minimal[1:] else minimal[0], solution.problem.model.observed_names
    finding = _judged(solution, parts, minimal, Note("not-minimal", {"minimal": shown}))
    return Verdict(**vars(finding), target=Note("sufficient"), reading=given, right=shown, data=data)


def _judged(solution: Solution, given: Tuple, minimal: Tuple, if_larger: Note) -> Finding:
    sampling = inference_of(solution).sampling
    if _determines(sampling, given, minimal):
        return Finding("correct", remarks=() if _determines(sampling, minimal, given) else (if_larger,))
    pair = _pair_that_it_confuses(solution, given, minimal)
    return Finding("wrong" if pair else "unproved", pair)


def _determines(sampling: Sampling, known: Tuple, wanted: Tuple) -> bool:
    """Solve each known statistic for one sum or extreme in it, and see whether the wanted ones then hold any other."""
    facts = Facts.of(sampling.problem)
    known, wanted = (
        sampling.separated(each.replace(Product, lambda term, size: exp(Total(log_of(term, facts), size))))
        for each in (known, wanted)
    )
    names = {node: Dummy(real=True) for each in (*known, *wanted) for node in sampling.statistics(each)}
    facts = facts.within({name: facts.bounds(node) for node, name in names.items()})
    (*left,), wanted = known.xreplace(names), wanted.xreplace(names)
    while left:
        statistic, value = simplest(left.pop(0)), Dummy(real=True)
        for name in (name for name in names.values() if statistic.has(name)):
            line = linear_in(statistic, name)
            solved = (
                ((value - line[1]) / line[0],)
                if line and not line[0].has(*names.values())
                else undo(statistic, value, name, facts, attained=True)
            )
            if solved:
                left, wanted = [each.xreplace({name: solved[0]}) for each in left], wanted.xreplace({name: solved[0]})
                break
    return not any(simplest(each).has(*names.values()) for each in wanted)


def _pair_that_it_confuses(solution: Solution, given: Tuple, minimal: Tuple) -> Counterexample | None:
    """Two samples that agree in the statistic, and not in the minimal one."""
    seen: dict[str, tuple[Point, str]] = {}
    column = solution.problem.model.samples[0].columns[0].name
    for point in _small_samples(solution):
        with suppress(Undefined):
            own, needed = ([evaluate(each, point) for each in parts] for parts in (given, minimal))
            first, other = seen.setdefault(
                mp.nstr([len(point[column]), *own], DIGITS), (point, mp.nstr(needed, DIGITS))
            )
            if other != mp.nstr(needed, DIGITS):
                value = own if own[1:] else own[0]
                return Counterexample({column: first[column]}, value, needed, "pair", {column: point[column]}, first)
    return None


def _small_samples(solution: Solution) -> Iterator[Point]:
    sample, sampler = solution.problem.model.samples[0], Sampler(solution.problem)
    column = sample.columns[0].name
    for style in ("simple", "simple", "generic"):
        if sample.statements[1:] or (pool := sampler.draw(style, POOL)) is None:
            continue
        for size in SIZES:
            covariates = {each.name: pool[each.name][:size] for each in sample.columns}
            for rows in combinations_with_replacement(sorted({*pool[column]})[:6], size):
                yield {**pool, **covariates, column: list(rows), sample.size.name: mp.mpf(size)}
