"""From a Model to a Solution."""

from sympy import Basic

from derive.algebra.rational import MOST_TERMS, TooLarge
from derive.errors import LimitExceeded
from derive.model import Mixture, Model, Named
from derive.solution import Solution
from derive.solver.chain import maximise
from derive.solver.pose import pose


def solve_model(model: Model) -> Solution:
    try:
        return _by_route(model)
    except TooLarge:
        raise LimitExceeded(f"too large: the limit is {MOST_TERMS} terms once the model is multiplied out") from None


def _by_route(model: Model) -> Solution:
    """Each route declines a model that is not of its kind. They are imported only for a model that may need one."""
    if _is_structured(model):
        from derive.solver.covariance import solve_covariance
        from derive.solver.groups import solve_groups
        from derive.solver.mixture import solve_mixture
        from derive.solver.regression import solve_regression
        from derive.solver.simplex import solve_simplex

        for route in (solve_regression, solve_mixture, solve_groups, solve_simplex, solve_covariance):
            if solution := route(model):
                return solution
    problem = pose(model)
    if len(model.parameters) > 2 and len(model.samples[0].columns) > 1:
        from derive.solver.squares import solve_scalar_squares

        if solution := solve_scalar_squares(problem):
            return solution
    return maximise(problem)


def _is_structured(model: Model) -> bool:
    """Whether the model has a mixture, or an array among its names or arguments."""
    parts: list[Basic] = [*model.parameters, *model.constants]
    for statement in (*model.observations, *model.latent):
        if isinstance(getattr(statement.law, "base", statement.law), Mixture):
            return True
        parts += statement.law.arguments.values() if isinstance(statement.law, Named) else ()
    return any(part.is_Matrix for part in parts)
