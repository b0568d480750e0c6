"""Small data sets, with constants and parameters, that a problem allows. They are the same on every run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any, Literal

from sympy import Basic, Ge, Gt, Integral, Le, Lt, MatrixBase, MatrixSymbol, S, Symbol, Tuple, default_sort_key
from sympy.logic.boolalg import Boolean

from derive.algebra.evaluate import Evaluation, Point, evaluate, holds
from derive.algebra.numbers import Undefined, Unknown, Value, as_value, mp
from derive.domains import REALS, Domain
from derive.expressions import Column, Entry, Member, VectorColumn, row_columns
from derive.expressions.lags import Lag
from derive.expressions.single import One
from derive.model import Named, Sample
from derive.solution import Problem

Style = Literal["simple", "generic", "wide"]
"""Small whole numbers · decimals that share no coincidence · any scale, and the neighbourhood of each landmark."""

SIMPLEST = tuple(mp.mpf(value) for value in (1, 2, 0, 3, -1, 0.5, -2, 4, 0.25, 0.75, 5))
ATTEMPTS = 25
INDICES = {"j": 1, "k": 2, "l": 1}


def valid_points(problem: Problem, style: Style = "generic", sizes: Sequence[int] = (3, 4, 5)) -> Iterator[Point]:
    """One point for each sample size, unless none is found. Its parameters are inside their ranges, not at an end."""
    sampler = Sampler(problem)
    return filter(None, (sampler.draw(style, rows) for rows in sizes))


class Sampler:
    """Draws constants, then parameters, then rows that those allow, and rejects whatever breaks a condition."""

    def __init__(
        self, problem: Problem, seed: int = 0, landmarks: Sequence[Value] = (), mentioned: Sequence[Basic] = ()
    ) -> None:
        """Responsibilities, and a further observation such as x_new, are drawn too if they are `mentioned`."""
        self.problem, self.random, self.landmarks = problem, Random(seed), (mp.zero, *landmarks)
        model = problem.model
        self.names = (*model.constants, *model.parameters)
        self.columns = tuple(column for sample in model.samples for column in sample.columns)
        self.conditions = (*problem.checks, *problem.constraints)
        scalars = (name for name in self.names if isinstance(name, Symbol))
        self.ranges = [relation for name in scalars for relation in self._domain(name).relations(name)]
        self.picks = Tuple(*problem.densities.values()).atoms(Entry, Member)
        listed = [each.rows for each in Tuple(problem.prior, *problem.densities.values()).atoms(MatrixBase)]
        listed += [int(pick.index) for pick in self.picks if pick.index.is_Integer]
        self.length = max(listed, default=None)  # of every vector, where the model writes one out
        self.members = {pick.array for pick in self.picks if isinstance(pick, Member)}
        shares = {column for each in mentioned for column in each.atoms(VectorColumn)} - set(self.columns)
        self.responsibilities = tuple(sorted(shares, key=default_sort_key))
        new = {f"{column.name}_new": column for column in self.columns}
        names = Tuple(*mentioned).atoms(Symbol, MatrixSymbol)
        self.unobserved = {name: new[name.name] for name in sorted(names, key=str) if name.name in new}
        self.simplexes: set[Basic] = set(shares)
        self.labels: dict[Basic, Basic] = {}  # a column that picks entries → how many there are
        self.sums: dict[Basic, Basic] = {}  # a column of counts → what each row adds up to
        self._read_structure()
        self.fixed: Point = {}  # values that every point takes in place of drawn ones
        self.style: Style = "generic"
        self.scale, self.centre = mp.one, mp.zero

    def _read_structure(self) -> None:
        model = self.problem.model
        for pick in self.picks:
            if isinstance(pick.index, Column):
                self.labels[pick.index] = pick.array.rows if isinstance(pick, Entry) else S(2)
        for statement in (*model.priors, *model.latent, *(s for sample in model.samples for s in sample.statements)):
            if not isinstance(law := statement.law, Named):
                continue
            if law.family.simplex:
                self.simplexes.add(statement.subject)
            for parameter, value in zip(law.family.parameters, law.values, strict=True):
                if parameter.simplex:
                    self.simplexes |= value.atoms(MatrixSymbol)
                    if law.family.labelled:
                        self.labels[statement.subject] = value.rows
                    else:
                        self.sums[statement.subject] = law.values[0]

    def draw(self, style: Style, rows: int) -> Point | None:
        if self.problem.model.effects and self.problem.log_likelihood.has(Integral):
            return None  # a quadrature for each group, at this precision, would take minutes
        self.style = style
        for _ in range(ATTEMPTS):
            self.scale = mp.mpf(10) ** self.random.randint(-2, 2) if style == "wide" else mp.one
            self.centre = self.random.choice(self.landmarks) if style == "wide" else mp.zero
            with suppress(Undefined):
                point = self._unknowns()
                for place, sample in enumerate(self.problem.model.samples):
                    count = 1 if isinstance(sample.size, One) else rows + place * (rows > 1)
                    self._add_rows(point, sample, int(self.fixed.get(sample.size.name, count)))
                point.update(self.fixed)
                if self.allows(point):
                    return point
        return None

    def moved(self, point: Point, possible: bool = True) -> Point | None:
        """The same data and constants with other parameters, under which the data are `possible` or are not."""
        self.style, self.scale, self.centre = "generic", mp.one, mp.zero
        scalars = {name: value for name, value in point.items() if not isinstance(value, list)}
        for _ in range(4 * ATTEMPTS):
            other = dict(point)
            with suppress(Undefined):
                for name in (names := self.problem.parameters):
                    other[name.name] = self._unknown(name, other if possible else scalars)
                if all(other[name.name] != point[name.name] for name in names) and self.allows(other) == possible:
                    return other
        return None

    def in_range(self, point: Point) -> bool:
        return all(holds(condition, point) for condition in (*self.ranges, *self.conditions))

    def allows(self, point: Point) -> bool:
        """Whether every condition holds and the data have a positive likelihood."""
        if not self.in_range(point):
            return False
        try:
            return bool(evaluate(self.problem.log_likelihood, point) > -mp.inf)
        except Undefined as failure:
            return isinstance(failure, Unknown)

    def _domain(self, name: Basic) -> Domain:
        return self.problem.domains.get(name, REALS)

    def _unknowns(self) -> dict[str, Any]:
        own = {name.name for name in (*self.names, *self.columns)}
        point: dict[str, Any] = as_value({letter: place for letter, place in INDICES.items() if letter not in own})
        shapes = [size for name in (*self.names, *self.columns) if name.is_Matrix for size in name.shape]
        shapes += [each.subject.array.rows for each in self.problem.model.effects if isinstance(each.subject, Entry)]
        dimensions = {size for size in shapes if size.is_Symbol}
        for dimension in sorted(dimensions, key=default_sort_key):
            point[dimension.name] = mp.mpf(self.length or (self.random.choice((2, 3)) if self.style == "wide" else 2))
        for name in self.names:
            if name not in dimensions:
                point[name.name] = self._unknown(name, point)
        return point

    def _unknown(self, name: Basic, point: Point) -> Value:
        if name in self.members:
            return {label: self._value(name, point) for label in (1, 2, 3)}
        return self._value(name, point)

    def _add_rows(self, point: dict[str, Any], sample: Sample, rows: int) -> None:
        conditions = [each for each in self.conditions if row_columns(each) & set(sample.columns)]
        table: list[Point] = []
        for place in range(rows):
            table.append(self._row(point, sample, conditions, place, _past(sample, table)))
        point.update({column.name: [row[column.name][0] for row in table] for column in sample.columns})
        point.update({each.name: [self._value(each, point) for _ in table] for each in self.responsibilities})
        point[sample.size.name] = mp.mpf(rows)
        if wanted := {name: column for name, column in self.unobserved.items() if column in sample.columns}:
            further = self._row(point, sample, conditions, rows, _past(sample, table))
            point.update({name.name: further[column.name][0] for name, column in wanted.items()})

    def _row(self, point: Point, sample: Sample, conditions: list[Boolean], place: int, past: Point) -> Point:
        for _ in range(ATTEMPTS):
            row, pace = dict(point), 2 if sample.order else 1
            for column in reversed(sample.columns):  # covariates first, since a support may depend on them
                if column.name in past:
                    row[column.name] = past[column.name]
                elif column in self.labels:
                    # Each column of labels turns at half the pace of the last, so that all their pairs occur.
                    turn, pace = place // pace, 2 * pace
                    row[column.name] = [mp.mpf(1 + turn % int(evaluate(S(self.labels[column]), row)))]
                else:
                    row[column.name] = [self._value(column, row)]
            with suppress(Unknown):
                if not all(map(Evaluation(row).run, conditions)):
                    continue
            return row
        raise Undefined("no row fits these parameters")

    def _value(self, name: Basic, point: Point) -> Value:
        domain = self._domain(name)
        if domain.outcomes:
            return evaluate(self.random.choice(domain.outcomes), point)
        if not isinstance(name, Column | VectorColumn) and not domain.integer:
            domain = replace(domain, lower_closed=False, upper_closed=False)
        lower, upper = self._ends(name, domain, point)
        if not name.is_Matrix:
            return self._number(domain, lower, upper)
        rows, columns = (int(evaluate(S(size), point)) for size in name.shape)
        if name in self.simplexes:
            return self._parts(20, rows, 1) / 20
        if name in self.sums:
            return self._parts(int(evaluate(self.sums[name], point)), rows, 0)
        cells = mp.matrix([[self._number(domain, lower, upper) for _ in range(columns)] for _ in range(rows)])
        return cells if columns == 1 else cells * cells.T + mp.eye(rows)

    def _parts(self, total: int, count: int, least: int) -> Value:
        cuts = [0, *sorted(self.random.randint(0, total - count * least) for _ in range(count - 1))]
        return mp.matrix(
            [end - start + least for start, end in zip(cuts, [*cuts[1:], total - count * least], strict=True)]
        )

    def _ends(self, name: Basic, domain: Domain, point: Point) -> tuple[Value, Value]:
        """The tightest bounds that can be evaluated yet."""
        lower, upper = -mp.inf, mp.inf
        for relation in (*domain.relations(Symbol("") if name.is_Matrix else name), *self.conditions):
            if isinstance(relation, Lt | Le | Gt | Ge):
                with suppress(Undefined):
                    if relation.gts in (name, Symbol("")):
                        lower = max(lower, *Evaluation(point).in_each_row(relation.lts))
                    elif relation.lts in (name, Symbol("")):
                        upper = min(upper, *Evaluation(point).in_each_row(relation.gts))
        return lower, upper

    def _number(self, domain: Domain, lower: Value, upper: Value) -> Value:
        def fits(value: Value) -> bool:
            at_end = (value == lower and domain.lower_closed) or (value == upper and domain.upper_closed)
            return (lower < value < upper or at_end) and (not domain.integer or mp.isint(value))

        if self.style == "simple" and (simple := [value for value in SIMPLEST if fits(value)][:6]):
            return min(self.random.choices(simple, k=2), key=simple.index)
        for _ in range(ATTEMPTS):
            value = self._between(lower, upper, self.scale * (2 if domain.integer else 1), domain.integer)
            if fits(value := mp.nint(value) if domain.integer else value):
                return value
        raise Undefined("the range is empty")

    def _between(self, lower: Value, upper: Value, scale: Value, integer: bool) -> Value:
        share = mp.mpf(self.random.randint(3, 97)) / 100
        scale = max(scale, mp.one) if integer else scale
        if mp.isfinite(upper - lower) and (upper - lower < 20 * scale or self.style == "wide"):
            return lower + share * (upper - lower)
        if lower < self.centre < upper:
            return self.centre + (6 * share - 3) * scale
        return lower + 4 * share * scale if self.centre <= lower else upper - 4 * share * scale


def _past(sample: Sample, table: list[Point]) -> Point:
    """The lagged values that the rows so far have fixed, so that the next row continues one series."""
    return {
        name: row[earlier]
        for name, (source, steps) in sample.lags.items()
        for back, row in enumerate(reversed(table[-steps:]), 1)
        if (earlier := Lag(source, steps - back).name if back < steps else source) in row
    }
