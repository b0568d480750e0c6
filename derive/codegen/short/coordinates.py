"""What Newton's method moves. Each coordinate steps in its own unit: towards a finite end, the distance to it."""

from dataclasses import dataclass
from functools import cached_property

from sympy import Abs, Basic, Expr, S, exp

from derive.codegen.short.nodes import Index
from derive.domains import Domain
from derive.expressions import Group

AT_END = 1e-12  # of the way from a closed end to the start


@dataclass(frozen=True)
class Coordinate:
    """A number or a vector to search over, in index notation. `scale` is its unit if its range has no end."""

    name: str
    value: Expr
    axes: tuple[Index, ...]
    domain: Domain
    start: Expr
    scale: Expr

    @cached_property
    def other_axes(self) -> tuple[Index, ...]:
        """For the columns of the information matrix."""
        return tuple(Index(index.length) for index in self.axes)

    def across(self, expression: Expr) -> Expr:
        return expression.xreplace(dict(zip(self.axes, self.other_axes, strict=True)))

    @property
    def size(self) -> Expr:
        return self.axes[0].length if self.axes else S.One

    @property
    def gaps(self) -> dict[int, Expr]:
        """The distance to each finite end, by its side."""
        ends = {-1: self.domain.lower, 1: self.domain.upper}
        return {side: _grouped(side * (end - self.value)) for side, end in ends.items() if not end.is_infinite}

    @property
    def closed_ends(self) -> dict[int, Expr]:
        ends = {-1: (self.domain.lower, self.domain.lower_closed), 1: (self.domain.upper, self.domain.upper_closed)}
        return {side: end for side, (end, is_closed) in ends.items() if is_closed and side in self.gaps}

    @property
    def unit(self) -> Expr:
        if len(gaps := self.gaps) == 2:
            return gaps[-1] * gaps[1] / (self.domain.upper - self.domain.lower)
        return next(iter(gaps.values()), self.scale)

    @property
    def unit_slope(self) -> Expr:
        if len(gaps := self.gaps) == 2:
            return (gaps[1] - gaps[-1]) / (self.domain.upper - self.domain.lower)
        return S(-sum(gaps))

    def moved(self, step: Expr) -> Expr:
        """By a step in the number itself, in the logarithm of its one gap, or in the logit between its ends."""
        lower, upper, gaps = self.domain.lower, self.domain.upper, self.gaps
        if len(gaps) == 2:
            return lower + (upper - lower) / (1 + gaps[1] / gaps[-1] * exp(-step))
        if not gaps:
            return self.value + self.scale * step
        return lower + gaps[-1] * exp(step) if -1 in gaps else upper - gaps[1] * exp(-step)

    @property
    def reach(self) -> Expr:
        """The change that matters, in units. On the whole line it grows with the distance from the start."""
        return S.One if self.gaps else 1 + Abs(self.value - self.start) / self.scale

    def is_at(self, side: int) -> Basic:
        end = self.closed_ends[side]
        return self.gaps[side] < AT_END * (Abs(end) + Abs(self.start - end))


def _grouped(value: Expr) -> Expr:
    return Group(value) if value.is_Add else value
