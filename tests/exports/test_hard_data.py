"""Where an objective's terms nearly cancel, or a covariate is far from ordinary, each target is right or refuses."""

import mpmath
import numpy as np
import pytest
from scipy import optimize, special

import derive
from tests.exports.targets import RUNNERS, Job
from tests.exports.test_agreement import in_full
from tests.reference import solved

Z, COVARIATE = np.random.default_rng(3).normal(size=(2, 12))
TARGETS = [
    "Python",
    "C",
    pytest.param("R", marks=pytest.mark.exhaustive),
    pytest.param("Numba", marks=pytest.mark.exhaustive),
]
SCORES = {
    "x ~ Beta(a, a)": (0.5, lambda a, x: mpmath.log(x * (1 - x)) + 2 * mpmath.digamma(2 * a) - 2 * mpmath.digamma(a)),
    "x ~ Gamma(a, rate=a)": (1, lambda a, x: mpmath.log(a * x) + 1 - x - mpmath.digamma(a)),
}
SPOILT = {
    "x ~ Beta(a, a)": 0.5 + 1e-7 * Z,
    "x ~ Beta(a, b)": 0.3 + 1e-6 * Z,
    "x ~ Gamma(a, rate=a)": 1 + 1e-7 * Z,
    "x ~ Gamma(1/a, rate=1/a)": 1 + 1e-7 * Z,
    "x ~ Nakagami(a, b)": 3 + 1e-7 * Z,
}


def shape_for(score, rows):
    return mpmath.findroot(lambda a: a * sum(score(a, x) for x in rows), (1e6, 1e9), "anderson")


@pytest.mark.parametrize("model", SPOILT)
def test_a_fit_refuses_a_shape_that_rounding_would_spoil(model):
    with pytest.raises(derive.DeriveError, match="rounding"):
        solved(model).fit(x=SPOILT[model])


@pytest.mark.parametrize("target", TARGETS)
def test_so_does_an_export(target):
    jobs = [Job(model, {"x": x.tolist()}) for model, x in SPOILT.items() if "1/a" not in model]
    assert RUNNERS[target](jobs) == [None] * len(jobs)


@pytest.mark.parametrize("target", TARGETS)
@mpmath.workdps(40)
def test_a_shape_of_ten_million_keeps_its_digits(target):
    for model, (centre, score) in SCORES.items():
        job = Job(model, {"x": (centre + 1e-4 * Z).tolist()})
        rows = [*map(mpmath.mpf, job.data["x"])]
        shape = shape_for(score, rows)
        assert [*RUNNERS[target]([job]), dict(in_full(job))] == [{"a": pytest.approx(float(shape), rel=1e-7)}] * 2


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("x", "unit"), [(COVARIATE, 1e-12), (np.r_[1e6, COVARIATE[1:]], 1)], ids=["tiny", "far"])
def test_a_logistic_regression_on_an_awkward_covariate(target, x, unit):
    y, design = 1.0 * (Z + COVARIATE > 0), np.column_stack([np.ones(12), x])
    a, b = optimize.root(lambda w: (y - special.expit(design @ w)) @ design, [0, 2], tol=1e-12).x
    named = Job("y[i] ~ Bernoulli(logistic(a + b*x[i]))", {"y": y.tolist(), "x": (unit * x).tolist()})
    matrix = Job("y[i] ~ Bernoulli(logistic(X[i] @ w))", {"y": y.tolist(), "X": (design * [1, unit]).tolist()})
    by_name, by_place = RUNNERS[target]([named, matrix])
    assert [by_name["a"], by_name["b"]] == pytest.approx([a, b / unit])
    assert by_place["w"] == pytest.approx([a, b / unit])


@pytest.mark.parametrize("target", TARGETS)
def test_a_waiting_time_of_zero_does_not_spoil_the_start(target):
    y, design = np.r_[0, abs(Z[1:])], np.column_stack([np.ones(12), COVARIATE])
    a, b = optimize.root(lambda w: (1 - y * np.exp(design @ w)) @ design - w, [0, 0], tol=1e-12).x
    model = "y[i] ~ Exponential(rate=exp(a + b*x[i])); a ~ N(0, 1); b ~ N(0, 1)"
    assert RUNNERS[target]([Job(model, {"y": y.tolist(), "x": COVARIATE.tolist()})]) == [
        pytest.approx({"a": a, "b": b})
    ]
