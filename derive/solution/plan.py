"""How to get from the data to the estimates: a sequence of updates, some of which hold a solution of their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from sympy import Basic, Expr, MatrixExpr, MatrixSymbol, Symbol
from sympy.logic.boolalg import Boolean

from derive.expressions import Column
from derive.solution.objective import Objective
from derive.solution.problem import Problem
from derive.solution.steps import Step


@dataclass(frozen=True)
class Case:
    """What happens to one parameter `when` a condition holds.

    stationary  `value` is a root of the derivative; only here does curvature give a standard error
    edge        `value` is an end of the parameter's range
    kink        `value` is a corner of the objective; a `Median` may be the midpoint of a tie
    midpoint    every point of `interval` maximises, and `value` is its middle
    unattained  no estimate: the objective rises as the parameter tends to `value`, which it cannot reach
    flat        no estimate: the objective does not depend on the parameter
    valley      no estimate: the objective is unbounded at both ends of `interval`
    """

    when: Boolean
    kind: Literal["stationary", "edge", "kink", "midpoint", "unattained", "flat", "valley"]
    value: Expr | None = None
    interval: tuple[Expr, Expr] | None = None
    stated: Boolean | None = None  # of a last case, which always holds: what it comes to once the others have failed

    @property
    def exists(self) -> bool:
        return self.kind in ("stationary", "edge", "kink", "midpoint")


@dataclass(frozen=True)
class Formula:
    """The global maximiser in one number. The first case that holds applies, and the last one always holds."""

    parameter: Symbol
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class ArrayFormula:
    """The maximiser in one array.

    Where the array is uncorrelated with the other parameters, `information` gives its curvature. For a vector that is
    minus the Hessian. For probabilities that maximise Σ cₖ log pₖ it is cₖ, in the generic index of `value`. For a
    matrix B/m or mB⁻¹ it is m. A matrix has an estimate only if m is positive and its `scatter` B is positive definite.
    """

    parameter: MatrixSymbol
    value: Basic
    information: Basic | None = None
    scatter: MatrixExpr | None = None


@dataclass(frozen=True)
class LinearSolve:
    """The normal equations. The log-likelihood is `rest` − (scale/2)·Σ weightᵢ·(responseᵢ − Σ column·coefficient)².

    A quadratic prior adds (w − m)ᵀP(w − m) to that sum, for the (P, m) in `shrinkage`, and leaves `prior_rest`.
    `least` names the minimum. A prior that holds −c|wⱼ − m| has (c, m) in `kinks`. With kinks or bounds the problem
    `is_nonsmooth`, and takes coordinate descent.
    """

    size: Symbol
    columns: Mapping[Basic, Basic]
    response: Expr
    weight: Expr
    scale: Expr
    rest: Expr
    shrinkage: Mapping[Basic, tuple[Basic, Basic]]
    prior_rest: Expr
    kinks: Mapping[Basic, tuple[Expr, Expr]]
    least: Symbol
    is_nonsmooth: bool


@dataclass(frozen=True)
class Definition:
    """A name for a statistic that later updates use. `when_zero` says what a value of 0 means."""

    name: Basic
    value: Basic
    when_zero: str = ""


@dataclass(frozen=True)
class Check:
    """A condition on statistics without which no parameter value fits the data."""

    condition: Boolean


@dataclass(frozen=True)
class Subproblem:
    """A part of the objective, maximised on its own. Its constants may be the results of earlier updates.

    `columns` defines any columns of its own. With a `label` they are in the names of that label's `ForEach`, and each
    row gets its own label's value. If its cases belong on the page, `meanings` says what its names stand for there.
    """

    solution: Solution
    meanings: Mapping[Basic, Basic] | None = None
    columns: Mapping[Basic, Basic] = field(default_factory=dict)
    label: Column | None = None


@dataclass(frozen=True)
class ForEach:
    """One `body` for the rows of each label, with the shared parameters as constants.

    `arrays` gives the array that holds each of the body's names for all the labels. The body's `offsets` are columns
    that hold shared arrays. `pooled` is the whole model with one label, and `meanings` is as for a `Subproblem`.
    """

    label: Column
    body: Solution
    arrays: Mapping[Basic, MatrixSymbol]
    pooled: Problem
    meanings: Mapping[Basic, Basic]
    offsets: Mapping[Column, Expr] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """The rows whose `position` is below the `parameter` are the first sample of the `sides`, and the rest its second.

    Each of those has copies of the columns, in their order.
    """

    parameter: Symbol
    position: Expr
    sides: Solution


@dataclass(frozen=True)
class Search:
    """A numeric search over the objective's blocks, less those that are `profiled` out for each label.

    A `change` point is searched by trying each split of the rows, with all else profiled out.
    It is `unimodal` if any stationary point was proved to be the global maximum, and `concave` if the objective was
    proved to be so in the coefficients of its predictors.
    """

    objective: Objective
    unimodal: bool = False
    concave: bool = False
    profiled: ForEach | None = None
    change: Change | None = None


@dataclass(frozen=True)
class Iterate:
    """Repeat the `body` for as long as the objective rises.

    If the objective has a mixture this is EM, and the body is the M-step. A parameter in `corners`, such as a median or
    an end of a support, then peaks at some row's value of its expression. Otherwise this is coordinate ascent, with the
    vectors at each of the `starts` in turn.
    """

    body: Solution
    objective: Objective
    corners: Mapping[Basic, Expr] = field(default_factory=dict)
    starts: tuple[Basic, ...] = ()


Update = Formula | ArrayFormula | LinearSolve | Definition | Check | Subproblem | ForEach | Search | Iterate
Plan = tuple[Update, ...]
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Solution:
    """`estimates` holds each parameter's textbook formula by name, clamped to any typed limits.

    A formula is in statistics and constants alone, but for the `Hat` of a parameter that is iterated.
    It holds under `conditions`; the plan has every other case.
    """

    problem: Problem
    plan: Plan
    estimates: Mapping[str, Basic]
    conditions: tuple[Boolean, ...]
    steps: tuple[Step, ...]

    def updates(self, kind: type[Kind]) -> list[Kind]:
        """The plan's own updates of one kind."""
        return [update for update in self.plan if isinstance(update, kind)]

    def all_updates(self) -> Iterator[Update]:
        """The updates, each followed by those of the subproblem or label that it solves."""
        for update in self.plan:
            yield update
            if isinstance(update, Subproblem):
                yield from update.solution.all_updates()
            elif isinstance(update, ForEach):
                yield from update.body.all_updates()

    @property
    def is_closed_form(self) -> bool:
        """Whether every estimate is an explicit formula."""
        return not any(
            isinstance(update, Search | Iterate) or (isinstance(update, LinearSolve) and update.is_nonsmooth)
            for update in self.all_updates()
        )
