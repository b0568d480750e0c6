from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import derive
from derive.runtime.special.functions import log_even_beta

X = np.array([1.0, 2, 3.5, 4, 5.5, 7, 8])
Y = np.array([2.9, 4.1, 8.2, 8.4, 12.3, 14.1, 17.6])
HEAVY = np.array([0.3, -1.1, 0.8, 9.4, 0.1, 1.6, -0.4, 0.6, -5.2, 1.2, 0.9, 2.3, -0.2, 0.45])
TIMES = np.array([0.75, 2.25, 1.125, 4.75, 0.5, 1.875, 3.25, 1.375, 2.625, 0.875])


def values(fit, names):
    return [fit[name] for name in names.split()]


def root_of_slopes(objective, start):
    """A stationary point, from five-point differences."""

    def slopes(point):
        stencil = {-2: 1, -1: -8, 1: 8, 2: -1}
        return [
            sum(c * objective(*(point + k * step)) for k, c in stencil.items()) for step in 1e-4 * np.eye(len(point))
        ]

    return optimize.root(slopes, start, tol=1e-12).x


def test_least_absolute_deviations_pass_through_the_best_pair_of_points():
    lines = [np.polyfit(X[[i, j]], Y[[i, j]], 1) for i, j in combinations(range(len(X)), 2)]
    slope, intercept = min(lines, key=lambda line: abs(Y - np.polyval(line, X)).sum())
    fit = derive.solve("y[i] ~ Laplace(a + b*x[i], s)").fit(x=X, y=Y)
    assert values(fit, "a b") == pytest.approx([intercept, slope], rel=1e-10)
    assert fit.se["b"] is None


def test_a_flat_top_gives_its_middle():
    fit = derive.solve("y[i] ~ Laplace(a + b*x[i], 1)").fit(x=[0, 0, 1, 1], y=[0, 2, 3, 7])
    assert values(fit, "a b") == pytest.approx([1, 4], rel=1e-7)
    assert any("midpoint" in note for note in fit.notes)


def test_a_laplace_prior_sets_a_coefficient_exactly_to_zero():
    model = "y[i] ~ Bernoulli(logistic(a + b*x[i])); b ~ Laplace(0, 0.05); estimate a, b"
    fit = derive.solve(model).fit(x=X, y=[0, 0, 1, 0, 1, 1, 1])
    assert fit["b"] == 0
    assert fit["a"] == pytest.approx(np.log(4 / 3), rel=1e-10)


def test_a_maximum_may_lie_on_a_constraint_of_one_row():
    fit = derive.solve("y[i] ~ Poisson(a + b*x[i])").fit(x=[1, 2, 3, 4, 5], y=[0, 0, 2, 5, 9])
    assert values(fit, "a b") == pytest.approx([-1.6, 1.6], rel=1e-9)  # the rate is Σy/Σ(x − 1) times x − 1


def test_moving_ends_of_the_support_give_the_narrowest_band():
    sides = np.column_stack([np.ones(14) * np.repeat([1, -1], 7), np.concatenate([X, -X]), -np.ones(14)])
    want = optimize.linprog([0, 0, 1], sides, np.concatenate([Y, -Y]), bounds=(None, None)).x
    fit = derive.solve("y[i] ~ Uniform(a + b*x[i] - c, a + b*x[i] + c); c > 0").fit(x=X, y=Y)
    assert values(fit, "a b c") == pytest.approx(want, rel=1e-8)


def test_a_closed_end_holds_one_parameter_while_the_other_is_found():
    (want,) = root_of_slopes(lambda s: stats.cauchy.logpdf(HEAVY, 2, s).sum(), [1.5])
    fit = derive.solve("x ~ Cauchy(m, s); m >= 2").fit(x=HEAVY)
    assert (fit["m"], fit.se["m"]) == (2, None)
    assert fit["s"] == pytest.approx(want, rel=1e-8)


def test_a_posterior_that_is_infinite_at_one_closed_end_has_its_mode_there():
    assert derive.solve("x ~ Bernoulli(1/4 + p^3/2); p ~ Beta(0.5, 1)").fit(x=[1] * 30)["p"] == 0


