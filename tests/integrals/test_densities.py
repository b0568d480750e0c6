import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from sympy import Integral, Sum

from derive import ModelError
from derive.algebra.evaluate import evaluate, holds
from derive.algebra.facts import Facts
from derive.domains import OPEN_UNIT, POSITIVE
from derive.expressions import symbol
from derive.integrals import density, require_normalised, restrictions, survival
from derive.language import read_model

FACTS = Facts({symbol("a"): POSITIVE, symbol("b"): POSITIVE, symbol("p"): OPEN_UNIT})
POINT = {"a": 1.7, "b": 0.6, "p": 0.3, "m": -0.4}
poisson, normal, weibull = stats.poisson(1.7), stats.norm(1.7, 0.6), stats.weibull_min(1.7, scale=0.6)


def statement_of(text):
    return read_model(text).samples[0].statements[0]


def value_of(expression, **row):
    return float(evaluate(expression, {**POINT, **{name: [value] for name, value in row.items()}}))


@pytest.mark.parametrize(
    ("law", "row", "expected"),
    [
        ("Truncated(Poisson(a), lower=1)", {"x": 2}, poisson.pmf(2) / poisson.sf(0)),
        ("Truncated(Poisson(a), lower=6.5)", {"x": 8}, poisson.pmf(8) / poisson.sf(6)),
        ("Truncated(Poisson(a), lower=2, upper=9)", {"x": 2}, poisson.pmf(2) / poisson.pmf(range(2, 10)).sum()),
        ("Truncated(Geometric(p), lower=3)", {"x": 4}, 0.3 * 0.7),
        ("Truncated(Normal(a, b^2), lower=1, upper=2)", {"x": 1.2}, normal.pdf(1.2) / np.ptp(normal.cdf([1, 2]))),
        ("Truncated(Weibull(a, b), lower=-3, upper=1)", {"x": 0.5}, weibull.pdf(0.5) / weibull.cdf(1)),
        ("Truncated(Pareto(a, b), lower=1)", {"x": 2}, stats.pareto.pdf(2, 0.6, scale=1.7)),
        ("Censored(Weibull(a, b), event=d[i])", {"x": 0.5, "d": 1}, weibull.pdf(0.5)),
        ("Censored(Weibull(a, b), event=d[i])", {"x": 0.5, "d": 0}, weibull.sf(0.5)),
        ('Censored(Weibull(a, b), event=d[i], side="left")', {"x": 0.5, "d": 0}, weibull.cdf(0.5)),
        ("Censored(Weibull(a, b), upper=u[i])", {"x": 0.5, "u": 0.9}, weibull.cdf(0.9) - weibull.cdf(0.5)),
        ("Censored(Weibull(a, b), upper=u[i])", {"x": 0, "u": 0.9}, weibull.cdf(0.9)),
        ("Censored(Pareto(a, b), event=d[i])", {"x": 1, "d": 0}, 1),
        (
            "Censored(Truncated(Weibull(a, b), lower=0.2), event=d[i])",
            {"x": 1, "d": 0},
            weibull.sf(1) / weibull.sf(0.2),
        ),
        (
            "Censored(Mixture([p, 1-p], [Uniform(0, 1), Weibull(a, b)]), event=d[i])",
            {"x": 2, "d": 0},
            0.7 * weibull.sf(2),
        ),
        ("Mixture([p, 1-p], [Constant(0), Poisson(a)])", {"x": 0}, 0.3 + 0.7 * poisson.pmf(0)),
        ("Mixture([p, 1-p], [Constant(0), Normal(a, b^2)])", {"x": 0}, 0.3),
        ("Mixture([p, 1-p], [Uniform(0, 1), Normal(a, b^2)])", {"x": 1.5}, 0.7 * normal.pdf(1.5)),
        ("pmf({0: p^2, 1: 2*p*(1-p), 2: (1-p)^2})", {"x": 1}, 0.42),
    ],
)
def test_density_of_a_built_law(law, row, expected):
    statement = statement_of(f"x[i] ~ {law}")
    assert value_of(density(statement.law, statement.subject, FACTS), **row) == approx(expected)


