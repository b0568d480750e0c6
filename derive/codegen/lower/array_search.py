"""Searches and iterations over arrays: Newton's method, the same over a profile, EM, and coordinate ascent."""

from collections.abc import Sequence
from dataclasses import replace

from sympy import Add, Basic, Eq, ImmutableMatrix, MatrixSymbol

from derive.algebra.rational import distribute
from derive.algebra.restating import found_in
from derive.algebra.totals import depends_on
from derive.codegen.lower.assumptions import assumption
from derive.codegen.lower.by_label import LabelSolver
from derive.codegen.lower.dependent import marginal_maximum, split_maximum
from derive.codegen.lower.functions import nested_solver
from derive.codegen.lower.inputs import has_own_value
from derive.codegen.lower.scope import Labels, Lowering, by_name
from derive.codegen.lower.terms import objective_code
from derive.codegen.passes.liveness import pruned
from derive.codegen.program import OUTCOME, Call, Code, Define, Lambda, call, method
from derive.errors import ModelError
from derive.expressions import Across, Entry, Member
from derive.model import probabilities_of
from derive.runtime.data.complete import CompleteRows, component_rows
from derive.runtime.optimize.em import ExpectationMaximisation, MixtureObjective, if_all_alike
from derive.runtime.optimize.equalities import Equality
from derive.runtime.optimize.fitting import maximise_arrays, maximise_within
from derive.runtime.optimize.fixed_point import coordinate_ascent
from derive.runtime.optimize.profile import maximise_profile
from derive.runtime.optimize.result import SearchOptions
from derive.solution import Component, Iterate, MarginalTerm, MixtureTerm, Problem, Search, Solution


def lower_array_search(lowering: Lowering, update: Search) -> None:
    scope, options = lowering.scope, _options(lowering, update.unimodal)
    if update.change is not None:
        _take(lowering, split_maximum(lowering, update.change))
        return
    if isinstance(term := update.objective.likelihood[0], MarginalTerm):
        _take(lowering, marginal_maximum(lowering, update.objective, term, options))
        return
    if update.profiled is None:
        objective = scope.let("objective", objective_code(lowering, update.objective))
        arguments = OUTCOME, objective, options, update.concave
        listed = [*map(_equality_code, lowering.problem.model.equalities)]
        _take(lowering, call(maximise_within, *arguments, listed) if listed else call(maximise_arrays, *arguments))
        return
    each = LabelSolver(lowering, update.profiled, is_profiled=True)
    objective = scope.let("objective", objective_code(lowering, update.objective, last=each.own))
    solve = Lambda(each.shared, each.solved())
    _take(lowering, call(maximise_profile, OUTCOME, objective, options, solve, each.groups))


def _equality_code(equality: Eq) -> Call:
    value, terms = distribute(equality.rhs - equality.lhs).as_coeff_Add()
    pairs = [term.as_coeff_Mul() for term in Add.make_args(-terms)]
    multiples = [(None if isinstance(part, Across) else str(part.index), multiple) for multiple, part in pairs]
    return call(Equality, *(vector.name for vector in equality.atoms(MatrixSymbol)), multiples, value)


def lower_iteration(lowering: Lowering, update: Iterate) -> None:
    first = update.objective.likelihood[0]
    _take(lowering, _by_em(lowering, update, first) if isinstance(first, MixtureTerm) else _by_turns(lowering, update))


def _options(lowering: Lowering, is_unimodal: bool = False) -> Call:
    options = {"unimodal": is_unimodal, "assumption": assumption(lowering.problem).format()}
    return call(SearchOptions, (), lowering.title, **{key: value for key, value in options.items() if value})


def _take(lowering: Lowering, found: Code) -> None:
    """The estimates and all else, from a `Maximum`."""
    parameters, maximum = lowering.problem.parameters, lowering.scope.let("maximum", found)
    lowering.scope.is_batched = False
    lowering.assign(parameters, maximum)
    lowering.covariances = [method(maximum, "covariance")]
    lowering.loglik, lowering.peak = method(maximum, "loglik", by_name(parameters)), (method(maximum, "peak"),)


