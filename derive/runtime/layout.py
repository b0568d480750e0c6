"""The coefficients among the parameters, the columns that they multiply, and the shapes of known arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.gram import Dependent, Gram, exceeds
from derive.runtime.inputs import Array
from derive.runtime.unknowns import Unknown, Unknowns


def in_words(items: Iterable[Any]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


class Layout(Unknowns):
    """`columns` names the data that each coefficient multiplies. The coefficients' entries lie at `mixed`."""

    def __init__(self, columns: Mapping[str, str], *members: Unknown) -> None:
        super().__init__(*members)
        self.columns, self.counts = columns, {member.name: member.count for member in members}
        self.owners = np.array([name for name, places in self.places.items() for _ in places])
        self.mixed = np.flatnonzero([name in columns for name in self.owners])

    def allows(self, points: Array) -> Any:
        return ((self.lower <= points) & (points <= self.upper)).all(-1)

    def whitener(self, products: Gram, places: Array) -> Array:
        """That of the Gram matrix of the coefficients at `places`, which must be identified."""
        try:
            return products.whitener()
        except Dependent as error:
            lost = places[error.places]
        names = list(dict.fromkeys(self.owners[lost]))
        culprits = in_words(self._columns(name, np.flatnonzero(np.isin(self.places[name], lost))) for name in names)
        cause = f"{culprits} are collinear" if len(lost) > 1 else f"{culprits} is zero in every row"
        raise NoEstimate(f"{cause}, so {in_words(names)} {'are' if len(names) > 1 else 'is'} not identified")

    def _columns(self, name: str, entries: Array) -> str:
        if not self.counts[name]:
            return self.columns[name]
        return f"column{'s' * (len(entries) > 1)} {in_words(entries + 1)} of {self.columns[name]}"


def known_vector(name: str, value: Array, size: int) -> Array:
    if np.atleast_1d(value).shape not in ((size,), (size, 1)):
        raise DataError(f"the constant {name} must be a vector of {size} numbers, but has shape {value.shape}")
    return value.reshape(size)


def known_matrix(name: str, value: Array, size: int) -> Array:
    """A covariance, precision or scale matrix."""
    if (matrix := np.atleast_2d(value)).shape != (size, size):
        raise DataError(f"the constant {name} must be a {size}×{size} matrix, but has shape {value.shape}")
    roots = np.sqrt(abs(matrix.diagonal()))
    if (abs(matrix - matrix.T) > 1e-8 * roots * roots[:, None]).any():
        raise DataError(f"the constant {name} must be a symmetric matrix")
    if not exceeds(matrix := (matrix + matrix.T) / 2, 1e-15 * roots**2):
        raise DataError(f"the constant {name} must be a positive-definite matrix")
    return matrix


def of_size(listed: Array, size: int) -> Array:
    if len(listed) != size:
        raise DataError(f"a list in the model has {len(listed)} entries, but the data have {size} columns")
    return listed


def log_determinant(matrix: Array) -> Any:
    sign, logarithm = np.linalg.slogdet(matrix)
    return logarithm if sign > 0 else np.nan


def matrix_root(matrix: Array) -> Array:
    """The square root of a matrix whose eigenvalues are positive."""
    values, vectors = np.linalg.eig(matrix)
    return ((vectors * np.sqrt(values)) @ np.linalg.inv(vectors)).real


def joined_blocks(estimates: Mapping[str, Any], blocks: Mapping[tuple[str, ...], Array]) -> Array:
    """The covariance of all the entries, from those of groups of parameters that are uncorrelated."""
    owners = np.array([name for name, value in estimates.items() for _ in range(np.size(value))])
    covariance = np.zeros((len(owners), len(owners)))
    for names, block in blocks.items():
        places = np.concatenate([np.flatnonzero(owners == name) for name in names])
        covariance[np.ix_(places, places)] = block
    missing = np.isnan(covariance.diagonal())
    return np.where(missing | missing[:, None], np.nan, covariance)


def at_each_point(function: Callable[..., Any], estimates: Mapping[str, Any]) -> Callable[..., Any]:
    """A log-density of one value of each parameter, extended over leading axes. It is −∞ where it is undefined."""
    axes = (
        ",".join(f"d{place}_{axis}" for axis in range(np.ndim(value))) for place, value in enumerate(estimates.values())
    )
    looped = np.vectorize(function, [float], signature=",".join(f"({names})" for names in axes) + "->()")

    def extended(*parameters: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.nan_to_num(looped(*parameters), nan=-np.inf, posinf=np.inf, neginf=-np.inf)[()]

    return extended


@contextmanager
def because(applies: Any, cause: str) -> Iterator[None]:
    """Where it applies, this is why a scale has no estimate."""
    try:
        yield
    except NoEstimate:
        if applies:
            raise NoEstimate(f"{cause}, so the objective keeps rising as the spread about it shrinks to 0") from None
        raise
