"""Rules for the mean and the covariance of an estimator that is a vector or a matrix."""

from collections.abc import Iterator

from sympy import Expr, Identity, Inverse, MatMul, MatrixExpr, MatrixSymbol, S, Transpose
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.arrays import matrix_product
from derive.algebra.matrices import matrices_equal
from derive.algebra.scatter import scatter_about
from derive.expressions import Dot, MatrixMean, MatrixTotal, Rows, symbol, varies
from derive.model import Named, Statement
from derive.sampling.averages import Moment, mean_of, variance_of
from derive.sampling.cumulants import Expectations, NotFound
from derive.sampling.narration import chain, said
from derive.sampling.statistics import Sampling
from derive.solution import Line
from derive.solver.pose.scatters import summarised


def by_linear_map(sampling: Sampling, estimator: MatrixExpr, shown: MatrixExpr) -> Iterator[Moment]:
    """E[Ay] = A·E[y] and Cov[Ay] = A·Cov[y]·Aᵀ, for a matrix A of covariates."""
    scale, factors = estimator.as_coeff_matrices() if isinstance(estimator, MatMul) else (S.One, [estimator])
    *others, stacked = factors
    if not others or not isinstance(stacked, Rows) or any(map(sampling.is_random, others)):
        raise NotFound
    expected, matrix = Expectations(sampling), matrix_product(scale, *others)
    first, second = (expected.of_row(stacked.term**power, stacked.size) for power in (1, 2))
    if not isinstance(first, Dot) or varies(spread := sampling.neat(second - first**2)):
        raise NotFound
    row, vector = sorted(first.args, key=lambda part: not varies(part))
    means = Rows(row, stacked.size) * vector
    working = MatMul(*MatMul.make_args(matrix), *means.args)
    value = vector if matrices_equal(working, vector) else working
    values = {"matrix": matrix, "mean": Line(mean_of(stacked), means), "vector": stacked}
    yield Moment(value, (said("mean.linear_map", *chain(mean_of(shown), working, value), **values),))

    turned = (each if isinstance(each, Inverse) else Transpose(each).doit() for each in reversed(others))
    working = MatMul(spread * scale**2, *others, *turned)
    value = next((spread * each for each in others if matrices_equal(working, spread * each)), working)
    covariance = Line(variance_of(stacked), spread * Identity(stacked.size))
    yield Moment(
        value, (said("variance.linear_map", *chain(variance_of(shown), working, value), covariance=covariance),)
    )


def vector_moments(sampling: Sampling, size: Expr) -> tuple[Statement, MatrixExpr, MatrixExpr]:
    """The statement of a sample of vectors, with the mean and the covariance that its family declares."""
    statement, *others = sampling.statements(size)
    law = statement.law
    if others or not isinstance(law, Named) or not law.family.moments or not law.family.moments.variance:
        raise NotFound
    declared = (law.family.moments.mean, law.family.moments.variance)
    mean, covariance = (moment(statement.subject.rows, *law.values)[0] for moment in declared)
    if varies(mean) or varies(covariance):
        raise NotFound
    return statement, mean, covariance


def by_mean_vector(sampling: Sampling, estimator: MatrixExpr, shown: MatrixExpr) -> Iterator[Moment]:
    if not isinstance(estimator, MatrixMean):
        raise NotFound
    n, (statement, mean, covariance) = estimator.size, vector_moments(sampling, estimator.size)
    if estimator.term != statement.subject:
        raise NotFound
    row = Line(mean_of(statement.subject), mean)
    yield Moment(mean, (said("mean.vector", Line(mean_of(shown), mean), row=row),))
    row = Line(variance_of(statement.subject), covariance)
    yield Moment(covariance / n, (said("variance.vector", Line(variance_of(shown), covariance / n), row=row),))


def by_scatter(sampling: Sampling, estimator: MatrixExpr, shown: MatrixExpr) -> Iterator[Moment]:
    """The scatter about x̄ is that about μ, less n(x̄ − μ)(x̄ − μ)ᵀ."""
    scale, (scatter, *others) = estimator.as_coeff_matrices()
    if others or not isinstance(scatter, MatrixTotal):
        raise NotFound
    n, (statement, mean, covariance) = scatter.size, vector_moments(sampling, scatter.size)
    x, centre = statement.subject, MatrixMean(statement.subject, n)
    about_mean, name = scatter_about(x, mean, n), MatrixSymbol(sampling.name("S", "W").name, *scatter.shape)
    if scatter not in (about_mean, scatter_about(x, centre, n)):
        raise NotFound
    rank = n if scatter == about_mean else n - 1
    split = [] if rank == n else [Line(None, about_mean - n * (centre - mean) * (centre - mean).T)]
    lines = (Line(mean_of(name), rank * covariance), Line(mean_of(shown), scale * rank * covariance))
    steps = (
        said("mean.scatter_split", Line(name, scatter), *split, is_centred=bool(split)),
        said("mean.scatter", *lines, covariance=covariance, of_mean=covariance / n, is_centred=bool(split)),
    )
    yield Moment(scale * rank * covariance, steps)

    if not covariance.is_symbol or not summarised(sampling.problem, sampling.facts):
        raise NotFound
    j, k = symbol("j"), symbol("k")
    jj, kk, jk = (MatrixElement(covariance, *at) for at in ((j, j), (k, k), (j, k)))
    value = scale**2 * rank * (jj * kk + jk**2)
    line = Line(variance_of(MatrixElement(shown, j, k)), value)
    yield Moment(value, (said("variance.scatter", line, scatter=name, rank=rank),))
