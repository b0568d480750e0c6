"""The objective of a few numbers, as one generated function that takes its own sums. It serves batches too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import EPSILON
from derive.runtime.observations import BLOCK, Observations, anywhere, row_dot
from derive.runtime.optimize.objective import NO_WIDTH, Derivatives, NewtonStep, Objective
from derive.runtime.optimize.ranges import Range

PROBED_ROWS = 256  # enough to place a start, and quick to sort
CLEAR_PIVOT = 1e-3  # of its diagonal entry: less is left only on a ridge
LEAST_PIVOT = 1e-4  # per unit: a standard error of a hundred units needs the careful search
LARGEST_TERMS = 1e10  # beyond this their rounding can pass for a maximum
SWAMPED, SWAMPED_RELATIVE = 0.03, 1e-9  # rounding, in nats and as a share of the value, that makes a value useless


def weighted_dot(a: Any, b: Any, weights: Any) -> Any:
    """Σ weight·a·b over a block."""
    return row_dot(a, b) if weights is None else counted(a * b, weights)


def counted(values: Any, weights: Any) -> Any:
    """Σ weight·value, in which a row of weight 0 may have no value: the density of a censored row, say."""
    result = row_dot(values, weights)
    return row_dot(np.where(weights == 0, 0.0, values), weights) if anywhere(result != result) else result


def per_set(value: Any) -> Any:
    """One number for each data set of a batch, shaped to broadcast along its rows."""
    return value[..., None] if isinstance(value, np.ndarray) and value.ndim else value


def of_set(value: Any, index: Any) -> Any:
    """One data set's share of a value that may differ across a batch."""
    return value[index] if np.ndim(value) else value


class Features:
    """A sample's rows as the parameter-free functions of them that the objective uses.

    These are computed once if they fit in a block, and otherwise in each pass, which needs no more memory.
    """

    def __init__(self, rows: Observations, compute: Callable[..., tuple], given: tuple, factor: Any = 1) -> None:
        self.rows, self.compute, self.given, self.factor = rows, compute, given, factor
        count = len(rows.names)
        self.block = lambda *block: (*compute(*block[:count], *block[count + 1 :]), block[count])
        self.held = rows.reduce(self.block, *given, merge=self._join) if rows.count <= 2 * BLOCK else None

    @staticmethod
    def _join(left: tuple, right: tuple) -> tuple:
        return tuple(None if a is None else np.concatenate([a, b], -1) for a, b in zip(left, right, strict=True))

    def reduce(self, kernel: Callable[..., tuple], *each: Any) -> tuple:
        """Σ over blocks of `kernel(*features, weights, *each)`."""
        if self.held is not None and self.rows.count * max([1, *(getattr(at, "size", 1) for at in each)]) <= 2 * BLOCK:
            sums = kernel(*self.held, *map(per_set, each))
        else:
            features, own = self.block, len(self.rows.names) + 1 + len(self.given)
            sums = self.rows.reduce(lambda *block: kernel(*features(*block[:own]), *block[own:]), *self.given, *each)
        return sums if self.factor == 1 else tuple(self.factor * part for part in sums)

    def subsample(self, count: int) -> "Features":
        """At most `count` rows, weighted up to stand for all."""
        part = self.rows.subsample(count)
        return self if part is self.rows else Features(part, self.compute, self.given, self.rows.size / part.size)

    def select(self, index: int) -> "Features":
        return Features(self.rows.select(index), self.compute, tuple(of_set(value, index) for value in self.given))


def probe(rows: Observations) -> tuple:
    """Enough of each column to judge its location and spread."""
    return rows.subsample(PROBED_ROWS).reduce(lambda *block: block[:-1])


def tallied(rows: Observations, least: Any, greatest: Any) -> Observations:
    """One column of whole numbers as its distinct values and their counts, where that makes it shorter."""
    if rows.batch or 2 * (greatest - least) > min(rows.count, BLOCK):
        return rows

    def count(values: Any, weights: Any) -> tuple:
        return (np.bincount((values - least).astype(np.intp), weights, int(greatest - least) + 1),)

    (counts,) = rows.reduce(count)
    seen = np.flatnonzero(counts)
    return Observations({rows.names[0]: least + seen}, counts[seen].astype(float))


