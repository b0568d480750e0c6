"""From a solution's plan to a short program: the estimates of one data set that is in memory, and nothing else."""

from collections import Counter
from dataclasses import replace

from sympy import Add, And, Basic, Eq, Or

from derive.codegen.lower.assumptions import density_checks
from derive.codegen.nodes import IsFinite
from derive.codegen.program import Let, Require
from derive.codegen.short.inputs import Opening
from derive.codegen.short.loglik import write_loglik
from derive.codegen.short.program import (
    Block,
    For,
    If,
    Index,
    NoShortForm,
    ShortProgram,
    at,
    pruned,
    reads,
    rewritten,
    summed,
    walk,
    writes,
)
from derive.codegen.short.updates import Part
from derive.codegen.short.writer import Writer
from derive.errors import DataError
from derive.runtime.observations import TOO_WIDE
from derive.solution import Solution

__all__ = ["NoShortForm", "Opening", "ShortProgram", "short_loglik", "short_program"]

LEAST_SQUARES = 1e-305  # a smaller sum of squares has lost digits to underflow


def short_program(solution: Solution, opening: Opening, is_quick: bool = False, is_wide: bool = False) -> ShortProgram:
    """It `is_wide` if its language has numbers with a longer exponent."""
    writer = replace(opening.writer(), is_quick=is_quick, has_wide_numbers=is_wide)
    Part(writer, solution).write()
    for check in density_checks(solution.problem, writer.names):
        if isinstance(check, Let):
            writer.let(check.target, check.value)
        elif isinstance(check, Require):
            writer.add(Require(check.unless, DataError, check.message.replace("{}, not to 1", "other than 1")))
    parameters = {name.name: name for name in solution.problem.parameters}
    outputs = {name: parameters[name] for name in solution.estimates}
    needed = reads(*pruned(tuple(writer.body), outputs.values()))
    better = {name: value for name, (others, value) in writer.refined.items() if others & needed}
    writer.body[:] = _with_values(tuple(writer.body), better)
    _require_range(writer, [*outputs.values()], opening.is_bounded)
    writer.body[:] = _without_copies(pruned(tuple(writer.body), outputs.values()))
    program = opening.program(writer, outputs)
    known = {*program.sizes, *(each.symbol for each in program.inputs), *(each.weights for each in program.tables)}
    if unknown := {name.name for name in reads(*program.body) - writes(*program.body) - known if not name.is_integer}:
        raise NoShortForm(f"its estimates need {min(unknown)}, which only a search provides")
    return program


def short_loglik(solution: Solution, opening: Opening) -> ShortProgram:
    """It reads the parameters as well as the inputs, and refuses nothing."""
    writer = opening.writer()
    loglik = write_loglik(writer, solution.problem, opening.is_possible)
    return replace(opening.program(writer, {"loglik": loglik}), checks=())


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
    kept = {each.target for each in pruned(tuple(writer.body), estimates) if isinstance(each, Let)}
    terms = [name for name in dict.fromkeys(writer.checked) if name in kept]
    for name in () if is_bounded else estimates:
        axes = [Index(length) for length in writer.shapes.get(name, ())]
        terms.append(summed(at(name, *axes), *axes))
    are_exact = (Or(Eq(name, 0), name > LEAST_SQUARES) for name in writer.squares if name in kept)
    terms = [term for term in terms if not any(Let(name, term) in writer.body for name in estimates)]
    writer.require(And(IsFinite(Add(*terms)) if terms else True, *are_exact), DataError, TOO_WIDE)
