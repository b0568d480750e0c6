"""A program: straight-line statements, which a back end prints in its own language.

Mathematics stays SymPy. Besides it, code holds only calls of the runtime's functions, and plain Python data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from sympy import Basic, Dummy, Symbol, true

from derive.codegen.names import Names
from derive.errors import ModelError

Reader = Callable[[str, Any], Any]  # turns what the user passed under a name into an array
Code = Any
"""An expression, one of the classes below, a function or class of the runtime, or a literal or container of code."""


class NoShortForm(ModelError):
    """The message says what the model needs that a short program lacks."""


@dataclass(frozen=True)
class Call:
    function: Code
    arguments: tuple[Code, ...]
    keywords: Mapping[str, Code]


def call(function: Code, /, *arguments: Code, **keywords: Code) -> Call:
    return Call(function, arguments, keywords)


@dataclass(frozen=True)
class Field:
    """An attribute of a value."""

    owner: Code
    name: str


def method(owner: Code, name: str, /, *arguments: Code, **keywords: Code) -> Call:
    return Call(Field(owner, name), arguments, keywords)


@dataclass(frozen=True)
class Item:
    owner: Code
    key: Code


@dataclass(frozen=True)
class Lambda:
    parameters: tuple[Basic, ...]
    body: Code


@dataclass(frozen=True)
class Let:
    """Binds a name, an attribute or a tuple of names. If it `may_refuse`, it stays even where nothing reads it."""

    target: Code
    value: Code
    may_refuse: bool = False


@dataclass(frozen=True)
class Do:
    action: Call


@dataclass(frozen=True)
class Define:
    """A function. It may read the variables of the one around it. If it `is_quiet`, NumPy warns of nothing in it."""

    name: Symbol
    parameters: tuple[Basic, ...]
    body: tuple[Statement, ...]
    result: Code
    doc: str = ""
    is_quiet: bool = False


@dataclass(frozen=True)
class Open:
    """Binds the total weight of some rows, whose `columns` later statements then read."""

    rows: Symbol
    size: Symbol
    columns: tuple[Basic, ...]


@dataclass(frozen=True)
class Reduce:
    """One pass over some rows. After the `steps`, each of the `results` is a statistic that merges by `+`.

    They may read the `columns` and `WEIGHTS`. A pass that needs no estimate `is_first`.
    """

    rows: Symbol
    columns: tuple[Basic, ...]
    steps: tuple[Let, ...]
    results: Mapping[Symbol, Code]
    hint: str = "sums"
    is_first: bool = False


@dataclass(frozen=True)
class RowRule:
    """Every row of a `column` must pass the `test`, which is to do the `demand`. The `finding` has {} for its value."""

    value: Code
    test: Code
    column: str
    demand: str
    finding: str = ""
    is_by_entry: bool = False

    @property
    def message(self) -> str:
        return f"{self.finding or self.column + ' is {}'} in row {{}}, but must {self.demand}"


@dataclass(frozen=True)
class Validate:
    """Refuses the first row to break a rule, unless a quicker screen was `passed`."""

    rows: Symbol
    columns: tuple[Basic, ...]
    rules: tuple[RowRule, ...]
    passed: Code = False
    is_finite: Code = true  # the part of that screen which fails when the statistics overflow


@dataclass(frozen=True)
class Require:
    """Refuses the data sets where a condition holds: `unless` is its failure. The `values` fill the message's {}."""

    unless: Code
    error: type
    message: str
    values: tuple[Code, ...] = ()


@dataclass(frozen=True)
class Note:
    where: Code
    message: str
    values: tuple[Code, ...] = ()


Statement = Let | Do | Define | Open | Reduce | Validate | Require | Note

OUTCOME, WEIGHTS = Dummy("outcome"), Dummy("weights")
"""Each function's record of refusals and notes, the weights of a block of rows, and the shape of the batch."""


def parts_of(code: Code) -> Iterable[Code]:
    """What some code is directly made of."""
    if isinstance(code, dict):
        return code.values()
    if isinstance(code, tuple | list):
        return code
    is_node = is_dataclass(code) and type(code).__module__ == __name__
    return [getattr(code, each.name) for each in fields(code)] if is_node else ()


def with_expressions(code: Code, change: Callable[[Basic], Basic]) -> Code:
    """With a change made to each expression that is worked out at once, so not to those of a `Lambda`."""
    if isinstance(code, Basic):
        return change(code)
    if isinstance(code, dict):
        return {key: with_expressions(value, change) for key, value in code.items()}
    if isinstance(code, tuple | list):
        return type(code)(with_expressions(part, change) for part in code)
    if isinstance(code, Call | Field | Item | RowRule):
        return type(code)(*(with_expressions(part, change) for part in parts_of(code)))
    return code


@dataclass(frozen=True)
class Program:
    """`solve` takes each sample's rows and then the constants, and gives an `Outcome`.

    It is `batched` if those may have an axis over data sets. If it reads each sample in one first pass, `summarise` has
    a function for each that makes only that pass. `statistics` says what each result of that pass means, by the
    sample's size and the label that it goes by, if any. `restate` puts an expression in those results, for the
    parameters of the whole or of a part.
    """

    solve: Define
    names: Names
    readers: Mapping[Basic, Reader]
    batched: bool = False
    summarise: tuple[Define, ...] = ()
    statistics: Mapping[tuple[Symbol, str], list[str]] = field(default_factory=dict)
    restate: Mapping[tuple[Basic, ...], Callable[..., Basic]] = field(default_factory=dict)

    @property
    def streams(self) -> bool:
        return bool(self.summarise)
