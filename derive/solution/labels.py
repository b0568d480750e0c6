"""Plans that treat a category, a group or a component through one generic index."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeVar

from sympy import Basic, Expr, MatrixSymbol, Symbol, true
from sympy.logic.boolalg import Boolean

from derive.expressions import Column
from derive.solution.plan import Plan
from derive.solution.problem import Problem

if TYPE_CHECKING:
    from derive.solution import Solution

Kind = TypeVar("Kind")


def of_kind(record: object, kind: type[Kind]) -> Kind:
    """A plan, law or part that its route has already shown to be of this kind."""
    assert isinstance(record, kind)
    return record


@dataclass(frozen=True)
class Simplex(Plan):
    """Probabilities in proportion to each category's count plus `added`, the prior's power of that probability."""

    parameter: MatrixSymbol
    index: Symbol
    count: Expr
    added: Expr
    log_prior: Expr
    closed_form = True


@dataclass(frozen=True)
class Entrywise(Plan):
    """A vector that is iterated. The Hessian of `objective` is diag(`diagonal`), plus `common` in every cell."""

    parameter: MatrixSymbol
    index: Symbol
    objective: Expr
    score: Expr
    diagonal: Expr
    common: Expr
    closed_form = False


@dataclass(frozen=True)
class Listed(Plan):
    """Vector arguments written out in scalar parameters. `scalar` reads each of `entries` as columns of its own.

    A column of labels has no entries: `scalar` reads their ranks, from 1 up to the number in `categories`.
    """

    scalar: Solution
    entries: Mapping[Basic, tuple[Column, ...]]
    categories: Mapping[Column, int]
    meanings: Mapping[Basic, Basic]  # of those columns, on the page

    @property
    def closed_form(self) -> bool:
        return self.scalar.plan.closed_form


@dataclass(frozen=True)
class Sharing:
    """Parameters for each label beside shared ones, in the plain symbols that `scalars` gives for each vector.

    `pooled` is the model with one label. `own` solves one label's rows, with the shared parameters as constants.
    `shared` solves all the rows for the rest, and `order` says how the two fit together:

    own-first     its columns `summaries` hold each row's own estimates, which do not depend on the shared ones
    substituted   those columns hold statistics of the row's label, from which the own estimates follow
    shared-first  it does not need the own estimates
    nested        it solves the pooled model, only to start a search over the profile
    """

    scalars: Mapping[MatrixSymbol, Symbol]
    pooled: Problem
    own: Solution
    shared: Solution | None = None
    order: Literal["own-first", "substituted", "shared-first", "nested"] = "own-first"
    summaries: Mapping[Column, Expr] = field(default_factory=dict)

    @property
    def closed_form(self) -> bool:
        parts = (self.own, self.shared or self.own)
        return self.order != "nested" and all(part.plan.closed_form for part in parts)


@dataclass(frozen=True)
class Groups(Plan):
    """Where the model draws the labels, with the probabilities `weights`, `shares` estimates those if unknown."""

    label: Column
    sharing: Sharing
    shares: Simplex | None = None
    weights: MatrixSymbol | None = None
    meanings: Mapping[Basic, Basic] = field(default_factory=dict)  # of one label's plain symbols, on the page

    @property
    def closed_form(self) -> bool:
        return self.sharing.closed_form


@dataclass(frozen=True)
class Component:
    """`log_density` holds for the rows that are `inside` the component's support."""

    log_weight: Expr
    log_density: Expr
    continuous: bool
    inside: Boolean = true


@dataclass(frozen=True)
class ListedMixture(Plan):
    """`m_step` has one sample for each component, whose rows are weighted by its responsibilities."""

    components: tuple[Component, ...]
    m_step: Solution
    corners: Mapping[Symbol, Expr]  # parameters that peak at some row's value of a term
    closed_form = False


@dataclass(frozen=True)
class LatentLabels(Plan):
    """K components of one form, in the plain symbols of `m_step`. `shares` is None where the `weights` are known."""

    component: Component
    weights: MatrixSymbol
    m_step: Sharing
    shares: Simplex | None
    corners: Mapping[Symbol, Expr]
    closed_form = False


class StackedGroups(Groups):
    """Each label has vectors or matrices, so that `own` and `shared` are not chains."""


class StackedLatentLabels(LatentLabels):
    """Each component has vectors or matrices."""
