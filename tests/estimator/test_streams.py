import pickle

import dask.array as da
import dask.dataframe as dd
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


def test_vector_classes():
    vectors = FRAME[["x", "y"]].to_numpy()
    fit = streamed("X[i] ~ MultivariateNormal(mu[g[i]], Sigma)", {"X": vectors, "g": FRAME.g.to_numpy()})
    residuals = vectors - FRAME.groupby("g").transform("mean")[["x", "y"]].to_numpy()
    assert fit["Sigma"] == pytest.approx(residuals.T @ residuals / 300)
    assert fit.loglik == pytest.approx(stats.multivariate_normal(cov=fit["Sigma"]).logpdf(residuals).sum())


def test_groups_of_a_dask_frame():
    normal = derive.solve("y ~ Normal(mu, sigma^2)")
    batch = normal.fit(dd.from_pandas(FRAME, npartitions=3), by="g")
    assert batch["sigma"] == pytest.approx(FRAME.groupby("g").y.std(ddof=0).to_numpy())
    spoilt = FRAME.assign(y=FRAME.y.mask(FRAME.index == 250))
    assert "row 251" in str(normal.fit(dd.from_pandas(spoilt, npartitions=3), by="g").errors[FRAME.g[250]])


def test_a_group_whose_block_holds_one_row_is_no_underflow():
    x, g = RANDOM.normal(size=2**15 + 1), np.arange(2**15 + 1) % 2
    assert derive.solve("x ~ Normal(mu, sigma^2)").fit(x=x, by=g)["sigma"] == pytest.approx(
        [x[::2].std(), x[1::2].std()]
    )
