"""The look around for other modes, where nothing proves that there is only one."""

from typing import Any

import numpy as np

from derive.runtime.ends import beside_end, finite_ends
from derive.runtime.explore import COLLAPSE, Question
from derive.runtime.outcome import Outcome
from derive.runtime.starts import Axis, box_of, scattered, varied
from derive.runtime.surface import Surface

FEW_ROWS = 24  # up to here modes are common, and every start is climbed
SEARCH_ONLY = "only a numeric search from many starts, and no proof, says that this is the highest maximum"


def start_count(axes: list[Axis]) -> int:
    """A lone location may have a mode at any row."""
    alone = len(axes) == 1 and axes[0].marks is not None
    return max(32, 5 * axes[0].marks.shape[-1] // 4) if alone else 16 * min(len(axes), 6)


def landmarks(axes: list[Axis], question: Question) -> list[tuple[int, Any]]:
    """The prior's hints, and a place just inside each end that is closed or where a prior may be infinite."""
    hints = [(k, np.where(axis.holds(hint), hint, axis.centre)) for k, axis in enumerate(axes) for hint in axis.hints]
    ends = finite_ends(axes) if question.prior else question.closed
    return [*hints, *((k, beside_end(axes[k], side, axes[k].centre)) for k, side in ends)]


def chosen_starts(surface: Surface, axes: list[Axis], question: Question) -> Any:
    """The centre, the landmarks, and the highest of the scattered points. If none is feasible, look much further."""
    box = box_of(axes)
    fixed = np.concatenate([box.centre[None], varied(box.centre, landmarks(axes, question))])
    for count, reach in ((start_count(axes), 1), (512, 1), (512, 4), (512, 50)):
        points = np.where(box.lower == box.upper, box.lower, scattered(axes, count, reach))
        points = np.concatenate([fixed, points])
        unit = box.chart(points)[0]
        value, gradient, _ = surface.slopes(points, unit)
        usable = np.isfinite(value + gradient.sum(-1, where=box.lower < box.upper))
        if usable.any():
            break
    ranked = [k for k in np.argsort(-value, kind="stable") if usable[k]]
    peaks: list[int] = []
    others: list[int] = []
    for k in ranked:
        # A point that slopes up towards a higher start is likely to be on the same hill.
        apart = (np.vecdot(gradient[k], (points[peaks] - points[k]) / unit[k]) < 0).all()
        (peaks if apart else others).append(k)
    kept = len(axes) * (10 if surface.count < 100 else 3) if question.unrivalled else 2
    return points[sorted({*range(len(fixed)), *(peaks[: 2 * kept] + others)[: max(kept, len(peaks[: 2 * kept]))]})]


def unrivalled(surface: Surface, axes: list[Axis], point: list[Any], question: Question, size: Any) -> Any:
    """Whether points scattered over the whole range all lie below this maximum, and the high ones slope towards it."""
    if np.min(size) <= FEW_ROWS and (surface.samples or len(axes) > 1):
        return np.False_
    top = np.stack(np.broadcast_arrays(*point), -1)
    marked = varied(top, landmarks(axes, question))
    others = np.concatenate([top[None], marked, scattered(axes, start_count(axes))])
    unit = box_of(axes).chart(others)[0]
    value, gradient, _ = surface.slopes(others, unit)
    away = np.vecdot(gradient, (top - others) / unit) < -1e-9 * size
    rivals = value > value[0] + np.where(away, -5 - size / 3, 1e-9 * abs(value[0]))
    return ~(rivals.any(0) | away[: 1 + len(marked)].any(0))


def remark(outcome: Outcome, surface: Surface | None, axes: list[Axis], question: Question) -> None:
    """Say that only a search stands behind the result, and, given a small surface, whether it can collapse."""
    outcome.note(True, SEARCH_ONLY)
    if surface and question.collapses and len(axes) > 1:
        outcome.note(can_collapse(surface, axes), COLLAPSE)


def can_collapse(surface: Surface, axes: list[Axis]) -> bool:
    """Whether the objective still rises steeply right beside an end, for some values of the other parameters."""
    ends = finite_ends(axes)
    points = np.repeat(scattered(axes, 16, reach=3)[None], len(ends), 0)
    for own, (k, side) in zip(points, ends, strict=True):
        own[:, k] = beside_end(axes[k], side, beside_end(axes[k], side, axes[k].centre))
    value, gradient, _ = surface.slopes(points, box_of(axes).chart(points)[0])
    return any((side * gradient[own, :, k] > 1e-3)[np.isfinite(value[own])].any() for own, (k, side) in enumerate(ends))
