"""Lags, change points and random effects, against least squares, brute force and dense covariance matrices."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import derive
from derive.tables.fitting import fit_bytes
from derive.tables.request import request_for
from tests.reference import solved

AR2 = "y_t = c + phi_1*y_{t-1} + phi_2*y_{t-2} + e_t; e_t ~ N(0, sigma^2)"
MARKOV = "x[t] ~ Categorical(P[x[t-1]])"
SHIFT = "y[i] ~ Normal(a*1[t[i] <= k] + b*1[t[i] > k], sigma^2)"
LOG_SHIFT = "y[i] ~ Poisson(exp(a + b*1[t[i] > k]))"
NORMAL_EFFECT = "a[j] ~ Normal(0, tau^2); latent a"
ONE_WAY = f"y[i] ~ Normal(mu + a[g[i]], sigma^2); {NORMAL_EFFECT}"

random = np.random.default_rng(19)
SERIES = np.cumsum(random.normal(size=60)) * 0.3 + random.normal(size=60)
GROUPS, X = random.integers(8, size=60), random.normal(size=60)
GROUPED = 3 + 1.5 * random.normal(size=8)[GROUPS] + (0.5 + random.normal(size=8)[GROUPS]) * X + random.normal(size=60)
TIMES = random.permutation(np.repeat(np.arange(30.0), 2))
SHIFTED = np.where(TIMES > 11, 1.3, 0) + random.normal(size=60)


def least_squares(y):
    coefficients, (rss,), *_ = np.linalg.lstsq(np.c_[np.ones(len(y) - 2), y[1:-1], y[:-2]], y[2:])
    return [*coefficients, np.sqrt(rss / (len(y) - 2))]


def exported(model):
    module = {}
    exec(solved(model).source(), module)
    return module["estimate"]


@pytest.mark.parametrize(
    "fitted",
    [
        lambda d: d.fit(SERIES),
        lambda d: d.fit(da.from_array(SERIES, chunks=7)),
        lambda d: d.fit(dd.from_pandas(pd.DataFrame({"y": SERIES}), 5)),
        lambda d: exported(AR2)(pd.Series(SERIES)),
    ],
    ids=["memory", "array", "frame", "export"],
)
def test_an_autoregression_is_least_squares_on_its_past(fitted):
    assert [*fitted(solved(AR2)).values()] == pytest.approx(least_squares(SERIES))


def test_a_stream_carries_its_last_rows_through_any_chunks_and_through_storage():
    stream = solved(AR2).accumulator()
    for chunk in np.split(SERIES, [1, 2, 2, 9, 10]):
        stream = pickle.loads(pickle.dumps(stream.update(chunk)))
    with pytest.raises(derive.DataError, match="row 62"):
        stream.update([1, np.nan])
    assert [*stream.fit().values()] == pytest.approx(least_squares(SERIES))
    with pytest.raises(derive.DataError, match="cannot be merged"):
        stream.merge(solved(AR2).accumulator())


def test_a_chain_counts_every_transition_in_the_order_of_its_categories():
    states = pd.Categorical(random.choice(["a", "b", "c"], 50), ["c", "a", "b"])
    counts = pd.crosstab(states[:-1], states[1:]).to_numpy()
    for estimates in (solved(MARKOV).fit(x=states), exported(MARKOV)(states)):
        assert estimates["P"] == pytest.approx(counts / counts.sum(1, keepdims=True))


def test_series_that_are_interleaved_or_stacked_stay_apart():
    both = np.array([SERIES, SERIES[::-1]])
    by = solved(AR2).fit(y=[*both.T.ravel(), 1.0], by=[0, 1] * 60 + [2])
    for batch in (by, solved(AR2).fit_batch(both)):
        assert pytest.approx(np.array([*map(least_squares, both)])) == np.array([*batch.values()])[:, :2].T
    assert "at least 3 rows" in str(by.errors[2])


def test_the_last_prediction_of_a_series_is_a_forecast():
    c, first, second, _ = least_squares(SERIES)
    assert solved(AR2).fit(SERIES).predict(y=[1, 2, 4]) == pytest.approx(
        c + first * np.array([2, 4]) + second * np.array([1, 2])
    )


def test_a_unit_root_gets_no_chi_squared_test():
    fit = solved(AR2).fit(SERIES)
    rss = [np.linalg.lstsq(np.c_[np.ones(58), SERIES[1:-1]], SERIES[2:])[1][0], 58 * least_squares(SERIES)[-1] ** 2]
    assert fit.test("phi_2 = 0").statistic == pytest.approx(58 * np.log(rss[0] / rss[1]))
    with pytest.raises(derive.NoEstimate, match="unit root"):
        fit.test("phi_1 + phi_2 = 1")


@pytest.mark.parametrize(
    ("formula", "verdict"),
    [
        (r"\hat\phi = \frac{\sum_{t=2}^T y_t y_{t-1}}{\sum_{t=2}^T y_{t-1}^2}", "correct"),
        (r"\hat\phi = \frac{\sum_{t=1}^{n-1} y_t y_{t+1}}{\sum_{t=1}^{n-1} y_t^2}", "correct"),
        (r"\hat\sigma^2 = \frac{1}{n-1}\sum_{t=2}^n (y_t - \hat\phi y_{t-1})^2", "correct"),
        (r"\hat\sigma^2 = \frac{1}{n}\sum_{t=2}^n (y_t - \hat\phi y_{t-1})^2", "wrong"),
        ("phi = sum(y[t]*y[t-1])/sum(y[t]^2)", "wrong"),
    ],
)
def test_a_formula_may_count_the_rows_of_a_series_either_way(formula, verdict):
    assert solved("y[t] ~ Normal(phi*y[t-1], sigma^2)").check(formula).verdict == verdict


@pytest.mark.parametrize(
    ("model", "formula", "verdict"),
    [
        (MARKOV, "P_{jk} = n_{jk}/n_j", "correct"),
        (MARKOV, "P_{jk} = n_{kj}/n_j", "wrong"),
        (SHIFT, r"\hat a = \frac{\sum y_i 1[t_i \le k]}{\sum 1[t_i \le k]}", "correct"),
        (SHIFT, r"\hat a = \bar y", "wrong"),
        (SHIFT, r"\hat b = \bar y_2", "correct"),
        (SHIFT, r"\hat a = \frac{\sum y_i 1[t_i \le k]}{n_1}", "correct"),
        (MARKOV, "n_{jk}/n_j", "correct"),
        ("z[t] ~ Poisson(m*z[t-1])", r"\frac{\sum_{t=1}^n z_t}{\sum_{t=0}^{n-1} z_t}", "correct"),
        (
            "y[i] ~ Poisson(a*1[t[i] <= k] + b*1[t[i] > k])",
            r"\ell = \sum_i 1[t_i \le k](y_i \log a - a) + \sum_i 1[t_i > k](y_i \log b - b)",
            "correct",
        ),
        (
            ONE_WAY,
            r"\frac{\partial\ell}{\partial\mu} = \sum_j \frac{n_j(\bar y_j - \mu)}{\sigma^2 + n_j\tau^2}",
            "correct",
        ),
        (ONE_WAY, r"\frac{\partial\ell}{\partial\mu} = \sum_j \frac{n_j(\bar y_j - \mu)}{\sigma^2 + \tau^2}", "wrong"),
    ],
)
def test_hand_formulas_are_judged(model, formula, verdict):
    assert solved(model).check(formula).verdict == verdict


def test_sums_that_count_the_rows_differently_are_not_taken_for_the_same():
    with pytest.raises(derive.ModelError, match="first rows"):
        solved("z[t] ~ Poisson(m*z[t-1])").check(r"\frac{\sum_{t=1}^n z_t}{\sum_{t=1}^{n-1} z_t}")


def test_a_blank_line_in_a_file_is_a_gap_unless_every_row_has_one():
    def fitted(content):
        request = request_for(solved(AR2).solution.problem.model, {})
        return fit_bytes(content.encode(), request, solved(AR2).fit, {}).fit

    rows = ["y", *map(str, SERIES)]
    assert [*fitted("\n\n".join(rows)).values()] == pytest.approx(least_squares(SERIES))
    with pytest.raises(derive.DataError, match="line 5 is blank"):
        fitted("\n".join([*rows[:4], "", *rows[4:]]))


def test_a_link_may_be_written_as_a_book_does():
    data = {"y": GROUPED > 3, "i": GROUPS}
    book = derive.solve("y_ij ~ Bernoulli(p_ij); logit(p_ij) = b + u_i; u_i ~ N(0, tau^2); latent u").fit(data)
    inline = solved(f"y[i] ~ Bernoulli(logistic(mu + a[g[i]])); {NORMAL_EFFECT}").fit(y=data["y"], g=GROUPS)
    assert book.latent["u"] == pytest.approx(inline.latent["a"])
    assert book.as_dict()["labels"] == {"u": [*range(8)]}


def profile_of_splits():
    sides = [[SHIFTED[last >= TIMES], SHIFTED[last < TIMES]] for last in range(29)]
    squares = np.array([sum(len(side) * side.var() for side in pair) for pair in sides])
    return sides, -30 * np.log(2 * np.pi * np.e * squares / 60)


def test_a_change_point_is_the_best_split_and_its_interval_holds_the_likely_ones():
    (sides, profile), fit = profile_of_splits(), solved(SHIFT).fit(y=SHIFTED, t=TIMES)
    best, near = profile.argmax(), np.flatnonzero(2 * (profile.max() - profile) <= 7.35)
    assert [fit["a"], fit["b"], fit["k"], fit.loglik] == pytest.approx(
        [*map(np.mean, sides[best]), best + 0.5, profile.max()]
    )
    assert fit.interval("k") == (near.min(), near.max() + 1)
    assert fit.se["k"] is None
    assert exported(SHIFT)(SHIFTED, TIMES) == pytest.approx(dict(fit))


def test_the_interval_of_a_level_lets_the_change_point_move():
    (sides, profile), fit = profile_of_splits(), solved(SHIFT).fit(y=SHIFTED, t=TIMES)
    for end in fit.interval("a"):
        squares = min(((before - end) ** 2).sum() + len(after) * after.var() for before, after in sides)
        assert 2 * profile.max() + 60 * np.log(2 * np.pi * np.e * squares / 60) == pytest.approx(
            stats.chi2.ppf(0.95, 1)
        )


def test_weights_and_bounds_reach_a_change_point():
    weights = random.integers(3, size=60)
    model = solved(SHIFT + "; 14.2 < k < 20")
    fit, repeated = (
        model.fit(y=SHIFTED, t=TIMES, weights=weights),
        model.fit(y=SHIFTED.repeat(weights), t=TIMES.repeat(weights)),
    )
    assert 14.2 < fit["k"] < 20
    assert dict(fit) == pytest.approx(dict(repeated))


def gaussian_loglik(mean, covariance, sigma):
    return stats.multivariate_normal.logpdf(
        GROUPED, mean, (GROUPS[:, None] == GROUPS) * covariance + sigma**2 * np.eye(60)
    )


def test_random_intercepts_maximise_the_joint_normal_density_in_either_spelling():
    found = optimize.minimize(lambda p: -gaussian_loglik(p[0] + p[1] * X, p[3] ** 2, p[2]), [3, 0.5, 1, 1])
    named = solved(f"y[i] ~ Normal(mu + b*x[i] + a[g[i]], sigma^2); {NORMAL_EFFECT}").fit(y=GROUPED, x=X, g=GROUPS)
    model = f"y[i] ~ Normal(X[i] @ w + a[g[i]], sigma^2); {NORMAL_EFFECT}"
    data = {"y": GROUPED, "X": np.c_[np.ones(60), X], "g": GROUPS}
    in_matrix = solved(model).fit(data)
    mu, b, sigma, tau = named.values()
    marks = GROUPS[:, None] == np.arange(8)
    blups = tau**2 * marks.T @ np.linalg.solve(tau**2 * (marks @ marks.T) + sigma**2 * np.eye(60), GROUPED - mu - b * X)
    for fit in (named, in_matrix, pickle.loads(pickle.dumps(in_matrix))):
        assert np.hstack([*fit.values()]) == pytest.approx(found.x, rel=1e-4)
        assert fit.loglik == pytest.approx(-found.fun)
        assert fit.latent["a"] == pytest.approx(blups, rel=1e-6)
    assert np.hstack([*in_matrix.se.values()]) == pytest.approx([*named.se.values()], rel=1e-6)
    assert exported(model)(**data)["tau"] == pytest.approx(tau)


def test_an_intercept_and_a_slope_may_be_correlated():
    fit = derive.solve(
        f"y[i] ~ Normal(m + a[g[i]] + (b + c[g[i]])*x[i], sigma^2); c[j] ~ Normal(r*a[j], omega^2); {NORMAL_EFFECT}, c"
    ).fit(y=GROUPED, x=X, g=GROUPS)

    def loglik(m, b, sigma, r, omega, tau):
        return gaussian_loglik(m + b * X, tau**2 * np.outer(1 + r * X, 1 + r * X) + omega**2 * np.outer(X, X), sigma)

    assert fit.loglik == pytest.approx(loglik(**fit))
    assert -optimize.minimize(lambda point: -loglik(*point), [*fit.values()]).fun < fit.loglik + 1e-7


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ONE_WAY, [1, 2, 4, 1.1, 2.1, 4.1] * 2),
        (f"y[i] ~ Bernoulli(logistic(mu + a[g[i]])); {NORMAL_EFFECT}", [0, 1, 1] * 4),
    ],
)
def test_a_variance_component_may_be_zero(model, y):
    fit = solved(model).fit(y=y, g=np.repeat([*"abcd"], 3))
    assert (fit["tau"], fit.se["tau"]) == (0, None)
    assert fit["mu"] == pytest.approx(np.mean(y) if model == ONE_WAY else np.log(2))


def test_a_rate_for_each_group_is_shrunk_by_its_exposure():
    exposure = random.uniform(1, 3, 60)
    counts = random.poisson(random.gamma(0.7, 2, 8)[GROUPS] * exposure)
    model = "y[i] ~ Poisson(theta[g[i]]*h[i]); theta[j] ~ Gamma(alpha, beta); latent theta"
    fit = derive.solve(model).fit(y=counts, h=exposure, g=GROUPS)

    def joint(rate, own):
        return stats.poisson.pmf(counts[own], rate * exposure[own]).prod() * stats.gamma.pdf(
            rate, fit["alpha"], scale=1 / fit["beta"]
        )

    areas = [integrate.quad(joint, 0, 30, (label == GROUPS,), epsabs=0)[0] for label in range(8)]
    assert fit.loglik == pytest.approx(np.log(areas).sum())
    assert fit.latent["theta"] == pytest.approx(
        (np.bincount(GROUPS, counts) + fit["alpha"]) / (np.bincount(GROUPS, exposure) + fit["beta"])
    )


def test_an_effect_may_have_heavy_tails():
    fit = derive.solve("y[i] ~ Normal(mu + a[g[i]], sigma^2); a[j] ~ StudentT(4, 0, tau); latent a").fit(
        y=GROUPED, g=GROUPS
    )
    grid = np.linspace(-12, 12, 481)

    def loglik(mu, sigma, tau):
        groups = stats.norm.logpdf(GROUPED, mu + grid[:, None], sigma) @ (GROUPS[:, None] == np.arange(8))
        return special.logsumexp(groups.T + stats.t.logpdf(grid, 4, 0, tau), 1, b=grid[1] - grid[0]).sum()

    found = optimize.minimize(lambda point: -loglik(*point), [3, 1, 1])
    assert [*fit.values(), fit.loglik] == pytest.approx([*found.x, -found.fun], rel=1e-4)


def test_a_variance_that_is_integrated_out_has_a_mean_only_if_its_tail_allows():
    page = solved("y[i] ~ Normal(mu, var=v[g[i]]); v[j] ~ InverseGamma(alpha, beta); latent v").render()
    assert "∞" in page.partition("E[v | y]")[2].partition("The known")[0]


def test_bounds_on_coefficients_hold_when_each_row_s_effect_is_integrated_out():
    model = "y[i] ~ Normal(u[i], 1); u[i] ~ Normal(X[i] @ w, tau^2); latent u; w >= 0"
    fit = derive.solve(model).fit(y=GROUPED, X=np.c_[np.ones(60), -GROUPED])
    assert [*fit["w"], fit["tau"]] == pytest.approx([GROUPED.mean(), 0, np.sqrt(GROUPED.var() - 1)], abs=1e-7)


def test_a_prediction_is_at_its_group_s_shrinkage_estimate():
    counts = random.poisson(np.exp(1 + random.normal(size=8)[GROUPS]))
    fit = solved(f"y[i] ~ Poisson(exp(mu + a[g[i]])); {NORMAL_EFFECT}").fit(y=counts, g=GROUPS)
    grid = np.linspace(-8, 8, 2001)
    rates = np.exp(fit["mu"] + grid)
    shares = special.softmax(
        stats.poisson.logpmf(counts[GROUPS == 2, None], rates).sum(0) + stats.norm.logpdf(grid, 0, fit["tau"])
    )
    assert fit.latent["a"][2] == pytest.approx(shares @ grid)
    assert fit.predict(g=[2]) == pytest.approx(np.exp(fit["mu"] + shares @ grid))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("y_t = mu + e_t + b*e_{t-1}; e_t ~ N(0, s^2)", "only a column of the data has a past"),
        ("y_t = a + b t + phi y_{t-1} + e_t; e_t ~ N(0, s^2)", "'t' is the index"),
        ("y[t] ~ Normal(b*y[t+1], 1)", "only on earlier rows"),
        ("y[i] ~ Poisson(a*1[t[i] <= k] + b*1[t[i] > m])", "one change point"),
        ("y[i] ~ Normal(k*1[t[i] <= k], 1)", "only in its indicators"),
        (f"y[i] ~ Normal(a[g[i]] + c[h[i]], 1); c[k] ~ Normal(0, s^2); {NORMAL_EFFECT}, c", "crossed"),
        (f"y[i] ~ Poisson(mu + a[g[i]]); {NORMAL_EFFECT}", "whatever value an effect takes"),
        (f"y[t] ~ Normal(b*y[t-1] + a[g[t]], 1); {NORMAL_EFFECT}", "in the table or in the group"),
    ],
)
def test_what_is_out_of_reach_is_refused_with_the_reason(model, reason):
    with pytest.raises(derive.ModelError, match=reason):
        derive.solve(model)


def test_a_lower_split_with_no_estimate_may_lie_beside_the_best():
    fit = derive.solve(LOG_SHIFT).fit(y=[4, 5, 3, 6, 4, 1, 0, 0, 0], t=[0, 0, 0, 1, 1, 2, 2, 3, 3])
    assert (fit["k"], fit["a"], fit["b"]) == pytest.approx((1.5, np.log(22 / 5), np.log(1 / 4) - np.log(22 / 5)))


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        (AR2, {"y": SERIES, "weights": np.ones(60)}, "rows have an order"),
        (SHIFT, {"y": [1, 2, 3], "t": [5, 5, 5]}, "rows on both sides"),
        (SHIFT, {"y": [10, 10, 10, 10, 12, 12, 12], "t": range(7)}, "k = 3.5, has no estimate"),
        (LOG_SHIFT, {"y": [4, 5, 3, 6, 4, 5, 4, 0, 0, 0, 0, 0, 0], "t": range(13)}, "k = 6.5, has no estimate"),
        (
            LOG_SHIFT,
            {"y": [0, 0, 0, 9, 2, 2, 1, 2, 2, 2, 1, 2, 5, 5, 4, 5], "t": range(16)},
            "k = 2.5, has no estimate",
        ),
        (ONE_WAY, {"y": SERIES[:8], "g": range(8)}, "not identified"),
        (ONE_WAY, {"y": SERIES[GROUPS], "g": GROUPS}, "without bound"),
    ],
)
def test_data_with_no_estimate_are_refused(model, data, reason):
    with pytest.raises(derive.DeriveError, match=reason):
        solved(model).fit(**data)
