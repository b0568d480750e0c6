"""What a lecturer would otherwise have to add or strike out."""

from dataclasses import replace

import pytest
from sympy import S

from derive import DataError, Derivation, DeriveError
from derive.estimator.uncertainty.marginals import Marginal
from derive.solution import Formula
from derive.writeup import example
from tests.reference import solved

NUMERIC_PRIOR = "y ~ N(theta, 20^2); theta ~ N(180, 40^2)"
TWO_SAMPLES = "x ~ N(mu_1, sigma^2); y ~ N(mu_2, sigma^2)"
LINKAGE = "(x_1, x_2, x_3, x_4) ~ Multinomial(n, (1/2 + θ/4, (1 - θ)/4, (1 - θ)/4, θ/4))"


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
        ("y ~ Poisson(beta*x[i])", "xᵢ = 0 is possible only if yᵢ = 0", "keeps rising"),
        ("x ~ Truncated(Poisson(lambda), lower=1)", "If xᵢ = 1 for every observation", "tends to ∞"),
        ("x ~ Zipf(s)", "keeps rising as s tends to ∞", "negative throughout"),
        ("y[i] ~ Bernoulli(logistic(a + b*x[i]))", "can separate the successes", "equations that remain"),
        ("x ~ Geometric(p)", "counts the trials up to and including the first success", "failures"),
        ("x ~ Geometric(p, start=0)", "counts the failures before the first success", "trials"),
        ("x ~ NegativeBinomial(3, p)", "the failures before the number of successes reaches 3", "Γ"),
        ("x ~ Uniform(-theta, theta)", "require θ ≥ max(|xᵢ|)", "Case by case"),
        ("x ~ Bernoulli(p); 1/2 <= p <= 1", "Case by case. If 1/2 < x̄ < 1,", "Other cases"),
        ("F(x) = 1 - x^(-a), x > 1", "F(xᵢ; a) = 1 − ", "each with the density"),
        ("S(t) = exp(-r*t^2), t > 0", "The density is minus its derivative", "distribution function"),
        ("log x ~ N(mu, 1)", "the density of xᵢ is that of log xᵢ times 1/xᵢ", "LogNormal"),
        ("f(x; mu, sigma) = exp(-(x - mu)/sigma)/sigma, x > mu", "f(xᵢ; μ, σ)", "σ and μ"),
        ("(n_1, n_2, n_3) ~ Multinomial(n, (p^2, 2p(1-p), (1-p)^2))", "n ~ Multinomial(N,", "ᵢ"),
        ("y_i ~ N(mu, s_i^2), s_i known", "We treat sᵢ as given", "constant"),
        ("x ~ Uniform(theta - 1/2, theta + 1/2)", "It is not unique", "logarithm"),
        ("x ~ Beta(1, theta)", "L(θ) = ∏ θ(1 − xᵢ)^(θ − 1)", "B(1"),
        ("x ~ Bernoulli(exp(-lambda*v)); known v", "with v > 0", "Newton"),
        ("S(t) = exp(-r*t^3), t > 0; r ~ Gamma(a, b)", "When a > 1, the estimate is a weighted average", "false"),
        ("x ~ Poisson(a); y ~ Poisson(a*r)", "log(n_x + n_y r) + const", "/(n_x + n_y r) + const"),
        ("f(x) = sqrt(2/(pi*t))*exp(-x^2/(2t)), x > 0", "with t > 0", "Newton"),
        ("y_i ~ N(beta_1 (x_i - 2), 1)", "estimate of β₁", "Newton"),
        (NUMERIC_PRIOR, "(1/400) ∑(yᵢ − θ) − (θ − 180)/1600", "0.000625"),
        (NUMERIC_PRIOR, "(n/2) log(800π)", "log 2 "),
        (TWO_SAMPLES, "((n_x + n_y)/2) log(2πσ²)", "so σ̂²(n_x + n_y) ="),
        (LINKAGE, "√(8n x₄ + (x₁ − 2x₂ − 2x₃ − x₄)²))/(2n), provided", "x₁ + x₂ + x₃ + x₄"),
        (LINKAGE, "(n!/(x₁! x₂! x₃! x₄!)) ((θ + 2)/4)^x₁", "log(x₁!)"),
        ("y_i ~ N(mu, s_i^2), s_i known", "1/√(2πsᵢ²)", "|sᵢ|"),
        ("x ~ Gamma(alpha, beta)", "If all the xᵢ are equal", "expectation of"),
        ("x ~ Weibull(k, s)", "If all the xᵢ are equal", "expectations"),
        ("x ~ Categorical(p); p ~ Dirichlet(2, 3, 4)", "α = [2, 3, 4]", "]ₖ"),
        ("x ~ pmf({0: 2t/3, 1: t/3, 2: 2(1-t)/3, 3: (1-t)/3})", "(2t/3)^(𝟙[xᵢ = 0]) (t/3)^(𝟙[xᵢ = 1])", "2 − 2t"),
        ("x ~ N(t, var=t)", "(√(1 + (4/n) ∑xᵢ²) − 1)/2", "Over a common denominator"),
        ("x ~ p*Poisson(a) + (1-p)*Poisson(b)", "x̄₂ = (1/n₂) ∑ rᵢ₂xᵢ is a weighted mean", "rᵢ₁ = (p"),
        ("y_i ~ Bernoulli(p_i); logit(p_i) = a + b*x_i", "∂²ℓ/∂a² = −∑ pᵢ(1 − pᵢ)", "e^(â"),
        ("x ~ Cauchy(m, 1)", "((xᵢ − m)² − 1)/(1 + (xᵢ − m)²)²", "/(d²ℓ"),
        ("y ~ Binomial(n, p); p ~ Beta(1/2, 1/2); single y", "Other cases. If y = 0,", "2y = 1"),
        ("x ~ N(m, 1); abs(m) <= 2", "with −2 ≤ m ≤ 2", "Newton"),
        ("x ~ N(m, 1); m^2 >= 4", "We also require m² ≥ 4", "is found by solving"),
        ("y[i] ~ Uniform(0, a*x[i]^b)", "These need not be zero", "are found by solving"),
        ("y[i] ~ Bernoulli(Phi(a[g[i]]))", "nⱼ = ∑ 𝟙[gᵢ = j]", "(∑yᵢ)"),
        ("y[i] ~ N(a[g[i]], 1); a[j] >= 0", "the nearest allowed value", "We also require"),
        ("y ~ Poisson(exp(1/a)); -3 <= a <= 3", "several local maxima", "concave"),
        ("y ~ Bernoulli(logistic(1/a)); a > 0", "Result. We show that the estimate is", "Newton"),
        ("y[t] ~ N(a + b*y[t-1], s^2); a >= 0", "∑yᵢ₋₁²", "_w"),
        ("x ~ Gumbel(a, s); estimate a^2; estimate s", "By the delta method", "numerically for this model"),
        ("y ~ N(max(a*x[i], 1), 1); estimate a^2", "4a²/(∑ xᵢ²·𝟙[a xᵢ > 1])", "heaviside"),
        ("x ~ Pareto(x_m, alpha)", "x̂ₘ = min xᵢ", "Newton"),
        ("x ~ Poisson(l); estimate exp(-l)", "the estimate is then τ̂ = e^(−x̄)", "Newton"),
        ("y ~ N(X w, I); w ~ N(0, a^-1 I)", "with a > 0", "(1/a)^"),
        ("x ~ N(mu, 15^2); mu ~ N(100, 10^2)", "−(4n + 9)/900 < 0", "0.01"),
        ("Y_i ~ N(a + b*x_i, s^2/w_i)", "b̂ = (∑ wᵢ(xᵢ − x̄_w)(Yᵢ − Ȳ_w))/", "ⱼ"),
        ("y_i ~ Bernoulli(pi_i); pi_i = Phi(b*x_i)", "∑ xᵢyᵢφᵢ/πᵢ", "zᵢ"),
        ("x ~ N(m_1, s_1^2); y ~ N(m_2, s_2^2)", "The same steps as for s₁² give", "with respect to m₂"),
    ],
)
@pytest.mark.exhaustive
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
    assert all(part in shown for part in ("p | x ~ Beta(5, 2)", "0.714286", "[0.3588, 0.9567]"))


