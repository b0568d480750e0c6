"""What can be settled only once all of a program's statements are known."""

from collections import Counter
from dataclasses import replace

from sympy import Add, And, Basic, Eq, Or

from derive.codegen.nodes import IsFinite
from derive.codegen.program import Let
from derive.codegen.short.nodes import Index, at, summed
from derive.codegen.short.program import (
    Block,
    For,
    If,
    pruned,
    reads,
    rewritten,
    walk,
)
from derive.codegen.short.writer import Writer
from derive.errors import DataError
from derive.runtime.observations import TOO_WIDE

LEAST_SQUARES = 1e-305  # a smaller sum of squares has lost digits to underflow


def finish(writer: Writer, estimates: list[Basic], is_bounded: bool) -> None:
    needed = reads(*pruned(tuple(writer.body), estimates))
    better = {name: value for name, (others, value) in writer.refined.items() if others & needed}
    writer.body[:] = pruned(_with_values(tuple(writer.body), better), estimates)
    _require_range(writer, estimates, is_bounded)
    writer.body[:] = _without_copies(tuple(writer.body))


def _with_values(block: Block, values: dict[Basic, Basic]) -> Block:
    """Each name takes its value from `values` where it is first bound."""

    def changed(statement: Let | For | If) -> Let | For | If:
        if isinstance(statement, Let):
            return replace(statement, value=values.pop(statement.target, statement.value))
        return replace(statement, body=_with_values(statement.body, values))

    return tuple(changed(each) if isinstance(each, Let | For | If) else each for each in block)


def _without_copies(block: Block) -> Block:
    """A statistic that is simply an estimate takes the parameter's name."""
    counts = Counter(each.target for each in walk(block) if isinstance(each, Let))
    lets = [each for each in block if isinstance(each, Let) and each.target.is_Symbol and not each.target.is_Dummy]
    copies = {
        each.value: each for each in lets if each.value.is_Dummy and counts[each.target] == counts[each.value] == 1
    }
    names = {value: each.target for value, each in copies.items()}
    return tuple(rewritten(each, lambda part: part.xreplace(names)) for each in block if each not in copies.values())


def _require_range(writer: Writer, estimates: list[Basic], is_bounded: bool) -> None:
    """Of the statistics that are left at the top level, and of the estimates, unless the model bounds them anyway."""
    kept = {each.target for each in writer.body if isinstance(each, Let)}
    terms = [name for name in dict.fromkeys(writer.checked) if name in kept]
    for name in () if is_bounded else estimates:
        axes = [Index(length) for length in writer.shapes.get(name, ())]
        terms.append(summed(at(name, *axes), *axes))
    are_exact = (Or(Eq(name, 0), name > LEAST_SQUARES) for name in writer.squares if name in kept)
    terms = [term for term in terms if not any(Let(name, term) in writer.body for name in estimates)]
    writer.require(And(IsFinite(Add(*terms)) if terms else True, *are_exact), DataError, TOO_WIDE)
