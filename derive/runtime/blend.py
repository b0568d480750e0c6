"""A mixture's log-likelihood and its derivatives, from those of its components.

With aₖ = log(weightₖ·densityₖ) and responsibilities rₖ, one row's log Σ exp aₖ has the gradient ḡ = Σ rₖaₖ′
and the Hessian Σ rₖ(aₖ″ + aₖ′aₖ′ᵀ) − ḡḡᵀ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from derive.runtime.inputs import Array
from derive.runtime.newton import Slopes
from derive.runtime.observations import Observations, total
from derive.runtime.unknowns import Unknowns

FEWEST_ROWS = 5
NARROWEST = 0.1


@dataclass
class Term:
    """A component or a prior, or `count` of them that differ only in the entries that they take of each vector.

    The kernels take the columns, the `constants`, then the parameters `names`. `value` gives the log-weight and the
    log-density. `slopes` also takes their units, and adds the sum's gradient and upper Hessian per unit.
    """

    value: Callable[..., tuple]
    slopes: Callable[..., tuple]
    names: tuple[str, ...]
    constants: tuple = ()
    count: int = 1
    continuous: bool = False
    may_narrow: bool = False  # the height of its density depends on a parameter of its own
    inside: Callable[..., Any] | None = None  # which rows it can give, from their columns


class Blend:
    """Points are (starts, parameters). Whatever belongs to the rows is (starts, components, rows)."""

    def __init__(self, unknowns: Unknowns, components: Sequence[Term], priors: Sequence[Term] = ()) -> None:
        self.unknowns, self.components, self.priors = unknowns, components, priors
        self.count = sum(term.count for term in components)
        self.stops = np.cumsum([term.count for term in components])[:-1]
        self.places, self.prior_places = (self._places(terms) for terms in (components, priors))

    def _places(self, terms: Sequence[Term]) -> Array:
        """The matrix that takes derivatives in each term's own parameters to those of the whole point."""
        own = [np.broadcast_to(self.unknowns.places[name], term.count) for term in terms for name in term.names]
        return np.eye(self.unknowns.size)[np.concatenate([*own, []]).astype(int)]

    def _arguments(self, term: Term, *points: Array) -> list[Any]:
        constants = [value[:, None] if np.ndim(value) else value for value in term.constants]
        return [*constants, *(point[:, self.unknowns.places[name]] for point in points for name in term.names)]

    def _shares(self, logs: Sequence[tuple], point: Array, rows: int) -> tuple[Array, Array]:
        """The responsibilities, and each row's log-likelihood."""
        joint = np.empty((len(point), self.count, rows))
        for part, (log_weight, log_density, *_) in zip(np.split(joint, self.stops, 1), logs, strict=True):
            np.add(log_weight, log_density, out=part)
        top = joint.max(1, keepdims=True)
        joint -= top
        whole = np.exp(joint, out=joint).sum(1, keepdims=True)
        joint /= whole
        return joint, (top + np.log(whole))[:, 0]

    def _logs(self, columns: Sequence[Array], point: Array) -> list[tuple]:
        return [term.value(*columns, *self._arguments(term, point)) for term in self.components]

    def responsibilities(self, columns: Sequence[Array], point: Array) -> tuple[Array, Array]:
        point = point[..., None]
        return self._shares(self._logs(columns, point), point, len(columns[0]))

    def possible(self, columns: Sequence[Array], shares: Array) -> Array:
        """The shares, with none for a component that cannot give the row."""
        terms = [term for term in self.components for _ in range(term.count)]
        shares = shares * np.array(np.broadcast_arrays(*(t.inside(*columns) if t.inside else [True] for t in terms)))
        return shares / shares.sum(1, keepdims=True)

    def log_likelihood(self, rows: Observations, point: Array) -> Array:
        return rows.reduce(self._block_value, point)[0]

    def _block_value(self, *block: Any) -> tuple:
        *columns, weights, point = block
        return (total(self.responsibilities(columns, point[..., 0])[1], weights),)

    def log_prior(self, point: Array) -> Any:
        values = (sum(term.value(*self._arguments(term, point[..., None]))) for term in self.priors)
        shapes = ((len(point), term.count, 1) for term in self.priors)
        return sum(np.broadcast_to(*pair).sum((1, 2)) for pair in zip(values, shapes, strict=True))

    def slopes(self, rows: Observations, point: Array, unit: Any) -> Slopes:
        """Of the log-likelihood and the priors together."""
        value, gradient, hessian = rows.reduce(self._block_slopes, point, unit)
        gradient, hessian = gradient @ self.places, self.places.T @ hessian @ self.places
        if self.priors:
            found = [term.slopes(*self._arguments(term, point[..., None], unit[..., None])) for term in self.priors]
            shares = [np.ones((len(point), term.count, 1)) for term in self.priors]
            first, second = _weighted_slopes(self.priors, found, shares, None)
            value, gradient = value + self.log_prior(point), gradient + first[..., 0] @ self.prior_places
            hessian = hessian + self.prior_places.T @ second @ self.prior_places
        return value, gradient, hessian

    def _block_slopes(self, *block: Any) -> tuple:
        *columns, weights, point, unit = block
        found = [term.slopes(*columns, *self._arguments(term, point, unit)) for term in self.components]
        shares, logs = self._shares(found, point, len(columns[0]))
        parts = np.split(shares, self.stops, 1)
        first, second = _weighted_slopes(self.components, found, parts, weights, squares=True)
        if not np.isfinite(second.sum()):
            # Far from a component its derivatives overflow, and off its support it has none.
            found = [tuple(np.where(own > 0, each, 0) for each in term) for term, own in zip(found, parts, strict=True)]
            first, second = _weighted_slopes(self.components, found, parts, weights, squares=True)
        weighted = first if weights is None else first * weights
        return total(logs, weights), weighted.sum(-1), second - weighted @ first.mT

    def spread(self, rows: Observations, point: Array) -> Array:
        """For each coordinate, the change that moves one row's log-likelihood by about 1."""
        *columns, weights = rows.block()
        unit = np.where(point == 0, 1, abs(point))[..., None]
        found = [term.slopes(*columns, *self._arguments(term, point[..., None], unit)) for term in self.components]
        shares = np.split(self._shares(found, point, rows.count)[0], self.stops, 1)
        first = np.nan_to_num(_weighted_slopes(self.components, found, shares, weights)[0], posinf=0, neginf=0)
        spread = unit[..., 0] * np.sqrt(rows.size / (total(first**2, weights) @ self.places))
        return np.where(np.isfinite(spread), spread, 1 + abs(point))

    def appraised(self, rows: Observations, point: Array) -> tuple[Array, Array]:
        """The log-likelihood, and whether a component has under five rows' weight and a tenth of the others' scale.

        A component's scale is exp(−mean log-density) over its share of the rows, which is a fixed multiple of σ for a
        Normal and needs no knowledge of which parameter is the scale.
        """
        continuous, may_narrow = np.repeat(
            [(term.continuous, term.may_narrow) for term in self.components], [t.count for t in self.components], 0
        ).T
        loglik, *sums = rows.reduce(self._block_heights, point)
        sizes, heights = (each * continuous for each in sums)
        others = (heights.sum(1, keepdims=True) - heights) / (sizes.sum(1, keepdims=True) - sizes)
        ratio = np.exp(others - heights / sizes)
        return loglik, (may_narrow & (((sizes < FEWEST_ROWS) & (ratio < NARROWEST)) | (ratio < 1e-13))).any(1)

    def _block_heights(self, *block: Any) -> tuple:
        *columns, weights, point = block
        logs = self._logs(columns, point)
        shares, whole = self._shares(logs, point, len(columns[0]))
        counted = shares if weights is None else shares * weights
        parts = zip(np.split(counted, self.stops, 1), logs, strict=True)
        heights = [(own * np.fmax(density, -1e300)).sum(-1) for own, (_, density) in parts]
        return total(whole, weights), counted.sum(-1), np.concatenate(heights, 1)


