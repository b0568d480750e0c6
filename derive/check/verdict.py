"""What a check concludes, and how that reads in the terminal, in Jupyter and as JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sympy import Basic
from sympy.logic.boolalg import Boolean

from derive import printer
from derive.algebra.evaluate import Point
from derive.algebra.numbers import Value, agree, is_matrix, mp, scalar
from derive.errors import DeriveError
from derive.expressions import symbol
from derive.model import Law
from derive.phrases import Voice
from derive.solution import Line

Grade = Literal["correct", "wrong", "unproved"]
Mark = Literal["correct", "unproved", "wrong", "follows", "cancels", "defines", "given", "assumed", "unread"]
SIGNS = {"correct": "✓", "unproved": "?", "wrong": "✗", "follows": "↳", "cancels": "✗", "unread": "?"}
SHOWN_DIGITS = 6


@dataclass(frozen=True)
class Note:
    """A sentence, by its key in the phrase files and the values that it mentions."""

    key: str
    values: Mapping[str, object] = field(default_factory=dict)

    def said(self, table: str, voice: Voice) -> str:
        return voice.say(f"{table}.{self.key}", **self.values)


@dataclass(frozen=True)
class Counterexample:
    """Valid `values` at which the formula comes to `given` (None if it is undefined) and should come to `right`.

    Where constants do not count, the two numbers are the change or the ratio from the parameters in `second`.
    """

    values: Mapping[str, Value]
    given: Value
    right: Value
    up_to: str | None = None
    second: Mapping[str, Value] = field(default_factory=dict)
    point: Point = field(default_factory=dict, repr=False)

    def said(self, voice: Voice, key: str = "formula") -> str:
        digits = SHOWN_DIGITS
        while self.given is not None and digits < 40 and _spelt(self.given, digits) == _spelt(self.right, digits):
            digits += 3
        return voice.say(
            f"counterexample.{'undefined' if self.given is None else self.up_to or key}",
            where=voice.say(f"counterexample.{'where' if self.values else 'anywhere'}", values=_listed(self.values)),
            second=_listed(self.second),
            given="" if self.given is None else _spelt(self.given, digits),
            right=_spelt(self.right, digits),
        )

    def __str__(self) -> str:
        return self.said(Voice())

    def as_dict(self) -> dict[str, Any]:
        numbers = {"values": self.values, "given": self.given, "right": self.right}
        return _plain(numbers | ({"up_to": self.up_to, "second": self.second} if self.up_to else {}))


def _listed(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{printer.text(symbol(name))} = {_spelt(value, 12)}" for name, value in values.items())


def _cells(value: Value) -> Value:
    value = scalar(value)
    return (list(value) if value.cols == 1 else value.tolist()) if is_matrix(value) else value


def _spelt(value: Value, digits: int) -> str:
    if isinstance(value := _cells(value), list | dict):
        return f"({', '.join(_spelt(each, digits) for each in (value if isinstance(value, list) else value.values()))})"
    return value if isinstance(value, str) else mp.nstr(value, digits).removesuffix(".0").replace("-", "−")


def _plain(value: Any) -> Any:
    if isinstance(value := _cells(value), Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if not isinstance(value, mp.mpf):
        return value
    if abs(value) > 1e300:  # JSON has no number for it
        return mp.nstr(value, 17)
    return int(mp.nint(value)) if agree(value, mp.nint(value)) and abs(value) < 1e15 else float(value)


class _Report:
    """What both kinds of verdict share. `data` names the observed columns, for π(θ | x)."""

    data: tuple[str, ...]

    def _paragraphs(self, voice: Voice) -> Iterator[str]:
        raise NotImplementedError

    def render(self, form: str = "text", lang: str = "en") -> str:
        """The verdict as "text" or "markdown"."""
        if form not in ("text", "markdown"):
            raise DeriveError(f"unknown form {form!r}; choose from text, markdown")
        return ("\n" if form == "text" else "\n\n").join(self._paragraphs(Voice(lang, form, self.data)))

    def __str__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        return self.render("markdown")


@dataclass(frozen=True)
class Finding:
    """The judgement of one claim."""

    verdict: Grade
    counterexample: Counterexample | None = None
    explanations: tuple[Note, ...] = ()
    remarks: tuple[Note, ...] = ()

    @property
    def mistakes(self) -> tuple[str, ...]:
        """Keys of the explanations that fit, best first."""
        return tuple(note.key for note in self.explanations)

    @property
    def diagnosis(self) -> str | None:
        return self._diagnosis(Voice())

    def _diagnosis(self, voice: Voice) -> str | None:
        return self.explanations[0].said("mistake", voice) if self.explanations else None

    def _sentences(self, voice: Voice, kind: str) -> Iterator[str]:
        if self.counterexample:
            yield self.counterexample.said(voice, kind)
        if self.explanations:
            yield voice.say("check.diagnosis", diagnosis=self._diagnosis(voice))
        for note in self.explanations[1:]:
            yield voice.say("check.alternative", diagnosis=note.said("mistake", voice))
        yield from (note.said("remark", voice) for note in self.remarks)

    def _fields(self, voice: Voice) -> dict[str, Any]:
        return {
            "counterexample": self.counterexample and self.counterexample.as_dict(),
            "diagnosis": self._diagnosis(voice),
            "mistakes": list(self.mistakes),
            "remarks": [note.said("remark", voice) for note in self.remarks],
        }


@dataclass(frozen=True, kw_only=True)
class Verdict(Finding, _Report):
    """On one formula: "correct" with a proof, "wrong" with a counterexample, and otherwise "unproved"."""

    target: Note
    reading: Basic | Line | Law | str
    right: Basic | None = None
    conditions: tuple[Boolean, ...] = ()
    data: tuple[str, ...] = ("x",)

    def _paragraphs(self, voice: Voice) -> Iterator[str]:
        yield voice.say(f"check.{self.verdict}")
        yield voice.say("check.reading", target=self.target.said("target", voice), reading=self.reading)
        yield from self._sentences(voice, "equation" if self.target.key == "equation" else "formula")
        if self.verdict == "wrong" and self.right is not None:
            yield voice.say("check.right", right=self.right)
        if self.conditions:
            yield voice.say("check.conditions", conditions=self.conditions)

    def as_dict(self, lang: str = "en") -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        voice = Voice(lang, data=self.data)
        return {
            "verdict": self.verdict,
            "of": self.target.said("target", voice),
            "reading": voice.show(self.reading),
            "right": None if self.right is None else voice.show(self.right),
            "conditions": [voice.show(condition) for condition in self.conditions],
            **self._fields(voice),
        }

    def __repr__(self) -> str:
        return f"<Verdict {self.verdict}{''.join(f' {key}' for key in self.mistakes)}>"


@dataclass(frozen=True, kw_only=True)
class MarkedLine(Finding):
    """One relation of a hand derivation. `number` is its line in the text, from 1.

    follows  false, but it follows from an earlier false line      cancels  true, but only by a second slip
    defines  an abbreviation      given  a value for the data      assumed  a condition, or numbers put in
    """

    number: int
    mark: Mark
    reading: Line | str

    def _paragraphs(self, voice: Voice) -> Iterator[str]:
        sign, mark = SIGNS.get(self.mark, "·"), voice.say(f"mark.{self.mark}")
        yield voice.say("steps.line", sign=sign, number=str(self.number), reading=self.reading, mark=mark)
        yield from ("    " * (voice.form == "text") + each for each in self._sentences(voice, "equation"))


@dataclass(frozen=True)
class StepsVerdict(_Report):
    """On a whole hand derivation."""

    lines: tuple[MarkedLine, ...]
    data: tuple[str, ...] = ("x",)

    def _marked(self, *marks: Mark) -> list[MarkedLine]:
        return [line for line in self.lines if line.mark in marks]

    @property
    def first_error(self) -> int | None:
        """The number of the first wrong line."""
        return next((line.number for line in self._marked("wrong")), None)

    @property
    def verdict(self) -> Grade:
        return "wrong" if self._marked("wrong") else "unproved" if self._marked("unproved", "unread") else "correct"

    @property
    def rest_follows(self) -> bool:
        """Whether there is no further slip after the first."""
        return len(self._marked("wrong", "cancels")) < 2

    def _summary(self, voice: Voice) -> Iterator[str]:
        def numbers(*marks: Mark) -> tuple[str, ...]:
            return tuple(dict.fromkeys(str(line.number) for line in self._marked(*marks)))

        yield voice.say(f"steps.{self.verdict}", number=str(self.first_error), numbers=numbers("unproved", "unread"))
        if len(numbers("wrong")) > 1:
            yield voice.say("steps.further", numbers=numbers("wrong")[1:])
        if numbers("cancels"):
            yield voice.say("steps.cancels", numbers=numbers("cancels"))
        if self.first_error and self.rest_follows and numbers("follows"):
            yield voice.say("steps.rest")

    def _paragraphs(self, voice: Voice) -> Iterator[str]:
        for line in self.lines:
            yield from line._paragraphs(voice)
        yield "\n" * (voice.form == "text") + " ".join(self._summary(voice))

    def as_dict(self, lang: str = "en") -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        voice = Voice(lang, data=self.data)
        return {
            "verdict": self.verdict,
            "first_error": self.first_error,
            "rest_follows": self.rest_follows,
            "summary": " ".join(self._summary(voice)),
            "lines": [
                {"line": line.number, "mark": line.mark, "reading": voice.show(line.reading), **line._fields(voice)}
                for line in self.lines
            ],
        }

    def __repr__(self) -> str:
        return f"<StepsVerdict {self.verdict}{f' at line {self.first_error}' if self.first_error else ''}>"
