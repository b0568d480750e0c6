"""From steps to a document: the sections, paragraphs and displays that a template receives, in its own markup."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple

from derive import printer
from derive.model import Law, Statement
from derive.phrases import Voice, markdown_maths, phrase_book
from derive.printer.blocks import Spelling
from derive.solution import Line, Step


@dataclass(frozen=True)
class Picture(Step):
    """A figure, whose sentence is its caption."""

    png: bytes = b""


@dataclass(frozen=True)
class Story:
    """One titled run of steps, in no language or format yet. `code` makes the cells that a notebook ends with."""

    title: Step
    steps: tuple[Step, ...]
    data: printer.Observed = ("x",)
    code: Callable[[], list[str]] = list
    letters: Mapping[str, str] = field(default_factory=dict)  # of the sections that answer the parts of a question


class Block(NamedTuple):
    kind: Literal["paragraph", "display", "figure"]
    text: str
    source: str = ""  # where a figure's image is


class Section(NamedTuple):
    key: str
    heading: str
    blocks: tuple[Block, ...]


class Part(NamedTuple):
    title: str
    sections: tuple[Section, ...]

    def texts(self) -> Iterator[str]:
        yield self.title
        for section in self.sections:
            yield section.heading
            yield from (block.text for block in section.blocks)


Place = Callable[[bytes], str]
"""Keeps a figure's image, and gives the address by which the document refers to it."""

_DISPLAYS: dict[str, tuple[Spelling, Callable[[str], str]]] = {
    "terminal": ("text", str),
    "markdown": ("latex", markdown_maths),
    "latex": ("latex", str),
    "html": ("mathml", '<math display="block">{}</math>'.format),
    "typst": ("typst", str),
}


def part_of(story: Story, voice: Voice, place: Place | None) -> Part:
    """Without a `place` for them, the figures are left out."""
    voice = replace(voice, data=story.data)
    steps = [step for step in _with_left_sides(story.steps) if place or not isinstance(step, Picture)]
    sections = []
    for (key, subject), run in groupby(steps, lambda step: (step.section, step.values.get("heading"))):
        heading = voice.say(f"section.{key}", heading=subject) if key else ""
        heading = (
            voice.say("section.lettered", letter=story.letters[key], heading=heading)
            if key in story.letters
            else heading
        )
        sections.append(Section(key, heading, tuple(_blocks(list(run), voice, place))))
    return Part(sentence(story.title, voice), tuple(sections))


def sentence(step: Step, voice: Voice) -> str:
    """A value that is itself a step is a clause of the sentence."""

    def spoken(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(spoken, value))
        return sentence(value, voice) if isinstance(value, Step) else _in_notation(value)

    return voice.say(f"step.{step.reason}", **{name: spoken(value) for name, value in step.values.items()})


def _in_notation(thing: object) -> object:
    return printer.InNotation(thing) if isinstance(thing, Statement | Law) else thing


def _with_left_sides(steps: Sequence[Step]) -> Iterator[Step]:
    """After a sentence, a line that continues an earlier one repeats its left side."""
    chain: Line | None = None
    for step in steps:
        lines = list(step.lines)
        for place, line in enumerate(lines):
            if isinstance(line, Line):
                chain = line if line.left is not None or chain is None else continued(chain, line)
                lines[place] = line if place else chain
        yield replace(step, lines=tuple(lines))


def continued(earlier: Line, later: Line) -> Line:
    """a ∝ b = c gives a ∝ c."""
    return Line(earlier.left, later.right, earlier.relation if later.relation == "=" else later.relation)


def _blocks(steps: list[Step], voice: Voice, place: Place | None) -> Iterator[Block]:
    spelling, wrapped = _DISPLAYS[voice.form]
    paragraph: list[str] = []
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        text = sentence(step, voice)
        if paragraph and step.values.get("opens"):
            yield Block("paragraph", " ".join(paragraph))
            paragraph = []
        if not isinstance(step, Picture):
            paragraph += [text] if text else []
        if paragraph and (
            step.lines or step.reason == "gloss.where" or following is None or isinstance(following, Picture)
        ):
            yield Block("paragraph", " ".join(paragraph))
            paragraph = []
        if isinstance(step, Picture) and place:
            yield Block("figure", text, place(step.png))
        lines = [*map(_in_notation, step.lines)]
        for display in printer.displays(lines, spelling, _stop(following, voice), voice.data) if lines else ():
            yield Block("display", wrapped(display))


def _stop(following: Step | None, voice: Voice) -> str:
    return phrase_book(voice.lang)["punctuation.comma" if following and carries_on(following) else "punctuation.stop"]


def carries_on(step: Step) -> bool:
    """Whether the step's words finish the sentence of the step before, as "where …" does."""
    return phrase_book("en")[f"step.{step.reason}"][:1].islower()


def sentences(steps: Iterable[Step]) -> list[list[Step]]:
    found: list[list[Step]] = []
    for step in steps:
        if found and carries_on(step):
            found[-1].append(step)
        else:
            found.append([step])
    return found
