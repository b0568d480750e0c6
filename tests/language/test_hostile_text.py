from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from derive import DeriveError, LimitExceeded
from derive.language import read_formula, read_law, read_model
from tests.reference import MODELS

QUICK = settings(max_examples=80, derandomize=True, deadline=None, database=None)
SETTINGS = [
    read_model(text)
    for text in (
        "x ~ Normal(mu, sigma^2); mu ~ Normal(mu_0, tau^2)",
        "y[i] ~ Normal(X[i] @ w, sigma^2)",
        "z[i] ~ Categorical(pi); x[i] ~ MVN(mu[z[i]], Sigma[z[i]]); latent z",
        'x ~ pmf({"AA": p, "b": 1 - p}); y ~ Poisson(mu)',
    )
]
ATOMS = r"""
x y X w n K d i j k e I T p pi mu sigma Sigma mu_0 x_i x[i] X[i] mu[z[i]] z[i] x_{ik} n_k xbar \bar{x} \hat\mu L \ell
0 1 2 0.5 1e3 -1 inf ... "AA" const x_{(1)} x_1 x_n [1,2] \mathbf{1} Q
"""
SHAPES = r"""
(A) A+B A-B A*B A/B A^B A@B A_B A_{B} A^{B} A[B] A! A' -A |A| ‖A‖ ‖A‖_1 [A,B] (A,B) {A:B} A·B A=B A<B A≤B≤A A∈[A,B]
A∈{A,...,B} \frac{A}{B} \binom{A}{B} \sqrt{A} \sqrt[A]{B} √(A) \hat{A} \bar{A} \tilde{A} \sum(A) \sum_i(A) \sum_k(A)
\sum_{i=A}^{B}A \sum_{i:A=B}A \prod_{k=1}^K(A) \max_i(A) \int_A^B(A)dt \ln\,A\,B \log_{A}B \sin^{A}B sum(A) mean(A)
min(A,B) median(A,B) diag(A) exp(A) log(A) gamma(A) beta(A,B) zeta(A) tr(A) det(A) inv(A) floor(A) atan2(A,B) L(A)
\ell'(A) P(A|B) E[A] I(A) I_A(B) \psi'(A) \zeta'(A) S(A) \frac{dA}{dB} d/dA\,B \nabla_A\,B \frac{∂^2A}{∂B^2} 1[A=B]
\arg\max_A\,B ⟨A,B⟩ ⌊A⌋ A^T A^{-1} A+...+B A\,B \begin{cases}A&A<B\\B&\text{otherwise}\end{cases}
\begin{pmatrix}A\\B\end{pmatrix}
"""
STATEMENTS = r"""
x~Normal(A,var=B) x[i]~Poisson(A) A~Gamma(A,B) x~density(A,B) x~density(A,A<x<B) x~pmf({A:B,B:A}) x~pmf(A,x∈{A,B}) A>B
x~MVN(A,B) x~Categorical(A) x~Multinomial(A,B) A~Dirichlet(B) A~Wishart(A,B) x~Truncated(Exp(A),lower=B)
x~Censored(Exp(A),event=B) A~B x~Mixture([A,B],[Exp(A),Poi(B)]) known\,A estimate\,A latent\,A z[i]~Categorical(pi)
A~Flat() x~Normal(A,B)
"""


def filled(shapes, parts):
    def fill(shape, a, b):
        return "".join({"A": f" {a}", "B": f" {b}"}.get(letter, letter) for letter in shape)

    return st.builds(fill, st.sampled_from(shapes.split()), parts, parts)


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS.split()), lambda inner: filled(SHAPES, inner), max_leaves=6)
MODEL_TEXTS = st.lists(filled(STATEMENTS, EXPRESSIONS), min_size=1, max_size=3).map("; ".join)


@st.composite
def damaged(draw, texts):
    text = draw(texts)
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.text(max_size=2)) + text[start + draw(st.integers(0, 3)) :]


@QUICK
@given(MODEL_TEXTS | damaged(st.sampled_from(MODELS)) | st.text())
def test_any_text_is_a_model_or_a_refusal(text):
    with suppress(DeriveError):
        read_law(text.partition("~")[2])
    with suppress(DeriveError):
        assert read_model(text).parameters


@QUICK
@given(EXPRESSIONS | damaged(EXPRESSIONS) | st.text(), st.sampled_from(SETTINGS))
def test_any_text_is_a_formula_or_a_refusal(text, model):
    with suppress(DeriveError):
        assert read_formula(text, model).sides


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9",
        "(" * 10_000 + "mu" + ")" * 10_000,
        "(" * 500 + "mu" + ")" * 500,
        "(mu + sigma + tau + mu_0)^500",
        "factorial(10^9)",
        "mu + " * 250_000,
        "1e999999999",
        "exp(10^9*log(9))",
        "exp(exp(exp(100)))",
        "9^(mu + 10^9)",
        "9^(10^9*mu)",
        "((mu + 1)^9999)^9999",
        "binomial(10^9, 5*10^8)",
        "gamma(mu + 10^9)",
        "mu" + "^2" * 3000,
        "mu" + "!" * 3000,
        "mu*" + "-" * 3000 + "mu",
        "ln " * 2000 + "mu",
        "*".join(f"(mu + {k})" for k in range(1, 60)),
        "*".join(["9^999"] * 900),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_past_a_limit_is_refused(text):
    with pytest.raises(LimitExceeded, match="the limit is"):
        read_formula(text, SETTINGS[0])
    with pytest.raises(LimitExceeded, match="the limit is"):
        read_model(f"x ~ Poisson(mu*{text})")


def test_too_many_parameters_are_refused():
    with pytest.raises(LimitExceeded, match="parameters"):
        read_model(f"y[i] ~ Poisson({' + '.join(f'b{k}*x{k}[i]' for k in range(40))})")


def test_large_numbers_of_real_use_are_read():
    formula = read_formula(r"\binom{1000}{400} mu^{400} (1 - mu)^{600} + 1000! + 0.4^400", SETTINGS[0])
    assert formula.sides[0].value.is_Add


def test_text_is_never_executed(tmp_path):
    with pytest.raises(DeriveError):
        read_model(f"x ~ Poisson(open('{tmp_path}/made', 'w').write('x'))")
    assert not list(tmp_path.iterdir())


def test_threads_read_the_same_models():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_model, MODELS[:60])) == [read_model(text) for text in MODELS[:60]]
