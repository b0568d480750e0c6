"""Where a derivative changes sign: the factor that carries its sign, and that factor's root."""

from dataclasses import dataclass, replace
from functools import reduce
from math import gcd

from sympy import Add, Expr, Mul, S, sqrt
from sympy.polys.rings import PolyElement

from derive.algebra.factors import factorise
from derive.algebra.facts import Facts
from derive.algebra.monotone import undo, value_at
from derive.algebra.rational import Ring, cancel, distribute
from derive.algebra.shapes import as_means, join_log_totals, length, sealed, with_sizes
from derive.algebra.totals import depends_on, split_factors
from derive.expressions import ungroup
from derive.solver.scalar.section import Section


@dataclass(frozen=True)
class Crossing:
    """The derivative is `scale` × Σ coefficients[k]·uᵏ with scale > 0. u is monotone, and rising if squared."""

    section: Section
    u: Expr
    coefficients: tuple[Expr, ...]
    scale: Expr

    @property
    def polynomial(self) -> Expr:
        return self.at(self.u)

    def at(self, value: Expr) -> Expr:
        return Add(*(coefficient * value**power for power, coefficient in enumerate(self.coefficients)))

    def u_at(self, end: Expr) -> Expr:
        return value_at(self.u, self.section.parameter, end, self.section.inside)

    def near(self, end: Expr) -> Expr:
        """The polynomial at an end of the parameter's range; at infinity, its leading term's sign."""
        u = self.u_at(end)
        if not u.is_infinite:
            return distribute(self.at(u))
        return self.coefficients[-1] * (1 if u.is_extended_positive else -1) ** (len(self.coefficients) - 1)

    @property
    def root(self) -> Expr:
        """The value of u at which the polynomial goes from + to −."""
        if len(self.coefficients) == 2:
            return self.coefficients[0] / -self.coefficients[1]
        c, b, a = self.coefficients
        # Dividing through by n, or by the leading coefficient, may leave something shorter.
        sizes = [sample.size for sample in self.section.stage.problem.model.samples[:1]]
        monic = [] if a.is_Add or not self.section.inside.is_negative(a) else [-a]
        divisors = [S.One, *(size for size in sizes if a.has(size)), *monic]
        scaled = ([distribute(as_means(part) / by) if by != 1 else part for part in (a, b, c)] for by in divisors)
        return min(((b + sqrt(_discriminant(a, b, c))) / (-2 * a) for a, b, c in scaled), key=length)


def _discriminant(a: Expr, b: Expr, c: Expr) -> Expr:
    whole = b**2 + Mul(4, -a, c)
    return min(whole, Add(*(distribute(b * term) for term in Add.make_args(b)), distribute(-4 * a * c)), key=length)


def crossing_of(section: Section, derivative: Expr) -> Crossing | None:
    """None unless the sign is that of a linear or quadratic polynomial in one monotone function of the parameter."""
    facts, ring = section.inside, Ring(derivative := sealed(derivative, [section.parameter]))
    top, bottom = ring.fraction(derivative)
    top, bottom = top.cancel(bottom)
    direction = facts.signs(ring.expression(bottom)) - {0}
    if len(direction) != 1 or not top:
        return _without_positive_factors(section, derivative)
    top, scale = _signed_monomial(ring, top, facts)
    scale /= ring.expression(bottom)
    found = _in_one_function(ring, top, section)
    if found is None:
        number, factors = factorise(ring.expression(top))
        signed, rest = split_factors(Mul(*(f**power for f, power in factors.items())), lambda f: _signed(f, facts))
        if signed == 1:
            return None
        ring, scale = Ring(rest), scale * number * signed
        found = _in_one_function(ring, ring.fraction(rest)[0], section)
    signs = facts.signs(scale) - {0}
    if found is None or len(signs) != 1:
        return None
    (sign,), (u, coefficients) = signs, found
    back = _divisors(section, coefficients, scale)
    shaped = (with_sizes(ungroup(distribute(sign * back * part)), facts) for part in coefficients)
    return Crossing(section, u, tuple(join_log_totals(part, facts) for part in shaped), ungroup(sign * scale / back))


def _without_positive_factors(section: Section, derivative: Expr) -> Crossing | None:
    """A divisor such as 1 + (x − θ)² shows its sign only until it is multiplied out."""
    positive, rest = split_factors(derivative, section.inside.is_positive)
    crossing = None if positive.is_number else crossing_of(section, rest)
    return crossing and replace(crossing, scale=crossing.scale * ungroup(positive))


def _signed(factor: Expr, facts: Facts) -> bool:
    return facts.signs(factor) in ({1}, {-1})


def _signed_monomial(ring: Ring, top: PolyElement, facts: Facts) -> tuple[PolyElement, Expr]:
    lowest = map(min, zip(*top.monoms(), strict=True))
    powers = tuple(power if power and _signed(ring.generators[k], facts) else 0 for k, power in enumerate(lowest))
    common = top.ring.term_new(powers, top.content())
    return top.exquo(common), ring.expression(common)


def _in_one_function(ring: Ring, top: PolyElement, section: Section) -> tuple[Expr, list[Expr]] | None:
    name = section.parameter
    places = [place for place in ring.held(top) if depends_on(ring.generators[place], [name])]
    if not places:
        return section.unit, [ring.expression(top), S.Zero]
    powers = {monomial[places[0]] for monomial in top.monoms()}
    step = reduce(gcd, powers)
    if len(places) > 1 or max(powers) > 2 * step:
        return None
    u = ring.generators[places[0]] ** step
    coefficients = [ring.expression(part) for part in ring.coefficients(top, places[0])[::step]]
    solved = undo(u, S.Half, name, section.inside, attained=True)
    return (u, coefficients) if solved and (solved[1] > 0 or len(coefficients) == 2) else None


def _divisors(section: Section, coefficients: list[Expr], scale: Expr) -> Expr:
    """The constants that clearing fractions moved upstairs, to give back so that n/σ² + 1/τ² stays as it is."""
    first, leading = coefficients[0], coefficients[-1]
    if len(coefficients) > 2 or not leading.is_Add:
        return S.One
    factors = Mul.make_args(split_factors(cancel(scale), lambda factor: depends_on(factor, [section.parameter]))[1])
    divisors = (factor for factor in factors if factor.is_Pow and factor.exp.is_negative and factor.base.is_Symbol)
    held = (factor for factor in divisors if leading.has(factor.base) and (first.is_Add or first.has(factor.base)))
    return Mul(*(factor for factor in held if section.inside.is_positive(factor)))
