"""The order in which a lecturer writes terms and factors. It depends on nothing but the expression."""

import re
from functools import lru_cache

from sympy import (
    Abs,
    Add,
    Basic,
    Determinant,
    Expr,
    Function,
    Integral,
    MatrixExpr,
    Mul,
    S,
    Symbol,
    Trace,
    binomial,
    exp,
    factorial,
    log,
    loggamma,
)

from derive.expressions import (
    CONST,
    Column,
    Dot,
    Entry,
    Group,
    Hat,
    LogDet,
    MatrixMean,
    Mean,
    Statistic,
    VectorColumn,
    varies,
)
from derive.expressions.arrays import OverIndex
from derive.expressions.labels import Subsample
from derive.printer.names import GREEK

_SIZE = re.compile(r"[nN](_\w+)?")
_SUMMARY = re.compile(r"[sS](_\w+)?")


def is_subtracted(term: Basic) -> bool:
    if isinstance(term, Mul):
        return sum(map(is_subtracted, term.args)) % 2 == 1
    if isinstance(term, Group):
        return is_subtracted(term.args[0])
    return bool(term.is_Number and term.is_extended_negative)


def is_bar(node: Basic) -> bool:
    """Whether this is the mean of a bare column, which is written as one letter."""
    return isinstance(node, Mean | MatrixMean) and isinstance(node.term, Column | VectorColumn)


def is_reduction(node: Basic) -> bool:
    return isinstance(node, Statistic | OverIndex | Integral) and not is_bar(node) and not isinstance(node, Subsample)


def _is_named(node: Basic, pattern: re.Pattern[str]) -> bool:
    if isinstance(node, Subsample):
        return pattern is _SIZE
    return isinstance(node, Symbol) and pattern.fullmatch(node.name) is not None


@lru_cache(maxsize=4096)
def _spelling(node: Basic) -> tuple[int, str]:
    """Short before long, then Latin before Greek in the order of each alphabet."""
    if isinstance(node, Hat):
        return _spelling(node.args[0])
    if not node.args:
        head, _, tail = str(getattr(node, "name", node)).partition("_")
        return 1, GREEK.get(head, head) + tail
    inner = sorted(map(_spelling, node.args)) if node.is_Add or node.is_Mul else list(map(_spelling, node.args))
    return 1 + sum(size for size, _ in inner), " ".join([*(text for _, text in inner), type(node).__name__])


def _term_rank(term: Expr) -> int:
    """The sample size, the data, other names, multiples of a column, numbers: n − ∑xᵢ + β − 1 and yᵢ − a − b xᵢ."""
    if term == CONST:
        return 6
    if term.is_number:
        return 5
    factors = [factor for factor in Mul.make_args(term) if not factor.is_Number]
    if varies(term):
        return 1 if len(factors) == 1 and isinstance(factors[0], Column | MatrixExpr) else 4
    if any(_is_named(factor, _SIZE) for factor in factors):
        return 0
    return 2 if term.has(Statistic) or any(_is_named(name, _SUMMARY) for name in term.free_symbols) else 3


def ordered_terms(total: Add) -> list[Expr]:
    terms = sorted(
        total.args, key=lambda term: (_term_rank(term), term.is_Matrix and _is_scaled(term), _spelling(term))
    )
    if len(terms) == 2 and terms[1] is S.One and not _is_letter(terms[0].as_coeff_Mul()[1]):
        return terms[::-1]  # 1 + eᶻ, but θ + 1
    # A sum opens with a minus sign only if it must: xᵢ − μ, 1 − p.
    first = next((place for place, term in enumerate(terms) if not is_subtracted(term) and term != CONST), 0)
    return [terms[first], *terms[:first], *terms[first + 1 :]]


def _is_scaled(term: Basic) -> bool:
    return term.is_Mul and not all(factor.is_Matrix for factor in term.args)


def _is_letter(node: Basic) -> bool:
    return isinstance(node, Symbol | Hat | Entry | Statistic)


def _factor_rank(factor: Expr) -> int:
    """Numbers, n, letters, data, brackets, functions, logarithms, and last the sums, which would swallow the rest."""
    if isinstance(factor, Group):
        inner = factor.args[0]
        return 0 if inner.is_Mul or (inner.is_Pow and inner.exp.is_negative) else _factor_rank(inner)
    if isinstance(factor, exp):
        return 8
    base = factor.base if factor.is_Pow else factor
    if base.is_Number or base.is_NumberSymbol:
        return 1 if factor.is_number else 4
    if _is_named(base, _SIZE):
        return 2
    if is_reduction(base):
        return 10 if base is factor else 6
    if isinstance(base, log | loggamma | LogDet | Trace | Dot):
        return 9
    if _is_letter(base):
        return 5 if isinstance(base, Column | Statistic) else 4
    if isinstance(base, Function | Determinant) and not isinstance(base, Abs | factorial):
        return 3 if isinstance(base, binomial) else 7
    return 6


def ordered_factors(factors: list[Expr]) -> list[Expr]:
    def key(factor: Expr) -> tuple[int, tuple[int, str], tuple[int, str]]:
        return _factor_rank(factor), _spelling(factor.base if factor.is_Pow else factor), _spelling(factor)

    return sorted(factors, key=key)
