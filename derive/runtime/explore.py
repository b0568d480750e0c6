"""The careful search of one data set: climb from many starts, and judge where the climbs end."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from derive.errors import NoEstimate
from derive.runtime.newton import OTHER_STARTS, Box, Summit, climb
from derive.runtime.outcome import spell
from derive.runtime.runaway import impossible, listed, runaway, unidentified
from derive.runtime.starts import Axis, box_of
from derive.runtime.surface import Surface

TIED = 1e-7  # objectives that differ by less are level with each other
COLLAPSE = "the objective is unbounded only by collapsing onto data points; this is the best regular maximum"


@dataclass
class Top:
    """Where one climb ended. It is an estimate if `reached`, and the other flags are as in a `Summit`."""

    point: Any
    value: float
    frozen: Any
    covariance: Any
    reached: bool
    ridge: bool
    steep: bool
    heading: Any
    notes: list[str] = field(default_factory=list)


@dataclass
class Question:
    """What the search needs to know of a model.

    `closed` lists the ends that may be reached, as (parameter, −1 or 1), and `moving` those that depend on the data.
    The objective `collapses` if it has a density that can be infinite at a data point; `prior` is the part that cannot.
    The drivers are passed in, so that an export holds only those that its model needs. `starts` says where `ascend`
    climbs from, `ends` holds climbs at closed ends, and `refine` has the last word on the best `Top`. Without a proof
    of one mode, `unrivalled` vets the first maximum that is found, and `remark` adds notes.
    """

    names: tuple[str, ...]
    objective: str
    starts: Callable[..., Any]
    ascend: Callable[..., list[Top]]
    unrivalled: Callable[..., Any] | None = None
    remark: Callable[..., None] | None = None
    ends: Callable[..., list[Top]] | None = None
    closed: tuple[tuple[int, int], ...] = ()
    moving: tuple[tuple[int, int], ...] = ()
    collapses: bool = False
    prior: Callable[..., tuple] | None = None
    cornered: bool = False  # by kinks or whole numbers, so that plain Newton steps will not do
    refine: Callable[..., Top] | None = None


def end_of(axis: Box, side: int) -> Any:
    return axis.upper if side > 0 else axis.lower


def ascend(surface: Surface, box: Box, starts: Any, frozen: Any) -> list[Top]:
    """Climb a smooth objective."""
    return tops_of(climb(surface.slopes, starts, box, frozen, alike=True), frozen)


def tops_of(summit: Summit, frozen: Any) -> list[Top]:
    tops, frozen = [], np.broadcast_to(frozen, summit.point.shape)
    inverses = np.linalg.inv(np.where(summit.converged[:, None, None], -summit.hessian, np.eye(frozen.shape[-1])))
    units = np.where(frozen, np.nan, summit.unit)
    covariances = inverses * units[..., None] * units[..., None, :]
    for k, value in enumerate(summit.value):
        flags = (summit.converged[k], summit.ridge[k], summit.steep[k])
        tops.append(Top(summit.point[k], value, frozen[k], covariances[k], *flags, summit.heading[k]))
    return tops


def ladder(_surface: Surface, axes: list[Axis], _question: Question) -> Any:
    """Starts for a single hill: the centre, and points to either side."""
    box = box_of(axes)
    return np.where(box.lower == box.upper, box.lower, box.move(box.centre, np.array([0.0, *OTHER_STARTS])[:, None]))


def explore(surface: Surface, axes: list[Axis], question: Question, modes: Any = None) -> list[Top]:
    """The maximum, and after it the other distinct local maxima. With `modes`, it starts only from those."""
    box = box_of(axes)
    starts = question.starts(surface, axes, question) if modes is None else np.unique(modes, axis=0)
    tops = question.ascend(surface, box, starts, box.lower == box.upper)
    tops = [top for top in tops if top.value > -np.inf]
    if not tops:
        raise impossible(question.names)
    tops = rescaled(tops, surface, box, question)
    tops = question.ends(tops, surface, axes, question) if question.ends else tops
    best, *others = judged(tops, surface, axes, question)
    if question.refine:
        best = question.refine(best, surface, axes, question)
    for k, side in question.closed:
        if best.frozen[k] and abs(best.point[k] - end_of(axes[k], side)) <= 1e-9 * (
            axes[k].spread + abs(best.point[k])
        ):
            best.point[k] = end_of(axes[k], side)
    return [best, *others]


def rescaled(tops: list[Top], surface: Surface, box: Box, question: Question) -> list[Top]:
    """If the best climb failed after a scale grew greatly, the locations' units grow as much, and it goes on."""
    best, free = max(tops, key=lambda top: top.value), box.free > 0
    growth = np.exp(abs(np.log(box.chart(best.point)[0] / box.chart(box.centre)[0]))[~free].max(initial=0))
    if best.reached or not (free.any() and 1e3 < growth < 1e100):
        return tops
    (again,) = question.ascend(surface, replace(box, spread=box.spread * growth), best.point[None], best.frozen)
    return [again, *tops] if again.reached else tops


