"""The layout of all that is not a number: conditions, ranges, laws, statements and lines."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real

import sympy as sp
from sympy import Basic, Expr, S, oo
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from derive import model
from derive.domains import Domain
from derive.printer.boxes import DOTS, Box, Fence, Glyph, Scripts, Terms, call, infix, joined, multiplied, row
from derive.printer.conditions import condition_box
from derive.printer.laws import law_box, shown_subject, statement_box
from derive.printer.layout import Layout
from derive.printer.names import name_box, number_box
from derive.solution import Line


@dataclass(frozen=True)
class Within:
    """That `value` lies in `domain`, said in the shortest way: σ > 0, 0 ≤ p ≤ 1, k ∈ {1, 2, …}."""

    value: Basic
    domain: Domain


@dataclass(frozen=True)
class Substituted:
    """An expression as it is laid out, with numbers written in place of its parts."""

    expression: Basic
    numbers: Mapping[Basic, float | Expr]


@dataclass(frozen=True)
class InOrder:
    """A sum of products, with terms and factors left in the order given."""

    terms: tuple[tuple[object, ...], ...]


@dataclass(frozen=True)
class Applied:
    """A letter applied to anything printable: f(3), P(2 ≤ X ≤ 4)."""

    letter: str
    argument: object


@dataclass(frozen=True)
class Given:
    """The x; θ of f(x; θ)."""

    variable: Basic
    parameters: tuple[Basic, ...]


@dataclass(frozen=True)
class InNotation:
    """A statement or law as a book writes it, and not with the keywords that a model is typed in."""

    thing: model.Statement | model.Law


@dataclass(frozen=True)
class Conditioned:
    """τ | μ, y."""

    subject: Basic
    known: tuple[Basic, ...]


@dataclass(frozen=True)
class PlusOrMinus:
    centre: Basic
    margin: Basic


@dataclass(frozen=True)
class Tending:
    """τ → ∞."""

    name: Basic
    limit: Basic


def box_of(thing: object, layout: Layout) -> Box:
    match thing:
        case Relational() | BooleanFunction() | BooleanAtom() | sp.Contains():
            return condition_box(thing, layout.whole)
        case Basic():
            return layout.whole(thing)
        case str():
            return Glyph(thing, "label")
        case Real():
            return number_box(int(thing) if isinstance(thing, Integral) else float(thing))
        case Line(left, right, relation):
            sides = Glyph(relation, "infix"), box_of(right, layout)
            return row(*sides) if left is None else row(box_of(left, layout), *sides)
        case Domain():
            return _domain(thing, layout)
        case Within(value, domain):
            return _within(value, domain, layout)
        case Substituted(expression, numbers):
            return replace(layout, numbers=numbers).whole(expression)
        case Tending(name, limit):
            return infix(layout.whole(name), "→", layout.whole(limit))
        case PlusOrMinus(centre, margin):
            return infix(layout.whole(centre), "±", layout.whole(margin))
        case Conditioned(subject, known):
            return infix(layout.whole(subject), "∣", joined(map(layout.whole, known)))
        case Applied(letter, argument):
            return call(name_box(letter), box_of(argument, layout))
        case InOrder(terms):
            return Terms(tuple((False, multiplied(box_of(factor, layout) for factor in term)) for term in terms))
        case Given(variable, parameters):
            return row(layout.whole(variable), Glyph(";", "mark"), box_of(parameters, layout))
        case InNotation(inner):
            lay = partial(box_of, layout=layout)
            return statement_box(inner, lay) if isinstance(inner, model.Statement) else law_box(inner, lay)
        case model.Statement():
            return infix(box_of(shown_subject(thing), layout), "∼", _law(thing.law, layout))
        case tuple() | list():
            return joined(box_of(item, layout) for item in thing)
    return _law(thing, layout)


def _domain(domain: Domain, layout: Layout) -> Box:
    if domain.outcomes:
        return Fence(joined(map(layout.whole, domain.outcomes)), "{", "}")
    if (domain.lower, domain.upper) == (-oo, oo):
        return Glyph("ℤ" if domain.integer else "ℝ", "mark")
    if not domain.integer:
        ends = joined(map(layout.whole, (domain.lower, domain.upper)))
        return Fence(ends, "[" if domain.lower_closed else "(", "]" if domain.upper_closed else ")")
    members = _members(*_inner_ends(domain))
    return Fence(joined(DOTS if member is None else layout.whole(member) for member in members), "{", "}")


def _inner_ends(domain: Domain) -> tuple[Expr, Expr]:
    """The first and last whole numbers of the range."""
    lower, upper = domain.lower, domain.upper
    below, above = sp.floor(lower) if lower.is_number else lower, sp.ceiling(upper) if upper.is_number else upper
    return lower if domain.lower_closed else below + 1, upper if domain.upper_closed else above - 1


def _members(first: Expr, last: Expr) -> list[Expr | None]:
    """None stands for the dots."""
    if (last - first).is_Integer and last - first < 4:
        return [first + step for step in range(last - first + 1)]
    if first == -oo:
        return [None, last - 1, last]
    return [first, *[first + 1] * first.is_number, None, *[last] * (last != oo)]


def _within(name: Basic, domain: Domain, layout: Layout) -> Box:
    value = layout.whole(name)
    if name.is_Matrix:
        shape = joined((layout.whole(S(size)) for size in name.shape if size != 1), Glyph("×", "mark"))
        return infix(value, "∈", Scripts(_domain(domain, layout), above=shape))
    if domain.integer or domain.outcomes or (domain.lower, domain.upper) == (-oo, oo):
        return infix(value, "∈", _domain(domain, layout))
    return _between(value, domain, layout)


def _between(value: Box, domain: Domain, layout: Layout) -> Box:
    if domain.upper == oo:
        return infix(value, "≥" if domain.lower_closed else ">", layout.whole(domain.lower))
    below = infix(value, "≤" if domain.upper_closed else "<", layout.whole(domain.upper))
    return (
        below if domain.lower == -oo else infix(layout.whole(domain.lower), "≤" if domain.lower_closed else "<", below)
    )


def _law(law: object, layout: Layout) -> Box:
    def keywords(**arguments: Basic | str | None) -> list[Box]:
        given = {key: value for key, value in arguments.items() if value not in (None, oo, -oo)}
        return [row(Glyph(key, "word"), Glyph("=", "mark"), argument(value)) for key, value in given.items()]

    def argument(value: Basic | str) -> Box:
        if isinstance(value, sp.MatrixBase) and value.cols == 1:
            return _listed([layout.whole(entry) for entry in value])
        return Glyph(value, "label") if isinstance(value, str) else layout.whole(value)

    match law:
        case model.Named(family, arguments):
            return call(family.name, *keywords(**arguments))
        case model.Typed(variable, density, support):
            is_whole_line = (support.lower, support.upper) == (-oo, oo)
            where = [] if is_whole_line else [_between(layout.whole(variable), support, layout)]
            return call("pmf" if support.integer else "density", layout.whole(density), *where)
        case model.Table(probabilities):
            entries = (row(argument(key), Glyph(":", "mark"), argument(value)) for key, value in probabilities.items())
            return call("pmf", Fence(joined(entries), "{", "}"))
        case model.Truncated(base, lower, upper):
            return call("Truncated", _law(base, layout), *keywords(lower=lower, upper=upper))
        case model.Censored(base, event, side, upper):
            options = keywords(upper=upper) if event is None else keywords(event=event, side=side)
            return call("Censored", _law(base, layout), *options)
        case model.Mixture(weights, components):
            laws = [_law(component, layout) for component in components]
            return call("Mixture", _listed([layout.whole(weight) for weight in weights]), _listed(laws))
        case model.Flat() | model.Jeffreys():
            return call(type(law).__name__)
    raise TypeError(f"{type(law).__name__} has no notation")


def _listed(items: list[Box]) -> Box:
    return Fence(joined(items), "[", "]")
