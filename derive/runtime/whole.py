"""What a short program calls, for one data set whose arrays are whole in memory. An export gets a copy of each."""

from typing import Any

import numpy as np

from derive.runtime.floats import TIED_WEIGHTS


def counted_rows(weights: np.typing.ArrayLike | None, *columns: np.typing.ArrayLike, ndim: tuple = (1,)) -> list:
    """The weights and then the columns, as floats with NaN for what is masked, and without the rows of weight 0."""
    given = (np.ones(np.shape(columns[0])[:1]) if weights is None else weights, *columns)
    indexes = [each.axes[0] for each in given if hasattr(each, "axes")]  # those of pandas objects
    arrays = [each.astype(float).filled(np.nan) for each in map(np.ma.atleast_1d, given) if each.dtype.kind in "biuf"]
    is_table = [each.ndim for each in arrays] == [1, *ndim] and len({len(each) for each in arrays}) == 1
    if not (is_table and all(each.size for each in arrays) and all(index.equals(indexes[0]) for index in indexes)):
        raise ValueError("the columns must hold numbers, and must not be empty, misshapen or of different indexes")
    if not (arrays[0].min() >= 0 and 1 <= round(arrays[0].sum(), 12) < np.inf):
        raise ValueError("the weights count rows, so they must be finite, not negative, and add up to at least 1")
    return [each[arrays[0] > 0] for each in arrays]


def stepped_back(series: Any, lag: int, order: int) -> Any:
    """For each row after the first `order`, the value `lag` rows before it."""
    rows = slice(order - lag, max(len(series) - lag, 0))
    return series.iloc[rows].set_axis(series.index[order:]) if hasattr(series, "iloc") else series[rows]


def numbered(labels: Any) -> Any:
    """The rows' places, to stand in for a column that is not of numbers. Those of a pandas column keep its index."""
    places = np.arange(len(labels))
    return type(labels)(places, labels.index) if hasattr(labels, "iloc") else places


def labels_at(labels: Any, places: np.ndarray) -> np.ndarray:
    """Those in some rows, which must all be there."""
    found = np.ma.array(labels, object)[places.astype(int)].tolist()
    if any(label is None or str(label == label) != "True" for label in found):  # pandas' NA is neither true nor false
        raise ValueError("a label is missing")
    return np.array(found, object)


def coded(*columns: tuple[Any, np.ndarray]) -> tuple:
    """Each column's labels at some places as codes from 0, and their number. They are sorted, unless declared."""
    found, declared = [], []
    for labels, places in columns:
        labels = labels.to_pandas() if type(labels).__module__.startswith("pyarrow") else labels
        found.append(labels_at(labels, places))
        if type(getattr(labels, "dtype", None)).__name__ in ("CategoricalDtype", "Enum"):
            declared.append([*labels.dtype.categories])
    seen = set().union(*found)
    codes = {label: code for code, label in enumerate(declared[0] if declared else sorted(seen))}
    if any(each != declared[0] for each in declared) or not seen <= codes.keys():
        raise ValueError("columns that share their labels must declare the same categories")
    return *(np.array([codes[label] for label in each]) for each in found), len(codes)


def by_position(name: str, values: Any, shape: tuple) -> np.ndarray:
    """A known array in its shape. A lone number stands for every entry."""
    if hasattr(values, "keys") or hasattr(values, "columns") or np.shape(values) not in ((), shape):
        raise ValueError(f"the constant {name} must be a list or an array of shape {shape}, in the order of the data")
    return np.full(shape, np.ma.array(values, float).filled(np.nan))


def is_definite(matrix: np.ndarray) -> bool:
    """Whether a symmetric matrix is positive definite."""
    try:
        root = np.linalg.cholesky(matrix)
    except Exception:
        return False
    return bool(np.isfinite(root).all())


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """The midpoint of the values that have half the weight on each side."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    low = values[order[np.argmax(running >= running[-1] / 2 * (1 - TIED_WEIGHTS))]]
    high = values[order[np.argmax(running > running[-1] / 2 * (1 + TIED_WEIGHTS))]]
    return low / 2 + high / 2


def sums_by_label(codes: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each label, the sum of its rows of a matrix."""
    return np.stack([np.bincount(codes, column, count) for column in rows.T], axis=1)
