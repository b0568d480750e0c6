"""Newton's method with a trust region, from many starts at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import EPSILON, TINY
from derive.runtime.optimize.objective import Derivatives
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchResult, Status

TOLERANCE = 1e-6  # standard errors; the last step then leaves about its square
MOST_STEPS = 150
LAST_STEPS = 10  # a climb that still gains `STEADY_GAIN` over these has no limit in sight
STEADY_GAIN = 1e-2
FIRST_RADIUS, LONGEST_STEP, SHORTEST_STEP = 2.0, 16.0, 1e-15  # in units; the shortest is lost in rounding
COARSEST_GRAIN = 1e-2  # of the floats' spacing, in units: beyond it a coordinate could excuse any step
FLAT_CURVATURE = 1e-9  # a standard error of 30,000 units: the data no longer tell the values apart
SINGULAR_CURVATURE = 2e-14  # of a Hessian with a unit diagonal: a hundred roundings
STRONG_CURVATURE = 0.1  # of such a Hessian: its Newton step can be trusted whole
LEVEL_GRADIENT, LEVEL_GRADIENT_PER_UNIT = 1e-7, 1e-3  # along a singular axis, less is rounding
STEEP_GAIN = 1e-3  # per unit step: no approach to a limit gains so much, once a climb has ended
STUCK_GAIN, STUCK_STEP = 1e-8, 1e-4  # rounding in the gradient leaves steps no larger than these
SPENT_GAIN = 1e-14  # is lost in the rounding of any value
ISOLATION = 30  # times the distance from a curved ridge, which alone gives that much curvature along it
POLE = 1e-3  # the fall over one spacing of the floats: a peak so narrow is a pole
ROUNDINGS = 16  # times the fall over that spacing: a gain that a sum's own rounding can promise
HIDDEN_GAIN = 1e-4  # near the top, rounding may hide so much
WEAK_GRADIENT, TAKES_PART = 1e-6, 1e-3  # of an axis that lies along a ridge, and of a coordinate in that axis
SETTLED_STEP = 1e-3  # in units: a longer Newton step is still going somewhere
FAR = 8  # e-folds of a unit: what is level only so far out has run off, and is no ridge
FLAT_SCALE, LEAST_SCALE = 1e-20, 1e-200  # of the gradient, and outright: the curvature of a coordinate that has none


@np.errstate(all="ignore")
def trust_region_newton(
    evaluate: Callable[[Array, Array], Derivatives],
    starts: Array,
    box: Range,
    frozen: Any,
    tolerance: float = TOLERANCE,
    most_steps: int = MOST_STEPS,
) -> list[SearchResult]:
    """Maximise from each of the starts (s, p), until Newton's step is under `tolerance` standard errors.

    Coordinates that are `frozen` stay where they start. Only the starts that are still climbing are evaluated.
    """
    point = np.array(starts, float)
    frozen = np.broadcast_to(frozen, point.shape)
    value, gradient, hessian, unit = _in_units(evaluate, point, box, frozen)
    radius, promised = np.full(value.shape, FIRST_RADIUS), np.full(value.shape, np.inf)
    converged, ended, earlier = np.zeros(value.shape, bool), ~np.isfinite(value), value
    for remaining in reversed(range(most_steps)):
        model = QuadraticModel(gradient, hessian, np.minimum(EPSILON * abs(point) / unit, COARSEST_GRAIN))
        step = model.step(radius)
        promise, length = np.vecdot(gradient, step), abs(step).max(-1)
        converged |= ~ended & model.is_maximum(tolerance, is_stuck=promise > promised / 2)
        ended |= converged | model.is_spent() | (radius < SHORTEST_STEP)
        if remaining == LAST_STEPS:
            earlier = value
        if ended.all() or not remaining:
            break
        trial = np.where(frozen, point, box.move(point, step))
        found = [np.array(part) for part in (value, gradient, hessian, unit)]
        for whole, part in zip(found, _in_units(evaluate, trial[~ended], box, frozen[~ended]), strict=True):
            whole[~ended] = part
        better = ~ended & _improves(value, found[0], promise, np.vecdot(found[1], step)) & (trial != point).any(-1)
        better &= box.closure_contains(trial)  # a long step towards an end may round to beyond it
        state = zip((trial, *found, promise), (point, value, gradient, hessian, unit, promised), strict=True)
        point, value, gradient, hessian, unit, promised = (np.where(better.T, new.T, old.T).T for new, old in state)
        radius = np.where(better, np.clip(2 * length, radius, LONGEST_STEP), np.minimum(radius, length) / 4)

    is_unbounded = model.is_steep() | (~ended & (value > earlier + STEADY_GAIN))
    is_unfinished = ~ended & (value > earlier + HIDDEN_GAIN)
    home = np.where(box.contains(box.centre), box.centre, starts)
    distance = np.where(frozen, 0.0, abs(np.log(unit / box.unit(home))))
    is_ridge, direction = model.outlook(distance, np.sign(point - home))
    point = np.where(converged[..., None] & ~frozen, box.move(point, model.full_step), point)
    status = [*map(_status, converged, is_unbounded, is_ridge)]
    direction = direction * ~converged[..., None]
    return [
        SearchResult(
            point[k],
            value[k],
            status[k],
            hessian[k],
            unit[k],
            frozen[k],
            direction=direction[k],
            is_unfinished=is_unfinished[k],
        )
        for k in range(len(point))
    ]


def _status(has_converged: bool, is_unbounded: bool, is_ridge: bool) -> Status:
    if has_converged:
        return Status.MAXIMUM
    return Status.UNBOUNDED if is_unbounded else Status.NOT_IDENTIFIED if is_ridge else Status.UNATTAINED


def _in_units(evaluate: Callable[[Array, Array], Derivatives], point: Array, box: Range, frozen: Array) -> tuple:
    """The value, gradient and Hessian in the box's steps, with the unit. A frozen coordinate looks solved."""
    unit, below, above = box.chart(point)
    unit = np.where(frozen, 1.0, unit)
    value, gradient, hessian = evaluate(point, unit)
    gradient = np.where(frozen, 0.0, gradient)
    hessian = np.where(frozen[..., None] | frozen[..., None, :], 0.0, hessian)
    hessian = hessian + np.eye(point.shape[-1]) * np.where(frozen, -1.0, gradient * (below - above))[..., None]
    usable = np.isfinite(value + hessian.sum((-2, -1)))
    value = np.where(usable, value, -np.inf)
    return value, np.where(usable[..., None], gradient, 0.0), np.where(usable[..., None, None], hessian, 0.0), unit


