"""The point at which a rising function reaches a level, at high precision."""

from collections.abc import Callable

from derive.algebra.numbers import Undefined, Value, mp

MOST_DOUBLINGS = 12  # of a stretched coordinate, which then reaches past every double
COARSE = 1e-3  # a change in the excess over which it is nearly straight


def least_reaching(excess: Callable[[Value], Value], lower: Value, upper: Value, integer: bool) -> Value:
    """The least x of the range with excess(x) ≥ 0."""
    if integer:
        return _least_integer(excess, lower, upper)

    def point(z: Value) -> Value:
        if mp.isfinite(lower) and mp.isfinite(upper):
            return lower + (upper - lower) / (1 + mp.exp(-z))
        return lower + mp.exp(z) if mp.isfinite(lower) else upper - mp.exp(-z) if mp.isfinite(upper) else mp.sinh(z)

    return point(_root(lambda z: excess(point(z))))


def _bracket(excess: Callable[[Value], Value], doublings: int) -> tuple[Value, Value]:
    side = 1 if excess(mp.zero) < 0 else -1
    near = mp.zero
    for far in (side * mp.mpf(2) ** power for power in range(doublings)):
        if (excess(far) >= 0) == (side > 0):
            return min(near, far), max(near, far)
        near = far
    raise Undefined("the level is never reached")


def _root(excess: Callable[[Value], Value]) -> Value:
    """By halving, and then by a secant method that keeps the root in its bracket."""
    low, high = _bracket(excess, MOST_DOUBLINGS)
    below, above = excess(low), excess(high)
    while above - below > COARSE and high - low > mp.eps * 1e6 * max(abs(low), abs(high), 1):
        middle = (low + high) / 2
        if (value := excess(middle)) < 0:
            low, below = middle, value
        else:
            high, above = middle, value
    if above - below > COARSE:  # a point with mass
        return high
    return mp.findroot(excess, (low, high), solver="anderson", verify=False, tol=mp.mpf(10) ** -50)


def _least_integer(excess: Callable[[Value], Value], lower: Value, upper: Value) -> Value:
    def within(count: Value) -> Value:
        return -mp.one if count < lower else mp.one if count >= upper else excess(count)

    low, high = _bracket(within, mp.prec)
    while high - low > 1:
        middle = mp.floor((low + high) / 2)
        low, high = (middle, high) if within(middle) < 0 else (low, middle)
    return high
