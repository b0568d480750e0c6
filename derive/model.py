"""A model as it was read: plain immutable records."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sympy import Basic, Eq, Expr, ImmutableMatrix, MatrixSymbol, Piecewise, Rel, S, Symbol, Tuple, default_sort_key, oo
from sympy.logic.boolalg import Boolean

from derive.domains import BINARY, Domain
from derive.expressions import Entry
from derive.expressions.lags import Lag, lag_of
from derive.expressions.single import One
from derive.families.family import Family, Moments


@dataclass(frozen=True)
class Named:
    """A family of the catalogue. `arguments` is in positional order, under the keywords that the model meant."""

    family: Family
    arguments: Mapping[str, Basic]

    @property
    def values(self) -> tuple[Basic, ...]:
        """The arguments as the family's own parameters: sd=σ gives the variance σ²."""
        values: list[Basic] = []
        for parameter, (keyword, value) in zip(self.family.parameters, self.arguments.items(), strict=True):
            values.append(value if keyword == parameter.keyword else parameter.alternatives[keyword](value, *values))
        return tuple(values)


@dataclass(frozen=True)
class Typed:
    """The user's `density(…)`, or `pmf(…)` if the support is integer, as a function of `variable`."""

    variable: Expr
    density: Expr
    support: Domain
    # For the page only: what was typed, if the density is its derivative.
    cdf: Expr | None = field(default=None, compare=False)
    survival: Expr | None = field(default=None, compare=False)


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
    """Censored on `side` where `event` is 0, or known only to lie between the value and `upper`.

    A value that equals its `upper` is exact, and one whose `upper` is infinite is censored on the right.
    """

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


def probabilities_of(law: Law) -> Basic | None:
    """The argument whose entries sum to 1, if the law has one."""
    pairs = zip(law.family.parameters, law.values, strict=True) if isinstance(law, Named) else ()
    return next((value for parameter, value in pairs if parameter.simplex), None)


@dataclass(frozen=True)
class Statement:
    """`subject ~ law`. A prior's subject may be an expression (σ²), a whole vector, or `Entry(w, j)` for each j."""

    subject: Basic
    law: Law


@dataclass(frozen=True)
class Sample:
    """Rows that share an index, and are independent given their columns, which may hold earlier rows' values.

    `columns` holds the observed subjects first, then the covariates.
    In a part of a model, a row counts with the `weight` of one label's indicator, or of a responsibility.
    """

    size: Symbol
    statements: tuple[Statement, ...]
    columns: tuple[Basic, ...]
    weight: Expr = S.One

    @property
    def lags(self) -> dict[str, Lag]:
        """By the names of the lagged columns."""
        return {lag.name: lag for lag in map(lag_of, self.columns) if lag}

    @property
    def order(self) -> int:
        """How many of the first rows serve only as the past of the others."""
        return max((lag.steps for lag in self.lags.values()), default=0)

    @property
    def given(self) -> tuple[Basic, ...]:
        """The columns that the user supplies."""
        return tuple(column for column in self.columns if not lag_of(column))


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
    label_counts: Mapping[Basic, Expr] = field(default_factory=dict)  # the number of labels of each column of labels
    stacks: Mapping[Basic, Expr] = field(default_factory=dict)  # that number, for an array that each label has
    estimands: tuple[Expr, ...] = ()  # functions of the parameters that are listed under `estimate`
    reserved: tuple[Basic, ...] = ()  # in a part of a model, the names of the whole
    equalities: tuple[Eq, ...] = ()  # each is linear in the entries of one vector
    effects: tuple[Statement, ...] = ()  # unobserved numbers of each row or group, which are integrated out
    hierarchy: "Model | None" = None  # the model as it was typed, where its effects are already in the rows' law
    definitions: Mapping[Basic, Expr] = field(default_factory=dict)  # for the page only: the statements spell them out

    @property
    def observations(self) -> list[Statement]:
        return [statement for sample in self.samples for statement in sample.statements]

    @property
    def statements(self) -> list[Statement]:
        return [*self.latent, *self.observations, *self.effects, *self.priors]

    @property
    def listed_lengths(self) -> dict[Expr, int]:
        """The sizes of arrays that a list among the arguments of their law fixes."""
        return {
            statement.subject.rows: listed.rows
            for statement in self.statements
            if statement.subject.is_Matrix and isinstance(statement.law, Named)
            for listed in Tuple(*statement.law.arguments.values()).atoms(ImmutableMatrix)
        }

    @property
    def simplexes(self) -> set[Basic]:
        """The vectors whose entries sum to 1."""
        laws = (statement.law for statement in (*self.latent, *self.observations))
        found = {getattr(vector, "array", vector) for vector in map(probabilities_of, laws)}
        found |= {
            getattr(prior.subject, "array", prior.subject)
            for prior in self.priors
            if isinstance(prior.law, Named) and prior.law.family.simplex
        }
        return {vector for vector in found if isinstance(vector, MatrixSymbol)}

    @property
    def single_columns(self) -> dict[Basic, One]:
        """The columns of each sample that has one observation, with that sample's size."""
        return {column: each.size for each in self.samples if isinstance(each.size, One) for column in each.columns}

    @property
    def endless_columns(self) -> set[Basic]:
        """The upper limits of censored values, which may be infinite."""
        laws = (statement.law for statement in self.observations)
        return {law.upper for law in laws if isinstance(law, Censored) and law.upper is not None}

    @property
    def has_lags(self) -> bool:
        return any(sample.order for sample in self.samples)

    @property
    def dependence(self) -> str | None:
        """What keeps the rows from being independent draws of laws that are smooth in the parameters."""
        return "change" if self.changes else "effects" if self.effects else "lags" if self.has_lags else None

    @property
    def as_typed(self) -> "Model":
        return self.hierarchy or self

    @property
    def grouping(self) -> Basic | None:
        """The column of labels that picks the effects, unless each row has its own."""
        counts = {each.subject.array.rows for each in self.effects if isinstance(each.subject, Entry)}
        return next((label for label, count in self.label_counts.items() if count in counts), None)

    @property
    def changes(self) -> list[Boolean]:
        """The inequalities between the data and a parameter, at which the law of a row changes."""
        indicators = (
            each for statement in self.observations for each in Tuple(*typed_parts(statement.law)).atoms(Piecewise)
        )
        relations = {relation for each in indicators for relation in each.atoms(Rel)}
        return sorted((each for each in relations if not each.free_symbols.isdisjoint(self.parameters)), key=str)

    @property
    def observed_names(self) -> tuple[str, ...]:
        return tuple(statement.subject.name for statement in self.observations)


