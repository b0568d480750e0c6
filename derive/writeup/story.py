"""The whole story of one solved model, in the order that it is told, with every line checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sympy import MatrixSymbol, Symbol

from derive import printer
from derive.check import check_lines
from derive.errors import DeriveError
from derive.solution import Line, Solution, Step
from derive.writeup.assumptions import assumption_steps
from derive.writeup.cases import case_steps
from derive.writeup.document import Story, continued
from derive.writeup.glossary import with_glossary
from derive.writeup.meaning import meaning_steps
from derive.writeup.publish import Publishable
from derive.writeup.result import result_steps, title_step

DETAILS = ("full", "brief")


@dataclass(frozen=True)
class WriteUp(Publishable):
    solution: Solution

    def stories(self, **options: Any) -> tuple[None, list[Story]]:
        return None, [tell(self.solution, **options)]


def tell(
    solution: Solution,
    *,
    title: str | None = None,
    detail: str = "full",
    sections: Iterable[str] = (),
    data: Mapping[str, Any] | None = None,
    figures: bool = True,
) -> Story:
    """`sections` names further results from `derive.inference.SECTIONS`, and `data` adds a worked example."""
    if detail not in DETAILS:
        raise DeriveError(f"unknown detail {detail!r}; choose from {', '.join(DETAILS)}")
    proof = solution.steps if detail == "full" else tuple(map(_without_working, _without_routine(solution.steps)))
    result, closing = result_steps(solution), case_steps(solution)
    closing += meaning_steps(solution) if detail == "full" else []
    observed = solution.problem.model.observed_names
    require_checked(solution, (*proof, *result, *closing), observed)
    steps = [*assumption_steps(solution.problem), *result, *proof, *closing, *_inference_steps(solution, sections)]
    if data is not None:
        from derive.writeup.example import example_steps

        steps += example_steps(solution, data, figures)
    heading = title_step(solution) if title is None else Step("", "title.own", values={"title": title})
    return Story(heading, with_glossary(steps), observed, partial(_code_cells, solution, data))


def require_checked(solution: Solution, steps: Iterable[Step], observed: tuple[str, ...]) -> None:
    """Read each line back from its LaTeX, so that what is tested is what is printed."""
    lines = [line for step in steps for line in step.lines if isinstance(line, Line)]
    wrong = check_lines(solution, [printer.latex(line, observed) for line in lines]).first_error
    if wrong is not None:
        raise DeriveError(
            f"the write-up is withheld, because this line failed its check: {printer.text(lines[wrong - 1], observed)}"
        )


def _without_routine(steps: Iterable[Step]) -> Iterator[Step]:
    """A line that continued a dropped one takes over its left side. A step that defines a name is never dropped."""
    dropped: Line | None = None
    for step in steps:
        if step.routine and not any(isinstance(line.left, Symbol | MatrixSymbol) for line in step.lines):
            for line in step.lines:
                dropped = continued(dropped, line) if dropped and line.left is None else line
        elif dropped and step.lines:
            first, *rest = step.lines
            yield replace(step, lines=(continued(dropped, first) if first.left is None else first, *rest))
            dropped = None
        else:
            yield step


def _without_working(step: Step) -> Step:
    """a = b = c becomes a = c."""
    lines: list[Line] = []
    for line in step.lines:
        lines.append(continued(lines.pop(), line) if lines and line.left is None and line.relation == "=" else line)
    return replace(step, lines=tuple(lines))


def _inference_steps(solution: Solution, sections: Iterable[str]) -> tuple[Step, ...]:
    if not (names := [sections] if isinstance(sections, str) else list(sections)):
        return ()
    from derive.inference import SECTIONS, Inference

    if unknown := [name for name in names if name not in SECTIONS]:
        raise DeriveError(f"unknown section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    return Inference(solution).steps(*names)


def _code_cells(solution: Solution, data: Mapping[str, Any] | None) -> list[str]:
    from derive.writeup.cells import code_cells  # loads NumPy

    return code_cells(solution, data)
