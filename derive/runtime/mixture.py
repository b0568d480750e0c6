"""The best regular maximum of a mixture: EM from many partitions of a sketch, then Newton's method on every row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, pairwise
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.blend import FEWEST_ROWS, Blend
from derive.runtime.inputs import Array
from derive.runtime.observations import Observations
from derive.runtime.outcome import Outcome
from derive.runtime.partitions import blurred, first_partitions, rearranged, relabelled, windowed
from derive.runtime.sketch import as_table, sketches
from derive.runtime.unknowns import inverse_curvature

ROUNDS = 20
MOST_ROWS_KEPT = 1 << 18  # only intervals and plots read them again
COLLAPSING = "a component collapses onto a few data points"
REGULAR = f"this is the best regular maximum that a search found; it leaves out those where {COLLAPSING}"


@dataclass
class MixturePeak:
    """Where one climb ended. It is a maximum unless it has a `failure`."""

    point: Array
    value: float
    loglik: float
    hessian: Array
    unit: Array
    failure: str | None


@dataclass
class MixtureSearch:
    """`m_step(rows, responsibilities)` gives the parameters that maximise Q for each start, or NaN.

    It is `explicit` if it costs one pass. Interchangeable components are put in order by the vectors `ordered_by`;
    other ties go to the least of the parameters `tied_by`. `simplex` names the weights, if they range freely
    under a Lagrange multiplier.
    If the objective is `symmetric`, no other order of the components need be tried. A parameter in `corners`, such
    as a median or an end of a support, peaks at one of the values that its function gives for the columns.
    """

    blend: Blend
    m_step: Callable[[Observations, Array], dict[str, Any]]
    explicit: bool = True
    ordered_by: Sequence[str] = ()
    tied_by: Sequence[str] = ()
    simplex: Sequence[str] = ()
    symmetric: bool = False
    corners: Mapping[str, Callable[..., Array]] = field(default_factory=dict)

    def fit(self, rows: Observations) -> Outcome:
        (sample, *finer), exact = sketches(rows)
        if len(self.simplex) == 1 and sample.count < self.blend.count:
            raise NoEstimate(f"{sample.count} distinct rows cannot identify {self.blend.count} components")
        peaks = self.explore(sample)
        for coarse, fine in pairwise(levels := [sample, *finer, *[rows] * (not exact)]):
            peaks = self.refined(peaks, coarse, fine)
        peaks = self.pole(levels[-1], peaks) or peaks
        if not peaks or peaks[0].failure:
            cause = COLLAPSING if self.may_collapse else "a weight runs to 0 or the objective is level"
            failure = peaks[0].failure if peaks else f"there is no regular maximum: from every start, {cause}"
            raise NoEstimate(f"{failure}; the data may hold fewer components than the model has")
        return self.outcome(peaks[0], levels[-1].kept(MOST_ROWS_KEPT))

    @property
    def may_collapse(self) -> bool:
        return any(term.may_narrow for term in self.blend.components)

    @property
    def weights(self) -> Array:
        return self.blend.unknowns.places_of(self.simplex)

    def pole(self, rows: Observations, peaks: list[MixturePeak]) -> list[MixturePeak]:
        """A posterior that is infinite at just one closed end has its mode there, if the rest is then identified."""
        unknowns = self.blend.unknowns
        sides, places = np.nonzero(unknowns.closed)
        if not (peaks and len(places) and self.blend.priors):
            return []
        ends = np.tile(unknowns.inward(peaks[0].point, 1e-6), (len(places), 1))
        ends[np.arange(len(places)), places] = np.array([unknowns.lower, unknowns.upper])[sides, places]
        ends = ends[self.blend.log_prior(ends) == np.inf]
        ends = ends[np.isfinite(self.blend.log_likelihood(rows, ends))] if len(ends) else ends
        if len(ends) != 1:
            return []
        found = self.ascend(rows, ends, self.blend.spread(rows.subsample(1000), unknowns.inward(ends, 1e-6)))
        return [peak for peak in found if not peak.failure]

    def explore(self, sample: Observations) -> list[MixturePeak]:
        """The distinct maxima of a sketch, best first. The best is rearranged for as long as that gains."""
        table, count = as_table(sample.columns), self.blend.count
        each = int(np.clip(3000 // (sample.count * count), 4, 16 if self.explicit else 6))
        shares = first_partitions(table, sample.weights, count, each)
        peaks = self.climbed(sample, shares if self.symmetric else relabelled(shares, 8 * each), 2 * each)
        for _ in range(count * (count > 1)):
            if not peaks:
                break
            best = peaks[0].value
            shares = self.blend.responsibilities(sample.columns, self.blend.unknowns.inward(peaks[0].point[None]))[0]
            others = rearranged(shares[0], table, sample.weights, max(2 * each, 6 * count))
            if self.may_collapse and self.explicit and sample.size <= 60:  # so few rows that any close run may be best
                others = np.concatenate([others, windowed(shares[0], FEWEST_ROWS - 1)])
            if not self.symmetric:
                others = np.concatenate([relabelled(blurred(np.repeat(shares, 3, 0))[2:], 24), others])
            peaks = self.ranked(peaks + self.climbed(sample, others, each, peaks))
            if not _exceeds(peaks[0].value, best):
                break
        return peaks

    def settled(self, sample: Observations, shares: Array) -> tuple[Array, Array]:
        """Where a few rounds of EM take each partition, and the objective there; NaN if it fails or collapses."""
        unknowns, shares = self.blend.unknowns, self.blend.possible(sample.columns, shares)
        if self.corners:  # the least share of a far row would stretch a support to it
            shares = np.where(shares < 1e-4, 0, shares)
        point, value = np.full((len(shares), unknowns.size), np.nan), np.zeros(len(shares))
        for _ in range(ROUNDS if self.explicit else 1):
            found = unknowns.inward(unknowns.pack(self.m_step(sample, shares)), 1e-6)
            point = np.where(np.isfinite(found).all(-1, keepdims=True), found, point)
            found, logs = self.blend.responsibilities(sample.columns, point)
            previous, value = value, logs @ sample.weights + self.blend.log_prior(point)
            shares = np.where(np.isfinite(value)[:, None, None], found, shares)
            if not (abs(value - previous) > 1e-4).any():
                break
        return point, np.where(np.isfinite(value) & ~self.blend.appraised(sample, point)[1], value, np.nan)

    def climbed(
        self, sample: Observations, shares: Array, most: int, known: Sequence[MixturePeak] = ()
    ) -> list[MixturePeak]:
        """Newton's method from the `most` promising partitions, and from more of them while none has a maximum."""
        point, value = self.settled(sample, shares)
        order = np.argsort(-value)[: np.count_nonzero(~np.isnan(value))]
        if self.symmetric:  # otherwise equal values may be relabellings, of which one is to be chosen
            order = order[np.diff(value[order], prepend=np.inf) < -1e-4]
            order = order[~np.isclose(value[order, None], [peak.value for peak in known], 0, 1e-4).any(1)]
        peaks: list[MixturePeak] = []
        for start in range(0, len(order), most):
            starts = point[order[start : start + most]]
            peaks += self.ascend(sample, starts, self.blend.spread(sample, starts))
            if any(peak.failure is None for peak in (*peaks, *known)):
                break
        return self.cornered(sample, self.ranked(peaks))

    @property
    def at_corner(self) -> Array:
        return np.isin(np.arange(self.blend.unknowns.size), self.blend.unknowns.places_of(self.corners))

    def cornered(self, rows: Observations, peaks: list[MixturePeak]) -> list[MixturePeak]:
        """Move each corner of the best peaks to other rows' values, and climb again, for as long as that gains."""
        columns = rows.subsample(rows.count).columns if self.corners else []
        values = {name: np.unique(function(*columns)) for name, function in self.corners.items()}
        places = [(name, place) for name in values for place in self.blend.unknowns.places[name]]
        for peak in peaks[: 3 * bool(values)]:
            reached = -np.inf
            while _exceeds(peak.value, reached):
                reached = peak.value
                for name, place in places:
                    peak = self.ranked([peak, *self.moved(rows, peak.point, place, values[name])])[0]
            peaks = [*peaks, peak]
        return self.ranked(peaks)

    def moved(self, rows: Observations, point: Array, place: int, values: Array) -> list[MixturePeak]:
        """Climbs from the best few other values of one coordinate: all the near ones, and ever fewer beyond."""
        unknowns, steps = self.blend.unknowns, np.geomspace(1, len(values), max(20_000 // rows.count, 16)).astype(int)
        values = values[
            np.unique(np.clip(values.searchsorted(point[place]) + np.r_[-steps, 0, steps], 0, len(values) - 1))
        ]
        trials = unknowns.inward(np.tile(point, (len(values), 1)), 1e-6)
        trials[:, place] = np.clip(values, unknowns.lower[place], unknowns.upper[place])
        heights = self.blend.log_likelihood(rows, trials) + self.blend.log_prior(trials)
        starts = trials[np.argsort(-heights)[: 1 + 3000 // max(rows.count, 300)]]
        return self.ascend(rows, starts, self.blend.spread(rows.subsample(1000), starts))

    def ascend(self, rows: Observations, starts: Array, spread: Array, tolerance: float = 1e-6) -> list[MixturePeak]:
        unknowns = self.blend.unknowns
        summit = unknowns.ascend(partial(self.blend.slopes, rows), starts, spread, self.at_corner, tolerance=tolerance)
        points, ridge, heading = unknowns.snapped(summit.point), summit.ridge, summit.heading
        loglik, collapsed = self.blend.appraised(rows, summit.point)
        regular = np.isfinite(summit.value) & (summit.converged | ~summit.steep) & ~collapsed
        inward = 1.0 * (points == unknowns.lower) - (points == unknowns.upper)
        if inward.any():  # an end is a maximum only if the objective falls away from it
            slope = self.blend.slopes(rows, summit.point, np.ones(points.shape))[1] * inward / rows.size
            level = (inward != 0) & (abs(slope) < 1e-10) & summit.converged[:, None]
            regular &= ~((inward != 0) & (slope >= 1e-10)).any(1)
            ridge, heading = ridge | level.any(1), heading + level
            summit.value[(slope < -1e9).any(1)] -= 1e9  # a prior that is infinite at an end yields to a regular maximum
        if self.simplex:  # one weight rises only because another falls
            weights = self.weights
            heading[:, weights] = np.where(ridge[:, None], heading[:, weights], np.minimum(heading[:, weights], 0))
        found = summit.converged & ~ridge
        failures = [None if found[s] else unknowns.failure(heading[s], ridge[s]) for s in range(len(points))]
        peaks = map(MixturePeak, points, summit.value, loglik, summit.hessian, summit.unit, failures)
        return list(compress(peaks, regular))

    def ranked(self, peaks: list[MixturePeak]) -> list[MixturePeak]:
        """Best first, and one of each value: a maximum if there is one, and then the least by `tied_by`."""
        places = self.blend.unknowns.places_of(self.tied_by)
        levels: list[list[MixturePeak]] = []
        for peak in sorted(peaks, key=lambda peak: -peak.value):
            if not levels or _exceeds(levels[-1][0].value, peak.value):
                levels.append([])
            levels[-1].append(peak)
        return [
            min(level, key=lambda p: (p.failure is not None, *p.point[places].astype(np.float32))) for level in levels
        ]

    def refined(self, peaks: list[MixturePeak], sample: Observations, rows: Observations) -> list[MixturePeak]:
        """On more of the rows, the maxima of a sample that its error leaves in contention."""
        # Strata of one column stand for their rows almost exactly; with more columns they are only a sample.
        margin = 5 + rows.size * (0.05 / sample.count if as_table(sample.columns).shape[1] == 1 else sample.count**-0.5)
        found: list[MixturePeak] = []
        for peak in peaks[:6]:
            if found and not found[0].failure and peak.value < peaks[0].value - margin:
                break
            start = self.blend.unknowns.inward(peak.point[None], 1e-6)
            found = self.ranked(found + self.ascend(rows, start, self.blend.spread(sample, start), 3e-2))
        return self.cornered(rows, found[:1]) if self.corners else found

    def outcome(self, peak: MixturePeak, rows: Observations) -> Outcome:
        unknowns, order = self.blend.unknowns, self.order(peak.point)
        point, outcome = peak.point[order], Outcome()
        point[self.weights] /= point[self.weights].sum()
        outcome.estimates = unknowns.unpack(point)
        outcome.free_parameters = unknowns.size - bool(self.simplex)
        outcome.covariance = lambda: self.covariance(peak)[np.ix_(order, order)]
        if rows.count > MOST_ROWS_KEPT:
            outcome.peak = lambda: (self.loglik_of(peak, rows.size),)
        outcome.loglik = partial(self.at, partial(self.blend.log_likelihood, rows))
        outcome.note(self.may_collapse, REGULAR)
        outcome.note(np.isposinf(self.blend.log_prior(point[None])).any(), "the posterior density is infinite here")
        return outcome

    def loglik_of(self, peak: MixturePeak, size: float) -> float:
        """With the weights scaled to sum to exactly 1."""
        whole = peak.point[self.weights].sum() if self.simplex else 1
        return peak.loglik - size * np.log(whole)

    def order(self, point: Array) -> Array:
        """The places that put interchangeable components in ascending order."""
        places, order = self.blend.unknowns.places, np.arange(len(point))
        if self.ordered_by:
            turn = np.lexsort([point[places[name]] for name in reversed(self.ordered_by)])
            for member in self.blend.unknowns.members:
                order[places[member.name]] = places[member.name][turn if member.count else 0]
        return order

    def covariance(self, peak: MixturePeak) -> Array:
        """The inverse of the observed information, given that the weights sum to 1."""
        covariance = inverse_curvature(peak.hessian, peak.unit, self.blend.unknowns.at_end(peak.point) | self.at_corner)
        if self.simplex:
            places = self.weights
            with_sum = np.nansum(covariance[:, places], 1)
            covariance = covariance - np.outer(with_sum, with_sum) / with_sum[places].sum()
            covariance[places, places] = np.maximum(covariance[places, places], 0)
        return covariance

    def at(self, function: Callable[[Array], Array], *parameters: Any) -> Any:
        """A function of points, as one of the parameters. It is −∞ outside their ranges."""
        unknowns = self.blend.unknowns
        point = unknowns.pack(dict(zip(unknowns.places, parameters, strict=True)))
        point[..., self.weights] /= point[..., self.weights].sum(-1, keepdims=True)
        inside = ((point >= unknowns.lower) & (point <= unknowns.upper)).all(-1)
        value = function(unknowns.inward(point).reshape(-1, unknowns.size)).reshape(inside.shape)
        return np.where(inside & ~np.isnan(value), value, -np.inf)[()]


def with_remainder(estimates: dict[str, Any], weights: Sequence[str]) -> dict[str, Any]:
    """The last of the weights is what the others leave."""
    return estimates | {weights[-1]: 1 - sum(estimates[name] for name in weights[:-1])}


def without_remainder(outcome: Outcome, remainder: Callable[..., Any]) -> Outcome:
    """The last unknown is only what the other weights leave, which `remainder` gives from the parameters."""
    covariance, loglik = outcome.covariance, outcome.loglik
    outcome.estimates.popitem()
    outcome.covariance = lambda: covariance()[:-1, :-1]
    outcome.loglik = lambda *given: loglik(*given, np.where(abs(rest := remainder(*given)) < 1e-15, 0, rest))
    return outcome


def _exceeds(value: float, other: float) -> bool:
    return value - other > 1e-8 + 1e-13 * abs(value)


def as_count(name: str, value: Any) -> int:
    """The number of components."""
    if value < 1 or value != int(value):
        raise DataError(f"{name} must be a whole number of components, at least 1, but is {value:g}")
    return int(value)
