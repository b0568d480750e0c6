"""Starts for a model with a curve in it, by variable projection.

The coefficients that enter the curve linearly have a least-squares formula. What is left are a few rates, locations
and frequencies, each of which can be scanned densely.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import TINY
from derive.runtime.observations import BLOCK, Observations
from derive.runtime.optimize.newton import trust_region_newton
from derive.runtime.optimize.ranges import Range, side_by_side_ranges
from derive.runtime.optimize.scans import even_points, frequency_trials, peaks_along, trial_values

MOST_ROWS = 4096  # that are projected, unless a faint wave may need them all
WORK = 1 << 19  # rows times trial points, in one scan
FEWEST_TRIALS, MOST_SCATTERED = 64, 2048
CLIMBS_PER_COORDINATE, LOCATION_SCANS = 4, 11
MOST_ROUNDS, STEPS_PER_ROUND = 6, 30
KEPT, RESCANNED = 6, 2  # of the best ends: those that become starts, and those that are scanned from
ROUGHLY, SAME = 1e-4, 1e-3  # in standard errors, a climb's last step; in nats, the gap between two ends that are one
INEXACT = 1 + 1e-12  # keeps a start off a perfect fit, where the objective is infinite and no climb can begin
DIFFERENCE_STEP = 1e-8  # in units: the root of the floats' precision


@dataclass(frozen=True)
class Curve:
    """`parts(*columns, *given, *nonlinear)` gives the response less any fixed terms, and each coefficient's column.

    `linear` and `nonlinear` are places among the search's coordinates; a coefficient that has a formula has None. A
    coordinate θ in `waves` sets a phase, times·θᵖ, and has its power p there. `times(*columns, *given)` gives their
    times. The curve `is_monotone` if it has one nonlinear coordinate, and only rises or falls with that.
    """

    rows: Observations
    given: tuple
    parts: Callable[..., tuple]
    linear: Sequence[int | None]
    nonlinear: Sequence[int]
    is_monotone: bool = False
    waves: Mapping[int, float] = field(default_factory=dict)
    times: Callable[..., tuple] = lambda *_: ()


class Projection:
    """−(n/2)·log of the least sum of squares, as a function of the nonlinear coordinates."""

    def __init__(self, curve: Curve, ranges: Sequence[Range]) -> None:
        rows = curve.rows.in_memory() if curve.waves else curve.rows.subsample(MOST_ROWS)
        *self.columns, weights = rows.block()
        self.curve, self.count, self.size = curve, rows.count, rows.size
        self.root_weights = np.ones(rows.count) if weights is None else np.sqrt(weights)
        self.ranges = [ranges[place] for place in curve.nonlinear]
        self.box = side_by_side_ranges(self.ranges)

    def design(self, points: Array) -> Array:
        """(points, rows, 1 + coefficients): the weighted response, and then the columns."""
        parts = self.curve.parts(*self.columns, *self.curve.given, *points.T[..., None])
        table = np.empty((len(points), len(parts), self.count))
        for place, part in enumerate(parts):
            table[:, place] = part * self.root_weights
        return table.mT

    def residuals(self, points: Array) -> Array:
        table = self.design(points)
        response, (basis, triangle) = table[..., :1], np.linalg.qr(table[..., 1:])
        # A column that overflows in one row and is 0 in the rest still gets a finite basis.
        is_finite = np.isfinite(triangle).all((-2, -1))
        return np.where(is_finite[:, None], (response - basis @ (basis.mT @ response))[..., 0], np.nan)

    def coefficients(self, point: Array) -> Array:
        (table,) = self.design(point[None])
        scale = abs(table[:, 1:]).max(0, initial=0.0) + TINY
        return np.linalg.lstsq(table[:, 1:] / scale, table[:, 0])[0] / scale

    def value(self, points: Array) -> Array:
        runs = np.array_split(points, min(len(points), 1 + len(points) * self.count // BLOCK))
        squares = np.concatenate([(self.residuals(run) ** 2).sum(-1) for run in runs])
        return np.where(squares < np.inf, self._from_squares(squares), -np.inf)

    def _from_squares(self, squares: Array) -> Array:
        return -self.size / 2 * np.log(squares + TINY)

    def derivatives(self, points: Array, unit: Array) -> tuple[Array, Array, Array]:
        """Gauss and Newton's, with the residuals' Jacobian by differences."""
        residuals = self.residuals(points)
        moved = (self.residuals(points + DIFFERENCE_STEP * unit * axis) for axis in np.eye(points.shape[-1]))
        jacobian = np.stack([(each - residuals) / DIFFERENCE_STEP for each in moved], 1)
        squares = (residuals**2).sum(-1)
        precision = (self.size / (squares + TINY))[:, None]
        gradient = -precision * np.vecdot(jacobian, residuals[:, None])
        return self._from_squares(squares), gradient, -precision[..., None] * (jacobian @ jacobian.mT)

    @cached_property
    def times(self) -> dict[int, Array]:
        return dict(zip(self.curve.waves, self.curve.times(*self.columns, *self.curve.given), strict=True))

    def trials(self, axis: int, point: Array) -> Array:
        """The values to try for one coordinate. A wave's depend on what the curve leaves unexplained at the point."""
        own, place = self.ranges[axis], self.curve.nonlinear[axis]
        if place not in self.curve.waves:
            return trial_values(own)
        unexplained = np.nan_to_num(self.residuals(point[None])[0] * self.root_weights, posinf=0, neginf=0)
        count, is_signed = max(WORK // self.count, FEWEST_TRIALS), not self.curve.linear
        return frequency_trials(own, self.times[place], self.curve.waves[place], unexplained, count, is_signed)

    def scattered(self) -> Array:
        """The highest of many combinations of the trial values."""
        dimension = len(self.ranges)
        fractions = even_points(int(np.clip(WORK // self.count, FEWEST_TRIALS, MOST_SCATTERED)), dimension).T
        trials = (self.trials(axis, self.box.centre) for axis in range(dimension))
        points = np.column_stack([own[(at * len(own)).astype(int)] for own, at in zip(trials, fractions, strict=True)])
        # A narrow bump shows only to a scan of its location at about its own width, so many widths are tried.
        bases = points[:: max(len(points) // LOCATION_SCANS, 1)]
        locations = [axis for axis, own in enumerate(self.ranges) if own.marks is not None and not self.curve.waves]
        points = np.vstack([points, *(self.scanned(base, axis) for axis in locations for base in bases)])
        return points[np.argsort(-self.value(points))[: CLIMBS_PER_COORDINATE * dimension]]

    def scanned(self, point: Array, axis: int) -> Array:
        return peaks_along(self.value, point, axis, self.trials(axis, point))

    def climbed(self, starts: Array) -> tuple[Array, Array]:
        """The distinct ends of the climbs, best first, and their values."""
        ends = trust_region_newton(self.derivatives, starts, self.box, False, ROUGHLY, STEPS_PER_ROUND)
        points = np.array([end.point for end in ends])
        values = self.value(points)
        order = np.argsort(-values)
        order = order[np.isfinite(values[order])]
        order = order[np.diff(values[order], prepend=np.inf) < -SAME][:KEPT]
        return points[order], values[order]

    def peaks(self, starts: Array) -> Array:
        """Climb, and scan again from the best ends, for as long as that gains."""
        is_lone, reached = len(self.ranges) == 1, -np.inf
        starts = np.array([*starts, *(self.scanned(self.box.centre, 0) if is_lone else self.scattered())])
        for _ in range(MOST_ROUNDS):
            points, values = self.climbed(starts)
            if is_lone or not len(points) or values[0] < reached + SAME:
                break
            reached = values[0]
            axes = range(len(self.ranges))
            starts = np.vstack([points, *(self.scanned(point, axis) for point in points[:RESCANNED] for axis in axes)])
        return points


def projected_starts(curve: Curve, ranges: Sequence[Range], starts: Array) -> Array:
    """Whole points at the projection's peaks, best first. It is climbed from `starts` too.

    Coordinates that are not in the curve, or that least squares would take out of their range, stay at the centre.
    """
    projection, box, nonlinear = Projection(curve, ranges), side_by_side_ranges(ranges), [*curve.nonlinear]
    peaks = projection.peaks(starts[:, nonlinear])
    points: Any = np.repeat(box.centre[None], len(peaks), 0)
    points[:, nonlinear] = peaks
    for point, peak in zip(points, peaks, strict=True):
        for place, coefficient in zip(curve.linear, projection.coefficients(peak), strict=True):
            if place is not None and ranges[place].contains(coefficient):
                point[place] = coefficient * INEXACT
    return points
