import pytest
from sympy import Abs, Ge, Gt, Identity, Le, MatrixSymbol, Rational, ZeroMatrix, exp, pi

from derive import DataError, ModelError
from derive.domains import COUNTS, Domain, closed
from derive.expressions import Column, Dot, Entry, Label, VectorColumn, symbol
from derive.expressions.labels import Member
from derive.language import read_law, read_model, read_values, spelt_name
from derive.model import Censored, Mixture, Truncated

a, b, d, j, K, mu, p, sigma, theta = map(symbol, ["a", "b", "d", "j", "K", "mu", "p", "sigma", "theta"])
x = Column("x")


def law_of(text):
    return read_model(text).samples[0].statements[0].law


def spelt(values):
    return " ".join(map(str, values))


@pytest.mark.parametrize(
    ("text", "parameters", "constants", "sizes"),
    [
        ("x ~ Normal(mu, sigma^2)", "mu sigma", "", "n"),
        ("x ~ Normal(mu, sigma^2); known sigma", "mu", "sigma", "n"),
        ("x ~ Normal(mu, sigma^2); sigma^2 ~ IG(a, b)", "sigma", "mu a b", "n"),
        ("x ~ Normal(mu, sigma^2); mu ~ Flat(); estimate sigma", "mu sigma", "", "n"),
        ("x ~ Binomial(n, p)", "p", "n", "N"),
        ("x ~ Binomial(k, p); estimate k; known p", "k", "p", "n"),
        ("x ~ Truncated(Exp(lambda), lower=a)", "lambda", "a", "n"),
        ("x ~ Exp(theta); theta > c", "theta", "c", "n"),
        ("x ~ Poi(a); y ~ Poi(b)", "a b", "", "n_x n_y"),
        ("x[i] ~ Poi(a); y_i ~ Poi(b)", "a b", "", "n"),
        ("x[i] ~ Poi(a); y[j] ~ Poi(b)", "a b", "", "n_x n_y"),
        ("x ~ Poi(a); y[i] ~ Poi(b*x[i])", "a b", "", "n"),
        ("x ~ Poi(mu_k); mu_k ~ Gamma(a, b)", "mu_k", "a b", "n"),
        ("x ~ Bernoulli(pi)", "pi", "", "n"),
        ("x ~ Poisson(pi*e^r); -pi < r < pi", "r", "", "n"),
        ("x ~ Poisson(2*e); e > 0", "e", "", "n"),
        ("x ~ N(numpy + S*E, sd=self); known S, E", "numpy self", "S E", "n"),
        ("키 ~ N(평균, 1)", "평균", "", "n"),
        ("z[i] ~ Cat(pi); x[i] ~ Poi(rate[z[i]]); latent z", "pi rate", "K", "n"),
        ("y[i] ~ N(X[i] @ w, 1); w[j] ~ N(m[j], tau^2)", "w", "m tau", "n"),
    ],
)
def test_roles(text, parameters, constants, sizes):
    model = read_model(text)
    assert (spelt(model.parameters), spelt(model.constants)) == (parameters, constants)
    assert spelt(sample.size for sample in model.samples) == sizes


@pytest.mark.parametrize(
    "text",
    [
        "x ~ N(θ, σ²); θ ~ N(μ₀, 1)",
        "x_i ~ gaussian(theta, sigma**2)  # the data\n\ntheta ~ NORMAL(mu_0,\n var=1)",
        r"x_i \mid \theta \overset{iid}{\sim} \mathcal{N}(\theta, \sigma^{2}); \theta \sim \text{Normal}(\mu_0, 1)",
        "x_1, ..., x_n ~ Normal(var=sigma^2, mean=theta); theta ~ Normal(mu_0, 1).",
    ],
)
def test_spellings_agree(text):
    model, plain = read_model(text), read_model("x ~ Normal(theta, sigma^2); theta ~ Normal(mu_0, 1)")
    assert (model.samples, model.priors, model.parameters) == (plain.samples, plain.priors, plain.parameters)