@pytest.mark.parametrize(
    "model", ["x ~ Bernoulli(1 - exp(-8760*r))", "y[i] ~ Bernoulli(Phi(X[i] @ w)); w[j] ~ Normal(0, tau^2)"]
)
def test_a_true_write_up_is_not_withheld(model):
    assert "Likelihood." in page(model)


def test_a_count_with_no_exposure_is_outside_the_support():
    derivation = solved("y ~ Poisson(beta*x[i])")
    assert derivation.fit(x=[0, 2], y=[0, 1])["beta"] == 1 / 2
    with pytest.raises(DataError, match="row 1"):
        derivation.fit(x=[0, 2], y=[1, 1])


def test_a_false_estimate_in_one_of_the_cases_withholds_the_page():
    solution = solved("x ~ Bernoulli(p)").solution
    (formula,) = solution.updates(Formula)
    swapped = tuple(replace(case, value=S.One - case.value) if case.kind == "edge" else case for case in formula.cases)
    with pytest.raises(DeriveError, match="withheld"):
        Derivation(replace(solution, plan=(replace(formula, cases=swapped),))).render()


def test_a_false_statistic_withholds_the_worked_example(monkeypatch):
    true_line = example._line
    monkeypatch.setattr(example, "_line", lambda left, value: true_line(left, value + (value == 3)))
    with pytest.raises(DeriveError, match=r"withheld.*x̄ = 4"):
        page("x ~ Exponential(lambda)", data={"x": [1, 5]}, figures=False)


