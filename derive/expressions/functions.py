"""Functions that textbooks name and SymPy lacks."""

from sympy import Basic, Expr, Function, Number, NumberSymbol, S, exp, oo, pi, sqrt
from sympy.core.symbol import Str
from sympy.printing.printer import Printer

from derive.expressions.scalar import Scalar


class Label(Str):
    """A quoted outcome, such as "AA"."""


class Indicator(Scalar):
    """`Indicator(value, outcome)` is 1 where the two are equal and 0 elsewhere."""

    def _eval_derivative(self, name: Basic) -> Expr:
        return S.Zero


class Numeral(NumberSymbol):
    """A positive number that SymPy leaves alone. It would write γ(5000, a) out in full, and call uᵢ = ∞ false."""

    is_positive = True
    value: Number

    def __new__(cls, value: Number) -> "Numeral":
        numeral = NumberSymbol.__new__(cls)
        numeral.value = value
        return numeral

    def __getnewargs__(self) -> tuple[Number]:
        return (self.value,)

    def _hashable_content(self) -> tuple[Number]:
        return (self.value,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numeral) and other.value == self.value

    __hash__ = NumberSymbol.__hash__

    def __int__(self) -> int:
        return int(self.value)

    def _as_mpf_val(self, precision: int) -> tuple:
        return self.value._as_mpf_val(precision)

    def _sympystr(self, printer: Printer) -> str:
        return printer.doprint(self.value)


class Sigmoid(Function):
    """A function that rises from 0 to 1 along the real line, symmetrically about 0."""

    is_real = True

    @classmethod
    def eval(cls, z: Expr) -> Expr | None:
        return {-oo: S.Zero, S.Zero: S.Half, oo: S.One}.get(z)


class Logistic(Sigmoid):
    """1/(1 + e⁻ᶻ)."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * (1 - self)

    def _eval_rewrite_as_exp(self, z: Expr, **_: object) -> Expr:
        return 1 / (1 + exp(-z))


class Phi(Sigmoid):
    """The standard Normal distribution function."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(-(self.args[0] ** 2) / 2) / sqrt(2 * pi)


class PhiInverse(Function):
    """The standard Normal quantile function."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> Expr:
        return sqrt(2 * pi) * exp(self**2 / 2)


class Quantile(Scalar):
    """`Quantile(excess, x, lower, upper, is_integer)` is the least x of the range at which the excess reaches 0."""

    @property
    def free_symbols(self) -> set[Basic]:
        return set().union(*(arg.free_symbols for arg in self.args)) - {self.args[1]}
