"""Numbers and vectors laid end to end, as the one point that Newton's method moves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.runtime.inputs import Array
from derive.runtime.newton import Box, Slopes, Summit, climb


@dataclass
class Unknown:
    """A parameter and its range. `count` is its number of entries, or None for a lone number."""

    name: str
    count: int | None = None
    lower: Any = -np.inf
    upper: Any = np.inf
    closed: tuple[bool, bool] = (False, False)


class Unknowns:
    def __init__(self, *members: Unknown) -> None:
        self.members = members
        stops = np.cumsum([member.count or 1 for member in members])
        self.places = {m.name: np.arange(stop - (m.count or 1), stop) for m, stop in zip(members, stops, strict=True)}
        self.lower, self.upper = (self.pack({m.name: getattr(m, end) for m in members}) for end in ("lower", "upper"))
        self.closed = np.repeat([member.closed for member in members], np.diff(stops, prepend=0), 0).T
        self.names = [m.name + f"[{k + 1}]" * bool(m.count) for m in members for k in range(m.count or 1)]

    def pack(self, values: Mapping[str, Any]) -> Array:
        parts = [np.asarray(values[m.name], float)[(...,) if m.count else (..., None)] for m in self.members]
        point = np.empty((*np.broadcast_shapes(*(part.shape[:-1] for part in parts)), self.size))
        for place, part in zip(self.places.values(), parts, strict=True):
            point[..., place] = part
        return point

    def unpack(self, point: Array) -> dict[str, Any]:
        return {
            m.name: point[..., self.places[m.name] if m.count else self.places[m.name][0]][()] for m in self.members
        }

    def places_of(self, names: Iterable[str]) -> Array:
        return np.array([place for name in names for place in self.places[name]], int)

    @property
    def size(self) -> int:
        return sum(map(len, self.places.values()))

    def inward(self, point: Array, margin: float = 1e-100) -> Array:
        """Off the closed ends, where a logarithm would be infinite, by `margin` or else by the least that shows."""
        lower = np.maximum(self.lower + margin * _magnitude(self.lower), np.nextafter(self.lower, np.inf))
        upper = np.minimum(self.upper - margin * _magnitude(self.upper), np.nextafter(self.upper, -np.inf))
        return np.clip(point, np.where(self.closed[0], lower, -np.inf), np.where(self.closed[1], upper, np.inf))

    def snapped(self, point: Array, margin: float = 1e-15) -> Array:
        """Onto the closed ends that are within `margin`."""
        for end, closed in zip((self.lower, self.upper), self.closed, strict=True):
            point = np.where(closed & (abs(point - end) <= margin * _magnitude(end)), end, point)
        return point

    def at_end(self, point: Array, margin: float = 1e-15) -> Array:
        point = self.snapped(point, margin)
        return (point == self.lower) | (point == self.upper)

    def ascend(
        self, evaluate: Callable[[Any, Any], Slopes], start: Array, spread: Any, frozen: Any = False, **options: Any
    ) -> Summit:
        """Climb from each start. A coordinate that runs into a closed end stays there while the rest climb on."""
        box = Box(self.lower, self.upper, spread, start)
        frozen = frozen | self.at_end(start)
        while True:
            summit = climb(evaluate, self.inward(start), box, frozen, **options)
            stopped = self.at_end(summit.point, 1e-7) & ~frozen & ~summit.converged[..., None]
            if not stopped.any():
                return summit
            start, frozen = np.where(stopped, self.snapped(summit.point, 1e-7), summit.point), frozen | stopped

    def failure(self, heading: Array, ridge: bool) -> str:
        """Why a climb found no maximum, in the model's terms."""
        moving = np.flatnonzero(heading)
        if ridge or not len(moving):
            names = ", ".join(self.names[place] for place in moving) or "the parameters"
            return f"the data do not identify {names}: other values fit them just as well"
        ends = np.where(heading > 0, self.upper, self.lower)
        course = " and ".join(f"{self.names[place]} → {ends[place]:g}".replace("inf", "∞") for place in moving)
        return f"the objective keeps rising as {course}"


def _magnitude(end: Array) -> Array:
    return np.where((end == 0) | np.isinf(end), 1.0, abs(end))


def inverse_curvature(hessian: Array, unit: Array, frozen: Array) -> Array:
    """The covariance of the coordinates that are not `frozen`, from a Hessian per `unit`."""
    apart = frozen[..., None] | frozen[..., None, :]
    covariance = np.linalg.inv(np.where(apart, np.eye(frozen.shape[-1]), -hessian))
    return np.where(apart, np.nan, covariance * unit[..., None] * unit[..., None, :])
