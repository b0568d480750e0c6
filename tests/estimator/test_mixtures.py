"""Mixtures against SciPy's densities and a general optimiser."""

from functools import cache

import numpy as np
import pytest
from scipy import optimize, special, stats

import derive

solve = cache(derive.solve)
LATENT = "z[i] ~ Categorical(pi); latent z; "
NORMAL = LATENT + "x[i] ~ Normal(mu[z[i]], sigma[z[i]]^2)"
ZERO_INFLATED = "x ~ Mixture([w, 1 - w], [Constant(0), Poisson(lambda)])"

# Each model, with a two-component law of x as a function of unconstrained numbers, and the true ones.
MODELS = {
    NORMAL: (lambda t: (stats.norm, t[:2], np.exp(t[2:])), [0, 4, 0, 0.3]),
    LATENT + "x[i] ~ Normal(mu[z[i]], sigma^2)": (lambda t: (stats.norm, t[:2], np.exp(t[2])), [0, 3, 0]),
    LATENT + "x[i] ~ Normal(mu, sigma[z[i]]^2)": (lambda t: (stats.norm, t[0], np.exp(t[1:])), [0, 0, 1.8]),
    LATENT + "x[i] ~ Poisson(l[z[i]])": (lambda t: (stats.poisson, np.exp(t)), [0.5, 2]),
    LATENT + "x[i] ~ Gamma(a[z[i]], scale=s[z[i]])": (
        lambda t: (stats.gamma, np.exp(t[:2]), 0, np.exp(t[2:])),
        [1.5, 2.5, -2, 0],
    ),
    "x ~ Mixture([w, 1 - w], [Gumbel(a, 1), Gumbel(b, s)])": (
        lambda t: (stats.gumbel_r, t[:2], [1, np.exp(t[2])]),
        [0, 6, 0],
    ),
    LATENT + "x[i] ~ Laplace(m[z[i]], b[z[i]])": (lambda t: (stats.laplace, t[:2], np.exp(t[2:])), [0, 5, 0, 0]),
}


def log_likelihood(law, x, point):
    family, *arguments = law(point[1:])
    logs = (family.logpmf if family is stats.poisson else family.logpdf)(x[:, None], *arguments)
    return np.logaddexp(*(logs + special.log_expit([point[0], -point[0]])).T).sum()


def two_normals(count, seed=0):
    random = np.random.default_rng(seed)
    return np.where(random.random(count) < 0.6, random.normal(0, 1, count), random.normal(5, 2, count))


@pytest.mark.parametrize("model", MODELS)
def test_an_optimiser_that_starts_at_the_truth_does_no_better(model):
    (law, truth), random = MODELS[model], np.random.default_rng(len(model))
    family, *arguments = law(np.array(truth, float))
    x = family.rvs(*arguments, size=(80, 2), random_state=random)[np.arange(80), random.integers(2, size=80)]
    best = optimize.minimize(lambda point: -log_likelihood(law, x, point), [0, *truth])
    fit = solve(model).fit(x=x, **{"K": 2} if "latent" in model else {})
    assert fit.loglik >= -best.fun - 1e-7


