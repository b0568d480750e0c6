"""A fit's posterior and evidence: exact where a kernel was recognised, by quadrature for one or two parameters, and
by Laplace's approximation beyond.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
from sympy import Abs, And, log

from derive import printer
from derive.errors import ModelError, NoEstimate
from derive.estimator.array_posterior import array_posterior
from derive.estimator.charts import Definite, Entries, Stretch
from derive.estimator.fit import Fit
from derive.estimator.grids import Axis, Grid, Improper
from derive.estimator.marginals import (
    FittedPosterior,
    Marginal,
    compiled,
    exact_marginal,
    is_met,
    normal_marginal,
)
from derive.estimator.terrain import Terrain
from derive.expressions import varies
from derive.inference.posterior import Bayes, has_whole_priors
from derive.inference.space import prior_subjects
from derive.solution import Chain, Plan
from derive.solution.arrays import Covariance, Squares

EXACT: dict[type[Plan], Callable[[Fit], FittedPosterior | None]] = {
    Covariance: array_posterior,
    Squares: array_posterior,
}
"""For each kind of plan with array parameters, what gives its exact posterior or declines."""


def posterior_of(fit: Fit) -> FittedPosterior:
    if not fit.solution.problem.model.priors:
        raise ModelError("the model has no prior, so it has no posterior; add one, such as Flat() or Jeffreys()")
    exact = EXACT.get(type(fit.solution.plan))
    with np.errstate(all="ignore"):
        numeric = Numeric(fit)
        posterior = (exact and exact(fit)) or _recognised(numeric) or numeric.posterior()
    posterior.subjects |= {name.name: printer.text(subject) for name, subject in numeric.subjects.items()}
    return posterior


def log_evidence(fit: Fit) -> float | None:
    """None without a prior, and under an improper one."""
    with np.errstate(all="ignore"):
        is_proper = fit.solution.problem.model.priors and Numeric(fit).log_prior_mass is not None
    return fit.posterior.log_evidence if is_proper else None


def _recognised(numeric: "Numeric") -> FittedPosterior | None:
    terrain, bayes = numeric.terrain, numeric.inference.bayes
    if not isinstance(bayes, Bayes) or bayes.best is None:
        return None
    found, names = bayes.posterior, [name.name for name in terrain.parameters]
    failed = [condition for condition in found.conditions if not is_met(condition, terrain.statistic)]
    parameters = (
        {}
        if failed
        else {
            key: terrain.statistic(value) if value.is_finite is not False else float(value)
            for key, value in found.parameters.items()
        }
    )
    if bayes.short is None or any(terrain.angles):  # a cut-off kernel may be integrable where the whole one is not
        posterior = numeric.posterior()
        posterior.family, posterior.parameters = None if failed else found.family, parameters
        return posterior
    if failed:
        raise Improper(f"the posterior is improper: its integral is finite only if {printer.text(failed[0])}")
    marginals = {name: found.marginals.get(name, found) for name in names}
    if any(marginal.law is None for marginal in marginals.values()):
        return None

    def evidence() -> float | None:
        assert bayes.best
        mass = numeric.log_prior_mass
        return None if mass is None else terrain.statistic(bayes.best.log_integral) - mass

    makers = {
        name: partial(exact_marginal, terrain.problem, terrain.statistic, marginal)
        for name, marginal in marginals.items()
    }
    return FittedPosterior("exact", makers, evidence, found.family, parameters)


class Numeric:
    """The density of what the priors are on, as a density of the parameters' own entries."""

    def __init__(self, fit: Fit) -> None:
        terrain = Terrain(fit)
        self.terrain, self.inference, self.problem = terrain, fit.inference, terrain.problem
        self.subjects = {name: each for name, each in prior_subjects(self.problem).items() if not name.is_Matrix}
        self.entries = [(place, at) for place, each in enumerate(terrain.estimates) for at in np.ndindex(each.shape)]
        self.is_small = terrain.size <= 2 and all(isinstance(chart, Entries) for chart in terrain.charts)
        self._grids: dict[int, Grid] = {}

    @cached_property
    def _measures(self) -> dict[int, Callable[[Any], tuple]]:
        """For each parameter whose prior is on a function of it: that function, and the logarithm of its slope."""
        constants = list(self.problem.model.constants)
        return {
            self.terrain.parameters.index(name): partial(
                compiled(self.problem, [*constants, name], [subject, log(Abs(subject.diff(name)))]),
                *(self.terrain.constants[constant.name] for constant in constants),
            )
            for name, subject in self.subjects.items()
            if subject != name
        }

    def _on_entries(self, function: Callable[[list[Any]], Any], order: list[int]) -> Callable[..., Any]:
        """A function of the parameters, times the slopes, as one of arrays of each entry's values in this order."""
        shapes = [estimate.shape for estimate in self.terrain.estimates]

        def at(*values: Any) -> Any:
            flat = [values[order.index(k)] for k in range(len(order))]
            point = (
                [np.array(flat)]
                if shapes == [(2,)]
                else [np.reshape(v, s) if s else v for v, s in zip(flat, shapes, strict=True)]
            )
            return function(point) + sum(measure(point[place])[1] for place, measure in self._measures.items())

        return at if isinstance(self.terrain.solution.plan, Chain) else np.vectorize(at, otypes=[float])

    def _axes(self, order: list[int], stretches: list[Stretch]) -> list[Axis]:
        axes = []
        for place, at in (self.entries[k] for k in order):
            name = self.terrain.parameters[place]
            axis = Axis(
                name.name, stretches[place], self.terrain.estimates[place][at], self.terrain.domains[name].integer
            )
            measure = self._measures.get(place)
            axes.append(replace(axis, measure=lambda value, measure=measure: measure(value)[0]) if measure else axis)
        return axes

    def _grid(self, first: int) -> Grid:
        if first not in self._grids:
            terrain, order = self.terrain, sorted(range(len(self.entries)), key=lambda k: k != first)
            rows = sum(terrain.statistic(sample.size) for sample in self.problem.model.samples)
            density, covariance = self._on_entries(terrain.objective, order), terrain.covariance[np.ix_(order, order)]
            try:
                self._grids[first] = Grid(density, self._axes(order, terrain.stretches), covariance, rows)
            except Improper as reason:
                raise Improper(f"the posterior is improper: {reason}") from None
        return self._grids[first]

    @cached_property
    def log_prior_mass(self) -> float | None:
        """The logarithm of the prior's integral over the parameters' range; None if it is not finite."""
        terrain, bayes = self.terrain, self.inference.bayes
        if has_whole_priors(self.problem):
            return 0.0
        if isinstance(bayes, Bayes) and bayes.log_prior_mass.value is not None:
            return terrain.statistic(bayes.log_prior_mass.value)
        if not self.is_small:
            return None
        order = list(range(len(self.entries)))
        stretches = [terrain.stretch(self.problem.domains[name]) for name in terrain.parameters]
        ties = compiled(
            self.problem,
            [*self.problem.model.constants, *terrain.parameters],
            [And(*(each for each in self.problem.constraints if not varies(each)))],
        )

        def log_prior(point: list[Any]) -> Any:
            (allowed,) = ties(*(terrain.constants[name.name] for name in self.problem.model.constants), *point)
            return np.where(allowed, terrain.outcome.log_prior(*point), -np.inf)

        try:
            return Grid(self._on_entries(log_prior, order), self._axes(order, stretches)).log_integral
        except Improper:
            return None

    def posterior(self) -> FittedPosterior:
        marginal, integral = (
            (self._by_grid, self._grid_integral) if self.is_small else (self._by_laplace, self._laplace_integral)
        )
        if self.is_small:
            self._grid(0)  # an improper posterior is refused at once
        else:
            self._require_laplace()
        makers = {name.name: partial(marginal, place) for place, name in enumerate(self.terrain.parameters)}

        def evidence() -> float | None:
            return None if self.log_prior_mass is None else integral() - self.log_prior_mass

        return FittedPosterior("quadrature" if self.is_small else "Laplace approximation", makers, evidence)

    def _grid_integral(self) -> float:
        return self._grid(0).log_integral

    def _by_grid(self, place: int) -> Marginal:
        grids = [self._grid(k) for k, (own, _) in enumerate(self.entries) if own == place]
        gather: Callable[[list[float]], Any] = np.array if self.terrain.estimates[place].shape else itemgetter(0)

        def ends(tail: float) -> tuple[Any, Any]:
            lower, upper = zip(*(grid.interval(tail) for grid in grids), strict=True)
            return gather(list(lower)), gather(list(upper))

        return Marginal(gather([grid.mean for grid in grids]), gather([grid.variance for grid in grids]), ends)

    def _require_laplace(self) -> None:
        terrain = self.terrain
        if not np.isfinite(terrain.covariance).all():
            raise NoEstimate(
                "with more than two parameters the posterior is taken from its curvature at the mode,"
                " and a mode at an edge, a kink or a whole number has none"
            )
        for way in (*np.eye(terrain.size), *-np.eye(terrain.size)) if self.log_prior_mass is None else ():
            near, far = (self._log_height(way, reach) for reach in (10.0, 16.0))
            if np.isfinite(far) and far > near - 0.05:
                name = terrain.parameters[int(np.searchsorted(terrain.stops, abs(way).argmax(), side="right"))]
                raise Improper(f"the posterior is improper: its density does not fall away in {name.name}")

    def _log_height(self, way: Any, reach: float) -> float:
        """The log-density of the logarithm of the distance, a factor of exp(reach) out along one coordinate."""
        terrain, axis = self.terrain, int(abs(way).argmax())
        place = int(np.searchsorted(terrain.stops, axis, side="right"))
        if not isinstance(chart := terrain.charts[place], Entries):
            return -np.inf
        if chart.stretch.is_line:
            return (
                terrain.objective(terrain.point(way * np.sqrt(terrain.covariance[axis, axis]) * np.exp(reach))) + reach
            )
        point = terrain.point(way * reach)
        slopes = chart.stretch.log_slope(chart.stretch.coordinate(point[place])).sum()
        return terrain.objective(point) + slopes + sum(measure(point[k])[1] for k, measure in self._measures.items())

    def _by_laplace(self, place: int) -> Marginal:
        terrain = self.terrain
        start, estimate = sum(each.size for each in terrain.estimates[:place]), terrain.estimates[place]
        variance = terrain.outcome.covariance().diagonal()[start : start + estimate.size].reshape(estimate.shape)
        value, log_slope = self._measures[place](estimate) if place in self._measures else (estimate, 0.0)
        stretch, chart = terrain.stretches[place], terrain.charts[place]
        normal = normal_marginal(value[()], (variance * np.exp(2 * log_slope))[()])
        if isinstance(chart, Definite):
            return normal
        # The interval is taken where the range is the whole line, so that it cannot leave the range.
        centre = stretch.coordinate(estimate)
        stretched = normal_marginal(centre, variance * np.exp(-2 * stretch.log_slope(centre)))
        measure = self._measures.get(place, lambda end: (end,))
        return replace(
            normal, ends=lambda tail: tuple(np.sort([measure(stretch.value(z))[0] for z in stretched.ends(tail)], 0))
        )

    def _laplace_integral(self) -> float:
        terrain = self.terrain
        if self.problem.model.latent:
            raise NoEstimate(
                "a mixture's posterior has a mode for each ordering of its labels, so one mode gives no evidence"
            )
        slopes = sum(measure(terrain.estimates[place])[1] for place, measure in self._measures.items())
        _, spread = np.linalg.slogdet(2 * np.pi * terrain.free_covariance)
        return float(terrain.objective(terrain.estimates) + slopes + spread / 2)
