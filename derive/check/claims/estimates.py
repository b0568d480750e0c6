"""A solution's formulas, put in for its parameters."""

from collections.abc import Collection

from sympy import Basic, Dummy

from derive.algebra.points import INDICES
from derive.check.claims.hats import bare, held, substituted
from derive.expressions import Across, Column, Entry, Indicator, Mean, Total, row_columns, varies
from derive.expressions.labels import Member, Subsample
from derive.solution import Solution


def iterated(solution: Solution) -> tuple[Basic, ...]:
    """The parameters that have no formula."""
    return tuple(each for each in solution.problem.parameters if held(solution.estimates.get(each.name, each), [each]))


def generic_index(solution: Solution, formula: Basic) -> Basic | None:
    """The j of a formula for the entry j."""
    model = solution.problem.model
    names = formula.free_symbols - {*model.constants, *model.parameters} - row_columns(formula)
    return min((each for each in names if str(each) in INDICES), key=str, default=None)


def entry_index(solution: Solution, formula: Basic) -> Basic | None:
    """The k of a formula for the entry k of the array that the label j has."""
    first = generic_index(solution, formula)
    return None if first is None or formula.is_Matrix else generic_index(solution, formula.xreplace({first: Dummy()}))


def _by_label(expression: Basic, array: Basic, index: Basic) -> Basic:
    """Σᵢ f(μ[gᵢ]) as Σⱼ of the sum of f(μⱼ) over the rows of label j."""

    def split(node: Total | Mean) -> Basic:
        picks = {pick for pick in node.term.atoms(Entry) if pick.array == array and isinstance(pick.index, Column)}
        if len(picks) != 1 or not node.size.is_Symbol or index in node.free_symbols:
            return node
        (pick,) = picks
        rows = Subsample(Indicator(pick.index, index), node.size)
        total = Across(Total(node.term.xreplace({pick: Entry(array, index)}), rows), index, array.rows)
        return total / node.size if isinstance(node, Mean) else total

    return expression.replace(lambda node: isinstance(node, Total | Mean), split)


def with_formulas(expression: Basic, solution: Solution, names: Collection[Basic] | None = None) -> Basic:
    """The expression with formulas for those of `names`, by default all the parameters, that have one."""
    whole, searched = {}, iterated(solution)
    for name in held(expression, solution.problem.parameters if names is None else names):
        formula = bare(solution.estimates.get(name.name, name))
        if (index := generic_index(solution, formula)) is not None and name not in searched:
            expression = _by_label(expression, name, index)
            if (inner := entry_index(solution, formula)) is not None:
                cells = (each for each in expression.atoms(Entry) if getattr(each.array, "array", None) == name)
                places = {each: {index: each.array.index, inner: each.index} for each in cells if not varies(each)}
                expression = expression.xreplace({each: formula.xreplace(place) for each, place in places.items()})
                continue
            picks = (pick for pick in expression.atoms(Entry, Member) if pick.array == name and not varies(pick.index))
            expression = expression.xreplace({pick: formula.subs(index, pick.index) for pick in picks})
        elif name not in searched and name.is_Matrix == formula.is_Matrix:
            whole[name] = formula
    return substituted(expression, whole)
