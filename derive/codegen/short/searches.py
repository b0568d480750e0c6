"""The derivatives of a search's objective, from the tape, for the Newton loop."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from sympy import Add, Basic, Dummy, Expr, Function, Mul, Ne, S, Symbol

from derive.algebra.logs import as_loggamma
from derive.algebra.rational import size
from derive.algebra.restating import names_in
from derive.algebra.totals import depends_on
from derive.codegen.lower.target import Target
from derive.codegen.nodes import Where
from derive.codegen.passes.calls import LogTail
from derive.codegen.passes.differentiate import Jet, RowSum, Tape, inputs_of, per_unit
from derive.codegen.passes.gathering import through_zero, with_stirling
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.smoothing import rounded
from derive.codegen.short.naming import described
from derive.codegen.short.newton import Coordinate, Derivatives, Newton
from derive.codegen.short.program import Index, Matches, NoShortForm, indices_in, summed
from derive.codegen.short.starts import Starts
from derive.codegen.short.writer import Writer
from derive.expressions import Column, Group, Total, ungroup
from derive.runtime.messages import in_words
from derive.solution import Design, Search, Term
from derive.solver.pose.predictors import holds_arrays

if TYPE_CHECKING:
    from derive.codegen.short.updates import Part

# The least curvature that counts, in the least gains: of a sum over rows, of terms that may cancel, and by a stencil.
ROWS_NOISE, TERMS_NOISE, STENCIL_NOISE = 1, 1000, 100_000
KINKS, CONSTRAINTS = "its objective has kinks", "its maximum may lie on a constraint that joins parameters or data"


def write_scalar_search(part: Part, update: Search) -> None:
    writer, objective, names = part.writer, update.objective, update.objective.parameters
    domains = {block.symbol: block.domain for block in objective.blocks}
    widths = {name: Dummy(real=True) for name in names}
    target = Target(part.problem, objective, part.sums, part.facts.within(domains), widths)
    if target.objective.has(*widths.values()) or objective.likelihood[0].support:  # type: ignore[union-attr]
        raise NoShortForm(KINKS if target.objective.has(*widths.values()) else CONSTRAINTS)
    starts = Starts(writer, part.problem, objective, target.intercepts)
    coordinates = [
        starts.coordinate(block, [part.sums.condition(end) for end in (block.domain.lower, block.domain.upper)])
        for block in objective.blocks
    ]
    units = {name: _unit_name(writer, name, each) for name, each in zip(names, coordinates, strict=True)}
    tape = Tape(writer.names, per_unit(units))
    lines = TapeLines(writer, tape, tape.jet(target.objective), part)

    def derivatives() -> Derivatives:
        _bind_units(writer, units, coordinates)
        firsts, seconds = lines.write()
        return firsts, dict(zip(tape.pairs, seconds, strict=True))

    _climb(part, coordinates, derivatives, STENCIL_NOISE if target.objective.has(LogTail) else TERMS_NOISE)
    originals = {name: part.sums.condition(value) for name, value in target.intercepts.items()}
    for name, value in originals.items():
        writer.let(name, stable(value, part.facts))


def _unit_name(writer: Writer, name: Symbol, coordinate: Coordinate) -> Expr:
    """Towards 0 the unit is the parameter itself, and so cancels on paper."""
    if coordinate.unit == coordinate.value:
        return name
    return coordinate.unit if coordinate.unit.is_Atom else writer.names.fresh(f"{name.name}_unit")


def _bind_units(writer: Writer, units: Mapping[Symbol, Expr], coordinates: Sequence[Coordinate]) -> None:
    for (name, unit), each in zip(units.items(), coordinates, strict=True):
        if unit not in (name, each.unit):
            writer.let(unit, each.unit)


def _climb(part: Part, coordinates: Sequence[Coordinate], derivatives: Callable[[], Derivatives], noise: int) -> None:
    rows = part.writer.scalar(Add(*part.problem.densities))
    names = in_words(each.name for each in coordinates)
    refusal = f"no estimate was found: the {part.title} keeps rising, or is level, in {names}"
    Newton(part.writer, coordinates, rows, noise).write(derivatives, refusal)


def _nested(definitions: dict[Symbol, Basic]) -> dict[Symbol, Basic | RowSum]:
    """Shortest first, and each in terms of any earlier ones that it holds."""
    found: dict[Symbol, Basic | RowSum] = {}
    for name, value in sorted(definitions.items(), key=lambda pair: size(pair[1])):
        found[name] = value.xreplace(
            {definitions[earlier]: earlier for earlier in found if not definitions[earlier].is_Atom}
        )
    return found


class TapeLines:
    """A tape's derivatives as people would write them: only what is used twice or summed gets a line and a name.

    What does not move with the parameters is written at once, and so before the loop.
    """

    def __init__(self, writer: Writer, tape: Tape, jet: Jet, part: Part) -> None:
        self.writer, self.tape, self.jet, results = writer, tape, jet, (*jet.first, *jet.second)
        definitions = _nested(
            {
                name: stable(ungroup(value), part.facts)
                for value, name in (tape.constants | tape.features).items()
                if name != value
            }
        )
        definitions |= {name: tape.lines[name] for name in tape.needed(results)}
        uses = Counter(name for each in results for name in each.free_symbols)
        for name, value in reversed(definitions.items()):
            uses.update(self._operands(value) if uses[name] else ())
        self.arguments = {part for value in definitions.values() if isinstance(value, Function) for part in value.args}
        self.inputs = names_in(tuple(tape.directions))
        self.meanings: dict[Basic, Basic] = {}
        self.moving: dict[Symbol, Basic] = {}
        for name, value in definitions.items():
            if uses[name]:
                self._take(name, value, is_shared=uses[name] > 1)

    @staticmethod
    def _operands(value: Basic | RowSum) -> list[Basic]:
        return (
            [name for part in (value.weight, *value.factors) for name in part.free_symbols]
            if isinstance(value, RowSum)
            else [*inputs_of(value)]
        )

    def _take(self, name: Symbol, line: Basic | RowSum, is_shared: bool) -> None:
        writer, value = self.writer, self._value(line)
        is_moving = depends_on(value, [*self.inputs, *self.moving])
        is_plain = value.is_Atom or (not is_shared and not isinstance(line, RowSum))
        if is_plain and (is_moving or value.is_Atom or name not in self.tape.along_rows):
            self.meanings[name] = Group(value) if value.is_Add else value
            return
        is_argument = name in self.arguments and name in self.tape.along_rows and is_moving
        hint = next(writer.names.row_letters) if is_argument else described(ungroup(value), self._kind(line))
        own = self.meanings[name] = writer.names.fresh(hint)
        if is_moving:
            self.moving[own] = value
        else:
            writer.let(own, value)

    @staticmethod
    def _kind(line: Basic | RowSum) -> str:
        return (
            "total"
            if isinstance(line, RowSum)
            else type(line).__name__.lower() + "_value"
            if isinstance(line, Function)
            else "term"
        )

    def _value(self, line: Basic | RowSum) -> Basic:
        if not isinstance(line, RowSum):
            return line.xreplace(self.meanings)
        weight, term = line.weight.xreplace(self.meanings), Mul(*line.factors).xreplace(self.meanings)
        # A row that has no weight may have no value either: the density of a censored one, say.
        return Total(term if weight == 1 else Where(Ne(weight, 0), weight * term, 0), line.size)

    def write(self) -> tuple[list[Expr], list[Expr]]:
        """The first and the second derivatives, in index notation."""
        for name, value in self.moving.items():
            self.writer.let(name, value)
        first, second = (
            [self.writer.scalar(part.xreplace(self.meanings)) for part in own]
            for own in (self.jet.first, self.jet.second)
        )
        return first, second


def write_array_search(part: Part, update: Search) -> None:
    writer, objective = part.writer, update.objective
    starts = Starts(writer, part.problem, objective, {})
    coordinates = {
        each.symbol: starts.coordinate(each, (each.domain.lower, each.domain.upper)) for each in objective.blocks
    }
    terms = [term for term in (*objective.likelihood, *objective.priors) if isinstance(term, Term)]
    if len(terms) < len(objective.likelihood) + len(objective.priors):
        raise NoShortForm("its objective is not a plain sum")
    sums = [
        TermSums(part, term, coordinates)
        for term in terms
        if depends_on(term.body, [*coordinates, *(each.name for each in term.predictors)])
    ]

    def derivatives() -> Derivatives:
        firsts, seconds = defaultdict[int, Expr](lambda: S.Zero), defaultdict[tuple[int, int], Expr](lambda: S.Zero)
        for each in sums:
            each.add_to(firsts, seconds)
        places = range(len(coordinates))
        return [firsts[j] for j in places], {(j, k): seconds[j, k] for j in places for k in places if j <= k}

    has_stencil = any(each.body.has(LogTail) for each in sums)
    _climb(part, [*coordinates.values()], derivatives, STENCIL_NOISE if has_stencil else ROWS_NOISE)


class TermSums:
    """One term's share of the gradient Dᵀg and the Hessian Dᵀdiag(h)D, where each variable has its designs D."""

    def __init__(self, part: Part, term: Term, coordinates: Mapping[Basic, Coordinate]) -> None:
        held = [name for name in coordinates if depends_on(term.body, [name])]
        if term.support or holds_arrays(term.body, held) or len(term.axes) > 1:
            raise NoShortForm(CONSTRAINTS if term.support else "its objective holds a whole array")
        self.coordinates, self.writer = coordinates, part.writer.inner()
        self._open(term, part.writer)
        self.designs = {each.name: each.designs for each in term.predictors} | {name: {name: Design()} for name in held}
        self.predictors = {each.name: self.writer.names.fresh(each.name.name) for each in term.predictors}
        variables = [*self.predictors.values(), *held]
        # A predictor that is one entry has its block's range.
        entries = {
            name: next(iter(own)) for name, own in self.designs.items() if [each.column for each in own.values()] == [1]
        }
        facts = part.facts.within(
            {self.predictors.get(name, name): part.problem.block(block).domain for name, block in entries.items()}
        )
        body = Add(
            *(
                each
                for each in Add.make_args(as_loggamma(term.body.xreplace(self.predictors)))
                if depends_on(each, variables)
            )
        )
        self.body = with_stirling(through_zero(stable(body, facts), held, facts), variables, facts)
        if rounded(self.body, {name: Dummy() for name in variables}) != self.body:
            raise NoShortForm(KINKS)
        # Towards 0 a number's unit is the number itself, which the tape cancels on paper.
        self.own_units = {name for name in held if coordinates[name].unit == coordinates[name].value}
        self.tape = Tape(
            self.writer.names, per_unit({name: name if name in self.own_units else S.One for name in variables})
        )
        self.tape.along_rows |= {*self.predictors.values()} if term.axes else set()
        self.lines = TapeLines(self.writer, self.tape, self.tape.jet(self.body), part)

    def _open(self, term: Term, outer: Writer) -> None:
        """The term's axis is a sample's rows, the entries of a vector, or none."""
        writer, rows = self.writer, outer.rows.get(term.axes[0]) if term.axes else None
        self.axes = (rows.index,) if rows else tuple(Index(length) for length in term.axes)
        self.weight = rows.weight if rows else S.One
        for column, value in term.columns.items():
            if column == Column("position"):
                writer.places[column] = self.axes[0]
            elif column.is_Matrix or value.is_number:
                writer.values[column] = partial(outer.entry, value, *self.axes)
            else:
                known = outer.define(column.name, outer.entry(value, *self.axes), *self.axes)
                writer.values[column] = partial(S, known)

    def _design(self, design: Design, axes: tuple[Index, ...]) -> Expr:
        """What multiplies one entry of a block."""
        if design.labels:
            return Matches(self.writer.place(design.labels[0]), *axes) * self.writer.entry(design.column)
        return self.writer.entry(design.column, *axes)

    def _named(self, hint: str, value: Expr) -> Expr:
        return value if value.is_Atom or not value.is_Add else self.writer.define(hint, value, *indices_in(value))

    def add_to(self, firsts: dict, seconds: dict) -> None:
        writer, variables = self.writer, [*self.designs]
        for name, own in self.predictors.items():
            parts = ((self.coordinates[block], design) for block, design in self.designs[name].items())
            writer.let(
                own, Add(*(summed(self._design(design, each.axes) * each.value, *each.axes) for each, design in parts))
            )
        first, second = self.lines.write()
        for variable, slope in zip(variables, first, strict=True):
            slope = self._named(f"{variable.name}_slope", slope)
            for place, entry in self._jacobian(variable, is_across=False):
                firsts[place] += summed(self.weight * slope * entry, *self.axes)
        for (a, b), curvature in zip(self.tape.pairs, second, strict=True):
            curvature = self._named(f"{variables[a].name}_curvature", curvature)
            for left, right in dict.fromkeys([(a, b), (b, a)]):
                pairs = product(self._jacobian(variables[left], False), self._jacobian(variables[right], True))
                for (j, row), (k, column) in pairs:
                    seconds[j, k] += summed(self.weight * curvature * row * column, *self.axes)

    def _jacobian(self, variable: Basic, is_across: bool) -> Iterator[tuple[int, Expr]]:
        """How a variable changes per unit of each coordinate, with that coordinate's place."""
        for block, design in self.designs[variable].items():
            each = self.coordinates[block]
            entry = self._design(design, each.axes) * (1 if variable in self.own_units else each.unit)
            yield [*self.coordinates].index(block), each.across(entry) if is_across else entry
