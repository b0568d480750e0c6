"""From a solution's plan to a program. Each kind of update has one function that writes its statements."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from sympy import Symbol

from derive.algebra.restating import names_in
from derive.codegen.lower.array_formulas import finish_arrays, lower_array_formula, lower_definition, lower_linear_solve
from derive.codegen.lower.array_search import lower_array_search, lower_iteration
from derive.codegen.lower.assumptions import density_checks
from derive.codegen.lower.by_label import lower_by_label
from derive.codegen.lower.dependent import marginal_loglik
from derive.codegen.lower.functions import solver_function, summariser, summarising
from derive.codegen.lower.inputs import Inputs, readers_of
from derive.codegen.lower.loglik import log_prior_function, whole_loglik
from derive.codegen.lower.parts import lower_parts
from derive.codegen.lower.scalar_search import is_scalar_search
from derive.codegen.lower.scalars import lower_scalars
from derive.codegen.lower.scope import Lowering, NeedsRows, Scope
from derive.codegen.names import Names
from derive.codegen.passes.collect import SCREEN
from derive.codegen.passes.liveness import pruned, reads
from derive.codegen.passes.statistics import holds_whole_arrays
from derive.codegen.program import OUTCOME, WEIGHTS, Define, Field, Let, Program, Reduce, call
from derive.runtime.outcome import Outcome
from derive.solution import (
    ArrayFormula,
    Check,
    Definition,
    ForEach,
    Formula,
    Iterate,
    LinearSolve,
    Search,
    Solution,
    Subproblem,
)


def lower(solution: Solution, is_bare: bool = False) -> Program:
    """From the labels' statistics, if those suffice. A bare program has its rows anyway, and is shorter without."""
    if not is_bare and any(isinstance(update, ForEach) for update in solution.all_updates()):
        with suppress(NeedsRows):
            return _program(solution, is_bare, from_tables=True)
    return _program(solution, is_bare, from_tables=False)


def _program(solution: Solution, is_bare: bool, from_tables: bool) -> Program:
    model, readers = solution.problem.model, readers_of(solution.problem)
    scope = Scope(Names([*readers, *model.parameters, WEIGHTS, OUTCOME]), _lower_plan, is_bare, copies_rows=not is_bare)
    inputs = Inputs(scope, solution.problem, readers, from_tables)
    lowering = Lowering(scope, inputs.coded(solution))
    _lower_plan(lowering)
    scope.add(*density_checks(solution.problem, scope.names))
    if not is_bare:
        scope.add(Let(Field(OUTCOME, "log_prior"), log_prior_function(lowering)))
    solve = solver_function(lowering, "solve", [*inputs.rows.values()])

    found = (summariser(scope, solve, rows) for rows in inputs.rows.values())
    summarisers = [replace(each, parameters=(*each.parameters, *model.constants)) for each in found if each]
    streams = len(summarisers) == len(inputs.rows) and not any(map(reads, summarisers))
    is_batched = scope.is_batched and not model.label_counts and not any(name.is_Matrix for name in readers)
    return Program(
        solve,
        scope.names,
        readers,
        is_batched,
        tuple(summarisers) if streams else (),
        _meanings(scope, solve, inputs.rows.values()),
        {parameters: each.in_statistics for parameters, each in scope.lowerings.items()},
    )


def lower_marginal_loglik(solution: Solution, names: Names) -> Program:
    """Its `solve` takes only the constants of the likelihood, and then the parameters. It gives a number."""
    objective, problem = solution.updates(Search)[0].objective, solution.problem
    used = names_in((objective.blocks, objective.likelihood))
    model = replace(problem.model, constants=tuple(name for name in problem.model.constants if name in used))
    problem, scope = replace(problem, model=model), Scope(names, _lower_plan, is_bare=True)
    inputs = Inputs(scope, problem, readers_of(problem), from_tables=False)
    loglik = marginal_loglik(Lowering(scope, inputs.coded(replace(solution, problem=problem))))
    rows = [*inputs.rows.values()]
    body = Let(OUTCOME, call(Outcome, ())), *pruned(scope.body, reads(loglik))
    function = Define(names.fresh("marginal_loglik"), (*rows, *model.constants, *model.parameters), body, loglik)
    return Program(function, names, inputs.readers)


def _meanings(scope: Scope, solve: Define, rows: Iterable[Symbol]) -> dict[tuple[Symbol, str], list[str]]:
    passes, found = {each.rows: each for each in scope.passes}, {}
    for statement in (statement for own in rows for statement in summarising(scope, solve, own) or ()):
        if isinstance(statement, Reduce):
            each = passes[statement.rows]
            screen = [SCREEN] if len(statement.results) > len(each.collected) else []
            found[each.size, ""] = [*(part.meaning for part in each.collected), *screen]
    return found | scope.labels.meanings


def _lower_plan(lowering: Lowering) -> None:
    plan, scope = lowering.solution.plan, lowering.scope
    if not scope.is_bare and lowering.first:
        scope.lowerings[lowering.problem.parameters] = lowering
    is_scalar = [isinstance(update, Formula | Check) or is_scalar_search(update) for update in plan]
    if all(is_scalar) and not holds_whole_arrays(whole_loglik(lowering.whole), lowering.whole.parameters):
        lower_scalars(lowering)
    elif len(lowering.solution.updates(Subproblem)) == len(plan) > 0:
        lower_parts(lowering)
    else:
        _lower_arrays(lowering)


def _lower_arrays(lowering: Lowering) -> None:
    """The subproblem for what labels share is written along with their `ForEach`."""
    for update in lowering.solution.plan:
        match update:
            case Definition():
                lower_definition(lowering, update)
            case ArrayFormula():
                lower_array_formula(lowering, update)
            case LinearSolve():
                lower_linear_solve(lowering, update)
            case ForEach():
                lower_by_label(lowering, update)
            case Subproblem(label=None):
                lowering.covariances += lowering.inner(update.solution).covariances
            case Search():
                lower_array_search(lowering, update)
            case Iterate():
                lower_iteration(lowering, update)
    finish_arrays(lowering)
