"""The quantiles in the end of an interval, such as t_{n-1, α/2}, as named constants."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sympy import Basic, Expr, Symbol

from derive.algebra.rational import distribute
from derive.domains import OPEN_UNIT, POSITIVE
from derive.errors import ModelError
from derive.expressions import Subscripted, symbol
from derive.language import read_formula
from derive.printer import text
from derive.solution import Solution

_QUANTILE = re.compile(
    r"(?<![A-Za-z\\])(?:(?P<z>[zZ])|(?P<t>t)|(?P<F>F)|(?P<chi>(?:\\?chi|χ)(?:\^\{?2\}?|²|2)?))"
    r"_\{(?P<below>(?:[^{}]|\{[^{}]*\})*)\}(?(chi)(?:\^\{?2\}?|²)?)"
)
_SYMMETRIC = ("z", "t")


def with_quantiles_named(
    solution: Solution, formula: str, end: Expr, tail: Symbol
) -> Iterator[tuple[Solution, str, Expr]]:
    """The model with a constant for each quantile, and the two formulas in those.

    A subscript is the probability above a point in some books and below it in others, so both readings are given.
    """
    found = [*_QUANTILE.finditer(formula)]
    if end.has(Subscripted) and not found:
        raise ModelError(f"write each quantile with its subscripts in braces, as in t_{{n-1, {text(tail)}/2}}")
    model = solution.problem.model
    for is_upper in (True, False):
        names: dict[tuple, Symbol] = {}

        def name_of(
            letter: str, subscripts: list[Basic], is_upper: bool = True, names: dict[tuple, Symbol] = names
        ) -> Symbol:
            levels = [each if is_upper else 1 - each for each in subscripts if each.has(tail)]
            levels = [1 - each if letter in _SYMMETRIC and each.is_Add else each for each in levels]
            key = (
                letter,
                *(distribute(each) for each in (*(each for each in subscripts if not each.has(tail)), *levels)),
            )
            return names.setdefault(key, symbol(f"q_{len(names) + 1}"))

        right = end.replace(Subscripted, lambda letter, *below: name_of(letter.as_base_exp()[0].name, list(below)))
        typed = formula
        for match in reversed(found):
            letter = next(name for name in ("z", "t", "F", "chi") if match[name])
            parts = (
                read_formula(part, model, {tail.name: tail}).sides[0].value for part in re.split("[,;]", match["below"])
            )
            typed = (
                f"{typed[: match.start()]} q_{{{name_of(letter, [*parts], is_upper).name[2:]}}} {typed[match.end() :]}"
            )
        constants = {**dict.fromkeys(names.values(), POSITIVE), tail: OPEN_UNIT}
        problem = replace(
            solution.problem,
            model=replace(model, constants=(*model.constants, *constants)),
            domains={**solution.problem.domains, **constants},
        )
        yield replace(solution, problem=problem), typed, right
