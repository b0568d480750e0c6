"""Vectors of probabilities, and vectors that are iterated entry by entry."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.faults import Fault
from derive.runtime.inputs import Array, as_matrix, as_numbers
from derive.runtime.labels import code_labels
from derive.runtime.observations import Observations
from derive.runtime.outcome import Outcome
from derive.runtime.unknowns import Unknown, Unknowns, inverse_curvature

SUM_TOLERANCE = 1e-6


class WideOutcome(Outcome):
    """An outcome with so many entries that its standard errors must not wait for the whole covariance matrix."""

    variances: Callable[[], dict[str, Any]]
    groups: Any  # the rows by label, where there are labels

    def standard_errors(self, *_: Any) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            variances = self.variances()
            return {name: np.sqrt(variances[name]) for name in self.estimates}


def as_vectors(name: str, values: Any) -> Array:
    """One vector a row. A lone vector is a sample of one."""
    return as_matrix(name, np.atleast_2d(as_numbers(name, values)))


def vector_of(*entries: Any) -> Array:
    return np.array(entries, float)


def sum_entries(values: Any, count: Any) -> Any:
    """Σₖ over the last axis, of values that may be the same for every entry."""
    return (values + np.zeros(int(count))).sum(-1)


def proportions(powers: Array) -> Array:
    """The maximiser of Σ cₖ log pₖ. A negative cₖ makes the density infinite at pₖ = 0, which is then the mode."""
    kept = np.maximum(powers, 0)
    kept = np.where(
        kept.sum(-1, keepdims=True) > 0, kept, np.where((powers == 0).sum(-1)[..., None] == 1, powers == 0, 0)
    )
    return kept / kept.sum(-1, keepdims=True)


def simplex_variances(powers: Array) -> Array:
    shares = proportions(powers)
    return np.where((shares > 0) & (shares < 1), shares * (1 - shares), np.nan) / np.maximum(powers, 0).sum()


def simplex_covariance(powers: Array) -> Array:
    """(diag p − ppᵀ)/Σc, the inverse curvature along the simplex. An entry on its edge has none."""
    variances = simplex_variances(powers)
    shares = np.where(np.isnan(variances), np.nan, proportions(powers))
    return (np.diag(shares) - np.outer(shares, shares)) / np.maximum(powers, 0).sum()


def simplex_outcome(name: str, powers: Array) -> WideOutcome:
    outcome, shares = WideOutcome(), proportions(powers)
    outcome.refuse(np.isnan(shares).any(), NoEstimate, f"no category has any count, so nothing singles out one {name}")
    outcome.estimates, outcome.free_parameters = {name: shares}, len(shares) - 1
    outcome.statistics = lambda: {name: powers}
    outcome.variances = lambda: {name: simplex_variances(powers)}
    outcome.covariance = lambda: simplex_covariance(powers)
    outcome.note((powers < 0).any(), f"the posterior density is infinite where an entry of {name} is 0")
    return outcome


def normalised(shares: Any) -> Array:
    return shares / np.sum(shares, -1, keepdims=True)


def require_sum(name: str, shares: Array) -> None:
    if abs(shares.sum() - 1) > SUM_TOLERANCE:
        raise DataError(f"the entries of {name} must sum to 1, but sum to {shares.sum():.15g}")


def wrong_sums(matrix: Array, wanted: Any, weights: Array | None) -> Fault:
    """The first row whose entries do not add up to what is `wanted`. Proportions may have been rounded."""
    sums = matrix @ np.ones(matrix.shape[1])
    return Fault.of(sums, abs(sums - wanted) <= SUM_TOLERANCE, weights)


def entrywise_outcome(name: str, count: int, slopes: Callable[[Array], tuple]) -> Outcome:
    """Maximise over a positive vector. `slopes` gives the value, the gradient, and the Hessian's two parts."""

    def evaluate(point: Array, unit: Array) -> tuple:
        value, gradient, diagonal, common = slopes(point)
        return value, gradient * unit, np.diag(diagonal * unit**2) + common * np.outer(unit, unit)

    unknowns, outcome = Unknowns(Unknown(name, count, 0.0)), Outcome()
    summit = unknowns.ascend(evaluate, np.ones(count), 1.0)
    if not summit.converged:
        raise NoEstimate(unknowns.failure(summit.heading, summit.ridge))
    outcome.estimates = {name: summit.point}
    outcome.covariance = lambda: inverse_curvature(summit.hessian, summit.unit, np.zeros(count, bool))
    return outcome


def unrolled(rows: Observations, entries: dict[str, list[str]], categories: dict[str, int]) -> Observations:
    """Each vector's `entries` as columns of their own, and each label as its rank among so many `categories`."""
    rows = rows.subsample(rows.count)  # in memory
    columns: dict[str, Array] = {}
    for name, column in zip(rows.names, rows.columns, strict=True):
        if name in entries:
            if column.shape[1] != len(entries[name]):
                raise DataError(f"{name} has {column.shape[1]} columns, but the model lists {len(entries[name])}")
            columns |= {entry: column[:, place] for place, entry in enumerate(entries[name])}
        elif name in categories:
            labels, codes = code_labels(name, column)
            if len(labels) != categories[name]:
                raise DataError(
                    f"{name} has {len(labels)} different labels, but the model lists {categories[name]} "
                    "probabilities; to name the outcomes, write pmf({outcome: probability, …})"
                )
            columns[name] = codes + 1
        else:
            columns[name] = column
    return Observations(columns, rows.weights)
