"""Intervals for a model with a change point, from every split of the rows that is likely enough."""

from math import log, sqrt
from typing import Any

import numpy as np
from scipy import special

from derive.errors import NoEstimate
from derive.estimator.entries import Expression
from derive.estimator.fitted import Fitted, Interval
from derive.estimator.program import Program
from derive.estimator.uncertainty.intervals import function_se, function_value, profile_interval, tail_of
from derive.limits import SPLITS, require_within
from derive.solution import Search

MOST_PROFILED = 3  # splits for each end, of those whose Wald intervals reach furthest


def change_interval(fit: Fitted, expression: Expression, level: float) -> Interval:
    (search,), tail = fit.solution.updates(Search), tail_of(level)
    assert search.change
    name, splits = search.change.parameter, fit.outcome.splits
    falls = 2 * (splits.profile.max() - splits.profile)
    if expression.value == name:
        # Twice the fall at the true split is the larger of two exponentials, one for each side (Siegmund 1988).
        near = falls <= -2 * log(1 - sqrt(level))
        return Interval((float(splits.lower[near].min()), float(splits.upper[near].max())), "profile")
    if expression.value.has(name):
        raise NoEstimate(
            f"the likelihood jumps in {name}, so {expression.text} has no interval; ask for that of {name}"
        )
    left = special.chdtri(1, tail) - falls  # for the other parameters to use up
    near = np.flatnonzero(left > 0)
    require_within(len(near), SPLITS, "splits that are all nearly as likely as the best, for an interval")
    program, constants = Program(search.change.sides), [*fit.constants.values()]
    fits = []
    for rows in map(splits.sides, near):
        fits.append(Fitted(program, program.solve(*rows, *constants), rows, constants, fit.constants, {}))
    chosen = _outermost(fits, expression, np.sqrt(left[near]))
    ends = [profile_interval(fits[place], expression, special.chdtr(1, left[near[place]])) for place in chosen]
    return Interval((np.min(ends, 0)[0], np.max(ends, 0)[1]), "profile", any(each.meets_collapse for each in ends))


def _outermost(fits: list[Fitted], expression: Expression, reaches: Any) -> set[int]:
    values = np.array([function_value(each, expression) for each in fits])
    errors = np.array([function_se(each, expression) if values.ndim == 1 else None for each in fits], float)
    chosen = {*np.flatnonzero(np.isnan(errors)).tolist(), int(reaches.argmax())}
    for side in (-1, 1) if values.ndim == 1 else ():
        chosen |= {*np.argsort(side * values - errors * reaches)[:MOST_PROFILED].tolist()}
    return chosen
