"""Every row of the published table, against quadrature of likelihood times prior."""

import runpy
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import integrate

import derive
from derive.algebra.evaluate import evaluate
from derive.algebra.points import valid_points

TABLE = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "conjugate_pairs.py"))
SINGLE = [model for model in TABLE["MODELS"] if model.count(";") == 1]
solve = cache(derive.solve)


def fitted(model, rows=6):
    derivation = solve(model)
    point = next(valid_points(derivation.solution.problem, sizes=(rows,)))
    given = derivation.solution.problem.model
    names = [name.name for name in (*given.constants, *given.samples[0].columns)]
    return derivation, point, derivation.fit({name: np.array(point[name], float)[()] for name in names})


@pytest.mark.exhaustive
def test_the_published_table_is_current():
    rows = "".join(TABLE["row"](model, solve(model)) for model in TABLE["MODELS"])
    assert TABLE["PAGE"].read_text("utf-8") == TABLE["OPENING"] + rows, "run python docs/conjugate_pairs.py"
    assert len(TABLE["MODELS"]) >= 30


@pytest.mark.parametrize("model", SINGLE)
def test_posterior_and_evidence_match_quadrature(model):
    derivation, point, fit = fitted(model)
    ((name, mode),), outcome, posterior = fit.items(), fit.outcome, fit.posterior
    power = 2 if f"{name}^2 ~" in model else 1
    domain, centre = derivation.solution.problem.domains[derivation.solution.problem.parameters[0]], mode**power
    is_angle = posterior.family == "VonMises"
    lower, upper = (centre - np.pi, centre + np.pi) if is_angle else (evaluate(domain.lower, point), domain.upper)
    lower = centre if posterior.family == "Pareto" else lower

    def area(weight, end=upper):
        def height(u):
            theta = np.float64(np.angle(np.exp(1j * u)) if is_angle else u ** (1 / power))
            return weight(u) * np.exp(outcome.loglik(theta) + outcome.log_prior(theta) - fit.loglik)

        cuts = [float(lower), min(centre, float(end)), float(end)]
        return sum(integrate.quad(height, a, b, epsabs=0, epsrel=1e-9)[0] for a, b in pairwise(cuts) if a < b)

    whole = area(lambda u: 1)
    assert posterior.family is not None
    assert fit.log_evidence == approx(np.log(whole) + fit.loglik, rel=1e-7)
    assert float(evaluate(derivation.inference.evidence.value, point)) == approx(whole * np.exp(fit.loglik), rel=1e-6)
    assert posterior.mean == approx(area(lambda u: u) / whole, rel=1e-6)
    assert posterior.variance == approx(area(lambda u: (u - posterior.mean) ** 2) / whole, rel=1e-5)
    assert [area(lambda u: 1, end) / whole for end in posterior.interval(0.9)] == approx([0.05, 0.95], abs=1e-6)


@pytest.mark.parametrize("model", [TABLE["MODELS"][place] for place in (1, 6, 7, 14, 16, 32, 34)])
def test_predictive_is_the_ratio_of_two_evidences(model):
    derivation, point, _ = fitted(model)
    columns = {name: values for name, values in point.items() if isinstance(values, list)}
    before = {**point, "n": 5, **{f"{name}_new": values[5] for name, values in columns.items()}}
    before |= {name: values[:5] for name, values in columns.items()}
    evidence, predictive = derivation.inference.evidence.value, derivation.inference.predictive.value
    assert float(evaluate(predictive, before)) == approx(float(evaluate(evidence, point) / evaluate(evidence, before)))


def test_the_rule_of_succession():
    predictive = derive.solve("x ~ Bernoulli(p); p ~ Uniform(0, 1)").inference.predictive.value
    assert float(evaluate(predictive, {"x": [1, 1, 1, 1, 0], "n": 5, "x_new": 1})) == approx((4 + 1) / (5 + 2))


@pytest.mark.parametrize(("model", "scale"), [(TABLE["MODELS"][-2], "sigma"), (TABLE["MODELS"][-1], "tau")])
def test_joint_posterior_matches_quadrature(model, scale):
    _, _, fit = fitted(model)
    outcome, posterior = fit.outcome, fit.posterior
    mu, u = np.meshgrid(fit["mu"] + np.sinh(np.linspace(-8, 8, 801)), np.exp(np.linspace(-9, 14, 461)), indexing="ij")
    at = {"mu": mu.ravel(), scale: np.sqrt(u.ravel()) if scale == "sigma" else u.ravel()}
    at = [at[name] for name in fit]
    density = np.exp(outcome.loglik(*at) + outcome.log_prior(*at)).reshape(mu.shape)
    weights = density * np.hypot(1, mu - fit["mu"]) * u * 0.02 * 0.05
    assert posterior.family.startswith("Normal–") and posterior["mu"].family == "StudentT"
    assert fit.log_evidence == approx(np.log(weights.sum()), rel=1e-6)
    assert posterior.mean == approx({"mu": np.average(mu, weights=weights), scale: np.average(u, weights=weights)})
    assert posterior["mu"].variance == approx(np.average((mu - posterior["mu"].mean) ** 2, weights=weights), rel=1e-4)
    below = np.cumsum(weights.sum(1)) - weights.sum(1) / 2
    assert np.interp(posterior["mu"].interval(0.9), mu[:, 0], below / weights.sum()) == approx([0.05, 0.95], abs=1e-3)
