"""The law of m + e or of exp(e), from that of e."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from sympy import Expr, exp, log

from derive.domains import REALS, Domain
from derive.families.family import Family
from derive.families.parameters import LOC


def locations(family: Family) -> tuple[str, ...]:
    """The keywords of the parameters that move with the variable. The mean of a positive variable does not."""
    moving = ("loc", "lower", "upper", *(["mean"] if family.support == REALS else []))
    return tuple(each.keyword for each in family.parameters if each.keyword in moving)


@cache
def shifted(family: Family) -> Family:
    """With a location as one more parameter."""

    def moved(function: Callable[..., Any] | None) -> Any:
        return function and (lambda x, *values: function(x - values[-1], *values[:-1]))

    def support(*values: Expr) -> Domain:
        domain = family.support_at(*values[:-1])
        return replace(domain, lower=domain.lower + values[-1], upper=domain.upper + values[-1])

    requires = family.requires
    return Family(
        name=f"Shifted{family.name}",
        parameters=(*family.parameters, LOC),
        support=support,
        density=moved(family.density),
        cdf=moved(family.cdf),
        survival=moved(family.survival),
        requires=requires and (lambda *values: requires(*values[:-1])),
        restricts=moved(family.restricts),
    )


@cache
def of_logarithm(family: Family) -> Family:
    """The law of x, where log x follows the family. The density takes the Jacobian 1/x."""

    def at_logarithm(function: Callable[..., Any] | None) -> Any:
        return function and (lambda x, *values: function(log(x), *values))

    def support(*values: Expr) -> Domain:
        domain = family.support_at(*values)
        return replace(domain, lower=exp(domain.lower), upper=exp(domain.upper))

    return replace(
        family,
        support=support if callable(family.support) else support(),
        density=lambda x, *values: family.density(log(x), *values) / x,
        cdf=at_logarithm(family.cdf),
        survival=at_logarithm(family.survival),
        restricts=at_logarithm(family.restricts),
        logarithmic=True,
    )
