"""Parameters and their estimates, as they appear in a typed formula."""

from collections.abc import Collection, Mapping

from sympy import Basic, MatrixSymbol, default_sort_key

from derive.algebra.arrays import unhatted
from derive.expressions import Hat


def _array_hats(expression: Basic) -> dict[Basic, Basic]:
    arrays = (each for each in expression.atoms(MatrixSymbol) if each.name.endswith("_hat"))
    return {each: MatrixSymbol(each.name.removesuffix("_hat"), *each.shape) for each in arrays}


def bare(expression: Basic) -> Basic:
    """The expression with its hats taken off."""
    return unhatted(expression.xreplace(_array_hats(expression)))


def hatted(expression: Basic) -> set[Basic]:
    """The names that wear a hat."""
    return set(_array_hats(expression).values()).union(*(hat.free_symbols for hat in expression.atoms(Hat)))


def held(expression: Basic, parameters: Collection[Basic]) -> tuple[Basic, ...]:
    """The parameters that occur, with or without a hat, in the model's order."""
    names = expression.free_symbols | hatted(expression)
    return tuple(parameter for parameter in parameters if parameter in names)


def substituted(expression: Basic, values: Mapping[Basic, Basic]) -> Basic:
    """Put in values that may hold one another, as â = ȳ − b·x̄ does."""
    for _ in values:
        if not expression.has(*values):
            break
        expression = expression.xreplace(dict(values))
    return expression


def in_order(items: Collection[Basic]) -> list[Basic]:
    return sorted(items, key=default_sort_key)