def test_only_a_censored_value_may_lie_below_a_threshold():
    statement = statement_of("x[i] ~ Censored(Pareto(a, b), event=d[i])")
    (condition,) = restrictions(statement.law, statement.subject)
    assert holds(condition, {**POINT, "x": [1], "d": [0]})
    assert not holds(condition, {**POINT, "x": [1], "d": [1]})


@pytest.mark.parametrize(
    ("formula", "upper"),
    [
        ("a*x^(a-1), 0 < x < 1", 1),
        ("a^2/(1+a)*(1+x)*exp(-a*x), x > 0", np.inf),
        ("a/b*((x-m)/b)^(a-1)*exp(-((x-m)/b)^a), x > m", np.inf),
        ("a*exp(-x)*(1-exp(-x))^(a-1), x > 0", np.inf),
        ("a*b*exp(b*x)*exp(-a*(exp(b*x)-1)), x > 0", 15),
        ("a*b*x^(a-1)/(1+x^a)^(b+1), x > 0", np.inf),
        ("exp(-(x-m)^2/(2*a))/sqrt(2*pi*a)", np.inf),
        ("exp(-abs(x-m)/a)/(2*a)", np.inf),
        ("gamma(3*a)/(gamma(a)*gamma(2*a))*x^(a-1)*(1-x)^(2*a-1), 0 < x < 1", 1),
    ],
)
def test_typed_tail_is_closed_and_matches_quadrature(formula, upper):
    statement = statement_of(f"x ~ density({formula})")
    law, x = statement.law, statement.subject
    assert require_normalised(law, FACTS).conditions == ()
    tail = survival(law, x, FACTS.within({x: law.support}))
    assert not tail.has(Integral, Sum)
    expected, _ = integrate.quad(lambda at: value_of(law.density, x=at), 0.4, upper)
    assert value_of(tail, x=0.4) == approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    "law",
    [
        "density(2*exp(-x^2/2)/sqrt(2*pi)*Phi(m*x))",
        "density(2*exp(-(x-500)^2/2)/sqrt(2*pi)*Phi(m*(x-500)))",
        "density(2/(pi*a^2)*sqrt(a^2-x^2), -a < x < a)",
        "density(a/(2*b*gamma(1/a))*exp(-(abs(x-m)/b)^a))",
        "pmf(exp(-p*x)*(p*x)^(x-1)/factorial(x), x >= 1)",
        "pmf((x+1)*p^2*(1-p)^x, x >= 0)",
        "pmf(a*beta(x, a+1), x >= 1)",
    ],
)
def test_a_true_density_is_accepted(law):
    assert require_normalised(statement_of(f"x ~ {law}").law, FACTS).conditions == ()


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("density(a*x^a, 0 < x < 1)", r"integrates to a/\(a \+ 1\)"),
        ("density(exp(-x^2/2)/sqrt(2*pi)*Phi(m*x))", "integrates to 0.5"),
        ("density(a/x, x > 1)", "infinity"),
        ("density(4*x/a^2 - 1/a, 0 < x < a)", "negative"),
        ("density(1 + m*cos(2*pi*x), 0 < x < 1)", "negative at .* narrow"),
        ("pmf(p*(1-p)^x, x >= 1)", "sums to"),
        ("pmf({0: p, 1: p^2})", "sum to"),
        ("Mixture([p, p], [Poisson(a), Poisson(b)])", "weights"),
    ],
)
def test_a_false_density_is_refused(law, message):
    with pytest.raises(ModelError, match=message):
        require_normalised(statement_of(f"x ~ {law}").law, FACTS)


@pytest.mark.parametrize(
    ("law", "allowed", "excluded"),
    [
        ("density(m*exp(-m*x), x > 0)", 0.5, -0.5),
        ("density(m^2*x*exp(-m*x), x > 0)", 0.5, -0.5),
        ("density((m+1)*x^m, 0 < x < 1)", -0.5, -1.5),
        ("density((1 + m*x)/2, -1 <= x <= 1)", -1, 1.1),
        ("pmf(m*(1-m)^x, x >= 0)", 1, 1.1),
    ],
)
def test_a_range_that_was_left_out_is_implied(law, allowed, excluded):
    conditions = require_normalised(statement_of(f"x ~ {law}").law, FACTS).conditions
    assert all(holds(condition, {"m": allowed}) for condition in conditions)
    assert not all(holds(condition, {"m": excluded}) for condition in conditions)
