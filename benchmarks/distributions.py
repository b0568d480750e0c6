"""One column of values from each family, beside SciPy, statsmodels, lifelines and SurPyval."""

from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import stats

import derive
from benchmarks.race import BUDGET, Entrant, Field, Result, Workload, best_times, race

AT_ZERO, UNIT = {"floc": 0}, {"floc": 0, "fscale": 1}


@dataclass(frozen=True)
class Twin:
    """A model, and the SciPy law that poses the same problem once `fixed` holds its other arguments.

    For a discrete law, `fixed` has the bounds that `scipy.stats.fit` needs.
    """

    model: str
    law: Any
    fixed: dict[str, Any] = field(default_factory=dict)
    surpyval: str = ""
    lifelines: str = ""

    def draw(self, *shape: int) -> Any:
        return self.law.rvs(shape, random_state=np.random.default_rng(1))

    def scipy(self, x: Any) -> Entrant:
        family = self.law.dist
        if isinstance(family, stats.rv_discrete):
            return Entrant(lambda: stats.fit(family, x, self.fixed), lambda found: -found.nllf())
        return Entrant(lambda: family.fit(x, **self.fixed), lambda found: family.logpdf(x, *found).sum())

    def field(self, count: int) -> Field:
        x = self.draw(count)
        peers = {"SciPy": self.scipy(x)} | survival_peers(self, x, np.ones(count))
        if self.law.dist.name == "nbinom":
            counts = import_module("statsmodels.api").NegativeBinomial
            peers["statsmodels"] = Entrant(lambda: counts(x, np.ones(count)).fit(disp=0), lambda found: found.llf)
        return {"x": x}, peers


def survival_peers(twin: Twin, x: Any, seen: Any) -> dict[str, Entrant]:
    peers, censored = {}, (1 - seen).astype(int)
    if twin.surpyval:
        law = getattr(import_module("surpyval"), twin.surpyval)
        peers["SurPyval"] = Entrant(lambda: law.fit(x, censored), lambda found: -found.neg_ll())
    if twin.lifelines:
        fitter = getattr(import_module("lifelines"), twin.lifelines)
        peers["lifelines"] = Entrant(lambda: fitter().fit(x, seen), lambda found: found.log_likelihood_)
    return peers


TWINS = {
    "normal": Twin("Normal(m, s^2)", stats.norm(170, 9), {}, "Normal"),
    "laplace": Twin("Laplace(m, s)", stats.laplace(3, 2)),
    "cauchy": Twin("Cauchy(m, s)", stats.cauchy(3, 2)),
    "student-t": Twin("StudentT(v, m, s)", stats.t(4, 3, 2)),
    "logistic": Twin("Logistic(m, s)", stats.logistic(3, 2), {}, "Logistic"),
    "gumbel": Twin("Gumbel(m, s)", stats.gumbel_r(3, 2), {}, "GumbelLEV"),
    "gev": Twin("GEV(m, s, k)", stats.genextreme(-0.15, 3, 2)),
    "exponential": Twin("Exponential(r)", stats.expon(0, 2), AT_ZERO, "Exponential", "ExponentialFitter"),
    "gamma": Twin("Gamma(a, b)", stats.gamma(2.5, 0, 3), AT_ZERO, "Gamma"),
    "inverse-gamma": Twin("InverseGamma(a, b)", stats.invgamma(3, 0, 2), AT_ZERO),
    "chi-squared": Twin("ChiSquared(k)", stats.chi2(4), UNIT),
    "lognormal": Twin("LogNormal(m, s^2)", stats.lognorm(0.6, 0, 3), AT_ZERO, "LogNormal", "LogNormalFitter"),
    "half-normal": Twin("HalfNormal(s)", stats.halfnorm(0, 2), AT_ZERO),
    "half-cauchy": Twin("HalfCauchy(s)", stats.halfcauchy(0, 2), AT_ZERO),
    "weibull": Twin("Weibull(k, s)", stats.weibull_min(1.7, 0, 3), AT_ZERO, "Weibull", "WeibullFitter"),
    "frechet": Twin("Frechet(k, s)", stats.invweibull(2.5, 0, 3), AT_ZERO),
    "log-logistic": Twin("LogLogistic(k, s)", stats.fisk(3, 0, 2), AT_ZERO, "LogLogistic", "LogLogisticFitter"),
    "rayleigh": Twin("Rayleigh(s)", stats.rayleigh(0, 2), AT_ZERO),
    "maxwell": Twin("Maxwell(s)", stats.maxwell(0, 2), AT_ZERO),
    "inverse-gaussian": Twin("InverseGaussian(m, k)", stats.invgauss(0.5, 0, 4), AT_ZERO),
    "nakagami": Twin("Nakagami(m, w)", stats.nakagami(2, 0, 3), AT_ZERO),
    "pareto": Twin("Pareto(m, a)", stats.pareto(2.5, 0, 3), AT_ZERO),
    "lomax": Twin("Lomax(a, s)", stats.lomax(1.5, 0, 2), AT_ZERO),
    "levy": Twin("Levy(m, c)", stats.levy(1, 2)),
    "uniform": Twin("Uniform(a, b)", stats.uniform(1, 4)),
    "beta": Twin("Beta(a, b)", stats.beta(2, 5), UNIT, "Beta"),
    "von-mises": Twin("VonMises(m, k)", stats.vonmises(3, 0.5), {"fscale": 1}),
    "bernoulli": Twin("Bernoulli(p)", stats.bernoulli(0.3), {"p": (0, 1)}),
    "binomial": Twin("Binomial(20, p)", stats.binom(20, 0.3), {"n": (20, 20), "p": (0, 1)}),
    "poisson": Twin("Poisson(r)", stats.poisson(4), {"mu": (0, 100)}),
    "geometric": Twin("Geometric(p)", stats.geom(0.3), {"p": (0, 1)}),
    "negative-binomial": Twin("NegativeBinomial(r, p)", stats.nbinom(3, 0.3), {"n": (1, 100), "p": (0, 1)}),
    "discrete-uniform": Twin("DiscreteUniform(a, b)", stats.randint(3, 20), {"low": (0, 10), "high": (10, 50)}),
    "beta-binomial": Twin(
        "BetaBinomial(20, a, b)", stats.betabinom(20, 2, 5), {"n": (20, 20), "a": (0, 50), "b": (0, 50)}
    ),
    "logarithmic": Twin("Logarithmic(p)", stats.logser(0.7), {"p": (0, 1)}),
    "zipf": Twin("Zipf(s)", stats.zipf(2.5), {"a": (1, 10)}),
    "hypergeometric": Twin(
        "Hypergeometric(50, M, 10)", stats.hypergeom(50, 15, 10), {"M": (50, 50), "n": (0, 50), "N": (10, 10)}
    ),
}
LONG = ("normal", "gamma", "beta", "laplace", "lognormal", "inverse-gaussian", "exponential", "pareto")
TYPED = {
    "normal": "density(exp(-(x - m)^2/(2*s^2))/sqrt(2*pi*s^2))",
    "gamma": "density(b^a/gamma(a)*x^(a - 1)*exp(-b*x), x > 0); a > 0; b > 0",
    "weibull": "density(k/s*(x/s)^(k - 1)*exp(-(x/s)^k), x > 0); k > 0; s > 0",
}


