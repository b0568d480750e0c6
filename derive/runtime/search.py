"""The numeric search: plain Newton steps where they plainly succeed, and a careful climb for the rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from derive.errors import DeriveError
from derive.runtime.explore import Question, explore
from derive.runtime.newton import FLAT_CURVATURE
from derive.runtime.outcome import Outcome
from derive.runtime.starts import Axis, box_of, pick, scattered, varied
from derive.runtime.surface import Surface, triangle_places

FEW_ROWS = 24  # up to here modes are common, and every start is climbed
SCOUTED_ROWS, SKETCHED_ROWS = 1 << 10, 1 << 15  # the subsamples that go before a pass over many rows
SEARCH_ONLY = "only a numeric search from many starts, and no proof, says that this is the highest maximum"


def search(outcome: Outcome, surface: Surface, question: Question, size: Any) -> tuple[list[Any], Callable[[], Any]]:
    """The maximiser of each data set of `size` rows, and a function that gives the inverse curvature there."""
    axes, modes = surface.axes(), None
    point = [axis.centre for axis in axes]
    settled, bends, units = np.False_, None, None
    if surface.count > 4 * SCOUTED_ROWS and not surface.batch:
        modes = scout(surface.subsample(SCOUTED_ROWS), axes, question, size)
        point = list(modes[0])
    if question.smooth and (modes is None or len(modes) == 1):
        if surface.count > 4 * SKETCHED_ROWS:
            rough, _, _, sound = sprint(surface.subsample(SKETCHED_ROWS), axes, point, size, 3e-3)
            point = rough if np.all(sound) else point
        point, bends, units, settled = sprint(surface, axes, point, size, 4e-7 if modes is None else 3e-5)
        if modes is None and not question.unimodal:
            settled = settled & unrivalled(surface, axes, point, question, size)
    if not question.unimodal:
        outcome.note(True, SEARCH_ONLY)
    if settled.all() if settled.ndim else settled:
        return point, lambda: covariance_of(bends, units, surface.batch)
    found = np.stack(np.broadcast_arrays(*point), -1)
    covariance = (
        covariance_of(bends, units, surface.batch) if settled.any() else np.full((*found.shape, len(axes)), np.nan)
    )
    for index in np.flatnonzero(~np.broadcast_to(settled, surface.batch)) if surface.batch else [()]:
        own = np.arange(surface.batch[0]) == index if surface.batch else True
        if index in outcome.refusals:
            continue
        part = surface.select(index) if surface.batch else surface
        try:
            top = explore(part, part.axes() if surface.batch else axes, question, modes)[0]
        except DeriveError as error:
            outcome.refuse(own, type(error), str(error))
            continue
        found[index], covariance[index] = top.point, top.covariance
        for note in top.notes:
            outcome.note(own, note)
    return list(np.moveaxis(found, -1, 0)), lambda: covariance


def scout(part: Surface, axes: list[Axis], question: Question, size: Any) -> Any:
    """The modes of a subsample, best first: all rows may rank them otherwise. With none, the centre."""
    centre = [axis.centre for axis in axes]
    if question.smooth:
        point, _, _, settled = sprint(part, axes, centre, size, 1e-2)
        if settled and (question.unimodal or unrivalled(part, axes, point, question, size)):
            return np.array([point])
    try:
        tops = explore(part, axes, replace(question, unimodal=False))
    except DeriveError:
        return np.array([centre])
    inside = [top.point for top in tops[:4] if all(map(Axis.holds, axes, top.point))]
    return np.array(inside if len(inside) == len(tops[:4]) else [*inside, centre, centre])


def sprint(surface: Surface, axes: list[Axis], point: list[Any], size: Any, tolerance: float) -> tuple[Any, ...]:
    """Newton's steps with no line search, on one number or one array for each parameter.

    Returns the point, the last curvatures with their units, and where it is certainly a maximum: where the last step
    was under `tolerance`, and so leaves an error of its square.
    """
    count = len(axes)
    for _ in range(16):
        charts = [axis.chart(value) for axis, value in zip(axes, point, strict=True)]
        units = [unit for unit, _, _ in charts]
        value, *slopes, terms = surface.at(point, units)
        gradient, bends = slopes[:count], slopes[count:]
        turns = [slope * (below - above) for slope, (_, below, above) in zip(gradient, charts, strict=True)]
        step, firm = eliminate(gradient, bends, turns)
        length = sum(part * part for part in step) ** 0.5
        gain = sum(part * slope for part, slope in zip(step, gradient, strict=True))
        settled = firm & (length < 3 * tolerance) & (gain < tolerance**2 * size) & (terms < 1e10) & (value > -np.inf)
        damping = pick(length > 2, 2 / length, 1.0)
        point = [
            axis.move(at, part * damping, chart)
            for axis, at, part, chart in zip(axes, point, step, charts, strict=True)
        ]
        ended = settled | (gain + value != gain + value)
        if ended.all() if ended.ndim else ended:
            break
    return point, bends, units, settled


def eliminate(gradient: list[Any], bends: list[Any], turns: list[Any]) -> tuple[list[Any], Any]:
    """Newton's step by Gaussian elimination, with each pivot made to curve down, and whether all clearly did."""
    count, entries = len(gradient), iter(bends)
    rows = [[next(entries) for _ in range(first, count)] + [gradient[first]] for first in range(count)]
    firm, diagonal = np.True_, [row[0] for row in rows]
    for place, row in enumerate(rows):
        pivot = row[0] + turns[place]
        firm = firm & (pivot < 1e-4 * diagonal[place]) & (pivot < -1e5 * FLAT_CURVATURE)
        row[0] = -abs(pivot)
        for offset in range(1, count - place):
            factor = row[offset] / row[0]
            rows[place + offset] = [
                old - factor * new for old, new in zip(rows[place + offset], row[offset:], strict=True)
            ]
    step: list[Any] = []
    for pivot, *others, slope in reversed(rows):
        step.insert(0, -(slope + sum(entry * part for entry, part in zip(others, step, strict=True))) / pivot)
    return step, firm


