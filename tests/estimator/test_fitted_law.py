"""Quantiles, means, probabilities and predictions of a fit, against SciPy's laws at the same estimates."""

import numpy as np
import pytest
from scipy import stats

from derive import DataError
from tests.reference import solved

TIMES = np.random.default_rng(3).gamma(3, 2, 40)
LAWS = {
    "t ~ Weibull(k, s)": lambda k, s: stats.weibull_min(k, scale=s),
    "t ~ Gamma(alpha, beta)": lambda alpha, beta: stats.gamma(alpha, scale=1 / beta),
    "t ~ density(r^2*t*exp(-r*t), t > 0)": lambda r: stats.gamma(2, scale=1 / r),
}


@pytest.mark.parametrize("model", LAWS)
def test_functions_of_the_fitted_law(model):
    fit = solved(model).fit(t=TIMES)
    law = LAWS[model](**fit.estimates)
    wanted = {"quantile(t, 0.1)": law.ppf(0.1), "E[t]": law.mean(), "P(2 < t <= 5)": law.cdf(5) - law.cdf(2)}
    assert {text: fit[text] for text in wanted} == pytest.approx(wanted)


def test_a_quantile_has_the_error_and_the_interval_of_its_formula():
    fit = solved("t ~ Exponential(lambda)").fit(t=TIMES)
    median = np.log(2) * TIMES.mean()
    assert fit.se["quantile(t, 0.5)"] == pytest.approx(median / np.sqrt(40))
    assert fit.interval("quantile(t, 0.5)") == pytest.approx(fit.interval("log(2)/lambda"))


def test_a_probability_of_counts_keeps_its_ends():
    fit, law = solved("x ~ Poisson(lambda)").fit(x=[1, 4, 2, 5]), stats.poisson(3)
    assert [fit["P(x > 2)"], fit["P(x >= 2)"], fit["P(x = 2)"]] == pytest.approx([law.sf(2), law.sf(1), law.pmf(2)])


def test_a_prediction_is_the_mean_at_new_covariates():
    x, y = [1, 2, 3, 4], [2.1, 3.9, 6.2, 7.9]
    fit, line = solved("y[i] ~ Normal(a + b*x[i], sigma^2)").fit(x=x, y=y), np.poly1d(np.polyfit(x, y, 1))
    assert fit.predict(x=[5, 6]) == pytest.approx(line([5, 6]))
    assert fit["E[y | x = 5]"] == pytest.approx(line(5))


def test_a_prediction_refuses_a_label_that_the_fit_has_not_seen():
    fit = solved("y[i] ~ Normal(mu[g[i]], sigma^2)").fit(y=[1, 3, 6, 8], g=list("aabb"))
    assert fit.predict(g=["b", "a"]) == pytest.approx([7, 2])
    with pytest.raises(DataError, match="'c'"):
        fit.predict(g=["c"])
