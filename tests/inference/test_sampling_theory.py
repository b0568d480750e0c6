"""Information against the integrated variance of SciPy's score; bias against enumeration and simulation."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import derive
from derive.algebra.evaluate import evaluate
from derive.inference import SECTIONS
from derive.phrases import say


def number(expression, point):
    return np.array(
        evaluate(expression, point).tolist() if expression.is_Matrix else evaluate(expression, point), float
    )


@pytest.mark.parametrize(
    ("model", "twin", "values"),
    [
        ("x ~ Poisson(a)", stats.poisson, [2.5]),
        ("x ~ Geometric(a)", stats.geom, [0.3]),
        ("x ~ Binomial(7, a)", lambda p: stats.binom(7, p), [0.3]),
        ("x ~ NegativeBinomial(a, b)", stats.nbinom, [2.5, 0.4]),
        ("x ~ Normal(a, var=b)", lambda m, v: stats.norm(m, v**0.5), [0.5, 2.0]),
        ("x ~ Normal(a, a^2); a > 0", lambda t: stats.norm(t, t), [1.5]),
        ("x ~ Laplace(a, b)", stats.laplace, [0.5, 2.0]),
        ("x ~ Cauchy(a, 2)", lambda m: stats.cauchy(m, 2), [0.5]),
        ("x ~ Gumbel(a, b)", stats.gumbel_r, [0.5, 2.0]),
        ("x ~ Gamma(a, b)", lambda a, b: stats.gamma(a, scale=1 / b), [2.5, 0.4]),
        ("x ~ Weibull(a, b)", lambda k, s: stats.weibull_min(k, scale=s), [2.5, 0.4]),
        ("x ~ InverseGaussian(a, b)", lambda m, k: stats.invgauss(m / k, scale=k), [1.5, 2.0]),
        ("x ~ Beta(a, b)", stats.beta, [2.5, 3.0]),
        ("x ~ density(a*x^(a-1), 0 < x < 1); a > 0", stats.powerlaw, [2.5]),
    ],
)
def test_information_is_the_variance_of_the_score(model, twin, values):
    law, steps = twin(*values), 1e-6 * np.eye(len(values))
    discrete = hasattr(law.dist, "pmf")
    if discrete:
        x = np.arange(law.support()[0], min(law.support()[1], 150) + 1)
        weights = law.pmf(x)
    else:  # in the logit of the quantile, with the median on a boundary between cells
        z = np.arange(-24, 24, 0.02) + 0.01
        x, weights = law.ppf(stats.logistic.cdf(z)), stats.logistic.pdf(z) * 0.02
    logs = [
        [getattr(twin(*values + s * step), "logpmf" if discrete else "logpdf")(x) for s in (1, -1)] for step in steps
    ]
    scores = np.array([(high - low) / 2e-6 for high, low in logs])
    expected, information = 9 * (scores * weights) @ scores.T, derive.solve(model).inference.information
    point = {"n": 9, **dict(zip("ab", values, strict=False))}
    assert number(information.total, point) == approx(expected, rel=1e-3, abs=1e-5)
    if information.bound is not None:
        assert number(information.bound, point) == approx(np.linalg.inv(expected), rel=1e-3, abs=1e-5)


def test_information_of_listed_counts():
    information = derive.solve("x ~ Multinomial(m, [p^2, 2*p*(1-p), (1-p)^2])").inference.information
    assert number(information.total[0], {"n": 3, "m": 5, "p": 0.3}) == approx(3 * 2 * 5 / (0.3 * 0.7))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("x ~ Uniform(0, theta)", "support"),
        ("x ~ Hypergeometric(N, 30, 20)", "integer"),
        ("t[i] ~ Censored(Exponential(a), event=d[i])", "censoring"),
    ],
)
def test_no_information_where_the_theory_fails(model, reason):
    information = derive.solve(model).inference.information
    assert (information.total, information.irregular) == (None, reason)


def test_jeffreys_is_refused_without_information():
    with pytest.raises(derive.ModelError, match="support of the data depends"):
        derive.solve("x ~ Uniform(0, theta); theta ~ Jeffreys()")


@pytest.mark.parametrize(("subject", "divisor"), [("sigma", 4), ("sigma^2", 5)])
def test_jeffreys_is_on_the_scale_that_was_written(subject, divisor):
    fit = derive.solve(f"x ~ Normal(0, sigma^2); {subject} ~ Jeffreys()").fit(x=[1, -2, 3])
    assert fit["sigma"] ** 2 == approx(14 / divisor)


@pytest.mark.parametrize(
    ("model", "law", "estimate"),
    [
        ("x ~ Exponential(a)", stats.expon(scale=1 / 1.5), lambda x: 1 / x.mean(1)),
        ("x ~ Normal(m, var=a)", stats.norm(0.4, 1.5**0.5), lambda x: x.var(1)),
        ("x ~ Uniform(0, a)", stats.uniform(0, 1.5), lambda x: x.max(1)),
        ("x ~ Pareto(2, a)", stats.pareto(1.5, scale=2), lambda x: 1 / np.log(x / 2).mean(1)),
        ("x ~ density(exp(a - x), x >= a)", stats.expon(1.5), lambda x: x.min(1)),
    ],
)
def test_bias_and_variance_match_simulation(model, law, estimate):
    draws, found = estimate(law.rvs((200_000, 9), random_state=1)), derive.solve(model).inference.bias
    point = {"n": 9, "a": 1.5, "m": 0.4}
    assert number(found.bias["a"], point) == approx(draws.mean() - 1.5, abs=4 * stats.sem(draws))
    assert number(found.variance["a"], point) == approx(draws.var(), rel=0.04)


def test_bias_of_a_posterior_mode_matches_enumeration():
    found = derive.solve("x ~ Bernoulli(p); p ~ Beta(3, 2)").inference.bias
    modes, chances = (np.arange(7) + 2) / 9, stats.binom.pmf(range(7), 6, 0.3)
    assert number(found.mean["p"], {"n": 6, "p": 0.3}) == approx(chances @ modes)
    assert number(found.variance["p"], {"n": 6, "p": 0.3}) == approx(chances @ (modes - chances @ modes) ** 2)


@pytest.mark.parametrize("model", ["x ~ Geometric(p)", "x ~ Mixture([w, 1-w], [Constant(0), Poisson(a)])"])
def test_no_bias_is_claimed_without_a_rule(model):
    assert not derive.solve(model).inference.bias.mean


@pytest.mark.parametrize(
    ("model", "values", "conjugate"),
    [
        ("x ~ Poisson(a)", [6], "Gamma"),
        ("x ~ Uniform(0, a)", [3], "Pareto"),
        ("x ~ Uniform(a, b)", [1, 3], None),
        ("x ~ Normal(m, s^2)", [6, 14], "Normal–InverseGamma"),
        ("x ~ Cauchy(m, 1)", [], None),
    ],
)
def test_sufficient_statistics_and_conjugate_family(model, values, conjugate):
    found = derive.solve(model).inference.sufficiency
    assert sorted(number(each, {"x": [1, 2, 3], "n": 3}) for each in found.statistics) == values
    assert found.conjugate == conjugate


@pytest.mark.parametrize(
    "model",
    [
        "x ~ Normal(mu, sigma^2); mu ~ Normal(m, tau^2)",
        "x ~ Uniform(0, theta); theta ~ Pareto(m, a)",
        "x ~ Gamma(a, b); a ~ Flat(); b ~ Gamma(1, 1)",
    ],
)
@pytest.mark.exhaustive
def test_every_section_is_written_in_both_languages(model):
    derivation = derive.solve(model)
    for lang in ("en", "ko"):
        page = derivation.render("markdown", lang, sections=SECTIONS)
        assert all(say(f"section.{name}", lang) in page for name in ("distribution", *SECTIONS[1:]))
