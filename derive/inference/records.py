"""What is derived beyond the point estimate: plain immutable records, each with the steps that lead to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sympy import Basic, Expr, ImmutableMatrix, Symbol, true
from sympy.logic.boolalg import Boolean

from derive.model import Law
from derive.solution import Step


@dataclass(frozen=True)
class Posterior:
    """The distribution of `subjects` given the data. A subject is what its prior is on: σ² under a prior on σ².

    `family` is None where no kernel matched. The posterior is proper only under `conditions`. A joint posterior has
    no `law`, mean or variance of its own: its `marginals`, by parameter name, have them.
    """

    subjects: tuple[Basic, ...]
    family: str | None = None
    parameters: Mapping[str, Basic] = field(default_factory=dict)
    law: Law | None = None
    mean: Basic | None = None
    variance: Basic | None = None
    mean_exists: Boolean = true
    variance_exists: Boolean = true
    conditions: tuple[Boolean, ...] = ()
    marginals: Mapping[str, "Posterior"] = field(default_factory=dict)
    log_evidence: Expr | None = None  # None under an improper prior, too
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Derived:
    """One expression, if it was found. `law` names it where it is a density of the catalogue."""

    value: Expr | None = None
    law: Law | None = None
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Information:
    """Fisher information about `units`, and its inverse. `irregular` is the reason why the theory does not apply."""

    units: tuple[Expr, ...]
    total: ImmutableMatrix | None = None
    per_observation: ImmutableMatrix | None = None  # only where the rows are identically distributed
    bound: ImmutableMatrix | None = None
    irregular: str | None = None
    steps: tuple[Step, ...] = ()
    blocks: Mapping[Basic, Basic] = field(default_factory=dict)  # where some units are arrays, each one's own


@dataclass(frozen=True)
class Bias:
    """Exact moments of each unit's estimator, by parameter name, where they were found."""

    mean: Mapping[str, Expr] = field(default_factory=dict)
    bias: Mapping[str, Expr] = field(default_factory=dict)
    variance: Mapping[str, Expr] = field(default_factory=dict)
    mse: Mapping[str, Expr] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Estimators:
    """A formula for each parameter's unit by its name, and for each function under `estimate`, where one was found."""

    estimates: Mapping[str, Basic] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Unbiased:
    """An unbiased function of the complete statistic: in the data, and as the page shows it."""

    value: Basic
    shown: Basic
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Intervals:
    """The ends of each interval, by name, and whether it is `exact`. `tail` is the probability that it leaves out."""

    tail: Symbol
    ends: Mapping[str, tuple[Expr, Expr]] = field(default_factory=dict)
    exact: Mapping[str, bool] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    meanings: Mapping[Basic, Basic] = field(default_factory=dict)  # of the names in the working, such as s


@dataclass(frozen=True)
class Decisions:
    """Bayes estimators by loss, and the squared-error risks of the posterior mean. Each is by parameter name."""

    squared: Mapping[str, Basic] = field(default_factory=dict)
    absolute: Mapping[str, Basic] = field(default_factory=dict)
    zero_one: Mapping[str, Basic] = field(default_factory=dict)
    risk: Mapping[str, Basic] = field(default_factory=dict)  # at a fixed value of the parameter
    bayes_risk: Mapping[str, Basic] = field(default_factory=dict)  # averaged over the prior
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Conditionals:
    """Each parameter's law given the data and all the others, by name, where it is one of the catalogue."""

    laws: Mapping[str, Law] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class LikelihoodRatio:
    """The statistics of a test, where they were found. `ratio` is Λ on the samples where it has a formula.

    `everywhere` adds the others: Λ is 1 where the estimate meets a one-sided null, and 0 where the data rule it out.
    """

    ratio: Expr | None = None
    wald: Expr | None = None
    score: Expr | None = None
    steps: tuple[Step, ...] = ()
    everywhere: Expr | None = None


@dataclass(frozen=True)
class Sufficiency:
    """The statistics through which the likelihood sees the data, and the form of the conjugate prior."""

    statistics: tuple[Expr, ...] = ()
    complete: str | None = None  # the reason why they are complete: "family", "edge" or "edge_and_family"
    kernel: Expr | None = None
    conjugate: str | None = None  # the family's name, where the catalogue has it
    steps: tuple[Step, ...] = ()
    conjugate_steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Conjugate:
    """All that follows from a kernel in arrays.

    An array's posterior is given by its generic entry, as its estimate is.
    """

    posterior: Posterior
    evidence: Derived
    predictive: Derived
