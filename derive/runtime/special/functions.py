"""Special functions whose plain formulas cancel or overflow. An `order` asks for that derivative."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy  # loads scipy.special on first use

from derive.runtime.floats import TINY
from derive.runtime.special.elementary import UNDERFLOW, patched, power_series

STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)  # in 1/z, 1/z³, …
BESSEL_SERIES = (1 / 8, 1 / 16, 25 / 384, 13 / 128, 1073 / 5120, 103 / 192)  # in 1/z, 1/z², …
STENCILS = {1: {-2: 1, -1: -8, 1: 8, 2: -1}, 2: {-2: -1, -1: 16, 0: -30, 1: 16, 2: -1}}  # in twelfths
STENCIL_STEP = 1e-3  # of the scale: balances the stencil's own error against rounding
LARGEST_BETA_SHAPE, LARGEST_EVEN_SHAPE = 1e8, 1e14  # beyond these, differences of SciPy's tail are noise
SMALL_SHARE = 1e-4  # 1 − z keeps 12 digits of a z that is no smaller
NORMAL_SHAPE = 1e5  # from here a Beta with equal shapes is taken by its Normal expansion


def log_phi(z: Any) -> Any:
    """log Φ(z)."""
    return scipy.special.log_ndtr(z)


def mills(z: Any) -> Any:
    """φ(z)/Φ(z)."""
    return np.sqrt(2 / np.pi) / scipy.special.erfcx(-z / np.sqrt(2))


def stirling(z: Any, order: int) -> Any:
    """log Γ(z) − (z − ½) log z + z, which tends to ½ log 2π."""
    if isinstance(z, float) and z > 20:
        return stirling_series(z, order)
    if order == 0:
        value = scipy.special.gammaln(z) - (z - 0.5) * np.log(z) + z
    elif order == 1:
        value = scipy.special.psi(z) - np.log(z) + 0.5 / z
    elif isinstance(z, float):
        value = scipy.special.zeta(2.0, z) - (1 + 0.5 / z) / z
    else:
        # By the recurrence, which on arrays is several times faster than SciPy's ψ′.
        value = stirling_series(z + 8, 2) + (1 + 0.5 / (z + 8)) / (z + 8) - (1 - 0.5 / z) / z
        for shift in range(1, 8):
            value += 1 / (z + shift) ** 2
    return value if isinstance(z, float) else patched(value, z > 20, lambda far: stirling_series(far, order), z)


def stirling_series(z: Any, order: int) -> Any:
    return (0.9189385332046728 if order == 0 else 0.0) + power_series(z, STIRLING_SERIES, -1, -2, order)


def log_i0e(z: Any, order: int) -> Any:
    """log I₀(z) − z, for z ≥ 0. Its slope is I₁/I₀ − 1."""

    def asymptotic(far: Any) -> Any:
        leading = -np.log(2 * np.pi * far) / 2 if order == 0 else (-1 / far) ** order / 2
        return leading + power_series(far, BESSEL_SERIES, -1, -1, order)

    scaled = scipy.special.i0e(z)
    ratio = scipy.special.i1e(z) / scaled
    value = (
        np.log(scaled) if order == 0 else ratio - 1 if order == 1 else 1 - ratio**2 - (ratio + TINY / 2) / (z + TINY)
    )
    return patched(value, z > 300, asymptotic, z)


def differenced(function: Callable[[Any], Any], at: Any, scale: Any, order: int) -> Any:
    """A derivative that has no closed form, from a five-point stencil: 12 digits of the first and 8 of the second."""
    if order == 0:
        return function(at)
    step = STENCIL_STEP * np.minimum(scale, np.sqrt(scale))
    return sum(weight * function(at + place * step) for place, weight in STENCILS[order].items()) / (12 * step**order)


def log_tail(tail: Callable[..., Any], rest: Callable[..., Any], far: Callable[..., Any], *arguments: Any) -> Any:
    """The log of a probability: from the rest of the mass where it is near 1, and `far` where it underflows."""
    value = np.log(tail(*arguments))
    value = patched(value, value > -0.01, lambda *near: np.log1p(-rest(*near)), *arguments)
    return patched(value, value < UNDERFLOW, far, *arguments)


def log_lower_gamma(a: Any, z: Any, order: int) -> Any:
    """log P(a, z), the regularised lower incomplete gamma function. Derivatives are in a."""

    def far(a: Any, z: Any) -> Any:
        return a * np.log(z) - z - scipy.special.gammaln(a + 1) + np.log(scipy.special.hyp1f1(1, a + 1, z))

    return differenced(
        lambda shape: log_tail(scipy.special.gammainc, scipy.special.gammaincc, far, shape, z), a, a, order
    )


def log_upper_gamma(a: Any, z: Any, order: int) -> Any:
    """log Q(a, z), the regularised upper incomplete gamma function. Derivatives are in a."""

    def far(a: Any, z: Any) -> Any:
        fraction = 0.0
        for depth in range(12, 0, -1):
            fraction = depth * (a - depth) / (z - a + 2 * depth + 1 + fraction)
        return a * np.log(z) - z - scipy.special.gammaln(a) - np.log(z - a + 1 + fraction)

    return differenced(
        lambda shape: log_tail(scipy.special.gammaincc, scipy.special.gammainc, far, shape, z), a, a, order
    )


def log_lower_beta(a: Any, b: Any, z: Any, order_a: int, order_b: int) -> Any:
    """The log of the regularised incomplete beta function. Derivatives are in a and b."""
    tail = partial(log_tail, scipy.special.betainc, _beta_above, _log_far_beta)
    return _in_shapes(tail, a, b, z, order_a, order_b)


def log_upper_beta(a: Any, b: Any, z: Any, order_a: int, order_b: int) -> Any:
    """The log of its complement."""
    tail = partial(log_tail, _beta_above, scipy.special.betainc, lambda a, b, z: _log_far_beta(b, a, 1 - z))
    return _in_shapes(tail, a, b, z, order_a, order_b)


def _in_shapes(tail: Callable[..., Any], a: Any, b: Any, z: Any, order_a: int, order_b: int) -> Any:
    def along_b(first: Any) -> Any:
        return differenced(lambda second: tail(first, second, z), b, b, order_b)

    # Where both shapes are huge, the second differences are all rounding, and SciPy is very slow.
    return differenced(along_b, np.where(np.minimum(a, b) > LARGEST_BETA_SHAPE, np.nan, a)[()], a, order_a)


def _beta_above(a: Any, b: Any, z: Any) -> Any:
    """SciPy's complement is ten times slower, so it serves only where 1 − z would lose the digits of z."""
    value = scipy.special.betainc(b, a, 1 - z)
    return patched(value, (z < SMALL_SHARE) & (value > 0), scipy.special.betaincc, a, b, z)


