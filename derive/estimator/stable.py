"""Forms that keep their accuracy in floating point."""

from sympy import Basic

from derive.algebra.facts import Facts


def stabilise(expression: Basic, facts: Facts) -> Basic:
    return expression
