"""A column of labels, coded once on reading as its ordered labels and each row's place among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array, as_array, library_of

MISSING = -1  # the code of a row that has no label
KINDS_WITH_GAPS = "fmM"  # NumPy's floats and times, which have NaN and NaT
FEW_LABELS = 1 << 16
LONGEST_PADDED = 64  # characters; NumPy's own text pads every label to the longest
SAMPLED_ROWS = 1000  # enough to meet the common labels


@dataclass(frozen=True, eq=False)
class Factor:
    """Each row's place among `levels`, which are in sorted order unless the column declared them.

    It is cut and compared as an array of the labels themselves would be.
    """

    levels: Array
    codes: Array
    is_declared: bool = False

    dtype = np.dtype(object)

    @property
    def categories(self) -> Array | None:
        """The labels that keep their places even if they never occur."""
        return self.levels if self.is_declared else None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @property
    def ndim(self) -> int:
        return self.codes.ndim

    @property
    def size(self) -> int:
        return self.codes.size

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    def take(self, rows: Array, axis: int) -> Self:
        return replace(self, codes=self.codes.take(rows, axis))

    def copy(self) -> Self:
        return replace(self, codes=self.codes.copy())

    def __eq__(self, label: Any) -> Any:
        return np.append(self.levels == label, False)[self.codes]

    def __ne__(self, label: Any) -> Any:
        return ~(self == label)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        has_gaps = (self.codes == MISSING).any()
        levels = np.array([*self.levels, None], object) if has_gaps else self.levels
        return np.asarray(levels[self.codes], dtype)


def as_labels(name: str, values: Any) -> Any:
    """One label a row, as a `Factor`: text, or a number that only names something."""
    factor = as_factor(name, values)
    if factor.ndim > 1:
        raise DataError(f"{name} must be one column of labels, but has shape {factor.shape}")
    return factor


def as_factor(name: str, values: Any) -> Factor:
    """Labels of any shape."""
    if isinstance(values, Factor):
        return values
    if declared := _declared_categories(values):
        categories, places = declared
        levels, codes = _code_with_gaps(name, as_array(name, categories))
        return _declared(levels, codes, np.asarray(places))
    labels = np.atleast_1d(as_array(name, values))
    levels, codes = _code_with_gaps(name, labels.ravel())
    return Factor(levels, codes.reshape(labels.shape))


def _declared_categories(values: Any) -> tuple[Any, Any] | None:
    """The categories of a pandas Categorical, a Polars Enum or an Arrow dictionary, and each row's place."""
    library = library_of(values)
    if library == "pandas" and getattr(values, "ndim", 0) == 1 and values.dtype == "category":
        return values.dtype.categories, getattr(values, "cat", values).codes
    if library == "polars" and type(getattr(values, "dtype", None)).__name__ == "Enum":
        return values.dtype.categories, values.to_physical().cast(int).fill_null(MISSING)
    if library == "pyarrow" and hasattr(getattr(values, "type", None), "index_type"):
        whole = values.combine_chunks() if hasattr(values, "chunks") else values
        return whole.dictionary, whole.indices.cast("int64").fill_null(MISSING)
    return None


def _declared(levels: Array, codes: Array, places: Array) -> Factor:
    """From the categories as `levels` and `codes`. An Arrow dictionary may repeat a label, or hold a gap."""
    order = np.array([code for code in dict.fromkeys(codes.tolist()) if code != MISSING], np.intp)
    ranks = np.append(np.argsort(order), MISSING)
    return Factor(levels[order], np.append(ranks[codes], MISSING)[places], is_declared=True)


def is_present(labels: Any) -> Array:
    """Whether each label is there: not None, NaN, infinity, NaT or a data frame's own mark for a gap."""
    if isinstance(labels, Factor):
        return labels.codes != MISSING
    if labels.dtype == object:
        return np.reshape([_is_label(label) for label in labels.flat], labels.shape).astype(bool)
    return np.isfinite(labels) if labels.dtype.kind in KINDS_WITH_GAPS else np.ones(labels.shape, bool)


def _is_label(value: Any) -> bool:
    if value is None or type(value).__name__ == "NAType":
        return False
    return value == value and not (isinstance(value, float | np.floating) and np.isinf(value))


def _code_with_gaps(name: str, labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "OT":
        return _code_objects(name, labels.tolist())
    if labels.dtype.kind not in KINDS_WITH_GAPS or (present := is_present(labels)).all():
        return _code_values(labels)
    codes = np.full(len(labels), MISSING)
    levels, codes[present] = _code_values(labels[present])
    return levels, codes


def _code_objects(name: str, labels: list[Any]) -> tuple[Array, Array]:
    try:
        places = dict.fromkeys(labels, MISSING)
        distinct = sorted(filter(_is_label, places))
    except TypeError:
        raise DataError(f"the labels of {name} must be all text or all numbers") from None
    places |= {label: place for place, label in enumerate(distinct)}
    return _compact(distinct), np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))


