"""What happens where the result's conditions fail, and how much of the result is proved."""

from collections.abc import Iterator, Sequence

from sympy import And, Basic, Max, Min, true
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.solution import Case, Chain, Line, Maximiser, Problem, Solution, Step
from derive.solution.labels import Groups, Listed
from derive.solver.cases import compare
from derive.solver.generic import restated
from derive.solver.quadratic import hatted
from derive.writeup.result import hat, in_units, maximisers, unit_of


def case_steps(solution: Solution) -> list[Step]:
    """A plan that holds no chain has its cases among its own steps."""
    plan = solution.plan
    if isinstance(plan, Groups | Listed):
        inner = plan.scalar if isinstance(plan, Listed) else plan.sharing.own
        return [restated(step, plan.meanings) for step in case_steps(inner)]
    if not isinstance(plan, Chain):
        return []
    steps = [step for part in maximisers(solution) for step in _other_cases(part, solution)]
    if plan.checks:
        steps.append(Step("cases", "case.checks", values={"conditions": plan.checks}))
    if plan.iteration is not None and not plan.iteration.unimodal:
        steps.insert(0, Step("search", "result.only_searched"))
    return steps


def _other_cases(part: Maximiser, solution: Solution) -> Iterator[Step]:
    """The first case is the result itself, unless the result joins several with min and max."""
    problem, is_joined = solution.problem, solution.estimates[part.parameter.name].func in (Min, Max)
    is_joined |= sum(case.kind == "stationary" for case in part.cases) > 1
    for count, place in enumerate(range(not is_joined, len(part.cases))):
        case = part.cases[place]
        when = _remainder(part.cases[:place], problem) if case.when is true else case.when
        opening = "otherwise" if when is None else "instead" if count else "if"
        clause = Step("", f"case.{opening}", values={} if when is None else {"when": hatted(when, problem.parameters)})
        yield Step("cases", f"case.{case.kind}", values={"opening": clause, **_values(case, part.parameter, problem)})


def _remainder(earlier: Sequence[Case], problem: Problem) -> Boolean | None:
    """The condition for the last case, where it comes down to one relation."""
    if not earlier or (earlier[1:] and not isinstance(earlier[0].when, And)):
        return None
    facts = Facts.of(problem)
    failed = [~case.when for case in earlier[1:] if case.when.is_Relational]
    left = [part for part in And.make_args(earlier[0].when) if facts.assuming(*failed).decide(part) is not True]
    if len(failed) != len(earlier) - 1 or len(left) != 1 or getattr(left[0], "rel_op", "==") in ("==", "!="):
        return None
    opposite = left[0].negated
    return compare(opposite.lhs - opposite.rhs, opposite.rel_op, facts)


def _values(case: Case, parameter: Basic, problem: Problem) -> dict[str, object]:
    def shown(value: Basic) -> Basic:
        return hatted(in_units(problem, parameter, value), problem.parameters)

    unit = unit_of(problem, parameter)
    objective = Step("", "case.posterior" if problem.model.priors else "case.likelihood")
    values: dict[str, object] = {"parameter": unit, "objective": objective}
    if case.value is not None:
        values |= {"value": shown(case.value), "estimate": Line(hat(unit), shown(case.value))}
    domain = problem.domains[parameter]
    values["end"] = Step("", {domain.lower: "case.lower", domain.upper: "case.upper"}.get(case.value, "case.end"))
    if case.interval is not None:
        values |= {"lower": shown(case.interval[0]), "upper": shown(case.interval[1])}
    return values
