"""What is derived about repeated samples, against samples that SciPy draws."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from sympy import Function, lambdify

import derive
from derive.expressions import Greatest, Hat, Least, Mean, Subscripted, Total
from derive.families import find
from derive.model import Named
from tests.families.twins import TWINS

SAMPLES, ROWS, TAIL = 10_000, 12, 0.1
ERRORS = 4.5  # standard errors; the draws are seeded, so this does not fail by chance

# Each family with a closed form: its arguments, with a name and a value for each unknown one, and what is derived.
ALL = "law moments umvue pivot"
CATALOGUE = [
    ("Bernoulli", [{"a": 0.3}], "law moments umvue"),
    ("Binomial", [20, {"a": 0.6}], "law moments umvue"),
    ("Poisson", [{"a": 2.5}], "law moments umvue"),
    ("Geometric", [{"a": 0.3}, 1], "law umvue"),
    ("NegativeBinomial", [6, {"a": 0.7}], "law umvue"),
    ("DiscreteUniform", [1, {"a": 17}], "law umvue"),
    ("Normal", [{"a": -3}, 0.25], ALL),
    ("Normal", [{"a": -3}, {"b": 0.25}], ALL),
    ("Laplace", [-3, {"a": 0.25}], ALL),
    ("Gumbel", [{"a": -3}, 0.25], ALL),
    ("Exponential", [{"a": 6}], ALL),
    ("Gamma", [6.2, {"a": 0.4}], ALL),
    ("InverseGamma", [6.2, {"a": 0.4}], ALL),
    ("ScaledInvChiSquared", [8, {"a": 0.25}], ALL),
    ("Gompertz", [{"a": 0.7}, 2], ALL),
    ("LogNormal", [{"a": -3}, {"b": 0.25}], ALL),
    ("HalfNormal", [{"a": 6}], ALL),
    ("Weibull", [3.2, {"a": 0.4}], ALL),
    ("Frechet", [3.2, {"a": 0.4}], ALL),
    ("Rayleigh", [{"a": 6}], ALL),
    ("Maxwell", [{"a": 6}], ALL),
    ("InverseGaussian", [{"a": 0.7}, 2], "moments umvue"),
    ("Nakagami", [3.2, {"a": 0.4}], ALL),
    ("Pareto", [3.2, {"a": 4.4}], ALL),
    ("Pareto", [{"a": 3.2}, {"b": 4.4}], "law moments pivot"),
    ("Lomax", [{"a": 3.2}, 0.4], ALL),
    ("Levy", [-3, {"a": 0.25}], ALL),
    ("Uniform", [-3, {"a": 0.25}], ALL),
    ("Uniform", [{"a": -3}, {"b": 0.25}], "law moments umvue"),
    ("Kumaraswamy", [3.2, {"a": 4}], ALL),
]

REDUCTIONS = {Total: np.sum, Mean: np.mean, Least: np.min, Greatest: np.max}
TABLES = {"z": stats.norm, "t": stats.t, "chi": stats.chi2, "F": stats.f}


def twin(family, values):
    return TWINS[family][0](*values)


def drawn(family, values, seed):
    if family == "Kumaraswamy":  # SciPy lacks it, but its power is a Beta variable
        return drawn("Beta", [1, values[1]], seed) ** (1 / values[0])
    return twin(family, values).rvs((SAMPLES, ROWS), random_state=seed)


@dataclass
class Experiment:
    """`x` has one sample in each row, drawn at the values in `truth`."""

    derivation: derive.Derivation
    truth: dict
    x: np.ndarray

    def value(self, formula, **others):
        """For each sample."""
        formula = formula.replace(Hat, self.derivation.inference.sampling.estimator)
        functions = {"quantile": lambda kind, *rest: [*TABLES.values()][kind].isf(rest[-1], *rest[:-1])}
        formula = formula.replace(
            Subscripted,
            lambda letter, *below: Function("quantile")([*TABLES].index(letter.as_base_exp()[0].name), *below),
        )
        for node, reduce in REDUCTIONS.items():
            formula = formula.replace(node, lambda term, *_, node=node: Function(node.__name__)(term))
            functions[node.__name__] = lambda term, reduce=reduce: reduce(term, axis=1, keepdims=True)
        point = {**self.truth, "x": self.x.astype(float), "n": float(ROWS), **others}
        names = [*formula.free_symbols]
        return np.squeeze(lambdify(names, formula, [functions, "scipy"])(*(point[name.name] for name in names)))

    def estimates(self):
        """Each parameter's name, its true value and its estimator."""
        sampling = self.derivation.inference.sampling
        for name, unit in sampling.problem.units.items():
            yield name.name, self.value(unit), sampling.estimator(unit)

    def chance_below(self, law, point):
        if isinstance(law, Named):
            return twin(law.family.name, [float(self.value(each)) for each in law.values]).cdf(point)
        lowest, density = float(self.value(law.support.lower)), law.density
        if law.support.discrete:
            return self.value(density, **{law.variable.name: np.arange(lowest, point + 1)}).sum()
        return integrate.fixed_quad(lambda t: self.value(density, **{law.variable.name: t}), lowest, point, n=30)[0]


