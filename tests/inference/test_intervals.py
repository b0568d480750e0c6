from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import derive

solve = cache(derive.solve)
X = np.array([4.8, 5.9, 3.7, 6.4, 5.1, 4.2, 7.0])
FALL = stats.chi2.ppf(0.95, 1) / 2


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1e-2), (0, 1e-30)])
def test_a_normal_mean_has_the_exact_profile(origin, unit):
    ends = np.array(solve("x ~ Normal(mu, sigma^2)").fit(x=origin + unit * X).interval("mu", method="profile"))
    reach = X.std() * np.sqrt(np.expm1(2 * FALL / 7))
    assert (ends - origin) / unit == approx([X.mean() - reach, X.mean() + reach], rel=1e-4 if origin else 1e-8)


def test_a_function_of_the_parameters_is_profiled_over_the_rest():
    fit, life = solve("x ~ Weibull(k, s)").fit(x=X), "s*(-log(0.9))^(1/k)"

    def profile(end):
        def loss(k):
            return -stats.weibull_min.logpdf(X, k, scale=end / (-np.log(0.9)) ** (1 / k)).sum()

        return -optimize.minimize_scalar(loss, bounds=(0.5, 30)).fun

    assert [fit.loglik - profile(end) for end in fit.interval(life)] == approx([FALL, FALL])
    assert fit[life] == approx(stats.weibull_min.ppf(0.1, fit["k"], scale=fit["s"]))
    gradient = optimize.approx_fprime(list(fit.values()), lambda at: stats.weibull_min.ppf(0.1, at[0], scale=at[1]))
    assert fit.se[life] == approx(np.sqrt(gradient @ fit.covariance @ gradient), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "x", "name", "expected"),
    [
        ("x ~ Bernoulli(p)", [1, 1, 1], "p", (np.exp(-FALL / 3), 1)),
        ("x ~ Poisson(a)", [0, 0], "exp(-a)", (np.exp(-FALL / 2), 1)),
        ("x ~ Uniform(0, t)", X, "t", (7, 7 * 20 ** (1 / 7))),
        ("x ~ Uniform(t, t + 4)", X, "t", (3, 3.7)),
        ("x ~ DiscreteUniform(1, N)", [3, 19, 40, 60], "N", (60, int(60 * 20 ** (1 / 4)))),
    ],
)
def test_an_interval_stays_inside_the_range(model, x, name, expected):
    assert solve(model).fit(x=x).interval(name, method="profile") == approx(expected)


def test_an_interval_is_unbounded_where_the_likelihood_levels_off():
    x = np.array([0, 2, 5, 1, 3, 7, 2, 1])
    fit = solve("x ~ NegativeBinomial(r, p)").fit(x=x)
    assert fit.loglik - stats.poisson.logpmf(x, x.mean()).sum() < FALL
    assert fit.interval("r")[1] == np.inf


def test_each_share_has_the_interval_of_its_own_count():
    lower, upper = solve("x ~ Categorical(p)").fit(x=list("aabbbbc")).interval("p")
    for count, *ends in zip((2, 4, 1), lower, upper, strict=True):
        assert stats.binom.logpmf(count, 7, count / 7) - stats.binom.logpmf(count, 7, ends) == approx([FALL, FALL])


@pytest.mark.parametrize(
    ("model", "law", "name", "truth"),
    [
        ("x ~ Exponential(a)", stats.expon(scale=0.5), "a", 2),
        ("x ~ Uniform(0, t)", stats.uniform(0, 3), "t", 3),
        ("x ~ Normal(mu, sigma^2)", stats.norm(1, 2), "sigma", 2),
    ],
)
def test_coverage(model, law, name, truth):
    intervals = np.array([solve(model).fit(x=x).interval(name, 0.8) for x in law.rvs((150, 40), random_state=5)])
    covered = ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).sum()
    assert stats.binomtest(covered, 150, 0.8).pvalue > 0.01


def test_no_standard_error_through_an_edge():
    assert solve("x ~ Uniform(0, t)").fit(x=X).se["t/2"] is None


@pytest.mark.parametrize("level", [0, 1, 95, "0.95", float("nan")])
def test_a_level_is_a_probability(level):
    with pytest.raises(derive.DataError, match="between 0 and 1"):
        solve("x ~ Uniform(0, t)").fit(x=X).interval("t", level)


def test_degrees_of_freedom_are_unbounded_just_where_a_normal_fits():
    for x in stats.t.rvs(4, size=(8, 40), random_state=1):
        with suppress(derive.NoEstimate):
            fit = solve("x ~ StudentT(v, m, s)").fit(x=x)
            normal_fits = fit.loglik - stats.norm.logpdf(x, x.mean(), x.std()).sum() < FALL
            assert np.isinf(fit.interval("v")[1]) == normal_fits


