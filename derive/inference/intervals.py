"""Confidence intervals: exact where there is a pivot, and otherwise for a large sample."""

from collections.abc import Sequence

from sympy import Basic, Expr, S, Symbol, sqrt

from derive.algebra.arrays import hatted
from derive.algebra.totals import depends_on
from derive.domains import closed
from derive.expressions import Entry, Group, Ordered, symbol, ungroup
from derive.inference.estimands import Estimand, estimands, large_sample_variance
from derive.inference.information import IRREGULAR, is_short
from derive.inference.pivotal import PIVOT, VALUE, Pivot, direction_of, outer_and_core, root
from derive.inference.pivots import Pivots
from derive.inference.records import Information, Intervals
from derive.inference.references import NORMAL
from derive.printer import Applied, PlusOrMinus, Within
from derive.sampling.narration import in_turn, said
from derive.sampling.population import Population, SamplingLaw
from derive.solution import Line, Step

Ends = tuple[Expr, Expr]


def tail_name(population: Population) -> Symbol:
    """Never γ, which a formula may hold as Euler's constant."""
    return population.name("alpha", "epsilon", "eta")


def intervals(pivots: Pivots, information: Information) -> Intervals:
    sampling, tail = pivots.sampling, tail_name(pivots.sampling)
    ends, exact, steps = dict[str, Ends](), dict[str, bool](), list[tuple[Basic, list[Step]]]()
    for estimand in estimands(sampling):
        subject = _one_number(estimand.subject)
        by_pivot = _by_pivot(pivots, subject, tail) if subject is not None else None
        found, working = by_pivot or _for_a_large_sample(pivots, information, estimand, tail)
        steps.append((estimand.subject, working))
        if found:
            ends[estimand.key], exact[estimand.key] = found, by_pivot is not None
    told = in_turn(steps)
    return Intervals(tail, ends, exact, told, meanings_in(told))


def meanings_in(steps: Sequence[Step]) -> dict[Basic, Basic]:
    """What the names that some working brings, such as T and s, stand for."""
    laws = [law for step in steps if isinstance(law := step.values.get("recalls"), SamplingLaw)]
    names = {law.name: law.statistic for law in laws}
    squares = (line for step in steps if step.reason == "pivot.studentise" for line in step.lines)
    return names | {line.left.base: sqrt(line.right.xreplace(names)) for line in squares if line.left is not None}


def _one_number(subject: Basic) -> Expr | None:
    """A vector is dealt with by its generic entry."""
    if not subject.is_Matrix:
        return subject
    return Entry(subject, symbol("j")) if subject.cols == 1 else None


def _by_pivot(pivots: Pivots, subject: Expr, tail: Symbol) -> tuple[Ends, list[Step]] | None:
    outer, core = outer_and_core(subject, pivots.parameters)
    pivot = pivots.of(core)
    way = pivot and direction_of(outer, pivot.facts.within({VALUE: pivots.domain_of(core)}))
    if not pivot or not way:
        return None
    points = (pivot.law.lower(tail / 2), pivot.law.upper(tail / 2))
    lower, upper = (pivot.facts.tidy(outer.xreplace({VALUE: end})) for end in _solved(pivot, points)[::way])
    event = Applied("P", Within(pivots.sampling.name("Q", "Z"), closed(*points)))
    is_mapped = outer != VALUE and subject not in pivots.sampling.problem.units.values()
    values = {"subject": subject, "core": core if is_mapped else subject, "level": 1 - tail, "is_mapped": is_mapped}
    shown = _shown(subject, lower, upper, points[1] if outer == VALUE and pivot.law.is_symmetric else None)
    steps = [*pivot.steps, said("interval.cover", Line(event, 1 - tail)), *pivot.law.gloss(tail / 2)]
    steps.append(said("interval.exact", shown, asks="interval", about=subject, **values))
    meanings = meanings_in(pivot.steps)
    return (ungroup(lower).xreplace(meanings), ungroup(upper).xreplace(meanings)), steps


def _shown(subject: Expr, lower: Expr, upper: Expr, point: Expr | None) -> object:
    """With ±, if the ends are the same multiple of a `point` on either side."""
    if point is None:
        return Within(subject, closed(lower, upper))
    return PlusOrMinus(upper.xreplace({point: S.Zero}), Ordered(point, upper.coeff(point)))


def _solved(pivot: Pivot, points: Ends) -> list[Expr]:
    inverse, way = pivot.solved(pivot.quantity)
    return [inverse.xreplace({PIVOT: point}) for point in points][::way]


def _for_a_large_sample(
    pivots: Pivots, information: Information, estimand: Estimand, tail: Symbol
) -> tuple[Ends | None, list[Step]]:
    """The estimate is nearly Normal, and putting it into its own variance changes nothing in the limit."""
    sampling, values = pivots.sampling, {"subject": estimand.subject, "level": 1 - tail, "about": estimand.subject}
    if information.irregular in IRREGULAR:
        return None, [said("interval.irregular", **values)]
    variance = large_sample_variance(sampling, information, estimand.subject)
    point, estimate = NORMAL.upper(tail / 2), hatted(estimand.subject, pivots.parameters)
    if variance is None or not is_short(variance) or not depends_on(variance, sampling.sizes):
        return None, [said("interval.observed", estimate=estimate, point=point, **values)]
    error = Group(hatted(root(variance, sampling.facts), pivots.parameters))
    ends = (Group(estimate) - point * error, Group(estimate) + point * error)
    values |= {"estimate": estimate, "variance": variance}
    step = said("interval.large", _shown(estimand.subject, *ends, point), asks="large_interval", **values)
    return (ungroup(ends[0]), ungroup(ends[1])), [step, *NORMAL.gloss(tail / 2)]
