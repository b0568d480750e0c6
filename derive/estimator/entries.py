"""Expressions in a fit's parameters, whose entries are named as the printed table names them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_letters
from typing import Any

import numpy as np
from sympy import Basic, MatrixSymbol
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.errors import ModelError
from derive.estimator.axes import EntryLabels
from derive.estimator.fitted_law import LawReader
from derive.estimator.report import label_name
from derive.expressions import Entry, Member, symbol
from derive.expressions.arrays import OverIndex
from derive.language import read_formula
from derive.language.values import spelt_name
from derive.limits import CHARACTERS, require_within
from derive.runtime.data.inputs import Array
from derive.solution import Problem

QUOTED = r""""[^"]*"|'[^']*'|“[^”]*”"""
BRACKETED = r"(?<=\[)\([^()\[\]]*\](?=[,\]])|\[[^()\[\]]*[)\]]"  # labels such as (0, 5] and C(g)[T.b]
WHOLE_QUOTED = rf"(?<=[\[,\s])(?:{QUOTED})(?=\s*[,\]])"  # unlike the apostrophe in O'Neil
REFERENCE = re.compile(rf"(\\?[^\W\d]\w*+)\s*\[((?:{WHOLE_QUOTED}|{BRACKETED}|[^\]])*+)\]")
INDEX = re.compile(rf"\s*({QUOTED}|[^,]+)")
LABELS_LISTED = 8

Place = tuple[int, ...]


@dataclass(frozen=True)
class Expression:
    """Each entry stands in `value` as a symbol of its own, for which `entries` has the array and the place."""

    value: Basic
    entries: Mapping[str, tuple[str, Place]]
    text: str = ""

    @property
    def lone_entry(self) -> tuple[str, Place] | None:
        return self.entries.get(self.value.name) if self.value.is_symbol else None


