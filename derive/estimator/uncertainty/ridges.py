"""The crest of a confidence region along one coordinate, and the limit of a function where that crest has no end."""

from bisect import bisect
from collections.abc import Sequence

import numpy as np
from scipy import optimize

from derive.estimator.uncertainty.regions import LEVELLED, REACHES, SETTLED, Profile, Target
from derive.estimator.uncertainty.unconstrained import DEEPEST, width
from derive.runtime.data.inputs import Array

LONGEST_STEP, SHORTEST_STEP = 1 / 2, 1 / 16
MOST_STEPS = 60
OVERREACH, SHORTEST_RUN = 3, 2  # e-folds: beyond reach, and the least over which a ridge can be seen to level off
CREST_TOLERANCE = 1e-5  # nats


class Ridge:
    """From a start in the region, one coordinate is stepped away from the peak, and the others are kept at their best.

    It ends where it leaves the region or meets a collapse, or far out once it has levelled off.
    """

    def __init__(self, profile: Profile, start: Array, axis: int, side: int) -> None:
        self.profile, self.unconstrained, self.axis, self.side = profile, profile.unconstrained, axis, side
        reach = np.maximum(REACHES[0], profile.errors * profile.is_logarithm)  # in e-folds
        self.reach = np.clip(self._e_folds(start), reach, reach + OVERREACH)  # a far start needs room to level off
        self.is_held = np.arange(self.unconstrained.size) == axis
        self.distances, self.crests, self.drops = [self._distance(start[axis])], [start], [self._drop(start)]
        self.overflows = False  # whether the last step that failed had no value, though nothing forbids it
        step = LONGEST_STEP
        for _ in range(MOST_STEPS):
            step = min(2 * step, LONGEST_STEP) if self._advance(step) else step / 4
            if step < SHORTEST_STEP or self.is_endless:
                break

    @property
    def points(self) -> list[list[Array]]:
        return [self.unconstrained.point(crest) for crest in self.crests]

    @property
    def is_endless(self) -> bool:
        """Whether it has levelled off, and then gone out of reach or as far as floating point can."""
        distance = self.distances[-1]
        if distance - self.distances[0] <= SHORTEST_RUN:
            return False
        is_far = distance > REACHES[0] / 2 and (self._e_folds(self.crests[-1]) > self.reach).any()
        if not (is_far or self.overflows):
            return False
        return bool(np.ptp(self.drops[self._place_at(distance * 3 / 4) :]) < LEVELLED)

    def limit(self, function: Target) -> float:
        """What a function tends to, if the ridge is endless."""
        last = len(self.distances) - 1
        middle = self._place_at(self.distances[last] - LONGEST_STEP)
        places = [self._place_at(self.distances[middle] - LONGEST_STEP), middle, last]
        return self.profile.limit(function, np.array(self.crests)[places], np.take(self.distances, places))

    def _place_at(self, distance: float) -> int:
        """The last crest that is no further out."""
        return max(bisect(self.distances, distance) - 1, 0)

    def _advance(self, step: float) -> bool:
        """Add the crest one step further on, if the region has one there."""
        distance = self.distances[-1] + step
        crest = self._best_beside(min(self._guesses(distance), key=self._drop))
        drop = self._drop(crest)
        if drop > self.profile.fall or self.profile.is_in_collapse(self.unconstrained.point(crest)):
            has_walls = self.unconstrained.problem.constraints
            self.overflows = not (has_walls or np.isfinite(self.unconstrained.drop(crest)))
            return False
        self.distances.append(distance)
        self.crests.append(crest)
        self.drops.append(drop)
        return True

    def _guesses(self, distance: float) -> list[Array]:
        """The others may stay, or keep pace with the distance, or on the whole line keep pace with the held one."""
        last, held = self.crests[-1], self._coordinate(distance)
        moves = [0 * last]
        if len(self.crests) > 1:
            before = last - self.crests[-2]
            steady = before * (distance - self.distances[-1]) / (self.distances[-1] - self.distances[-2])
            growing = before * (held - last[self.axis]) / before[self.axis]
            moves += [steady, np.where(self.profile.is_logarithm, steady, growing)]
        return [np.where(self.is_held, held, last + move) for move in moves]

    def _distance(self, coordinate: float) -> float:
        error = self.profile.errors[self.axis]
        if self.profile.is_logarithm[self.axis]:
            return np.arcsinh(np.sinh(abs(coordinate)) / min(error, 1))
        return np.arcsinh(abs(coordinate) / error)

    def _coordinate(self, distance: float) -> float:
        """The held one. A distance counts standard errors near the peak, and e-folds of the parameter far from it."""
        error = self.profile.errors[self.axis]
        if self.profile.is_logarithm[self.axis]:
            return self.side * np.arcsinh(min(error, 1) * np.sinh(distance))
        return self.side * error * np.sinh(distance)

    def _best_beside(self, guess: Array) -> Array:
        """The crest with the same held coordinate."""
        if (start := self._drop(guess)) == DEEPEST or len(guess) == 1:
            return guess
        axes = np.array([way * width(lambda move: self._drop(guess + move) - start, way) for way in self._ways()])
        simplex = np.vstack([np.zeros(len(axes)), np.eye(len(axes)) / 2])
        options = {"initial_simplex": simplex, "fatol": CREST_TOLERANCE, "xatol": SETTLED}
        best = optimize.minimize(lambda w: self._drop(guess + w @ axes), simplex[0], (), "Nelder-Mead", options=options)
        return guess + best.x @ axes

    def _ways(self) -> Array:
        """Directions for the others to move in. One is that of their last move, since a thin valley runs along it."""
        errors = self.profile.errors
        ways, move = np.diag(errors), ~self.is_held * (self.crests[-1] - self.crests[max(len(self.crests) - 2, 0)])
        if (largest := abs(move / errors).max()) > SETTLED:
            ways[abs(move / errors).argmax()] = move / largest
        return ways[~self.is_held]

    def _e_folds(self, z: Array) -> Array:
        return abs(np.where(self.profile.is_logarithm, z, np.arcsinh(z / self.profile.errors)))

    def _drop(self, z: Array) -> float:
        """Far beyond reach, rounding could pass for a crest."""
        return DEEPEST if (self._e_folds(z) > self.reach + OVERREACH).any() else self.unconstrained.finite_drop(z)


def ridges_from(profile: Profile, point: Sequence[Array]) -> list[Ridge]:
    """Along each coordinate, away from the peak. Every parameter must be a scalar."""
    start = profile.unconstrained.coordinates(point)
    ways = ((axis, side) for axis, at in enumerate(start) for side in (-1, 1) if side * at >= 0)
    return [Ridge(profile, start, axis, side) for axis, side in ways]
