"""The best regular maximum of a mixture: EM from many partitions of a sketch, then a finish on every row.

Newton's method finishes where the components have derivatives. For vector observations a Hessian in every entry would
cost more than the fit, so EM is extrapolated instead.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import compress
from typing import Self

import numpy as np

from derive.errors import DataError, DeriveError, NoEstimate
from derive.runtime.covariance import Covariance, dense_covariance, shapes_of
from derive.runtime.data.inputs import Array
from derive.runtime.observations import Observations, total
from derive.runtime.optimize.arrays import ArrayObjective
from derive.runtime.optimize.ascent import varied
from derive.runtime.optimize.failures import impossible, not_identified
from derive.runtime.optimize.fitting import Maximum, maximum_at, require_few
from derive.runtime.optimize.fixed_point import MOST_CYCLES, fixed_point
from derive.runtime.optimize.mixture import FEWEST_ROWS, MixtureTerm
from derive.runtime.optimize.multistart import Starts, multistart, rival_modes
from derive.runtime.optimize.parameters import START_MARGIN
from derive.runtime.optimize.partitions import (
    crowded_runs,
    first_partitions,
    rearranged,
    relabelled,
    short_runs,
    softened,
    windowed,
)
from derive.runtime.optimize.result import SearchOptions, SearchResult, Status
from derive.runtime.optimize.search import AFTER_SKETCH
from derive.runtime.optimize.sketch import as_table, sketches
from derive.runtime.optimize.starts import given_starts
from derive.runtime.optimize.terms import Body
from derive.runtime.optimize.undamped import undamped_newton
from derive.runtime.outcome import Outcome

ROUNDS, VECTOR_ROUNDS = 20, 6  # of EM from each partition; for vector observations, extrapolation does the rest
SETTLED = 1e-4  # nats: rounds that gain less, and starts that differ by less, are the same
SAME, SAME_RELATIVE = 1e-8, 1e-13  # outright and as a share of the value: two ends that differ by less are one
CENTRE_MARGIN = 1e-2  # from a closed end: a climb is seen to run into the end only from further away
SLIGHT_RESPONSIBILITY = 1e-4  # a responsibility that would stretch a support to a far row, were it kept
WORK = 3000  # rows times components times starts of one kind, which sets how many there are
VERY_FEW_ROWS = 60  # so few that any close run of them may be the best component
MOST_CONTENDERS = 6  # of a sketch's maxima, that more rows then rank
ROUGHLY, EXACTLY = 1e-2, 1e-8  # standard errors that extrapolated EM leaves, on a sketch and on all the rows
BRIEF_CYCLES, SKETCH_CYCLES = 3, 60
NUDGE, LEAST_SEEN = 1e-4, 1e-6  # standard errors to difference EM's map over, and the least share of information seen
MOST_ENTRIES_TESTED = 200  # beyond this, the test for a level direction waits for the standard errors
COLLAPSING = "a component collapses onto a few data points"
REGULAR = f"this is the best regular maximum that a search found; it leaves out those where {COLLAPSING}"
TOO_MANY = "the data may hold fewer components than the model has"


@dataclass
class MixtureObjective(ArrayObjective):
    """Its first term is the mixture. Of ends that are equally high, the least in the blocks `ordered_by` is kept."""

    ordered_by: Sequence[str] = ()
    dimension: int = 1  # of one observation

    @property
    def mixture(self) -> MixtureTerm:
        return self.likelihood[0]  # type: ignore[return-value]

    def on(self, rows: Observations) -> Self:
        return replace(self, likelihood=[replace(self.mixture, rows=rows), *self.likelihood[1:]])

    def has_collapsed(self, points: Array) -> Array:
        at = self.position(self.parameters.inward(self.parameters.normalised(points)))
        return self.mixture.has_collapsed(at, self.dimension)

    def admissible(self, results: list[SearchResult]) -> list[SearchResult]:
        """A prior that is infinite at several ends yields to a regular maximum."""
        results = [each for each in results if each.status is not Status.UNBOUNDED]
        if results:
            results = [*compress(results, ~self.has_collapsed(np.array([each.point for each in results])))]
        if any(each.value == np.inf for each in results) and len(self.poles(results[0].point)) != 1:
            results = [each for each in results if each.value < np.inf]
        levels: list[list[SearchResult]] = []
        for result in sorted(results, key=lambda result: -result.value):
            if not levels or gains(levels[-1][0].value, result.value):
                levels.append([])
            levels[-1].append(result)
        order = self.parameters.places_of(self.ordered_by)
        return [min(level, key=lambda r: (not r.is_maximum, *r.point[order].astype(np.float32))) for level in levels]

    def poles(self, point: Array) -> Array:
        """The point moved to beside each closed end at which the prior is infinite."""
        parameters = self.parameters
        sides, places = np.nonzero(parameters.closed)
        if not self.priors or not len(places):
            return point[None][:0]
        ends = np.tile(parameters.inward(point, START_MARGIN), (len(places), 1))
        ends[np.arange(len(places)), places] = np.array([parameters.lower, parameters.upper])[sides, places]
        return parameters.inward(ends[self.log_prior(ends) == np.inf], START_MARGIN**2)

    def explanation(self, result: SearchResult) -> str:
        return ""


def if_all_alike(names: Sequence[str], *known: Array) -> Sequence[str]:
    """The blocks whose components are interchangeable: none, if a known array differs between components."""
    return names if all((each == each[0]).all() for each in known) else ()


def gains(value: float, other: float) -> bool:
    return value - other > SAME + SAME_RELATIVE * min(abs(value), abs(other))


@dataclass
class ExpectationMaximisation:
    """`m_step(rows, responsibilities)` gives the outcome that maximises Q. It may be `batched` over the starts, and it
    is `explicit` if it costs one pass.

    Components that are `interchangeable` are put in order by their own blocks. A block in `corners`, such as a median
    or an end of a support, peaks at one of the values that its function gives for the columns.
    """

    objective: MixtureObjective
    m_step: Callable[[Observations, Array], Outcome]
    options: SearchOptions
    batched: bool = False
    explicit: bool = True
    interchangeable: Sequence[str] = ()  # the blocks with one place for each component, those that order them first
    corners: Mapping[str, Callable[..., Array]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.parameters, self.components = self.objective.parameters, self.objective.mixture.components
        self.count, frozen = len(self.components), tuple(self.parameters.places_of(self.corners).tolist())
        self.options = replace(self.parameters.options(self.options), frozen=frozen, collapses=True)
        self.has_derivatives = all(isinstance(each.body, Body) for each in self.components)

    def maximise(self, outcome: Outcome) -> Maximum:
        require_few(self.parameters)
        rows, may_collapse = self.objective.mixture.rows, any(each.may_collapse for each in self.components)
        (sample, *finer), is_exact = sketches(rows)
        if self.interchangeable and sample.count < self.count:
            raise NoEstimate(f"{sample.count} distinct rows cannot identify {self.count} components")
        try:
            objective, results = self.multistarted(self.objective.on(sample))
            for fine in (*finer, *([] if is_exact else [rows])):
                objective, results = self.refined(objective, results, fine)
            if not self.has_derivatives:
                results = self.converged(objective, results)
            self.require_identified(objective, results[0])
        except DataError:
            cause = COLLAPSING if may_collapse else "a weight runs to 0 or the objective is level"
            raise NoEstimate(f"there is no regular maximum: from every start, {cause}; {TOO_MANY}") from None
        except NoEstimate as error:
            raise NoEstimate(f"{error}; {TOO_MANY}") from None
        best, *others = map(self.in_order, results)
        outcome.other_modes += rival_modes(objective, best, others)
        outcome.note(may_collapse, REGULAR)
        outcome.note(best.value == np.inf, "the posterior density is infinite here")
        maximum = maximum_at(best, objective)
        if self.has_derivatives:
            return maximum
        covariance = cache(
            partial(self.supplemented_covariance, objective.with_rows(lambda own: own.kept()), best.point)
        )
        if self.parameters.size <= MOST_ENTRIES_TESTED and rows.count <= 2 * sample.count:
            covariance()
        return replace(maximum, covariance=covariance)

    def require_identified(self, objective: MixtureObjective, best: SearchResult) -> None:
        """A coordinate that rests at an end was never tried for a level direction, as a rate has at a weight of 0."""
        held = [k for k, _ in self.options.closed if np.broadcast_to(best.frozen, best.point.shape)[k]]
        if held and best.value < np.inf:
            point = self.parameters.inward(best.point)
            inside = self.parameters.inward(point, CENTRE_MARGIN)
            for k, value in zip(held, objective.value(varied(point, [(k, inside[k]) for k in held])), strict=True):
                if inside[k] != point[k] and abs(best.value - value) <= SAME_RELATIVE * (1 + abs(value)):
                    raise not_identified(replace(best, direction=np.arange(len(point)) == k), self.options)

    def e_step(self, objective: MixtureObjective, points: Array) -> tuple[Array, Array]:
        """The responsibilities (points, components, rows), and the objective."""
        rows, at = objective.mixture.rows, objective.position(points)
        responsibilities, logs = objective.mixture.responsibilities(rows.block()[:-1], at)
        others = sum(term.sums(at, 0)[0] for term in objective.terms[1:])
        return responsibilities, total(logs, rows.weights) + others

    def maximised(self, rows: Observations, responsibilities: Array) -> Array:
        """The M-step's point for each start, or NaN."""
        points = np.full((len(responsibilities), self.parameters.size), np.nan)
        for own in [slice(None)] if self.batched else range(len(points)):
            with suppress(DeriveError, np.linalg.LinAlgError):
                outcome = self.m_step(rows, responsibilities[own])
                points[own] = self.parameters.pack(outcome.estimates)
                points[[*outcome.refusals]] = np.nan
        return self.parameters.inward(points, START_MARGIN)

    def started(
        self, objective: MixtureObjective, responsibilities: Array, known: Sequence[SearchResult] = ()
    ) -> Array:
        """Where a few rounds of EM take the partitions, best first, less those that fail, collapse or repeat."""
        rows = objective.mixture.rows
        responsibilities = objective.mixture.possible(rows.block()[:-1], responsibilities)
        if self.corners:
            responsibilities = np.where(responsibilities < SLIGHT_RESPONSIBILITY, 0, responsibilities)
        points = np.full((len(responsibilities), self.parameters.size), np.nan)
        value, moving = np.full(len(points), -np.inf), np.arange(len(points))
        for _ in range(1 if not self.explicit else ROUNDS if self.has_derivatives else VECTOR_ROUNDS):
            found = self.maximised(rows, responsibilities)
            is_usable = np.isfinite(found).all(-1)
            if not is_usable.any():
                break
            moving = moving[is_usable]
            points[moving], previous = found[is_usable], value[moving]
            responsibilities, value[moving] = self.e_step(objective, points[moving])
            goes_on = np.isfinite(value[moving]) & (abs(value[moving] - previous) > SETTLED)
            moving, responsibilities = moving[goes_on], responsibilities[goes_on]
            if not len(moving):
                break
            if objective.barrier():  # a weight that is what the others leave must not start at 0
                responsibilities = softened(responsibilities, [START_MARGIN])
        points, value = points[np.isfinite(value)], value[np.isfinite(value)]
        if not len(points):
            return points
        order = np.argsort(-value)
        order = order[~objective.has_collapsed(points)[order]]
        if self.interchangeable:  # otherwise equal values may be relabellings, of which one is to be chosen
            order = order[np.diff(value[order], prepend=np.inf) < -SETTLED]
            order = order[~np.isclose(value[order, None], [each.value for each in known], 0, SETTLED).any(1)]
        return points[order]

    def multistarted(self, objective: MixtureObjective) -> tuple[MixtureObjective, list[SearchResult]]:
        """The distinct maxima of a sketch, best first. The best is rearranged for as long as that gains."""
        sample, count = objective.mixture.rows, self.count
        table = as_table(sample.columns)
        table = table[:, (np.ptp(table, axis=0) > 0) | (np.arange(table.shape[1]) == 0)]
        each = int(np.clip(WORK // (sample.count * count), 4, 16 if self.explicit and self.has_derivatives else 6))
        partitions = first_partitions(table, sample.weights, count, each)
        points = self.started(objective, partitions if self.interchangeable else relabelled(partitions, 8 * each))
        if not len(points):
            raise impossible(self.options)
        objective = objective.centred_at(self.parameters.inward(points[0], CENTRE_MARGIN))

        def in_rounds(starts: Array, most: int, results: list[SearchResult]) -> Iterator[Array]:
            """The most promising, and more of them while none has a maximum."""
            for first in range(0, len(starts), most):
                yield starts[first : first + most]
                if any(result.is_maximum for result in results):
                    break
            yield from self.moved_corners(objective, results)

        def starts(results: list[SearchResult]) -> Iterator[Array]:
            yield from in_rounds(points, 2 * each, results)
            yield from (start[None] for start in given_starts(objective))
            for _ in range(count if count > 1 and results else 0):
                best, others = results[0].value, self.rearrangements(objective, results[0].point, table, each)
                yield from in_rounds(self.started(objective, others, results), each, results)
                if not gains(results[0].value, best):
                    break
            if results and len(poles := objective.poles(results[0].point)) == 1:
                yield poles

        return objective, self.local_maxima_from(objective, starts)

    def rearrangements(self, objective: MixtureObjective, point: Array, table: Array, each: int) -> Array:
        sample, point = objective.mixture.rows, self.parameters.inward(self.parameters.normalised(point))
        responsibilities = self.e_step(objective, point[None])[0]
        found = [rearranged(responsibilities[0], table, sample.weights, max(2 * each, 6 * self.count))]
        if any(each.may_collapse for each in self.components) and self.explicit and sample.size <= VERY_FEW_ROWS:
            found.append(windowed(responsibilities[0], short_runs(sample.count, FEWEST_ROWS + objective.dimension - 2)))
        elif table.shape[1] == 1 and all(each.is_continuous for each in self.components):
            logs = objective.mixture.responsibilities(sample.block()[:-1], objective.position(point[None]))[1][0]
            found.append(windowed(responsibilities[0], crowded_runs(table[:, 0], sample.weights, np.exp(logs))))
        if not self.interchangeable:
            found.insert(0, relabelled(softened(np.repeat(responsibilities, 3, 0))[2:], 24))
        return np.concatenate(found)

    def moved_corners(self, objective: MixtureObjective, results: list[SearchResult]) -> Iterator[Array]:
        """Move each corner of the best ends to other rows' values, for as long as that gains.

        All the near values are tried, and ever fewer beyond.
        """
        rows, parameters = objective.mixture.rows, self.parameters
        columns = rows.subsample(rows.count).block()[:-1] if self.corners else []
        places = [(np.unique(f(*columns)), k) for name, f in self.corners.items() for k in parameters.places[name]]
        reached = -np.inf
        while places and results and gains(results[0].value, reached):
            reached = results[0].value
            for values, place in places:
                steps = np.geomspace(1, len(values), max(20_000 // rows.count, 16)).astype(int)
                found = []
                for result in results[:3]:
                    nearby = values.searchsorted(result.point[place]) + np.r_[-steps, 0, steps]
                    tried = values[np.unique(np.clip(nearby, 0, len(values) - 1))]
                    trials = parameters.inward(np.tile(result.point, (len(tried), 1)), START_MARGIN)
                    trials[:, place] = np.clip(tried, parameters.lower[place], parameters.upper[place])
                    found.append(trials[np.argsort(-objective.value(trials))[: 1 + WORK // max(rows.count, 300)]])
                yield np.concatenate(found)

    def refined(
        self, coarse: MixtureObjective, results: list[SearchResult], rows: Observations
    ) -> tuple[MixtureObjective, list[SearchResult]]:
        """On more of the rows, the maxima of a sample that its error leaves in contention."""
        sample, objective = coarse.mixture.rows, coarse.on(rows)
        # Strata of one column stand for their rows almost exactly; with more columns they are only a sample.
        error = 0.05 / sample.count if as_table(sample.columns).shape[1] == 1 else sample.count**-0.5
        lowest = results[0].value - 5 - rows.size * error
        if self.has_derivatives and not self.corners and (len(results) == 1 or results[1].value < lowest):
            result, is_settled = undamped_newton(objective, [results[0].point], AFTER_SKETCH)
            if is_settled and not objective.is_kinked and not np.any(results[0].frozen):
                return objective, [result]

        def starts(found: list[SearchResult]) -> Iterator[Array]:
            for result in results[:MOST_CONTENDERS]:
                if not (found and found[0].is_maximum and result.value < lowest):
                    yield self.parameters.inward(result.point[None], START_MARGIN)
            yield from self.moved_corners(objective, found)

        return objective, self.local_maxima_from(objective, starts)

    def local_maxima_from(self, objective: MixtureObjective, starts: Starts) -> list[SearchResult]:
        optimiser = None if self.has_derivatives else partial(self.extrapolated, objective)
        return multistart(objective, self.options, starts, optimiser)

    def update(self, objective: MixtureObjective, point: Array) -> Array:
        """One round of EM."""
        responsibilities, value = self.e_step(objective, point[None])
        if not np.isfinite(value).all():
            raise NoEstimate(COLLAPSING)
        return self.parameters.pack(self.m_step(objective.mixture.rows, responsibilities[0]).estimates)

    def followed(self, objective: MixtureObjective, start: Array, tolerance: float, cycles: int) -> list[SearchResult]:
        """Where EM leads, unless a component collapses on the way."""
        with suppress(DeriveError, np.linalg.LinAlgError):
            complete = self.m_step(objective.mixture.rows, self.e_step(objective, start[None])[0][0])
            scale = np.nan_to_num(self.parameters.pack(complete.standard_errors()), nan=np.inf)
            return [fixed_point(partial(self.update, objective), objective.value, start, scale, tolerance, cycles)]
        return []

    def extrapolated(self, objective: MixtureObjective, starts: Array) -> list[SearchResult]:
        """A brief run from each start, and a longer one from the best. Whether that has converged is seen later."""
        brief = [end for start in starts for end in self.followed(objective, start, ROUGHLY, BRIEF_CYCLES)]
        best = objective.admissible(brief)[:4]
        ends = [end for each in best for end in self.followed(objective, each.point, ROUGHLY, SKETCH_CYCLES)]
        return [replace(end, status=Status.MAXIMUM) for end in ends]

    def converged(self, objective: MixtureObjective, results: list[SearchResult]) -> list[SearchResult]:
        for result in results:
            for end in objective.admissible(self.followed(objective, result.point, EXACTLY, MOST_CYCLES)):
                if not end.is_maximum:
                    raise NoEstimate("EM does not settle")
                return [end]
        raise impossible(self.options)

    def supplemented_covariance(self, objective: MixtureObjective, point: Array) -> Covariance:
        """Meng and Rubin's rule: with C the complete data's covariance and J the slope of EM's map, (I − J)⁻¹C."""
        parameters = self.parameters
        outcome = self.m_step(objective.mixture.rows, self.e_step(objective, point[None])[0][0])
        entries = np.unique(parameters.entry_places, return_index=True)[1]
        complete = outcome.covariance_matrix()[np.ix_(entries, entries)]
        is_edge = parameters.same_simplex.diagonal() & (point < EXACTLY)  # EM only approaches a probability of 0
        complete = np.where(is_edge | is_edge[:, None], np.nan, complete)
        scale = np.nan_to_num(np.sqrt(complete.diagonal()))
        inverse = np.where(scale > EXACTLY * abs(point), 1 / scale, 0)
        variances, axes = np.linalg.eigh(np.nan_to_num(complete) * inverse * inverse[:, None])
        axes, deviations = axes[:, variances > EXACTLY], np.sqrt(variances[variances > EXACTLY])
        steps = axes * deviations * scale[:, None]  # each of one standard error, and within the constraints
        moves = [self.update(objective, point + NUDGE * s) - self.update(objective, point - NUDGE * s) for s in steps.T]
        rates = np.array(moves) / (2 * NUDGE) * inverse @ axes / deviations
        seen = np.eye(len(deviations)) - (rates + rates.T) / 2
        if np.linalg.eigvalsh(seen)[0] < LEAST_SEEN:
            raise NoEstimate(f"other values fit just as well; {TOO_MANY}")
        found = np.where(np.isnan(complete), np.nan, steps @ np.linalg.solve(seen, steps.T))
        places = np.ix_(parameters.entry_places, parameters.entry_places)
        return dense_covariance(shapes_of(parameters.unpack(point)), found[places])

    def in_order(self, result: SearchResult) -> SearchResult:
        """With interchangeable components ascending in the first entry that differs."""
        if not self.interchangeable:
            return result
        own = [self.parameters.places[name].reshape(self.count, -1) for name in self.interchangeable]
        turn, order = np.lexsort(result.point[np.hstack(own)].T[::-1]), np.arange(self.parameters.size)
        for places in own:
            order[places] = places[turn]
        unit, frozen, at_kink = (
            np.broadcast_to(each, order.shape)[order] for each in (result.unit, result.frozen, result.at_kink)
        )
        hessian = None if result.hessian is None else result.hessian[np.ix_(order, order)]
        return replace(result, point=result.point[order], hessian=hessian, unit=unit, frozen=frozen, at_kink=at_kink)
