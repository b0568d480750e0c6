"""The objective as a numeric search sees it: blocks of unknowns, and sums that reach them through predictors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sympy import Basic, Expr, S, Symbol, true
from sympy.logic.boolalg import Boolean

from derive.domains import REALS, Domain
from derive.expressions import Column


@dataclass(frozen=True)
class Block:
    """One named number or array. An axis is known by its size: () for σ, (d,) for w, and (K, d) for w[g[i]].

    `domain` is the range of each entry. A simplex lies along the last axis, and a matrix along the last two.
    """

    symbol: Basic
    axes: tuple[Expr, ...] = ()
    space: Literal["interval", "simplex", "positive-definite"] = "interval"
    domain: Domain = REALS


@dataclass(frozen=True)
class Design:
    """How a block enters a predictor: its entries are gathered by the row's `labels`, and multiplied by `column`.

    b·xᵢ has the column xᵢ, X[i] @ w the column Xᵢ, a[g[i]] the label g, and X[i] @ w[g[i]] both.
    """

    column: Basic = S.One
    labels: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Predictor:
    """`name` stands for the sum of design·block over its `designs`."""

    name: Column
    designs: Mapping[Basic, Design]


@dataclass(frozen=True)
class Term:
    """The sum of `body` over some `axes`: the rows of a sample, the entries of an array, or none.

    The body is a number in the columns, the predictors and the scalar parameters. It holds an array only where that
    enters in no linear way, as a covariance matrix does. A sum over entries defines its own `columns`. The term is
    −∞ unless every row meets the conditions of its `support`.
    """

    axes: tuple[Expr, ...]
    body: Expr
    predictors: tuple[Predictor, ...] = ()
    support: tuple[Boolean, ...] = ()
    columns: Mapping[Basic, Basic] = field(default_factory=dict)


@dataclass(frozen=True)
class Component:
    """One part of a mixture. Its `term` is the log-weight plus the log-density, and is 0 outside `inside`.

    It `may_collapse` if a parameter of its own sets the height of its density. Only the rows that are `exact`, and
    not censored, have a density.
    """

    term: Term
    log_weight: Expr
    inside: Boolean = true
    is_continuous: bool = True
    may_collapse: bool = False
    exact: Expr = S.One


@dataclass(frozen=True)
class MixtureTerm:
    """The sum over a sample's rows of log Σₖ exp(componentₖ). With a `latent` label, one component stands for all."""

    size: Symbol
    components: tuple[Component, ...]
    latent: Column | None = None


@dataclass(frozen=True)
class MarginalTerm:
    """The sum over a sample's groups of log ∫ p(rows, effects). Without a `label`, each row is a group.

    In closed form, the `term` runs over the groups, whose statistics are its columns, and `effects` has the posterior
    means. Otherwise it runs over the rows, with the `nodes` as further columns: a row's share of its group, and a
    number for each effect, of which the `effects` are functions. It `is_gaussian` if it is quadratic in those.
    """

    size: Symbol
    label: Column | None
    term: Term
    effects: Mapping[str, Expr]
    nodes: tuple[Column, ...] = ()
    is_gaussian: bool = False


@dataclass(frozen=True)
class Objective:
    """The `likelihood` terms plus the `priors`, as a function of the blocks."""

    blocks: tuple[Block, ...]
    likelihood: tuple[Term | MixtureTerm | MarginalTerm, ...]
    priors: tuple[Term, ...] = ()

    @property
    def parameters(self) -> tuple[Basic, ...]:
        return tuple(block.symbol for block in self.blocks)
