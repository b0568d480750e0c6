"""Write-ups of simplexes, groups and mixtures. Rendering one checks each of its lines against the model."""

import re
import unicodedata

import pytest

import derive
from derive import printer
from derive.check import check_lines

LATENT = "z[i] ~ Categorical(pi); latent z; "
SHOWS = {
    "x ~ Categorical(p); p ~ Dirichlet(alpha)": "Lagrange multiplier λ",
    "x ~ Multinomial(m, [p^2, 2*p*(1-p), (1-p)^2])": "(2 ∑xᵢ₁ + ∑xᵢ₂)/(2n m)",
    "y[i] ~ Normal(a[g[i]] + b*x[i], sigma^2)": "Putting it back for every j leaves the profile",
    "y[i] ~ Weibull(k, s[g[i]])": "There may be several maxima",
    "g[i] ~ Categorical(pi); x[i] ~ MVN(mu[g[i]], Sigma)": "Σ̂ = (1/n) W",
    LATENT + "x[i] ~ Normal(mu[z[i]], sigma^2)": "μₖ ← (∑ rᵢₖxᵢ)/∑rᵢₖ",
    LATENT + "x[i] ~ Poisson(lambda[z[i]])": "Lagrange multiplier ν",
    "x ~ Mixture([w, 1 - w], [Constant(0), NegativeBinomial(r, p)])": "w ← n₁/n",
}


@pytest.mark.parametrize("model", SHOWS)
@pytest.mark.exhaustive
def test_the_write_up_reaches_the_textbooks_line(model):
    derivation = derive.solve(model)
    assert SHOWS[model] in " ".join(derivation.render().split())
    assert "합니다" in derivation.render(lang="ko")


def page(model):
    derivation = derive.solve(model)
    assert "합니다" in derivation.render(lang="ko")
    return " ".join(derivation.render().split())


EXPECTED = {
    "z[i] ~ Bernoulli(p[h[i]]); y[i] ~ Normal(m[h[i]] + delta*z[i], sigma^2); latent z": (
        "∑ rᵢ₂[log p[hᵢ] − (1/2) log(2πσ²) − (yᵢ − δ − m[hᵢ])²/(2σ²)]"
        " + ∑ rᵢ₁[log(1 − p[hᵢ]) − (1/2) log(2πσ²) − (yᵢ − m[hᵢ])²/(2σ²)]."
    ),
    "z[i] ~ Categorical(P[g[i]]); y[i] ~ Normal(mu[z[i]], sigma^2); latent z": (
        "∑ₖ ∑ rᵢₖ[log P_{gᵢk} − (1/2) log(2πσ²) − (yᵢ − μₖ)²/(2σ²)]."
    ),
    "y[i] ~ Mixture([p, 1 - p], [Constant(0), Poisson(r[g[i]])])": (
        "∑ ρᵢ₁ log p + ∑ ρᵢ₂[log(1 − p) − r[gᵢ] + yᵢ log r[gᵢ] − log(yᵢ!)]."
    ),
    "y[i] ~ Mixture([logistic(Z[i] @ v), 1 - logistic(Z[i] @ v)], [Constant(0), Poisson(exp(a[g[i]] + X[i] @ w))])": (
        "∑ rᵢ₂[yᵢ(a[gᵢ] + Xᵢᵀw) − log(1 + e^(Zᵢᵀv)) − e^(a[gᵢ] + Xᵢᵀw) − log(yᵢ!)]."
    ),
    "t[i] ~ Censored(Mixture([p, 1 - p], [Exponential(a), LogNormal(m[h[i]], sigma^2)]), event=e[i])": (
        "∑ rᵢ₁(log p − a tᵢ + eᵢ log a) + ∑ rᵢ₂[log(1 − p)"
    ),
}


@pytest.mark.parametrize("model", EXPECTED)
def test_q_keeps_the_responsibilities_beside_an_observed_label(model):
    text = page(model)
    assert EXPECTED[model] in text
    assert "∑_{i:" not in text.partition("E-step.")[2]  # such a sum would be over a group's unweighted rows


def test_a_q_with_its_responsibilities_exchanged_fails_the_check():
    solution = derive.solve("z[i] ~ Bernoulli(p[h[i]]); y[i] ~ Normal(m + delta*z[i], 1); latent z").solution
    *shares, q = (printer.latex(line) for step in solution.steps if step.section == "e-step" for line in step.lines)
    exchanged = re.sub("(?<=r_{i)([^}]*)([12])", lambda found: found[1] + str(3 - int(found[2])), q)
    assert check_lines(solution, [*shares, q]).first_error is None
    assert check_lines(solution, [*shares, exchanged]).first_error == 3


def test_an_update_of_em_is_not_stated_as_an_estimate():
    text = page("x ~ Mixture([w, 1 - w], [Constant(0), NegativeBinomial(r, p)])")
    assert "We derive an EM algorithm that computes ŵ, r̂ and p̂." in unicodedata.normalize("NFC", text)


SAYS = [
    ("h[i] ~ Bernoulli(logistic(X[i] @ v)); y[i] ~ Normal(a[h[i]] + X[i] @ w, sigma^2)", "ηᵢ = a[hᵢ] + Xᵢᵀw"),
    ("y[i] ~ Normal(X[i] @ w[g[i]], sigma^2)", "ⱼ = (Xᵀ diag(𝟙[gᵢ = j]) X)⁻¹Xᵀ diag(𝟙[gᵢ = j]) y, σ"),
    ("c[i] ~ Categorical(P[g[i]])", "The entries of each Pⱼ sum to 1."),
    ("x[i] ~ MVN(mu, Sigma[g[i]])", "Each matrix Σⱼ is symmetric"),
    ("y[i] ~ Laplace(a[g[i]] + X[i] @ w, b[h[i]])", "has a corner in ηᵢ, so"),
    ("y[i] ~ Normal(a[g[i]] + X[i] @ w, 1); w[j] ~ Laplace(0, 1); a[j] ~ Flat()", "objective has corners in w, where"),
]


@pytest.mark.parametrize(("model", "words"), SAYS)
def test_the_write_up_says_what_is_true_of_each_label(model, words):
    assert words in page(model)


@pytest.mark.parametrize("rest", ["a[g[i]]", "X[i] @ w"])
def test_the_result_allows_for_a_constraint_that_binds(rest):
    text = page(f"y[i] ~ Poisson(exp({rest} + b*x[i] + c*v[i])); b + c >= 0.5")
    result = text.partition("Result.")[2].partition("Likelihood.")[0]
    assert "The estimates must keep b + c ≥ 1/2." in result
    assert "= 0" not in result


INFLATED = "y[i] ~ Mixture([p, 1 - p], [Constant(0), Poisson(l)]); "


@pytest.mark.parametrize(
    ("model", "update"),
    [
        (INFLATED + "u[i] ~ Poisson(b)", "p ← n₁/n"),
        (INFLATED + "u[i] ~ Mixture([q, 1 - q], [Constant(0), Poisson(b)])", "q ← n₁/n"),
        (LATENT + "y[i] ~ Poisson(l[z[i]]); u[i] ~ Normal(a, s^2)", "πₖ ← nₖ/n"),
    ],
)
def test_q_need_not_hold_the_parameters_of_an_independent_part(model, update):
    assert update in page(model)
