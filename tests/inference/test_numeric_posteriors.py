from functools import cache

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import derive

solve = cache(derive.solve)
X = np.array([4.8, 5.9, 3.7, 6.4, 5.1, 4.2, 7.0])


@pytest.mark.parametrize(
    ("model", "x", "density", "ends"),
    [
        (
            "x ~ Cauchy(t, 1); t ~ Normal(3, 2^2)",
            X,
            lambda t: stats.cauchy.pdf(X, t).prod() * stats.norm.pdf(t, 3, 2),
            (-9, 15),
        ),
        (
            "x ~ Laplace(t, 1); t ~ Normal(0, 3^2)",
            X,
            lambda t: np.exp(-abs(X - t).sum()) / 128 * stats.norm.pdf(t, 0, 3),
            (-3, 13),
        ),
        ("x ~ Poisson(t); t ~ Pareto(1, 2)", [2, 2, 3, 1, 1], lambda t: t**6 * np.exp(-5 * t) / 12, (1, 40)),
        ("x ~ Uniform(0, t); t ~ Gamma(2, 1)", X, lambda t: t**-6 * np.exp(-t), (7, 60)),
        ("x ~ Bernoulli(t); t ~ Beta(2, 2); t <= 1/2", [1, 1, 0], lambda t: 12 * t**3 * (1 - t) ** 2, (0, 0.5)),
        (
            "x ~ Bernoulli(t); t ~ density(1/sqrt(1 + t^4), 0 < t < 1)",
            [1, 1],
            lambda t: t**2 / np.sqrt(1 + t**4) / (special.ellipk(0.5) / 2),
            (0, 1),
        ),
    ],
)
def test_one_parameter_by_quadrature(model, x, density, ends):
    def area(power, end=ends[1]):
        corners = [value for value in X if ends[0] < value < end]
        return integrate.quad(lambda t: t**power * density(t), ends[0], end, epsabs=0, points=corners)[0]

    fit, whole = solve(model).fit(x=x), area(0)
    assert fit.posterior.method == "quadrature"
    assert fit.log_evidence == approx(np.log(whole), rel=1e-7)
    assert fit.posterior.mean == approx(area(1) / whole, rel=1e-6)
    assert [area(0, end) / whole for end in fit.posterior.interval(0.95)] == approx([0.025, 0.975], abs=1e-6)


@pytest.mark.parametrize("n", [2, 7])
def test_two_parameters_by_quadrature_give_the_t_interval(n):
    fit = solve("x ~ Normal(mu, sigma^2); mu ~ Flat(); sigma ~ density(1/sigma, sigma > 0)").fit(x=X[:n])
    assert fit.posterior["mu"].interval(0.95) == approx(stats.t.interval(0.95, n - 1, X[:n].mean(), stats.sem(X[:n])))
    spreads = np.sqrt(n * X[:n].var() / np.array(stats.chi2.interval(0.95, n - 1)))
    assert fit.posterior["sigma"].interval(0.95) == approx(spreads[::-1])
    assert fit.posterior.variance["mu"] == approx(stats.sem(X) ** 2 * 6 / 4 if n == 7 else np.inf)
    assert fit.log_evidence is None


def test_a_prior_on_the_variance_describes_the_variance():
    fit = solve("x ~ Normal(5, sigma^2); sigma^2 ~ Exponential(1)").fit(x=X)
    law = stats.geninvgauss(1 - 7 / 2, np.sqrt(2 * (scatter := ((X - 5) ** 2).sum())), scale=np.sqrt(scatter / 2))
    assert (fit.posterior.mean, *fit.posterior.interval(0.9)) == approx((law.mean(), *law.interval(0.9)))


def test_a_distant_second_mode_is_found():
    cluster = np.array([-1, 0, 0.2, 0.5, 1])
    fit = solve("x ~ Cauchy(t, 1); t ~ Normal(500, 2000^2)").fit(x=np.r_[cluster, 1000 - cluster])
    assert fit.posterior.mean == approx(500)


def test_a_whole_number_is_summed():
    fit = solve("x ~ Binomial(N, 0.3); N ~ Poisson(10)").fit(x=[4])
    assert (fit.posterior.mean, fit.log_evidence) == approx((4 + 7, stats.poisson.logpmf(4, 3)))
    assert fit.posterior.interval(0.95) == stats.poisson.interval(0.95, 7, loc=4)


def test_a_huge_sample_keeps_its_quantiles():
    fit = solve("x ~ Poisson(a); a ~ Gamma(1, 2)").fit(x=[3, 4], weights=[6e8, 4e8])
    assert fit.posterior.interval(0.95) == approx(stats.gamma.interval(0.95, 34e8 + 1, scale=1 / (1e9 + 2)), rel=1e-12)


