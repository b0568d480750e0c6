"""The least value of a sum of squares that is linear in its coefficients, from its Gram matrix alone."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.corners import Corners
from derive.runtime.gram import Gram
from derive.runtime.inputs import Array
from derive.runtime.layout import Layout


class LeastSquares:
    """Minimises ‖y − Aβ‖² + Σ (w − m)ᵀP(w − m), where `data` is the Gram matrix of [A y].

    `priors` has (P, m) for a coefficient w.
    """

    def __init__(self, data: Gram, layout: Layout, priors: Mapping[str, tuple[Array, Array]]) -> None:
        if 0 < data.norms[-1] < 1e-145 or data.norms[-1] > 1e150:
            raise DataError("the data's squares leave the range of floating point: rescale the data")
        self.data, self.layout, self.products = data, layout, data
        for name, (precision, mean) in priors.items():
            rows = np.column_stack([np.eye(layout.size)[layout.places[name]], mean])
            self.products += Gram.holding(rows.T @ precision @ rows)
        self.flat, self.free = np.zeros(layout.size), np.arange(layout.size)
        pull = self._penalty()
        self.root = layout.whitener(self.products[self.free], self.free) if len(self.free) else np.zeros((0, 0))
        # The first step solves the normal equations, and the others refine it.
        for _ in range(1 if self.products.is_safe else 3):
            self.flat[self.free] += self.root @ (self.root.T @ (self._moments(self.products)[:-1] - pull)[self.free])
        self.estimates = layout.unpack(self.flat)

    def _penalty(self) -> Array:
        """The slope of any further penalty on half the sum."""
        return np.zeros(self.layout.size)

    def _moments(self, products: Gram, flat: Array | None = None) -> Array:
        """[A y]ᵀr for the residuals r."""
        weights = np.append(-(self.flat if flat is None else flat), 1.0) * products.scale
        return products.times(weights[:, None])[:, 0] * products.scale

    @cached_property
    def least(self) -> Any:
        """The least value, which is 0 if it is no more than the rounding of the data accounts for."""
        moments, weights = self._moments(self.products), np.append(-self.flat, 1.0)
        shortfall = self.root.T @ moments[self.free]  # from rounding the coefficients
        least = moments @ weights - shortfall @ shortfall
        return least if least > (1e-15 * abs(weights) @ self.products.norms) ** 2 else np.float64(0)

    def residual(self, coefficients: Mapping[str, Any]) -> Any:
        """‖y − Aβ‖² at any coefficients."""
        flat = self.layout.pack(coefficients)
        return np.maximum(self._moments(self.data, flat) @ np.append(-flat, 1.0), 0)

    def inverse(self) -> Array:
        """(AᵀA + P)⁻¹, with NaN for an entry that rests at a corner."""
        inverse = np.full((self.layout.size,) * 2, np.nan)
        inverse[np.ix_(self.free, self.free)] = self.root @ self.root.T
        return inverse

    def log_determinant(self) -> Any:
        """Of that inverse."""
        return 2 * np.log(self.root.diagonal()).sum()


class CorneredSquares(LeastSquares):
    """Minimises half that sum plus the penalty of some `kinks`, within the coefficients' ranges."""

    def __init__(self, data: Gram, layout: Layout, priors: Mapping[str, tuple[Array, Array]], kinks: Mapping) -> None:
        self.corners = Corners.within(layout, kinks)
        super().__init__(data, layout, priors)

    def _penalty(self) -> Array:
        whole, corners = self.products.value, self.corners
        start = np.clip(corners.centre, corners.lower, corners.upper)
        self.flat = corners.maximise(whole[:-1, :-1], whole[:-1, -1] - whole[:-1, :-1] @ start, start)
        self.free = np.flatnonzero(~corners.hold(self.flat))
        # An entry on the verge of moving can trade places with the free ones if its column depends on theirs.
        slopes = abs(abs(self._moments(self.products)[:-1]) - corners.strength)
        verge = np.flatnonzero(~corners.hold(self.flat) | (slopes < 1e-9 * corners.strength))
        if len(verge) > len(self.free):
            self.layout.whitener(self.products[verge], verge)
        return corners.slope(self.flat)
