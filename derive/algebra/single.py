"""Algebra on a model that has single observations."""

from sympy import Basic, Expr

from derive.expressions import Greatest, Mean, Statistic
from derive.expressions.single import One, observation, without_sums
from derive.model import Model


def in_observations(expression: Basic, model: Model) -> Basic:
    """With each single observation as one statistic. A maximum has the column's range, and no rule takes it apart."""
    if not (sizes := model.single_columns):
        return expression
    statistics = {observation(column): Greatest(column, size) for column, size in sizes.items() if not column.is_Matrix}
    return without_sums(expression, sizes).xreplace(statistics)


def as_mean(formula: Expr, model: Model) -> Expr:
    """f(y) as the mean of f(yᵢ), whose expectation is that of one observation."""
    sizes = [*{node.size for node in formula.atoms(Statistic)}]
    if len(sizes) == 1 and isinstance(sizes[0], One) and not formula.has(*model.parameters):
        term = without_sums(formula).xreplace({observation(column): column for column in model.single_columns})
        return Mean(term, *sizes)
    return formula.xreplace({Greatest(*pair): Mean(*pair) for pair in model.single_columns.items()})
