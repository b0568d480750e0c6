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

    def chart(self, point: Any) -> tuple[Any, Any, Any]:
        """The unit at `point`, and the shares of it that the lower and the upper end account for."""
        below, above = 1 / (point - self.lower), 1 / (self.upper - point)
        free = below + above == 0
        unit = 1 / (below + above + free / (self.spread + abs(point - self.centre)))
        return unit, unit * below, unit * above

    def move(self, point: Any, step: Any, chart: tuple[Any, Any, Any] | None = None) -> Any:
        unit, below, above = chart or self.chart(point)
        growth = np.expm1(step * (below + above > 0))
        return point + unit * (growth / (1 + above * growth) + step * (below + above == 0))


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


def climb(
    evaluate: Callable[[Any, Any], Slopes], start: Any, box: Box, frozen: Any = False, tolerance: float = 1e-6
) -> Summit:
    """Maximise from each `start` (..., p), until Newton's step is under `tolerance` standard errors.

    `evaluate(point, unit)` gives the value, the gradient times `unit`, and the Hessian times `unit` on both sides.
    Outside the feasible set its value is −inf or NaN. Coordinates that are `frozen` stay where they start.
    """
    with np.errstate(all="ignore"):
        point = np.array(start, float)
        frozen = np.broadcast_to(frozen, point.shape)
        value, gradient, hessian, unit = charted_slopes(evaluate, point, box, frozen)
        radius, promised = np.full(value.shape, 2.0), np.full(value.shape, np.inf)
        travel, converged, ended = np.zeros(point.shape), np.zeros(value.shape, bool), ~np.isfinite(value)
        for _ in range(MOST_STEPS):
            grain = np.minimum(EPSILON * abs(point) / unit, 1e-2)  # the spacing of floats
            step, full, curved, spent, level = newton_step(gradient, hessian, radius, 4 * grain + 1e-14)
            promise = np.vecdot(gradient, step)
            floor = np.vecdot(abs(hessian.diagonal(0, -2, -1)), grain**2)
            close = (np.vecdot(gradient, full) <= tolerance**2 + floor) & (abs(full) <= 2 * tolerance + grain).all(-1)
            # Rounding noise in the gradient shows as tiny steps that have stopped shrinking.
            noisy = (promise > promised / 2) & (np.vecdot(gradient, full) < 1e-9) & (abs(full) < 1e-5).all(-1)
            converged |= ~ended & curved & (close | noisy)
            ended |= converged | spent | (radius < 1e-15)
            if ended.all():
                break
            trial = np.where(frozen, point, box.move(point, step))
            found = charted_slopes(evaluate, trial, box, frozen)
            better = ~ended & improves(value, found[0], promise, np.vecdot(found[1], step)) & (trial != point).any(-1)
            point, value, gradient, hessian, unit, travel, promised = (
                np.where(better.reshape(better.shape + (1,) * (new.ndim - better.ndim)), new, old)
                for new, old in zip(
                    (trial, *found, travel + step, promise),
                    (point, value, gradient, hessian, unit, travel, promised),
                    strict=True,
                )
            )
            length = abs(step).max(-1)
            radius = np.where(better, np.minimum(np.maximum(radius, 2 * length), LONGEST_STEP), length / 4)
        point = np.where(converged[..., None] & ~frozen, box.move(point, full), point)
        ridge = ~converged & level.any(-1) & (abs(full).max(-1) < 1e-3)
        heading = np.where(ridge[..., None], level, heading_of(travel, full)) * ~converged[..., None]
        return Summit(point, value, hessian, unit, converged, ridge, abs(gradient).max(-1) > 1e-3, heading)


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


def newton_step(gradient: Any, hessian: Any, radius: Any, grain: Any) -> tuple[Any, ...]:
    """Newton's step along each axis of the Hessian, uphill even where that axis curves upwards.

    Returns the step within `radius`, the full step, whether every axis curves down, whether nothing more can be
    gained although one does not, and the coordinates of the axes along which the objective is level.
    """
    scale = 1 / np.sqrt(np.maximum(abs(hessian.diagonal(0, -2, -1)), 1e-20 * abs(gradient) + 1e-200))
    curvature, axes = np.linalg.eigh(-hessian * scale[..., None] * scale[..., None, :])
    singular = abs(curvature) < SINGULAR_CURVATURE
    involved = abs(axes) > 1e-3
    axes = axes * scale[..., None]
    length = abs(axes).max(-2)
    slope = np.vecdot(axes, gradient[..., None], axis=-2)
    level = singular & (abs(slope) < 1e-7)
    reach = np.where(level, 0.0, abs(slope) / np.maximum(abs(curvature), SINGULAR_CURVATURE) * length)
    stride = np.where((curvature > 0) | level, np.minimum(reach, radius[..., None]), radius[..., None])
    axes = axes * (np.copysign(1.0, slope) / length)[..., None, :]
    firm = (curvature > FLAT_CURVATURE * length**2) & ~singular
    faded = level | ((curvature > 0) & (abs(slope) < FLAT_CURVATURE * length))
    spent = np.where(firm, slope**2 < 1e-14 * curvature, faded).all(-1) & ~firm.all(-1)
    step, full = np.vecdot(axes, stride[..., None, :]), np.vecdot(axes, reach[..., None, :])
    # Beside a curved ridge, the curvature along it is as large as the distance from it.
    curved = firm.all(-1) & (curvature[..., 0] > 30 * (abs(gradient) * scale**2 - grain).max(-1))
    weak = ~firm & (abs(slope) < 1e-6 * length) | level
    return step, full, curved, spent, (involved & weak[..., None, :]).any(-1)


def improves(value: Any, reached: Any, slope: Any, slope_reached: Any) -> Any:
    """Whether a step went uphill. Near the top, rounding hides the gain, but the slope along the step still falls."""
    flattened = (slope < 1e-4) & (abs(slope_reached) < slope / 2) & (reached > value - 1e-4)
    return (reached >= value - 4 * EPSILON * abs(value)) | flattened


def heading_of(travel: Any, step: Any) -> Any:
    """The sign of each coordinate that has come far and is still moving that way."""
    far = abs(travel) > abs(travel).max(-1, keepdims=True) / 4
    moving = far & (step * np.sign(travel) > abs(step).max(-1, keepdims=True) / 20)
    return np.sign(travel) * np.where(moving.any(-1, keepdims=True), moving, far)