SHIFTED_WEIBULL = "x ~ pdf(k/s*((x - t)/s)^(k - 1)*exp(-((x - t)/s)^k), x > t); k > 0; s > 0"
SHIFTED_GAMMA = "x ~ pdf((x - t)^(k - 1)*exp(-(x - t)/s)/(gamma(k)*s^k), x > t); k > 0; s > 0"


@pytest.mark.exhaustive
def test_a_bent_ridge_that_stays_in_the_region_leaves_each_of_its_parameters_unbounded():
    x = stats.weibull_min.rvs(2.5, 10, 3, size=25, random_state=3)
    fit = solve(SHIFTED_WEIBULL).fit(x=x)
    assert stats.gumbel_l.logpdf(x, *stats.gumbel_l.fit(x)).sum() > fit.loglik - FALL  # the law at the ridge's far end
    assert (fit.interval("t")[0], fit.interval("k")[1]) == (-np.inf, np.inf)


@pytest.mark.exhaustive
def test_along_such_a_ridge_a_scale_reaches_zero_and_the_mean_stays_finite():
    x = stats.gamma.rvs(4, 10, 3, size=15, random_state=2)
    fit = solve(SHIFTED_GAMMA).fit(x=x)
    assert stats.norm.logpdf(x, x.mean(), x.std()).sum() > fit.loglik - FALL
    assert (fit.interval("s")[0], fit.interval("t")[0]) == (0, -np.inf)
    lower, upper = fit.interval("t + k*s")
    assert x.min() < lower < x.mean() < upper < x.max()


def test_an_interval_is_open_on_the_side_where_the_profile_meets_a_collapse():
    x = stats.gamma.rvs(4, 10, 3, size=25, random_state=3)
    fit = solve(SHIFTED_GAMMA).fit(x=x)
    lower, upper = interval = fit.interval("k")
    assert stats.expon.logpdf(x, *stats.expon.fit(x)).sum() > fit.loglik - FALL  # at k = 1; below it there is a pole
    assert lower == 0
    assert interval.meets_collapse
    assert stats.gamma.logpdf(x, *stats.gamma.fit(x, f0=upper)).sum() == approx(fit.loglik - FALL, abs=1e-5)


def test_an_end_that_a_search_stops_just_short_of_has_the_interval_of_the_formula():
    x = stats.uniform.rvs(1.8, 2, size=40, random_state=0)
    lowest = x.max() - np.ptp(x) * 20 ** (1 / len(x))  # where the likelihood has fallen to a twentieth
    assert solve("x ~ Uniform(a, a + 1/b)").fit(x=x).interval("a", method="profile") == approx((lowest, x.min()))


@pytest.mark.exhaustive
def test_an_exponent_runs_off_beyond_overflow_and_the_scale_keeps_its_end():
    x = stats.t.ppf(np.linspace(0.02, 0.98, 20), 2)
    fit = solve("x ~ StudentT(exp(a), m, s)").fit(x=x)
    upper = fit.interval("s")[1]

    def loss(free):
        return -stats.t.logpdf(x, np.exp(min(free[0], 20)), free[1], upper).sum()

    assert stats.norm.logpdf(x, x.mean(), x.std()).sum() > fit.loglik - FALL
    assert fit.interval("a")[1] == np.inf
    assert -optimize.minimize(loss, [5, 0], method="Nelder-Mead").fun == approx(fit.loglik - FALL, abs=1e-3)


@pytest.mark.exhaustive
def test_a_decay_that_may_be_a_straight_line_has_no_bound_on_its_height():
    t = np.arange(1.0, 11)
    y = 10 * np.exp(-t / 25) + np.array([0.1, -0.2, 0.15, -0.1, 0.05, -0.15, 0.2, -0.05, -0.1, 0.1])
    fit = solve("y[i] ~ Normal(a + b*exp(-k*t[i]), s^2)").fit(t=t, y=y)
    residuals = y - np.polyval(np.polyfit(t, y, 1), t)  # the limit as k nears 0, from either side
    assert stats.norm.logpdf(residuals, 0, residuals.std()).sum() > fit.loglik - FALL
    assert fit.interval("b") == (-np.inf, np.inf)


@pytest.mark.exhaustive
def test_a_function_of_a_parameter_that_runs_off_goes_to_its_limit_among_many_parameters():
    random = np.random.default_rng(0)
    design = np.c_[np.ones(40), random.normal(size=(40, 4))]
    y = design.sum(1) + stats.t.ppf(np.linspace(0.02, 0.98, 40), 2)
    fit = solve("y[i] ~ StudentT(v, X[i] @ b, s)").fit(X=design, y=y)
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    assert stats.norm.logpdf(residuals, 0, residuals.std()).sum() > fit.loglik - FALL  # the law at v = ∞
    assert (fit.interval("log(v)")[1], fit.interval("1/v")[0]) == (np.inf, 0)
