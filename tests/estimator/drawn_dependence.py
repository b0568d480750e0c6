"""Random models with lags, a change point or random effects, each with its log-likelihood in `scipy.stats`.

A point is a vector of free numbers: a positive parameter is there as its logarithm.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

GRID = np.linspace(-9, 9, 721)  # standard deviations of an effect, for the trapezoidal rule

# For each kind of row: its law as typed and as SciPy has it, in a predictor η and a positive number s.
LAWS = {
    "Normal({}, s^2)": lambda eta, s: (stats.norm, (eta, s)),
    "Logistic({}, s)": lambda eta, s: (stats.logistic, (eta, s)),
    "Gamma(s, s/exp({}))": lambda eta, s: (stats.gamma, (s, 0, np.exp(eta) / s)),
    "Poisson(exp({}))": lambda eta, _: (stats.poisson, (np.exp(eta),)),
    "Binomial(6, logistic({}))": lambda eta, _: (stats.binom, (6, special.expit(eta))),
}


@dataclass
class DependentDraw:
    """`loglik` takes the parameters by name. A change point is not among the `names`, but one of the `splits`."""

    model: str
    data: dict
    truths: dict
    loglik: Callable
    splits: tuple = (None,)

    def __post_init__(self):
        self.names = [name for name in self.truths if re.search(rf"\b{name}\b", self.model)]
        self.is_positive = np.isin(self.names, ("s", "tau"))
        self.truth = self.point_of(self.truths)

    def point_of(self, values):
        numbers = np.array([values[name] for name in self.names], float)
        return np.where(self.is_positive, np.log(np.maximum(abs(numbers), 1e-3)), numbers)

    def loglik_of(self, fit):
        return self.loglik(**{"s": 1, **fit})

    def best_from(self, start):
        def climb(split):
            def loss(point):
                values = dict(zip(self.names, np.where(self.is_positive, np.exp(point), point), strict=True))
                return -np.nan_to_num(
                    self.loglik(**{"s": 1, **values}, **({} if split is None else {"k": split})), nan=-1e9
                )

            found = optimize.minimize(loss, start, method="L-BFGS-B", bounds=[(-9, 9)] * len(start))
            return -found.fun, found.x

        return max(map(climb, self.splits), key=lambda pair: pair[0])


def log_density(law, y, eta, s):
    family, arguments = LAWS[law](eta, s)
    return (family.logpmf if isinstance(family, stats.rv_discrete) else family.logpdf)(y, *arguments)


def sample(random, law, eta, s):
    family, arguments = LAWS[law](eta, s)
    return family.rvs(*arguments, size=np.shape(eta), random_state=random)


def draw_series(random, law, truths):
    """The past enters through tanh, so that the series stays in range under every link."""
    lag, y = int(random.integers(1, 4)), [1.0] * 3
    for _ in range(random.choice([25, 80])):
        y.append(float(sample(random, law, truths["a"] + truths["b"] * np.tanh(y[-lag] / 3), truths["s"])))
    y = np.array(y)

    def loglik(a, b, s):
        return log_density(law, y[lag:], a + b * np.tanh(y[:-lag] / 3), s).sum()

    return DependentDraw("y[t] ~ " + law.format(f"a + b*tanh(y[t-{lag}]/3)"), {"y": y}, truths, loglik)


def draw_change(random, law, truths):
    t = random.permutation(np.repeat(np.cumsum(random.uniform(0.5, 2, 6)), 5))
    y = sample(random, law, np.where(t <= np.median(t), truths["a"], truths["b"]), truths["s"])

    def loglik(a, b, s, k):
        return log_density(law, y, np.where(t <= k, a, b), s).sum()

    model = "y[i] ~ " + law.format("a*1[t[i] <= k] + b*1[t[i] > k]")
    return DependentDraw(model, {"y": y, "t": t}, truths, loglik, tuple(np.unique(t)[:-1]))


def draw_effects(random, law, truths):
    count, truths = int(random.choice([5, 12])), truths | {"tau": random.choice([0.05, 0.5, 1.2])}
    g = random.permutation(np.repeat(np.arange(count), random.integers(2, 7, count)))
    x, is_slope = random.normal(size=len(g)), random.random() < 0.3
    z = x if is_slope else np.ones(len(g))
    effects = truths["tau"] * random.normal(size=count)
    y = sample(random, law, truths["a"] + truths["b"] * x + effects[g] * z, truths["s"])

    def loglik(a, b, s, tau):
        rows = log_density(law, y, a + b * x + tau * GRID[:, None] * z, s)
        groups = np.array([rows[:, g == label].sum(1) for label in range(count)]) + stats.norm.logpdf(GRID)
        return (special.logsumexp(groups, 1) + np.log(GRID[1] - GRID[0])).sum()

    predictor = "a + b*x[i] + u[g[i]]" + ("*x[i]" if is_slope else "")
    model = f"y[i] ~ {law.format(predictor)}; u[j] ~ Normal(0, tau^2); latent u"
    return DependentDraw(model, {"y": y, "x": x, "g": g}, truths, loglik)


def draw_dependent(seed):
    """The seeds take each kind of dependence with each law in turn."""
    random, law = np.random.default_rng(seed), [*LAWS][seed % len(LAWS)]
    truths = {"a": random.uniform(0, 1), "b": random.uniform(-1, 1), "s": random.uniform(0.8, 2)}
    return (draw_series, draw_change, draw_effects)[seed % 3](random, law, truths)
