"""A density as a book prints it, rewritten as a statement: f(x | θ) = …, P(X = x) = … and p(μ, σ²) ∝ …."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lark import Tree

from derive import families
from derive.language.listings import joined_listings
from derive.language.names import mention, mentions
from derive.language.source import Source
from derive.language.supports import is_listing
from derive.language.syntax import (
    application,
    factors_of,
    head,
    items,
    kind,
    operands,
    relations_of,
    sides_of_bar,
    spelt,
    table_rows,
    unwrapped,
)
from derive.language.trees import call_node, group_node, index_node, infix_node, name_node, renamed
from derive.language.words import INDICES

_FORMS = {
    **dict.fromkeys(("f", "p", "g", "pi", "pdf", "prior"), "density"),
    **dict.fromkeys(("P", "Pr", "pmf"), "pmf"),
    "F": "cdf",
    "S": "survival",
}


@dataclass
class _Printed:
    """The `points` stand before any bar, and the `given` after it. The X of X ~ f(x | θ) = … is a `subject`."""

    node: Tree
    form: str
    points: list[Tree]
    given: list[Tree]
    formula: Tree
    subject: Tree | None = None
    conditions: list[Tree] = field(default_factory=list)

    @property
    def event(self) -> list[Tree] | None:
        """The two sides of the X = x in P(X = x)."""
        return operands(self.points[0]) if relations_of(self.points[0]) == ["="] else None

    @property
    def is_of_one_outcome(self) -> bool:
        return self.event is not None and mention(self.event[1]) is None

    def takes(self, condition: Tree) -> bool:
        """Whether the relation is part of the support."""
        point = mention(self.event[1] if self.event else self.points[0])
        is_range = relations_of(condition) and not {"~", "=", "∝"} & set(relations_of(condition))
        return bool(is_range and point and not self.points[1:] and point.name in _names(condition))


def as_statements(source: Source, nodes: list[Tree]) -> list[Tree]:
    """With each printed density, and the conditions on its variable that follow it, as `subject ~ law`."""
    found: list[Tree | _Printed] = []
    last = None
    for node in nodes:
        if printed := _printed(node):
            found.append(last := printed)
        elif last and last.takes(node):
            last.conditions.append(node)
        else:
            found.append(node)
            last = None if "~" in relations_of(node) else last
    return [statement for each in found for statement in _statements(source, each, found)]


def listed_parameters(nodes: list[Tree]) -> list[str]:
    """The μ and σ of f(x; μ, σ) = …, in that order."""
    given = (each for printed in filter(None, map(_printed, nodes)) for each in printed.given)
    return [found.name for each in given for found in mentions(each, INDICES)]


def _printed(node: Tree) -> _Printed | None:
    if relations_of(node) not in (["="], ["∝"], ["~", "="]):
        return None
    *subject, left, formula = operands(node)
    applied = (head(operands(left)[0]), operands(left)[1]) if _is_indexed_name(left) else application(factors_of(left))
    if applied is None or not items(applied[1]) or (letter := applied[0].partition("_")[0]) not in _FORMS:
        return None
    points, given = sides_of_bar(applied[1])
    form = "pmf" if relations_of(points[0]) else _FORMS[letter]
    return _Printed(node, form, points, given, formula, subject[0] if subject else None)


def _is_indexed_name(node: Tree) -> bool:
    """P[X = x], but not p[i]."""
    return kind(node) == "index" and any(map(relations_of, items(operands(node)[1])))


def _names(node: Tree) -> set[str]:
    return {each.name for each in mentions(node, INDICES)}


def _statements(source: Source, printed: Tree | _Printed, everything: list[Tree | _Printed]) -> Iterator[Tree]:
    if isinstance(printed, Tree):
        yield printed
    elif printed.is_of_one_outcome:
        variable = spelt(operands(printed.points[0])[0])
        outcomes = [each for each in everything if isinstance(each, _Printed) and each.is_of_one_outcome]
        own = [each for each in outcomes if spelt(operands(each.points[0])[0]) == variable]
        if own[0] is printed:
            yield _of_outcomes(own)
    elif printed.points[1:]:
        yield from _joint(printed)
    else:
        yield from _of_one_variable(source, printed)


def _of_outcomes(listed: list[_Printed]) -> Tree:
    """P(X = 0) = …, P(X = 1) = … is a table, and P(Y = 1) = … alone is the probability of an event."""
    first, (variable, outcome) = listed[0], operands(listed[0].points[0])
    if len(listed) == 1 and spelt(outcome) == "1":
        return infix_node(variable, "~", call_node(families.OF_AN_EVENT.name, [first.formula], first.node))
    cells = [cell for each in listed for cell in (operands(each.points[0])[1], each.formula)]
    return infix_node(variable, "~", call_node("pmf", [group_node("{", cells, first.node, ":,")], first.node))


def _joint(printed: _Printed) -> Iterator[Tree]:
    """The priors multiply, so the last parameter that the formula holds takes all of it, and the others are flat."""
    held = [point for point in printed.points if _names(point) & _names(printed.formula)]
    for point in printed.points:
        is_holder = bool(held) and point is held[-1]
        law = call_node("density", [printed.formula], printed.node) if is_holder else name_node("Flat", printed.node)
        yield infix_node(point, "~", law)


def _of_one_variable(source: Source, printed: _Printed) -> Iterator[Tree]:
    formula, cases = _nonzero_case(source, printed.formula)
    conditions = [link for each in (*cases, *printed.conditions) for link in _links(each)]
    yield from (each for each in conditions if not printed.takes(each))
    support = [*filter(printed.takes, conditions)]
    is_listed = printed.form == "density" and any(map(is_listing, support))
    law = call_node("pmf" if is_listed else printed.form, [formula, *support], printed.node)
    if not support and not _names(formula) and relations_of(printed.node) == ["∝"]:
        law = name_node("Flat", printed.node)
    point = printed.event[1] if printed.event else printed.points[0]
    subject = printed.subject or (_observed(printed.event[0], point, formula) if printed.event else point)
    old, new = mention(point), mention(subject)
    yield infix_node(subject, "~", renamed(law, old.name, new.name) if old and new else law)


def _links(condition: Tree) -> list[Tree]:
    """0 < θ ≤ x bounds the parameter as well as the variable."""
    sides = operands(condition)
    links = [infix_node(sides[place], sign, sides[place + 1]) for place, sign in enumerate(relations_of(condition))]
    return links if links[1:] else [condition]


def _observed(variable: Tree, point: Tree, formula: Tree) -> Tree:
    """The observations of X are the xᵢ, also in P(X = k)."""
    found = mention(variable)
    if found is None or found.name.lower() in _names(formula) - _names(point):
        return point
    name = found.name.lower()
    return name_node(name, variable) if found.index is None else index_node(name, found.index, variable)


def _nonzero_case(source: Source, formula: Tree) -> tuple[Tree, list[Tree]]:
    """The formula and its conditions, where a brace sets it beside "0 otherwise"."""
    cases = unwrapped(formula, "{")
    if kind(cases) != "group" or head(cases) != "cases":
        return formula, []
    rows = [cells for cells, _ in table_rows(cases) if spelt(cells[0]) != "0"]
    if len(rows) != 1:
        raise source.error("a density has one case besides 0; for a table, write P(X = 1) = …, P(X = 2) = …", cases)
    return rows[0][0], joined_listings(rows[0][1:])
