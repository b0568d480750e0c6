"""The estimate, standard error and profile-likelihood interval of any function of the parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import optimize, special

from derive import printer
from derive.algebra.evaluate import evaluate
from derive.algebra.numbers import Undefined, Unknown, is_matrix, mp
from derive.errors import DataError, ModelError, NoEstimate
from derive.estimator.entries import Expression
from derive.estimator.fitted import Fitted
from derive.estimator.uncertainty.charts import Entries, Simplex
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective, width
from derive.expressions import Quantile, Statistic, varies
from derive.limits import require_within
from derive.runtime.data.inputs import Array
from derive.runtime.floats import EPSILON, TINY

MOST_PROFILED = 300
MOST_SLIDES = 60
FARTHEST = 1e9  # in standard errors; an objective that has not fallen by here never will
REACHES = (12, 24, 48, 96, 192, 384)  # in e-folds. Formulas lose their digits far out, so each is tried only if need be
LEVELLED = 0.02  # nats over the last quarter of the way
WHOLE = 1e-9  # an end that is so near a whole number is on it
LEAST_GAIN = 1e-9  # of the function's scale, or in nats beyond the rim: less is rounding
ROOT_TOLERANCE, SLIDE_TOLERANCE = 1e-13, 1e-12  # in standard errors along a ray, and in the gain along the rim
LEAST_STEP = 1e-5  # standard errors for a central difference, where rounding is slight
DEEPEST = 1e6  # nats: stands for an infinite fall, which would stop SciPy's searches


class Function:
    """An expression in the parameters, at sixty digits so that its differences are derivatives."""

    def __init__(self, fit: Fitted, expression: Expression) -> None:
        self.expression, self.names = expression.value, list(fit.estimates)
        if varies(self.expression) or self.expression.has(Statistic):
            raise ModelError(f"expected a function of the parameters, but {printer.text(self.expression)} holds data")
        # Each symbol is a whole array, at the place (), or one of its entries.
        self.sources = {s.name: expression.entries.get(s.name, (s.name, ())) for s in self.expression.free_symbols}
        self.used = {name for name, _ in self.sources.values()}
        self.given = {name: np.asarray(value, float) for name, value in (fit.sizes | fit.constants).items()}
        self.estimates = [np.asarray(value, float) for value in fit.estimates.values()]

    def exactly(self, point: Sequence[Array]) -> Any:
        arrays = self.given | dict(zip(self.names, point, strict=True))
        values = {key: arrays[name][at] for key, (name, at) in self.sources.items() if name in arrays}
        return evaluate(self.expression, {key: np.asarray(value).tolist() for key, value in values.items()}, noise=0)

    def depends_on(self, place: int) -> Array:
        """For each entry of a parameter, whether the expression holds it."""
        is_held = np.zeros(self.estimates[place].shape, bool)
        for name, at in self.sources.values():
            if name == self.names[place]:
                is_held[at] = True
        return is_held.ravel()

    def __call__(self, point: Sequence[Array]) -> float:
        try:
            return float(self.exactly(point))
        except Undefined:
            return np.nan

    def derivative(self, place: int, entry: int) -> float:
        ends, estimate = [], self.estimates[place]
        step = mp.mpf(2) ** -70 * (abs(estimate.flat[entry]) or 1)
        for side in (1, -1):
            moved = estimate.astype(object)
            moved.flat[entry] = mp.mpf(estimate.flat[entry]) + side * step
            ends.append(self.exactly([moved if k == place else each for k, each in enumerate(self.estimates)]))
        return float((ends[0] - ends[1]) / (2 * step))


def function_value(fit: Fitted, expression: Expression) -> float | Array:
    function = Function(fit, expression)
    try:
        value = function.exactly(function.estimates)
    except Unknown:
        raise NoEstimate(f"no value was found for {expression.text}: it holds an integral that may diverge") from None
    except Undefined:
        raise NoEstimate(f"{expression.text} has no finite value at the estimate") from None
    return np.array(value.tolist(), float).squeeze(1 if value.cols == 1 else ()) if is_matrix(value) else float(value)


def function_se(fit: Fitted, expression: Expression) -> float | None:
    """By the delta method; None if the function holds a parameter that has no standard error."""
    function, derivatives = Function(fit, expression), []
    function_value(fit, expression)
    for place in range(len(function.names)):
        try:
            derivatives += [
                function.derivative(place, k) if held else 0.0 for k, held in enumerate(function.depends_on(place))
            ]
        except Undefined:
            return None
    held = np.flatnonzero(derivatives)
    gradient, covariance = np.array(derivatives)[held], fit.covariance[np.ix_(held, held)]
    variance = gradient @ covariance @ gradient
    return float(np.sqrt(max(variance, 0.0))) if held.size and np.isfinite(variance) else None


def tail_of(level: float) -> float:
    """The probability that an interval leaves out."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise DataError(f"the level of an interval lies between 0 and 1, as 0.95 does; got {level!r}")
    return 1 - float(level)


