"""Maxima at a kink or on a constraint: round the corner off, and follow the maximum as it sharpens again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from derive.runtime.explore import Top, ascend, tops_of
from derive.runtime.newton import EPSILON, Box, Slopes, Summit, climb
from derive.runtime.surface import Surface

SOFTEST, SHARPEST = 1e-1, 1e-9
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
    for top in plain:
        top.steep |= is_cornered(top, surface, box, barrier)
    left = [k for k in range(len(starts)) if not plain or (not plain[k].reached and (plain[k].steep or plain[k].ridge))]
    followed = follow(surface, box, starts[left], frozen[left], barrier, strict) if left else []
    if plain and left:  # a climb may only have brushed a constraint on its way to a smooth maximum
        again = ascend(surface, box, np.array([top.point for top in followed]), frozen[left])
        followed = [new if new.reached and old.reached else old for new, old in zip(again, followed, strict=True)]
    tops = [followed[left.index(k)] if k in left else plain[k] for k in range(len(starts))]
    for top in tops:
        if top.reached and barrier and not surface.kinked and is_singular(top, surface, box, barrier):
            top.reached, top.steep = False, True
    return tops


def is_singular(top: Top, surface: Surface, box: Box, barrier: Callable) -> bool:
    """Whether a top is on a constraint at which the objective's own curvature is infinite: the brink of a collapse."""
    hessian = surface.slopes(top.point, box.chart(top.point)[0])[2]
    curvature = abs(hessian[~top.frozen][:, ~top.frozen]).max(initial=0.0)
    return bool(
        np.isnan(curvature) or (curvature > 1e7 * (1 + surface.count) and push(barrier, top, surface, box) > 1e7)
    )


def push(barrier: Callable, top: Top, surface: Surface, box: Box) -> float:
    """The barrier's slope, which is about 1 over the distance to the nearest constraint."""
    slope = replace(surface, objective=barrier).slopes(top.point, box.chart(top.point)[0])[1]
    return abs(slope[~top.frozen]).max(initial=0.0)


def softened(surface: Surface, box: Box, softness: float, barrier: Callable | None) -> Callable[[Any, Any], Slopes]:
    soft = replace(surface, widths=tuple(min(softness, 1e-2) * box.spread)[: len(surface.widths)])
    if barrier is None:
        return soft.slopes
    walls = replace(soft, objective=barrier)
    return lambda *at: tuple(a + softness * b for a, b in zip(soft.slopes(*at), walls.slopes(*at), strict=True))


def follow(
    surface: Surface, box: Box, starts: Any, frozen: Any, barrier: Callable | None, strict: Callable | None
) -> list[Top]:
    """The maximum moves in proportion to the softness, which foretells each next one and, at last, the limit."""
    softness, sharpest = SOFTEST, max(SHARPEST, 100 * EPSILON * (abs(box.centre) / box.spread).max())
    tops: dict[Any, Top] = {}
    alive, middle, here, ahead, last = np.arange(len(starts)), starts.copy(), starts, starts, None
    while len(alive):
        evaluate = softened(surface, box, softness, barrier)
        foretold, unmoved = evaluate(np.array([ahead, here]), np.ones((2, *here.shape)))[0]
        start = np.where(((foretold >= unmoved) & inside(box, ahead))[:, None], ahead, here)
        summit = climb(evaluate, start, box, frozen[alive], min(softness, 1e-6), alike=True)
        middle[alive] = np.where(summit.converged[:, None], summit.point, middle[alive])
        for k, top in zip(alive, tops_of(summit, frozen[alive]), strict=True):
            tops[k], top.steep = top, not top.reached and (top.steep or is_cornered(top, surface, box, barrier))
        kept = np.array([not tops[k].steep and tops[k].value > -np.inf for k in alive])
        if last is not None and softness < 2 * sharpest:
            for own in np.flatnonzero(kept):
                stages = rows_of(summit, own), rows_of(last, own)
                finish(tops[alive[own]], *stages, middle[alive[own]], surface, box, strict)
            break
        ahead = (summit.point + (summit.point - (last or summit).point) / 10)[kept]
        alive, last, here, softness = alive[kept], rows_of(summit, kept), summit.point[kept], softness / 10
    for top, value in zip(
        tops.values(), height(surface, box, np.array([top.point for top in tops.values()])), strict=True
    ):
        top.value = top.value if top.steep and abs(value) == np.inf else value  # it may have ended on a pole
    return list(tops.values())


def rows_of(summit: Summit, rows: Any) -> Summit:
    return Summit(*(part[rows] for part in vars(summit).values()))


def finish(
    top: Top, sharp: Summit, softer: Summit, middle: Any, surface: Surface, box: Box, strict: Callable | None
) -> None:
    """Judge a climb by its last two stages."""
    if sharp.value > softer.value + 1e-2 + 1e-4 * abs(top.value):
        top.reached, top.steep = False, True  # it rises with each sharpening
        return
    if (fleeing := sharp.unit < softer.unit / 2).any():  # only the softness keeps these from an end
        top.reached, top.heading = False, np.sign(sharp.point - softer.point) * fleeing
        return
    stiff = abs(sharp.hessian.diagonal()) > 3 * abs(softer.hessian.diagonal())
    pressed = strict is not None and presses(strict, surface, top.point, softer.point)
    sharpen(top, softer.point, stiff, surface, box)
    if top.reached:
        smooth = ~(stiff | top.frozen | on_kink(top.point, sharp.unit, surface, box))
        top.covariance = partial_inverse(sharp.hessian, sharp.unit, smooth)
    level_out(top, sharp.hessian, sharp.unit, middle, surface, box)
    top.reached &= not pressed


