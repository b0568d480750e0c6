"""Families on the integers, and the point mass."""

from dataclasses import replace

from sympy import (
    Expr,
    Max,
    Min,
    S,
    beta,
    betainc_regularized,
    binomial,
    exp,
    factorial,
    gamma,
    log,
    lowergamma,
    oo,
    uppergamma,
    zeta,
)

from derive.domains import (
    BINARY,
    COUNTS,
    INTEGERS,
    NON_NEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    POSITIVE_INTEGERS,
    Domain,
    closed,
)
from derive.expressions import Indicator
from derive.families.family import Family, Parameter
from derive.families.parameters import TRIALS, A, B, P


def _complement(p: Expr) -> Expr:
    """1 − p, which is β/(1 + β) where p is 1/(1 + β)."""
    top, bottom = p.as_numer_denom()
    return (bottom - top) / bottom if bottom.is_Add else 1 - p


def _orderings(failures: Expr, r: Expr) -> Expr:
    """Of the trials before the r-th success. The gamma function extends the count to any real r."""
    if r.is_Integer:
        return binomial(failures + r - 1, failures)
    return gamma(failures + r) / (factorial(failures) * gamma(r))


FAMILIES = (
    Family(
        name="Bernoulli",
        parameters=(P,),
        support=BINARY,
        density=lambda x, p: p**x * (1 - p) ** (1 - x),
        cdf=lambda x, p: (1 - p) ** (1 - x),
        aliases=("Bern", "Ber"),
        convention="p is the probability of a 1",
    ),
    Family(
        name="Binomial",
        parameters=(TRIALS, P),
        support=lambda m, p: closed(0, m, integer=True),
        density=lambda x, m, p: binomial(m, x) * p**x * (1 - p) ** (m - x),
        cdf=lambda x, m, p: betainc_regularized(m - x, x + 1, 0, 1 - p),
        survival=lambda x, m, p: betainc_regularized(x + 1, m - x, 0, p),
        aliases=("Bin", "Binom"),
        convention="counts the successes in the trials",
    ),
    Family(
        name="Poisson",
        parameters=(Parameter("rate", NON_NEGATIVE),),
        support=COUNTS,
        density=lambda x, rate: rate**x * exp(-rate) / factorial(x),
        cdf=lambda x, rate: uppergamma(x + 1, rate) / gamma(x + 1),
        survival=lambda x, rate: lowergamma(x + 1, rate) / gamma(x + 1),
        aliases=("Poi", "Pois", "Po"),
        convention="the rate is the mean",
    ),
    Family(
        name="Geometric",
        parameters=(P, Parameter("start", INTEGERS, default=S.One, known=True)),
        support=lambda p, start: closed(start, oo, integer=True),
        density=lambda x, p, start: p * _complement(p) ** (x - start),
        survival=lambda x, p, start: (1 - p) ** (x - start + 1),
        aliases=("Geom", "Geo"),
        convention="counts the trials up to the first success; with start=0, the failures before it",
        counts=lambda p, start: {S.One: "trials", S.Zero: "failures"}.get(start),
    ),
    Family(
        name="NegativeBinomial",
        parameters=(Parameter("r", POSITIVE), replace(P, alternatives={"mean": lambda mean, r: r / (r + mean)})),
        support=COUNTS,
        density=lambda x, r, p: _orderings(x, r) * p**r * _complement(p) ** x,
        cdf=lambda x, r, p: betainc_regularized(r, x + 1, 0, p),
        survival=lambda x, r, p: betainc_regularized(x + 1, r, 0, 1 - p),
        aliases=("NegBin", "NegBinom", "NB", "NBinom"),
        convention="counts the failures before the r-th success",
        counts=lambda r, p: "failures_before",
    ),
    Family(
        name="DiscreteUniform",
        parameters=(Parameter("lower", INTEGERS), Parameter("upper", INTEGERS)),
        support=lambda a, b: closed(a, b, integer=True),
        density=lambda x, a, b: 1 / (b - a + 1),
        cdf=lambda x, a, b: (x - a + 1) / (b - a + 1),
        survival=lambda x, a, b: (b - x) / (b - a + 1),
        requires=lambda a, b: (a <= b,),
        aliases=("DU", "DUnif"),
        convention="both ends are included",
    ),
    Family(
        name="BetaBinomial",
        parameters=(TRIALS, A, B),
        support=lambda m, a, b: closed(0, m, integer=True),
        density=lambda x, m, a, b: binomial(m, x) * beta(x + a, m - x + b) / beta(a, b),
        aliases=("BetaBin", "BetaBinom"),
        convention="a Binomial whose p is Beta(a, b)",
    ),
    Family(
        name="Logarithmic",
        parameters=(Parameter("p", OPEN_UNIT),),
        support=POSITIVE_INTEGERS,
        density=lambda x, p: -(p**x) / (x * log(1 - p)),
        aliases=("LogSeries", "LogSer"),
        convention="the log-series distribution on 1, 2, …",
    ),
    Family(
        name="Zipf",
        parameters=(Parameter("s", Domain(lower=S.One)),),
        support=POSITIVE_INTEGERS,
        density=lambda x, s: x**-s / zeta(s),
        survival=lambda x, s: zeta(s, x + 1) / zeta(s),
        aliases=("Zeta",),
        convention="the zeta distribution on 1, 2, …",
    ),
    Family(
        name="Hypergeometric",
        parameters=(
            Parameter("population", POSITIVE_INTEGERS),
            Parameter("successes", COUNTS),
            Parameter("draws", COUNTS, known=True),
        ),
        support=lambda size, k, m: closed(Max(0, m + k - size), Min(k, m), integer=True),
        density=lambda x, size, k, m: binomial(k, x) * binomial(size - k, m - x) / binomial(size, m),
        requires=lambda size, k, m: (k <= size, m <= size),
        aliases=("HyperGeom",),
        convention="counts the successes among draws without replacement",
    ),
    Family(
        name="Constant",
        parameters=(Parameter("value"),),
        support=lambda value: Domain(value, value, True, True, bool(value.is_integer), (value,)),
        density=lambda x, value: Indicator(x, value),
        aliases=("PointMass", "Dirac"),
        notation="δ",
        convention="all of the probability is on one value",
    ),
)
