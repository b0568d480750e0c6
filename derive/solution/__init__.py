"""A solved model: plain immutable records that the write-up, the checker and the estimator only read."""

from derive.solution.objective import Block, Component, Design, MarginalTerm, MixtureTerm, Objective, Predictor, Term
from derive.solution.plan import (
    ArrayFormula,
    Case,
    Change,
    Check,
    Definition,
    ForEach,
    Formula,
    Iterate,
    LinearSolve,
    Plan,
    Search,
    Solution,
    Subproblem,
    Update,
)
from derive.solution.problem import Problem
from derive.solution.steps import Line, Step

__all__ = [
    "ArrayFormula",
    "Block",
    "Case",
    "Change",
    "Check",
    "Component",
    "Definition",
    "Design",
    "ForEach",
    "Formula",
    "Iterate",
    "Line",
    "LinearSolve",
    "MarginalTerm",
    "MixtureTerm",
    "Objective",
    "Plan",
    "Predictor",
    "Problem",
    "Search",
    "Solution",
    "Step",
    "Subproblem",
    "Term",
    "Update",
]
