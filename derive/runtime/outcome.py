"""What an estimator found, for one data set or for each of a batch."""

from collections.abc import Callable
from functools import cached_property, partial
from math import isfinite
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.runtime.inputs import Array


def spell(value: Any) -> str:
    """A value as a message shows it."""
    return f"{value:.15g}" if isinstance(value, float | np.number) else repr(str(value))


def in_units(spread: Callable[[tuple], tuple[Array, Array]], batch: tuple) -> Array:
    scaled, units = spread(batch)
    return scaled * units[..., None] * units[..., None, :]


class Outcome:
    """Every value has the `batch` shape in front. A lone data set has the shape (), and raises when it is refused."""

    estimates: dict[str, Any]
    spread: Any = None  # of the batch: the covariance in some units, and those units, whose squares may overflow
    loglik: Callable[..., Any]  # of the parameters, in order; −∞ outside their range
    log_prior: Callable[..., Any]
    peak: Callable[[], tuple] | None = None  # the terms of the log-likelihood at the estimates, where that is quicker
    statistics: Callable[[], dict[str, Any]] = dict  # what was collected, by its name in the module
    labels: dict[str, Array]  # for a parameter whose entries have names
    free_parameters: int | None = None  # where ties between entries make it fewer than their number

    def __init__(self, batch: tuple[int, ...] = ()) -> None:
        self.batch = batch
        self.refusals: dict[int, DeriveError] = {}
        self.notes: list[tuple[Any, str, tuple]] = []
        self.labels = {}

    def refuse(self, where: Any, error: type[DeriveError], message: str, *values: Any) -> None:
        """Refuse the data sets `where` a condition holds. The first reason stands; `values` fill the message's {}."""
        if not self.batch or (error is DataError and np.ndim(where) == 0):  # a bad constant spoils the whole batch
            if where:
                raise error(message.format(*map(spell, values)))
            return
        for index in np.flatnonzero(np.broadcast_to(where, self.batch)).tolist():
            if index not in self.refusals:
                own = (np.broadcast_to(value, self.batch)[index] for value in values)
                self.refusals[index] = error(message.format(*map(spell, own)))

    def note(self, where: Any, message: str, *values: Any) -> None:
        """Qualify the estimate of the data sets `where` a condition holds."""
        self.notes.append((where, message, values))

    def checked_estimates(self) -> dict[str, Any]:
        """The estimates, once each is seen to be a number. A lone one is a float."""
        found: dict[str, Any] = {}
        for name, value in self.estimates.items():
            if self.batch or (isinstance(value, np.ndarray) and value.ndim):
                found[name] = np.broadcast_to(value, self.batch).astype(float) if self.batch else value
                is_wrong = ~np.isfinite(found[name]) if self.batch else not np.isfinite(value).all()
            else:
                found[name] = float(value)
                is_wrong = not isfinite(value)
            if is_wrong is not False:
                self.refuse(is_wrong, DataError, f"the estimate of {name} is beyond floating point: rescale the data")
        return found

    @cached_property
    def covariance(self) -> Callable[[], Array]:
        """Over all entries of the estimates, in order, with NaN where curvature says nothing. Set it, or `spread`."""
        return partial(in_units, self.spread, self.batch)

    def standard_errors(self) -> dict[str, Any]:
        """Each in the shape of its estimate, and NaN where curvature gives none."""
        with np.errstate(all="ignore"):
            scaled, units = self.spread(self.batch) if self.spread else (self.covariance(), 1.0)
            flat = np.sqrt(np.diagonal(scaled, axis1=-2, axis2=-1)) * units
        flat = np.broadcast_to(flat, self.batch + flat.shape[-1:])
        errors, start = {}, 0
        for name, estimate in self.estimates.items():
            shape = np.shape(estimate)[len(self.batch) :]
            stop = start + int(np.prod(shape))
            errors[name], start = flat[..., start:stop].reshape(flat.shape[:-1] + shape)[()], stop
        return errors