def listed_chances(law: Law) -> dict[Basic, Expr] | None:
    """The probability of each outcome, in order, if the law has a fixed few. A list's outcomes count from 0."""
    if isinstance(law, Table):
        return dict(sorted(law.probabilities.items(), key=lambda pair: default_sort_key(pair[0])))
    if isinstance(law, Named) and law.family.labelled and isinstance(listed := law.values[0], ImmutableMatrix):
        return {S(place): chance for place, chance in enumerate(listed)}
    if isinstance(law, Named) and law.family.support == BINARY:
        return {outcome: law.family.density(outcome, *law.values) for outcome in (S.Zero, S.One)}
    return None


def named_law(statement: Statement) -> Named:
    """The law of a statement that is known to name a family."""
    assert isinstance(statement.law, Named)
    return statement.law


def row_sum(statement: Statement) -> Expr:
    """What the entries of one vector of counts or proportions add up to. A label counts once."""
    law = named_law(statement)
    return S.One if law.family.simplex or law.family.labelled else law.values[0]


def flattened(law: Law) -> Mixture:
    """One list of components. A censored mixture is the mixture of its censored components."""
    if isinstance(law, Censored):
        base = flattened(law.base)
        return Mixture(base.weights, tuple(replace(law, base=part) for part in base.components))
    if not isinstance(law, Mixture):
        return Mixture((S.One,), (law,))
    inner = [flattened(part) for part in law.components]
    weights = (outer * weight for outer, part in zip(law.weights, inner, strict=True) for weight in part.weights)
    return Mixture(tuple(weights), tuple(each for part in inner for each in part.components))


def runs_over_entries(statement: Statement) -> bool:
    """Whether the statement is about a label, a vector of counts or a vector of proportions."""
    law = statement.law
    return isinstance(law, Named) and (law.family.simplex or probabilities_of(law) is not None)


def moments_of(law: Named) -> Moments:
    """Those of a law of arrays."""
    assert law.family.moments
    return law.family.moments


def typed_parts(law: Law) -> list[Basic]:
    """The expressions that a law was written with."""
    match law:
        case Named(_, arguments):
            return list(arguments.values())
        case Typed(_, density, support):
            return [density, support.lower, support.upper]
        case Table(probabilities):
            return list(probabilities.values())
        case Truncated(base, lower, upper):
            return [*typed_parts(base), lower, upper]
        case Censored(base):
            return typed_parts(base)
        case Mixture(weights, components):
            return [*weights, *(part for component in components for part in typed_parts(component))]
    return []
