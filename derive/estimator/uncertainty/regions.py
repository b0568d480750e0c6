"""The region around a peak where the objective is high enough, and how far a function reaches over it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, special

from derive.errors import NoEstimate
from derive.estimator.uncertainty.unconstrained import DEEPEST, ON_WALL, POLE_RISE, UnconstrainedObjective, width
from derive.limits import require_within
from derive.runtime.data.inputs import Array
from derive.runtime.floats import EPSILON, TINY
from derive.runtime.optimize.scans import even_points
from derive.runtime.optimize.verdicts import STEADY

MOST_PROFILED = 300
MOST_SLIDES = 60
FARTHEST = 1e9  # in standard errors; an objective that has not fallen by here never will
REACHES = (12, 24, 48, 96, 192, 384)  # in e-folds. Formulas lose their digits far out, so each is tried only if need be
SETTLED = 0.05  # standard errors for each e-fold: whatever moves more slowly has a limit
LEVELLED = 0.02  # nats over the last quarter of the way
OFF_END, PROBE, NEAR_WALL = 0.2, 0.1, 1e-2  # in standard errors
NEARLY_OUT, SHARES = 4, (0, 0.5, 0.8, 0.95)  # e-folds, and how much of the other coordinates is kept beyond them
ROUND = 1.5  # the factor by which the rim of a regular region may lie from where the curvature puts it
BARRIERS = (1e-1, 1e-2, 1e-3, 1e-5, 1e-7)
RAYS, MOST_IRREGULAR = 12, 4  # for each coordinate, and the most coordinates for which an irregular region is searched
LEAST_GAIN = 1e-9  # of the function's scale, or in nats beyond the rim: less is rounding
ROOT_TOLERANCE, SLIDE_TOLERANCE = 1e-13, 1e-12  # in standard errors along a ray, and in the gain along the rim
LEAST_STEP = 1e-5  # standard errors for a central difference, where rounding is slight
ROUGHER = 1e3  # times the rounding at the peak: what is left at a regular point is less

Target = Callable[[Sequence[Array]], float]
"""A function of the parameters, whose greatest value in the region is sought."""


@dataclass(frozen=True)
class End:
    """How far a function reaches, and where. It is doubtful on a rim that is far from round, where the search may have
    stopped short. If some parameters have run off, it is the limit as those alone go on.
    """

    value: float
    point: Sequence[Array]
    is_doubtful: bool = False
    has_run_off: bool = False


class Profile:
    """The region where the objective is within `fall` of its maximum, in coordinates that make it nearly round."""

    def __init__(self, unconstrained: UnconstrainedObjective, fall: float) -> None:
        require_within(unconstrained.size, MOST_PROFILED, "free parameters in a profile interval")
        if any(domain.outcomes for domain in unconstrained.domains.values()):
            raise NoEstimate("a parameter with listed values has no profile; use posterior.interval")
        self.unconstrained, self.fall, self.top = unconstrained, fall, unconstrained.top
        self.reach = REACHES[0]
        self.is_logarithm = unconstrained.is_logarithm
        if not np.isfinite(self.top):
            raise NoEstimate("the objective is infinite at the estimate, so it has no profile; use posterior.interval")
        self.axes = np.eye(unconstrained.size)
        if np.isfinite(unconstrained.covariance).all():
            scale = np.sqrt(unconstrained.covariance.diagonal())
            values, vectors = np.linalg.eigh(unconstrained.covariance / scale / scale[:, None])
            self.axes = scale[:, None] * vectors * np.sqrt(np.maximum(values, EPSILON))
        else:
            self.axes = np.diag(self._widths())
        self.errors = np.linalg.norm(self.axes, axis=1)
        flat = np.concatenate([estimate.ravel() for estimate in unconstrained.estimates])
        moves = [np.concatenate([each.ravel() for each in unconstrained.point(way)]) - flat for way in self.axes.T]
        spacing = np.spacing(abs(flat)) / np.maximum(np.abs(moves).max(0), np.spacing(abs(flat)))
        self.noise = max(np.spacing(abs(self.top)), spacing.max())  # in the objective, from its size or an estimate's

    def _widths(self) -> Array:
        """Along each coordinate. One that a constraint blocks on both sides is measured from a point further in."""
        axes = np.eye(self.unconstrained.size)
        widths = np.array([width(self.drop, axis) for axis in axes])
        inside = np.mean([min(step / 2, -step / 2, key=self.drop) for step in axes * widths], 0)
        for k in np.flatnonzero([min(self.drop(4 * step), self.drop(-4 * step)) == DEEPEST for step in axes * widths]):
            widths[k] = max(widths[k], width(lambda step: self.drop(inside + step) - self.drop(inside), axes[k]))
        return widths

    def drop(self, w: Array) -> float:
        return self.unconstrained.finite_drop(self.axes @ w)

    def is_in_collapse(self, point: Sequence[Array]) -> bool:
        """Whether a point is above the peak, or so near a pole that the last digit of a parameter shows."""
        if self.unconstrained.problem.has_discrete_data:
            return False
        height = self.unconstrained.objective(point)
        if LEVELLED < height - self.top < DEEPEST:
            return True

        def changes(place: int, share: float) -> Array:
            values = (point[place] * (1 + side * share) for side in (-1, 1))
            return abs(np.array([self.unconstrained.objective_with(point, place, each) for each in values]) - height)

        beside_wall = (place for place in range(len(point)) if not np.isfinite(changes(place, ON_WALL)).all())
        least = POLE_RISE + ROUGHER * self.noise
        return any(least < change < DEEPEST for place in beside_wall for change in changes(place, EPSILON))

    def rises(self, function: Target) -> Array:
        """What a function gains for each standard error, forwards and backwards along each axis."""
        steps = PROBE * np.array([self.axes.T, -self.axes.T])
        values = np.array([[function(self.unconstrained.point(step)) for step in side] for side in steps])
        return np.nan_to_num((values - function(self.unconstrained.estimates)) / PROBE)

    def end(self, function: Target, least_reach: float = 0.0) -> End:
        """Go out along the steepest ray to the region's rim, and then along the rim while the function gains."""
        unconstrained, origin = self.unconstrained, np.zeros(self.unconstrained.size)
        centre = function(unconstrained.estimates)

        def gain(w: Array) -> float:
            return function(unconstrained.point(self.axes @ w)) - centre

        rises = self.rises(function)
        ray = np.where(rises[0] >= rises[1], 1, -1) * np.maximum(rises.max(0), 0)
        if not ray.any():
            return End(float(centre), unconstrained.estimates)
        scale, ray = abs(ray).max(), ray / abs(ray).max()

        def scaled_gain(w: Array) -> float:
            return np.arcsinh(np.nan_to_num(gain(w) / scale))

        for self.reach in (each for each in REACHES if each >= min(least_reach, REACHES[-1])):
            best = self._along_rim(scaled_gain, self._rim(origin, ray / np.linalg.norm(ray)))
            if self._is_irregular(best):
                best = max(best, self._along_rim(scaled_gain, self._from_inside(scaled_gain, best)), key=gain)
            best = max(best, *self._run_out(best), key=gain) if self.is_logarithm.any() else best
            if not self._is_still_falling(best):
                break
        point = unconstrained.point(self.axes @ best)
        if not (running := self._has_run_off(best)).any():
            return End(float(function(point)), point, best.size <= MOST_IRREGULAR and self._is_irregular(best))
        z, e_folds = self.axes @ best, np.array([-2.0, -1.0, 0.0])
        moved = np.where(self.is_logarithm, z + np.outer(e_folds, np.sign(z)), np.outer(np.exp(e_folds), z))
        limit = self.limit(function, np.where(running, moved, z), e_folds)
        return End(max(float(function(point)), limit), point, has_run_off=True)

    def limit(self, function: Target, path: Array, e_folds: Array) -> float:
        """What a function tends to on a way with no end, from the coordinates of three points so many e-folds out."""
        steps = np.diff(e_folds)
        rates = np.diff(path, axis=0) / steps[:, None]
        is_running = abs(rates).min(0) > SETTLED * np.minimum(self.errors, 1)
        values = [function(self.unconstrained.point(z)) for z in np.where(is_running, path, path[-1])]
        earlier, later = np.diff(values) / steps
        if later / earlier > STEADY and abs(later) > SETTLED * abs(self.rises(function)).max():
            return float(np.copysign(np.inf, later))
        at_infinity = function(self.unconstrained.point(np.where(is_running, rates[-1] * np.inf, path[-1])))
        return at_infinity if abs(at_infinity - values[-1]) < abs(later) / (1 - STEADY) else values[-1]

    def _along_rim(self, gain: Callable[[Array], float], best: Array) -> Array:
        for _ in range(MOST_SLIDES if self.unconstrained.size > 1 else 0):
            if self._has_run_off(best).any():
                break
            slid = self._slide(gain, best)
            if not gain(slid) > gain(best) + LEAST_GAIN:
                break
            best = slid
        return best

    def _run_out(self, w: Array) -> list[Array]:
        """This point, and any in the region with a logarithm out of reach: a slide gains too little near an end."""
        found, z = [w], self.axes @ w
        for k in np.flatnonzero(self.is_logarithm & (abs(z) > NEARLY_OUT) & (abs(z) < self.reach)):
            far = (np.where(np.arange(len(z)) == k, np.sign(z) * 1.01 * self.reach, share * z) for share in SHARES)
            found += [each for each in (np.linalg.solve(self.axes, one) for one in far) if self.drop(each) <= self.fall]
        return found

    def _is_irregular(self, w: Array) -> bool:
        """Whether a slide may have stopped short: at an end or a constraint, or on a rim that is far from round."""
        if (
            self._has_run_off(w).any()
            or w.size == 1
            or (w.size > MOST_IRREGULAR and not self.unconstrained.is_on_end.any())
        ):
            return False
        is_round = 1 / ROUND < np.linalg.norm(w) / np.sqrt(2 * self.fall) < ROUND
        beside = (w + side * step for step in NEAR_WALL * np.eye(w.size) for side in (-1, 1))
        is_curved = np.isfinite(self.unconstrained.covariance).all() and self._stride(np.ones(w.size)) > ROUND
        return not (is_round and is_curved) or any(self.drop(each) == DEEPEST for each in beside)

    def _from_inside(self, gain: Callable[[Array], float], best: Array) -> Array:
        """Follow the best point from well inside out to the rim, under a fading barrier and with no derivatives."""
        if best.size > MOST_IRREGULAR:  # a coordinate on an end moves by a square, so there it has no slope to follow
            return self._slide(gain, np.where(self.unconstrained.is_on_end & (abs(best) < OFF_END), OFF_END, best))
        rays = special.ndtri(even_points(RAYS * best.size, best.size))
        ends = [best, *(self._rim(0 * best, ray / np.linalg.norm(ray)) for ray in rays)]

        def loss(w: Array, weight: float) -> float:
            room = self.fall - self.drop(w)
            return -gain(w) - weight * np.log(room) if room > 0 and not self._has_run_off(w / 1.1).any() else DEEPEST

        w = min((share * end for end in ends for share in (0.5, 0.9)), key=partial(loss, weight=BARRIERS[0]))
        for weight in BARRIERS:
            steps = np.eye(w.size) * (1 + np.linalg.norm(w)) * np.sqrt(weight)
            options = {"initial_simplex": [w, *(w + steps)], "fatol": weight / 100, "xatol": np.inf}
            w = optimize.minimize(loss, w, (weight,), "Nelder-Mead", options=options).x
        return w

    def _is_still_falling(self, w: Array) -> bool:
        """Whether the profile of a logarithm that has gone out of reach has yet to level off."""
        running = self._has_run_off(w) & self.is_logarithm
        if not running.any():
            return False
        if (self.errors[running] > self.reach).any():  # it has not gone one standard error yet
            return True
        others = np.diag(self.errors)[~running]

        def least_drop(z: Array) -> float:
            def drop(moves: Array) -> float:
                return self.unconstrained.finite_drop(z + moves @ others)

            origin = np.zeros(len(others))
            return optimize.minimize(drop, origin, method="Nelder-Mead").fun if len(others) else drop(origin)

        return least_drop(self.axes @ w) - least_drop(self.axes @ w * 3 / 4) > LEVELLED

    def _rim(self, start: Array, ray: Array) -> Array:
        """Where a ray from inside first leaves the region, or a point far along it if it never does."""
        near, far = 0.0, np.sqrt(2 * self.fall)
        while self.drop(start + far * ray) < self.fall:
            if self._has_run_off(start + far * ray).any():
                return start + far * ray
            near, far = far, far + min(far, self._stride(ray))
        return start + ray * optimize.brentq(
            lambda t: self.drop(start + t * ray) - self.fall, near, far, xtol=ROOT_TOLERANCE
        )

    def _stride(self, way: Array) -> float:
        """The longest step that changes no logarithm by more than 4, since formulas lose their digits far out."""
        return 4 / abs(self.axes @ way)[self.is_logarithm].max(initial=TINY)

    def _has_run_off(self, w: Array) -> Array:
        """The coordinates that have gone so far that only rounding could change the objective."""
        return abs(self.axes @ w) > np.where(self.is_logarithm, self.reach, FARTHEST * self.errors)

    def _slide(self, gain: Callable[[Array], float], start: Array) -> Array:
        def loss(w: Array) -> float:
            return -gain(w)

        def room(w: Array) -> float:
            return np.arcsinh(self.fall - self.drop(w))

        inside = {"type": "ineq", "fun": room, "jac": partial(self._gradient, room)}
        options = {"ftol": max(self.noise, SLIDE_TOLERANCE), "maxiter": 60}
        gradient = partial(self._gradient, loss)
        reach = np.minimum(1 + np.linalg.norm(start), [self._stride(way) for way in np.eye(start.size)])
        box = optimize.Bounds(start - reach, start + reach)
        end = optimize.minimize(loss, start, (), "SLSQP", gradient, bounds=box, constraints=inside, options=options).x
        if self.drop(end) <= self.fall + LEAST_GAIN:
            return end
        inner = end * 0.99 if self.drop(end * 0.99) < self.fall else 0 * end
        return self._rim(inner, end / np.linalg.norm(end))

    def _gradient(self, function: Callable[[Array], float], w: Array) -> Array:
        """Central differences, over a step that rounding cannot swamp. It grows with the size of a parameter."""
        growth = np.exp(abs(self.axes @ w)[self.is_logarithm].max(initial=0) / 2)
        step = min(max(self.noise ** (1 / 3), LEAST_STEP) * growth, 0.1)
        return np.array([function(w + way) - function(w - way) for way in step * np.eye(w.size)]) / (2 * step)
