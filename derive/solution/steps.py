"""The record of a derivation, as it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sympy import Basic


@dataclass(frozen=True)
class Line:
    """One displayed relation. With no left side it continues the line above; a new name on the left is defined."""

    left: Basic | None
    right: Basic
    relation: Literal["=", "∝", "<", "≤", ">", "≥", "←", "≈", "∼", "≠"] = "="


@dataclass(frozen=True)
class Step:
    """One nameable move: a sentence, then its lines.

    `section` and `reason` are keys into the phrase files, under `section` and `step`. `values` are what the sentence
    mentions: expressions, conditions, domains, laws, tuples of those, or plain flags and words.
    """

    section: str
    reason: str
    lines: tuple[Line, ...] = ()
    values: Mapping[str, object] = field(default_factory=dict)
    routine: bool = False  # left out of a brief write-up
    aside: Any = None  # the `Solution` of another problem, whose steps follow this one and are checked against it
