"""Models with vectors, matrices, labels and bounds that the reference cases lack, in every language that has arrays."""

import numpy as np
import pytest

from tests.exports.targets import Job, serves
from tests.exports.test_agreement import assert_agreement

RANDOM = np.random.default_rng(11)
X, G = RANDOM.normal(size=(60, 3)), np.arange(60) % 3
ETA = X @ [0.8, -0.6, 0.1]
Y, COUNTS = ETA + RANDOM.normal(size=60), RANDOM.poisson(np.exp(ETA))
PRIOR = {"m": [0, 1, 0], "V": (np.eye(3) + 0.3).tolist()}
MODELS = {
    "x[i] ~ MVN(mu[g[i]], Sigma[g[i]])": {"x": X, "g": G},
    "x ~ MVN(mu, Sigma); mu ~ MVN(m, Sigma/2); Sigma ~ InverseWishart(6, V)": {"x": X, **PRIOR},
    "g[i] ~ Categorical(p); x[i,j] ~ Normal(mu[g[i],j], s[g[i],j]^2)": {"g": G, "x": X},
    "x ~ Categorical([t^2, 2*t*(1-t), (1-t)^2])": {"x": COUNTS.clip(0, 2)},
    "y[i] ~ Normal(X[i] @ w, s^2); w[j] >= 0": {"y": Y, "X": X},
    "y[i] ~ Normal(X[i] @ w, 1); w[j] ~ Laplace(0, 1/10)": {"y": Y, "X": X},
    "y[i] ~ Normal(a + X[i] @ w, var=s^2*v[i])": {"y": Y, "X": X + 1e6, "v": 1.0 + G},
    "y[i] ~ Normal(X[i] @ w[g[i]], s^2)": {"y": Y, "X": X, "g": G},
    "y[i] ~ Normal(a[g[i]] + b*x[i], s^2)": {"y": Y, "x": X[:, 0], "g": G},
    "y[i] ~ Normal(mu[g[i]], s[g[i]]^2); known s": {"y": Y, "g": G, "s": [1, 2, 3]},
    "y[i] ~ Laplace(m[g[i]], b[g[i]])": {"y": Y, "g": G},
    "y[i] ~ Gamma(k[g[i]], b[g[i]])": {"y": np.exp(Y), "g": G},
    "y[i] ~ Poisson(exp(X[i] @ w)); w[j] >= 0": {"y": COUNTS, "X": X},
    "y[i] ~ Poisson(exp(X[i] @ w))": {"y": 10**9 * COUNTS, "X": X * [1e-6, 1, 1e6]},
    "y[i] ~ Bernoulli(logistic(a + X[i] @ w)); w ~ MVN(m, V); a ~ Normal(0, 1)": {"y": 1 * (Y > 0), "X": X, **PRIOR},
    "y[i] ~ Bernoulli(logistic(X[i] @ w))": {"y": 1 * (ETA > 0), "X": X},
    "y[i] ~ Bernoulli(Phi(X[i] @ w))": {"y": 1 * (Y > 0), "X": X[:, [0, 1, 1]]},
    "x ~ Gamma(a, b); 3 <= a <= 9": {"x": np.exp(Y)},
    "x ~ density((1 + a*x)/2, -1 <= x <= 1); -1 <= a <= 1": {"x": abs(np.tanh(Y))},
    "x ~ Truncated(Beta(a, b), lower=0.1)": {"x": 0.1 + 0.9 * RANDOM.beta(2, 3, 60)},
    "x ~ Categorical(p); y ~ Categorical(p)": {"x": G % 2, "y": COUNTS.clip(1, 3)},
    "y[i] ~ Bernoulli(logistic(X[i] @ w)); w[j] ~ Laplace(0, 1/4)": {"y": 1 * (Y > 0), "X": X},
    "y[i] ~ Laplace(m, 1); m ~ Normal(0, sd=1/10)": {"y": Y},
    "y[i] ~ Poisson(exp(a[g[i]] + b*x[i]))": {"y": COUNTS, "x": X[:, 0], "g": G},
    "y[i] ~ Logistic(a[g[i]] + b*x[i], s)": {"y": Y, "x": X[:, 0], "g": G},
    "x ~ Zipf(s)": {"x": 1 + COUNTS},
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", ["Python", "R", "C", "Numba"])
def test_they_agree_with_the_full_program(target):
    jobs = [
        Job(model, {name: np.asarray(value).tolist() for name, value in data.items()}) for model, data in MODELS.items()
    ]
    assert all(serves(target, job) for job in jobs)
    assert_agreement(jobs, [target])
