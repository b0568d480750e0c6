"""Ways to share the rows among a mixture's components. The M-step turns each into a starting point."""

from collections.abc import Sequence
from itertools import islice, permutations
from typing import Any

import numpy as np
from scipy import special

from derive.runtime.data.inputs import Array
from derive.runtime.floats import TINY

FLOORS = (1e-2, 1e-5, 1e-9)  # of responsibility, in turn: a component that must stay narrow needs a low one
RUN_WIDTHS = (5, 10, 20, 40, 80)


def spaced_draws(*shape: int) -> Array:
    """Evenly scattered numbers in (0, 1), the same on every run: each column steps by its own irrational."""
    steps = np.exp(np.sqrt(np.arange(2, 2 + np.prod(shape[1:])))) % 1
    return ((0.5 + np.arange(shape[0])[:, None] * steps) % 1).reshape(shape)


def standardised(table: Array, weights: Array) -> Array:
    deviations = table - np.average(table, 0, weights)
    scale = np.average(abs(deviations), 0, weights)
    return deviations / np.where(scale > 0, scale, 1)


def first_partitions(table: Array, weights: Any, count: int, each: int) -> Array:
    """Responsibilities (starts, count, rows): `each` of four kinds, for components apart or one within another."""
    rank = (np.cumsum(weights) - weights / 2) / weights.sum()  # the table is sorted by its first column
    draws = spaced_draws(each, 4, count)
    centres = np.sort(draws[:, 0])
    centres[0] = (np.arange(count) + 0.5) / count
    by_rank = abs(rank - centres[..., None]).argmin(1)
    place = standardised(table, weights)
    by_distance = _around_far_rows(place, weights, draws[:, 1])
    # Every cut through the rows misses a narrow component that lies inside a wide one.
    middle, width = draws[:, 2, :1], 0.04 + 0.3 * draws[:, 3, :1] ** 2
    width[0] = 0.25
    others = abs(rank - centres[:, : max(count - 1, 1), None] * count / max(count - 1, 1) % 1).argmin(1)
    nested = np.where(abs(rank - middle) < width, count - 1, others)
    # Slabs across slanted directions find lines that cross, and clusters that no single column separates.
    across = (place @ (2 * spaced_draws(each + 1, table.shape[1])[1:] - 1).T).T * np.sign(place[:, -1]) ** (
        middle < 0.5
    )
    by_slab = across.argsort().argsort() * count // len(rank) if table.shape[1] > 1 else by_rank[:1]
    owners = np.concatenate([by_rank, by_distance, nested, by_slab])
    owners = owners[np.sort(np.unique(owners, axis=0, return_index=True)[1])]
    responsibilities = owners[:, None] == np.arange(count)[:, None]
    return softened(responsibilities[responsibilities.any(-1).sum(-1) == responsibilities.any(-1).sum(-1).max()])


def _around_far_rows(place: Array, weights: Array, draws: Array) -> Array:
    """The nearest of a few centres, each drawn in proportion to its squared distance from the earlier ones."""
    odds, distances = np.broadcast_to(weights, (len(draws), len(weights))), []
    for draw in draws.T:
        reached = np.cumsum(odds, -1)
        centre = place[(reached >= draw[:, None] * reached[:, -1:]).argmax(-1)]
        distances.append(np.maximum((place**2).sum(-1) - 2 * centre @ place.T + (centre**2).sum(-1)[:, None], 0))
        odds = weights * np.min(distances, 0)
    return np.argmin(distances, 0)


def softened(responsibilities: Array, floors: Sequence[float] = FLOORS) -> Array:
    """Each component gets a little of every row, so that no start is on the edge of its range."""
    floor = np.resize(floors, len(responsibilities))[:, None, None] / responsibilities.shape[1]
    return (responsibilities + floor) / (responsibilities + floor).sum(1, keepdims=True)


def relabelled(responsibilities: Array, most: int) -> Array:
    """The same partitions with the components in other orders, about `most` in all."""
    orders = np.array(list(islice(permutations(range(responsibilities.shape[1])), 120)))
    turns = max(min(most // len(responsibilities), len(orders)), 1)
    picks = orders[np.arange(len(responsibilities) * turns) % len(orders)].reshape(len(responsibilities), turns, -1)
    return responsibilities[np.arange(len(responsibilities))[:, None, None], picks].reshape(
        -1, *responsibilities.shape[1:]
    )


def rearranged(responsibilities: Array, table: Array, weights: Any, most: int) -> Array:
    """From one partition (count, rows), those that dissolve one component and split another in two."""
    place, weighted = standardised(table, weights), responsibilities * weights
    overlap = (weighted * (1 - responsibilities)).sum(-1) / weighted.sum(-1)
    pairs = [
        (spare, split) for spare in np.argsort(-overlap) for split in range(len(responsibilities)) if spare != split
    ]
    halves = [_halves(place, own) for own in weighted]
    found = []
    for spare, split in pairs[: most // 2]:
        rest = np.where(np.arange(len(responsibilities))[:, None] == spare, 0, responsibilities + TINY)
        rest /= rest.sum(0)
        for half in halves[split]:
            found.append(rest.copy())
            found[-1][spare], found[-1][split] = rest[split] * half, rest[split] * ~half
    return softened(np.array(found))


def short_runs(rows: int, width: int) -> Array:
    """Masks (runs, rows) of overlapping runs."""
    offsets = np.arange(rows) - np.arange(0, max(rows - width, 0) + 1, width // 2)[:, None]
    return (offsets >= 0) & (offsets < width)


def crowded_runs(values: Array, weights: Any, densities: Array) -> Array:
    """Masks of the runs of sorted values that hold far more weight than the densities expect: one of each width."""
    seen = np.cumsum(weights) - weights / 2
    expected = weights.sum() * np.r_[0, np.cumsum(np.diff(values) * (densities[1:] + densities[:-1]) / 2)]
    found = []
    for width in (width for width in RUN_WIDTHS if width < len(values)):
        more, due = seen[width:] - seen[:-width], expected[width:] - expected[:-width]
        surprise = np.where(more > due, special.kl_div(more, due), 0.0)
        if surprise.max() > np.log(len(values)):  # as the most crowded of so many runs is by chance
            found.append(abs(np.arange(len(values)) - surprise.argmax() - width / 2) <= width / 2)
    return np.array(found, bool).reshape(-1, len(values))


def windowed(responsibilities: Array, runs: Array) -> Array:
    """From one partition of sorted rows, those that move one component onto one run of them."""
    count, rows = responsibilities.shape
    moved = np.eye(count, dtype=bool)[:, None, :, None]
    found = np.where(moved, runs[:, None], (responsibilities + TINY) * np.where(runs, 0.2, 1)[:, None])
    return softened((found / found.sum(2, keepdims=True)).reshape(-1, count, rows), FLOORS[-1:])


def _halves(place: Array, weights: Array) -> tuple[Array, Array]:
    """The rows on one side of the mean along the longest axis, and those near the mean."""
    deviations = place - weights @ place / weights.sum()
    along = deviations @ np.linalg.eigh((deviations.T * weights) @ deviations)[1][:, -1]
    return along > 0, abs(along) < 0.7 * (weights @ abs(along)) / weights.sum()
