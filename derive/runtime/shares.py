"""A mixture's rows as its M-step sees them: every component has all of them, weighted by its responsibilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.runtime.inputs import Array
from derive.runtime.observations import Observations
from derive.runtime.outcome import Outcome


def weighted_rows(rows: Observations, shares: Array) -> Observations:
    """One data set for each row of `shares`."""
    return Observations(dict(zip(rows.names, rows.columns, strict=True)), shares * rows.weights, shares.shape[:1])


def unless_refused(outcome: Outcome, *shape: int) -> Outcome:
    """The batch's estimates in this shape, and NaN for each data set that has none."""
    mark = np.zeros(outcome.batch)
    mark[list(outcome.refusals)] = np.nan
    outcome.estimates = {name: (value + mark).reshape(shape) for name, value in outcome.estimates.items()}
    return outcome


class SharedRows:
    """The counterpart of `LabelledRows` for responsibilities (starts, components, rows)."""

    def __init__(self, rows: Observations, shares: Array) -> None:
        self.rows, self.shares, self.columns = rows, shares, rows.columns
        self.sizes = shares @ rows.weights

    def solve(self, function: Callable[..., Outcome], *values: Any) -> Outcome:
        rows = weighted_rows(self.rows, self.shares.reshape(self.sizes.size, -1))
        values = tuple(np.broadcast_to(v, self.sizes.shape).ravel() if np.ndim(v) else v for v in values)
        return unless_refused(function(rows, *values), *self.sizes.shape)

    def by_row(self, values: Any) -> Array:
        return np.asarray(values)[..., None]

    def row_total(self, terms: Any) -> Array:
        return ((self.shares * terms) @ self.rows.weights)[..., None]

    def together(self, function: Callable[..., Outcome], more: list[Array], *values: Any) -> Outcome:
        """Each start's data set is the rows once for every component."""
        parts = (*self.columns, *more, self.shares * self.rows.weights)
        *columns, weights = (np.broadcast_to(part, self.shares.shape).reshape(len(self.shares), -1) for part in parts)
        rows = Observations({f"{place}": column for place, column in enumerate(columns)}, weights, weights.shape[:1])
        return unless_refused(function(rows, *values), -1)