def judged(tops: list[Top], surface: Surface, axes: list[Axis], question: Question) -> list[Top]:
    """The distinct maxima, best first, unless a climb that found none went higher."""
    for top, noise in zip(tops, surface.noise(np.array([top.point for top in tops])), strict=True):
        if noise < np.inf:
            top.value -= 4 * noise
            # Where the terms nearly cancel, the curvature is far noisier than the value, and a slight one is rounding.
            variance = np.diagonal(top.covariance) / unit_at(top, axes) ** 2
            cancelling = noise > 1e-11 * (1 + abs(top.value))
            if top.reached and ((variance * noise > 1e-3) | (cancelling & (variance > 2.5))).any():
                top.reached, top.heading = False, np.sign(top.point - box_of(axes).centre)
            top.steep &= noise < 1e-5
    # The midpoint of a level top, which has a note, goes before its edges.
    tops = sorted(tops, key=lambda top: -top.value - TIED / 100 * bool(top.notes))
    maxima: list[Top] = []
    for top in tops:
        if top.reached and all(abs((top.point - other.point) / unit_at(other, axes)).max() > 1e-3 for other in maxima):
            maxima.append(top)
    floor = maxima[0].value if maxima else -np.inf
    if floor == np.inf:
        if any(top.value == np.inf and (top.heading != maxima[0].heading).any() for top in tops):
            raise NoEstimate(f"the {question.objective} is infinite at more than one end, so it has no mode")
        return maxima
    margin = TIED + 1e-12 * abs(floor) if maxima else 0.0
    rivals = [
        top
        for top in tops
        if not top.reached
        and (
            top.value > floor + (-margin if top.ridge else margin) or (top.steep and unit_at(top, axes).min() < 1e-250)
        )
    ]
    for top in sorted(rivals, key=lambda top: (top.steep, not top.ridge or top.value < rivals[0].value - TIED)):
        if not (maxima and top.steep and question.collapses) or by_prior(top, maxima[0], surface, question):
            if top.ridge and not has_faded(top, surface, box_of(axes)):
                raise unidentified([*compress(question.names, top.heading)], question.objective)
            heading = top.heading * np.sign(top.point - box_of(axes).centre) if top.ridge else top.heading
            raise runaway(question.names, question.objective, axes, top.point, heading, top.steep)
    if len(maxima) > 1 and not (maxima[0].notes or maxima[1].notes) and maxima[1].value > floor - margin / 100:
        maxima[:2] = sorted(maxima[:2], key=lambda top: tuple(-top.point))
        other = listed(
            [f"{name} = {spell(value)}" for name, value in zip(question.names, maxima[1].point, strict=True)]
        )
        maxima[0].notes.append(f"the {question.objective} is just as high at {other}")
    if rivals:
        maxima[0].notes.append(COLLAPSE)
    return maxima


def has_faded(ridge: Top, surface: Surface, box: Box) -> bool:
    """Whether a parameter no longer matters only because it has gone far, as a does in eᵃ."""
    is_far = (ridge.heading != 0) & (abs(ridge.point - box.centre) > 4 * box.spread)
    if not is_far.any() or np.count_nonzero(ridge.heading) > 1:
        return False
    home = np.where(is_far, box.centre, ridge.point)
    return bool(surface.slopes(home, np.ones(home.shape))[0] < ridge.value - TIED)


def unit_at(top: Top, axes: list[Axis]) -> Any:
    return np.where(top.frozen, [axis.spread for axis in axes], box_of(axes).chart(top.point)[0])


def by_prior(rival: Top, maximum: Top, surface: Surface, question: Question) -> bool:
    """Whether it is the prior, and no collapse of the likelihood, that makes the objective unbounded."""
    if question.prior is None:
        return False
    if rival.value > maximum.value:
        before, rise = maximum.point, rival.value - maximum.value - 1
    else:  # it was still rising where the floats ran out
        before, rise = np.where(abs(rival.point) < 1e-250, rival.point * 1e100, rival.point), 0.1
    (high,), (low,) = (question.prior(*surface.given, *point) for point in (rival.point, before))
    return bool(high - low > rise)