def unrivalled(surface: Surface, axes: list[Axis], point: list[Any], question: Question, size: Any) -> Any:
    """Whether points scattered over the whole range all lie below this maximum and slope up towards it."""
    if np.min(size) <= FEW_ROWS and (surface.samples or len(axes) > 1):
        return np.False_
    box, top = box_of(axes), np.stack(np.broadcast_arrays(*point), -1)
    others = np.concatenate([top[None], scattered(axes, question.starts(axes)), varied(top, question.landmarks(axes))])
    unit = box.chart(others)[0]
    value, gradient, _ = surface.slopes(others, unit)
    higher = value > value[0] + 1e-9 * abs(value[0])
    return ~(higher | (np.vecdot(gradient, (top - others) / unit) < -1e-9 * size)).any(0)


def covariance_of(bends: Any, units: Any, batch: tuple[int, ...]) -> Any:
    hessian = np.stack([np.broadcast_to(bend, batch) for bend in bends], -1)[..., triangle_places(len(units))]
    unit = np.stack([np.broadcast_to(part, batch) for part in units], -1)
    usable = np.linalg.det(hessian) != 0
    inverse = np.linalg.inv(np.where(usable[..., None, None], -hessian, np.nan))
    return inverse * unit[..., None] * unit[..., None, :]


def transformed(covariance: Any, *jacobian: Any) -> Any:
    """The covariance of linear functions of the parameters, whose matrix is given by rows."""
    entries = np.stack(np.broadcast_arrays(*jacobian), -1)
    matrix = entries.reshape(*entries.shape[:-1], *covariance.shape[-2:])
    return np.where(np.isnan(covariance), np.nan, matrix @ np.nan_to_num(covariance) @ matrix.mT)
