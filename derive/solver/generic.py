"""Restate what was said of plain symbols for the entries of vectors, and back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import count
from typing import Any, TypeVar

from sympy import Basic, Symbol

from derive.expressions import CONST, Entry, Quantity, symbol
from derive.expressions.labels import Member
from derive.families.family import Family
from derive.model import Model
from derive.solution import Line, Solution, Step

Record = TypeVar("Record")


def restated(record: Record, changes: Mapping[Basic, Basic]) -> Record:
    """Any record with these replacements made in every expression that it holds."""
    part: Any = record
    if isinstance(part, Basic):
        part = part.xreplace(changes)
    elif isinstance(part, tuple):
        part = tuple(restated(each, changes) for each in part)
    elif isinstance(part, Mapping):
        part = dict(restated(tuple(part.items()), changes))
    elif is_dataclass(part) and not isinstance(part, Family | type):
        part = replace(part, **{each.name: restated(getattr(part, each.name), changes) for each in fields(part)})
    return part


def expressions_in(record: Any) -> Iterator[Basic]:
    if isinstance(record, Basic):
        yield record
    elif isinstance(record, tuple | Mapping):
        for each in record.items() if isinstance(record, Mapping) else record:
            yield from expressions_in(each)
    elif is_dataclass(record) and not isinstance(record, Family):
        yield from expressions_in(tuple(getattr(record, each.name) for each in fields(record)))


def found_in(record: Any, *kinds: type) -> list[Any]:
    """The nodes of these kinds, in a fixed order."""
    return sorted({node for part in expressions_in(record) for node in part.atoms(*kinds)}, key=str)


def names_in(record: Any) -> set[Basic]:
    return {name for part in expressions_in(record) for name in part.free_symbols}


def picks(record: Any) -> list[Entry | Member]:
    """The entries that a name picks: a column of labels, or a generic index."""
    return [node for node in found_in(record, Entry, Member) if node.index.is_Symbol]


def plain_name(pick: Entry | Member) -> Basic:
    """What stands for one label's entry in the model of that label alone."""
    return pick.array if isinstance(pick, Member) else symbol(pick.array.name)


def without_picks(record: Record) -> Record:
    return restated(record, {each: plain_name(each) for each in picks(record)})


def unused(model: Model, *wishes: str, besides: Iterable[Basic] = ()) -> Symbol:
    """The first of these names that the model leaves free."""
    columns = [column for sample in model.samples for column in (sample.size, *sample.columns)]
    latent = (statement.subject for statement in model.latent)
    taken = {name.name for name in (*model.parameters, *model.constants, *columns, *latent, *besides)}
    taken |= {column.name.upper() for column in columns}  # a formula may write X for x
    spare = (f"{wishes[0]}_{number}" for number in count(1))
    return symbol(next(name for names in (wishes, spare) for name in names if name not in taken))


def argued(solution: Solution, section: str, changes: Mapping[Basic, Basic], kind: str | None = None) -> list[Step]:
    """The steps that maximise a part of the objective, restated for the whole, which is a `Quantity` of this `kind`."""
    proof = (step for step in solution.steps if step.section not in ("likelihood", "posterior"))
    steps = restated(tuple(step for step in proof if step.lines or step.section != "joint"), changes)
    if kind:
        steps = restated(steps, {each: Quantity(kind, *each.at) for each in found_in(steps, Quantity)})
    shown, heading = [], None
    for step in steps:
        values = {**step.values, "heading": (heading := step.values.get("heading", heading))}
        shown.append(replace(step, section=section, lines=tuple(map(_up_to_constant, step.lines)), values=values))
    return shown


def headed(steps: Iterable[Step], heading: object) -> list[Step]:
    """The steps under one heading, which names what they maximise in."""
    return [replace(step, values={**step.values, "heading": heading}) for step in steps]


def _up_to_constant(line: Line) -> Line:
    whole = isinstance(line.left, Quantity) and not line.right.has(CONST)
    return replace(line, right=line.right + CONST) if whole else line
