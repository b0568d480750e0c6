"""Each scalar family at two sets of arguments, with the same distribution in scipy.stats."""

from math import exp, sqrt

from scipy import stats
from sympy import Rational

from derive.families import find
from derive.integrals.kernels import named

TWINS = {
    "Bernoulli": (stats.bernoulli, [(0.3,), (0.85,)]),
    "Binomial": (stats.binom, [(7, 0.3), (20, 0.6)]),
    "Poisson": (stats.poisson, [(0.7,), (9.5,)]),
    "Geometric": (lambda p, start: stats.geom(p, loc=start - 1), [(0.3, 1), (0.15, 0)]),
    "NegativeBinomial": (stats.nbinom, [(2.5, 0.3), (6, 0.7)]),
    "DiscreteUniform": (lambda a, b: stats.randint(a, b + 1), [(1, 6), (-4, 17)]),
    "BetaBinomial": (stats.betabinom, [(9, 2.5, 1.5), (14, 0.5, 1.5)]),
    "Logarithmic": (stats.logser, [(0.4,), (0.9,)]),
    "Zipf": (stats.zipf, [(2.5,), (1.8,)]),
    "Hypergeometric": (stats.hypergeom, [(50, 14, 10), (20, 15, 12)]),
    "Normal": (lambda m, v: stats.norm(m, sqrt(v)), [(0.5, 2), (-30, 0.25)]),
    "SkewNormal": (lambda m, s, k: stats.skewnorm(k, m, s), [(0.5, 2, 3), (-3, 0.25, -1.5)]),
    "Laplace": (stats.laplace, [(0.5, 2), (-3, 0.25)]),
    "Cauchy": (stats.cauchy, [(0.5, 2), (-3, 0.25)]),
    "StudentT": (stats.t, [(3.5, 0.5, 2), (9, -3, 0.25)]),
    "Logistic": (stats.logistic, [(0.5, 2), (-3, 0.25)]),
    "Gumbel": (stats.gumbel_r, [(0.5, 2), (-3, 0.25)]),
    "GEV": (lambda m, s, k: stats.genextreme(-k, m, s), [(0.5, 2, 0.3), (-3, 0.25, -0.2), (1, 2, 0)]),
    "Exponential": (lambda rate: stats.expon(scale=1 / rate), [(0.4,), (6,)]),
    "Gamma": (lambda a, rate: stats.gamma(a, scale=1 / rate), [(0.7, 2), (6.2, 0.4)]),
    "InverseGamma": (lambda a, b: stats.invgamma(a, scale=b), [(0.7, 2), (6.2, 0.4)]),
    "ChiSquared": (stats.chi2, [(1.4,), (8,)]),
    "ScaledInvChiSquared": (lambda df, v: stats.invgamma(df / 2, scale=df * v / 2), [(1.4, 2), (8, 0.25)]),
    "GeneralizedPareto": (lambda s, k: stats.genpareto(k, scale=s), [(2, 0.3), (0.5, 0)]),
    "Gompertz": (lambda c, rate: stats.gompertz(c, scale=1 / rate), [(0.7, 2), (0.05, 0.4)]),
    "LogNormal": (lambda m, v: stats.lognorm(sqrt(v), scale=exp(m)), [(0.5, 2), (-3, 0.25)]),
    "HalfNormal": (lambda s: stats.halfnorm(scale=s), [(0.4,), (6,)]),
    "HalfCauchy": (lambda s: stats.halfcauchy(scale=s), [(0.4,), (6,)]),
    "Weibull": (lambda k, s: stats.weibull_min(k, scale=s), [(0.7, 2), (3.2, 0.4)]),
    "Frechet": (lambda k, s: stats.invweibull(k, scale=s), [(0.7, 2), (3.2, 0.4)]),
    "LogLogistic": (lambda k, s: stats.fisk(k, scale=s), [(0.7, 2), (3.2, 0.4)]),
    "Rayleigh": (lambda s: stats.rayleigh(scale=s), [(0.4,), (6,)]),
    "Maxwell": (lambda s: stats.maxwell(scale=s), [(0.4,), (6,)]),
    "InverseGaussian": (lambda m, k: stats.invgauss(m / k, scale=k), [(0.7, 2), (3.2, 0.4)]),
    "Nakagami": (lambda m, w: stats.nakagami(m, scale=sqrt(w)), [(0.7, 2), (3.2, 0.4)]),
    "Pareto": (lambda m, a: stats.pareto(a, scale=m), [(0.7, 2), (3.2, 4.4)]),
    "Lomax": (lambda a, s: stats.lomax(a, scale=s), [(0.7, 2), (3.2, 0.4)]),
    "Levy": (stats.levy, [(0.5, 2), (-3, 0.25)]),
    "Uniform": (lambda a, b: stats.uniform(a, b - a), [(0.5, 2), (-3, 0.25)]),
    "Beta": (stats.beta, [(0.5, 1.5), (3.2, 4)]),
    "Kumaraswamy": (None, [(0.7, 2), (3.2, 4)]),
    "VonMises": (lambda loc, kappa: stats.vonmises(kappa, loc), [(0.5, 2), (-3, 0.25)]),
}


class PowerOfBeta(stats.rv_continuous):
    """X with Xᵃ ~ Beta(1, b)."""

    def _pdf(self, x, a, b):
        return stats.beta.pdf(x**a, 1, b) * a * x ** (a - 1)

    def _cdf(self, x, a, b):
        return stats.beta.cdf(x**a, 1, b)


def pair(name, arguments):
    """The law, and its twin."""
    make = TWINS[name][0] or PowerOfBeta(a=0, b=1)
    return named(find(name), [Rational(str(value)) for value in arguments]), make(*arguments)


def height(twin, value):
    return twin.pmf(value) if hasattr(twin.dist, "pmf") else twin.pdf(value)


EXAMPLES = [(name, arguments) for name, (_, sets) in TWINS.items() for arguments in sets]
