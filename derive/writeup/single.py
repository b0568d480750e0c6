"""A write-up for a single observation, which has no index, no product and no sum."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from derive import printer
from derive.algebra.restating import mapped
from derive.expressions.single import One, observation, without_sums
from derive.model import Model
from derive.solution import Line, Step

# What speaks of a sample, with what is said in its place.
_ALONE = {
    "likelihood.densities": "likelihood.one_density",
    "likelihood.masses": "likelihood.one_mass",
    "likelihood.truncated": "likelihood.one_truncated",
    "likelihood.support": "likelihood.one_support",
}
_OF_MANY = tuple(
    f"meaning.{each}"
    for each in ["mean", "share", "median", "least", "greatest", "reciprocal", "deviation", "moments", "fades"]
)


def for_single_observations(steps: Iterable[Step], model: Model) -> list[Step]:
    if not model.single_columns:
        return list(steps)
    steps = mapped(tuple(steps), partial(without_sums, columns=model.single_columns))
    if all(isinstance(sample.size, One) for sample in model.samples):
        steps = (step for step in steps if not step.reason.startswith(_OF_MANY))
    if len(model.observations) == 1:
        steps = (replace(step, reason=_ALONE.get(step.reason, step.reason)) for step in steps)
    return list(_without_repeats(steps))


def observed(model: Model) -> printer.Observed:
    """What a posterior is conditioned on."""
    subjects = (statement.subject for statement in model.observations)
    return tuple(observation(each) if each in model.single_columns else each.name for each in subjects)


def _without_repeats(steps: Iterable[Step]) -> Iterator[Step]:
    """Lines that differed only in their sums are now the same."""
    for step in steps:
        lines = list(step.lines[:1])
        for line in step.lines[1:]:
            is_continued = isinstance(line, Line) and line.left is None
            if not is_continued or printer.text(line.right) != printer.text(lines[-1].right):
                lines.append(line)
        is_empty = lines and all(isinstance(line, Line) and line.left == line.right for line in lines)
        yield from [] if is_empty else [replace(step, lines=tuple(lines))]
