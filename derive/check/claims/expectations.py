"""The mean and variance of a function of the data, over repeated samples."""

from sympy import Basic, Dummy, Expr, Piecewise, S
from sympy.core.relational import Relational

from derive.algebra.facts import Facts
from derive.check.claims.derivatives import differentiated
from derive.check.claims.targets import inference_of
from derive.domains import Domain
from derive.expressions import Column, DerivativeOf, Statistic, row_columns, ungroup
from derive.integrals.densities import mass
from derive.integrals.expectations import expectation
from derive.solution import Problem, Solution


class NoMoment(Exception):
    """No rule gives it."""


def moment(solution: Solution, role: str, function: Basic) -> Expr:
    """The "mean" or "variance" of a function of one row, or of a statistic."""
    function, problem = differentiated(function), solution.problem
    if function.is_Matrix or function.has(DerivativeOf):
        raise NoMoment
    sampling = inference_of(solution).sampling
    if not sampling.is_random(function):
        return function if role == "mean" else S.Zero
    if row_columns(function).isdisjoint(sampling.random):
        from derive.sampling.moments import moments

        if (found := getattr(moments(sampling, ungroup(function), Dummy()), role)) is None:
            raise NoMoment
        return found.value
    if (
        len(sampling.random) > 1
        or not isinstance(sampling.random[0], Column)
        or any(map(sampling.is_random, function.atoms(Statistic)))
    ):
        raise NoMoment
    mean = _mean(problem, function)
    return mean if role == "mean" else _mean(problem, function**2) - mean**2


def _mean(problem: Problem, term: Expr) -> Expr:
    (statement,), facts = problem.model.observations, Facts.of(problem)
    if isinstance(term, Piecewise) and [value for value, _ in term.args] == [1, 0]:
        return mass(statement.law, _event(term.args[0][1], statement.subject), facts)
    if (found := expectation(term, statement.subject, statement.law, facts)) is None:
        raise NoMoment
    return found.value


def _event(condition: Basic, column: Basic) -> Domain:
    """x > c or x ≤ c, as a range."""
    if not isinstance(condition, Relational) or condition.rel_op in ("==", "!=") or column not in condition.args:
        raise NoMoment
    is_closed = "=" in condition.rel_op
    if condition.gts == column:
        return Domain(lower=condition.lts, lower_closed=is_closed)
    return Domain(upper=condition.gts, upper_closed=is_closed)