def test_an_estimate_that_is_no_peak_withholds_the_worked_example(monkeypatch):
    model, data = "x ~ Cauchy(m, 1)", {"x": [1, 2, 3]}
    assert "m̂ = 2" in page(model, data=data, figures=False)
    fit = solved(model).fit(data)
    fit.estimates["m"] = 2.5
    monkeypatch.setattr(example, "single_fit", lambda *_: fit)
    with pytest.raises(DeriveError, match="withheld"):
        page(model, data=data, figures=False)


def test_a_standard_error_is_of_the_estimate_that_is_shown():
    shown = page("x ~ Normal(mu, sigma^2)", data={"x": [1, 2, 3, 6]}, figures=False)
    assert f"{3.5 * (2 / 4) ** 0.5:.3g} for σ̂²" in shown


def test_a_false_standard_error_withholds_the_worked_example(monkeypatch):
    model, data = "x ~ Gamma(alpha, beta)", {"x": [1, 2, 3, 6]}
    fit = solved(model).fit(data)
    fit.standard_errors["beta"] *= 1.05
    monkeypatch.setattr(example, "single_fit", lambda *_: fit)
    with pytest.raises(DeriveError, match=r"withheld.*standard error.*β̂"):
        page(model, data=data, figures=False)


@pytest.mark.parametrize("model", ["x ~ Poisson(m); m ~ Gamma(2, 1)", "x ~ N(mu, s^2); p(mu, s^2) ∝ 1/s^2"])
def test_a_false_posterior_summary_withholds_the_worked_example(monkeypatch, model):
    options = {"data": {"x": [1, 2, 3, 6, 2, 4, 5, 3]}, "figures": False}
    assert "credible interval" in page(model, **options)
    true_summary = example._summary
    with monkeypatch.context() as patch:
        patch.setattr(example, "_summary", lambda name, law: true_summary(name, replace(law, mean=1.1 * law.mean)))
        with pytest.raises(DeriveError, match=r"withheld.*E\["):
            page(model, **options)
    monkeypatch.setattr(Marginal, "interval", lambda law, _: law.ends(0.1))
    with pytest.raises(DeriveError, match=r"withheld.*≤"):
        page(model, **options)


def test_a_worked_example_puts_a_vectors_entries_into_the_formula():
    shown = page(LINKAGE, data={"x": [[125, 18, 20, 34]], "n": 197}, figures=False)
    assert f"/(2·197) ≈ {(15 + 53809**0.5) / 394:.6g}" in shown


def test_each_korean_definition_is_a_sentence_of_its_own():
    assert "입니다. ψ는 디감마 함수" in page("x ~ Gamma(alpha, beta)", lang="ko")


def test_the_cases_of_a_formula_and_of_a_search_share_one_heading():
    assert page("y[i] ~ Poisson(exp(a + b*x[i]))").count("Other cases.") == 1


def test_the_mean_of_a_column_is_not_taken_for_a_parameter():
    with pytest.raises(DeriveError, match="known xbar"):
        solved("y_i ~ N(a + b*(x_i - xbar), sigma^2)")
