"""An estimator as a function of one statistic whose law can be found."""

from dataclasses import dataclass
from functools import cached_property

from sympy import Add, Dummy, Expr, S

from derive.algebra.facts import Facts
from derive.algebra.logs import expand_log
from derive.algebra.monotone import linear_in
from derive.algebra.rational import TooLarge, simplest
from derive.algebra.totals import split_factors
from derive.expressions import Greatest, Least, Mean, Total, varies
from derive.integrals import support
from derive.sampling.laws import law_of_excesses, law_of_extreme, law_of_sum
from derive.sampling.normal import LinearModel, law_of_squares, linear_models, squares_in_data
from derive.sampling.population import Population, SamplingLaw
from derive.solution import Solution


@dataclass(frozen=True)
class Reduced:
    """An estimator as a `function` of the name of one statistic."""

    function: Expr
    statistic: SamplingLaw


class Sampling(Population):
    """A population with the laws that have been found in it."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution)
        self._reduced: dict[Expr, Reduced | None] = {}
        self._sums: dict[tuple, SamplingLaw | None] = {}

    @cached_property
    def linear_models(self) -> tuple[LinearModel, ...]:
        return tuple(linear_models(self))

    def law_of_sum(self, rows: dict[Expr, Expr]) -> SamplingLaw | None:
        if (key := tuple(rows.items())) not in self._sums:
            self._sums[key] = law_of_sum(self, rows)
        return self._sums[key]

    def reduced(self, estimator: Expr) -> Reduced | None:
        """By the first rule that applies."""
        if estimator not in self._reduced:
            try:
                found = (rule(self, estimator) for rule in RULES if self.is_specified and self.is_random(estimator))
                self._reduced[estimator] = next(filter(None, found), None)
            except TooLarge:
                self._reduced[estimator] = None
        return self._reduced[estimator]

    def are_apart(self, first: Expr, second: Expr) -> bool:
        """Whether two statistics are of different samples."""
        samples = ([each.subject for each in sample.statements] for sample in self.model.samples)
        return not any(first.has(*subjects) and second.has(*subjects) for subjects in samples)

    def are_independent(self, first: Expr, second: Expr) -> bool:
        """Statistics of different samples are, and so are Normal residuals and the estimates of the coefficients."""
        if self.are_apart(first, second):
            return True
        for model in (each for each in self.linear_models if each.spread is not None):
            of_fit = {node for name in model.coefficients for node in self.statistics(self.estimator(name))}
            orders = ((first, second), (second, first))
            if any({*self.statistics(one)} <= of_fit and self._is_of_squares(other, model) for one, other in orders):
                return True
        return False

    def _is_of_squares(self, statistic: Expr, model: LinearModel) -> bool:
        reduced = self.reduced(statistic)
        return reduced is not None and reduced.statistic.statistic == law_of_squares(self, model).statistic

    def in_terms_of(self, law: SamplingLaw, estimator: Expr, statistic: Expr | None = None) -> Reduced | None:
        """If the estimator is a function of the statistic, which is linear in one of its own random parts."""
        statistic = law.statistic if statistic is None else statistic
        for form in (lambda expression: expression, self.separated):
            whole, part = form(estimator), form(statistic)
            names = {node: Dummy(real=True) for node in self.statistics(whole + Dummy() * part)}
            lines = ((name, linear_in(part.xreplace(names), name)) for name in map(names.get, self.statistics(part)))
            if found := next(((name, line) for name, line in lines if line), None):
                name, (slope, rest) = found
                facts = self.facts.within({law.name: support(law.law).interior})
                function = self.neat(whole.xreplace(names).xreplace({name: (law.name - rest) / slope}), facts)
                if not function.has(*names.values()):
                    return Reduced(function, law)
        return None

    def separated(self, expression: Expr) -> Expr:
        """With Σ log(xᵢ/m) as Σ log xᵢ − n log m, and every other sum multiplied out."""
        return self.opened(expand_log(expression, Facts.of(self.problem)))


def by_squares(sampling: Sampling, estimator: Expr) -> Reduced | None:
    """A function of the residual sum of squares of Normal observations."""
    for model in (each for each in sampling.linear_models if each.spread is not None):
        squares = squares_in_data(sampling, model)
        is_alike = sampling.statistics(squares) == sampling.statistics(estimator)
        if is_alike and (found := sampling.in_terms_of(law_of_squares(sampling, model), estimator, squares)):
            return found
    return None


def by_extreme(sampling: Sampling, estimator: Expr) -> Reduced | None:
    extreme, *others = sampling.statistics(estimator)
    law = law_of_extreme(sampling, extreme) if isinstance(extreme, Least | Greatest) and not others else None
    return Reduced(estimator.xreplace({extreme: law.name}), law) if law else None


def by_sum(sampling: Sampling, estimator: Expr) -> Reduced | None:
    """A function of several sums is one of Σ cₖSₖ if its slopes in them keep the ratios cₖ."""
    opened = estimator if len(sampling.statistics(estimator)) == 1 else sampling.separated(estimator)
    opened = opened if all(map(sampling.is_plain_sum, sampling.statistics(opened))) else sampling.separated(opened)
    names = {node: Dummy(real=True) for node in sampling.statistics(opened)}
    if not names or not all(map(sampling.is_plain_sum, names)):
        return None
    slopes = [opened.xreplace(names).diff(name) for name in names.values()]
    ratios = [S.One, *(simplest(slope / slopes[0]) for slope in slopes[1:])]
    if any(ratio.has(*names.values()) for ratio in ratios):
        return None
    combined = Add(*(ratio * node for ratio, node in zip(ratios, names, strict=True)))
    form = sampling.linear_form(combined.replace(Mean, lambda term, size: Total(term, size) / size))
    law = sampling.law_of_sum(_without_common_factor(dict(form.rows))) if form else None
    return sampling.in_terms_of(law, opened) if law else None


def _without_common_factor(rows: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """The terms in whole multiples of the smallest, as counts must be."""
    weights = [split_factors(term, varies)[1] for term in Add.make_args(next(iter(rows.values())))]
    scale = min(weights, key=abs) if all(weight.is_number for weight in weights) else weights[0]
    return {size: simplest(term / scale) for size, term in rows.items()}


def by_excesses(sampling: Sampling, estimator: Expr) -> Reduced | None:
    """A function of the total distance of the rows from the smallest or the largest."""
    nodes = sampling.statistics(sampling.separated(estimator))
    sums = [node for node in nodes if sampling.is_plain_sum(node)]
    extremes = [node for node in nodes if isinstance(node, Least | Greatest)]
    if (len(nodes), len(sums), len(extremes)) != (2, 1, 1):
        return None
    law = law_of_excesses(sampling, sums[0].term, extremes[0])
    return sampling.in_terms_of(law, estimator) if law else None


RULES = (by_squares, by_extreme, by_sum, by_excesses)
