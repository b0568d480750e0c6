"""Runs of letters, told apart into names and functions. A formula's are split against the names that the model has."""

import re
from collections.abc import Collection, Iterator
from functools import cache

from lark import Token

from derive.language.functions import ARITIES, BARE_FUNCTIONS
from derive.language.source import Source
from derive.language.spelling import GREEK_NAMES
from derive.language.tokens import token, unknown_command

INDICES = ("i", "j", "k")
ESTIMATE_TAGS = frozenset({"MLE", "MAP", "ML", "mle", "map", "ml"})
_ALWAYS_KNOWN = {*GREEK_NAMES, *BARE_FUNCTIONS, *INDICES, *"edlLIQT", "ell", "arg"}
_SUFFIXES = ("_hat", "hat", "_bar", "bar")


def split_model_words(tokens: list[Token]) -> list[Token]:
    """A word of a model is one name, but for an index at its end: x_i."""
    split = []
    for current in tokens:
        if current.type == "WORD" and current[-2:-1] == "_" and current[-1] in INDICES:
            split += _pieces(current, [current[:-2], "_", current[-1]])
        else:
            split.append(current)
    return split


def split_formula_words(
    tokens: list[Token], names: Collection[str], columns: Collection[str], notation: Collection[str]
) -> list[Token]:
    """Split "nxbar" into n, x and a bar. A word that is not made of known names splits only at its underscores."""
    row_names = {f"{column}i" for column in columns} - set(names)
    known = {*names, *row_names, *_ALWAYS_KNOWN, *ESTIMATE_TAGS, *_SUFFIXES, "_"}
    if "∫" in tokens:
        known |= set("tuvsz")
    split = []
    for current in tokens:
        if (
            current.type != "WORD"
            or current in names
            or current in ARITIES
            or (current in notation and current != "argmax")
        ):
            split.append(current)
        else:
            pieces = _fewest_pieces(current, known) or [part for part in re.split("(_)", current) if part]
            parts = (part for piece in pieces for part in ([piece[:-1], "_", "i"] if piece in row_names else [piece]))
            split += _pieces(current, list(parts))
    return split


def _fewest_pieces(word: str, known: set[str]) -> tuple[str, ...] | None:
    @cache
    def split_from(start: int) -> tuple[str, ...] | None:
        if start == len(word):
            return ()
        heads = [word[start:end] for end in range(len(word), start, -1) if word[start:end] in known]
        # Digits only follow an underscore or a function: "sigma2" is not σ·2.
        if word[:start].endswith(("_", "log", "ln")) and (digits := re.match("[0-9]+", word[start:])):
            heads.append(digits[0])
        if word[:start].endswith("_"):
            heads.append(word[start])
        options = [(head, *rest) for head in heads if (rest := split_from(start + len(head))) is not None]
        return min(options, key=len, default=None)

    return split_from(0) if len(word) <= 40 else None


def _pieces(word: Token, pieces: list[str]) -> Iterator[Token]:
    start, end = word.start_pos or 0, word.end_pos or 0
    as_typed = end - start == sum(map(len, pieces))
    for position, piece in enumerate(pieces):
        if position and piece in _SUFFIXES:
            terminal, value = "POSTFIX", piece.lstrip("_")
        else:
            terminal, value = "UNDER" if piece == "_" else "NUMBER" if piece.isdecimal() else "WORD", piece
        yield Token(terminal, value, start_pos=start, end_pos=start + len(piece) if as_typed else end)
        start += len(piece) if as_typed else 0


def classify(
    source: Source, tokens: list[Token], variables: Collection[str], indexable: Collection[str] | None = None
) -> list[Token]:
    """Decide which words are called, which are operators such as a bare log, and which brackets are indices."""
    arguments = _argument_counts(tokens)
    classified: list[Token] = []
    for position, current in enumerate(tokens):
        previous = classified[-1] if classified else None
        if current.type in ("WORD", "NAME", "COMMAND"):
            terminal = _word_terminal(current, previous, arguments.get(position + 1), variables)
            if terminal == "NAME" and current.type == "COMMAND" and current not in ("arg", "Pr", "min", "max"):
                raise source.error(unknown_command(current), current)
            current = token(terminal, current, current)
        elif current == "[" and current.type == "OPEN" and previous:
            if previous.type == "UNARY":
                classified[-1] = token("BINARY", "root", previous)
            elif (
                previous.type == "NAME"
                and (previous in indexable if indexable is not None else True)
                and previous.end_pos == current.start_pos
            ):
                classified.append(token("INDEX", "", current))
        classified.append(current)
    return classified


def _word_terminal(word: Token, previous: Token | None, arguments: int | None, variables: Collection[str]) -> str:
    if previous and previous.type in ("UNDER", "ACCENT") and (word.type != "COMMAND" or word in ("min", "max")):
        return "NAME"
    is_variable = word in variables and word.type != "COMMAND"
    if arguments is None:
        return "OPERATOR" if word in BARE_FUNCTIONS and not is_variable else "NAME"
    if previous and previous.type == "RELATION" and previous == "~":
        return "CALL"
    if arguments in ARITIES.get(word, ()):
        # β(1 − p) is a product, but B(a, b) cannot be one, and a spelt-out gamma(a) is always the function.
        spelt_out = word.type == "WORD" and word not in GREEK_NAMES - {"gamma"} and len(word) > 1
        return "CALL" if not is_variable or arguments > 1 or spelt_out else "NAME"
    is_letter = len(word) == 1 or word in GREEK_NAMES or word in ("ell", "indicator", "Pr")
    return "NAME" if is_variable or is_letter else "CALL"


def _argument_counts(tokens: list[Token]) -> dict[int, int]:
    """How many items each round bracket holds, by the position of its opening."""
    counts: dict[int, int] = {}
    stack = []
    for position, current in enumerate(tokens):
        if current.type == "OPEN":
            stack.append(position)
            if current == "(":
                counts[position] = 1
        elif current.type == "CLOSE":
            stack.pop()
        elif current.type == "SEPARATOR" and stack and stack[-1] in counts:
            counts[stack[-1]] += 1
    return counts
