"""The covariance of scalar estimates, from the curvature of the objective."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.covariance import Covariance, dense_covariance
from derive.runtime.data.inputs import Array


class Searched(NamedTuple):
    """The places of the parameters that a search found, and the covariance of its coordinates.

    Where those are not the parameters themselves, `jacobian` has the parameters' derivatives in them, row by row.
    """

    places: Sequence[int] = ()
    covariance: Array = np.zeros((0, 0))
    jacobian: Sequence[Any] = ()

    def scaled_covariance(self) -> tuple[Array, Array]:
        """Of the parameters, with the scale that each is measured in: a variance near 10⁻⁴⁰⁰ would underflow."""
        if not self.jacobian:
            return self.covariance, np.ones(self.covariance.shape[:-1])
        entries = np.stack(np.broadcast_arrays(*self.jacobian), -1)
        matrix = entries.reshape(*entries.shape[:-1], *self.covariance.shape[-2:])
        scales = np.diagonal(matrix, axis1=-2, axis2=-1)
        matrix = matrix / scales[..., None]
        return np.where(np.isnan(self.covariance), np.nan, matrix @ np.nan_to_num(self.covariance) @ matrix.mT), scales


def covariance_from(
    names: Sequence[str],
    batch: tuple,
    second_derivative: Callable[..., tuple],
    units: Sequence[Any],
    regular: Sequence[Any],
    searched: Searched | None = None,
) -> Covariance:
    """The inverse of the curvature, with NaN for each parameter that is not `regular`.

    The terms of `second_derivative(*u, *v)` add up to uᵀ(−H)v, for steps u and v that are measured in `units`.
    Conjugate steps are found one at a time, which keeps the digits that inverting a nearly singular H would lose.
    """
    searched = searched or Searched()
    places, (inner, scales) = searched.places, searched.scaled_covariance()
    free = np.array([np.broadcast_to(flag, batch) for flag in regular], dtype=bool)
    unit = np.array([np.broadcast_to(size, batch) for size in units], dtype=float)
    stretch = np.ones(unit.shape)
    for row, place in enumerate(places):
        free[place], stretch[place] = np.isfinite(inner[..., row, row]), scales[..., row]

    def product(u: Array, v: Array) -> Any:
        # A parameter on an edge takes no step, whatever its curvature.
        return sum(np.where(np.isnan(term) & ~free.all(0), 0.0, term) for term in second_derivative(*u, *v))

    steps: list[tuple[Array, Any]] = []

    def conjugate(place: int) -> Array:
        step = np.zeros(free.shape)
        step[place] = free[place]
        for other, curvature in steps * 2:
            step = step - product(other, step) / curvature * other
        return step

    result = np.zeros((len(units), *free.shape))
    for place in sorted(set(range(len(units))) - set(places)):
        step = conjugate(place)
        curvature = np.where(free[place], product(step, step), 1.0)
        steps.append((step, np.where((curvature > 0) & (curvature < np.inf), curvature, np.nan)))
        scaled = step / np.sqrt(steps[-1][1])
        result += scaled * scaled[:, None]
    if places:
        sizes = np.where(free, unit, 1.0) / stretch
        rates = np.array([conjugate(place) / sizes[place] / stretch for place in places])
        result += np.einsum("ai...,...ab,bj...->ij...", rates, np.where(np.isnan(inner), 0.0, inner), rates)
    scaled = np.moveaxis(np.where(free & free[:, None], result, np.nan), (0, 1), (-2, -1))
    return dense_covariance(dict.fromkeys(names, ()), scaled, np.moveaxis(unit * stretch, 0, -1))
