"""Forms that keep their accuracy in floating point, matched by expression."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce

from sympy import (
    Add,
    Basic,
    Expr,
    Mul,
    Piecewise,
    S,
    besseli,
    beta,
    betainc_regularized,
    binomial,
    erf,
    erfc,
    exp,
    factorial,
    gamma,
    log,
    loggamma,
    lowergamma,
    sqrt,
    uppergamma,
    zeta,
)

from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge, cancel, size
from derive.codegen.passes import calls
from derive.expressions import Logistic, Phi, Total

LOGARITHMS: dict[type, Callable[..., Expr | None]] = {
    exp: lambda z: z,
    Logistic: lambda z: -calls.Softplus(-z),
    Phi: calls.LogPhi,
    erfc: lambda z: log(2) + calls.LogPhi(-sqrt(2) * z),
    gamma: loggamma,
    factorial: lambda x: loggamma(x + 1),
    binomial: lambda m, x: loggamma(m + 1) - loggamma(x + 1) - loggamma(m - x + 1),
    beta: lambda a, b: loggamma(a) + loggamma(b) - loggamma(a + b),
    lowergamma: lambda a, z: calls.LogLowerGamma(a, z, 0) + loggamma(a),
    uppergamma: lambda a, z: calls.LogUpperGamma(a, z, 0) + loggamma(a) if not a.is_nonpositive else None,
    betainc_regularized: lambda a, b, start, end: _log_beta_tail(a, b, end) if start == 0 else None,
    zeta: lambda s, q=S.One: calls.LogZeta(s, q, 0),
    besseli: lambda order, z: z + calls.LogI0e(z, 0) if order == 0 else None,
}
"""The logarithm of each positive function that can overflow, underflow or round to 1."""

SYMMETRIC = (Phi, Logistic)  # F(−z) = 1 − F(z)
NEGLIGIBLE = -700  # the log of a ratio that no longer shows in a difference


def stabilise(expression: Basic, facts: Facts) -> Basic:
    """The same value, with each logarithm, each eᶻ − 1 and each root of a quadratic in a form that does not cancel."""
    if not expression.has(log, exp, S.Half):
        return expression
    if isinstance(expression, log):
        return stable_log(expression.args[0].replace(erf, lambda z: 2 * Phi(sqrt(2) * z) - 1), facts)
    parts = [stabilise(part, facts) for part in expression.args]
    rebuilt = expression if parts == list(expression.args) else expression.func(*parts)
    return _with_root(rebuilt) or _with_expm1(rebuilt) if rebuilt.is_Add else rebuilt


def _with_root(total: Expr) -> Expr | None:
    """b ± √B, where B is b² and something shorter than itself."""
    for term in total.args:
        multiple, root = term.as_coeff_Mul()
        if root.is_Pow and root.exp == S.Half and root.base.is_Add:
            b = (total - term) / multiple
            squares = [part for part in root.base.args if part in (b**2, (-b) ** 2)]
            with suppress(TooLarge):
                rest = root.base - squares[0] if squares else cancel(root.base - b**2)
                if squares or size(rest) < size(root.base):
                    return multiple * calls.PlusRoot(b, rest)
    return None


def _with_expm1(total: Expr) -> Expr:
    constant, rest = total.as_coeff_Add()
    factor, power = rest.as_coeff_Mul()
    return factor * calls.expm1(power.exp) if isinstance(power, exp) and factor == -constant else total


def stable_log(positive: Expr, facts: Facts) -> Expr:
    """The logarithm, without forming any value that is exponentially large or small."""
    if isinstance(positive, Total):
        return log(Total(_ratio_by_logs(positive.term, facts), positive.size))
    opened = _opened_log(positive, facts) if _is_exponential(positive) else None
    if opened is not None:
        return opened
    inner = stabilise(positive, facts)
    return calls.log1p(inner - 1) if inner.is_Add and inner.as_coeff_Add()[0] == 1 else log(inner)


def _ratio_by_logs(term: Expr, facts: Facts) -> Expr:
    """A row's information is often a ratio of two things that both overflow, or both underflow."""
    ratio = Mul(*filter(_is_exponential, Mul.make_args(term)))
    is_ratio = any(factor.is_Pow and factor.exp.is_negative for factor in Mul.make_args(ratio))
    if is_ratio and (logarithm := _opened_log(ratio, facts)) is not None:
        return stabilise(term / ratio, facts) * exp(logarithm, evaluate=False)
    return stabilise(term, facts)


