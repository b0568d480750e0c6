"""Expressions as ratios of polynomials in their non-polynomial parts, which are left whole."""

from collections.abc import Iterable, Iterator
from math import comb, lcm, prod

from sympy import QQ, Add, Expr, Mul, Rational, S, cacheit, default_sort_key, exp, sign
from sympy.polys.rings import PolyElement, PolyRing

Fraction = tuple[PolyElement, PolyElement]

MOST_TERMS = 600
HIGHEST_DEGREE = 5000
MOST_DENSE = 20_000


class TooLarge(Exception):
    """Multiplying out would pass a limit above. The caller gives up a proof or a closed form, alike on every run."""


def power_parts(power: Expr) -> Iterator[tuple[Expr, Expr, Rational]]:
    """b^(2k − 1/2) as the triples (b, k, 2) and (b, 1, −1/2)."""
    if not (power.is_Pow or isinstance(power, exp)):
        yield power, S.One, S.One
        return
    base, exponent = power.as_base_exp()
    for term in Add.make_args(distribute(exponent)):
        multiple, tail = term.as_coeff_Mul(rational=True)
        high = max(abs(multiple.p), multiple.q) > HIGHEST_DEGREE  # x^1.23456 stays whole, and is no power of x^0.00001
        yield (base, tail * abs(multiple), sign(multiple)) if high else (base, tail, multiple)


def distribute(expression: Expr) -> Expr:
    """Multiply out products of sums, but not powers of sums or anything inside a function."""
    if expression.is_Add:
        return Add(*map(distribute, expression.args))
    if not expression.is_Mul or not any(factor.is_Add for factor in expression.args):
        return expression
    terms = [S.One]
    for factor in expression.args:
        parts = Add.make_args(distribute(factor))
        if len(terms) * len(parts) > MOST_TERMS:
            raise TooLarge
        terms = [term * part for term in terms for part in parts]
    return Add(*terms)


def _opens(base: Expr, tail: Expr, multiple: Rational) -> bool:
    return tail == 1 and multiple.is_Integer and (base.is_Add or base.is_Mul or base.is_Rational)


@cacheit
def _leaves(expression: Expr) -> tuple[tuple[Expr, Expr, Rational], ...]:
    if expression.is_Add or expression.is_Mul:
        return tuple(dict.fromkeys(leaf for part in expression.args for leaf in _leaves(part)))
    parts = () if expression.is_Rational else power_parts(expression)
    return tuple(leaf for part in parts for leaf in (_leaves(part[0]) if _opens(*part) else [part]))


@cacheit
def _polynomials(count: int) -> PolyRing:
    return PolyRing([f"g{place}" for place in range(count)], QQ)


def _denominators(expressions: Iterable[Expr]) -> dict[tuple[Expr, Expr], int]:
    found: dict[tuple[Expr, Expr], int] = {}
    for expression in expressions:
        for base, tail, multiple in _leaves(expression):
            found[base, tail] = lcm(found.get((base, tail), 1), multiple.q)
    return found


def _generator(base: Expr, tail: Expr, root: int) -> Expr:
    return base if tail is S.One and root == 1 else base ** (tail / root)


def generators(*expressions: Expr) -> list[Expr]:
    """The parts in which the expressions are rational: p, Σx, log p, eᵗ, √v."""
    return [_generator(base, tail, root) for (base, tail), root in _denominators(expressions).items()]


