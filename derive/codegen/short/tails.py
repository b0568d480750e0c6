"""The logarithms of tails, for the languages that lack them, and their derivatives in a shape."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any

from sympy import (
    Abs,
    Add,
    Dummy,
    Expr,
    Min,
    S,
    bernoulli,
    factorial,
    log,
    loggamma,
    nan,
    rf,
    sqrt,
)

from derive.codegen.nodes import Fails, Where
from derive.codegen.passes import calls
from derive.codegen.program import Let
from derive.codegen.short.program import Block, For, If, Jump
from derive.codegen.short.routines import RECURRENCE, Steps, local, log1mexp, log_less_tangent, routine, stirling
from derive.expressions import Group
from derive.runtime.floats import EPSILON
from derive.runtime.special.functions import STENCIL_STEP, STENCILS

WIDEST_SHAPE = 1e5  # beyond this and its reciprocal, a tail's differences are rounding, which could pass for a peak
MOST_TERMS = 100_000  # of a continued fraction or a series


@routine
def log_zeta(s: Expr, q: Expr) -> Steps:
    """The log of the sum of (q + k)^-s over k >= 0, by the Euler-Maclaurin formula."""
    far = yield from local("far", q + RECURRENCE)
    corrections = (bernoulli(2 * k) / factorial(2 * k) * rf(s, 2 * k - 1) / far ** (2 * k - 1) for k in range(1, 8))
    tail = yield from local("tail", far / (s - 1) + S.Half + Add(*corrections))
    head = Add(*(Group(1 + k / q) ** -s for k in range(1, RECURRENCE)))
    return calls.log1p(head + Group(far / q) ** -s * tail) - s * log(q)


def _continued_fraction(first: Expr, term: Callable[[Expr], tuple[Expr, Expr]]) -> Steps:
    """b₀ + a₁/(b₁ + a₂/(b₂ + …)), by Lentz's method. `term` gives aₖ and bₖ."""
    value = yield from local("fraction", first)
    above, below = (yield from local("above", value)), (yield from local("below", 0))
    k, top, bottom = Dummy("k", integer=True), Dummy("numerator", real=True), Dummy("denominator", real=True)
    steps: Block = (
        *map(Let, (top, bottom), term(Group(k + 1))),
        Let(below, 1 / (bottom + top * below)),
        Let(above, bottom + top / above),
        Let(value, value * above * below),
        If(Fails(Abs(above * below - 1) > 2 * EPSILON), (Jump("break"),)),
    )
    yield For(k, S(MOST_TERMS), steps)
    return value


def _log_gamma_kernel(a: Expr, z: Expr) -> Expr:
    """log(zᵃe⁻ᶻ/Γ(a)), without the terms that cancel for a large shape."""
    return a * log_less_tangent(z / a, (z - a) / a) + log(a) / 2 - stirling(a)


@routine
def log_gamma_series(a: Expr, z: Expr) -> Steps:
    """The log of the Gamma(a) probability below z, for z under a + 1."""
    term, k = (yield from local("term", 1)), Dummy("k", integer=True)
    series = yield from local("series", 1)
    is_done = If(Fails(term > EPSILON / 4 * series), (Jump("break"),))
    yield For(k, S(MOST_TERMS), (Let(term, term * z / (a + k + 1)), Let(series, series + term), is_done))
    return _log_gamma_kernel(a, z) + log(series / a)


@routine
def log_gamma_fraction(a: Expr, z: Expr) -> Steps:
    """The log of the Gamma(a) probability above z, for z over a + 1."""
    value = yield from _continued_fraction(z - a + 1, lambda k: (k * (a - k), z - a + 2 * k + 1))
    return _log_gamma_kernel(a, z) - log(value)


@routine
def log_lower_gamma(a: Expr, z: Expr) -> Expr:
    """The log of the Gamma(a) probability below z."""
    return Where(z < a + 1, log_gamma_series(a, z), log1mexp(log_gamma_fraction(a, z)))


@routine
def log_upper_gamma(a: Expr, z: Expr) -> Expr:
    """The log of the Gamma(a) probability above z."""
    return Where(z < a + 1, log1mexp(log_gamma_series(a, z)), log_gamma_fraction(a, z))


@routine
def log_beta_fraction(a: Expr, b: Expr, z: Expr) -> Steps:
    """The log of the Beta(a, b) probability below z, for z under the mean."""

    def term(k: Expr) -> tuple[Expr, Expr]:
        odd = (a + k - 1) * (a + b + k - 1) * z / ((a + 2 * k - 2) * (a + 2 * k - 1))
        even = k * (b - k) * z / ((a + 2 * k - 1) * (a + 2 * k))
        return odd * even, 1 + even - (a + k) * (a + b + k) * z / ((a + 2 * k) * (a + 2 * k + 1))

    value = yield from _continued_fraction(1 - (a + b) * z / (a + 1), term)
    return a * log(z) + b * calls.log1p(-z) + loggamma(a + b) - loggamma(a + 1) - loggamma(b) - log(value)


@routine
def log_lower_beta(a: Expr, b: Expr, z: Expr) -> Expr:
    """The log of the Beta(a, b) probability below z."""
    return Where(z < (a + 1) / (a + b + 2), log_beta_fraction(a, b, z), log1mexp(log_beta_fraction(b, a, 1 - z)))


@routine
def log_upper_beta(a: Expr, b: Expr, z: Expr) -> Expr:
    """The log of the Beta(a, b) probability above z."""
    return Where(z < (a + 1) / (a + b + 2), log1mexp(log_beta_fraction(a, b, z)), log_beta_fraction(b, a, 1 - z))


@cache
def differenced(function: Any, place: int, order: int, least: int = 0) -> Any:
    """A derivative in one argument, which exceeds `least`, from a five-point stencil."""
    if not order:
        return function

    def define(*arguments: Expr) -> Steps:
        own = arguments[place]
        is_clear = (own - least > 1 / WIDEST_SHAPE) & (own < WIDEST_SHAPE)
        step = yield from local("step", Where(is_clear, STENCIL_STEP * Min(own - least, sqrt(own - least)), nan))
        moved = {k: function(*arguments[:place], own + k * step, *arguments[place + 1 :]) for k in STENCILS[order]}
        return Add(*(weight * moved[k] for k, weight in STENCILS[order].items())) / (12 * step**order)

    name = [*(parameters := signature(function.define)).parameters][place]
    define.__signature__ = parameters  # type: ignore[attr-defined]
    define.__doc__ = f"Derivative {order} of {function.__name__} in {name}, from a five-point stencil."
    return routine(define, f"{function.__name__}_d{name * order}")
