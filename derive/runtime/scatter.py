"""Means, scatter matrices, and the covariance of estimates that are vectors and symmetric matrices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.gram import Dependent, Gram, exceeds
from derive.runtime.inputs import Array
from derive.runtime.layout import in_words, joined_blocks
from derive.runtime.outcome import Outcome

MOST_TURNS = 20_000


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
    varying = scatter.diagonal() > whole[0, 0] * (1e-15 * mean) ** 2
    return mean, (scatter + scatter.T) / 2 * np.outer(varying, varying)


def common_size(means: Mapping[str, Array]) -> int:
    if len(sizes := {len(mean) for mean in means.values()}) > 1:
        raise DataError("the samples differ in width: " + ", ".join(f"{k} has {len(v)}" for k, v in means.items()))
    return sizes.pop()


def require_spread(name: str, data: str, scatter: Array) -> None:
    """Refuse the scatter matrix from which a covariance or precision is estimated, if it is singular."""
    try:
        Gram.holding(scatter).whitener(most_cancellation=1e7)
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


def alternate(turn: Callable[..., tuple], starts: Sequence[tuple], objective: Callable[..., Any]) -> tuple:
    """Repeat `turn`, which takes the vectors and gives them and then the other parameters, and keep the best end."""
    ends = []
    for start in starts:
        found, moved = turn(*start), np.inf
        for _ in range(MOST_TURNS):
            before, found = found, turn(*found[: len(start)])
            last, moved = (
                moved,
                max(abs(new - old).max() / (abs(new).max() + 1e-300) for new, old in zip(found, before, strict=True)),
            )
            if moved < 1e-15 or last <= moved < 1e-9:
                ends.append(found)
                break
    if not ends:
        raise NoEstimate("the updates do not settle, so no maximum was found")
    return max(ends, key=lambda end: objective(*end))


def directions(value: Any) -> Iterator[Array]:
    """A change of one entry at a time; in a matrix, of one symmetric pair."""
    for place in np.ndindex(np.shape(value)):
        if place == tuple(sorted(place)):
            step = np.zeros(np.shape(value))
            step[place] = step[place[::-1]] = 1
            yield step


def coupled_covariance(gradient: Callable[..., Sequence[Any]], *values: Any) -> Array:
    """The inverse of the curvature in all the entries. A complex step differentiates the gradient without rounding."""
    moves = [(owner, step) for owner, value in enumerate(values) for step in directions(value)]
    entries = np.array(
        [
            np.concatenate([np.ravel(step if k == owner else 0 * v) for k, v in enumerate(values)])
            for owner, step in moves
        ]
    )
    rows = []
    for owner, step in moves:
        size = 1e-30 * (abs(values[owner] * step).max() or 1.0)
        slopes = gradient(*(value + 1j * size * step if k == owner else value for k, value in enumerate(values)))
        rows.append(entries @ np.concatenate([np.ravel(np.imag(slope)) for slope in slopes]) / -size)
    scale = 1 / np.sqrt(abs(np.diagonal(rows)))
    if not exceeds(curvature := np.array(rows) * scale * scale[:, None], 1e-14):
        raise NoEstimate("other values of the parameters fit just as well, so the data do not identify them")
    return (entries.T * scale) @ np.linalg.inv(curvature) @ (entries.T * scale).T


class MatrixOutcome(Outcome):
    """A matrix A of `counts` peaks apart from the rest, with curvature Cov(Aⱼₖ, Aₗₘ) = (AⱼₗAₖₘ + AⱼₘAₖₗ)/count.

    Its standard errors need only d² of those d⁴ numbers. `blocks` gives the covariances of the other parameters.
    """

    counts: Mapping[str, Any]
    blocks: Callable[[], Mapping[tuple[str, ...], Array]]

    def covariance(self) -> Array:
        own: dict[tuple[str, ...], Array] = {}
        for name, count in self.counts.items():
            pairs = np.einsum("jl,km->jklm", *[matrix := self.estimates[name]] * 2)
            own[name,] = (pairs + pairs.swapaxes(2, 3)).reshape(matrix.size, -1) / count
        return joined_blocks(self.estimates, {**self.blocks(), **own})

    def standard_errors(self) -> dict[str, Any]:
        others = Outcome()
        others.estimates = {name: value for name, value in self.estimates.items() if name not in self.counts}
        others.covariance = lambda: joined_blocks(others.estimates, self.blocks())
        errors = others.standard_errors()
        for name, count in self.counts.items():
            matrix = self.estimates[name]
            errors[name] = np.sqrt((np.outer(*[matrix.diagonal()] * 2) + matrix**2) / count)
        return {name: errors[name] for name in self.estimates}