@cache
def experiment(place):
    family, arguments, _ = CATALOGUE[place]
    truth = {name: value for each in arguments if isinstance(each, dict) for name, value in each.items()}
    written = [next(iter(each)) if isinstance(each, dict) else each for each in arguments]
    keywords = (f"{each.keyword}={value}" for each, value in zip(find(family).parameters, written, strict=True))
    draws = drawn(family, [truth.get(each, each) for each in written], place)
    return Experiment(derive.solve(f"x ~ {family}({', '.join(keywords)}); estimate {', '.join(truth)}"), truth, draws)


def those_with(part):
    places = [place for place, (_, _, parts) in enumerate(CATALOGUE) if part in parts]
    return pytest.mark.parametrize("place", places, ids=lambda place: f"{CATALOGUE[place][0]}-{place}")


def assert_mean(draws, expected):
    assert np.mean(draws) == approx(expected, abs=ERRORS * stats.sem(draws) + 1e-3 * np.std(draws) + 1e-12)


@those_with("law")
def test_the_law_of_each_statistic(place):
    run = experiment(place)
    for _, _, estimator in run.estimates():
        reduced = run.derivation.inference.sampling.reduced(estimator)
        draws, law = run.value(reduced.statistic.statistic), reduced.statistic.law
        assert run.value(reduced.function, **{reduced.statistic.name.name: draws}) == approx(run.value(estimator))
        for point in np.quantile(draws, [0.1, 0.3], method="lower"):
            assert_mean(draws <= point, run.chance_below(law, point))


@those_with("moments")
def test_bias_variance_and_mean_squared_error(place):
    run = experiment(place)
    found = run.derivation.inference.bias
    for name, true, estimator in run.estimates():
        draws = run.value(estimator)
        assert_mean(draws - true, run.value(found.bias[name]))
        assert_mean((draws - draws.mean()) ** 2, run.value(found.variance[name]))
        assert_mean((draws - true) ** 2, run.value(found.mse[name]))


@those_with("umvue")
def test_the_best_unbiased_estimator_is_unbiased(place):
    run = experiment(place)
    for name, true, _ in run.estimates():
        assert_mean(run.value(run.derivation.inference.umvue.estimates[name]), true)


@those_with("pivot")
def test_an_exact_interval_covers_at_its_level(place):
    run = experiment(place)
    found, fit = run.derivation.inference.interval, run.derivation.fit(x=run.x[0])
    for (name, true, _), unit in zip(run.estimates(), run.derivation.solution.problem.units.values(), strict=True):
        lower, upper = (run.value(end, **{found.tail.name: TAIL}) for end in found.ends[name])
        assert_mean(true < lower, TAIL / 2)
        assert_mean(true > upper, TAIL / 2)
        interval = fit.interval(str(unit), 1 - TAIL)
        assert (interval.method, *interval) == ("exact", approx(lower[0]), approx(upper[0]))


@those_with("pivot")
def test_an_exact_p_value_is_the_chance_of_so_small_a_ratio(place):
    """Then the test has its size at every level."""
    run = experiment(place)
    for name, true in run.truth.items():
        null = f"{name} = {true}"
        deviances = -2 * np.log(run.value(run.derivation.inference.test(null).ratio))
        for row in np.argsort(deviances)[[SAMPLES // 2, SAMPLES * 19 // 20]]:
            test = run.derivation.fit(x=run.x[row]).test(null)
            assert (test.exact, test.statistic) == (True, approx(deviances[row]))
            assert_mean(deviances >= deviances[row], test.p_value)


@pytest.mark.parametrize("place", range(5), ids=lambda place: CATALOGUE[place][0])
def test_a_test_by_wilks_is_near_its_size(place):
    run = experiment(place)
    null = f"a = {run.truth['a']}"
    with np.errstate(divide="ignore", invalid="ignore"):
        deviances = -2 * np.log(run.value(run.derivation.inference.test(null).ratio))
    test = run.derivation.fit(x=run.x[0]).test(null)
    assert (test.exact, test.p_value) == (False, approx(stats.chi2.sf(deviances[0], 1)))
    assert np.mean(deviances > stats.chi2.isf(0.05, 1)) == approx(0.05, abs=0.03)
