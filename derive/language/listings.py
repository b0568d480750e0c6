"""What commas join into one statement: x = 0, 1, …, and a, b > 0."""

from lark import Tree

from derive.language.names import mention
from derive.language.source import Source
from derive.language.syntax import kind, operands, relations_of, spelt
from derive.language.trees import group_node, infix_node


def joined_listings(nodes: list[Tree]) -> list[Tree]:
    """With each x = 0, 1, …, n as x ∈ {0, 1, …, n}."""
    joined, rest = [], list(nodes)
    while rest:
        node, listed = rest.pop(0), list[Tree]()
        while relations_of(node) == ["="] and rest and _continues(listed, rest[0]):
            listed.append(rest.pop(0))
        variable, first = operands(node) if listed else (node, node)
        joined.append(infix_node(variable, "∈", group_node("{", [first, *listed], node)) if listed else node)
    return joined


def _continues(listed: list[Tree], node: Tree) -> bool:
    """One item may follow the dots."""
    has_ended = "..." in map(spelt, listed[:-1])
    return kind(node) != "relation" and not has_ended


def spread_over_names(source: Source, nodes: list[Tree]) -> list[Tree]:
    """ "a, b > 0" and "a, b ~ Flat()" speak of each name."""
    spread, names = [], list[Tree]()
    for previous, node in zip([None, *nodes], nodes, strict=False):
        if previous is not None and _is_split_range(previous, node):
            raise source.error("this is ambiguous: give each name its own inequality, separated by ';'", previous, node)
        if kind(node) != "relation":
            names.append(node)
            continue
        is_shared = len(node.children) == 3
        spread += [*(Tree("relation", [name, *node.children[1:]]) if is_shared else name for name in names), node]
        names = []
    return [*spread, *names]


def _is_split_range(first: Tree, second: Tree) -> bool:
    """0 < a, b < 1 may bound both names on both sides, or each on one."""
    if not all(relations_of(node) in (["<"], ["≤"]) for node in (first, second)):
        return False
    inner = operands(first)[-1], operands(second)[0]
    return all(mention(node) for node in inner) and spelt(inner[0]) != spelt(inner[1])