def _improves(value: Any, reached: Any, derivative: Any, derivative_reached: Any) -> Any:
    """Whether a step went uphill. Near the top, rounding hides the gain, but the slope along the step still falls."""
    has_flattened = (
        (derivative < HIDDEN_GAIN) & (abs(derivative_reached) < derivative / 2) & (reached > value - HIDDEN_GAIN)
    )
    return (reached >= value - 4 * EPSILON * abs(value)) | has_flattened


class QuadraticModel:
    """The objective near a point, along the axes of its Hessian. `grain` is the spacing of floats there, in units."""

    def __init__(self, gradient: Array, hessian: Array, grain: Array) -> None:
        self.gradient, self.grain, self.diagonal = gradient, grain, abs(hessian.diagonal(0, -2, -1))
        # A coordinate with no curvature still needs a scale, so its gradient gives one that is far below any other.
        scale = 1 / np.sqrt(np.maximum(self.diagonal, FLAT_SCALE * abs(gradient) + LEAST_SCALE))
        self.curvature, self.eigenvectors = np.linalg.eigh(-hessian * scale[..., None] * scale[..., None, :])
        axes = self.eigenvectors * scale[..., None]
        derivative, self.length = np.vecdot(axes.mT, gradient[..., None, :]), abs(axes).max(-2)
        self.derivative, self.uphill = (
            abs(derivative),
            axes * (np.copysign(1.0, derivative) / self.length)[..., None, :],
        )
        is_singular = abs(self.curvature) < SINGULAR_CURVATURE
        self.is_level = is_singular & (
            self.derivative < np.minimum(LEVEL_GRADIENT, LEVEL_GRADIENT_PER_UNIT * self.length)
        )
        self.is_firm = self.curvature > np.maximum(FLAT_CURVATURE * self.length**2, SINGULAR_CURVATURE)
        self.reach = (
            ~self.is_level * self.derivative / np.maximum(abs(self.curvature), SINGULAR_CURVATURE) * self.length
        )
        self.full_step = np.vecdot(self.uphill, self.reach[..., None, :])

    def step(self, radius: Array) -> Array:
        """Newton's step along each axis, up to the radius; the whole radius where the objective curves upwards."""
        has_top = (self.curvature > SINGULAR_CURVATURE) | self.is_level
        stride = np.minimum(np.where(has_top, self.reach, np.inf), radius[..., None])
        # Axes of like curvature mix coordinates of unlike scale, and only their sum is a sensible step.
        is_strong = (self.curvature > STRONG_CURVATURE)[..., None, :]
        together = np.vecdot(self.uphill, np.where(is_strong, self.reach[..., None, :], 0.0))
        together *= np.minimum(1.0, radius / (abs(together).max(-1) + TINY))[..., None]
        return together + np.vecdot(self.uphill, np.where(is_strong, 0.0, stride[..., None, :]))

    def is_steep(self) -> Array:
        return np.vecdot(self.gradient, self.step(np.ones(self.gradient.shape[:-1]))) > STEEP_GAIN

    def is_maximum(self, tolerance: float, is_stuck: Array) -> Array:
        """Rounding noise in the gradient shows as tiny steps that are stuck at one size."""
        gain, rounding = np.vecdot(self.gradient, self.full_step), np.vecdot(self.diagonal, self.grain**2)
        size = (abs(self.full_step) - self.grain).max(-1)
        has_converged = (gain <= tolerance**2 + ROUNDINGS * rounding) & (size <= 2 * tolerance)
        has_stalled = is_stuck & (gain < STUCK_GAIN) & (size < STUCK_STEP)
        off_ridge = (abs(self.gradient) / self.diagonal - 4 * self.grain).max(-1) - SPENT_GAIN
        is_isolated = self.curvature[..., 0] > ISOLATION * off_ridge
        return (has_converged | has_stalled) & self.is_firm.all(-1) & is_isolated & (rounding < POLE)

    def is_spent(self) -> Array:
        """Whether nothing more can be gained, although some axis does not curve down."""
        has_faded = self.is_level | (self.curvature > 0) & (self.derivative < FLAT_CURVATURE * self.length)
        is_done = np.where(self.is_firm, self.derivative**2 < SPENT_GAIN * self.curvature, has_faded)
        return is_done.all(-1) & ~self.is_firm.all(-1)

    def outlook(self, distance: Array, side: Array) -> tuple[Array, Array]:
        """Whether this is a ridge, and the direction, for a point that is `distance` e-folds to a `side` of home."""
        is_weak = self.is_level | ~self.is_firm & (self.derivative < WEAK_GRADIENT * self.length)
        is_loose = ((abs(self.eigenvectors) > TAKES_PART) & is_weak[..., None, :]).any(-1)
        longest = abs(self.full_step).max(-1, keepdims=True)
        is_settled = ~self.is_steep() & (longest[..., 0] < SETTLED_STEP)
        is_ridge = is_loose.any(-1) & is_settled & ((distance * is_loose).max(-1) < FAR)
        # A coordinate runs off if it has gone a third as far as any, and its step is a fair share of the longest.
        is_far = distance > distance.max(-1, keepdims=True) / 3
        is_running = is_far & (self.full_step * side > 20 * SETTLED_STEP + longest / 20)
        running = np.where(is_running.any(-1, keepdims=True), is_running, is_far)
        return is_ridge, np.where(is_ridge[..., None], is_loose, side * running)
