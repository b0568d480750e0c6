"""Stable and special functions, each written once, for the languages that have none of their own.

A definition returns an expression, and may first yield statements. One that loops takes only single numbers.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache
from inspect import isgenerator, signature
from typing import Any, ClassVar

from sympy import (
    Abs,
    Add,
    Dummy,
    Eq,
    Expr,
    Function,
    Max,
    Min,
    Rational,
    S,
    bernoulli,
    erfc,
    exp,
    factorial,
    log,
    loggamma,
    nan,
    pi,
    rf,
    sign,
    sqrt,
)
from sympy.core.function import FunctionClass

from derive.codegen.nodes import Where
from derive.codegen.passes import calls
from derive.codegen.program import Let
from derive.codegen.short.program import Block, Fails, For, If, Jump, Statement
from derive.expressions import Group
from derive.runtime.floats import EPSILON, TINY
from derive.runtime.moments import ROUNDING
from derive.runtime.special.elementary import LOG1P_SERIES, SERIES_BELOW, differentiated_series
from derive.runtime.special.functions import BESSEL_SERIES, STENCIL_STEP, STENCILS, STIRLING_SERIES

Steps = Generator[Statement, None, Expr]
STIRLING_FROM, BESSEL_FROM, NORMAL_TAIL_FROM = 1000, 300, -20  # where each asymptotic series is exact to rounding
WIDEST_SHAPE = 1e5  # beyond this and its reciprocal, a tail's differences are rounding, which could pass for a peak
RECURRENCE = 10  # steps that take any argument to where an asymptotic series holds
TRIGAMMA_STEPS = 4  # fewer, since eight digits are plenty for a curvature
BESSEL_DEPTH, MOST_TERMS = 128, 100_000  # of a continued fraction or a series


class Routine(Function):
    is_real = True
    define: ClassVar[Callable[..., Any]]


@dataclass(frozen=True)
class Definition:
    name: Dummy
    parameters: tuple[Dummy, ...]
    body: Block
    result: Expr
    doc: str


def routine(define: Callable[..., Any], name: str = "") -> Any:
    return FunctionClass(name or define.__name__, (Routine,), {"define": staticmethod(define)})


@cache
def definition(kind: Any) -> Definition:
    parameters = tuple(Dummy(name, real=True) for name in signature(kind.define).parameters)
    result, body = kind.define(*parameters), []
    while isgenerator(result):
        try:
            body.append(next(result))
        except StopIteration as end:
            result = end.value
    return Definition(Dummy(kind.__name__), parameters, tuple(body), result, kind.define.__doc__ or "")


def local(name: str, value: Any) -> Steps:
    yield Let(symbol := Dummy(name, real=True), S(value))
    return symbol


def horner(variable: Expr, coefficients: Any) -> Expr:
    first, *rest = coefficients
    return _fraction(first) + variable * horner(variable, rest) if rest else _fraction(first)


def _fraction(coefficient: float) -> Rational:
    return Rational(coefficient).limit_denominator(10**7)


def inverse_series(z: Expr, coefficients: tuple[float, ...], step: int, order: int) -> Expr:
    """A derivative of c₀/z + c₁/z^(1 + step) + …"""
    terms, power = differentiated_series(coefficients, -1, -step, order)
    return Add(*(_fraction(term) * z ** (power - k * step) for k, term in enumerate(terms)))


@routine
def beyond_rounding(value: Expr, size: Expr) -> Expr:
    """The value, or 0 if it is only the rounding of terms of this size."""
    return Where(Abs(value) <= ROUNDING * size, 0, value)


@routine
def log1p(u: Expr) -> Expr:
    """log(1 + u), from which the rounding of 1 + u cancels."""
    return Where(Eq(Group(1 + u), 1), u, log(1 + u) * Group(u / Group(Group(1 + u) - 1)))


@routine
def expm1(z: Expr) -> Expr:
    """exp(z) - 1."""
    return Where(Abs(z) < 1e-3, z * Group(horner(z, [1, 1 / 2, 1 / 6, 1 / 24, 1 / 120])), exp(z) - 1)


@routine
def log_ratio(value: Expr, origin: Expr) -> Expr:
    """log(value/origin), with all its digits where the two are close."""
    return sign(value - origin) * calls.log1p(Abs(value - origin) / Min(value, origin))


@routine
def log_less_tangent(ratio: Expr, u: Expr) -> Steps:
    """log(ratio) - u for u = ratio - 1, by its series where the two would cancel."""
    series = yield from local("series", u**2 * Group(horner(u, [*LOG1P_SERIES[1:]])))
    return Where(Abs(u) < 0.01, series, log(ratio) - u)


@routine
def plus_root(b: Expr, e: Expr) -> Steps:
    """b + sqrt(b^2 + e), a root of a quadratic."""
    scale = yield from local("scale", Max(Abs(b), sqrt(Abs(e))) + TINY)
    root = yield from local("root", scale * sqrt(Group(b / scale) ** 2 + Group(e / scale) / scale))
    return Where(b < 0, e / (root - b), b + root)


@routine
def softplus(z: Expr) -> Expr:
    """log(1 + exp(z))."""
    return Max(z, 0) + calls.log1p(exp(-Abs(z)))


@routine
def log_add_exp(a: Expr, b: Expr) -> Expr:
    """log(exp(a) + exp(b))."""
    return Max(a, b) + calls.log1p(exp(-Abs(a - b)))


@routine
def expit(z: Expr) -> Expr:
    """1/(1 + exp(-z))."""
    return 1 / (1 + exp(-z))


@routine
def log1mexp(z: Expr) -> Expr:
    """log(1 - exp(z))."""
    return Where(z > -0.1, log(-calls.expm1(z)), calls.log1p(-exp(z)))


def _normal_tail(z: Expr) -> Expr:
    """−z·Φ(z)/φ(z), far to the left."""
    return horner(z**-2, [1, -1, 3, -15, 105, -945, 10395, -135135, 2027025])


@routine
def log_phi(z: Expr) -> Steps:
    """The log of the standard Normal distribution function."""
    beyond = yield from local("beyond", erfc(Abs(z) / sqrt(2)) / 2)
    far = log(-Group(_normal_tail(z)) / (z * sqrt(2 * pi))) - z**2 / 2
    return Where(z < NORMAL_TAIL_FROM, far, Where(z < 0, log(beyond), calls.log1p(-beyond)))


@routine
def mills(z: Expr) -> Expr:
    """The standard Normal density over its distribution function."""
    return Where(z < NORMAL_TAIL_FROM, -z / _normal_tail(z), exp(-(z**2) / 2 - log_phi(z)) / sqrt(2 * pi))


@routine
def digamma(z: Expr) -> Steps:
    """The derivative of log Gamma(z), for z > 0."""
    far = yield from local("far", z + RECURRENCE)
    series = yield from local("series", inverse_series(far, STIRLING_SERIES, 2, 1))
    return log(far) - 1 / (2 * far) + series - Group(Add(*(1 / (z + k) for k in range(RECURRENCE))))


@routine
def trigamma(z: Expr) -> Steps:
    """The second derivative of log Gamma(z), for z > 0."""
    far = yield from local("far", z + TRIGAMMA_STEPS)
    ratio = yield from local("ratio", 1 / far**2)
    series = yield from local("series", horner(ratio, differentiated_series(STIRLING_SERIES, -1, -2, 2)[0]))
    return (1 + ratio * series) / far + ratio / 2 + Group(Add(*(1 / (z + k) ** 2 for k in range(TRIGAMMA_STEPS))))


def _stirling(z: Expr, order: int, plain: Expr) -> Expr:
    return Where(z > STIRLING_FROM, inverse_series(z, STIRLING_SERIES[:2], 2, order), plain)


@routine
def stirling(z: Expr) -> Expr:
    """What Stirling's formula leaves of log Gamma(z)."""
    series = log(2 * pi) / 2 + inverse_series(z, STIRLING_SERIES, 2, 0)
    return Where(z > RECURRENCE, series, loggamma(z) - (z - S.Half) * log(z) + z)


