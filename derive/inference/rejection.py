"""Where a test rejects: by a pivot, by the law of a count, or by Wilks' theorem."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sympy import Abs, Basic, Expr, S, Symbol, log

from derive.algebra.monotone import undo
from derive.algebra.restating import restated
from derive.algebra.totals import depends_on
from derive.expressions import Group
from derive.inference.hypotheses import SIDES, Null
from derive.inference.information import IRREGULAR
from derive.inference.intervals import tail_name
from derive.inference.null_models import dimension_lost, fixed_by, has_rival_components
from derive.inference.pivotal import PIVOT, VALUE, Pivot, direction_of, outer_and_core, value_where
from derive.inference.pivots import Pivots
from derive.inference.records import Information
from derive.inference.references import Reference
from derive.integrals import support
from derive.integrals.terms import exp_of
from derive.model import Statement
from derive.sampling.narration import said
from derive.solution import Line, Step


class Pinned(NamedTuple):
    """An equation left = right that says core = value. `way` is +1 if left − right rises with the core, or else −1."""

    core: Expr
    value: Expr
    way: int


def as_values(pivots: Pivots, left: Expr, right: Expr, names: Collection[Basic]) -> Iterator[Pinned]:
    """The ways to read an equation as the value of one function of the names: a = b says a − b = 0, and a/b = 1."""
    equations = [(left - right, S.Zero) if depends_on(right, names) else (left, right)]
    if depends_on(right, names) and pivots.sampling.facts.is_positive(right):
        equations.append((left / right, S.One))
    for function, level in equations:
        outer, core = outer_and_core(function, names)
        facts = pivots.sampling.facts.within({VALUE: pivots.domain_of(core)})
        if (way := direction_of(outer, facts)) and (value := value_where(outer, level, facts)) is not None:
            yield Pinned(core, value, way)


@dataclass(frozen=True)
class Rejection:
    """The rejection region for a null. The page calls the likelihood ratio `ratio`, and the size of the test `tail`."""

    pivots: Pivots
    information: Information
    null: Null

    @cached_property
    def ratio(self) -> Symbol:
        return self.pivots.sampling.name("Lambda", "R")

    @cached_property
    def tail(self) -> Symbol:
        return tail_name(self.pivots.sampling)

    @cached_property
    def wilks_law(self) -> Reference:
        return Reference("chi2", (dimension_lost(self.pivots.sampling.problem, self.null),))

    @cached_property
    def fixed(self) -> dict[Basic, Basic]:
        """The parameters that the null can be solved for."""
        return fixed_by(self.pivots.sampling.problem, self.null) or {}

    @property
    def is_regular(self) -> bool:
        """Whether the conditions of Wilks' theorem hold, but for the null's lying inside the range."""
        sampling, free = self.pivots.sampling, [name for name in self.pivots.parameters if name not in self.fixed]
        under_null = sampling.problem.log_likelihood.xreplace(self.fixed)
        is_identified = all(depends_on(under_null, [name]) for name in free)
        is_smooth = self.information.irregular not in IRREGULAR
        return is_identified and is_smooth and not has_rival_components(sampling.solution)

    @property
    def is_at_an_end(self) -> bool:
        domains = self.pivots.sampling.problem.domains
        return any(
            left in domains and right in (domains[left].lower, domains[left].upper)
            for left, _, right in self.null.constraints
        )

    def steps(self, is_ruled_out: bool) -> Iterator[Step]:
        """The data are `ruled out` by a one-sided null if they are impossible wherever the estimate fails it."""
        (left, _, right), *others = self.null.constraints
        is_one = not others and not left.is_Matrix and not self.null.indices
        for core, value, way in as_values(self.pivots, left, right, self.pivots.parameters) if is_one else ():
            if pivot := self.pivots.of(core):
                yield from self._by_pivot(pivot, value, way, is_ruled_out)
                return
        if is_one:
            yield from self._by_statistic(left - right)
        yield from self.by_wilks()

    def in_upper_tail(self, statistic: Basic, law: Reference) -> list[Step]:
        region = Line(statistic, law.upper(self.tail), ">")
        return [said("test.upper_tail", region, tail=self.tail), *law.gloss(self.tail)]

    def by_wilks(self) -> list[Step]:
        deviance, law = -2 * log(self.ratio), self.wilks_law
        is_half = self.null.sign != "=" or self.is_at_an_end
        if not self.is_regular or (is_half and law.freedom != (1,)):
            return [said("test.no_wilks", deviance=deviance)]
        reason, tail = ("test.half_wilks", 2 * self.tail) if is_half else ("test.wilks", self.tail)
        return [said(reason, Line(deviance, law.upper(tail), ">"), deviance=deviance, law=law.shown), *law.gloss(tail)]

    def _said(self, reason: str, *lines: object, **values: object) -> Step:
        return said(f"test.{reason}", *lines, ratio=self.ratio, tail=self.tail, **values)

    def _by_pivot(self, pivot: Pivot, value: Expr, way: int, is_ruled_out: bool) -> Iterator[Step]:
        sampling, law = self.pivots.sampling, pivot.law
        name, (*working, last) = sampling.name("Q", "Z"), pivot.steps
        at_null = pivot.facts.within(sampling.facts.domains).tidy(pivot.quantity.xreplace({VALUE: value}))
        outcome = said("pivot.a_statistic" if self.null.sign == "=" else "pivot.at_the_boundary")
        yield from (*working, said(last.reason, Line(name, at_null), *last.lines[1:], outcome=outcome))
        if not is_ruled_out:
            yield said("test.in_pivot", Line(self.ratio, _ratio_in(pivot, name)), name=name, restates=True)
        if self.null.sign == "=":
            yield from self._two_sided(pivot, name)
            return
        is_upper = way * pivot.solved(pivot.quantity)[1] * SIDES[self.null.sign] < 0
        region = _in_a_tail(name, law, self.tail, is_upper)
        yield self._said("beyond_an_edge" if is_ruled_out else "one_tail", region, is_upper=is_upper, name=name)
        yield from law.gloss(self.tail if is_upper or law.is_symmetric else 1 - self.tail)
        yield from self._most_powerful()

    def _two_sided(self, pivot: Pivot, name: Symbol) -> list[Step]:
        law, half = pivot.law, self.tail / 2
        if law.is_symmetric:
            return [self._said("both_tails", Line(Abs(name), law.upper(half), ">"), name=name), *law.gloss(half)]
        if monotone := undo(pivot.log_ratio, S.Zero, PIVOT, pivot.facts, attained=True):
            is_upper = monotone[1] < 0
            region = _in_a_tail(name, law, self.tail, is_upper)
            return [self._said("at_an_edge", region, is_upper=is_upper, name=name), *law.gloss(self.tail)]
        low, high = (_in_a_tail(name, law, half, is_upper) for is_upper in (False, True))
        return [self._said("two_tails", low=low, high=high, point=law.upper(half), half=half, name=name)]

    def _most_powerful(self) -> list[Step]:
        """With one parameter and one sufficient statistic that the estimate is monotone in."""
        return [said("test.most_powerful", asks="most_powerful")] if len(self.pivots.parameters) == 1 else []

    def _by_statistic(self, gap: Expr) -> Iterator[Step]:
        """A count has no pivot, but its law under a null that fixes the one parameter is known."""
        sampling, (name, *others) = self.pivots.sampling, self.pivots.parameters
        reduced = None if others or not sampling.is_explicit(name) else sampling.reduced(sampling.estimator(name))
        if not reduced or not self.fixed or not self.pivots.has_sufficient_estimates(name):
            return
        if (law := reduced.statistic).distribution is not None:  # an extreme, whose range moves with the parameter
            return
        facts = sampling.facts.within({law.name: support(law.law).interior, VALUE: self.pivots.domain_of(name)})
        monotone = undo(reduced.function, PIVOT, law.name, facts, attained=True)
        way = direction_of(gap.xreplace({name: VALUE}), facts)
        if not monotone or not way:
            return
        values = {"name": law.name, "statement": Statement(law.name, restated(law.law, self.fixed))}
        yield from law.steps
        if self.null.sign == "=":
            yield self._said("count_two_tails", **values)
            return
        is_upper = monotone[1] * way * SIDES[self.null.sign] > 0
        region = Line(law.name, sampling.name("c", "k"), "≥" if is_upper else "≤")
        yield self._said("count_one_tail", region=region, cut=region.right, is_upper=is_upper, **values)
        yield from self._most_powerful()


def _in_a_tail(statistic: Symbol, law: Reference, chance: Expr, is_upper: bool) -> Line:
    return Line(statistic, law.upper(chance), ">") if is_upper else Line(statistic, law.lower(chance), "<")


def _ratio_in(pivot: Pivot, name: Symbol) -> Expr:
    """Λ as a product of powers, each with its base kept whole."""
    grouped = pivot.log_ratio.replace(log, lambda inner: log(inner if inner == PIVOT else Group(inner)))
    return exp_of(grouped).xreplace({PIVOT: name})
