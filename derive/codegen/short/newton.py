"""The Newton loop of every short program.

It runs only where any stationary point was proved to be the highest, so it needs the score and never the objective.
It refuses unless it settles on a peak.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from sympy import Abs, Add, And, Basic, Dummy, Expr, Min, Or, S, false

from derive.codegen.nodes import Fails, Where
from derive.codegen.program import Let
from derive.codegen.short.coordinates import Coordinate
from derive.codegen.short.nodes import At, Flag, Index, Matches, inverse, is_definite, summed
from derive.codegen.short.program import Comment, For, If, Jump
from derive.codegen.short.writer import Writer
from derive.errors import DataError, NoEstimate
from derive.expressions import Group
from derive.runtime.messages import in_words

LONGEST_STEP = 2  # in units; a longer step is shortened
LAST_STEP = 1e-6  # in units: it leaves an error of about its square
RUNAWAY_STEP = 1e-2  # in units: a step so long that gains nothing is on the way to infinity
LEAST_GAIN, MOST_ROWS = 1e-12, 10**6  # of the objective, for each row up to so many
CLEAR_PIVOT = 1e-12  # of its diagonal entry: less is left only on a ridge
SPOILING = 2e-10  # of the size of the terms: with less curvature, their rounding moves the peak by a millionth
MOST_UNROLLED = 3  # numbers for which elimination is written out
MOST_DAMPINGS = 30  # each ten times the last


Derivatives = tuple[Sequence[Expr], Mapping[tuple[int, int], Expr]]
"""Per unit: each coordinate's first derivative, and the second for each pair, along the latter's other axes."""


class Newton:
    """`noise` is the least curvature that rounding cannot feign, as a multiple of the least gain that counts.

    Solving for a step leaves the information's `trace`, and the test `curves_more_than(least, share)`: whether the
    curvature in every direction exceeds an amount plus a share of the coordinate's own.
    """

    MOST_STEPS = 200
    OVERSHOOT: float = S.Half  # of the slope at the start of a step: with a steeper fall at its end, it went too far
    trace: Expr
    curves_more_than: Callable[[Expr, float], Basic]

    def __init__(self, writer: Writer, coordinates: Sequence[Coordinate], size: Expr, noise: int) -> None:
        self.writer, self.coordinates, self.size, self.noise = writer, coordinates, size, noise
        self.steps = [writer.define(f"{each.name}_step", S.Zero, *each.axes) for each in coordinates]
        self.gain = writer.define("gain", S.Zero)
        self.negligible = writer.define("negligible", LEAST_GAIN * Min(size, MOST_ROWS))

    def write(self, derivatives: Callable[[], Derivatives], terms: Callable[[], Expr], title: str) -> None:
        """Inside the loop it calls for the `derivatives`, and after it for the size of the objective's `terms`."""
        writer, is_peak, names = self.writer, Flag("is_peak"), in_words(each.name for each in self.coordinates)
        writer.add(Let(is_peak, false))
        writer.add(Comment("Newton's method, with steps in units that keep each parameter in range."))
        with writer.block() as body:
            self.stop(is_peak, self.iterate(derivatives()))
        writer.add(For(Dummy("iteration", integer=True), S(self.MOST_STEPS), tuple(body)))
        writer.require(is_peak, NoEstimate, f"no estimate was found: the {title} keeps rising, or is level, in {names}")
        if (size := terms()) != 0:
            size = writer.define("size_of_terms", size) if size.is_Add else size
            message = f"the {title}'s terms cancel so nearly that rounding would spoil {names}"
            writer.require(self.curves_more_than(SPOILING * size, 0), DataError, message)
        self.settle()

    def iterate(self, derivatives: Derivatives) -> Expr:
        """Takes one step, and gives its length."""
        self.scores, information = self.score_and_information(*derivatives)
        self.step_back()
        self.reaches = [
            S.One if each.gaps else self.writer.define(f"{each.name}_reach", each.reach, *each.axes)
            for each in self.coordinates
        ]
        is_unrolled = len(self.scores) <= MOST_UNROLLED and not any(each.axes for each in self.coordinates)
        (self.eliminate if is_unrolled else self.solve)(information)
        return self.step_on()

    def stop(self, is_peak: Basic, length: Expr) -> None:
        runs_away = false if any(each.closed_ends for each in self.coordinates) else length > RUNAWAY_STEP
        has_ended = And(self.gain < self.negligible, Or(length < LAST_STEP, runs_away))
        self.writer.add(Comment("Stop where the steps vanish, or where long ones gain nothing and so lead to no peak."))
        self.stop_if(has_ended, is_peak, lambda: And(length < LAST_STEP, self.is_firm()))

    def stop_if(self, has_ended: Basic, is_peak: Basic, test: Callable[[], Basic]) -> None:
        with self.writer.block() as last:
            self.writer.add(Let(is_peak, test()), Jump("break"))
        self.writer.add(If(has_ended, tuple(last)))

    def is_firm(self) -> Basic:
        return self.curves_more_than(self.noise * self.negligible, CLEAR_PIVOT)

    def settle(self) -> None:
        """A coordinate that has come to a closed end gets exactly that value."""
        for each in self.coordinates:
            for side, end in each.closed_ends.items():
                self.writer.add(Let(each.value, Where(each.is_at(side), end, each.value)))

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

    def along_step(self) -> Expr:
        triples = zip(self.coordinates, self.scores, self.steps, strict=True)
        return Add(*(summed(score * step, *each.axes) for each, score, step in triples))

    def move(self, direction: int) -> None:
        pairs = zip(self.coordinates, self.steps, strict=True)
        self.writer.add(*(Let(each.value, each.moved(direction * step)) for each, step in pairs))

    def step_back(self) -> None:
        writer = self.writer
        with writer.block() as body:
            writer.add(Comment("The last step overshot, so take back half of it."))
            writer.add(*(Let(name, name / 2) for name in (*self.steps, self.gain)))
            self.move(-1)
            writer.add(Jump("continue"))
        writer.add(If(Fails(self.along_step() >= -self.OVERSHOOT * self.gain), tuple(body)))

    def step_on(self) -> Expr:
        writer, triples = self.writer, zip(self.coordinates, self.steps, self.reaches, strict=True)
        length = writer.define("length", Add(*(summed(Abs(step) / reach, *each.axes) for each, step, reach in triples)))
        writer.add(If(length > LONGEST_STEP, tuple(Let(step, LONGEST_STEP * step / length) for step in self.steps)))
        writer.add(Let(self.gain, self.along_step()))
        self.move(1)
        return length

    def eliminate(self, information: Mapping[tuple[int, int], Expr]) -> None:
        """Gaussian elimination with each pivot made positive, so that the step climbs."""
        writer, names, count = self.writer, [each.name for each in self.coordinates], len(self.scores)
        entries = {
            (j, k): writer.define("_".join([*dict.fromkeys((names[j], names[k])), "information"]), value)
            for (j, k), value in information.items()
        }
        rights, ratios, diagonal = [*self.scores], {}, [entries[j, j] for j in range(count)]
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

        def curves_more_than(least: Expr, share: float) -> Basic:
            floors = (least / reach**2 + (share * diagonal[j] if j else 0) for j, reach in enumerate(self.reaches))
            return And(*(entries[j, j] > floor for j, floor in enumerate(floors)))

        self.trace, self.curves_more_than = Add(*diagonal), curves_more_than

    def solve(self, information: Mapping[tuple[int, int], Expr]) -> None:
        """With Levenberg's damping where the information is not positive definite."""
        writer, (*offsets, size) = self.writer, accumulate((each.size for each in self.coordinates), initial=S.Zero)
        j, k = Index(size), Index(size)
        score, matrix = self.joined("score", self.scores, offsets, size), self.assembled(information, offsets, size)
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

        def curves_more_than(least: Expr, share: float) -> Basic:
            reach = S.One if set(self.reaches) == {1} else At(self.joined("reach", self.reaches, offsets, size), j)
            return writer.is_definite(At(matrix, j, k), j, k, least / reach**2 + share * At(matrix, j, j))

        self.trace, self.curves_more_than = summed(At(matrix, j, j), j), curves_more_than

    def joined(self, hint: str, parts: Sequence[Expr], offsets: list[Expr], size: Expr) -> Basic:
        """The name of one vector for all the coordinates."""
        if len(parts) == 1:
            return parts[0].array
        vector = self.writer.define(hint, S.Zero, Index(size)).array
        for each, offset, part in zip(self.coordinates, offsets, parts, strict=True):
            self.writer.add(Let(At(vector, offset + sum(each.axes)), part))
        return vector

    def assembled(self, information: Mapping[tuple[int, int], Expr], offsets: list[Expr], size: Expr) -> Basic:
        """The name of the information matrix of all the coordinates."""
        writer, (first, *others) = self.writer, self.coordinates
        if not others:
            return writer.define("information", information[0, 0], *first.axes, *first.other_axes).array
        matrix = writer.define("information", S.Zero, Index(size), Index(size)).array
        for (j, k), value in information.items():
            row, column = offsets[j] + sum(self.coordinates[j].axes), offsets[k] + sum(self.coordinates[k].other_axes)
            writer.add(Let(At(matrix, row, column), value))
            if j != k:
                writer.add(Let(At(matrix, column, row), At(matrix, row, column)))
        return matrix
