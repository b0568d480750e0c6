"""Weighted medians, from a few of the rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import TIED_WEIGHTS
from derive.runtime.observations import Observations, total

Weighted = Callable[..., tuple[Array, Array | None]]  # a kernel that gives a block's values, and their weights
SORTED_ROWS = 1 << 15


def median_ends(rows: Observations, kernel: Weighted, *each: Any, **shared: Any) -> tuple[Any, Any]:
    """The least and the greatest m that minimise Σ weight·|value − m|."""
    kernel = partial(kernel, **shared)
    if rows.batch or rows.count <= SORTED_ROWS:
        return quantile_ends(*gathered(rows, kernel, *each), 0.5)
    # A subsample brackets the median, so that only the values inside the bracket need sorting.
    values, weights = gathered(rows.subsample(SORTED_ROWS), kernel, *each)
    margin = 0.012
    while True:
        low = quantile_ends(values, weights, 0.5 - margin)[0] if margin < 0.5 else -np.inf
        high = quantile_ends(values, weights, 0.5 + margin)[1] if margin < 0.5 else np.inf
        below, above, inside, counts = rows.reduce(bracketed, *each, weigh=kernel, low=low, high=high)
        inside, counts = in_order(np.concatenate(inside), np.concatenate(counts))
        ends = _reached(np.r_[-np.inf, inside, np.inf], np.r_[below, counts, above], 0.5)
        if margin >= 0.5 or np.isfinite(ends).all():
            return ends
        margin *= 4


def gathered(rows: Observations, kernel: Weighted, *each: Any) -> tuple[Array, Array | None]:
    values, weights = rows.reduce(lambda *block: tuple([part] for part in kernel(*block)), *each)
    return np.concatenate(values, -1), None if weights[0] is None else np.concatenate(weights, -1)


def bracketed(*block: Any, weigh: Weighted, low: float, high: float) -> tuple:
    """The weight below and above a bracket, and the values in it with theirs."""
    values, weights = weigh(*block)
    under, over = values < low, values > high
    within = np.flatnonzero(under == over)
    inside, counts = values[within], np.ones(len(within)) if weights is None else weights[within]
    if len(within) > len(values) // 16:  # ties
        inside, places = np.unique(inside, return_inverse=True)
        counts = np.bincount(places, counts)
    if weights is None:
        return np.count_nonzero(under), np.count_nonzero(over), [inside], [counts]
    return total(1.0 * under, weights), total(1.0 * over, weights), [inside], [counts]


def quantile_ends(values: Array, weights: Array | None, fraction: float) -> tuple[Any, Any]:
    """The first value at which the running weight reaches that fraction of the whole, and the first beyond it."""
    if weights is None:
        place, ordered = fraction * values.shape[-1], np.sort(values).T
        return ordered[max(int(np.ceil(place)) - 1, 0)], ordered[int(place)]
    return _reached(*in_order(*np.broadcast_arrays(values, weights)), fraction)


def in_order(values: Array, weights: Array) -> tuple[Array, Array]:
    if (weights == 1).all():
        return np.sort(values), weights
    order = np.argsort(values)
    return np.take_along_axis(values, order, -1), np.take_along_axis(weights, order, -1)


def _reached(ordered: Array, weights: Array, fraction: float) -> tuple[Any, Any]:
    running = weights.cumsum(-1)
    wanted = fraction * running[..., -1:]
    slack = TIED_WEIGHTS * wanted
    places = np.stack([np.argmax(running >= wanted - slack, -1), np.argmax(running > wanted + slack, -1)], -1)
    low, high = np.take_along_axis(ordered, places, -1).T
    return low, high
