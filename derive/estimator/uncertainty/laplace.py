"""Laplace's approximation, for a posterior in more than two numbers."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from derive.errors import NoEstimate
from derive.estimator.uncertainty.approximations import Approximation, improper
from derive.estimator.uncertainty.charts import Definite, Entries
from derive.estimator.uncertainty.grids import limit_of
from derive.estimator.uncertainty.marginals import Marginal, normal_marginal
from derive.estimator.uncertainty.peaks import mixed_moments, mixed_quantile
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective, width
from derive.runtime.data.inputs import Array

SLIGHT = 10  # nats: a lower mode that has no curvature to go by is left out
MOST_WIDTHS = 12  # coordinates, up to which the test for a proper posterior measures how the others spread


class Laplace(Approximation):
    """A Normal density for each mode, with its place, height and curvature."""

    method = "Laplace approximation"

    @cached_property
    def _modes(self) -> list[UnconstrainedObjective]:
        modes = self.unconstrained.modes
        if any(not np.isfinite(mode.free_covariance).all() and mode.top > modes[0].top - SLIGHT for mode in modes):
            raise NoEstimate(
                "with more than two parameters the posterior is taken from its curvature at each mode,"
                " and a mode at an edge, a kink or a whole number has none"
            )
        return [mode for mode in modes if np.isfinite(mode.free_covariance).all()]

    @cached_property
    def _log_masses(self) -> Array:
        volumes = [np.linalg.slogdet(2 * np.pi * mode.free_covariance)[1] / 2 for mode in self._modes]
        return np.array([mode.top + self.log_jacobians(mode.estimates) for mode in self._modes]) + volumes

    def _require_proper(self) -> None:
        """Under an improper prior, the mass must fall away along each coordinate."""
        unconstrained = self._modes[0]
        for axis, side in product(range(unconstrained.size), (1, -1)) if self.log_prior_mass is None else ():
            place = unconstrained.place_of(axis)
            if isinstance(unconstrained.charts[place], Entries):
                near, far = (self._log_slice(axis, side, reach) for reach in (10.0, 16.0))
                if np.isfinite(far) and far > near - 0.05:
                    end = unconstrained.stretches[place].upper if side > 0 else unconstrained.stretches[place].lower
                    raise improper(limit_of(unconstrained.parameters[place].name, end))

    def _log_slice(self, axis: int, side: int, reach: float) -> float:
        """The log of the mass in the logarithm of the distance, a factor of exp(reach) out along one coordinate.

        It counts the width of each location, since a large scale lets those spread as far.
        """
        unconstrained = self.unconstrained
        axes, stretch = np.eye(unconstrained.size), unconstrained.stretches[place := unconstrained.place_of(axis)]
        error = np.sqrt(unconstrained.free_covariance[axis, axis])
        z = side * axes[axis] * (error * np.exp(reach) if stretch.is_line else reach)
        point, drop = unconstrained.point(z), unconstrained.drop(z)
        derivative = reach if stretch.is_line else stretch.log_jacobian(stretch.coordinate(point[place])).sum()
        locations = [k for k in range(len(axes)) if unconstrained.stretches[unconstrained.place_of(k)].is_line]
        is_measured = not stretch.is_line and len(axes) <= MOST_WIDTHS and np.isfinite(drop)
        widths = [width(lambda step: unconstrained.drop(z + step) - drop, axes[k]) for k in locations if is_measured]
        return derivative - drop + self.log_jacobians(point) + np.log(widths).sum()

    def _marginal(self, place: int) -> Marginal:
        unconstrained, shares = self.unconstrained, special.softmax(self._log_masses)
        start, shape = sum(each.size for each in unconstrained.estimates[:place]), unconstrained.estimates[place].shape
        peaks = np.array([mode.estimates[place] for mode in self._modes])
        diagonals = np.array([mode.entry_covariance.diagonal() for mode in self._modes])
        variances = diagonals[:, start : start + peaks[0].size].reshape(-1, *shape)
        measure = self.measures.get(place, lambda value: (value, 0.0))
        values, log_jacobians = measure(peaks)
        normal = normal_marginal(*mixed_moments(shares, values, variances * np.exp(2 * log_jacobians)))
        if isinstance(unconstrained.charts[place], Definite):
            return normal
        # The interval is taken where the range is the whole line, so that it cannot leave the range.
        centres = (stretch := unconstrained.stretches[place]).coordinate(peaks)
        errors = np.sqrt(variances) * np.exp(-stretch.log_jacobian(centres))

        def ends(tail: float) -> tuple[Any, Any]:
            quantiles = (_normal_quantiles(shares, centres, errors, share) for share in (tail / 2, 1 - tail / 2))
            lower, upper = np.sort([measure(stretch.value(z))[0] for z in quantiles], 0)
            return lower, upper

        return replace(normal, ends=ends)

    def _log_integral(self) -> float:
        if self.problem.model.latent:
            raise NoEstimate("a mixture has a mode for each order of its labels, so these do not give its evidence")
        return float(special.logsumexp(self._log_masses))


def _normal_quantiles(shares: Array, centres: Array, errors: Array, share: float) -> Any:
    """Of a mixture of Normals, for each entry. The first axis runs over the parts."""

    def of_entry(centre: Array, error: Array) -> float:
        own = centre + error * special.ndtri(share)
        return mixed_quantile(lambda z: shares @ special.ndtr((z - centre) / error), share, [*own])

    found = map(of_entry, centres.reshape(len(shares), -1).T, errors.reshape(len(shares), -1).T)
    return np.reshape([*found], centres.shape[1:])[()]
