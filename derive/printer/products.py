"""A product as it is written: its sign, what is above and below the bar, one radical, and what trails the fraction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from math import prod

from sympy import Add, Basic, Expr, Float, Function, Mul, Pow, Rational, S, Symbol, Trace, exp, log, loggamma

from derive.expressions import Column, DerivativeOf, Dot, Group, LogDet, Mean, Statistic, Total
from derive.expressions.labels import Subsample
from derive.printer.boxes import Box, Call, Fraction, Root, holds, multiplied
from derive.printer.names import DIGITS, number_box
from derive.printer.order import is_bar, is_reduction, is_subtracted, ordered_factors

Lay = Callable[[Basic], Box]


def unsigned_product(factors: Iterable[Expr], lay: Lay, named: Callable[[Basic], bool]) -> Box:
    """The product without its sign. A factor that is `named` is shown whole."""
    lay = cache(lay)  # a factor is laid out to decide its place, and again to put it there
    coefficient, rest = _coefficient_and_rest(factors, named)
    if _is_decimal(coefficient, alone=not rest):
        coefficient, rest = S.One, [Float(coefficient), *rest]
    arrays = [factor for factor in rest if factor.is_Matrix]
    radicand = [factor for factor in rest if _is_root(factor)]
    plain = [factor for factor in rest if not factor.is_Matrix and not _is_root(factor)]
    above = ordered_factors([factor for factor in plain if not _is_divisor(factor)])
    if len(above) > 1 and _is_short(above[-1]) and isinstance(above[-2], log):
        above[-2:] = above[-1], above[-2]  # (∑xᵢ) log p
    below = ordered_factors([_inverted(factor) for factor in plain if _is_divisor(factor)])
    coefficient, root, root_is_below = _one_radical(coefficient, radicand, lay, named)
    trailing: list[Expr] = []
    while (below or coefficient.q > 1 or root_is_below) and above and _trails(above[-1], below, lay):
        trailing.insert(0, above.pop())
    top = _side(coefficient.p, above, None if root_is_below else root, lay)
    bottom = _side(coefficient.q, below, root if root_is_below else None, lay)
    front = [Fraction(multiplied(top), multiplied(bottom))] if bottom else top
    return multiplied([*front, *map(lay, trailing), *map(lay, arrays)])


def _coefficient_and_rest(factors: Iterable[Expr], named: Callable[[Basic], bool]) -> tuple[Rational, list[Expr]]:
    flat = list(_unsigned(factors, named))
    rest = _powers_joined([factor for factor in flat if not factor.is_Rational])
    for factor in list(rest):
        # The mean of anything but a bare column is written (1/n) ∑.
        if isinstance(factor, Mean) and not is_bar(factor) and not named(factor):
            rest[rest.index(factor)] = Total(*factor.args)
            if factor.size in rest:
                rest.remove(factor.size)
            else:
                rest.append(1 / factor.size)
    return prod((factor for factor in flat if factor.is_Rational), start=S.One), rest


def _powers_joined(factors: list[Expr]) -> list[Expr]:
    """SymPy leaves s·sᵏ apart."""
    letters = [factor for factor in factors if isinstance(factor.base if factor.is_Pow else factor, Symbol)]
    exponents: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for base, exponent in (factor.as_base_exp() for factor in letters):
        exponents[base] += exponent
    joined = [base**exponent for base, exponent in exponents.items() if exponent != 0]
    return joined + [factor for factor in factors if factor not in letters]


def _unsigned(factors: Iterable[Expr], named: Callable[[Basic], bool]) -> Iterator[Expr]:
    for factor in factors:
        if isinstance(factor, Mul) and not named(factor):
            yield from _unsigned(factor.args, named)
        elif isinstance(factor, Group) and is_subtracted(factor):
            yield Group(Mul(*_unsigned(factor.args, named), evaluate=False))
        else:
            yield abs(factor) if factor.is_Number else factor


def _is_decimal(number: Rational, alone: bool) -> bool:
    """Whether it was surely typed as a decimal: 1.96 and not 49/25, but x/5 and 1/4."""
    is_exact = number.q % 5 == 0 and 10**DIGITS % number.q == 0 and len(str(number * 10**DIGITS).rstrip("0")) <= DIGITS
    is_short = 1000 % number.q == 0 or str(number.q).rstrip("0") == "1"  # 1/1600 came from 40², and not from 0.000625
    return is_exact and (number.p > 9 or (alone and number.q > 5 and is_short))


def _is_root(factor: Expr) -> bool:
    return factor.is_Pow and factor.exp in (S.Half, -S.Half)


def _is_divisor(factor: Expr) -> bool:
    """x⁻² goes below the bar, and so do θ⁻ⁿ and x^(−α − 1), but (2πσ²)^(−n/2) stays."""
    if not factor.is_Pow or is_inverse_derivative(factor) or not all(map(is_subtracted, Add.make_args(factor.exp))):
        return False
    return factor.exp.is_Number or factor.exp.as_numer_denom()[1] == 1


def is_inverse_derivative(factor: Expr) -> bool:
    """It keeps its exponent, since a derivative is a fraction already."""
    return factor.is_Pow and isinstance(factor.base, DerivativeOf) and factor.exp is S.NegativeOne


def _inverted(factor: Pow) -> Expr:
    return factor.base if factor.exp is S.NegativeOne else Pow(factor.base, -factor.exp, evaluate=False)


def _one_radical(
    coefficient: Rational, roots: list[Expr], lay: Lay, named: Callable[[Basic], bool]
) -> tuple[Rational, Box | None, bool]:
    """Gather the roots, and undo SymPy's rationalised denominator: √2/(2√π) is 1/√(2π)."""
    if not roots:
        return coefficient, None, False
    number = prod((root**2 for root in roots if root.base.is_Rational), start=S.One)
    if (coefficient * number).p * (coefficient * number).q < coefficient.p * coefficient.q:
        coefficient, number = coefficient * number, 1 / number
    others = [root for root in roots if not root.base.is_Rational]
    is_below = number.p == 1 and all(root.exp < 0 for root in others)
    inside = [root.base if (root.exp < 0) == is_below else Pow(root.base, -1, evaluate=False) for root in others]
    if number == 1 and len(inside) == 1:
        return coefficient, Root(lay(inside[0])), is_below
    inside = [Group(base) if is_subtracted(base) else base for base in inside]
    body = Mul(1 / number if is_below else number, *inside, evaluate=False)
    return coefficient, Root(lay(body)), is_below


