"""Families of vectors with a covariance matrix, and of positive-definite matrices."""

from sympy import (
    Eq,
    Expr,
    Gt,
    ImmutableMatrix,
    Inverse,
    MatrixExpr,
    S,
    Trace,
    exp,
    factor,
    false,
    gamma,
    loggamma,
    pi,
    sqrt,
)
from sympy.logic.boolalg import Boolean

from derive.domains import POSITIVE, REALS
from derive.errors import ModelError
from derive.expressions import Across, Dot, log_det, symbol
from derive.families import positive, real
from derive.families.family import Family, Moments, Parameter


def _inverse(matrix: MatrixExpr) -> MatrixExpr:
    """A listed matrix is left as it was typed."""
    return Inverse(matrix) if isinstance(matrix, ImmutableMatrix) else matrix.inverse()


def _definite(matrix: MatrixExpr) -> tuple[Boolean, ...]:
    """A multiple of I must be a positive one. A listed matrix must be symmetric, with positive leading minors."""
    multiple, rest = matrix.as_coeff_mmul() if matrix.is_MatMul else (S.One, matrix)
    if multiple.is_negative:
        raise ModelError(f"{matrix} must be positive definite")
    if not multiple.is_nonnegative and rest.doit().is_Identity:
        return (Gt(multiple, 0),)
    listed = matrix.arg if isinstance(matrix, Inverse) else matrix
    if not isinstance(listed, ImmutableMatrix):
        return ()
    minors = (Gt(factor(listed[:k, :k].det()), 0) for k in range(1, listed.rows + 1))
    conditions = *(Eq(listed[j, k], listed[k, j]) for j in range(listed.rows) for k in range(j)), *minors
    if false in conditions:
        raise ModelError(f"{listed.tolist()} must be symmetric and positive definite")
    return conditions


def _normal_density(x: MatrixExpr, mean: MatrixExpr, cov: MatrixExpr) -> Expr:
    deviation = x - mean
    return (2 * pi) ** (-x.rows / 2) * exp(-log_det(cov) / 2) * exp(-Dot(deviation, _inverse(cov) * deviation) / 2)


def _student_density(x: MatrixExpr, df: Expr, loc: MatrixExpr, scale: MatrixExpr) -> Expr:
    kernel = (1 + Dot(x - loc, scale.inverse() * (x - loc)) / df) ** (-(df + x.rows) / 2)
    return gamma((df + x.rows) / 2) / gamma(df / 2) * (df * pi) ** (-x.rows / 2) * exp(-log_det(scale) / 2) * kernel


def _wishart_normaliser(df: Expr, d: Expr) -> Expr:
    """2^(νd/2) Γ_d(ν/2), where Γ_d(a) = π^(d(d−1)/4) Πⱼ Γ(a + (1−j)/2)."""
    j = symbol("j")
    return 2 ** (df * d / 2) * pi ** (d * (d - 1) / 4) * exp(Across(loggamma((df + 1 - j) / 2), j, d))


def _wishart_density(x: MatrixExpr, df: Expr, scale: MatrixExpr) -> Expr:
    kernel = exp((df - x.rows - 1) * log_det(x) / 2) * exp(-Trace(_inverse(scale) * x) / 2)
    return kernel * exp(-df * log_det(scale) / 2) / _wishart_normaliser(df, x.rows)


def _inverse_wishart_density(x: MatrixExpr, df: Expr, scale: MatrixExpr) -> Expr:
    kernel = exp(-(df + x.rows + 1) * log_det(x) / 2) * exp(-Trace(scale * x.inverse()) / 2)
    return kernel * exp(df * log_det(scale) / 2) / _wishart_normaliser(df, x.rows)


_SCALAR = {family.name: family for family in (*real.FAMILIES, *positive.FAMILIES)}

MULTIVARIATE_NORMAL = Family(
    name="MultivariateNormal",
    parameters=(
        Parameter("mean", rank=1),
        Parameter("cov", alternatives={"precision": lambda precision, _: _inverse(precision)}, rank=2),
    ),
    support=REALS,
    density=_normal_density,
    requires=lambda mean, cov: _definite(cov),
    aliases=("MVN", "MvNormal", "MultiNormal"),
    notation="N",
    rank=1,
    moments=Moments(
        mean=lambda d, mean, cov: (mean, S.One),
        variance=lambda d, mean, cov: (cov, S.One),
        entry=lambda d, mean, cov: (_SCALAR["Normal"], (mean, cov)),
    ),
)

WISHART = Family(
    name="Wishart",
    parameters=(Parameter("df", POSITIVE), Parameter("scale", rank=2)),
    support=REALS,
    density=_wishart_density,
    requires=lambda df, scale: (Gt(df, scale.rows - 1), *_definite(scale)),
    rank=2,
    moments=Moments(
        mean=lambda d, df, scale: (df * scale, S.One),
        entry_variance=lambda d, df, jj, kk, jk: (df * (jk**2 + jj * kk), S.One),
        entry=lambda d, df, scale: (_SCALAR["Gamma"], (df / 2, 1 / (2 * scale))),
    ),
)

INVERSE_WISHART = Family(
    name="InverseWishart",
    parameters=(Parameter("df", POSITIVE), Parameter("scale", rank=2)),
    support=REALS,
    density=_inverse_wishart_density,
    requires=lambda df, scale: (Gt(df, scale.rows - 1), *_definite(scale)),
    aliases=("InvWishart", "IW"),
    rank=2,
    moments=Moments(
        mean=lambda d, df, scale: (scale / (df - d - 1), df - d - 1),
        entry_variance=lambda d, df, jj, kk, jk: (
            ((df - d + 1) * jk**2 + (df - d - 1) * jj * kk) / ((df - d) * (df - d - 1) ** 2 * (df - d - 3)),
            df - d - 3,
        ),
        entry=lambda d, df, scale: (_SCALAR["InverseGamma"], ((df - d + 1) / 2, scale / 2)),
    ),
)

FAMILIES = (MULTIVARIATE_NORMAL, WISHART, INVERSE_WISHART)

# Models cannot name it: it arises where a covariance is integrated out.
MULTIVARIATE_T = Family(
    name="MultivariateStudentT",
    parameters=(Parameter("df", POSITIVE), Parameter("loc", rank=1), Parameter("scale", rank=2)),
    support=REALS,
    density=_student_density,
    rank=1,
    moments=Moments(
        mean=lambda d, df, loc, scale: (loc, df - 1),
        variance=lambda d, df, loc, scale: (df / (df - 2) * scale, df - 2),
        entry=lambda d, df, loc, scale: (_SCALAR["StudentT"], (df, loc, sqrt(scale))),
    ),
)
