"""Arithmetic on numbers, vectors and matrices, which refuses what is undefined and what would never finish."""

import math
from collections.abc import Sequence
from decimal import Decimal

from sympy import (
    Add,
    Basic,
    Expr,
    Float,
    Identity,
    Inverse,
    MatMul,
    MatrixBase,
    MatrixSymbol,
    Mul,
    Rational,
    S,
    Tuple,
    exp,
    log,
)

from derive import limits
from derive.errors import ModelError
from derive.expressions import Dot, OverRows, VectorColumn, varies

HIGHEST_EXACT_ROOT, ROOT_DIGITS = 1000, 80  # SymPy tests huge numbers for primality to simplify a higher one


class Undefined(ModelError):
    """An operation that has no value. The reader adds the place in the text."""


def number(digits: str) -> Rational:
    """A decimal, exactly."""
    mantissa, _, scale = digits.lower().partition("e")
    limits.require_within(len(mantissa) + abs(float(scale or 0)), limits.DIGITS, "digits in a number")
    return Rational(*Decimal(digits).as_integer_ratio())


def describe(value: Basic) -> str:
    if not value.is_Matrix:
        return "a number"
    return f"a vector of length {value.rows}" if value.cols == 1 else f"a {value.rows}×{value.cols} matrix"


def scalar(value: Basic) -> Expr:
    if value.is_Matrix:
        raise Undefined(f"a number is needed here, but this is {describe(value)}")
    return value


def add(terms: Sequence[Expr]) -> Expr:
    arrays = [term for term in terms if term.is_Matrix]
    if not arrays:
        # Fractions add through the product of their denominators.
        limits.require_within(sum(map(_digits, {t.as_coeff_Mul()[0].as_numer_denom()[1] for t in terms})), *_DIGITS)
        return Add(*terms)
    shape = next((array.shape for array in arrays if not array.has(Identity)), arrays[0].shape)
    if shape[0] == shape[1]:  # I is as large as what it is added to
        terms = [_resized(term, shape[0]) for term in terms]
        arrays = [term for term in terms if term.is_Matrix]
    for term in terms:
        if term is not S.Zero and (not term.is_Matrix or not _may_add(term, arrays[0])):
            raise Undefined(f"cannot add {describe(term)} and {describe(arrays[0])}")
    return sum(arrays[1:], arrays[0])


def _may_add(left: Expr, right: Expr) -> bool:
    """A list may be added to a row of data, whose dimension d is then the list's length."""
    is_open = left.cols == right.cols == 1 and S(left.rows).is_Integer != S(right.rows).is_Integer
    return left.shape == right.shape or (is_open and Tuple(left, right).has(VectorColumn, OverRows))


def _resized(term: Expr, size: Expr) -> Expr:
    scale, arrays = term.as_coeff_matrices() if term.is_Matrix and term.is_MatMul else (S.One, [term])
    return scale * Identity(size) if len(arrays) == 1 and isinstance(arrays[0], Identity) else term


def multiply(factors: Sequence[Expr]) -> Expr:
    """The product in order. A row vector that meets a column vector becomes the number `Dot(u, v)`."""
    scalars = [factor for factor in factors if not factor.is_Matrix]
    array = None
    for factor in (factor for factor in factors if factor.is_Matrix):
        if isinstance(array, VectorColumn) and array.shape == factor.shape:
            array = array.T  # Xᵢw: many books take a design's row as a row
        if array is not None and not may_multiply(array, factor):
            raise Undefined(f"cannot multiply {describe(array)} by {describe(factor)}; is a transpose missing?")
        if array is not None and array.rows == 1 and factor.cols == 1:
            scalars.append(_dot(array, factor))
            array = None
        elif isinstance(array, Inverse) and isinstance(array.arg, MatrixBase):
            array = MatMul(array, factor)  # `*` would try to work out the inverse
        else:
            array = factor if array is None else array * factor
    limits.require_within(sum(_digits(value.as_coeff_Mul()[0]) for value in scalars) / 2, *_DIGITS)
    product = Mul(*scalars)
    limits.require_within(_digits(product.as_coeff_Mul()[0]), *_DIGITS)
    return product if array is None else array if product is S.One else product * array


def may_multiply(left: Expr, right: Expr) -> bool:
    """A list may pick entries of a statistic, whose dimension d is then the list's length."""
    sizes = Tuple(left.cols, right.rows)
    is_open = 1 not in sizes and sum(size.is_Integer for size in sizes) == 1
    return left.cols == right.rows or (is_open and Tuple(left, right).has(OverRows, MatrixSymbol))


def _dot(row: Expr, column: Expr) -> Expr:
    """uᵀAv is Dot(u, Av), with a row of data first."""
    scale, (first, *middle) = row.as_coeff_matrices() if row.is_MatMul else (S.One, [row])
    for factor in reversed(middle):
        column = factor * column
    return scale * (Dot(column, first.T) if varies(column) and not varies(first) else Dot(first.T, column))


