"""A sum of squares that is linear in its coefficients: by Gram–Schmidt, or with kinks by coordinate descent."""

from itertools import accumulate

from sympy import Abs, Add, And, Basic, Dummy, Expr, Max, Min, S, false, oo, sqrt

from derive.codegen.nodes import Where
from derive.codegen.program import Let
from derive.codegen.short import routines
from derive.codegen.short.program import At, Comment, Flag, For, Highest, If, Index, Jump, Matches, summed
from derive.codegen.short.writer import Writer, own_shape
from derive.errors import NoEstimate
from derive.expressions import Entry, Group
from derive.runtime.messages import in_words
from derive.solution import LinearSolve, Problem

DEPENDENT = 1e-11  # of a column's length: with less left after the earlier columns, its coefficient has few digits
DEPENDENT_SQUARES = 1e-13  # the same for squares, whose own rounding allows no less
SETTLED, MOST_SWEEPS = 1e-14, 100_000  # a sweep's greatest change in the fit, as a share of the response's length


def write_least_squares(writer: Writer, problem: Problem, update: LinearSolve) -> None:
    squares = Squares(writer, problem, update)
    coefficients = squares.descend() if update.is_nonsmooth else squares.orthogonalise()
    for name, (place, axes) in squares.places.items():
        writer.add(Let(writer.entry(name, *axes), coefficients.xreplace({squares.j: place})))
    writer.when_zero[update.least] = "the predictor fits the data exactly"


