"""Regenerate the table of conjugate pairs: python docs/conjugate_pairs.py"""

from pathlib import Path

import derive
from derive.phrases import Voice

PAGE = Path(__file__).with_name("conjugate-pairs.md")

MODELS = [
    "x ~ Bernoulli(p); p ~ Beta(a, b)",
    "x ~ Binomial(m, p); p ~ Beta(a, b)",
    "x ~ Geometric(p); p ~ Beta(a, b)",
    "x ~ NegativeBinomial(r, p); p ~ Beta(a, b)",
    "x ~ pmf({0: p^2, 1: 2*p*(1-p), 2: (1-p)^2}); p ~ Beta(a, b)",
    "x ~ Poisson(lambda); lambda ~ Gamma(a, b)",
    "x[i] ~ Poisson(lambda*t[i]); lambda ~ Gamma(a, b)",
    "x ~ Exponential(lambda); lambda ~ Gamma(a, b)",
    "x ~ Exponential(scale=theta); theta ~ InverseGamma(a, b)",
    "x[i] ~ Censored(Exponential(lambda), event=d[i]); lambda ~ Gamma(a, b)",
    "x ~ Truncated(Exponential(lambda), lower=c); lambda ~ Gamma(a, b)",
    "x ~ Gamma(k, theta); theta ~ Gamma(a, b)",
    "x ~ Gamma(k, scale=theta); theta ~ InverseGamma(a, b)",
    "x ~ InverseGamma(k, theta); theta ~ Gamma(a, b)",
    "x ~ Normal(mu, sigma^2); mu ~ Normal(m, tau^2)",
    "x[i] ~ Normal(beta*t[i], sigma^2); beta ~ Normal(m, tau^2)",
    "x ~ Normal(mu, sigma^2); sigma^2 ~ InverseGamma(a, b)",
    "x ~ Normal(mu, precision=tau); tau ~ Gamma(a, b)",
    "x ~ LogNormal(mu, sigma^2); mu ~ Normal(m, tau^2)",
    "x ~ LogNormal(mu, precision=tau); tau ~ Gamma(a, b)",
    "x ~ HalfNormal(sigma); sigma^2 ~ InverseGamma(a, b)",
    "x ~ Rayleigh(sigma); sigma^2 ~ InverseGamma(a, b)",
    "x ~ Maxwell(sigma); sigma^2 ~ InverseGamma(a, b)",
    "x ~ Nakagami(m, omega); omega ~ InverseGamma(a, b)",
    "x ~ Laplace(mu, theta); theta ~ InverseGamma(a, b)",
    "x ~ Weibull(k, theta^(1/k)); theta ~ InverseGamma(a, b)",
    "x ~ InverseGaussian(mu, lambda); lambda ~ Gamma(a, b)",
    "x ~ Levy(mu, c); c ~ Gamma(a, b)",
    "x ~ Pareto(m, alpha); alpha ~ Gamma(a, b)",
    "x ~ Lomax(alpha, s); alpha ~ Gamma(a, b)",
    "x ~ Kumaraswamy(k, theta); theta ~ Gamma(a, b)",
    "x ~ density(theta*x^(theta-1), 0 < x < 1); theta ~ Gamma(a, b)",
    "x ~ Uniform(0, theta); theta ~ Pareto(m, a)",
    "x ~ VonMises(mu, kappa); mu ~ VonMises(m, c)",
    "x ~ Normal(mu, sigma^2); mu ~ Normal(m, sigma^2/k); sigma^2 ~ InverseGamma(a, b)",
    "x ~ Normal(mu, precision=tau); mu ~ Normal(m, precision=k*tau); tau ~ Gamma(a, b)",
]

OPENING = """# Conjugate pairs

derive holds no list of conjugate pairs. `python docs/conjugate_pairs.py` writes this table by solving each model and
matching its posterior's kernel, as [inference](inference.md) describes. In a joint posterior, `var_factor` is the
multiple of σ², or of 1/τ, that is the variance of μ given that parameter.

| model | posterior | its parameters |
|---|---|---|
"""


def row(model: str, derivation: derive.Derivation) -> str:
    posterior, voice = derivation.inference.posterior, Voice(form="markdown")
    parameters = "<br>".join(f"`{keyword}` {voice.show(value)}" for keyword, value in posterior.parameters.items())
    return f"| `{model}` | {posterior.family} | {parameters} |\n"


if __name__ == "__main__":
    PAGE.write_text(OPENING + "".join(row(model, derive.solve(model)) for model in MODELS), "utf-8")
