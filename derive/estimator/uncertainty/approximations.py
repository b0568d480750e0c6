"""A posterior that no kernel matched: by quadrature in one or two numbers, or as a sum over listed values."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy import special
from sympy import Abs, And, Dummy, log

from derive.algebra.facts import Facts
from derive.algebra.restating import names_in
from derive.algebra.totals import depends_on
from derive.codegen.backends.numpy import compiled
from derive.errors import NoEstimate
from derive.estimator.fitted import Fitted
from derive.estimator.uncertainty.charts import Stretch
from derive.estimator.uncertainty.grids import Axis, Grid, Improper
from derive.estimator.uncertainty.marginals import FittedPosterior, Marginal
from derive.estimator.uncertainty.peaks import Grids, part_around
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective
from derive.expressions import Entry, varies
from derive.inference.posterior import Bayes, has_whole_priors
from derive.inference.space import Space, prior_subjects
from derive.integrals import mass
from derive.model import Law, Mixture, Named, Truncated
from derive.runtime.data.inputs import Array

Point = list[Any]


def improper(limit: str) -> NoEstimate:
    return NoEstimate(f"the posterior is improper, or too nearly so to integrate: it falls too slowly as {limit}")


def _is_distribution(law: Law) -> bool:
    if isinstance(law, Mixture):
        return all(map(_is_distribution, law.components))
    return isinstance(law, Named | Truncated)


class Approximation:
    """The objective is a density of what the priors are on, so over σ it gains the slope of σ²."""

    method: str

    def __init__(self, fit: Fitted, unconstrained: UnconstrainedObjective) -> None:
        self.fit, self.unconstrained, self.problem = fit, unconstrained, unconstrained.problem
        self.constants = [fit.constants[name.name] for name in self.problem.model.constants]

    @cached_property
    def measures(self) -> Mapping[int, Callable[[Any], tuple]]:
        """For each parameter whose prior is on a function of it: that function, and the logarithm of its slope."""
        found, x = {}, Dummy("x", real=True)
        for place, (name, subject) in enumerate(prior_subjects(self.problem).items()):
            own = subject.xreplace(dict.fromkeys(subject.atoms(Entry), x) if name.is_Matrix else {name: x})
            if own != x and own.has(x):
                function = compiled(
                    [*self.problem.model.constants, x], (own, log(Abs(own.diff(x)))), Facts.of(self.problem)
                )
                found[place] = partial(function, *self.constants)
        return found

    def log_jacobians(self, point: Point) -> Any:
        derivatives = {place: measure(point[place])[1] + 0 * point[place] for place, measure in self.measures.items()}
        return sum(
            np.sum(derivative, tuple(range(-self.unconstrained.estimates[place].ndim, 0)))
            for place, derivative in derivatives.items()
        )

    @cached_property
    def log_prior_mass(self) -> float | None:
        """The logarithm of the prior's integral over the parameters' range; None if it is not finite."""
        if has_whole_priors(self.problem):
            return 0.0
        if masses := self._prior_masses():
            return float(np.log(masses).sum())
        if isinstance(bayes := self.fit.inference.bayes, Bayes) and bayes.log_prior_mass.value is not None:
            return self.fit.statistic(bayes.log_prior_mass.value)
        return self._prior_integral()

    @cached_property
    def has_proper_priors(self) -> bool:
        """Whether each parameter has a prior that is a distribution as it stands. Then the posterior is one too."""
        priors = self.problem.model.priors
        is_covered = all(any(depends_on(each.subject, [name]) for each in priors) for name in self.problem.parameters)
        return is_covered and all(_is_distribution(each.law) for each in priors)

    def _prior_masses(self) -> list[float] | None:
        """The probability of each parameter's range, where the priors are such distributions and stand apart."""
        problem, subjects = self.problem, prior_subjects(self.problem)
        if not self.has_proper_priors or any(name.is_Matrix for name in subjects):
            return None
        space, laws = Space(problem, subjects), {each.subject: each.law for each in problem.model.priors}
        is_joined = not all(map(varies, problem.constraints)) or names_in((*laws.values(),)) & subjects.keys()
        if is_joined or space.domains is None:
            return None
        masses = (mass(laws[subjects[name]], space.domains[variable]) for name, variable in space.variables.items())
        return [self.fit.statistic(each) for each in masses]

    def posterior(self) -> FittedPosterior:
        self._require_proper()
        makers = {name.name: partial(self._marginal, place) for place, name in enumerate(self.unconstrained.parameters)}
        return FittedPosterior(self.method, makers, partial(self.log_evidence, self._log_integral))

    def log_evidence(self, log_integral: Callable[[], float]) -> float | None:
        return None if self.log_prior_mass is None else log_integral() - self.log_prior_mass

    def _prior_integral(self) -> float | None:
        return None

    def _require_proper(self) -> None:
        raise NotImplementedError

    def _marginal(self, place: int) -> Marginal:
        raise NotImplementedError

    def _log_integral(self) -> float:
        raise NotImplementedError


