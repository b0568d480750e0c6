"""The user's text, and errors that underline a part of it."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lark import Token, Tree

from derive import limits
from derive.errors import DeriveError, ModelError

Node = Tree | Token
_CONTEXT = 50  # characters shown on each side of the underline


def tokens_of(*nodes: Node) -> list[Token]:
    """The leaves, in reading order."""
    return [leaf for node in nodes for leaf in (tokens_of(*node.children) if isinstance(node, Tree) else [node])]


def suggestion(word: str, choices: Iterable[str]) -> str:
    """ "; did you mean …?" if a choice is near the word, or else nothing."""
    from difflib import get_close_matches

    like_case_last = sorted(choices, key=lambda choice: choice.islower() == word.islower())  # \lambda, or \Lambda
    spellings = {choice.casefold(): choice for choice in like_case_last}
    near = get_close_matches(word.casefold(), spellings, n=1, cutoff=0.7)
    return f"; did you mean '{spellings[near[0]]}'?" if near else ""


Use = Literal["parameter", "size", "column", "indexed", "function"]


class UnknownName(ModelError):
    """A name that the model lacks, with the `use` that its place in the formula shows, if any."""

    name: str
    use: Use | None

    @classmethod
    def of(cls, name: str, message: str, use: Use | None = None) -> "UnknownName":
        error = cls(message)
        error.name, error.use = name, use
        return error


@dataclass(frozen=True)
class Source:
    text: str

    def quote(self, *nodes: Node) -> str:
        """The text from the first node to the last, as it was typed."""
        start, end = span_of(nodes)
        return self.text[start:end]

    def error(self, message: str, *nodes: Node, kind: type[DeriveError] = ModelError) -> DeriveError:
        start, end = span_of(nodes)
        line_start = self.text.rfind("\n", 0, start) + 1
        before = self.text[line_start:start][-_CONTEXT:]
        rest = self.text[start:].partition("\n")[0]
        marked, after = rest[: min(end - start, 2 * _CONTEXT)], rest[min(end - start, 2 * _CONTEXT) :][:_CONTEXT]
        shown = "".join(character if character.isprintable() else " " for character in before + marked + after)
        underline = " " * _width(before) + "^" * max(_width(marked), 1)
        number = self.text.count("\n", 0, start) + 1
        error = kind(f"line {number}: {message}\n    {shown.rstrip()}\n    {underline}")
        error.span = start, end
        return error


def source_of(text: object, what: str) -> Source:
    if not isinstance(text, str):
        raise ModelError(f"a {what} is given as text, not as {type(text).__name__}")
    limits.require_within(len(text), limits.CHARACTERS, f"characters in a {what}")
    return Source(text)


def span_of(nodes: Iterable[Node]) -> tuple[int, int]:
    leaves = [leaf for node in nodes for leaf in _in_place(node)]
    return min(leaf.start_pos or 0 for leaf in leaves), max(leaf.end_pos or 0 for leaf in leaves)


def _in_place(node: Node) -> list[Token]:
    """Brackets may hold what was typed elsewhere, as a definition is."""
    if isinstance(node, Token):
        return [node]
    children = (node.children[0], node.children[-1]) if node.data == "group" else node.children
    return [leaf for child in children for leaf in _in_place(child)]


def _width(text: str) -> int:
    """Terminal columns: none for a combining accent and two for a Korean syllable."""
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
