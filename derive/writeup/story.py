"""The whole story of one solved model, in the order that it is told, with every line checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from typing import Any

from sympy import MatrixSymbol, S, Symbol

from derive.algebra.facts import Facts
from derive.algebra.restating import restated
from derive.errors import DeriveError
from derive.expressions import Across, Total
from derive.solution import Line, Solution, Step
from derive.writeup.assumptions import assumption_steps
from derive.writeup.cases import case_steps
from derive.writeup.checks import (
    require_as_meant,
    require_cases_true,
    require_sections_true,
    require_true,
    require_worked_out,
)
from derive.writeup.document import Story, continued
from derive.writeup.glossary import with_glossary
from derive.writeup.meaning import meaning_steps
from derive.writeup.naming import abbreviations, definitions_of, in_names, introduced, own_names, with_plain_labels
from derive.writeup.publish import Publishable
from derive.writeup.repeats import without_repeated_working
from derive.writeup.result import function_results, result_steps, title_step
from derive.writeup.single import for_single_observations, observed
from derive.writeup.whole_numbers import in_whole_numbers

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
    null: str | None = None,
    data: Mapping[str, Any] | None = None,
    figures: bool = True,
) -> Story:
    """`sections` names further results from `derive.inference.SECTIONS`, `null` adds a test, and `data` an example."""
    if detail not in DETAILS:
        raise DeriveError(f"unknown detail {detail!r}; choose from {', '.join(DETAILS)}")
    fitted, solution = solution, with_plain_labels(solution)
    model = solution.problem.model
    lengths = {size: S(count) for size, count in model.listed_lengths.items()}
    stated, told = restated((tuple(result_steps(solution)), _in_detail(solution.steps, detail)), lengths)
    stated, told = in_whole_numbers((stated, told), Facts.of(solution.problem))
    closing = [*case_steps(solution), *filter(_is_a_case, told), *(meaning_steps(solution) if detail == "full" else ())]
    told = tuple(without_repeated_working([*filterfalse(_is_a_case, told)]))
    own, short = own_names(model), abbreviations([*stated, *told], model)
    in_result = {value: name for value, name in short.items() if not isinstance(value, Total | Across)}
    result, proof = in_names(stated, own | in_result), in_names(told, own | short)
    further = _inference_steps(solution, sections, null)
    require_true(solution, definitions_of(own | short), (*proof, *result, *closing))
    require_as_meant(solution, (*result, *proof, *closing))
    require_cases_true(solution.problem, closing)
    argument = introduced([*result, *function_results(further), *proof], short)
    steps = [*_with_asides(argument, detail), *in_names(closing, in_result), *further]
    if data is not None:
        from derive.writeup.example import example_steps

        example = example_steps(fitted, data, figures)
        require_worked_out(fitted, example)
        steps += example
    heading = title_step(solution) if title is None else Step("", "title.own", values={"title": title})
    steps = [*assumption_steps(solution.problem), *for_single_observations(steps, model)]
    return Story(heading, with_glossary(steps), observed(model), partial(_code_cells, fitted, data))


def _is_a_case(step: Step) -> bool:
    """A search states its cases among its steps, but the page has them all under one heading."""
    return step.section == "cases"


def _in_detail(steps: tuple[Step, ...], detail: str) -> tuple[Step, ...]:
    return steps if detail == "full" else tuple(map(_without_working, _without_routine(steps)))


def _with_asides(steps: Iterable[Step], detail: str) -> Iterator[Step]:
    """After a step, those of the other problem that it leads to, each checked against that problem."""
    for step in steps:
        yield replace(step, aside=None)
        if (aside := step.aside) is not None:
            cases = (replace(each, section="side_cases") for each in case_steps(aside))
            own = (*_in_detail(aside.steps, detail), *cases)
            if aside.estimates:
                require_true(aside, (), own)
                require_as_meant(aside, own)
            else:  # a posterior's integrals
                require_sections_true(aside, own)
            yield from for_single_observations([*own], aside.problem.model)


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


def _inference_steps(solution: Solution, sections: Iterable[str], null: str | None) -> tuple[Step, ...]:
    names = [sections] if isinstance(sections, str) else list(sections)
    if not names and null is None and not solution.problem.model.estimands:
        return ()
    from derive.inference import Inference

    inference = Inference.of(solution)
    steps = inference.steps(*names, null=null)
    require_sections_true(solution, [step for step in steps if step.section != "test"])
    if null is not None:
        require_sections_true(inference.under(null).solution, [step for step in steps if step.section == "test"])
    return steps


def _code_cells(solution: Solution, data: Mapping[str, Any] | None) -> list[str]:
    from derive.writeup.cells import code_cells  # loads NumPy

    return code_cells(solution, data)
