"""Tokens to a tree, and the questions that every reader asks of a tree."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from derive import limits
from derive.language.source import Node, Source, tokens_of


class _Scanned(Lexer):
    """The tokens are already made, so Lark compiles no lexer."""

    def __init__(self, _configuration: object) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser() -> Lark:
    """Building the tables takes 30 ms, so Lark keeps them beside this module's bytecode, if it may write there."""
    grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
    tables = str(Path(cache_from_source(__file__)).with_suffix(".lark"))
    return Lark(grammar, start="list", parser="lalr", lexer=_Scanned, cache=tables)


def parse(source: Source, tokens: list[Token]) -> Tree:
    """The comma-separated list that the tokens spell."""
    try:
        tree = _parser().parse(tokens)
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise source.error(f"something is missing after '{source.quote(tokens[-1])}'", tokens[-1]) from None
        typed = source.quote(error.token)
        message = f"something is missing before '{typed}'" if "NAME" in error.expected else f"unexpected '{typed}'"
        raise source.error(message, error.token) from None
    require_shallow(tree)
    return tree


def require_shallow(tree: Tree) -> None:
    """Powers, signs and accents nest without brackets. A bracket alone takes a few levels of the tree."""
    level, depth = [tree], 0
    while level := [child for node in level for child in node.children if isinstance(child, Tree)]:
        depth += 1
        limits.require_within(depth / 3, limits.NESTING, "levels of nesting")


def kind(node: Node) -> str:
    return str(node.data) if isinstance(node, Tree) else node.type


def operands(node: Node) -> list[Tree]:
    """The children that are not signs or brackets."""
    return [child for child in _children(node) if isinstance(child, Tree)]


def signs(node: Node) -> list[Token]:
    return [child for child in _children(node) if isinstance(child, Token)]


def _children(node: Node) -> list[Node]:
    return node.children if isinstance(node, Tree) else []


def head(node: Node) -> str:
    """The first sign: a name's spelling, a group's bracket, a call's function, an accent."""
    return str(signs(node)[0])


def items(group: Node) -> list[Tree]:
    """What a bracket holds, between its separators."""
    return [item for inner in operands(group) for item in operands(inner)]


def separators(group: Node) -> list[str]:
    return [str(sign) for inner in operands(group) for sign in signs(inner)]


def unwrapped(node: Tree, brackets: str = "({[") -> Tree:
    """The node inside any brackets that only group it."""
    while kind(node) == "group" and head(node) in brackets and len(items(node)) == 1:
        node = items(node)[0]
    return node


def name_of(node: Node) -> str | None:
    """The spelling of a lone name."""
    inner = unwrapped(node, "{") if isinstance(node, Tree) else node
    return head(inner) if kind(inner) == "name" else None


def spelt(*nodes: Node) -> str:
    """The tokens run together without LaTeX's braces: `\\mu_{0}` is "mu_0"."""
    return "".join(leaf for leaf in tokens_of(*nodes) if leaf not in ("{", "}"))


def factors_of(node: Tree) -> list[Node]:
    """A term's factors with the signs between them, or else the node alone."""
    return list(node.children) if kind(node) == "term" else [node]


def starts_with_bracket(run: Sequence[Node], openers: str) -> bool:
    return bool(run) and kind(run[0]) == "group" and head(run[0]) in openers


def numerator(node: Tree) -> list[Tree]:
    """The factors of a product or fraction that multiply it, and none of any other node."""
    if kind(node) != "term":
        return operands(node)[:1] if kind(node) == "command" and head(node) == "frac" else []
    pairs = zip([None, *node.children], node.children, strict=False)
    return [factor for before, factor in pairs if before != "/" and isinstance(factor, Tree)]


def scripts(node: Node) -> tuple[Any, Tree | None, Tree | None]:
    """A node without its subscript and superscript, and those two."""
    upper = lower = None
    if isinstance(node, Tree) and kind(node) == "power":
        node, upper = subscript_first(*operands(node))
    if isinstance(node, Tree) and kind(node) == "subscript":
        node, lower = operands(node)
    return node, lower, upper


def subscript_first(base: Tree, exponent: Tree) -> tuple[Tree, Tree]:
    r"""In σ^2_0, C^n_k and \sum^n_{i=1} the subscript belongs to the base, though in p^x_i it belongs to x."""
    if kind(exponent) == "subscript":
        script, under, lower = exponent.children
        is_own_script = kind(script) == "number" or (kind(script) == "group" and head(script) == "{")
        if is_own_script or name_of(script) == "T" or kind(base) == "operator" or name_of(base) == "C":
            return Tree("subscript", [base, under, lower]), script
    return base, exponent


def is_operator(node: Node) -> bool:
    while isinstance(node, Tree) and kind(node) == "signed":
        node = operands(node)[0]
    return kind(scripts(node)[0]) == "operator"


def is_letter(node: Node) -> bool:
    """A name or number, with any scripts and accents."""
    while isinstance(node, Tree) and kind(node) in ("power", "subscript", "index", "postfix", "accent"):
        node = unwrapped(operands(node)[0], "{")
    return kind(node) in ("name", "number")


def unprimed(node: Node) -> tuple[Node, int]:
    primes = 0
    while isinstance(node, Tree) and kind(node) == "postfix" and head(node) == "'":
        node, primes = operands(node)[0], primes + 1
    return node, primes


def sides_of_bar(group: Node) -> tuple[list[Tree], list[Tree]]:
    cut = next((i + 1 for i, sign in enumerate(separators(group)) if sign in ("given", ";", ":")), len(items(group)))
    return items(group)[:cut], items(group)[cut:]


def application(factors: Sequence[Node]) -> tuple[str, Tree] | None:
    """The name and the bracket of f(…), h_θ(…) or RSS(…)."""
    if len(factors) == 1 and isinstance(factors[0], Tree) and kind(factors[0]) == "call":
        return head(factors[0]), operands(factors[0])[0]
    if len(factors) == 2 and isinstance(factors[1], Tree) and starts_with_bracket(factors[1:], "(["):
        name = name_of(scripts(unprimed(factors[0])[0])[0])
        return (name, factors[1]) if name else None
    return None


def table_rows(node: Tree) -> list[tuple[list[Tree], list[str]]]:
    """The cells of each row of a LaTeX environment, and the separators between them."""
    rows: list[tuple[list[Tree], list[str]]] = []
    for separator, cell in zip(["\\\\", *separators(node)], items(node), strict=False):
        if separator == "\\\\":
            rows.append(([], []))
        rows[-1][0].append(cell)
        rows[-1][1].append(separator)
    return rows


def relations_of(node: Node) -> list[str]:
    """The signs of a relation that has a left side, and none of any other node."""
    is_whole = kind(node) == "relation" and len(operands(node)) > len(signs(node))
    return [str(sign) for sign in signs(node)] if is_whole else []
