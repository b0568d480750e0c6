"""A density in one or two variables by the trapezoid rule, which converges geometrically on a stretched grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from derive.errors import LimitExceeded
from derive.estimator.uncertainty.charts import Stretch
from derive.estimator.uncertainty.regions import ROOT_TOLERANCE
from derive.estimator.uncertainty.unconstrained import width
from derive.runtime.data.inputs import Array

EVEN_REACH = 3.0  # nodes are evenly spaced for about this many standard deviations, and spread out geometrically beyond
WIDEST = 1.5  # the scale of a logarithm or a logit
NEGLIGIBLE = 30.0  # in the logarithm of the density
# Of a grid against one of twice its step. An integral's error is about the square of that, but a quantile's is not.
TOLERANCES = (1e-7, 1e-5)
REACHES = (22.0, 34.0, 130.0)  # in e-folds. At the second a Cauchy tail is negligible, and a sum still has a digit
MOST_NODES = 1 << 19
MOST_WORK = 4e8  # nodes times rows, past which a grid that is good to 1e-3 is kept
MOST_WIDENINGS = 6
CHUNK = 512
NEAR = np.arange(0.9, 7.3, 0.9)  # coarse nodes for the bulk, out to 16 standard deviations
EDGE_TRIES = np.arange(-60.0, 60.0)  # for a coordinate whose mode is on an end
BESIDE = np.r_[0, np.outer([-1, 1], 10.0 ** np.arange(-6, 1)).ravel()]  # for another, which may be tied to it
HOMEWARD = 1e-3  # nats for each unit from 0, which settles a tie between level places
ON_END = 2e-15  # of an end: a node that is nearer may round onto it
BESIDE_END = 1e-11  # of an end: a search holds a mode that is on it so near
ABOVE_MODE = 1e3  # nats: a density that is so far above its mode is what rounding left of a vanishing normaliser
ROUGH_ENOUGH = 1e-3  # the relative error that is accepted once refining would cost too much


class Improper(ArithmeticError):
    """A density's integral is infinite, or too nearly so to find. The message says in which limit."""


@dataclass(frozen=True)
class Axis:
    """One variable. `measure` is the quantity whose moments and quantiles are wanted, as a function of it."""

    name: str
    stretch: Stretch
    start: float
    integer: bool = False
    measure: Callable[[Any], Any] = lambda value: value


