"""Trying a claim on valid points, and finding the smallest on which it fails."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Literal

from sympy import Abs, Basic, Derivative, Le, MatrixSymbol, Piecewise, Rational, S, Symbol, Tuple, exp

from derive.algebra.evaluate import Point, evaluate, holds, noise_of
from derive.algebra.facts import Facts
from derive.algebra.numbers import Pole, Undefined, Unknown, Value, add, agree, is_matrix, mp, scalar, size
from derive.algebra.points import Sampler, Style
from derive.check.claims.estimates import generic_index, iterated
from derive.check.claims.hats import bare, held
from derive.check.claims.optimum import at_estimate
from derive.check.claims.targets import inference_of
from derive.check.findings import Counterexample
from derive.expressions import Across, DerivativeOf, Entry, Logistic, Phi, Product
from derive.solution import Solution

if TYPE_CHECKING:
    from derive.inference import Inference

Plan = Sequence[tuple[Style, int]]

GENERIC: Plan = [("generic", rows) for rows in (4, 5, 3, 6, 4, 7, 5, 8, 6, 9, 7, 10)]
AMPLE: Plan = [("generic", rows) for rows in (7, 8, 9, 10, 11, 12)]  # small samples often have no maximum to climb to
VARIED: Plan = [
    (style, rows) for most in (6, 12, 4, 25) * 3 for rows in (2, 3, 1, most) for style in ("wide", "simple")
]
TRIES_AT_EACH_SIZE = 8
DIFFERENCING_ERROR = 1e-14
LEAST_DIFFERENCED = 1e-25  # a smaller derivative is lost in the rounding of the function
TAIL_DIGITS = 90  # 1 − Φ(z) may lose twenty before it is differenced


@dataclass(frozen=True)
class Claim:
    """That `given` has the value of `right`, once the parameters in `estimated` are at their estimates.

    `up_to` lets the two differ by a term or a factor that is free of the parameters. `rounding` is how far a number
    that was rounded may be out. Where `given` estimates `parameter`, a different value of equal likelihood also passes.
    """

    given: Basic
    right: Basic
    estimated: tuple[Basic, ...] = ()
    up_to: Literal["term", "factor"] | None = None
    rounding: float = 0
    parameter: Basic | None = None


def mentioned_by(solution: Solution) -> tuple[Basic, ...]:
    """The estimates, and the responsibilities, which an M-step with no formulas leaves out of them."""
    lefts = (line.left for step in solution.steps if step.section == "e-step" for line in step.lines)
    return (*solution.estimates.values(), *(left for left in lefts if isinstance(left, Entry)))


class Trials:
    """The points of one solved model, each drawn when it is first needed."""

    def __init__(self, solution: Solution, *written: Basic) -> None:
        """Points are also drawn near each number in the model and in what is `written`, where a min might turn."""
        self.solution, self.problem = solution, solution.problem
        ends = [end for domain in self.problem.domains.values() for end in (domain.lower, domain.upper)]
        numbers = Tuple(*written, *ends, *solution.estimates.values()).atoms(Rational)
        landmarks = [evaluate(number, {}) for number in sorted(numbers) if 2 < abs(number) < 10**9]
        self.sampler = Sampler(self.problem, landmarks=landmarks, mentioned=(*written, *mentioned_by(solution)))
        self.tied = False  # whether some claim passed only by tying with the estimate
        self._points: dict[object, Point | None] = {}
        self._values: dict[tuple[Basic, int], Value] = {}

    @cached_property
    def inference(self) -> Inference:
        return inference_of(self.solution)

    @cached_property
    def iterated(self) -> tuple[Basic, ...]:
        return iterated(self.solution)

    @cached_property
    def facts(self) -> Facts:
        """The model's facts, with each parameter inside its range."""
        domains = self.problem.domains
        real = (name for name in self.problem.parameters if name in domains and not domains[name].integer)
        return Facts.of(self.problem).within(
            {name: replace(domains[name], lower_closed=False, upper_closed=False) for name in real}
        )

    @cached_property
    def _facts_at_estimate(self) -> Facts:
        return Facts.of(self.problem).assuming(*map(bare, self.solution.conditions))

    def facts_for(self, claim: Claim) -> Facts:
        return self._facts_at_estimate if claim.estimated else self.facts

    def with_total_probability(self, expression: Basic) -> Basic:
        """With 1 for each Σⱼ pⱼ."""
        sums = (each for each in expression.atoms(Across) if isinstance(each.term, Entry))
        whole = (
            each for each in sums if each.term.array in self.sampler.simplexes and each.length == each.term.array.rows
        )
        return expression.xreplace(dict.fromkeys(whole, S.One))

    def is_costly(self, claim: Claim) -> bool:
        return any(each in self.iterated for each in claim.estimated)

    def points(self, claim: Claim, plan: Plan) -> Iterator[Point]:
        for place, (style, rows) in enumerate(plan):
            key = (style, rows, place)
            if key not in self._points:
                self._points[key] = self.sampler.draw(style, rows)
            if (point := self._points[key]) and claim.estimated:
                if (key, claim.estimated) not in self._points:
                    self._points[key, claim.estimated] = at_estimate(
                        self.solution, self.sampler, point, claim.estimated
                    )
                point = self._points[key, claim.estimated]
            if point:
                yield point

    def generic(self, claim: Claim) -> Iterator[Point]:
        return self.points(claim, AMPLE if self.is_costly(claim) else GENERIC)

    def outcomes(self, claim: Claim, points: Iterable[Point]) -> Iterator[Counterexample | None]:
        """None for each point where the claim holds. A point that says nothing is passed over."""
        for point in points:
            with suppress(Undefined):
                yield self._outcome(claim, point)

    def holds(self, claim: Claim) -> bool | None:
        """Whether it holds at a few generic points; None if it could be evaluated at none."""
        times = 1 if self.is_costly(claim) else 2
        result = None
        for outcome in islice(self.outcomes(claim, islice(self.generic(claim), 3 * times)), times):
            if outcome:
                return False
            result = True
        return result

    def reproduces(self, claim: Claim, point: Point) -> bool:
        """Whether it holds at `point`, and at several generic ones."""
        times, agreed = 1 if self.is_costly(claim) else 3, 0
        for outcome in islice(self.outcomes(claim, islice(self.generic(claim), times + 1)), times):
            if outcome:
                return False
            agreed += 1
        return agreed == times and not any(self.outcomes(claim, [point]))

    def counterexample(self, claim: Claim, effort: int) -> Counterexample | None:
        """The smallest that is found, if a few generic points or `effort` varied ones give any."""
        effort = min(effort, 4) if self.is_costly(claim) else effort
        generic = list(islice(self.outcomes(claim, self.generic(claim)), 1 if self.is_costly(claim) else 3))
        found = next(filter(None, generic), None) if generic else self._nowhere_defined(claim)
        varied = filter(None, self.outcomes(claim, self.points(claim, VARIED[:effort])))
        found = found or next((each for each in varied if _is_tame(claim, each.point)), None)
        return self._smallest(claim, found) if found else self._outside_the_support(claim)

    def _nowhere_defined(self, claim: Claim) -> Counterexample | None:
        """A pole at one point may be removable, as in 1/(1/x̄). One at every generic point is not."""
        for point in self.generic(claim):
            with suppress(Undefined):
                right = self._value(claim.right, point)
                try:
                    self._value(claim.given, point)
                except Pole:
                    return self._record(claim, point, None, right)
        return None

    def _smallest(self, claim: Claim, found: Counterexample) -> Counterexample:
        tries = 3 if self.is_costly(claim) else TRIES_AT_EACH_SIZE
        most = max(int(found.point[sample.size.name]) for sample in self.problem.model.samples)
        for rows in range(1, min(most, 6) + 1):
            points = self.points(claim, [("simple", rows)] * tries)
            if simple := list(filter(None, self.outcomes(claim, points))):
                return min(simple, key=lambda each: (each.given is None, _weight(list(each.values.values()))))
            if smaller := next(filter(None, self.outcomes(claim, self._first_rows(claim, found.point, rows))), None):
                return smaller
        return found

    def _first_rows(self, claim: Claim, point: Point, rows: int) -> Iterator[Point]:
        cut = {column.name: point[column.name][:rows] for column in self.sampler.columns}
        sizes = {sample.size.name: len(cut[sample.columns[0].name]) for sample in self.problem.model.samples}
        shorter: Point | None = {**point, **cut, **{name: mp.mpf(rows) for name, rows in sizes.items()}}
        if shorter and not self.sampler.fixed and self.sampler.allows(shorter):
            shorter = at_estimate(self.solution, self.sampler, shorter, claim.estimated) if claim.estimated else shorter
            yield from filter(None, [shorter])

    def _value(self, expression: Basic, point: Point) -> Value:
        key = (expression, id(point))
        if key not in self._values:
            # The point is kept with its value, so that no other can take over its identity.
            with mp.workdps(TAIL_DIGITS if expression.has(DerivativeOf) and expression.has(Phi, Logistic) else mp.dps):
                self._values[key] = (evaluate(expression, point, noise_of(expression)), point)
        return self._values[key][0]

    def _measured(self, expression: Basic, claim: Claim, point: Point) -> Value:
        """The value, or its change from a second choice of parameters where constants do not count."""
        value = self._value(expression, point)
        if claim.up_to is None:
            return value
        other = self._value(expression, self._moved(claim, point))
        if claim.up_to == "term":
            return add([value, -other])
        if not other or scalar(other) < 0 or scalar(value) < 0:
            raise Undefined("a likelihood is positive") if other else Pole
        return value / other

    def _moved(self, claim: Claim, point: Point) -> Point:
        key = (id(point), claim.estimated)
        if key not in self._points:
            moved = self.sampler.moved(point)
            self._points[key] = moved and at_estimate(self.solution, self.sampler, moved, claim.estimated)
        if (moved := self._points[key]) is None:
            raise Unknown("no second choice of parameters")
        return moved

    def _outside_the_support(self, claim: Claim) -> Counterexample | None:
        """A likelihood that has an indicator must vanish for the parameters that the data rule out."""
        if claim.estimated or not any(held(each, self.problem.parameters) for each in claim.given.atoms(Piecewise)):
            return None
        for point in self.points(claim, VARIED[:40]) if claim.right.has(Product) else ():
            ruled_out = self.sampler.moved(point, possible=False)
            with suppress(Undefined):
                if ruled_out and (given := self._value(claim.given, ruled_out)):
                    return self._record(replace(claim, up_to=None), ruled_out, given, mp.zero)
        return None

    def _outcome(self, claim: Claim, point: Point) -> Counterexample | None:
        right = self._measured(claim.right, claim, point)
        try:
            given = self._measured(claim.given, claim, point)
        except (Pole, Unknown):
            raise
        except Undefined:
            return self._record(claim, point, None, right)
        differenced = DIFFERENCING_ERROR * any(
            side.has(DerivativeOf, Derivative) for side in (claim.given, claim.right)
        )
        if agree(given, right, max(noise_of(claim.given, claim.right), differenced)):
            return None
        if differenced and max(size(given), size(right)) < LEAST_DIFFERENCED:
            raise Unknown("too small for differences to show")
        if claim.rounding and not is_matrix(right) and abs(given - right) <= claim.rounding * (1 + 1e-9):
            return None
        return None if self._ties(claim, point, given) else self._record(claim, point, given, right)

    def _ties(self, claim: Claim, point: Point, value: Value) -> bool:
        """Whether another value does as well as the estimate, as any point between the two middle values may."""
        if claim.parameter is None or is_matrix(value) or claim.parameter.is_Matrix:
            return False
        other = {**point, claim.parameter.name: value}
        whole = mp.isint(value) or not self.problem.domains[claim.parameter].integer
        with suppress(Undefined):
            objective = self.problem.objective
            # A smooth peak is flat to second order, so a tie must be exact far beyond the usual noise.
            if whole and agree(evaluate(objective, other), self._value(objective, point), mp.eps * 2**16):
                self.tied |= (allowed := self.sampler.in_range(other))
                return allowed
        return False

    def _record(self, claim: Claim, point: Point, given: Value, right: Value) -> Counterexample:
        """With only the values that bear on the claim."""
        sides, model = (
            Tuple(claim.given, claim.right, *[self.problem.objective] * bool(claim.estimated)),
            self.problem.model,
        )
        names = {each.name for each in sides.atoms(Symbol, MatrixSymbol)}
        columns = [each for each in (*self.sampler.columns, *self.sampler.responsibilities) if each.name in names]
        free = [each for each in model.parameters if each not in claim.estimated]
        others = [*([] if columns else [sample.size for sample in model.samples]), *model.constants, *free]
        shown = [*columns, *(each for each in others if each.name in names)]
        shown += filter(None, [generic_index(self.solution, claim.right)])
        second = {each.name: self._moved(claim, point)[each.name] for each in free} if claim.up_to else {}
        return Counterexample({each.name: point[each.name] for each in shown}, given, right, claim.up_to, second, point)


def _is_tame(claim: Claim, point: Point) -> bool:
    """Whether no term can have vanished beside another, as e⁻⁴⁰⁰ does beside 1, and so have made a false difference."""
    tails = Tuple(claim.given, claim.right).atoms(exp, Logistic, Phi)
    return all(
        holds(Le(Abs(each.args[0], evaluate=False), 7 if isinstance(each, Phi) else 25, evaluate=False), point)
        for each in tails
    )


def _weight(value: Value) -> Value:
    """How far numbers are from being small and whole."""
    if isinstance(value, dict):
        return _weight(list(value.values()))
    if isinstance(value, list) or is_matrix(value):
        return sum(map(_weight, value))
    return 0 if isinstance(value, str) else size(value) + (value < 0) + 2 * (not mp.isint(value))
