"""From a Model to a Solution."""

from dataclasses import replace

from derive.algebra.rational import MOST_TERMS, TooLarge
from derive.errors import LimitExceeded
from derive.model import Model
from derive.solution import Problem, Solution
from derive.solver.narration.effects import compound_steps
from derive.solver.narration.opening import opening_steps
from derive.solver.pose import pose
from derive.solver.pose.changes import with_plain_steps
from derive.solver.pose.effects import compounded
from derive.solver.rules.by_entry import separate_by_entry
from derive.solver.rules.by_label import separate_by_label
from derive.solver.rules.changes import split_at_change
from derive.solver.rules.covariance import solve_covariance
from derive.solver.rules.effects import integrate_effects
from derive.solver.rules.em import expect_labels
from derive.solver.rules.independent import split_independent
from derive.solver.rules.lists import unroll_lists
from derive.solver.rules.quadratic import solve_quadratic
from derive.solver.rules.scalars import solve_scalar
from derive.solver.rules.search import search
from derive.solver.rules.simplex import solve_simplex


def solve_model(model: Model) -> Solution:
    try:
        solution = maximise(pose(compounded(with_plain_steps(model))))
    except TooLarge:
        raise LimitExceeded(f"too large: the limit is {MOST_TERMS} terms once the model is multiplied out") from None
    problem = solution.problem
    opening = () if problem.model.effects or problem.model.changes else opening_steps(problem)  # those have their own
    return replace(solution, steps=(*compound_steps(problem), *opening, *solution.steps))


def maximise(problem: Problem) -> Solution:
    """By the first rule that applies. The last one always does, and it alone keeps equalities."""
    if problem.model.equalities:
        return search(problem, maximise)
    return next(filter(None, (rule(problem, maximise) for rule in RULES)))


RULES = (
    split_at_change,
    integrate_effects,
    split_independent,
    expect_labels,
    separate_by_label,
    separate_by_entry,
    unroll_lists,
    solve_simplex,
    solve_covariance,
    solve_quadratic,
    solve_scalar,
    search,
)
