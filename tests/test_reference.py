"""Every reference case, through every output that it bears on."""

import types

import numpy as np
import pytest

import derive
from tests.reference import MODELS, cases_with, name_of, solved


def inputs(case):
    return {
        name: [np.nan if item is None else item for item in value] if isinstance(value, list) else value
        for name, value in case["data"].items()
    }


def fitted(case):
    data = inputs(case)
    options = {"weights": data.pop("weights")} if "weights" in data else {}
    return solved(case["model"]).fit(data, **options)


def assert_close(got, want, rtol):
    np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-9 * np.any(np.asarray(want) == 0))


def assert_estimates(case, estimate_of):
    for name, want in case["expect"].items():
        assert_close(estimate_of(name), want, case.get("rtol", 1e-7))


def exported(case):
    module = types.ModuleType("estimator")
    exec(solved(case["model"]).source("python"), module.__dict__)
    return module.estimate(**{"lambda_" if name == "lambda" else name: value for name, value in inputs(case).items()})


@pytest.mark.parametrize("case", cases_with("expect"), ids=name_of)
def test_fit(case):
    fit, rtol = fitted(case), case.get("rtol", 1e-7)
    assert_estimates(case, fit.__getitem__)
    for name, want in case.get("se", {}).items():
        assert_close(fit.se[name], want, 100 * rtol)
    if "loglik" in case:
        assert fit.loglik == pytest.approx(case["loglik"], rel=rtol, abs=rtol)
    if case.get("closed"):
        assert solved(case["model"]).method == "closed-form"


@pytest.mark.parametrize("case", cases_with("data", "refuse"), ids=name_of)
def test_refusal(case):
    with pytest.raises(getattr(derive, case["refuse"])):
        fitted(case)


@pytest.mark.parametrize("case", cases_with("log_evidence"), ids=name_of)
def test_posterior(case):
    fit, want = fitted(case), case.get("posterior", {})
    assert fit.log_evidence == pytest.approx(case["log_evidence"], rel=1e-6)
    if "family" in want:
        assert fit.posterior.family == want["family"]
    for name, value in want.get("parameters", {}).items():
        assert_close(fit.posterior.parameters[name], value, 1e-7)
    if "mean" in want:
        assert_close(fit.posterior.mean, want["mean"], 1e-6)
    if "interval" in want:
        assert_close(fit.posterior.interval(0.95), want["interval"], 1e-6)


@pytest.mark.parametrize("case", cases_with("expect", "formula"), ids=name_of)
def test_textbook_formula_is_correct(case):
    for name, formula in case["formula"].items():
        assert solved(case["model"]).check(formula, of=name).verdict == "correct"


@pytest.mark.parametrize("case", cases_with("formula", "verdict"), ids=name_of)
def test_verdict(case):
    verdict = solved(case["model"]).check(case["formula"], of=case.get("of"))
    assert verdict.verdict == case["verdict"]
    assert bool(verdict.counterexample) == (case["verdict"] == "wrong")
    if mistake := case.get("mistake"):
        assert verdict.diagnosis
        overlapping = mistake in ("sign", "missing-n", "off-by-one", "reciprocal")
        assert overlapping or mistake in verdict.mistakes


@pytest.mark.parametrize("case", cases_with("formula", "refuse"), ids=name_of)
def test_unreadable_formula(case):
    with pytest.raises(derive.ModelError):
        solved(case["model"]).check(case["formula"], of=case.get("of"))


@pytest.mark.parametrize("case", cases_with("steps"), ids=name_of)
def test_first_wrong_line(case):
    verdict = solved(case["model"]).check_steps(case["steps"])
    expected = {key: case[key] for key in ("first_error", "verdict", "answer") if key in case}
    assert {key: getattr(verdict, key) for key in expected} == expected


@pytest.mark.parametrize(
    "model", [pytest.param(model, marks=[pytest.mark.exhaustive] if k % 4 else []) for k, model in enumerate(MODELS)]
)
def test_write_up(model):
    korean = solved(model).render("markdown", lang="ko")
    assert sum("가" <= letter <= "힣" for letter in korean) >= 60
    assert korean.count("=") >= 3
    assert not any(residue in korean for residue in ("Piecewise", "Dummy", "polygamma", "Sum(", "Derivative("))


@pytest.mark.parametrize("case", cases_with("expect")[::4], ids=name_of)
def test_exported_module(case):
    assert_estimates(case, exported(case).__getitem__)


def has_one_numeric_column(case):
    columns = [name for name, value in case["data"].items() if isinstance(value, list)]
    return columns == ["x"] and isinstance(case["data"]["x"][0], int | float)


@pytest.mark.parametrize("case", [*filter(has_one_numeric_column, cases_with("expect"))], ids=name_of)
def test_batch(case):
    data = inputs(case)
    batch = solved(case["model"]).fit_batch(data | {"x": np.array([data["x"], data["x"][::-1]])})
    for row in range(2):
        assert_estimates(case, lambda name, row=row: batch[name][row])


@pytest.mark.parametrize("case", cases_with("test"), ids=name_of)
def test_p_value_and_exact_intervals(case):
    fit, want = fitted(case), case["test"]
    test = fit.test(want["null"])
    assert test.exact == want["exact"]
    assert_close([test.statistic, test.p_value], [want["statistic"], want["p_value"]], 1e-6)
    for name, ends in case.get("intervals", {}).items():
        assert_close(fit.interval(name), ends, 1e-6)
