"""Exported Python stands alone, is short, and takes data as `fit` does."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from derive.codegen.backends.bundle import Bundle
from derive.version import __version__
from tests.exports.targets import python_module, source
from tests.reference import solved

ROOT = Path(__file__).parents[2]
X = np.random.default_rng(8).gamma(3, size=30)
NORMAL, GAMMA = "x ~ Normal(mu, sigma^2)", "x ~ Gamma(a, b)"
MOST_LINES = {
    "x ~ Bernoulli(p); p ~ Beta(alpha, beta)": 45,
    NORMAL: 45,
    "y[i] ~ Normal(X[i] @ w, sigma^2)": 70,
    GAMMA: 90,
    "t[i] ~ Censored(Weibull(k, s), event=d[i])": 120,
    "y[i] ~ Bernoulli(logistic(X[i] @ w))": 150,
}
MIXTURE = "z[i] ~ Categorical(pi); x[i] ~ Normal(mu[z[i]], 1); latent z"


@pytest.mark.parametrize(("model", "most"), MOST_LINES.items())
def test_it_is_short(model, most):
    assert len(source(model, "python").splitlines()) <= most


def test_estimates_and_guards():
    estimate = python_module(NORMAL)["estimate"]
    assert estimate(X + 1e9) == pytest.approx({"mu": X.mean() + 1e9, "sigma": X.std()})
    assert estimate([1, 3, np.nan], weights=[3, 1, 0])["mu"] == 1.5
    refusals = {
        "empty": [],
        "hold numbers": [1, None],
        "finite": np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        "all values of x are equal": [0.1] * 6,
        "rescale": 1e-158 * X,
    }
    for message, x in refusals.items():
        with pytest.raises(ValueError, match=message):
            estimate(x)


def test_the_log_likelihood():
    loglik = python_module(GAMMA)["loglik"]
    assert loglik(X, a=2, b=0.5) == pytest.approx(stats.gamma.logpdf(X, 2, scale=2).sum())
    assert loglik([1, 2], 2, 1, weights=[2, 1]) == pytest.approx(stats.gamma.logpdf([1, 1, 2], 2).sum())
    assert loglik(X, -1, 1) == loglik(-X, 1, 1) == -np.inf
    assert python_module(GAMMA, full=True)["loglik"]([1, 2], 2, 1, weights=[2, 1]) == loglik([1, 1, 2], 2, 1)
    far = python_module(MIXTURE)["loglik"]([100.0], K=2, pi=[0.5, 0.5], mu=[0, 1])
    assert far == pytest.approx(np.log(0.5) + stats.norm.logpdf(99))


def test_the_log_likelihood_where_the_formula_is_zero_over_zero():
    assert python_module("x ~ GEV(m, s, xi)")["loglik"](X, 2, 1, 0) == pytest.approx(stats.gumbel_r.logpdf(X, 2).sum())


def test_the_log_likelihood_of_a_normal_random_intercept():
    loglik = python_module("y[i] ~ Normal(m + a[g[i]], s^2); a[j] ~ Normal(0, t^2); latent a")["loglik"]
    g = np.arange(30) % 4
    covariance = 1.5**2 * np.eye(30) + 0.7**2 * (g[:, None] == g)
    expected = stats.multivariate_normal.logpdf(X, np.full(30, 2.0), covariance)
    assert loglik(X, g, m=2, s=1.5, t=0.7) == pytest.approx(expected)
    assert loglik(X, g, m=2, s=-1, t=0.7) == -np.inf


def test_the_log_likelihood_of_effects_that_need_a_quadrature():
    model = "y[i] ~ Poisson(exp(m + a[g[i]])); a[j] ~ Normal(0, t^2); latent a; m ~ Normal(c, 1); estimate t"
    y, g, grid = np.array([[0, 0, 0], [1, 4, 2]]), [*"aaabbb"], np.linspace(-30, 10, 4001)
    joint = stats.poisson.pmf(y[..., None], np.exp(0.5 + grid)).prod(1) * stats.norm.pdf(grid, 0, 3)
    expected = np.log(np.trapezoid(joint, grid)).sum()
    assert python_module(model)["loglik"](y.ravel(), g, m=0.5, t=3) == pytest.approx(expected, rel=1e-8)


def test_a_full_module_has_standard_errors():
    line = stats.linregress(np.arange(30), X)
    errors = python_module("y[i] ~ Normal(a + b*x[i], s^2)", full=True)["standard_errors"](X, np.arange(30))
    unbiased = np.array([line.intercept_stderr, line.stderr])
    assert (errors["a"], errors["b"]) == pytest.approx(unbiased * (28 / 30) ** 0.5)


def test_a_search_keeps_its_notes():
    cauchy = python_module("x ~ Cauchy(m, s)")
    assert tuple(cauchy["estimate"](X).values()) == pytest.approx(stats.cauchy.fit(X), rel=1e-3)
    assert any("only a numeric search" in note for note in cauchy["notes"](X))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("names", [("numpy", "self", "class"), ("np", "total", "lambda"), ("solve", "rows", "outcome")])
def test_any_name_will_do(full, names):
    model = f"{names[0]} ~ Laplace({names[1]}, {names[2]})"
    expected = dict(zip(names[1:], stats.laplace.fit(X), strict=True))
    assert python_module(model, full=full)["estimate"](X) == pytest.approx(expected)
    assert dict(solved(model).fit(**{names[0]: X})) == pytest.approx(expected)


@pytest.mark.parametrize("full", [False, True])
def test_arguments_keep_the_names_of_the_model(full):
    estimate = python_module("outcome ~ Normal(m, l^2); known l", full=full)["estimate"]
    assert estimate(outcome=[1, 2, 3], l=2) == {"m": 2}


def test_a_closed_form_says_what_it_is_and_needs_no_scipy():
    module = ast.parse(source("x ~ Poisson(lambda); lambda ~ Gamma(a, b)", "python"))
    assert [each.names[0].name for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)] == ["numpy"]
    assert all(words in ast.get_docstring(module) for words in ("xᵢ ~ Poisson(rate=λ)", "λ^xᵢ", __version__))


def test_exports_pass_ruff(tmp_path):
    pytest.importorskip("ruff")
    models = [*MOST_LINES, "x ~ Cauchy(m, s)", "y[i] ~ Normal(mu[g[i]], sigma^2)", MIXTURE]
    for number, model in enumerate(models):
        (tmp_path / f"estimator_{number}.py").write_text(source(model, "python"), "utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--config", ROOT / "pyproject.toml", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_a_definition_keeps_its_meaning_beside_a_namesake():
    bundle, namespace = Bundle({"Moments": ("derive.runtime.moments", "Moments")}, {"of"}, {"total"}), {}
    own = "def total(x):\n    return Moments.of(x, None).scatter"
    exec("\n".join([bundle.import_lines(), own, *bundle.drivers()]), namespace)
    assert namespace["total"](X) == pytest.approx(30 * X.var())
