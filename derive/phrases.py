"""Sentences from `templates/phrases`, with their formulas set as inline mathematics and all else kept as text."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape as escape_html
from typing import Any

from sympy import And, Or

from derive import printer
from derive.errors import DeriveError
from derive.expressions import Hat, symbol
from derive.printer import tex, typ, unicode
from derive.printer.conditions import as_chain, clauses
from derive.resources import TEMPLATES

_PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")
_FENCE = "\0"  # encloses what is already spelt, while a phrase is put together


class Spelt(str):
    """Text that is already in its output's markup, so a phrase takes it as it is."""

    __slots__ = ()


def markdown_maths(latex: str) -> str:
    """GitHub reads Markdown before mathematics, so nothing in it may look like an escape, emphasis or a tag."""
    latex = re.sub(r"(?<=[})\]'])_", " _ ", latex.replace(" \\\\ ", " \\\\\n").replace("\\,", "\\thinspace "))
    return re.sub(r"\\text\{(?:\\.|\{\}|[^{}])*\}", lambda text: _markdown_label(text[0]), latex)


def _markdown_label(label: str) -> str:
    label = label.replace("\\_", "\\textunderscore{}").replace("\\$", "\\textdollar{}")
    return label.replace("`", "'").replace("](", "]{}(").replace("*", "∗")


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]$|#~]", r"\\\g<0>", escape_html(unicode.printable(text), quote=False))


_FORMS: dict[str, tuple[Callable[[str], str], Callable[..., str], Callable[[str], str]]] = {
    # how text is escaped, how a formula is spelt, and how it is set in a sentence
    "text": (unicode.printable, printer.text, str),
    "terminal": (unicode.printable, printer.text, lambda text: text.replace(" ", "\N{NO-BREAK SPACE}")),
    "markdown": (_escape_markdown, printer.latex, lambda latex: f"${' '.join(markdown_maths(latex).split())}$"),
    "latex": (tex.escape, printer.latex, "${}$".format),
    "html": (escape_html, printer.mathml, "<math>{}</math>".format),
    "typst": (lambda text: f"#{typ.quoted(text)};" if text else "", printer.typst, "${}$".format),
}


@dataclass(frozen=True)
class Voice:
    """A language and an output form. `data` names the observed columns, for π(θ | x)."""

    lang: str = "en"
    form: str = "text"
    data: tuple[str, ...] = ("x",)

    def say(self, key: str, /, **values: object) -> Spelt:
        """The phrase under a dotted key. One that only has `{{ name }}` placeholders needs no Jinja2."""
        phrase = phrase_book(self.lang)[key]
        if "{" in _PLACEHOLDER.sub("", phrase):
            marked = _compiled(phrase).render(values, _voice=self)
        else:
            marked = _PLACEHOLDER.sub(lambda found: self._marked(values[found[1]]), phrase)
        return self._finished(marked.strip())

    def show(self, value: object) -> Spelt:
        """A formula as inline mathematics, a string as text, and a tuple as a list in words."""
        return self._finished(self._marked(value))

    def _finished(self, marked: str) -> Spelt:
        escape = _FORMS[self.form][0]
        return Spelt("".join(part if place % 2 else escape(part) for place, part in enumerate(marked.split(_FENCE))))

    def _marked(self, value: object) -> str:
        if isinstance(value, Spelt):
            return _FENCE + value + _FENCE
        if isinstance(value, str):
            return re.sub(r"\s", " ", value.replace(_FENCE, ""))
        if _is_compound(value):
            return self._listed(clauses(value), type(value).__name__.lower())
        if isinstance(value, tuple | list):
            return self._listed(value, "and")
        _, spell, inline = _FORMS[self.form]
        return _FENCE + inline(spell(value, data=self.data)) + _FENCE

    def _listed(self, items: Sequence[object], word: str) -> str:
        texts = [
            f"({self._marked(item)})" if items[1:] and _is_compound(item) else self._marked(item) for item in items
        ]
        return phrase_book(self.lang)[f"list.{word}"].join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def _is_compound(value: object) -> bool:
    return isinstance(value, And | Or) and not as_chain(value)


def say(key: str, /, lang: str = "en", form: str = "text", **values: object) -> Spelt:
    """One phrase as "text", "markdown", "latex", "html" or "typst"."""
    return Voice(lang, form).say(key, **values)


def languages() -> list[str]:
    return sorted(folder.name for folder in TEMPLATES.joinpath("phrases").iterdir())


@cache
def phrase_book(lang: str) -> dict[str, str]:
    """Every phrase of a language, by its dotted key."""
    if lang not in languages():
        raise DeriveError(f"unknown language {lang!r}; choose from {', '.join(languages())}")
    files = TEMPLATES.joinpath("phrases", lang).iterdir()
    tables = [tomllib.loads(file.read_text("utf-8")) for file in files if file.name.endswith(".toml")]
    return {key: phrase for table in tables for key, phrase in _entries(table)}


def _entries(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        yield from _entries(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@cache
def _compiled(phrase: str) -> Any:
    return _environment().from_string(phrase)


@cache
def _environment() -> Any:
    from jinja2 import Environment, StrictUndefined, Undefined, pass_context

    @pass_context
    def mark(context: Any, value: object) -> str:
        return context["_voice"]._marked(str(value) if isinstance(value, Undefined) else value)

    environment = Environment(finalize=mark, undefined=StrictUndefined)
    environment.globals.update(symbol=symbol, hat=Hat)
    return environment
