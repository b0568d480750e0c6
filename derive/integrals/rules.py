"""Definite integrals and sums."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sympy import Basic, Expr, Integral, Sum, Symbol

from derive.domains import Domain
from derive.expressions import symbol

if TYPE_CHECKING:
    from derive.algebra.facts import Facts


def unused_symbol(*expressions: Basic, integer: bool = False) -> Symbol:
    """The first of the usual letters for a variable of integration or summation that the expressions leave free."""
    taken = {name.name for expression in expressions for name in expression.atoms(Symbol)}
    letters = ("j", "k", "l") if integer else ("u", "v", "w")
    names = (*letters, *(f"{letters[0]}_{count}" for count in range(len(taken))))
    return symbol(next(name for name in names if name not in taken))


def integral(integrand: Expr, variable: Symbol, domain: Domain, facts: Facts | None) -> Expr:
    """The integral over a domain, or the sum over an integer one."""
    return (Sum if domain.integer else Integral)(integrand, (variable, domain.lower, domain.upper))
