"""Models that join several features, each against its own log-density in `scipy.stats`."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import derive

RANDOM = np.random.default_rng(5)
g, h = np.arange(90) % 3, RANDOM.integers(2, size=90)
X, V = RANDOM.normal(size=(2, 90, 2))
y, COUNTS, RANKS = X @ [0.5, -0.7] + g + RANDOM.normal(size=90), RANDOM.poisson(2 + g), RANDOM.integers(3, size=90)
DUMMIES = np.eye(3)[g]


def ordinal(w, a, b):
    above = special.expit(np.c_[np.full(90, np.inf), X @ w - a, X @ w - b, np.full(90, -np.inf)])
    return np.log(-np.diff(above)[np.arange(90), RANKS]).sum()


def symmetric(matrix):
    return (matrix + matrix.T) / 2


def two_labels(mu, Sigma):
    return sum(stats.multivariate_normal.logpdf((V - mu[g])[h == k], cov=symmetric(Sigma[k])).sum() for k in (0, 1))


def conjugate_classes(mu, Sigma):
    Sigma = symmetric(Sigma)
    prior = stats.multivariate_normal.logpdf(mu, cov=Sigma / 2).sum() + stats.invwishart.logpdf(Sigma, 5, np.eye(2))
    return stats.multivariate_normal.logpdf(V - mu[g], cov=Sigma).sum() + prior


CASES = {
    "y[i] ~ Poisson(mu[g[i]] * s[h[i]]); known s": (
        {"y": COUNTS, "g": g, "h": h, "s": [1, 2]},
        lambda mu: stats.poisson.logpmf(COUNTS, mu[g] * (1 + h)).sum(),
    ),
    "c[i] ~ Categorical([1 - logistic(X[i] @ w - a), logistic(X[i] @ w - a) - logistic(X[i] @ w - b),"
    " logistic(X[i] @ w - b)]); a < b": ({"c": RANKS, "X": X}, ordinal),
    "v[i] ~ MVN(mu[g[i]], Sigma[h[i]])": ({"v": V, "g": g, "h": h}, two_labels),
    "v[i] ~ MVN(mu[g[i]], Sigma); mu[j] ~ MVN(m, Sigma/2); Sigma ~ InverseWishart(5, Psi)": (
        {"v": V, "g": g, "m": [0, 0], "Psi": np.eye(2)},
        conjugate_classes,
    ),
    "y[i] ~ Uniform(X[i] @ w - a, X[i] @ w + a)": (
        {"y": y, "X": X},
        lambda w, a: stats.uniform.logpdf(y, X @ w - a - 1e-9, 2 * a + 2e-9).sum(),
    ),
}


@pytest.mark.parametrize("model", CASES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.exhaustive
def test_an_optimiser_that_starts_at_the_fit_gains_nothing(model):
    data, objective = CASES[model]
    fit = derive.solve(model).fit(data)
    stops = np.cumsum([np.size(value) for value in fit.values()])

    def loss(flat):
        parts = zip(fit.items(), np.split(flat, stops[:-1]), strict=True)
        return -objective(**{name: part.reshape(np.shape(value)) for (name, value), part in parts})

    start = np.hstack([np.ravel(value) for value in fit.values()])
    assert -loss(start) == pytest.approx(fit.loglik + fit.outcome.log_prior(*fit.values()))
    assert optimize.minimize(loss, start, method="Nelder-Mead", options={"maxfev": 400}).fun > loss(start) - 1e-6


@pytest.mark.parametrize("predictor", ["X[i] @ w", "w*t[i]"])
def test_columns_far_from_zero_keep_their_standard_errors_beside_labels(predictor):
    data = {"X": X[:, :1] + 1e6} if "X" in predictor else {"t": X[:, 0] + 1e6}
    fit = derive.solve(f"y[i] ~ Poisson(exp(a[g[i]] + {predictor}))").fit(y=COUNTS, g=g, **data)
    design, means = np.c_[DUMMIES, X[:, 0]], np.exp(fit["a"][g] + fit["w"] * (X[:, 0] + 1e6))
    assert design.T @ (COUNTS - means) == pytest.approx(np.zeros(4), abs=1e-6)
    assert fit.se["w"] == pytest.approx(np.sqrt(np.linalg.inv(design.T * means @ design)[-1, -1]), rel=1e-6)


@pytest.mark.parametrize("count", [3, 400])
def test_an_intercept_beside_one_for_each_label_is_collinear(count):
    labels, column = np.arange(1200) % count, np.random.default_rng(0).normal(size=1200)
    with pytest.raises(derive.NoEstimate, match="collinear"):
        derive.solve("y[i] ~ Normal(a[g[i]] + X[i] @ w, 1)").fit(y=column**2, g=labels, X=np.c_[1 + 0 * column, column])


def test_a_scale_keeps_its_standard_error_beside_tied_medians():
    fit = derive.solve("y[i] ~ Laplace(X[i] @ w, b)").fit(y=y, X=DUMMIES)
    assert fit.se["b"] == pytest.approx(fit["b"] / np.sqrt(90))


def test_a_category_without_rows_gets_the_mode_of_its_prior():
    labels = pd.Categorical(list("aab"), list("abc"))
    fit = derive.solve("y[i] ~ Poisson(r[g[i]]); r[j] ~ Gamma(3, 2)").fit(y=[1, 2, 3], g=labels)
    assert fit["r"] == pytest.approx([5 / 4, 5 / 3, 1])


def test_a_number_from_a_matrix_is_not_taken_for_a_mean_vector():
    with pytest.raises(derive.ModelError, match="one number"):
        derive.solve("v[i] ~ MVN(B @ X[i], Sigma)")