def is_cornered(top: Top, surface: Surface, box: Box, barrier: Callable | None) -> bool:
    """Whether a climb failed right beside a constraint, where it cannot tell how high the objective goes."""
    return not top.reached and barrier is not None and bool(push(barrier, top, surface, box) > 1e6)


def inside(box: Box, point: Any) -> Any:
    return ((box.lower <= point) & (point <= box.upper)).all(-1)


def height(surface: Surface, box: Box, points: Any) -> Any:
    value = surface.slopes(points, np.ones(points.shape))[0]
    return np.where(inside(box, points) & (value == value), value, -np.inf)


def presses(strict: Callable, surface: Surface, point: Any, softer: Any) -> bool:
    """Whether the slack of a strict constraint shrinks with the softness."""
    slack = replace(surface, objective=strict).slopes(np.array([point, softer]), np.ones((2, len(point))))[0]
    return not slack[0] > slack[1] - 1


def sharpen(top: Top, softer: Any, stiff: Any, surface: Surface, box: Box) -> None:
    """Take a climb to the limit of no softness. A `stiff` parameter is at a corner, where it has no curvature."""
    move = top.point - softer
    late = surface.kinked & (abs(move) > 1e-7 * box.spread)  # as where one side of a kink is level
    limit = top.point + move * np.where(late, crest(surface, top.point, move * late) if late.any() else 0, 1 / 9)
    limit = np.where((stiff | late) & (abs(limit) < 1e-11 * box.spread), 0.0, limit)
    choices = np.array([limit, limit + (top.point - limit) / 1000, top.point])
    heights = height(surface, box, choices)
    best = np.argmax(heights >= heights.max() - 10 * rounding(heights.max()))
    top.point, top.value = choices[best], heights[best]


def crest(surface: Surface, point: Any, move: Any) -> float:
    """After how many such moves, up to 4, the sharp objective stops rising."""
    steps = np.linspace(0, 4, 17)
    for _ in range(10):
        points = point + steps[:, None] * move
        rises = surface.slopes(points, np.ones(points.shape))[1] @ move > 0
        first = max(int(np.argmin(rises)), 1)
        steps = np.linspace(steps[first - 1], steps[first], 17)
    return steps[0]


def on_kink(point: Any, unit: Any, surface: Surface, box: Box) -> Any:
    """The parameters whose curvature at the point depends on the softness."""
    sharp, soft = (softened(surface, box, softness, None)(point, unit)[2].diagonal() for softness in (1e-6, 1e-5))
    return abs(sharp - soft) > 0.1 * abs(sharp)


def partial_inverse(hessian: Any, unit: Any, smooth: Any) -> Any:
    """The covariance of the smooth parameters, with the others held."""
    covariance, block = np.full(hessian.shape, np.nan), np.ix_(smooth, smooth)
    covariance[block] = np.linalg.inv(-hessian[block]) * np.outer(unit, unit)[block]
    return covariance


def level_out(top: Top, hessian: Any, unit: Any, middle: Any, surface: Surface, box: Box) -> None:
    """Move to the midpoint of each level stretch through a top, starting from the `middle` that softness gave it."""
    curvatures, directions = np.linalg.eigh(-hessian)
    level = directions.T[curvatures < 1e-5 + 1e-14 * curvatures.max()]
    centred = top.point + (middle - top.point) / unit @ level.T @ level * unit
    if height(surface, box, centred[None])[0] >= top.value - rounding(top.value):
        top.point = centred
    for direction in level:
        back, forth = (extent(surface, box, top, side * direction * unit) for side in (-1, 1))
        if np.isinf(back + forth):
            top.reached, top.ridge = False, np.isinf(back) and np.isinf(forth)
            top.heading = np.sign(direction if back < forth else -direction) * (abs(direction) > 1e-3)
            return
        # A smooth top is level too, to within rounding, but does not fall away as sharply beyond.
        beyond = top.point + np.array([[-2 * back - forth], [2 * forth + back]]) * direction * unit
        if back + forth > 1e-6 and height(surface, box, beyond).max() < top.value - 1e3 * rounding(top.value):
            top.point = top.point + direction * unit * (forth - back) / 2
            top.reached, top.ridge, top.notes = True, False, [MIDPOINT]
            top.covariance[:] = np.nan


def rounding(value: float) -> float:
    return 1e-13 * (1 + abs(value))


def extent(surface: Surface, box: Box, top: Top, direction: Any) -> float:
    """How far along a direction the objective keeps its value."""
    steps = np.concatenate([[0.0], 4.0 ** np.arange(-12, 6)])
    for _ in range(11):
        level = abs(height(surface, box, top.point + steps[:, None] * direction) - top.value) <= rounding(top.value)
        if level.all() and steps[-1] > 1000:
            return np.inf
        first = max(int(np.argmin(level)), 1)
        steps = np.linspace(steps[first - 1], steps[first], 17)
    return steps[0]
