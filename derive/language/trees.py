"""Trees for what a model's text implies but does not spell. Their new tokens stand where the given nodes do."""

from collections.abc import Callable, Sequence

from lark import Token, Tree

from derive.language.names import Mention, mention
from derive.language.source import Node, span_of
from derive.language.spelling import CLOSERS
from derive.language.syntax import kind, operands, subscript_first
from derive.language.words import INDICES


def leaf(terminal: str, value: str, *at: Node) -> Token:
    start, end = span_of(at)
    return Token(terminal, value, start_pos=start, end_pos=end)


def name_node(name: str, at: Node) -> Tree:
    return Tree("name", [leaf("NAME", name, at)])


def number_node(number: int, at: Node) -> Tree:
    return Tree("number", [leaf("NUMBER", str(number), at)])


def group_node(opener: str, inside: Sequence[Tree], at: Node, separators: str = ",") -> Tree:
    """The `separators` take turns."""
    listed: list[Node] = [inside[0]]
    for place, item in enumerate(inside[1:]):
        listed += [leaf("SEPARATOR", separators[place % len(separators)], at), item]
    return Tree("group", [leaf("OPEN", opener, at), Tree("list", listed), leaf("CLOSE", CLOSERS[opener], at)])


def call_node(function: str, arguments: Sequence[Tree], at: Node) -> Tree:
    return Tree("call", [leaf("CALL", function, at), group_node("(", arguments, at)])


def index_node(name: str, index: Tree, at: Node) -> Tree:
    return Tree("index", [name_node(name, at), leaf("INDEX", "", at), group_node("[", [index], at)])


def infix_node(left: Tree, sign: str, right: Tree) -> Tree:
    """A sum, product, power or relation. Only a relation takes its sides as they are, with no braces."""
    rules = {"+": ("sum", "SIGN"), "-": ("sum", "SIGN"), "^": ("power", "POWER")}
    rule, terminal = ("term", "TIMES") if sign in "*/@" else rules.get(sign, ("relation", "RELATION"))
    sides = [side if rule == "relation" else group_node("{", [side], side) for side in (left, right)]
    return Tree(rule, [sides[0], leaf(terminal, sign, right), sides[1]])


def term_node(factors: Sequence[Node], at: Node) -> Tree:
    """What is left of a term once a factor is taken out, with any sign of multiplication that it leaves dangling."""
    kept = [
        each
        for each, following in zip(factors, [*factors[1:], None], strict=False)
        if isinstance(each, Tree) or isinstance(following, Tree)
    ]
    if not kept or kept[0] == "/":
        kept.insert(0, number_node(1, at))
    kept = kept if isinstance(kept[0], Tree) else kept[1:]
    return kept[0] if len(kept) == 1 and isinstance(kept[0], Tree) else Tree("term", kept)


def with_mentions(node: Tree, change: Callable[[Mention], Tree | None], indices: tuple[str, ...] = INDICES) -> Tree:
    """With each name replaced by what `change` gives for it, if anything."""
    if kind(node) != "group" and (found := mention(node, indices)):
        return change(found) or node
    children = node.children
    if kind(node) == "power":
        base, exponent = subscript_first(*operands(node))
        children = [base, children[1], exponent]
    changed = [with_mentions(each, change, indices) if isinstance(each, Tree) else each for each in children]
    return Tree(node.data, changed)


def renamed(node: Tree, old: str, new: str) -> Tree:
    def change(found: Mention) -> Tree | None:
        if found.name != old:
            return None
        return name_node(new, found.node) if found.index is None else index_node(new, found.index, found.node)

    return with_mentions(node, change)
