"""Families on a bounded interval, and on the circle."""

from sympy import Expr, besseli, beta, betainc_regularized, cos, exp, pi

from derive.domains import NON_NEGATIVE, OPEN_UNIT, REALS, Domain, closed
from derive.families.family import Family, Parameter
from derive.families.parameters import A, B


def _beta(a: Expr, b: Expr) -> Expr:
    """B(1, b) = 1/b and B(a, 1) = 1/a."""
    return 1 / (a * b) if 1 in (a, b) else beta(a, b)


FAMILIES = (
    Family(
        name="Uniform",
        parameters=(Parameter("lower"), Parameter("upper")),
        support=closed,
        density=lambda x, a, b: 1 / (b - a),
        cdf=lambda x, a, b: (x - a) / (b - a),
        survival=lambda x, a, b: (b - x) / (b - a),
        requires=lambda a, b: (a < b,),
        aliases=("U", "Unif"),
        convention="both ends are included",
    ),
    Family(
        name="Beta",
        parameters=(A, B),
        support=OPEN_UNIT,
        density=lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / _beta(a, b),
        cdf=lambda x, a, b: betainc_regularized(a, b, 0, x),
        survival=lambda x, a, b: betainc_regularized(b, a, 0, 1 - x),
        convention="the mean is a/(a + b)",
    ),
    Family(
        name="Kumaraswamy",
        parameters=(A, B),
        support=OPEN_UNIT,
        density=lambda x, a, b: a * b * x ** (a - 1) * (1 - x**a) ** (b - 1),
        survival=lambda x, a, b: (1 - x**a) ** b,
        convention="x to the power a is Beta(1, b)",
    ),
    Family(
        name="VonMises",
        parameters=(Parameter("loc", Domain(-pi, pi, upper_closed=True)), Parameter("concentration", NON_NEGATIVE)),
        support=REALS,
        density=lambda x, loc, kappa: exp(kappa * cos(x - loc)) / (2 * pi * besseli(0, kappa)),
        period=2 * pi,
        convention="angles are in radians, on any turn of the circle",
    ),
)
