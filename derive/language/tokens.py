"""Plain text, Unicode and LaTeX, reduced to one stream of tokens."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from lark import Token

from derive import limits
from derive.language.source import Source, suggestion
from derive.language.spelling import CLOSERS, FONTS, GREEK, LAYOUT, SIGNS

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁱⁿʰʲʳʷʸˡˢˣᴬ-ᵡᶜᶠᶻᶿⱽ"
_SUBSCRIPTS = "₀-₎ₐ-ₜᵢ-ᵪⱼ"
# No Greek, whose letters stand alone, and no circumflex or macron, which mark an estimate and a mean.
_LETTERS = "A-Za-zÀÁÃ-ÉË-ÍÏ-ÓÕÖØ-ÚÜ-áã-éë-íï-óõöø-úü-ÿЀ-ӿぁ-ヿ一-鿿가-힣"
_FONT = rf"\\(?:{FONTS})(?![A-Za-z])\*?"
# A derivation's |_{p = \hat p} only says that the line is about the estimate, which its hats say as well.
_AT_THE_ESTIMATE = (
    r"(?:\\(?:right|[Bb]igg?r?)\s*)?(?:\||\\r?vert|\\mid)\s*_\s*"
    r"\{(?=[^|]{0,60}?(?:hat|\u0302|bar|overline|ML|MAP|\*))(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
)
_SCRIPT = r"\{[^{}]*\}|\w"
# The italic and bold letters that a PDF or a word processor pastes. A double-struck I is an indicator.
_PLAIN_LETTERS = {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0x1D400, 0x1D7CC) if chr(code) not in SIGNS
}
_PATTERN = re.compile(
    rf"""(?P<newline>\n)
    |(?P<table>\\(?:begin|end)\{{(?:d?cases|[pb]matrix)\}}|&|\\\\)
    |(?P<joint>\\text\{{\s*(?:and|or)\s*\}}|(?<=\s)(?:and|or)(?=\s))
    |\\(?:overset|stackrel)\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}}\s*\{{?\s*(?P<annotated>=|\\sim|\\propto)(?:\s*\}})?
    |(?P<choose>(?:\{{\s*\}}\s*|^|(?<==)\s*)[_^](?P<whole>{_SCRIPT})\s*(?:{_FONT}\s*\{{C\}}|C)_(?P<part>{_SCRIPT}))
    |(?:\\\#\s*\\text\{{\s*|\\text\{{\s*(?:(?:total\ )?number|\\?\#)\ )(?:of\ )?(?P<counted>[a-z]+)\s*\}}
    |\\text\{{\s*(?P<phrase>[A-Za-z]+(?:\ [A-Za-z]+)+)\s*\}}
    |(?P<argument>{_FONT}\s*\{{\s*\\?arg(?:\s|\\[,;!\ ])*\\?m(?:ax|in)\s*\}})
    |(?P<hat>\*(?=\s*=)|\^(?:\*|\\star|\\ast|\{{(?:\*|\\star|\\ast)\}}))
    |(?<=[^\W\d])-(?P<spoken>hat|bar)\b(?![_{{(])
    |(?P<primes>\^(?:\\prime|\{{(?:\\prime\s*)+\}}))
    |(?P<positive>(?<=[)\]])(?:_\+|_\{{\+\}}|₊|\^\{{\+\}}|⁺(?![{_SUPERSCRIPTS}])))
    |(?P<row>\^\{{\(i\)\}}|\^\(i\)|⁽ⁱ⁾)
    |(?P<remark>{_AT_THE_ESTIMATE})
    |(?P<sided>\\(?:left|right|[Bb]igg?[lr])\s*(?:\\?\||\\[lr]?[vV]ert)|\\[lr][vV]ert)
    |(?P<space>[^\S\n]+|\#(?!\\?\{{).*|[$`\u200b-\u200d\u2061-\u2064\ufeff]|\\[,;:!\ ()\[\]]|\\(?:left|right)\.
        |\\(?:begin|end)\{{[a-z]+\*?\}}|\\text\{{\s*(?:if|for)\s*\}}|\bi\.?i\.?d\b\.?|\b(?:np|numpy|math)\.(?:linalg\.)?
        |\\(?:{LAYOUT})(?![A-Za-z])|∴
        |\\(?:label|tag|hspace|color|textcolor|[hv]?phantom)\*?\{{[^{{}}]*\}}|\{{\}})
    |(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<constant>\\mathrm\{{(?:\\pi|e)\}})
    |(?P<indicator>\\(?:mathb[bf]m?|mathds)\s*(?:\{{1\}}|1)|\\mathbb\s*\{{I\}})
    |{_FONT}\s*\{{\s*(?P<styled>[A-Za-z](?:[A-Za-z0-9]|\\_)*)\.?\s*\}}
    |(?P<font>{_FONT})
    |(?P<label>"[^"\n]*"|“[^”\n]*”|(?<![\w)\]}}'])['‘][^'’\n]*['’])
    |(?P<superscript>(?:[ˣʸ]ᵢ|[{_SUPERSCRIPTS}])+)
    |(?P<subscript>[{_SUBSCRIPTS}]+)
    |(?P<word>[{_LETTERS}](?:_*[{_LETTERS}0-9])*)
    |(?P<sign>\\[A-Za-z]+|\\[{{}}|\#]|\*\*|\+/-|[<>=:]=|(?<=\s)!=|\.T\b|\.\.\.|.)""",
    re.VERBOSE,
)
_STANDS_FOR = {
    "hat": [("POSTFIX", "hat")],
    "positive": [("POSTFIX", "positive")],
    "indicator": [("NAME", "indicator")],
    "row": [("UNDER", "_"), ("WORD", "i")],
}
ENDS_OPERAND = {"NUMBER", "WORD", "NAME", "LABEL", "CLOSE", "POSTFIX"}
_STARTS_OPERAND = {"NUMBER", "WORD", "NAME"}


def token(terminal: str, value: str, at: Token) -> Token:
    """A token that stands in the place of another."""
    return Token.new_borrow_pos(terminal, value, at)


def scan(source: Source) -> list[Token]:
    """Tokens with every bracket paired. Runs of letters stay WORDs, and `\\log` a COMMAND, until names are known."""
    found = []
    for match in _PATTERN.finditer(source.text.translate(_PLAIN_LETTERS)):
        for terminal, value in _read(match):
            found.append(Token(terminal, value, start_pos=match.start(), end_pos=match.end()))
            if terminal == "UNKNOWN":
                raise source.error(_unknown_sign(value), found[-1])
    return _pair_brackets(source, list(_split_unbraced_arguments(list(_keep_cells_in_tables(found)))))


def _read(match: re.Match[str]) -> Iterator[tuple[str, str]]:
    kind = match.lastgroup or ""
    text = match[kind]
    if kind in ("superscript", "subscript"):
        yield ("POWER", "^") if kind == "superscript" else ("UNDER", "_")
        yield from [("OPEN", "{"), *_read_all(unicodedata.normalize("NFKC", text)), ("CLOSE", "}")]
    elif kind == "constant":
        yield "NAME", "π" if "pi" in text else "ℯ"
    elif kind in ("sign", "annotated"):
        yield from _read_sign(text)
    elif kind == "choose":
        yield from _read_all(rf"\binom{{{match['whole']}}}{{{match['part']}}}")
    elif kind == "argument":
        yield from [("WORD", "arg"), ("WORD", "max" if "max" in text else "min")]
    elif kind == "phrase":
        yield "NAME", text
    elif kind == "spoken":
        yield "POSTFIX", text
    elif kind == "label":
        yield "LABEL", text[1:-1]
    elif kind == "table":
        shape = "cases" if "cases" in text else "matrix"
        yield ("OPEN", shape) if "begin" in text else ("CLOSE", shape) if "end" in text else ("CELL", text)
    elif kind == "sided":
        is_left = re.match(r"\\(l|[Bb]igg?l)", text)
        yield "OPEN" if is_left else "RIGHT_BAR", "‖" if text.endswith(("Vert", r"\|")) else "|"
    elif kind == "joint":
        yield "SEPARATOR", "and" if "and" in text else "or"
    elif kind == "primes":
        yield from [("POSTFIX", "'")] * text.count("prime")
    elif kind in _STANDS_FOR:
        yield from _STANDS_FOR[kind]
    elif kind in ("word", "styled", "counted"):
        yield "WORD", text.replace("\\", "")
    elif kind in ("newline", "number"):
        yield kind.upper(), text


def _read_all(text: str) -> Iterator[tuple[str, str]]:
    return (piece for match in _PATTERN.finditer(text) for piece in _read(match))


def _read_sign(text: str) -> Iterator[tuple[str, str]]:
    plain = unicodedata.normalize("NFKD", text)
    if text in SIGNS:
        yield SIGNS[text]
    elif text in GREEK:
        yield "NAME", GREEK[text]
    elif text[1:].isalpha():
        yield "COMMAND", text[1:]
    elif "⁄" in plain:  # ½ is one number, so it is bracketed
        yield from [("OPEN", "{"), *_read_all(plain), ("CLOSE", "}")]
    elif plain != text and plain[0] != " ":  # ȳ, µ and ℒ
        yield from _read_all(plain)
    else:
        yield ("STOP" if text == "." else "UNKNOWN"), text


def _unknown_sign(sign: str) -> str:
    if sign in '"“”‘':
        return "this quotation mark has no partner"
    return f"cannot read the character {sign!r} ({unicodedata.name(sign, 'a control code').lower()})"


def unknown_command(command: str) -> str:
    known = (spelling for spelling in SIGNS if spelling.startswith("\\"))
    return f"unknown LaTeX command '\\{command}'" + suggestion(f"\\{command}", known)


def _keep_cells_in_tables(tokens: list[Token]) -> Iterator[Token]:
    r"""& and \\ separate the cells of a matrix or of cases. Elsewhere they only align."""
    depth = 0
    for current, following in zip(tokens, [*tokens[1:], None], strict=False):
        if current in ("cases", "matrix"):
            depth += {"OPEN": 1, "CLOSE": -1}.get(current.type, 0)
        if depth and current.type == "CELL" and following is not None and following.type != "CLOSE":
            yield token("SEPARATOR", current, current)
        elif current.type != "CELL" and not (depth and current == "," and following == "&"):
            yield current


def _split_unbraced_arguments(tokens: list[Token]) -> Iterator[Token]:
    r"""An unbraced argument is one character, so \frac12 is a half."""
    for previous, current in zip([None, *tokens], tokens, strict=False):
        if previous and previous.type == "BINARY" and re.fullmatch("[0-9]+|[A-Za-z][0-9]+", current):
            pieces = filter(None, (current[0], current[1:]))
            yield from (token("NUMBER" if piece.isdigit() else "WORD", piece, current) for piece in pieces)
        else:
            yield current


@dataclass(frozen=True)
class _Opened:
    position: int
    after_operand: bool


def _pair_brackets(source: Source, tokens: list[Token]) -> list[Token]:
    """A bar closes an open bar if an operand precedes it, and opens otherwise. One that never closes means "given"."""
    stack: list[_Opened] = []
    doubtful = None  # a bar that was taken to close, but could as well have opened
    for position, current in enumerate(tokens):
        after_operand = position > 0 and tokens[position - 1].type in ENDS_OPERAND
        if current.type == "RELATION" and current == "~":
            _take_bar_as_given(tokens, stack)
        elif current.type.endswith("BAR") and after_operand and stack and tokens[stack[-1].position] == str(current):
            if current.type == "BAR" and any(
                each.type in _STARTS_OPERAND for each in tokens[position + 1 : position + 2]
            ):
                doubtful = current
            tokens[position] = token("CLOSE", current, current)
            stack.pop()
        elif current.type in ("BAR", "RIGHT_BAR", "OPEN"):
            if current.type == "BAR" and after_operand and doubtful:
                raise source.error("these bars pair in two ways; write abs(…), or '*' beside them", doubtful, current)
            tokens[position] = token("OPEN", current, current)
            stack.append(_Opened(position, after_operand))
            limits.require_within(len(stack), limits.NESTING, "levels of nesting")
        elif current.type == "CLOSE":
            _close(source, tokens, stack, current)
    if stack:
        raise source.error(f"this '{tokens[stack[-1].position]}' is never closed", tokens[stack[-1].position])
    return tokens


def _take_bar_as_given(tokens: list[Token], stack: list[_Opened]) -> None:
    if stack and stack[-1].after_operand and tokens[stack[-1].position] in ("|", "‖"):
        position = stack.pop().position
        tokens[position] = token("SEPARATOR", "given", tokens[position])


def _close(source: Source, tokens: list[Token], stack: list[_Opened], closer: Token) -> None:
    if len(stack) > 1:
        _take_bar_as_given(tokens, stack)
    if not stack:
        raise source.error(f"this '{closer}' closes no bracket", closer)
    opener = tokens[stack.pop().position]
    half_open_interval = {str(opener), str(closer)} in ({"(", "]"}, {"[", ")"})
    if CLOSERS[opener] != str(closer) and not half_open_interval:
        raise source.error(f"this '{opener}' is never closed: '{closer}' comes first", opener)
