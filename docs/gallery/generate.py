"""Regenerate the gallery: python docs/gallery/generate.py"""

from pathlib import Path

import derive
from derive.writeup.publish import Publishable

FOLDER = Path(__file__).parent

# file name, what it shows, model, options
ENTRIES = [
    ("coin", "A coin", "x ~ Bernoulli(p)", {"data": {"x": [1, 0], "weights": [400, 600]}}),
    ("coin-with-prior", "A coin with a prior", "x ~ Bernoulli(p); p ~ Beta(alpha, beta)", {}),
    ("coin-with-prior-ko", "The same, in Korean", "x ~ Bernoulli(p); p ~ Beta(alpha, beta)", {"lang": "ko"}),
    ("normal", "Mean and variance", "x ~ Normal(mu, sigma^2)", {"data": {"x": [178, 179, 180, 181, 182]}}),
    ("normal-mean-with-prior", "A mean with a prior", "x ~ Normal(mu, sigma^2); mu ~ Normal(mu_0, tau^2)", {}),
    ("poisson", "Information and bias", "x ~ Poisson(lambda)", {"sections": ["information", "bias"]}),
    (
        "exposure",
        "A posterior and its evidence",
        "y[i] ~ Poisson(lambda*t[i]); lambda ~ Gamma(a, b)",
        {"sections": ["posterior", "evidence"]},
    ),
    ("power", "A typed density", "x ~ density(theta*x^(theta-1), 0 < x < 1); theta > 0", {}),
    ("genotypes", "A table of outcomes", "x ~ pmf({0: p^2, 1: 2*p*(1-p), 2: (1-p)^2})", {}),
    ("uniform", "A maximum at an edge", "x ~ Uniform(0, theta)", {}),
    ("pareto", "An edge, then a root", "x ~ Pareto(m, alpha)", {}),
    ("laplace", "A maximum at a corner", "x ~ Laplace(mu, b)", {}),
    ("gamma", "No closed form", "x ~ Gamma(alpha, beta)", {}),
    ("survival", "Censored lifetimes", "t[i] ~ Censored(Weibull(k, s), event=d[i])", {}),
    ("line", "A straight line", "y[i] ~ Normal(a + b*x[i], sigma^2)", {}),
    ("categories", "A Lagrange multiplier", "x ~ Categorical(p); p ~ Dirichlet(alpha)", {}),
    ("groups", "A pooled variance", "y[i] ~ Normal(mu[g[i]], sigma^2)", {}),
    ("ridge", "Ridge regression", "y[i] ~ Normal(X[i] @ w, sigma^2); w[j] ~ Normal(0, tau^2)", {}),
    ("logistic", "Logistic regression", "y[i] ~ Bernoulli(logistic(X[i] @ w))", {}),
    ("multivariate-normal", "A covariance matrix", "x ~ MultivariateNormal(mu, Sigma)", {}),
    ("mixture", "A Gaussian mixture", "z[i] ~ Categorical(pi); x[i] ~ Normal(mu[z[i]], sigma[z[i]]^2); latent z", {}),
    ("autoregression", "A lag", "y[t] ~ Normal(c + phi*y[t-1], sigma^2)", {}),
    ("change-point", "A change point", "y[i] ~ Poisson(a*1[t[i] <= k] + b*1[t[i] > k])", {}),
    (
        "random-intercepts",
        "Random effects",
        "y[i] ~ Normal(mu + a[g[i]], sigma^2); a[j] ~ Normal(0, tau^2); latent a",
        {},
    ),
    (
        "question-density",
        "A whole question on a density",
        "x ~ density(theta*x^(theta-1), 0 < x < 1); theta > 0",
        {"sections": ["sufficiency", "moments", "bias", "information", "umvue", "interval"], "null": "theta <= 1"},
    ),
    (
        "question-counts",
        "A whole question on counts",
        "x ~ Poisson(lambda); estimate exp(-lambda)",
        {"sections": ["sufficiency", "bias", "information", "umvue"], "null": "lambda = lambda_0"},
    ),
]

INDEX = """# Gallery

Each page is derive's own output, unedited. `python docs/gallery/generate.py` writes them all again.

| write-up | model |
|---|---|
"""


def source(name: str, model: str) -> Publishable:
    """A whole question is set as a sheet, so that its parts are asked before they are answered."""
    return derive.sheet([model]) if name.startswith("question") else derive.solve(model)


def pages() -> dict[str, str]:
    """Figures are left out, because their bytes change with Matplotlib's version."""
    written = {
        f"{name}.md": source(name, model).render("markdown", figures=False, **options)
        for name, _, model, options in ENTRIES
    }
    rows = (f"| [{topic}]({name}.md) | `{model}` |\n" for name, topic, model, _ in ENTRIES)
    return written | {"README.md": INDEX + "".join(rows)}


if __name__ == "__main__":
    for name, page in pages().items():
        (FOLDER / name).write_text(page, "utf-8", newline="\n")
