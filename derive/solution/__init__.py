"""A solved model: plain immutable records that the write-up, the checker and the estimator only read."""

from collections.abc import Mapping
from dataclasses import dataclass

from sympy import Basic
from sympy.logic.boolalg import Boolean

from derive.solution.plan import Case, Chain, Iteration, Maximiser, Plan
from derive.solution.problem import Problem
from derive.solution.steps import Line, Step

__all__ = ["Case", "Chain", "Iteration", "Line", "Maximiser", "Plan", "Problem", "Solution", "Step"]


@dataclass(frozen=True)
class Solution:
    """`estimates` holds each parameter's textbook formula by name, clamped to any typed limits.

    A formula is in statistics and constants alone, but for the `Hat` of a parameter that is iterated.
    It holds under `conditions`; the plan has every other case.
    """

    problem: Problem
    plan: Plan
    estimates: Mapping[str, Basic]
    conditions: tuple[Boolean, ...]
    steps: tuple[Step, ...]
