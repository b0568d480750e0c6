"""All of a confidence region: around every peak, in lobes that no ray from a peak meets, and along ridges that bend."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import optimize

from derive.errors import NoEstimate
from derive.estimator.uncertainty.regions import LEVELLED, MOST_IRREGULAR, REACHES, End, Profile, Target
from derive.estimator.uncertainty.ridges import Ridge, ridges_from
from derive.estimator.uncertainty.unconstrained import DEEPEST, UnconstrainedObjective, width
from derive.runtime.data.inputs import Array
from derive.runtime.optimize.scans import even_points

SCATTERED, MOST_ROWS = 8192, 50  # points, and the rows beyond which a region has no lobe without a peak of its own
BULK, TAILS = 2.0, 4.2  # points lie evenly within so many standard errors, and thin out over so many e-folds beyond
MOST_CANDIDATES = 64  # of the scattered points, the outermost in each coordinate stand for all
NEAR_MISS = 0.5  # nats: a point that is no further outside may lie beside a thin lobe
MOST_RESTARTS = 20
WIDEST = 4.0  # e-folds or standard errors: on a wider scale a climb leaps along a level ridge, to where rounding rules
ROOM = 1e-4  # nats: a point that is so far inside the region shows that it goes on


class Region:
    """Where the objective is within `fall` of its maximum."""

    def __init__(self, unconstrained: UnconstrainedObjective, fall: float) -> None:
        self.unconstrained, self.floor = unconstrained, unconstrained.top - fall
        self.meets_collapse = False  # whether that has left some end open
        first, *others = unconstrained.modes
        self.profiles = [self._around(mode) for mode in (first, *(each for each in others if each.top > self.floor))]

    def _around(self, centre: UnconstrainedObjective) -> Profile:
        return Profile(centre, centre.top - self.floor)

    def end(self, function: Target, side: int) -> float:
        """The greatest value of a function in the region, or on side −1 the least."""
        return side * self._greatest(lambda point: side * function(point))

    def _greatest(self, function: Target) -> float:
        """The rim is followed first. Only where that leaves doubt are the ridges followed, and then any lobe."""
        best = max((profile.end(function) for profile in self.profiles), key=lambda end: end.value)
        if best.value == np.inf:
            return np.inf
        outlier = _outermost(self._scattered, function, best.value)
        if not (outlier or best.is_doubtful or best.has_run_off or self._is_well_inside(best.point)):
            return best.value
        if (limit := _greatest_limit(self._ridges, function)) == np.inf:
            return np.inf
        crests = [point for ridge in self._ridges for point in ridge.points]
        start = _outermost([*crests, *self._in_lobe(outlier, function, best.value)], function, best.value)
        if start:
            limit = max(limit, _greatest_limit(ridges_from(self.profiles[0], start), function))
            if limit == np.inf:
                return np.inf
            best = self._end_from(start, function)
        return limit if limit > best.value else self._pursued(best, function)

    def _in_lobe(self, outlier: list[Array] | None, function: Target, end: float) -> list[list[Array]]:
        """A point beyond the end, if a scattered one leads into a lobe that is part of the region."""
        inside = outlier and self._climb_beyond(outlier, function, end)
        return [inside] if inside and self._is_well_inside(inside) and not self._leads_to_twin(inside) else []

    def _pursued(self, best: End, function: Target) -> float:
        """Start afresh while there is room beyond a doubtful end. If that is in a collapse, the region has no end."""
        for _ in range(MOST_RESTARTS):
            if not (best.is_doubtful or (best.has_run_off and self._is_small)):
                return best.value
            reached = self._climb_beyond(best.point, function, best.value)
            if self.profiles[0].is_in_collapse(reached):
                self.meets_collapse = True
                return np.inf
            if best.has_run_off or not self._is_well_inside(reached):
                return best.value
            further = self._end_from(reached, function)
            if not further.value > best.value:
                return best.value
            best = further
        if self.unconstrained.objective(reached) > self.floor + LEVELLED:
            raise NoEstimate("the search found no end of the interval: its region went on along a thin, bent ridge")
        return best.value

    def _end_from(self, point: Sequence[Array], function: Target) -> End:
        first, centre = self.profiles[0], UnconstrainedObjective(self.unconstrained.fit, point)
        return self._around(centre).end(function, first.errors[first.is_logarithm].max(initial=0.0))

    @cached_property
    def _ridges(self) -> list[Ridge]:
        peaks = [profile.unconstrained.estimates for profile in self.profiles] if self._is_small else []
        return [ridge for peak in peaks for ridge in ridges_from(self.profiles[0], peak)]

    @property
    def _is_small(self) -> bool:
        """Whether there are a few scalars, and no integral in the objective."""
        unconstrained = self.unconstrained
        is_scalar = not any(each.ndim for each in unconstrained.estimates)
        return is_scalar and unconstrained.size <= MOST_IRREGULAR and not unconstrained.problem.model.effects

    @cached_property
    def _scattered(self) -> list[list[Array]]:
        """Points in or near the region, from a scatter over all scales around the estimate."""
        unconstrained, size = self.unconstrained, self.unconstrained.size
        if unconstrained.fit.n > MOST_ROWS or size == 1 or not self._is_small:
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
        if self.profiles[0].is_in_collapse(reached):
            return True
        if self.unconstrained.objective(reached) < self.unconstrained.top - ROOM:
            return False
        between = [(own + other) / 2 for own, other in zip(self.unconstrained.estimates, reached, strict=True)]
        return not abs(self.unconstrained.objective(between) - self.unconstrained.top) < 2 * ROOM

    def _climb_beyond(self, start: Sequence[Array], function: Target, end: float) -> list[Array]:
        """The highest point that is as far out as an end. It is on the rim if the end is right."""
        return self._climb(start, lambda point: function(point) >= end)

    def _is_well_inside(self, point: Sequence[Array]) -> bool:
        return bool(self.floor + ROOM < self.unconstrained.objective(point) < self.unconstrained.top)

    def _climb(self, start: Sequence[Array], is_allowed: Callable[[Sequence[Array]], bool]) -> list[Array]:
        """With no derivatives, and on the scales that hold at the start."""
        local = UnconstrainedObjective(self.unconstrained.fit, start)
        scales = np.array([width(local.drop, axis) for axis in np.eye(local.size)])
        widest = WIDEST * np.where(local.is_logarithm, 1.0, self.profiles[0].errors)
        scales = np.where(local.is_on_end, scales, np.minimum(scales, widest))

        def loss(w: Array) -> float:
            return local.finite_drop(w * scales) if is_allowed(local.point(w * scales)) else DEEPEST

        simplex = [np.zeros(local.size), *(min(step, -step, key=loss) for step in np.eye(local.size) / 4)]
        options = {"initial_simplex": simplex, "fatol": ROOM / 10, "xatol": np.inf}
        return local.point(optimize.minimize(loss, simplex[0], method="Nelder-Mead", options=options).x * scales)


def _outermost(points: list[list[Array]], function: Target, end: float) -> list[Array] | None:
    """The point that lies furthest beyond an end, if any does."""
    return max((point for point in points if function(point) > end), key=function, default=None)


def _greatest_limit(ridges: list[Ridge], function: Target) -> float:
    return np.nanmax([-np.inf, *(ridge.limit(function) for ridge in ridges if ridge.is_endless)])
