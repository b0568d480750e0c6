"""A model as a book prints it is the same model as its plain spelling, or is refused."""

from dataclasses import replace

import pytest

from derive import LimitExceeded, ModelError
from derive.language import read_model

LINE = "y[i] ~ Normal(a + b*x[i], sigma^2)"
POWER = "x ~ density(theta*x^(theta-1), 0 < x < 1); theta > 0"
SCALED = "x ~ Normal(0, s^2); s^2 ~ "
TWINS = [
    ("x ~ Poisson(l); n = 1", "x ~ Poisson(l); single x"),
    ("y_i = a + b x_i + e_i; e_i ~ N(0, sigma^2)", LINE),
    (r"y_i = a + b x_i + \sigma \epsilon_i, \quad \epsilon_i \overset{iid}{\sim} N(0, 1)", LINE),
    ("y_i ~ N(m_i, σ²) where m_i = a + b x_i", LINE),
    ("y_i ~ Bern(p_i); log(p_i/(1-p_i)) = a + b x_i", "y[i] ~ Bernoulli(logistic(a + b*x[i]))"),
    ("P(y_i = 1 | x_i) = Phi(a + b*x_i)", "y[i] ~ Bernoulli(Phi(a + b*x[i]))"),
    ("f(x|theta) = theta*x^(theta-1), 0 < x < 1, theta > 0", POWER),
    ("f(x; θ) = θ x^(θ-1) I_{(0,1)}(x), θ > 0", POWER),
    (r"f(x;\theta) = \begin{cases} \theta x^{\theta-1} & 0<x<1 \\ 0 & \text{otherwise} \end{cases}; \theta>0", POWER),
    ("f(x|t) = t/x^2, 0 < t <= x < inf", "x ~ density(t/x^2, x >= t); t > 0"),
    ("P(X = k) = p(1-p)^k, k = 0, 1, …", "x ~ pmf(p*(1-p)^x, x >= 0)"),
    ("P(x=0) = p/2, P(x=1) = p/2, P(x=2) = 1-p", "x ~ pmf({0: p/2, 1: p/2, 2: 1-p})"),
    ("x ~ N(mu, 1); p(mu) ∝ 1", "x ~ Normal(mu, 1); mu ~ Flat()"),
    ("y ~ N(X beta, sigma^2 I)", "y[i] ~ Normal(X[i] @ beta, sigma^2)"),
    ("x ~ N(mu, Sigma)", "x ~ MVN(mu, Sigma)"),
    ("x ~ p N(a, 1) + (1-p) N(b, 1)", "x ~ Mixture([p, 1-p], [Normal(a, 1), Normal(b, 1)])"),
    ("y_ij ~ N(mu_i, sigma^2)", r"y_{i,j} \sim N(\mu_i, \sigma^2)"),
    ("x ~ NegBin(r, p), r known, 0 < p < 1/2", "x ~ NegativeBinomial(r, p); known r; 0 < p < 1/2"),
    ("y_i ~ N(a + b x_i, sigma^2), where a, sigma are known", LINE + "; known a, sigma"),
    ("x ~ N(mu, sigma^2); known sigma = 2", "x ~ Normal(mu, 2^2)"),
    (SCALED + r"\text{Inv-Gamma}(a, b)", SCALED + "InverseGamma(a, b)"),
    (SCALED + "Inv-χ²(k, t^2)", SCALED + "ScaledInvChiSquared(k, t^2)"),
    ("(x_1, x_2) ~ Multinomial(m, (p, 1-p))", "x ~ Multinomial(m, [p, 1-p]); single x"),
    ("log y_i = a + e_i; e_i ~ N(0, sigma^2)", "ln y_i ~ N(a, sigma^2)"),
    ("x_n ~ Bernoulli(mu)", "x ~ Bernoulli(mu)"),
    ("(x_1, x_2) ~ Multinomial(m; p, 1-p)", "x ~ Multinomial(m, [p, 1-p]); single x"),
    ("(x_1, ..., x_k) ~ Multinomial(m, p_1, ..., p_k)", "x ~ Multinomial(m, p); single x"),
    ("x ~ Categorical(p); p ~ Dir(a_1, ..., a_K)", "x ~ Categorical(p); p ~ Dirichlet(a)"),
    (
        "(x_1, x_2, x_3) ~ Multinomial(m, (p_1, p_2, p_3)); (p_1, p_2, p_3) ~ Dirichlet(1, 2, 3)",
        "x ~ Multinomial(m, p); p ~ Dirichlet([1, 2, 3]); single x",
    ),
    ("x ~ Categorical(p_1, p_2); p_2 = 1 - p_1", "x ~ Categorical([p_1, 1 - p_1])"),
]


def meaning(text):
    return replace(read_model(text), text="", definitions={})


@pytest.mark.parametrize(("printed", "plain"), TWINS)
def test_a_books_spelling_is_the_plain_model(printed, plain):
    assert meaning(printed) == meaning(plain)


@pytest.mark.parametrize(
    ("text", "offers"),
    [
        ("y_j ~ N(theta_j, sigma_j^2); theta_j ~ N(mu, tau^2)", ["latent theta", "theta[j]"]),
        ("x[i] ~ density(b/e*(x[i]/e)^(b-1)*exp(-(x[i]/e)^b), x > 0)", ["exp(1)", "estimate e"]),
        ("y ~ N(a + b*x, sigma^2)", ["x[i]", "estimate x"]),
        ("y[i, j] ~ N(mu[i], sigma^2)", ["y_ij", "Latin letter"]),
        ("x ~ Bin(n, p); n = 1", ["single x", "put 1"]),
        ("x ~ N(mu, sigma^2) with known sigma, mu > 0", ["; known", "';'"]),
    ],
)
def test_two_readings_are_both_offered(text, offers):
    with pytest.raises(ModelError) as refusal:
        read_model(text)
    assert [offer for offer in offers if offer not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = b; b = a; x ~ N(a, 1)", "in terms of itself"),
        ("x ~ N(mu, 1); q = 3", "no other statement uses 'q'"),
        ("x ~ N(mu, 1); n = 20", "comes with the data"),
        ("log x ~ Poisson(l)", "continuous"),
        ("(x, y) ~ N(mu, Sigma)", "a name of their own"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(ModelError, match=cause):
        read_model(text)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x ~ N(mu_1, sigma^2); y ~ N(mu_2, sigma^2)", ["mu_1", "mu_2", "sigma"]),
        ("y ~ N(mu, sigma_n^2); sigma_n ~ HalfNormal(1); estimate mu", ["mu", "sigma_n"]),
    ],
)
def test_the_parameters_are_listed_as_a_book_lists_them(text, names):
    assert [name.name for name in read_model(text).parameters] == names


def test_definitions_that_double_at_each_step_are_refused():
    doubling = "; ".join(f"a_{step} = a_{step + 1} + a_{step + 1}" for step in range(1, 30))
    with pytest.raises(LimitExceeded):
        read_model(f"x ~ N(a_1, 1); {doubling}")
