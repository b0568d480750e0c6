"""Completing the square in the one vector of a log-posterior."""

from collections.abc import Mapping
from dataclasses import dataclass

from sympy import (
    Basic,
    Expr,
    ImmutableMatrix,
    Inverse,
    MatrixExpr,
    MatrixSymbol,
)

from derive.algebra.matrices import gradient, linear_parts
from derive.algebra.rational import distribute
from derive.algebra.totals import holds, split_factors
from derive.algebra.words import words
from derive.expressions import symbol
from derive.solution import Problem, Solution
from derive.solution.arrays import Covariance, Squares
from derive.solver.array_maxima import put_back
from derive.solver.covariance import scatter_of
from derive.solver.normal_equations import normal_equations, sum_of_squares
from derive.solver.quadratic import free_name, times
from derive.solver.squares import rest_of


@dataclass(frozen=True)
class Completed:
    """Likelihood times prior is exp(profile − ½(vector − centre)ᵀ precision (vector − centre)).

    `meanings` define the short names in these.
    """

    vector: MatrixSymbol | None
    centre: MatrixExpr | None
    precision: MatrixExpr | None
    profile: Expr
    meanings: Mapping[Basic, Basic]


def complete_square(solution: Solution) -> Completed | None:
    plan = solution.plan
    if (
        isinstance(plan, Squares)
        and not plan.cornered
        and [name.is_Matrix for name in plan.regression.coefficients] == [True]
    ):
        return _of_squares(solution, plan)
    if isinstance(plan, Covariance) and not plan.alternates and not (plan.scalars and plan.spreads):
        return None if plan.log_likelihood.has(ImmutableMatrix) and plan.scalars else _of_covariance(solution, plan)
    return None


def short_name(problem: Problem, like: Basic, *wishes: str, besides: Mapping[Basic, Basic] | None = None) -> Basic:
    name = free_name(problem, *wishes, besides=besides or ())
    return MatrixSymbol(name, *like.shape) if like.is_Matrix else symbol(name)


def _of_squares(solution: Solution, plan: Squares) -> Completed:
    ((vector, (blocks, right)),) = normal_equations(plan).items()
    centre, spread = (
        short_name(solution.problem, vector, "m_n", "c_n"),
        short_name(solution.problem, blocks[vector], "V_n", "C_n"),
    )
    meanings = {spread: Inverse(blocks[vector]), centre: times(spread, right)}
    meanings[plan.least] = sum_of_squares(plan).xreplace({vector: centre})
    profile = rest_of(solution.problem, plan) - plan.scale * plan.least / 2
    return Completed(vector, centre, plan.scale * Inverse(spread), profile, meanings)


def _of_covariance(solution: Solution, plan: Covariance) -> Completed | None:
    problem, joint = solution.problem, plan.log_likelihood + plan.log_prior
    vectors = [name for name in plan.updates if not name.is_square]
    meanings: dict[Basic, Basic] = {each.name: scatter_of(each) for each in plan.scatters}
    if len(vectors) > 1 or len(plan.spreads) > 1:
        return None
    if not vectors:
        return Completed(None, None, None, joint, meanings)
    (vector,), centre = vectors, short_name(problem, vectors[0], "m_n", "c_n")
    precision, _ = linear_parts(gradient(joint, vector), vector)
    meanings[centre] = plan.updates[vector]
    if len(words(precision)) > 1:
        moving = next(
            (
                f
                for f in (
                    split_factors(each, lambda part: holds(part, problem.parameters))[0]
                    for each in words(precision).values()
                )
            ),
            1,
        )
        meanings[spread := short_name(problem, precision, "V_n", "C_n")] = Inverse((precision / moving).doit())
        return Completed(
            vector, centre, moving * Inverse(spread), distribute(joint).xreplace({vector: centre}), meanings
        )
    return Completed(vector, centre, precision, put_back(joint, {vector: plan.updates[vector]}), meanings)
