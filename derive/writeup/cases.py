"""What happens where the result's conditions fail, and how much of the result is proved."""

from collections.abc import Iterator, Sequence

from sympy import And, Basic, Max, Min, Or, false, true
from sympy.logic.boolalg import Boolean

from derive.algebra.arrays import hat, hatted
from derive.algebra.facts import Facts
from derive.algebra.restating import restated
from derive.solution import Case, Check, ForEach, Formula, Line, Problem, Search, Solution, Step, Subproblem
from derive.solver.narration.parts import in_units, unit_of
from derive.solver.narration.row_sums import with_row_sums
from derive.solver.scalar.cases import compare, for_the_mean, negated
from derive.writeup.whole_numbers import in_whole_numbers


def case_steps(solution: Solution) -> list[Step]:
    """The other updates have their cases among their own steps."""
    steps: list[Step] = []
    for update in solution.plan:
        match update:
            case Formula():
                steps += _other_cases(update, solution)
            case Subproblem(inner, meanings) if meanings is not None:
                steps += with_row_sums(restated(tuple(case_steps(inner)), meanings), solution.problem.model)
            case ForEach() as each:
                steps += restated(tuple(case_steps(each.body)), each.meanings)
            case Search(profiled=ForEach() as each):
                steps += restated(tuple(case_steps(each.body)), each.meanings)
            case Search(unimodal=False) if _may_miss_a_maximum(update):
                steps.insert(0, Step("search", "result.only_searched"))
    if checks := tuple(check.condition for check in solution.updates(Check)):
        steps.append(Step("cases", "case.checks", values={"conditions": checks}))
    return steps


def _may_miss_a_maximum(search: Search) -> bool:
    """A search over arrays says so among its own steps, and one over listed values tries them all."""
    blocks = search.objective.blocks
    return (
        not search.change
        and not any(block.axes for block in blocks)
        and not all(block.domain.outcomes for block in blocks)
    )


def _other_cases(part: Formula, solution: Solution) -> Iterator[Step]:
    """The first case is the result itself, unless the result joins several with min and max."""
    problem, formula = solution.problem, solution.estimates[part.parameter.name]
    is_joined = formula.func in (Min, Max) or sum(case.kind == "stationary" for case in part.cases) > 1
    is_joined &= len(part.cases) > 1
    cases = [case for case in in_whole_numbers(part.cases, Facts.of(problem)) if case.when is not false]
    for count, place in enumerate(range(not is_joined, len(cases))):
        case = cases[place]
        when = _last_condition(cases[: place + 1], problem, is_joined) if case.when is true else case.when
        if is_joined and when is not None:
            when = for_the_mean(when, formula, Facts.of(problem))
        opening = "otherwise" if when is None else "instead" if count else "if"
        clause = Step("", f"case.{opening}", values={} if when is None else {"when": hatted(when, problem.parameters)})
        values = {"opening": clause, **_values(case, part.parameter, problem)}
        yield Step("each-case" if is_joined else "cases", f"case.{case.kind}", values=values)


def _last_condition(cases: Sequence[Case], problem: Problem, are_all_listed: bool) -> Boolean | None:
    """None only where every earlier case is on the page, so that "otherwise" excludes them all."""
    *earlier, last = cases
    if (remainder := _remainder(earlier, problem)) is not None:
        return remainder
    if last.stated not in (None, true):
        return last.stated
    if are_all_listed or not earlier:
        return None
    facts = Facts.of(problem)
    return Or(*(And(*negated(part, facts)) for part in And.make_args(earlier[0].when)))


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