class Ring:
    """One polynomial ring that holds all of `expressions`."""

    def __init__(self, *expressions: Expr) -> None:
        self._roots = _denominators(expressions)
        keys = sorted(self._roots, key=default_sort_key)
        self.generators = [_generator(*key, self._roots[key]) for key in keys]
        self._ring = _polynomials(len(keys) + 1)
        self._elements = dict(zip(keys, self._ring.gens, strict=False))
        self.one, self.zero = self._ring.one, self._ring.zero

    def fraction(self, expression: Expr) -> Fraction:
        """Numerator and denominator, perhaps with a common factor."""
        if expression.is_Rational:
            return self._ring(QQ(expression.p, expression.q)), self.one
        if expression.is_Add:
            return self._sum([self.fraction(term) for term in expression.args])
        if expression.is_Mul:
            parts = [self.fraction(factor) for factor in expression.args]
        else:
            parts = [self._power(*part) for part in power_parts(expression)]
        return _product(top for top, _ in parts), _product(bottom for _, bottom in parts)

    def _power(self, base: Expr, tail: Expr, multiple: Rational) -> Fraction:
        if _opens(base, tail, multiple):
            (top, bottom), degree = self.fraction(base), int(multiple)
        else:
            top, bottom, degree = self._elements[base, tail], self.one, int(multiple * self._roots[base, tail])
        if degree < 0:
            top, bottom, degree = bottom, top, -degree
        if degree == 1:
            return top, bottom
        if degree > HIGHEST_DEGREE or comb(max(len(top), len(bottom)) + degree - 1, degree) > MOST_TERMS:
            raise TooLarge
        return top**degree, bottom**degree

    def _sum(self, fractions: list[Fraction]) -> Fraction:
        top, bottom = fractions[0]
        for other_top, other_bottom in fractions[1:]:
            _, own, other = (None, self.one, self.one) if bottom == other_bottom else _cofactors(bottom, other_bottom)
            top, bottom = _product([top, other]) + _product([other_top, own]), _product([bottom, other])
        return top, bottom

    def expression(self, polynomial: PolyElement) -> Expr:
        return Add(
            *(
                Mul(Rational(number.numerator, number.denominator), *self._factors(powers))
                for powers, number in polynomial.items()
            )
        )

    def _factors(self, powers: tuple[int, ...]) -> list[Expr]:
        return [generator**power for generator, power in zip(self.generators, powers, strict=False) if power]

    def held(self, polynomial: PolyElement) -> list[int]:
        """The places of the generators that occur."""
        return [place for place, degree in enumerate(polynomial.degrees()) if degree > 0]

    def coefficients(self, polynomial: PolyElement, place: int) -> list[PolyElement]:
        """By rising power of one generator."""
        return [polynomial.coeff_wrt(place, power) for power in range(max(polynomial.degree(place), 0) + 1)]


def _cofactors(first: PolyElement, second: PolyElement) -> tuple[PolyElement, ...]:
    """The common divisor and what it leaves of each. Finding it costs as if every term of lower degree were there."""
    degrees = map(max, first.degrees(), second.degrees())
    if min(len(first), len(second)) > 1 and prod(degree + 1 for degree in degrees) > MOST_DENSE:
        raise TooLarge
    return first.cofactors(second)


def _product(polynomials: Iterable[PolyElement]) -> PolyElement:
    first, *rest = polynomials
    for polynomial in rest:
        if polynomial.is_one:
            continue
        if len(first) * len(polynomial) > 20 * MOST_TERMS or len(first := first * polynomial) > MOST_TERMS:
            raise TooLarge
    return first


def cancel(expression: Expr) -> Expr:
    """One fraction in lowest terms, with the factors common to all terms of either side pulled out."""
    ring = Ring(expression)
    top, bottom = ring.fraction(expression)
    if not top:
        return S.Zero
    top, bottom = top.cancel(bottom)
    return _pulled_out(ring, top) / _pulled_out(ring, bottom)


def _pulled_out(ring: Ring, polynomial: PolyElement) -> Expr:
    common = polynomial.ring.term_new(tuple(map(min, zip(*polynomial.monoms(), strict=True))), QQ.one)
    return ring.expression(common) * ring.expression(polynomial.exquo(common))


def vanishes(expression: Expr) -> bool:
    """Whether it is zero by polynomial algebra alone."""
    try:
        return not Ring(expression).fraction(expression)[0]
    except TooLarge:
        return False


@cacheit
def size(expression: Expr) -> int:
    """The number of names and numbers written, as a measure of how simple a form is."""
    if expression.is_Atom:
        return 0 if expression == -1 else 1
    return sum(map(size, expression.args))


def simplest(expression: Expr) -> Expr:
    """The expression as it is, multiplied out, or cancelled: whichever is shortest."""
    if expression.is_Atom:
        return expression
    try:
        return min(expression, distribute(expression), cancel(expression), key=size)
    except TooLarge:
        return expression
