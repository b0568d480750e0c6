"""The title, and the result with its conditions."""

from collections.abc import Iterable, Iterator

from sympy import And, Basic, Ge, ImmutableMatrix, Inverse, Le, MatMul, S
from sympy.logic.boolalg import Boolean

from derive.algebra.arrays import hat, hatted
from derive.algebra.restating import names_in
from derive.algebra.shapes import length
from derive.algebra.totals import depends_on
from derive.expressions import Dot, Hat, Quantity
from derive.solution import Formula, Iterate, Line, MixtureTerm, Problem, Solution, Step
from derive.solver.narration.normal_equations import MOST_WRITTEN_OUT
from derive.solver.narration.parts import in_entries, unit_of
from derive.solver.scalar.ends import AT_AN_END
from derive.writeup.assumptions import is_beyond_ranges


def title_step(solution: Solution) -> Step:
    problem = solution.problem
    units = tuple(unit_of(problem, parameter) for parameter in problem.parameters)
    kind = ("map" if problem.model.priors else "mle") + "s" * (len(units) > 1)
    return Step("", f"title.{kind}", values={"parameters": units})


def shown_estimates(solution: Solution) -> dict[Basic, Basic | None]:
    """Each unit, σ² and not σ, with its formula or None, in an order in which they can be worked out."""
    problem = solution.problem
    found = {name: solution.estimates.get(name.name, hat(name)) for name in problem.parameters}
    for part in solution.updates(Formula):
        values = [case.value for case in part.cases if case.exists and case.value is not None]
        if len(values) == 1 and values[0].has(*problem.parameters):
            found[part.parameter] = min(found[part.parameter], hatted(values[0], problem.parameters), key=length)
    found |= {name: hat(name) for name in _found_by_em(solution)}
    found = _in_working_order({name: _naming_arrays(value, solution, but=name) for name, value in found.items()})
    found |= {name: hat(name) for name, value in found.items() if _has_large_matrix(value)}
    pairs = [in_entries(problem, name, value) for name, value in found.items()]
    if not solution.is_closed_form and all(value != hat(unit) for unit, value in pairs):
        return dict.fromkeys(unit_of(problem, name) for name in found)  # the formulas are an iteration's updates
    return {unit: None if value == hat(unit) else value for unit, value in pairs}


def _has_large_matrix(formula: Basic) -> bool:
    return any(matrix.cols > MOST_WRITTEN_OUT for matrix in formula.atoms(ImmutableMatrix))


def _found_by_em(solution: Solution) -> list[Basic]:
    """Their formulas hold responsibilities, which depend on the estimates themselves."""
    objectives = (update.objective for update in solution.all_updates() if isinstance(update, Iterate))
    mixed = (each for each in objectives if any(isinstance(term, MixtureTerm) for term in each.likelihood))
    return [name for each in mixed for name in each.parameters if name in solution.problem.parameters]


def _in_working_order(found: dict[Basic, Basic]) -> dict[Basic, Basic]:
    needs = {
        name: [other for other in found if other != name and value.has(hat(other))] for name, value in found.items()
    }
    ordered: dict[Basic, Basic] = {}
    while rest := [name for name in found if name not in ordered]:
        ready = next((name for name in rest if all(other in ordered for other in needs[name])), rest[0])
        ordered[ready] = found[ready]
    return ordered


def _naming_arrays(value: Basic, solution: Solution, but: Basic | None = None) -> Basic:
    """Xŵ in place of X(XᵀX)⁻¹Xᵀy."""
    for name in sorted(solution.problem.parameters, key=lambda name: name.is_Matrix):  # a scalar's may hold a vector's
        whole = solution.estimates.get(name.name, name)
        if name == but or not whole.has(Inverse):
            continue
        value = value.xreplace({whole: hat(name)})
        for product in value.atoms(MatMul) if isinstance(whole, MatMul) else ():
            if product.args[-len(whole.args) :] == whole.args:
                value = value.xreplace({product: MatMul(*product.args[: -len(whole.args)], hat(name)).doit(deep=False)})
    return value


def formulas(solution: Solution) -> dict[Basic, Basic]:
    return {unit: value for unit, value in shown_estimates(solution).items() if value is not None}


