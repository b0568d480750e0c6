"""Newton's method with a trust region, from many starts or on many data sets at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Slopes = tuple[Any, Any, Any]
"""An objective's value (...), gradient (..., p) and Hessian (..., p, p)."""

EPSILON = 2.0**-52
LONGEST_STEP = 16.0
FLAT_CURVATURE = 1e-9  # a standard error of 30,000 units: the data no longer tell the values apart
SINGULAR_CURVATURE = 2e-14  # of a Hessian with a unit diagonal
MOST_STEPS = 150
OTHER_STARTS = (-4.0, 4.0, -30.0, 30.0)  # steps from the centre, in case the objective overflows there


@dataclass
class Box:
    """Open ranges, and the unit in which each coordinate steps.

    Towards a finite end the unit is the distance to it, so that steps are in the logarithm or the logit.
    On the whole line it is `spread`, the change that matters, and it grows with the distance from `centre`.
    """

    lower: Any = -np.inf
    upper: Any = np.inf
    spread: Any = 1.0
    centre: Any = 0.0

    def __post_init__(self) -> None:
        is_free = (self.lower == -np.inf) & (self.upper == np.inf)
        self.free = is_free.astype(float) if isinstance(is_free, np.ndarray) else np.float64(float(is_free))

    def chart(self, point: Any) -> tuple[Any, Any, Any]:
        """The unit at `point`, and the shares of it that the lower and the upper end account for."""
        below, above = 1 / (point - self.lower), 1 / (self.upper - point)
        unit = 1 / (below + above + self.free / (self.spread + abs(point - self.centre)))
        return unit, unit * below, unit * above

    def move(self, point: Any, step: Any, chart: tuple[Any, Any, Any] | None = None) -> Any:
        unit, _, above = chart or self.chart(point)
        growth = np.expm1(step - step * self.free)
        return point + unit * (growth / (1 + above * growth) + step * self.free)


@dataclass
class Summit:
    """Where each climb ended. Only a `converged` point is a maximum.

    Otherwise `heading` has the sign of each coordinate that runs off, and 0 for the rest. On a `ridge` it marks the
    coordinates that can change together at no cost. `steep` says that the objective was still rising without a limit.
    """

    point: Any
    value: Any
    hessian: Any  # per `unit`
    unit: Any
    converged: Any
    ridge: Any
    steep: Any
    heading: Any


@np.errstate(all="ignore")
def climb(
    evaluate: Callable[[Any, Any], Slopes],
    start: Any,
    box: Box,
    frozen: Any = False,
    tolerance: float = 1e-6,
    alike: bool = False,
) -> Summit:
    """Maximise from each `start` (..., p), until Newton's step is under `tolerance` standard errors.

    `evaluate(point, unit)` gives the value, the gradient times `unit`, and the Hessian times `unit` on both sides.
    Outside the feasible set its value is −inf or NaN. Coordinates that are `frozen` stay where they start.
    If the starts are `alike`, in that they share one objective and one box, only those still climbing are evaluated.
    """
    point = np.array(start, float)
    frozen = np.broadcast_to(frozen, point.shape)
    value, gradient, hessian, unit = charted_slopes(evaluate, point, box, frozen)
    radius, promised = np.full(value.shape, 2.0), np.full(value.shape, np.inf)
    converged, ended, earlier = np.zeros(value.shape, bool), ~np.isfinite(value), value
    for remaining in reversed(range(MOST_STEPS)):
        model = Quadratic(gradient, hessian, np.minimum(EPSILON * abs(point) / unit, 1e-2))
        step = model.step(radius)
        promise, length = np.vecdot(gradient, step), abs(step).max(-1)
        converged |= ~ended & model.is_maximum(tolerance, stuck=promise > promised / 2)
        ended |= converged | model.is_spent() | (radius < 1e-15)
        if remaining == 10:
            earlier = value
        if ended.all() or not remaining:
            break
        trial = np.where(frozen, point, box.move(point, step))
        found, active = [np.array(part) for part in (value, gradient, hessian, unit)], ~ended if alike else ...
        for whole, part in zip(found, charted_slopes(evaluate, trial[active], box, frozen[active]), strict=True):
            whole[active] = part
        better = ~ended & improves(value, found[0], promise, np.vecdot(found[1], step)) & (trial != point).any(-1)
        state = zip((trial, *found, promise), (point, value, gradient, hessian, unit, promised), strict=True)
        point, value, gradient, hessian, unit, promised = (np.where(better.T, new.T, old.T).T for new, old in state)
        radius = np.where(better, np.clip(2 * length, radius, LONGEST_STEP), np.minimum(radius, length) / 4)
    steep = model.is_steep() | (~ended & (value > earlier + 1e-2))
    home = np.where((box.lower < box.centre) & (box.centre < box.upper), box.centre, start)
    distance = np.where(frozen, 0.0, abs(np.log(unit / box.chart(home)[0])))
    ridge, heading = model.outlook(distance, np.sign(point - home))
    point = np.where(converged[..., None] & ~frozen, box.move(point, model.full), point)
    return Summit(point, value, hessian, unit, converged, ridge & ~converged, steep, heading * ~converged[..., None])


