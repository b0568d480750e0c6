"""Inequalities: the constraints on parameters, and the support of a typed density."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from lark import Tree
from sympy import Abs, Basic, Dummy, Expr, Ge, Gt, Le, Lt, Max, Min, ceiling, floor, oo
from sympy.core.relational import Relational

from derive.domains import Domain, closed
from derive.language import arithmetic
from derive.language.reader import Reader
from derive.language.syntax import head, items, kind, operands, relations_of, signs, spelt

INEQUALITIES = {"<": Lt, "≤": Le, ">": Gt, "≥": Ge}


def read_inequalities(reader: Reader, node: Tree) -> Iterator[Relational]:
    """Each link of a chain such as 0 < p ≤ 1, or each end of p ∈ (0, 1]. Links to infinity say nothing."""
    if kind(node) != "relation" or len(operands(node)) == len(signs(node)):
        raise reader.error("expected an inequality, such as 0 < x < 1", node)
    sides, relations = operands(node), [str(sign) for sign in signs(node)]
    if relations == ["∈"] and spelt(sides[1]) in ("R", "ℝ"):
        return
    if relations == ["∈"] and kind(sides[1]) == "group" and len(items(sides[1])) == 2 and head(sides[1]) in "([":
        relations = ["<" if bracket in "()" else "≤" for bracket in signs(sides[1])]
        sides = [items(sides[1])[0], sides[0], items(sides[1])[1]]
    if not set(relations) <= set(INEQUALITIES):
        raise reader.error("expected an inequality, such as 0 < x < 1, or an interval, such as x in [0, 1]", node)
    values = [reader.located([side], arithmetic.scalar, reader.expression(side)) for side in sides]
    for relation, (left, right) in zip(relations, pairwise(values), strict=True):
        link = INEQUALITIES[relation](left, right, evaluate=False)
        gap = link.gts - link.lts
        if (gap.is_number and (gap.is_extended_negative or (gap == 0 and relation in "<>"))) or gap.has(-oo):
            raise reader.error("this can never hold", node)
        if not (gap.is_number or gap.has(oo)):
            yield link.reversed if left.is_number else link


def read_support(reader: Reader, variable: Basic, nodes: Sequence[Tree], *, integer: bool) -> Domain:
    """The interval that the conditions leave for the variable."""
    support = Domain(integer=integer)
    for node in nodes:
        if integer and is_listing(node):
            support = _listed_integers(reader, operands(node)[-1])
            continue
        for link in read_inequalities(reader, node):
            for end, is_lower in _ends(reader, node, variable, link.gts - link.lts):
                support = _narrowed(support, end, is_lower=is_lower, is_closed=isinstance(link, Le | Ge))
    if (support.upper - support.lower).is_extended_negative or (support.lower == support.upper and not integer):
        raise reader.error("this support is empty", *nodes)
    return support


def _ends(reader: Reader, node: Tree, variable: Basic, positive: Expr) -> Iterator[tuple[Expr, bool]]:
    """The bounds that `positive > 0` puts on the variable, each with whether it is a lower one."""
    point = Dummy(real=True)
    positive = positive.xreplace({variable: point})
    for magnitude in (each for each in positive.atoms(Abs) if each.has(point)):
        if positive.coeff(magnitude).is_negative:
            for sign in (1, -1):
                yield from _ends(reader, node, point, positive.xreplace({magnitude: sign * magnitude.args[0]}))
            return
    slope = positive.diff(point)
    if not (slope.is_Rational and slope != 0):
        example = reader.source.quote(node)
        raise reader.error(f"a support bounds its own variable, as in 0 < x < theta, and '{example}' does not", node)
    yield -positive.xreplace({point: 0}) / slope, bool(slope > 0)


def _narrowed(support: Domain, end: Expr, *, is_lower: bool, is_closed: bool) -> Domain:
    if support.integer and end.is_number:
        inward, outward, step = (ceiling, floor, 1) if is_lower else (floor, ceiling, -1)
        end, is_closed = inward(end) if is_closed else outward(end) + step, True
    if is_lower:
        tighter = end if support.lower == -oo else Max(support.lower, end)
        return support if tighter == support.lower else replace(support, lower=tighter, lower_closed=is_closed)
    tighter = end if support.upper == oo else Min(support.upper, end)
    return support if tighter == support.upper else replace(support, upper=tighter, upper_closed=is_closed)


def is_listing(node: Tree) -> bool:
    """Whether it is x ∈ {…}."""
    listing = operands(node)[-1] if relations_of(node) == ["∈"] else node
    return listing is not node and kind(listing) == "group" and head(listing) in ("{", r"\{") and bool(items(listing))


def _listed_integers(reader: Reader, listing: Tree) -> Domain:
    """{0, 1}, {1, 2, …}, {r, r + 1, …} or {0, …, m}."""
    texts = [spelt(item) for item in items(listing)]
    gap = texts.index("...") if "..." in texts else len(texts)
    first = [reader.outcome(item) for item in items(listing)[:gap]]
    last = [reader.expression(item) for item in items(listing)[gap + 1 :]]
    are_whole = all(value.is_Integer or (isinstance(value, Expr) and not value.is_number) for value in first)
    if not first or not are_whole or any(b - a != 1 for a, b in pairwise(first)):
        raise reader.error("list consecutive integers, or give a table: pmf({0: p, 5: 1 - p})", listing)
    upper = first[-1] if gap == len(texts) else arithmetic.scalar(last[-1]) if last else oo
    return closed(first[0], upper, integer=True)
