"""The derivatives of a search's objective, from the tape, for the Newton loop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from sympy import Abs, Add, Basic, Dummy, Expr, Function, S, Symbol

from derive.algebra.logs import as_loggamma
from derive.algebra.totals import depends_on
from derive.codegen.lower.target import Target
from derive.codegen.passes.calls import LogTail
from derive.codegen.passes.differentiate import Tape, per_unit
from derive.codegen.passes.gathering import through_zero, with_stirling
from derive.codegen.passes.rounding import sized_terms
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.smoothing import rounded
from derive.codegen.program import NoShortForm
from derive.codegen.short.newton import Coordinate, Derivatives, Newton
from derive.codegen.short.nodes import Index, Matches, indices_in, summed
from derive.codegen.short.starts import Starts
from derive.codegen.short.tape_lines import TapeLines
from derive.codegen.short.writer import Writer
from derive.expressions import Column, Statistic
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
    if target.objective.has(*widths.values()):
        raise NoShortForm(KINKS)
    if any(isinstance(term, Term) and term.support for term in objective.likelihood):
        raise NoShortForm(CONSTRAINTS)
    starts = Starts(writer, part.problem, objective, target.intercepts)
    coordinates = [
        starts.coordinate(block, [part.sums.condition(end) for end in (block.domain.lower, block.domain.upper)])
        for block in objective.blocks
    ]
    units = {name: _unit_name(writer, name, each) for name, each in zip(names, coordinates, strict=True)}
    tape = Tape(writer.names, per_unit(units))
    lines = TapeLines(writer, tape, target.objective, part.facts)

    def derivatives() -> Derivatives:
        _bind_units(writer, units, coordinates)
        firsts, seconds = lines.write()
        return firsts, dict(zip(tape.pairs, seconds, strict=True))

    newton = _newton(part, coordinates, STENCIL_NOISE if target.objective.has(LogTail) else TERMS_NOISE)
    newton.write(derivatives, lambda: _size_of_terms(writer, target.objective, names), part.title)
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


def _newton(part: Part, coordinates: Sequence[Coordinate], noise: int) -> Newton:
    return Newton(part.writer, coordinates, part.writer.scalar(Add(*part.problem.densities)), noise)


def _size_of_terms(writer: Writer, objective: Expr, names: Sequence[Basic]) -> Expr:
    """Of those that are plain arithmetic. A logarithm or a sum over the rows is large only beside one of these."""
    sizes = sized_terms(objective, names).items()
    plain = (size * Abs(term) for term, size in sizes if not term.is_number and not term.has(Function, Statistic))
    return writer.scalar(Add(*plain))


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
    newton = _newton(part, [*coordinates.values()], STENCIL_NOISE if has_stencil else ROWS_NOISE)
    newton.write(derivatives, lambda: Add(*(each.size_of_terms() for each in sums)), part.title)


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
        self.body = self._computable(term.body.xreplace(self.predictors), held, part)
        # Towards 0 a number's unit is the number itself, which the tape cancels on paper.
        self.own_units = {name for name in held if coordinates[name].unit == coordinates[name].value}
        units = {name: name if name in self.own_units else S.One for name in (*self.predictors.values(), *held)}
        self.tape = Tape(self.writer.names, per_unit(units))
        self.tape.along_rows |= {*self.predictors.values()} if term.axes else set()
        self.lines = TapeLines(self.writer, self.tape, self.body, part.facts)

    def _computable(self, body: Expr, held: list[Basic], part: Part) -> Expr:
        """In stable forms, and without its constant. A predictor that is one entry has its block's range."""
        variables, facts = [*self.predictors.values(), *held], part.facts
        for name, own in self.predictors.items():
            (block, design), *others = self.designs[name].items()
            facts = facts if others or design.column != 1 else facts.within({own: part.problem.block(block).domain})
        moving = Add(*(each for each in Add.make_args(as_loggamma(body)) if depends_on(each, variables)))
        found = with_stirling(through_zero(stable(moving, facts), held, facts), variables, facts)
        if rounded(found, {name: Dummy() for name in variables}) != found:
            raise NoShortForm(KINKS)
        return found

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
        return self.writer.define(hint, value, *indices_in(value)) if value.is_Add else value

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

    def size_of_terms(self) -> Expr:
        if any(index.is_row for index in self.axes):
            return S.Zero
        return summed(_size_of_terms(self.writer, self.body, [*self.tape.moving]), *self.axes)

    def _jacobian(self, variable: Basic, is_across: bool) -> Iterator[tuple[int, Expr]]:
        """How a variable changes per unit of each coordinate, with that coordinate's place."""
        for block, design in self.designs[variable].items():
            each = self.coordinates[block]
            entry = self._design(design, each.axes) * (1 if variable in self.own_units else each.unit)
            yield [*self.coordinates].index(block), each.across(entry) if is_across else entry
