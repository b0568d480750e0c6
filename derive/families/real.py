"""Families on the real line."""

from dataclasses import replace

from sympy import Abs, Dummy, Expr, Integral, Piecewise, S, atan, betainc_regularized, cos, exp, gamma, pi, sqrt

from derive.domains import REALS
from derive.expressions import Logistic, Phi
from derive.families.family import Family, Parameter
from derive.families.parameters import DF, LOC, MEAN, SCALE, VARIANCE


def _laplace_cdf(z: Expr) -> Expr:
    return Piecewise((exp(z) / 2, z < 0), (1 - exp(-z) / 2, True))


def _student_cdf(z: Expr, df: Expr) -> Expr:
    """The form with equal shapes, which is smooth through z = 0, with a limit that cannot round out of (0, 1)."""
    return betainc_regularized(df / 2, df / 2, 0, df / (df + (sqrt(df + z**2) - z) ** 2))


def _skew_cdf(z: Expr, shape: Expr) -> Expr:
    """Φ(z) less twice Owen's T function, as an integral over an angle."""
    angle = Dummy("u", real=True)
    return Phi(z) - Integral(exp(-(z**2) / (2 * cos(angle) ** 2)), (angle, 0, atan(shape))) / pi


def _gev_base(x: Expr, loc: Expr, scale: Expr, shape: Expr) -> Expr:
    return 1 + shape * ((x - loc) / scale)


def _gev_cdf(x: Expr, loc: Expr, scale: Expr, shape: Expr) -> Expr:
    if shape.is_zero:
        return exp(-exp(-((x - loc) / scale)))
    return exp(-(_gev_base(x, loc, scale, shape) ** (-1 / shape)))


def _gev_density(x: Expr, loc: Expr, scale: Expr, shape: Expr) -> Expr:
    tail = exp(-((x - loc) / scale)) if shape.is_zero else _gev_base(x, loc, scale, shape) ** (-1 - 1 / shape)
    return tail * _gev_cdf(x, loc, scale, shape) / scale


FAMILIES = (
    Family(
        name="Normal",
        parameters=(MEAN, VARIANCE),
        support=REALS,
        density=lambda x, mean, var: exp(-((x - mean) ** 2) / (2 * var)) / sqrt(2 * pi * var),
        cdf=lambda x, mean, var: Phi((x - mean) / sqrt(var)),
        survival=lambda x, mean, var: Phi((mean - x) / sqrt(var)),
        aliases=("N", "Norm", "Gaussian", "Gauss"),
        notation="N",
        convention="the second argument is the variance, unless it is named sd or precision",
    ),
    Family(
        name="SkewNormal",
        parameters=(LOC, SCALE, Parameter("shape")),
        support=REALS,
        density=lambda x, loc, s, shape: (
            sqrt(2 / pi) / s * exp(-((x - loc) ** 2) / (2 * s**2)) * Phi(shape * (x - loc) / s)
        ),
        cdf=lambda x, loc, s, shape: _skew_cdf((x - loc) / s, shape),
        survival=lambda x, loc, s, shape: _skew_cdf((loc - x) / s, -shape),
        convention="a shape of 0 gives the Normal, and a positive one skews it to the right",
    ),
    Family(
        name="Laplace",
        parameters=(LOC, SCALE),
        support=REALS,
        density=lambda x, loc, b: exp(-Abs(x - loc) / b) / (2 * b),
        cdf=lambda x, loc, b: _laplace_cdf((x - loc) / b),
        survival=lambda x, loc, b: _laplace_cdf((loc - x) / b),
        aliases=("DoubleExponential",),
        convention="the scale is the mean absolute deviation",
    ),
    Family(
        name="Cauchy",
        parameters=(LOC, SCALE),
        support=REALS,
        density=lambda x, loc, s: 1 / (pi * s * (1 + ((x - loc) / s) ** 2)),
        cdf=lambda x, loc, s: S.Half + atan((x - loc) / s) / pi,
        aliases=("Lorentz",),
        convention="the scale is half of the interquartile range",
    ),
    Family(
        name="StudentT",
        parameters=(DF, replace(LOC, default=S.Zero), replace(SCALE, default=S.One)),
        support=REALS,
        density=lambda x, df, loc, s: (
            gamma((df + 1) / 2)
            / (gamma(df / 2) * sqrt(df * pi) * s)
            * (1 + ((x - loc) / s) ** 2 / df) ** (-(df + 1) / 2)
        ),
        cdf=lambda x, df, loc, s: _student_cdf((x - loc) / s, df),
        survival=lambda x, df, loc, s: _student_cdf((loc - x) / s, df),
        aliases=("t", "Student"),
        notation="t",
        convention="(x − loc)/scale has the standard t distribution",
    ),
    Family(
        name="Logistic",
        parameters=(LOC, SCALE),
        support=REALS,
        density=lambda x, loc, s: exp(-((x - loc) / s)) / (s * (1 + exp(-((x - loc) / s))) ** 2),
        cdf=lambda x, loc, s: Logistic((x - loc) / s),
        survival=lambda x, loc, s: Logistic((loc - x) / s),
        convention="the standard deviation is π·scale/√3",
    ),
    Family(
        name="Gumbel",
        parameters=(LOC, SCALE),
        support=REALS,
        density=lambda x, loc, s: _gev_density(x, loc, s, S.Zero),
        cdf=lambda x, loc, s: _gev_cdf(x, loc, s, S.Zero),
        convention="the distribution of maxima",
    ),
    Family(
        name="GEV",
        parameters=(LOC, SCALE, Parameter("shape")),
        support=REALS,
        density=_gev_density,
        cdf=_gev_cdf,
        restricts=lambda x, loc, s, shape: (_gev_base(x, loc, s, shape) > 0,),
        aliases=("GeneralizedExtremeValue", "GeneralisedExtremeValue"),
        convention="a positive shape gives the heavy upper tail",
    ),
)
