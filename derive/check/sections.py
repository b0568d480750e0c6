"""The check of the further sections of a write-up. Each chain of equations is tried in numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from sympy import Basic, Derivative, Integral, Rational, S, Sum, Tuple

from derive.algebra.evaluate import Point, evaluate, holds
from derive.algebra.numbers import Undefined, Value, agree, mp
from derive.algebra.points import Sampler
from derive.check.claims.hats import bare, held
from derive.check.claims.targets import quantity
from derive.check.meanings import Meanings
from derive.domains import Domain
from derive.expressions import (
    CONST,
    Statistic,
    varies,
)
from derive.printer import Applied, Conditioned, Within
from derive.solution import Line, Solution, Step

SIZES = (6, 7, 8, 9)  # large enough for the moments of a reciprocal to exist
TOLERANCE = mp.mpf("1e-6")  # of a quadrature with few nodes
FAILURES = 2  # one failure may be that of the quadrature


def first_false_line(solution: Solution, steps: Iterable[Step]) -> Line | None:
    return next((line for line, is_true in SectionAudit(solution).outcomes(list(steps)) if is_true is False), None)


class SectionAudit:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem = solution, solution.problem
        self.sampler, self.meanings = Sampler(self.problem), Meanings(solution)
        self._integrals: defaultdict[Basic, dict[str, Basic | None]] = defaultdict(dict)

    @cached_property
    def points(self) -> list[Point]:
        return [point for rows in SIZES if (point := self.sampler.draw("generic", rows))]

    def outcomes(self, steps: list[Step]) -> Iterator[tuple[Line, bool | None]]:
        """Whether each equation holds; None where it defines something or cannot be evaluated."""
        for step in steps:
            self.meanings.look_ahead(step, [later for later in steps if later.section == step.section])
            head, known = None, None
            for line in (line for line in step.lines if isinstance(line, Line) and line.relation in "=∝"):
                if line.left is not None:
                    head, known = line.left, self._left_side(line, step)
                given = self.meanings.value_of(line.right)
                is_tried = given is not None and known is not None
                yield line, (known == given or self._agrees(given, known, head, line, step)) if is_tried else None
                known = given if known is None or line.relation == "∝" else known
                if given is not None and head is not None and self.meanings.is_named(head):
                    self.meanings.known[head] = given

    def _left_side(self, line: Line, step: Step) -> Basic | None:
        """A name takes a new meaning with each line, unless the step says that it `restates` it."""
        if isinstance(line.left, Applied) and isinstance(line.left.argument, Conditioned):
            return quantity(self.problem, "posterior")
        if isinstance(line.left, Applied) or (self.meanings.is_new(line.left) and not step.values.get("restates")):
            return None
        return self.meanings.value_of(line.left)

    def _agrees(self, given: Basic, known: Basic, head: object, line: Line, step: Step) -> bool | None:
        failures = 0
        for point in self.points:
            with suppress(Undefined):
                point = self._with_ranges(point, step)
                if not all(holds(each, point) for each in (*_conditions(step), *map(bare, self.solution.conditions))):
                    continue
                if self._agrees_at(given, known, point, self._varied(head, line)):
                    return True
                failures += 1
        return False if failures >= FAILURES else None

    def _varied(self, head: object, line: Line) -> tuple[str, tuple[Basic, ...]] | None:
        """Where constants do not count: whether they are a factor or a term, and what they are free of."""
        names = self.problem.parameters
        if isinstance(head, Applied) and isinstance(head.argument, Conditioned):
            names = held(head.argument.subject, names)
        has_constant = isinstance(line.right, Basic) and line.right.has(CONST)
        return ("term", names) if has_constant else ("factor", names) if line.relation == "∝" else None

    def _agrees_at(
        self, given: Basic, known: Basic, point: Point, varied: tuple[str, tuple[Basic, ...]] | None
    ) -> bool:
        sides = Tuple(given, known).xreplace({CONST: S.Zero})
        values = [evaluate(self._with_integrals_taken(side, point), point, TOLERANCE**2) for side in sides]
        if varied:
            if (moved := self.sampler.moved(point)) is None or any(name.is_Matrix for name in varied[1]):
                raise Undefined("no second choice of the parameters")
            other = {**point, **{name.name: moved[name.name] for name in varied[1]}}
            seconds = [evaluate(side, other) for side in sides]
            if varied[0] == "factor" and not all(seconds):
                raise Undefined("the density vanishes at the second choice")
            values = [a - b if varied[0] == "term" else a / b for a, b in zip(values, seconds, strict=True)]
        return agree(values[0], values[1], TOLERANCE)

    def _with_integrals_taken(self, side: Basic, point: Point) -> Basic:
        """Quadrature is slow, so an integral is taken once at each point, and is dropped once it has failed twice."""
        if side.has(Derivative) or any(node.has(Integral, Sum) for node in side.atoms(Statistic)):
            return side
        values = {}
        for node in (node for node in side.atoms(Integral, Sum) if not node.function.has(Integral, Sum)):
            taken = self._integrals[node]
            if (key := str(point)) not in taken and [*taken.values()].count(None) < FAILURES:
                taken[key] = None
                taken[key] = Rational(str(evaluate(node, point)))
            if taken.get(key) is None:
                raise Undefined("the quadrature failed")
            values[node] = taken[key]
        return side.xreplace(values)

    def _with_ranges(self, point: Point, step: Step) -> Point:
        """A value for each variable, such as a density's argument, whose range the step gives."""
        ranges = (value for value in step.values.values() if isinstance(value, Within) and value.value.is_Symbol)
        return {**point, **{each.value.name: _inside(each.domain, point) for each in ranges}}


def _conditions(step: Step) -> tuple[Basic, ...]:
    found = step.values.get("conditions", ())
    return tuple(each for each in found if not varies(each)) if isinstance(found, tuple) else ()


def _inside(domain: Domain, point: Point) -> Value:
    lower, upper = (evaluate(end, point) for end in (domain.lower, domain.upper))
    if domain.integer:
        return upper if mp.isfinite(upper) else lower + 2
    if mp.isfinite(upper - lower):
        return (2 * lower + upper) / 3
    return lower + 0.75 if mp.isfinite(lower) else min(upper, mp.one) - 0.125
