"""The objective of parameters that are arrays, as a sum of terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array
from derive.runtime.gram import exceeds
from derive.runtime.messages import in_words
from derive.runtime.observations import total
from derive.runtime.optimize.equalities import Equalities
from derive.runtime.optimize.marginal import MarginalTerm
from derive.runtime.optimize.mixture import MixtureTerm, row_scores
from derive.runtime.optimize.objective import NO_WIDTH, Derivatives, NewtonStep, Objective
from derive.runtime.optimize.parameters import Parameters
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchResult, Status
from derive.runtime.optimize.terms import ArrayBody, Position, Term

SCALING_ROWS = 1024  # enough to judge how far a coordinate must move to matter
FEW_FLOATS = 1e-15  # of a coordinate
CLEAR_CURVATURE = 1e-9  # of the diagonal: what must be left of it for Newton's whole step to be trusted
LEAST_CURVATURE = 1e-4  # per unit: a standard error of a hundred units needs the careful search


@dataclass
class ArrayObjective(Objective):
    """The `likelihood` terms plus the `priors`. Its ranges are set by `centred_at`."""

    parameters: Parameters
    likelihood: Sequence[Term | MixtureTerm | MarginalTerm]
    priors: Sequence[Term] = ()
    ranges: list[Range] = field(default_factory=list)
    guesses: Sequence[Array] = ()
    widths: Array | None = None
    borrowed: Array | None = None  # a Hessian that steps use in place of their own
    equalities: Equalities | None = None
    is_costly: bool = False

    def __post_init__(self) -> None:
        self.terms = [*self.likelihood, *self.priors]
        self.count = max((term.rows.count for term in self.likelihood), default=0)
        self.size = max(sum(term.rows.size * term.factor for term in self.likelihood), 1.0)
        self.is_kinked = any(body.is_kinked for term in self.terms for body, _ in term.bodies)
        self.has_prior = bool(self.priors)

    def position(self, points: Array, units: Array | None = None) -> Position:
        """For points whose simplexes sum to 1."""
        size = self.parameters.size
        units = np.ones(points.shape) if units is None else units
        widths = np.full(size, NO_WIDTH) if self.widths is None else self.widths
        return Position(self.parameters, points.reshape(-1, size), units.reshape(-1, size), widths, size)

    def sums(self, at: Position, order: int) -> list[Any]:
        """The value, and the derivatives up to this order, with the entries of each simplex taken to be free."""
        terms = [*self.terms, *([self.equalities] if self.equalities else [])]
        return [sum(parts) for parts in zip(at.zeros(order), *(term.sums(at, order) for term in terms), strict=True)]

    def _evaluate(self, point: Array, unit: Array, order: int) -> list[Array]:
        totals = self.parameters.totals(point) if self.parameters.simplexes else 1.0
        at = self.position(point / totals, unit / totals)
        found = self.sums(at if self.borrowed is None else replace(at, needs_value=False), order)
        if self.parameters.simplexes:
            found = _through_probabilities(found, at, np.reshape(totals, at.points.shape), self.size)
        return [each.reshape(point.shape[:-1] + each.shape[1:]) for each in found]

    def derivatives(self, point: Array, unit: Array) -> Derivatives:
        return tuple(self._evaluate(point, unit, 2))  # type: ignore[return-value]

    def gradient(self, points: Array, unit: Array) -> tuple[Any, Any]:
        return tuple(self._evaluate(points, unit, 1))  # type: ignore[return-value]

    def value(self, points: Array) -> Any:
        (value,) = self._evaluate(points, np.ones(points.shape), 0)
        return np.where(np.isnan(value), -np.inf, value)

    def log_prior(self, point: Array) -> Any:
        at = self.position(self.parameters.normalised(point))
        return np.sum([term.sums(at, 0)[0] for term in self.priors] or at.zeros(0), 0).reshape(point.shape[:-1])

    def values_at(self, point: Array) -> dict[str, Any]:
        return self.parameters.unpack(self.parameters.normalised(point))

    def point_of(self, values: Mapping[str, Any]) -> Array:
        found = self.values_at(self.box.centre)
        for name in found.keys() & values.keys():
            if np.shape(values[name]) not in ((), shape := np.shape(found[name])):
                raise DataError(f"the start of {name} has shape {np.shape(values[name])}, but must have {shape}")
            found[name] = np.broadcast_to(values[name], shape)
        return self.parameters.coordinates(found)

    @property
    def parts(self) -> list[Range]:
        return [self.box]

    def newton_step(self, point: list[Any], charts: list[tuple[Any, Any, Any]]) -> NewtonStep:
        ((unit, below, above),) = charts
        if self.borrowed is None:
            value, gradient, hessian = self.derivatives(point[0], unit)
        else:
            (value, gradient), hessian = self.gradient(point[0], unit), self.borrowed * unit * unit[:, None]
        curvature = -hessian - np.diag(gradient * (below - above))
        diagonal = curvature.diagonal()
        if not (np.isfinite(value) and exceeds(curvature, CLEAR_CURVATURE * diagonal + LEAST_CURVATURE)):
            return NewtonStep(np.float64(-np.inf), [0 * unit], np.float64(np.inf), np.float64(0), np.False_)
        step = np.linalg.solve(curvature, gradient)
        return NewtonStep(value, [step], abs(step).max(), step @ gradient, np.True_, hessian)

    def with_curvature_of(self, rough: SearchResult) -> Self:
        return replace(self, borrowed=rough.hessian / rough.unit / rough.unit[:, None])

    def with_rows(self, change: Callable[[Any], Any]) -> Self:
        """With other rows for the likelihood, weighted up to stand for those that it has."""
        terms = [replace(term, rows=change(term.rows)) for term in self.likelihood]
        pairs = zip(terms, self.likelihood, strict=True)
        return replace(
            self, likelihood=[replace(new, factor=old.factor * old.rows.size / new.rows.size) for new, old in pairs]
        )

    def subsample(self, count: int) -> Self:
        return self.with_rows(lambda rows: rows.subsample(count)) if self.count > count else self

    def rounded(self, widths: Array) -> Self:
        return replace(self, widths=widths)

    def barrier(self, strict: bool = False) -> "ArrayObjective | None":
        """One that is not of the rows weighs as much as they do, so that a climb keeps well clear of it at first."""
        own = [wall for term in self.likelihood if (wall := term.barrier(strict))]
        joint = [replace(wall, factor=self.size) for term in self.priors if (wall := term.barrier(strict))]
        return ArrayObjective(self.parameters, own, joint, self.ranges, widths=self.widths) if own or joint else None

    def centred_at(self, point: Array, guesses: Sequence[Array] = ()) -> Self:
        """With ranges in which a step moves one row's log-likelihood by about 1."""
        parameters, scale = self.parameters, self.subsample(SCALING_ROWS).step_scale(point)
        ranges = [*map(Range, parameters.lower, parameters.upper, scale, point)]
        return replace(self, ranges=ranges, guesses=guesses, widths=NO_WIDTH * scale)

    def step_scale(self, point: Array) -> Array:
        """From the rows' squared scores, which a kink leaves finite. Without any, from the constraints or the point."""
        unit = np.where(point == 0, 1, abs(point))
        scale = np.full(len(point), np.nan)
        for objective in filter(None, (self, self.barrier())):
            at = objective.position(self.parameters.normalised(point), unit)
            squares = sum((_squared_scores(term, at) for term in objective.likelihood), np.zeros(len(point)))
            scale = np.where((scale > 0) & (scale < np.inf), scale, unit * np.sqrt(self.size / squares))
        return np.where((scale > 0) & (scale < np.inf), scale, 1 + abs(point))

    def admissible(self, results: list[SearchResult]) -> list[SearchResult]:
        """Where the floats' spacing matters to one row, the scale has shrunk onto residuals that are only rounding."""
        places = self.parameters.coefficients
        for result in results if len(places) else ():
            if (
                result.is_maximum
                and (self.subsample(SCALING_ROWS).step_scale(result.point) < FEW_FLOATS * abs(result.point))[
                    places
                ].any()
            ):
                result.shown_to_be(Status.UNBOUNDED)
                result.direction = -1 * (self.parameters.lower == 0)
        return results

    def explanation(self, result: SearchResult) -> str:
        """A coefficient runs off only if the outcomes are separated, and a scale to 0 only if the fit is exact."""
        parameters, blocks = self.parameters, self.parameters.blocks
        names = list(dict.fromkeys(parameters.owners[result.direction != 0]))
        matrices = [block.column for block in blocks.values() if block.column and block.shape]
        if result.status is Status.NOT_IDENTIFIED or not names or not matrices:
            return ""
        if all(blocks[name].column for name in names):
            grow = "grows" if len(names) == 1 else "grow"
            return (
                f"the objective keeps rising as {in_words(names)} {grow} without bound, "
                f"because the columns of {in_words(matrices)} separate the outcomes; a prior would give an estimate"
            )
        shrinking = list(dict.fromkeys(parameters.owners[(result.direction < 0) & (parameters.lower == 0)]))
        if shrinking and result.status is Status.UNBOUNDED:
            return (
                f"the objective keeps rising as {in_words(shrinking)} → 0, because the predictor fits the data exactly"
            )
        return ""


