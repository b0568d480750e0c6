"""What goes into a fit, and what comes out."""

import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import derive

solve = cache(derive.solve)
NORMAL = "x ~ Normal(mu, sigma^2)"
COIN = "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"
X = np.random.default_rng(0).gamma(3, size=40)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (NORMAL, {"x": [1, 2, None]}, "x is nan in row 3, but must be a finite number"),
        (NORMAL, {"x": np.r_[np.ones(70000), np.inf]}, "x is inf in row 70001"),
        (NORMAL, {"x": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, "row 2"),
        (NORMAL, {"x": [1, "two"]}, "'two' in row 2"),
        (NORMAL, {"x": [1j, 2]}, "real numbers"),
        (NORMAL, {"x": []}, "x is empty"),
        (NORMAL, {"x": [[1, 2], [3, 4]]}, "one column"),
        (NORMAL, {}, "the column x is missing"),
        (NORMAL, {"x": X, "sigma": 1}, "known sigma"),
        (NORMAL, {"x": [1, 2], "weights": [1, -1]}, "weight in row 2 is -1"),
        (NORMAL, {"x": [1, 2], "weights": [0, 0]}, "at least 1"),
        (NORMAL, {"x": [1, 2], "weights": [1]}, "x has 2, weights has 1"),
        (COIN, {"x": [0, 0.5], "alpha": 2, "beta": 2}, "x is 0.5 in row 2, but must be a whole number"),
        (COIN, {"x": [1], "alpha": 2}, "the constant beta is missing"),
        (COIN, {"x": [1], "alpha": 0, "beta": 2}, "alpha is 0, but must satisfy α > 0"),
        (COIN, {"x": [1], "alpha": np.nan, "beta": 2}, "alpha must be finite"),
        (COIN, {"x": [1], "alpha": 2, "beta": 2, "alfa": 1}, "did you mean alpha"),
        ("y[i] ~ Binomial(m[i], p)", {"y": [1, 5], "m": [3, 4]}, "y is 5 in row 2"),
        ("x ~ Uniform(t, t + 1)", {"x": [0, 3]}, "no value of the parameters"),
        ("x ~ pmf({'AA': p^2, 'Aa': 2*p*(1-p), 'aa': (1-p)^2})", {"x": ["AA", "ab"]}, "'ab' in row 2"),
    ],
)
def test_bad_input_is_named(model, inputs, message):
    with pytest.raises(derive.DataError, match=message):
        solve(model).fit(**inputs)


def test_a_refusal_says_which_parameter_runs_off():
    with pytest.raises(derive.NoEstimate, match=r"all values of x are equal.*σ → 0"):
        solve(NORMAL).fit(x=[2, 2])
    with pytest.raises(derive.NoEstimate, match="η → −∞"):
        solve("x ~ Poisson(exp(eta))").fit(x=[0, 0])


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_with_other_columns(table):
    counts = np.arange(40) % 3
    fit = solve(NORMAL).fit(table({"note": ["a"] * 40, "x": X, "count": counts}), weights="count")
    assert tuple(fit.values()) == pytest.approx(stats.norm.fit(np.repeat(X, counts)))
    with pytest.raises(derive.DataError, match="row 2"):
        solve(NORMAL).fit(table({"x": [1, None, 3]}))


def test_other_spellings_of_names():
    known = solve("x ~ Weibull(k, lambda); known lambda")
    assert known.fit(x=X, lambda_=3) == known.fit({"x": X, "λ": 3}) == known.fit(X, **{"lambda": 3})


def test_a_large_array_is_not_copied(tmp_path):
    mapped = np.memmap(tmp_path / "x", np.float32, "w+", shape=5_000_000)
    mapped[:] = np.resize(X, len(mapped))
    for column in (mapped, pd.Series(np.resize(X, len(mapped))), pl.Series(np.resize(X, len(mapped)))):
        solve(NORMAL).fit(x=X)
        tracemalloc.start()
        fit = solve(NORMAL).fit(x=column)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 16 << 20
        assert fit["sigma"] == pytest.approx(X.std())


@pytest.mark.parametrize(
    ("model", "law"),
    [
        (NORMAL, stats.norm),
        ("x ~ Laplace(mu, sigma)", stats.laplace),
        ("x ~ Logistic(mu, sigma)", stats.logistic),
    ],
)
def test_the_array_may_change_after_the_fit(model, law):
    x = X.copy()
    fit, untouched = solve(model).fit(x=x), solve(model).fit(x=X)
    x[:] = 0
    assert fit.loglik == pytest.approx(law.logpdf(X, *fit.values()).sum())
    assert fit.se == untouched.se
    assert fit.interval("sigma") == untouched.interval("sigma")


def test_a_changed_array_that_was_too_large_to_copy_is_noticed():
    x = np.resize(X, 1_100_000)
    fit = solve("x ~ Laplace(mu, sigma)").fit(x=x)
    expected = stats.laplace.logpdf(x, *fit.values()).sum()
    x *= 2
    assert fit.loglik == pytest.approx(expected)
    with pytest.raises(derive.DataError, match="changed"):
        fit.interval("sigma")


def test_an_edge_has_no_error_and_spares_the_others():
    fit = solve("x ~ Bernoulli(p); y ~ Poisson(r)").fit(x=[1, 1, 1], y=[2, 4])
    assert (fit["p"], fit.se["p"], fit.se["r"]) == (1, None, pytest.approx(np.sqrt(3 / 2)))
    assert fit.loglik == pytest.approx(stats.poisson.logpmf([2, 4], 3).sum())
    assert fit.sizes == {"n_x": 3, "n_y": 2}


def test_a_midpoint_says_so():
    assert "between 2 and 5" in solve("x ~ Laplace(mu, sigma)").fit(x=[1, 2, 5, 9]).notes[0]
    assert solve("x ~ Laplace(mu, sigma)").fit(x=[1, 2, 5]).notes == []
    assert "between 1.75 and 2.25" in str(solve("x ~ Uniform(t, t + 1)").fit(x=[2.25, 2.75]))


def test_what_a_fit_reports():
    fit, loglik = solve(NORMAL).fit(x=X), stats.norm.logpdf(X, X.mean(), X.std()).sum()
    assert fit["sigma^2"] == pytest.approx(X.var())
    assert fit.covariance == pytest.approx(np.diag([X.var() / 40, X.var() / 80]))
    assert (fit.aic, fit.bic) == pytest.approx((4 - 2 * loglik, 2 * np.log(40) - 2 * loglik))
    assert json.loads(fit.to_json()) == {"estimates": dict(fit), "se": dict(fit.se), "loglik": fit.loglik, "n": 40}
    assert f"{X.mean():.7g}" in str(fit) and "<table>" in fit._repr_html_()
    assert "1000000002.5" in str(solve(NORMAL).fit(x=[1e9 + 2, 1e9 + 3]))


def test_fits_from_several_threads():
    gamma, samples = derive.solve("x ~ Gamma(a, b)"), [np.resize(X + shift, 600_000) for shift in range(6)]
    with ThreadPoolExecutor(6) as pool:
        shapes = list(pool.map(lambda x: gamma.fit(x=x)["a"], samples))
    assert shapes == pytest.approx([stats.gamma.fit(X + shift, floc=0)[0] for shift in range(6)])
