"""A fit's objective around its estimate, in free coordinates."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import product, zip_longest
from typing import Any

import numpy as np
from scipy import optimize
from sympy import Basic, pi

from derive.domains import REALS, Domain
from derive.estimator.fitted import Fitted
from derive.estimator.uncertainty.charts import Chart, Definite, Entries, Simplex, Stretch, Subspace
from derive.inference.space import Space
from derive.runtime.data.inputs import Array
from derive.runtime.gram import exceeds
from derive.runtime.optimize.newton import SINGULAR_CURVATURE
from derive.solution import Problem

ON_END = 1e-14  # of an end that the data set: the rounding of a formula for it
ON_WALL = 1e-8  # of an estimate: a search comes so near to a constraint
POLE_RISE = 1e-3  # nats: only beside a pole does the objective change so much over so short a step
WALL_STEPS = 10.0 ** np.arange(-8, 4)  # times the estimate
TANGENT_STEP = 1e-5  # in a coordinate: balances a central difference's own error against rounding
CURVATURE_STEP = 1e-2  # of a peak's width
MOST_NUDGED = 4
MOST_MODES = 24
DEEPEST = 1e6  # nats: stands for an infinite fall, which would stop SciPy's searches
NO_FALL = 1e250  # a step so long has met no fall at all


class UnconstrainedObjective:
    """A point is one value for each parameter, in order. Use it with NumPy's warnings off.

    The coordinates are around the estimate, or around another `mode`.
    """

    def __init__(self, fit: Fitted, mode: Sequence[Any] | None = None) -> None:
        self.solution, self.problem, self.outcome = fit.solution, fit.solution.problem, fit.outcome
        self.fit, self.constants, self.statistic = fit, fit.constants, fit.statistic
        self.parameters, self.names = self.problem.parameters, [name.name for name in self.problem.parameters]
        self.is_at_estimate = mode is None
        self.estimates = [np.asarray(each, float) for each in mode or map(fit.estimates.get, self.names)]
        self.domains, unsolved = _domains_given_data(self.problem)
        self.angles = [self._is_angle(place) for place in range(len(self.parameters))]
        self.stretches = [
            Stretch(float(estimate - np.pi), float(estimate + np.pi)) if is_angle else self.stretch(self.domains[name])
            for name, estimate, is_angle in zip(self.parameters, self.estimates, self.angles, strict=True)
        ]
        with np.errstate(all="ignore"):
            if self.problem.constraints and not any(each.ndim for each in self.estimates):
                self._step_inside()
            for place in map(self.parameters.index, unsolved):
                self.stretches[place] = self._between_walls(place)
            self.charts = [self._chart(place) for place in range(len(self.parameters))]
        self.stops = np.cumsum([chart.size for chart in self.charts])
        self.size = int(self.stops[-1])

    def _is_angle(self, place: int) -> bool:
        """Whether its range is a whole turn, whose two ends the prior does not tell apart."""
        domain = self.domains[self.parameters[place]]
        is_turn = domain.upper - domain.lower == 2 * pi
        if not (is_turn and self.problem.model.priors):
            return is_turn
        before, after = self.estimates[:place], self.estimates[place + 1 :]
        ends = (self.estimates[place] * 0 + float(end) for end in (domain.lower, domain.upper))
        return bool(np.isclose(*(self.outcome.log_prior(*before, end, *after) for end in ends)))

    def stretch(self, domain: Domain) -> Stretch:
        return Stretch(*(float(end if end.is_number else self.statistic(end)) for end in (domain.lower, domain.upper)))

    def _step_inside(self) -> None:
        """A formula for an end of the support may round to just outside it. The end then moves in with the estimate."""
        for nudges in product((1.0, 1 - ON_END / 4, 1 + ON_END / 4), repeat=min(len(self.estimates), MOST_NUDGED)):
            moved = (estimate * nudge for estimate, nudge in zip_longest(self.estimates, nudges, fillvalue=1.0))
            nudged = [np.clip(each, own.lower, own.upper) for each, own in zip(moved, self.stretches, strict=True)]
            if self.objective(nudged) > -np.inf:
                self.estimates = [*map(np.asarray, nudged)]
                break
        for place, (own, at) in enumerate(zip(self.stretches, self.estimates, strict=True)):
            ends = (float(at) if self._is_at(place, end) else end for end in (own.lower, own.upper))
            self.stretches[place] = Stretch(*ends)

    def _is_at(self, place: int, end: float) -> bool:
        """Within a formula's rounding of an end, or just short of it where a search has stopped on no steep slope."""
        estimate = float(self.estimates[place])
        if np.isclose(estimate, end, ON_END, 0):
            return True
        if not np.isclose(estimate, end, ON_WALL, 0):
            return False
        halfway = self.objective_with(self.estimates, place, (estimate + end) / 2)
        return bool(0 <= halfway - self.objective(self.estimates) < POLE_RISE)

    def objective_with(self, point: Sequence[Any], place: int, value: Any) -> float:
        return self.objective([*point[:place], value, *point[place + 1 :]])

    def _between_walls(self, place: int) -> Stretch:
        """A parameter's range, up to where the data become impossible."""
        stretch, estimate = self.stretches[place], float(self.estimates[place])

        def is_possible(value: float) -> bool:
            return self.objective_with(self.estimates, place, value) > -np.inf

        def wall(end: float) -> float:
            steps = np.sign(end - estimate) * (abs(estimate) or 1.0) * WALL_STEPS
            tried = (estimate + step for step in steps if abs(step) < abs(end - estimate))
            inside, outside = estimate, next((value for value in tried if not is_possible(value)), None)
            while outside is not None and (middle := (inside + outside) / 2) not in (inside, outside):
                inside, outside = (middle, outside) if is_possible(middle) else (inside, middle)
            return end if outside is None else estimate if np.isclose(inside, estimate, ON_WALL, 0) else inside

        return Stretch(wall(stretch.lower), wall(stretch.upper))

    def _chart(self, place: int) -> Chart:
        name, estimate = self.parameters[place], self.estimates[place]
        if name in self.problem.model.simplexes:
            return Simplex(estimate)
        if np.any(self.outcome.equalities.get(name.name, 0)):
            return Subspace(estimate, self.outcome.equalities[name.name])
        return Definite(estimate) if name.is_Matrix and name.cols != 1 else Entries(estimate, self.stretches[place])

    def is_on_data(self, place: int) -> bool:
        """Whether the estimate is an end of its range that the data set, as max xᵢ is for Uniform(0, θ)."""
        fixed, stretch = self.stretch(self.problem.domains.get(self.parameters[place], REALS)), self.stretches[place]
        pairs = ((fixed.lower, stretch.lower), (fixed.upper, stretch.upper))
        is_at = (end != own and np.isclose(self.estimates[place], end, ON_END, 0).all() for own, end in pairs)
        return any(is_at)

    @cached_property
    def is_on_end(self) -> Array:
        """The coordinates that move by a square."""
        sides = (chart.inward if isinstance(chart, Entries) else np.zeros(chart.size) for chart in self._flat_charts)
        return np.concatenate([*sides]) != 0

    @cached_property
    def is_logarithm(self) -> Array:
        is_stretched = [isinstance(chart, Entries) and not chart.stretch.is_line for chart in self._flat_charts]
        return np.repeat(is_stretched, [chart.size for chart in self._flat_charts]) & ~self.is_on_end

    @property
    def _flat_charts(self) -> list[Chart]:
        return [chart.weights if isinstance(chart, Simplex) else chart for chart in self.charts]

    def place_of(self, axis: int) -> int:
        """The parameter that a coordinate belongs to."""
        return int(np.searchsorted(self.stops, axis, side="right"))

    def point(self, z: Array) -> list[Array]:
        return [
            chart.value(z[..., stop - chart.size : stop]) for chart, stop in zip(self.charts, self.stops, strict=True)
        ]

    def coordinates(self, point: Sequence[Array]) -> Array:
        """Of a point whose parameters are all scalars."""
        pairs = zip(self.charts, point, strict=True)
        return np.concatenate([chart.coordinate(value) for chart, value in pairs if isinstance(chart, Entries)])

    def wrapped(self, point: Sequence[Any]) -> list[Any]:
        """With each angle brought back into its own turn."""
        return [
            (value - 2 * np.pi * np.ceil(value / (2 * np.pi) - 0.5) if is_angle else np.asarray(value))[()]
            for value, is_angle in zip(point, self.angles, strict=True)
        ]

    def objective(self, point: Sequence[Any]) -> Any:
        outcome, values = self.outcome, self.wrapped(point)
        return outcome.loglik(*values) + (outcome.log_prior(*values) if self.problem.model.priors else 0.0)

    @cached_property
    def _free(self) -> Array:
        starts = np.cumsum([0, *(estimate.size for estimate in self.estimates[:-1])])
        return np.concatenate([start + chart.free_entries() for start, chart in zip(starts, self.charts, strict=True)])

    @cached_property
    def free_covariance(self) -> Array:
        """Of the entries that fix all the others."""
        return self.entry_covariance[np.ix_(self._free, self._free)]

    @cached_property
    def entry_covariance(self) -> Array:
        return self.fit.covariance if self.is_at_estimate else self._tangents @ self.covariance @ self._tangents.T

    @cached_property
    def covariance(self) -> Array:
        """Of the coordinates, or NaN if some entry has none."""
        if not self.is_at_estimate:
            return _inverse_curvature(self.drop, self.size)
        if not np.isfinite(self.free_covariance).all():
            return self.free_covariance * np.nan
        inverse = np.linalg.pinv(self._tangents[self._free], 0)
        return inverse @ self.free_covariance @ inverse.T

    @cached_property
    def _tangents(self) -> Array:
        return np.array([self._tangent(axis) for axis in range(self.size)]).T

    @cached_property
    def top(self) -> float:
        return self.objective(self.estimates)

    def drop(self, z: Array) -> float:
        """How far the objective has fallen at these coordinates."""
        return self.top - self.objective(self.point(z))

    def finite_drop(self, z: Array) -> float:
        """The same for a search, which must keep away from where the objective is infinite or undefined."""
        fallen = self.drop(z)
        return float(fallen) if abs(fallen) < DEEPEST else DEEPEST

    @cached_property
    def modes(self) -> list["UnconstrainedObjective"]:
        """Around the estimate, and then around each lower maximum that the search found."""
        others = (self._around(searched) for searched in self.outcome.other_modes[:MOST_MODES])
        return [self, *(mode for mode in others if np.isfinite(mode.top))]

    def _around(self, searched: Mapping[str, Any]) -> "UnconstrainedObjective":
        """The parameters that have formulas were not part of the search, so they are fitted to the others here."""
        values = [searched.get(name, value) for name, value in zip(self.names, self.estimates, strict=True)]
        rough = UnconstrainedObjective(self.fit, values)
        axes = np.eye(self.size)[[self.names[self.place_of(axis)] not in searched for axis in range(self.size)]]
        if not len(axes) or not np.isfinite(rough.top):
            return rough
        axes = axes * [[width(rough.drop, axis)] for axis in axes]
        best = optimize.minimize(lambda w: rough.drop(w @ axes), np.zeros(len(axes)), method="Powell").x
        return UnconstrainedObjective(self.fit, rough.point(best @ axes))

    def _tangent(self, axis: int) -> Array:
        chart, direction = self.charts[self.place_of(axis)], np.eye(1, self.size, axis)[0]
        step = TANGENT_STEP
        if isinstance(chart, Entries) and chart.stretch.is_line:
            step *= 1 + abs(chart.estimate).max()
        high, low = (np.concatenate([np.ravel(v) for v in self.point(side * step * direction)]) for side in (1, -1))
        return (high - low) / (2 * step)


