"""Words about names, wherever a book puts them: "known σ", "σ is known", or after a comma on a statement's line."""

from collections.abc import Iterator

from lark import Token

from derive.language.tokens import ENDS_OPERAND, token

DECLARATIONS = ("known", "estimate", "latent", "single")
_WORDS = {word: word for word in DECLARATIONS} | {"unknown": "estimate"}


def with_declarations_apart(line: list[Token]) -> Iterator[list[Token]]:
    """Each declaration as a line of its own, with its word first."""
    held: list[list[Token]] = []
    for clause in _clauses(line):
        if _is_leading(clause):
            yield from _joined(held)
            held = [[_word(clause[0]), *clause[1:]]]
        elif clause[1:] and clause[-1] in _WORDS and clause[-2].type in ENDS_OPERAND and "~" not in clause:
            declared = [[each for each in clause[:-1] if each not in ("is", "are")]]
            while held and _is_declared_too(held):
                declared.insert(0, held.pop())
            yield from _joined(held)
            yield from _joined([[_word(clause[-1]), *declared[0]], *declared[1:]])
            held = []
        else:
            held.append(clause)
    yield from _joined(held)


def _is_leading(clause: list[Token]) -> bool:
    return len(clause) > 1 and clause[0] in _WORDS and clause[1].type not in ("RELATION", "INDEX")


def _is_declared_too(before: list[list[Token]]) -> bool:
    """The a of "a, b known" is, but not the end of a list such as x = 0, 1, …, m."""
    last, ends_list = before[-1], any("..." in clause for clause in before[-2:])
    is_name = any(each.type == "NAME" for each in last) and not any(each.type == "RELATION" for each in last)
    return is_name and not ends_list and not _is_leading(last)


def _word(typed: Token) -> Token:
    return token("NAME", _WORDS[typed], typed)


def _clauses(line: list[Token]) -> list[list[Token]]:
    """What stands between the commas that no bracket holds."""
    clauses: list[list[Token]] = [[]]
    depth = 0
    for current in line:
        depth += {"OPEN": 1, "CLOSE": -1}.get(current.type, 0)
        if current.type == "SEPARATOR" and current == "," and not depth and clauses[-1] and current is not line[-1]:
            clauses.append([])
        else:
            clauses[-1].append(current)
    return clauses


def _joined(clauses: list[list[Token]]) -> Iterator[list[Token]]:
    if clauses:
        yield [each for clause in clauses for each in (token("SEPARATOR", ",", clause[0]), *clause)][1:]
