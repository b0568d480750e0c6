"""Pair each row of a series with earlier ones. The first rows have no past, and serve only as that of the others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array, require_one_length
from derive.runtime.observations import Observations

Lags = Mapping[str, tuple[str, int]]  # the source of each lagged column, and how many rows back it lies


def require_unweighted(weights: Any) -> None:
    if weights is not None:
        raise DataError("a weight says how often a row occurs, which means nothing where rows have an order")


def too_short(order: int) -> DataError:
    first = "row serves" if order == 1 else f"{order} rows serve"
    return DataError(f"a series needs at least {order + 1} rows, since the first {first} only as the past")


def paired(columns: Mapping[str, Any], lags: Lags) -> dict[str, Any]:
    """The columns from the first row that has a past, and the lagged ones beside them. Nothing is copied."""
    order = max(steps for _, steps in lags.values())
    count = require_one_length({name: len(column) for name, column in columns.items()})
    if count <= order:
        raise too_short(order)
    past = {name: columns[source][order - steps : count - steps] for name, (source, steps) in lags.items()}
    return {name: column[order:] for name, column in columns.items()} | past


def series_of(columns: Mapping[str, Any], lags: Lags, names: Sequence[str], weights: Any) -> Observations:
    """The paired rows, with their columns in the order of the `names`."""
    require_unweighted(weights)
    found = paired(columns, lags)
    rows = Observations({name: found[name] for name in names})
    rows.rows_before = max(steps for _, steps in lags.values())
    return rows


def paired_within(codes: Array, columns: Mapping[str, Any], lags: Lags) -> tuple[dict[str, Any], Array]:
    """The rows with the same code are a series. It gives the columns with the lagged ones, and which rows count."""
    require_one_length({"by": len(codes)} | {name: len(column) for name, column in columns.items()})
    in_turn, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    turns = np.empty_like(in_turn)
    turns[in_turn] = np.arange(len(codes))
    has_past = turns - (np.cumsum(counts) - counts)[codes] >= max(steps for _, steps in lags.values())
    past = {name: columns[source][in_turn[turns - steps * has_past]] for name, (source, steps) in lags.items()}
    return {**columns, **past}, has_past
