"""The strategy for a parameter that is a whole number."""

from sympy import Add, And, Expr, Max, Min, Mul, Symbol, exp, floor, log, loggamma, true

from derive.algebra.facts import Facts
from derive.algebra.monotone import linear_in
from derive.algebra.rational import cancel, distribute
from derive.algebra.totals import depends_on
from derive.expressions import Statistic
from derive.integrals.terms import factored
from derive.solution import Case
from derive.solver.scalar import narration
from derive.solver.scalar.cases import at_end, compare, prune
from derive.solver.scalar.section import Limit, Maximum, Section


def neighbour_ratio(logarithm: Expr, name: Symbol) -> Expr | None:
    """f(k)/f(k − 1) from log f, in which each Γ(z + 1)/Γ(z) is z."""
    change = Add(*(_change(term, name) for term in Add.make_args(logarithm)))
    return None if change.has(loggamma) else Mul(*map(exp, Add.make_args(change)))


def _change(term: Expr, name: Symbol) -> Expr:
    multiple, part = term.as_independent(name, as_Add=False)
    if isinstance(part, loggamma) and abs(direction := part.args[0].diff(name)) == 1:
        return direction * multiple * log(part.args[0] - (1 if direction > 0 else 0))
    return distribute(term - term.xreplace({name: name - 1}))


def compare_neighbours(section: Section) -> Maximum | None:
    """If f(k)/f(k − 1) − 1 has the sign of b − ak with a > 0, then f rises up to ⌊b/a⌋ and falls after it."""
    name, facts = section.parameter, section.stage.facts
    if not section.integer or any(depends_on(node, [name]) for node in section.objective.atoms(Statistic)):
        return None
    if (ratio := neighbour_ratio(section.objective, name)) is None:
        return None
    top, bottom = ratio.as_numer_denom()  # both are positive, as products of the arguments of logarithms
    line = linear_in(distribute(top - bottom), name)
    if line is None or line[0] == 0 or not facts.is_nonpositive(line[0]):
        return None
    slope, intercept = -line[0], line[1]
    turn = cancel(intercept / slope)
    falls, level = compare(slope, ">", facts), compare(slope, "==", facts)
    formula, falling = floor(turn), facts.assuming(slope >= 1 if facts.bounds(slope).integer else falls)
    for limit in (section.lower, section.upper):
        if limit.closed is not None and not _turns_inside(slope, intercept, limit, falling):
            formula = (Max if limit.side < 0 else Min)(formula, limit.closed)
    outcomes = [
        ([falls], [Case(true, "kink", formula)]),
        ([level, compare(intercept, ">", facts)], at_end(section.upper, facts)),
        ([level, compare(intercept, "<", facts)], at_end(section.lower, facts)),
        ([level, compare(intercept, "==", facts)], [Case(true, "flat")]),
    ]
    steps = narration.neighbours(section, ratio, turn, formula, falls)
    return Maximum(prune(outcomes, facts), formula, And.make_args(falls), steps, continuous=False)


def _turns_inside(slope: Expr, intercept: Expr, limit: Limit, facts: Facts) -> bool:
    """Whether b − ak has its root on the inner side of an end of the range."""
    ends = limit.value.args if isinstance(limit.value, Max | Min) else (limit.value,)
    passed = [end for end in ends if facts.is_nonpositive(factored(limit.side * (intercept - slope * end), facts))]
    passed += [slope] if any(facts.is_nonnegative(limit.side * (slope - end)) for end in passed) else []
    return all(any(facts.is_nonnegative(limit.side * (end - other)) for other in passed) for end in ends)
