"""All the checking of inputs that an exported closed form needs: it takes one data set, whole."""

from typing import Any

import numpy as np


def floats(values: Any) -> Any:
    """With NaN for whatever is missing."""
    return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)[()]


def count_rows(weights: Any, **columns: Any) -> tuple[Any, Any]:
    """The total weight, and the weights as numbers."""
    weights = None if weights is None else floats(weights)
    shapes = {np.shape(column) for column in (*columns.values(), weights) if column is not None}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 1 or shape == (0,):
        raise ValueError(f"{', '.join(columns)} and any weights must be non-empty columns of one length")
    if weights is not None and not (weights.min() >= 0 and 1 - 1e-12 <= weights.sum() < np.inf):
        raise ValueError("the weights count rows, so they must be finite, not negative, and add up to at least 1")
    return np.float64(shape[0] if weights is None else weights.sum()), weights


def require_rows(right: Any, values: Any, weights: Any, message: str) -> None:
    wrong = np.flatnonzero(~right if weights is None else ~right & (weights > 0))
    if len(wrong):
        raise ValueError(message.format(values[wrong[0]], wrong[0] + 1))
