"""What a formula can be for, and its right value under a solved model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sympy import Basic, Dummy, Expr, Mul, S, exp

from derive.algebra.matrices import gradient
from derive.check.hats import held, substituted
from derive.check.optimum import formulas
from derive.expressions import Entry, Product, Quantity, Slope, ungroup
from derive.solution import Problem, Solution

Scale = Literal["term", "factor"] | None

SCALES: dict[str, Scale] = {
    **dict.fromkeys(("likelihood", "prior", "posterior"), "factor"),
    **dict.fromkeys(("loglik", "logprior", "logposterior", "expected"), "term"),
}
"""The quantities from which a term or a factor that is free of the parameters may be left out."""

SLOPES = {"score": 1, "second-derivative": 2}


def _inference(solution: Solution):  # type: ignore[no-untyped-def]
    from derive.inference import Inference

    return Inference(solution)


def _posterior_variance(solution: Solution, unit: Basic) -> Basic | None:
    posterior = _inference(solution).posterior
    return posterior and posterior.marginals.get(_name(solution, unit), posterior).variance


def _log_evidence(solution: Solution) -> Expr | None:
    posterior = _inference(solution).posterior
    return posterior and posterior.log_evidence


def _name(solution: Solution, unit: Basic) -> str:
    return held(unit, solution.problem.parameters)[0].name


INFERRED: dict[str, Callable[..., Basic | None]] = {
    "fisher": lambda solution, unit: _inference(solution).fisher(unit),
    "posterior-mean": lambda solution, unit: _inference(solution).posterior_mean(
        held(unit, solution.problem.parameters)[0]
    ),
    "posterior-variance": _posterior_variance,
    "bias": lambda solution, unit: _inference(solution).bias.bias.get(_name(solution, unit)),
    "variance": lambda solution, unit: _inference(solution).bias.variance.get(_name(solution, unit)),
    "evidence": lambda solution: None if (value := _log_evidence(solution)) is None else exp(value),
    "log-evidence": _log_evidence,
    "predictive": lambda solution: _inference(solution).predictive.value,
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
    """`kind` is "estimate" or one of `KINDS`. `about` holds what is estimated, or the variables of a derivative."""

    kind: str
    about: tuple[Basic, ...] = ()

    @property
    def needs_solving(self) -> bool:
        return self.kind not in SCALES and self.kind not in SLOPES

    def value(self, solution: Solution) -> Basic | None:
        """None where it was not derived. An iterated parameter stands for its own estimate."""
        if self.kind == "estimate":
            return estimate(solution, self.about[0])
        if self.kind in SLOPES:
            return Slope(solution.problem.objective, *self.about)
        if self.kind in INFERRED:
            return INFERRED[self.kind](solution, *self.about)
        return quantity(solution.problem, self.kind)


def estimate(solution: Solution, subject: Basic) -> Basic:
    """By invariance, the estimate of a function of the parameters is that function of their estimates."""
    return substituted(subject, formulas(solution))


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
