"""How to get from the data to the estimates."""

from dataclasses import dataclass
from typing import Literal

from sympy import Expr, Symbol
from sympy.logic.boolalg import Boolean

from derive.domains import Domain


class Plan:
    """Each route through the solver has its own kind of plan, and the estimator has a generator for each."""

    @property
    def closed_form(self) -> bool:
        """Whether every estimate is an explicit formula."""
        raise NotImplementedError


@dataclass(frozen=True)
class Case:
    """What happens to one parameter `when` a condition holds.

    stationary  `value` is a root of the derivative; only here does curvature give a standard error
    edge        `value` is an end of the parameter's range
    kink        `value` is a corner of the objective; a `Median` may be the midpoint of a tie
    midpoint    every point of `interval` maximises, and `value` is its middle
    runaway     no estimate: the objective rises as the parameter tends to `value`, which it cannot reach
    flat        no estimate: the objective does not depend on the parameter
    valley      no estimate: the objective is unbounded at both ends of `interval`
    """

    when: Boolean
    kind: Literal["stationary", "edge", "kink", "midpoint", "runaway", "flat", "valley"]
    value: Expr | None = None
    interval: tuple[Expr, Expr] | None = None

    @property
    def exists(self) -> bool:
        return self.kind in ("stationary", "edge", "kink", "midpoint")


@dataclass(frozen=True)
class Maximiser:
    """The global maximiser in one parameter. The first case that holds applies, and the last one always holds."""

    parameter: Symbol
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Iteration:
    """What is left for a numeric search: `objective` has the profiled parameters substituted out.

    The ends of `domains` may hold statistics, but none of the iterated parameters; `constraints` are the conditions
    that do. `unimodal` says that any stationary point was proved to be the global maximum.
    """

    parameters: tuple[Symbol, ...]
    objective: Expr
    domains: tuple[Domain, ...]
    constraints: tuple[Boolean, ...] = ()
    unimodal: bool = False


@dataclass(frozen=True)
class Chain(Plan):
    """Scalar parameters, in the order of evaluation. Each part may use the parameters found before it.

    `checks` are conditions on statistics without which no parameter value fits the data.
    """

    before: tuple[Maximiser, ...]
    iteration: Iteration | None = None
    after: tuple[Maximiser, ...] = ()
    checks: tuple[Boolean, ...] = ()

    @property
    def closed_form(self) -> bool:
        return self.iteration is None
