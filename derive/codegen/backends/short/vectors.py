"""Index notation as operations on whole arrays, with each sum of products as a product of matrices."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from sympy import Basic, Expr, Mul, S

from derive.codegen.backends.infix import Binding, Text, joined
from derive.codegen.backends.short.statements import StatementPrinter
from derive.codegen.short.nodes import (
    At,
    Every,
    First,
    Highest,
    Index,
    Lowest,
    Matches,
    OfArrays,
    Reduction,
    Summed,
    axes_of,
    indices_in,
)
from derive.expressions import Group

Axes = tuple[Index, ...]
REDUCTIONS = {Summed: "sum", Lowest: "min", Highest: "max", Every: "all"}


def is_slice(place: Expr) -> bool:
    """Whether it is an index, perhaps offset, and not a code that an index picks."""
    return any(not indices_in(place - index) for index in indices_in(place))


def natural_axes(term: Basic, axes: Axes) -> Axes:
    """In the order that needs no transposing."""
    orders = (
        tuple(index for place in entry.places for index in indices_in(place))
        for entry in sorted(term.atoms(At), key=str)
    )
    return next((own for own in orders if len(own) == len(axes) and {*own} == {*axes}), axes)


class VectorPrinter(StatementPrinter):
    """A value that is printed has the current `axes`, or broadcasts along them. In an `elementwise` routine all do."""

    axes: Axes = ()
    is_elementwise = False

    def takes_arrays(self, node: Basic) -> bool:
        return bool(indices_in(node) or (self.is_elementwise and node.free_symbols))

    def function(self, node: Basic) -> Text:
        return self.reduction(node) if isinstance(node, Reduction) else super().function(node)

    def for_routine(self, takes_arrays: bool) -> Self:
        printer = super().for_routine(takes_arrays)
        printer.is_elementwise = takes_arrays
        return printer

    def along(self, axes: Iterable[Index], show: Callable[..., Text], *arguments: Any) -> Text:
        outer, self.axes = self.axes, tuple(axes)
        try:
            return show(*arguments)
        finally:
            self.axes = outer

    def whole_array(self, value: Basic, *axes: Index) -> Text:
        """With all of these axes, even any that it is the same along."""
        return self.along(axes, self.filling, S(value))

    def grouped(self, inner: Expr) -> Text:
        """It is worked out along its own axes alone."""
        own = tuple(index for index in self.axes if index in indices_in(inner))
        return self.placed(self.along(own, self.text, inner), own) if len(own) == 1 else self.text(inner)

    def assignment(self, target: Basic, value: Basic) -> list[str]:
        axes = axes_of(target)
        if isinstance(target, At) and self.is_whole(target):
            text = self.text(value) if isinstance(value, OfArrays) else self.whole_array(value, *axes)
            return self.assigning(self.name(target.array), text)
        text = self.along(axes, self.value, target, value) if len(axes) < 2 else self.whole_array(value, *axes)
        return self.assigning(self.subscripted(target) if isinstance(target, At) else self.name(target), text)

    def spans(self, node: At) -> list[tuple[Expr, bool]]:
        """Each place, and whether it runs over the whole of its axis."""
        pairs = zip(node.places, self.shapes[node.array], strict=True)
        return [(place, isinstance(place, Index) and place.length == length) for place, length in pairs]

    def is_whole(self, node: At) -> bool:
        return all(is_whole for _, is_whole in self.spans(node))

    def entry(self, node: At) -> Text:
        own = axes_of(node)
        if self.is_whole(node) and len({*own}) == len(own):
            return self.placed(self.name(node.array), own)
        picks = [place for place in node.places if indices_in(place) and not is_slice(place)]
        if len({*own}) < len(own) or picks[1:] or (picks and len(own) < len(node.places)):
            return self.picked(node)
        return self.placed(self.shaped(self.subscripted(node), own), own)

    def reduction(self, node: Reduction) -> Text:
        if isinstance(node, First):
            return self.text(node.term.xreplace({node.index: S.Zero}))
        free = tuple(index for index in self.axes if index in indices_in(node))
        found = self.contracted(node.term, node.index, free) if isinstance(node, Summed) else None
        return self.placed(self.reduced(node, free) if found is None else found, free)

    def reduced(self, node: Reduction, free: Axes) -> Text:
        """Where no axis is left, reductions of one kind that follow one another are a single call."""
        term, bound = node.term, [node.index]
        while not free and type(term) is type(node):
            term, bound = term.term, [*bound, term.index]
        axes = natural_axes(term, (*free, *bound))
        kept = [place for place, index in enumerate(axes) if index in free]
        text = self.along_axes(REDUCTIONS[type(node)], self.whole_array(term, *axes), kept)
        return self.along(free, self.placed, text, tuple(axes[place] for place in kept)) if free else text

    def contracted(self, term: Expr, index: Index, free: Axes) -> Text | None:
        """A sum whose factors each have at most one other index."""
        factors = [*Mul.make_args(term)]
        sides = {axis: [factor for factor in factors if axis in indices_in(factor)] for axis in free}
        plain = [factor for factor in factors if indices_in(factor) == {index}]
        if len(free) > 2 or len(plain) + sum(map(len, sides.values())) > len(factors):
            return None
        if not free:
            return self.dot(plain, index)
        for axis, (label, *others) in sides.items():
            if not others and isinstance(label, Matches) and label.args[1] == axis and not is_slice(label.args[0]):
                rest = [other for other in free if other != axis]
                sums = self.by_label(self.whole_array(label.args[0], index), term / label, index, axis, rest)
                return sums if axis == free[0] else self.transposed(sums)
        if len(free) == 1:
            return self.applied(Mul(*sides[free[0]]), Mul(*plain), index, free[0]) if plain else None
        left = self.matrix(Mul(*sides[free[0]]), free[0], index)
        return self.multiplied(
            left,
            self.matrix(Group(Mul(*plain)) * Mul(*sides[free[1]]) if plain else Mul(*sides[free[1]]), index, free[1]),
        )

    def matrix(self, term: Expr, row: Index, column: Index) -> Text:
        axes = natural_axes(term, (row, column))
        text = self.whole_array(term, *axes)
        return text if axes == (row, column) else self.transposed(text)

    def applied(self, matrix: Expr, vector: Expr, index: Index, axis: Index) -> Text:
        axes = natural_axes(matrix, (index, axis))
        texts = [self.whole_array(vector, index), self.whole_array(matrix, *axes)]
        return self.as_vector(self.multiplied(*(texts if axes[0] == index else texts[::-1])))

    def multiplied(self, left: Text, right: Text) -> Text:
        return joined("@", (left, right), Binding.PRODUCT, Binding.POWER)

    def as_vector(self, product: Text) -> Text:
        return product

    def shaped(self, text: Text, axes: Axes) -> Text:
        """What some subscripts gave, with just these axes."""
        return text

    def filling(self, value: Basic) -> Text:
        raise NotImplementedError

    def placed(self, text: Text, own: Axes) -> Text:
        """An array that has its `own` axes, among the current ones."""
        raise NotImplementedError

    def subscripted(self, node: At) -> Text:
        raise NotImplementedError

    def picked(self, node: At) -> Text:
        """Entry by entry, as a diagonal is."""
        raise NotImplementedError

    def transposed(self, matrix: Text) -> Text:
        raise NotImplementedError

    def dot(self, factors: list[Expr], index: Index) -> Text:
        raise NotImplementedError

    def by_label(self, codes: Text, values: Expr, index: Index, labels: Index, rest: list[Index]) -> Text:
        raise NotImplementedError

    def along_axes(self, function: str, array: Text, kept: list[int]) -> Text:
        """Over the one axis that is not kept, or over all of them."""
        raise NotImplementedError
