"""The order in which a lecturer writes terms and factors. It depends on nothing but the expression."""

import re
from collections import Counter
from functools import lru_cache
from math import gcd, lcm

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
    Rational,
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
    OverRows,
    Statistic,
    VectorColumn,
    varies,
)
from derive.expressions.arrays import OverIndex
from derive.expressions.labels import Subsample
from derive.printer.names import GREEK

_SIZE = re.compile(r"[nN](_\w+)?")
_MEAN = re.compile(r"\w+_bar")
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
def spelling(node: Basic) -> tuple[int, str]:
    """Short before long, then Latin before Greek in the order of each alphabet."""
    if isinstance(node, Hat):
        return spelling(node.args[0])
    if not node.args:
        head, _, tail = str(getattr(node, "name", node)).partition("_")
        name = GREEK.get(head, head.lower() if isinstance(node, Column) else head) + tail  # xᵢ before Yᵢ
        return 1, name if node.is_Number else re.sub(r"\d+", lambda digits: digits[0].zfill(3), name)  # b₂ before b₁₀
    inner = sorted(map(spelling, node.args)) if node.is_Add or node.is_Mul else list(map(spelling, node.args))
    return 1 + sum(size for size, _ in inner), " ".join([*(text for _, text in inner), type(node).__name__])


def _is_data(name: Basic) -> bool:
    return isinstance(name, Column) or _is_named(name, _SIZE)


def _term_rank(term: Expr) -> int:
    """The sample size, the data, other names, multiples of a column, numbers: n − ∑xᵢ + β − 1 and yᵢ − a − b xᵢ."""
    if term == CONST:
        return 6
    if term.is_number or (term.has(log, loggamma) and all(map(_is_data, term.free_symbols))):
        return 5  # what holds no parameter ends a log-likelihood
    factors = [factor for factor in Mul.make_args(term) if not factor.is_Number]
    if varies(term):
        return 1 if len(factors) == 1 and isinstance(factors[0], Column | MatrixExpr) else 4
    if any(_is_named(factor, _SIZE) for factor in factors):
        return 0
    return 2 if term.has(Statistic, OverRows) or any(_is_named(name, _SUMMARY) for name in term.free_symbols) else 3


def undistributed(term: Expr) -> Expr:
    """Take numbers and signs back out of brackets: (2a − 2b)c is 2(a − b)c, and (1 − a − b)c is −(a + b − 1)c."""
    if not term.is_Mul or term.is_Matrix or not any(factor.is_Add for factor in term.args):
        return term
    number, is_minus = S.One, is_subtracted(term)
    factors: list[Expr] = []
    for factor in term.args:
        content, rest = (
            common_number(factor) if factor.is_Add else (factor, S.One) if factor.is_Rational else (1, factor)
        )
        if is_minus and _ends_in_data(rest):  # −(μ − x̄) is x̄ − μ
            content, rest, is_minus = -content, -rest, False
        number, factors = number * content, [*factors, rest]
    powers = (factor**count for factor, count in Counter(factors).items())
    return Mul(*(factor for factor in (number, *powers) if factor != 1), evaluate=False)


def _ends_in_data(factor: Expr) -> bool:
    """Whether it is a difference such as μ − x̄, though not n − ∑xᵢ or 1 − xᵢ."""
    if not factor.is_Add or sorted(map(is_subtracted, factor.args)) != [False, True]:
        return False
    plus, minus = sorted(factor.args, key=is_subtracted)
    return _holds_data(minus) and not _holds_data(plus) and not plus.is_number and not _is_named(plus, _SIZE)


def _holds_data(term: Expr) -> bool:
    return varies(term) or any(not isinstance(node, Subsample) for node in term.atoms(Statistic))


