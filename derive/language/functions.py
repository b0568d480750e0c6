"""The functions that a model or formula may call."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive import limits
from derive.errors import DeriveError
from derive.expressions import Dot, Logistic, Phi, PhiInverse, log_det
from derive.language.arithmetic import (
    Undefined,
    describe,
    exponential,
    may_multiply,
    multiply,
    power,
    require_moderate,
    scalar,
    transpose,
)

_LARGEST_FACTORIAL = 1_400  # 1400! is just under the limit on digits


def _held_if_large(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """SymPy works these out exactly at whole numbers, in time that grows with the number."""

    def guarded(*arguments: Expr) -> Expr:
        size = max(abs(argument.as_coeff_Add()[0]) for argument in arguments)
        limits.require_within(size, limits.EXPONENT, "for the argument of a factorial or its kin")
        return function(*arguments, evaluate=bool(size <= _LARGEST_FACTORIAL))

    return guarded


def _as_typed(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """At whole numbers SymPy would unroll these by recursion."""
    return _held_if_large(lambda *arguments, evaluate: function(*arguments, evaluate=False))


def _compared(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """SymPy tries to order symbolic arguments, in time that multiplies as they nest."""
    return lambda *arguments: function(*arguments, evaluate=all(argument.is_number for argument in arguments))


def _log(value: Expr, base: Expr = sp.E) -> Expr:
    return sp.log(value) / sp.log(base)


def _normal_density(z: Expr) -> Expr:
    return Phi(z).fdiff()


def _square(matrix: Expr) -> Expr:
    if not matrix.is_Matrix or not may_multiply(matrix, matrix):
        raise Undefined(f"a square matrix is needed here, but this is {describe(matrix)}")
    return matrix


def _identity(size: Expr) -> Expr:
    if not size.is_Symbol:
        raise Undefined("the size of an identity matrix is one of the model's dimensions, such as d")
    return sp.Identity(size)


def magnitude(value: Expr) -> Expr:
    """|·| is an absolute value, a vector's length or a determinant."""
    if not value.is_Matrix:
        require_moderate(value, limits.DIGITS, "digits in a number")
        return value if value.is_Pow and isinstance(value.base, Dot) and value.exp == sp.S.Half else sp.Abs(value)
    return sp.sqrt(Dot(value, value)) if value.cols == 1 else sp.exp(log_det(_square(value)))


def _polygamma(order: Expr, value: Expr) -> Expr:
    limits.require_within(abs(order) if order.is_Rational else 0, limits.NESTING, "for the order of a derivative")
    return _as_typed(sp.polygamma)(order, value)


_gamma = _held_if_large(sp.gamma)

