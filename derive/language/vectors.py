"""A book's vectors: (p₁, …, pₖ) is the name p, and the regression y ~ N(Xβ, σ²I) is restated for one row."""

from collections.abc import Collection
from dataclasses import replace

from lark import Tree

from derive import families
from derive.language.calls import Call, is_identity
from derive.language.names import mention, mentions
from derive.language.source import Node
from derive.language.syntax import items, kind, name_of, spelt
from derive.language.trees import index_node, leaf, name_node, number_node, with_mentions

Pair = tuple[Tree, Call]

_OF_ENTRIES = {vectors: entries for entries, vectors in families.OF_VECTORS.items()}


def with_named_vectors(call: Call, model: list[Tree]) -> Call:
    """(α₁, …, αₖ) is α. So is (p₁, p₂, p₃) p, where they must sum to 1 and the model says no more of any of them."""
    names = [found.name for node in model for found in mentions(node, ())]
    vectors: dict[int, Tree] = {}
    for parameter, node in call.slots():
        if parameter.rank == 1 and (stem := _stem(node)):
            entries = [spelt(each) for each in items(node)]
            if "..." in entries or (parameter.simplex and all(names.count(each) == 1 for each in entries)):
                vectors[id(node)] = name_node(stem, node)
    return call.with_expressions(lambda node: vectors.get(id(node), node))


def _stem(node: Tree) -> str | None:
    """The p of a list that runs from p₁."""
    entries = [each for each in items(node) if spelt(each) != "..."] if kind(node) == "group" else []
    if len(entries) < 2 or not all(mention(each, ()) for each in entries):
        return None
    stem, *others = {spelt(each).rpartition("_")[0] for each in entries}
    return stem if not others and spelt(entries[0]) == f"{stem}_1" else None


def in_rows(subject: Tree, call: Call, pairs: list[Pair]) -> Pair:
    """X before a name is a design matrix. Where the errors' covariance is a multiple of I, so is Z, A or H."""
    name, described = name_of(subject), {found.name for each, _ in pairs if (found := mention(each))}
    is_spherical = call.family in _OF_ENTRIES and any(
        is_identity(part) for node in call.expressions() for part in node.iter_subtrees()
    )
    designs = set("XZAH" if is_spherical else "X") - described
    rows = call.with_expressions(lambda node: _with_rows(node, designs))
    if name is None or rows == call or (call.family and call.family.rank and not is_spherical):
        return subject, _with_identity(call, "I") if is_spherical else call
    if is_spherical and call.family:
        arguments = {"var" if key == "cov" else key: node for key, node in _with_identity(rows, "1").arguments.items()}
        rows = replace(rows, family=_OF_ENTRIES[call.family], arguments=arguments, positional=())
    return index_node(name, name_node("i", subject), subject), rows


def _with_identity(call: Call, spelling: str) -> Call:
    def respelt(node: Tree) -> Tree:
        return number_node(1, node) if spelling == "1" else name_node(spelling, node)

    return call.with_expressions(
        lambda node: with_mentions(node, lambda found: respelt(found.node) if is_identity(found.node) else None, ())
    )


def _with_rows(node: Tree, designs: Collection[str]) -> Tree:
    """Xβ as Xᵢ @ β, however the product is typed."""
    name = name_of(node) or ""
    if kind(node) == "name" and name[:1] in designs and name[1:] in ("b", "w", "beta", "theta"):
        return Tree("term", _product(name[0], name_node(name[1:], node), node))
    if kind(node) != "group" and mention(node):
        return node
    children: list[Node] = [_with_rows(each, designs) if isinstance(each, Tree) else each for each in node.children]
    for place, child in enumerate(children if kind(node) == "term" else ()):
        after = place + 1 + (children[place + 1 : place + 2] in (["@"], ["*"], ["·"]))
        vector = children[after] if after < len(children) else None
        if name_of(child) in designs and isinstance(vector, Tree) and mention(vector):
            children[place : after + 1] = _product(name_of(child) or "", vector, child)
            break
    return Tree(node.data, children)


def _product(design: str, vector: Tree, at: Node) -> list[Node]:
    return [index_node(design, name_node("i", at), at), leaf("TIMES", "@", at), vector]
