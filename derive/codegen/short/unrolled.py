"""Arrays and loops of fixed length written out, for a language that has only single numbers and columns."""

from collections.abc import Iterable, Iterator
from itertools import product

from sympy import Add, Basic, Dummy, S, false, true

from derive.codegen.nodes import Where
from derive.codegen.program import Let, NoShortForm, Require
from derive.codegen.short.nodes import At, Index, Matches, Summed, at, indices_in
from derive.codegen.short.program import Comment, For, Statement, rewritten


def _fixed_places(entry: At) -> tuple[Basic, ...]:
    return tuple(place for place in entry.places if not (isinstance(place, Index) and place.is_row))


class Unroller:
    """`entries` has the latest value at each array's fixed places: a number, or a name that is bound only once."""

    def __init__(self) -> None:
        self.entries: dict[tuple[Basic, ...], Basic] = {}

    def statements(self, block: Iterable[Statement]) -> Iterator[Statement]:
        for statement in block:
            match statement:
                case For(counter, count, body):
                    for place in range(count):
                        yield from self.statements(_placed(each, counter, place) for each in body)
                case Let(At() as target, value) if _fixed_places(target):
                    axes = [index for index in indices_in(target) if not index.is_row]
                    for places in product(*(range(index.length) for index in axes)):
                        fixed = dict(zip(axes, map(S, places), strict=True))
                        yield from self.entry(target.xreplace(fixed), self.value(value.xreplace(fixed)))
                case Let() | Require():
                    yield rewritten(statement, self.value)
                case _ if not isinstance(statement, Comment):
                    raise NoShortForm("it needs a branch, and a SELECT has none")

    def entry(self, entry: At, value: Basic) -> Iterator[Let]:
        array, places = entry.array, _fixed_places(entry)
        if not (value.is_number or value in self.entries.values()):
            name = Dummy("_".join([array.name, *map(str, places)]), real=True)
            yield Let(target := at(name, *indices_in(value)), value)
            value = target
        self.entries[array, *places] = value

    def value(self, node: Basic) -> Basic:
        match node:
            case At() if places := _fixed_places(node):
                return self.entries[node.array, *places]
            case Summed(args=(term, index)) if not index.is_row:
                return Add(*(self.value(term.xreplace({index: S(place)})) for place in range(index.length)))
            case Matches(args=(left, right)):
                return S(int(left == right))
            case Where(args=(condition, value, otherwise)) if condition in (true, false):
                return self.value(value if condition else otherwise)
        return node.func(*map(self.value, node.args)) if node.args else node


def _placed(statement: Statement, counter: Basic, place: int) -> Statement:
    return rewritten(statement, lambda node: node.xreplace({counter: S(place)}))
