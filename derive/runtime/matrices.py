"""Vectors and matrices that may be stacked along leading axes, and the formulas that give estimates of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from derive.errors import NoEstimate
from derive.runtime.data.inputs import Array
from derive.runtime.gram import Dependent, Gram
from derive.runtime.messages import in_words
from derive.runtime.outcome import Outcome

SINGULAR = 1e7  # the cancellation at which a scatter matrix counts as singular: its square fills a float
ROUNDING = 1e-15  # of a mean: a column that varies by less is constant


def inner(left: Array, right: Array) -> Any:
    return left @ right if right.ndim == 1 else np.vecdot(left, right)


def apply(matrix: Array, vector: Array) -> Array:
    return vector @ matrix.T if matrix.ndim == 2 else (matrix @ vector[..., None])[..., 0]


def outer(left: Array, right: Array) -> Array:
    return left[..., :, None] * right[..., None, :]


def stacked(number: Any, axes: int) -> Array:
    """Shaped to multiply vectors or matrices."""
    return np.reshape(number, np.shape(number) + (1,) * axes)


def gather(array: Array, codes: Any, axis: int) -> Array:
    """Each row's own entry or array. The axis is counted from the end."""
    codes = np.asarray(codes).astype(np.intp, copy=False)
    has_row_axis = array.ndim > -axis + 1 and array.shape[axis - 1] == 1  # as the changes of a derivative have
    return np.take(array.squeeze(axis - 1) if has_row_axis and codes.ndim else array, codes, axis)


def entry_at(vectors: Array, codes: Array) -> Array:
    """The entry of each row's vector that its code names."""
    is_named = np.arange(vectors.shape[-1]) == np.asarray(codes)[..., None]
    return np.where(is_named, vectors, 0).sum(-1)


def each_entry(values: Any, count: Any) -> Array:
    """Along the last axis, of values that may be the same for every entry."""
    return values + np.zeros(int(count))


def listed(rows: Sequence[Sequence[Any]]) -> Array:
    """A matrix from its entries."""
    entries = np.stack(np.broadcast_arrays(*(entry for row in rows for entry in row)), -1)
    return entries.reshape(*entries.shape[:-1], len(rows), -1).astype(float)


def log_determinant(matrix: Array) -> Any:
    """NaN unless the matrix is positive definite."""
    try:
        return 2 * np.log(np.diagonal(np.linalg.cholesky(matrix), 0, -2, -1)).sum(-1)
    except np.linalg.LinAlgError:
        return np.full(matrix.shape[:-2], np.nan)[()]


def inverse(matrix: Array) -> Array:
    """NaN if the matrix is singular."""
    try:
        return np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        return matrix * np.nan


def cholesky_root(matrix: Array) -> Array:
    return np.linalg.cholesky(matrix).mT


def matrix_root(matrix: Array) -> Array:
    """The square root of a matrix whose eigenvalues are positive."""
    values, vectors = np.linalg.eig(matrix)
    return ((vectors * np.sqrt(values)) @ np.linalg.inv(vectors)).real


def at_each_point(function: Callable[..., Any], ranges: Sequence[tuple[int, Any, Any]]) -> Callable[..., Any]:
    """A log-density of one value of each parameter, extended over leading axes. It is −∞ where it is undefined.

    Each parameter has its own number of axes, and the two ends of its entries' range.
    """

    def where_inside(is_inside: bool, *values: Any) -> Any:
        return function(*values) if is_inside else -np.inf

    axes = (",".join(f"d{place}_{axis}" for axis in range(count)) for place, (count, *_) in enumerate(ranges))
    looped = np.vectorize(where_inside, [float], signature="()," + ",".join(f"({names})" for names in axes) + "->()")

    def extended(*parameters: Any) -> Any:
        is_inside: Any = True
        for each, (count, low, high) in zip(map(np.asarray, parameters), ranges, strict=True):
            is_inside = is_inside & np.all((low <= each) & (each <= high), tuple(range(-count, 0)))
        with np.errstate(all="ignore"):
            return np.nan_to_num(looped(is_inside, *parameters), nan=-np.inf, posinf=np.inf, neginf=-np.inf)[()]

    return extended


def mean_and_scatter(products: Gram) -> tuple[Array, Array]:
    """x̄ and Σ(xᵢ − x̄)(xᵢ − x̄)ᵀ, from the Gram matrix of [1 x]."""
    whole = products.value
    mean = whole[0, 1:] / whole[0, 0]
    if not products.is_safe:
        shift = np.eye(len(whole))
        shift[0, 1:] = -mean
        whole = products.mapped(shift).value
    left = whole[0, 1:] / whole[0, 0]
    scatter = whole[1:, 1:] - whole[0, 0] * np.outer(left, left)
    varying = scatter.diagonal() > whole[0, 0] * (ROUNDING * mean) ** 2
    return mean, (scatter + scatter.T) / 2 * np.outer(varying, varying)


def require_definite(name: str, data: str, scatter: Array) -> None:
    """Refuse the scatter matrix from which a covariance or precision is estimated, if it is singular."""
    try:
        Gram.holding(scatter).whitener(most_cancellation=SINGULAR)
    except Dependent as error:
        columns = in_words(error.places + 1)
        cause = (
            f"columns {columns} of {data} are linearly related"
            if len(error.places) > 1
            else f"column {columns} of {data} does not vary"
        )
        raise NoEstimate(
            f"{cause}, so the scatter matrix is singular and the objective is unbounded in {name}"
        ) from None


def normalised(probabilities: Any) -> Array:
    return probabilities / np.sum(probabilities, -1, keepdims=True)


def proportions(outcome: Outcome, name: str, powers: Array) -> Array:
    """The maximiser of Σ cₖ log pₖ. A negative cₖ makes the density infinite at pₖ = 0, which is then the mode."""
    kept, is_level = np.maximum(powers, 0), powers == 0
    is_alone = is_level & (is_level.sum(-1, keepdims=True) == 1)
    probabilities = normalised(np.where(kept.sum(-1, keepdims=True) > 0, kept, is_alone))
    outcome.refuse(
        np.isnan(probabilities).any(-1), NoEstimate, f"no category has any count, so nothing singles out one {name}"
    )
    outcome.note((powers < 0).any(-1), f"the posterior density is infinite where an entry of {name} is 0")
    return probabilities
