"""Several models as one problem sheet, with or without the solutions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

from derive.errors import DeriveError
from derive.solution import Solution, Step
from derive.writeup.assumptions import assumption_steps
from derive.writeup.document import Story
from derive.writeup.glossary import with_glossary
from derive.writeup.publish import Publishable
from derive.writeup.result import title_step
from derive.writeup.story import tell


class Sheet(Publishable):
    """All the problems come first, so that the solutions can be held back. Options given here are defaults."""

    def __init__(self, solutions: Iterable[Solution], /, **defaults: Any) -> None:
        self._solved, self._defaults = tuple(solutions), defaults
        if not self._solved:
            raise DeriveError("a problem sheet needs at least one model")

    def stories(self, **options: Any) -> tuple[Step, list[Story]]:
        options = self._defaults | options
        title, has_solutions = options.pop("title", None), options.pop("solutions", True)
        told = [(number, each, tell(each, **options)) for number, each in enumerate(self._solved, 1)]
        stories = [_problem(*entry) for entry in told]
        stories += [_solution(number, story) for number, _, story in told if has_solutions]
        return Step("", "title.sheet" if title is None else "title.own", values={"title": title}), stories

    def __str__(self) -> str:
        return self.render()


def _questions(story: Story) -> dict[str, tuple[Step, ...]]:
    """What each further section answers. A step that answers a question says what it `asks`, and `about` what."""
    asked: defaultdict[str, dict[str, tuple[object, ...]]] = defaultdict(dict)
    for step in story.steps:
        if kind := str(step.values.get("asks", "")):
            about = step.values.get("about", ())
            subjects = (*asked[step.section].get(kind, ()), *(about if isinstance(about, tuple) else (about,)))
            asked[step.section][kind] = tuple(dict.fromkeys(subjects))
    return {
        section: tuple(Step("", f"ask.{kind}", values={"about": about}) for kind, about in kinds.items())
        for section, kinds in asked.items()
    }


def _problem(number: int, solution: Solution, story: Story) -> Story:
    title = title_step(solution)
    tasks = [Step("", title.reason.replace("title", "task"), values=title.values)]
    if questions := _questions(story):
        parts = zip(ascii_lowercase, [tuple(tasks), *questions.values()], strict=False)
        tasks = [step for letter, part in parts for step in _lettered(letter, part)]
    steps = [replace(step, section="") for step in assumption_steps(solution.problem)]
    return Story(Step("", "title.problem", values={"number": str(number)}), with_glossary([*steps, *tasks]), story.data)


def _lettered(letter: str, tasks: tuple[Step, ...]) -> list[Step]:
    """One paragraph, which opens with its letter."""
    steps = (Step("", "ask.part", values={"letter": letter}), *tasks)
    return [replace(step, values={**step.values, "heading": letter}) for step in steps]


def _solution(number: int, story: Story) -> Story:
    steps = tuple(step for step in story.steps if step.section != "assumptions")
    parts = [steps[0].section, *_questions(story)]
    letters = dict(zip(parts, ascii_lowercase, strict=False)) if parts[1:] else {}
    return replace(
        story, title=Step("", "title.solution", values={"number": str(number)}), steps=steps, letters=letters
    )
