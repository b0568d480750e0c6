"""Several models as one problem sheet, with or without the solutions."""

from collections.abc import Iterable
from dataclasses import replace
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
        numbered = list(enumerate(self._solved, 1))
        stories = [_problem(*entry) for entry in numbered]
        stories += [_solution(*entry, options) for entry in numbered if has_solutions]
        return Step("", "title.sheet" if title is None else "title.own", values={"title": title}), stories

    def __str__(self) -> str:
        return self.render()


def _problem(number: int, solution: Solution) -> Story:
    title = title_step(solution)
    task = Step("", title.reason.replace("title", "task"), values=title.values)
    steps = [replace(step, section="") for step in assumption_steps(solution.problem)]
    return Story(Step("", "title.problem", values={"number": str(number)}), with_glossary([*steps, task]))


def _solution(number: int, solution: Solution, options: dict[str, Any]) -> Story:
    story = tell(solution, **options)
    steps = tuple(step for step in story.steps if step.section != "assumptions")
    return replace(story, title=Step("", "title.solution", values={"number": str(number)}), steps=steps)
