from functools import reduce

import numpy as np
import pytest
from sympy import Identity, Inverse, MatAdd, MatMul, MatrixSymbol, Trace, Transpose, log

from derive.algebra.matrices import gradient, matrices_equal
from derive.expressions import (
    Across,
    Column,
    Diagonal,
    Dot,
    Entry,
    LogDet,
    Logistic,
    MatrixMean,
    MatrixTotal,
    Rows,
    Total,
    VectorColumn,
    symbol,
)

n, d, j, sigma, tau = map(symbol, ["n", "d", "j", "sigma", "tau"])
x, y, u = VectorColumn("x", d, 1), Column("y"), Column("u")
X, Y, U, I = Rows(x, n), Rows(y, n), Diagonal(u, n), Identity(d)  # noqa: E741
w, m = MatrixSymbol("w", d, 1), MatrixSymbol("m", d, 1)
A, B = MatrixSymbol("A", d, d), MatrixSymbol("B", d, d)
xbar = MatrixMean(x, n)
scatter = MatrixTotal((x - xbar) * (x - xbar).T, n)
ridge = Inverse(X.T * X + sigma**2 / tau**2 * I) * X.T * Y
least_squares = Inverse(X.T * X) * X.T * Y
shrunk = Inverse(n * A.I + B.I) * (n * A.I * xbar + B.I * m)


def squared(vector):
    return Dot(vector, vector)


EQUAL = [
    (X.T * X, MatrixTotal(x * x.T, n)),
    (X.T * U * Y, MatrixTotal(u * y * x, n)),
    (ridge, Inverse(X.T * X / sigma**2 + I / tau**2) * X.T * Y / sigma**2),
    (ridge, tau**2 * Inverse(sigma**2 * I + tau**2 * MatrixTotal(x * x.T, n)) * MatrixTotal(y * x, n)),
    (ridge, X.T * Inverse(X * X.T + sigma**2 / tau**2 * Identity(n)) * Y),
    (X.T * (Y - X * ridge), sigma**2 / tau**2 * ridge),
    (scatter / n, X.T * X / n - xbar * xbar.T),
    (scatter, Rows(x - xbar, n).T * Rows(x - xbar, n)),
    (X.T * (Y - X * w), MatrixTotal((y - Dot(x, w)) * x, n)),
    (X.T * (Y - Rows(Logistic(Dot(x, w)), n)), MatrixTotal((y - Logistic(Dot(x, w))) * x, n)),
    (shrunk, B * Inverse(B + A / n) * xbar + A / n * Inverse(B + A / n) * m),
    (shrunk, m + B * Inverse(B + A / n) * (xbar - m)),
    (squared(Y - X * w), Total((y - Dot(x, w)) ** 2, n)),
    (squared(Y - X * least_squares), squared(Y) - Dot(Y, X * least_squares)),
    (Total(Dot(x - m, A.I * (x - m)), n), Trace(A.I * scatter) + n * Dot(xbar - m, A.I * (xbar - m))),
    (Across((Entry(w, j) - Entry(m, j)) ** 2, j, d), squared(w - m)),
    (LogDet(tau * A.I), d * log(tau) - LogDet(A)),
    (Trace(A * B.I), Trace(B.I * A)),
]
UNEQUAL = [
    (ridge, least_squares),
    (ridge, Inverse(X.T * X + tau**2 / sigma**2 * I) * X.T * Y),
    (X * least_squares, Y),
    (A * B, B * A),
    (scatter, X.T * X - xbar * xbar.T),
    (shrunk, Inverse(B + A / n) * B * xbar + Inverse(B + A / n) * A * m / n),
    (Total(Dot(x, w) ** 2, n), Total(Dot(x, w), n) ** 2),
    (Total(Dot(x, w) ** 3, n), Total(Dot(x, w) ** 2, n) * Total(Dot(x, w), n)),
    (X.T * X, X.T * Y),
]


@pytest.mark.parametrize(("left", "right"), EQUAL)
def test_equal_arrangements_are_proved(left, right):
    assert matrices_equal(left, right)


@pytest.mark.parametrize(("left", "right"), UNEQUAL)
def test_unequal_formulas_are_not(left, right):
    assert not matrices_equal(left, right)


def value(expression, point):
    """An evaluation in NumPy that shares nothing with the rules."""
    rules = {
        MatAdd: lambda *terms: sum(terms),
        MatMul: lambda *factors: reduce(lambda a, b: a @ b if np.ndim(a) and np.ndim(b) else a * b, factors),
        Inverse: lambda matrix, _: np.linalg.inv(matrix),
        Transpose: np.transpose,
        Dot: lambda a, b: (a.T @ b).item(),
        Trace: np.trace,
        LogDet: lambda matrix: np.linalg.slogdet(matrix)[1],
    }
    if expression in point or expression.is_Number:
        return point[expression] if expression in point else float(expression)
    parts = [value(argument, point) for argument in expression.args]
    return rules[expression.func](*parts) if expression.func in rules else float(expression.func(*parts))


@pytest.mark.parametrize(
    ("scalar", "array"),
    [
        (LogDet(A), A),
        (LogDet(A.I + tau * B), A),
        (Trace(B * A), A),
        (Trace(B * A.I), A),
        (Trace(A * B * A), A),
        (Dot(w - m, A.I * (w - m)), A),
        (Dot(w - m, A.I * (w - m)), w),
        (Dot(m - B * w, m - B * w), w),
        (Dot(m, Dot(w, w) * w), w),
        (log(1 + Dot(w, A * w)) / tau, w),
    ],
)
def test_gradients_match_finite_differences(scalar, array):
    random = np.random.default_rng(0)
    point = {I: np.eye(3), tau: 0.7} | {vector: random.normal(size=(3, 1)) for vector in (w, m)}
    point |= {matrix: np.cov(random.normal(size=(3, 12))) for matrix in (A, B)}
    step = random.normal(size=point[array].shape)
    step = 1e-6 * (step + step.T if array.is_square else step)
    rise = value(scalar, point | {array: point[array] + step}) - value(scalar, point | {array: point[array] - step})
    assert np.vdot(value(gradient(scalar, array), point), 2 * step) == pytest.approx(rise, rel=1e-6)