def _weighted_slopes(
    terms: Sequence[Term], found: Sequence[Any], shares: Sequence[Array], weights: Array | None, squares: bool = False
) -> tuple[Array, Array]:
    """rₖaₖ′ for each row, and Σᵢ rₖaₖ″ with aₖ′aₖ′ᵀ added if `squares`, in each term's own parameters."""
    starts, _, rows = shares[0].shape
    size = sum(len(term.names) * term.count for term in terms)
    first, second, start = np.empty((starts, size, rows)), np.zeros((starts, size, size)), 0
    for term, (_, _, *slopes), share in zip(terms, found, shares, strict=True):
        places = start + np.arange(len(term.names) * term.count).reshape(-1, term.count)
        own = [first[:, place[0] : place[-1] + 1] for place in places]
        for out, slope in zip(own, slopes, strict=False):
            np.multiply(share, slope, out=out)
        counted = [each if weights is None else each * weights for each in (share, *own)]
        sums = [each.sum(-1) for each in counted]
        for (a, b), curvature in zip(
            combinations_with_replacement(range(len(own)), 2), slopes[len(own) :], strict=True
        ):
            entry = _row_sum(counted[0], sums[0], curvature)
            entry = entry + _row_sum(counted[1 + b], sums[1 + b], slopes[a]) if squares else entry
            second[:, places[a], places[b]] = second[:, places[b], places[a]] = entry
        start += places.size
    return first, second


def _row_sum(weights: Array, their_sum: Array, values: Any) -> Array:
    """Σ weights·values, where the values may be the same in every row."""
    if np.ndim(values) and values.shape[-1] == weights.shape[-1]:
        return np.vecdot(weights, values)
    return (their_sum[..., None] * values)[..., 0]
