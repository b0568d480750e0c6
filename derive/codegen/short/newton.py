"""The Newton loop of every short program.

It runs only where any stationary point was proved to be the highest, so it needs the score and never the objective.
Each coordinate steps in its own unit: towards a finite end, the distance to it. It refuses unless it settles on a peak.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from sympy import Abs, Add, And, Basic, Dummy, Expr, Min, Or, S, exp, false

from derive.codegen.nodes import Where
from derive.codegen.program import Let
from derive.codegen.short.nodes import At, Fails, Flag, Index, Matches, inverse, is_definite, summed
from derive.codegen.short.program import Comment, For, If, Jump
from derive.codegen.short.writer import Writer
from derive.domains import Domain
from derive.errors import NoEstimate
from derive.expressions import Group

MOST_STEPS = 200
LONGEST_STEP = 2  # in units; a longer step is shortened
LAST_STEP = 1e-6  # in units: it leaves an error of about its square
RUNAWAY_STEP = 1e-2  # in units: a step so long that gains nothing is on the way to infinity
LEAST_GAIN, MOST_ROWS = 1e-12, 10**6  # of the objective, for each row up to so many
CLEAR_PIVOT = 1e-12  # of its diagonal entry: less is left only on a ridge
AT_END = 1e-12  # of the way from a closed end to the start
MOST_UNROLLED = 3  # numbers for which elimination is written out
MOST_DAMPINGS = 30  # each ten times the last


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

    def length(self, step: Expr) -> Expr:
        """On the whole line, the change that matters grows with the distance from the start."""
        reach = 1 if self.gaps else 1 + Abs(self.value - self.start) / self.scale
        return summed(Abs(step) / reach, *self.axes)

    def is_at(self, side: int) -> Basic:
        end = self.closed_ends[side]
        return self.gaps[side] < AT_END * (Abs(end) + Abs(self.start - end))


def _grouped(value: Expr) -> Expr:
    return Group(value) if value.is_Add else value


Derivatives = tuple[Sequence[Expr], Mapping[tuple[int, int], Expr]]
"""Per unit: each coordinate's first derivative, and the second for each pair, along the latter's other axes."""


class Newton:
    """`noise` is the least curvature that rounding cannot feign, as a multiple of the least gain that counts."""

    def __init__(self, writer: Writer, coordinates: Sequence[Coordinate], size: Expr, noise: int) -> None:
        self.writer, self.coordinates, self.size, self.noise = writer, coordinates, size, noise
        self.steps = [writer.define(f"{each.name}_step", S.Zero, *each.axes) for each in coordinates]
        self.gain = writer.define("gain", S.Zero)
        self.negligible = writer.define("negligible", LEAST_GAIN * Min(size, MOST_ROWS))

    def write(self, derivatives: Callable[[], Derivatives], refusal: str) -> None:
        """`derivatives` writes what it needs inside the loop."""
        writer, is_peak = self.writer, Flag("is_peak")
        writer.add(Let(is_peak, false))
        writer.add(Comment("Newton's method, with steps in units that keep each parameter in range."))
        with writer.block() as body:
            scores, information = self.score_and_information(*derivatives())
            self.step_back(scores)
            is_unrolled = len(scores) <= MOST_UNROLLED and not any(each.axes for each in self.coordinates)
            is_firm = (self.eliminate if is_unrolled else self.solve)(scores, information)
            length = self.step_on(scores)
            with writer.block() as last:
                writer.add(Let(is_peak, And(length < LAST_STEP, is_firm())), Jump("break"))
            runs_away = false if any(each.closed_ends for each in self.coordinates) else length > RUNAWAY_STEP
            writer.add(Comment("Stop where the steps vanish, or where long ones gain nothing and so lead to no peak."))
            writer.add(If(And(self.gain < self.negligible, Or(length < LAST_STEP, runs_away)), tuple(last)))
        writer.add(For(Dummy("iteration", integer=True), S(MOST_STEPS), tuple(body)))
        writer.require(is_peak, NoEstimate, refusal)
        for each in self.coordinates:
            for side, end in each.closed_ends.items():
                writer.add(Let(each.value, Where(each.is_at(side), end, each.value)))

    def score_and_information(self, firsts: Sequence[Expr], seconds: Mapping[tuple[int, int], Expr]) -> Derivatives:
        """A coordinate that presses on a closed end stays there. Near one, the curvature is as Coleman and Li's."""
        writer, scores, diagonal = self.writer, [], {}
        for place, (each, first) in enumerate(zip(self.coordinates, firsts, strict=True)):
            score = writer.define(f"{each.name}_score", first, *each.axes)
            diagonal[place, place] = -score * each.unit_slope
            if each.closed_ends:
                is_held = Or(*(And(each.is_at(side), side * score > 0) for side in each.closed_ends))
                held = writer.define(f"{each.name}_held", Where(is_held, 1, 0), *each.axes)
                writer.add(Let(score, Where(held > 0, 0, score)))
                diagonal[place, place] = Abs(score * each.unit_slope) + self.size * held
            diagonal[place, place] *= Matches(*each.axes, *each.other_axes) if each.axes else 1
            scores.append(score)
        return scores, {pair: diagonal.get(pair, 0) - second for pair, second in seconds.items()}

    def along_step(self, scores: Sequence[Expr]) -> Expr:
        triples = zip(self.coordinates, scores, self.steps, strict=True)
        return Add(*(summed(score * step, *each.axes) for each, score, step in triples))

    def move(self, direction: int) -> None:
        pairs = zip(self.coordinates, self.steps, strict=True)
        self.writer.add(*(Let(each.value, each.moved(direction * step)) for each, step in pairs))

    def step_back(self, scores: Sequence[Expr]) -> None:
        writer = self.writer
        with writer.block() as body:
            writer.add(Comment("The last step overshot, so take back half of it."))
            writer.add(*(Let(name, name / 2) for name in (*self.steps, self.gain)))
            self.move(-1)
            writer.add(Jump("continue"))
        writer.add(If(Fails(self.along_step(scores) >= -self.gain / 2), tuple(body)))

    def step_on(self, scores: Sequence[Expr]) -> Expr:
        writer, pairs = self.writer, zip(self.coordinates, self.steps, strict=True)
        length = writer.define("length", Add(*(each.length(step) for each, step in pairs)))
        writer.add(If(length > LONGEST_STEP, tuple(Let(step, LONGEST_STEP * step / length) for step in self.steps)))
        writer.add(Let(self.gain, self.along_step(scores)))
        self.move(1)
        return length

    def eliminate(self, scores: Sequence[Expr], information: Mapping[tuple[int, int], Expr]) -> Callable[[], Basic]:
        """Gaussian elimination with each pivot made positive, so that the step climbs. Gives the test for a peak."""
        writer, names, count = self.writer, [each.name for each in self.coordinates], len(scores)
        entries = {
            (j, k): writer.define("_".join([*dict.fromkeys((names[j], names[k])), "information"]), value)
            for (j, k), value in information.items()
        }
        rights, ratios, diagonal = [*scores], {}, [entries[j, j] for j in range(count)]
        for j in range(count):
            for k in range(j + 1, count):
                ratios[j, k] = writer.define(f"{names[j]}_per_{names[k]}", entries[j, k] / Abs(entries[j, j]))
                rights[k] = Group(rights[k] - ratios[j, k] * rights[j])
                for later in range(k, count):
                    entries[k, later] = entries[k, later] - ratios[j, k] * entries[j, later]
                if k == j + 1:
                    entries[k, k] = writer.define(f"{names[k]}_pivot", entries[k, k])
        for j in reversed(range(count)):
            others = Add(*(ratios[j, k] * self.steps[k] for k in range(j + 1, count)))
            writer.add(Let(self.steps[j], rights[j] / Abs(entries[j, j]) - others))
        floors = [self.noise * self.negligible + (CLEAR_PIVOT * diagonal[j] if j else 0) for j in range(count)]
        return lambda: And(*(entries[j, j] > floors[j] for j in range(count)))

    def solve(self, scores: Sequence[Expr], information: Mapping[tuple[int, int], Expr]) -> Callable[[], Basic]:
        """With Levenberg's damping where the information is not positive definite."""
        writer, (*offsets, size) = self.writer, accumulate((each.size for each in self.coordinates), initial=S.Zero)
        j, k = Index(size), Index(size)
        score, matrix = self.assembled(scores, information, offsets, size)
        damped, damping = writer.define("damped", At(matrix, j, k), j, k), writer.define("damping", self.negligible)
        attempt = (
            If(is_definite(damped.array), (Jump("break"),)),
            Let(damping, 10 * damping),
            Let(damped, At(matrix, j, k) + damping * Matches(j, k)),
        )
        writer.add(For(Dummy("attempt", integer=True), S(MOST_DAMPINGS), attempt))
        covariance = writer.define("covariance", inverse(damped.array), j, k)
        for each, offset, step in zip(self.coordinates, offsets, self.steps, strict=True):
            writer.add(Let(step, summed(At(covariance.array, offset + sum(each.axes), k) * At(score, k), k)))
        margin = self.noise * self.negligible + CLEAR_PIVOT * At(matrix, j, j)
        return lambda: writer.is_definite(At(matrix, j, k), j, k, margin)

    def assembled(
        self, scores: Sequence[Expr], information: Mapping[tuple[int, int], Expr], offsets: list[Expr], size: Expr
    ) -> tuple[Basic, Basic]:
        """The names of the score and the information of all the coordinates together."""
        writer, (first, *others) = self.writer, self.coordinates
        if not others:
            only = writer.define("information", information[0, 0], *first.axes, *first.other_axes)
            return scores[0].array, only.array
        score = writer.define("score", S.Zero, Index(size)).array
        matrix = writer.define("information", S.Zero, Index(size), Index(size)).array
        for each, offset, own in zip(self.coordinates, offsets, scores, strict=True):
            writer.add(Let(At(score, offset + sum(each.axes)), own))
        for (j, k), value in information.items():
            row, column = offsets[j] + sum(self.coordinates[j].axes), offsets[k] + sum(self.coordinates[k].other_axes)
            writer.add(Let(At(matrix, row, column), value))
            if j != k:
                writer.add(Let(At(matrix, column, row), At(matrix, row, column)))
        return score, matrix
