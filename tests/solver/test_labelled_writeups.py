"""Write-ups of simplexes, groups and mixtures. Rendering one checks each of its lines against the model."""

import pytest

import derive

LATENT = "z[i] ~ Categorical(pi); latent z; "
SHOWS = {
    "x ~ Categorical(p); p ~ Dirichlet(alpha)": "Lagrange multiplier λ",
    "x ~ Multinomial(m, [p^2, 2*p*(1-p), (1-p)^2])": "(2 ∑xᵢ₁ + ∑xᵢ₂)/(2n m)",
    "y[i] ~ Normal(a[g[i]] + b*x[i], sigma^2)": "Putting it back for every j leaves the profile",
    "y[i] ~ Weibull(k, s[g[i]])": "not proved",
    "g[i] ~ Categorical(pi); x[i] ~ MVN(mu[g[i]], Sigma)": "Σ̂ = (1/n) W",
    LATENT + "x[i] ~ Normal(mu[z[i]], sigma^2)": "μₖ ← x̄ₖ",
    LATENT + "x[i] ~ Poisson(lambda[z[i]])": "Lagrange multiplier ν",
    "x ~ Mixture([w, 1 - w], [Constant(0), NegativeBinomial(r, p)])": "w ← n₁/n",
}


@pytest.mark.parametrize("model", SHOWS)
def test_the_write_up_reaches_the_textbooks_line(model):
    derivation = derive.solve(model)
    assert SHOWS[model] in " ".join(derivation.render().split())
    assert "합니다" in derivation.render(lang="ko")
