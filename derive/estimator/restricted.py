"""A local maximum of the likelihood under the constraints of a null hypothesis, in numbers."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, optimize, special
from sympy import Expr

from derive.domains import Domain
from derive.errors import NoEstimate
from derive.estimator.entries import Expression, Place
from derive.estimator.fitted import Fitted
from derive.estimator.uncertainty.charts import Entries
from derive.estimator.uncertainty.intervals import Function
from derive.estimator.uncertainty.regions import MOST_PROFILED
from derive.estimator.uncertainty.unconstrained import DEEPEST, UnconstrainedObjective, width
from derive.inference.null_models import require_possible
from derive.limits import require_within
from derive.runtime.data.inputs import Array
from derive.runtime.optimize.scans import even_points

STAGES = (0.25, 0.5, 0.75, 1.0)  # of the way from the estimate to the null; each starts from the one before
MOST_RESTARTS = 8
SCATTERED_STARTS = 8
SETTLED = 1e-10  # nats that a restart may still gain
MET = 1e-7  # of a constraint's standard error
INDEPENDENT = 1e-9  # of the largest singular value of the constraints' gradients
STEP = 1e-4  # standard errors, for a central difference
LEAST_FALL = 1e-4  # nats, over one standard error of a parameter that the null leaves free


class Gaps:
    """Left side less right side of each constraint, as functions of the parameters."""

    def __init__(
        self, fit: Fitted, pairs: Sequence[tuple[Expr, Expr]], entries: Mapping[str, tuple[str, Place]]
    ) -> None:
        self.fit, self.pairs, self.entries = fit, pairs, entries
        self.functions = [self.function(left - right) for left, right in pairs]

    def function(self, value: Expr) -> Function:
        return Function(self.fit, Expression(value, self.entries))

    def __call__(self, point: Sequence[Array]) -> Array:
        return np.array([function(point) for function in self.functions])

    def wald(self) -> tuple[float, int]:
        """The Wald statistic of linear constraints, and how many of them are independent."""
        slopes, seen = np.array([function.gradient() for function in self.functions]), self(self.functions[0].estimates)
        held = np.flatnonzero(slopes.any(0))
        covariance = slopes[:, held] @ self.fit.covariance[np.ix_(held, held)] @ slopes[:, held].T
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
        errors = np.where(errors > 0, errors, 1.0)
        correlation = covariance / errors / errors[:, None]
        inverse, rank = linalg.pinvh(correlation, rtol=INDEPENDENT, return_rank=True)
        scaled = seen / errors
        require_possible(rank > 0 and np.allclose(correlation @ inverse @ scaled, scaled, atol=MET * abs(scaled).max()))
        return float(scaled @ inverse @ scaled), int(rank)


class Restricted:
    """A peak of the likelihood under the null. It starts at the centre of the objective's coordinates.

    A constraint that gives one number its value pins it, even at an end of its range. The others are `loose`, and a
    search over the `free` coordinates keeps them.
    """

    def __init__(self, objective: UnconstrainedObjective, gaps: Gaps) -> None:
        self.objective, self.gaps = objective, gaps
        self.estimates = self.objective.estimates
        require_within(self.objective.size, MOST_PROFILED, "free parameters in a test with no pivot")
        self.pins: dict[tuple[int, Place], float] = {}
        self.loose = np.array([not self._pin(*pair) for pair in gaps.pairs])
        pinned = [self._axis(*key) for key in self.pins]
        self.free = np.setdiff1d(np.arange(self.objective.size), pinned)
        self.best = np.zeros(len(self.free))

    def _pin(self, left: Expr, right: Expr) -> bool:
        names = self.objective.names
        for side, value in ((left, right), (right, left)):
            name = getattr(side, "name", "")
            array, at = self.gaps.entries.get(name, (name, ()))
            if array not in names or (level := self.gaps.function(value)).used & {*names}:
                continue
            place, number = names.index(array), level(self.estimates)
            if isinstance(self.objective.charts[place], Entries):
                require_possible(self.pins.setdefault((place, at), number) == number and self._allows(place, number))
                return True
        return False

    def _domain(self, place: int) -> Domain:
        return self.objective.problem.block(self.objective.parameters[place]).domain

    def _ends(self, place: int) -> tuple[float, float]:
        stretch = self.objective.stretch(self._domain(place))
        return stretch.lower, stretch.upper

    def _allows(self, place: int, value: float) -> bool:
        domain, (lower, upper) = self._domain(place), self._ends(place)
        is_an_end = (value == lower and domain.lower_closed) or (value == upper and domain.upper_closed)
        return lower < value < upper or is_an_end

    def _axis(self, place: int, at: Place) -> int:
        start = self.objective.stops[place] - self.objective.charts[place].size
        return int(start + (np.ravel_multi_index(at, self.estimates[place].shape) if at else 0))

    @property
    def is_at_an_end(self) -> bool:
        return any(value in self._ends(place) for (place, _), value in self.pins.items())

    @cached_property
    def axes(self) -> Array:
        """The free coordinates, scaled so that the objective is nearly round in them."""
        identity, covariance = np.eye(self.objective.size)[self.free], self.objective.covariance
        if not len(self.free) or not np.isfinite(covariance).all():
            return (identity * np.reshape([width(self.objective.drop, axis) for axis in identity], (-1, 1))).T
        scale = np.sqrt(covariance.diagonal())
        precision = np.linalg.pinv(covariance / scale / scale[:, None], hermitian=True)[np.ix_(self.free, self.free)]
        values, vectors = np.linalg.eigh(precision)
        return (identity * scale).T @ vectors / np.sqrt(np.maximum(values, INDEPENDENT))

    def point(self, w: Array, stage: float = 1.0) -> list[Array]:
        point = [np.array(value, float) for value in self.objective.point(self.axes @ w)]
        for (place, at), value in self.pins.items():
            point[place][at] = value if stage == 1 else (1 - stage) * self.estimates[place][at] + stage * value
        return point

    @property
    def values(self) -> dict[str, Array]:
        """The parameters at the best point so far, by name."""
        return dict(zip(self.objective.names, self.point(self.best), strict=True))

    def drop(self, w: Array, stage: float = 1.0) -> float:
        return float(self.objective.top - self.objective.objective(self.point(w, stage)))

    def _slopes(self, w: Array) -> Array:
        """Of the constraints that pin nothing."""
        rises = [self.gaps(self.point(w + way)) - self.gaps(self.point(w - way)) for way in STEP * np.eye(len(w))]
        return np.reshape(rises, (len(w), len(self.loose))).T[self.loose] / (2 * STEP)

    @cached_property
    def _combinations(self) -> Array:
        """Independent combinations of those constraints, each in its own standard errors."""
        slopes = self._slopes(np.full(len(self.free), STEP))
        lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
        require_possible(np.isfinite(lengths).all() and lengths.all())
        if not slopes.size:
            return np.zeros((0, 0))
        left, values, _ = np.linalg.svd(slopes / lengths, full_matrices=False)
        kept = values > np.sqrt(INDEPENDENT)
        return (left[:, kept] / values[kept] / lengths).T

    @property
    def rank(self) -> int:
        return len(self.pins) + len(self._combinations)

    @property
    def loglik(self) -> float:
        return float(self.objective.objective(self.point(self.best)))

    def follow(self) -> None:
        """Move the constraints from where the start meets them to the null, and keep to the peak on the way."""
        if len(self.free):
            for stage in STAGES:
                self.best = self._descend(self.best, stage)
            self._settle()
        require_possible(self._meets_the_null(self.best))

    def look_around(self) -> None:
        """Start again from points that are spread over the region in which a higher peak could lie."""
        radius = np.sqrt(2 * max(self.drop(self.best), 0))
        for ray in special.ndtri(even_points(SCATTERED_STARTS, len(self.free))):
            end = self._descend(radius * ray, 1.0)
            if self.drop(end) < self.drop(self.best) - LEAST_FALL and self._meets_the_null(end):
                self.best = end
                self._settle()

    def _settle(self) -> None:
        for _ in range(MOST_RESTARTS):
            last, self.best = self.drop(self.best), self._descend(self.best, 1.0)
            if not abs(self.drop(self.best) - last) > SETTLED * (1 + abs(last)):
                return
        raise NoEstimate("no maximum of the likelihood was found under the null")

    def _meets_the_null(self, w: Array) -> bool:
        tolerance = MET * np.linalg.norm(self._slopes(w), axis=1) if len(w) else SETTLED
        return bool((abs(self.gaps(self.point(w))[self.loose]) <= tolerance).all())

    def _descend(self, start: Array, stage: float) -> Array:
        def drop(w: Array) -> float:
            return float(np.arcsinh(np.nan_to_num(self.drop(w, stage), nan=DEEPEST**2, posinf=DEEPEST**2)))

        if not self.loose.any():
            is_smooth = np.isfinite(self.objective.covariance).all()
            options = {"jac": "3-point", "tol": SETTLED} if is_smooth else {"method": "Powell", "tol": SETTLED / 100}
            return np.atleast_1d(optimize.minimize(drop, start, **options).x)
        left = (1 - stage) * self.gaps(self.estimates)[self.loose]
        meets = {
            "type": "eq",
            "fun": lambda w: self._combinations @ (self.gaps(self.point(w, stage))[self.loose] - left),
        }
        return optimize.minimize(drop, start, (), "SLSQP", "3-point", constraints=meets, tol=SETTLED / 1000).x

    def is_certain(self) -> bool:
        """Whether the null makes the data impossible, or certain."""
        return self.loglik == -np.inf or (self.loglik == 0 and self.is_at_an_end)

    def is_regular(self) -> bool:
        """Whether what the null leaves free has a peak of its own, inside its range."""
        along = () if self.loose.any() else np.eye(len(self.free))
        here, point = self.drop(self.best), self.point(self.best)
        has_peak = all(self.drop(self.best + way * axis) > here + LEAST_FALL for axis in along for way in (1, -1))
        return has_peak and not any(self._is_on_an_end(place, point) for place in range(len(point)))

    def _is_on_an_end(self, place: int, point: list[Array]) -> bool:
        is_near = np.isclose(point[place][..., None], self._ends(place), rtol=0, atol=SETTLED).any(-1)
        is_near &= np.isin(self.estimates[place], self._ends(place))
        return any(is_near[at] and (place, at) not in self.pins for at in np.ndindex(point[place].shape))
