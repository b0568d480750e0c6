"""Where a derivative changes sign: the factor that carries its sign, and that factor's root."""

from dataclasses import dataclass
from functools import reduce
from math import gcd

from sympy import Add, Expr, Mul, S, sqrt
from sympy.polys.rings import PolyElement

from derive.algebra.facts import Facts
from derive.algebra.factors import factorise
from derive.algebra.monotone import undo, value_at
from derive.algebra.rational import Ring, cancel, distribute
from derive.algebra.totals import holds, split_factors
from derive.solver.section import Section


@dataclass(frozen=True)
class Crossing:
    """The derivative is `scale` × Σ coefficients[k]·uᵏ with scale > 0, where u rises with the parameter."""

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
        return (b + sqrt(b**2 - 4 * a * c)) / (-2 * a)


def crossing_of(section: Section, slope: Expr) -> Crossing | None:
    """None unless the sign is that of a linear or quadratic polynomial in one monotone function of the parameter."""
    facts, ring = section.inside, Ring(slope)
    top, bottom = ring.fraction(slope)
    top, bottom = top.cancel(bottom)
    direction = facts.signs(ring.expression(bottom)) - {0}
    if len(direction) != 1 or not top:
        return None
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
    return _unscaled(Crossing(section, u, tuple(sign * part for part in coefficients), sign * scale))


def _signed(factor: Expr, facts: Facts) -> bool:
    return facts.signs(factor) in ({1}, {-1})


def _signed_monomial(ring: Ring, top: PolyElement, facts: Facts) -> tuple[PolyElement, Expr]:
    lowest = map(min, zip(*top.monoms(), strict=True))
    powers = tuple(power if power and _signed(ring.generators[k], facts) else 0 for k, power in enumerate(lowest))
    common = top.ring.term_new(powers, top.content())
    return top.exquo(common), ring.expression(common)


def _in_one_function(ring: Ring, top: PolyElement, section: Section) -> tuple[Expr, list[Expr]] | None:
    name = section.parameter
    places = [place for place in ring.held(top) if holds(ring.generators[place], [name])]
    if not places:
        return section.unit, [ring.expression(top), S.Zero]
    powers = {monomial[places[0]] for monomial in top.monoms()}
    step = reduce(gcd, powers)
    if len(places) > 1 or max(powers) > 2 * step:
        return None
    u = ring.generators[places[0]] ** step
    coefficients = [ring.expression(part) for part in ring.coefficients(top, places[0])[::step]]
    solved = undo(u, S.Half, name, section.inside, attained=True)
    if solved is None or (solved[1] < 0 and not section.inside.is_positive(u)):
        return None
    return (u, coefficients) if solved[1] > 0 else None


def _unscaled(crossing: Crossing) -> Crossing:
    """Give back the constants that clearing fractions moved upstairs, so that n/σ² + 1/τ² stays as it is."""
    section, leading = crossing.section, crossing.coefficients[-1]
    _, fixed = split_factors(cancel(crossing.scale), lambda factor: holds(factor, [section.parameter]))
    divisors = (factor for factor in Mul.make_args(fixed) if factor.is_Pow and factor.exp.is_negative)
    back = Mul(
        *(factor for factor in divisors if leading.is_Add and leading.has(factor.base) and not factor.base.is_Add)
    )
    if back == 1 or not section.inside.is_positive(back) or len(crossing.coefficients) > 2:
        return crossing
    coefficients = tuple(distribute(part * back) for part in crossing.coefficients)
    return Crossing(section, crossing.u, coefficients, crossing.scale / back)
