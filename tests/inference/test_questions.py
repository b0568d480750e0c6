"""The parts of an exam question: as answers to check, as sections, and as a problem sheet."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import derive
from derive.algebra.evaluate import evaluate
from derive.check.sections import first_false_line
from derive.inference import SECTIONS
from derive.phrases import say
from derive.solution import Line
from tests.reference import solved

NORMAL, POISSON, UNIFORM = "x ~ Normal(mu, sigma^2)", "x ~ Poisson(lambda)", "x ~ Uniform(0, theta)"
POWER = "x ~ density(theta*x^(theta-1), 0 < x < 1); theta > 0"
REGRESSION = "y[i] ~ Normal(X[i] @ w, sigma^2)"
EXPONENTIAL, SHIFTED = "x ~ Exponential(lambda)", "x ~ density(exp(theta - x), x > theta)"
THROUGH_ZERO, TWO_MEANS = "y[i] ~ Normal(b*x[i], sigma^2)", "x ~ Normal(a, 1); y ~ Normal(b, 1)"
SCATTER = "sum((x - xbar)^2)"
HIERARCHY = "x ~ Poisson(l); l ~ Gamma(a, b); b ~ Gamma(c, d)"

# The textbook's answer, and one with a slip.
ANSWERS = [
    (NORMAL, "sufficient", "(xbar, sum((x - xbar)^2))", "xbar"),
    ("x ~ Normal(theta, var=theta); theta > 0", "sufficient", "sum(x^2)", "sum(x)"),
    ("y[i] ~ Poisson(exp(a + b*x[i]))", "sufficient", "(sum(y), sum(x*y))", "(sum(y), sum(y^2))"),
    ("x ~ Beta(a, b)", "moments(a)", "xbar*(xbar*(1 - xbar)/mean((x - xbar)^2) - 1)", "xbar/(1 - xbar)"),
    ("x ~ Uniform(theta, 2*theta)", "bias", "-theta/(2*(n + 1))", "-theta/(n + 1)"),
    (REGRESSION, "bias(sigma^2)", "-d*sigma^2/n", "-sigma^2/n"),
    (NORMAL, "bound(sigma^2)", "2*sigma^4/n", "2*sigma^4/(n - 1)"),
    (POISSON, "delta-variance(exp(-lambda))", "lambda*exp(-2*lambda)/n", "lambda*exp(-lambda)/n"),
    (POISSON, "umvue(exp(-lambda*t))", "(1 - t/n)^sum(x)", "exp(-t*xbar)"),
    ("x ~ Normal(mu, 1)", "umvue(Phi(c - mu))", "Phi((c - xbar)*sqrt(n/(n - 1)))", "Phi(c - xbar)"),
    (NORMAL, "lower(mu)", r"\bar x - t_{n-1, \alpha/2} s/\sqrt{n}", r"\bar x - z_{\alpha/2} s/\sqrt{n}"),
    (NORMAL, "likelihood-ratio(mu = 0)", "(1 + n*xbar^2/sum((x - xbar)^2))^(-n/2)", "exp(-n*xbar^2/2)"),
    (UNIFORM, "likelihood-ratio(theta = 5)", "(max(x)/5)^n*I(max(x) <= 5)", "(max(x)/5)^n*I(max(x) >= 5)"),
    (POISSON, "score-test(lambda = 2)", "n*(xbar - 2)^2/2", "n*(xbar - 2)^2/xbar"),
    (POISSON, "wald(lambda = 2)", "n*(xbar - 2)^2/xbar", "n*(xbar - 2)^2/2"),
    ("x ~ Poisson(l); l ~ Gamma(a, b)", "bayes-risk", "a/(b*(n + b))", "a/(n + b)^2"),
    (EXPONENTIAL, "umvue(exp(-lambda*t))", "max(1 - t/sum(x), 0)^(n - 1)", "abs(1 - t/sum(x))^(n - 1)"),
    (SHIFTED, "likelihood-ratio(theta <= c)", "min(1, exp(n*(c - min(x))))", "max(1, exp(n*(c - min(x))))"),
    (THROUGH_ZERO, "likelihood-ratio(b = 0)", "(1 - sum(x*y)^2/(sum(x^2)*sum(y^2)))^(n/2)", "exp(-sum(x*y)^2/2)"),
    ("x ~ density(3*x^2/t^3, 0 < x < t)", "lower", "max(x)/(1 - alpha/2)^(1/(3*n))", "max(x)/(1 - alpha/2)^(1/n)"),
    ("x ~ Exponential(mean=a); y ~ Exponential(mean=b)", "umvue(a/b)", "(1 - 1/n_y)*xbar/ybar", "xbar/ybar"),
    (NORMAL, "umvue(mu/sigma^2)", "(n - 3)*xbar/sum((x - xbar)^2)", "(n - 1)*xbar/sum((x - xbar)^2)"),
    ("x ~ pmf({0: t^2, 1: 2*t*(1 - t), 2: (1 - t)^2}); 0 < t < 1", "sufficient", "sum(x)", "max(x)"),
    (TWO_MEANS, "score-test(a = b)", "n_x*n_y*(xbar - ybar)^2/(n_x + n_y)", "(n_x + n_y)*(xbar - ybar)^2"),
    ("x ~ Poisson(l); l ~ Gamma(a, b)", "wald(l = 2)", "n*(xbar - 2)^2/xbar", "n*(xbar - 2)^2/2"),
    (NORMAL, "umvue(mu + sigma)", f"xbar + sqrt({SCATTER}/2)*gamma((n - 1)/2)/gamma(n/2)", f"xbar + sqrt({SCATTER}/n)"),
    ("x ~ density(a*x^(a - 1)/b^a, 0 < x < b); a > 0; b > 0", "bias(a)", "2*a/(n - 2)", "a/(n - 1)"),
    ("x ~ Uniform(t - 1/2, t + 1/2)", "variance", "1/(2*(n + 1)*(n + 2))", "n/(2*(n + 1)^2*(n + 2))"),
    ("x ~ Uniform(a, b); estimate b - a", "mse(b - a)", "6*(b - a)^2/((n + 1)*(n + 2))", "4*(b - a)^2/(n + 1)^2"),
    (HIERARCHY, "conditional(b)", "Gamma(a + c, l + d)", "Gamma(c, l + d)"),
]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("model", "of", "right", "slip"), ANSWERS, ids=[each[1] for each in ANSWERS])
def test_the_answer_to_a_part_is_judged(model, of, right, slip):
    assert [solved(model).check(each, of=of).verdict for each in (right, slip)] == ["correct", "wrong"]


@pytest.mark.parametrize(
    ("model", "of", "lines", "first_error"),
    [
        (POWER, "moments", ["E[X] = theta/(theta + 1)", "theta_hat = xbar/(1 - xbar)"], None),
        (POWER, "moments", ["E[X] = theta/(theta + 1)", "theta_hat = xbar/(1 + xbar)"], 2),
        (UNIFORM, "mse", ["E[theta_hat^2] = n*theta^2/(n + 1)", "MSE = 3*theta^2/((n + 1)*(n + 2))"], 1),
        (UNIFORM, "umvue", ["M = max(x)", "E[M] = n*theta/(n + 1)", "U = (n + 1)*M/n"], None),
    ],
)
def test_the_working_for_a_part_is_marked(model, of, lines, first_error):
    verdict = solved(model).check_steps("\n".join(lines), of=of)
    assert (verdict.first_error, verdict.answer) == (first_error, "wrong" if first_error else "correct")


def test_the_bias_of_a_clipped_estimator_counts_the_clipping():
    found = solved("x ~ Poisson(a); a ~ Gamma(1/2, 1)").inference.bias.mean["a"]
    expected = stats.poisson(3 * 0.2).expect(lambda total: (total > 0) * (total - 0.5) / 4)
    assert float(evaluate(found, {"n": 3, "a": 0.2})) == pytest.approx(expected)


@pytest.mark.parametrize("model", [REGRESSION, "x ~ Cauchy(m, 1)"])
def test_a_section_is_printed_or_says_why_not(model):
    assert {step.section for step in solved(model).inference.steps(*SECTIONS)} == {*SECTIONS}


@pytest.mark.parametrize(
    ("model", "section", "words"),
    [
        ("x ~ Cauchy(m, 1)", "moments", "diverges"),
        ("x ~ Bernoulli(p); estimate 1/p", "umvue", "no unbiased estimator"),
        ("x ~ Uniform(t, t + 1)", "umvue", "does not apply"),
        ("x ~ Uniform(0, t); t >= 1", "umvue", "need not be complete"),
        (POISSON, "bayes", "needs a prior"),
    ],
)
def test_the_reason_why_a_part_has_no_answer(model, section, words):
    assert words in " ".join(solved(model).render(sections=[section]).split())


@pytest.mark.parametrize(
    ("model", "null", "statistic"),
    [
        (NORMAL, "mu = mu_0", "~ t_{n − 1}"),
        (NORMAL, "sigma <= sigma_0", "~ χ_{n − 1}²"),
        ("x ~ Exponential(a); y ~ Exponential(b)", "a = b", "~ F_{2n_x, 2n_y}"),
        (UNIFORM, "theta <= 1", "impossible under the null"),
    ],
)
def test_the_usual_statistic_falls_out(model, null, statistic):
    assert statistic in " ".join(solved(model).render(null=null).split())
    assert say("section.test", "ko") in solved(model).render(lang="ko", null=null)


@pytest.mark.parametrize(
    ("model", "null", "freedom"),
    [
        ("y[i] ~ Poisson(rate[g[i]])", "rate[j] = rate[k]", "K - 1"),
        ("x ~ MVN(mu, Sigma)", "Sigma = Sigma_0", "d*(d + 1)/2"),
        ("x ~ Gamma(a, b)", "a = b; 2*a = 2*b", "1"),
    ],
)
def test_wilks_counts_the_numbers_that_a_null_fixes(model, null, freedom):
    (step,) = (step for step in solved(model).inference.test(null).steps if step.reason == "test.wilks")
    assert str(step.values["law"].args[1]) == freedom


@pytest.mark.parametrize(
    ("model", "null"), [("x ~ Normal(mu, 1)", "mu^2 = 4"), ("x ~ Cauchy(m, 1)", "m <= 0"), (POISSON, "lambda = 0")]
)
def test_no_ratio_is_given_where_one_point_of_the_null_would_not_do(model, null):
    assert "test.ratio" not in [step.reason for step in solved(model).inference.test(null).steps]


def test_a_posterior_says_where_it_lives_if_the_data_confine_it():
    models = ("x ~ Uniform(0, t); t ~ Pareto(b, a)", "x ~ Normal(0, s^2); s^2 ~ InverseGamma(a, b)")
    assert ["0 unless" in solved(model).render(sections=["posterior"]) for model in models] == [True, False]


def test_wilks_is_not_invoked_where_the_null_leaves_a_parameter_unidentified():
    steps = solved("y[i] ~ Normal(a*exp(-k*t[i]), 1)").inference.test("a = 0").steps
    assert steps[-1].reason == "test.no_wilks"


def test_a_null_outside_the_range_is_refused():
    with pytest.raises(derive.ModelError, match="range of a parameter"):
        solved(NORMAL).render(null="sigma = -1")


def test_a_test_under_a_prior_uses_the_maximum_likelihood_estimate():
    page = solved("x ~ Poisson(l); l ~ Gamma(a, b)").render(null="l = 1")
    assert "l̂ = x̄" in page.partition("Likelihood-ratio test")[2]


def test_the_mean_of_a_product_of_independent_estimates():
    found = solved("x ~ LogNormal(m, s^2); estimate exp(m + s^2/2)").inference.bias.mean["exp(m + s**2/2)"]
    of_squares = stats.chi2(7).expect(lambda squares: np.exp(squares * 0.25 / 16), ub=400)
    expected = stats.lognorm(0.5 / 8**0.5, scale=np.e).mean() * of_squares
    assert float(evaluate(found, {"n": 8, "m": 1, "s": 0.5})) == pytest.approx(expected)


@pytest.mark.parametrize("reason", ["law.change", "law.generating", "mean.by_law", "bias.biased", "bias.mse"])
def test_a_false_line_in_a_section_is_caught(reason):
    derivation = solved(POWER)
    steps = list(derivation.inference.steps("bias"))
    place = [step.reason for step in steps].index(reason)
    *others, last = steps[place].lines
    assert first_false_line(derivation.solution, steps) is None
    steps[place] = replace(steps[place], lines=(*others, false := Line(last.left, 2 * last.right)))
    assert first_false_line(derivation.solution, steps) == false


def test_a_sheet_asks_for_just_the_parts_that_it_answers():
    sheet = derive.sheet([UNIFORM, "x ~ Cauchy(m, 1)"], sections=["bias", "umvue"]).render()
    problems, solutions = (re.split(r"Problem \d|Solution \d", half)[1:] for half in re.split("(?=Solution 1)", sheet))
    for texts in (problems, solutions):
        assert [re.findall(r"(?m)^\((\w)\) ", text) for text in texts] == [["a", "b", "c"], []]
    assert "(c) Find a complete sufficient statistic. Find the UMVUE of θ." in problems[0]
