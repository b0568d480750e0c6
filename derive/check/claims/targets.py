"""What a formula can be for, and its right value under a solved model."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from sympy import Add, Basic, Expr, Mul, Tuple, exp

from derive.check.claims.estimates import generic_index, with_formulas
from derive.check.claims.hats import held
from derive.expressions import Column, DerivativeOf, Entry, Product, Quantity, Statistic
from derive.solution import Problem, Solution

if TYPE_CHECKING:
    from derive.inference import Inference

Scale = Literal["term", "factor"] | None

SCALES: dict[str, Scale] = {
    **dict.fromkeys(("likelihood", "prior", "posterior"), "factor"),
    **dict.fromkeys(("loglik", "logprior", "logposterior", "expected"), "term"),
}
"""The quantities from which a term or a factor that is free of the parameters may be left out."""

SLOPES = {"score": 1, "second-derivative": 2}
ENDS = ("lower", "upper")
TESTS = {"likelihood-ratio": "ratio", "wald": "wald", "score-test": "score"}  # each is about a null, given as a `Label`


def inference_of(solution: Solution) -> Inference:
    """Imported late, since the check of a write-up's lines does without it."""
    from derive.inference import Inference

    return Inference.of(solution)


def _parameter(solved: Inference, unit: Basic) -> Basic:
    return held(unit, solved.problem.parameters)[0]


def _about(solved: Inference, unit: Basic, moment: Basic | None, known: Collection[Basic]) -> Basic | None:
    """The moment, if it is that of this unit: the mean of σ² is not the mean of σ."""
    if moment is None or not _parameter(solved, unit).is_Matrix:
        return moment if unit in known else None
    if isinstance(unit, Entry) and moment.is_Matrix:
        return Entry(moment, unit.index) if moment.cols == 1 else None
    index = generic_index(solved.solution, moment)
    return moment.subs(index, unit.index) if isinstance(unit, Entry) and index else moment


def _posterior_moment(solved: Inference, unit: Basic, moment: str) -> Basic | None:
    posterior = solved.posterior and solved.posterior.marginals.get(_parameter(solved, unit).name, solved.posterior)
    subjects = [prior.subject for prior in solved.problem.model.priors]
    return _about(solved, unit, getattr(posterior, moment, None), subjects)


def _sampled(solved: Inference, unit: Basic, part: str, field: str) -> Basic | None:
    """From a part that covers each parameter's unit, and any other function once the model asks for it."""
    name = _parameter(solved, unit)
    if unit in solved.problem.units.values() or (isinstance(unit, Entry) and unit.array == name):
        value = getattr(getattr(solved, part), field).get(name.name)
        return value if isinstance(value, tuple) else _about(solved, unit, value, [unit])
    return getattr(getattr(solved.about(unit), part), field).get(str(unit))


def _end(solved: Inference, unit: Basic, side: int) -> Basic | None:
    ends = _sampled(solved, unit, "interval", "ends")
    return ends and ends[side]


def _by_moments(solved: Inference, function: Basic) -> Basic | None:
    """A function's estimate is that function of the estimates."""
    units, found = solved.problem.units, solved.moments.estimates
    values = {
        name: found[name.name] ** (1 / unit.as_base_exp()[1]) for name, unit in units.items() if name.name in found
    }
    return function.xreplace(values) if values else None


def _decided(solved: Inference, unit: Basic, field: str) -> Basic | None:
    subjects = [prior.subject for prior in solved.problem.model.priors]
    return _about(solved, unit, getattr(solved.decisions, field).get(_parameter(solved, unit).name), subjects)


def normalisers(solved: Inference, kind: str) -> list[Expr]:
    """The logarithm of the factor that makes likelihood times prior a density, if `kind` is a posterior."""
    log_evidence = getattr(solved.posterior, "log_evidence", None) if kind.endswith("posterior") else None
    return [] if log_evidence is None else [-log_evidence]


