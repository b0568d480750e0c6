"""The names that a formula may use: the model's own, and the abbreviations of earlier lines."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property

from sympy import Basic, Expr, Integer, MatrixSymbol, Piecewise, Symbol

from derive.algebra.facts import Facts
from derive.algebra.monotone import isolate
from derive.expressions import Column, Entry, Indicator, Label, Total, VectorColumn, row_columns, symbol
from derive.expressions.labels import Member, Subsample
from derive.expressions.lags import lag_of
from derive.families import Family
from derive.language.spelling import GREEK_NAMES
from derive.model import Mixture, Model, Named, Table


class Vocabulary:
    def __init__(self, model: Model, defined: Mapping[str, Basic]) -> None:
        self.model = model
        self.defined = defined
        self.sizes = {column: sample.size for sample in model.samples for column in sample.columns}
        self.sizes |= {statement.subject: model.samples[0].size for statement in model.latent}
        own = [*model.parameters, *model.constants, *self.sizes, *(sample.size for sample in model.samples)]
        self.dimensions = list(dict.fromkeys(array.rows for array in own if array.is_Matrix and array.rows.is_Symbol))
        counts = (count for count in model.label_counts.values() if count.is_Symbol)
        self.own = {value.name: value for value in (*self.dimensions, *own, *counts)}
        definitions = {name.name: value for name, value in model.definitions.items()}
        named = {**_of_the_sides(model), **definitions, **defined, **self.own}
        # X_i is x_i, and the page shows both beta0 and beta_0 as β₀.
        other_case = {name.swapcase(): value for name, value in named.items() if value in self.sizes and len(name) == 1}
        past = {f"{lag.source}_-{lag.steps}": column for column in self.sizes if (lag := lag_of(column))}  # y₋₁
        self.spellings = {name.replace("_", ""): value for name, value in named.items()} | other_case | past | named

    def get(self, name: str) -> Basic | None:
        joined = name.replace("_", "")
        return self.spellings.get(name, None if joined in GREEK_NAMES else self.spellings.get(joined))  # xᵢ is no ξ

    def names_of(self, value: Basic) -> list[str]:
        """The author's own names for it first, and then the model's."""
        return [name for name, each in (*self.defined.items(), *self.own.items()) if each == value]

    def is_parameter(self, value: Basic) -> bool:
        return bool(value.free_symbols & set(self.model.parameters))

    def size_of(self, term: Basic) -> set[Symbol]:
        """The sizes of the samples whose columns the term holds. A defined column belongs to the first sample."""
        return {self.sizes.get(column, self.model.samples[0].size) for column in row_columns(term)}

    @property
    def sample_sizes(self) -> list[Symbol]:
        return [sample.size for sample in self.model.samples]

    @cached_property
    def label_count(self) -> Expr:
        """The number of groups, classes or components."""
        counts = self.model.label_counts
        picked = [
            counts[pick.index] for part in self.parts for pick in part.atoms(Entry, Member) if pick.index in counts
        ]
        mixed = [len(each.law.weights) for each in self.model.observations if isinstance(each.law, Mixture)]
        return [*picked, *map(Integer, mixed), *self.dimensions[-1:], symbol("K")][0]

    @cached_property
    def parts(self) -> list[Basic]:
        return list(_expressions((self.model.samples, self.model.priors, self.model.latent)))

    @cached_property
    def labels(self) -> dict[str, Label]:
        return {"".join(part.name.split()): part for part in self.parts if isinstance(part, Label)}

    @cached_property
    def by_label(self) -> set[str]:
        """The arrays of which each label has its own."""
        return {member.array.name for part in self.parts for member in part.atoms(Member)}

    @cached_property
    def label_columns(self) -> set[Basic]:
        """The columns whose labels pick an entry of some vector."""
        picks = {pick.index for part in self.parts for pick in part.atoms(Entry, Member)}
        observed = {
            each.subject for each in self.model.observations if isinstance(each.law, Named) and each.law.family.labelled
        }
        sources = {Column(lag.source) for lag in map(lag_of, picks) if lag}
        return {pick for pick in picks if isinstance(pick, Column)} | observed | sources

    @cached_property
    def outcome_columns(self) -> set[Basic]:
        """The columns whose labels the model itself lists."""
        return {
            each.subject
            for each in self.model.observations
            if any(isinstance(part, Label) for part in _expressions(each))
        }

    def cell(self, row: Expr, column: Expr) -> Subsample | None:
        """The rows that have one label of each of two columns."""
        if len(self.label_columns) != 2:
            return None
        first, second = self._in_order(self.label_columns)
        return Subsample(Indicator(second, column), Subsample(Indicator(first, row), self.sizes[first]))

    def _in_order(self, columns: set[Basic]) -> list[Basic]:
        """Those that pick parameters come before those that are only observed."""
        picking = {pick.index for part in self.parts for pick in part.atoms(Entry, Member)}
        return sorted((each for each in self.sizes if each in columns), key=lambda each: each not in picking)

    def subsample(self, index: Expr) -> Subsample | None:
        """The rows of one group or class of the first column of labels, or a component's share of every row."""
        shares = [value for value in self.defined.values() if isinstance(value, VectorColumn)]
        if self.model.latent or (shares and not self.label_columns):
            return Subsample(Entry([*shares, VectorColumn("r", self.label_count, 1)][0], index), self.sample_sizes[0])
        columns = {*self.label_columns} or {
            each.subject for each in self.model.observations if isinstance(each.law, Table)
        }
        first, *others = self._in_order(columns) or [None]
        if first is None or (others and not self.label_columns):
            return None
        return Subsample(Indicator(first, index), self.sizes[first])


def _of_the_sides(model: Model) -> dict[str, Basic]:
    """n₁ and ȳ₁ for the rows before a change point, and n₂ and ȳ₂ for those after it."""
    found: dict[str, Basic] = {}
    for relation in model.changes[:1]:
        name, sample = next(each for each in model.parameters if relation.has(each)), model.samples[0]
        bound = isolate(relation, name, Facts({}))
        for number, holds in enumerate((bound.value <= name, bound.value > name) if bound else (), 1):
            inside = Piecewise((1, holds), (0, True))
            found[f"{sample.size}_{number}"] = count = Total(inside, sample.size)
            columns = (each for each in sample.given if not each.is_Matrix)
            found |= {f"{each}_{number}_bar": Total(inside * each, sample.size) / count for each in columns}
    return found


def _expressions(record: object) -> Iterator[Basic]:
    if isinstance(record, Basic):
        yield record
    elif isinstance(record, Mapping):
        yield from _expressions((*record, *record.values()))
    elif isinstance(record, tuple):
        yield from (part for item in record for part in _expressions(item))
    elif is_dataclass(record) and not isinstance(record, Family):
        yield from _expressions(tuple(getattr(record, field.name) for field in fields(record)))


def fresh(name: str, like: Basic, *, per_row: bool) -> Basic:
    """A new name for a value of the same shape."""
    if like.is_Matrix:
        return (VectorColumn if per_row else MatrixSymbol)(name, *like.shape)
    return Column(name) if per_row else symbol(name)