def charted_slopes(evaluate: Callable[[Any, Any], Slopes], point: Any, box: Box, frozen: Any) -> tuple[Any, ...]:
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


class Quadratic:
    """The objective near a point, along the axes of its Hessian. `grain` is the spacing of floats there, in units."""

    def __init__(self, gradient: Any, hessian: Any, grain: Any) -> None:
        self.gradient, self.grain, self.diagonal = gradient, grain, abs(hessian.diagonal(0, -2, -1))
        scale = 1 / np.sqrt(np.maximum(self.diagonal, 1e-20 * abs(gradient) + 1e-200))
        self.curvature, self.turns = np.linalg.eigh(-hessian * scale[..., None] * scale[..., None, :])
        axes = self.turns * scale[..., None]
        slope, self.length = np.vecdot(axes.mT, gradient[..., None, :]), abs(axes).max(-2)
        self.slope, self.uphill = abs(slope), axes * (np.copysign(1.0, slope) / self.length)[..., None, :]
        self.level = (abs(self.curvature) < SINGULAR_CURVATURE) & (self.slope < np.minimum(1e-7, 1e-3 * self.length))
        self.firm = self.curvature > np.maximum(FLAT_CURVATURE * self.length**2, SINGULAR_CURVATURE)
        self.reach = ~self.level * self.slope / np.maximum(abs(self.curvature), SINGULAR_CURVATURE) * self.length
        self.full = np.vecdot(self.uphill, self.reach[..., None, :])

    def step(self, radius: Any) -> Any:
        """Newton's step along each axis, up to the radius; the whole radius where the objective curves upwards."""
        stride = np.minimum(
            np.where((self.curvature > SINGULAR_CURVATURE) | self.level, self.reach, np.inf), radius[..., None]
        )
        # Axes of like curvature mix coordinates of unlike scale, and only their sum is a sensible step.
        strong = (self.curvature > 0.1)[..., None, :]
        together = np.vecdot(self.uphill, np.where(strong, self.reach[..., None, :], 0.0))
        together *= np.minimum(1.0, radius / (abs(together).max(-1) + 1e-300))[..., None]
        return together + np.vecdot(self.uphill, np.where(strong, 0.0, stride[..., None, :]))

    def is_steep(self) -> Any:
        return np.vecdot(self.gradient, self.step(np.ones(self.gradient.shape[:-1]))) > 1e-3

    def is_maximum(self, tolerance: float, stuck: Any) -> Any:
        """Rounding noise in the gradient shows as tiny steps that are `stuck` at one size."""
        gain, floor = np.vecdot(self.gradient, self.full), np.vecdot(self.diagonal, self.grain**2)
        size = (abs(self.full) - self.grain).max(-1)
        close = (gain <= tolerance**2 + floor) & (size <= 2 * tolerance) | stuck & (gain < 1e-8) & (size < 1e-4)
        # Beside a curved ridge, the curvature along it is as large as the distance from it.
        beside = (abs(self.gradient) / self.diagonal - 4 * self.grain).max(-1) - 1e-14
        # A peak as narrow as the floats is a pole.
        return close & self.firm.all(-1) & (self.curvature[..., 0] > 30 * beside) & (floor < 1e-3)

    def is_spent(self) -> Any:
        """Whether nothing more can be gained, although some axis does not curve down."""
        faded = self.level | (self.curvature > 0) & (self.slope < FLAT_CURVATURE * self.length)
        return np.where(self.firm, self.slope**2 < 1e-14 * self.curvature, faded).all(-1) & ~self.firm.all(-1)

    def outlook(self, distance: Any, side: Any) -> tuple[Any, Any]:
        """Whether this is a ridge, and the heading, for a point that is `distance` e-folds to a `side` of home."""
        weak = self.level | ~self.firm & (self.slope < 1e-6 * self.length)
        loose = ((abs(self.turns) > 1e-3) & weak[..., None, :]).any(-1)
        ridge = loose.any(-1) & ~self.is_steep() & (abs(self.full).max(-1) < 1e-3) & ((distance * loose).max(-1) < 8)
        far = distance > distance.max(-1, keepdims=True) / 3
        moving = far & (self.full * side > 0.02 + abs(self.full).max(-1, keepdims=True) / 20)
        return ridge, np.where(ridge[..., None], loose, side * np.where(moving.any(-1, keepdims=True), moving, far))


def improves(value: Any, reached: Any, slope: Any, slope_reached: Any) -> Any:
    """Whether a step went uphill. Near the top, rounding hides the gain, but the slope along the step still falls."""
    flattened = (slope < 1e-4) & (abs(slope_reached) < slope / 2) & (reached > value - 1e-4)
    return (reached >= value - 4 * EPSILON * abs(value)) | flattened


def is_swamped(value: Any, terms: Any) -> Any:
    """Whether a value is lost in the rounding of the terms that were added up for it."""
    return EPSILON * terms > 0.03 + 1e-9 * abs(value)
