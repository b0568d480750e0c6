"""What a typed density leaves open: the ranges that it was taken to need, and whether it integrates to 1."""

from collections.abc import Iterator

from sympy import Abs, And, Gt, true

from derive.codegen.lower.guards import shown
from derive.codegen.names import Names
from derive.codegen.program import Let, Note, Require, Statement
from derive.errors import ModelError
from derive.expressions import varies
from derive.integrals.normalised import TOLERANCE
from derive.solution import Problem
from derive.solver.pose.predictors import holds_arrays


def assumption(problem: Problem) -> str:
    """As a sentence of its own, or empty."""
    ranges = " and ".join(map(shown, problem.assumed))
    return ranges and f"it is assumed that {ranges}, so that the typed formula is a distribution"


def density_checks(problem: Problem, names: Names) -> Iterator[Statement]:
    """For after the estimates are found. A total near 0 only shows that the quadrature missed a narrow peak."""
    if problem.assumed:
        yield Note(true, assumption(problem))
    for integral in problem.unproved:
        if not varies(integral) and not holds_arrays(integral, problem.parameters):
            yield Let(total := names.fresh("integral"), integral)
            is_wrong = And(Gt(Abs(total - 1), TOLERANCE), total > TOLERANCE)
            message = "at the estimate the typed density integrates to {}, not to 1: mend it, or narrow the ranges"
            yield Require(is_wrong, ModelError, message, (total,))
