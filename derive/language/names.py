"""What each name in a model's text is: a column or not, and a number, vector or matrix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lark import Tree
from sympy import And, Basic, E, Expr, Identity, MatrixSymbol, Piecewise, oo, pi

from derive.expressions import Column, Entry, VectorColumn, symbol, varies
from derive.expressions.labels import Member
from derive.language.arithmetic import Undefined
from derive.language.reader import Reader
from derive.language.source import Node, Source
from derive.language.supports import read_inequalities
from derive.language.syntax import items, kind, name_of, operands, signs, spelt, subscript_first, unwrapped
from derive.language.words import INDICES

CONSTANTS = {"pi": pi, "e": E, "π": pi, "ℯ": E, "inf": oo, "oo": oo, "infinity": oo}
BRACKETS = "({[\\{"

Axis = tuple[str, str]
"""A kind and a name: the "entries" of an array, the "labels" of a column, or the "stack" of each label's array."""


@dataclass(frozen=True)
class Mention:
    """One occurrence of a name, with its index if it has one."""

    name: str
    node: Tree
    index: Tree | None = None
    entry: str | None = None  # the j of x[i, j]

    @property
    def letter(self) -> str | None:
        return None if self.index is None else name_of(self.index)


def mention(node: Tree, indices: tuple[str, ...] = INDICES) -> Mention | None:
    """The name that a node is. A subscript is part of the name, as in mu_0, unless it is or holds an index."""
    node = unwrapped(node, "{")
    if name := name_of(node):
        return Mention(name, node)
    if kind(node) not in ("subscript", "index"):
        return None
    base, script = operands(node)
    named, script = mention(base, ()), unwrapped(script, "{[")
    if named is None or named.index is not None or kind(script) == "relation":
        return None
    if kind(node) == "index" and kind(script) == "group" and len(items(script)) == 2 and name_of(items(script)[1]):
        return Mention(named.name, node, items(script)[0], name_of(items(script)[1]))
    if kind(node) == "index" or name_of(script) in indices or kind(script) in ("subscript", "index"):
        return Mention(named.name, node, script)
    return Mention(f"{named.name}_{spelt(script)}", node) if re.fullmatch(r"\w+", spelt(script)) else None


def mentions(node: Tree, indices: tuple[str, ...]) -> Iterator[Mention]:
    """Every name in an expression, in reading order. An index that is a lone letter is not one."""
    if found := mention(node, indices):
        yield found
        if found.index is not None and found.letter is None:
            yield from mentions(found.index, indices)
        return
    children = operands(node)
    if kind(node) == "power":
        base, exponent = subscript_first(*children)
        children = [base] if is_transpose(node) else [base, exponent]
    for child in children:
        yield from mentions(child, indices)


def _is_indicator(sign: Node, bracket: Node) -> bool:
    is_condition = isinstance(bracket, Tree) and kind(unwrapped(bracket, BRACKETS)) == "relation"
    return is_condition and spelt(sign) in ("1", "I", "indicator")


def is_transpose(node: Tree) -> bool:
    """In a model, only a LaTeX \\top or a prime transposes for certain, but a power T is meant to as well."""
    if kind(node) == "postfix":
        return node.children[-1] == "'"
    return kind(node) == "power" and spelt(subscript_first(*operands(node))[1]) == "T"


@dataclass
class Names:
    """The findings about a model's names. Whatever is in none of these is a plain number."""

    ordinary: set[str] = field(default_factory=set)  # which of pi, e and I are not the constants
    columns: set[str] = field(default_factory=set)
    ranks: dict[str, int] = field(default_factory=dict)
    by_label: set[str] = field(default_factory=set)  # a whole vector or matrix for each label
    sizes: dict[Axis, Expr] = field(default_factory=dict)

    def length(self, name: str) -> Expr:
        """The number of a name's entries. Any other name gets the first width in the model."""
        return self.sizes.get(("entries", name), next(iter(self.sizes.values()), symbol("d")))

    def is_constant(self, name: str) -> bool:
        return (name in CONSTANTS or name in ("I", "indicator")) and name not in self.ordinary

    def value(self, name: str, beside: str = "") -> Basic:
        """The identity matrix is as large as the array that it stands `beside`."""
        if self.is_constant(name):
            return Identity(self.length(beside)) if name == "I" else CONSTANTS[name]
        rank = self.ranks.get(name, 0)
        if rank == 0:
            return Column(name) if name in self.columns else symbol(name)
        size = self.length(name)
        return (VectorColumn if name in self.columns else MatrixSymbol)(name, size, size if rank == 2 else 1)


class ModelReader(Reader):
    """Reads the expressions of one statement about `subject`, in which `indices` are the letters that index.

    Of an array that each label has, a letter picks a label's in a statement `about_arrays`, and otherwise an entry.
    """

    def __init__(
        self,
        source: Source,
        names: Names,
        indices: tuple[str, ...] = ("i",),
        subject: str = "",
        about_arrays: bool = False,
    ) -> None:
        super().__init__(source)
        self.names = names
        self.indices = indices
        self.subject = subject
        self.about_arrays = about_arrays

    def has_name(self, name: str) -> bool:
        return name != "T"

    def read_name(self, node: Tree) -> Expr:
        found = mention(node, self.indices)
        if found is None and _is_indicator(*operands(node)[:2]):
            return self.read(operands(node)[1])
        if found is None:
            raise Undefined("only a name can take a subscript")
        if found.name in ("...", "indicator"):
            raise Undefined("this cannot be used in a model; give a support as the second argument of density(…)")
        if found.entry is None:
            return self._picked(found)
        if found.entry not in self.indices:
            raise Undefined("a second index is the subject's own, as in x[i, j] ~ Poisson(rate[g[i], j])")
        is_whole = found.letter is not None and found.name not in self.names.columns  # a prior on each label's entries
        return Entry(self.names.value(found.name) if is_whole else self._picked(found), symbol(found.entry))

    def take_factor(self, rest: list[Node]) -> Expr:
        """A condition in brackets counts 1 where it holds, with or without the sign of an indicator before it."""
        if rest[1:] and _is_indicator(*rest[:2]):
            del rest[0]
        return super().take_factor(rest)

    def read_relation(self, node: Tree) -> Expr:
        if {"=", "≠", "~"} & {*map(str, signs(node))}:
            return super().read_relation(node)
        holds = And(*read_inequalities(self, node))
        if not varies(holds) or holds.has(Column(self.subject)):
            raise Undefined(
                "an indicator is of a covariate, as in 1[t[i] <= k]; a support goes after a density's comma"
            )
        return Piecewise((1, holds), (0, True), evaluate=False)

    def _picked(self, found: Mention) -> Expr:
        value = self.names.value(found.name, beside=self.subject)
        if found.index is None or found.name in self.names.columns:
            if found.index is not None and found.letter not in self.indices:
                raise Undefined(f"'{found.name}' is a data column, so its index must be the statement's own")
            return value
        index = symbol(found.letter) if found.letter in self.indices else self.read(found.index)
        if not isinstance(value, MatrixSymbol) or not (isinstance(index, Column) or found.letter in self.indices):
            hint = "a column of labels, as in mu[g[i]]" if varies(index) else "the statement's own, as in x[i]"
            raise Undefined(f"an index must be {hint}; for a separate name, write {found.name}_1")
        is_member = found.name in self.names.by_label and (self.about_arrays or isinstance(index, Column))
        return (Member if is_member else Entry)(value, index)

    read_subscript = read_name
