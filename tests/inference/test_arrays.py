"""Posteriors of arrays against Bayes' theorem at a point, and against draws from scipy.stats."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import derive
from derive.algebra.evaluate import evaluate
from derive.inference import SECTIONS

solve = cache(derive.solve)
mvn = stats.multivariate_normal.logpdf
random = np.random.default_rng(0)
X, y = random.normal(size=(9, 2)), random.normal(1, 1, 9)
m, V = np.array([0.5, 1.0]), np.array([[1.5, -0.4], [-0.4, 1.0]])
POINT, MATRIX = np.array([0.3, -0.2]), np.array([[1.2, 0.3], [0.3, 0.8]])

RIDGE = "y[i] ~ Normal(X[i] @ w, sigma^2); w ~ MVN(m, V)"
SCALED = "y[i] ~ Normal(X[i] @ w, sigma^2); w ~ MVN(m, sigma^2*V); sigma^2 ~ InverseGamma(3, 2)"
MEAN = "x ~ MVN(mu, 2*I); mu ~ MVN(m, V)"
JOINT = "x ~ MVN(mu, A); mu ~ MVN(m, A/2); A ~ InverseWishart(6, V)"
PRECISION = "x ~ MVN(mu, precision=A); mu ~ MVN(m, precision=2*A); A ~ Wishart(6, V)"


def test_evidence_of_a_regression_is_the_marginal_density_of_the_responses():
    known = solve(RIDGE).fit(X=X, y=y, m=m, V=V, sigma=1.3)
    assert known.log_evidence == pytest.approx(mvn(y, X @ m, X @ V @ X.T + 1.3**2 * np.eye(9)))
    marginal = stats.multivariate_t(X @ m, 2 / 3 * (X @ V @ X.T + np.eye(9)), 6)
    assert solve(SCALED).fit(X=X, y=y, m=m, V=V).log_evidence == pytest.approx(marginal.logpdf(y))


def test_named_coefficients_have_the_same_evidence():
    priors = "; ".join(f"{name} ~ Normal(0, 1)" for name in "abc")
    fit = solve(f"y[i] ~ Normal(a + b*x[i] + c*x[i]^2, 1); {priors}").fit(x=X[:, 0], y=y)
    design = np.vander(X[:, 0], 3)
    assert fit.log_evidence == pytest.approx(mvn(y, 0 * y, design @ design.T + np.eye(9)))


def test_a_scaled_regression_obeys_bayes_theorem():
    fit, variance = solve(SCALED).fit(X=X, y=y, m=m, V=V), 0.7
    found = fit.posterior.parameters
    joint = mvn(y, X @ POINT, variance) + mvn(POINT, m, variance * V) + stats.invgamma.logpdf(variance, 3, 0, 2)
    posterior = mvn(POINT, found["mean"], variance * found["cov_factor"])
    posterior += stats.invgamma.logpdf(variance, found["shape"], 0, found["scale"])
    assert fit.posterior.family == "MultivariateNormal–InverseGamma"
    assert posterior == pytest.approx(joint - fit.log_evidence)


def test_a_flat_prior_gives_the_classical_t_interval_and_no_evidence():
    model = "y[i] ~ Normal(X[i] @ w, sigma^2); w ~ Flat(); sigma^2 ~ density(1/sigma^2, sigma^2 > 0)"
    fit, (w, (rss,), *_) = solve(model).fit(X=X, y=y), np.linalg.lstsq(X, y)
    errors = np.sqrt(rss / 7 * np.linalg.inv(X.T @ X).diagonal())
    assert np.array(fit.posterior["w"].interval(0.9)) == pytest.approx(np.array(stats.t.interval(0.9, 7, w, errors)))
    assert fit.log_evidence is None


def test_a_mean_vector_obeys_bayes_theorem():
    fit = solve(MEAN).fit(x=X, m=m, V=V)
    joint = mvn(X, POINT, 2).sum() + mvn(POINT, m, V)
    assert mvn(POINT, **fit.posterior.parameters) == pytest.approx(joint - fit.log_evidence)


@pytest.mark.parametrize(
    ("model", "law", "covariance"), [(JOINT, stats.invwishart, np.array), (PRECISION, stats.wishart, np.linalg.inv)]
)
def test_joint_posteriors_and_their_marginals(model, law, covariance):
    fit, spread = solve(model).fit(x=X, m=m, V=V), covariance(MATRIX)
    found = fit.posterior.parameters
    own = law(found["df"], found["scale"])
    joint = mvn(X, POINT, spread).sum() + mvn(POINT, m, spread / 2) + law.logpdf(MATRIX, 6, V)
    posterior = mvn(POINT, found["mean"], found["cov_factor"] * spread) + own.logpdf(MATRIX)
    assert posterior == pytest.approx(joint - fit.log_evidence)
    assert fit.posterior["A"].mean == pytest.approx(own.mean())
    assert fit.posterior["A"].variance == pytest.approx(own.var())
    draws = own.rvs(20_000, random_state=0)
    roots = np.linalg.cholesky(found["cov_factor"] * covariance(draws))
    means = found["mean"] + (roots @ np.random.default_rng(1).normal(size=(20_000, 2, 1)))[..., 0]
    assert np.array(fit.posterior["mu"].interval(0.8)) == pytest.approx(np.quantile(means, [0.1, 0.9], 0), abs=0.02)
    assert fit.posterior["mu"].variance == pytest.approx(means.var(0), rel=0.05)
    ends = np.array(fit.posterior["A"].interval(0.8))[:, 1, 1]
    assert ends == pytest.approx(np.quantile(draws[:, 1, 1], [0.1, 0.9]), rel=0.02)


@pytest.mark.parametrize("model", [RIDGE, SCALED, MEAN, JOINT, PRECISION])
def test_the_predictive_density_is_a_ratio_of_evidences(model):
    derivation, constants = solve(model), {"m": m, "V": V} | ({"sigma": 1.3} if model == RIDGE else {})
    data = {"X": X, "y": y} if model in (RIDGE, SCALED) else {"x": X}
    earlier = {name: column[:-1] for name, column in data.items()}
    point = {**earlier, **constants, "n": 8, "d": 2} | {f"{name}_new": column[-1] for name, column in data.items()}
    density = evaluate(derivation.inference.predictive.value, {k: np.asarray(v).tolist() for k, v in point.items()})
    gain = derivation.fit(data | constants).log_evidence - derivation.fit(earlier | constants).log_evidence
    assert float(density) == pytest.approx(np.exp(gain))
    assert "Evidence" in derivation.render(sections=SECTIONS)


def test_information_is_the_variance_of_the_score():
    derivation = solve("y[i] ~ Bernoulli(Phi(X[i] @ w))")
    (w,), eta = derivation.solution.problem.parameters, X @ POINT
    variances = stats.norm.pdf(eta) ** 2 / (stats.norm.cdf(eta) * stats.norm.sf(eta))
    found = evaluate(derivation.inference.fisher(w), {"X": X.tolist(), "w": POINT.tolist(), "n": 9, "d": 2})
    assert np.array(found.tolist(), float) == pytest.approx(X.T * variances @ X)
