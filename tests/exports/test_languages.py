"""What every language must get right, whatever the model: users' text, groups, and the reasons for having no export."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sympy import Dummy

import derive
from derive.codegen.backends.expressions import loaded
from derive.codegen.backends.short.numba import NumbaPrinter
from derive.codegen.short import Opening, routines, short_program, tails
from tests.exports.targets import DATABASES, RUNNERS, Job, sql_script
from tests.reference import solved

LABEL = '""" {0} \\N; */ -- ??/ `é #'
AWKWARD = {
    Job(f"x ~ pmf({{'{LABEL}': p, \"it's\": 1 - p}})", {"x": [LABEL, "it's", "it's", "it's"]}): {"p": 0.25},
    Job("int ~ Normal(select, function^2)", {"int": [1, 3]}): {"select": 2, "function": 1},
    Job("out ~ Poisson(lambda*order); known order", {"out": [1, 5], "order": 2}): {"lambda": 1.5},
    Job("키 ~ Exponential(비율)", {"키": [1, 3]}): {"비율": 0.5},
    Job("x ~ Laplace(median, free)", {"x": [1, 2, 4, 9]}): {"median": 3, "free": 2.5},
}
QUICK = [
    name if name not in ("PostgreSQL", "Numba") else pytest.param(name, marks=pytest.mark.exhaustive)
    for name in RUNNERS
]
WITH_ARRAYS = [each for each in QUICK if getattr(each, "values", [each])[0] not in DATABASES]


@pytest.mark.parametrize("target", QUICK)
def test_names_and_labels_stay_text(target):
    assert RUNNERS[target]([*AWKWARD]) == [pytest.approx(expected) for expected in AWKWARD.values()]


@pytest.mark.parametrize("target", QUICK)
def test_a_regression_with_named_coefficients(target):
    model = "y[i] ~ Normal(a + b*x[i] + c*z[i], s^2)"
    x, z, y = np.random.default_rng(1).normal(size=(3, 12))
    coefficients, (squares,), *_ = np.linalg.lstsq(np.column_stack([np.ones(12), x + 1000, z]), y, rcond=None)
    expected = dict(zip("abcs", [*coefficients, np.sqrt(squares / 12)], strict=True))
    jobs = [Job(model, {"y": y.tolist(), "x": (x + 1000).tolist(), "z": each.tolist()}) for each in (z, 2 * x + 1)]
    assert RUNNERS[target](jobs) == [pytest.approx(expected), None]
    assert dict(solved(model).fit(**jobs[0].data)) == pytest.approx(expected)


@pytest.mark.parametrize("target", WITH_ARRAYS)
def test_a_chain_that_never_returns_to_its_first_state(target):
    (found,) = RUNNERS[target]([Job("x[t] ~ Categorical(P[x[t-1]])", {"x": [*"abccbcb"]})])
    assert found["P"] == pytest.approx(np.array([[0, 1, 0], [0, 0, 1], [0, 2 / 3, 1 / 3]]))


@pytest.mark.parametrize("target", WITH_ARRAYS)
def test_samples_that_share_their_labels(target):
    (found,) = RUNNERS[target]([Job("x ~ Categorical(p); y ~ Categorical(p)", {"x": [*"cb"], "y": [*"abb"]})])
    assert found["p"] == pytest.approx([1 / 5, 3 / 5, 1 / 5])


@pytest.mark.parametrize("target", WITH_ARRAYS[1:])
def test_a_median_regression_against_linear_programming(target):
    x, noise = np.random.default_rng(2).laplace(size=(2, 21))
    y, design = 1 + 2 * x + noise, np.column_stack([np.ones(21), x])
    bounds = [(None, None)] * 2 + [(0, None)] * 42
    best = optimize.linprog([0, 0, *[1] * 42], None, None, np.hstack([design, np.eye(21), -np.eye(21)]), y, bounds)
    far = np.where(y - design @ best.x[:2] > 1, 1e9, y)  # moving a row further out changes nothing
    tied = {"y": [0, 1, 5, 7], "x": [0, 0, 1, 1]}
    data = [*({"y": each.tolist(), "x": x.tolist()} for each in (y, far)), tied]
    plain, outlying, tie = RUNNERS[target]([Job("y[i] ~ Laplace(a + b*x[i], s)", each) for each in data])
    assert [plain["a"], plain["b"], plain["s"]] == pytest.approx([*best.x[:2], best.fun / 21], rel=1e-8)
    assert [outlying["a"], outlying["b"]] == pytest.approx(best.x[:2])
    assert tie is None


@pytest.mark.parametrize("database", [each for each in QUICK if getattr(each, "values", [each])[0] in DATABASES])
def test_each_group_has_its_estimate_or_null(database):
    groups = {"a": [1e9 + 1, 1e9 + 2, 1e9 + 6], "b": [0.1, 0.1, 0.1], "c": [1, None, 2], "d": [1, -1, 2]}
    by = 'site "one" - two'
    data = {"x": [value for own in groups.values() for value in own], by: np.repeat([*groups], 3).tolist()}
    scripts = [sql_script(Job(model, data), by) for model in ("x ~ LogNormal(m, s^2)", "x ~ Laplace(m, b)")]
    logs, medians = (
        {label: [cell and float(cell) for cell in row] for label, *row in table}
        for table in DATABASES[database](scripts)
    )
    relative = np.log1p(np.array([1, 2, 6]) / 1e9)
    assert logs == {"a": pytest.approx([np.log(1e9) + relative.mean(), relative.std()], rel=1e-12, abs=0)} | {
        label: [None] * 2 for label in "bcd"
    }
    assert medians == {
        "a": pytest.approx([1e9 + 2, 5 / 3]),
        "b": [None] * 2,
        "c": [None] * 2,
        "d": pytest.approx([1, 1]),
    }


@pytest.mark.parametrize(
    ("model", "language", "reason"),
    [
        ("x ~ Cauchy(m, s)", "r", "only a numeric search"),
        ("x ~ Mixture([w, 1 - w], [Constant(0), Poisson(r)])", "c", "only a numeric search"),
        ("x ~ Gamma(a, b)", "sql", "no closed form"),
        ("x ~ Categorical(p)", "sql", "vectors or labels"),
        ("x ~ Normal(s, S^2)", "sql", "ignores their case"),
        ("x ~ Poisson(r)", "julia", "python, r, c, sql"),
    ],
)
def test_a_target_that_cannot_serve_says_why(model, language, reason):
    with pytest.raises(derive.DeriveError, match=reason):
        solved(model).source(language)


WIDE, SHAPES = np.geomspace(1e-3, 1e4, 15), (0.01, 0.7, 3.0, 250.0)
REFERENCES = {
    routines.digamma: (special.digamma, [WIDE]),
    routines.trigamma: (lambda z: special.polygamma(1, z), [WIDE]),
    routines.log_phi: (special.log_ndtr, [np.r_[-WIDE, WIDE]]),
    routines.mills: (lambda z: np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2)), [np.r_[-WIDE, WIDE[:8]]]),
    routines.log_i0e_slope: (lambda z: special.i1e(z) / special.i0e(z) - 1, [WIDE]),
    tails.log_zeta: (lambda s, q: np.log(special.zeta(s, q)), [(1.01, 2.0, 9.0), (1.0, 4.0)]),
    tails.log_upper_gamma: (lambda a, z: stats.gamma.logsf(z, a), [SHAPES, (0.01, 1.0, 5.0, 240.0, 400.0)]),
    tails.log_lower_beta: (lambda a, b, z: stats.beta.logcdf(z, a, b), [SHAPES, SHAPES, (0.1, 0.5, 0.9)]),
    tails.log_upper_beta: (lambda a, b, z: stats.beta.logsf(z, a, b), [SHAPES, SHAPES, (1e-20, 0.5, 0.9)]),
}


@pytest.mark.parametrize("routine", REFERENCES, ids=str)
def test_special_functions_against_scipy(routine):
    """As plain Python, from the text that Numba would compile."""
    solution = solved("x ~ Poisson(r)").solution
    printer, (reference, axes) = NumbaPrinter(short_program(solution, Opening(solution.problem))), REFERENCES[routine]
    printer.text(routine(*(Dummy(real=True) for _ in axes)))
    function = loaded("\n".join(["import math", *printer.routine_texts()]), {"jit": np})[routine.__name__]
    points = [each.ravel() for each in np.meshgrid(*axes)]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            [*map(function, *points)],
            reference(*points),
            rtol=1e-8 if routine is routines.trigamma else 1e-10,
            atol=1e-14,
        )