class Quadrature(Approximation):
    """One grid for each entry, with that entry as its first axis."""

    method = "quadrature"

    def __init__(self, fit: Fitted, unconstrained: UnconstrainedObjective) -> None:
        super().__init__(fit, unconstrained)
        self.entries = [
            (place, at) for place, each in enumerate(unconstrained.estimates) for at in np.ndindex(each.shape)
        ]
        self._grids: dict[int, Grids] = {}

    def _on_entries(self, log_density: Callable[[Point], Any], order: list[int]) -> Callable[..., Any]:
        """As a function of arrays of each entry's values, in this order."""
        shapes = [estimate.shape for estimate in self.unconstrained.estimates]

        def at(*values: Any) -> Any:
            entries = np.stack(np.broadcast_arrays(*(values[order.index(k)] for k in range(len(order)))), -1)
            parts = np.split(entries, np.cumsum([prod(shape) for shape in shapes[:-1]], dtype=int), -1)
            point = [part.reshape(part.shape[:-1] + shape) for part, shape in zip(parts, shapes, strict=True)]
            return log_density(point) + self.log_jacobians(point)

        return at

    def _axis(self, entry: int, stretches: list[Stretch], start: float) -> Axis:
        place, _ = self.entries[entry]
        name, measure = self.unconstrained.parameters[place], self.measures.get(place)
        axis = Axis(name.name, stretches[place], start, self.unconstrained.domains[name].integer)
        return replace(axis, measure=lambda value: measure(value)[0]) if measure else axis

    @cached_property
    def _peaks(self) -> Array:
        """The entries at each mode, with any angle in the same turn as its estimate."""
        peaks = np.array(
            [[mode.estimates[place][at] for place, at in self.entries] for mode in self.unconstrained.modes]
        )
        is_angle = [self.unconstrained.angles[place] for place, _ in self.entries]
        return peaks - is_angle * np.round((peaks - peaks[0]) / (2 * np.pi)) * 2 * np.pi

    def _grid(self, first: int) -> Grids:
        if first not in self._grids:
            order = sorted(range(len(self.entries)), key=lambda k: k != first)
            try:
                self._grids[first] = Grids([self._part(order, own) for own in range(len(self._peaks))])
            except Improper as limit:
                raise improper(str(limit)) from None
        return self._grids[first]

    def _part(self, order: list[int], own: int) -> Grid:
        unconstrained, errors = self.unconstrained, np.nan_to_num(np.sqrt(self.fit.covariance.diagonal()))
        axes = [self._axis(k, unconstrained.stretches, self._peaks[own, k]) for k in order]
        whole = self._on_entries(unconstrained.objective, order)
        density = part_around(whole, self._peaks[:, order], own, errors[order])
        covariance = unconstrained.modes[own].covariance[np.ix_(order, order)]
        return Grid(density, axes, covariance, self.fit.n, self.has_proper_priors)

    def _prior_integral(self) -> float | None:
        problem, order = self.problem, list(range(len(self.entries)))
        stretches = [self.unconstrained.stretch(problem.domains[name]) for name in problem.parameters]
        ties = And(*(constraint for constraint in problem.constraints if not varies(constraint)))
        allowed = compiled([*problem.model.constants, *problem.parameters], [ties], Facts.of(problem))

        def log_prior(point: Point) -> Any:
            return np.where(allowed(*self.constants, *point)[0], self.unconstrained.outcome.log_prior(*point), -np.inf)

        try:
            axes = [self._axis(k, stretches, self._peaks[0, k]) for k in order]
            return Grid(self._on_entries(log_prior, order), axes).log_integral
        except Improper:
            return None

    def _require_proper(self) -> None:
        self._grid(0)

    def _log_integral(self) -> float:
        return self._grid(0).log_integral

    def _marginal(self, place: int) -> Marginal:
        grids = [self._grid(k) for k, (own, _) in enumerate(self.entries) if own == place]

        def gathered(values: Any) -> Any:
            return np.array(values) if self.unconstrained.estimates[place].shape else values[0]

        def ends(tail: float) -> tuple[Any, Any]:
            lower, upper = zip(*(grid.interval(tail) for grid in grids), strict=True)
            return gathered(lower), gathered(upper)

        return Marginal(gathered([grid.mean for grid in grids]), gathered([grid.variance for grid in grids]), ends)


class Enumeration(Approximation):
    """Every combination of the values that the priors list."""

    method = "exact"

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        listed = [
            [self.fit.statistic(each) for each in domain.outcomes] for domain in self.unconstrained.domains.values()
        ]
        points = np.array([*product(*listed)])
        return points.T, np.array([self.unconstrained.objective(point) for point in points])

    def _prior_integral(self) -> float | None:
        return float(special.logsumexp([self.unconstrained.outcome.log_prior(*point) for point in self._table[0].T]))

    def _require_proper(self) -> None:
        if not all(domain.outcomes for domain in self.unconstrained.domains.values()):
            raise NoEstimate("a posterior is not computed where only some of the priors are tables of values")

    def _log_integral(self) -> float:
        return float(special.logsumexp(self._table[1]))

    def _marginal(self, place: int) -> Marginal:
        values, shares = self._table[0][place], special.softmax(self._table[1])

        def ends(tail: float) -> tuple[Any, Any]:
            return tuple(np.quantile(values, [tail / 2, 1 - tail / 2], weights=shares, method="inverted_cdf").tolist())

        return Marginal(float(shares @ values), float(shares @ (values - shares @ values) ** 2), ends)