@dataclass
class ScalarObjective(Objective):
    """`function(*samples, *given, *point, *units, *widths)` gives the value, the gradient, the Hessian's upper triangle
    and the size of the value's terms, in one tuple. The `barriers` are such functions too, the strict one last.

    `guess(*rows, *given)` gives the ranges, and `prior(*given, *point)` the log-prior. Where the coordinates are not
    the parameters that have the `names`, two such functions are its `shears`: to the parameters, and back.
    """

    function: Callable[..., tuple]
    guess: Callable[..., tuple[Range, ...]]
    rows: list[Observations]
    samples: list[Features]
    given: tuple
    size: Any
    batch: tuple[int, ...] = ()
    names: Sequence[str] = ()
    shears: tuple[Callable[..., tuple], ...] = ()
    curve: Any = None
    guesses: Sequence[Array] = ()
    is_kinked: bool = False
    barriers: tuple[Callable[..., tuple], ...] = ()
    prior: Callable[..., Any] | None = None
    ranges: list[Range] = None  # type: ignore[assignment]
    widths: tuple = ()

    def __post_init__(self) -> None:
        if self.ranges is None:
            ranges = self.guess(*self.rows, *map(per_set, self.given))
            self.ranges = [each.across(self.batch) for each in ranges] if self.batch else [*ranges]
            self.widths = tuple(NO_WIDTH * each.step_scale for each in self.ranges) if self.is_kinked else ()
        self.count, self.has_prior = 0, self.prior is not None
        for sample in self.samples:
            self.count += sample.rows.count

    def _at(self, point: Array, unit: Array) -> tuple:
        coordinates = (each[..., place] for each in (point, unit) for place in range(point.shape[-1]))
        return self.function(*self.samples, *self.given, *coordinates, *self.widths)

    def derivatives(self, point: Array, unit: Array) -> Derivatives:
        count, results = point.shape[-1], self._at(point, unit)
        table = np.empty((*point.shape[:-1], len(results)))
        for place, result in enumerate(results):
            table[..., place] = result
        is_swamped = EPSILON * table[..., -1] > SWAMPED + SWAMPED_RELATIVE * abs(table[..., 0])
        table[is_swamped, 0] = np.nan
        return table[..., 0], table[..., 1 : count + 1], table[..., count + 1 + triangle_places(count)]

    def noise(self, points: Array) -> Any:
        return EPSILON * self._at(points, np.ones(points.shape))[-1] + np.zeros(points.shape[:-1])

    def newton_step(self, point: list[Any], charts: list[tuple[Any, Any, Any]]) -> NewtonStep:
        """By Gaussian elimination on numbers, or on one array for each, with every pivot made to curve down."""
        if len(charts) == 1:
            ((unit, below, above),) = charts
            value, score, second, terms = self.function(*self.samples, *self.given, *point, unit, *self.widths)
            pivot = second + score * (below - above)
            step, is_firm = score / abs(pivot), (pivot < CLEAR_PIVOT * second) & (pivot < -LEAST_PIVOT)
            return NewtonStep(value, [step], abs(step), step * score, is_firm & (terms < LARGEST_TERMS))
        units = [chart[0] for chart in charts]
        value, *derivatives, terms = self.function(*self.samples, *self.given, *point, *units, *self.widths)
        count = start = len(charts)
        rows: list[list[Any]] = []
        is_firm = terms < LARGEST_TERMS
        for k, (_, below, above) in enumerate(charts):
            row = [*derivatives[start : start + count - k], derivatives[k]]
            diagonal, start = row[0], start + count - k
            row[0] = diagonal + derivatives[k] * (below - above)
            for earlier, other in enumerate(rows):
                factor = other[k - earlier] / other[0]
                row = [entry - factor * other[k - earlier + place] for place, entry in enumerate(row)]
            is_firm = is_firm & (row[0] < CLEAR_PIVOT * diagonal) & (row[0] < -LEAST_PIVOT)
            row[0] = -abs(row[0])
            rows.append(row)
        steps: list[Any] = []
        length = gain = 0.0
        for k in range(count - 1, -1, -1):
            pivot, *others, right = rows[k]
            for entry, later in zip(others, steps, strict=True):
                right = right + entry * later
            steps.insert(0, step := -right / pivot)
            length, gain = length + abs(step), gain + step * derivatives[k]
        return NewtonStep(value, steps, length, gain, is_firm)

    def subsample(self, count: int) -> Self:
        return replace(self, samples=[sample.subsample(count) for sample in self.samples])

    def rounded(self, widths: Array) -> Self:
        return replace(self, widths=tuple(widths)) if self.is_kinked else self

    def barrier(self, strict: bool = False) -> Self | None:
        return replace(self, function=self.barriers[strict]) if len(self.barriers) > strict else None

    def log_prior(self, point: Array) -> Any:
        return self.prior(*self.given, *point) if self.prior else 0.0

    def values_at(self, point: Array) -> dict[str, Any]:
        return dict(zip(self.names, self.shears[0](*self.given, *point) if self.shears else point, strict=True))

    def point_of(self, values: Mapping[str, Any]) -> Array:
        is_given = [name in values and not np.ndim(values[name]) for name in self.names]
        given = [values[name] if is_own else np.nan for name, is_own in zip(self.names, is_given, strict=True)]
        point = np.where(is_given, given, self.box.centre)
        return np.where(is_given, self.shears[1](*self.given, *point), point) if self.shears else point

    def select(self, index: int) -> Self:
        given = tuple(of_set(value, index) for value in self.given)
        return replace(
            self,
            rows=[part.select(index) for part in self.rows],
            samples=[part.select(index) for part in self.samples],
            given=given,
            curve=self.curve and replace(self.curve, rows=self.curve.rows.select(index), given=given),
            size=of_set(self.size, index),
            batch=(),
            ranges=None,  # type: ignore[arg-type]
        )


@cache
def triangle_places(count: int) -> Any:
    """Where each entry of a symmetric matrix stands in its upper triangle."""
    low, high = np.minimum.outer(range(count), range(count)), np.maximum.outer(range(count), range(count))
    return low * (2 * count - low - 1) // 2 + high
