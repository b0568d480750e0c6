"""A formula's tokens, with the habits of hand-writing reduced to what the grammar knows: nxbar, sigma2, Σ, |ₚ₌ₚ̂."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from lark import Token

from derive.errors import ModelError
from derive.expressions import varies
from derive.language.functions import ARITIES, BARE_FUNCTIONS
from derive.language.mentions import CONSTANT_WORDS, ESTIMATE_TAGS
from derive.language.quantities import NOTATION
from derive.language.source import Source
from derive.language.spelling import GREEK_NAMES
from derive.language.tokens import ENDS_OPERAND, scan, token
from derive.language.vocabulary import Vocabulary
from derive.language.words import INDICES, classify, pieces_of

_ALWAYS_KNOWN = {*GREEK_NAMES, *BARE_FUNCTIONS, *ESTIMATE_TAGS, *INDICES, *"edlLIQT_", "ell", "arg", "bar"}
_SHORTHAND = ("bar", "hat", "arg", "ell", "loglik", "NLL", "i", "d", "l", "L")
_DUMMIES = set("tuvsz")
_BIG_LETTERS = {"Sigma": "∑", "Pi": "∏"}
_SYNONYMS = {"avg": "mean", "average": "mean", "product": "prod", "length": "len", "power": "pow"}
_SPELT_ENDINGS = ("hat", "bar", "max", "min")
_LONGEST_WORD = 40


def is_notation(word: str, vocabulary: Vocabulary) -> bool:
    """Whether a run of letters in plain text can be mathematics: a function, or names that stand side by side."""
    known = {*vocabulary.spellings, *GREEK_NAMES, *BARE_FUNCTIONS, *_SHORTHAND}
    return word in CONSTANT_WORDS or bool(_fewest_pieces(word, known))


def formula_tokens(source: Source, vocabulary: Vocabulary) -> list[Token]:
    tokens = [each for each in scan(source) if each.type != "NEWLINE"]
    tokens = list(_with_braced_terms(tokens))
    while tokens and tokens[-1].type in ("STOP", "SEPARATOR"):
        tokens.pop()
    if not tokens:
        raise ModelError("the formula is empty")
    if stop := next((each for each in tokens if each.type == "STOP"), None):
        raise source.error("unexpected '.'; a statistic is written as a function, as in mean(x)", stop)
    spellings = vocabulary.spellings
    columns = {name for name, value in spellings.items() if varies(value)}
    known = {*spellings, *_ALWAYS_KNOWN, *(f"{column}i" for column in columns), *(_DUMMIES if "∫" in tokens else ())}
    words = zip([None, *tokens], (_as_word(each, known) for each in tokens), strict=False)
    split = [piece for before, word in words for piece in _split_after(before, word, vocabulary, known)]
    signs = [_as_sign(source, split, position, vocabulary) for position in range(len(split))]
    arrays = {name.partition("_")[0] for name, value in spellings.items() if value.is_Matrix}
    return classify(source, signs, {*spellings, *NOTATION}, indexable={*columns, *arrays})


def _with_braced_terms(tokens: list[Token]) -> Iterator[Token]:
    """A brace over or under −b leaves it a term, where brackets would make it a factor."""
    for place, current in enumerate(tokens):
        opens_with_a_sign = [each.type for each in tokens[place : place + 3]] == ["ACCENT", "OPEN", "SIGN"]
        if place and opens_with_a_sign and current == "brace" and tokens[place - 1].type in ENDS_OPERAND:
            yield token("SIGN", "+", current)
        yield current


def _as_word(command: Token, known: set[str]) -> Token:
    r"""A macro whose definition is missing, such as \xbar, means what it spells."""
    is_spelt = command.type == "COMMAND" and command not in ARITIES and len(_fewest_pieces(command, known) or ()) > 1
    return token("WORD", command, command) if is_spelt and command.endswith(_SPELT_ENDINGS) else command


def _split_after(before: Token | None, word: Token, vocabulary: Vocabulary, known: set[str]) -> Iterator[Token]:
    r"""In LaTeX an unbraced argument is one letter, so that \prod^nf(x) and \frac mN each hold two names."""
    is_argument = before is not None and before.type in ("POWER", "UNDER", "BINARY") and word.type == "WORD"
    is_name = word in vocabulary.spellings or word in ARITIES or _fewest_pieces(word, known)
    if before is not None and _is_flattened_subscript(before, word):
        yield from (token("UNDER", "_", word), word)
    elif is_argument and not is_name and word[1:2].isalpha() and (word[0] in known or len(word) == 2):
        for piece in pieces_of(word, [word[0], word[1:]]):
            yield from _split(piece, vocabulary, known)
    else:
        yield from _split(word, vocabulary, known)


def _is_flattened_subscript(before: Token, word: Token) -> bool:
    """Σi and λMLE, as text that was copied from a page has them."""
    is_attached = word.type == "WORD" and before.end_pos == word.start_pos == (before.start_pos or 0) + 1
    if before in (*_BIG_LETTERS, *_BIG_LETTERS.values()):
        return is_attached and word == "i"
    return is_attached and before.type == "NAME" and word in ESTIMATE_TAGS and word.isupper()


def _split(word: Token, vocabulary: Vocabulary, known: set[str]) -> Iterator[Token]:
    """ "nxbar" is n, x and a bar. A word that is not made of known names splits only at its underscores."""
    function = _SYNONYMS.get(word.lower(), word.lower())
    if word.type != "WORD" or word in vocabulary.spellings or word in ARITIES or word in NOTATION:
        yield word
    elif len(word) > 2 and (function in ARITIES or function in NOTATION) and function not in GREEK_NAMES:
        yield token("WORD", function, word)
    elif (square := re.fullmatch(r"(\w+?)(?:2|_sq|_squared)_?([A-Za-z]*)", word)) and _is_square(square, vocabulary):
        yield from pieces_of(word, [square[1], "^", "2", *(["_", square[2]] if square[2] else [])])
    else:
        pieces = _fewest_pieces(word, known) or [part for part in re.split("(_)", word) if part]
        spaced = " ".join(f"{piece[:-1]} _ i" if _is_row(piece, vocabulary) else piece for piece in pieces)
        spaced = re.sub(r"(?<=[^_]) (?=(?:MLE?|MAP|mle|map)$)", " _ ", spaced)
        yield from pieces_of(word, re.sub("_ (hat|bar)(?= |$)", r"\1", spaced).split())


def _is_row(piece: str, vocabulary: Vocabulary) -> bool:
    """xi is xᵢ, unless the model has a ξ."""
    column = vocabulary.get(piece[:-1]) if piece.endswith("i") and vocabulary.get(piece) is None else None
    return column is not None and varies(column) and piece != "pi"


def _is_square(match: re.Match[str], vocabulary: Vocabulary) -> bool:
    """sigma2 and sigma2_hat, unless the model has a sigma_2. A column's x2 is more likely another column."""
    base = vocabulary.get(match[1])
    is_free = vocabulary.get(f"{match[1]}2") is None and match[2] in ("", *ESTIMATE_TAGS)
    return is_free and base is not None and not varies(base) and match[1] in GREEK_NAMES


