"""A sum of squares that is linear in its coefficients: by Gram–Schmidt, or with kinks by coordinate descent."""

from itertools import accumulate

from sympy import Abs, Add, And, Basic, Dummy, Expr, Max, Min, S, false, oo, sqrt

from derive.codegen.nodes import Where
from derive.codegen.program import Let
from derive.codegen.short import routines
from derive.codegen.short.nodes import At, Flag, Highest, Index, Matches, summed
from derive.codegen.short.program import Comment, For, If, Jump
from derive.codegen.short.writer import Writer, own_shape
from derive.errors import NoEstimate
from derive.expressions import Entry, Group
from derive.runtime.messages import in_words
from derive.solution import LinearSolve, Problem

DEPENDENT = 1e-9  # of a column's length: with less left after the earlier columns, six digits are not assured
DEPENDENT_SQUARES = 1e-13  # the same for squares, whose own rounding allows no less
SETTLED, MOST_SWEEPS = 1e-14, 100_000  # a sweep's greatest change in the fit, as a share of the response's length


def write_least_squares(writer: Writer, problem: Problem, update: LinearSolve) -> None:
    squares = Squares(writer, problem, update)
    coefficients = CoordinateDescent(squares).write() if update.is_nonsmooth else squares.orthogonalise()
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
        writer, update = self.writer, self.update
        row = writer.scalar(update.weight) * At(self.columns, self.i, left) * At(self.columns, self.i, right)
        priors = (self._prior_product(name, left, right) for name in update.shrinkage)
        return Add(writer.total(row, update.size), *priors)

    def _prior_product(self, name: Basic, left: Expr, right: Expr) -> Expr:
        (precision, mean), (place, axes) = self.update.shrinkage[name], self.places[name]
        others, centre = [Index(index.length) for index in axes], self.writer.entry(S(mean), *axes)

        def gap(column: Expr) -> Expr:
            return Group(At(self.mixing, place, column) + centre * At(self.mixing, self.last, column))

        pulled = summed(gap(left) * self.writer.entry(precision, *axes, *others), *axes)
        return summed(pulled * gap(right).xreplace(dict(zip(axes, others, strict=True))), *others)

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


class CoordinateDescent:
    """Each coefficient in turn goes to its best value: past its kink if the pull beats that, and within its range.

    The response's coefficient is −1, so the Gram matrix times the `coefficients` is the gradient.
    """

    def __init__(self, squares: Squares) -> None:
        self.squares, self.writer, update, (j, k) = squares, squares.writer, squares.update, (squares.j, squares.k)
        self.gram = self.writer.define("gram", squares.product(j, k), j, k).array
        kinks, domains = update.kinks.items(), [(name, squares.problem.block(name).domain) for name in update.columns]
        self.strength = self.filled("strength", {name: rate / update.scale for name, (rate, _) in kinks}, S.Zero)
        self.centre = self.filled("centre", {name: centre for name, (_, centre) in kinks}, S.Zero)
        self.lower = self.filled("lower", {name: domain.lower for name, domain in domains}, -oo)
        self.upper = self.filled("upper", {name: domain.upper for name, domain in domains}, oo)
        self.coefficients = self.writer.define("coefficients", Where(j < squares.last, 0, -1), j)

    def filled(self, hint: str, values: dict[Basic, Expr], otherwise: Expr) -> Basic:
        """An array with a value for the entries of some coefficients."""
        array = self.writer.define(hint, otherwise, self.squares.j).array
        for name, value in ((name, S(value)) for name, value in values.items() if value != otherwise):
            (place, axes), writer = self.squares.places[name], self.writer
            for pick in (pick for pick in value.atoms(Entry) if not pick.index.is_Integer):
                writer = writer.with_place(pick.index, *axes)
            self.writer.add(Let(At(array, place), writer.scalar(value)))
        return array

    def gradient(self, place: Expr) -> Expr:
        k = self.squares.k
        return summed(At(self.gram, place, k) * At(self.coefficients.array, k), k)

    def write(self) -> Expr:
        writer, j, place, is_settled = self.writer, self.squares.j, Dummy("place", integer=True), Flag("is_settled")
        writer.add(Let(is_settled, false))
        with writer.block() as sweep:
            change = writer.define("change", S.Zero)
            with writer.block() as body:
                self.update(place, change)
            writer.add(For(place, self.squares.last, tuple(body)))
            longest = Highest(Abs(self.coefficients) * sqrt(At(self.gram, j, j)), j)
            writer.add(Let(is_settled, change <= SETTLED * longest), If(is_settled, (Jump("break"),)))
        writer.add(For(Dummy("sweep", integer=True), S(MOST_SWEEPS), tuple(sweep)))
        writer.require(And(is_settled, self.is_determined()), NoEstimate, self.squares.refusal)
        return self.coefficients

    def update(self, place: Expr, change: Expr) -> None:
        value, square = At(self.coefficients.array, place), At(self.gram, place, place)
        centre, strength = At(self.centre, place), At(self.strength, place)
        pull = self.writer.define("pull", square * (value - centre) - self.gradient(place))
        free = centre + Where(square > 0, (Max(pull - strength, 0) + Min(pull + strength, 0)) / square, 0)
        best = self.writer.define("best", Min(Max(free, At(self.lower, place)), At(self.upper, place), evaluate=False))
        self.writer.add(Let(change, Max(change, Abs(best - value) * sqrt(square))), Let(value, best))

    def is_determined(self) -> Basic:
        """Whether the columns are independent among the coefficients that are free to move, or on the verge of it."""
        j, k, found = self.squares.j, self.squares.k, self.coefficients
        is_pulled = Abs(self.gradient(j)) >= (1 - sqrt(SETTLED)) * At(self.strength, j)
        is_free = And(j < self.squares.last, found > At(self.lower, j), found < At(self.upper, j), is_pulled)
        free = self.writer.define("is_free", Where(is_free, 1, 0), j)
        among_free = free * At(free.array, k) * At(self.gram, j, k) + Matches(j, k) * (1 - free)
        return self.writer.is_definite(among_free, j, k, DEPENDENT_SQUARES * free * At(self.gram, j, j))
