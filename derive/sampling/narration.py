"""Steps that any section of a write-up may use."""

from collections.abc import Iterable
from dataclasses import replace

from sympy import Basic

from derive.solution import Line, Step


def said(reason: str, *lines: object, **values: object) -> Step:
    """A step that belongs to whichever section uses it."""
    return Step("", reason, lines, values)  # type: ignore[arg-type]


def in_turn(parts: Iterable[tuple[Basic, Iterable[Step]]]) -> tuple[Step, ...]:
    """The steps for each of several subjects, with a new paragraph for each after the first."""
    lead_ins = ((said("next", subject=subject, opens=True), *steps) for subject, steps in parts)
    return tuple(step for steps in lead_ins for step in steps)[1:]


def borrowed(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Steps of another part, which are working here and answer no question of their own."""
    return tuple(
        replace(step, section="", values={k: v for k, v in step.values.items() if k not in ("asks", "about")})
        for step in steps
    )


def chain(left: object, *sides: object) -> tuple[Line, ...]:
    """left = … = the last side, with no side said twice."""
    first, *rest = [side for side in dict.fromkeys(sides) if side is not None and side != left] or [left]
    return (Line(left, first), *(Line(None, side) for side in rest))
