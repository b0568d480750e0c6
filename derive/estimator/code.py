"""Expressions as NumPy code."""

from collections.abc import Callable
from typing import Any, ClassVar

from sympy import Basic, Expr, Function, Pow, Rational, S, Sum, log
from sympy.logic.boolalg import BooleanFunction
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derive.errors import ModelError
from derive.expressions.scalar import Scalar
from derive.runtime.quadrature import add_up, integrate

FUNCTIONS = {
    **{name: f"np.{name}" for name in ("exp", "log", "log1p", "expm1", "sign", "floor")},
    **{name: f"np.{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"np.arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: f"special.{name}" for name in ("gamma", "gammainc", "gammaincc", "beta", "factorial", "zeta")},
    **{name: f"special.{name}" for name in ("erf", "erfc", "erfinv")},
    "IsFinite": "np.isfinite",
    "Entries": "",
    "Group": "",
    "Wide": "np.longdouble",
    "Narrow": "np.float64",
    "Abs": "abs",
    "ceiling": "np.ceil",
    "Mod": "np.mod",
    "loggamma": "special.gammaln",
    "digamma": "special.digamma",
    "binomial": "special.binom",
    "besseli": "special.iv",
    "Logistic": "special.expit",
    "Phi": "special.ndtr",
    "PhiInverse": "special.ndtri",
}


class Call(Function):
    """A function that `derive.runtime` computes. A subclass names its `implementation`, and may give `fdiff`."""

    implementation: ClassVar[Callable[..., Any]]
    is_real = True


class Entries(Scalar):
    """Each entry of an array at once."""


class IsFinite(BooleanFunction):
    def __new__(cls, value: Expr) -> "IsFinite":
        return Basic.__new__(cls, value)