def test_the_estimate_is_stationary_and_its_errors_invert_the_observed_information():
    x = two_normals(200)
    fit = solve(NORMAL).fit(x=x, K=2)

    def objective(t):
        return np.log(stats.norm.pdf(x[:, None], t[1:3], t[3:]) @ [t[0], 1 - t[0]]).sum()

    point, steps = np.r_[fit["pi"][0], fit["mu"], fit["sigma"]], 1e-4 * np.eye(5)
    assert fit.loglik == pytest.approx(objective(point), rel=1e-12)
    assert [objective(point + a / 100) - objective(point - a / 100) for a in steps] == pytest.approx([0] * 5, abs=1e-11)
    hessian = [
        [sum(s * t * objective(point + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps] for b in steps
    ]
    errors = np.sqrt(np.linalg.inv(np.array(hessian) / -4e-8).diagonal())
    assert np.r_[fit.se["pi"], fit.se["mu"], fit.se["sigma"]] == pytest.approx(errors[[0, 0, 1, 2, 3, 4]], rel=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_the_fit_follows_the_units_of_the_data(scale, shift):
    x = two_normals(60)
    plain, moved = (solve(NORMAL).fit(x=values, K=2) for values in (x, x * scale + shift))
    assert (moved["mu"] - shift) / scale == pytest.approx(plain["mu"], abs=1e-5)
    assert moved["sigma"] / scale == pytest.approx(plain["sigma"], rel=1e-5)


def test_a_large_sample_keeps_its_rare_component_and_converges():
    x = np.r_[two_normals(70_000), np.random.default_rng(1).normal(40, 1, 12)]
    fit = solve(NORMAL).fit(x=x, K=3)
    shares = special.softmax(stats.norm.logpdf(x[:, None], fit["mu"], fit["sigma"]) + np.log(fit["pi"]), 1)
    assert fit["mu"] == pytest.approx(x @ shares / shares.sum(0), abs=1e-8)
    assert fit["mu"][2] == pytest.approx(x[-12:].mean())


def test_many_components_are_all_found():
    centres = np.array([0, 6, 12, 18, 24, 60, 66, 200])
    x = np.random.default_rng(2).normal(np.repeat(centres, [200, 30, 30, 100, 20, 20, 60, 15]))
    assert solve(NORMAL).fit(x=x, K=8)["mu"] == pytest.approx(centres, abs=0.7)


def test_crossing_lines_are_told_apart():
    random = np.random.default_rng(3)
    x = random.normal(size=120)
    y = np.where(np.arange(120) % 2, 2 * x, -2 * x) + random.normal(0, 0.3, 120)
    fit = solve(LATENT + "y[i] ~ Normal(b[z[i]]*x[i] + a[z[i]], sigma^2)").fit(x=x, y=y, K=2)
    assert fit["b"] == pytest.approx([-2, 2], abs=0.15)


def test_a_close_pair_is_not_a_component():
    fit = solve(NORMAL).fit(x=np.r_[two_normals(40), 2.5, 2.5 + 1e-9], K=2)
    assert fit["sigma"].min() > 0.5


def test_weights_count_rows():
    values, counts = np.arange(6), [30, 8, 12, 9, 4, 2]
    table, rows = solve(ZERO_INFLATED).fit(x=values, weights=counts), solve(ZERO_INFLATED).fit(x=values.repeat(counts))
    assert dict(table) == pytest.approx(dict(rows))
    assert table["lambda"] / -np.expm1(-table["lambda"]) == pytest.approx(np.average(values[1:], weights=counts[1:]))


def test_too_few_zeros_put_the_weight_on_its_edge():
    fit = solve(ZERO_INFLATED).fit(x=[1, 2, 3, 2, 1, 0, 4, 2])
    assert (fit["w"], fit["lambda"], fit.se["w"]) == (0, pytest.approx(15 / 8), None)


def test_an_atom_beside_a_density_takes_exactly_its_own_rows():
    fit = solve("x ~ Mixture([w, 1 - w], [Constant(0), Exponential(r)])").fit(x=[0, 0, 1, 2.5, 0.5])
    assert dict(fit) == pytest.approx({"w": 0.4, "r": 0.75})


def test_listed_twins_come_back_in_ascending_order_unless_told_otherwise():
    model = "x ~ Mixture([w, 1 - w], [Normal(a, s^2), Normal(b, s^2)])"
    rising, falling = (solve(text).fit(x=two_normals(60)) for text in (model, model + "; a > b"))
    assert rising["a"] < rising["b"] == pytest.approx(falling["a"])


@pytest.mark.parametrize(
    ("model", "data", "error", "words"),
    [
        (NORMAL, {"x": [1, 1, 1, 5], "K": 2}, derive.NoEstimate, "collapses"),
        (NORMAL, {"x": [1, 2], "K": 3}, derive.NoEstimate, "cannot identify 3"),
        (NORMAL, {"x": [1, 2, 3], "K": 1.5}, derive.DataError, "whole number"),
        (LATENT + "x[i] ~ Poisson(l[z[i]])", {"x": [2, 3, 2, 3, 2, 1, 3], "K": 2}, derive.NoEstimate, "fewer comp"),
        (ZERO_INFLATED, {"x": [0, 0, 0]}, derive.NoEstimate, "fewer comp"),
        (ZERO_INFLATED, {"x": [0, 1, -1]}, derive.DataError, "row 3"),
    ],
)
def test_refusals_name_their_cause(model, data, error, words):
    with pytest.raises(error, match=words):
        solve(model).fit(data)


def test_a_vector_mixture_of_one_dimension_is_the_scalar_one():
    x = two_normals(80)
    vector = solve(LATENT + "x[i] ~ MVN(mu[z[i]], Sigma[z[i]])").fit(x=x[:, None], K=2)
    scalar = solve(NORMAL).fit(x=x, K=2)
    assert vector["Sigma"].ravel() == pytest.approx(scalar["sigma"] ** 2, rel=1e-6)
    assert np.r_[vector.se["pi"], vector.se["mu"].ravel()] == pytest.approx(
        np.r_[scalar.se["pi"], scalar.se["mu"]], rel=1e-4
    )


@pytest.mark.parametrize("covariance", ["Sigma[z[i]]", "Sigma"])
def test_vector_components_reach_a_fixed_point_of_em(covariance):
    random, centres = np.random.default_rng(4), np.array([[0, 0, 0], [4, 5, 0], [7, -3, 2]])
    x = centres.repeat([90, 60, 50], 0) + random.normal(size=(200, 3)) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 0.6]]
    fit = solve(LATENT + f"x[i] ~ MVN(mu[z[i]], {covariance})").fit(x=x, K=3)
    laws = map(stats.multivariate_normal, fit["mu"], np.broadcast_to(fit["Sigma"], (3, 3, 3)))
    joint = np.array([law.pdf(x) for law in laws]).T * fit["pi"]
    shares = joint / joint.sum(1, keepdims=True)
    assert fit.loglik == pytest.approx(np.log(joint.sum(1)).sum())
    assert fit["mu"] == pytest.approx(shares.T @ x / shares.sum(0)[:, None], abs=1e-7)
    assert fit["mu"] == pytest.approx(centres, abs=0.4)


def test_an_end_of_a_support_is_the_best_data_value():
    random = np.random.default_rng(5)
    x = np.r_[random.uniform(0, 1, 30), random.uniform(0, 10, 30)]
    weights, ends = np.linspace(0.01, 0.99, 981)[:, None, None], np.sort(x)[8:, None]
    grid = np.log(weights * (x <= ends) / ends + (1 - weights) / x.max()).sum(-1).max(0)
    assert solve(LATENT + "x[i] ~ Uniform(0, t[z[i]])").fit(x=x, K=2)["t"].tolist() == [ends[grid.argmax(), 0], x.max()]


def test_large_counts_do_not_overflow():
    x = np.random.default_rng(6).poisson(np.repeat([1e6, 1.02e6], 20))
    fit = solve(LATENT + "x[i] ~ Poisson(l[z[i]])").fit(x=x, K=2)
    assert fit["l"] == pytest.approx(x.reshape(2, 20).mean(1), rel=1e-12)
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(x, fit["l"].repeat(20)).sum() + 40 * np.log(0.5))