def profile_interval(fit: Fitted, expression: Expression, level: float = 0.95) -> tuple[Any, Any]:
    """The least and greatest values of a function where the objective is near enough to its maximum.

    For a whole vector or matrix, these are arrays of each entry's ends.
    """
    tail, function = tail_of(level), Function(fit, expression)
    if any(each.args[-1] == 1 for each in expression.value.atoms(Quantile)):
        raise NoEstimate("the quantile of a count moves in steps; ask for the interval of a probability instead")
    with np.errstate(all="ignore"):
        unconstrained = UnconstrainedObjective(fit)
        if not unconstrained.size:  # the probability of the only label
            return function_value(fit, expression), function_value(fit, expression)
        held = [place for place, name in enumerate(function.names) if name in function.used]
        # Twice the fall is χ² with one degree of freedom, but with two for each end of the support that is estimated.
        freedom = 2 * len(held) if held and all(map(unconstrained.is_on_data, held)) else 1
        floor = unconstrained.top - special.chdtri(freedom, tail) / 2
        first, *others = unconstrained.modes
        profiles = [Profile(mode, mode.top - floor) for mode in (first, *(each for each in others if each.top > floor))]
        if expression.value in unconstrained.parameters:
            return _entry_ends(profiles, held[0])
        if np.ndim(function_value(fit, expression)):
            raise DataError(f"{printer.text(expression.value)} is not one number; ask for the interval of one entry")
        return _end(profiles, function, -1), _end(profiles, function, 1)


def _end(profiles: Sequence[Profile], function: Callable[[Sequence[Array]], float], side: int) -> float:
    """The outermost, of the regions around all the peaks."""
    return side * max(side * profile.end(function, side) for profile in profiles)


def _entry(place: int, at: tuple[int, ...], point: Sequence[Array]) -> float:
    return float(point[place][at])


def _entry_ends(profiles: Sequence[Profile], place: int) -> tuple[Any, Any]:
    unconstrained = profiles[0].unconstrained
    shape = unconstrained.estimates[place].shape
    lower, upper = (
        np.reshape([_end(profiles, partial(_entry, place, at), side) for at in np.ndindex(shape)], shape)
        for side in (-1, 1)
    )
    if unconstrained.domains[unconstrained.parameters[place]].integer:
        lower, upper = np.ceil(lower - WHOLE), np.floor(upper + WHOLE)
    return (lower, upper) if shape else (float(lower), float(upper))


