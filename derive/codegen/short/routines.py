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
    erfc,
    exp,
    log,
    loggamma,
    pi,
    sign,
    sqrt,
)
from sympy.core.function import FunctionClass

from derive.codegen.nodes import Where
from derive.codegen.passes import calls
from derive.codegen.program import Let
from derive.codegen.short.program import Block, For, Statement
from derive.expressions import Group
from derive.runtime.floats import TINY
from derive.runtime.moments import ROUNDING
from derive.runtime.special.elementary import LOG1P_SERIES, SERIES_BELOW, differentiated_series
from derive.runtime.special.functions import BESSEL_SERIES, STIRLING_SERIES

Steps = Generator[Statement, None, Expr]
STIRLING_FROM, BESSEL_FROM, NORMAL_TAIL_FROM = 1000, 300, -20  # where each asymptotic series is exact to rounding
RECURRENCE = 10  # steps that take any argument to where an asymptotic series holds
TRIGAMMA_STEPS = 4  # fewer, since eight digits are plenty for a curvature
BESSEL_DEPTH = 128  # of its continued fraction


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
    result = kind.define(*parameters)
    body: list[Any] = []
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
