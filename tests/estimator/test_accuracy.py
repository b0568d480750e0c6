"""Closed forms on hard data, against the textbook's formulas at 80 digits, by every way of fitting."""

from functools import cache

import mpmath
import numpy as np
import pytest

import derive

mp = mpmath.mp.clone()
mp.dps = 80
solve = cache(derive.solve)
BASE = np.random.default_rng(5).gamma(2, size=9) + 0.1
DATA = {
    "plain": BASE,
    "offset": BASE + 1e9,
    "tiny": BASE * 1e-150,
    "huge": BASE * 1e150,
    "close": 1 + BASE * 1e-12,
    "outlier first": np.r_[1e9, BASE],
}


def mean(values):
    return mp.fsum(values) / len(values)


def sd(values):
    return mp.sqrt(mean([(value - mean(values)) ** 2 for value in values]))


def gamma_shape(x):
    gap = mp.log(mean(x)) - mean([mp.log(value) for value in x])
    return mp.exp(mp.findroot(lambda t: mp.log((t - mp.digamma(mp.exp(t))) / gap), -mp.log(2 * gap)))


FORMULAS = {
    "x ~ Normal(m, s^2)": lambda x: {"m": mean(x), "s": sd(x)},
    "x ~ LogNormal(m, s^2)": lambda x: {"s": sd([mp.log(value) for value in x])},
    "x ~ InverseGaussian(m, k)": lambda x: {"k": 1 / (mean([1 / value for value in x]) - 1 / mean(x))},
    "x ~ Pareto(m, a)": lambda x: {"a": 1 / mean([mp.log(value / min(x)) for value in x])},
    "x ~ density(r*exp(-r*(x - t)), x >= t); r > 0": lambda x: {"r": 1 / (mean(x) - min(x))},
    "x ~ Weibull(3, s)": lambda x: {"s": mp.cbrt(mean([value**3 for value in x]))},
    "x ~ Gamma(a, b)": lambda x: {"a": gamma_shape(x)},
}


def every_fit(derivation, **columns):
    chunks, ones = derivation.accumulator(), np.ones(len(columns["x"]))
    for rows in (slice(0, 1), slice(1, 5), slice(5, None)):
        chunks.update({name: column[rows] for name, column in columns.items()})
    batch = derivation.fit_batch({name: [column[::-1], column] for name, column in columns.items()})
    yield derivation.fit(columns)
    yield derivation.fit({name: np.repeat(column, 8000) for name, column in columns.items()})
    yield derivation.fit({name: np.r_[np.nan, column] for name, column in columns.items()}, weights=[0, *ones * 2.5])
    yield {name: values[0] for name, values in batch.items()}
    yield chunks.fit()


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("model", FORMULAS)
def test_estimates_keep_their_digits(model, kind):
    expected = FORMULAS[model]([mp.mpf(value) for value in DATA[kind]])
    for fit in every_fit(solve(model), x=DATA[kind]):
        for name, value in expected.items():
            assert fit[name] == pytest.approx(float(value), rel=1e-9, abs=0)


@pytest.mark.parametrize("model", [model for model in FORMULAS if "Weibull" not in model] + ["x ~ VonMises(m, k)"])
@pytest.mark.parametrize("count", [1, 7, 70001])
def test_equal_values_have_no_spread(model, count):
    with pytest.raises(derive.NoEstimate):
        solve(model).fit(x=np.full(count, 0.1))
    with pytest.raises(derive.NoEstimate):
        solve(model).accumulator().update(x=[0.1] * 3, weights=[0.3, 0.7, 1.1]).update(x=[0.1] * 6).fit()


