"""Linear equalities in the entries of vectors, which a search meets by the method of multipliers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array
from derive.runtime.optimize.parameters import Block, Parameters
from derive.runtime.optimize.terms import Position

STIFFNESS = 1e3  # times the likelihood's curvature, so that each round gains about three digits


class Equality(NamedTuple):
    """The sum of multiple × entry is `value`. An entry goes by its label or position, and None means every entry."""

    name: str
    multiples: Sequence[tuple[Any, float]]
    value: float

    def row(self, block: Block) -> Array:
        names = [*map(str, block.labels)] or [str(place + 1) for place in range(block.shape[0])]
        names = [name.removesuffix(".0") for name in names]
        row = np.zeros(block.shape)
        for entry, multiple in self.multiples:
            if entry is not None and str(entry) not in names:
                raise DataError(f"{self.name} has no entry {entry}: its entries are {', '.join(names)}")
            row[... if entry is None else names.index(str(entry))] += multiple
        return row


@dataclass(frozen=True)
class Equalities:
    """matrix @ entries = values. The objective loses multipliers·gaps + ½ Σ weights·gaps²."""

    matrix: Array
    values: Array
    weights: Any = 0.0
    multipliers: Any = 0.0

    @classmethod
    def of(cls, listed: Sequence[Equality], parameters: Parameters) -> Self:
        matrix = np.zeros((len(listed), parameters.size))
        for row, each in zip(matrix, listed, strict=True):
            row[parameters.places[each.name]] = each.row(parameters.blocks[each.name])
        if np.linalg.matrix_rank(matrix) < len(listed):
            raise DataError("the model's equalities repeat or contradict each other")
        return cls(matrix, np.array([each.value for each in listed], float))

    def _slopes(self, parameters: Parameters) -> Array:
        """Of the gaps, in the coordinates of the search."""
        return self.matrix @ parameters.jacobian(np.zeros(parameters.size))

    def gaps(self, parameters: Parameters, points: Array) -> Array:
        return points @ self._slopes(parameters).T - self.values

    def stiffened(self, parameters: Parameters, scale: Array, rows: float) -> Self:
        """A step of `scale` moves each row's log-likelihood by about 1."""
        return replace(self, weights=STIFFNESS * rows / ((self._slopes(parameters) * scale) ** 2).sum(-1))

    def after(self, parameters: Parameters, point: Array) -> Self:
        """With the multipliers for the next round, once this one has ended at the point."""
        return replace(self, multipliers=self.multipliers + self.weights * self.gaps(parameters, point))

    def sums(self, at: Position, order: int) -> list[Array]:
        gaps, slopes = self.gaps(at.parameters, at.points), self._slopes(at.parameters) * at.units[:, None]
        value = -(gaps * (self.multipliers + self.weights * gaps / 2)).sum(-1)
        gradient = -((self.multipliers + self.weights * gaps)[..., None] * slopes).sum(1)
        return [value, gradient, -(slopes.mT * self.weights) @ slopes][: order + 1]

    def conditioned(self, covariance: Array) -> Array:
        """The covariance of the entries, given that the equalities hold."""
        across = np.nan_to_num(covariance) @ self.matrix.T
        found = covariance - across @ np.linalg.pinv(self.matrix @ across) @ across.T
        found[self.fixed], found[:, self.fixed] = 0, 0
        return found

    def met_exactly(self, entries: Array) -> Array:
        """The nearest entries that leave no gap at all."""
        nearest = entries - np.linalg.pinv(self.matrix) @ (self.matrix @ entries - self.values)
        return np.where(self.fixed, np.linalg.pinv(self.matrix) @ self.values, nearest)

    @property
    def fixed(self) -> Array:
        """Which entries the equalities alone settle."""
        return np.isclose((np.linalg.pinv(self.matrix) @ self.matrix).diagonal(), 1)
