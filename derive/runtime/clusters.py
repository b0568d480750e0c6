"""Mixtures of vector observations, by EM with extrapolation. A Hessian in every entry would cost more than the fit."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from derive.errors import DeriveError, NoEstimate
from derive.runtime.blend import FEWEST_ROWS, NARROWEST
from derive.runtime.inputs import Array
from derive.runtime.mixture import COLLAPSING, REGULAR
from derive.runtime.observations import Observations, Summary, total
from derive.runtime.outcome import Outcome
from derive.runtime.partitions import first_partitions, rearranged
from derive.runtime.sketch import as_table, sketches
from derive.runtime.stacks import StackSolver, flattened

MOST_CYCLES = 2000
MOST_ENTRIES_TESTED = 200  # beyond this, the test for a level direction waits for the standard errors

Estimates = dict[str, Any]


@dataclass
class ClusterSearch:
    """For one component, `logs(columns, place, *estimates)` gives its log-weight and each row's log-density.

    Components that are interchangeable are put `in_order`, and those that `may_narrow` can collapse.
    """

    solver: StackSolver
    count: int
    logs: Callable[..., tuple]
    log_prior: Callable[..., Any]
    may_narrow: bool
    in_order: bool
    are_probabilities: bool = False

    def e_step(self, *block: Any, estimates: Estimates) -> tuple[Array, Any, Array]:
        """For a block: the responsibilities, the log-likelihood, and each component's log-densities."""
        *columns, weights = block
        log_weights, logs = map(
            np.array, zip(*(self.logs(columns, k, *estimates.values()) for k in range(self.count)), strict=True)
        )
        shares = logs + log_weights[:, None]
        top = shares.max(0)
        whole = np.exp(shares - top, out=shares).sum(0)
        return shares / whole, total(top + np.log(whole), weights), logs

    def summaries(self, block: Sequence[Any], shares: Array) -> list[Summary]:
        """What the M-step needs of a block, for each component."""
        *columns, weights = block
        counted = (shares + 1e-300) * (1.0 if weights is None else weights)
        return [self.solver.summary(Observations(dict(enumerate(columns)), own)) for own in counted]  # type: ignore[arg-type]

    def _turn(self, *block: Any, estimates: Estimates) -> tuple:
        shares, loglik, logs = self.e_step(*block, estimates=estimates)
        if not np.isfinite(loglik):
            raise NoEstimate(COLLAPSING)
        return loglik, total(shares * np.fmax(logs, -1e300), block[-1]), block[0].size, *self.summaries(block, shares)

    def turn(self, rows: Observations, estimates: Estimates) -> tuple[Any, Outcome]:
        """The objective here, and where one round of EM leads, from one pass."""
        loglik, heights, width, *parts = rows.reduce(self._turn, estimates=estimates)
        if self.may_narrow and _collapsed(np.array([part.size for part in parts]), heights, width / rows.count):
            raise NoEstimate(COLLAPSING)
        return loglik + self.log_prior(*estimates.values()), self.solver.solve(parts)

    def climb(
        self, rows: Observations, estimates: Estimates, tolerance: float, cycles: int
    ) -> tuple[Any, Estimates, bool]:
        """Varadhan and Roland's squared extrapolation, until the distance left is `tolerance` standard errors."""
        value, once = self.turn(rows, estimates)
        scale, longest = np.nan_to_num(flattened(once.standard_errors()), nan=np.inf), 4.0
        for _ in range(cycles):
            value, twice = self.turn(rows, once.estimates)
            start, middle, end = map(flattened, (estimates, once.estimates, twice.estimates))
            step, bend = middle - start, end - 2 * middle + start
            reach = np.clip(np.nan_to_num(np.linalg.norm(step / scale) / np.linalg.norm(bend / scale)), 1, 1e4)
            if (abs(step) <= tolerance * scale / reach + 1e-14 * abs(start)).all():
                return value, twice.estimates, True
            reach, found = min(reach, longest), None
            with suppress(DeriveError, np.linalg.LinAlgError):
                trial = _shaped(start + 2 * reach * step + reach**2 * bend, estimates)
                trial = self.turn(rows, trial)[1].estimates
                found = self.turn(rows, trial)
            gained = found is not None and found[0] >= value - 1e-12 * abs(value)
            estimates, longest = (trial, max(longest, 4 * reach)) if gained else (twice.estimates, max(reach / 4, 1))
            value, once = found if found and gained else self.turn(rows, estimates)
        return value, once.estimates, False

    def climbed(self, rows: Observations, starts: Sequence[Estimates], tolerance: float, cycles: int) -> list[tuple]:
        """The distinct ends of the climbs that do not collapse, best first."""
        ends: list[tuple] = []
        for start in starts:
            with suppress(DeriveError, np.linalg.LinAlgError):
                end = self.climb(rows, start, tolerance, cycles)
                ends += [end] * all(abs(end[0] - other[0]) > 1e-3 for other in ends)
        return sorted(ends, key=lambda end: -end[0])

    def explored(self, sample: Observations, partitions: Array) -> list[tuple]:
        starts = []
        for shares in partitions:
            with suppress(DeriveError):
                starts.append(self.solver.solve(self.summaries(sample.block(), shares)).estimates)
        brief = self.climbed(sample, starts, 1e-2, 3)
        return self.climbed(sample, [end[1] for end in brief[:4]], 1e-2, 60) or self.climbed(sample, starts, 1e-2, 60)

    def fit(self, rows: Observations) -> Outcome:
        (sample, *_), _ = sketches(rows)
        table, rows = as_table(sample.columns), rows.kept()
        ends = self.explored(sample, first_partitions(table, sample.weights, self.count, 4))
        for _ in range((self.count - 1) * bool(ends)):
            best, shares = ends[0][0], self.e_step(*sample.block(), estimates=ends[0][1])[0]
            ends += self.explored(sample, rearranged(shares, table, sample.weights, 4 * self.count))
            ends.sort(key=lambda end: -end[0])
            if ends[0][0] < best + 1e-2:
                break
        for end in ends:
            for _, estimates, converged in self.climbed(rows, [end[1]], 1e-8, MOST_CYCLES):
                if not converged:
                    raise NoEstimate("EM does not settle; the data may hold fewer components than the model has")
                return self.outcome(rows, sample, estimates)
        raise NoEstimate(f"there is no regular maximum: from every start, {COLLAPSING}, or its covariance is singular")

    def outcome(self, rows: Observations, sample: Observations, estimates: Estimates) -> Outcome:
        if self.in_order:
            order = np.lexsort(estimates[self.solver.stacked[0]].reshape(self.count, -1).T[::-1])
            estimates = {
                name: value[order] if name in self.solver.stacked else value for name, value in estimates.items()
            }
        outcome = Outcome()
        outcome.estimates, outcome.free_parameters = estimates, self.turn(rows, estimates)[1].free_parameters
        outcome.covariance = cache(lambda: self.covariance(rows, estimates))
        if len(flattened(estimates)) <= MOST_ENTRIES_TESTED and rows.count <= 2 * sample.count:
            outcome.covariance()
        outcome.loglik = lambda *values: rows.reduce(
            lambda *block: self.e_step(*block, estimates=dict(zip(estimates, values, strict=True)))[1:2]
        )[0]
        outcome.note(self.may_narrow, REGULAR)
        return outcome

    def covariance(self, rows: Observations, estimates: Estimates) -> Array:
        """Meng and Rubin's rule: with C the labelled data's covariance and J the slope of EM's map, (I − J)⁻¹C."""
        complete, point = self.turn(rows, estimates)[1].covariance(), flattened(estimates)
        if self.are_probabilities:  # EM only approaches a probability of 0, which has no standard error
            complete = np.where(np.minimum.outer(point, point) < 1e-8, np.nan, complete)
        scale = np.nan_to_num(np.sqrt(complete.diagonal()))
        inverse = np.where(scale > 1e-9 * abs(point), 1 / scale, 0)
        spreads, axes = np.linalg.eigh(np.nan_to_num(complete) * inverse * inverse[:, None])
        axes, spreads = axes[:, spreads > 1e-10], np.sqrt(spreads[spreads > 1e-10])
        steps = axes * spreads * scale[:, None]  # each of one standard error, and within the constraints

        def mapped(step: Array) -> Array:
            return flattened(self.turn(rows, _shaped(point + step, estimates))[1].estimates)

        slopes = np.array([mapped(1e-4 * step) - mapped(-1e-4 * step) for step in steps.T]) * inverse @ axes / spreads
        seen = np.eye(len(spreads)) - (slopes + slopes.T) / 4e-4
        if np.linalg.eigvalsh(seen)[0] < 1e-6:
            raise NoEstimate("other values fit just as well; the data may hold fewer components than the model has")
        return np.where(np.isnan(complete), np.nan, steps @ np.linalg.solve(seen, steps.T))


def _collapsed(sizes: Array, heights: Array, width: float) -> bool:
    """As for numbers, with volume for scale, and one more row for each further dimension."""
    narrow = (heights.sum() - heights) / (sizes.sum() - sizes) - heights / sizes < np.log(NARROWEST)
    return bool((narrow & (sizes < FEWEST_ROWS + width - 1)).any())


def _shaped(point: Array, like: Estimates) -> Estimates:
    parts = np.split(point, np.cumsum([np.size(value) for value in like.values()])[:-1])
    return {name: part.reshape(np.shape(value))[()] for (name, value), part in zip(like.items(), parts, strict=True)}
