"""Whether a value that is said to be the maximiser loses to another, judged by the objective alone."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from sympy import Basic
from sympy.logic.boolalg import Boolean

from derive.algebra.evaluate import Point, evaluate, holds
from derive.algebra.numbers import Undefined, Value, mp
from derive.algebra.points import Sampler
from derive.solution import Problem

SIZES = (1, 2, 3) * 4  # small samples of small whole numbers reach the exceptional cases
INSIDE = mp.mpf("1e-20")  # the share of the way to a rival at which an end is evaluated, where 0·log 0 has no value
NEARBY = mp.mpf("0.01")
SLACK = 1e-6  # of the objective: what a search's tolerance may cost


class Rivals:
    """For a problem whose parameters are single numbers."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.sampler = problem, Sampler(problem)

    @cached_property
    def _points(self) -> list[Point]:
        return [point for rows in SIZES if (point := self.sampler.draw("simple", rows))]

    def refute_case(self, value: Basic, when: Boolean, unless: Sequence[Boolean]) -> bool:
        """Whether, on some data that fall under the case, `value` is not the best for the only parameter."""
        (name,) = self.problem.parameters
        for point in self._points:
            if holds(when, point) and not any(holds(each, point) for each in unless):
                with suppress(Undefined):
                    claimed, drawn = evaluate(value, point), point[name.name]
                    shares = (0, 1) if self.problem.domains[name].discrete else (INSIDE, NEARBY, 1)
                    first, *others = ({**point, name.name: claimed + share * (drawn - claimed)} for share in shares)
                    if self._loses(first, others):
                        return True
        return False

    def refute_peak(self, point: Point) -> bool:
        """Whether a small move of one parameter does better."""
        with suppress(Undefined):
            return self._loses(point, self._neighbours(point))
        return False

    def _neighbours(self, point: Point) -> Iterator[Point]:
        for name in self.problem.parameters:
            value, domain = point[name.name], self.problem.domains[name]
            step = 1 if domain.integer else NEARBY * abs(value)
            others = [evaluate(each, point) for each in domain.outcomes] or [value - step, value + step]
            yield from ({**point, name.name: other} for other in others)

    def _loses(self, point: Point, rivals: Iterable[Point]) -> bool:
        height = evaluate(self.problem.objective, point)
        return any(other > height + SLACK * (1 + abs(height)) for other in self._heights(rivals))

    def _heights(self, points: Iterable[Point]) -> Iterator[Value]:
        for point in filter(self.sampler.in_range, points):
            with suppress(Undefined):
                yield evaluate(self.problem.objective, point)
