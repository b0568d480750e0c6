"""A book's subscripts, rewritten as indices: x₁ᵢ is a column, yₜ a series, and yᵢⱼ a column with labels."""

import re
from collections.abc import Iterator

from lark import Tree

from derive.language.source import Source
from derive.language.syntax import head, kind, name_of, operands, relations_of, spelt, subscript_first, unwrapped
from derive.language.trees import group_node, index_node, name_node

_NUMBERED = re.compile(r"(\d+)([ijk])|([ijk])(\d+)")
_SEVERAL = re.compile(r"(?!.*(.).*\1)[ijkt]{2,3}")
_ENTRY = re.compile(r"(?:(\w+)_i|([ijk]))([jk])")
_ROW_LETTERS = ("t", "n")  # an index only where it is no tag, as in the y_t and y_c of two treatments
_COVARIATES = ("x", "t", "z")  # in a + b xᵢ with rows yᵢⱼ, xᵢ is data and no effect


def with_indices(source: Source, nodes: list[Tree]) -> list[Tree]:
    """A model's statements, with every subscript that is an index written as one."""
    subjects = [operands(node)[0] for node in nodes if relations_of(node)[:1] in (["~"], ["="])]
    scripts = [found[1] for subject in subjects if (found := _subscripted(subject))]
    labels = max(filter(_SEVERAL.fullmatch, scripts), key=len, default="")
    everywhere = [found for node in nodes for found in _all_subscripted(node)]
    is_matrix = any("_i" in script for _, script in everywhere)  # as θ with the subscripts yᵢ and j shows
    rows = [letter for letter in _ROW_LETTERS if letter in scripts and _is_row_letter(letter, everywhere)]
    if len(scripts) == 1 and scripts[0] in _ROW_LETTERS and [each[1] for each in everywhere].count(scripts[0]) == 1:
        rows = scripts  # the only sample, xₙ, needs no tag
    rewriter = _Rewriter(source, labels, rows, is_matrix)
    return [rewriter.statement(node) for node in nodes]


def _subscripted(node: Tree) -> tuple[str, str] | None:
    """The letter and the subscript of a name, however the two were typed."""
    if kind(node) == "name":
        base, _, script = head(node).rpartition("_")
        return (base, script) if base else None
    if kind(node) == "subscript" and (letter := name_of(operands(node)[0])):
        return letter, spelt(operands(node)[1]).replace(",", "")
    return None


def _all_subscripted(node: Tree) -> Iterator[tuple[str, str]]:
    return filter(None, map(_subscripted, node.iter_subtrees()))


def _is_row_letter(letter: str, found: list[tuple[str, str]]) -> bool:
    """Whether several names have it, or one has it less a lag, and none of them has another subscript."""
    own = {(base, script) for base, script in found if script.partition("-")[0] == letter}
    return len(own) > 1 and not any(base in dict(own) for base, _ in set(found) - own)


class _Rewriter:
    """`labels` are the letters of a double subscript, and `rows` are other letters that count rows."""

    def __init__(self, source: Source, labels: str, rows: list[str], is_matrix: bool) -> None:
        self.source, self.labels, self.rows, self.is_matrix = source, labels, rows, is_matrix

    def statement(self, node: Tree) -> Tree:
        on_the_left = _all_subscripted(operands(node)[0]) if relations_of(node) else ()
        return self._rewritten(node, is_of_rows=any(script == self.labels for _, script in on_the_left))

    def _rewritten(self, node: Tree, is_of_rows: bool) -> Tree:
        if (found := _subscripted(node)) and (indexed := self._indexed(node, *found, is_of_rows)):
            return indexed
        children = node.children
        if kind(node) == "power":
            base, exponent = subscript_first(*operands(node))
            children = [base, children[1], exponent]
        return Tree(node.data, [self._rewritten(e, is_of_rows) if isinstance(e, Tree) else e for e in children])

    def _indexed(self, node: Tree, base: str, script: str, is_of_rows: bool) -> Tree | None:
        row = name_node("i", node)
        if numbered := _NUMBERED.fullmatch(script):
            number, letter = sorted(filter(None, numbered.groups()))
            return index_node(f"{base}_{number}", name_node(letter, node), node)
        if script.partition("-")[0] in self.rows:
            lagged = unwrapped(operands(node)[1], "{") if "-" in script else name_node(script, node)
            return index_node(base, lagged, node)
        if self.is_matrix and self.labels:
            return self._entry(node, base, script)
        if not self.labels or not set(script) <= set(self.labels):
            return None
        if script == self.labels or (is_of_rows and base in _COVARIATES):
            return index_node(base, row, node)
        if len(script) > 1:
            message = f"an entry goes by one label; give the pairs a column of labels, as in {base}[cell[i]]"
            raise self.source.error(message, node)
        if is_of_rows:
            return index_node(base, index_node(script, row, node), node)
        return index_node(base, name_node("k" if "k" not in self.labels else "l", node), node)

    def _entry(self, node: Tree, base: str, script: str) -> Tree | None:
        """xᵢⱼ as x[i, j], and θ with the subscripts yᵢ and j as θ[y[i], j]."""
        if (found := _ENTRY.fullmatch(script)) is None:
            return None
        label, row, entry = found.groups()
        first = index_node(label, name_node("i", node), node) if label else name_node(row, node)
        indices = group_node("[", [first, name_node(entry, node)], node)
        return Tree("index", [*index_node(base, first, node).children[:2], indices])
