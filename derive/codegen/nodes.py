"""The expressions that only programs hold."""

from collections.abc import Callable
from typing import Any, ClassVar

from sympy import Basic, Expr, Function, MatrixSymbol
from sympy.logic.boolalg import Boolean, BooleanFunction

from derive.expressions.scalar import Scalar


class RuntimeFunction(Function):
    """A function that `derive.runtime` computes. A subclass names its `implementation`, and may give `fdiff`."""

    implementation: ClassVar[Callable[..., Any]]
    is_real = True


class Entries(Scalar):
    """Each entry of an array at once."""


class IsFinite(BooleanFunction):
    def __new__(cls, value: Expr) -> "IsFinite":
        return Basic.__new__(cls, value)


class IsBounded(IsFinite):
    """The same test for a statistic, where a comparison is quicker than a call."""


class Fails(BooleanFunction):
    """That a condition does not hold, as no comparison with NaN does. SymPy would turn not x ≥ 0 into x < 0."""

    def __new__(cls, condition: Boolean) -> "Fails":
        return Basic.__new__(cls, condition)


class Where(Scalar):
    """One of two values by a condition. Unlike a `Piecewise`, SymPy leaves it as it is."""


class StackedArray(MatrixSymbol):
    """A computed vector or matrix that may have leading axes: one for each label, or for each direction."""