def test_a_narrow_prior_can_hold_the_higher_mode():
    want = optimize.brentq(lambda m: 3 - m - 2 * m / (1e-4 + m**2), 0, 0.005)
    assert derive.solve("x ~ Normal(m, 1); m ~ Cauchy(0, 0.01)").fit(x=[3])["m"] == pytest.approx(want, rel=1e-7)


@pytest.mark.parametrize(("seen", "want"), [(7, 857142), (6, 1000000), (2000, 3000)])
def test_a_population_is_the_floor_of_its_ratio_and_ties_go_up(seen, want):
    assert derive.solve("x ~ Hypergeometric(N, K, m); known K, m").fit(x=[seen], K=3000, m=2000)["N"] == want


def test_a_search_may_use_a_parameter_that_was_found_before_it():
    fit = derive.solve("x ~ Nakagami(exp(a), exp(b))").fit(x=TIMES)
    want = root_of_slopes(lambda a, b: stats.nakagami.logpdf(TIMES, np.exp(a), 0, np.exp(b / 2)).sum(), [0, 1.5])
    assert values(fit, "a b") == pytest.approx(want, rel=1e-7)


@pytest.mark.parametrize(("tails", "want"), [(0, 1), (1, 0.5)])
def test_a_parameter_with_listed_values_takes_one_of_them(tails, want):
    model = "x ~ Bernoulli(p); p ~ pmf({0: 0.1, 0.5: 0.8, 1: 0.1})"
    assert derive.solve(model).fit(x=[1] * 100 + [0] * tails)["p"] == want


def test_a_threshold_is_the_best_regular_maximum():
    x = 100 + 5 * np.random.default_rng(3).weibull(2.5, 15)
    fit = derive.solve("x ~ density(k/s*((x-m)/s)^(k-1)*exp(-((x-m)/s)^k), x > m); k > 0; s > 0").fit(x=x)
    want = root_of_slopes(
        lambda *point: stats.weibull_min.logpdf(x, *point).sum(), stats.weibull_min.fit(x, 2.5, loc=100)
    )
    assert values(fit, "k m s") == pytest.approx(want, rel=1e-6)
    assert any("best regular maximum" in note for note in fit.notes)


def test_a_tail_with_no_closed_form_is_integrated():
    seen = np.arange(10) % 3 > 0
    model = "x[i] ~ Censored(density(2/s*exp(-x/s)/(1 + exp(-x/s))^2*(1/2 + x/s/(4*log(2))), x > 0), event=d[i]); s > 0"

    def density(x, s):
        return 2 * special.expit(x / s) * special.expit(-x / s) / s * (0.5 + x / s / (4 * np.log(2)))

    def loglik(s):
        tails = [integrate.quad(density, x, np.inf, (s,), epsabs=1e-13, epsrel=1e-13)[0] for x in TIMES[~seen]]
        return np.log([*density(TIMES[seen], s), *tails]).sum()

    fit = derive.solve(model).fit(x=TIMES, d=seen)
    assert fit["s"] == pytest.approx(root_of_slopes(loglik, [fit["s"] * 1.01])[0], rel=1e-7)


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        ("x ~ StudentT(nu, m, s)", {"x": range(8)}, "nu goes to infinity"),
        ("x ~ Cauchy(m, s)", {"x": [1, 1, 1, 3, 4]}, "without bound as s goes to 0"),
        ("x ~ GEV(m, s, xi)", {"x": [-2.547767, -1.85769, -0.857037, -5.253615, 0.904468]}, "without bound"),
        ("x ~ Cauchy(m, s)", {"x": [1, 3]}, "m and s are not identified"),
        ("x ~ BetaBinomial(10, a, b)", {"x": [5, 5, 4, 6]}, "a goes to infinity and b goes to infinity"),
        ("x ~ Binomial(k, p); estimate k, p", {"x": [1, 9, 3, 14]}, "k goes to infinity"),
        ("x ~ Gamma(a, b); a < 2", {"x": TIMES}, "a goes to 2"),
        ("x ~ Beta(a, b); a < b", {"x": 1 - TIMES / 5}, "reaches no maximum"),
        ("y[i] ~ Bernoulli(Phi(a + b*x[i]))", {"x": X, "y": X > 3.7}, "b goes to infinity"),
        ("y[i] ~ Laplace(a + b*x[i], s)", {"x": X, "y": 1 + 2 * X}, "without bound"),
        ("y[i] ~ Normal(a*x[i]^b, s^2)", {"x": X, "y": 3 * X**1.5}, "without bound"),
        ("x ~ Bernoulli(1/4 + p^3/2); p ~ Beta(0.5, 0.5)", {"x": [0, 1, 0]}, "more than one end"),
    ],
)
def test_a_refusal_says_which_parameter_goes_where(model, data, reason):
    with pytest.raises(derive.NoEstimate, match=reason):
        derive.solve(model).fit(data)