def test_three_parameters_by_laplace_agree_with_importance_sampling():
    x = stats.t.rvs(4, size=300, random_state=2)
    fit = solve("x ~ StudentT(v, m, s); v ~ Gamma(8, 2); m ~ Normal(0, 1); s ~ Exponential(1)").fit(x=x)
    proposal = stats.multivariate_t(list(fit.values()), fit.covariance, df=30, seed=3)
    v, m, s = draws = proposal.rvs(1500).T
    priors = stats.gamma.logpdf(v, 8, scale=0.5) + stats.norm.logpdf(m) - s
    ratios = stats.t.logpdf(x[:, None], v, m, s).sum(0) + priors - proposal.logpdf(draws.T)
    assert fit.posterior.method == "Laplace approximation"
    assert fit.log_evidence == approx(special.logsumexp(ratios[v > 0]) - np.log(1500), abs=0.1)


@pytest.mark.parametrize(
    ("model", "x"),
    [
        ("x ~ Uniform(0, t); t ~ Flat()", [3]),
        ("x ~ Bernoulli(p); p ~ density(1/(p*(1-p)), 0 < p < 1)", [1, 1, 1]),
        ("x ~ Normal(m, sd=s); m ~ Flat(); s ~ Flat()", [1, 2]),
        ("x ~ NegativeBinomial(r, p); r ~ Flat(); p ~ Flat()", [0, 2, 15, 1, 3, 7, 2, 1, 0, 0, 9]),
        ("x ~ StudentT(v, m, s); v ~ Flat(); m ~ Flat(); s ~ Flat()", stats.t.rvs(3, size=200, random_state=1)),
    ],
)
def test_an_improper_posterior_is_refused(model, x):
    fit = solve(model).fit(x=x)
    assert fit.log_evidence is None
    with pytest.raises(derive.NoEstimate, match="improper"):
        _ = fit.posterior


def test_no_prior_no_posterior():
    with pytest.raises(derive.ModelError, match="no prior"):
        _ = solve("x ~ Poisson(a)").fit(x=[1]).posterior


def test_a_table_of_prior_values_is_summed():
    fit = solve("x ~ Bernoulli(p); p ~ pmf({0.25: 0.5, 0.75: 0.5})").fit(x=[1, 1, 0])
    assert (fit.posterior.mean, fit.log_evidence) == approx((0.25 * 0.25 + 0.75 * 0.75, np.log(6 / 64)))


@pytest.mark.parametrize(
    ("law", "density", "information"),
    [
        (
            "Bernoulli(logistic(b*x[i]))",
            lambda y, b: stats.bernoulli.pmf(y, special.expit(b * X)),
            lambda b: X**2 * stats.logistic.pdf(b * X),
        ),
        ("Poisson(b + x[i]/9); b > -0.4", lambda y, b: stats.poisson.pmf(y, b + X / 9), lambda b: 1 / (b + X / 9)),
    ],
)
def test_a_jeffreys_prior_may_be_a_sum_over_the_rows(law, density, information):
    y, lowest = np.array([1, 1, 1, 0, 1, 1, 1]), -0.4 if "Poisson" in law else -9

    def kernel(b):
        return density(y, b).prod() * np.sqrt(information(b).sum())

    fit = solve(f"y[i] ~ {law}; b ~ Jeffreys()").fit(x=X, y=y)
    mass, moment = (integrate.quad(lambda b, k=k: b**k * kernel(b), lowest, 9, epsabs=0)[0] for k in (0, 1))
    assert kernel(fit["b"]) > max(kernel(fit["b"] - 1e-5), kernel(fit["b"] + 1e-5))
    assert fit.posterior["b"].mean == approx(moment / mass, rel=1e-5)


@pytest.mark.parametrize(("link", "law"), [("logistic", stats.logistic), ("Phi", stats.norm)])
def test_a_jeffreys_prior_has_its_far_tails_under_separated_data(link, law):
    x = np.linspace(-5, 5, 12)

    def prior(b):
        return np.sqrt(x**2 @ np.exp(2 * law.logpdf(b * x) - law.logcdf(b * x) - law.logsf(b * x)))

    def kernel(b):
        return law.cdf(b * abs(x)).prod() * prior(b)

    fit = solve(f"y[i] ~ Bernoulli({link}(b*x[i])); b ~ Jeffreys()").fit(x=x, y=x > 0)
    joint, mass = (integrate.quad(each, -200, 200, points=[-9, -1, 0, 1, 9], limit=200)[0] for each in (kernel, prior))
    assert kernel(fit["b"]) > max(kernel(fit["b"] - 1e-4), kernel(fit["b"] + 1e-4))
    assert fit.log_evidence == approx(np.log(joint / mass), rel=1e-5)


@pytest.mark.parametrize("law", ["Poisson(exp(b*x[i]))", "NegativeBinomial(3, mean=exp(b*x[i]))"])
def test_a_prior_that_overflows_before_it_falls_gives_no_evidence(law):
    assert solve(f"y[i] ~ {law}; b ~ Jeffreys()").fit(x=[0.2, 0.5, 1], y=[1, 2, 4]).log_evidence is None


def test_a_jeffreys_prior_that_sums_is_refused_beside_an_array():
    with pytest.raises(derive.ModelError, match="sum over the rows"):
        solve("y[i] ~ Poisson(exp(a[g[i]] + b*x[i])); b ~ Jeffreys(); estimate a, b")
