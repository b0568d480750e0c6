"""Labels in sorted order, and how often each occurs."""

from numbers import Real
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.inputs import Array

FEW_LABELS = 1 << 16


def code_labels(name: str, labels: Array) -> tuple[Array, Array]:
    """The distinct labels in sorted order, and each row's place among them. No path sorts the rows."""
    if labels.dtype.kind in "fiub":
        if not np.isfinite(extremes := np.array([labels.min(), labels.max()], float)).all():
            raise DataError(f"{name} has a missing or infinite label")
        whole = labels.astype(np.intp, copy=False) if abs(extremes).max() < 2**52 else None
        is_dense = np.ptp(extremes) < max(FEW_LABELS, 4 * len(labels))
        if whole is not None and is_dense and (whole is labels or np.array_equal(whole, labels)):
            offsets = whole - int(extremes[0]) if extremes[0] else whole
            present = np.bincount(offsets) > 0
            distinct = (np.flatnonzero(present) + int(extremes[0])).astype(labels.dtype)
            return distinct, offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    if labels.dtype.kind == "O":
        return _code_objects(name, labels.tolist())
    distinct = np.unique(labels[:: len(labels) // 1000 + 1])
    codes = np.minimum(np.searchsorted(distinct, labels), len(distinct) - 1)
    if (unseen := distinct[codes] != labels).any():
        distinct = np.union1d(distinct, labels[unseen])
        codes = np.searchsorted(distinct, labels)
    if distinct.dtype.kind in "Mm" and np.isnat(distinct).any():
        raise DataError(f"{name} has a missing or infinite label")
    return distinct, codes


def _code_objects(name: str, labels: list[Any]) -> tuple[Array, Array]:
    try:
        distinct = sorted(set(labels))
        if any(label is None or (isinstance(label, Real) and not np.isfinite(float(label))) for label in distinct):
            raise TypeError
    except TypeError:
        raise DataError(f"the labels of {name} must be all text or all numbers, with none missing") from None
    places = {label: place for place, label in enumerate(distinct)}
    return np.array(distinct), np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))


def each_entry(name: str, values: Any, count: int, of: str) -> Array:
    """A known vector with one entry for each of `count` things. A lone number stands for all of them."""
    if np.shape(values) not in ((), (count,)):
        raise DataError(f"{name} must have one entry for each of the {count} {of}, but has shape {np.shape(values)}")
    return np.broadcast_to(values, count)
