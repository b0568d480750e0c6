"""A change point: the other parameters are maximised for each split of the rows, and the best split is kept."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from derive.errors import DeriveError, NoEstimate
from derive.limits import SPLITS, require_within
from derive.runtime.by_label import summaries
from derive.runtime.covariance import Covariance, dense_covariance, independent
from derive.runtime.data.inputs import Array
from derive.runtime.observations import Observations, Summary
from derive.runtime.optimize.fitting import Maximum
from derive.runtime.outcome import Outcome
from derive.runtime.tally import Tally, running, taken

TIED = 1e-12  # as a share of the objective
CLIMBED = 1e-6  # nats
LEVEL = "every value from {} to {} splits the rows alike, and the change point is their midpoint"
LEFT_OUT = "at {} of the {} splits the other parameters have no estimate; this is the best of the rest"
JUST_AS_HIGH = "the objective is just as high with the change point at {}"


@dataclass
class Splits:
    """`solve` takes the rows before the change and those after it. `position` gives each row's, from the columns.

    With a function to `summarise` each side, one pass and running totals serve all the splits.
    """

    name: str
    rows: Observations
    position: Callable[..., Any]
    ends: tuple[Any, Any]  # of the change point's range
    solve: Callable[[Any, Any], Outcome]
    summarise: Sequence[Callable[[Observations], Any]] = ()
    is_climbable: bool = False  # whether the rows are discrete, and the sides can be solved as a batch

    def __post_init__(self) -> None:
        rows = self.rows.in_memory()
        kept = np.arange(rows.count) if rows.weights is None else np.flatnonzero(rows.weights)
        positions = self.position(*rows.block()[:-1])[kept]
        in_turn = np.argsort(positions, kind="stable")
        self.rows, positions = rows.at(kept[in_turn]), positions[in_turn]
        self.is_first = np.diff(positions, prepend=-np.inf) > 0  # of the rows at its position
        distinct = positions[self.is_first]
        lower, upper = np.maximum(distinct[:-1], self.ends[0]), np.minimum(distinct[1:], self.ends[1])
        self.places = np.flatnonzero(lower < upper)  # among the distinct positions, the last before each split
        self.lower, self.upper = lower[self.places], upper[self.places]
        self.counts = np.flatnonzero(self.is_first)[self.places + 1]
        self.refusals: dict[int, DeriveError] = {}

    @property
    def midpoints(self) -> Array:
        return self.lower / 2 + self.upper / 2

    def sides(self, split: int) -> list[Observations]:
        cuts = slice(self.counts[split]), slice(self.counts[split], None)
        return [self.rows.taking(lambda column, cut=cut: column[cut], ()) for cut in cuts]  # type: ignore[misc]

    @cached_property
    def profile(self) -> Array:
        """The objective at each split, and −∞ where it has no maximum."""
        if self.summarise:
            outcome = self.solve(*map(self._summary, self.summarise, (1, -1)))
            values, self.refusals = _height(outcome), outcome.refusals
        else:
            require_within(len(self.places), SPLITS, "splits, where the two sides have no sufficient statistics")
            values = np.array([self._height_alone(split) for split in range(len(self.places))])
        values = np.array(np.broadcast_to(values, self.places.shape))
        values[[*self.refusals]] = -np.inf
        return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)

    def _height_alone(self, split: int) -> float:
        try:
            return float(_height(self.solve(*self.sides(split))))
        except NoEstimate as refusal:
            self.refusals[split] = refusal
            return -np.inf

    def higher_refusal(self, best: int) -> int | None:
        """A split with no estimate where the objective climbs above the best.

        A density is unbounded wherever a side is small enough to fit exactly, so only probabilities are climbed.
        Without a climb, a split beside the best is taken to be higher.
        """
        borders = (each for each in sorted(self.refusals) if self._valid_neighbours(each))
        if self.is_climbable:
            return next((each for each in borders if self._supremum(each) > self.profile[best] + CLIMBED), None)
        return next((each for each in borders if best in self._valid_neighbours(each)), None)

    def _valid_neighbours(self, split: int) -> list[int]:
        return [each for each in (split - 1, split + 1) if 0 <= each < len(self.places) and each not in self.refusals]

    def _supremum(self, split: int) -> float:
        """From a neighbour's estimates. As a batch of one, the split is refused with no exception."""
        from scipy import optimize  # whose import takes longer than most fits

        start = [*self.solve(*self.sides(self._valid_neighbours(split)[0])).estimates.values()]
        there = self.solve(*(rows.taking(lambda column: column[None], (1,)) for rows in self.sides(split)))

        def loss(point: Array) -> float:
            return -float(np.nan_to_num(np.sum(there.loglik(*point) + there.log_prior(*point)), nan=-np.inf))

        return -optimize.minimize(loss, start, method="Nelder-Mead").fun

    def _summary(self, summarise: Callable[[Observations], Any], direction: int) -> Summary:
        """Of one side, as a batch over the splits. The totals run from the first position, or back from the last."""
        codes, columns = np.cumsum(self.is_first) - 1, dict(zip(self.rows.names, self.rows.columns, strict=True))
        _, each = Tally(self.name, summaries(summarise, True, codes, columns, self.rows.weights)).joined()
        totals = running(taken(each, slice(None, None, direction)))
        sizes, *statistics = taken(totals, self.places if direction > 0 else codes[-1] - 1 - self.places)
        return Summary(tuple(statistics), self.rows.count, sizes, batch=sizes.shape)


def _height(outcome: Outcome) -> Any:
    estimates = outcome.checked_estimates()
    return sum(outcome.peak()) + outcome.log_prior(*estimates.values())


def maximise_split(outcome: Outcome, splits: Splits) -> Maximum:
    name, count = splits.name, len(splits.places)
    if not count:
        raise NoEstimate(f"no {name} in its range has rows on both sides of it, so the data cannot place a change")
    profile, midpoints = splits.profile, splits.midpoints
    best = int(profile.argmax())
    if profile[best] == -np.inf:
        middle = count // 2
        reason = splits.refusals.get(middle, "the data are impossible")
        raise NoEstimate(f"no split of the rows has an estimate; at {name} = {midpoints[middle]:.15g}, {reason}")
    if (rival := splits.higher_refusal(best)) is not None:
        which = "the best split" if splits.is_climbable else "what may be the best split"
        raise NoEstimate(f"{which}, at {name} = {midpoints[rival]:.15g}, has no estimate: {splits.refusals[rival]}")
    sides = outcome.including(splits.solve(*splits.sides(best)))
    outcome.splits, outcome.other_modes = splits, ()
    outcome.note(True, LEVEL, splits.lower[best], splits.upper[best])
    outcome.note(bool(splits.refusals), LEFT_OUT, len(splits.refusals), count)
    for tied in np.flatnonzero(profile >= profile[best] - TIED * abs(profile[best]))[1:2]:
        outcome.note(True, JUST_AS_HIGH, midpoints[tied])

    def covariance() -> Covariance:
        own = dense_covariance({name: ()}, np.full((1, 1), np.nan))
        return independent(sides.uncertainty(), own) if sides.estimates else own

    def loglik(values: Mapping[str, Any]) -> Any:
        split = int(np.searchsorted(splits.upper, values[name], "right"))
        if split == count or values[name] < splits.lower[split] or split in splits.refusals:
            return np.nan
        there = sides if split == best else splits.solve(*splits.sides(split))
        return there.loglik(*(values[each] for each in there.estimates))

    return Maximum({**sides.estimates, name: midpoints[best]}, covariance, lambda: sum(sides.peak()), loglik)
