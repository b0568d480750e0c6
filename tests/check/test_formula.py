import json
from functools import cache

import pytest

import derive

solve = cache(derive.solve)

COIN = "x ~ Bernoulli(p)"
BETA_COIN = "x ~ Bernoulli(p); p ~ Beta(alpha, beta)"
NORMAL = "x ~ Normal(mu, sigma^2)"
GAMMA = "x ~ Gamma(alpha, beta)"
UNIFORM = "x ~ Uniform(0, theta)"
RIDGE = "y[i] ~ Normal(X[i] @ w, sigma^2); w[j] ~ Normal(0, tau^2)"
GROUPS = "y[i] ~ Normal(mu[g[i]], sigma^2)"

CORRECT = [
    (COIN, None, "sum(x^2)/n"),
    (COIN, "p/(1-p)", "sum(x)/(n - sum(x))"),
    (COIN, "likelihood", "binomial(1000, 400) p^400 (1-p)^600"),
    (COIN, "second-derivative", "-sum(x)/p^2 - (n - sum(x))/(1-p)^2"),
    (BETA_COIN, None, "max(0, min(1, (sum(x) + alpha - 1)/(n + alpha + beta - 2)))"),
    (BETA_COIN, "posterior", "Beta(alpha + sum(x), beta + n - sum(x))"),
    (BETA_COIN, "evidence", "B(alpha + sum(x), beta + n - sum(x))/B(alpha, beta)"),
    (BETA_COIN, "predictive", "(alpha + sum(x))/(alpha + beta + n)"),
    (NORMAL, None, r"\hat\sigma^2 = \frac1n\sum (x_i - \hat\mu)^2"),
    (NORMAL, "likelihood", "(2 pi sigma^2)^(-n/2) exp(-sum((x - mu)^2)/(2 sigma^2))"),
    (NORMAL, "score(sigma^2)", "-n/(2 sigma^2) + sum((x - mu)^2)/(2 sigma^4)"),
    (NORMAL, "bias(sigma^2)", "-sigma^2/n"),
    (NORMAL, "sigma^2", r"s^2 = \frac1n\sum_{i=1}^n (x^{(i)} - \bar x)^2"),
    (GAMMA, "beta", "alpha/xbar"),
    ("x ~ Gamma(2, t)", "likelihood", "t^(2n)·∏xᵢ·e^(−tΣxᵢ)"),
    (GAMMA, None, "log(alpha) - digamma(alpha) = log(xbar) - mean(log(x))"),
    (UNIFORM, "likelihood", r"\theta^{-n} I(\max_i x_i \le \theta)"),
    (RIDGE, None, "X^T (X X^T + sigma^2/tau^2 I)^{-1} y"),
    (BETA_COIN, "posterior", r"\prod_i p^{x_i} (1-p)^{1-x_i} \cdot p^{\alpha-1} (1-p)^{\beta-1}"),
    ("x ~ Normal(mu, 1); mu >= 0", None, r"\bar x \, \mathbb{1}\{\bar x > 0\}"),
    ("x ~ Normal(mu, 1); mu >= 0", None, r"\mu* = (\bar x)_+"),
    ("x ~ Uniform(0, t); t ~ Pareto(m, a)", None, r"\max\{m, x_1, \ldots, x_n\}"),
    ("x ~ pmf({0: p^2, 1: 2*p*(1-p), 2: (1-p)^2})", None, "(2 n_0 + n_1)/(2 n)"),
    ("y[i] ~ Bernoulli(logistic(X[i] @ w))", "hessian", "-∑ σ(w^T x_i) (1 - σ(w^T x_i)) x_i x_i^T"),
    (GROUPS, "mu", r"\frac{1}{n_k}\sum_{i: g_i = k} y_i"),
]
WRONG = [
    (COIN, None, "1 - xbar", "complement"),
    (COIN, "likelihood", "p^x (1-p)^(1-x)", "index-lost"),
    (COIN, "loglik", "sum(x) log10(p) + (n - sum(x)) log10(1-p)", "log10"),
    ("x ~ Binomial(1000, p)", "likelihood", "C(100, 4) p^400 (1-p)^600", "wrong-constant"),
    (NORMAL, "loglik", "-n log(2 pi) - n log(sigma) - sum((x - mu)^2)/(2 sigma^2)", "wrong-constant"),
    (NORMAL, "likelihood", "exp(-sum((x - mu)^2)/(2 sigma^2))/(sigma sqrt(2 pi))", "not-raised-to-n"),
    (GAMMA, "alpha", "xbar^2/mean((x - xbar)^2)", "moments-estimator"),
    (UNIFORM, "likelihood", r"\theta^{-n} I(\min_i x_i \le \theta)", "indicator"),
    ("x ~ Normal(theta, var=theta); theta > 0", None, "(-1 - sqrt(1 + 4 mean(x^2)))/2", "other-root"),
    ("x ~ Poisson(lambda); lambda <= 500", None, "xbar", "range-ignored"),
    ("x ~ Normal(mu, 1); 0 <= mu <= 10", None, "max(xbar, 0)", "range-ignored"),
    ("x ~ Poisson(t^2); t > 0", None, "-sqrt(xbar)", "other-root"),
    ("t[i] ~ Censored(Exponential(lambda), event=d[i])", None, "n/sum(t)", "censoring-ignored"),
    (RIDGE, None, "(X^T X)^{-1} X^T y", "mle-not-map"),
    (GROUPS, "sigma^2", r"\frac{1}{n-K}\sum_j\sum_{i: g_i=j}(y_i - \bar y_j)^2", "unbiased-variance"),
]


