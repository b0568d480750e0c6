"""The names in a formula, with their subscripts and accents: xᵢ, x₍ₙ₎, μ̂ⱼ, x̄, rᵢₖ, ‖w‖₁."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lark import Tree
from sympy import Abs, Basic, Expr, Identity, MatrixSymbol, OneMatrix, S, Trace, sqrt

from derive.expressions import (
    CONST,
    Across,
    Entry,
    Greatest,
    Hat,
    Least,
    MatrixMean,
    MatrixTotal,
    Mean,
    Quantity,
    Rows,
    Total,
    VectorColumn,
    symbol,
    varies,
)
from derive.expressions.labels import Member
from derive.expressions.lags import Lag, lag_of
from derive.language import functions
from derive.language.arithmetic import Undefined
from derive.language.lags import shift_of
from derive.language.names import CONSTANTS
from derive.language.reader import Reader
from derive.language.source import Source, UnknownName, Use, suggestion
from derive.language.syntax import factors_of, head, items, kind, name_of, operands, separators, spelt, unwrapped
from derive.language.vocabulary import Vocabulary
from derive.language.words import INDICES

ESTIMATE_TAGS = frozenset({"MLE", "MAP", "ML", "mle", "map", "ml", "hat"})
CONSTANT_WORDS = ("const", "constant", "constants", "Const", "cst")


@dataclass
class Scope:
    """One enclosing ∑, ∏ or statistic. It notes how its index is used, which tells rows from entries."""

    letter: str | None = None
    ahead: int = 0  # by how much the index is behind the row, as in a sum of yₜ₊₁yₜ from 1 to n − 1
    indexes_rows: bool = False
    foreign_row: str = ""  # the index of a column inside that is not this scope's own
    lengths: dict[str, Expr] = field(default_factory=dict)  # of the arrays that each letter indexed


class MentionReader(Reader):
    def __init__(self, source: Source, vocabulary: Vocabulary, *, stacked: bool) -> None:
        super().__init__(source)
        self.vocabulary = vocabulary
        self.stacked = stacked  # a bare column is all its rows at once
        self.scopes: list[Scope] = []
        self.lengths: dict[str, Expr] = {}
        self.first_rows: set[Expr] = set()  # at which the sums over a series start
        self.indexes_rows = False  # whether any column has carried a row's index

    @contextmanager
    def scope(self, letter: str | None = None) -> Iterator[Scope]:
        self.scopes.append(Scope(letter))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()

    def is_bound(self, name: str) -> bool:
        return any(scope.letter == name for scope in self.scopes)

    def has_name(self, name: str) -> bool:
        return self.is_bound(name) or self.vocabulary.get(name) is not None

    def unknown(self, name: str, node: Tree, use: Use | None = None) -> UnknownName:
        listed = f"; it has {', '.join(self.vocabulary.own)}"
        hint = suggestion(name, [*self.vocabulary.own, *self.vocabulary.defined]) or listed
        return UnknownName.of(name, str(self.error(f"the model has no '{name}'{hint}", node)), use)

    def read_as(self, use: Use, node: Tree) -> Expr:
        """Where the node is a name that the model lacks, its place says what kind of thing it names."""
        try:
            return self.read(node)
        except UnknownName as error:
            if spelt(node).removesuffix("^2") == error.name:
                error.use = error.use or use
            raise

    def read_name(self, node: Tree) -> Expr:
        name = head(node)
        if self.is_bound(name):
            return symbol(name)
        if (value := self.vocabulary.get(name)) is not None:
            return self._whole(value)
        if name in CONSTANTS:
            return CONSTANTS[name]
        is_added = self.source.text[: node.children[0].start_pos].rstrip(" \\,;").endswith("+")  # type: ignore[union-attr]
        if name in CONSTANT_WORDS or (name in ("C", "c") and is_added):
            return CONST
        if name in ("I", "indicator") and (self.vocabulary.dimensions or self.stacked):
            return self._identity_or_ones(name)
        raise self.unknown(name, node)

    def _whole(self, value: Basic) -> Basic:
        is_row = bool(self.scopes) and self.scopes[-1].letter is None
        is_whole = self.stacked and varies(value) and not is_row
        if is_whole and not (self.is_step and self.choose("one row", [False, True])):
            return self.reduce(Rows, value)
        return value

    def _identity_or_ones(self, name: str) -> Basic:
        size = self.vocabulary.sample_sizes[0]
        if name == "I":
            return Identity([*self.vocabulary.dimensions, size][0])
        return next((ones for part in self.vocabulary.parts for ones in part.atoms(OneMatrix)), Rows(S.One, size))

    def read_subscript(self, node: Tree) -> Expr:
        base, script = operands(node)
        base, parts = unwrapped(base, "{"), script_parts(script)
        if spelt(script) in ESTIMATE_TAGS:
            value = self.read_as("parameter", base)
            return value if value.has(Hat) or accent_of(base) else self.hat(value)
        if mark := accent_of(base):
            return self._accented(mark, operands(base)[0], parts)
        if kind(base) == "group":
            return self._subscripted_group(base, script)
        return self.named(base, parts)

    def named(self, base: Tree, parts: list[Tree], accent: str = "") -> Expr:
        """The longest name that the base and its first subscripts spell, indexed by the rest."""
        while kind(base) in ("subscript", "index"):
            base, parts = unwrapped(operands(base)[0], "{"), script_parts(operands(base)[1]) + parts
        if kind(base) != "name":
            raise Undefined("only a name can take a subscript")
        for count in range(len(parts), -1, -1):
            name = "_".join(filter(None, [head(base), spelt(*parts[:count]), accent]))
            is_indexed = count < len(parts) and name in self.vocabulary.defined
            value = self.vocabulary.defined[name] if is_indexed else self.vocabulary.get(name)
            if value is not None and not (count and self.is_bound(spelt(*parts[:count])) and self.has_name(head(base))):
                if not parts[count:]:
                    return self._whole(value)
                if self._takes_index(value, parts[count]):
                    return self._indexed(value, parts[count:])
        if head(base) == "I" and len(parts) == 1 and not accent:
            return functions.apply("eye", [self.read(parts[0])])
        if head(base) == "N" and parts and self._takes_index(size := self.vocabulary.sample_sizes[0], parts[0]):
            return self._indexed(size, parts)
        if parts and not self.has_name(head(base)) and (self.is_bound(spelt(parts[0])) or spelt(parts[0]) in INDICES):
            raise self.unknown("_".join(filter(None, [head(base), accent])), base, "indexed")
        raise self.unknown("_".join(filter(None, [head(base), spelt(*parts), accent])), base)

    def _takes_index(self, value: Basic, part: Tree) -> bool:
        if value in self.vocabulary.sample_sizes:
            return self.vocabulary.subsample(symbol(spelt(part))) is not None
        return varies(value) or value.is_Matrix

    def _indexed(self, value: Basic, parts: list[Tree]) -> Expr:
        if varies(value):
            return self._of_rows(value, parts)
        is_size = value in self.vocabulary.sample_sizes and len(parts) == 1
        if is_size and (share := self.vocabulary.subsample(self.index(parts[0]))):
            return self._picked(share, share.index, self.vocabulary.label_count)
        is_of_pair = value in self.vocabulary.sample_sizes and len(parts) == 2
        if is_of_pair and (cell := self.vocabulary.cell(*map(self.index, parts))) is not None:
            return cell
        if not value.is_Matrix:
            raise Undefined(f"'{value}' is one number, so it takes no index")
        indices = [self.index(part) for part in parts]
        is_member = value.cols != 1 and len(indices) == 1 and isinstance(value, MatrixSymbol)
        if is_member or getattr(value, "name", "").removesuffix("_hat") in self.vocabulary.by_label:
            value = self._picked(Member(value, indices[0]), indices.pop(0), self.vocabulary.label_count)
        if len(indices) not in (0, 1 if value.cols == 1 else 2):
            raise Undefined("a vector takes one index, and a matrix two")
        if len(indices) == 2:
            return self._picked(self._picked(value[tuple(indices)], indices[0], value.rows), indices[1], value.cols)
        return self._picked(Entry(value, indices[0]), indices[0], value.rows) if indices else value

    def index(self, node: Tree) -> Expr:
        name = name_of(node)
        if name and len(name) == 1 and not (self.has_name(name) and varies(self.vocabulary.get(name) or S.One)):
            return symbol(name)
        return self.outcome(node)

    def _picked(self, value: Basic, index: Expr, length: Expr) -> Expr:
        for lengths in (self.lengths, *(scope.lengths for scope in self.scopes)):
            lengths[str(index)] = S(length)
        return value

    def _of_rows(self, value: Basic, parts: list[Tree]) -> Expr:
        """A column under its row index, or one of its order statistics."""
        parts = parts[::-1] if spelt(*parts[1:]) == "i" else parts  # xⱼ⁽ⁱ⁾
        value, parts = self._some_rows_back(value, parts)
        may_be_entry = value.is_Matrix and value.cols == 1 and not parts[1:]
        is_alone = value in self.vocabulary.model.single_columns and spelt(parts[0]) != "i"
        if may_be_entry and (is_alone or (self.is_step and self.choose("entry", [False, True]))):
            return self._picked(Entry(value, index := self.index(parts[0])), index, value.rows)  # of one observation
        first, (size, *_) = spelt(parts[0]), self.vocabulary.size_of(value)
        sizes = self.vocabulary.names_of(size)
        ends = {"(1)": Least, "min": Least, "max": Greatest} | {f"({name})": Greatest for name in sizes}
        if first in ends and len(parts) == 1 and not value.is_Matrix:
            return ends[first](value, size)
        if self.is_step and first.isdecimal() and not self.is_bound(first):
            return Quantity("observation", value, self.read(parts[0]))
        # Whoever has a name of their own for the sample size may use n as the index.
        if not self.is_bound(first) and not (name_of(parts[0]) and len(first) == 1 and first != sizes[0]):
            raise Undefined(
                "a formula cannot pick out one observation, but for x_(1) and x_(n), the least and greatest"
            )
        self._require_own_row(first)
        self.indexes_rows = True
        if len(parts) > 1 and not isinstance(value, VectorColumn):
            raise Undefined(f"'{value}' holds one number a row, so it takes one index")
        return self._picked(Entry(value, index := self.index(parts[1])), index, value.rows) if parts[1:] else value

    def _some_rows_back(self, column: Basic, parts: list[Tree]) -> tuple[Basic, list[Tree]]:
        """yₜ₋₁ as the lagged column under the index t."""
        letter, steps = shift_of(parts[0]) or (parts[0], 0)
        steps += sum(scope.ahead for scope in self.scopes if scope.letter == name_of(letter))
        found = self.vocabulary.get(Lag(str(column), steps).name) if steps else column
        if found is None and self.vocabulary.model.has_lags:
            raise Undefined(f"the model does not look at {column} at this distance from the row that it describes")
        return (column, parts) if found is None else (found, [letter, *parts[1:]])

    def _require_own_row(self, letter: str) -> None:
        """A statistic reduces every column inside it, so a column there must carry its index and no other."""
        for scope in reversed(self.scopes):
            if scope.letter == letter or (scope.letter is None and not (self.is_bound(letter) and scope.lengths)):
                scope.indexes_rows = True
                return
            scope.foreign_row = letter

    def _subscripted_group(self, group: Tree, script: Tree) -> Expr:
        if head(group) not in ("|", "‖"):
            if not name_of(script):
                raise Undefined("these brackets cannot take a subscript")
            with self.scope(name_of(script)):
                return self.reduce(Rows, self.read(group))
        array, j = self.read(unwrapped(group, "|‖")), symbol("j")
        if array.is_Matrix and spelt(script) == "F":
            return sqrt(Trace(array.T * array))
        if not array.is_Matrix or array.cols != 1 or spelt(script) not in ("1", "2"):
            raise Undefined("a norm with a subscript is a vector's ‖v‖₁ or ‖v‖₂, or a matrix's ‖A‖_F")
        return Across(Abs(Entry(array, j)), j, array.rows) if spelt(script) == "1" else self.read(group)

    def read_accent(self, node: Tree) -> Expr:
        return self._accented(accent_of(node), operands(node)[0], [])

    def _accented(self, mark: str, body: Tree, parts: list[Tree]) -> Expr:
        body = unwrapped(body, "({")
        if mark == "brace":  # what is written under it is a remark
            return self.read(body)
        if name_of(body) and (mark == "tilde" or self._is_defined(head(body), parts, mark)):
            return self.named(body, parts, mark)
        is_one_name = bool(parts) and self.has_name(f"{spelt(body)}_{spelt(*parts)}")  # as a Pareto's xₘ is
        if mark == "hat":
            is_size = spelt(*parts) in map(str, self.vocabulary.sample_sizes)
            if varies(self.vocabulary.get(spelt(body)) or S.One) and not is_one_name:  # ŷᵢ
                raise self.unknown(f"{spelt(body)}_hat", body, "indexed")
            return self.hat(self.named(body, parts) if parts and not is_size else self.read_as("parameter", body))
        if mark == "tilde":
            raise Undefined("a tilde has no meaning here")
        if is_one_name:
            body, parts = Tree("subscript", [body, *parts[:1]]), parts[1:]
        with self.scope():
            term = self.read_as("column", body)
        if not varies(term):
            raise Undefined("a bar is the mean of a data column, and this holds none")
        if parts and (past := self.vocabulary.get(f"{term}_{spelt(parts[0])}")) and lag_of(past):
            term, parts = past, parts[1:]
        if not parts or self.vocabulary.get(spelt(*parts)) in self.vocabulary.size_of(term):
            return self.reduce(Mean, term)
        if len(parts) > 1 or (share := self.vocabulary.subsample(self.index(parts[0]))) is None:
            return self._indexed(self.reduce(Mean, term), parts)
        return self._picked(self.reduce(Mean, term, share), share.index, self.vocabulary.label_count)

    def _is_defined(self, base: str, parts: list[Tree], mark: str) -> bool:
        return self.has_name(f"{base}_{mark}") or self.has_name(f"{base}_{spelt(*parts)}_{mark}")

    def hat(self, value: Basic) -> Expr:
        if not (self.vocabulary.is_parameter(value) or value.has(*self.vocabulary.defined.values())):
            estimated = ", ".join(map(str, self.vocabulary.model.parameters))
            raise Undefined(f"a hat marks an estimate, but this model estimates only {estimated}")
        if not value.is_Matrix:
            return Hat(value)
        arrays = value.free_symbols & set(self.vocabulary.model.parameters)
        return value.xreplace({a: MatrixSymbol(f"{a.name}_hat", *a.shape) for a in arrays if a.is_Matrix})

    def reduce(self, statistic: type, term: Basic, size: Expr | None = None) -> Expr:
        """A statistic over the rows of the sample that the term's columns belong to."""
        sizes = self.vocabulary.size_of(term) or set(self.vocabulary.sample_sizes)
        if size is None and len(sizes) > 1:
            raise Undefined("the samples have different rows, so each statistic must hold the columns of just one")
        if term.is_Matrix and statistic is not Rows:
            if statistic not in (Total, Mean):
                raise Undefined("vectors and matrices have only a sum and a mean")
            statistic = MatrixTotal if statistic is Total else MatrixMean
        return statistic(term, sizes.pop() if size is None else size)


def accent_of(node: Tree) -> str:
    return head(node) if kind(node) == "accent" or (kind(node) == "postfix" and head(node) in ("hat", "bar")) else ""


def script_parts(script: Tree) -> list[Tree]:
    """The separate indices in `_{ik}`, `_{1,i}` or `[i, k]`."""
    is_list = kind(script) == "group" and head(script) in "{[" and set(separators(script)) <= {","}
    listed = items(script) if is_list and items(script) else [script]
    runs = [factors_of(item) for item in listed]
    if all(isinstance(part, Tree) for run in runs for part in run):
        return [part for run in runs for part in run if isinstance(part, Tree)]
    return listed
