"""A test of a null hypothesis, written out: the likelihood ratio, where to reject, and the Wald and score forms."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Basic, Expr, Integral, S, Sum, false, nan, zoo
from sympy.logic.boolalg import Boolean

from derive.algebra.arrays import hat
from derive.algebra.shapes import length
from derive.expressions import Hat, Mean, Quantity, Statistic, Total, ungroup
from derive.inference.hypotheses import OPPOSITES, Null
from derive.inference.information import LONGEST_SHOWN
from derive.inference.linear_tests import ARRAY_TESTS
from derive.inference.moments import tilde
from derive.inference.null_models import has_one_peak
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
from derive.inference.references import NORMAL
from derive.inference.rejection import Rejection
from derive.sampling.narration import chain, said
from derive.sampling.population import Population
from derive.solution import Line, Step

LONGEST_RATIO = 20  # symbols; a longer Λ is written in the names of the estimates


class HypothesisTest:
    def __init__(self, pivots: Pivots, information: Information, null: Null) -> None:
        self.sampling, self.information, self.null = pivots.sampling, information, null
        self.rejection = Rejection(pivots, information, null)

    def derived(self) -> LikelihoodRatio:
        rules = ARRAY_TESTS if self.null.sign == "=" else ()
        found = next(filter(None, (rule(self.rejection) for rule in rules)), None) or self._in_general()
        return replace(found, steps=(self._opening(), *found.steps))

    def _opening(self) -> Step:
        null, (left, sign, right) = self.null, self.null.constraints[0]
        has_alternative = len(null.constraints) == 1 and not null.indices
        return said(
            "test.opening",
            null=null.lines,
            indices=null.indices,
            has_alternative=has_alternative,
            alternative=Line(left, right, OPPOSITES[sign]) if has_alternative else None,  # type: ignore[arg-type]
            tail=self.rejection.tail,
            ratio=self.rejection.ratio,
            asks="test",
            about=null.lines,
        )

    def _in_general(self) -> LikelihoodRatio:
        sampling, null = self.sampling, self.null
        # With several peaks, the best point of a one-sided null need not be on its boundary.
        best = restriction(sampling, null) if null.sign == "=" or has_one_peak(sampling.solution) else None
        if best and sampling.problem.log_likelihood.xreplace(best.fixed).has(zoo, nan):
            return LikelihoodRatio(steps=(said("test.degenerate"),))
        needs = support_under(sampling, null, best) if best else ()
        ratio = S.Zero if false in needs else best and likelihood_ratio(sampling, best)
        wald = wald_statistic(sampling, self.information, null)
        score = best and score_statistic(sampling, self.information, best)
        steps = [*self._ratio_steps(best, ratio, needs), *self.rejection.steps(false in needs)]
        if self.rejection.is_regular and not self.rejection.is_at_an_end:
            steps += self._other_forms(wald, score)
        if wald is not None:
            wald = ungroup(sampling.estimator(wald.replace(Hat, lambda inner: inner)))
        if score is not None and best:
            score = ungroup(best.spelt_out(score))
        if ratio is None:
            return LikelihoodRatio(None, wald, score, tuple(steps))
        ratio = ungroup(ratio)
        return LikelihoodRatio(ratio, wald, score, tuple(steps), on_every_sample(sampling, null, needs, ratio))

    def _ratio_steps(self, best: Restriction | None, ratio: Expr | None, needs: tuple[Boolean, ...]) -> Iterator[Step]:
        sampling, name = self.sampling, self.rejection.ratio
        units, tidy = sampling.problem.units, sampling.facts.tidy
        if false in needs:
            yield said("test.ruled_out")
            return
        if self.null.sign != "=":
            boundary = replace(self.null.lines[0], relation="=")
            yield said("test.one_sided", boundary=boundary, has_one_peak=has_one_peak(sampling.solution))
        if best is None:
            yield said("test.no_restricted")
            return
        if best.free:
            formulas = {each: best.abbreviated(tidy(units[each].xreplace(best.values)), each) for each in best.free}
            yield said("test.restricted", *(Line(tilde(units[each]), value) for each, value in formulas.items()))
        if ratio is not None and not _is_readable(ratio, LONGEST_RATIO):
            ratio = likelihood_ratio(sampling, best, named=True)
        shown = ratio if ratio is not None and _is_readable(ratio, 2 * LONGEST_SHOWN) else None
        under = Quantity("likelihood", *(tidy(unit.xreplace(best.named)) for unit in units.values()))
        over = Quantity("likelihood", *map(hat, units.values()))
        yield said("test.ratio", *chain(name, under / over, shown), conditions=needs)

    def _other_forms(self, wald: Expr | None, score: Expr | None) -> Iterator[Step]:
        names = (self.sampling.name("W", "V"), self.sampling.name("S", "R"))
        for kind, name, value in zip(("wald", "score"), names, (wald, score), strict=True):
            if value is not None and length(value) <= 2 * LONGEST_SHOWN and not value.has(Integral, Sum):
                yield said(f"test.{kind}", Line(name, value), asks=kind)
            else:
                yield said(f"test.{kind}_in_words", name=name)
        law, is_one_sided = self.rejection.wilks_law, self.null.sign != "="
        point = (NORMAL if is_one_sided else law).upper(self.rejection.tail)
        yield said("test.large", names=names, law=law.shown, point=point, is_one_sided=is_one_sided)


def prior_set_aside(population: Population) -> Step:
    """The maximum-likelihood estimates, for a test on a page whose hats have stood for the MAP estimates."""
    units = population.problem.units.values()
    explicit = [unit for unit in units if not unit.is_Matrix and population.is_explicit(unit)]
    lines = (Line(hat(unit), population.estimator(unit)) for unit in explicit)
    return said("test.prior_set_aside", *lines, estimates=tuple(map(hat, units)), has_formulas=bool(explicit))


def _is_readable(expression: Basic, longest: int) -> bool:
    """Whether it is no longer than this, and has no statistic inside a sum but a mean."""
    inner = (each for node in expression.atoms(Total) for each in node.term.atoms(Statistic))
    return length(expression) <= longest and all(isinstance(each, Mean) for each in inner)