class Grid:
    """The integral of exp(log_density), and the marginal distribution of the first axis."""

    def __init__(
        self,
        log_density: Callable[..., Array],
        axes: Sequence[Axis],
        covariance: Array | None = None,
        rows: float = 1,
        is_proper: bool = False,
    ) -> None:
        self.log_density, self.axes = log_density, axes
        at_mode = np.max(log_density(*(np.array([axis.start]) for axis in axes))) if covariance is not None else np.nan
        self.ceiling = at_mode + ABOVE_MODE if np.isfinite(at_mode) else np.inf
        self.stretches = [_widened(axis) for axis in axes]
        self.centre = np.array(
            [each.coordinate(_onto_end(axis.start, each)) for each, axis in zip(self.stretches, axes, strict=True)]
        )
        fitted = None if covariance is None else self._by_curvature(covariance)
        self.scale, self.shear = fitted or (self._locate(), 0.0)
        # Beside an end the curvature can be slight, although the stretch makes the density fall at once.
        self.scale = np.where([each.is_line for each in self.stretches], self.scale, np.minimum(self.scale, WIDEST))
        nodes, log_densities = self._survey(is_proper)
        if not np.isfinite(log_densities.max()):
            raise LimitExceeded("the posterior's peak is too narrow for a grid to find")
        extents, limits = np.array(self._extents(nodes, log_densities)), np.array([each[[0, -1]] for each in nodes])
        for _ in range(MOST_WIDENINGS):  # the survey is coarse, and can lose a narrow ridge that bends
            is_cut = self._refine(extents, rows) & (extents != limits)
            if not is_cut.any():
                break
            extents = np.clip(extents + is_cut * [-1.0, 1.0], limits[:, :1], limits[:, 1:])

    def _log_density(self, z: Sequence[Any] | Array) -> Array:
        """The log-density of the stretched coordinates."""
        flat = [each.ravel() for each in np.broadcast_arrays(*z)]
        values = [stretch.value(each) for stretch, each in zip(self.stretches, flat, strict=True)]
        pieces = [
            np.broadcast_to(
                self.log_density(*(each[at : at + CHUNK] for each in values)), flat[0][at : at + CHUNK].shape
            )
            for at in range(0, flat[0].size, CHUNK)
        ]
        log_density = np.concatenate(pieces, dtype=float)
        log_density[log_density > self.ceiling] = -np.inf
        log_density += sum(stretch.log_jacobian(each) for stretch, each in zip(self.stretches, flat, strict=True))
        return np.where(np.isfinite(log_density), log_density, -np.inf).reshape(np.broadcast_shapes(*map(np.shape, z)))

    def _locate(self) -> Array:
        """Where the mode is on an edge or a corner: move the centre to the bulk, and measure its width."""
        if (on_edge := ~np.isfinite(self.centre)).any():
            tries = [z + (abs(z) or 1.0) * BESIDE if np.isfinite(z) else EDGE_TRIES for z in self.centre]
            mesh = np.array(np.meshgrid(*tries)).reshape(len(tries), -1)
            self.centre = mesh[:, np.argmax(self._log_density(mesh) - HOMEWARD * abs(mesh[on_edge]).sum(0))]
        top = self._log_density(self.centre)
        ways = np.eye(len(self.axes))
        return np.array([width(lambda step: top - self._log_density(self.centre + step), way) for way in ways])

    def _by_curvature(self, covariance: Array) -> tuple[Array, float] | None:
        """Each axis's scale, and the slope of a narrow ridge; None if the density falls far sooner, as at a corner."""
        if not np.isfinite([*self.centre, *covariance.flat]).all():
            return None
        scale, shear = np.sqrt(covariance.diagonal()), 0.0
        is_cut_off = any(not each.is_line and own > WIDEST for each, own in zip(self.stretches, scale, strict=True))
        if len(scale) == 2 and not is_cut_off and abs(tie := covariance[0, 1] / scale.prod()) > 0.8:
            shear, scale[1] = covariance[0, 1] / covariance[0, 0], scale[1] * np.sqrt(1 - tie**2)
        ways = np.diag(scale)
        ways[0, 1:] = shear * scale[0]
        nearby = self._log_density((self.centre + 0.25 * np.array([ways, -ways])).T).max(1)
        return (scale, shear) if (self._log_density(self.centre) - nearby < 0.3).all() else None

    def _coordinate(self, place: int, w: Any) -> Any:
        return self.centre[place] + self.scale[place] * EVEN_REACH * np.sinh(w / EVEN_REACH)

    def _place_of(self, place: int, z: Any) -> Any:
        return EVEN_REACH * np.arcsinh((z - self.centre[place]) / (self.scale[place] * EVEN_REACH))

    def _log_jacobian(self, place: int, w: Array) -> Array:
        return np.log(self.scale[place] * np.cosh(w / EVEN_REACH))

    def _log_densities(self, nodes: Sequence[Array]) -> Array:
        """The log-density of the grid's own coordinates, at every combination of nodes."""
        first, *others = mesh = np.meshgrid(*nodes, indexing="ij", sparse=True)
        z = [self._coordinate(0, first)]
        z += [self._coordinate(1, second) + self.shear * (z[0] - self.centre[0]) for second in others]
        return self._log_density(z) + sum(self._log_jacobian(place, w) for place, w in enumerate(mesh))

    def _scan(self, place: int, reach: float) -> Array:
        """Coarse nodes out to a factor of exp(reach), as far as floating point tells values from the ends."""
        stretch, centre = self.stretches[place], self.centre[place]
        far = np.linspace(0, reach, 90 if len(self.axes) == 1 else 23)[1:]
        far = self._place_of(place, centre + (self.scale[place] * np.expm1(far) if stretch.is_line else far))
        half = np.union1d(far[far > NEAR[-1]], NEAR[far[-1] > NEAR])
        nodes = np.concatenate([-half[::-1], [0.0], half])
        values = stretch.value(self._coordinate(place, nodes))
        gaps = [abs(values - end) > ON_END * abs(end) for end in (stretch.lower, stretch.upper) if np.isfinite(end)]
        return nodes[np.all([*gaps, np.isfinite(values)], axis=0)]

    def _short_of_overflow(self, place: int, nodes: Array) -> Array:
        """Without the outer nodes at which the formula overflows, which would pass for a tail that has fallen."""
        values = [stretch.value(np.full(nodes.size, z)) for stretch, z in zip(self.stretches, self.centre, strict=True)]
        values[place] = self.stretches[place].value(self._coordinate(place, nodes))
        known = np.flatnonzero(np.broadcast_to(self.log_density(*values) < np.inf, nodes.shape) | (nodes == 0))
        return nodes[known[0] : known[-1] + 1]

    def _survey(self, is_proper: bool) -> tuple[list[Array], Array]:
        """Formulas lose their digits at absurd values, so the far tails are looked at only if the near ones matter."""
        if is_proper and len(self.axes) == 2:
            nodes = [np.concatenate([-NEAR[::-1], [0.0], NEAR])] * 2
            if _is_enclosed(log_densities := self._log_densities(nodes), 2 * NEGLIGIBLE):
                return nodes, log_densities
        for reach in REACHES:
            nodes = [self._scan(place, reach) for place in range(len(self.axes))]
            if not is_proper:
                nodes = [self._short_of_overflow(place, each) for place, each in enumerate(nodes)]
            log_densities = self._log_densities(nodes)
            for axis, margin in zip(self.axes, _margins(log_densities), strict=True):
                for side, end in ((0, axis.stretch.lower), (-1, axis.stretch.upper)):
                    is_cut_short = reach == REACHES[-1] and margin[side] > margin.max() - 11
                    if is_cut_short or (not is_proper and _stays_up(margin, side)):
                        raise Improper(limit_of(axis.name, end))
            if _is_enclosed(log_densities, NEGLIGIBLE):
                break
        return nodes, log_densities

    def _extents(self, nodes: list[Array], log_densities: Array) -> list[tuple[float, float]]:
        """Wide enough for the mean and the variance too, if those exist."""
        measure, first = self._measure(nodes[0]), _margins(log_densities)[0]
        size = np.log1p(abs(measure - measure[first.argmax()]) / (np.ptp(measure[abs(nodes[0]) < 3]) or 1.0))
        moments, floor = (first + size, first + 2 * size), first.max() - 2 * NEGLIGIBLE
        with np.errstate(all="ignore"):  # a moment can only diverge towards an end where the measure does
            is_bounded = np.isfinite(self.axes[0].measure(np.array([self.stretches[0].lower, self.stretches[0].upper])))
        self.diverges = [
            [not is_bounded[side] and _stays_up(each, side) and each[side] > floor for side in (0, -1)]
            for each in moments
        ]
        weighted = (log_densities.T + sum(not any(sides) for sides in self.diverges) * size).T
        pairs = zip(nodes, _margins(weighted), strict=True)
        return [_extent(each, margin, log_densities.max(), peaks=log_densities.ndim == 1) for each, margin in pairs]

    def _nodes(self, place: int, extent: Array, step: float) -> tuple[Array, Array]:
        """The nodes of one axis, and the logarithm of each one's weight."""
        if not self.axes[place].integer:
            nodes = step * np.arange(2 * np.floor(extent[0] / step / 2), 2 * np.ceil(extent[1] / step / 2) + 1)
            return nodes, np.full(nodes.size, np.log(step))
        stretch = self.stretches[place]
        first, last = stretch.value(self._coordinate(place, extent))
        if last - first > 8 * MOST_NODES ** (1 / len(self.axes) ** 0.6):
            raise LimitExceeded(f"the posterior of {self.axes[place].name} is spread over too many integers to sum")
        z = stretch.coordinate(np.arange(np.ceil(first), np.floor(last) + 1))
        nodes = self._place_of(place, z)
        return nodes, -stretch.log_jacobian(z) - self._log_jacobian(place, nodes)

    def _refine(self, extents: Array, rows: float) -> Array:
        """Halve the steps until the grid is fine enough. The result says at which of its sides mass is cut off."""
        steps = np.full(len(extents), 0.4)
        while True:
            nodes, weights = zip(*(self._nodes(k, extents[k], step) for k, step in enumerate(steps)), strict=True)
            log_densities = self._log_densities(nodes) + sum(np.meshgrid(*weights, indexing="ij", sparse=True))
            self.log_integral = float(special.logsumexp(log_densities))
            masses = np.exp(log_densities - self.log_integral)
            errors = np.array([0.0 if axis.integer else _roughness(masses, k) for k, axis in enumerate(self.axes)])
            rough = errors > TOLERANCES[: len(errors)]
            rough[0] |= not self.axes[0].integer and _hides_a_peak(log_densities)
            finest = log_densities.size * 2 ** rough.sum() > MOST_NODES
            if not rough.any() or ((finest or log_densities.size * rows > MOST_WORK) and errors.max() < ROUGH_ENOUGH):
                break
            if finest:
                raise LimitExceeded(f"the posterior is too rough to integrate with {MOST_NODES:,} points")
            steps[rough] /= 2
        self.nodes, self.step, self.masses = nodes[0], steps[0], masses.reshape(len(masses), -1).sum(1)
        self.values = self._measure(self.nodes)
        sides = np.array([margin[[0, -1]] for margin in _margins(log_densities)]) - np.log(steps)[:, None]
        return (sides > self.log_integral - NEGLIGIBLE / 2) & (len(self.axes) > 1)

    def _measure(self, w: Any) -> Any:
        value = self.stretches[0].value(self._coordinate(0, w))
        return self.axes[0].measure(np.rint(value) if self.axes[0].integer else value)

    @property
    def mean(self) -> float:
        """Infinite, or NaN if both tails are too heavy."""
        heavy = np.sign(self.values[[0, -1]] - self.values[self.masses.argmax()])[self.diverges[0]]
        return float((heavy * np.inf).sum() if heavy.size else self.masses @ self.values)

    @property
    def variance(self) -> float:
        return np.inf if any(self.diverges[1]) else float(self.masses @ (self.values - self.mean) ** 2)

    def quantile(self, share: float) -> float:
        """As a stretched coordinate."""
        return self._coordinate(0, self._quantile(share))

    def share_below(self, z: float) -> float:
        return self._share_below(self._place_of(0, z))

    def measure_at(self, z: float) -> float:
        return float(self._measure(self._place_of(0, z)))

    def _share_below(self, w: float) -> float:
        """Between nodes the density is their sinc interpolant, whose integral is Si."""
        if self.axes[0].integer:
            return self.masses[self.nodes <= w].sum()
        return 0.5 + self.masses @ special.sici(np.pi * (w - self.nodes) / self.step)[0] / np.pi

    def _quantile(self, share: float) -> float:
        place = min(int(np.searchsorted(np.cumsum(self.masses), share)), self.nodes.size - 1)
        if self.axes[0].integer:
            return self.nodes[place]

        def excess(w: float) -> float:
            return self._share_below(w) - share

        low, high = self.nodes[place] - 3 * self.step, self.nodes[place] + 3 * self.step
        return (
            optimize.brentq(excess, low, high, xtol=ROOT_TOLERANCE)
            if excess(low) < 0 < excess(high)
            else self.nodes[place]
        )


