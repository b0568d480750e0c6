"""Labels arrive as their owner holds them: in their declared order, with their constants, and never as a gap."""

import tracemalloc
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import derive

solve = cache(derive.solve)
DIRICHLET, MEANS = "x ~ Categorical(p); p ~ Dirichlet(alpha)", "y[i] ~ Normal(mu[g[i]], sigma^2)"
NORMAL, LINE = "x ~ Normal(mu, sigma^2)", "y[i] ~ Normal(a + b*x[i], sigma^2)"
RIDGE = "y[i] ~ Normal(X[i] @ w, 1); w ~ MVN(m, V)"
LEVELS = ["lo", "mid", "hi"]
DECLARERS = {
    "Categorical": lambda x: pd.Categorical(x, LEVELS),
    "Series": lambda x: pd.Series(pd.Categorical(x, LEVELS, ordered=True)),
    "Enum": lambda x: pl.Series(x, dtype=pl.Enum(LEVELS)),
    "Arrow": lambda x: pa.table(pd.DataFrame({"x": pd.Categorical(x, LEVELS)}))["x"],
    "Arrow of Polars": lambda x: pl.Series(x, dtype=pl.Enum(LEVELS)).to_arrow(),
    "Dask": lambda x: dd.from_pandas(pd.Series(pd.Categorical(x, LEVELS)), npartitions=2),
}
declared = pytest.mark.parametrize("declare", DECLARERS.values(), ids=DECLARERS)


@cache
def exported(model, full=False):
    module = {}
    exec(solve(model).source(full=full), module)
    return module["estimate"]


@declared
def test_categories_keep_their_order_and_their_place(declare):
    x = declare(["mid", "lo", "lo"])
    fit = solve(DIRICHLET).fit(x=x, alpha=[4, 3, 2])
    assert list(fit.labels["p"]) == LEVELS and fit["p"] == pytest.approx([5 / 9, 3 / 9, 1 / 9])
    stream = solve(DIRICHLET).accumulator(alpha=[4, 3, 2]).update(x=x).update(x=["hi"])
    assert stream.fit()["p"] == pytest.approx([0.5, 0.3, 0.2])
    listed = solve("x ~ Categorical([t^2, 2*t*(1-t), (1-t)^2])")
    assert listed.fit(x=x)["t"] == pytest.approx(5 / 6)


@declared
@pytest.mark.parametrize("model", [MEANS, "y[i] ~ Laplace(mu[g[i]], b)"])
def test_groups_follow_their_categories_and_an_empty_one_is_named(declare, model):
    y = [1, 3, 6, 8, 10, 14]
    fit = solve(model).fit(y=y, g=declare(["hi", "hi", "lo", "lo", "mid", "mid"]))
    assert list(fit.labels["mu"]) == LEVELS and fit["mu"] == pytest.approx([7, 12, 2])
    with pytest.raises(derive.NoEstimate, match="'mid'"):
        solve(model).fit(y=y, g=declare(["hi"] * 3 + ["lo"] * 3))


@declared
def test_by_keeps_a_place_for_an_empty_category(declare):
    batch = solve(NORMAL).fit(x=[1, 3, 6, 8], by=declare(["hi", "hi", "lo", "lo"]))
    assert list(batch.groups) == LEVELS and list(batch.errors) == ["mid"]
    np.testing.assert_allclose(batch["mu"], [7, np.nan, 2])


def test_batches_and_exports_keep_categories():
    rows = [pd.Categorical(row, LEVELS) for row in (["lo", "mid"], ["hi", "hi"])]
    batch = solve(DIRICHLET).fit_batch(x=rows, alpha={"hi": 1, "lo": 3, "mid": 1})
    assert list(batch.labels["p"]) == LEVELS
    np.testing.assert_allclose(batch["p"], [[0.75, 0.25, 0], [0.5, 0, 0.5]])
    assert exported(DIRICHLET)(rows[0], [3, 1, 1])["p"] == pytest.approx([0.75, 0.25, 0])
    assert exported(DIRICHLET, full=True)(rows[0], {"hi": 1, "lo": 3, "mid": 1})["p"] == pytest.approx([0.75, 0.25, 0])


def test_chunks_that_order_their_categories_differently_are_refused():
    stream = solve("x ~ Categorical(p)").accumulator().update(x=pd.Categorical(["lo"], LEVELS))
    with pytest.raises(derive.DataError, match="order"):
        stream.update(x=pd.Categorical(["lo"], LEVELS[::-1]))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("holder", [dict, pd.Series])
def test_a_labelled_prior_goes_by_its_labels(seed, holder):
    random = np.random.default_rng(seed)
    labels = random.permutation([[*"abcde"], [2020, 3, 0, -1, 7]][seed % 2]).tolist()
    x, alpha = random.choice(labels[:4], 12).tolist(), dict(zip(labels, random.integers(2, 9, 5), strict=True))
    powers = np.array([x.count(label) + alpha[label] - 1 for label in sorted(labels)])
    stream = solve(DIRICHLET).accumulator(alpha=holder(alpha)).update(x=x[:5]).update(x=x[5:])
    for fit in (solve(DIRICHLET).fit(x=x, alpha=holder(alpha)), stream.fit()):
        assert list(fit.labels["p"]) == sorted(labels) and fit["p"] == pytest.approx(powers / powers.sum())


def test_a_known_value_for_each_label_goes_by_them():
    model = solve("y[i] ~ Normal(mu, s[g[i]]^2); known s")
    data = {"y": [0, 10], "g": ["a", "b"]}
    assert model.fit(data, s={"c": 5, "b": 2, "a": 1})["mu"] == pytest.approx(2)
    with pytest.raises(derive.DataError, match="no entry for 'b'"):
        model.fit(data, s={"c": 5, "a": 1})


