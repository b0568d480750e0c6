"""A column some rows back, which is a column of its own. Its name, such as y[i-1], is one that nobody can type."""

import re
from typing import NamedTuple

from sympy import Basic

from derive.expressions.statistics import Column

_LAGGED = re.compile(r"(.+)\[i-(\d+)\]")


class Lag(NamedTuple):
    source: str
    steps: int

    @property
    def name(self) -> str:
        return f"{self.source}[i-{self.steps}]"


def lag_named(name: str) -> Lag | None:
    found = _LAGGED.fullmatch(name)
    return Lag(found[1], int(found[2])) if found else None


def lag_of(column: Basic) -> Lag | None:
    return lag_named(column.name) if isinstance(column, Column) else None