class EntryReader:
    def __init__(self, problem: Problem, values: Mapping[str, Any], labels: EntryLabels) -> None:
        """`values` has the estimates and the constants, for their shapes."""
        self.model, self.labels, model = problem.model, labels, problem.model
        self.laws = LawReader(problem, values)
        self.shapes = {name: np.shape(value) for name, value in values.items() if np.ndim(value)}
        self.scalars = {each.name for each in model.parameters if not each.is_Matrix}
        self.arrays = {each.name: each for each in (*model.parameters, *model.constants) if each.name in self.shapes}

    def read(self, text: str) -> Expression:
        """A label may be any text, so each `name[…]` is set aside before the formula is parsed."""
        text, entries = str(text), dict[str, tuple[str, Place]]()
        require_within(len(text), CHARACTERS, "characters in an expression")
        written: dict[str, str] = {}
        meanings: dict[str, Basic] = {}

        def word_for(typed: str, meaning: Basic) -> str:
            """As long as what was typed, so that a message still marks the right place."""
            count = len(written)
            word = f"Z{ascii_letters[count % 52]}{ascii_letters[count // 52 % 52]}".ljust(len(typed) - 1, "z")
            written[f" {word}"], meanings[word] = typed, meaning
            return f" {word}"

        def set_aside(match: re.Match[str]) -> str:
            name = spelt_name(match[1])
            if name in self.scalars:
                raise ModelError(f"{name} is one number, so it has no entry {match[2]}")
            if name not in self.shapes or self._is_summed(name, match[2], text):
                return match[0]
            return word_for(match[0], self._entry(name, self._split(name, match[2]), entries))

        plain, of_law = text, {}
        for start, end, value in reversed([*self.laws.found_in(text)]):
            of_law[name := symbol(text[start:end])] = value
            plain = plain[:start] + word_for(text[start:end], name) + plain[end:]
        try:
            formula = read_formula(REFERENCE.sub(set_aside, plain), self.model, meanings)
        except ModelError as error:
            message = str(error)
            for word, reference in written.items():
                message = message.replace(word, reference)
            raise ModelError(message) from None
        if len(formula.sides) > 1:
            raise ModelError(f"expected an expression in the parameters, not the relation {text!r}")
        value = formula.sides[0].value.xreplace(of_law)
        return Expression(self._subscripted(value, value.free_symbols, entries), entries, text.strip())

    def _is_summed(self, name: str, inside: str, text: str) -> bool:
        """Whether an index is a letter that a sum may run over, as in Σⱼ w[j]² or sum(w[j]^2)."""
        for axis, letter in enumerate(self._split(name, inside)[: len(self.shapes[name])]):
            if len(letter) == 1 and letter in ascii_letters:
                is_bound = re.search(rf"_[{{(]?{letter}\b", text)
                if is_bound or self._position(name, axis, letter) is None:
                    return True
        return False

    def _split(self, name: str, inside: str) -> list[str]:
        """A label may hold a comma."""
        is_one = self._position(name, 0, inside.strip()) is not None
        return [inside.strip()] if is_one else [index.strip() for index in INDEX.findall(inside)]

    def _subscripted(self, node: Basic, free: set[Basic], entries: dict[str, tuple[str, Place]]) -> Basic:
        """With the entries that the parser found, as in μ₁, resolved in the same way."""
        if not isinstance(node, Entry | Member | MatrixElement):
            parts = [self._subscripted(part, free, entries) for part in node.args]
            if isinstance(node, OverIndex):
                summed = [entry.array for entry in node.term.atoms(Entry) if entry.index == node.index]
                sizes = {array.rows: self.shapes[str(array)][0] for array in summed if str(array) in self.shapes}
                parts[2] = node.length.subs(sizes)
            return node if parts == list(node.args) else node.func(*parts)
        array, *indices = node.args
        if isinstance(array, Member):
            array, indices = array.array, [array.index, *indices]
        if any(index.is_Symbol and index not in free for index in indices):
            if isinstance(node, Entry) and node.array.is_symbol:
                return node
            raise ModelError(f"a sum can run over the entries of a vector, but not over those of {array}")
        if getattr(array, "name", None) not in self.shapes:
            raise ModelError(f"only a parameter or a constant of one fit has entries here, and {array} is neither")
        return self._entry(array.name, [str(index) for index in indices], entries)

    def _entry(self, name: str, indices: Sequence[str], entries: dict[str, tuple[str, Place]]) -> Basic:
        shape, array = self.shapes[name], self.arrays[name]
        is_member = len(indices) == 1 and len(shape) > (1 if array.cols == 1 else 2)
        if len(indices) != len(shape) and not is_member:
            raise ModelError(f"{name} takes {'one index' if len(shape) == 1 else f'{len(shape)} indices'}")
        place = tuple(self._required_position(name, axis, index) for axis, index in enumerate(indices))
        spelt = f"{name}[{', '.join(indices)}]"
        entries[spelt] = name, place
        return MatrixSymbol(spelt, *array.shape) if is_member else symbol(spelt)

    def _labels(self, name: str, axis: int) -> Array | None:
        along = self.labels.get(name, ())
        return along[axis] if axis < len(along) else None

    def _position(self, name: str, axis: int, index: str) -> int | None:
        labels = self._labels(name, axis)
        if labels is None:
            is_inside = index.isdecimal() and len(index) < 20 and 1 <= int(index) <= self.shapes[name][axis]
            return int(index) - 1 if is_inside else None
        names = [label_name(label) for label in labels]
        for spelt in (index[1:-1] if re.fullmatch(QUOTED, index) else index, index):
            if spelt in names:
                return names.index(spelt)
        if labels.dtype.kind in "fiu" and re.fullmatch(r"[-+]?\d+\.\d*", index):
            return next(iter(np.flatnonzero(labels == float(index)).tolist()), None)
        return None

    def _required_position(self, name: str, axis: int, index: str) -> int:
        if (position := self._position(name, axis, index)) is not None:
            return position
        labels = self._labels(name, axis)
        if labels is None:
            raise ModelError(f"{name} has no entry {index}: its entries count from 1 to {self.shapes[name][axis]}")
        listed = ", ".join(map(label_name, labels[:LABELS_LISTED])) + (", …" if len(labels) > LABELS_LISTED else "")
        raise ModelError(f"{name} has no entry {index}: its entries go by the labels {listed}")
