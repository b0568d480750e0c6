import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import derive
from derive.estimator.partitioned import PartitionedObservations

RANDOM = np.random.default_rng(11)
FRAME = pd.DataFrame({"g": RANDOM.choice(list("abcd"), 300), "x": RANDOM.normal(size=300)})
FRAME["y"] = RANDOM.gamma(3, size=300) + 2 * (FRAME.g == "b")
POOLED = "y[i] ~ Normal(mu[g[i]], sigma^2)"
GENOTYPES = "[p^2, 2*p*(1-p), (1-p)^2]"


def streamed(model, columns, **constants):
    """In chunks that at first lack some labels, through two accumulators."""
    left, right = (derive.solve(model).accumulator(**constants) for _ in range(2))
    for rows in (slice(0, 1), slice(1, 3), slice(3, 100)):
        left.update({name: values[rows] for name, values in columns.items()})
    right.update({name: values[100:] for name, values in columns.items()})
    return left.merge(pickle.loads(pickle.dumps(right))).fit()


def test_group_means_and_a_pooled_variance_far_from_the_origin():
    far = FRAME.assign(y=FRAME.y + 1e9)
    near = far.assign(y=far.y - 1e9)
    fit, residuals = streamed(POOLED, far), near.y - near.groupby("g").y.transform("mean")
    assert list(fit.labels["mu"]) == list("abcd")
    assert fit["mu"] == pytest.approx(far.groupby("g").y.mean().to_numpy(), rel=1e-15)
    assert fit["sigma"] == pytest.approx(residuals.std(ddof=0), rel=1e-12)
    assert fit.se["mu"] == pytest.approx(fit["sigma"] / np.sqrt(near.groupby("g").size().to_numpy()))
    assert fit.loglik == pytest.approx(stats.norm.logpdf(residuals, 0, fit["sigma"]).sum())


def test_a_shared_slope():
    fit = streamed("y[i] ~ Normal(a[g[i]] + b*x[i], sigma^2)", FRAME)
    expected = np.linalg.lstsq(np.c_[pd.get_dummies(FRAME.g).to_numpy(float), FRAME.x], FRAME.y)[0]
    assert [*fit["a"], fit["b"]] == pytest.approx(expected)


def test_a_shared_shape():
    fit = streamed("y[i] ~ Gamma(k, r[g[i]])", FRAME)
    assert fit["k"] == pytest.approx(stats.gamma.fit(FRAME.y / FRAME.groupby("g").y.transform("mean"), floc=0)[0])


def test_each_label_keeps_its_greatest_value():
    fit = streamed("y[i] ~ Uniform(0, top[g[i]])", FRAME)
    assert list(fit["top"]) == list(FRAME.groupby("g").y.max())
    assert fit.loglik == pytest.approx(-np.log(FRAME.groupby("g").y.transform("max")).sum())


def test_listed_probabilities():
    counts, kinds = RANDOM.multinomial(10, [0.1, 0.4, 0.5], 200), RANDOM.choice(["AA", "Aa", "aa"], 200)
    fit = streamed(f"x ~ Multinomial(m, {GENOTYPES})", {"x": counts}, m=10)
    assert fit["p"] == pytest.approx((counts @ [2, 1, 0]).sum() / 4000)
    fit = streamed(f"x ~ Categorical({GENOTYPES})", {"x": kinds})
    assert fit["p"] == pytest.approx("".join(kinds).count("A") / 400)


def test_a_label_of_no_weight_is_absent():
    stream = derive.solve(POOLED).accumulator().update(y=[1, 3, np.nan], g=[5, 5, 6], weights=[1, 1, 0])
    assert list(stream.fit().labels["mu"]) == [5]


def test_what_a_stream_of_labels_refuses():
    stream = derive.solve(POOLED).accumulator().update(y=[1, 1], g=[1, 2])
    with pytest.raises(derive.DataError, match="row 4"):
        stream.update(y=[1, np.nan], g=[1, 2])
    with pytest.raises(derive.DataError, match="all text or all numbers"):
        stream.update(y=[1], g=["1"])
    with pytest.raises(derive.NoEstimate, match="σ → 0"):
        stream.fit()
    with pytest.raises(derive.DeriveError, match="chunks"):
        derive.solve("y[i] ~ Laplace(mu[g[i]], b)").accumulator()


def test_labels_on_dask_stay_on_the_workers(monkeypatch):
    monkeypatch.setattr(PartitionedObservations, "at", None)
    fit = derive.solve(POOLED).fit({name: da.from_array(np.array([*FRAME[name]]), chunks=70) for name in "yg"})
    assert fit["mu"] == pytest.approx(FRAME.groupby("g").y.mean().to_numpy())
