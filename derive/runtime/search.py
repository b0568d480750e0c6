"""The numeric search: plain Newton steps where they plainly succeed, and a careful climb for the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.errors import DeriveError
from derive.runtime.explore import Question, explore
from derive.runtime.observations import anywhere
from derive.runtime.outcome import Outcome
from derive.runtime.starts import Axis, box_of, pick
from derive.runtime.surface import SCOUTED_ROWS, SKETCHED_ROWS, Surface


def search(outcome: Outcome, surface: Surface, question: Question, size: Any) -> tuple[list[Any], Callable[[], Any]]:
    """The maximiser of each data set of `size` rows, and a function that gives the inverse curvature there."""
    axes, count, settled = surface.axes(), surface.count, np.False_
    is_long = count > 4 * SCOUTED_ROWS and not surface.batch
    modes = scout(surface.subsample(SCOUTED_ROWS), axes, question, size) if is_long else None
    point = [axis.centre for axis in axes] if modes is None else list(modes[0])
    if not question.cornered and (modes is None or len(modes) == 1):
        if is_long and count > 4 * SKETCHED_ROWS:
            rough, sound = sprint(surface.subsample(SKETCHED_ROWS), axes, point, size, 2e-2)
            point = rough if sound else point
        point, settled = sprint(surface, axes, point, size, 1e-4 if is_long else 1e-5)
        if question.unrivalled and not is_long:
            settled = settled & question.unrivalled(surface, axes, point, question, size)
    if question.remark:
        question.remark(outcome, None if is_long or surface.batch else surface, axes, question)
    if settled.all() if surface.batch else settled:
        return point, lambda: covariance_at(surface, axes, point, settled)
    found = np.stack(np.broadcast_arrays(*point, settled)[:-1], -1)
    covariance = covariance_at(surface, axes, point, settled)
    for index in np.flatnonzero(~np.broadcast_to(settled, surface.batch)).tolist() if surface.batch else [()]:
        if index not in outcome.refusals:
            settle(outcome, surface, question, modes, index, found, covariance)
    return list(np.moveaxis(found, -1, 0)), lambda: covariance


def settle(
    outcome: Outcome, surface: Surface, question: Question, modes: Any, index: Any, found: Any, covariance: Any
) -> None:
    """Explore one data set, and fill in its point and covariance or refuse it."""
    part, own = (surface.select(index), np.arange(len(found)) == index) if surface.batch else (surface, True)
    try:
        top = explore(part, part.axes(), question, modes)[0]
    except DeriveError as error:
        refusal = type(error), str(error)
    else:
        found[index], covariance[index] = top.point, top.covariance
        for note in top.notes:
            if surface.batch or all(note != said or not where for where, said, _ in outcome.notes):
                outcome.note(own, note)
        return
    outcome.refuse(own, *refusal)


def scout(part: Surface, axes: list[Axis], question: Question, size: Any) -> Any:
    """The modes of a subsample, best first: all rows may rank them otherwise. With none, the centre."""
    centre = [axis.centre for axis in axes]
    if not question.cornered:
        point, settled = sprint(part, axes, centre, size, 1e-2)
        if settled and (not question.unrivalled or question.unrivalled(part, axes, point, question, size)):
            return np.array([point])
    try:
        tops = explore(part, axes, question)[:4]
    except DeriveError:
        return np.array([centre])
    # On all the rows a maximum may leave an end, or enter one.
    return np.array([top.point if all(map(Axis.holds, axes, top.point)) else centre for top in tops])


def sprint(surface: Surface, axes: list[Axis], point: list[Any], size: Any, tolerance: float) -> tuple[list[Any], Any]:
    """Newton's steps with no line search, on one number or one array for each parameter.

    Also says where the end is certainly a maximum: the last step was under `tolerance`, and leaves about its square.
    """
    point, places, least_gain = [*point], range(len(axes)), tolerance**2 * size
    for _ in range(16):
        charts = [*map(Axis.chart, axes, point)]
        value, *slopes, terms = surface.at(point, [chart[0] for chart in charts])
        step, firm = eliminate(slopes, charts)
        length = gain = 0.0
        for k in places:
            length, gain = length + abs(step[k]), gain + step[k] * slopes[k]
        damping = pick(length > 2, 2 / length, 1.0)
        for k in places:
            point[k] = axes[k].move(point[k], step[k] * damping, charts[k])
        if not anywhere(((length >= tolerance) | (gain >= least_gain)) & (value > -np.inf)):
            break
    return point, firm & (length < tolerance) & (gain < least_gain) & (terms < 1e10) & (value > -np.inf)


def eliminate(slopes: list[Any], charts: list[tuple[Any, Any, Any]]) -> tuple[list[Any], Any]:
    """Newton's step by Gaussian elimination, with each pivot made to curve down, and whether all clearly did."""
    count = start = len(charts)
    rows: list[list[Any]] = []
    firm = np.True_
    for k, (_, below, above) in enumerate(charts):
        row = [*slopes[start : start + count - k], slopes[k]]
        diagonal, start = row[0], start + count - k
        row[0] = diagonal + slopes[k] * (below - above)
        for earlier, other in enumerate(rows):
            factor = other[k - earlier] / other[0]
            row = [entry - factor * other[k - earlier + place] for place, entry in enumerate(row)]
        firm = firm & (row[0] < 1e-3 * diagonal) & (row[0] < -1e-4)
        row[0] = -abs(row[0])
        rows.append(row)
    step: list[Any] = []
    for pivot, *others, slope in reversed(rows):
        for place, entry in enumerate(others):
            slope = slope + entry * step[place]
        step.insert(0, -slope / pivot)
    return step, firm


@np.errstate(all="ignore")
def covariance_at(surface: Surface, axes: list[Axis], point: list[Any], settled: Any) -> Any:
    """The inverse curvature where a sprint has settled, and NaN elsewhere."""
    if not settled.any():
        return np.full((*surface.batch, len(axes), len(axes)), np.nan)
    top = np.stack(np.broadcast_arrays(*point), -1)
    unit = box_of(axes).chart(top)[0]
    curvature = np.where(settled[..., None, None], -surface.slopes(top, unit)[2], np.nan)
    return np.linalg.inv(curvature) * unit[..., None] * unit[..., None, :]


def transformed(covariance: Any, *jacobian: Any) -> Any:
    """The covariance of linear functions of the parameters, whose matrix is given by rows."""
    entries = np.stack(np.broadcast_arrays(*jacobian), -1)
    matrix = entries.reshape(*entries.shape[:-1], *covariance.shape[-2:])
    return np.where(np.isnan(covariance), np.nan, matrix @ np.nan_to_num(covariance) @ matrix.mT)