class CodePrinter(StrPrinter):
    """Prints for arrays and NumPy scalars alike. `name` spells a symbol, and `use` imports a runtime function."""

    printmethod = "_numpy_code"

    def __init__(self, name: Callable[[Basic], str], use: Callable[[Any], str]) -> None:
        super().__init__()
        self.name, self.use = name, use

    def _print(self, expr: Any, **options: Any) -> str:
        # SymPy dispatches on class names, and would print what it does not know as text that is not Python.
        if isinstance(expr, Call):
            return self.call(self.use(type(expr).implementation), *expr.args)
        if isinstance(expr, log) and expr.args[0].is_Integer and expr.args[0] > 2**53:
            return repr(float(expr))
        if type(expr).__name__ in FUNCTIONS:
            return self.call(FUNCTIONS[type(expr).__name__], *expr.args)
        return super()._print(expr, **options)

    def call(self, function: str, *arguments: Basic) -> str:
        return f"{function}({', '.join(map(self._print, arguments))})"

    def fold(self, function: str, arguments: tuple[Basic, ...]) -> str:
        first, *rest = arguments
        return f"{function}({self._print(first)}, {self.fold(function, tuple(rest))})" if rest else self._print(first)

    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        return sorted(super()._as_ordered_terms(expr, order), key=lambda term: term.could_extract_minus_sign())

    def _print_Symbol(self, expr: Basic) -> str:
        return self.name(expr)

    _print_Dummy = _print_MatrixSymbol = _print_Symbol

    def _print_Function(self, expr: Basic) -> str:
        raise ModelError(f"derive cannot compute {type(expr).__name__} numerically")

    _print_Scalar = _print_Derivative = _print_Subs = _print_Function

    def _print_Integral(self, expr: Basic) -> str:
        *inner, (variable, lower, upper) = expr.limits
        term = expr.func(expr.function, *inner) if inner else expr.function
        driver = self.use(add_up if isinstance(expr, Sum) else integrate)
        return (
            f"{driver}(lambda {self.name(variable)}: {self._print(term)}, {self._print(lower)}, {self._print(upper)})"
        )

    _print_Sum = _print_Integral

    def _print_Integer(self, expr: Expr) -> str:
        return str(expr.p) if abs(expr.p) < 2**31 else repr(float(expr))

    def _print_Rational(self, expr: Rational) -> str:
        return f"{expr.p}/{expr.q}" if max(abs(expr.p), expr.q) < 2**53 else repr(float(expr))

    def _print_Float(self, expr: Expr) -> str:
        return repr(float(expr))

    def _print_NumberSymbol(self, expr: Expr) -> str:
        return {S.Pi: "np.pi", S.Exp1: "np.e"}.get(expr, repr(float(expr)))

    _print_Pi = _print_Exp1 = _print_EulerGamma = _print_NumberSymbol

    def _print_Infinity(self, expr: Expr) -> str:
        return "np.inf"

    def _print_NegativeInfinity(self, expr: Expr) -> str:
        return "-np.inf"

    def _print_NaN(self, expr: Expr) -> str:
        return "np.nan"

    _print_ComplexInfinity = _print_NaN

    def _print_BooleanAtom(self, expr: Basic) -> str:
        return f"np.{bool(expr)}_"

    _print_BooleanTrue = _print_BooleanFalse = _print_BooleanAtom

    def _print_Label(self, expr: Basic) -> str:
        return repr(expr.name)

    def _print_Pow(self, expr: Pow, rational: bool = False) -> str:
        if abs(expr.exp) == S.Half:
            return ("1/" if expr.exp < 0 else "") + self.call("np.sqrt", expr.base)
        if expr.exp.is_Integer and expr.exp < -1:
            return f"1/{self.parenthesize(expr.base, PRECEDENCE['Pow'])}**{-expr.exp}"
        return super()._print_Pow(expr, rational=True)

    def _print_Relational(self, expr: Basic) -> str:
        return f"({self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)})"

    def _print_And(self, expr: Basic) -> str:
        return f"({' & '.join(map(self._print, expr.args))})"

    def _print_Or(self, expr: Basic) -> str:
        return f"({' | '.join(map(self._print, expr.args))})"

    def _print_Not(self, expr: Basic) -> str:
        return self.call("np.logical_not", *expr.args)

    def _print_Min(self, expr: Basic) -> str:
        return self.fold("np.minimum", expr.args)

    def _print_Max(self, expr: Basic) -> str:
        return self.fold("np.maximum", expr.args)

    def _print_Piecewise(self, expr: Basic) -> str:
        text = "np.nan"
        for value, condition in reversed(expr.args):
            shown = self._print(value)
            text = shown if condition is S.true else f"np.where({self._print(condition)}, {shown}, {text})"
        return text

    def _print_Dot(self, expr: Basic) -> str:
        return f"({self._print(expr.args[0])} @ {self._print(expr.args[1])})"

    def _print_Indicator(self, expr: Basic) -> str:
        return f"(1.0*({self._print(expr.args[0])} == {self._print(expr.args[1])}))"

    def _print_Heaviside(self, expr: Basic) -> str:
        return self.call("np.heaviside", *expr.args)

    def _print_DiracDelta(self, expr: Basic) -> str:
        return "0"  # the curvature of a kink, everywhere but on it

    def _print_polygamma(self, expr: Basic) -> str:
        order, z = expr.args
        return self.call("special.digamma", z) if order == 0 else self.call("special.polygamma", order, z)

    def _print_lowergamma(self, expr: Basic) -> str:
        return f"({self.call('special.gamma', expr.args[0])}*{self.call('special.gammainc', *expr.args)})"

    def _print_uppergamma(self, expr: Basic) -> str:
        return f"({self.call('special.gamma', expr.args[0])}*{self.call('special.gammaincc', *expr.args)})"

    def _print_betainc_regularized(self, expr: Basic) -> str:
        a, b, start, end = expr.args
        upper = self.call("special.betainc", a, b, end)
        return upper if start == 0 else f"({upper} - {self.call('special.betainc', a, b, start)})"

    def _print_LambertW(self, expr: Basic) -> str:
        return self.call("special.lambertw", *expr.args) + ".real"
