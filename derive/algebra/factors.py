"""Canonical pieces of a rational expression: its irreducible factors, its terms, and whether it is zero."""

from collections.abc import Callable

from sympy import Add, Expr, Mul, Rational, S
from sympy.polys.rings import PolyElement

from derive.algebra.rational import MOST_TERMS, Ring, TooLarge, generators, size

MOST_TERMS_FACTORED = 40


def factorise(expression: Expr) -> tuple[Rational, dict[Expr, int]]:
    """A number, and the power of each irreducible factor. Equal expressions give the same factors."""
    ring = Ring(expression)
    number = S.One
    powers: dict[Expr, int] = {}
    for polynomial, direction in zip(ring.fraction(expression), (1, -1), strict=True):
        if not polynomial:
            return S.Zero, {}
        content, factors = _factor_list(ring, polynomial)
        number *= Rational(content.numerator, content.denominator) ** direction
        for factor, power in factors:
            key = ring.expression(factor)
            powers[key] = powers.get(key, 0) + direction * power
    return number, {factor: power for factor, power in powers.items() if power}


def _factor_list(ring: Ring, polynomial: PolyElement) -> tuple[Rational, list[tuple[PolyElement, int]]]:
    common = tuple(map(min, zip(*polynomial.monoms(), strict=True)))
    rest = polynomial.quo_term((common, polynomial.ring.domain.one))
    factors = [(generator, power) for generator, power in zip(polynomial.ring.gens, common, strict=True) if power]
    if rest.is_ground:
        return rest.LC, factors
    # SymPy's factoring is slow, and needless where some generator occurs just once, to the first power, alone.
    alone = any(rest.degree(place) == 1 and len(rest.coeff_wrt(place, 1)) == 1 for place in ring.held(rest))
    if alone or len(rest) > MOST_TERMS_FACTORED or max(rest.degrees()) > 12:
        content, primitive = rest.primitive()
        direction = 1 if primitive.LC > 0 else -1
        return content * direction, [*factors, (primitive * direction, 1)]
    content, found = rest.factor_list()
    return content, factors + found


def proper_terms(expression: Expr, moves: Callable[[Expr], bool]) -> list[Expr]:
    """The terms of the quotient and of the remainder, in a generator that `moves`: x/(1 + x) is 1 − 1/(1 + x)."""
    ring = Ring(expression)
    top, bottom = ring.fraction(expression)
    top, bottom = top.cancel(bottom)
    terms: list[Expr] = []
    for place in ring.held(bottom) if len(bottom) > 1 else ():
        leading = bottom.coeff_wrt(place, degree := bottom.degree(place))
        if moves(ring.generators[place]) and not moves(ring.expression(leading)):
            while top and (excess := top.degree(place) - degree) >= 0:
                step = top.coeff_wrt(place, degree + excess) * top.ring.gens[place] ** excess
                leading = bottom.coeff_wrt(place, degree)
                terms += _over(ring, step, leading)
                top, bottom = top * leading - step * bottom, bottom * leading
                if len(top) > MOST_TERMS:
                    raise TooLarge
            break
    return terms + _over(ring, top, bottom)


def _over(ring: Ring, top: PolyElement, bottom: PolyElement) -> list[Expr]:
    number, factors = factorise(ring.expression(bottom))
    divisors = [1 / number, *(factor**-power for factor, power in factors.items())]
    return [Mul(term, *divisors) for term in Add.make_args(ring.expression(top))]


def is_zero(expression: Expr) -> bool:
    """Zero by polynomial algebra and by (√b)² = b."""
    roots = sorted(_roots(expression), key=size, reverse=True)
    ring = Ring(expression, *roots, *(root.base for root in roots))
    top, _ = ring.fraction(expression)
    for base in dict.fromkeys(root.base for root in roots):
        place, root = next((k, part) for k, part in enumerate(ring.generators) if part.is_Pow and part.base == base)
        (above, below), coefficients = ring.fraction(base), ring.coefficients(top, place)
        highest, top = (len(coefficients) - 1) // root.exp.q, ring.zero
        for power, coefficient in enumerate(coefficients):
            whole, left = divmod(power, root.exp.q)
            if len(above) ** whole > 20 * MOST_TERMS:
                raise TooLarge
            top += coefficient * above**whole * below ** (highest - whole) * top.ring.gens[place] ** left
    return not top


def _roots(expression: Expr) -> list[Expr]:
    """The roots of sums and numbers, which a ring takes to be independent of what is under them."""
    found = [
        part
        for part in generators(expression)
        if part.is_Pow and part.exp.is_Rational and (part.base.is_Add or part.base.is_Rational)
    ]
    return found + [inner for root in found for inner in _roots(root.base)]