def _log_far_beta(a: Any, b: Any, z: Any) -> Any:
    fraction = 1.0
    for m in range(8, -1, -1):
        even = (m + 1) * (b - m - 1) * z / ((a + 2 * m + 1) * (a + 2 * m + 2))
        fraction = 1 - (a + m) * (a + b + m) * z / ((a + 2 * m) * (a + 2 * m + 1)) / (1 + even / fraction)
    return a * np.log(z) + b * np.log1p(-z) - scipy.special.betaln(a, b) - np.log(a * fraction)


def log_even_beta(a: Any, z: Any, order: int) -> Any:
    """The same for two equal shapes, whose separate derivatives would cancel."""

    def value(shape: Any) -> Any:
        # SciPy's is slow and rough for large shapes, where the law is Normal in the root of its deviance, to 1/a².
        deviance = (0.5 - 2 * shape) * (np.log(2 * z) + np.log1p(1 - 2 * z))
        small = np.where(a > NORMAL_SHAPE, 1.0, shape)[()]
        normal = log_phi(np.copysign(np.sqrt(abs(deviance)), z - 0.5))
        return np.where(a > NORMAL_SHAPE, normal, log_lower_beta(small, small, z, 0, 0))[()]

    # Past 10¹⁴ the law is so narrow that the rounding of z shows.
    return differenced(value, np.where(a > LARGEST_EVEN_SHAPE, np.nan, a)[()], np.maximum(a, a * a), order)


def log_zeta(s: Any, q: Any, order: int) -> Any:
    """log ζ(s, q), the log of Σ (q + k)⁻ˢ over k ≥ 0. Derivatives are in s."""

    def value(power: Any) -> Any:
        return np.log1p(np.exp(np.log(scipy.special.zeta(power, q + 1.0)) + power * np.log(q))) - power * np.log(q)

    return differenced(value, s, s - 1, order)