def common_number(total: Add) -> tuple[Expr, Expr]:
    """A number by which every term is multiplied, and the sum without it."""
    numbers = [term.as_coeff_Mul()[0] for term in total.args]
    named = [number for number, term in zip(numbers, total.args, strict=True) if not term.is_number]
    is_negated = all(number < 0 for number in numbers) or (len(named) > 1 and all(number < 0 for number in named))
    sizes = {abs(number) for number in numbers}
    if common_denominator(total) > 1:
        sizes = {Rational(gcd(*(number.p for number in numbers)), common_denominator(total))}
    content = (-1 if is_negated else 1) * (sizes.pop() if len(sizes) == 1 and numbers[0].is_Rational else S.One)
    return content, total if content == 1 else Add(*(term / content for term in total.args))


def common_denominator(total: Add) -> int:
    """The q of (2 + θ)/q, where every term is a fraction of letters, of a root or of 1."""
    parts = [term.as_coeff_Mul() for term in total.args]
    is_plain = all(number.is_Rational and number.q > 1 and _is_plain(rest) for number, rest in parts)
    has_decimals = is_plain and any(abs(number.p) > 9 and number.q % 5 == 0 for number, _ in parts)  # as 1.96 has
    return lcm(*(number.q for number, _ in parts)) if is_plain and not has_decimals else 1


def _is_plain(term: Expr) -> bool:
    return term == 1 or (term.is_Pow and term.exp is S.Half) or all(map(_is_letter, Mul.make_args(term)))


def _degree(term: Expr) -> int:
    powers = (factor.as_base_exp() for factor in Mul.make_args(term))
    return sum(int(power) for base, power in powers if isinstance(base, Hat) and power.is_Integer)


@lru_cache(maxsize=1024)
def ordered_terms(total: Add) -> list[Expr]:
    terms = sorted(
        map(undistributed, total.args),
        key=lambda term: (
            _term_rank(term),
            term.is_Matrix and _is_scaled(term),
            spelling(term.as_coeff_Mul()[1]),
            spelling(term),
        ),
    )
    if max(map(_degree, terms)) > 1:
        terms.sort(key=_degree, reverse=True)  # an equation in the estimate goes by falling powers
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
    """Numbers, n, letters, data, brackets, powers, functions, logarithms, and last the sums, which swallow the rest."""
    base, exponent = factor.args if factor.is_Pow else (factor, S.One)
    if isinstance(factor, Group):
        inner = factor.args[0]
        return 0 if inner.is_Mul or (inner.is_Pow and inner.exp.is_negative) else _factor_rank(inner)
    tests = (
        (1, factor.is_number and not isinstance(base, Function)),
        (7, not exponent.is_number),
        (2, _is_named(base, _SIZE)),
        (3, isinstance(base, binomial) or (isinstance(base, Entry) and str(base.array) == "pi")),
        (9, isinstance(base, exp)),
        (10, isinstance(base, log | loggamma | LogDet | Trace | Dot)),
        (11, is_reduction(factor)),
        (5, _is_named(base, _MEAN)),
        (5, isinstance(base, Column) or is_bar(base) or (isinstance(base, Entry) and varies(base.array))),
        (4, _is_letter(base) and not is_reduction(base)),
        (8, isinstance(base, Function | Determinant) and not isinstance(base, Abs | factorial)),
    )
    return next((rank for rank, applies in tests if applies), 6)


def ordered_factors(factors: list[Expr]) -> list[Expr]:
    return sorted(factors, key=_factor_key)


def _factor_key(factor: Expr) -> tuple[object, ...]:
    """Powers that count outcomes go in the order of the outcomes: aˣ¹ bˣ², and fᵈ before S¹⁻ᵈ."""
    base, exponent = factor.args if factor.is_Pow else (factor, S.One)
    entries = sorted(map(spelling, exponent.atoms(Entry)))
    counted = entries[0] if entries else spelling(exponent.as_coeff_Mul()[1]) if varies(exponent) else ()
    return _factor_rank(factor), counted, spelling(base), spelling(factor)
