"""Identifiers that cannot collide, whatever the user called things."""

import keyword
import re
from collections.abc import Iterable, Mapping
from copy import copy
from itertools import count
from typing import Any
from unicodedata import is_normalized

from sympy import Basic, Dummy, Expr, S, Symbol

from derive.codegen.nodes import StackedArray
from derive.expressions.lags import lag_named

BUILT_IN = ("abs", "float", "len", "max", "min", "range", "sum", "ValueError", "__debug__")
RESERVED = frozenset([*keyword.kwlist, *BUILT_IN, "np", "special", "estimate", "loglik", "standard_errors", "notes"])
AMBIGUOUS = {"l", "O", "I"}  # linters refuse these


class Names:
    def __init__(self, first: Iterable[Basic] = (), reserved: Iterable[str] = RESERVED, keeps: bool = False) -> None:
        """The `first` symbols have the best claim to their own names. It `keeps` any of those that Python allows."""
        self._identifiers: dict[Any, str] = {}
        self._reserved = frozenset(reserved)
        self._taken = set(self._reserved)
        for each in first:
            is_allowed = each.name.isidentifier() and is_normalized("NFKC", each.name)
            if keeps and is_allowed and each.name not in self._taken:
                self._taken.add(self._identifiers.setdefault(each, each.name))
            self.of(each)

    def identifier(self, hint: str) -> str:
        """A name like `hint` that nothing else has."""
        hint = f"{lag.source}_lag{lag.steps}" if (lag := lag_named(hint)) else hint
        stem = re.sub(r"\W", "_", re.sub(r"^(?=\W|\d)", "v", hint, flags=re.ASCII), flags=re.ASCII)
        if stem in self._reserved or stem in AMBIGUOUS:
            stem += "_"
        name = next(name for k in count(1) if (name := f"{stem}_{k}" if k > 1 else stem) not in self._taken)
        self._taken.add(name)
        return name

    def of(self, thing: Any) -> str:
        """That of a symbol, or of a function or class of the runtime."""
        if thing not in self._identifiers:
            self._identifiers[thing] = self.identifier(thing.name if isinstance(thing, Basic) else thing.__name__)
        return self._identifiers[thing]

    def fresh(self, hint: str) -> Symbol:
        """A new real symbol, for a value that a program computes."""
        return self._named(Dummy(self.identifier(hint), real=True))

    def fresh_array(self, hint: str, rows: Expr, columns: Expr = S.One) -> StackedArray:
        return self._named(StackedArray(self.identifier(hint), rows, columns))

    def _named(self, symbol: Basic) -> Basic:
        self._identifiers[symbol] = symbol.name
        return symbol

    def respelt(self, identifiers: Mapping[Basic, str]) -> "Names":
        """For one function, whose arguments may hide other names."""
        names = copy(self)
        names._identifiers = {**self._identifiers, **identifiers}
        return names

    @property
    def taken(self) -> set[str]:
        return set(self._taken)

    def in_order(self, symbols: Iterable[Basic]) -> list[Basic]:
        return sorted(sorted(symbols, key=str), key=self.of)