@pytest.mark.parametrize(
    ("spread", "keyword"),
    [
        *((each, "var") for each in ("sigma^2", "sigma^2/k", "2^2", "1", "s^2 + t^2", "2*s^2", r"\frac{s^2}{k}")),
        *((each, "sd") for each in ("sigma", "sigma_1", "sigma[g[i]]")),
        *((each, None) for each in ("4", "s", "sqrt(s^2 + t^2)", "1/s^2", "2*sigma", "s^2 - t^2", "s^4")),
    ],
)
def test_the_spread_of_a_normal_is_never_guessed(spread, keyword):
    if keyword:
        assert list(law_of(f"x ~ Normal(mu, {spread})").arguments) == ["mean", keyword]
    else:
        with pytest.raises(ModelError) as refusal:
            read_model(f"x ~ Normal(mu, {spread})")
        assert f"var={spread} or sd={spread}" in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "support"),
    [
        ("density(a)", Domain()),
        ("density(a, 0 < x <= 1)", Domain(0, 1, False, True)),
        ("density(a, x in [0, inf))", Domain(0, lower_closed=True)),
        ("density(a, 0 < x < a)", Domain(0, a, False, True)),
        ("density(a, x > b); known b", Domain(b)),
        ("density(a, |x - 1| < a)", closed(1 - a, 1 + a)),
        ("pmf(a, x > -1)", COUNTS),
        ("pmf(a, x in {0, 1, ...})", COUNTS),
        ("pmf(a, 0.5 < x < 4)", closed(1, 3, integer=True)),
    ],
)
def test_supports(typed, support):
    assert law_of(f"x ~ {typed}").support == support


def test_a_density_may_be_latex():
    assert law_of(r"x ~ density(\frac{1}{2b} e^{-|x - \mu|/b})").density == exp(-Abs(x - mu) / b) / (2 * b)


def test_constraints_are_one_inequality_each():
    found = read_model("x ~ Beta(a, b); 0.1 <= a <= pi; a, b > 0").constraints
    assert found == (Ge(a, Rational(1, 10)), Le(a, pi), Gt(a, 0), Gt(b, 0))


def test_tables_and_wrappers():
    assert law_of('x ~ pmf({"AA": p^2, "b": 1 - p^2})').probabilities == {Label("AA"): p**2, Label("b"): 1 - p**2}
    base = law_of("x ~ Exp(a)")
    assert law_of("x ~ Truncated(Exp(a), upper=4.5)") == Truncated(base, upper=Rational(9, 2))
    assert law_of('x[i] ~ Censored(Exp(a), event=d[i], side="left")') == Censored(base, Column("d"), "left")
    assert law_of("x ~ Mixture([p, 1 - p], [Exp(a), Exp(a)])") == Mixture((p, 1 - p), (base, base))


@pytest.mark.parametrize("predictor", ["X[i] @ w", "w @ X[i]", "Xᵢᵀw", r"w^\top X_i"])
def test_a_linear_predictor(predictor):
    assert law_of(f"y[i] ~ N({predictor}, 1)").values[0] == Dot(VectorColumn("X", d, 1), MatrixSymbol("w", d, 1))


def test_arrays_take_their_shape_from_their_use():
    model = read_model("y[i] ~ N(mu[g[i]], 1); mu[j] ~ N(0, 1)")
    assert model.priors[0].subject == Entry(MatrixSymbol("mu", K, 1), j)
    assert law_of("x ~ MVN(0, sigma^2 I)").values == (ZeroMatrix(d, 1), sigma**2 * Identity(d))
    assert law_of("x ~ MVN(mu, Sigma/a)").values[1] == MatrixSymbol("Sigma", d, d) / a
    assert law_of("x[i] ~ Cat(p[g[i]])").values == (Member(MatrixSymbol("p", symbol("J"), 1), Column("g")),)