def test_known_components_leave_only_their_weights():
    fit = solve(LATENT + "x[i] ~ Normal(mu[z[i]], 1); known mu").fit(x=[0, 1, -1, 30], mu=[30, 60, 0], K=3)
    assert fit["pi"] == pytest.approx([0.25, 0, 0.75])
    assert fit.se["pi"][0] == pytest.approx(np.sqrt(0.25 * 0.75 / 4))


def test_the_last_listed_weight_can_reach_zero():
    x = np.r_[np.random.default_rng(21).normal(0, 1, 60), np.random.default_rng(22).normal(4, 1, 40)]
    fit = solve("x ~ Mixture([a, b, 1 - a - b], [Normal(0, 1), Normal(4, 1), Normal(20, 1)])").fit(x=x)
    first, second = stats.norm.pdf(x), stats.norm.pdf(x, 4)
    share = optimize.brentq(lambda a: ((first - second) / (a * first + (1 - a) * second)).sum(), 0.1, 0.9)
    assert (fit["a"], fit["b"]) == pytest.approx((share, 1 - share))
    assert fit.loglik == pytest.approx(np.log(share * first + (1 - share) * second).sum())


def test_a_posterior_that_is_infinite_at_one_end_of_a_weight():
    x = [0, 0, 0, 0, 3, 4, 5, 2]
    model = "x ~ Mixture([w, 1 - w], [Constant(0), Poisson(rate)]); w ~ Beta(1/2, 2); estimate rate"
    assert dict(solve(model).fit(x=x)) == pytest.approx({"w": 0, "rate": np.mean(x)})
