"""All of a confidence region: around every peak, in lobes that no ray from a peak meets, and along ridges that bend."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import optimize

from derive.estimator.uncertainty.regions import DEEPEST, MOST_IRREGULAR, REACHES, End, Profile
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective, width
from derive.runtime.data.inputs import Array
from derive.runtime.optimize.scans import even_points

SCATTERED, MOST_ROWS = 8192, 50  # points, and the rows beyond which a region has no lobe without a peak of its own
BULK, TAILS = 2.0, 4.2  # points lie evenly within so many standard errors, and thin out over so many e-folds beyond
MOST_CANDIDATES = 64  # of the scattered points, the outermost in each coordinate stand for all
NEAR_MISS = 0.5  # nats: a point that is no further outside may lie beside a thin lobe
MOST_RESTARTS = 30
ROOM = 1e-4  # nats: a point that is so far inside the region shows that it goes on


class Region:
    """Where the objective is within `fall` of its maximum."""

    def __init__(self, unconstrained: UnconstrainedObjective, fall: float) -> None:
        self.unconstrained, self.floor = unconstrained, unconstrained.top - fall
        first, *others = unconstrained.modes
        self.profiles = [self._around(mode) for mode in (first, *(each for each in others if each.top > self.floor))]

    def _around(self, centre: UnconstrainedObjective) -> Profile:
        return Profile(centre, centre.top - self.floor)

    def end(self, function: Callable[[Sequence[Array]], float], side: int) -> float:
        """The greatest value of a function in the region, or on side −1 the least."""

        def outwards(point: Sequence[Array]) -> float:
            return np.nan_to_num(side * function(point), nan=-np.inf, posinf=np.inf, neginf=-np.inf)

        def end_from(point: Sequence[Array]) -> End:
            first, centre = self.profiles[0], UnconstrainedObjective(self.unconstrained.fit, point)
            return self._around(centre).end(function, side, first.errors[first.is_logarithm].max(initial=0.0))

        best = max((profile.end(function, side) for profile in self.profiles), key=lambda end: side * end.value)
        outermost = max(self._scattered, key=outwards, default=None)
        if outermost and outwards(outermost) > side * best.value:
            inside = self._inside_beyond(outermost, outwards, side * best.value)
            best = end_from(inside) if inside and not self._leads_to_twin(inside) else best
        for _ in range(MOST_RESTARTS):
            if not best.is_doubtful or not (inside := self._inside_beyond(best.point, outwards, side * best.value)):
                break
            further = end_from(inside)
            if not side * further.value > side * best.value:
                break
            best = further
        return best.value

    @cached_property
    def _scattered(self) -> list[list[Array]]:
        """Points in or near the region, from a scatter over all scales around the estimate."""
        unconstrained, size = self.unconstrained, self.unconstrained.size
        is_costly = unconstrained.fit.n > MOST_ROWS or unconstrained.problem.model.effects
        if is_costly or any(each.ndim for each in unconstrained.estimates) or not 1 < size <= MOST_IRREGULAR:
            return []
        first = self.profiles[0]
        z = BULK * first.errors * np.sinh(TAILS * (2 * even_points(SCATTERED, size) - 1))
        z = z[(abs(z[:, first.is_logarithm]) < REACHES[0]).all(1)]
        values = unconstrained.point(z)
        inside = np.compress(unconstrained.objective(values) > self.floor - NEAR_MISS, values, axis=1)
        count = MOST_CANDIDATES // (2 * size)
        order = inside.argsort(1)
        return [[*map(np.asarray, point)] for point in inside.T[np.unique([order[:, :count], order[:, -count:]])]]

    def _leads_to_twin(self, point: Sequence[Array]) -> bool:
        """Whether a climb from there gets as high as the estimate elsewhere: at the same law, or in a collapse."""
        reached = self._climb(point, lambda _: True)
        if self.unconstrained.objective(reached) < self.unconstrained.top - ROOM:
            return False
        between = [(own + other) / 2 for own, other in zip(self.unconstrained.estimates, reached, strict=True)]
        return not abs(self.unconstrained.objective(between) - self.unconstrained.top) < 2 * ROOM

    def _inside_beyond(
        self, start: Sequence[Array], outwards: Callable[[Sequence[Array]], float], end: float
    ) -> list[Array] | None:
        """A point that is as far out as an end but well inside the region. There is none if the end is right."""
        reached = self._climb(start, lambda point: outwards(point) >= end)
        return reached if self.floor + ROOM < self.unconstrained.objective(reached) < self.unconstrained.top else None

    def _climb(self, start: Sequence[Array], is_allowed: Callable[[Sequence[Array]], bool]) -> list[Array]:
        """With no derivatives, and on the scales that hold at the start."""
        local = UnconstrainedObjective(self.unconstrained.fit, start)
        scales = np.array([width(local.drop, axis) for axis in np.eye(local.size)])

        def loss(w: Array) -> float:
            return min(DEEPEST, local.drop(w * scales)) if is_allowed(local.point(w * scales)) else DEEPEST

        simplex = [np.zeros(local.size), *(min(step, -step, key=loss) for step in np.eye(local.size) / 4)]
        options = {"initial_simplex": simplex, "fatol": ROOM / 10, "xatol": np.inf}
        return local.point(optimize.minimize(loss, simplex[0], method="Nelder-Mead", options=options).x * scales)
