"""Index notation as loops over single numbers, in which statements share a pass over the rows wherever they can."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from sympy import Basic, Dummy, Expr, Mul, S, oo, true

from derive.codegen.program import Let, Require
from derive.codegen.short.naming import described
from derive.codegen.short.nodes import (
    At,
    Every,
    First,
    Flag,
    Highest,
    Index,
    Lowest,
    Matches,
    OfArrays,
    Reduction,
    Summed,
    SummedLogs,
    array_of,
    at,
    axes_of,
    indices_in,
)
from derive.codegen.short.program import (
    Block,
    For,
    If,
    ShortProgram,
    Statement,
    expressions_of,
    reads,
    rewritten,
    walk,
    writes,
)

STARTS = {Summed: S.Zero, SummedLogs: S.Zero, Lowest: oo, Highest: -oo, Every: true}
KINDS = {Summed: "sum", SummedLogs: "log_sum", Lowest: "min", Highest: "max", Every: "is_valid", First: "first"}
Shapes = dict[Basic, tuple[Expr, ...]]


class Accumulated(Basic):
    """`Accumulated(so_far, reduction)` takes one more of the reduction's terms. The index is a loop's counter."""

    @property
    def free_symbols(self) -> set[Basic]:
        return self.args[0].free_symbols | self.args[1].term.free_symbols


def hoisted(block: Block, shapes: Shapes) -> Block:
    """With each reduction as the whole value of a `Let`. Their arrays are added to the `shapes`."""
    found: list[Statement] = []
    known: dict[Basic, Basic] = {}  # those whose values still stand

    def named(node: Basic) -> Basic:
        if not node.has(Reduction):
            return node
        node = node.func(*map(named, node.args))
        if not isinstance(node, Reduction) or node in known:
            return known.get(node, node)
        axes = sorted(indices_in(node), key=lambda index: (not index.is_row, index.dummy_index))
        if isinstance(node, Every) and axes:
            return node
        stem = described(node.term, "")
        hint = f"{stem}_{KINDS[type(node)]}" if stem else KINDS[type(node)].replace("sum", "total")
        name = Flag(hint) if isinstance(node, Every) else Dummy(hint, real=True)
        shapes.update({name: tuple(index.length for index in axes)} if axes else {})
        found.append(Let(known.setdefault(node, at(name, *axes)), node))
        return known[node]

    for statement in block:
        if isinstance(statement, For | If):
            head: Any = rewritten(replace(statement, body=()), named)
            statement = replace(head, body=hoisted(statement.body, shapes))
        elif (
            isinstance(statement, Let) and isinstance(value := statement.value, Reduction) and _stands_alone(statement)
        ):
            statement = Let(statement.target, value.func(named(value.term), value.index))
        else:
            statement = rewritten(statement, named)
        found.append(statement)
        for node in [node for node in known if node.free_symbols & writes(statement)]:
            del known[node]
    return tuple(found)


def _stands_alone(statement: Let) -> bool:
    return array_of(statement.target) not in reads(statement) and {*axes_of(statement.target)} == indices_in(
        statement.value
    )


@dataclass
class RowLoop:
    index: Index
    lets: list[Let] = field(default_factory=list)


Item = Statement | RowLoop


def row_index(statement: Statement) -> Index | None:
    """That of the rows which a statement runs over."""
    if not isinstance(statement, Let) or isinstance(statement.value, OfArrays):
        return None
    return next((index for part in expressions_of(statement) for index in part.atoms(Index) if index.is_row), None)


def _statements(item: Item) -> list[Any]:
    return item.lets if isinstance(item, RowLoop) else [item]


def _depends(statement: Let, *earlier: Statement) -> bool:
    return bool(writes(*earlier) & (reads(statement) | writes(statement)) or reads(*earlier) & writes(statement))


def _can_join(statement: Let, loop: RowLoop) -> bool:
    """Within a loop, one statement may use only what another has made of the same row."""

    def is_by_row(each: Let) -> bool:
        return loop.index in axes_of(each.target)

    def is_apart(each: Let) -> bool:
        is_read_after = writes(each) & (reads(statement) | writes(statement))
        return (is_by_row(each) or not is_read_after) and (is_by_row(statement) or not reads(each) & writes(statement))

    return row_index(statement) == loop.index and all(map(is_apart, loop.lets))


def scheduled(block: Block, inputs: set[Basic]) -> list[Item]:
    """Each statement over the rows joins the earliest loop that it can. One that reads only `inputs` goes first."""
    items: list[Item] = []
    for statement in block:
        index = row_index(statement)
        if not isinstance(statement, Let):
            items.append(statement)
            continue
        earliest, loop = len(items), None
        for item in reversed(items):
            loop = item if isinstance(item, RowLoop) and _can_join(statement, item) else loop
            if _depends(statement, *_statements(item)) or not _may_pass(statement, item):
                break
            earliest -= 1
        if loop is not None:
            loop.lets.append(statement)
        elif index is not None:
            items.append(RowLoop(index, [statement]))
        else:
            is_of_a_row = statement.value.has(At) and reads(statement) <= inputs
            items.insert(earliest if is_of_a_row else len(items), statement)
    return items


def _may_pass(statement: Let, item: Item) -> bool:
    """Arithmetic on bad data does no harm, but a bad code or size would reach outside an array."""
    if not isinstance(item, Require):
        return isinstance(item, RowLoop) or all(isinstance(each, Let | If) for each in walk([item]))
    entries = [entry for part in expressions_of(statement) for entry in part.atoms(At)]
    is_plain = all(isinstance(place, Index) or place == 0 for entry in entries for place in entry.places)
    is_plain &= not (statement.value.has(Matches) or array_of(statement.target).is_integer)
    return is_plain and not any(name.is_integer for name in reads(item))


def _parts(statement: Let, row: Index | None) -> tuple[list[Statement], list[Statement]]:
    """What goes before the loop over the rows, if there is one, and what goes inside."""
    target, value = statement.target, statement.value
    axes = [index for index in axes_of(target) if index != row]
    if not isinstance(value, Reduction):
        return [], [statement if isinstance(value, OfArrays) and value.gives_array else _nested(axes, statement)]
    start, term, bound = Let(target, STARTS[type(value)]), value.term, [value.index]
    while isinstance(term, Every):
        term, bound = term.term, [*bound, term.index]
    if row not in bound:
        step = _nested(bound, Let(target, Accumulated(target, value.func(term, value.index))))
        return [], [_nested(axes, start, step)] if axes else [start, step]
    before = _nested(axes, start)
    for label in (
        factor for factor in Mul.make_args(term) if isinstance(value, Summed) and isinstance(factor, Matches)
    ):
        if (own := label.args[1]) in axes:  # only the row's own label gets anything
            target, term = target.xreplace({own: label.args[0]}), (term / label).xreplace({own: label.args[0]})
            axes.remove(own)
    step = Let(target, Accumulated(target, value.func(term, value.index)))
    return [before], [_nested([*axes, *(index for index in bound if index != row)], step)]


def _nested(axes: list[Index], *body: Statement) -> Statement:
    for index in reversed(axes):
        body = (For(index, index.length, body),)
    return body[0]


def _as_loops(block: Block, inputs: set[Basic]) -> Iterator[Statement]:
    for item in scheduled(block, inputs):
        if isinstance(item, RowLoop):
            pairs = [_parts(each, item.index) for each in item.lets]
            yield from (statement for before, _ in pairs for statement in before)
            yield For(item.index, item.index.length, tuple(statement for _, inside in pairs for statement in inside))
        elif isinstance(item, For | If):
            yield replace(item, body=tuple(_as_loops(item.body, inputs)))
        else:
            yield from _parts(item, None)[1] if isinstance(item, Let) else [item]


def _changed(block: Block, change: Callable[[Basic], Basic]) -> Block:
    return tuple(rewritten(each, change) for each in block)


def _without_row_arrays(block: Block, shapes: Shapes) -> Block:
    """A value that only one loop over the rows uses need not be kept for every row."""
    uses, local = _uses(block), set[Basic]()
    for loop in (each for each in walk(block) if isinstance(each, For) and getattr(each.counter, "is_row", False)):
        targets = (each.target for each in walk(loop.body) if isinstance(each, Let) and isinstance(each.target, At))
        own = _uses(loop.body)
        local |= {
            each.array for each in targets if each.places[0] == loop.counter and own[each.array] == uses[each.array]
        }
    for name in local:
        rest = shapes.pop(name)[1:]
        shapes |= {name: rest} if rest else {}

    def shortened(array: Basic, *places: Expr) -> Expr:
        return at(array, *places[array in local :])

    return _changed(block, lambda node: node.replace(At, shortened))


def _uses(block: Block) -> Counter[Basic]:
    simple = (each for each in walk(block) if not isinstance(each, For | If))
    return Counter(name for each in simple for name in reads(each) | writes(each))


def with_loops(program: ShortProgram) -> ShortProgram:
    """Its checks become part of its body."""
    shapes = {**program.shapes}

    def first_row(node: Basic) -> Basic:
        return node.replace(First, lambda term, index: term.xreplace({index: S.Zero}))

    block = hoisted(_changed((*program.checks, *program.body), first_row), shapes)
    inputs = {*program.sizes, *(each.symbol for each in program.inputs)}
    body = _without_row_arrays(tuple(_as_loops(block, inputs)), shapes)
    return replace(program, checks=(), body=body, shapes=shapes)
