"""A parameter that is found just as an earlier one was, as μ₂ is after μ₁, gets its answer without the working."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from sympy import Basic

from derive.algebra.arrays import unhatted
from derive.expressions import Entry, Hat
from derive.solution import Line, Step

Shape = tuple[object, ...]


def without_repeated_working(steps: Sequence[Step]) -> Iterator[Step]:
    earlier: dict[Shape, Basic] = {}
    for (section, unit), group in groupby(steps, lambda step: (step.section, step.values.get("heading"))):
        run = list(group)
        if not isinstance(unit, Basic) or not all(map(_is_plain_working, run)) or not (answer := _answer(run, unit)):
            yield from run
            continue
        twin = earlier.setdefault(tuple(_shape(line.right) for step in run for line in step.lines), unit)
        if twin == unit:
            yield from run
        else:
            yield Step(section, "chain.likewise", (answer,), {"heading": unit, "twin": twin})


def _is_plain_working(step: Step) -> bool:
    return step.reason.startswith("root.") or step.reason == "chain.settled"


def _answer(run: Sequence[Step], unit: Basic) -> Line | None:
    """The last value that a chain of lines gives to the estimate."""
    left, answer = None, None
    for line in (line for step in run for line in step.lines):
        left = left if line.left is None else line.left
        answer = Line(left, line.right) if left is not None and left.has(Hat) and unhatted(left) == unit else answer
    return answer


def _shape(expression: Basic) -> Shape:
    """The expression but for its names and subscripts."""
    if isinstance(expression, Entry) or not expression.args:
        return (expression if expression.is_Number else type(expression).__name__,)
    parts = [_shape(part) for part in expression.args]
    return (type(expression).__name__, *(sorted(parts, key=str) if expression.is_Add or expression.is_Mul else parts))
