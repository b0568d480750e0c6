"""Where Newton's method starts: the clues of `lower.guesses`, each read from a mean of the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sympy import Abs, And, Basic, Dummy, Expr, Mul, S, Symbol, Tuple, oo, sqrt

from derive.algebra.facts import Facts
from derive.algebra.restating import names_in
from derive.algebra.totals import depends_on
from derive.codegen.lower.guesses import Clue, clues, is_finite
from derive.codegen.nodes import IsFinite, Where
from derive.codegen.program import Let, NoShortForm
from derive.codegen.short.coordinates import Coordinate
from derive.codegen.short.nodes import Index
from derive.codegen.short.writer import Writer
from derive.domains import Domain
from derive.expressions import Dot, Entry, Mean, varies
from derive.solution import Block, Objective, Problem


class Starts:
    """Each clue gives a parameter's centre and its scale, the change in it that matters."""

    def __init__(
        self, writer: Writer, problem: Problem, objective: Objective, intercepts: Mapping[Symbol, Expr]
    ) -> None:
        self.writer, self.problem, self.blocks = writer, problem, objective.blocks
        searched = {block.symbol: block.domain for block in objective.blocks}
        known = names_in((objective.likelihood, tuple(searched.values()))) - set(searched)
        domains = {name: searched.get(name, problem.domains.get(name, Domain())) for name in problem.parameters}
        # To find clues, an array counts as the one number that it gives each row.
        self.proxies = {
            name: Dummy(name.name, real=True) if name.is_Matrix else name for name in domains.keys() - known
        }
        nodes = Tuple(*problem.densities.values()).atoms(Dot, Entry)
        self.uses = {node: name for node in nodes for name in self.proxies if name in node.args}
        changes = {node: self.proxies[name] for node, name in self.uses.items()}
        densities = {size: density.xreplace(changes) for size, density in problem.densities.items()}
        own = {self.proxies[name]: domain for name, domain in domains.items() if name in self.proxies}
        self.clues = clues(replace(problem, densities=densities), own, intercepts)
        self.centres: dict[Basic, Expr] = {}
        self.scales: dict[Basic, Expr] = {}
        for clue in self.clues:
            self.read(clue)

    def mean(self, values: Expr) -> Expr:
        values = values.xreplace(self.centres)
        sizes = (sample.size for sample in self.problem.model.samples if depends_on(values, sample.columns))
        return Mean(values, next(sizes)) if varies(values) else values

    def magnitude(self, values: Expr) -> Expr:
        """The mean of a reciprocal would be that of its largest term."""
        is_reciprocal = all(
            factor.is_Pow and factor.exp.is_negative for factor in Mul.make_args(values) if varies(factor)
        )
        return 1 / self.mean(Abs(1 / values)) if is_reciprocal and varies(values) else self.mean(Abs(values))

    def read(self, clue: Clue) -> None:
        writer, name = self.writer, clue.name
        is_multiplied = any(isinstance(node, Dot) and self.proxies[own] == name for node, own in self.uses.items())
        if clue.kind == "scale":
            self.centres[name] = self.scales[name] = writer.named(f"{name.name}_guess", self.magnitude(clue.values))
            return
        is_located = clue.kind == "location" and not is_multiplied
        self.centres[name] = writer.named(f"{name.name}_guess", self.mean(clue.values)) if is_located else S.Zero
        if is_located and not is_finite(clue.values, Facts.of(self.problem)):
            guess = self.centres[name]
            self.centres[name] = writer.named(f"{name.name}_centre", Where(IsFinite(guess), guess, 0))
        if clue.kind == "location":
            scale = self.magnitude(clue.values - self.centres[name])
        else:
            beside = self.magnitude(clue.beside)
            scale = (beside or S.One) / self.magnitude(clue.values)
        self.scales[name] = writer.named(f"{name.name}_spread", scale)

    def coordinates(self, computable: Callable[[Expr], Expr]) -> dict[Basic, Coordinate]:
        """`computable` restates an end of a range."""
        return {
            block.symbol: self.coordinate(block, [*map(computable, (block.domain.lower, block.domain.upper))])
            for block in self.blocks
        }

    def coordinate(self, block: Block, ends: Sequence[Expr]) -> Coordinate:
        """Writes the block's first value. `ends` are those of its range."""
        writer, name, proxy = self.writer, block.symbol, self.proxies[block.symbol]
        if block.space != "interval" or len(block.axes) > 1 or block.domain.discrete:
            raise NoShortForm(f"Newton's method cannot search over the values of {name.name}")
        axes = tuple(Index(length) for length in block.axes)
        generic = {pick.index: axes[0] for pick in Tuple(*ends).atoms(Entry) if axes and not pick.index.is_Integer}
        lower, upper = (replace(writer, places=writer.places | generic).scalar(end) for end in ends)
        value, scale = writer.entry(name, *axes), self.scale(block, axes)
        start = self.inside(self.centres.get(proxy), lower, upper, scale)
        is_read_later = block.domain.lower_closed or block.domain.upper_closed
        start = start if start.is_Atom or not is_read_later else writer.define(f"{name.name}_start", start, *axes)
        writer.add(Let(value, start))
        return Coordinate(name.name, value, axes, replace(block.domain, lower=lower, upper=upper), start, scale)

    def scale(self, block: Block, axes: tuple[Index, ...]) -> Expr:
        """The change that matters. An entry that multiplies a column has it per the column's size."""
        writer, name = self.writer, block.symbol
        scale = self.scales.get(self.proxies[name], S.One)
        if scale == self.centres.get(self.proxies[name]) and not (
            block.domain.lower == -oo and block.domain.upper == oo
        ):
            return S.One if block.domain.lower == 0 else scale
        for node in (node for node, own in self.uses.items() if own == name and isinstance(node, Dot)):
            (column,) = set(node.args) - {name}
            size = next(each.size for each in self.problem.model.samples if depends_on(column, each.columns))
            squares = writer.total(writer.entry(column, *axes) ** 2, size) / writer.scalar(size)
            scale = writer.define(f"{name.name}_spread", scale / sqrt(squares), *axes)
            break
        if scale == 1:
            return scale
        own = axes if scale.has(*axes) else ()
        return writer.define(f"{name.name}_unit", Where(And(scale > 0, IsFinite(scale)), scale, 1), *own)

    @staticmethod
    def inside(guess: Expr | None, lower: Expr, upper: Expr, scale: Expr) -> Expr:
        """The guess if the range holds it, and otherwise a point that it does."""
        if lower == -oo and upper == oo:
            return S.Zero if guess is None else guess
        if lower == -oo or upper == oo:
            otherwise = upper - scale - Abs(upper) if lower == -oo else lower + scale + Abs(lower)
        else:
            otherwise = (lower + upper) / 2
        if guess is None:
            return otherwise
        is_inside = And(guess > lower, guess < upper, guess.is_number or IsFinite(guess))
        return (
            guess if is_inside is S.true else otherwise if is_inside is S.false else Where(is_inside, guess, otherwise)
        )
