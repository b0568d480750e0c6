"""Closed forms for arrays: probabilities, mean vectors, covariance matrices, and the normal equations."""

from sympy import Add, Expr, Inverse, S, Tuple

from derive.algebra.entries import summed_by_entry
from derive.codegen.lower.guards import shown, whole_arrays
from derive.codegen.lower.loglik import array_function, whole_loglik
from derive.codegen.lower.scope import Lowering, by_name
from derive.codegen.lower.terms import block_code, column_name, objective_code
from derive.codegen.nodes import Entries, IsFinite
from derive.codegen.program import OUTCOME, Do, Field, Let, Require, call, method, with_expressions
from derive.errors import NoEstimate
from derive.expressions import Across
from derive.runtime.covariance import dense_covariance, matrix_covariance, simplex_covariance
from derive.runtime.data.faults import any_entry_fails
from derive.runtime.matrices import proportions, require_definite
from derive.runtime.messages import in_words
from derive.runtime.optimize.fitting import covariance_at
from derive.runtime.optimize.linear import LeastSquares, ThresholdedSquares
from derive.runtime.optimize.parameters import Parameters
from derive.solution import ArrayFormula, Definition, LinearSolve, Objective, Problem, Term
from derive.solver.pose.terms import objective_of


def lower_definition(lowering: Lowering, update: Definition) -> None:
    lowering.scope.add(Let(update.name, lowering.computed(update.value)))
    lowering.scope.statistics[update.name.name] = update.name
    if update.when_zero:
        lowering.scope.when_zero[update.name] = update.when_zero


def lower_array_formula(lowering: Lowering, update: ArrayFormula) -> None:
    scope, name = lowering.scope, update.parameter
    if name in lowering.problem.model.simplexes:
        powers = scope.let("powers", lowering.computed(update.information))
        scope.add(Let(name, call(proportions, OUTCOME, name.name, powers), may_refuse=True))
        lowering.covariances.append(call(simplex_covariance, name.name, name, powers))
        return
    scope.is_batched = False
    if name.is_square:
        _require_definite(lowering, update)
    scope.add(Let(name, lowering.computed(update.value)))
    if update.value.has(S.NaN):
        message = f"the objective has no maximum in some entry of {name.name}, as when a column does not vary"
        scope.add(Require(call(any_entry_fails, IsFinite(Entries(name))), NoEstimate, message))
    if update.information is None:
        lowering.covariances.append(None)
    elif name.is_square:
        lowering.covariances.append(call(matrix_covariance, name.name, name, lowering.computed(update.information)))
    else:
        lowering.covariances.append(
            call(dense_covariance, {name.name: (name.rows,)}, lowering.computed(Inverse(update.information)))
        )


def _require_definite(lowering: Lowering, update: ArrayFormula) -> None:
    name, count = update.parameter.name, update.information
    if count is not None and not lowering.facts.is_positive(count):
        message = f"there are too few rows: the objective has a maximum in {name} only if {shown(count > 0)}"
        lowering.scope.add(Require(count <= 0, NoEstimate, message))
    data = in_words(statement.subject.name for statement in lowering.problem.model.observations)
    lowering.scope.add(Do(call(require_definite, name, data, lowering.computed(update.scatter))))


def lower_linear_solve(lowering: Lowering, update: LinearSolve) -> None:
    scope, names, first = lowering.scope, [*update.columns], lowering.first[update.size]
    scope.is_batched = False
    scope.labels.require_codes(Tuple(*update.columns.values(), update.response, update.weight).free_symbols)
    products = first.products((*update.columns.values(), update.response), update.weight)
    blocks = (
        block_code(lowering, lowering.problem.block(name), column_name(name, update.columns[name])) for name in names
    )
    arguments = [
        products,
        call(Parameters, *blocks),
        {name.name: tuple(map(lowering.computed, pair)) for name, pair in update.shrinkage.items()},
    ]
    if update.is_nonsmooth:
        kinks = {name.name: (rate / update.scale, centre) for name, (rate, centre) in update.kinks.items()}
        arguments.append(with_expressions(kinks, whole_arrays))
    squares = scope.let("squares", call(ThresholdedSquares if update.is_nonsmooth else LeastSquares, *arguments))
    lowering.assign(names, squares)
    scope.add(Let(update.least, Field(squares, "least")))
    scope.when_zero[update.least] = "the predictor fits the data exactly"
    scope.statistics[solver_key(update)] = squares
    lowering.covariances.append(method(squares, "covariance", update.scale))
    if not scope.is_bare:
        residual, others = scope.names.fresh("residual"), whole_loglik(lowering.whole) - whole_loglik(lowering.problem)
        loglik = update.rest - update.scale * residual / 2 + others
        lowering.loglik = array_function(
            lowering, "loglik", loglik, [Let(residual, method(squares, "residual", by_name(names)))]
        )


def solver_key(update: LinearSolve) -> str:
    """Among an outcome's statistics, that of the solved normal equations."""
    return f"normal equations of {', '.join(name.name for name in update.columns)}"


def finish_arrays(lowering: Lowering) -> None:
    """Supply whatever the updates did not. A formula that could not give its own curvature has left None for it."""
    problem, scope = lowering.problem, lowering.scope
    if any(covariance is None for covariance in lowering.covariances):
        whole = Term((), _summed_loglik(problem) + problem.log_prior)
        at_once = Objective(tuple(map(problem.block, problem.parameters)), (whole,))
        objective = objective_code(lowering, objective_of(problem) if problem.log_likelihood.has(Across) else at_once)
        lowering.covariances = [call(covariance_at, objective, by_name(problem.parameters))]
    if not scope.is_bare and lowering.loglik is None:
        lowering.loglik = array_function(lowering, "loglik", _summed_loglik(lowering.whole))
    if lowering.peak is None:
        lowering.peak = (lowering.loglik,)


def _summed_loglik(problem: Problem) -> Expr:
    return Add(*(summed_by_entry(row, size) for size, row in problem.log_densities.items()))
