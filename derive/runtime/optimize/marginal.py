"""A likelihood with random effects integrated out, by adaptive Gauss–Hermite quadrature in each group.

With aₖ the log-density of a group's rows and effects at its node k, and rₖ that node's share of the integral, the
group has the gradient ḡ = Σ rₖaₖ′ and the Hessian Σ rₖ(aₖ″ + (aₖ′ − ḡ)(aₖ′ − ḡ)ᵀ), by Louis' identity.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import special

from derive.runtime.data.clusters import Clusters
from derive.runtime.data.inputs import Array
from derive.runtime.observations import total, weighted
from derive.runtime.optimize.designs import dense
from derive.runtime.optimize.terms import Body, Jets, Position, add_gradient, add_hessian, is_zero, scaled_pieces

MOST_VALUES = 1 << 17  # nodes × points × rows in one pass
SPACING = 0.5  # of the differences that find a mode, in units of its width
MOST_STEPS, CENTRED, LOST = 40, 0.03, 0.7  # towards a mode; and a last one, in those units, that is short or long
MOST_WIDENING, MOST_NARROWING = 5.0, 100.0  # of a width in one step, unless the integrand is Gaussian
RETREAT = 0.25  # what is kept of a step that fell


@cache
def hermite_grid(count: int, effects: int) -> tuple[Array, Array]:
    """Nodes (k, effects), and log-weights for an integral with no weight function."""
    nodes, weights = special.roots_hermitenorm(count)
    logs = np.log(weights) + nodes**2 / 2
    return np.array([*product(nodes, repeat=effects)]), np.array([*product(logs, repeat=effects)]).sum(1)


@cache
def stencil(effects: int) -> Array:
    """The centre, a step each way along each axis, and one along each pair of axes."""
    axes = np.eye(effects)
    return SPACING * np.array([0 * axes[0], *axes, *-axes, *(one + other for one, other in combinations(axes, 2))])


@dataclass(frozen=True)
class MarginalTerm:
    """The body takes the columns, a row's share of its group, and a node for each of so many `effects`.

    Each effect has `nodes` of them. If the body `is_gaussian` in those, three make all the derivatives exact.
    """

    rows: Clusters
    body: Body
    effects: int
    is_gaussian: bool = False
    nodes: int = 3
    factor: Any = 1.0

    @property
    def bodies(self) -> list[tuple[Body, tuple]]:
        return [(self.body, (1.0,) * (1 + self.effects))]

    def constant(self) -> Any:
        *columns, weights = self.rows.block()
        function = self.body.constant or (lambda *_: 0.0)
        return total(np.broadcast_to(function(*columns, *self.bodies[0][1]), self.rows.count), weights)

    def barrier(self, strict: bool) -> None:
        """Outside its constraints the body is −∞."""

    def sums(self, at: Position, order: int) -> list[Array]:
        found = at.zeros(order)
        for points, integrals in self._passes(at):
            for whole, part in zip(found, integrals.sums(order), strict=True):
                whole[points] += self.factor * part
        return found

    def means(self, at: Position, function: Callable[..., tuple]) -> Array:
        """For one point, each group's posterior means of some functions of the body's arguments."""
        return np.concatenate([integrals.means(function) for _, integrals in self._passes(at)], -1)

    def _passes(self, at: Position) -> Iterator[tuple[slice, "Integrals"]]:
        width = self.nodes**self.effects
        for rows in self.rows.runs(max(MOST_VALUES // width, 1)):
            step = max(MOST_VALUES // (width * rows.count), 1)
            for points in (slice(start, start + step) for start in range(0, len(at.points), step)):
                own = replace(at, points=at.points[points], units=at.units[points], needs_value=True)
                yield points, Integrals(self, rows, own)


class Integrals:
    """Those of some groups at some points. Arrays have the axes (nodes, points, groups), with any of effects last."""

    def __init__(self, term: MarginalTerm, rows: Clusters, at: Position) -> None:
        self.term, self.rows, self.at = term, rows, at
        self.columns = (*rows.columns, 1 / rows.spread(rows.summed(np.ones(rows.count))))
        self.frequencies = rows.weights if rows.are_rows else None

    def _arguments(self, centres: Array, roots: Array, offsets: Array) -> tuple:
        nodes = centres + np.einsum("pgef,kf->kpge", roots, offsets)
        return (*self.columns, *map(self.rows.spread, np.moveaxis(nodes, -1, 0)))

    def _heights(self, values: Any, count: int) -> Array:
        heights = self.rows.summed(np.broadcast_to(values, (count, len(self.at.points), self.rows.count)))
        return np.where(np.isnan(heights), -np.inf, heights)

    @cached_property
    def modes(self) -> tuple[Array, Array]:
        """Each integrand's mode, and a root of its inverse curvature there, by Newton's method on differences."""
        effects, is_gaussian, offsets = self.term.effects, self.term.is_gaussian, stencil(self.term.effects)
        centres = np.zeros((len(self.at.points), len(self.rows.starts), effects))
        roots = np.broadcast_to(np.eye(effects), (*centres.shape, effects))
        best, highest = centres, np.full(centres.shape[:-1], -np.inf)
        for _ in range(1 if is_gaussian else MOST_STEPS):
            (values,) = self.term.body.values(self._arguments(centres, roots, offsets), self.at)
            heights = self._heights(values, len(offsets))
            has_fallen, is_smooth = heights[0] < highest - 1, np.isfinite(heights).all(0)
            best, highest = np.where(has_fallen[..., None], best, centres), np.where(has_fallen, highest, heights[0])
            step, scaling = _newton_step(np.where(is_smooth & ~has_fallen, heights, 0), effects, is_gaussian)
            scaling = np.where((is_smooth & ~has_fallen)[..., None, None], scaling, np.eye(effects))
            roots = roots @ scaling * np.where(is_smooth | has_fallen, 1, RETREAT)[..., None, None]
            centres = best + RETREAT * (centres - best) + np.einsum("pgef,pgf->pge", roots, step)
            change = np.maximum(abs(step).max(-1), abs(np.linalg.norm(scaling, axis=-2) - 1).max(-1))
            if np.all((highest == -np.inf) | (is_smooth & ~has_fallen & (change < CENTRED))):
                break
        # Nodes that are spread around a far narrower peak would overstate it, so such a point has no value.
        is_lost = (has_fallen | (change > LOST)) & (not is_gaussian)
        return np.where(is_lost[..., None], np.nan, centres), roots

    def _at_nodes(self, order: int) -> tuple[tuple, Jets, Array, Array]:
        """The body's arguments and jets at the nodes, each group's log-integral, and the nodes' shares of it."""
        (centres, roots), (offsets, log_weights) = self.modes, hermite_grid(self.term.nodes, self.term.effects)
        arguments = self._arguments(centres, roots, offsets)
        jets = self.term.body.evaluate(arguments, self.at, order)
        heights = self._heights(jets.value, len(offsets)) + log_weights[:, None, None]
        top = heights.max(0)
        masses = np.exp(heights - top)
        return arguments, jets, top + np.log(masses.sum(0)) + np.linalg.slogdet(roots)[1], masses / masses.sum(0)

    def means(self, function: Callable[..., tuple]) -> Array:
        arguments, _, _, shares = self._at_nodes(0)
        shape = (*shares.shape[:-1], self.rows.count)
        values = np.array(
            [np.broadcast_to(each, shape) for each in self.term.body.values(arguments, self.at, function)]
        )
        return _expected(shares, np.moveaxis(values[..., self.rows.starts], 0, 1)[:, :, 0])

    def sums(self, order: int) -> list[Array]:
        _, jets, logs, shares = self._at_nodes(order)
        found = [total(logs, self.frequencies), *self.at.zeros(order)[1:]]
        by_row = weighted(self.rows.weights, self.rows.spread(shares)) if order else shares
        if order > 0:
            add_gradient(found[1], jets, [_expected(by_row, each) for each in jets.first], self.at)
        if order > 1:
            seconds = [None if is_zero(each) else _expected(by_row, each) for each in jets.second]
            add_hessian(found[2], jets, seconds, self.at)
            found[2] += self._covariance_of_scores(jets, shares)
        return found

    def _covariance_of_scores(self, jets: Jets, shares: Array) -> Array:
        scores = np.zeros((self.at.parameters.size, *shares.shape))
        for pieces, first in zip(scaled_pieces(jets, self.at), jets.first, strict=True):
            for piece, scale in pieces:
                for place, column, unit in zip(piece.places, dense(piece, self.rows.count).T, scale.T, strict=True):
                    scores[place] += self.rows.summed(first * column) * unit[:, None]
        scores = np.where(shares > 0, scores, 0)
        scores -= (shares * scores).sum(1, keepdims=True)
        return np.einsum("akpg,bkpg->pab", scores * weighted(self.frequencies, shares), scores, optimize=True)


