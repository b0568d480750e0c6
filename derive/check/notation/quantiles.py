"""The quantiles in the end of an interval, such as t_{n-1, α/2}, as named constants."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sympy import Basic, Expr, Symbol

from derive.algebra.rational import distribute
from derive.check.claims.trials import Claim
from derive.check.notation.formulas import LoneFormulas
from derive.check.notation.notation import Definition, Notation
from derive.domains import OPEN_UNIT, POSITIVE
from derive.errors import ModelError
from derive.expressions import Subscripted, symbol
from derive.language import read_formula
from derive.model import Model
from derive.printer import text
from derive.solution import Solution

if TYPE_CHECKING:
    from derive.inference.records import Intervals

_QUANTILE = re.compile(
    r"(?<![A-Za-z\\])(?:(?P<z>[zZ])|(?P<t>t)|(?P<F>F)|(?P<chi>(?:\\?chi|χ)(?:\^\{?2\}?|²|2)?))"
    r"_\{(?P<below>(?:[^{}]|\{[^{}]*\})*)\}(?(chi)(?:\^\{?2\}?|²)?)"
)
_SYMMETRIC = ("z", "t")


def readings_of_an_end(
    solution: Solution, formula: str, end: Expr, intervals: Intervals
) -> Iterator[tuple[Solution, Claim]]:
    """The model with a constant for each quantile, and the claim in those.

    A subscript is the probability above a point in some books and below it in others, so both readings are given.
    """
    problem, tail = solution.problem, intervals.tail
    if end.has(Subscripted) and not _QUANTILE.search(formula):
        raise ModelError(f"write each quantile with its subscripts in braces, as in t_{{n-1, {text(tail)}/2}}")
    for is_upper in (True, False):
        quantiles = _Quantiles(problem.model, tail)
        right, typed = end.replace(Subscripted, quantiles.derived), quantiles.typed(formula, is_upper)
        constants = {**dict.fromkeys(quantiles.names.values(), POSITIVE), tail: OPEN_UNIT}
        model = replace(problem.model, constants=(*problem.model.constants, *constants))
        own = replace(solution, problem=replace(problem, model=model, domains={**problem.domains, **constants}))
        yield own, Claim(_read(own, typed, intervals.meanings), right, problem.parameters)


def _read(solution: Solution, formula: str, meanings: Mapping[Basic, Basic]) -> Basic:
    """With the names that the write-up gives, such as s, in either case."""
    reader = LoneFormulas(solution, Notation(solution))
    for name, meaning in meanings.items():
        for spelling in {name.name, name.name.swapcase()} - reader.notation.names.keys():
            reader.notation.define(Definition(spelling, name, meaning))
    return reader.notation.expanded(reader.read(formula)[0].sides[-1].value)


class _Quantiles:
    """One name for each different quantile."""

    def __init__(self, model: Model, tail: Symbol) -> None:
        self.model, self.tail, self.names = model, tail, dict[tuple, Symbol]()

    def derived(self, letter: Expr, *subscripts: Expr) -> Symbol:
        return self._name(letter.as_base_exp()[0].name, subscripts, is_upper=True)

    def typed(self, formula: str, is_upper: bool) -> str:
        def spelt(match: re.Match[str]) -> str:
            letter = next(name for name in ("z", "t", "F", "chi") if match[name])
            parts = re.split("[,;]", match["below"])
            below = [read_formula(part, self.model, {self.tail.name: self.tail}).sides[0].value for part in parts]
            return f" q_{{{self._name(letter, below, is_upper).name.removeprefix('q_')}}} "

        return _QUANTILE.sub(spelt, formula)

    def _name(self, letter: str, subscripts: Sequence[Expr], is_upper: bool) -> Symbol:
        """A symmetric law's table has only positive points, whichever tail names them."""
        freedom = [each for each in subscripts if not each.has(self.tail)]
        levels = [each if is_upper else 1 - each for each in subscripts if each.has(self.tail)]
        levels = [1 - each if letter in _SYMMETRIC and each.is_Add else each for each in levels]
        key = (letter, *map(distribute, (*freedom, *levels)))
        return self.names.setdefault(key, symbol(f"q_{len(self.names) + 1}"))
