"""Functions and entries written in terms of the few that the normal form keeps."""

from collections.abc import Callable
from functools import reduce

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    MatAdd,
    MatMul,
    Max,
    Min,
    OneMatrix,
    S,
    beta,
    binomial,
    erf,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    sign,
    sqrt,
)

from derive.expressions import (
    Entry,
    Group,
    Hat,
    Logistic,
    MatrixMean,
    MatrixTotal,
    Mean,
    Phi,
    Total,
)

DEFINITIONS: dict[type, Callable[..., Expr]] = {
    Group: lambda inner: inner,
    Hat: lambda inner: inner,
    Mean: lambda term, size: Total(term, size) / size,
    Logistic: lambda z: 1 / (1 + exp(-z)),
    erf: lambda z: 2 * Phi(sqrt(2) * z) - 1,
    factorial: lambda z: gamma(z + 1),
    binomial: lambda m, k: gamma(m + 1) / (gamma(k + 1) * gamma(m - k + 1)),
    beta: lambda a, b=None: gamma(a) * gamma(b := a if b is None else b) / gamma(a + b),
    loggamma: lambda z: log(gamma(z, evaluate=False), evaluate=False),
    sign: lambda z: magnitude(z) / z,
    Max: lambda *parts: reduce(lambda a, b: (a + b + magnitude(a - b)) / 2, parts),
    Min: lambda *parts: reduce(lambda a, b: (a + b - magnitude(a - b)) / 2, parts),
}


def magnitude(inner: Expr) -> Expr:
    return Abs(inner, evaluate=False)


def entry_of(vector: Basic, index: Expr) -> Expr:
    """An entry of a sum or a multiple, from the entries of its parts."""
    if isinstance(vector, MatAdd):
        return Add(*(Entry(term, index) for term in vector.args))
    if isinstance(vector, MatMul) and len((parts := vector.as_coeff_matrices())[1]) == 1:
        return parts[0] * Entry(parts[1][0], index)
    if isinstance(vector, MatrixTotal | MatrixMean):
        return (Total if isinstance(vector, MatrixTotal) else Mean)(Entry(vector.term, index), vector.size)
    return S.One if isinstance(vector, OneMatrix) else Entry(vector, index)