def _fewest_pieces(word: str, known: set[str]) -> tuple[str, ...] | None:
    @cache
    def split_from(start: int) -> tuple[str, ...] | None:
        if start == len(word):
            return ()
        heads = [word[start:end] for end in range(len(word), start, -1) if word[start:end] in known]
        # Digits only follow an underscore or a function: "n2" is not n·2.
        if word[:start].endswith(("_", "log", "ln")) and (digits := re.match("[0-9]+", word[start:])):
            heads.append(digits[0])
        if word[:start].endswith("_"):
            heads.append(word[start])
        options = [(head, *rest) for head in heads if (rest := split_from(start + len(head))) is not None]
        return min(options, key=len, default=None)

    return split_from(0) if len(word) <= _LONGEST_WORD else None


def _as_sign(source: Source, tokens: list[Token], position: int, vocabulary: Vocabulary) -> Token:
    """A letter or word that stands for a sign, given the model's names and its neighbours."""
    current, before = tokens[position], tokens[position - 1].type if position else ""
    if current.type == "WORD" and current in ("hat", "bar") and vocabulary.get(current) is None and before != "UNDER":
        return token("POSTFIX" if before in ("WORD", "NAME", "CLOSE") else "ACCENT", current, current)
    if current.type == "NAME" and current in _BIG_LETTERS:
        is_name = any(name.startswith(current) for name in vocabulary.spellings)
        return current if is_name else token("OPERATOR", _BIG_LETTERS[current], current)
    if current == "var" and tokens[position + 1 : position + 2] == ["["]:
        return token("WORD", "Var", current)
    if current == "sigma" and vocabulary.get(current) is None and tokens[position + 1 : position + 2] == ["("]:
        return token("WORD", "logistic", current)
    own_pi = vocabulary.get("pi") if current == "pi" else None
    takes_index = own_pi is not None and (own_pi.is_Matrix or varies(own_pi))
    return token("NAME", "π", current) if takes_index and _is_number_pi(source, tokens, position) else current


def _is_number_pi(source: Source, tokens: list[Token], position: int) -> bool:
    """Beside weights πₖ or chances πᵢ, a π that is plain, unindexed and inside arithmetic is still 3.14…"""
    before, after = ["", "", *tokens[:position]][-2:], [*tokens[position + 1 :], ""][0]
    is_bold = source.text[: tokens[position].start_pos].rstrip("{ ").endswith(("symbol", "bf", "bm", "vec"))
    is_whole = before[1] in ("", "(", ",", "=", "given") and after in ("", ")", ",", "=", "given")
    is_marked = is_bold or "hat" in before or after in ("_", "[", "hat")
    is_posterior = after == "(" and "given" in takewhile(lambda each: each != ")", map(str, tokens[position:]))
    return not (is_marked or is_posterior or (is_whole and before[0] not in ("log", "ln")))