# Spellings: {number of arguments: function}.
_OF_NUMBERS: dict[str, dict[int, Callable[..., Expr]]] = {
    "exp": {1: exponential},
    "log ln": {1: _log, 2: _log},
    "log10": {1: lambda value: _log(value, sp.Integer(10))},
    "log2": {1: lambda value: _log(value, sp.Integer(2))},
    "log1p": {1: lambda value: _log(1 + value)},
    "sqrt √": {1: lambda value: power(value, sp.S.Half)},
    "pow": {2: power},
    "sin": {1: sp.sin},
    "cos": {1: sp.cos},
    "tan": {1: sp.tan},
    "asin arcsin": {1: sp.asin},
    "acos arccos": {1: sp.acos},
    "atan arctan": {1: sp.atan, 2: sp.atan2},
    "atan2 arctan2": {2: sp.atan2},
    "sinh": {1: sp.sinh},
    "cosh": {1: sp.cosh},
    "tanh": {1: sp.tanh},
    "sech": {1: lambda value: 1 / sp.cosh(value)},
    "sign sgn": {1: sp.sign},
    "floor": {1: sp.floor},
    "ceil": {1: sp.ceiling},
    "gamma": {1: _gamma, 2: _as_typed(sp.lowergamma)},
    "Gamma": {1: _gamma, 2: _as_typed(sp.uppergamma)},
    "lowergamma": {2: _as_typed(sp.lowergamma)},
    "uppergamma": {2: _as_typed(sp.uppergamma)},
    "loggamma lgamma gammaln": {1: _held_if_large(sp.loggamma)},
    "psi digamma": {1: lambda value: _polygamma(sp.S.Zero, value)},
    "trigamma": {1: lambda value: _polygamma(sp.S.One, value)},
    "polygamma": {2: _polygamma},
    "beta Beta B": {2: _as_typed(sp.beta)},
    "factorial": {1: _held_if_large(sp.factorial)},
    "binomial binom choose comb C nCr": {2: _held_if_large(sp.binomial)},
    "zeta": {1: _as_typed(sp.zeta), 2: _as_typed(sp.zeta)},
    "besseli": {2: _as_typed(sp.besseli)},
    "besselk": {2: _as_typed(sp.besselk)},
    "lambertw W": {1: sp.LambertW},
    "erf": {1: sp.erf},
    "erfc": {1: sp.erfc},
    "logistic sigmoid expit": {1: Logistic},
    "logit": {1: lambda p: _log(p / (1 - p))},
    "Phi": {1: Phi},
    "phi": {1: _normal_density},
    "probit": {1: PhiInverse},
    "min": dict.fromkeys(range(2, 9), _compared(sp.Min)),
    "max": dict.fromkeys(range(2, 9), _compared(sp.Max)),
}
_OF_ARRAYS: dict[str, dict[int, Callable[..., Expr]]] = {
    "abs norm": {1: magnitude},
    "det": {1: lambda matrix: magnitude(_square(matrix))},
    "logdet": {1: lambda matrix: log_det(_square(matrix))},
    "tr Tr trace": {1: lambda matrix: sp.Trace(_square(matrix))},
    "solve": {2: lambda matrix, vector: multiply([power(_square(matrix), sp.S.NegativeOne), vector])},
    "transpose": {1: transpose},
    "eye": {1: _identity},
    "inv": {1: lambda matrix: power(matrix, sp.S.NegativeOne)},
}
_FUNCTIONS = {name: forms for names, forms in (_OF_NUMBERS | _OF_ARRAYS).items() for name in names.split()}
_TAKE_ARRAYS = {name for names in _OF_ARRAYS for name in names.split()}

STATISTICS = ("sum", "mean", "prod", "min", "max", "median", "diag", "len")
ARITIES = {
    name: {*_FUNCTIONS.get(name, ()), *([1] if name in STATISTICS else [])} for name in (*_FUNCTIONS, *STATISTICS)
}
_BARE = "exp log ln log10 sqrt sin cos tan arcsin arccos arctan atan sinh cosh tanh sign sgn det tr logit"
BARE_FUNCTIONS = frozenset({*_BARE.split(), *STATISTICS} - {"len"})  # these need no brackets


def apply(name: str, arguments: list[Expr]) -> Expr:
    forms = _FUNCTIONS.get(name, {})
    if len(arguments) not in forms:
        counts = " or ".join(map(str, sorted(ARITIES[name])[:2]))
        raise Undefined(f"{name} takes {counts} argument{'' if counts == '1' else 's'}, not {len(arguments)}")
    if name not in _TAKE_ARRAYS:
        arguments = [scalar(argument) for argument in arguments]
    for argument in arguments if forms[len(arguments)] is not _log else ():
        require_moderate(argument, limits.ARGUMENT_DIGITS, "digits in a function's argument")
    try:
        value = forms[len(arguments)](*arguments)
        require_moderate(value, 100 * limits.EXPONENT, "digits in a function's value")
    except (ArithmeticError, ValueError) as error:  # mpmath's way of meeting a pole
        raise (error if isinstance(error, DeriveError) else Undefined("this is not a finite number")) from None
    return real(value)


def real(value: Expr) -> Expr:
    if value.has(sp.zoo, sp.nan, sp.I, sp.AccumBounds) or (value.is_number and value.is_extended_real is False):
        raise Undefined("this is not a real number")
    return value
