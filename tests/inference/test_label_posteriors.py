"""Posteriors of probabilities and of each label's parameters, against quadrature and SciPy."""

import numpy as np
import pytest
from scipy import integrate, stats

import derive
from derive.algebra.evaluate import evaluate

Y, G = np.array([1, 2, 5, 4, 7, 0, 1]), np.array([1, 1, 2, 2, 2, 3, 3])


def test_a_dirichlet_posterior_has_scipys_moments_intervals_and_evidence():
    derivation, data = derive.solve("x ~ Multinomial(m, p); p ~ Dirichlet(alpha)"), {"x": [[3, 0, 5]], "m": 8}
    fit, after = derivation.fit(data, alpha=[2, 1.5, 1]), np.array([5, 1.5, 6])
    assert fit.posterior.variance == pytest.approx(stats.dirichlet.var(after))
    assert np.allclose(fit.posterior.interval(0.9), stats.beta.interval(0.9, after, after.sum() - after))
    assert fit.log_evidence == pytest.approx(stats.dirichlet_multinomial.logpmf([3, 0, 5], [2, 1.5, 1], 8))
    point, found = {**data, "alpha": [2, 1.5, 1], "n": 1, "K": 3, "k": 2}, derivation.inference
    assert float(evaluate(found.posterior.log_evidence, point)) == pytest.approx(fit.log_evidence)
    assert float(evaluate(found.predictive.value, point)) == pytest.approx(1.5 / 12.5)


def test_each_label_has_its_own_posterior_and_the_evidence_multiplies():
    model = "g[i] ~ Categorical(pi); pi ~ Dirichlet(2); y[i] ~ Poisson(l[g[i]]); l[j] ~ Gamma(a[j], 1)"
    derivation, shapes = derive.solve(model), [2, 3, 4]
    fit = derivation.fit(y=Y, g=G, a=shapes)

    def moment(label, order):
        def joint(rate):
            return (
                rate**order * stats.poisson.pmf(Y[label == G], rate).prod() * stats.gamma.pdf(rate, shapes[label - 1])
            )

        return integrate.quad(joint, 0, 40, epsabs=0)[0]

    masses, firsts = (np.array([moment(label, order) for label in (1, 2, 3)]) for order in (0, 1))
    labels = stats.dirichlet_multinomial.logpmf([2, 3, 2], [2, 2, 2], 7) - np.log(210)  # one of 210 orders
    assert fit.posterior["l"].mean == pytest.approx(firsts / masses)
    assert fit.log_evidence == pytest.approx(np.log(masses).sum() + labels)
    point = {"y": Y.tolist(), "g": G.tolist(), "a": shapes, "n": 7, "K": 3}
    assert float(evaluate(derivation.inference.posterior.log_evidence, point)) == pytest.approx(fit.log_evidence)
    assert "Dirichlet" in derivation.render(sections=["posterior", "evidence", "predictive"], lang="ko")


def test_listed_probabilities_keep_the_scalar_posterior():
    model = "x ~ Multinomial(4, [p^2, 2*p*(1-p), (1-p)^2]); p ~ Beta(2, 2)"
    assert derive.solve(model).fit(x=[[1, 2, 1], [0, 3, 1]]).posterior.parameters == {"a": 2 + 7, "b": 2 + 9}