@routine
def digamma_rest(z: Expr) -> Expr:
    """digamma(z) - log(z) + 1/(2z), by Stirling's series where those would cancel."""
    return _stirling(z, 1, digamma(z) - log(z) + 1 / (2 * z))


@routine
def trigamma_rest(z: Expr) -> Expr:
    """trigamma(z) - 1/z - 1/(2z^2), by Stirling's series where those would cancel."""
    return _stirling(z, 2, trigamma(z) - 1 / z - 1 / (2 * z**2))


@routine
def bessel_ratio(z: Expr) -> Steps:
    """I1(z)/I0(z), by its continued fraction."""
    ratio, k = (yield from local("ratio", 0)), Dummy("k", integer=True)
    yield For(k, S(BESSEL_DEPTH), (Let(ratio, z / (2 * Group(BESSEL_DEPTH - k) + z * ratio)),))
    return ratio


@routine
def log_i0e_slope(z: Expr) -> Expr:
    """The derivative of log I0(z) - z."""
    return Where(z > BESSEL_FROM, inverse_series(z, BESSEL_SERIES, 1, 1) - 1 / (2 * z), bessel_ratio(z) - 1)


@routine
def log_i0e_curvature(z: Expr) -> Steps:
    """The second derivative of log I0(z)."""
    ratio = yield from local("ratio", bessel_ratio(Min(z, BESSEL_FROM)))
    return Where(z > BESSEL_FROM, inverse_series(z, BESSEL_SERIES, 1, 2) + 1 / (2 * z**2), 1 - ratio**2 - ratio / z)


def log1p_over(order: int) -> Any:
    def define(u: Expr) -> Expr:
        terms, _ = differentiated_series(LOG1P_SERIES, 0, 1, order)
        return Where(Abs(u) < SERIES_BELOW, horner(u, terms), (calls.log1p(u) / u).diff(u, order))

    define.__doc__ = f"Derivative {order} of log(1 + u)/u, which is smooth through 0."
    return routine(define, f"log1p_over_{order}")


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
