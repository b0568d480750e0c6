"""Numbers and arrays laid end to end, as the one point that a search moves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from derive.errors import NoEstimate
from derive.runtime.data.inputs import Array
from derive.runtime.gram import Dependent, Gram
from derive.runtime.messages import in_words
from derive.runtime.optimize.result import SearchOptions

START_MARGIN = 1e-6  # of an end's size, or of 1: a start that is any nearer takes long to leave the end
INWARD = 1e-100  # of an end's size, or of 1: a logarithm of it is finite, and no sum notices it


@dataclass
class Block:
    """A parameter, with the range of each entry. `column` names the data that a coefficient multiplies."""

    name: str
    shape: tuple[int, ...] = ()
    lower: Any = -np.inf
    upper: Any = np.inf
    closed: tuple[bool, bool] = (False, False)
    space: Literal["interval", "simplex", "positive-definite"] = "interval"
    is_whole: bool = False
    values: Sequence[Any] = ()  # where it takes one of a few
    column: str = ""
    labels: Sequence[Any] = ()  # of its first axis

    @cached_property
    def coordinates(self) -> Array:
        """The coordinate of each entry. A symmetric matrix has one for each pair."""
        numbers = np.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)
        if self.space != "positive-definite":
            return numbers
        return np.unique(np.minimum(numbers, numbers.mT), return_inverse=True)[1].reshape(self.shape)

    @cached_property
    def entries(self) -> Array:
        """The first entry of each coordinate, counted flat."""
        return np.unique(self.coordinates, return_index=True)[1]

    def entry_name(self, entry: int) -> str:
        places = [int(place) for place in np.unravel_index(entry, self.shape)]
        shown = [str(self.labels[k]) if axis == 0 and len(self.labels) else str(k + 1) for axis, k in enumerate(places)]
        return f"{self.name}[{', '.join(shown)}]" if places else self.name


class Parameters:
    """The coordinates of some blocks.

    Those of a simplex are any positive numbers, and stand for their shares. With a `basis`, the coefficients are
    basis @ their coordinates.
    """

    basis: Array | None = None

    def __init__(self, *blocks: Block) -> None:
        self.blocks = {block.name: block for block in blocks}
        stops = np.cumsum([len(block.entries) for block in blocks])
        self.size = int(stops[-1])
        self.places = {
            block.name: np.arange(stop - len(block.entries), stop) for block, stop in zip(blocks, stops, strict=True)
        }
        self.owners = np.array([name for name, places in self.places.items() for _ in places])
        self.coefficients = self.places_of(block.name for block in blocks if block.column)
        self.simplexes = [
            self.places[block.name].reshape(-1, block.shape[-1]) for block in blocks if block.space == "simplex"
        ]
        self.lower = self.pack({block.name: np.broadcast_to(block.lower, block.shape) for block in blocks})
        self.upper = self.pack({block.name: np.broadcast_to(block.upper, block.shape) for block in blocks})
        self.closed = np.array([self.blocks[name].closed for name in self.owners]).T
        for places in self.simplexes:
            self.upper[places], self.closed[1, places] = np.inf, False

    def places_of(self, names: Iterable[str]) -> Array:
        return np.concatenate([np.zeros(0, int), *(self.places[name] for name in names)])

    def options(self, options: SearchOptions) -> SearchOptions:
        """With what the blocks say of each coordinate."""
        blocks, (sides, places) = self.blocks.values(), np.nonzero(self.closed)
        return replace(
            options,
            names=[block.entry_name(entry) for block in blocks for entry in block.entries],
            closed=tuple(zip(places.tolist(), (2 * sides - 1).tolist(), strict=True)),
            whole=tuple(self.places_of(block.name for block in blocks if block.is_whole).tolist()),
            listed={k: block.values for block in blocks if block.values for k in self.places[block.name].tolist()},
        )

    def pack(self, values: Mapping[str, Any]) -> Array:
        parts = []
        for name, block in self.blocks.items():
            value = np.asarray(values[name], float)
            parts.append(value.reshape(*value.shape[: value.ndim - len(block.shape)], -1)[..., block.entries])
        leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        return np.concatenate([np.broadcast_to(part, (*leading, part.shape[-1])) for part in parts], -1)

    def coordinates(self, values: Mapping[str, Any]) -> Array:
        """The inverse of `unpack`."""
        point = self.pack(values)
        if self.basis is not None:
            point[..., self.coefficients] = np.linalg.solve(self.basis, point[..., self.coefficients].T).T
        return point

    def unpack(self, point: Array) -> dict[str, Any]:
        """Each block's entries, for coordinates whose simplexes sum to 1 already, or for a change in them."""
        if self.basis is not None:
            point = point.copy()
            point[..., self.coefficients] = point[..., self.coefficients] @ self.basis.T
        return {name: point[..., self.places[name][block.coordinates]][()] for name, block in self.blocks.items()}

    def totals(self, point: Array) -> Array:
        """For each coordinate, the sum of its simplex, or else 1."""
        totals = np.ones(point.shape)
        for places in self.simplexes:
            totals[..., places] = point[..., places].sum(-1, keepdims=True)
        return totals

    def normalised(self, point: Array) -> Array:
        return point / self.totals(point) if self.simplexes else point

    @cached_property
    def same_simplex(self) -> Array:
        """Whether each two coordinates are of one simplex."""
        found = np.zeros((self.size, self.size), bool)
        for places in self.simplexes:
            found[places[:, :, None], places[:, None, :]] = True
        return found

    @cached_property
    def entry_places(self) -> Array:
        """The coordinate of every entry of every block."""
        return np.concatenate([self.places[name][each.coordinates].ravel() for name, each in self.blocks.items()])

    def jacobian(self, point: Array) -> Array:
        """Of the entries in the coordinates, at a point whose simplexes sum to 1."""
        jacobian = np.eye(self.size) - point[:, None] * self.same_simplex
        if self.basis is not None:
            jacobian[np.ix_(self.coefficients, self.coefficients)] = self.basis
        return jacobian[self.entry_places]

    def covariance_of_entries(self, point: Array, covariance: Array) -> Array:
        """From that of the coordinates. Where that is NaN, so is this."""
        jacobian, is_known = self.jacobian(point), np.isfinite(covariance.diagonal())
        if self.basis is not None:
            is_known[self.coefficients] = is_known[self.coefficients].all()
        is_known = is_known[self.entry_places]
        return np.where(is_known & is_known[:, None], jacobian @ np.nan_to_num(covariance) @ jacobian.T, np.nan)

    def inward(self, point: Array, margin: float = INWARD) -> Array:
        """Off the closed ends, where a logarithm would be infinite, by `margin` or else by the least that shows."""
        lower = np.maximum(self.lower + margin * _size_of(self.lower), np.nextafter(self.lower, np.inf))
        upper = np.minimum(self.upper - margin * _size_of(self.upper), np.nextafter(self.upper, -np.inf))
        return np.clip(point, np.where(self.closed[0], lower, -np.inf), np.where(self.closed[1], upper, np.inf))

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
        block = self.blocks[name]
        if not block.shape:
            return block.column
        return f"{'columns' if len(entries) > 1 else 'column'} {in_words(entries + 1)} of {block.column}"


def _size_of(end: Array) -> Array:
    return np.where((end == 0) | np.isinf(end), 1.0, abs(end))
