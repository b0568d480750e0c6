"""Powers of a column that may be 0, as a dose is, in a form whose derivatives there are 0 and not 0·∞."""

from collections.abc import Collection

from sympy import Basic, Eq, Expr, Float, Mul, Piecewise, exp, log

from derive.algebra.facts import Facts
from derive.algebra.totals import depends_on
from derive.codegen.passes.calls import Expit, LogAddExp, LogPhi, LogRatio, Softplus
from derive.expressions import Logistic, Phi, varies

LOG_OF_ZERO = Float(-1e30)  # any power of it is 0 or ∞, and its square is still finite
SATURATING = (exp, Expit, Softplus, LogAddExp, Logistic, Phi, LogPhi)


def with_zero_bases(expression: Expr, names: Collection[Basic], facts: Facts) -> Expr:
    """Inside a function that levels off, the logarithm of 0 is a huge constant. The `names` are those that move."""

    def vanishing_part(base: Expr) -> Expr | None:
        data = Mul(*(part for part in Mul.make_args(base) if varies(part) and not depends_on(part, names)))
        return data if varies(data) and 0 in facts.signs(data) else None

    def is_real_power(node: Basic) -> bool:
        return node.is_Pow and not node.exp.is_Integer and depends_on(node, names) and bool(vanishing_part(node.base))

    def held_finite(node: Expr) -> Expr:
        zeros = {each: vanishing_part(each.args[0]) for each in node.atoms(log, LogRatio)}
        return node.xreplace(
            {each: Piecewise((LOG_OF_ZERO, Eq(data, 0)), (each, True)) for each, data in zeros.items() if data}
        )

    powers = expression.replace(is_real_power, lambda node: exp(node.exp * log(node.base), evaluate=False))
    saturating = [node for node in powers.atoms(*SATURATING) if depends_on(node, names)]
    changes = {node: changed for node in saturating if (changed := held_finite(node)) != node}
    return powers.xreplace(changes).replace(_is_logistic, _as_logistic) if changes else expression


def _is_logistic(node: Basic) -> bool:
    """Whether it is (1 + eᶻ)⁻ᵏ, whose derivatives would be ∞/∞ where z is huge."""
    return node.is_Pow and bool(node.exp.is_negative) and node.base.is_Add and isinstance(node.base - 1, exp)


def _as_logistic(node: Expr) -> Expr:
    return Expit(-(node.base - 1).exp) ** -node.exp