def _trails(factor: Expr, below: list[Expr], lay: Lay) -> bool:
    """Whether the factor follows the fraction, as in (n/2) log σ² and (1/n) ∑xᵢ², and does not sit on its bar."""
    if isinstance(factor, exp):
        return isinstance(lay(factor), Call)
    if any(divisor.has(Add, Statistic, Function) for divisor in below if not isinstance(divisor, Subsample)):
        return False
    if factor.is_Pow and not factor.exp.is_Number:
        return holds(lay(factor), Fraction)
    if isinstance(factor, Total) and isinstance(factor.term, Column):
        return factor.size in below
    return isinstance(factor, log | loggamma | LogDet | Trace | Dot) or (is_reduction(factor) and not _is_short(factor))


def _is_short(reduction: Expr) -> bool:
    return isinstance(reduction, Statistic) and isinstance(reduction.term, Column)


def _side(number: int, factors: list[Expr], root: Box | None, lay: Lay) -> list[Box]:
    boxes = [lay(factor) for factor in factors]
    if root is not None:
        late = (isinstance(factor, Function | LogDet) or is_reduction(factor) for factor in factors)
        boxes.insert(next((place for place, is_late in enumerate(late) if is_late), len(boxes)), root)
    return boxes if number == 1 else [number_box(number), *boxes]
