"""Indicators and cases in a hand formula, as their author means them."""

from sympy import Basic, Ge, Gt, Le, Lt

from derive.expressions import Greatest, Least, Statistic, varies
from derive.solution import Problem


def with_closed_ends(side: Basic, problem: Problem) -> Basic:
    """For continuous data, 0 < x < θ and 0 ≤ x ≤ θ give the same distribution."""
    columns = [statement.subject for statement in problem.model.observations]
    continuous = [each for each in columns if each in problem.domains and not problem.domains[each].discrete]
    strict = (each for each in side.atoms(Lt, Gt) if each.has(*continuous))
    return side.xreplace({each: Le(each.lts, each.gts, evaluate=False) for each in strict})


def in_every_row(side: Basic, problem: Problem) -> Basic:
    """In a likelihood, a condition such as xᵢ ≤ θ outside any product is meant of every row."""
    bounds, size = {}, problem.model.samples[0].size
    for relation in (each for each in side.atoms(Lt, Le, Gt, Ge) if varies(each)):
        ends = ((Greatest, relation.lts), (Least, relation.gts))
        low, high = (extreme(end, size) if varies(end) else end for extreme, end in ends)
        bounds[relation] = (Le if "=" in relation.rel_op else Lt)(low, high, evaluate=False)
    return side.xreplace(bounds | {each: each for each in side.atoms(Statistic)}) if bounds else side