class Squares:
    """`columns` has those of all the coefficients, at their `places`, and then the response at the place `last`."""

    def __init__(self, writer: Writer, problem: Problem, update: LinearSolve) -> None:
        self.writer, self.problem, self.update = writer, problem, update
        axes = {name: tuple(Index(length) for length in own_shape(name)) for name in update.columns}
        *offsets, self.last = accumulate((own[0].length if own else 1 for own in axes.values()), initial=S.Zero)
        self.places = {
            name: (offset + sum(own), own) for (name, own), offset in zip(axes.items(), offsets, strict=True)
        }
        self.i, self.j, self.k = writer.rows[update.size].index, Index(self.last + 1), Index(self.last + 1)
        self.columns = writer.define("columns", S.Zero, self.i, self.j).array
        for name, (place, own) in self.places.items():
            writer.add(Let(At(self.columns, self.i, place), writer.entry(update.columns[name], *own)))
        writer.add(Let(At(self.columns, self.i, self.last), writer.scalar(update.response)))
        self.mixing = writer.define("mixing", Matches(self.j, self.k), self.j, self.k).array
        names = in_words(name.name for name in update.columns)
        self.refusal = f"the columns are linearly dependent, or very nearly, so the data do not determine {names}"

    def product(self, left: Expr, right: Expr) -> Expr:
        """The inner product of the columns at two places. A prior counts as further rows."""
        writer, update, columns = self.writer, self.update, self.columns
        terms = [
            writer.total(
                writer.scalar(update.weight) * At(columns, self.i, left) * At(columns, self.i, right), update.size
            )
        ]
        for name, (precision, mean) in update.shrinkage.items():
            (place, axes), others = self.places[name], [Index(length) for length in own_shape(name)]
            rows = [
                Group(At(self.mixing, place, own) + writer.entry(S(mean), *axes) * At(self.mixing, self.last, own))
                for own in (left, right)
            ]
            pulled = summed(rows[0] * writer.entry(precision, *axes, *others), *axes)
            terms.append(summed(pulled * rows[1].xreplace(dict(zip(axes, others, strict=True))), *others))
        return Add(*terms)

    def orthogonalise(self) -> Expr:
        """`mixing` keeps each column as a sum of the original ones, so in the end its last has the coefficients."""
        writer, (i, j, k), pivot = self.writer, (self.i, self.j, self.k), Dummy("pivot", integer=True)
        lengths = writer.define("lengths", sqrt(self.product(j, j)), j)
        with writer.block() as body:
            writer.add(Comment("Modified Gram-Schmidt: take this column out of the later ones."))
            products = writer.define("products", self.product(pivot, j), j)
            square = At(products.array, pivot)
            writer.require(sqrt(Abs(square)) > DEPENDENT * At(lengths.array, pivot), NoEstimate, self.refusal)
            multiples = writer.define("multiples", Where(j > pivot, products / square, 0), j)
            for array, row in ((self.columns, i), (self.mixing, k)):
                writer.add(Let(At(array, row, j), At(array, row, j) - At(array, row, pivot) * multiples))
        writer.add(For(pivot, self.last, tuple(body)))
        terms = summed(Abs(At(self.mixing, j, self.last)) * lengths, j)
        writer.let(self.update.least, routines.beyond_rounding(sqrt(self.product(self.last, self.last)), terms) ** 2)
        writer.squares.append(self.update.least)
        return -At(self.mixing, j, self.last)

    def by_coefficient(self, hint: str, values: dict[Basic, Expr], otherwise: Expr) -> Basic:
        """An array with a value for the entries of some coefficients."""
        array = self.writer.define(hint, otherwise, self.j).array
        for name, value in values.items():
            (place, axes), writer = self.places[name], self.writer
            for pick in (pick for pick in S(value).atoms(Entry) if not pick.index.is_Integer):
                writer = writer.with_place(pick.index, *axes)
            self.writer.add(Let(At(array, place), writer.scalar(value)))
        return array

    def descend(self) -> Expr:
        """Each coefficient in turn goes to its best value: past the kink if the pull beats it, and within its range."""
        writer, update, j, k = self.writer, self.update, self.j, self.k
        gram = writer.define("gram", self.product(j, k), j, k).array
        domains = {name: self.problem.block(name).domain for name in update.columns}
        strength = self.by_coefficient(
            "strength", {name: rate / update.scale for name, (rate, _) in update.kinks.items()}, S.Zero
        )
        centre = self.by_coefficient(
            "centre", {name: kink for name, (_, kink) in update.kinks.items() if kink != 0}, S.Zero
        )
        lower = self.by_coefficient(
            "lower", {name: each.lower for name, each in domains.items() if each.lower != -oo}, -oo
        )
        upper = self.by_coefficient(
            "upper", {name: each.upper for name, each in domains.items() if each.upper != oo}, oo
        )
        found = writer.define("coefficients", Where(j < self.last, 0, -1), j)
        own, is_settled = Dummy("place", integer=True), Flag("is_settled")
        writer.add(Let(is_settled, false))
        with writer.block() as sweep:
            change = writer.define("change", S.Zero)
            with writer.block() as body:
                value, square = At(found.array, own), At(gram, own, own)
                pull = writer.define("pull", square * (value - At(centre, own)) - summed(At(gram, own, j) * found, j))
                excess = Max(pull - At(strength, own), 0) + Min(pull + At(strength, own), 0)
                free = At(centre, own) + Where(square > 0, excess / square, 0)
                best = writer.define("best", Min(Max(free, At(lower, own)), At(upper, own), evaluate=False))
                writer.add(Let(change, Max(change, Abs(best - value) * sqrt(square))), Let(value, best))
            writer.add(For(own, self.last, tuple(body)))
            writer.add(Let(is_settled, change <= SETTLED * Highest(Abs(found) * sqrt(At(gram, j, j)), j)))
            writer.add(If(is_settled, (Jump("break"),)))
        writer.add(For(Dummy("sweep", integer=True), S(MOST_SWEEPS), tuple(sweep)))
        is_free = And(
            j < self.last,
            found > At(lower, j),
            found < At(upper, j),
            Abs(summed(At(gram, j, k) * At(found.array, k), k)) >= (1 - sqrt(SETTLED)) * At(strength, j),
        )
        free = writer.define("is_free", Where(is_free, 1, 0), j)
        among_free = free * At(free.array, k) * At(gram, j, k) + Matches(j, k) * (1 - free)
        is_determined = writer.is_definite(among_free, j, k, DEPENDENT_SQUARES * free * At(gram, j, j))
        writer.require(And(is_settled, is_determined), NoEstimate, self.refusal)
        return found
