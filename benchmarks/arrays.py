"""Regressions and a mixture beside scikit-learn, at its default settings, and groups beside pandas."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import special, stats

from benchmarks.race import Entrant, Field, race

COLUMNS = 20


def design(count: int) -> tuple[np.random.Generator, Any, Any]:
    random = np.random.default_rng(3)
    matrix = random.normal(size=(count, COLUMNS))
    matrix[:, 0] = 1
    return random, matrix, matrix @ random.normal(0, 0.2, COLUMNS)


def entrants(estimators: dict[str, Any], data: tuple, loglik: Callable[[Any], float]) -> dict[str, Entrant]:
    return {name: Entrant(partial(estimator.fit, *data), loglik) for name, estimator in estimators.items()}


def linear_model(kind: str, **options: Any) -> dict[str, Any]:
    """The options only pose the same problem: no penalty, and no further intercept."""
    return {kind: getattr(import_module("sklearn.linear_model"), kind)(fit_intercept=False, **options)}


def logistic(count: int) -> Field:
    random, matrix, eta = design(count)
    y = random.binomial(1, special.expit(eta))
    peers = linear_model("LogisticRegression", C=np.inf)
    return {"y": y, "X": matrix}, entrants(
        peers, (matrix, y), lambda found: special.log_expit((2 * y - 1) * (matrix @ found.coef_[0])).sum()
    )


def poisson(count: int) -> Field:
    random, matrix, eta = design(count)
    y = random.poisson(np.exp(eta))
    peers = linear_model("PoissonRegressor", alpha=0)
    return {"y": y, "X": matrix}, entrants(
        peers, (matrix, y), lambda found: stats.poisson.logpmf(y, found.predict(matrix)).sum()
    )


def least_squares(count: int) -> Field:
    random, matrix, eta = design(count)
    y = random.normal(eta)
    peers = linear_model("LinearRegression")
    return {"y": y, "X": matrix}, entrants(
        peers,
        (matrix, y),
        lambda found: -count / 2 * np.log(2 * np.pi * np.e * np.mean((y - found.predict(matrix)) ** 2)),
    )


def mixture(count: int) -> Field:
    random = np.random.default_rng(4)
    component = random.choice(3, count, p=[0.5, 0.3, 0.2])
    x = random.normal(np.array([0.0, 4, 9])[component], np.array([1, 1.5, 0.8])[component])
    model = import_module("sklearn.mixture").GaussianMixture
    peers = {"GaussianMixture": model(3, covariance_type="spherical", random_state=0)}
    return {"x": x, "K": 3}, entrants(peers, (x[:, None],), lambda found: count * found.score(x[:, None]))


def groups(labels: int, count: int) -> Field:
    random = np.random.default_rng(5)
    g = random.integers(0, labels, count)
    y = random.normal(g % 7)
    frame = import_module("pandas").DataFrame({"y": y, "g": g})

    def pooled() -> tuple[Any, float]:
        table = frame.groupby("g").y.agg(["mean", "var", "size"])
        return table["mean"], (table["var"] * (table["size"] - 1)).sum() / count

    return {"y": y, "g": g}, {"pandas": Entrant(pooled, lambda found: -count / 2 * np.log(2 * np.pi * np.e * found[1]))}


WORKLOADS = [
    *(
        race(f"groups-{labels}", "y[i] ~ Normal(mu[g[i]], sigma^2)", 10**6, partial(groups, labels))
        for labels in (10, 1000, 100_000)
    ),
    race("logistic-regression", "y[i] ~ Bernoulli(logistic(X[i] @ w))", 10**6, logistic),
    race("poisson-regression", "y[i] ~ Poisson(exp(X[i] @ w))", 10**6, poisson),
    race("least-squares", "y[i] ~ Normal(X[i] @ w, sigma^2)", 10**6, least_squares),
    race("mixture", "z[i] ~ Categorical(pi); x[i] ~ Normal(mu[z[i]], sigma[z[i]]^2); latent z", 10**6, mixture),
]