def width(drop: Callable[[Array], Any], way: Array) -> float:
    """A step along a line over which a peak at 0 falls by about 1 on its gentler side, by powers of 4."""
    step = 1.0
    for factor, goes_on in ((4.0, np.less), (0.25, np.greater)):
        for _ in range(500):
            falls = np.nan_to_num([drop(step * way), drop(-step * way)], nan=np.inf)
            if not goes_on(falls.min() if factor < 1 else falls.max(), 1.0):
                break
            step *= factor
    return step if step < NO_FALL else 1.0


def _inverse_curvature(drop: Callable[[Array], Any], size: int) -> Array:
    """Of a peak at 0, by central differences. NaN unless it curves down in every direction."""
    scales = CURVATURE_STEP * np.array([width(drop, axis) for axis in np.eye(size)])
    steps = np.diag(scales)
    curvature = np.array([[drop(a + b) + drop(-a - b) - drop(a - b) - drop(b - a) for a in steps] for b in steps]) / 4
    if not (np.isfinite(curvature).all() and exceeds(curvature, SINGULAR_CURVATURE * curvature.trace())):
        return curvature * np.nan
    return np.linalg.inv(curvature) * scales * scales[:, None]


def _domains_given_data(problem: Problem) -> tuple[dict[Basic, Domain], set[Basic]]:
    """Each parameter's range, within those conditions such as xᵢ ≤ θ that bound it alone.

    Also the parameters that have such a condition which cannot be solved, as one that only some rows must meet.
    """
    domains, unsolved = {name: problem.domains.get(name, REALS) for name in problem.parameters}, set()
    if problem.constraints and not any(name.is_Matrix for name in domains):
        space = Space(problem, {name: name for name in domains})
        for constraint in problem.constraints:
            held = [name for name in domains if constraint.has(name)]
            narrowed = space.narrowed([constraint], domains)
            unsolved |= set() if narrowed or held[1:] else {*held}
            domains = narrowed or domains
    return domains, unsolved
