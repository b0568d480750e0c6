"""Families of vectors with a covariance matrix, and of positive-definite matrices."""

from sympy import Expr, Gt, MatrixExpr, Trace, exp, loggamma, pi

from derive.domains import POSITIVE, REALS
from derive.expressions import Across, Dot, log_det, symbol
from derive.families.family import Family, Parameter


def _normal_density(x: MatrixExpr, mean: MatrixExpr, cov: MatrixExpr) -> Expr:
    deviation = x - mean
    return (2 * pi) ** (-x.rows / 2) * exp(-log_det(cov) / 2) * exp(-Dot(deviation, cov.inverse() * deviation) / 2)


def _wishart_normaliser(df: Expr, d: Expr) -> Expr:
    """2^(νd/2) Γ_d(ν/2), where Γ_d(a) = π^(d(d−1)/4) Πⱼ Γ(a + (1−j)/2)."""
    j = symbol("j")
    return 2 ** (df * d / 2) * pi ** (d * (d - 1) / 4) * exp(Across(loggamma((df + 1 - j) / 2), j, d))


def _wishart_density(x: MatrixExpr, df: Expr, scale: MatrixExpr) -> Expr:
    kernel = exp((df - x.rows - 1) * log_det(x) / 2) * exp(-Trace(scale.inverse() * x) / 2)
    return kernel * exp(-df * log_det(scale) / 2) / _wishart_normaliser(df, x.rows)


def _inverse_wishart_density(x: MatrixExpr, df: Expr, scale: MatrixExpr) -> Expr:
    kernel = exp(-(df + x.rows + 1) * log_det(x) / 2) * exp(-Trace(scale * x.inverse()) / 2)
    return kernel * exp(df * log_det(scale) / 2) / _wishart_normaliser(df, x.rows)


MULTIVARIATE_NORMAL = Family(
    name="MultivariateNormal",
    parameters=(
        Parameter("mean", rank=1),
        Parameter("cov", alternatives={"precision": lambda precision: precision.inverse()}, rank=2),
    ),
    support=REALS,
    density=_normal_density,
    aliases=("MVN", "MvNormal", "MultiNormal"),
    rank=1,
)

WISHART = Family(
    name="Wishart",
    parameters=(Parameter("df", POSITIVE), Parameter("scale", rank=2)),
    support=REALS,
    density=_wishart_density,
    requires=lambda df, scale: (Gt(df, scale.rows - 1),),
    rank=2,
)

INVERSE_WISHART = Family(
    name="InverseWishart",
    parameters=(Parameter("df", POSITIVE), Parameter("scale", rank=2)),
    support=REALS,
    density=_inverse_wishart_density,
    requires=lambda df, scale: (Gt(df, scale.rows - 1),),
    aliases=("InvWishart", "IW"),
    rank=2,
)

FAMILIES = (MULTIVARIATE_NORMAL, WISHART, INVERSE_WISHART)
