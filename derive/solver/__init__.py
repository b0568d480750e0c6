"""From a Model to a Solution."""

from derive.model import Model
from derive.solution import Solution
from derive.solver.chain import maximise
from derive.solver.pose import pose


def solve_model(model: Model) -> Solution:
    return maximise(pose(model))
