"""Tests and exact intervals on a fit, against SciPy's classical ones."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx
from scipy import stats

import derive
from derive.cli.commands import commands
from tests.reference import solved

RANDOM = np.random.default_rng(17)
X, Y, Z = RANDOM.normal(2, 1, 12), RANDOM.normal(3, 2, 9), RANDOM.normal(2, 1, 7)
COUNTS = RANDOM.poisson(3, 15)


def assert_exact(test, p_value):
    assert (test.exact, test.p_value) == (True, approx(p_value))


def test_two_samples_give_the_pooled_t_test():
    fit, classical = solved("x ~ Normal(a, s^2); y ~ Normal(b, s^2)").fit(x=X, y=Y), stats.ttest_ind(X, Y)
    assert_exact(fit.test("a = b"), classical.pvalue)
    assert_exact(fit.test("a - b >= 0"), stats.ttest_ind(X, Y, alternative="less").pvalue)
    assert fit.interval("a - b") == approx(tuple(classical.confidence_interval()))


def test_two_variances_give_the_f_test():
    fit = solved("x ~ Normal(a, s^2); y ~ Normal(b, t^2)").fit(x=X, y=Y)
    ratio, law = X.var(ddof=1) / Y.var(ddof=1), stats.f(11, 8)
    assert_exact(fit.test("s >= t"), law.cdf(ratio))
    assert fit.interval("s^2/t^2", 0.9) == approx(tuple(ratio / law.ppf([0.95, 0.05])))
    assert not fit.test("a = b").exact
    assert fit.interval("a - b").method == "profile"


def test_groups_give_the_analysis_of_variance():
    fit = solved("y[i] ~ Normal(mu[g[i]], s^2)").fit(y=[*X, *Y, *Z], g=[*"a" * 12, *"b" * 9, *"c" * 7])
    for null in ("mu[a] = mu[b] = mu[c]", "mu[j] = mu[k]"):
        assert_exact(fit.test(null), stats.f_oneway(X, Y, Z).pvalue)


def test_a_slope_gives_the_t_test():
    fit, line = solved("y[i] ~ Normal(a + b*x[i], s^2)").fit(x=X[:9], y=Y), stats.linregress(X[:9], Y)
    assert_exact(fit.test("b = 0"), line.pvalue)
    assert fit.interval("b") == approx(stats.t.interval(0.95, 7, line.slope, line.stderr))


def test_a_mean_vector_gives_hotellings_test():
    rows = np.column_stack([X[:9], Y])
    gap = rows.mean(0) - [2, 2]
    square = 9 * gap @ np.linalg.solve(np.cov(rows.T), gap)
    assert_exact(solved("x ~ MVN(mu, Sigma)").fit(x=rows).test("mu = [2, 2]"), stats.f.sf(square * 7 / 16, 2, 7))


def test_counts_give_the_g_test():
    test = solved("x ~ Categorical(p)").fit(x=[*"aaaaabbbbbbbbccc"]).test("p = [0.2, 0.3, 0.5]")
    classical = stats.power_divergence([5, 8, 3], [3.2, 4.8, 8], lambda_=0)
    assert (test.exact, test.statistic, test.p_value) == (False, approx(classical[0]), approx(classical[1]))


def test_a_monotone_function_keeps_the_exact_interval():
    fit, ends = solved("x ~ Normal(mu, s^2)").fit(x=X), stats.ttest_1samp(X, 0).confidence_interval()
    assert fit.interval("exp(-mu)") == approx(tuple(np.exp(-np.array(ends))[::-1]))
    assert [fit.interval(name).method for name in ("mu", "1/s", "mu^2", "mu/s")] == ["exact"] * 2 + ["profile"] * 2
    assert fit.interval("mu", method="profile")[0] > ends[0]


def test_a_null_on_the_boundary_halves_the_tail():
    test = solved("x ~ Normal(mu, 1); mu >= 0").fit(x=X - 1.2).test("mu = 0")
    assert test.p_value == approx(stats.norm.sf(np.mean(X - 1.2) * 12**0.5))


NEAR, FAR = np.array([-0.1, 0, 0.1, 0.05, -0.05]), 8 + X


@pytest.mark.parametrize(
    ("model", "data", "null"),
    [
        ("x ~ Normal(a, s^2); y ~ Normal(b, t^2)", {"x": NEAR, "y": FAR}, "a = b"),
        ("y[i] ~ Normal(mu[g[i]], s[g[i]]^2)", {"y": [*NEAR, *FAR], "g": [*"a" * 5, *"b" * 12]}, "mu[a] = mu[b]"),
    ],
)
def test_a_common_mean_is_sought_near_each_sample(model, data, null):
    means = np.linspace(-1, 12, 100_001)
    statistics = sum(len(each) * np.log1p((each.mean() - means) ** 2 / each.var()) for each in (NEAR, FAR))
    assert solved(model).fit(data).test(null).statistic == approx(statistics.min())


def test_the_peak_under_the_null_may_be_far_from_the_estimate():
    t = np.linspace(0, 10, 40)
    y = np.sin(2 * t) + np.random.default_rng(1).normal(0, 0.3, 40)
    fit = solved("y[i] ~ Normal(a*sin(w*t[i]), s^2); 0.1 <= w <= 5").fit(y=y, t=t)
    squares = ((y + np.sin(np.linspace(0.1, 5, 50_001)[:, None] * t) / 2) ** 2).mean(1)
    assert fit.test("a = -0.5").statistic == approx(40 * np.log(squares.min() / fit["s^2"]))


def test_a_lower_peak_inside_a_one_sided_null_counts():
    x = np.array([-5.1, -5, -4.9, 5.9, 6, 6.1, 6.2])
    fit, inside = solved("x ~ Cauchy(m, 1)").fit(x=x), np.linspace(-6, 0, 60_001)[:, None]
    assert fit.test("m <= 0").statistic == approx(2 * (fit.loglik - stats.cauchy.logpdf(x, inside).sum(1).max()))


def test_a_null_with_two_branches_is_sought_on_both():
    fit = solved("y[i] ~ Normal(mu[g[i]], 1)").fit(y=[-3, 1.5, 1.5, 1.5], g=[*"abbb"])
    first = np.linspace(-5, 5, 200_000)
    least = ((first + 3) ** 2 + 3 * (1 / first - 1.5) ** 2).min()
    assert fit.test("mu[a]*mu[b] = 1").statistic == approx(least)


def test_a_prior_is_set_aside():
    fit = solved("x ~ Normal(mu, s^2); mu ~ Normal(m, 1); m ~ Normal(0, c^2); s ~ HalfCauchy(1)").fit(x=X, c=2)
    assert_exact(fit.test("mu = 2"), stats.ttest_1samp(X, 2).pvalue)


def test_an_estimate_inside_a_one_sided_null_is_no_evidence():
    test = solved("x ~ Poisson(a)").fit(x=COUNTS).test("a >= 1")
    assert (test.statistic, test.p_value) == (0, 1)


def test_data_that_the_null_rules_out_reject_it():
    assert solved("x ~ Uniform(0, t)").fit(x=[1, 4, 2]).test("t = 3").p_value == 0


@pytest.mark.parametrize(
    ("model", "null", "cause"),
    [
        ("x ~ Uniform(a, b)", "a = 0", "support"),
        ("x ~ DiscreteUniform(0, N)", "N = 12", "whole number"),
        ("x ~ Mixture([w, 1 - w], [Poisson(a), Poisson(5)])", "w = 0", "unidentified|boundary"),
    ],
)
def test_no_p_value_where_wilks_fails(model, null, cause):
    with pytest.raises(derive.NoEstimate, match=cause):
        solved(model).fit(x=COUNTS).test(null)


@pytest.mark.parametrize(
    ("null", "cause"),
    [
        ("mu != 2", "not the alternative"),
        ("mu", "expected a null"),
        ("1 = 1", "nothing of a parameter"),
        ("s = -1", "range of a parameter"),
        ("mu = 1; mu = 2", "contradicts"),
        ("mu <= 1; s = 1", "one inequality"),
    ],
)
def test_a_bad_null_is_refused(null, cause):
    with pytest.raises(derive.ModelError, match=cause):
        solved("x ~ Normal(mu, s^2)").fit(x=X).test(null)


def test_the_command_prints_the_test(tmp_path):
    (file := tmp_path / "x.csv").write_text("x\n" + "\n".join(map(str, X)))
    arguments = ["fit", "x ~ Normal(mu, s^2)", str(file), "--test", "mu = 2"]
    p_value = stats.ttest_1samp(X, 2).pvalue
    assert f"p = {p_value:.4g} (exact" in CliRunner().invoke(commands, arguments).output
    (test,) = json.loads(CliRunner().invoke(commands, [*arguments, "--json"]).output)["tests"]
    assert test["p_value"] == approx(p_value)
