"""A model's text, cut into the tokens of each statement."""

import re
from collections.abc import Iterator

from lark import Token

from derive import families
from derive.language.declarations import with_declarations_apart
from derive.language.source import Source
from derive.language.spelling import GREEK_NAMES
from derive.language.tokens import ENDS_OPERAND, scan, token
from derive.language.trees import leaf
from derive.language.words import classify, split_model_words

_CONTINUES_LINE = ("SIGN", "TIMES", "RELATION")
_JOINING_WORDS = ("for", "if", "when", "where", "with", "and")
_JOINING_GAP = re.compile(r"\\q?quad|\\text\{\s*(?:if|for)")  # which the scanner passes over as space


def model_lines(source: Source) -> list[list[Token]]:
    """The tokens of each statement."""
    tokens = list(_with_commas(source, split_model_words(_with_whole_names(scan(source)))))
    following = [*tokens[1:], None]
    variables = {
        str(word)
        for word, after in zip(tokens, following, strict=False)
        if word.type in ("WORD", "NAME") and after != "(" and not _is_applied(word, after)
    }
    tokens = [token("RELATION", "∈", each) if each.type == "WORD" and each == "in" else each for each in tokens]
    lines = [classify(source, _with_sum_sign(line), variables) for line in _cut(source, tokens)]
    return [part for line in lines for part in with_declarations_apart(line)]


def _with_whole_names(tokens: list[Token]) -> list[Token]:
    """The hyphen of Inv-Gamma is no minus sign."""
    joined: list[Token] = []
    for current in tokens:
        joined.append(current)
        for parts in (joined[-5:], joined[-3:]):
            is_law = "~" in joined[-len(parts) - 2 : -len(parts)]
            if is_law and set(parts[1::2]) == {"-"} and families.find(name := "".join(parts[::2])):
                joined[-len(parts) :] = [leaf("WORD", name, *parts)]
    return joined


def _with_commas(source: Source, tokens: list[Token]) -> Iterator[Token]:
    """A word such as "for", or a wide space, parts a formula from its conditions as a comma does."""
    last = None
    for current, following in zip(tokens, [*tokens[1:], None], strict=False):
        is_between = last is not None and (last.type in ENDS_OPERAND or last.type in ("SEPARATOR", "NEWLINE"))
        is_word = current in _JOINING_WORDS and is_between and following is not None and following.type != "RELATION"
        if last is not None and last.type in ENDS_OPERAND and current.type not in ("RELATION", "CLOSE", "NEWLINE"):
            has_gap = current.type != "SEPARATOR" and _JOINING_GAP.search(
                source.text, last.end_pos or 0, current.start_pos or 0
            )
            if is_word or has_gap:
                yield (last := token("SEPARATOR", ",", current))
        if not is_word:
            yield (last := current)


def _with_sum_sign(line: list[Token]) -> list[Token]:
    """The Σ of Σ bⱼ = 0 is the sum."""
    is_sum = line[0] == "Sigma" and line[-2:] == ["=", "0"]
    return [token("OPERATOR", "∑", line[0]), *line[1:]] if is_sum else line


def _is_applied(word: Token, after: Token | None) -> bool:
    """Whether a word such as log stands before its argument, and so is no variable."""
    return word not in GREEK_NAMES and after is not None and after.type in ("WORD", "NAME", "NUMBER")


def _cut(source: Source, tokens: list[Token]) -> Iterator[list[Token]]:
    line: list[Token] = []
    depth = 0
    for current in tokens:
        depth += {"OPEN": 1, "CLOSE": -1}.get(current.type, 0)
        unfinished = depth > 0 or (bool(line) and line[-1].type in _CONTINUES_LINE)
        if (current.type == "NEWLINE" and not unfinished) or (
            current.type == "SEPARATOR" and current == ";" and not depth
        ):
            yield from [line] if line else []
            line = []
        elif current.type == "STOP":
            if current is not tokens[-1]:
                raise source.error("unexpected '.'; a name has letters, digits and underscores only", current)
        elif current.type != "NEWLINE":
            line.append(current)
    yield from [line] if line else []