def _squared_scores(term: Term | MixtureTerm | MarginalTerm, at: Position) -> Array:
    """For each coordinate, the sum over the rows of its squared score per unit."""
    *columns, weights = term.rows.subsample(SCALING_ROWS).block()
    if any(isinstance(body, ArrayBody) for body, _ in term.bodies):
        return np.zeros(at.parameters.size)
    jets = [body.evaluate((*columns, *code), at, 1) for body, code in term.bodies]  # type: ignore[union-attr]
    if isinstance(term, MixtureTerm):
        responsibilities = term.responsibilities(columns, at)[0]
    else:
        responsibilities = np.ones((1, 1, len(columns[0])))
    scores = np.nan_to_num(row_scores(jets, responsibilities, at)[0][0], posinf=0, neginf=0)
    return total(scores**2, weights) * term.factor


def _through_probabilities(found: list[Array], at: Position, totals: Array, weight: float) -> list[Array]:
    """From derivatives in shares p = w/s to those in the free numbers w.

    The shares are the same for any s, so weight·(log s − s + 1) is added, which makes s = 1 the best.
    """
    same, probabilities, units = at.parameters.same_simplex, at.points, at.units
    members = np.maximum(same.sum(-1), 1)
    value = found[0] + weight * ((np.log(totals) - totals + 1) / members).sum(-1)
    if len(found) == 1:
        return [value]
    jacobian = np.eye(len(same)) - same * (probabilities / units)[:, :, None] * units[:, None, :]
    gradient = (found[1][:, None] @ jacobian)[:, 0]
    pulled = [value, gradient + weight * (1 - totals) * units]
    if len(found) == 2:
        return pulled
    outer = gradient[:, :, None] * units[:, None, :]
    gauge = weight * units[:, :, None] * units[:, None, :]
    return [*pulled, jacobian.mT @ found[2] @ jacobian - same * (outer + outer.mT + gauge)]