class Profile:
    """The region where the objective is within `fall` of its maximum, in coordinates that make it nearly round."""

    def __init__(self, unconstrained: UnconstrainedObjective, fall: float) -> None:
        require_within(unconstrained.size, MOST_PROFILED, "free parameters in a profile interval")
        if any(domain.outcomes for domain in unconstrained.domains.values()):
            raise NoEstimate("a parameter with listed values has no profile; use posterior.interval")
        self.unconstrained, self.fall, self.top = unconstrained, fall, unconstrained.top
        self.reach = REACHES[0]
        if not np.isfinite(self.top):
            raise NoEstimate("the objective is infinite at the estimate, so it has no profile; use posterior.interval")
        self.axes = np.eye(unconstrained.size)
        if np.isfinite(unconstrained.covariance).all():
            scale = np.sqrt(unconstrained.covariance.diagonal())
            values, vectors = np.linalg.eigh(unconstrained.covariance / scale / scale[:, None])
            self.axes = scale[:, None] * vectors * np.sqrt(np.maximum(values, EPSILON))
        else:
            self.axes = np.diag([width(self.drop, axis) for axis in np.eye(unconstrained.size)])
        flat = np.concatenate([estimate.ravel() for estimate in unconstrained.estimates])
        moves = [np.concatenate([each.ravel() for each in unconstrained.point(way)]) - flat for way in self.axes.T]
        spacing = np.spacing(abs(flat)) / np.maximum(np.abs(moves).max(0), np.spacing(abs(flat)))
        self.noise = max(np.spacing(abs(self.top)), spacing.max())  # in the objective, from its size or an estimate's

    def drop(self, w: Array) -> float:
        fallen = self.unconstrained.drop(self.axes @ w)
        return float(fallen) if abs(fallen) < DEEPEST else DEEPEST

    def end(self, function: Callable[[Sequence[Array]], float], side: int) -> float:
        """Go out along the steepest ray to the region's rim, and then along the rim while the function gains."""
        unconstrained, origin = self.unconstrained, np.zeros(self.unconstrained.size)
        centre = function(unconstrained.estimates)

        def gain(w: Array) -> float:
            return side * (function(unconstrained.point(self.axes @ w)) - centre)

        rises = np.nan_to_num([[gain(way * 0.1 * axis) for axis in np.eye(unconstrained.size)] for way in (1, -1)])
        ray = np.where(rises[0] >= rises[1], 1, -1) * np.maximum(rises.max(0), 0)
        if not ray.any():
            return float(centre)
        scale, ray = 10 * abs(ray).max(), ray / abs(ray).max()
        for self.reach in REACHES:
            best = self._along_rim(lambda w: gain(w) / scale, self._rim(origin, ray / np.linalg.norm(ray)))
            if not self._is_still_falling(best):
                break
        if not (running := self._has_run_off(best)).any():
            return float(function(unconstrained.point(self.axes @ best)))
        limit = function(unconstrained.point(self.axes @ best * np.where(running, 4.0, 1.0)))
        return float(limit) if side * (limit - centre) < 2 * gain(best) else side * np.inf

    def _along_rim(self, gain: Callable[[Array], float], best: Array) -> Array:
        for _ in range(MOST_SLIDES if self.unconstrained.size > 1 else 0):
            if self._has_run_off(best).any():
                break
            slid = self._slide(lambda w: np.arcsinh(np.nan_to_num(gain(w))), best)
            if not gain(slid) > gain(best) + LEAST_GAIN:
                break
            best = slid
        return best

    def _is_still_falling(self, w: Array) -> bool:
        """Whether the profile of a logarithm that has gone out of reach has yet to level off."""
        running = self._has_run_off(w) & self._is_logarithm
        if not running.any():
            return False
        others = np.diag(np.linalg.norm(self.axes, axis=1))[~running]

        def least_drop(z: Array) -> float:
            def drop(moves: Array) -> float:
                return min(np.nan_to_num(self.unconstrained.drop(z + moves @ others), nan=DEEPEST), DEEPEST)

            origin = np.zeros(len(others))
            return optimize.minimize(drop, origin, method="Nelder-Mead").fun if len(others) else drop(origin)

        return least_drop(self.axes @ w) - least_drop(self.axes @ w * 3 / 4) > LEVELLED

    def _rim(self, start: Array, ray: Array) -> Array:
        """Where a ray from inside first leaves the region, or a point far along it if it never does."""
        near, far = 0.0, np.sqrt(2 * self.fall)
        while self.drop(start + far * ray) < self.fall:
            if self._has_run_off(start + far * ray).any():
                return start + far * ray
            near, far = far, far + min(far, self._stride(ray))
        return start + ray * optimize.brentq(
            lambda t: self.drop(start + t * ray) - self.fall, near, far, xtol=ROOT_TOLERANCE
        )

    @cached_property
    def _is_logarithm(self) -> Array:
        charts = [chart.weights if isinstance(chart, Simplex) else chart for chart in self.unconstrained.charts]
        return np.concatenate(
            [
                (chart.inward == 0) & (not chart.stretch.is_line)
                if isinstance(chart, Entries)
                else np.zeros(chart.size, bool)
                for chart in charts
            ]
        )

    def _stride(self, way: Array) -> float:
        """The longest step that changes no logarithm by more than 4, since formulas lose their digits far out."""
        return 4 / abs(self.axes @ way)[self._is_logarithm].max(initial=TINY)

    def _has_run_off(self, w: Array) -> Array:
        """The coordinates that have gone so far that only rounding could change the objective."""
        far = FARTHEST * np.linalg.norm(self.axes, axis=1)
        return abs(self.axes @ w) > np.where(self._is_logarithm, self.reach, far)

    def _slide(self, gain: Callable[[Array], float], start: Array) -> Array:
        def loss(w: Array) -> float:
            return -gain(w)

        def room(w: Array) -> float:
            return np.arcsinh(self.fall - self.drop(w))

        inside = {"type": "ineq", "fun": room, "jac": partial(self._gradient, room)}
        options = {"ftol": max(self.noise, SLIDE_TOLERANCE), "maxiter": 60}
        gradient = partial(self._gradient, loss)
        reach = np.minimum(1 + np.linalg.norm(start), [self._stride(way) for way in np.eye(start.size)])
        box = optimize.Bounds(start - reach, start + reach)
        end = optimize.minimize(loss, start, (), "SLSQP", gradient, bounds=box, constraints=inside, options=options).x
        if self.drop(end) <= self.fall + LEAST_GAIN:
            return end
        inner = end * 0.99 if self.drop(end * 0.99) < self.fall else 0 * end
        return self._rim(inner, end / np.linalg.norm(end))

    def _gradient(self, function: Callable[[Array], float], w: Array) -> Array:
        """Central differences, over a step that rounding cannot swamp. It grows with the size of a parameter."""
        growth = np.exp(abs(self.axes @ w)[self._is_logarithm].max(initial=0) / 2)
        step = min(max(self.noise ** (1 / 3), LEAST_STEP) * growth, 0.1)
        return np.array([function(w + way) - function(w - way) for way in step * np.eye(w.size)]) / (2 * step)
