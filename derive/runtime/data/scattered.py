"""Rows that lie among those of other labels. Sums and moments are taken where they lie, so nothing is sorted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array


@dataclass(slots=True)
class ByCode:
    """Takes the place of a block's weights. The `codes` are 0, 1, … with none absent, and no weight is 0."""

    codes: Array
    weights: Array | None
    sizes: Array

    def total(self, values: Array) -> Array:
        return np.bincount(self.codes, values if self.weights is None else values * self.weights, len(self.sizes))

    def any_of(self, values: Array) -> Array:
        """One of each label's values."""
        found = np.empty(len(self.sizes))
        found[self.codes] = values
        return found


class ScatteredRows:
    """Stands for a batch with a data set for each label, in a pass that takes only totals and moments."""

    statistics: tuple | None = None

    def __init__(self, codes: Array, columns: dict[str, Array], weights: Array | None) -> None:
        self.columns = [column.astype(float, copy=False) for column in columns.values()]
        self.size = np.bincount(codes, weights).astype(float, copy=False)
        self.batch, self.by_code = self.size.shape, ByCode(codes, weights, self.size)

    def reduce(self, kernel: Callable[..., tuple], *_: Any) -> tuple:
        self.statistics = kernel(*self.columns, self.by_code)
        return self.statistics
