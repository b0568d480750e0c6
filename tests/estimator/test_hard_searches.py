"""Narrow modes, edges and refusals, each against a direct calculation."""

import pickle
from functools import cache

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import derive

solve = cache(derive.solve)
WAVE = "y[i] ~ Normal(m + a*cos(w*t[i]) + b*sin(w*t[i]), sigma^2)"
PARETO = "x ~ density((1/s)*(1 + xi*x/s)^(-1/xi - 1), x > 0); s > 0"
BOUNDED_TAIL = stats.genpareto.ppf(np.linspace(0.02, 0.98, 30), -0.4, scale=5)


def least_squares(curve, x, y, truth):
    return optimize.curve_fit(curve, x, y, truth, xtol=1e-14, ftol=1e-14)[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_frequency_is_found_wherever_it_lies(seed):
    random = np.random.default_rng(seed)
    t = np.arange(200.0) if seed % 2 else np.sort(random.uniform(0, 200, 200))
    frequency = random.uniform(0.1, 3)
    y = 4 + np.cos(frequency * t + 1) + random.normal(size=200)

    def wave(t, m, a, b, w):
        return m + a * np.cos(w * t) + b * np.sin(w * t)

    fit = solve(WAVE).fit(t=t, y=y)
    assert [fit[name] for name in "mabw"] == approx(least_squares(wave, t, y, [4, 0.5, -0.8, frequency]), rel=1e-5)


def test_a_phase_is_given_within_one_turn():
    t = np.arange(1000.0, 1060)
    y = 2 * np.sin(0.7 * t + 1) + np.random.default_rng(0).normal(0, 1e-4, 60)
    assert solve("y[i] ~ Normal(A*sin(w*t[i] + phi), s^2); A > 0").fit(t=t, y=y)["phi"] == approx(1, abs=0.01)


def test_too_many_cycles_to_scan_are_refused():
    with pytest.raises(derive.LimitExceeded, match="narrow the range"):
        solve(f"{WAVE}; 0 < w < 1000").fit(t=[0, 1, 2, 3, 4, 1e6], y=[1, 0, 2, 0, 1, 3])


def test_growth_in_calendar_years_is_that_from_year_zero():
    years, y = np.arange(2014.0, 2022), np.array([118.0, 151, 170, 229, 262, 340, 401, 512])
    level, rate = least_squares(lambda t, a, b: a * np.exp(b * (t - 2014)), years, y, [100, 0.2])
    fit = solve("y[i] ~ Normal(a*exp(b*x[i]), sigma^2)").fit(x=years, y=y)
    assert (np.log(fit["a"]), fit["b"]) == approx((np.log(level) - 2014 * rate, rate))
    assert fit.se["a"] / fit["a"] == approx(2019.6 * fit.se["b"], rel=1e-3)


def test_a_narrow_line_in_a_spectrum():
    t = np.arange(1000.0)
    y = np.random.default_rng(0).poisson(10 + 15 * np.exp(-((t - 333) ** 2) / 8))
    assert solve("y[i] ~ Poisson(b + A*exp(-(t[i] - m)^2/(2*s^2)))").fit(t=t, y=y)["m"] == approx(333, abs=1.5)


@pytest.mark.parametrize(
    "model",
    [
        "x ~ Mixture([w, 1 - w], [Normal(m, sd=1/2), Uniform(0, 100)])",
        "x ~ density(w*exp(-2*(x - m)^2)*sqrt(2/pi) + (1 - w)/100, 0 < x < 100); 0 < w < 1; 5 < m < 95",
    ],
)
def test_a_faint_peak_over_a_flat_background(model):
    random = np.random.default_rng(3)
    x = np.r_[random.uniform(0, 100, 1500), random.normal(12.6, 0.5, 40)]
    assert solve(model).fit(x=x)["m"] == approx(12.6, abs=0.4)


def test_a_start_reaches_a_mode_beyond_the_scan_and_survives_pickling():
    t = np.arange(30.0)
    y = np.cos(8 * t) + np.random.default_rng(0).normal(0, 0.1, 30)
    fit = solve("y[i] ~ Normal(cos(w*t[i]), s^2)").fit(t=t, y=y, start={"w": 8})
    assert fit["w"] == approx(8, abs=0.01)
    assert pickle.loads(pickle.dumps(fit)).se["w"] == approx(fit.se["w"])


def test_a_poor_start_is_only_one_more_start():
    x = [-12, 0.5, -11.8, 6, 11, -11.7, 17.5]
    derivation = solve("x ~ Cauchy(theta, 1)")
    assert derivation.fit(x=x, start={"theta": 17})["theta"] == approx(derivation.fit(x=x)["theta"])


@pytest.mark.parametrize(
    ("start", "cause"), [({"q": 1}, "estimates theta"), ([1], "by name"), ({"theta": np.nan}, "finite")]
)
def test_a_bad_start_is_refused(start, cause):
    with pytest.raises(derive.DataError, match=cause):
        solve("x ~ Cauchy(theta, 1)").fit(x=[1, 2], start=start)


@pytest.mark.parametrize("power", [2, -2])
def test_a_dose_of_zero(power):
    x = np.array([0, 0, 1, 2, 4, 8, 16, 32.0])

    def curve(x, d, h, b):
        return d / (1 + (np.maximum(x, 1e-100) / h) ** b)

    y = curve(x, 8, 4, power) + np.random.default_rng(0).normal(0, 0.1, 8)
    fit = solve("y[i] ~ Normal(d/(1 + (x[i]/h)^b), s^2)").fit(x=x, y=y)
    assert [fit[name] for name in "dhb"] == approx(least_squares(curve, x, y, [8, 4, power]), rel=1e-6)
    assert None not in fit.se.values()


def test_a_typed_range_stands_and_the_support_ends_with_the_formula():
    shape, _, scale = stats.genpareto.fit(BOUNDED_TAIL, -0.4, floc=0, scale=5)
    fit = solve(f"{PARETO}; -1 < xi < 1").fit(x=BOUNDED_TAIL)
    assert (fit["xi"], fit["s"]) == approx((shape, scale), rel=1e-4)


def test_an_assumed_range_is_owned_up_to():
    with pytest.raises(derive.NoEstimate, match="assumed that ξ > 0"):
        solve(PARETO).fit(x=BOUNDED_TAIL)
    assert "assumed that θ > 0" in solve("x ~ density(theta*x^(theta - 1), 0 < x < 1)").fit(x=[0.2, 0.5]).notes[0]


def test_a_density_that_is_short_of_one_is_refused():
    with pytest.raises(derive.ModelError, match="not to 1"):
        solve("x ~ density(a*exp(-a*x), 0 < x < 1000)")
    skewed = "x ~ density(2*exp(-(x - m)^2/2)/sqrt(2*pi)*Phi(3*(x - m)), x < 50)"
    with pytest.raises(derive.ModelError, match=r"at the estimate .* not to 1"):
        solve(skewed).fit(x=[49.5, 49.9, 49.0])


@pytest.mark.parametrize(
    ("model", "x", "way"),
    [
        ("x ~ Truncated(Gamma(k, b), lower=1)", [1.1, 1.2, 1.3, 1.5, 1.7, 2.1, 2.9, 4.5, 9, 26], "k goes to 0"),
        ("x ~ Truncated(density(2*(a - x)/a^2, 0 < x < a), upper=1.645)", [1.645, 1.057, 0.468], "a goes to infinity"),
        ("x ~ Truncated(NegativeBinomial(r, p), lower=1, upper=5)", [1, 3], "r goes to infinity"),
    ],
)
def test_a_parameter_that_runs_off_is_no_number(model, x, way):
    with pytest.raises(derive.NoEstimate, match=way):
        solve(model).fit(x=x)


def test_a_perfect_fit_is_not_passed_over_for_a_lower_peak():
    with pytest.raises(derive.NoEstimate, match=r"w nears 2\.345"):
        solve(WAVE).fit(t=np.arange(40.0), y=np.cos(2.345 * np.arange(40.0)))


def test_an_estimate_that_rounding_spoils_is_refused():
    with pytest.raises(derive.DataError, match="rounding would spoil"):
        solve("x ~ Beta(a, b)").fit(x=np.random.default_rng(0).beta(1e10, 2e10, 50))


def test_a_barrier_does_not_drive_the_search_off():
    assert solve("x ~ Truncated(Uniform(0, a), upper=3)").fit(x=[0.8, 2.3, 2.9])["a"] == 2.9
    assert solve("x ~ Uniform(a^2, b); a + b <= 5; a, b > 0").fit(x=[1.754, 2.64, 4.385])["a"] == approx(0.615)


@pytest.mark.parametrize("x", [[3, 2, 4, 1, 3, 4], [8, 9, 9, 7, 8]])
def test_a_truncated_law_whose_support_moves_with_a_whole_number(x):
    sizes = np.arange(20, 300)
    law = stats.hypergeom(sizes[:, None], 20, 10)
    best = sizes[np.argmax((law.logpmf(x) - law.logsf(0)).sum(1))]
    assert solve("x ~ Truncated(Hypergeometric(N, 20, 10), lower=1)").fit(x=x)["N"] == best


def test_a_far_limit_of_truncation():
    x = np.array([5010, 5100, 5060, 5030])

    def loss(rate):
        return len(x) * stats.poisson.logsf(4999, rate) - stats.poisson.logpmf(x, rate).sum()

    found = optimize.minimize_scalar(loss, (4900, 5000))
    assert solve("x ~ Truncated(Poisson(a), lower=5000)").fit(x=x)["a"] == approx(found.x, rel=1e-6)


def test_a_typed_limit_far_from_zero_does_not_hide_the_highest_mode():
    x, grid = 1000 + np.array([-12, 0.5, -11.8, 6, 11, -11.7, 17.5]), np.linspace(700, 1020, 32001)
    heights = stats.cauchy.logpdf(x, grid[:, None]).sum(1) - len(x) * stats.cauchy.logsf(900, grid)
    assert solve("x ~ Truncated(Cauchy(m, 1), lower=900)").fit(x=x)["m"] == approx(grid[heights.argmax()], abs=0.01)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_low_peak_beside_a_level_stretch(unit):
    x, grid = np.array([0.215, 0.57, 1.69, 2.02, 5.12, 8.34]), np.linspace(-1, 9, 10001)
    heights = stats.laplace.logpdf(x, grid[:, None], 2.3).sum(1) - len(x) * stats.laplace.logsf(0.21, grid, 2.3)
    fit = solve(f"x ~ Truncated(Laplace(a, {2.3 * unit}), lower={0.21 * unit})").fit(x=x * unit)
    assert fit["a"] / unit == approx(grid[heights.argmax()])


@pytest.mark.parametrize(
    ("law", "kernel", "crowded_end"),
    [
        ("InverseGamma(a, 1)", lambda x, a: -(a + 1) * np.log(x) - 1 / x, 0.5),
        ("Gamma(2.5, a)", lambda x, a: 1.5 * np.log(x) - a * x, 0.5),
        ("InverseGamma(2.5, a)", lambda x, a: -3.5 * np.log(x) - a / x, 0.9),
        ("Beta(2.5, a)", lambda x, a: 1.5 * np.log(x) + (a - 1) * np.log1p(-x), 0.5),
    ],
)
def test_both_limits_lie_where_one_tail_rounds_to_one(law, kernel, crowded_end):
    x = crowded_end + np.sign(0.7 - crowded_end) * np.array([1, 5, 2, 9, 0.5, 3]) * 1e-4

    def loss(a):
        height = kernel(crowded_end, a)
        mass, _ = integrate.quad(lambda at: np.exp(kernel(at, a) - height), 0.5, 0.9, points=[0.51, 0.89], epsabs=0)
        return len(x) * (np.log(mass) + height) - kernel(x, a).sum()

    best = optimize.minimize_scalar(loss, bounds=(100, 10_000)).x
    assert solve(f"x ~ Truncated({law}, lower=0.5, upper=0.9)").fit(x=x)["a"] == approx(best, rel=1e-4)


def test_a_kink_is_rounded_on_the_scale_of_a_narrow_range():
    x = np.array([6.18e-8, 6.82e-8, 7.95e-8])
    fit = solve("x ~ Truncated(Pareto(a, b), lower=5.55e-8)").fit(x=x)
    assert (fit["a"] / x.min(), fit["b"]) == approx((1, len(x) / np.log(x / x.min()).sum()))


def test_a_shape_times_a_typed_offset_is_no_intercept():
    x = stats.genextreme.ppf(np.linspace(0.02, 0.98, 30), 0.2, 2.5, 2)
    negated, _, _ = stats.genextreme.fit(x, floc=2.5)
    assert solve("x ~ GEV(2.5e-6, s, xi)").fit(x=x * 1e-6)["xi"] == approx(-negated, abs=1e-3)


def test_two_peaks_in_an_interval_and_in_a_posterior():
    lower, upper = solve("x ~ Cauchy(theta, 1)").fit(x=[-20, -20.1, 20, 20.2]).interval("theta")
    assert lower < -20 and upper > 20
    x = np.array([9e4, 9e4 + 0.5])

    def area(power):
        def density(theta):
            return theta**power * stats.norm.pdf(x, theta**2).prod() * stats.norm.pdf(theta, 100, 300)

        return sum(integrate.quad(density, peak - 0.02, peak + 0.02, epsabs=0)[0] for peak in (-300, 300))

    fit = solve("x ~ Normal(theta^2, 1); theta ~ Normal(100, 300^2)").fit(x=x)
    assert (fit.posterior.mean, fit.log_evidence) == approx((area(1) / area(0), np.log(area(0))))


def test_laplace_takes_in_both_signs_of_a_squared_parameter():
    model = "y[i] ~ Normal(a^2 + b*x[i], s^2); a ~ Normal(0, 10^2); b ~ Normal(0, 10^2); s ~ Exponential(1)"
    fit = solve(model).fit(x=np.arange(-4.0, 5), y=[5.1, 5.8, 7.2, 8.1, 8.9, 10.1, 10.8, 12.1, 13.0])
    assert fit.posterior.mean["a"] == approx(0, abs=1e-2)
    assert fit.posterior["a"].interval(0.95) == approx((-3, 3), abs=0.05)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("slopes", ["X[i] @ w, s); w[j] >= 0", "b*x[i], s); b >= 0"])
def test_a_bounded_median_regression_in_any_units_is_the_linear_programs(slopes, seed):
    random = np.random.default_rng(seed)
    n, unit = random.choice([8, 15, 40]), 10.0 ** random.choice([-6, 0, 6])
    design = random.normal(size=(n, 3 if "X" in slopes else 1))
    y = design @ random.normal(size=design.shape[1]) + random.laplace(size=n)
    costs, rows = np.r_[np.zeros(1 + design.shape[1]), np.ones(2 * n)], np.c_[np.ones(n), design, np.eye(n), -np.eye(n)]
    best = optimize.linprog(costs, A_eq=rows, b_eq=y, bounds=[(None, None)] + [(0, None)] * (len(costs) - 1))
    fit = solve(f"y[i] ~ Laplace(a + {slopes}").fit({"y": y * unit, "X": design, "x": design[:, 0]})
    assert fit["s"] / unit == approx(best.fun / n, rel=1e-8)


@pytest.mark.parametrize(
    ("model", "is_proved"),
    [
        ("y[i] ~ Logistic(b, 1); b^2 <= 4", True),
        ("y[i] ~ Logistic(b, 1); b^2 >= 4", False),
        ("y[i] ~ Poisson(exp(X[i] @ w)); w[j]^2 >= 1", False),
        ("y[i] ~ Poisson(exp(a[g[i]] + b*x[i]))", True),
        ("y[i] ~ Poisson(exp(a[g[i]] + b*x[i])); b^2 >= 1", False),
        ("y[i] ~ Poisson(exp(X[i] @ w + b*x[i])); b ~ Normal(0, 1); estimate w, b", True),
        ("y[i] ~ Poisson(exp(X[i] @ w + b*x[i])); b ~ Cauchy(0, 1); estimate w, b", False),
    ],
)
def test_one_maximum_is_claimed_only_under_a_log_concave_prior_in_a_convex_region(model, is_proved):
    labels = np.arange(6) % 2
    fit = solve(model).fit({"y": [1, 0, 2, 3, 5, 4], "x": np.arange(6) / 3, "g": labels, "X": np.eye(2)[labels]})
    assert any("no proof" in note for note in fit.notes) != is_proved


@pytest.mark.parametrize("centre", [1, 1000])
def test_a_disc_is_found_from_data_on_its_rim_or_far_outside(centre):
    fit = solve("x ~ Normal(a, 1); y ~ Normal(b, 1); a^2 + b^2 <= 25").fit(x=[3 * centre], y=[4 * centre])
    assert [fit["a"], fit["b"]] == approx([3, 4], rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("constraint", "slack"),
    [
        ("b >= a^2", lambda a, b: b - a**2),
        ("abs(a) + abs(b) <= 1", lambda a, b: 1 - abs(a) - abs(b)),
        ("abs(a - b) <= 1/2", lambda a, b: 0.5 - abs(a - b)),
        ("a <= b", lambda a, b: b - a),
    ],
)
def test_two_means_under_a_convex_constraint_are_the_nearest_point_that_meets_it(constraint, slack, seed):
    random = np.random.default_rng(seed)
    x, y = (random.normal(size=(2, 30)) + 100 ** (seed % 2) * random.normal(size=(2, 1))).round()
    fit = solve(f"x ~ Normal(a, 1); y ~ Normal(b, 1); {constraint}").fit(x=x, y=y)
    found, free = np.array([fit["a"], fit["b"]]), np.array([x.mean(), y.mean()])
    nearby = found + 1e-3 * random.normal(size=(2000, 2))
    nearby = nearby[slack(*nearby.T) >= 0]
    assert slack(*found) > -1e-9
    assert np.linalg.norm(nearby - free, axis=1).min() >= np.linalg.norm(found - free) - 1e-9


@pytest.mark.parametrize(
    "model",
    [
        "y[i] ~ Uniform(0, a + b*x[i])",
        "y[i] ~ Exponential(mean=a + b*x[i]); a >= 0; b >= 0",
        "y[i] ~ Laplace(a*x[i]/(h + x[i]), b); h > 0",
    ],
)
def test_a_curve_in_the_covariates_follows_the_units_of_the_response(model):
    x = np.arange(1, 31) / 10
    y = x**2 / (1 + x**2) * np.random.default_rng(4).uniform(0.8, 1.2, 30)
    plain, small = (solve(model).fit(x=x, y=y * unit) for unit in (1, 1e-6))
    assert [small["a"] * 1e6, small["b"] * 1e6] == approx([plain["a"], plain["b"]], rel=1e-6)


def test_a_start_that_is_infinite_for_some_rows_refuses_no_data():
    def loss(a):
        return -stats.binom.logpmf(2, 3, -np.expm1(-np.exp(a))) - stats.norm.logpdf(a)

    fit = solve("y ~ Bernoulli(1 - exp(-exp(a))); a ~ Normal(0, 1)").fit(y=[1, 0, 1])
    assert fit["a"] == approx(optimize.minimize_scalar(loss, (0, 0.1)).x, abs=1e-6)


@pytest.mark.parametrize(
    ("law", "first"), [("Normal(a + b*min(x[i], k), sigma^2)", 0), ("Laplace(b*min(x[i], k), s)", 2000)]
)
def test_a_top_that_is_level_beyond_the_data_is_refused_with_its_corner(law, first):
    t = np.linspace(0, 10, 31)
    y = 1 + 2 * t + 0.05 * t**2 + np.random.default_rng(0).normal(0, 0.1, 31)
    with pytest.raises(derive.NoEstimate, match=f"at its highest for every k from {first + 10} up"):
        solve(f"y[i] ~ {law}").fit(x=first + t, y=y)


@pytest.mark.parametrize("size", [30, 31])
@pytest.mark.parametrize(
    "law",
    [
        "Laplace(a + b, s)",
        "Laplace(a*b, s); 0 < a < 1",
        "Laplace(a + exp(b), s)",
        "Laplace(a^2 + b^2, s)",
        "Uniform(a*b - 5, a*b + 5)",
    ],
)
def test_a_ridge_is_refused_even_if_the_top_across_it_is_tied(law, size):
    with pytest.raises(derive.NoEstimate, match="a and b are not identified"):
        solve(f"y ~ {law}").fit(y=np.random.default_rng(0).normal(5, 1, size))


def test_a_tie_in_a_curve_that_is_identified_gives_a_point_within_it():
    fit = solve("y[i] ~ Laplace(a*exp(b*x[i]), s)").fit(x=[0, 0, 0, 0, 1, 1, 1, 1], y=[1, 2, 3, 4, 5, 7, 9, 11])
    assert 2 <= fit["a"] <= 3
    assert 7 <= fit["a"] * np.exp(fit["b"]) <= 9


def test_an_asymptote_is_no_level_top():
    x = np.linspace(1, 10, 30)
    y = 1.2 * x + np.random.default_rng(0).normal(0, 0.1, 30)
    with pytest.raises(derive.NoEstimate, match="keeps rising"):
        solve("y[i] ~ Laplace(x[i]*(1 - exp(-k)), s)").fit(x=x, y=y)


def test_a_power_that_overflows_in_one_row_is_passed_over():
    x = np.linspace(0.5, 30, 30)
    y = 2 * x**1.5 + np.random.default_rng(0).normal(size=30)
    fit = solve("y[i] ~ Normal(a*x[i]^b, sigma^2)").fit(x=x, y=y)
    assert [fit["a"], fit["b"]] == approx(least_squares(lambda x, a, b: a * x**b, x, y, [2, 1.5]), rel=1e-6)


def test_a_corner_of_the_ranges_is_no_regular_maximum_beside_a_collapse():
    with pytest.raises(derive.NoEstimate, match="as b goes to infinity"):
        solve("x ~ VonMises(2*a + 1, b)").fit(x=[-0.7])


def maximiser(loglik, lower, upper):
    return optimize.minimize_scalar(lambda at: -float(loglik(at)), bounds=(lower, upper), options={"xatol": 1e-10}).x


@pytest.mark.parametrize(("second", "upper"), [("2.5", None), ("2.5", 0.05), ("a", None)])
def test_a_beta_may_be_truncated_nearer_to_0_than_1_minus_x_can_show(second, upper):
    x = np.geomspace(1e-19, 0.04, 40)

    def loglik(a):
        law = stats.beta(a, a if second == "a" else float(second))
        return law.logpdf(x).sum() - len(x) * np.log(law.cdf(upper or 1) - law.cdf(1e-20))

    ends = "lower=1e-20" + (f", upper={upper}" if upper else "")
    fit = solve(f"x ~ Truncated(Beta(a, {second}), {ends})").fit(x=x)
    assert fit["a"] == approx(maximiser(loglik, 1e-4, 1), rel=1e-5)


def test_one_interval_may_lie_where_both_ends_have_a_cdf_of_1():
    counts = {1: 2000, 2: 2000, 2000: 1}

    def loglik(r):
        return sum(count * mpmath.log(mpmath.gammainc(2.5, r * x, r * (x + 1))) for x, count in counts.items())

    x = np.repeat([*counts], [*counts.values()])
    fit = solve("x ~ Censored(Gamma(2.5, r), upper=u[i])").fit(x=x, u=x + 1)
    assert fit["r"] == approx(maximiser(loglik, 0.1, 5), rel=1e-6)
