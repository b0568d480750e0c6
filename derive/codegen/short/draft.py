"""The statements of a short program as they are written, and what the model's names stand for there."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from sympy import (
    Basic,
    Dummy,
    Expr,
    S,
    Symbol,
)

from derive.codegen.nodes import Fails
from derive.codegen.program import Let, Require
from derive.codegen.short.naming import Hints
from derive.codegen.short.nodes import Index, Matches, at, is_definite
from derive.codegen.short.program import Statement

Value = Callable[..., Expr]  # from the places along a name's own axes to its entry there


@dataclass(frozen=True)
class Rows:
    index: Index
    weight: Expr = S.One


@dataclass
class Draft:
    """A name of the model stands for itself, unless it has one of the `values`, or is a label or index with `places`.

    `rows` are those of each sample, by its size. A program that `is_quick` tries the plain form of a statistic first,
    and takes the careful one only where that has cancelled. `refined` has a better formula for some names, which is
    worth having only if one of some others is needed anyway. The `checked` values are finite unless something
    overflowed.
    """

    is_quick: bool = False
    has_wide_numbers: bool = False
    names: Hints = field(default_factory=Hints)
    body: list[Statement] = field(default_factory=list)
    shapes: dict[Basic, tuple[Expr, ...]] = field(default_factory=dict)
    rows: Mapping[Symbol, Rows] = field(default_factory=dict)
    values: dict[Basic, Value] = field(default_factory=dict)
    places: dict[Basic, Expr] = field(default_factory=dict)
    refined: dict[Basic, tuple[set[Basic], Expr]] = field(default_factory=dict)
    checked: list[Basic] = field(default_factory=list)
    squares: list[Basic] = field(default_factory=list)  # sums of squares, which may underflow
    when_zero: dict[Basic, str] = field(default_factory=dict)
    stored: dict[Basic, Basic] = field(default_factory=dict)  # the arrays that hold some matrix expressions

    def inner(self) -> Self:
        """For a part of the model that has names of its own. Its statements go where this one's do."""
        return replace(self, values={**self.values}, places={**self.places}, stored={})

    def at_rows(self, index: Index, row: Expr) -> Self:
        """For a part that reads only some rows of a sample: at each of its own, that `row` of the whole."""

        def moved(value: Value) -> Value:
            return lambda *places: value(*places).xreplace({index: row})

        values = {name: moved(value) for name, value in self.values.items()}
        places = {name: place.xreplace({index: row}) for name, place in self.places.items()}
        return replace(self, values=values, places=places, stored={})

    @contextmanager
    def block(self) -> Iterator[list[Statement]]:
        """Gathers the statements that are written meanwhile, for the body of a loop or a branch."""
        start, stored, found = len(self.body), {**self.stored}, list[Statement]()
        yield found
        found += self.body[start:]
        del self.body[start:]
        self.stored = stored

    def add(self, *statements: Statement) -> None:
        self.body.extend(statements)

    def define(self, hint: str, value: Expr, *axes: Index, is_integer: bool = False) -> Expr:
        """A new name for a value in index notation, and its entry at the same indices."""
        name = Dummy(hint, integer=True) if is_integer else self.names.fresh(hint)
        self.shapes |= {name: tuple(index.length for index in axes)} if axes else {}
        self.add(Let(at(name, *axes), S(value)))
        return at(name, *axes)

    def require(self, condition: Basic, error: type, message: str) -> None:
        """Refuses unless a condition in index notation holds, as it never does of NaN."""
        if condition is not S.true:
            self.add(Require(Fails(condition), error, message))

    def is_definite(self, matrix: Expr, row: Index, column: Index, margin: Expr) -> Basic:
        """Whether a matrix in index notation stays positive definite when its diagonal loses the `margin`."""
        lessened = self.define("lessened", matrix - Matches(row, column) * margin, row, column)
        return is_definite(lessened.array)