def test_regression_far_from_the_origin():
    x = 1e9 + np.arange(9.0)
    y = 3 * np.arange(9.0) + BASE * 1e-4
    xs, ys = ([mp.mpf(value) - mean(own) for value in own] for own in (x, y))
    slope = mp.fdot(xs, ys) / mp.fdot(xs, xs)
    sigma = sd([b - slope * a for a, b in zip(xs, ys, strict=True)])
    line = solve("y[i] ~ Normal(a + b*x[i], s^2)")
    for fit in every_fit(line, x=x, y=y):
        assert (fit["b"], fit["s"]) == pytest.approx((float(slope), float(sigma)), rel=1e-9, abs=0)
    fit = line.fit(x=x, y=y)
    assert fit.se["a"] == pytest.approx(float(sigma * mp.sqrt(mp.mpf(1) / 9 + mean(x) ** 2 / mp.fdot(xs, xs))))
    assert fit.loglik == pytest.approx(float(-4.5 * (mp.log(2 * mp.pi * sigma**2) + 1)), rel=1e-9)


@pytest.mark.parametrize("offset", [0, 1000.1])
def test_a_perfect_line_has_no_estimate(offset):
    x = np.arange(1, 8) / 10
    with pytest.raises(derive.NoEstimate, match="s → 0"):
        solve("y[i] ~ Normal(a + b*x[i], s^2)").fit(x=x, y=offset + 0.7 * x)


def test_concentrated_angles():
    x = 3.1 + BASE * 1e-7
    length = abs(mean([mp.expj(value) for value in x]))
    for fit in every_fit(solve("x ~ VonMises(m, k)"), x=x):
        assert fit["k"] == pytest.approx(float(1 / (2 * (1 - length))), rel=1e-8)


def test_the_loglik_of_huge_counts():
    x = np.random.default_rng(1).poisson(3e9, 12).tolist()
    rate = mean(x)
    expected = float(mp.fsum(k * mp.log(rate) - rate - mp.loggamma(k + 1) for k in x))
    poisson = solve("x ~ Poisson(r)")
    assert poisson.fit(x=x).loglik == pytest.approx(expected, rel=1e-10)
    assert poisson.fit_batch(x=[x, [0] * 12]).loglik == pytest.approx([expected, 0], rel=1e-10)


def test_the_small_root_of_a_quadratic():
    x = BASE * 1e-9
    expected = (mp.sqrt(1 + 4 * mean([mp.mpf(value) ** 2 for value in x])) - 1) / 2
    assert solve("x ~ Normal(t, var=t); t > 0").fit(x=x)["t"] == pytest.approx(float(expected), rel=1e-12, abs=0)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_a_variance_and_its_error_at_extreme_scales(scale):
    fit = solve("x ~ Normal(m, var=v)").fit(x=BASE * scale)
    assert fit.se["v"] == pytest.approx(BASE.var() * scale**2 * np.sqrt(2 / 9), rel=1e-9, abs=0)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_squares_beyond_floating_point_are_refused(scale):
    with pytest.raises(derive.DataError, match="rescale"):
        solve("x ~ Normal(m, s^2)").fit(x=BASE * scale)


@pytest.mark.parametrize("seed", range(6))
def test_medians_of_long_samples(seed):
    random = np.random.default_rng(seed)
    count = 70000 + seed
    x = [random.normal(size=count), random.poisson(3, count), np.sort(random.random(count))][seed % 3]
    laplace = solve("x ~ Laplace(m, b)")
    fit = laplace.fit(x=x)
    assert (fit["m"], fit["b"]) == pytest.approx((np.median(x), np.abs(x - np.median(x)).mean()), rel=1e-12)
    weights = random.integers(0, 3, count)
    weights[np.argmax(x)] = 25000 * (seed // 3)  # a row that a subsample is likely to miss
    assert laplace.fit(x=x, weights=weights)["m"] == pytest.approx(np.median(np.repeat(x, weights)), rel=1e-14)


def test_the_error_of_a_mean_among_values_of_every_size():
    x = np.geomspace(1e-12, 1e12, 30)
    fit = derive.solve("x ~ InverseGaussian(m, k)").fit(x=x)
    shape = 1 / (np.mean(1 / x) - 1 / x.mean())
    assert (fit["k"], fit.se["m"]) == pytest.approx((shape, np.sqrt(x.mean() ** 3 / shape / 30)), rel=1e-9, abs=0)
