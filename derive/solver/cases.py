"""The cases of a maximiser: which can happen, and what the condition for each comes down to."""

from collections.abc import Iterable

from sympy import Add, And, Eq, Expr, Ge, Gt, Le, Lt, Or, S, false, true
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.rational import TooLarge, cancel, generators
from derive.algebra.totals import split_factors
from derive.expressions import Statistic, Total
from derive.solution import Case
from derive.solver.section import Limit

RELATIONS = {">": Gt, ">=": Ge, "<": Lt, "<=": Le, "==": Eq}
MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "=="}


def compare(expression: Expr, relation: str, facts: Facts) -> Boolean:
    """`expression relation 0` as a textbook states it: no positive factors, no minus signs, the data on the left."""
    signs = facts.signs(expression)
    if (decided := facts.decide(RELATIONS[relation](expression, 0, evaluate=False))) is not None:
        return S(decided)
    if relation in ("<=", ">=") and (-1 if relation == "<=" else 1) not in signs:
        relation = "=="
    try:
        expression = cancel(expression)
    except TooLarge:
        return RELATIONS[relation](expression, 0)
    signed, expression = split_factors(expression, lambda factor: facts.signs(factor) in ({1}, {-1}))
    relation = MIRRORED[relation] if facts.is_negative(signed) else relation
    terms = Add.make_args(expression.primitive()[1])
    left = Add(*(term for term in terms if not term.as_coeff_Mul()[0].is_negative))
    right = left - Add(*terms)
    if _weight(right) > _weight(left):
        left, right, relation = right, left, MIRRORED[relation]
    return RELATIONS[relation](left, right, evaluate=False)


def _weight(side: Expr) -> tuple[bool, bool]:
    return side.has(Statistic), not side.is_number


def possible(conditions: list[Boolean], facts: Facts) -> bool:
    """False only if the conditions are proved to clash."""
    if false in conditions:
        return False
    conditions = [condition for condition in conditions if condition is not true]
    if len(conditions) < 2:
        return True
    if _clash(conditions, facts):
        return False
    # A count is either at its least value or at least 1 more, so Σx + α ≤ 1 leaves only Σx = 0.
    sides = (side for condition in conditions if condition.is_Relational for side in condition.args)
    for count in generators(*sides):
        if isinstance(count, Total) and (domain := facts.bounds(count)).integer and domain.lower == 0:
            lowest = [condition.xreplace({count: S.Zero}) for condition in conditions]
            if _clash(lowest, facts) and any(facts.assuming(count >= 1).decide(each) is False for each in conditions):
                return False
    return True


def _clash(conditions: list[Boolean], facts: Facts) -> bool:
    if false in conditions:
        return True
    others = ([other for other in conditions if other != condition] for condition in conditions)
    return any(facts.assuming(*rest).decide(one) is False for one, rest in zip(conditions, others, strict=True))


def prune(cases: Iterable[tuple[list[Boolean], list[Case]]], facts: Facts) -> tuple[Case, ...]:
    """Keep the cases that can happen. Each list of conditions guards its own cases, and the last one kept is the rest."""
    kept: list[Case] = []
    for conditions, outcomes in cases:
        if possible(conditions, facts):
            when = And(*_needed([condition for condition in conditions if condition is not true], facts))
            kept += [Case(And(when, case.when), case.kind, case.value, case.interval) for case in outcomes]
            if when is true:
                break
    return tuple(kept)


def _needed(conditions: list[Boolean], facts: Facts) -> list[Boolean]:
    for condition in conditions[::-1] if len(conditions) > 1 else ():
        rest = [other for other in conditions if other != condition]
        if rest and not isinstance(condition, Or) and not possible([*rest, ~condition], facts):
            conditions = rest
    return conditions


def at_end(limit: Limit, facts: Facts) -> list[Case]:
    """What follows when the objective rises all the way to this end of the range."""
    if limit.closed is None:
        return [Case(true, "runaway", limit.open)]
    if limit.open is None:
        return [Case(true, "edge", limit.closed)]
    inside = compare(limit.side * (limit.open - limit.closed), ">", facts)
    return [Case(inside, "edge", limit.closed), Case(true, "runaway", limit.open)]


def when_flat(lower: Limit, upper: Limit, integer: bool) -> list[Case]:
    """Between ends that the data set, every point maximises. Otherwise the data say nothing of the parameter."""
    ends = (lower.value, upper.value)
    if any(end.is_infinite for end in ends) or not any(end.has(Statistic) for end in ends):
        return [Case(true, "flat")]
    return [Case(true, "edge", upper.value) if integer else Case(true, "midpoint", cancel(sum(ends) / 2), ends)]
