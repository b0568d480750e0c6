"""Vectors of probabilities and of concentrations."""

from functools import cache

import numpy as np
import pytest
from scipy import optimize, special, stats

import derive

solve = cache(derive.solve)
WITH_PRIOR = "x ~ Multinomial(m, p); p ~ Dirichlet(alpha)"


@pytest.mark.parametrize("seed", range(4))
def test_the_map_agrees_with_an_optimiser(seed):
    random = np.random.default_rng(seed)
    alpha = 1 + random.gamma(1, 2, 2 + seed)
    x = random.multinomial(7, random.dirichlet(alpha), 3)

    def loss(t):
        return -stats.multinomial.logpmf(x, 7, special.softmax(t)).sum() - stats.dirichlet.logpdf(
            special.softmax(t), alpha
        )

    fit = solve(WITH_PRIOR).fit(x=x, m=7, alpha=alpha)
    assert fit["p"] == pytest.approx(special.softmax(optimize.minimize(loss, 0 * alpha).x), abs=1e-5)
    assert fit.loglik == pytest.approx(stats.multinomial.logpmf(x, 7, fit["p"]).sum())


def test_an_empty_category_under_a_sparse_prior_gets_nothing():
    fit = solve(WITH_PRIOR).fit(x=[300, 0, 100], m=400, alpha=[0.5] * 3)
    assert fit["p"] == pytest.approx([299.5 / 399, 0, 99.5 / 399])
    assert fit.loglik == pytest.approx(stats.binom.logpmf(300, 400, fit["p"][0]))


def test_labels_stream_and_have_binomial_errors():
    stream = solve("x ~ Categorical(p)").accumulator()
    for chunk in (["b", "c"], ["a", "b", "b"]):
        stream.update(x=chunk)
    fit = stream.fit()
    assert fit["p"] == pytest.approx([0.2, 0.6, 0.2])
    assert fit.se["p"] == pytest.approx(np.sqrt(fit["p"] * (1 - fit["p"]) / 5))


def test_listed_probabilities_reduce_to_the_scalar_solver():
    genes = solve("x ~ Multinomial(m, [p^2, 2*p*(1-p), (1-p)^2])")
    assert genes.method == "closed-form"
    assert genes.fit(x=[342, 500, 187], m=1029)["p"] == pytest.approx((2 * 342 + 500) / 2058)
    linkage = solve("x ~ Multinomial(m, [(2+t)/4, (1-t)/4, (1-t)/4, t/4])").fit(x=[125, 18, 20, 34], m=197)
    assert linkage["t"] == pytest.approx((15 + np.sqrt(53809)) / 394)
    assert solve("x ~ Categorical([p/2, p/2, 1 - p])").fit(x=list("abcca"))["p"] == pytest.approx(0.6)


@pytest.mark.parametrize("alpha", [[0.05, 0.2], [1, 2, 3, 4], [4e4, 1e3, 2e5]])
def test_a_dirichlet_fit_matches_the_mean_logarithms(alpha):
    x = np.random.default_rng(0).dirichlet(alpha, 50).clip(1e-300, 1 - 1e-16)
    found = solve("x ~ Dirichlet(alpha)").fit(x=x)["alpha"]
    assert special.digamma(found) - special.digamma(found.sum()) == pytest.approx(np.log(x).mean(0), abs=1e-10)


@pytest.mark.parametrize(
    ("model", "data", "error", "words"),
    [
        (WITH_PRIOR, {"x": [[1, 2], [1, 1]], "m": 3, "alpha": [1, 1]}, derive.DataError, "sum to 2 in row 2"),
        (WITH_PRIOR, {"x": [[1, 2]], "m": 3, "alpha": [1, 1, 1]}, derive.DataError, "each of the 2"),
        (WITH_PRIOR, {"x": [[4, -1]], "m": 3, "alpha": [1, 1]}, derive.DataError, "-1 in row 1"),
        ("x ~ Multinomial(m, p)", {"x": [[0, 0]], "m": 0}, derive.NoEstimate, "no category"),
        ("x ~ Dirichlet(alpha)", {"x": [[0.2, 0.8]] * 3}, derive.NoEstimate, "grows without bound"),
        ("x ~ Dirichlet(alpha)", {"x": [[0.2, 0.7]]}, derive.DataError, "must sum to 1"),
        ("x ~ Categorical([p/2, p/2, 1 - p])", {"x": list("ab")}, derive.DataError, "2 different labels"),
    ],
)
def test_refusals_name_their_cause(model, data, error, words):
    with pytest.raises(error, match=words):
        solve(model).fit(data)


@pytest.mark.parametrize(("listed", "constants"), [("2, 2, 3", {}), ("a, a, b", {"a": 2, "b": 3})])
def test_a_dirichlet_prior_may_list_its_parameters(listed, constants):
    fit = derive.solve(f"x ~ Categorical(p); p ~ Dirichlet([{listed}])").fit(x=[1, 1, 2, 3], **constants)
    assert fit["p"] == pytest.approx([3 / 8, 2 / 8, 3 / 8])
