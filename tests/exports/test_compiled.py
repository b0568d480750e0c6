"""The compiled estimator, and the functions that it has in place of the C library's."""

import numpy as np
import pytest
from scipy import stats

import derive
from tests.reference import solved

numba = pytest.importorskip("numba")
jit = pytest.importorskip("derive.runtime.jit")
RANDOM = np.random.default_rng(4)


def test_it_runs_from_python_and_inside_numba():
    estimate, x = solved("x ~ Gamma(a, lambda)").compile(), RANDOM.gamma(2.5, 3, 500)
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert estimate(x)._asdict() == pytest.approx({"a": shape, "lambda_": 1 / scale}, rel=1e-10)
    assert numba.njit(lambda values: estimate(values).a)(x) == estimate(x).a
    assert estimate(x + 1e9).a == pytest.approx((1e9 + x.mean()) ** 2 / x.var(), rel=1e-6)
    for error, values in ((derive.DataError, -x), (derive.DataError, x[:0]), (derive.NoEstimate, np.full(7, 0.1))):
        with pytest.raises(error):
            estimate(values)


def test_a_search_is_not_compiled():
    with pytest.raises(derive.ModelError, match="only a numeric search"):
        solved("x ~ Cauchy(m, s)").compile()


@np.errstate(all="ignore")
def test_elementary_functions_are_within_two_ulps():
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.7, 710, -745, -746]
    sizes = np.exp(RANDOM.uniform(-700, 700, 2000))
    values = np.r_[edges, sizes, -sizes, RANDOM.uniform(-745, 710, 2000), RANDOM.normal(1, 0.3, 2000)]
    for name in ("exp", "log", "log1p"):
        np.testing.assert_allclose(
            [*map(getattr(jit, name), values)], getattr(np, name)(values), rtol=5e-16, atol=5e-324
        )


@pytest.mark.exhaustive
def test_the_median_of_any_order_and_any_ties():
    for count in (1, 2, 3, 100, 2049, 30_000):
        x = RANDOM.normal(size=count)
        for values in (x, np.sort(x), x.round(), 0 * x, np.arange(count) % 13 * 1.0):
            assert jit.median(values) == np.median(values)
