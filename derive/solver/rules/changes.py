"""A change point is profiled: wherever it lies, the rows on its two sides are two samples."""

from sympy import Basic, Expr

from derive.algebra.arrays import hat, hatted
from derive.algebra.shapes import length
from derive.expressions import Mean, OverRows, Statistic, Total
from derive.solution import Change, Objective, Problem, Search, Solution
from derive.solver.narration.changes import LONGEST_SHOWN, change_steps
from derive.solver.pose import pose
from derive.solver.pose.changes import Sides
from derive.solver.rules.rule import Maximise


def split_at_change(problem: Problem, maximise: Maximise) -> Solution | None:
    if not problem.model.changes:
        return None
    sides = Sides(problem.model)
    apart = pose(sides.model)
    solution = maximise(apart) if apart.parameters else Solution(apart, (), {}, (), ())
    change = Change(sides.parameter, sides.position, solution)
    search = Search(Objective((problem.block(sides.parameter),), ()), change=change)
    formulas = {name: _on_its_side(formula, sides) for name, formula in solution.estimates.items()}
    estimates = {name.name: formulas.get(name.name) or hat(name) for name in problem.parameters}
    return Solution(problem, (search,), estimates, (), tuple(change_steps(problem, sides, solution)))


def _on_its_side(formula: Basic, sides: Sides) -> Basic | None:
    """In sums over all the rows, weighted by each side's indicator; None if it is long or has other statistics."""
    if length(formula) > LONGEST_SHOWN or any(
        type(node) not in (Total, Mean) for node in formula.atoms(Statistic, OverRows)
    ):
        return None
    size, weights = sides.sample.size, dict[Basic, Expr]()
    for sample, indicator in zip(sides.model.samples, sides.indicators, strict=True):
        weights[sample.size] = hatted(indicator, [sides.parameter])

    def weighted(node: Total | Mean) -> Expr:
        summed = Total(weights[node.size] * node.term, size)
        return summed / node.size if isinstance(node, Mean) else summed

    formula = formula.replace(lambda node: isinstance(node, Total | Mean) and node.size in weights, weighted)
    counts = {own: Total(weight, size) for own, weight in weights.items()}
    return formula.xreplace({**sides.originals[0], **sides.originals[1], **counts})