INFERRED: dict[str, Callable[..., Basic | None]] = {
    "fisher": lambda solved, unit: solved.fisher(unit),
    "posterior-mean": partial(_posterior_moment, moment="mean"),
    "posterior-variance": partial(_posterior_moment, moment="variance"),
    "posterior-median": partial(_decided, field="absolute"),
    "risk": partial(_decided, field="risk"),
    "bayes-risk": partial(_decided, field="bayes_risk"),
    "moments": _by_moments,
    **{kind: partial(_end, side=side) for side, kind in enumerate(ENDS)},
    **{field: partial(_sampled, part="bias", field=field) for field in ("bias", "variance", "mse")},
    "umvue": partial(_sampled, part="umvue", field="estimates"),
    **dict.fromkeys(("bound", "delta-variance"), lambda solved, function: solved.bound(function)),
    **{kind: lambda solved, null, field=field: getattr(solved.test(null.name), field) for kind, field in TESTS.items()},
    "evidence": lambda solved: next((exp(-each) for each in normalisers(solved, "posterior")), None),
    "log-evidence": lambda solved: getattr(solved.posterior, "log_evidence", None),
    "predictive": lambda solved: getattr(solved.predictive, "value", None),
}
ESTIMATORS = ("moments", "umvue", "posterior-mean", "posterior-median")
ABOUT_A_FUNCTION = ("moments", "umvue", "bias", "variance", "mse", "bound", "delta-variance", *ENDS)
ABOUT_A_PARAMETER = (
    *SLOPES,
    *(kind for kind in INFERRED if kind not in ("evidence", "log-evidence", "predictive", *TESTS)),
)
KINDS = (
    "likelihood",
    "loglik",
    "posterior",
    "logposterior",
    "prior",
    "logprior",
    *SLOPES,
    *INFERRED,
    "conditional",
    "sufficient",
)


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
    """`kind` is "estimate", "equation" or one of `KINDS`. `about` is what is estimated, or differentiated by."""

    kind: str
    about: tuple[Basic, ...] = ()

    @property
    def needs_solving(self) -> bool:
        return self.kind not in SCALES and self.kind not in SLOPES

    def value(self, solved: Inference) -> Basic | None:
        """None where it was not derived. An iterated parameter stands for its own estimate."""
        if self.kind == "estimate":
            return with_formulas(self.about[0], solved.solution)  # by invariance
        if self.kind in SLOPES:
            return DerivativeOf(solved.problem.objective, *self.about)
        if self.kind in INFERRED:
            return INFERRED[self.kind](solved, *self.about)
        return quantity(solved.problem, self.kind)


EQUATION = Target("equation")


def named_by(side: Basic) -> Target | None:
    """The target that a left side such as ℓ(p) or dℓ/dp names."""
    kinds = {"postmean": "posterior-mean", "postvariance": "posterior-variance"}
    if isinstance(side, Quantity) and (kind := kinds.get(side.role, side.role)) in KINDS:
        about = side.at[:1] if kind in ABOUT_A_PARAMETER else ()
        return None if Tuple(*about).has(Statistic, Column, DerivativeOf) else Target(kind, about)
    if isinstance(side, DerivativeOf) and isinstance(side.of, Quantity) and SCALES.get(side.of.role) == "term":
        return next(
            (Target(kind, side.variables) for kind, order in SLOPES.items() if order == len(side.variables)), None
        )
    return None


def solved_for_quantity(left: Basic, right: Basic) -> tuple[Basic, Basic]:
    """−ℓ/n = f as ℓ = −n·f."""
    if not left.is_Mul or left.is_Matrix:
        return left, right
    scale, named = left.as_independent(Quantity, DerivativeOf, as_Add=False)
    is_fixed = all(name.name in ("n", "N") for name in scale.free_symbols) and not scale.has(Statistic)
    if not (is_fixed and isinstance(named, Quantity | DerivativeOf)):
        return left, right
    return named, right / scale if right.is_Matrix else Add(*(term / scale for term in Add.make_args(right)))
