"""A model as it was read: plain immutable records."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sympy import Basic, Expr, Symbol, oo
from sympy.logic.boolalg import Boolean

from derive.domains import Domain
from derive.families.family import Family


@dataclass(frozen=True)
class Named:
    """A family of the catalogue. `arguments` is in positional order, under the keywords that the model meant."""

    family: Family
    arguments: Mapping[str, Basic]

    @property
    def values(self) -> tuple[Basic, ...]:
        """The arguments as the family's own parameters: sd=σ gives the variance σ²."""
        pairs = zip(self.family.parameters, self.arguments.items(), strict=True)
        return tuple(
            value if keyword == parameter.keyword else parameter.alternatives[keyword](value)
            for parameter, (keyword, value) in pairs
        )


@dataclass(frozen=True)
class Typed:
    """The user's `density(…)`, or `pmf(…)` if the support is integer, as a function of `variable`."""

    variable: Expr
    density: Expr
    support: Domain


@dataclass(frozen=True)
class Table:
    """`pmf({outcome: probability, …})`; an outcome is a number or a `Label`."""

    probabilities: Mapping[Basic, Expr]


@dataclass(frozen=True)
class Truncated:
    base: "Law"
    lower: Expr = -oo
    upper: Expr = oo


@dataclass(frozen=True)
class Censored:
    """Censored on `side` where `event` is 0, or known only to lie between the value and `upper`."""

    base: "Law"
    event: Expr | None = None
    side: Literal["left", "right"] = "right"
    upper: Expr | None = None


@dataclass(frozen=True)
class Mixture:
    weights: tuple[Expr, ...]
    components: tuple["Law", ...]


@dataclass(frozen=True)
class Flat:
    """The improper uniform prior."""


@dataclass(frozen=True)
class Jeffreys:
    """The prior proportional to the root of the Fisher information."""


Law = Named | Typed | Table | Truncated | Censored | Mixture | Flat | Jeffreys


@dataclass(frozen=True)
class Statement:
    """`subject ~ law`. A prior's subject may be an expression (σ²), a whole vector, or `Entry(w, j)` for each j."""

    subject: Basic
    law: Law


@dataclass(frozen=True)
class Sample:
    """Independent rows that share an index. `columns` holds the observed subjects first, then the covariates."""

    size: Symbol
    statements: tuple[Statement, ...]
    columns: tuple[Basic, ...]


@dataclass(frozen=True)
class Model:
    """Parameters and constants are `symbol`s or `MatrixSymbol`s, in order of first appearance."""

    text: str
    samples: tuple[Sample, ...]
    parameters: tuple[Basic, ...]
    constants: tuple[Basic, ...] = ()
    priors: tuple[Statement, ...] = ()
    constraints: tuple[Boolean, ...] = ()  # only those that were typed, one inequality each
    latent: tuple[Statement, ...] = ()  # unobserved columns; these are in no sample's statements or columns

    @property
    def observations(self) -> list[Statement]:
        return [statement for sample in self.samples for statement in sample.statements]

    @property
    def observed_names(self) -> tuple[str, ...]:
        return tuple(statement.subject.name for statement in self.observations)