@pytest.mark.parametrize("family", ["Logistic(m, s)", "GEV(m, s, xi)", "StudentT(3, m, s)"])
def test_units_and_offset_do_not_matter(family):
    derivation = derive.solve(f"x ~ {family}")
    plain = derivation.fit(x=TIMES)
    for factor, shift in [(1e150, 0), (1e-150, 0), (1, 1e9)]:
        fit = derivation.fit(x=TIMES * factor + shift)
        moved = [(fit["m"] - shift) / factor, fit["s"] / factor, fit.se["s"] / factor]
        assert moved == pytest.approx([plain["m"], plain["s"], plain.se["s"]], rel=2e-7)


def test_an_uncentred_covariate_leaves_the_slope_alone():
    derivation, y = derive.solve("y[i] ~ Bernoulli(Phi(a + b*x[i]))"), [0, 0, 1, 0, 1, 1, 1]
    near, far = derivation.fit(x=X, y=y), derivation.fit(x=X + 1e9, y=y)
    assert [far["b"], far.se["b"]] == pytest.approx([near["b"], near.se["b"]], rel=1e-7)
    assert far["a"] == pytest.approx(near["a"] - 1e9 * near["b"], rel=1e-9)


def test_many_rows_are_fitted_as_exactly_as_few():
    x = stats.cauchy.rvs(3, 2, size=300_000, random_state=0)
    fit = derive.solve("x ~ Cauchy(m, s)").fit(x=x)
    z = (x - fit["m"]) / fit["s"]
    assert [np.mean(z / (1 + z**2)), np.mean(1 / (1 + z**2))] == pytest.approx([0, 0.5], abs=1e-9)


def test_all_rows_decide_between_modes_that_a_subsample_cannot_rank():
    random = np.random.default_rng(0)
    x = np.concatenate([random.normal(-20, 0.1, 3000), random.normal(20, 0.1, 3003)])
    for side in (1, -1):
        grid = max((-20, 20), key=lambda m, side=side: stats.cauchy.logpdf(side * x, m).sum())
        assert derive.solve("x ~ Cauchy(m, 1)").fit(x=random.permutation(side * x))["m"] == pytest.approx(grid, abs=0.1)


def test_a_batch_equals_its_rows_and_marks_those_with_no_estimate():
    rows = stats.t.rvs(1.2, size=(6, 40), random_state=1)
    rows[2] = np.arange(40)
    derivation = derive.solve("x ~ StudentT(nu, m, s)")
    batch = derivation.fit_batch(x=rows)
    assert np.isnan(batch["nu"][2])
    for place in (0, 1, 3, 4, 5):
        point = [batch[name][place] for name in ("nu", "m", "s")]
        want = root_of_slopes(lambda *at, x=rows[place]: stats.t.logpdf(x, *at).sum(), point)
        assert point == pytest.approx(want, rel=1e-6)


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_a_scale_that_is_concave_in_its_logarithm_has_a_proof(unit):
    fit = derive.solve("x ~ HalfCauchy(s)").fit(x=TIMES * unit)
    scale = optimize.brentq(lambda s: np.mean(TIMES**2 / (s**2 + TIMES**2)) - 0.5, 0.1, 10, xtol=1e-14)
    assert fit["s"] == pytest.approx(scale * unit, rel=1e-10, abs=0)
    assert not fit.notes


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        ("x ~ NegativeBinomial(r, p); p >= 0.402; estimate r, p", {"x": [0, 2]}, "r goes to infinity"),
        ("x ~ HalfCauchy(s)", {"x": [0, 0, 0, 1]}, "without bound as s goes to 0"),
        ("x[i] ~ Censored(Normal(m, 1), event=d[i])", {"x": [1e9, 1e9], "d": [0, 0]}, "keeps rising"),
        (
            "x[i] ~ Censored(Pareto(a, b), event=d[i]); a ~ LogNormal(0, 1); estimate a, b",
            {"x": [1.08], "d": [1]},
            "without bound",
        ),
        (
            "x[i] ~ Censored(Pareto(a, 1/b), upper=u[i]); a ~ InverseGamma(2, 3); b ~ Exponential(1/2)",
            {"x": [2.0] * 4, "u": [2.5, 2.7, 2.3, 3.0]},
            "b goes to 0",
        ),
        (
            "x[i] ~ Censored(StudentT(exp(a), 0, 1), event=d[i])",
            {"x": [-0.9, -0.3, 0.2, 0.5, 1.1], "d": [1, 1, 0, 1, 1]},
            "a goes to infinity",
        ),
    ],
)
def test_a_supremum_that_is_not_attained_is_refused(model, data, reason):
    with pytest.raises(derive.NoEstimate, match=reason):
        derive.solve(model).fit(data)