def _conditions(solution: Solution) -> tuple[Boolean, ...]:
    problem = solution.problem
    own = [condition for part in solution.updates(Formula) for condition in And.make_args(part.cases[0].when)]
    estimates = {name: solution.estimates[name.name] for name in problem.parameters} if own else {}
    short = {condition.xreplace(estimates): hatted(condition, problem.parameters) for condition in own}
    return tuple(_naming_arrays(min(each, short.get(each, each), key=length), solution) for each in solution.conditions)


def _stacked(lines: list[Line]) -> tuple[Line, ...]:
    """Estimates that are the entries of one vector, in order, are shown as that vector."""
    picked = [line for line in lines if isinstance(line.right, Dot) and isinstance(line.right.args[0], ImmutableMatrix)]
    if not picked or len(picked) != picked[0].right.args[0].rows:
        return tuple(lines)
    whole = Line(ImmutableMatrix([line.left for line in picked]), picked[0].right.args[1])
    return (whole, *(line for line in lines if line not in picked))


def result_steps(solution: Solution) -> list[Step]:
    shown = shown_estimates(solution)
    lines = _stacked([Line(hat(unit), formula) for unit, formula in shown.items() if formula is not None])
    if searched := tuple(hat(unit) for unit, formula in shown.items() if formula is None):
        has_ends = any(step.reason in AT_AN_END for step in solution.steps)
        binding = _may_bind(solution.problem, [unit for unit, formula in shown.items() if formula is None])
        binding = tuple(each for each in binding if not has_ends or is_beyond_ranges(each, solution.problem))
        equations = () if binding else _equations(solution, searched)
        ranges = [
            solution.problem.domains[name] for name in names_in(searched).intersection(solution.problem.parameters)
        ]
        is_compared = bool(ranges) and all(domain.discrete for domain in ranges)
        reason = (
            "solves" if equations else "compared" if is_compared else "em" if _found_by_em(solution) else "searched"
        )
        reason = "split" if solution.problem.model.changes else reason
        values = {"estimates": searched, "many": len(searched) > 1, "ends": has_ends}
        steps = [Step("result", f"result.{reason}", equations, values)]
        steps += [Step("result", "result.binds", values={"constraints": binding})] if binding else []
        steps += [Step("result", "result.rest", lines)] if lines else []
    else:
        steps = [Step("result", "result.closed" + "_many" * (len(lines) > 1), lines)]
    if solution.conditions:
        steps.append(
            Step("result", "result.provided" if lines else "result.needs", values={"conditions": _conditions(solution)})
        )
    return [*steps, *_ties(solution)]


def function_results(further: Iterable[Step]) -> list[Step]:
    """The estimate of each function that the model asks for, which a later section derives."""
    return [
        Step("result", "result.function", (Line(step.lines[0].left, step.lines[-1].right),), {"definition": definition})
        for step in further
        if step.values.get("asks") == "function" and (definition := step.values["definition"])
    ]


def _ties(solution: Solution) -> Iterator[Step]:
    for part in solution.updates(Formula):
        if (main := part.cases[0]).kind == "midpoint":
            lower, upper = (hatted(end, solution.problem.parameters) for end in main.interval or ())
            yield Step("result", "result.tie", values={"parameter": part.parameter, "lower": lower, "upper": upper})


def _may_bind(problem: Problem, searched: list[Basic]) -> tuple[Boolean, ...]:
    """The typed constraints on searched parameters that can hold with equality."""
    names = names_in(tuple(searched)).intersection(problem.parameters)

    def is_reachable(constraint: Boolean) -> bool:
        first, *others = (problem.domains[name] for name in constraint.free_symbols.intersection(problem.parameters))
        return bool(others) or constraint in problem.constraints or first.lower_closed or first.upper_closed

    weak = (each for each in problem.model.constraints if each.has(Le, Ge) and depends_on(each, names))
    return tuple(filter(is_reachable, weak))


def _equations(solution: Solution, searched: tuple[Basic, ...]) -> tuple[Line, ...]:
    """The last step that sets one expression to zero for each searched estimate, if it uses no abbreviation."""
    known = {*solution.problem.domains, *searched}
    for step in reversed(solution.steps):
        zeros = [line.left for line in step.lines if line.left is not None and (line.relation, line.right) == ("=", 0)]
        is_whole = all(
            left.has(Hat, *searched) and not left.has(Quantity) and left.free_symbols <= known for left in zeros
        )
        if len(zeros) == len(searched) and is_whole:
            return tuple(Line(left, S.Zero) for left in zeros)
    return ()
