"""Logarithms of products and powers, opened only as far as the signs allow."""

from collections.abc import Callable, Iterable

from sympy import Add, Basic, Expr, Mul, S, beta, binomial, exp, factorial, gamma, log, loggamma

from derive.algebra.facts import Facts
from derive.expressions import Across, AcrossProduct, Logistic, Product, Total

LONGEST_SHIFT = 4


def log_of(positive: Expr, facts: Facts) -> Expr:
    """The logarithm as a sum of terms. Factors of unknown sign stay together, since only their product is positive."""
    terms, unknown = [], S.One
    for factor in Mul.make_args(positive):
        base, exponent = factor.as_base_exp()
        if facts.is_nonnegative(factor) or not (exponent.is_Integer or base.is_negative):
            terms.append(_log_of_factor(factor, facts))
        elif facts.is_nonpositive(factor) and not factor.is_number:
            terms.append(_log_of_factor((-base) ** exponent, facts))
            unknown = -unknown
        else:
            unknown *= factor
    return Add(*terms, log(unknown) if unknown.is_Mul else _log_of_factor(unknown, facts))


def _log_of_factor(factor: Expr, facts: Facts) -> Expr:
    if isinstance(factor, exp):
        return factor.exp
    if factor.is_Pow and not (factor.exp.is_even and not facts.is_nonnegative(factor.base)):
        return Add(*(factor.exp * term for term in Add.make_args(log_of(factor.base, facts))))
    if factor.is_Pow and factor.exp != 2:
        return factor.exp / 2 * log(factor.base**2)
    if factor.is_Rational and not factor.is_Integer:
        return log(factor.p) - log(factor.q)
    if isinstance(factor, gamma):
        return loggamma(*factor.args)
    if isinstance(factor, Logistic):
        return factor.args[0] - log(1 + exp(factor.args[0]))
    if factor.is_Add and isinstance(1 - factor, Logistic):
        return -log(1 + exp((1 - factor).args[0]))
    if factor.is_Add and all(term.as_coeff_Mul(rational=True)[0].q > 1 for term in factor.args):
        content, primitive = factor.primitive()
        return _log_of_factor(content, facts) + log(primitive)
    if isinstance(factor, Product) and facts.is_nonnegative(factor.term):
        return Total(log_of(factor.term, facts), factor.size)
    if isinstance(factor, AcrossProduct):
        return Across(log_of(factor.term, facts), factor.index, factor.length)
    return log(factor)


def expand_log(expression: Basic, facts: Facts) -> Basic:
    """Open every logarithm in the expression."""
    return expression.replace(log, lambda inner: log_of(inner, facts))


def as_loggamma(expression: Basic, holding: Iterable[Basic] | None = None) -> Basic:
    """log x!, log C(m, x) and log B(a, b) in terms of log Γ: all of them, or those that hold one of `holding`."""
    rules: dict[type, Callable[..., Expr]] = {
        factorial: lambda x: loggamma(x + 1),
        binomial: lambda m, x: loggamma(m + 1) - loggamma(x + 1) - loggamma(m - x + 1),
        beta: lambda a, b=None: loggamma(a) + loggamma(b := a if b is None else b) - loggamma(a + b),
    }
    names = None if holding is None else set(holding)
    opened = {
        node: rules[type(inner)](*inner.args)
        for node in expression.atoms(log)
        if type(inner := node.args[0]) in rules and (names is None or names & inner.free_symbols)
    }
    return expression.xreplace(opened)


def shift_loggammas(expression: Expr) -> Expr:
    """log Γ(z + 2) as log Γ(z) + log z + log(z + 1), where log Γ(z) is there to cancel."""
    nodes = expression.atoms(loggamma)
    shifted = {}
    for node in nodes:
        gaps = (node.args[0] - other.args[0] for other in nodes)
        gap = max(gap for gap in gaps if gap.is_Integer and gap <= LONGEST_SHIFT)
        start = node.args[0] - gap
        shifted[node] = loggamma(start) + Add(*(log(start + step) for step in range(gap)))
    return expression.xreplace(shifted)