def limit_of(name: str, end: float) -> str:
    return f"{name} → " + f"{end:g}".replace("inf", "∞")


def _widened(axis: Axis) -> Stretch:
    """The ends of a range of integers carry mass, so they must lie inside."""
    return Stretch(axis.stretch.lower - 0.5, axis.stretch.upper + 0.5) if axis.integer else axis.stretch


def _onto_end(value: float, stretch: Stretch) -> float:
    return next((end for end in (stretch.lower, stretch.upper) if np.isclose(value, end, BESIDE_END, 0)), value)


def _margins(log_densities: Array) -> list[Array]:
    return [log_densities] if log_densities.ndim == 1 else [special.logsumexp(log_densities, axis) for axis in (1, 0)]


def _is_enclosed(log_densities: Array, depth: float) -> bool:
    return all(margin[[0, -1]].max() < margin.max() - depth for margin in _margins(log_densities))


def _stays_up(margin: Array, side: int) -> bool:
    """Whether a tail fails to fall over its outer part. A coarse grid is too rough to judge by one step."""
    inwards = margin if side == 0 else margin[::-1]
    return bool(np.isfinite(inwards[0]) and inwards[0] > inwards[max(len(margin) // 7, 1)] - 0.7)


def _extent(nodes: Array, margin: Array, top: float, peaks: bool) -> tuple[float, float]:
    """From the first to the last node that matters. A low peak may be the foot of a high and narrow one."""
    matters = margin > top - NEGLIGIBLE
    if peaks:
        matters[1:-1] |= (margin[1:-1] > np.maximum(margin[:-2], margin[2:])) & (margin[1:-1] > top - 20 * NEGLIGIBLE)
    places = np.flatnonzero(matters)
    return nodes[max(places[0] - 1, 0)], nodes[min(places[-1] + 1, nodes.size - 1)]


def _roughness(masses: Array, place: int) -> float:
    """What dropping every other node changes, tried against a slow wave too so that a change cannot hide in a phase."""
    along = np.moveaxis(masses, place, 0).reshape(masses.shape[place], -1)
    steps = np.arange(len(along))
    return max(float(abs(np.exp(1j * turn * steps) @ along).sum()) for turn in (np.pi, 0.97 * np.pi))


def _hides_a_peak(log_densities: Array) -> bool:
    """Whether some peak along a line is still narrower than the step."""
    if log_densities.ndim > 1:
        return False
    middle, sides = log_densities[1:-1], np.array([log_densities[:-2], log_densities[2:]])
    sharp = (middle > sides.max(0)) & (2 * middle - sides.sum(0) > 1) & np.isfinite(sides).all(0)
    return bool((sharp & (middle > log_densities.max() - 20 * NEGLIGIBLE)).any())
