"""Maxima at a closed end of a parameter's range."""

from typing import Any

import numpy as np

from derive.runtime.explore import Question, Top, end_of
from derive.runtime.starts import Axis, box_of, varied
from derive.runtime.surface import Surface

NEAR_END = 1e-13  # of the way back to the centre


def finite_ends(axes: list[Axis]) -> list[tuple[int, int]]:
    return [(k, side) for k, axis in enumerate(axes) for side in (-1, 1) if np.isfinite(end_of(axis, side)).all()]


def beside_end(axis: Axis, side: int, value: Any) -> Any:
    """Much nearer to an end than the value is, but not on it, where the objective may be 0·log 0."""
    end = end_of(axis, side)
    return (
        end
        - side * np.maximum(abs(value - end) * NEAR_END, 1e-100 * abs(axis.centre - end))
        - side * 2 * np.spacing(abs(end))
    )


def with_ends(tops: list[Top], surface: Surface, axes: list[Axis], question: Question) -> list[Top]:
    """Hold each climb that ran into a closed end there, and climb again in the other parameters."""
    held, rest = [], []
    for top in tops:
        point, frozen = top.point.copy(), top.frozen.copy()
        for k, side in question.closed:
            end = end_of(axes[k], side)
            if not (top.reached or frozen[k]) and abs(point[k] - end) < 1e-4 * abs(axes[k].centre - end):
                point[k], frozen[k] = beside_end(axes[k], side, point[k]), True
        if (frozen == top.frozen).all():
            rest.append(top)
        else:
            held.append((point, frozen, top))
    if not held:
        return tops
    points, frozen, sources = zip(*held, strict=True)
    again = question.ascend(surface, box_of(axes), np.array(points), np.array(frozen))
    ends = [at_end(new, old, surface, axes, question) for new, old in zip(again, sources, strict=True)]
    rest += [top for top, old in zip(ends, sources, strict=True) if top is old]
    return rest + with_ends([top for top in ends if all(top is not old for old in sources)], surface, axes, question)


def at_end(top: Top, before: Top, surface: Surface, axes: list[Axis], question: Question) -> Top:
    """A climb that was held at an end, unless the objective falls towards it. There it may also be infinite."""
    unit = box_of(axes).chart(top.point)[0]
    exact = varied(top.point, [(k, end_of(axes[k], side)) for k, side in question.closed])
    values, (gradient, *_), _ = surface.slopes(np.array([top.point, *exact]), np.tile(unit, (1 + len(exact), 1)))
    for (k, side), value in zip(question.closed, values[1:], strict=True):
        if top.frozen[k] and abs(top.point[k] - end_of(axes[k], side)) <= 2 * unit[k]:
            rise = side * gradient[k]
            # Another parameter may make up for any distance from the end, and yet not for the end itself.
            is_barred = value == -np.inf and rise <= 1e-3 and (k, side) not in question.moving
            if rise < -1e-6 or is_barred or not top.value > -np.inf:
                return before
            if rise > 1e-3:
                infinite = (k, side) not in question.moving
                top.value, top.steep = (np.inf if infinite else top.value), True
                top.reached, top.heading[k] = top.reached and infinite, side
            elif np.isnan(value) and question.collapses and (k, side) in question.moving:
                top.reached, top.heading[k] = False, side  # a limit of collapses
    return top
