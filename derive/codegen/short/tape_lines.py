"""A tape's derivatives as people would write them: only what is used twice or summed gets a line and a name."""

from collections import Counter
from collections.abc import Iterable

from sympy import Basic, Expr, Function, Mul, Ne, Symbol

from derive.algebra.facts import Facts
from derive.algebra.rational import size
from derive.algebra.restating import names_in
from derive.algebra.totals import depends_on
from derive.codegen.nodes import Where
from derive.codegen.passes.differentiate import RowSum, Tape
from derive.codegen.passes.sharing import stable
from derive.codegen.short.naming import described
from derive.codegen.short.writer import Writer
from derive.expressions import Group, Total, ungroup

Lines = dict[Symbol, Basic | RowSum]


class TapeLines:
    """What does not move with the parameters is written at once, and so before the loop."""

    def __init__(self, writer: Writer, tape: Tape, objective: Expr, facts: Facts) -> None:
        self.writer, self.tape, self.jet = writer, tape, tape.jet(objective)
        results = (*self.jet.first, *self.jet.second)
        lines = _fixed_lines(tape, facts) | {name: tape.lines[name] for name in tape.needed(results)}
        uses = _uses(lines, results)
        self.inputs = tape.moving | names_in(tuple(tape.directions))
        self.arguments = {part for line in lines.values() if isinstance(line, Function) for part in line.args}
        self.meanings: dict[Basic, Basic] = {}
        self.moving: dict[Symbol, Basic] = {}
        for name, line in lines.items():
            if uses[name]:
                self._take(name, line, is_shared=uses[name] > 1)

    def _take(self, name: Symbol, line: Basic | RowSum, is_shared: bool) -> None:
        value = self._value(line)
        is_moving = depends_on(value, [*self.inputs, *self.moving])
        is_feature = name in self.tape.along_rows and not is_moving
        if value.is_Atom or not (is_shared or is_feature or isinstance(line, RowSum)):
            self.meanings[name] = Group(value) if value.is_Add else value
            return
        if is_moving and name in self.arguments and name in self.tape.along_rows:
            hint = next(self.writer.names.row_letters)
        else:
            hint = described(ungroup(value), _kind_of(value))
        own = self.meanings[name] = self.writer.names.fresh(hint)
        if is_moving:
            self.moving[own] = value
        else:
            self.writer.let(own, value)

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

        def indexed(parts: Iterable[Expr]) -> list[Expr]:
            return [self.writer.scalar(part.xreplace(self.meanings)) for part in parts]

        return indexed(self.jet.first), indexed(self.jet.second)


def _fixed_lines(tape: Tape, facts: Facts) -> Lines:
    """Shortest first, and each in terms of any earlier ones that it holds."""
    fixed = tape.constants | tape.features
    lines: Lines = {}
    earlier: dict[Basic, Symbol] = {}
    for value in sorted((value for value, name in fixed.items() if value != name), key=size):
        computed = stable(ungroup(value), facts)
        lines[fixed[value]] = computed.xreplace(earlier)
        if not computed.is_Atom:
            earlier[computed] = fixed[value]
    return lines


def _uses(lines: Lines, results: Iterable[Expr]) -> Counter[Basic]:
    uses = Counter(name for each in results for name in each.free_symbols)
    for name, line in reversed(lines.items()):
        parts = (line.weight, *line.factors) if isinstance(line, RowSum) else (line,)
        uses.update(each for part in parts for each in part.free_symbols if uses[name])
    return uses


def _kind_of(value: Basic) -> str:
    if isinstance(value, Function):
        return f"{type(value).__name__.lower()}_value"
    return "total" if isinstance(value, Total) else "term"