@pytest.mark.parametrize(
    ("text", "underlined", "advice"),
    [
        ("k ~ Poison(rate)", "Poison", "did you mean 'Poisson'"),
        ("x ~ Normal(mu, sigma^2", "(", "never closed"),
        ("x ~ Normal(mu, sdd=2)", "sdd", "did you mean 'sd'"),
        ("x ~ Normal(mu)", "Normal(mu)", "missing its var"),
        ("x ~ Gamma(m1, m_1)", "m_1", "same as 'm1'"),
        ("x ~ Poisson(a, b)", "b", "too many"),
        ("x ~ Gamma(a, rate=b, scale=c)", "scale=c", "twice"),
        ("x ~ Poisson(expp(a))", "expp", "did you mean 'exp'"),
        ("x ~ Poisson(a/2b)", "/2b", "a/(2*b) or (a/2)*b"),
        ("x ~ Poisson(a/0)", "0", "divides by zero"),
        ("x ~ Poisson(rate); rat > 0", "rat > 0", "did you mean 'rate'"),
        ("x ~ Poisson(rate); knwn rate", "knwn rate", "did you mean 'known'"),
        ("x ~ Poisson(rate); rat ~ Flat()", "Flat()", "did you mean 'rate'"),
        ("x ~ Poisson(a); x > 0", "x", "Truncated"),
        ("x ~ Poisson(a); x ~ Exp(a)", "x", "already has"),
        ("x ~ Poisson(a); a ~ Exp(1); known a", "a", "has a prior"),
        ("x ~ Poisson(a); a ~ Exp(b); b ~ Exp(a)", "a", "circle"),
        ("x ~ Beta(a, b); 0 < a, b < 1", "0 < a, b < 1", "ambiguous"),
        ("x ~ Dirichlet(c*m)", "c*m", "capital letter"),
        ("x ~ density(a, y > 0)", "y > 0", "its own variable"),
        ("x ~ pmf({0: p, 0: 1 - p})", "0", "twice"),
        ("x ~ Mixture([a, b], [Exp(1), Exp(2)])", "[a, b]", "add up to 1"),
        ("y[i] ~ N(X[i] @ w, 1); w ~ N(0, 1)", "N(0, 1)", "w[j] ~"),
        ("y[i] ~ N(a*x[i], 1); a ~ N(x[i], 1)", "x[i]", "cannot depend on the data"),
    ],
)
def test_a_refusal_underlines_its_cause(text, underlined, advice):
    with pytest.raises(ModelError) as refusal:
        read_model(text)
    message, shown, marks = str(refusal.value).splitlines()
    assert advice in message
    assert shown[marks.index("^") : len(marks)] == underlined


def test_a_refusal_names_its_line():
    with pytest.raises(ModelError, match=r"^line 3"):
        read_model("x ~ Poisson(a)\n# the prior\na ~ Gama(1, 1)")


@pytest.mark.parametrize("text", ["", "# nothing", "theta > 0", "x ~ Normal(0, 1)", None])
def test_a_model_needs_data_and_a_parameter(text):
    with pytest.raises(ModelError):
        read_model(text)


def test_one_law():
    assert read_law("Binomial(10, ½)").values == (10, Rational(1, 2))
    assert read_law("t ~ density(2*t, 0 < t < 1)").density == 2 * Column("t")


def test_values_and_names_from_a_command_line():
    model = read_model("x[i] ~ Poisson(a*rate[g[i]]); known a")
    assert read_values({"a": "1/4", "x": "1,0,2", "g": '[u, "v w", u]'}, model) == {
        "a": 0.25,
        "x": [1, 0, 2],
        "g": ["u", "v w", "u"],
    }
    assert [spelt_name(name) for name in ("μ₀", r"\mu_0", "mu_0")] == ["mu_0"] * 3
    with pytest.raises(DataError, match="with a point"):
        read_values({"a": "0,5"}, model)
