"""What a first lesson needs: a density, the probability of an interval, and a likelihood, each with its working."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import Any, Self

from sympy import Basic, Expr, Integral, Rational, S, Sum, ceiling, floor, oo

from derive.algebra.evaluate import evaluate, holds
from derive.algebra.facts import Facts
from derive.algebra.numbers import Undefined, mp
from derive.domains import Domain
from derive.errors import DataError, ModelError
from derive.expressions import Group, Label, symbol
from derive.integrals import density, inside, mass, require_normalised, requirements, restrictions, support
from derive.language import read_law
from derive.model import Censored, Flat, Jeffreys, Mixture, Named, Statement, Table, Typed
from derive.printer import Applied, InOrder, Substituted, Within, text
from derive.solution import Line, Step
from derive.writeup.document import Story
from derive.writeup.glossary import with_glossary
from derive.writeup.publish import Publishable

MOST_SHOWN = 12  # factors or terms that are written out
X, VARIABLE = symbol("X"), symbol("x")


class Worked(Publishable, float):
    """A number that can `render` or `save` the working behind it."""

    story: Story

    @classmethod
    def of(cls, value: Any, title: str, steps: Iterable[Step]) -> Self:
        worked = cls(value)
        worked.story = Story(Step("", f"title.{title}"), with_glossary(steps))
        return worked

    def stories(self) -> tuple[None, list[Story]]:  # type: ignore[override]
        return None, [self.story]


class Distribution:
    """A distribution of one number or label, all of whose arguments are numbers."""

    def __init__(self, law: str) -> None:
        self.law = read_law(law)
        if isinstance(self.law, Flat | Jeffreys | Censored):
            raise ModelError(f"{text(self.law)} has a meaning only inside a model")
        if isinstance(self.law, Named) and self.law.family.rank:
            raise ModelError(f"{self} is a distribution of vectors or matrices, but one of numbers is needed here")
        if isinstance(self.law, Named) and self.law.family.labelled:
            self.law = Table({S(rank): chance for rank, chance in enumerate(self.law.values[0], 1)})
        if isinstance(self.law, Typed):
            self.law = replace(self.law, variable=VARIABLE, density=density(self.law, VARIABLE))
        self.support = support(self.law)
        self._require_proper()

    def __repr__(self) -> str:
        return text(self.law)

    def density(self, at: object) -> Worked:
        """The density at a point, or the mass if the distribution is discrete."""
        point = _exact(at)
        steps = [*self._opening(), self._density_step([point])]
        return Worked.of(_number(self._density(point)), "mass" if self.support.discrete else "density", steps)

    def probability(self, lower: object = -oo, upper: object = oo) -> Worked:
        """P(lower ≤ X ≤ upper)."""
        low, high = _exact(lower), _exact(upper)
        if any(isinstance(end, Label) for end in (low, high, *self.support.outcomes)):
            raise DataError("labels have no order, so an interval of them has no probability")
        if low > high:
            raise DataError(f"the interval's lower end, {text(low)}, is above its upper end, {text(high)}")
        event = Applied("P", Within(X, Domain(low, high, low != -oo, high != oo)))
        part = self._part(low, high)
        value = S.Zero if part.lower > part.upper else mass(self.law, part, Facts({}))
        if value == 0:
            reason, working = "empty", []
        elif self.support.discrete:
            reason, working = "sum", [self._terms(part)]
        elif isinstance(self.law, Mixture):  # a component may be a point with mass, which has no area
            reason, working = "parts", []
        else:
            reason, working = "area", [Integral(self._formula(), (VARIABLE, part.lower, part.upper))]
        step = Step("", f"ground.{reason}", _chain(event, *working, value))
        return Worked.of(_number(value), "probability", [*self._opening(), step])

    def _part(self, low: Expr, high: Expr) -> Domain:
        """What of the support lies between two numbers."""
        if not self.support.outcomes:
            low, high = max(low, self.support.lower), min(high, self.support.upper)
            low, high = (ceiling(low), floor(high)) if self.support.integer else (low, high)
        return replace(self.support, lower=low, upper=high, lower_closed=True, upper_closed=True)

    def likelihood(self, outcomes: Iterable[object]) -> Worked:
        """The product of the densities or masses of independent outcomes."""
        if isinstance(outcomes, str) or not isinstance(outcomes, Iterable) or not (points := [*map(_exact, outcomes)]):
            raise DataError("a likelihood needs a list of one or more outcomes")
        factors = [self._density(point) for point in points]
        value = reduce(mul, map(_number, factors))
        steps, lines = self._opening(), [Line(symbol("L"), _rounded(value), "≈")]
        if len(points) <= MOST_SHOWN:
            steps.append(self._density_step(list(dict.fromkeys(points))))
            product = reduce(mul, factors) if all(_short(factor).is_Rational for factor in factors) else _rounded(value)
            shown = [InOrder(((*(Applied("f", point) for point in points),),)), InOrder(((*map(_short, factors),),))]
            lines = list(_chain(symbol("L"), *shown, product))
        steps.append(Step("", "ground.product", tuple(lines)))
        return Worked.of(value, "likelihood", steps)

    def _require_proper(self) -> None:
        requirement: Any
        for requirement in requirements(self.law):
            argument, domain = requirement if isinstance(requirement, tuple) else (requirement, None)
            self._require_numeric(argument)
            if not holds(inside(domain, argument) if domain else argument, {}):
                cause = (
                    f"{text(argument)} is outside {text(domain)}" if domain else "its arguments contradict each other"
                )
                raise ModelError(f"{self} is not a distribution: {cause}")
        self._require_numeric(self._formula())
        require_normalised(self.law, Facts({}))

    def _require_numeric(self, expression: Basic) -> None:
        if names := sorted(name.name for name in expression.free_symbols - {VARIABLE}):
            raise ModelError(f"{self} needs a number in place of {names[0]}")

    def _formula(self) -> Expr:
        return density(self.law, VARIABLE, Facts({}))

    def _filled(self, point: Basic = VARIABLE) -> Substituted:
        """The family's own formula with the numbers written in, before any arithmetic is done on them."""
        at = {} if point == VARIABLE else {VARIABLE: _short(point)}
        if not isinstance(self.law, Named):
            return Substituted(self._formula(), at)
        letters = {keyword: symbol(keyword) for keyword in self.law.arguments}
        numbers = {letters[keyword]: value for keyword, value in self.law.arguments.items()}
        return Substituted(density(replace(self.law, arguments=letters), VARIABLE), numbers | at)

    def _allows(self, point: Basic) -> bool:
        if self.support.outcomes:
            return point in self.support.outcomes
        if isinstance(point, Label):
            raise DataError(f"{point.name!r} is not a number")
        conditions = (inside(self.support, point), *restrictions(self.law, point))
        return bool(point.is_finite) and all(holds(condition, {}) for condition in conditions)

    def _density(self, point: Basic) -> Expr:
        if not self._allows(point):
            return S.Zero
        # Exact powers and factorials of a large count would not fit in memory.
        is_small = isinstance(point, Label) or max(abs(point.p), point.q) <= 1000
        return density(self.law, point if is_small else Group(point), Facts({}))

    def _opening(self) -> list[Step]:
        values = {"law": Statement(X, self.law), "support": Within(VARIABLE, self.support)}
        if isinstance(self.law, Table):
            return [Step("", "ground.table", values=values)]
        line = Line(Applied("f", VARIABLE), self._filled())
        return [Step("", "ground.mass" if self.support.discrete else "ground.density", (line,), values)]

    def _density_step(self, points: list[Basic]) -> Step:
        lines: list[Line] = []
        for point in points:
            is_formula = self._allows(point) and not isinstance(self.law, Table)
            working = [self._filled(point)] if is_formula else []
            lines += _chain(Applied("f", point), *working, self._density(point))
        return Step("", "ground.at" if all(map(self._allows, points)) else "ground.outside", tuple(lines))

    def _terms(self, part: Domain) -> object:
        if part.outcomes:
            return InOrder(
                tuple((Applied("f", at),) for at in part.outcomes if part.lower <= at <= part.upper) or ((0,),)
            )
        filled = self._filled()
        return replace(filled, expression=Sum(filled.expression, (VARIABLE, part.lower, part.upper)))


