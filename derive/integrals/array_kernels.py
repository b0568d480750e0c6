"""Recognise a function of a vector or a matrix as a multiple of one of the catalogue's densities."""

from sympy import Add, Basic, Dummy, Expr, Inverse, MatrixSymbol

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.matrices import gradient, kernel_of, linear_parts, matrices_equal
from derive.algebra.rational import distribute, simplest
from derive.algebra.words import assemble, product, words
from derive.families import CATALOGUE, Family
from derive.integrals.kernels import Match, named


def match_array(log_kernel: Expr, array: MatrixSymbol, facts: Facts) -> Match | None:
    """The family whose log-density has these coefficients. A quadratic form must be centred on its peak."""
    given = _coefficients(log_kernel, array)
    for family in CATALOGUE if given else ():
        if family.rank == (2 if array.is_square else 1) and any(parameter.rank == 2 for parameter in family.parameters):
            unknowns = _placeholders(family, array.rows)
            pattern = _coefficients(log_density(family, array, unknowns, facts), array)
            if pattern and given and (values := _solved(list(zip(pattern, given, strict=True)), unknowns)):
                law = named(family, values)
                log_integral = free_of(log_kernel, array) - free_of(log_density(family, array, values, facts), array)
                return Match(law, log_integral, ())
    return None


def log_density(family: Family, array: MatrixSymbol, values: list[Basic], facts: Facts) -> Expr:
    return distribute(log_of(family.density(array, *values), facts))


def free_of(expression: Expr, array: MatrixSymbol) -> Expr:
    return Add(*(term for term in Add.make_args(distribute(expression)) if not term.has(array)))


def _placeholders(family: Family, size: Expr) -> list[Basic]:
    return [
        MatrixSymbol(f"{each.keyword}'", size, size if each.rank == 2 else 1) if each.rank else Dummy(real=True)
        for each in family.parameters
    ]


def _coefficients(log_kernel: Expr, array: MatrixSymbol) -> tuple[Basic, ...] | None:
    return kernel_of(log_kernel, array) if array.is_square else linear_parts(gradient(log_kernel, array), array)


def _solved(equations: list[tuple[Basic, Basic]], unknowns: list[Basic]) -> list[Basic] | None:
    """In turn, each equation holds one new unknown, or none: a scalar linearly, or an array as the last factor."""
    values: dict[Basic, Basic] = {}
    for left, right in equations:
        left = left.xreplace(values)
        unknown = next((name for name in unknowns if left.has(name)), None)
        if unknown is None or (unknown.is_Matrix and right.is_ZeroMatrix and unknown.is_square):
            if not matrices_equal(left, right):
                return None
        elif unknown.is_Matrix:
            ((word, factor),) = words(left).items()
            value = (
                right
                if (word[:-1], factor) == ((), 1)
                else _multiplied_out(Inverse(product(word[:-1], right.rows, factor)) * right)
            )
            values[unknown] = value.inverse() if isinstance(word[-1], Inverse) else value
        else:
            values[unknown] = distribute((right - left.xreplace({unknown: 0})) / left.diff(unknown))
    return [values[unknown] for unknown in unknowns]


def _multiplied_out(matrix: Basic) -> Basic:
    return assemble({word: simplest(factor) for word, factor in words(matrix).items()}, matrix.shape)