def censored_weibull(count: int) -> Field:
    twin = TWINS["weibull"]
    lives, ends = twin.draw(count), np.random.default_rng(2).uniform(0, 8, count)
    t, seen, law = np.minimum(lives, ends), 1.0 * (lives <= ends), stats.weibull_min
    scipy = Entrant(
        lambda: law.fit(stats.CensoredData.right_censored(t, seen == 0), floc=0),
        lambda found: np.where(seen, law.logpdf(t, *found), law.logsf(t, *found)).sum(),
    )
    return {"t": t, "d": seen}, {"SciPy": scipy} | survival_peers(twin, t, seen)


def looped(twin: Twin, count: int) -> Field:
    rows = twin.draw(count, 100)
    each = [twin.scipy(x) for x in rows]

    def loglik(found: list[Any]) -> float:
        return sum(own.loglik(one) for own, one in zip(each, found, strict=True))

    return {"x": rows}, {"a SciPy loop": Entrant(lambda: [own.fit() for own in each], loglik)}


def typed_against_named(name: str, quick: bool) -> Result:
    x = TWINS[name].draw(1000 if quick else 10**6)
    calls = [partial(derive.solve(f"x ~ {law}").fit, x=x) for law in (TYPED[name], TWINS[name].model)]
    best_times(calls, 0)  # generates the estimators
    (typed, named), (ours, theirs) = best_times(calls, 0 if quick else BUDGET)
    return Result(typed, "its named twin", named, (f"Δℓ = {ours.loglik - theirs.loglik:+.0e}", ""))


WORKLOADS = [
    *(race(f"{name}-1e7", f"x ~ {TWINS[name].model}", 10**7, TWINS[name].field) for name in LONG),
    race("negative-binomial-1e6", "x ~ NegativeBinomial(r, p)", 10**6, TWINS["negative-binomial"].field),
    race("censored-weibull-1e6", "t[i] ~ Censored(Weibull(k, s), event=d[i])", 10**6, censored_weibull),
    *(
        race(f"batch-{name}", f"x ~ {TWINS[name].model}", 10**4, partial(looped, TWINS[name]), batch=True)
        for name in ("gamma", "weibull")
    ),
    *(Workload(f"typed-{name}", partial(typed_against_named, name)) for name in TYPED),
]