def _expected(shares: Array, values: Any) -> Array:
    """Over the nodes. At one that has no share, a value may have overflowed."""
    found = (shares * values).sum(0)
    return found if np.isfinite(found).all() else np.where(shares > 0, shares * values, 0).sum(0)


def _newton_step(heights: Array, effects: int, is_gaussian: bool) -> tuple[Array, Array]:
    """From the heights on the stencil: the step to the mode in the new units, and those units in the old ones."""
    centre, up, down, pairs = (
        heights[0],
        heights[1 : 1 + effects],
        heights[1 + effects : 1 + 2 * effects],
        heights[1 + 2 * effects :],
    )
    slopes = np.moveaxis(up - down, 0, -1) / (2 * SPACING)
    curvature = np.moveaxis(2 * centre - up - down, 0, -1)[..., None] * np.eye(effects)
    for (one, other), both in zip(combinations(range(effects), 2), pairs, strict=True):
        curvature[..., one, other] = curvature[..., other, one] = up[one] + up[other] - centre - both
    sizes, axes = np.linalg.eigh(np.nan_to_num(curvature / SPACING**2))
    sizes = np.clip(sizes, MOST_WIDENING**-2, np.inf if is_gaussian else MOST_NARROWING**2)
    scaling = axes / np.sqrt(sizes)[..., None, :]
    return np.einsum("pgef,pge->pgf", scaling, slopes), scaling