def _by_turns(lowering: Lowering, update: Iterate) -> Call:
    scope, parameters = lowering.scope, lowering.problem.parameters
    inner = replace(scope, body=[], is_bare=True, statistics={})
    scope.lower(Lowering(inner, update.body, lowering.first))
    turn = Define(scope.names.fresh("turn"), parameters, pruned(inner.body, parameters), by_name(parameters))
    objective, starts = objective_code(lowering, update.objective), [*map(lowering.computed, update.starts)]
    return call(coordinate_ascent, objective, scope.define(turn), starts, _options(lowering, is_unimodal=True))


def _by_em(lowering: Lowering, update: Iterate, term: MixtureTerm) -> Call:
    scope, model, columns = lowering.scope, lowering.problem.model, lowering.first[term.size].columns
    if beside := [label for label, code in scope.labels.codes.items() if label != code]:
        raise ModelError(
            f"in a mixture, {beside[0]} cannot both pick entries and have a value; give one use another name"
        )
    vectors = [each.subject for each in model.observations if each.subject.is_Matrix and each.subject in columns]
    in_densities = [
        name.name for name in model.parameters if any(_is_in_density(name, each) for each in term.components)
    ]
    objective = objective_code(
        lowering,
        update.objective,
        kind=MixtureObjective,
        ordered_by=in_densities,
        dimension=vectors[0].rows if vectors else 1,
    )
    m_step, is_batched = _m_step(lowering, update.body, term)
    options: dict[str, Code] = {"batched": is_batched, "explicit": update.body.is_closed_form}
    if term.latent is not None:
        options["interchangeable"] = _interchangeable(lowering.problem, term.latent, in_densities)
    if update.corners:
        options["corners"] = {name.name: Lambda(columns, value) for name, value in update.corners.items()}
    search = scope.let(
        "search",
        call(ExpectationMaximisation, scope.let("objective", objective), m_step, _options(lowering), **options),
    )
    return method(search, "maximise", OUTCOME)


def _is_in_density(name: Basic, component: Component) -> bool:
    density = component.term.body - component.log_weight
    held = [predictor for predictor in component.term.predictors if name in predictor.designs]
    return depends_on(density, [name, *(predictor.name for predictor in held)])


def _m_step(lowering: Lowering, complete: Solution, term: MixtureTerm) -> tuple[Code, bool]:
    """A function of the rows and their responsibilities, and whether it takes a batch of those."""
    scope, model = lowering.scope, complete.problem.model
    codes = {label: label for label in model.label_counts}  # a listed component has its own copy of each column
    in_order = {
        copy: code
        for copy in codes
        for label, code in scope.labels.in_order.items()
        if model.label_counts[copy] == model.label_counts.get(label)
    }
    inner = replace(scope, labels=Labels(in_order | scope.labels.in_order, codes)).nested(complete.problem)
    solver, _ = nested_solver(inner, complete, "maximise_expected")
    rows, responsibilities = map(scope.names.fresh, ("sample", "responsibilities"))
    if term.latent is None:
        samples = [call(component_rows, rows, responsibilities, place) for place in range(len(model.samples))]
    else:
        weighted = call(CompleteRows, rows, responsibilities)
        samples = [weighted if size == term.size else each.rows for size, each in lowering.first.items()]
    m_step = Lambda((rows, responsibilities), call(scope.define(solver), *samples, *model.constants))
    return m_step, inner.is_batched and len(lowering.first) == 1


def _interchangeable(problem: Problem, latent: Basic, in_densities: Sequence[str]) -> Code:
    """The arrays with a place for each component, unless something in the model tells the components apart."""
    model, count = problem.model, problem.model.label_counts[latent]
    statements = (*model.statements, *model.constraints)
    is_listed = any(len(set(each)) > 1 for each in found_in(statements, ImmutableMatrix) if each.rows == count)
    is_singled_out = any(pick.index.is_Integer for pick in found_in(statements, Entry, Member))
    if (
        is_listed
        or is_singled_out
        or not isinstance(probabilities_of(model.latent[0].law), MatrixSymbol | ImmutableMatrix)
        or has_own_value(latent, model)
    ):
        return []
    own, known = (
        [name for name in names if problem.block(name).axes[:1] == (count,)]
        for names in (model.parameters, model.constants)
    )
    names = sorted((name.name for name in own), key=lambda name: name not in in_densities)
    return call(if_all_alike, names, *known) if known else names
