"""Expressions in numbers as NumPy code."""

from collections.abc import Callable
from typing import Any

from sympy import And, Basic, Eq, Expr, Or, Pow, Rational, S, Sum, log
from sympy.core.relational import Relational
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derive.codegen.nodes import IsBounded, RuntimeFunction
from derive.errors import ModelError
from derive.expressions import Group, Indicator
from derive.runtime.special.quadrature import add_up, integrate

FUNCTIONS = {
    **{name: f"np.{name}" for name in ("exp", "log", "log1p", "expm1", "sign", "floor")},
    **{name: f"np.{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": f"np.arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: f"special.{name}" for name in ("gamma", "gammainc", "gammaincc", "beta", "factorial", "zeta")},
    **{name: f"special.{name}" for name in ("erf", "erfc", "erfinv")},
    "IsFinite": "np.isfinite",
    "Where": "np.where",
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


class ScalarPrinter(StrPrinter):
    """Prints for arrays and NumPy scalars alike. `name` spells a symbol, and `use` imports a runtime function."""

    printmethod = "_numpy_code"

    def __init__(self, name: Callable[[Basic], str], use: Callable[[Any], str]) -> None:
        super().__init__()
        self.name, self.use = name, use
        self.modules: set[str] = set()  # those that its calls go through

    def _print(self, expr: Any, **options: Any) -> str:
        # SymPy dispatches on class names, and would print what it does not know as text that is not Python.
        if isinstance(expr, RuntimeFunction):
            return self.call(self.use(type(expr).implementation), *expr.args)
        if isinstance(expr, log) and expr.args[0].is_Integer and expr.args[0] > 2**53:
            return repr(float(expr))
        if type(expr).__name__ in FUNCTIONS:
            return self.call(FUNCTIONS[type(expr).__name__], *expr.args)
        return super()._print(expr, **options)

    def call(self, function: str, *arguments: Basic | int) -> str:
        self.modules.add(function.partition(".")[0])
        return f"{function}({', '.join(map(self.alone, arguments))})"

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

    def _print_Entries(self, expr: Basic) -> str:
        return self.parenthesize(expr.args[0], PRECEDENCE["Pow"])

    def _print_Integer(self, expr: Expr) -> str:
        return str(expr.p) if abs(expr.p) < 2**31 else repr(float(expr))

    def _print_Rational(self, expr: Rational) -> str:
        return f"{expr.p}/{expr.q}" if max(abs(expr.p), expr.q) < 2**53 else repr(float(expr))

    def _print_Float(self, expr: Expr) -> str:
        return repr(float(expr))

    def _print_Numeral(self, expr: Basic) -> str:
        return self._print(expr.value)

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
        return repr(expr.name).replace(" ", r"\x20")  # so that no line is broken inside it

    def _print_Pow(self, expr: Pow, rational: bool = False) -> str:
        if abs(expr.exp) == S.Half:
            return ("1/" if expr.exp < 0 else "") + self.call("np.sqrt", expr.base)
        if expr.exp.is_Integer and expr.exp < -1:
            return f"1/{self.parenthesize(expr.base, PRECEDENCE['Pow'])}**{-expr.exp}"
        return super()._print_Pow(expr, rational=True)

    def alone(self, expr: Any) -> str:
        """As a whole value or argument, where a condition needs no brackets."""
        if isinstance(expr, Group):
            return self.alone(expr.args[0])
        if isinstance(expr, IsBounded):
            return f"abs({self.alone(expr.args[0])}) < np.inf"
        if isinstance(expr, Relational):
            return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"
        if isinstance(expr, And | Or):
            return (" & " if isinstance(expr, And) else " | ").join(map(self._print, expr.args))
        return (
            f"1.0*({self.alone(Eq(*expr.args, evaluate=False))})" if isinstance(expr, Indicator) else self._print(expr)
        )

    def _print_Relational(self, expr: Basic) -> str:
        return f"({self.alone(expr)})"

    _print_And = _print_Or = _print_IsBounded = _print_Indicator = _print_Relational

    def _print_Not(self, expr: Basic) -> str:
        return f"~{self._print(*expr.args)}" if expr.args[0].is_Symbol else self.call("np.logical_not", *expr.args)

    def _print_Min(self, expr: Basic) -> str:
        return self.fold("np.minimum", expr.args)

    def _print_Max(self, expr: Basic) -> str:
        return self.fold("np.maximum", expr.args)

    def _print_Piecewise(self, expr: Basic) -> str:
        text = "np.nan"
        for value, condition in reversed(expr.args):
            shown = self._print(value)
            text = shown if condition is S.true else f"np.where({self.alone(condition)}, {shown}, {text})"
        return text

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
