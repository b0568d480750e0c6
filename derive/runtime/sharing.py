"""Join each label's outcome to that of the shared parameters, at a cost that is linear in the number of labels.

The Hessian is an arrow. With Cⱼ the covariance within label j and Bⱼ its cross derivatives, label j's estimates move
with the shared ones at the rate CⱼBⱼ, and the profile's Hessian is the shared block plus Σ BⱼᵀCⱼBⱼ.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from derive.errors import DeriveError, NoEstimate
from derive.runtime.groups import LabelledRows
from derive.runtime.inputs import Array
from derive.runtime.outcome import Outcome
from derive.runtime.simplex import WideOutcome
from derive.runtime.unknowns import Unknowns, inverse_curvature

ROWS_SCANNED = 1 << 17


@dataclass
class Profile:
    """The objective in the shared parameters, with every label's own at their best.

    `own(*shared)` solves the labels. For each label, `slopes(*own, *shared)` gives the value, the gradient and Hessian
    in the shared parameters, and the cross derivatives. `prior(*shared)` gives the first three for the shared priors.
    """

    own: Callable[..., Outcome]
    slopes: Callable[..., Array]
    prior: Callable[..., tuple]

    def at(self, point: Array) -> tuple[Any, Array, Array, Array]:
        """The value, gradient and Hessian, and the rates (labels, own, shared) at which the own estimates move."""
        own, count = self.own(*point), len(point)
        table, width = self.slopes(*own.estimates.values(), *point), 1 + count + count**2
        whole = table[:, :width].sum(0) + self.prior(*point)
        within = np.nan_to_num(own.covariance())
        cross = np.where(within.any(-1, keepdims=True), table[:, width:].reshape(len(table), -1, count), 0)
        rates = within @ cross
        hessian = whole[1 + count :].reshape(count, count) + np.einsum("jqs,jqt->st", cross, rates)
        return whole[0], whole[1 : 1 + count], hessian, rates

    def _evaluate(self, point: Array, unit: Array) -> tuple:
        try:
            value, gradient, hessian, _ = self.at(point)
        except NoEstimate:
            return np.float64(-np.inf), 0 * unit, 0 * np.outer(unit, unit)
        return value, gradient * unit, hessian * np.outer(unit, unit)

    def search(self, groups: LabelledRows, unknowns: Unknowns, pooled: Callable[[LabelledRows], Outcome]) -> Outcome:
        """Climb from the fit that ignores the labels, and from the best of the fits to single labels."""
        first = pooled(groups)
        starts = [unknowns.inward(unknowns.pack(first.estimates), 1e-6)]
        self.own(*starts[0])  # a label that has no estimate here is refused in its own words
        places = [[*first.estimates].index(name) for name in unknowns.places]
        spread = np.nan_to_num(np.sqrt(first.covariance().diagonal()[places] * groups.sizes.sum()), nan=1.0)
        singles = []
        for place in np.argsort(-groups.sizes)[: min(ROWS_SCANNED // groups.rows.count, 12)]:
            with suppress(DeriveError):
                singles.append(unknowns.inward(unknowns.pack(pooled(groups.only(place)).estimates), 1e-6))
        starts += sorted(singles, key=lambda start: -np.fmax(self._evaluate(start, spread)[0], -np.inf))[:2]
        summits = [unknowns.ascend(self._evaluate, start, spread) for start in starts]
        regular = [each for each in summits if each.converged or (np.isfinite(each.value) and not each.steep)]
        best = max(regular or summits[:1], key=lambda each: each.value + 1e-9 * each.converged)
        if not best.converged:
            raise NoEstimate(unknowns.failure(best.heading, best.ridge))
        outcome, point = Outcome(), unknowns.snapped(best.point)
        outcome.estimates = unknowns.unpack(point)
        outcome.covariance = lambda: inverse_curvature(best.hessian, best.unit, unknowns.at_end(point))
        return outcome


def labelled_outcome(
    groups: LabelledRows,
    names: list[str],
    found: list[Outcome],
    curvatures: Callable[[], tuple[Array, Array, Any]],
    shares: WideOutcome | None = None,
) -> WideOutcome:
    """`found` has the labels' outcome first. `curvatures` gives the covariances within and shared, and the rates."""
    own, shared = [*found[0].estimates], [name for each in found[1:] for name in each.estimates]
    found = [*found, shares] if shares else found
    outcome, estimates = WideOutcome(), {name: value for each in found for name, value in each.estimates.items()}
    outcome.estimates = {name: estimates[name] for name in names}
    outcome.labels = {name: groups.labels for name in names if name not in shared}
    outcome.notes = [note for each in found for note in each.notes]
    outcome.free_parameters = sum(np.size(value) for value in estimates.values()) - bool(shares)

    @cache
    def parts() -> tuple[Array, Array, Array]:
        within, between, rates = curvatures()
        return within, between, np.broadcast_to(rates, (groups.count, len(own), len(shared)))

    def variances() -> dict[str, Any]:
        within, between, rates = parts()
        each = within.diagonal(0, 1, 2) + np.einsum("jqs,st,jqt->jq", rates, np.nan_to_num(between), rates)
        drawn = shares.variances() if shares else {}
        return dict(zip([*own, *shared], [*each.T, *between.diagonal()], strict=True)) | drawn

    def covariance() -> Array:
        within, between, rates = parts()
        sizes = [np.size(value) for value in outcome.estimates.values()]
        places = dict(zip(names, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
        own_places, loadings = (
            np.array([places[name] for name in own], int).reshape(len(own), groups.count).T,
            np.zeros((sum(sizes), len(shared))),
        )
        loadings[own_places], loadings[[places[name][0] for name in shared]] = rates, np.eye(len(shared))
        whole = loadings @ np.nan_to_num(between) @ loadings.T
        whole[own_places[..., None], own_places[:, None]] += within
        if shares:
            (drawn,) = (places[name] for name in shares.estimates)
            whole[np.ix_(drawn, drawn)] = shares.covariance()
        unknown = np.isnan(np.hstack([variances()[name] for name in names]))
        return np.where(unknown | unknown[:, None], np.nan, whole)

    outcome.variances, outcome.covariance, outcome.groups = variances, covariance, groups
    outcome.statistics = lambda: found[0].statistics() | (shares.statistics() if shares else {})
    return outcome
