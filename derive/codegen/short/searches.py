"""A search as a Newton loop, with the derivatives of each term of its objective from the tape."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

from sympy import Abs, Add, Basic, Dummy, Expr, Function, S, Symbol

from derive.algebra.facts import Facts
from derive.codegen.lower.guards import title_of
from derive.codegen.lower.target import Target
from derive.codegen.passes.calls import LogTail
from derive.codegen.passes.differentiate import Tape, per_unit
from derive.codegen.passes.rounding import sized_terms
from derive.codegen.passes.sharing import stable
from derive.codegen.passes.smoothing import rounded
from derive.codegen.passes.statistics import Sums
from derive.codegen.passes.term_body import TermBody
from derive.codegen.program import NoShortForm
from derive.codegen.short.coordinates import Coordinate
from derive.codegen.short.kinks import NarrowingNewton
from derive.codegen.short.newton import Derivatives, Newton
from derive.codegen.short.nodes import Index, Matches, indices_in, summed
from derive.codegen.short.program import BLUR
from derive.codegen.short.starts import Starts
from derive.codegen.short.tape_lines import TapeLines
from derive.codegen.short.writer import Writer
from derive.expressions import Column, Statistic
from derive.solution import Design, Objective, Problem, Term

# The least curvature that counts, in the least gains: of a sum over rows, of terms that may cancel, and by a stencil.
ROWS_NOISE, TERMS_NOISE, STENCIL_NOISE = 1, 1000, 100_000


def write_scalar_search(writer: Writer, problem: Problem, objective: Objective, sums: Sums) -> None:
    """Its objective is one term, in the statistics of the rows."""
    (term,), domains = _terms_of(objective), {block.symbol: block.domain for block in objective.blocks}
    widths = {name: writer.names.fresh(f"{name.name}_width") for name in domains}
    target = Target(problem, objective, sums, sums.facts.within(domains), widths)
    coordinates = Starts(writer, problem, objective, target.intercepts).coordinates(sums.condition)
    designs = {name: {name: Design()} for name in domains}
    whole = TermSums(writer, term, coordinates, designs, target.objective, widths, sums.facts)
    _climb(writer, problem, [*coordinates.values()], [whole], TERMS_NOISE)
    originals = {name: sums.condition(value) for name, value in target.intercepts.items()}
    for name, value in originals.items():
        writer.let(name, stable(value, sums.facts))


def write_array_search(writer: Writer, problem: Problem, objective: Objective, facts: Facts) -> None:
    coordinates, sums = Starts(writer, problem, objective, {}).coordinates(S), []
    for term in _terms_of(objective):
        body = TermBody(objective, term, facts)
        if body.has_whole_arrays or len(term.axes) > 1:
            raise NoShortForm("its objective holds a whole array")
        own = {each.name: writer.names.fresh(each.name.name) for each in term.predictors}
        designs = {own.get(name, name): design for name, design in body.designs.items()}
        widths = {name: writer.names.fresh(f"{name.name}_width") for name in designs}
        smooth = rounded(body.computable(term.body)[0].xreplace(own), widths)
        sums += [TermSums(writer, term, coordinates, designs, smooth, widths, facts)] if designs else []
    _climb(writer, problem, [*coordinates.values()], sums, ROWS_NOISE)


def _terms_of(objective: Objective) -> list[Term]:
    terms = [term for term in (*objective.likelihood, *objective.priors) if isinstance(term, Term)]
    if len(terms) < len(objective.likelihood) + len(objective.priors):
        raise NoShortForm("its objective is not a plain sum")
    if any(term.support for term in terms):
        raise NoShortForm("its maximum may lie on a constraint that joins parameters or data")
    return terms


def _climb(
    writer: Writer, problem: Problem, coordinates: Sequence[Coordinate], sums: Sequence["TermSums"], noise: int
) -> None:
    def derivatives() -> Derivatives:
        firsts, seconds = defaultdict[int, Expr](lambda: S.Zero), defaultdict[tuple[int, int], Expr](lambda: S.Zero)
        for each in sums:
            each.add_to(firsts, seconds)
        places = range(len(coordinates))
        return [firsts[j] for j in places], {(j, k): seconds[j, k] for j in places for k in places if j <= k}

    kind = NarrowingNewton if any(each.widths for each in sums) else Newton
    noise = STENCIL_NOISE if any(each.body.has(LogTail) for each in sums) else noise
    newton = kind(writer, coordinates, writer.scalar(Add(*problem.densities)), noise)
    newton.write(derivatives, lambda: Add(*(each.size_of_terms() for each in sums)), title_of(problem))


class TermSums:
    """One term's share of the gradient Dᵀg and the Hessian Dᵀdiag(h)D, where each variable has its `designs` D.

    A variable is a predictor or a single number. The `body` rounds off its kinks over the `widths` of some of them.
    """

    def __init__(
        self,
        outer: Writer,
        term: Term,
        coordinates: Mapping[Basic, Coordinate],
        designs: Mapping[Basic, Mapping[Basic, Design]],
        body: Expr,
        widths: Mapping[Basic, Dummy],
        facts: Facts,
    ) -> None:
        self.coordinates, self.designs, self.body, self.writer = coordinates, designs, body, outer.inner()
        self.predictors = [name for name in designs if name not in coordinates]
        self.widths = {name: width for name, width in widths.items() if body.has(width)}
        if any(coordinates[block].gaps for name in self.widths for block in designs[name]):
            raise NoShortForm("its objective has a kink in a parameter whose range has an end")
        self.units = {name: S.One if name in self.predictors else self._unit(name) for name in designs}
        self._open(term, outer)
        self.tape = Tape(outer.names, per_unit(self.units), self.widths.values())
        self.tape.along_rows |= {*self.predictors, *self.widths.values()} if term.axes else set()
        self.lines = TapeLines(self.writer, self.tape, body, facts)

    def _unit(self, name: Basic) -> Expr:
        """Towards 0 the unit is the number itself, and so cancels on paper."""
        each = self.coordinates[name]
        if each.unit == each.value:
            return name
        return each.unit if each.unit.is_Atom else self.writer.names.fresh(f"{name.name}_unit")

    def _open(self, term: Term, outer: Writer) -> None:
        """The term's axis is a sample's rows, the entries of a vector, or none."""
        writer, rows = self.writer, outer.rows.get(term.axes[0]) if term.axes else None
        self.axes = (rows.index,) if rows else tuple(Index(length) for length in term.axes)
        self.weight = rows.weight if rows else S.One
        self.size: Symbol | None = term.axes[0] if rows else None
        for column, value in term.columns.items():
            if column == Column("position"):
                writer.places[column] = self.axes[0]
            elif column.is_Matrix or value.is_number:
                writer.values[column] = partial(outer.entry, value, *self.axes)
            else:
                known = outer.define(column.name, outer.entry(value, *self.axes), *self.axes)
                writer.values[column] = partial(S, known)

    def add_to(self, firsts: dict, seconds: dict) -> None:
        self._bind_variables()
        (first, second), variables = self.lines.write(), [*self.designs]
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

    def _bind_variables(self) -> None:
        writer = self.writer
        for name, unit in self.units.items():
            if name in self.predictors:
                writer.let(name, Add(*(summed(entry * each.value, *each.axes) for each, entry in self._entries(name))))
            elif unit not in (name, self.coordinates[name].unit):
                writer.let(unit, self.coordinates[name].unit)
        for name, width in self.widths.items():
            unit = Add(*(summed(Abs(entry) * each.unit, *each.axes) for each, entry in self._entries(name)))
            writer.let(width, BLUR * (writer.total(unit, self.size) / writer.scalar(self.size) if self.size else unit))

    def _entries(self, variable: Basic) -> Iterator[tuple[Coordinate, Expr]]:
        """Each coordinate in a variable, with what multiplies one of its entries."""
        for block, design in self.designs[variable].items():
            each = self.coordinates[block]
            if design.labels:
                yield each, Matches(self.writer.place(design.labels[0]), *each.axes) * self.writer.entry(design.column)
            else:
                yield each, self.writer.entry(design.column, *each.axes)

    def _jacobian(self, variable: Basic, is_across: bool) -> Iterator[tuple[int, Expr]]:
        """How a variable changes per unit of each coordinate, with that coordinate's place."""
        for each, entry in self._entries(variable):
            entry *= each.unit if variable in self.predictors else 1
            yield [*self.coordinates.values()].index(each), each.across(entry) if is_across else entry

    def _named(self, hint: str, value: Expr) -> Expr:
        return self.writer.define(hint, value, *indices_in(value)) if value.is_Add and self.predictors else value

    def size_of_terms(self) -> Expr:
        """Of those that are plain arithmetic. A logarithm or a sum over the rows is large only beside one of these."""
        sizes = {} if self.size else sized_terms(self.body, self.tape.moving)
        plain = (
            size * Abs(term) for term, size in sizes.items() if not (term.is_number or term.has(Function, Statistic))
        )
        return summed(self.writer.scalar(Add(*plain)), *self.axes)
