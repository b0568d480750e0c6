"""The likelihood-ratio test of a null hypothesis on a fit: exact where there is a pivot, and otherwise by Wilks."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from math import inf, log1p
from typing import Any

import numpy as np
from scipy import optimize
from sympy import Expr, MatrixBase

from derive.algebra.numbers import Undefined
from derive.errors import ModelError, NoEstimate
from derive.estimator.entries import Expression
from derive.estimator.fitted import Fitted
from derive.estimator.null_search import highest_peak, program_without_prior
from derive.estimator.pivots import FittedPivot, Scope, entry_expression
from derive.estimator.report import plain
from derive.estimator.restricted import Gaps, Restricted
from derive.estimator.standard_laws import StandardLaw
from derive.estimator.stationarity import is_stationary
from derive.estimator.uncertainty.unconstrained import UnconstrainedObjective
from derive.inference.hypotheses import MIRRORED, SIDES, Sign, split_null
from derive.inference.information import IRREGULAR
from derive.inference.null_models import has_rival_components
from derive.inference.pivotal import PIVOT, VALUE
from derive.inference.rejection import as_values
from derive.integrals.information import obstacle
from derive.language import spelt_name

MOST_DOUBLINGS = 2000  # enough to cross the range of floating point
ROUNDING = 1e-8  # a smaller statistic is taken for the 0 that it is half of the time at a boundary
HALF_CHI_SQUARED = "half of χ²(1), as at a boundary"
WILKS_FAILS = {
    "change": "the likelihood jumps in the change point, which is unidentified where there is no change",
    "series": "the series is not shown to be stationary under the null, and at a unit root the law is not χ²",
    "support": "the support of the data depends on a parameter",
    "integer": "a parameter is a whole number",
    "components": "a null can merge the components of a mixture, or leave one unidentified",
    "corner": "the null is at the boundary of the range in more than one constraint",
    "nuisance": "under the null another parameter is unidentified, or at the boundary of its range",
}


@dataclass(frozen=True)
class Test:
    """`statistic` is −2 log Λ, and `p_value` the probability of a Λ so small. `law` says what it was referred to."""

    __test__ = False  # for pytest, which would collect it by its name

    statistic: float
    p_value: float
    exact: bool
    law: str
    null: str = ""

    def as_dict(self) -> dict[str, Any]:
        return plain(asdict(self))

    def __repr__(self) -> str:
        kind = "exact" if self.exact else "large-sample"
        return f"Test of {self.null}: −2 log Λ = {self.statistic:.6g}, p = {self.p_value:.4g} ({kind}, from {self.law})"


Pair = tuple[Expr, Expr]


def likelihood_ratio_test(fit: Fitted, null: str) -> Test:
    """Of the likelihood alone, so any prior is set aside."""
    if fit.solution.problem.model.priors:
        fit = fit.refitted(program_without_prior(fit.program))
    _require_wilks("change" if fit.solution.problem.model.changes else None)
    relations, entries = split_null(null), dict[str, Any]()
    pairs = [pair for left, _, right in relations for pair in _in_entries(fit, left, right, entries)]
    sign, scope = relations[0][1], Scope(fit, entries, *(side for pair in pairs for side in pair))
    if not all((left - right).has(*scope.owners) for left, right in pairs) or not pairs:
        raise ModelError(f"{null!r} says nothing of a parameter; the model has {', '.join(fit.estimates)}")
    if sign != "=" and pairs[1:]:
        raise ModelError(f"an inequality in a null hypothesis is about one number, and {null!r} is about several")
    gaps = Gaps(fit, pairs, entries)
    found = _by_pivot(scope, pairs, sign) or _by_sums_of_squares(scope, gaps, sign) or _by_wilks(fit, gaps, sign)
    statistic, p_value = max(float(found.statistic), 0.0), min(float(found.p_value), 1.0)  # against rounding
    return replace(found, statistic=statistic, p_value=p_value, null=" ".join(null.split()))


def _in_entries(fit: Fitted, left: str, right: str, entries: dict[str, Any]) -> Iterator[Pair]:
    """One pair of numbers for each entry of an array. In μ[j] = μ[k], every two entries are equal."""
    (left, one), (right, other) = (_without_generic_index(fit, side) for side in (left, right))
    first, second = (_numbers(fit, fit.expression(side), entries) for side in (left, right))
    if one and other and one != other and first == second:
        yield from pairwise(first)
    elif len(first) == len(second) or 1 in (len(first), len(second)):
        yield from zip(first * len(second) if len(first) == 1 else first, second * len(first), strict=False)
    else:
        raise ModelError(f"{left.strip()} has {len(first)} entries, but {right.strip()} has {len(second)}")


def _without_generic_index(fit: Fitted, side: str) -> tuple[str, str]:
    """μ[j] as the whole of μ and the letter, unless that is a label."""
    generic = re.fullmatch(r"\s*(\S+?)\[([jk])\]\s*", side)
    is_label = generic and generic[2] in map(str, fit.labels.get(spelt_name(generic[1]), ()))
    return (generic[1], generic[2]) if generic and not is_label else (side, "")


def _numbers(fit: Fitted, expression: Expression, entries: dict[str, Any]) -> list[Expr]:
    value, arrays = expression.value, fit.constants | fit.estimates
    entries |= expression.entries
    if isinstance(value, MatrixBase):
        return list(value)
    if not value.is_Matrix:
        return [value]
    if getattr(value, "name", None) not in arrays:
        raise ModelError(f"write the null in entries or whole parameters, and not in {expression.text}")
    each = [entry_expression(value.name, place) for place in np.ndindex(np.shape(arrays[value.name]))]
    entries |= {text: entry for one in each for text, entry in one.entries.items()}
    return [one.value for one in each]


def _by_pivot(scope: Scope, pairs: list[Pair], sign: Sign) -> Test | None:
    (left, right), *others = pairs
    if not left.has(*scope.owners):
        left, right, sign = right, left, MIRRORED[sign]
    for core, value, way in () if others else as_values(scope.inference.pivots, left, right, scope.owners):
        if fitted := scope.pivot(core):
            with suppress(Undefined):
                number = FittedPivot(fitted.pivot, scope.point).value(value)
                domain = fitted.pivot.facts.bounds(VALUE)
                if fitted.value(domain.lower) < number < fitted.value(domain.upper):
                    return _referred(fitted, number, SIDES[sign] * way)
    return None


def _referred(fitted: FittedPivot, value: Any, alternative: int) -> Test:
    """`alternative` is the side of the value on which the alternative lies, or 0 for both."""
    pivot, law, estimate = fitted.pivot, fitted.law, fitted.value(fitted.pivot.subject)
    seen, peak = (float(fitted.value(pivot.fitted, {VALUE: at})) for at in (value, estimate))

    def statistic(point: float) -> float:
        with suppress(Undefined):
            return float(-2 * fitted.value(pivot.log_ratio, {PIVOT: point}))
        return inf

    if alternative * (estimate - value) < 0 or seen == peak:
        return Test(0.0, 1.0, True, str(law))
    own, other = (law.below, law.above) if seen < peak else (law.above, law.below)
    if own(seen) == 0 and (law.above(peak) == 0 or law.below(peak) == 0) and other(peak) == 1:
        return Test(inf, 0.0, True, str(law))  # the null rules the data out
    is_one_tail = alternative or other(peak) == 0
    opposite = 0.0 if is_one_tail else other(_level_with(statistic, seen, peak, pivot.law.is_symmetric))
    return Test(statistic(seen), own(seen) + opposite, True, str(law))


def _level_with(statistic: Callable[[float], float], seen: float, peak: float, is_symmetric: bool) -> float:
    """The point on the other side of the peak at which Λ is the same."""
    if is_symmetric:
        return -seen
    level, factor, near = statistic(seen), 2.0 if seen < peak else 0.5, peak
    for _ in range(MOST_DOUBLINGS):
        if statistic(far := near * factor) >= level:
            break
        near = far
    if not 0 < far < inf or not statistic(near) < level:
        return far if statistic(near) < level else near
    return near * optimize.brentq(lambda ratio: statistic(near * ratio) - level, 1.0, factor, xtol=1e-15)


def _by_sums_of_squares(scope: Scope, gaps: Gaps, sign: Sign) -> Test | None:
    """Linear constraints on Normal means raise the sum of squares by the Wald statistic times the variance."""
    counts = scope.t_counts(*(left - right for left, right in gaps.pairs)) if sign == "=" else None
    if counts is None:
        return None
    wald, rank = gaps.wald()
    if not counts:
        law = StandardLaw("chi2", (rank,))
        return Test(wald, law.above(wald), True, str(law))
    size, freedom = counts
    freedom -= rank - 1 if scope.mean_vector else 0  # each entry of a vector has a variance of its own
    law = StandardLaw("F", (rank, freedom))
    return Test(size * log1p(wald / size), law.above(wald * freedom / (size * rank)), True, str(law))


@np.errstate(all="ignore")
def _by_wilks(fit: Fitted, gaps: Gaps, sign: Sign) -> Test:
    """On a boundary, whether the null's own or that of the range, the statistic is 0 half of the time."""
    problem, objective = fit.solution.problem, UnconstrainedObjective(fit)
    peak = Restricted(objective, gaps)
    reason = obstacle(problem.model, problem.parameters, fit.inference.sampling.facts, arrays=True)
    _require_wilks("components" if has_rival_components(fit.solution) else reason if reason in IRREGULAR else None)
    inside = [mode for mode in objective.modes if sign != "=" and SIDES[sign] * gaps(mode.estimates)[0] <= 0]
    if objective in inside:
        _require_wilks(None if is_stationary(problem, fit.constants | peak.values) else "series")
        return Test(0.0, 1.0, False, HALF_CHI_SQUARED)
    peak.follow()
    if peak.is_certain():
        return Test(2 * (objective.top - peak.loglik), float(peak.loglik == 0), True, "a null that allows one outcome")
    try:
        peak = highest_peak(fit, gaps, peak)
    except NoEstimate:
        _require_wilks("nuisance")
    _require_wilks(None if is_stationary(problem, fit.constants | peak.values) else "series")
    _require_wilks("corner" if peak.is_at_an_end and gaps.pairs[1:] else None)
    _require_wilks(None if peak.is_regular() else "nuisance")
    statistic = 2 * (objective.top - max([peak.loglik, *(mode.top for mode in inside)]))
    law = StandardLaw("chi2", (peak.rank,))
    if sign == "=" and not peak.is_at_an_end:
        return Test(statistic, law.above(statistic), False, f"{law}, by Wilks' theorem")
    return Test(statistic, law.above(statistic) / 2 if statistic > ROUNDING else 1.0, False, HALF_CHI_SQUARED)


def _require_wilks(reason: str | None) -> None:
    if reason:
        raise NoEstimate(
            f"no p-value: there is no pivot for this null, and Wilks' theorem fails because {WILKS_FAILS[reason]}"
        )
