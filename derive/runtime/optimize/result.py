"""What a search is told, and where it ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from derive.runtime.data.inputs import Array


@dataclass
class SearchOptions:
    """What the derivation found out about an objective, which messages call its `title`.

    Coordinates go by their places among the `names`. `closed` lists the ends that may be reached, as (place, −1 or 1),
    and `moving` those of them that depend on the data. The objective `collapses` if it has a density that can be
    infinite at a data point. It `has_pieces` if its formula changes from place to place, so that its top may be level.
    It `has_bumps` if its density is a sum of parts that move, or a wave, so that a mode may be narrow. It `is_bounded`
    if it is a probability.
    """

    names: Sequence[str]
    title: str
    unimodal: bool = False
    collapses: bool = False
    is_bounded: bool = False
    has_pieces: bool = False
    has_bumps: bool = False
    closed: tuple[tuple[int, int], ...] = ()
    moving: tuple[tuple[int, int], ...] = ()
    whole: tuple[int, ...] = ()  # take whole numbers
    listed: Mapping[int, Sequence[Any]] | None = None  # take one of a few values
    frozen: tuple[int, ...] = ()  # stay where they start
    assumption: str = ""  # of a range that nobody typed, which a refusal must own up to


class Status(Enum):
    MAXIMUM = auto()
    NOT_IDENTIFIED = auto()  # some coordinates can change together at no cost
    UNATTAINED = auto()  # the objective rises towards a limit
    UNBOUNDED = auto()  # it was still rising steeply
    STALLED = auto()  # it stopped, and nothing shows why


@dataclass(slots=True)
class SearchResult:
    """Where a climb ended. Unless that is a maximum, `direction` has the sign of each coordinate that runs off or is
    not identified, and 0 for the rest.

    The `hessian` is per `unit`, and is None if it has not been worked out. A `frozen` coordinate took no steps, and one
    `at_kink` rests at a kink or a constraint. Neither has a standard error. The climb `is_unfinished` if it was still
    gaining when its steps ran out. A failure `is_shown` if there is more evidence for its status than the climb's end.
    Where the top is level for ever in the `direction`, it is so from the corner `level_from` on.
    """

    point: Array
    value: Any
    status: Status = Status.MAXIMUM
    hessian: Any = None
    unit: Any = 1.0
    frozen: Any = np.False_
    at_kink: Any = np.False_
    direction: Any = 0
    notes: tuple[str, ...] = ()
    is_unfinished: bool = False
    is_shown: bool = False
    level_from: Array | None = None

    @property
    def is_maximum(self) -> bool:
        return self.status is Status.MAXIMUM

    def shown_to_be(self, status: Status) -> None:
        self.status, self.is_shown = status, True

    def covariance(self) -> Array:
        """The inverse curvature, with NaN for the coordinates that have none."""
        held = np.broadcast_to(self.frozen | self.at_kink, self.point.shape)
        apart, unit = held[..., None] | held[..., None, :], np.broadcast_to(self.unit, held.shape)
        curvature = np.where(apart, np.eye(held.shape[-1]), -self.hessian)
        try:
            inverse = np.linalg.inv(curvature)
        except np.linalg.LinAlgError:
            inverse = curvature * np.nan
        return np.where(apart, np.nan, inverse * unit[..., None] * unit[..., None, :])