def _exact(given: object) -> Basic:
    """A number as it was typed, 0.1 as 1/10; other text is a label."""
    if given in (oo, -oo, "inf", "-inf"):
        return oo if given in (oo, "inf") else -oo
    try:
        return Rational(*Fraction(str(int(given) if isinstance(given, bool) else given)).as_integer_ratio())
    except (ValueError, ZeroDivisionError):
        if isinstance(given, str):
            return Label(given)
        raise DataError(f"{given!r} is not a number") from None


def _number(value: Expr) -> Any:
    try:
        return evaluate(value, {})
    except Undefined:
        raise DataError(f"{text(value)} has no finite value") from None


def _rounded(value: Any) -> Expr:
    return S(mp.mpf(value)).evalf(15) if value else S.Zero


def _short(value: Expr) -> Expr:
    """A fraction with few digits as it is, and any other number in decimals."""
    is_short = value.is_Rational and (value.q <= 100 or 10**4 % value.q == 0)
    return value if is_short else _rounded(_number(value))


def _chain(left: object, *sides: object) -> tuple[Line, ...]:
    """left = … = the last side ≈ its decimals, with no side said twice."""
    value = sides[-1]
    shown = {text(side): side for side in sides if len(text(side)) < 200}
    lines = [Line(None, side, "≈" if _is_rounded(side) else "=") for side in shown.values()]
    if text(decimals := _rounded(_number(value))) not in shown:
        lines.append(Line(None, decimals, "=" if _exact(text(decimals)) == value else "≈"))
    return (replace(lines[0], left=left), *lines[1:])


def _is_rounded(side: object) -> bool:
    parts = [factor for term in side.terms for factor in term] if isinstance(side, InOrder) else [side]
    return any(getattr(part, "is_Float", False) for part in parts)