def _is_exponential(node: Expr) -> bool:
    if node.is_Pow:
        return not node.exp.is_number or _is_exponential(node.base)
    if isinstance(node, Piecewise):
        return any(_is_exponential(value) for value, _ in node.args)
    return any(map(_is_exponential, node.args)) if node.is_Add or node.is_Mul else type(node) in LOGARITHMS


def _opened_log(node: Expr, facts: Facts) -> Expr | None:
    """The logarithm part by part, or None where a part may be negative."""
    if node.is_Pow and node.exp.is_number and facts.is_positive(node.base):
        return node.exp * stable_log(node.base, facts)
    if not _is_exponential(node):
        return stable_log(node, facts) if facts.is_nonnegative(node) else None
    if type(node) in LOGARITHMS:
        return LOGARITHMS[type(node)](*(stabilise(part, facts) for part in node.args))
    if isinstance(node, Piecewise):
        return Piecewise(
            *((stable_log(value, facts) if value != 0 else -S.Infinity, when) for value, when in node.args)
        )
    if node.is_Pow:
        if node.exp.is_Integer and not facts.is_nonnegative(node.base):
            return None
        return None if node.base.is_negative else stabilise(node.exp, facts) * stable_log(node.base, facts)
    if node.is_Add:
        return _log_of_difference(node, facts) or _log_of_sum(node, facts)
    parts = [_opened_log(factor, facts) for factor in node.args]
    return None if None in parts else Add(*parts)


def _log_beta_tail(a: Expr, b: Expr, end: Expr) -> Expr:
    """An end of 1 − z would lose a small z, so that is taken as the tail above z."""
    is_complement = end > S.Half if end.is_Number else end.is_Add and end.as_coeff_Add()[0] == 1
    if is_complement:
        return calls.LogUpperBeta(b, a, 1 - end, 0, 0)
    return calls.LogEvenBeta(a, end, 0) if a == b else calls.LogLowerBeta(a, b, end, 0, 0)


def _log_of_difference(total: Expr, facts: Facts) -> Expr | None:
    """log(F(b) − F(a)), from the upper tail where that is the smaller."""
    low = -Add(*(term for term in total.args if term.could_extract_minus_sign()))
    high = Add(*(term for term in total.args if not term.could_extract_minus_sign()))
    if isinstance(low, SYMMETRIC) and high == 1:
        return _opened_log(low.func(-low.args[0]), facts)
    if isinstance(low, SYMMETRIC) and high.func == low.func:  # F gives either tail, so only one is worked out
        (a,), (b,) = low.args, high.args
        return _log_of_sum(low.func(calls.WherePositive(a, -a, b)) - low.func(calls.WherePositive(a, -b, a)), facts)
    low_rest, high_rest = _other_tail(low), _other_tail(high)
    if low_rest is None or high_rest is None or low.is_number or high.is_number:
        return None
    parts = _opened_log(low, facts), _log_of_sum(low_rest - high_rest, facts), _log_of_sum(total, facts)
    return None if None in parts else calls.WherePositive(parts[0] + log(2), *parts[1:])


def _other_tail(share: Expr) -> Expr | None:
    """1 − F without the subtraction. Equal shapes are left alone: they come from Student's t, whose tails are heavy."""
    if share in (0, 1):
        return 1 - share
    if isinstance(share, Piecewise):
        pieces = [(_other_tail(value), when) for value, when in share.args]
        return None if any(value is None for value, _ in pieces) else Piecewise(*pieces)
    if isinstance(share, betainc_regularized):
        a, b, start, end = share.args
        return betainc_regularized(b, a, 0, 1 - end) if start == 0 and a != b else None
    for node in share.atoms(lowergamma, uppergamma):
        if share == node / gamma(node.args[0]):
            return (uppergamma if isinstance(node, lowergamma) else lowergamma)(*node.args) / gamma(node.args[0])
    return None


def _log_of_sum(total: Expr, facts: Facts) -> Expr | None:
    if not total.is_Add:
        return _opened_log(total, facts)
    sides: dict[bool, list[Expr]] = {True: [], False: []}
    for term in total.args:
        number, rest = term.as_coeff_Mul()
        if (size := _opened_log(Mul(abs(number), rest), facts)) is None:
            return None
        sides[bool(number > 0)].append(size)
    if not sides[True]:
        return None
    added = reduce(_log_add, sides[True])
    if not sides[False]:
        return added
    ratio = reduce(_log_add, sides[False]) - added
    if added.is_number:
        return added + calls.Log1mExp(ratio)
    return added + calls.WherePositive(ratio - NEGLIGIBLE, calls.Log1mExp(ratio), 0)


def _log_add(first: Expr, second: Expr) -> Expr:
    return calls.Softplus(first + second) if 0 in (first, second) else calls.LogAddExp(first, second)
