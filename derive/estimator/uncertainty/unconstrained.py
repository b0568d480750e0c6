"""A fit's objective around its estimate, in free coordinates."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Basic, pi

from derive.domains import REALS, Domain
from derive.estimator.fitted import Fitted
from derive.estimator.uncertainty.charts import Chart, Definite, Entries, Simplex, Stretch, Subspace
from derive.expressions import Statistic
from derive.inference.space import Space
from derive.runtime.data.inputs import Array
from derive.solution import Problem

ON_END = 1e-14  # of an end that the data set: the rounding of a formula for it
TANGENT_STEP = 1e-5  # in a coordinate: balances a central difference's own error against rounding
NO_FALL = 1e250  # a step so long has met no fall at all


class UnconstrainedObjective:
    """A point is one value for each parameter, in order. Use it with NumPy's warnings off."""

    def __init__(self, fit: Fitted) -> None:
        self.solution, self.problem, self.outcome = fit.solution, fit.solution.problem, fit.outcome
        self.fit, self.constants, self.statistic = fit, fit.constants, fit.statistic
        self.parameters = self.problem.parameters
        self.estimates = [np.asarray(fit.estimates[name.name], float) for name in self.parameters]
        self.domains = _domains_given_data(self.problem)
        self.angles = [self.domains[name].upper - self.domains[name].lower == 2 * pi for name in self.parameters]
        self.stretches = [
            Stretch(float(estimate - np.pi), float(estimate + np.pi)) if is_angle else self.stretch(self.domains[name])
            for name, estimate, is_angle in zip(self.parameters, self.estimates, self.angles, strict=True)
        ]
        with np.errstate(all="ignore"):
            self.charts = [self._chart(place) for place in range(len(self.parameters))]
        self.stops = np.cumsum([chart.size for chart in self.charts])
        self.size = int(self.stops[-1])

    def stretch(self, domain: Domain) -> Stretch:
        return Stretch(*(float(end if end.is_number else self.statistic(end)) for end in (domain.lower, domain.upper)))

    def _chart(self, place: int) -> Chart:
        name, estimate = self.parameters[place], self.estimates[place]
        if name in self.problem.model.simplexes:
            return Simplex(estimate)
        if np.any(equalities := self.outcome.equalities.get(name.name)):
            return Subspace(estimate, equalities)
        return Definite(estimate) if name.is_Matrix and name.cols != 1 else Entries(estimate, self.stretches[place])

    def is_on_data(self, place: int) -> bool:
        """Whether the estimate is an end of its range that the data set, as max xᵢ is for Uniform(0, θ)."""
        domain, stretch, estimate = self.domains[self.parameters[place]], self.stretches[place], self.estimates[place]
        pairs = ((domain.lower, stretch.lower), (domain.upper, stretch.upper))
        return any(end.has(Statistic) and np.isclose(estimate, value, ON_END, 0) for end, value in pairs)

    def place_of(self, axis: int) -> int:
        """The parameter that a coordinate belongs to."""
        return int(np.searchsorted(self.stops, axis, side="right"))

    def point(self, z: Array) -> list[Array]:
        return [chart.value(part) for chart, part in zip(self.charts, np.split(z, self.stops[:-1]), strict=True)]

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
        return self.fit.covariance[np.ix_(self._free, self._free)]

    @cached_property
    def covariance(self) -> Array:
        """Of the coordinates, or NaN if some entry has none."""
        if not np.isfinite(self.free_covariance).all():
            return self.free_covariance * np.nan
        inverse = np.linalg.pinv(np.array([self._tangent(axis)[self._free] for axis in range(self.size)]).T, 0)
        return inverse @ self.free_covariance @ inverse.T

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


def _domains_given_data(problem: Problem) -> dict[Basic, Domain]:
    """Each parameter's range, within those conditions such as xᵢ ≤ θ that bound it alone."""
    domains = {name: problem.domains.get(name, REALS) for name in problem.parameters}
    if problem.constraints and not any(name.is_Matrix for name in domains):
        space = Space(problem, {name: name for name in domains})
        for constraint in problem.constraints:
            domains = space.narrowed([constraint], domains) or domains
    return domains
