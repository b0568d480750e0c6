"""Integrals and sums that have no closed form, for every row and search point at once.

SciPy's `tanhsinh` takes ten times as long for a few integrals, and holds all the nodes of many at once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

REACH = 4.5  # of the transformed variable: e^(sinh(4.5)·π/2) is 5e30
FINEST_LEVEL = 7
MOST_VALUES = 1 << 18  # evaluated at a time
EXACT_TERMS = 256
SETTLED = 1e-9  # of ∫|f|: the change from one level to the next, whose own error is about its square


def integrate(integrand: Callable[[Any], Any], lower: Any, upper: Any) -> Any:
    """∫ by the double-exponential rule, whose step is halved until the result holds still. NaN if it never does."""
    lower, upper = np.asarray(lower, float), np.asarray(upper, float)
    shape = np.broadcast(integrand(lower), upper, lower).shape
    result = size = np.zeros(shape)
    for level in range(2, FINEST_LEVEL + 1):
        step = 0.5**level
        nodes = np.arange(-REACH, REACH + step / 2, step)
        before, result, size = result, result / 2, size / 2
        for part in in_pieces(nodes if level == 2 else nodes[1::2], shape):
            places, widths = abscissas(part, lower, upper)
            values = np.nan_to_num(integrand(places) * widths * step, posinf=0.0, neginf=0.0)
            result, size = result + values.sum(0), size + abs(values).sum(0)
        settled = abs(result - before) <= SETTLED * size
        if level > 3 and settled.all():
            break
    return np.where(settled, result, np.nan)[()]


def in_pieces(nodes: Any, shape: tuple[int, ...]) -> list[Any]:
    """The nodes along a new first axis, few enough at a time to bound the memory."""
    count = min(len(nodes), 1 + len(nodes) * int(np.prod(shape)) // MOST_VALUES)
    return np.array_split(nodes.reshape(-1, *(1,) * len(shape)), count)


def abscissas(nodes: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """The places that the nodes stand for, and the derivative of that map. An end's size sets a half-line's scale."""
    growth, rate = np.exp(np.pi / 2 * np.sinh(nodes)), np.pi / 2 * np.cosh(nodes)
    if np.isfinite(lower).all() and np.isfinite(upper).all():
        share, rest, length = 1 / (1 + growth**-2), 1 / (1 + growth**2), upper - lower
        return np.where(nodes < 0, lower + length * share, upper - length * rest), 2 * length * share * rest * rate
    if np.isinf(lower).all() and np.isinf(upper).all():
        return growth - 1 / growth, (growth + 1 / growth) * rate
    end, side = (lower, 1) if np.isinf(upper).all() else (upper, -1)
    distance = np.where(end == 0, 1.0, abs(end)) * growth
    return end + side * distance, distance * rate


def add_up(term: Callable[[Any], Any], lower: Any, upper: Any) -> Any:
    """Σ over the whole numbers from `lower` to `upper`. An endless tail is an integral, by Euler–Maclaurin.

    While a search takes a whole number for a real one, a limit between two takes in the term that is fading out.
    """
    lower, upper = np.floor(lower), np.ceil(upper)
    if np.isinf(lower).all():
        middle = np.minimum(upper, 0)
        return add_up(lambda j: term(-j), -middle, np.inf) + add_up(term, middle + 1, upper)
    shape, endless = np.broadcast(term(np.asarray(lower, float)), lower, upper).shape, np.isinf(upper).all()
    result = np.zeros(shape)[()]
    for steps in in_pieces(np.arange(EXACT_TERMS if endless else max(np.max(upper - lower), 0) + 1.0), shape):
        result = result + np.where(lower + steps <= upper, term(lower + steps), 0.0).sum(0)
    if not endless:
        return result
    start = lower + float(EXACT_TERMS)
    return result + integrate(term, start - 0.5, np.inf) + np.nan_to_num(term(start) - term(start - 1)) / 24
