"""Fits of the forms that books use, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats

from tests.reference import solved

RANDOM = np.random.default_rng(16)
X, NOISE = RANDOM.uniform(1, 3, 30), RANDOM.normal(size=30)
GROUPS, TREATMENTS = RANDOM.choice(["a", "b", "c"], 30), RANDOM.choice(["ctl", "new"], 30)
AWKWARD_NAMES = ["l", "j", "k", "xi", "n", "d", "e", "L", "S", "w", "g", "gamma", "size", "np", "rows", "total"]


@pytest.mark.parametrize("draw", range(5))
def test_a_name_never_changes_the_result(draw):
    response, covariate, intercept, slope = np.random.default_rng(draw).permutation(AWKWARD_NAMES)[:4]
    model = f"{response}[i] ~ Normal({intercept} + {slope}*{covariate}[i], sigma^2); estimate {intercept}, {slope}"
    fit = solved(model).fit({str(response): X + NOISE, str(covariate): X})
    assert [fit[str(slope)], fit[str(intercept)]] == pytest.approx(np.polyfit(X, X + NOISE, 1))
    assert "least squares" in " ".join(solved(model).render().split())


def test_one_count_has_formulas_without_sums():
    coin = solved("y ~ Binomial(n, theta); theta ~ Beta(alpha, beta); single y")
    fit = coin.fit(y=7, n=10, alpha=2, beta=3)
    assert fit.posterior.interval(0.95) == pytest.approx(stats.beta(9, 6).interval(0.95))
    assert coin.check("(y + alpha - 1)/(n + alpha + beta - 2)").verdict == "correct"
    assert coin.check("(y + alpha)/(n + alpha + beta)").verdict == "wrong"
    assert not {"∑", "∏", "ᵢ"} & set(coin.render())


@pytest.mark.parametrize(("tagged", "caught", "again"), [(10, 20, 3), (57, 31, 8), (200, 150, 41)])
def test_capture_recapture_is_the_best_whole_number(tagged, caught, again):
    sizes = np.arange(tagged + caught - again, 2000)
    best = sizes[stats.hypergeom.logpmf(again, sizes, tagged, caught).argmax()]
    derivation = solved("x ~ Hypergeometric(N, t, m); known t, m; single x")
    assert derivation.fit(x=again, t=tagged, m=caught)["N"] == best


def test_the_law_of_a_logarithm_has_its_jacobian():
    y = np.exp(1 + X / 2 + NOISE)
    fit = solved("log y_i = a + b x_i + e_i; e_i ~ N(0, sigma^2)").fit(y=y, x=X)
    assert [fit["b"], fit["a"]] == pytest.approx(np.polyfit(X, np.log(y), 1))
    law = stats.lognorm(fit["sigma"], scale=np.exp(fit["a"] + fit["b"] * X))
    assert fit.loglik == pytest.approx(law.logpdf(y).sum())


def test_equalities_give_the_fit_of_their_contrasts():
    model = 'y[i] ~ N(m + a[g[i]] + b[h[i]], sigma^2); sum(a) = 0; b["ctl"] = 0'
    fit = solved(model).fit(y=NOISE, g=GROUPS, h=TREATMENTS)
    contrasts = [1.0 * (label == GROUPS) - (GROUPS == "c") for label in "ab"]
    design = np.column_stack([np.ones(30), *contrasts, TREATMENTS == "new"])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, NOISE)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 30)
    names = ["m", "a[a]", "a[b]", "b[new]"]
    assert [fit[name] for name in names] == pytest.approx(coefficients, rel=1e-6)
    assert [fit.se[name] for name in names] == pytest.approx(errors, rel=1e-4)


def test_independent_entries_are_fitted_column_by_column():
    matrix = np.column_stack([X, NOISE, X * NOISE])
    fit = solved("x[i,j] ~ N(mu[j], sigma[j]^2)").fit(x=matrix)
    assert fit["mu"] == pytest.approx(matrix.mean(axis=0))
    assert fit["sigma"] == pytest.approx(matrix.std(axis=0))
