"""What a formula can be for, and its right value under a solved model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Literal

from sympy import Basic, Dummy, Expr, Mul, S, exp

from derive.algebra.matrices import gradient
from derive.check.estimates import with_formulas
from derive.check.hats import held
from derive.expressions import Entry, Product, Quantity, Slope, ungroup
from derive.inference import Inference
from derive.inference.records import Posterior
from derive.solution import Problem, Solution

Scale = Literal["term", "factor"] | None

SCALES: dict[str, Scale] = {
    **dict.fromkeys(("likelihood", "prior", "posterior"), "factor"),
    **dict.fromkeys(("loglik", "logprior", "logposterior", "expected"), "term"),
}
"""The quantities from which a term or a factor that is free of the parameters may be left out."""

SLOPES = {"score": 1, "second-derivative": 2}


def _posterior(solution: Solution, unit: Basic | None = None) -> Posterior:
    posterior = Inference(solution).posterior or Posterior(())
    return posterior if unit is None else posterior.marginals.get(_parameter(solution, unit).name, posterior)


def _parameter(solution: Solution, unit: Basic) -> Basic:
    return held(unit, solution.problem.parameters)[0]


def _about(solution: Solution, unit: Basic, value: Basic | None, known: Collection[Basic]) -> Basic | None:
    """The value, if it is the moment of this unit: that of σ² is not that of σ."""
    name = _parameter(solution, unit)
    if isinstance(unit, Entry) and value is not None and value.is_Matrix:
        return Entry(value, unit.index)
    return value if name.is_Matrix or unit in known else None


def _posterior_moment(solution: Solution, unit: Basic, moment: str) -> Basic | None:
    subjects = [prior.subject for prior in solution.problem.model.priors]
    return _about(solution, unit, getattr(_posterior(solution, unit), moment), subjects)


def _sampling_moment(solution: Solution, unit: Basic, moment: str) -> Basic | None:
    value = getattr(Inference(solution).bias, moment, {}).get(_parameter(solution, unit).name)
    return _about(solution, unit, value, solution.problem.units.values())


def normalisers(solution: Solution, kind: str) -> list[Expr]:
    """The logarithm of the factor that makes likelihood times prior a density, if `kind` is a posterior."""
    log_evidence = _posterior(solution).log_evidence if kind.endswith("posterior") else None
    return [] if log_evidence is None else [-log_evidence]


INFERRED: dict[str, Callable[..., Basic | None]] = {
    "fisher": lambda solution, unit: Inference(solution).fisher(unit),
    "posterior-mean": partial(_posterior_moment, moment="mean"),
    "posterior-variance": partial(_posterior_moment, moment="variance"),
    "bias": partial(_sampling_moment, moment="bias"),
    "variance": partial(_sampling_moment, moment="variance"),
    "evidence": lambda solution: next((exp(-each) for each in normalisers(solution, "posterior")), None),
    "log-evidence": lambda solution: _posterior(solution).log_evidence,
    "predictive": lambda solution: getattr(Inference(solution).predictive, "value", None),
}
ABOUT_A_PARAMETER = ("score", "second-derivative", "fisher", "posterior-mean", "posterior-variance", "bias", "variance")
KINDS = ("likelihood", "loglik", "posterior", "logposterior", "prior", "logprior", *SLOPES, *INFERRED)


def quantity(problem: Problem, kind: str) -> Expr | None:
    """A function of the parameters, constants included. The posterior is likelihood times prior."""
    if kind in ("likelihood", "posterior"):
        likelihood = Mul(*(Product(density, size) for size, density in problem.densities.items()))
        return likelihood * (problem.prior if kind == "posterior" else 1)
    return {
        "loglik": problem.log_likelihood,
        "prior": problem.prior,
        "logprior": problem.log_prior,
        "logposterior": problem.log_likelihood + problem.log_prior,
    }.get(kind)


@dataclass(frozen=True)
class Target:
    """`kind` is "estimate", "equation" or one of `KINDS`. `about` holds what is estimated, or the variables of a derivative."""

    kind: str
    about: tuple[Basic, ...] = ()

    @property
    def needs_solving(self) -> bool:
        return self.kind not in SCALES and self.kind not in SLOPES

    def value(self, solution: Solution) -> Basic | None:
        """None where it was not derived. An iterated parameter stands for its own estimate."""
        if self.kind == "estimate":
            return with_formulas(self.about[0], solution)  # by invariance
        if self.kind in SLOPES:
            return Slope(solution.problem.objective, *self.about)
        if self.kind in INFERRED:
            return INFERRED[self.kind](solution, *self.about)
        return quantity(solution.problem, self.kind)


EQUATION = Target("equation")


def differentiated(expression: Basic) -> Basic:
    """Every `Slope` worked out, where the rules allow."""

    def by(term: Basic, variable: Basic) -> Basic:
        if term.has(Slope) or term.is_Matrix or variable.has(Entry):
            return Slope(term, variable)
        if variable.is_Matrix:
            try:
                return gradient(term, variable)
            except NotImplementedError:
                return Slope(term, variable)
        name, *others = variable.free_symbols or [Dummy()]
        return Slope(term, variable) if others else term.diff(name) / variable.diff(name)

    def worked_out(term: Basic, *variables: Basic) -> Basic:
        for variable in variables:
            term = by(ungroup(S(term)), variable)
        return term

    return expression.replace(Slope, worked_out)


def named_by(side: Basic) -> Target | None:
    """The target that a left side such as ℓ(p) or dℓ/dp names."""
    kinds = {"postmean": "posterior-mean", "postvariance": "posterior-variance"}
    if isinstance(side, Quantity) and (kind := kinds.get(side.kind, side.kind)) in KINDS:
        return Target(kind, side.at[:1] if kind in ABOUT_A_PARAMETER else ())
    if isinstance(side, Slope) and isinstance(side.of, Quantity) and SCALES.get(side.of.kind) == "term":
        return next(
            (Target(kind, side.variables) for kind, order in SLOPES.items() if order == len(side.variables)), None
        )
    return None
