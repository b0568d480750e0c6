"""Turn what the user passed into arrays, without a copy where none is needed."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.errors import DataError
from derive.runtime.floats import HUGE

Array = NDArray[Any]
FLOAT = np.dtype(float)


def library_of(values: Any) -> str:
    """The package that made them, found without importing it."""
    return type(values).__module__.partition(".")[0]


def keys_of(data: Any) -> list[Any]:
    """The column names of a mapping, an Arrow table, a data frame or a structured array."""
    if isinstance(data, Mapping):
        return list(data)
    for attribute in ("column_names", "columns"):
        if hasattr(type(data), attribute):
            return list(getattr(data, attribute))
    return list(getattr(getattr(data, "dtype", None), "names", None) or ())


def require_one_index(columns: Mapping[str, Any]) -> None:
    """Rows are paired by position, so any pandas objects among the columns must list the same rows."""
    indexed = [name for name, values in columns.items() if library_of(values) == "pandas" and hasattr(values, "index")]
    for name in indexed[1:]:
        if not columns[name].index.equals(columns[indexed[0]].index):
            raise DataError(
                f"{indexed[0]} and {name} have different indexes, so their rows may not belong together;"
                " join them in one frame, or pass .to_numpy() to pair them by position"
            )


def require_one_length(lengths: Mapping[str, int]) -> int:
    if len({*lengths.values()}) > 1:
        raise DataError("the lengths differ: " + ", ".join(f"{name} has {count}" for name, count in lengths.items()))
    return max(lengths.values())


def as_array(name: str, values: Any) -> Array:
    """A masked value becomes None. Text stays as objects, since NumPy would pad all of it to the longest."""
    dtype: Any = None
    if isinstance(values, list | tuple):
        types = _types_within(values)
        if types == {float}:
            dtype = FLOAT
        elif any(issubclass(each, np.ma.MaskedArray | list | tuple) for each in types):
            values = _unmasked(values)
        if any(issubclass(each, str | bytes) for each in types):
            dtype = object
    elif isinstance(values, np.ma.MaskedArray):
        values = np.array(values.tolist(), object) if values.mask.any() else values.data
    elif library_of(values) == "polars":
        values = values.to_numpy()
    try:
        return np.asarray(values, dtype)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length") from None


def _types_within(values: list | tuple) -> set[type]:
    types = set(map(type, values))
    return _types_within([*chain.from_iterable(values)]) if types and types <= {list, tuple} else types


def _unmasked(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return values.tolist()
    return [*map(_unmasked, values)] if isinstance(values, list | tuple) else values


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
            if isinstance(value, np.datetime64 | np.timedelta64):  # `float` may take NaT for a number
                raise TypeError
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


def as_matrix(name: str, values: Any) -> Array:
    """One vector a row."""
    matrix = as_numbers(name, values)
    if matrix.ndim not in (1, 2) or 0 in matrix.shape[1:]:
        raise DataError(f"{name} must be a matrix with one row an observation, but has shape {matrix.shape}")
    return matrix if matrix.ndim == 2 else matrix[:, None]


def as_weights(values: Any) -> Array | None:
    return None if values is None else as_column("weights", values)


def as_constants(name: str, values: Any) -> Array:
    """A known vector or matrix."""
    array = as_numbers(name, values).astype(float)
    if not np.isfinite(array).all():
        raise DataError(f"the constant {name} must be finite, but is {values}")
    return array


def as_constant(name: str, value: Any) -> Array:
    """A known number."""
    if type(value) in (int, float) and abs(value) < HUGE:
        return np.float64(value)  # type: ignore[return-value]
    array = as_constants(name, value)
    if array.ndim:
        raise DataError(f"the constant {name} must be one number, but has shape {array.shape}")
    return array[()]


def as_vectors(name: str, values: Any) -> Array:
    """One vector a row. A lone vector is a sample of one."""
    return as_matrix(name, np.atleast_2d(as_numbers(name, values)))


def is_partitioned(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__")
