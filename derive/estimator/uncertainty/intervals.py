"""The estimate, standard error and profile-likelihood interval of any function of the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from derive import printer
from derive.algebra.evaluate import evaluate
from derive.algebra.numbers import Undefined, Unknown, is_matrix, mp
from derive.errors import DataError, ModelError, NoEstimate
from derive.estimator.entries import Expression
from derive.estimator.fitted import Fitted, Interval
from derive.estimator.uncertainty.lobes import Region
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective
from derive.expressions import Quantile, Statistic, varies
from derive.runtime.data.inputs import Array

WHOLE = 1e-9  # an end that is so near a whole number is on it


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

    def gradient(self) -> Array:
        """At the estimates, over all their entries in order."""
        held = ((place, self.depends_on(place)) for place in range(len(self.names)))
        return np.array(
            [self.derivative(place, k) if is_in else 0.0 for place, own in held for k, is_in in enumerate(own)]
        )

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
    function_value(fit, expression)
    try:
        derivatives = Function(fit, expression).gradient()
    except Undefined:
        return None
    held = np.flatnonzero(derivatives)
    gradient, covariance = derivatives[held], fit.covariance[np.ix_(held, held)]
    variance = gradient @ covariance @ gradient
    return float(np.sqrt(max(variance, 0.0))) if held.size and np.isfinite(variance) else None


def tail_of(level: float) -> float:
    """The probability that an interval leaves out."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise DataError(f"the level of an interval lies between 0 and 1, as 0.95 does; got {level!r}")
    return 1 - float(level)


def profile_interval(fit: Fitted, expression: Expression, level: float = 0.95) -> Interval:
    """The least and greatest values of a function where the objective is near enough to its maximum.

    For a whole vector or matrix, these are arrays of each entry's ends.
    """
    tail, function = tail_of(level), Function(fit, expression)
    if any(each.args[-1] == 1 for each in expression.value.atoms(Quantile)):
        raise NoEstimate("the quantile of a count moves in steps; ask for the interval of a probability instead")
    with np.errstate(all="ignore"):
        unconstrained = UnconstrainedObjective(fit)
        if not unconstrained.size:  # the probability of the only label
            return Interval([function_value(fit, expression)] * 2, "profile")
        held = [place for place, name in enumerate(function.names) if name in function.used]
        # Twice the fall is χ² with one degree of freedom, but with two for each end of the support that is estimated.
        freedom = 2 * len(held) if held and all(map(unconstrained.is_on_data, held)) else 1
        region = Region(unconstrained, special.chdtri(freedom, tail) / 2)
        if expression.value in unconstrained.parameters:
            ends = _entry_ends(region, held[0])
        elif np.ndim(function_value(fit, expression)):
            raise DataError(f"{printer.text(expression.value)} is not one number; ask for the interval of one entry")
        else:
            ends = float(region.end(function, -1)), float(region.end(function, 1))
        return Interval(ends, "profile", region.meets_collapse)


def _entry(place: int, at: tuple[int, ...], point: Sequence[Array]) -> float:
    return float(point[place][at])


def _entry_ends(region: Region, place: int) -> tuple[Any, Any]:
    unconstrained = region.unconstrained
    shape = unconstrained.estimates[place].shape
    lower, upper = (
        np.reshape([region.end(partial(_entry, place, at), side) for at in np.ndindex(shape)], shape)
        for side in (-1, 1)
    )
    estimate = unconstrained.fit.estimates[unconstrained.names[place]]  # which rounding may leave just outside
    stretch = unconstrained.stretches[place]
    lower, upper = np.maximum(lower, stretch.lower), np.minimum(upper, stretch.upper)  # a collapse leaves an end open
    lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
    if unconstrained.domains[unconstrained.parameters[place]].integer:
        lower, upper = np.ceil(lower - WHOLE), np.floor(upper + WHOLE)
    return (lower, upper) if shape else (float(lower), float(upper))