def test_constants_go_by_the_columns_of_a_frame():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame(random.normal(size=(6, 2)), columns=["dose", "age"]), random.normal(size=6)
    m, V = pd.Series({"age": 5, "dose": -1}), pd.DataFrame([[2, 1], [1, 3]], ["age", "dose"], ["age", "dose"])
    precision = np.linalg.inv([[3, 1], [1, 2]])
    want = np.linalg.solve(X.T @ X + precision, X.T @ y + precision @ [-1, 5])
    assert solve(RIDGE).fit(X=X, y=y, m=m, V=V)["w"] == pytest.approx(want)
    assert exported(RIDGE, full=True)(y=y, X=X, m=m, V=V)["w"] == pytest.approx(want)
    with pytest.raises(ValueError, match="in the order of the data"):
        exported(RIDGE)(y=y, X=X, m=m, V=V)
    stream = solve(RIDGE).accumulator(m=m, V=V).update(X=X, y=y)
    assert stream.fit()["w"] == pytest.approx(want)
    with pytest.raises(derive.DataError, match="were dose, age"):
        stream.update(X=X[["age", "dose"]], y=y)


def test_counts_in_a_series_meet_their_own_prior():
    counts = pd.Series([7, 7, 7, 2]).value_counts()
    fit = solve("x ~ Multinomial(m, p); p ~ Dirichlet(a)").fit(x=counts, m=4, a={2: 5, 7: 1})
    assert (fit["p[7]"], fit["p[2]"]) == (3 / 8, 5 / 8)


GAPS = [
    *(["a", gap, "b"] for gap in (np.nan, None, pd.NA, pd.NaT, np.datetime64("NaT"), np.ma.masked)),
    [1, np.nan, 2],
    np.array(["2020", "NaT", "2021"], "datetime64[Y]"),
    np.ma.masked_equal(["a", "?", "b"], "?"),
    pd.Series(["a", None, "b"], dtype="string"),
    pl.Series(["a", None, "b"]),
    *(declare(["lo", None, "hi"]) for declare in DECLARERS.values()),
]


@pytest.mark.parametrize("x", GAPS, ids=map(str, range(len(GAPS))))
def test_a_gap_is_never_a_label(x):
    with pytest.raises(derive.DataError, match="row 2"):
        solve("x ~ Categorical(p)").fit(x=x)
    with pytest.raises(derive.DataError, match="missing"):
        solve(NORMAL).fit(x=[1, 2, 3], by=x)
    assert solve("x ~ Categorical(p)").fit(x=x, weights=[1, 0, 3])["p"].max() == 0.75


@pytest.mark.parametrize("holder", [list, pd.Series, pl.Series, pa.array])
def test_one_long_label_costs_little(holder):
    labels = holder([f"g{row // 2}" for row in range(10_000)] + ["z" * 5000] * 2)
    values = np.arange(10_002.0) ** 0.5
    fits = [
        lambda: solve("x ~ Categorical(p)").fit(x=labels),
        lambda: solve(MEANS).accumulator().update(y=values, g=labels).fit(),
        lambda: solve(NORMAL).fit(x=values, by=labels),
    ]
    for fit in fits:
        fit()
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10e6


def test_masks_survive_a_list():
    row = np.ma.masked_equal([1.0, 2, 3, -999], -999)
    assert list(solve(NORMAL).fit_batch(x=[row, [1, 2, 3, 4]]).ok) == [False, True]
    for fit in (lambda: solve(NORMAL).fit(x=list(row)), lambda: solve("x ~ MVN(mu, S)").fit(x=[row, row + 1])):
        with pytest.raises(derive.DataError, match="nan"):
            fit()


def test_series_with_different_indexes_are_not_paired():
    x, y = pd.Series([1, 2, 3, 4]), pd.Series([1, 2, 3, 5])[::-1]
    for fit in (
        lambda: solve(LINE).fit(x=x, y=y),
        lambda: solve(LINE).accumulator().update(x=x, y=y),
        lambda: solve(NORMAL).fit(x=x, weights=y),
        lambda: solve(NORMAL).fit(x=x, by=y),
        lambda: solve(RIDGE).fit(X=x.to_frame(), y=y, m=[0], V=[[1]]),
        lambda: exported(LINE)(x=x, y=y),
        lambda: exported(MEANS)(g=x, y=y),
    ):
        with pytest.raises(ValueError, match="different indexes"):
            fit()
    assert solve("x ~ Poisson(a); y ~ Poisson(b)").fit(x=x, y=y)["b"] == 2.75


@pytest.mark.parametrize("holder", [dict, pd.DataFrame])
def test_weights_count_only_when_they_are_asked_for(holder):
    data = holder({"x": [0, 4], "weights": [3, 1]})
    assert (solve(NORMAL).fit(data)["mu"], solve(NORMAL).fit(data, weights="weights")["mu"]) == (2, 1)


@pytest.mark.parametrize("model", [NORMAL, "x ~ Laplace(m, b)"])
@pytest.mark.parametrize(
    "x", [np.array([1, "NaT", 3], "m8[ns]"), [1.5, np.timedelta64("NaT", "ns"), 3], [1.5, pd.NaT, 3], [1.5, pd.NA, 3]]
)
def test_an_export_refuses_a_missing_time(model, x):
    with pytest.raises(ValueError, match="number"):
        exported(model)(x)