def _compact(labels: list[Any]) -> Array:
    is_long = any(isinstance(label, str | bytes) and len(label) > LONGEST_PADDED for label in labels)
    if is_long or any(isinstance(label, tuple) or str(label).endswith("\0") for label in labels):  # NumPy strips those
        return np.fromiter(labels, object, len(labels))
    return np.array(labels)


def _code_values(labels: Array) -> tuple[Array, Array]:
    """For NumPy's own numbers, dates and text, with none missing. No path sorts the rows."""
    if not len(labels):
        return labels, np.zeros(0, np.intp)
    if labels.dtype.kind in "fiub" and (coded := _code_whole_numbers(labels)):
        return coded
    distinct = np.unique(labels[:: len(labels) // SAMPLED_ROWS + 1])
    codes = np.minimum(np.searchsorted(distinct, labels), len(distinct) - 1)
    if (unseen := distinct[codes] != labels).any():
        distinct = np.union1d(distinct, labels[unseen])
        codes = np.searchsorted(distinct, labels)
    return distinct, codes


def _code_whole_numbers(labels: Array) -> tuple[Array, Array] | None:
    """By marking those that occur, if they lie in a short range."""
    lowest, highest = int(labels.min()), int(labels.max())
    if max(-lowest, highest) >= 2**52 or highest - lowest >= max(FEW_LABELS, 4 * len(labels)):
        return None
    whole = labels.astype(np.intp, copy=False)
    if whole is not labels and not np.array_equal(whole, labels):
        return None
    offsets = whole - lowest if lowest else whole
    present = np.zeros(highest - lowest + 1, bool)
    present[offsets] = True
    distinct = (np.flatnonzero(present) + lowest).astype(labels.dtype)
    return distinct, offsets if present.all() else (np.cumsum(present) - 1)[offsets]


def code_labels(name: str, labels: Any) -> tuple[Array, Array]:
    """The labels that occur, in order, and each row's place among them. None may be missing."""
    factor = as_labels(name, labels)
    used, codes = _code_values(factor.codes)
    if MISSING in used[:1]:
        row = int(np.argmax(factor.codes == MISSING))
        raise DataError(f"{name} has a missing or infinite label in row {row + 1}")
    return factor.levels[used], codes


def label_keys(labels: Array) -> list[Any]:
    """As a dictionary holds them. `tolist` would turn a time in nanoseconds into a bare number."""
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def places_among(levels: Array, labels: Array) -> Array:
    """Where each label stands among the levels, or `MISSING`."""
    places = {level: place for place, level in enumerate(label_keys(levels))}
    return np.array([places.get(label, MISSING) for label in label_keys(labels)], np.intp)


def united(name: str, first: Array | None, second: Array | None) -> Any:
    """The categories of two parts of one column, in the order that both have. None declares nothing."""
    if first is None or second is None or first is second:
        return second if first is None else first
    shorter, longer = sorted((first, second), key=len)
    places = places_among(longer, shorter)
    if MISSING not in places and (np.diff(places) > 0).all():
        return longer
    if any((np.diff(code_labels(name, each)[1]) < 0).any() for each in (first, second)):
        raise DataError(f"the parts of {name} differ in their categories, or in their order; declare the same in each")
    return code_labels(name, [*label_keys(first), *label_keys(second)])[0]


def including(name: str, categories: Array, labels: Array) -> Array:
    """Declared categories, with any labels that a part of the column had without declaring them."""
    return united(name, categories, labels) if MISSING in places_among(categories, labels) else categories


def concatenated(name: str, parts: Sequence[Factor]) -> Factor:
    """The rows of several parts, one after another."""
    levels = code_labels(name, [label for part in parts for label in label_keys(part.levels)])[0]
    categories = reduce(lambda known, part: united(name, known, part.categories), parts, None)
    if categories is not None:
        levels = including(name, categories, levels)
    codes = [np.append(places_among(levels, part.levels), MISSING)[part.codes] for part in parts]
    return Factor(levels, np.concatenate(codes), categories is not None)


def joined(name: str, parts: Sequence[Any]) -> Any:
    """Runs of rows, of labels or of numbers, as one column."""
    return concatenated(name, parts) if isinstance(parts[0], Factor) else np.concatenate(parts)
