"""From a model to the function that is maximised, and the set that it is maximised over."""

from derive.algebra.totals import depends_on
from derive.errors import ModelError
from derive.expressions import Total
from derive.model import Model
from derive.solution import Problem
from derive.solver.pose.changes import Sides
from derive.solver.pose.densities import Densities
from derive.solver.pose.effects import Hierarchy
from derive.solver.pose.labels import pose_labelled
from derive.solver.pose.latent import complete_model, summed_out
from derive.solver.pose.pooling import picked_labels


def pose(model: Model) -> Problem:
    problem = _posed(model)
    has_arrays = model.label_counts or any(name.is_Matrix for name in model.parameters)
    if has_arrays and any(depends_on(each, model.parameters) for each in problem.log_prior.atoms(Total)):
        raise ModelError(
            "Jeffreys() is a sum over the rows here, which is supported only in a model with no labels or unknown"
            " arrays; type another prior"
        )
    return problem


def _posed(model: Model) -> Problem:
    if model.changes:
        return Sides(model).problem()
    if model.effects:
        return Hierarchy(model).problem()
    if model.latent:
        return summed_out(pose(complete_model(model)), model)
    return pose_labelled(model) if picked_labels(model) else Densities(model).problem()
