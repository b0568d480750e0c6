"""The cases of a maximiser: which can happen, and what the condition for each comes down to."""

from collections.abc import Iterable
from dataclasses import replace

from sympy import Add, And, Basic, Dummy, Eq, Expr, Ge, Gt, Le, Lt, Mul, Ne, Or, S, false, oo, true, zoo
from sympy.logic.boolalg import Boolean

from derive.algebra.facts import Facts
from derive.algebra.monotone import isolate
from derive.algebra.rational import TooLarge, cancel, generators
from derive.algebra.shapes import sealed, with_sizes
from derive.algebra.totals import split_factors
from derive.expressions import Greatest, Mean, Statistic, Total, ungroup
from derive.solution import Case
from derive.solver.scalar.section import Limit

RELATIONS = {">": Gt, ">=": Ge, "<": Lt, "<=": Le, "==": Eq, "!=": Ne}
MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}


def compare(expression: Expr, relation: str, facts: Facts) -> Boolean:
    """`expression relation 0` as a textbook states it: no positive factors, the data on the left, a number right."""
    signs = facts.signs(expression)
    if (decided := facts.decide(RELATIONS[relation](expression, 0, evaluate=False))) is not None:
        return S(decided)
    if relation in ("<=", ">=") and (-1 if relation == "<=" else 1) not in signs:
        relation = "=="
    elif relation == "!=" and len(signs) == 2:
        relation = ">" if 1 in signs else "<"
    try:
        expression = cancel(sealed(with_sizes(expression, facts)))
    except TooLarge:
        return RELATIONS[relation](expression, 0)
    signed, expression = split_factors(expression, lambda factor: facts.signs(factor) in ({1}, {-1}))
    relation = MIRRORED[relation] if facts.is_negative(signed) else relation
    left, right = _sides(ungroup(expression).primitive()[1])
    if _weight(right) > _weight(left):
        left, right, relation = right, left, MIRRORED[relation]
    return RELATIONS[relation](left, right, evaluate=False)


def _sides(difference: Expr) -> tuple[Expr, Expr]:
    number, rest = difference.as_coeff_Add()
    if number and len(Add.make_args(rest)) > 2:
        return (rest, -number) if number < 0 else (number, -rest)
    left = Add(*(term for term in Add.make_args(difference) if not term.as_coeff_Mul()[0].is_negative))
    return left, left - difference


def for_the_mean(condition: Boolean, formula: Expr, facts: Facts) -> Boolean:
    """2Σxᵢ > n as x̄ > 1/2, where the formula that it qualifies is in terms of x̄."""
    if isinstance(condition, And | Or):
        return condition.func(*(for_the_mean(part, formula, facts) for part in condition.args))
    if len(means := formula.atoms(Mean)) != 1:
        return condition
    (mean,), name = means, Dummy(real=True)
    bound = isolate(condition.xreplace({Total(*mean.args): mean.size * name}), name, facts)
    if bound is None or bound.value.has(Statistic):
        return condition
    return RELATIONS[("<" if bound.side > 0 else ">") + "=" * bound.closed](mean, cancel(bound.value), evaluate=False)


def negated(condition: Boolean, facts: Facts) -> list[Boolean]:
    """The conditions that together say that this one fails."""
    if isinstance(condition, Or):
        return [part for option in condition.args for part in negated(option, facts)]
    if not condition.is_Relational:
        return [~condition]
    return [compare(condition.lhs - condition.rhs, condition.negated.rel_op, facts)]


def either(first: Boolean, second: Boolean, facts: Facts) -> Boolean:
    return Or(first, second) if possible([*negated(first, facts), second], facts) else first


def vanishing(zero: Expr, others: Iterable[Basic], facts: Facts) -> dict[Basic, Expr]:
    """The sums that are 0 once `zero` is: if Σfᵢ² = 0 then every fᵢ is 0, and so is Σfᵢgᵢ."""
    terms = Add.make_args(zero)
    if not (all(map(facts.is_nonnegative, terms)) or all(map(facts.is_nonpositive, terms))):
        return {}
    sums = [split_factors(term, lambda factor: 0 in facts.signs(factor))[0] for term in terms]
    sums = [node for node in sums if isinstance(node, Total) and facts.is_nonnegative(node.term)]
    rows = {(_vanishing_factor(node.term, facts), node.size) for node in sums}
    rows |= {(forced, size) for cause, forced in facts.forced_zeros() for zero, size in rows if zero == cause}
    found = (node for other in others for node in other.atoms(Total))
    return {
        node: S.Zero
        for node in found
        if node in sums or any((_base(factor), node.size) in rows for factor in Mul.make_args(node.term))
    }


