from random import Random

import pytest
from scipy import stats

import derive

TWINS = {
    "Binomial(10, 1/2)": stats.binom(10, 0.5),
    "Poisson(2.5)": stats.poisson(2.5),
    "DiscreteUniform(1, 6)": stats.randint(1, 7),
    "Normal(1, sd=2)": stats.norm(1, 2),
    "Gamma(2.5, rate=3)": stats.gamma(2.5, scale=1 / 3),
    "Uniform(1, 6)": stats.uniform(1, 5),
    "density(x/8, 0 < x < 4)": stats.powerlaw(2, scale=4),
    "Truncated(Normal(0, 1), lower=1)": stats.truncnorm(1, 99),
}


@pytest.mark.parametrize("law", TWINS)
def test_agrees_with_scipy(law):
    ours, twin, random = derive.distribution(law), TWINS[law], Random(law)
    is_discrete = hasattr(twin, "pmf")
    for _ in range(5):
        low, high = sorted(random.randint(-8, 30) / 4 + (0 if is_discrete else 0.01) for _ in range(2))
        assert ours.density(high) == pytest.approx(twin.pmf(high) if is_discrete else twin.pdf(high))
        assert ours.probability(low, high) == pytest.approx(twin.cdf(high) - twin.cdf(low - 1e-9), abs=1e-8)


def test_the_numbers_of_a_first_lesson():
    assert derive.distribution("Binomial(10, 1/2)").likelihood([2, 5, 7]) == pytest.approx(45 * 252 * 120 / 1024**3)
    assert derive.distribution("Normal(0, 1)").likelihood([-1, 0, 1]) == pytest.approx(0.02336, abs=5e-6)
    assert derive.distribution('pmf({"H": 0.3, "T": 0.7})').likelihood(["H", "T", "H"]) == pytest.approx(0.063)


def test_a_point_with_mass_inside_a_continuous_law_is_counted():
    law = derive.distribution("Mixture([0.3, 0.7], [Constant(0), Exponential(2)])")
    assert law.probability(0, 0) == pytest.approx(0.3)
    assert law.probability(0, 1) == pytest.approx(0.3 + 0.7 * stats.expon.cdf(2))


def test_the_working_is_shown():
    assert "= 1/216" in derive.distribution("DiscreteUniform(1, 6)").likelihood([1, 4, 4]).render()
    assert "Φ(1.96) − Φ(−1.96)" in derive.distribution("Normal(0, 1)").probability(-1.96, 1.96).render(lang="ko")


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        ("Normal(mu, 1)", "in place of mu"),
        ("Bernoulli(2)", "outside"),
        ("density(x, 0 < x < 1)", "integrates to 1/2"),
        ("Flat()", "inside a model"),
        ("MVN([0, 0], cov=I)", "vector"),
    ],
)
def test_what_is_no_distribution_is_refused(law, cause):
    with pytest.raises(derive.ModelError, match=cause):
        derive.distribution(law)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda law: law.density(float("nan")), "not a number"),
        (lambda law: law.density("tall"), "not a number"),
        (lambda law: law.probability(2, 1), "above"),
        (lambda law: law.likelihood([]), "one or more"),
    ],
)
def test_a_bad_question_is_refused(ask, cause):
    with pytest.raises(derive.DataError, match=cause):
        ask(derive.distribution("Normal(0, 1)"))
