"""Index notation: the entries of arrays, and reductions along their axes."""

from __future__ import annotations

from sympy import Basic, Dummy, Expr, Mul, S
from sympy.logic.boolalg import Boolean, BooleanFunction

from derive.expressions.scalar import Scalar


class Index(Dummy):
    """Runs over the `length` places along one axis, which may be the rows of a sample."""

    length: Expr
    is_row: bool

    def __new__(cls, length: Expr, is_row: bool = False) -> Index:
        index = super().__new__(cls, "i" if is_row else "j", integer=True)
        index.length, index.is_row = S(length), is_row
        return index


class Flag(Dummy):
    """A name for a condition."""


class At(Scalar):
    """`At(array, *places)`. A place is an index or a loop's counter, perhaps offset, a label's code, or a count."""

    @property
    def array(self) -> Basic:
        return self.args[0]

    @property
    def places(self) -> tuple[Expr, ...]:
        return self.args[1:]


class Matches(Scalar):
    """1 where two places are the same, and 0 elsewhere."""

    is_nonnegative = True


class Counted(Scalar):
    """A place as a number, from 0."""


class Reduction(Basic):
    """`Reduction(term, index)` is one value from those that the term has along the index."""

    @property
    def term(self) -> Expr:
        return self.args[0]

    @property
    def index(self) -> Index:
        return self.args[1]

    @property
    def free_symbols(self) -> set[Basic]:
        return (self.term.free_symbols - {self.index}) | self.index.length.free_symbols


class Summed(Reduction, Scalar):
    """The sum."""


class SummedLogs(Reduction, Scalar):
    """The sum of the logarithms, by way of long products. It is quick, but its rounding is absolute."""


class Lowest(Reduction, Scalar):
    """The least value."""


class Highest(Reduction, Scalar):
    """The greatest value."""


class First(Reduction, Scalar):
    """Any one of the values: the first, where they have an order."""


class Every(Reduction, BooleanFunction):
    """Whether a condition holds all along the index."""

    def __new__(cls, condition: Boolean, index: Index) -> Every:
        return Basic.__new__(cls, condition, index)


class OfArrays(Scalar):
    """The value of a routine that takes whole arrays, each by its name. Every language has its own text for these.

    If it `gives_array`, it is the whole value of a `Let`.
    """

    gives_array = True


class median(OfArrays):
    """`median(values)`: the midpoint of the one or two middle values."""

    gives_array = False


class weighted_median(OfArrays):
    """`weighted_median(values, weights)`: the midpoint of the values that have half the weight on each side."""

    gives_array = False


class is_definite(BooleanFunction):
    """`is_definite(matrix)`: whether the matrix has a Cholesky factor. It too takes the whole array."""

    def __new__(cls, matrix: Basic) -> is_definite:
        return Basic.__new__(cls, matrix)


class inverse(OfArrays):
    """`inverse(matrix)`, for a positive-definite one."""


class cholesky(OfArrays):
    """`cholesky(matrix)`: the upper triangle R whose RᵀR is the matrix."""


class order(OfArrays):
    """`order(codes)`: the rows' places, sorted by their codes."""


def indices_in(expression: Basic) -> set[Index]:
    """Those that no reduction binds."""
    return {name for name in expression.free_symbols if isinstance(name, Index)}


def axes_of(target: Basic) -> tuple[Index, ...]:
    """The indices that a `Let` runs over, in order."""
    return tuple(index for place in target.places for index in indices_in(place)) if isinstance(target, At) else ()


def array_of(target: Basic) -> Basic:
    return target.array if isinstance(target, At) else target


def at(array: Basic, *places: Expr) -> Expr:
    return At(array, *places) if places else array


def summed(term: Expr, *indices: Index) -> Expr:
    """The sum over some indices, with the factors that are free of them in front, and no sum that has one term."""
    for index in indices:
        factors = Mul.make_args(term)
        matches = [factor for factor in factors if isinstance(factor, Matches) and factor.has(index)]
        if own := next((factor for factor in matches if index in factor.args), None):
            (other,) = set(own.args) - {index}
            term = (term / own).xreplace({index: other})
            continue
        if matches[1:] and matches[0].args[0] == matches[1].args[0]:  # one row has one label
            term = term / matches[1] * Matches(matches[0].args[1], matches[1].args[1])
        inside = Mul(*(factor for factor in Mul.make_args(term) if index in factor.free_symbols))
        outside = Mul(*(factor for factor in Mul.make_args(term) if index not in factor.free_symbols))
        term = outside * (index.length if inside == 1 else Summed(inside, index))
    return term


def every(condition: Boolean, *indices: Index) -> Boolean:
    for index in indices:
        condition = Every(condition, index) if index in condition.free_symbols else condition
    return condition