def _vanishing_factor(term: Expr, facts: Facts) -> Expr:
    return _base(split_factors(term, lambda factor: 0 in facts.signs(factor))[0])


def _base(factor: Expr) -> Expr:
    return factor.base if factor.is_Pow and factor.exp.is_positive else factor


def _weight(side: Expr) -> tuple[bool, bool]:
    return side.has(Statistic), not side.is_number


def possible(conditions: list[Boolean], facts: Facts) -> bool:
    """False only if the conditions are proved to clash."""
    if false in conditions:
        return False
    conditions = [condition for condition in conditions if condition is not true]
    if len(conditions) < 2:
        return True
    for condition in conditions:
        if isinstance(condition, Eq) and (zeros := vanishing(condition.lhs - condition.rhs, conditions, facts)):
            return possible([facts.open_part(each.xreplace(zeros)) for each in conditions], facts)
    if _clash(conditions, facts):
        return False
    sides = (side for condition in conditions if condition.is_Relational for side in condition.args)
    return not any(_clash_in_whole_numbers(count, conditions, facts) for count in generators(*sides))


def _clash_in_whole_numbers(count: Expr, conditions: list[Boolean], facts: Facts) -> bool:
    """A count is at an end of its range or at least 1 away from it, so Σx + α ≤ 1 leaves only Σx = 0."""
    if not isinstance(count, Total) or not (domain := facts.bounds(count)).integer:
        return False
    for end, side in ((domain.lower, -1), (domain.upper, 1)):
        away = None if end.is_infinite else facts.assuming(side * (end - count) >= 1)
        if away and any(away.decide(condition) is False for condition in conditions):
            return _clash([condition.xreplace({count: end}) for condition in conditions], facts)
    return False


def _clash(conditions: list[Boolean], facts: Facts) -> bool:
    if false in conditions:
        return True
    others = ([other for other in conditions if other != condition] for condition in conditions)
    return any(facts.assuming(*rest).decide(one) is False for one, rest in zip(conditions, others, strict=True))


def prune(cases: Iterable[tuple[list[Boolean], list[Case]]], facts: Facts) -> tuple[Case, ...]:
    """Keep the cases that can happen, in order. Each list of conditions guards its own cases."""
    kept: dict[Boolean, list[Case]] = {}
    for conditions, outcomes in cases:
        if true not in kept and possible(conditions, facts):
            kept.setdefault(And(*_needed([each for each in conditions if each is not true], facts)), outcomes)
    return tuple(replace(case, when=And(when, case.when)) for when, outcomes in kept.items() for case in outcomes)


def _needed(conditions: list[Boolean], facts: Facts) -> list[Boolean]:
    for condition in conditions[::-1] if len(conditions) > 1 else ():
        rest = [other for other in conditions if other != condition]
        if rest and not possible([*rest, *negated(condition, facts)], facts):
            conditions = rest
    return conditions


def at_end(limit: Limit, facts: Facts) -> list[Case]:
    """What follows when the objective rises all the way to this end of the range."""
    if limit.closed is None:
        return [Case(true, "unattained", limit.open)]
    if limit.open is None:
        poles = [node > 0 for node in limit.closed.atoms(Greatest) if limit.closed.xreplace({node: S.Zero}).has(zoo)]
        finite = facts.open_part(And(*poles))
        return [
            Case(finite, "edge", limit.closed),
            *([] if finite is true else [Case(true, "unattained", limit.side * oo)]),
        ]
    inside = compare(limit.side * (limit.open - limit.closed), ">", facts)
    return [Case(inside, "edge", limit.closed), *([] if inside is true else [Case(true, "unattained", limit.open)])]


def when_flat(lower: Limit, upper: Limit, integer: bool) -> list[Case]:
    """Between ends that the data set, every point maximises. Otherwise the data say nothing of the parameter."""
    ends = (lower.value, upper.value)
    if any(end.is_infinite for end in ends) or not any(end.has(Statistic) for end in ends):
        single = lower.open is None and upper.open is None and not (ends[1] - ends[0]).is_number
        return [*([Case(Eq(*ends), "edge", lower.value)] if single else []), Case(true, "flat")]
    return [Case(true, "edge", upper.value) if integer else Case(true, "midpoint", cancel(sum(ends) / 2), ends)]
