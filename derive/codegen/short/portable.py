"""The functions that expressions hold, in terms of arithmetic, the routines, and what any language has."""

from collections.abc import Callable
from functools import partial

from sympy import Abs, Add, Basic, Eq, Expr, Gt, Ne, S, exp, floor, log, loggamma, sqrt

from derive.codegen.nodes import Where
from derive.codegen.passes import calls
from derive.codegen.short import routines, tails
from derive.codegen.short.tails import differenced
from derive.expressions import Group

LOG1P_OVER = [routines.log1p_over(order) for order in range(3)]


def _by_order(*functions: Callable[[Expr], Expr] | None) -> Callable[[Expr, Expr], Expr | None]:
    def rewrite(z: Expr, order: Expr) -> Expr | None:
        function = functions[order] if order.is_Integer and order < len(functions) else None
        return function(z) if function else None

    return rewrite


def _beta_tail(tail: Callable[..., Expr], a: Expr, b: Expr, z: Expr, order_a: int, order_b: int) -> Expr:
    return differenced(differenced(tail, 0, int(order_a)), 1, int(order_b))(a, b, z)


def _even_beta_tail(a: Expr, z: Expr, order: int) -> Expr:
    parts = (_beta_tail(tails.log_lower_beta, a, a, z, k, order - k) for k in range(order + 1))
    return Add(*(part * (2 if 0 < k < order else 1) for k, part in enumerate(parts)))


REWRITES: dict[str, Callable[..., Expr | None]] = {
    "WherePositive": lambda test, value, otherwise: Where(Gt(test, 0, evaluate=False), value, otherwise),
    "Indicator": lambda value, outcome: Where(Eq(value, outcome, evaluate=False), 1, 0),
    "Heaviside": lambda z, middle=S.Half: Where(z > 0, 1, Where(z < 0, 0, middle)),
    "sign": lambda z: Where(z > 0, 1, Where(z < 0, -1, 0)),
    "Mod": lambda value, period: value - period * floor(value / period),
    "TimesLog": lambda factor, logarithm: Where(Ne(factor, 0, evaluate=False), factor * logarithm, 0),
    "Excess": lambda anchor, origin, rest: Group(anchor - origin) + rest,
    "Net": lambda *terms: routines.beyond_rounding(Add(*terms), Add(*(Abs(term, evaluate=False) for term in terms))),
    "log1p": routines.log1p,
    "expm1": routines.expm1,
    "LogRatio": routines.log_ratio,
    "LogOver": routines.log_ratio,
    "PlusRoot": routines.plus_root,
    "Softplus": routines.softplus,
    "LogAddExp": routines.log_add_exp,
    "Expit": routines.expit,
    "Logistic": routines.expit,
    "Log1mExp": routines.log1mexp,
    "Odds": lambda z: 1 / calls.expm1(-z),
    "LogPhi": routines.log_phi,
    "Mills": routines.mills,
    "Phi": lambda z: exp(routines.log_phi(z)),
    "erf": lambda z: 2 * exp(routines.log_phi(sqrt(2) * z)) - 1,
    "factorial": lambda z: exp(loggamma(z + 1), evaluate=False),
    "beta": lambda a, b: exp(loggamma(a) + loggamma(b) - loggamma(a + b), evaluate=False),
    "asinh": lambda z: log(z + sqrt(z**2 + 1)),
    "atanh": lambda z: calls.log1p(2 * z / (1 - z)) / 2,
    "digamma": routines.digamma,
    "polygamma": lambda order, z: _by_order(routines.digamma, routines.trigamma)(z, order),
    "Stirling": _by_order(routines.stirling, routines.digamma_rest, routines.trigamma_rest),
    "LogI0e": _by_order(None, routines.log_i0e_slope, routines.log_i0e_curvature),
    "Log1pOver": _by_order(*LOG1P_OVER),
    "lowergamma": lambda a, z: exp(tails.log_lower_gamma(a, z) + loggamma(a), evaluate=False),
    "uppergamma": lambda a, z: exp(tails.log_upper_gamma(a, z) + loggamma(a), evaluate=False),
    "LogLowerGamma": lambda a, z, order: differenced(tails.log_lower_gamma, 0, int(order))(a, z),
    "LogUpperGamma": lambda a, z, order: differenced(tails.log_upper_gamma, 0, int(order))(a, z),
    "LogLowerBeta": partial(_beta_tail, tails.log_lower_beta),
    "LogUpperBeta": partial(_beta_tail, tails.log_upper_beta),
    "LogEvenBeta": _even_beta_tail,
    "LogZeta": lambda s, q, order: differenced(tails.log_zeta, 0, int(order), 1)(s, q),
}
"""By the name of the node's class. A back end uses these only for the functions that its language lacks."""


def in_simpler_terms(node: Basic) -> Basic | None:
    rewrite = REWRITES.get(type(node).__name__)
    return None if rewrite is None or isinstance(node, routines.Routine) else rewrite(*node.args)
