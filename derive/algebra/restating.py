"""Walk the expressions that a record holds, and replace parts of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from sympy import Basic, Symbol

from derive.expressions import Entry, Member, symbol
from derive.expressions.names import fresh_name
from derive.families.family import Family
from derive.model import Model

Record = TypeVar("Record")


def restated(record: Record, changes: Mapping[Basic, Basic]) -> Record:
    """Any record with these replacements made in every expression that it holds."""
    return mapped(record, lambda expression: expression.xreplace(changes))


def mapped(record: Record, change: Callable[[Basic], Basic]) -> Record:
    """Any record with this change made to every expression that it holds."""
    part: Any = record
    if isinstance(part, Basic):
        part = change(part)
    elif isinstance(part, tuple):
        part = tuple(mapped(each, change) for each in part)
    elif isinstance(part, Mapping):
        part = dict(mapped(tuple(part.items()), change))
    elif is_dataclass(part) and not isinstance(part, Family | type):
        part = replace(part, **{each.name: mapped(getattr(part, each.name), change) for each in fields(part)})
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


def unused(model: Model, *wishes: str, besides: Iterable[Basic] = ()) -> Symbol:
    """The first of these names that the model leaves free."""
    columns = [column for sample in model.samples for column in (sample.size, *sample.columns)]
    latent = (getattr(each.subject, "array", each.subject) for each in (*model.latent, *model.as_typed.effects))
    taken = {name.name for name in (*model.parameters, *model.constants, *columns, *latent, *model.reserved, *besides)}
    taken |= {str(name.rows) for name in (*model.parameters, *model.constants, *columns) if name.is_Matrix}
    taken |= {column.name.swapcase() for column in columns}  # a formula may write X for x, and x for a row of X
    return symbol(fresh_name(wishes, taken))
