"""What an estimator found, for one data set or for each of a batch."""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.runtime.covariance import Covariance
from derive.runtime.data.inputs import Array
from derive.runtime.messages import spell


class Outcome:
    """Every value has the `batch` shape in front. A lone data set has the shape (), and raises when it is refused."""

    estimates: dict[str, Any]
    uncertainty: Callable[[], Covariance]
    loglik: Callable[..., Any]  # of the parameters, in order; −∞ outside their range
    log_prior: Callable[..., Any]
    peak: Callable[[], tuple]  # the terms of the log-likelihood at the estimates
    statistics: Callable[[], dict[str, Any]] = dict  # what was collected, by its name in the module
    labels: dict[str, Array]  # of each column of labels, in order
    equalities: Mapping[str, Array] = {}  # for each parameter, the combinations of its entries that are held fixed
    other_modes: tuple[dict[str, Any], ...] = ()  # the searched parameters at each lower maximum
    effects: Callable[[], dict[str, Array]] = dict  # the posterior mean of each group's
    splits: Any = None  # those that a change point was chosen among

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

    def worded_notes(self) -> list[str]:
        """Those of a lone data set."""
        return [message.format(*map(spell, values)) for where, message, values in self.notes if where]

    def including(self, part: "Outcome") -> "Outcome":
        """Take on the refusals and notes of a part of the fit, and give that back."""
        self.refusals, self.notes = part.refusals | self.refusals, self.notes + part.notes
        self.other_modes += part.other_modes
        return part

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

    def covariance_matrix(self) -> Array:
        """Over all entries of the estimates, in order, with NaN where curvature says nothing."""
        with np.errstate(all="ignore"):
            return self.uncertainty().in_order([*self.estimates])

    def standard_errors(self) -> dict[str, Any]:
        """Each in the shape of its estimate, and NaN where curvature gives none."""
        with np.errstate(all="ignore"):
            errors = self.uncertainty().errors()
        return {name: errors[name] for name in self.estimates}
