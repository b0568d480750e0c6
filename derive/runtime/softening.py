"""Maxima at a kink or on a constraint: round the corner off, and follow the maximum as it sharpens again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from derive.runtime.explore import Top, ascend, tops_of
from derive.runtime.newton import EPSILON, Box, Slopes, climb
from derive.runtime.surface import Surface

SOFTEST, SHARPEST = 1e-2, 1e-9
MIDPOINT = "a whole interval of values is equally good; this is its midpoint"


def ascend_corners(
    surface: Surface,
    box: Box,
    starts: Any,
    frozen: Any,
    barrier: Callable | None = None,
    strict: Callable | None = None,
) -> list[Top]:
    """Climb an objective that has kinks or constraints.

    `barrier` sums the logarithms of the constraints' slacks, and `strict` of those that may not reach 0.
    """
    frozen = np.broadcast_to(frozen, starts.shape)
    plain = [] if surface.widths else ascend(surface, box, starts, frozen)
    left = [k for k in range(len(starts)) if not plain or (plain[k].steep and not plain[k].reached)]
    followed = iter(follow(surface, box, starts[left], frozen[left], barrier, strict) if left else ())
    return [next(followed) if k in left else plain[k] for k in range(len(starts))]


def softened(surface: Surface, box: Box, softness: float, barrier: Callable | None) -> Callable[[Any, Any], Slopes]:
    soft = replace(surface, widths=tuple(softness * box.spread)[: len(surface.widths)])
    if barrier is None:
        return soft.slopes
    walls = replace(soft, objective=barrier)
    return lambda *at: tuple(a + softness * b for a, b in zip(soft.slopes(*at), walls.slopes(*at), strict=True))


def follow(
    surface: Surface, box: Box, starts: Any, frozen: Any, barrier: Callable | None, strict: Callable | None
) -> list[Top]:
    """The maximum moves in proportion to the softness, which foretells each next one and, at last, the limit."""
    softness = SOFTEST
    last = summit = climb(softened(surface, box, softness, barrier), starts, box, frozen)
    sharpest = max(SHARPEST, 100 * EPSILON * (abs(box.centre) / box.spread).max())
    lost = ~summit.converged & summit.steep
    while softness > 2 * sharpest and not lost.all():
        softness /= 10
        evaluate = softened(surface, box, softness, barrier)
        ahead = summit.point + (summit.point - last.point) / 10
        unit = box.chart(summit.point)[0]
        better = (evaluate(ahead, unit)[0] >= evaluate(summit.point, unit)[0]) & inside(box, ahead).all(-1)
        last, summit = (
            summit,
            climb(evaluate, np.where(better[:, None], ahead, summit.point), box, frozen | lost[:, None]),
        )
        for name in ("converged", "steep", "heading"):
            getattr(summit, name)[lost] = getattr(last, name)[lost]
        summit.heading = np.where(summit.converged[:, None] | (last.heading == 0), summit.heading, last.heading)
        summit.ridge &= last.ridge | last.converged
        lost = ~summit.converged & summit.steep
    stiff = abs(summit.hessian.diagonal(0, 1, 2)) > 3 * abs(last.hessian.diagonal(0, 1, 2))
    tops = tops_of(summit, frozen)
    for k, top in enumerate(tops):
        if not top.steep or top.reached:
            sharpen(top, last.point[k], summit.hessian[k], summit.unit[k], stiff[k], surface, box)
        if top.reached and strict and presses(strict, surface, top.point, last.point[k]):
            top.reached, top.steep, top.heading = False, False, np.sign(summit.point[k] - last.point[k])
    return tops


def inside(box: Box, point: Any) -> Any:
    return (box.lower <= point) & (point <= box.upper)


def presses(strict: Callable, surface: Surface, point: Any, softer: Any) -> bool:
    """Whether the slack of a strict constraint shrinks with the softness."""
    slack = replace(surface, objective=strict).slopes(np.array([point, softer]), np.ones((2, len(point))))[0]
    return not slack[0] > slack[1] - 1


def sharpen(top: Top, softer: Any, hessian: Any, unit: Any, stiff: Any, surface: Surface, box: Box) -> None:
    """Take a climb to the limit of no softness, and to the middle of any level stretch through it."""

    def height(points: Any) -> Any:
        value = surface.slopes(points, np.ones(points.shape))[0]
        return np.where(inside(box, points).all(-1) & (value == value), value, -np.inf)

    limit = top.point + (top.point - softer) / 9
    limit = np.where(stiff & (abs(limit) < 1e-11 * box.spread), 0.0, limit)
    choices = np.array([limit, limit + (top.point - limit) / 1000, top.point])
    heights = height(choices)
    best = np.argmax(heights >= heights.max() - 1e-12 * (1 + abs(heights.max())))
    top.point, top.value = choices[best], heights[best]
    smooth = ~(stiff | top.frozen)
    top.covariance = np.full(hessian.shape, np.nan)
    if top.reached:
        top.covariance[np.ix_(smooth, smooth)] = (
            np.linalg.inv(-hessian[smooth][:, smooth]) * np.outer(unit, unit)[smooth][:, smooth]
        )
    curvatures, directions = np.linalg.eigh(-hessian)
    level = directions.T[curvatures < 1e-5 + 1e-14 * curvatures.max()] * unit
    for direction in level:
        ends = np.array([extent(height, top.point, side * direction, top.value) for side in (-1, 1)])
        if not np.isfinite(ends).all():
            top.reached, top.ridge = False, np.isinf(ends).all()
            top.heading = np.sign(direction * np.sign(ends[1] - ends[0]) if not top.ridge else 1) * (
                abs(direction / unit) > 1e-3
            )
            return
        if (
            ends.sum() > 1e-6
            and top.value - height(top.point + 1.01 * ends[1] * direction[None] + 1e-6 * direction)[0] > 1e-10
        ):
            top.point = top.point + direction * (ends[1] - ends[0]) / 2
            top.reached, top.ridge, top.notes = True, False, [MIDPOINT]
            top.covariance[:] = np.nan


def extent(height: Callable[[Any], Any], point: Any, direction: Any, value: float) -> float:
    """How far along a direction the objective keeps its value."""
    steps = np.concatenate([[0.0], 4.0 ** np.arange(-12, 6)])
    for _ in range(11):
        level = height(point + steps[:, None] * direction) >= value - 1e-13 * (1 + abs(value))
        if level.all():
            return np.inf if steps[0] == 0 else steps[-1]
        first = max(np.argmin(level), 1)
        steps = np.linspace(steps[first - 1], steps[first], 17)
    return steps[0]
