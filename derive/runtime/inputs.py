"""Turn what the user passed into arrays, without a copy where none is needed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.errors import DataError

Array = NDArray[Any]
FLOAT = np.dtype(float)


def as_array(name: str, values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):  # `asarray` would uncover the masked values
        values = values.tolist() if values.mask.any() else values.data
    try:
        return np.asarray(values)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length") from None


def as_numbers(name: str, values: Any) -> Array:
    """An array of any real type; a missing value becomes NaN."""
    array = as_array(name, values)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind not in "OUS":
        raise DataError(f"{name} must hold real numbers, not {array.dtype}")
    numbers = np.empty(array.shape)
    for place, value in np.ndenumerate(array.astype(object)):
        try:
            numbers[place] = np.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            row = f" in row {place[-1] + 1}" if place else ""
            raise DataError(f"{name} is {value!r}{row}, which is not a number") from None
    return numbers


def as_column(name: str, values: Any) -> Array:
    """One number a row. A lone number is a sample of one."""
    if type(values) is np.ndarray and values.dtype is FLOAT and values.ndim == 1:
        return values
    column = as_numbers(name, values)
    if column.ndim == 2 and column.shape[1] == 1:
        return column[:, 0]
    if column.ndim > 1:
        raise DataError(f"{name} must be one column of numbers, but has shape {column.shape}")
    return column if column.ndim else column[None]


def as_labels(name: str, values: Any) -> Array:
    """One label a row: text, or a number that only names something."""
    labels = np.atleast_1d(as_array(name, values))
    if labels.ndim > 1:
        raise DataError(f"{name} must be one column of labels, but has shape {labels.shape}")
    return labels


def as_matrix(name: str, values: Any) -> Array:
    """One vector a row."""
    matrix = as_numbers(name, values)
    if matrix.ndim not in (1, 2) or 0 in matrix.shape[1:]:
        raise DataError(f"{name} must be a matrix with one row an observation, but has shape {matrix.shape}")
    return matrix if matrix.ndim == 2 else matrix[:, None]


def as_constants(name: str, values: Any) -> Array:
    """A known vector or matrix."""
    array = as_numbers(name, values).astype(float)
    if not np.isfinite(array).all():
        raise DataError(f"the constant {name} must be finite, but is {values}")
    return array


def as_constant(name: str, value: Any) -> Array:
    """A known number."""
    if type(value) in (int, float) and abs(value) < 1e308:
        return np.float64(value)  # type: ignore[return-value]
    array = as_constants(name, value)
    if array.ndim:
        raise DataError(f"the constant {name} must be one number, but has shape {array.shape}")
    return array[()]
