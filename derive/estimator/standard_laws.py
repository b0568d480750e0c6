"""The tails and quantiles of the laws that pivots have. `scipy.stats` would take longer to import than most fits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scipy import special


class Tails(NamedTuple):
    """Each function takes the degrees of freedom first."""

    name: str
    lowest: float
    below: Callable[..., float]
    above: Callable[..., float]
    point_with_below: Callable[..., float]
    point_with_above: Callable[..., float]


TAILS = {
    "normal": Tails(
        name="the Normal law",
        lowest=-float("inf"),
        below=special.ndtr,
        above=lambda point: special.ndtr(-point),
        point_with_below=special.ndtri,
        point_with_above=lambda chance: -special.ndtri(chance),
    ),
    "t": Tails(
        name="t",
        lowest=-float("inf"),
        below=special.stdtr,
        above=lambda freedom, point: special.stdtr(freedom, -point),
        point_with_below=special.stdtrit,
        point_with_above=lambda freedom, chance: -special.stdtrit(freedom, chance),
    ),
    "chi2": Tails(
        name="χ²",
        lowest=0.0,
        below=special.chdtr,
        above=special.chdtrc,
        point_with_below=lambda freedom, chance: 2 * special.gammaincinv(freedom / 2, chance),
        point_with_above=special.chdtri,
    ),
    "F": Tails(
        name="F",
        lowest=0.0,
        below=special.fdtr,
        above=special.fdtrc,
        point_with_below=special.fdtri,
        point_with_above=lambda top, bottom, chance: 1 / special.fdtri(bottom, top, chance),
    ),
    "uniform": Tails(
        name="the uniform law",
        lowest=0.0,
        below=lambda point: min(point, 1),
        above=lambda point: max(1 - point, 0),
        point_with_below=lambda chance: chance,
        point_with_above=lambda chance: 1 - chance,
    ),
}


@dataclass(frozen=True)
class StandardLaw:
    """A `Reference` law in numbers."""

    kind: str
    freedom: tuple[float, ...] = ()

    def __str__(self) -> str:
        name = TAILS[self.kind].name
        return f"{name}({', '.join(f'{each:g}' for each in self.freedom)})" if self.freedom else name

    def below(self, point: float) -> float:
        tails = TAILS[self.kind]
        return float(tails.below(*self.freedom, max(point, tails.lowest)))

    def above(self, point: float) -> float:
        tails = TAILS[self.kind]
        return float(tails.above(*self.freedom, max(point, tails.lowest)))

    def central(self, tail: float) -> tuple[float, float]:
        """The points that leave half of `tail` on each side."""
        tails = TAILS[self.kind]
        return tails.point_with_below(*self.freedom, tail / 2), tails.point_with_above(*self.freedom, tail / 2)