@pytest.mark.parametrize(("model", "of", "formula"), CORRECT)
def test_correct(model, of, formula):
    assert solve(model).check(formula, of=of).verdict == "correct"


@pytest.mark.parametrize(("model", "of", "formula", "mistake"), WRONG)
def test_wrong(model, of, formula, mistake):
    verdict = solve(model).check(formula, of=of)
    assert (verdict.verdict, verdict.mistakes[0]) == ("wrong", mistake)
    assert verdict.diagnosis in str(verdict)
    assert "진단" in verdict.render("markdown", lang="ko")
    assert json.loads(json.dumps(verdict.as_dict()))["mistakes"][0] == mistake


def test_a_counterexample_is_smallest_and_valid():
    found = solve(BETA_COIN).check("(sum(x) + alpha)/(n + alpha + beta)").as_dict()["counterexample"]
    (x,), alpha, beta = found["values"].values()
    assert x + alpha > 1 and 1 - x + beta > 1
    assert found["given"] == pytest.approx((x + alpha) / (1 + alpha + beta))
    assert found["right"] == pytest.approx((x + alpha - 1) / (alpha + beta - 1))


def test_a_difference_far_from_small_numbers_is_found():
    found = solve("x ~ Normal(mu, 1)").check("max(xbar, -1000)").as_dict()["counterexample"]
    assert found["given"] == -1000 > found["right"]


def test_another_maximiser_is_not_called_wrong():
    assert solve("x ~ Uniform(theta, theta + 1)").check("min(x)").verdict != "wrong"


def test_cases_that_differ_only_at_a_tie_are_not_proved():
    assert solve("x ~ Normal(mu, 1)").check("xbar + I(xbar >= 1/7) - I(xbar > 1/7)").verdict != "correct"


def test_agreement_is_not_a_proof():
    assert solve(COIN).check("xbar (1 + 10^(-40))").verdict == "unproved"


def test_the_verdict_states_the_reading_and_the_conditions():
    text = str(solve(BETA_COIN).check("(sum(x) + alpha - 1)/(n + alpha + beta - 2)"))
    assert "Read as the estimate of p" in text
    assert "∑xᵢ + α > 1" in text


@pytest.mark.parametrize(
    ("model", "of", "formula", "cause"),
    [
        (NORMAL, None, "xbar", "say which parameter"),
        (NORMAL, "mu", r"\hat\sigma = xbar", "left side"),
        (COIN, None, "p", "equal whatever"),
        (COIN, None, "(xbar, n)", "a list"),
        (COIN, None, "xbar < 1", "compares two values"),
        (COIN, "posterior-mean", "xbar", "no prior"),
    ],
)
def test_refusals(model, of, formula, cause):
    with pytest.raises(derive.ModelError, match=cause):
        solve(model).check(formula, of=of)
