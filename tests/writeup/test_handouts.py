"""What a lecturer would otherwise have to add or strike out."""

import pytest

from tests.reference import solved


def page(model, **options):
    return " ".join(solved(model).render(**options).split())


@pytest.mark.parametrize(
    ("model", "present", "absent"),
    [
        ("x ~ Normal(mu, sigma^2)", "N(μ, σ²), with mean μ and variance σ²", "var="),
        ("x ~ density((1 + alpha*x)/2, -1 <= x <= 1); -1 <= alpha <= 1", "α̂ = −1", "density("),
        ("x ~ LogNormal(mu, sigma^2)", "LogNormal(μ, σ²)", "with mean μ"),
        ("x ~ Uniform(0, theta); theta ~ Pareto(b, K)", "θ̂ = max(b, max xᵢ)", "Otherwise,"),
        ("y_i ~ Poisson(m_i); m_i = theta t_i", "mᵢ = θtᵢ", "where where"),
        ("f(x) = sqrt(2/pi) * x^2 * exp(-x^2/(2a^2))/a^3, x > 0", " = √((1/(3n)) ∑xᵢ²)", "Newton"),
        ("x ~ Multinomial(n, theta); theta ~ Dirichlet(alpha); single x", "∏ₖ θₖ^xₖ/xₖ!", "ᵢ"),
    ],
)
def test_a_page_says_what_a_book_would(model, present, absent):
    assert present in page(model)
    assert absent not in page(model)


def test_a_prior_on_two_values_gets_their_posterior_probabilities():
    shown = page("x ~ Bernoulli(p); p ~ pmf({0.3: 1/2, 0.7: 1/2})", data={"x": [1, 1, 0, 1]}, figures=False)
    assert f"π(0.7 | x) ≈ {0.49 / (0.49 + 0.09):.6g}" in shown
    assert "iteration" not in shown


def test_a_worked_example_gives_the_posterior_in_numbers():
    data = {"x": [1, 1, 1], "alpha": 2, "beta": 2}
    shown = page("x ~ Bernoulli(p); p ~ Beta(alpha, beta)", data=data, figures=False)
    assert all(part in shown for part in ("Beta(5, 2)", "0.714286", "[0.3588, 0.9567]"))


@pytest.mark.parametrize(
    "model", ["x ~ Bernoulli(1 - exp(-8760*r))", "y[i] ~ Bernoulli(Phi(X[i] @ w)); w[j] ~ Normal(0, tau^2)"]
)
def test_a_true_write_up_is_not_withheld(model):
    assert "Likelihood." in page(model)
