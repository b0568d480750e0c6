"""Expressions in numbers as NumPy code."""

import linecache
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special
from sympy import And, Basic, Expr, Integral, Or, S, Sum, false, polygamma, true

from derive.codegen.backends.infix import ELEMENTARY, Binding, ExpressionPrinter, Text, joined
from derive.codegen.names import Names
from derive.codegen.nodes import RuntimeFunction
from derive.errors import ModelError
from derive.runtime.special.quadrature import add_up, integrate

QUIETLY = '@np.errstate(all="ignore")'
FUNCTIONS: dict[str, Any] = {
    **{name: "np." + re.sub("^a", "arc", name) for name in (*ELEMENTARY, "floor", "sign")},
    **{name: f"special.{name}" for name in ("gamma", "digamma", "gammainc", "gammaincc", "beta", "factorial", "zeta")},
    **{name: f"special.{name}" for name in ("erf", "erfc", "erfinv")},
    "IsFinite": "np.isfinite",
    "IsBounded": Text("abs({0}) < np.inf", Binding.COMPARISON),
    "Indicator": Text("1.0 * ({0} == {1})", Binding.PRODUCT),
    "Wide": "np.longdouble",
    "Narrow": "np.float64",
    "Abs": "abs",
    "Min": "np.minimum",
    "Max": "np.maximum",
    "ceiling": "np.ceil",
    "Heaviside": "np.heaviside",
    "Mod": "np.mod",
    "loggamma": "special.gammaln",
    "lowergamma": Text("special.gamma({0}) * special.gammainc({0}, {1})", Binding.PRODUCT),
    "uppergamma": Text("special.gamma({0}) * special.gammaincc({0}, {1})", Binding.PRODUCT),
    "betainc_regularized": Text("special.betainc({0}, {1}, {3}) - special.betainc({0}, {1}, {2})", Binding.SUM),
    "binomial": "special.binom",
    "besseli": "special.iv",
    "LambertW": "special.lambertw({0}).real",
    "Logistic": "special.expit",
    "Phi": "special.ndtr",
    "PhiInverse": "special.ndtri",
}


def loaded(text: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Only generated text is run: the user's names reach it as checked identifiers, and labels as string literals."""
    file = f"<estimator {hash(text) & 0xFFFFFFFF:08x}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {"__name__": file, "np": np, "special": special, **given}
    exec(compile(text, file, "exec"), namespace)
    return namespace


class ScalarPrinter(ExpressionPrinter):
    """`used` has the runtime's definitions that the text calls, and `modules` those of SciPy that it needs."""

    LANGUAGE = "Python"
    FUNCTIONS = FUNCTIONS
    CONSTANTS = {
        S.Pi: "np.pi",
        S.Exp1: "np.e",
        S.Infinity: "np.inf",
        S.NaN: "np.nan",
        true: "np.True_",
        false: "np.False_",
    }

    def __init__(self, names: Names) -> None:
        super().__init__(names)
        self.used: dict[Any, str] = {}
        self.modules: set[str] = set()

    def use(self, definition: Any) -> str:
        if definition.__module__ == "builtins":
            return definition.__name__
        return self.used.setdefault(definition, self.global_names.of(definition))

    def loaded(self, text: str, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return loaded(text, {name: each for each, name in self.used.items()} | dict(given or {}))

    def takes_arrays(self, node: Basic) -> bool:
        """Any number may be one of a batch."""
        return True

    def filled(self, template: Any, *arguments: Text) -> Text:
        """The template may be a function of the runtime."""
        template = template if isinstance(template, str) else self.use(template)
        self.modules |= {"special"} if "special." in template else set()
        return super().filled(template, *arguments)

    def condition(self, node: Basic) -> Text:
        if isinstance(node, And | Or) and self.takes_arrays(node):
            operator = "&" if isinstance(node, And) else "|"
            return joined(operator, map(self.text, node.args), Binding.COMPARISON, Binding.PRODUCT)
        return super().condition(node)

    def negation(self, condition: Basic) -> Text:
        if not self.takes_arrays(condition):
            return super().negation(condition)
        return (
            Text(f"~{self.text(condition)}", Binding.PRODUCT)
            if condition.is_Symbol
            else self.call("np.logical_not", condition)
        )

    def choice(self, condition: Basic, value: Expr, otherwise: Expr) -> Text:
        if self.takes_arrays(condition):
            return self.call("np.where", condition, value, otherwise)
        return super().choice(condition, value, otherwise)

    def unknown(self, node: Basic) -> Text:
        if isinstance(node, RuntimeFunction):
            return self.call(type(node).implementation, *node.args)
        if isinstance(node, Integral | Sum):
            *inner, (variable, lower, upper) = node.limits
            term = self.text(node.func(node.function, *inner) if inner else node.function)
            function = Text(f"lambda {self.name(variable)}: {term}")
            return self.filled(
                add_up if isinstance(node, Sum) else integrate, function, *map(self.text, (lower, upper))
            )
        if isinstance(node, polygamma):
            order, z = node.args
            return self.native("digamma", z) if order == 0 else self.call("special.polygamma", order, z)
        raise ModelError(f"derive cannot compute {type(node).__name__} numerically")
