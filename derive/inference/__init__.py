"""What follows from a model beyond its point estimate. Each part is derived when it is first asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sympy import Basic, Expr

from derive.errors import DeriveError
from derive.inference.array_information import array_information
from derive.inference.bayes import Found, bayes_of, predictive_of
from derive.inference.bias import bias, of_other_estimators
from derive.inference.conditionals import conditionals, given_the_others
from derive.inference.decisions import credible_intervals, decisions
from derive.inference.efficiency import cramer_rao_bound, efficiency_steps
from derive.inference.estimands import function_estimate, functions
from derive.inference.hypotheses import read_null, with_constants
from derive.inference.information import information
from derive.inference.intervals import intervals
from derive.inference.moments import method_of_moments
from derive.inference.null_models import without_prior
from derive.inference.pivots import Pivots
from derive.inference.records import (
    Bias,
    Conditionals,
    Decisions,
    Derived,
    Estimators,
    Information,
    Intervals,
    LikelihoodRatio,
    Posterior,
    Sufficiency,
)
from derive.inference.sufficiency import sufficiency
from derive.inference.testing import HypothesisTest, prior_set_aside
from derive.inference.umvue import umvues
from derive.sampling.narration import borrowed, said
from derive.sampling.population import SamplingLaw
from derive.sampling.statistics import Sampling
from derive.solution import Line, Solution, Step

__all__ = ["SECTIONS", "Bias", "Derived", "Inference", "Information", "Posterior", "Sufficiency"]

BAYESIAN = ("posterior", "evidence", "predictive", "bayes", "conditionals")
BY_LIKELIHOOD_ALONE = ("posterior", "evidence", "conditionals")  # which hold however the rows depend on each other
SECTIONS = (*BAYESIAN, "sufficiency", "conjugate", "moments", "bias", "information", "umvue", "interval")


class Inference:
    """The posterior, evidence and predictive are None for a model without priors."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem = solution, solution.problem

    @classmethod
    def of(cls, solution: Solution) -> "Inference":
        """The one that a solution's write-up, checker and estimator share. It is kept as a cached property would be."""
        return vars(solution).setdefault("inference", cls(solution))

    @cached_property
    def bayes(self) -> Found | None:
        return bayes_of(self.solution)

    @cached_property
    def posterior(self) -> Posterior | None:
        return self.bayes.posterior if self.bayes else None

    @cached_property
    def evidence(self) -> Derived | None:
        return self.bayes.evidence if self.bayes else None

    @cached_property
    def predictive(self) -> Derived | None:
        return predictive_of(self.bayes) if self.bayes else None

    @cached_property
    def decisions(self) -> Decisions:
        return decisions(self.sampling, self.posterior)

    @cached_property
    def conditionals(self) -> Conditionals:
        return conditionals(self.problem)

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(self.solution)

    @cached_property
    def sufficiency(self) -> Sufficiency:
        return sufficiency(self.sampling)

    @cached_property
    def moments(self) -> Estimators:
        return method_of_moments(self.sampling)

    @cached_property
    def information(self) -> Information:
        return array_information(self.problem) or information(self.problem)

    @cached_property
    def bias(self) -> Bias:
        return bias(self.sampling)

    @cached_property
    def umvue(self) -> Estimators:
        return umvues(self.sampling, self.sufficiency)

    @cached_property
    def pivots(self) -> Pivots:
        return Pivots(self.sampling, lambda: self.sufficiency)

    @cached_property
    def interval(self) -> Intervals:
        """Credible intervals under a prior, and confidence intervals without one."""
        if self.problem.model.priors:
            return credible_intervals(self.sampling, self.posterior)
        return intervals(self.pivots, self.information)

    @cached_property
    def functions(self) -> dict[str, Derived]:
        """For each function under `estimate`, its variance by the delta method."""
        return {each.key: function_estimate(self.sampling, self.information, each) for each in functions(self.sampling)}

    def about(self, function: Expr) -> "Inference":
        """The same model, with this function of its parameters under `estimate`."""
        problem = replace(self.problem, model=replace(self.problem.model, estimands=(function,)))
        return Inference.of(replace(self.solution, problem=problem))

    @cached_property
    def by_likelihood(self) -> "Inference":
        """The same model without its prior."""
        return Inference.of(without_prior(self.solution)) if self.problem.model.priors else self

    def under(self, null: str) -> "Inference":
        """The model that a test is made in: with no prior, and with the names that the null brings as constants."""
        solution = self.by_likelihood.solution
        problem = with_constants(solution.problem, read_null(null, solution.problem.model))
        return Inference.of(replace(solution, problem=problem))

    def given_the_others(self, name: Basic) -> "Inference":
        """The same model, with every parameter but one as a constant."""
        return Inference.of(replace(self.solution, problem=given_the_others(self.problem, name)))

    def test(self, null: str) -> LikelihoodRatio:
        """`null` is some equations or one inequality, such as "mu = mu_0"."""
        own = self.under(null)
        found = HypothesisTest(own.pivots, own.information, read_null(null, self.by_likelihood.problem.model)).derived()
        opening = [prior_set_aside(own.sampling)] if self.problem.model.priors else []
        return replace(found, steps=(*opening, *found.steps))

    def fisher(self, unit: Expr) -> Expr | None:
        """The whole sample's information about a parameter, or about a function of one such as σ²."""
        if unit in self.information.blocks:
            return self.information.blocks[unit]
        own, total = self.information.units, self.information.total
        for place, name in enumerate(self.problem.parameters):
            if total is not None and name in unit.free_symbols:
                return total[place, place] * (own[place].diff(name) / unit.diff(name)) ** 2
        return None

    def bound(self, function: Basic) -> Basic | None:
        """The Cramér–Rao bound for a function of the parameters, which is also its variance by the delta method."""
        return cramer_rao_bound(self.sampling, self.information, function)

    def steps(self, *sections: str, null: str | None = None) -> tuple[Step, ...]:
        """The steps of the functions under `estimate`, of the named `SECTIONS`, and of the test of a null.

        A section that does not apply says why. Working that an earlier section has shown is not shown again.
        """
        if unknown := [name for name in sections if name not in SECTIONS]:
            raise DeriveError(f"unknown section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
        parts = {"function": [step for each in self.functions.values() for step in each.steps]}
        parts |= {name: list(self._section(name)) for name in sections}
        if {"moments", "bias"} <= {*sections}:
            parts["bias"] += of_other_estimators(self.sampling, self.moments.estimates)
        parts |= {} if null is None else {"test": self._without_theory() or list(self.test(null).steps)}
        return tuple(_told_once(parts))

    def _without_theory(self) -> list[Step]:
        kind = self.problem.model.dependence
        return [said("dependent.no_theory", kind=kind)] if kind else []

    def _section(self, name: str) -> Iterable[Step]:
        if name in BAYESIAN and not self.problem.model.priors:
            return [said("bayes.no_prior")]
        if name not in BY_LIKELIHOOD_ALONE and (refusal := self._without_theory()):
            return refusal
        if name == "conjugate":
            return self.sufficiency.conjugate_steps
        if name == "information":
            return [*self.information.steps, *efficiency_steps(self.sampling, self.information, self.bias)]
        part = getattr(self, "decisions" if name == "bayes" else name)
        if not part or not part.steps:
            return [said("bayes.numeric")]
        first, *rest = part.steps
        is_found = any(getattr(part, field, None) is not None for field in ("family", "value", "law"))
        return [replace(first, values={**first.values, "asks": name}) if is_found else first, *rest]


def _told_once(parts: Mapping[str, Sequence[Step]]) -> Iterator[Step]:
    """A law that an earlier section found is recalled in one sentence. Every section keeps its last step."""
    told: list[Step] = []
    for name, steps in parts.items():
        start = len(told)
        for place, step in enumerate(steps, 1):
            (plain,), section = borrowed([step]), step.section or name
            is_new_here = plain not in told[start:]
            if plain not in told or (is_new_here and place == len(steps)) or {"asks", "opens"} & step.values.keys():
                yield replace(step, section=section)
            elif is_new_here and isinstance(law := step.values.get("recalls"), SamplingLaw):
                values = {"definition": Line(law.name, law.statistic), "statement": step.values.get("statement")}
                yield Step(section, "law.recalled", values=values)
            told.append(plain)