def inner(left: Expr, right: Expr) -> Expr:
    """`left @ right`, which between two vectors is their inner product."""
    if not (left.is_Matrix and right.is_Matrix):
        raise Undefined("'@' multiplies vectors and matrices; use '*' for a number")
    return multiply([left.T if left.cols == 1 and right.rows != 1 else left, right])


def transpose(value: Expr) -> Expr:
    return value.T if value.is_Matrix else value


def reciprocal(value: Expr) -> Expr:
    if value.is_Matrix:
        raise Undefined(f"cannot divide by {describe(value)}; write an inverse as A^(-1)")
    return power(value, S.NegativeOne)


def power(base: Expr, exponent: Expr) -> Expr:
    if base is S.Exp1:
        return exponential(exponent)
    scalar(exponent)
    if base.is_Matrix:
        return _matrix_power(base, exponent)
    if base is S.Zero and exponent.is_negative:
        raise Undefined("this divides by zero")
    size = _numeric_size(exponent)
    limits.require_within(size, limits.EXPONENT, "for an exponent")
    # SymPy may take any coefficient into a numeric base, and it takes 12^(p/q) through 12^p.
    weight = size + sum(abs(term.as_coeff_Mul()[0]) for term in Add.make_args(exponent) if not term.is_number)
    limits.require_within(weight * sum(map(_digits, _numeric_factors(base))), *_DIGITS)
    if not exponent.is_Integer:  # a root is sought by factorising
        limits.require_within(sum(map(_digits, _numeric_factors(base))), limits.ARGUMENT_DIGITS, "digits under a root")
    if base.is_Rational and base > 0 and exponent.is_Rational and exponent.q > HIGHEST_EXACT_ROOT:
        return Float(base, ROOT_DIGITS) ** exponent
    result = base**exponent
    for factor in Mul.make_args(result):
        limits.require_within(_numeric_size(factor.exp) if factor.is_Pow else 0, limits.EXPONENT, "for an exponent")
    return result


def _matrix_power(base: Expr, exponent: Expr) -> Expr:
    if base.rows != base.cols or not exponent.is_Rational:
        raise Undefined(f"cannot raise {describe(base)} to this power")
    limits.require_within(abs(exponent), limits.NESTING, "for a matrix's exponent")
    if exponent.is_negative and base.is_ZeroMatrix:
        raise Undefined("this matrix has no inverse")
    if isinstance(base, Identity):
        return base
    if exponent == -1 and isinstance(base, MatrixBase) and base.free_symbols:
        return Inverse(base)  # SymPy would work out every entry
    return base.inverse() if exponent == -1 else base**exponent


def exponential(exponent: Expr) -> Expr:
    """exp(c·log b) is the power b^c, and SymPy works it out."""
    for term in Add.make_args(scalar(exponent)):
        size = _numeric_size(term)
        for logarithm in term.atoms(log):
            weight = max(size, abs(term.as_coeff_Mul()[0]))
            limits.require_within(weight * max(1, sum(map(_digits, logarithm.atoms(Rational)))), *_POWER_OF_LOG)
        limits.require_within(size, 100 * limits.EXPONENT, "for a power of e")
    return exp(exponent)


def require_moderate(value: Expr, digits: int, what: str) -> None:
    """Bound a number that is not yet written out, such as sinh(10⁶)."""
    size = abs(value.evalf(5)) if not value.is_Matrix and value.is_number else S.Zero
    limits.require_within(log(size).evalf(5) / math.log(10) if size.is_Float and size > 1 else 0, digits, what)


_DIGITS = (limits.DIGITS, "digits in a number")
_POWER_OF_LOG = (limits.EXPONENT, "for an exponent")


def _numeric_size(value: Expr) -> float:
    """The size of the terms that are plain numbers."""
    sizes = [abs(term.evalf(5)) for term in Add.make_args(value) if term.is_number]
    return sum(float(size) for size in sizes if size.is_Float)


def _numeric_factors(value: Expr) -> list[Expr]:
    return [atom for factor in Mul.make_args(value) if factor.is_number for atom in factor.atoms(Rational)]


def _digits(value: Expr) -> float:
    return math.log10(max(abs(value.p), value.q)) if value.is_Rational else 0


def require_expandable(value: Basic) -> None:
    """Refuse what would have too many terms once multiplied out."""
    _terms(value)


def _terms(value: Basic) -> int:
    counts = [_terms(argument) for argument in value.args]
    count = 1
    if value.is_Add:
        count = sum(counts)
    elif value.is_Mul:
        count = math.prod(counts)
    elif value.is_Pow and counts[0] > 1:
        degree = int(_numeric_size(value.exp))
        count = math.comb(degree + counts[0] - 1, degree)
    limits.require_within(count, limits.TERMS, "terms once the brackets are multiplied out")
    return count
