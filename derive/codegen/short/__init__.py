"""From a solution's plan to a short program: the estimates of one data set that is in memory, and nothing else."""

from dataclasses import replace

from derive.codegen.lower.assumptions import density_checks
from derive.codegen.program import Let, NoShortForm, Require
from derive.codegen.short.finishing import finish
from derive.codegen.short.inputs import Opening
from derive.codegen.short.loglik import write_loglik
from derive.codegen.short.program import ShortProgram, reads, writes
from derive.codegen.short.updates import Part
from derive.errors import DataError
from derive.solution import Solution

__all__ = ["Opening", "ShortProgram", "short_loglik", "short_program"]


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
    finish(writer, [*outputs.values()], opening.is_bounded)
    program = opening.program(writer, outputs)
    known = {*program.sizes, *(each.symbol for each in program.inputs), *(each.weights for each in program.tables)}
    if unknown := {name.name for name in reads(*program.body) - writes(*program.body) - known if not name.is_integer}:
        raise NoShortForm(f"its estimates need {min(unknown)}, which only a search provides")
    return program


def short_loglik(solution: Solution, opening: Opening) -> ShortProgram:
    """It reads the parameters as well as the inputs, and refuses only data of the wrong shape."""
    if solution.problem.model.effects:
        raise NoShortForm("its likelihood is an integral over the effects")
    writer = opening.writer()
    loglik = write_loglik(writer, solution.problem, opening.is_possible)
    return replace(opening.program(writer, {"loglik": loglik}), checks=tuple(opening.size_checks))
