"""The law of m + e, from that of the error e."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from sympy import Expr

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
        domain = family.support(*values[:-1]) if callable(family.support) else family.support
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
