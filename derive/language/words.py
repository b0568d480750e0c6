"""Runs of letters, told apart into names and functions."""

from collections.abc import Collection, Iterator

from lark import Token

from derive.language.functions import ARITIES, BARE_FUNCTIONS
from derive.language.source import Source
from derive.language.spelling import GREEK_NAMES
from derive.language.tokens import token, unknown_command

INDICES = ("i", "j", "k")


def split_model_words(tokens: list[Token]) -> list[Token]:
    """A word of a model is one name, but for an index at its end: x_i."""
    split: list[Token] = []
    for current in tokens:
        if current.type == "WORD" and current[-2:-1] == "_" and current[-1] in INDICES:
            split += pieces_of(current, [current[:-2], "_", current[-1]])
        else:
            split.append(current)
    return split


def pieces_of(word: Token, pieces: list[str]) -> Iterator[Token]:
    """The tokens that a word splits into, each at its own place in the text if the word was typed just so."""
    start, end = word.start_pos or 0, word.end_pos or 0
    as_typed = end - start == sum(map(len, pieces))
    for piece in pieces:
        terminal = {"_": "UNDER", "^": "POWER"}.get(piece, "NUMBER" if piece.isdecimal() else "WORD")
        yield Token(terminal, piece, start_pos=start, end_pos=start + len(piece) if as_typed else end)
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
        elif current == "[" and previous and previous.type == "UNARY":
            classified[-1] = token("BINARY", "root", previous)
        elif current == "[" and previous and previous.type == "NAME" and previous.end_pos == current.start_pos:
            classified += [token("INDEX", "", current)] if indexable is None or previous in indexable else []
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
    stem, _, number = word.partition("_")
    letter = stem if number.isdecimal() and stem.islower() else word  # β₁(x − 2) is a product, but I₀(κ) is not
    is_letter = len(letter) == 1 or letter in GREEK_NAMES or word in ("ell", "indicator", "Pr")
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
