"""A null hypothesis, as it is read from text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from sympy import Basic, MatrixSymbol, Tuple, ZeroMatrix, ordered

from derive import limits
from derive.algebra.totals import depends_on
from derive.errors import ModelError
from derive.expressions import Entry, Statistic, symbol, varies
from derive.language import UnknownName, read_formula
from derive.model import Model
from derive.solution import Line, Problem

Sign = Literal["=", "≤", "≥"]

SIGNS: dict[str, Sign] = {
    **dict.fromkeys(("==", "="), "="),
    **dict.fromkeys(("<=", "≤", "<", r"\leq", r"\le"), "≤"),
    **dict.fromkeys((">=", "≥", ">", r"\geq", r"\ge"), "≥"),
}
OPPOSITES = {"=": "≠", "≤": ">", "≥": "<"}
MIRRORED: dict[Sign, Sign] = {"=": "=", "≤": "≥", "≥": "≤"}
SIDES = {"=": 0, "≤": 1, "≥": -1}  # the sign of left − right under the alternative
MOST_CONSTRAINTS = 200
_PIECES = re.compile(r""""[^"]*"|'[^']*'|!=|≠|\\neq?\b|[<>=]=|\\[lg]eq?(?![a-z])|\band\b|.""", re.S)
_LABEL = re.compile(r"^\s*H_?\{?[0₀]\}?\s*:")


class Constraint(NamedTuple):
    left: Basic
    sign: Sign
    right: Basic

    @property
    def indices(self) -> tuple[Basic, ...]:
        """The letters that stand for every entry, as in μⱼ = μₖ."""
        sides = Tuple(self.left, self.right)
        return tuple(ordered({pick.index for pick in sides.atoms(Entry)} & sides.free_symbols))


@dataclass(frozen=True)
class Null:
    """Some equations, or one inequality. `constants` are the names that it brings, such as μ₀."""

    constraints: tuple[Constraint, ...]
    constants: tuple[Basic, ...]

    @property
    def sign(self) -> Sign:
        return self.constraints[0].sign

    @property
    def indices(self) -> tuple[Basic, ...]:
        return tuple(dict.fromkeys(index for each in self.constraints for index in each.indices))

    @property
    def lines(self) -> tuple[Line, ...]:
        return tuple(Line(left, right, sign) for left, sign, right in self.constraints)


def split_null(text: str) -> list[tuple[str, Sign, str]]:
    """Each relation with its two sides as they were typed. A label in brackets may hold any sign."""
    if not isinstance(text, str):
        raise ModelError('a null hypothesis must be given as text, such as "mu = 5"')
    limits.require_within(len(text), limits.CHARACTERS, "characters in a null hypothesis")
    relations = []
    for first, *rest in _chains(_LABEL.sub("", text.replace("$", " "))):
        sides, signs = [first, *rest[1::2]], rest[::2]
        if not signs or not all(side.strip() for side in sides):
            raise ModelError(f'expected a null hypothesis such as "mu = 5" or "mu <= 5", not {text!r}')
        relations += [(left, SIGNS[sign], right) for (left, right), sign in zip(pairwise(sides), signs, strict=True)]
    limits.require_within(len(relations), MOST_CONSTRAINTS, "constraints in a null hypothesis")
    if not relations or (relations[1:] and any(sign != "=" for _, sign, _ in relations)):
        raise ModelError(f"a null hypothesis is one inequality, or one or more equations, and {text!r} is neither")
    return relations


def _chains(text: str) -> Iterator[list[str]]:
    """Each statement as side, sign, side, …"""
    chain, depth = [""], 0
    for piece in [*_PIECES.findall(text), ";"]:
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if depth <= 0 and piece in ("!=", "≠", r"\ne", r"\neq"):
            raise ModelError("give the null hypothesis, with '=', and not the alternative")
        if depth <= 0 and piece in (";", ",", "\n", "and"):
            yield from [chain] if "".join(chain).strip() else []
            chain = [""]
        elif depth <= 0 and piece in SIGNS:
            chain += [piece, ""]
        else:
            chain[-1] += piece


def read_null(text: str, model: Model) -> Null:
    """A name that the model lacks is a new constant, in the shape of the other side."""
    names: dict[str, Basic] = {}
    constraints = []
    for left_text, sign, right_text in split_null(text):
        left = _side(left_text, model, names, None)
        right = _side(right_text, model, names, left)
        if not depends_on(left, model.parameters):
            left, sign, right = right, MIRRORED[sign], left
        right = ZeroMatrix(*left.shape) if left.is_Matrix and right == 0 else right
        if not depends_on(left, model.parameters):
            choices = ", ".join(map(str, model.parameters))
            raise ModelError(f"'{left_text}{sign}{right_text}' says nothing of a parameter; the model has {choices}")
        if varies(sides := Tuple(left, right)) or sides.has(Statistic) or left.is_Matrix != right.is_Matrix:
            raise ModelError(f"'{left_text}{sign}{right_text}' must compare parameters and constants of one shape")
        constraints.append(Constraint(left, sign, right))
    return Null(tuple(constraints), tuple(names.values()))


def _side(text: str, model: Model, names: dict[str, Basic], other: Basic | None) -> Basic:
    """The usual name of a null value, such as mu_0, would otherwise be read as an entry or as a mistake."""
    for parameter in model.parameters:
        name = f"{parameter.name}_0"
        if parameter.is_Matrix and other == parameter and re.fullmatch(r"\s*\\?\w+?(_\{?0\}?|₀|0)\s*", text):
            return names.setdefault(name, MatrixSymbol(name, *parameter.shape))
    while True:
        try:
            return read_formula(text, model, names).sides[0].value
        except UnknownName as unknown:
            if unknown.name in names:
                raise
            is_array = other is not None and other.is_Matrix
            names[unknown.name] = (
                MatrixSymbol(unknown.name, *other.shape) if other and is_array else symbol(unknown.name)
            )


def with_constants(problem: Problem, null: Null) -> Problem:
    """The problem with the null's own names. In σ² = σ₀², σ₀ has the range of σ."""
    domains = dict(problem.domains)
    for left, _, right in null.constraints:
        twins = (
            (own, name) for own in null.constants for name in problem.parameters if own.is_Matrix == name.is_Matrix
        )
        domains |= {
            own: domains[name].interior
            for own, name in twins
            if right.xreplace({own: name}) == left and name in domains
        }
    model = replace(problem.model, constants=(*problem.model.constants, *null.constants))
    return replace(problem, model=model, domains=domains)
