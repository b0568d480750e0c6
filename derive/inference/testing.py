"""A test of a null hypothesis, written out: the likelihood ratio, the usual statistic, and where to reject."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sympy import Abs, Basic, Expr, S, Symbol, false, log
from sympy.logic.boolalg import Boolean

from derive.algebra.arrays import hat
from derive.algebra.monotone import undo
from derive.algebra.restating import restated
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on
from derive.errors import DeriveError
from derive.expressions import Group, Hat, Quantity, Total, ungroup
from derive.inference.hypotheses import OPPOSITES, SIDES, Null
from derive.inference.null_models import dimension_lost, has_one_peak, has_rival_components
from derive.inference.information import IRREGULAR, LONGEST_SHOWN
from derive.inference.intervals import quantile_gloss, tail_name
from derive.inference.linear_tests import ARRAY_TESTS
from derive.inference.moments import tilde
from derive.inference.pivotal import PIVOT, VALUE, Pivot, direction_of, outer_and_core, value_where
from derive.inference.pivots import Pivots
from derive.inference.ratios import (
    Restriction,
    likelihood_ratio,
    on_every_sample,
    restriction,
    score_statistic,
    support_under,
    wald_statistic,
)
from derive.inference.records import Information, LikelihoodRatio
from derive.inference.references import NORMAL, Reference
from derive.integrals import support
from derive.integrals.terms import exp_of
from derive.model import Statement
from derive.sampling.population import chain, said
from derive.solution import Line, Step

LONGEST_RATIO = 20  # symbols; a longer Λ is written in the names of the estimates


def located(
    pivots: Pivots, left: Expr, right: Expr, find: Callable[[Expr], Pivot | None], names: tuple[Basic, ...]
) -> tuple[Pivot, Expr, int] | None:
    """A pivot, the value of its subject at which left = right, and whether left − right rises with that."""
    ratios = [(left / right, S.One)] if depends_on(right, names) and pivots.sampling.facts.is_positive(right) else []
    for function, level in [(left, right) if not depends_on(right, names) else (left - right, S.Zero), *ratios]:
        outer, core = outer_and_core(function, names)
        if pivot := find(core):
            facts = pivots.sampling.facts.within({VALUE: pivots.domain_of(core)})
            way = direction_of(outer, facts)
            if way and (value := value_where(outer, level, facts)) is not None:
                return pivot, value, way
    return None


class HypothesisTest:
    def __init__(self, pivots: Pivots, information: Information, null: Null) -> None:
        self.pivots, self.sampling, self.information, self.null = pivots, pivots.sampling, information, null
        self.parameters, self.tail = pivots.parameters, tail_name(pivots.sampling)
        self.ratio_name = self.sampling.name("Lambda", "R")
        if self.sampling.model.priors:
            raise DeriveError("a test rests on the likelihood alone, so leave the prior out of the model")

    def derived(self) -> LikelihoodRatio:
        for rule in ARRAY_TESTS if self.null.sign == "=" else ():
            if found := rule(self.pivots, self.null, self.ratio_name, self.tail):
                return replace(found, steps=(self._opening(), *found.steps))
        sampling, null = self.sampling, self.null
        best = restriction(sampling, null)
        needs = support_under(sampling, null, best) if best else ()
        ratio = S.Zero if false in needs else best and likelihood_ratio(sampling, best)
        wald = wald_statistic(sampling, self.information, null)
        score = best and score_statistic(sampling, self.information, best)
        steps = [self._opening(), *self._ratio_steps(best, ratio, needs), *self._region_steps(false in needs)]
        if self._is_regular():
            steps += self._other_forms(wald, score if score is None or best is None else self._shortened(score, best))
        wald = wald if wald is None else sampling.estimator(wald.replace(Hat, lambda inner: inner))
        ratio, wald, score = (None if each is None else ungroup(each) for each in (ratio, wald, score))
        everywhere = None if ratio is None else on_every_sample(sampling, null, needs, ratio)
        return LikelihoodRatio(ratio, wald, score, tuple(steps), everywhere)

    def _opening(self) -> Step:
        (left, sign, right), *others = self.null.constraints
        alternative = None if others else Line(left, right, OPPOSITES[sign])  # type: ignore[arg-type]
        values = {"null": self.null.lines, "alternative": alternative, "has_alternative": not others, "tail": self.tail}
        return said("test.opening", ratio=self.ratio_name, asks="test", about=self.null.lines, **values)

    def _ratio_steps(self, best: Restriction | None, ratio: Expr | None, needs: tuple[Boolean, ...]) -> Iterator[Step]:
        units = self.sampling.problem.units
        if false in needs:
            yield said("test.ruled_out")
            return
        if self.null.sign != "=":
            boundary = replace(self.null.lines[0], relation="=")
            yield said("test.one_sided", boundary=boundary, ratio=self.ratio_name)
        if best is None:
            yield said("test.no_restricted")
            return
        tidy = self.sampling.facts.tidy
        if free := [name for name in self.parameters if name not in best.fixed]:
            lines = (
                Line(tilde(units[name]), self._shortened(tidy(units[name].xreplace(best.values)), best, but=name))
                for name in free
            )
            yield said("test.restricted", *lines)
        if ratio is not None and (length(ratio) > LONGEST_RATIO or _has_sums_in_sums(ratio)):
            ratio = likelihood_ratio(self.sampling, best, named=True)
        under = Quantity("likelihood", *(tidy(unit.xreplace(best.named)) for unit in units.values()))
        over = Quantity("likelihood", *map(hat, units.values()))
        yield said("test.ratio", *chain(self.ratio_name, under / over, ratio), conditions=needs)

    def _shortened(self, formula: Expr, best: Restriction, but: Basic | None = None) -> Expr:
        """With the name of each restricted estimate in place of its formula, unless that is only a mean."""
        names = {
            value: tilde(name)
            for name, value in best.values.items()
            if name not in (but, *best.fixed) and length(value) > 1
        }
        return formula.xreplace(names)

    def _region_steps(self, is_ruled_out: bool) -> Iterator[Step]:
        (left, _, right), *others = self.null.constraints
        is_one = not others and not left.is_Matrix
        if is_one and (found := located(self.pivots, left, right, self.pivots.of, self.parameters)):
            yield from self._by_pivot(*found, is_ruled_out)
            return
        yield from self._by_statistic(left, right) if is_one else ()
        yield from self._by_wilks()

    def _by_pivot(self, pivot: Pivot, value: Expr, way: int, is_ruled_out: bool) -> Iterator[Step]:
        name, (*working, last) = self.sampling.name("Q", "Z"), pivot.steps
        at_null = pivot.facts.within(self.sampling.facts.domains).tidy(pivot.quantity.xreplace({VALUE: value}))
        outcome = said("pivot.a_statistic" if self.null.sign == "=" else "pivot.at_the_boundary")
        yield from (*working, said(last.reason, Line(name, at_null), *last.lines[1:], outcome=outcome))
        if not is_ruled_out:
            yield said("test.in_pivot", Line(self.ratio_name, _ratio_in(pivot, name)), name=name, restates=True)
        values = {"name": name, "ratio": self.ratio_name, "tail": self.tail}
        if self.null.sign == "=":
            yield from self._two_sided(pivot, name, values)
            return
        is_upper = way * pivot.solved(pivot.quantity)[1] * (1 if self.null.sign == "≤" else -1) < 0
        region = _tail(name, pivot.law, self.tail, is_upper)
        yield said("test.beyond_an_edge" if is_ruled_out else "test.one_tail", region, is_upper=is_upper, **values)
        above = self.tail if is_upper or pivot.law.is_symmetric else 1 - self.tail
        yield from (*quantile_gloss(pivot.law, above), *self._most_powerful())

    def _two_sided(self, pivot: Pivot, name: Symbol, values: dict[str, object]) -> Iterator[Step]:
        law, half = pivot.law, self.tail / 2
        if law.is_symmetric:
            yield said("test.both_tails", Line(Abs(name), law.upper(half), ">"), **values)
            yield from quantile_gloss(law, half)
        elif falls := undo(pivot.log_ratio, S.Zero, PIVOT, pivot.facts, attained=True):
            yield said("test.at_an_edge", _tail(name, law, self.tail, falls[1] < 0), is_upper=falls[1] < 0, **values)
            yield from quantile_gloss(law, self.tail)
        else:
            low, high = (_tail(name, law, half, is_upper) for is_upper in (False, True))
            yield said("test.two_tails", low=low, high=high, point=law.upper(half), half=half, **values)

    def _most_powerful(self) -> list[Step]:
        """With one parameter and one sufficient statistic that the estimate is monotone in."""
        return [said("test.most_powerful", asks="most_powerful")] if len(self.parameters) == 1 else []

    def _by_statistic(self, left: Expr, right: Expr) -> Iterator[Step]:
        """A count has no pivot, but its law under a null that fixes the one parameter is known."""
        sampling, (name, *others) = self.sampling, self.parameters
        reduced = None if others or not sampling.is_explicit(name) else sampling.reduced(sampling.estimator(name))
        best = reduced and self.pivots.is_whole_story(name) and restriction(sampling, self.null)
        if not reduced or not best or (law := reduced.statistic).distribution is not None:
            return
        facts = sampling.facts.within({law.name: support(law.law).interior})
        rises, way = (
            undo(reduced.function, PIVOT, law.name, facts, attained=True),
            direction_of((left - right).xreplace({name: VALUE}), facts.within({VALUE: self.pivots.domain_of(name)})),
        )
        if not rises or not way:
            return
        values = {
            "name": law.name,
            "statement": Statement(law.name, restated(law.law, best.fixed)),
            "ratio": self.ratio_name,
            "tail": self.tail,
        }
        yield from law.steps
        if self.null.sign == "=":
            yield said("test.count_two_tails", **values)
            return
        is_upper = rises[1] * way * (1 if self.null.sign == "≤" else -1) > 0
        region = Line(law.name, sampling.name("c", "k"), "≥" if is_upper else "≤")
        yield said("test.count_one_tail", region=region, cut=region.right, is_upper=is_upper, **values)
        yield from self._most_powerful()

    def _is_regular(self) -> bool:
        return (
            self.information.irregular not in IRREGULAR
            and not has_rival_components(self.sampling.solution)
            and not self._is_at_an_end()
        )

    def _is_at_an_end(self) -> bool:
        domains = self.sampling.problem.domains
        ends = (
            (left, domains[left]) for left, _, _ in self.null.constraints if left in self.parameters and left in domains
        )
        rights = {left: right for left, _, right in self.null.constraints}
        return any(rights[name] in (domain.lower, domain.upper) for name, domain in ends)

    def _by_wilks(self) -> Iterator[Step]:
        deviance, tail = -2 * log(self.ratio_name), self.tail
        count = sum((left.rows if left.is_Matrix else S.One for left, _, _ in self.null.constraints), S.Zero)
        is_half = self.null.sign != "=" or self._is_at_an_end()
        if (
            self.information.irregular in IRREGULAR
            or has_rival_components(self.sampling.solution)
            or (is_half and count != 1)
        ):
            yield said("test.no_wilks", deviance=deviance)
            return
        law, tail = Reference("chi2", (count,)), 2 * tail if is_half else tail
        yield said(
            "test.half_wilks" if is_half else "test.wilks",
            Line(deviance, law.upper(tail), ">"),
            deviance=deviance,
            law=law.shown,
            count=count,
        )
        yield from quantile_gloss(law, tail)

    def _other_forms(self, wald: Expr | None, score: Expr | None) -> Iterator[Step]:
        forms = {"wald": (("W", "V"), wald), "score": (("S", "R"), score)}
        names = []
        for kind, (letters, value) in forms.items():
            if value is not None and length(value) <= 2 * LONGEST_SHOWN:
                names.append(self.sampling.name(*letters))
                yield said(f"test.{kind}", Line(names[-1], value), asks=kind)
        if len(names) < len(forms):
            yield said("test.forms_in_words")
        if names:
            law = Reference("chi2", (S(len(self.null.constraints)),))
            point = NORMAL.upper(self.tail) if self.null.sign != "=" else law.upper(self.tail)
            yield said("test.large", names=tuple(names), law=law.shown, point=point, is_one_sided=self.null.sign != "=")


def _tail(statistic: Symbol, law: Reference, chance: Expr, is_upper: bool) -> Line:
    return Line(statistic, law.upper(chance), ">") if is_upper else Line(statistic, law.lower(chance), "<")


def _has_sums_in_sums(expression: Expr) -> bool:
    return any(type(inner) is Total for node in expression.atoms(Total) for inner in node.term.atoms(Total))


def _ratio_in(pivot: Pivot, name: Symbol) -> Expr:
    return exp_of(pivot.log_ratio.replace(log, lambda inner: log(Group(inner) if inner != PIVOT else inner))).xreplace(
        {PIVOT: name}
    )
