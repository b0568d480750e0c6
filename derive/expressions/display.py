"""Nodes that appear on the page and in hand derivations, but never in a plan."""

from sympy import Basic, Expr, S, Symbol
from sympy.core.symbol import Str

from derive.expressions.scalar import Scalar

CONST = Symbol("const")
"""Terms that are free of the parameters, as in "+ const"."""


class Hat(Scalar):
    """The estimate of a parameter, or of an expression such as σ². A vector's is a `MatrixSymbol` named `w_hat`."""

    _diff_wrt = True

    def _eval_derivative(self, name: Basic) -> Expr:
        return S.Zero


class Quantity(Scalar):
    """`Quantity(role, *at)` names a function of the parameters: L(p), ℓ(μ, σ²), log π(p | x).

    The roles are likelihood, loglik, prior, logprior, posterior, logposterior, fisher, evidence, and
    expected (the E-step's Q). `at` may be empty. A `Hat` in it makes a profile: ℓ(α, β̂) is a function
    of α alone, with β̂ as an earlier line gave it.
    """

    def __new__(cls, role: str | Str, *at: Basic) -> "Quantity":
        return Expr.__new__(cls, Str(str(role)), *at)

    @property
    def role(self) -> str:
        return self.args[0].name

    @property
    def at(self) -> tuple[Basic, ...]:
        return self.args[1:]


class DerivativeOf(Scalar):
    """`DerivativeOf(quantity, *variables)` is a derivative, left unevaluated.

    A variable may be σ², an entry or a vector.
    """

    @property
    def of(self) -> Expr:
        return self.args[0]

    @property
    def variables(self) -> tuple[Basic, ...]:
        return self.args[1:]


class Subscripted(Scalar):
    """`Subscripted(letter, *subscripts)` is a name such as RSS₀, a law such as χ²ₙ, or one of its quantiles."""


class Ordered(Scalar):
    """A product whose factors are shown in the order given, as a function is before the density that averages it."""


class Group(Scalar):
    """A subexpression that SymPy may not flatten or distribute over. It is bracketed only where it must be."""


def ungroup(expression: Basic) -> Basic:
    """The same value with every `Group` released."""
    return expression.replace(Group, lambda inner: inner)