def test_a_kink_beside_a_level_stretch_is_reached():
    fit = derive.solve("x ~ Laplace(m, s); m ~ Cauchy(1, 30); s ~ Gamma(2, 1)").fit(x=[-3, 1, 2, 7])
    assert fit["m"] == pytest.approx(1, abs=1e-11)
    assert fit.se["m"] is None


@pytest.mark.parametrize("shape", [3.0, 9e4, 2e5, 1e9])
def test_equal_beta_shapes_give_the_tail_of_student_t(shape):
    t = np.array([-4.0, -0.5, 0.0, 2.0])
    z = (1 + t / np.sqrt(2 * shape + t**2)) / 2
    assert log_even_beta(shape, z, 0) == pytest.approx(stats.t.logcdf(t, 2 * shape), abs=1e-8)


def test_a_level_top_between_censoring_intervals_gives_its_middle():
    fit = derive.solve("x[i] ~ Censored(Laplace(m, 2), upper=u[i])").fit(x=[-3, 0, 2, 6], u=[-1, 1, 4, 7])
    assert fit["m"] == pytest.approx(1.5, abs=1e-4)


def test_the_start_ignores_a_factor_that_has_units():
    derivation = derive.solve("x[i] ~ Censored(InverseGaussian(a, b), event=d[i])")
    usual, tiny = (derivation.fit(x=TIMES * unit, d=TIMES < 3) for unit in (1, 1e-120))
    assert values(tiny, "a b") == pytest.approx(np.multiply(values(usual, "a b"), 1e-120), rel=1e-8, abs=0)


@pytest.mark.parametrize("unit", [1, 2.0**-400])
def test_the_middle_of_a_level_top_goes_before_its_edges(unit):
    x = np.array([0.34057034, 0.48100824])
    fit = derive.solve("x[i] ~ Censored(Laplace(a, b), event=d[i])").fit(x=x * unit, d=[1, 1])
    assert values(fit, "a b") == pytest.approx([x.mean() * unit, np.ptp(x) / 2 * unit], rel=1e-8, abs=0)


def test_rounding_far_along_a_rising_valley_is_no_maximum():
    # The logarithms are more spread out than any truncated Normal allows, so the supremum is an exponential's.
    model = "x ~ Truncated(LogNormal(a, sd=b), lower=0.64105737111186445, upper=5.48347809421134169); a <= -0.145"
    with pytest.raises(derive.NoEstimate, match="a goes to minus infinity"):
        derive.solve(model).fit(x=[1.10022484, 0.71228597, 3.5889854])


def test_a_prior_whose_parts_differ_greatly_in_width():
    model = "x ~ Normal(t, 1); t ~ Mixture([1/2, 1/2], [Normal(0, sd=1/100), Normal(0, 10^2)])"
    assert derive.solve(model).fit(x=[3, 2, 4, 5])["t"] == pytest.approx(14 / 4.01)


def test_a_squared_parameter_reaches_the_zero_that_its_typed_range_allows():
    y, s = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])  # Rubin's eight schools
    derivation = derive.solve("y[i] ~ Normal(m, s[i]^2 + tau^2); 0 <= tau")
    fit = derivation.fit(y=y, s=s)
    assert (fit["m"], fit["tau"]) == pytest.approx((np.average(y, weights=1 / s**2), 0))
    page = " ".join(derivation.render().split())
    assert "inside the range, m̂ and τ̂² are found by solving" in page
    assert "we compare the solution with τ̂² = 0" in page
