"""Batches, groups, streams and Dask give what one fit at a time gives."""

import os
import pickle
from functools import cache

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import derive

solve = cache(derive.solve)
NORMAL = "x ~ Normal(mu, sigma^2)"
MODELS = [NORMAL, "x ~ Laplace(m, b)", "x ~ Pareto(m, a)", "x ~ Gamma(a, b)", "x ~ Weibull(k, s)"]


def assert_same(batch, place, fit):
    for name, value in fit.items():
        assert batch[name][place] == pytest.approx(value, rel=1e-8)
        assert batch.se[name][place] == pytest.approx(fit.se[name] or np.nan, rel=1e-6, nan_ok=True)
    assert (batch.loglik[place], batch.n[place]) == pytest.approx((fit.loglik, fit.n))


@pytest.mark.parametrize("model", MODELS)
def test_a_data_set_without_an_estimate_does_not_stop_the_rest(model):
    rows = np.random.default_rng(2).gamma(2, size=(3000, 50))
    rows[1], rows[2800, 7] = 3.0, np.nan
    batch = solve(model).fit_batch(x=rows)
    assert {place: type(error) for place, error in batch.errors.items()} == {
        1: derive.NoEstimate,
        2800: derive.DataError,
    }
    assert "row 8" in str(batch.errors[2800]) and all(np.isnan(values[1]) for values in batch.values())
    for place in (0, 2, 2999):
        assert_same(batch, place, solve(model).fit(x=rows[place]))


@pytest.mark.parametrize("model", MODELS)
def test_groups_of_any_sizes(model):
    random = np.random.default_rng(3)
    sites = random.permutation(np.repeat(list("edcba"), [1, 6, 9, 10, 400]))
    frame = pd.DataFrame(
        {"site": sites, "x": random.gamma(2, size=len(sites)), "count": random.integers(1, 4, len(sites))}
    )
    batch = solve(model).fit(frame, by="site", weights="count")
    assert (list(batch.groups), list(batch.errors)) == (list("abcde"), ["e"])
    assert "error" in batch.as_dict()["groups"]["e"] and f"e: {batch.errors['e']}" in str(batch)
    for place, site in enumerate("abcd"):
        assert_same(batch, place, solve(model).fit(frame[frame.site == site], weights="count"))


def test_a_group_names_the_row_of_the_whole_table():
    batch = solve(NORMAL).fit(x=[1, 2, 3, np.inf, 5], by=[0, 1, 0, 1, 1])
    assert "row 4" in str(batch.errors[1])
    assert batch["sigma^2"] == pytest.approx([1, np.nan], nan_ok=True)


def test_constants_and_covariates_of_a_batch():
    batch = solve("y[i] ~ Poisson(r*t[i]); r ~ Gamma(a, b)").fit_batch(y=[[1, 2], [3, 4]], t=[1, 2], a=[2, 3], b=1)
    assert batch["r"] == pytest.approx([4 / 4, 9 / 4])
    with pytest.raises(derive.DataError, match="2-D"):
        solve(NORMAL).fit_batch(x=[1, 2, 3])


def test_groups_with_different_labels():
    batch = solve("x ~ Categorical(p)").fit(x=["a", "b", "b", "b", "c"], by=[1, 1, 1, 2, 2])
    assert batch["p"] == pytest.approx(np.array([[1 / 3, 2 / 3, np.nan], [np.nan, 0.5, 0.5]]), nan_ok=True)


def test_accumulators_merge():
    x, gamma = np.random.default_rng(4).gamma(2, size=1000), solve("x ~ Gamma(a, b)")
    left, right = gamma.accumulator().update(x=x[:300]).update(x=[]), gamma.accumulator().update(x[300:])
    with pytest.raises(derive.DataError, match="row 302"):
        left.update(x=[1, -1])
    fit = left.merge(pickle.loads(pickle.dumps(right))).fit()
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert (fit["a"], fit["b"], fit.n) == pytest.approx((shape, 1 / scale, 1000))
    assert fit.loglik == pytest.approx(stats.gamma.logpdf(x, shape, 0, scale).sum())
    assert fit.interval("a") == pytest.approx(gamma.fit(x=x).interval("a"))


def test_each_sample_streams_on_its_own():
    pooled = solve("x ~ Normal(a, s^2); y ~ Normal(b, s^2)").accumulator().update(x=[1, 3])
    with pytest.raises(derive.DataError, match="y is empty"):
        pooled.fit()
    assert dict(pooled.update(y=[5]).update(y=[9]).fit()) == pytest.approx({"a": 2, "b": 7, "s": np.sqrt(2.5)})


def test_what_an_accumulator_refuses():
    with pytest.raises(derive.DataError, match="row 3"):
        solve("x ~ Dirichlet(a)").accumulator().update(x=[[0.2, 0.8], [0.6, 0.4]]).update(x=[[0.5, 0.6]])
    coin = solve("x ~ Bernoulli(p); p ~ Beta(a, b)")
    with pytest.raises(derive.DataError, match="constants are the same"):
        coin.accumulator(a=2, b=2).merge(coin.accumulator(a=2, b=3))
    with pytest.raises(derive.DeriveError, match="sufficient statistics"):
        solve("x ~ Weibull(k, s)").accumulator()


@pytest.mark.parametrize("model", MODELS)
def test_dask_arrays_and_frames(model):
    x = np.random.default_rng(6).gamma(2, size=50_000)
    frame = pd.DataFrame({"x": x, "count": np.arange(len(x)) % 3})
    fit = solve(model).fit(x=da.from_array(x, chunks=((20_000, 0, 30_000),)))
    assert dict(fit) == pytest.approx(dict(solve(model).fit(x=x)), rel=1e-9)
    fit, whole = (solve(model).fit(each, weights="count") for each in (dd.from_pandas(frame, npartitions=3), frame))
    assert (*fit.values(), fit.loglik) == pytest.approx((*whole.values(), whole.loglik), rel=1e-9)


def test_dask_names_the_row():
    with pytest.raises(derive.DataError, match="row 96"):
        solve(NORMAL).fit(x=da.from_array(np.r_[np.arange(95.0), np.nan], chunks=7))


@pytest.mark.exhaustive
def test_a_cluster_survives_the_death_of_a_worker(tmp_path):
    x, client_process, passes, death = (
        np.random.default_rng(7).weibull(2, 60_000),
        os.getpid(),
        tmp_path / "n",
        tmp_path / "d",
    )

    def read(block, block_id):
        assert os.getpid() != client_process
        if block_id == (0,):
            if passes.exists() and not death.exists():  # on the second pass over the data
                death.touch()
                os._exit(1)
            passes.touch()
        return block

    column = da.from_array(x, chunks=15_000).map_blocks(read, meta=np.empty(0))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster, Client(cluster):
        fit = solve("x ~ Weibull(k, s)").fit(x=column)
    shape, _, scale = stats.weibull_min.fit(x, floc=0)
    assert death.exists()
    assert tuple(fit.values()) == pytest.approx((shape, scale), rel=1e-4)
