"""The short form of a program: what one data set in memory needs, in terms that every language has.

Arrays are in index notation. A statement holds for every value of its target's indices, so one back end prints it as
an operation on whole arrays and another as a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from sympy import Basic, Dummy, Expr
from sympy.logic.boolalg import Boolean

from derive.codegen.program import Let, Require
from derive.codegen.short.nodes import (
    At,
    Index,
    array_of,
)
from derive.expressions import Column
from derive.expressions.lags import lag_of

BLUR = Dummy("blur", real=True)  # the width of each kink, in units


@dataclass(frozen=True)
class For:
    counter: Dummy
    count: Expr
    body: Block


@dataclass(frozen=True)
class If:
    condition: Boolean
    body: Block


@dataclass(frozen=True)
class Jump:
    keyword: Literal["break", "continue"]


@dataclass(frozen=True)
class Comment:
    text: str


Statement = Let | Require | For | If | Jump | Comment
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Input:
    """A column has its sample's count of rows first in its `shape`. Labels become codes from 0, of so many `levels`.

    Numbers that pick entries as well have their `codes` under another name.
    """

    symbol: Basic
    shape: tuple[Expr, ...] = ()
    kind: Literal["numbers", "labels", "text"] = "numbers"
    levels: Expr | None = None
    codes: Basic | None = None
    is_one_row: bool = False  # a lone vector is one row of this matrix, and not its one column


@dataclass(frozen=True)
class Table:
    """The columns that share one sample's rows, with the name of their `weights` in a program that takes any."""

    count: Basic
    columns: tuple[Input, ...]
    weights: Basic | None = None

    @property
    def order(self) -> int:
        """How many first rows the caller passes that are only the past of the others."""
        return max((lag.steps for each in self.columns if (lag := lag_of(each.symbol))), default=0)

    @property
    def shifts(self) -> list[tuple[Input, Basic, int]]:
        """Each column of a series, the given one that it is cut from, and its lag. The lagged ones come first."""
        lags = [(each, lag_of(each.symbol)) for each in self.columns] if self.order else []
        past = [(each, Column(lag.source), lag.steps) for each, lag in lags if lag]
        return [*past, *((each, each.symbol, 0) for each, lag in lags if not lag)]


@dataclass(frozen=True)
class ShortProgram:
    """`sizes` are the whole numbers that the inputs' shapes give, and `shapes` has that of every array.

    The `checks` refuse bad inputs, and the `body` then binds the `outputs`.
    """

    tables: tuple[Table, ...]
    constants: tuple[Input, ...]
    sizes: tuple[Basic, ...]
    shapes: Mapping[Basic, tuple[Expr, ...]]
    checks: Block
    body: Block
    outputs: Mapping[str, Basic]

    @property
    def rounds_kinks(self) -> bool:
        """Then it refuses a tie, of which the full program gives the middle."""
        return BLUR in writes(*self.body)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (*(column for table in self.tables for column in table.columns), *self.constants)

    @property
    def labelled(self) -> dict[Expr, list[Input]]:
        """The columns that have codes, by their number of labels. Those that share it are coded together."""
        found: dict[Expr, list[Input]] = {}
        for each in self.inputs:
            if each.levels is not None:
                found.setdefault(each.levels, []).append(each)
        return found

    @property
    def arguments(self) -> tuple[Input, ...]:
        """The inputs that the caller passes."""
        return tuple(each for each in self.inputs if not lag_of(each.symbol))


def walk(block: Iterable[Statement]) -> Iterator[Statement]:
    """Each statement, followed by those inside it."""
    for statement in block:
        yield statement
        if isinstance(statement, For | If):
            yield from walk(statement.body)


def expressions_of(statement: Statement) -> tuple[Basic, ...]:
    """Its own, and not those of the statements inside it."""
    match statement:
        case Let(target, value):
            return target, value
        case Require(unless=condition) | If(condition) | For(count=condition):
            return (condition,)
    return ()


def rewritten(statement: Statement, change: Callable[[Any], Any]) -> Statement:
    """With a change made to every expression in it."""
    match statement:
        case Let(target, value):
            return Let(change(target), change(value))
        case Require(unless):
            return replace(statement, unless=change(unless))
        case If(condition, body):
            return If(change(condition), tuple(rewritten(each, change) for each in body))
        case For(counter, count, body):
            return For(counter, change(count), tuple(rewritten(each, change) for each in body))
    return statement


def reads(*block: Statement) -> set[Basic]:
    """The names whose values some statements use, with those in the lengths that they run over."""
    found: set[Basic] = set()
    for statement in walk(block):
        parts = expressions_of(statement)
        if isinstance(statement, Let):
            parts = (*statement.target.args[1:], statement.value) if isinstance(statement.target, At) else parts[1:]
        found = found.union(*(part.free_symbols for part in parts))
    indices = {name for name in found if isinstance(name, Index)}
    return found.union(*(index.length.free_symbols for index in indices)) - indices


def writes(*block: Statement) -> set[Basic]:
    return {array_of(statement.target) for statement in walk(block) if isinstance(statement, Let)}


def pruned(block: Block, wanted: Iterable[Basic]) -> Block:
    """Without the statements whose results nothing needs."""
    live, known = set(wanted), -1
    while len(live) != known:
        known = len(live)
        live |= reads(*_only(block, live))
    return _only(block, live)


def _only(block: Block, live: set[Basic]) -> Block:
    kept: list[Statement] = []
    for statement in block:
        if isinstance(statement, For | If):
            body = _only(statement.body, live)
            kept += [replace(statement, body=body)] if any(not isinstance(each, Comment) for each in body) else []
        elif not isinstance(statement, Let) or array_of(statement.target) in live:
            kept.append(statement)
    return tuple(kept)
