"""The reference cases in the other languages: a few, or with `-m exhaustive` all that can be exported."""

import numpy as np
import pytest

from derive.solution import Iterate
from tests.exports.targets import RUNNERS, Job, attempt, serves, source
from tests.reference import MODELS, cases_with, solved

CASES = [case for case in cases_with("data") if "expect" in case or case.get("refuse") in ("DataError", "NoEstimate")]
SAMPLE = ("normal-offset-1e9", "gamma-shape-near-0-01", "logistic-regression", "normal-constant-data", "nan-in-data")
LEAST_SERVED = {"R": 200, "C": 200, "Numba": 200, "SQLite": 130, "DuckDB": 130, "PostgreSQL": 130}


def job_of(case, target):
    data = {
        name: [np.nan if item is None else item for item in value] if isinstance(value, list) else value
        for name, value in case["data"].items()
    }
    job = Job(case["model"], data) if attempt(solved, case["model"]) else None
    job = job.without_weights() if job and target not in ("Python", "R") else job
    return job if job and serves(target, job) else None


def fault(case, found):
    if "expect" not in case or found is None:
        return None if ("expect" in case) == (found is not None) else f"got {found}"
    for name, want in case["expect"].items():
        slack = case.get("rtol", 1e-7) * np.abs(want) + 1e-9 * (np.asarray(want) == 0)
        if np.shape(found[name]) != np.shape(want) or not np.all(np.abs(found[name] - np.asarray(want)) <= slack):
            return f"{name} is {found[name]}, not {want}"
    return None


def count_right(cases, target):
    pairs = [(case, job) for case in cases if (job := job_of(case, target))]
    results = RUNNERS[target]([job for _, job in pairs])
    faults = {case["name"]: fault(case, found) for (case, _), found in zip(pairs, results, strict=True)}
    assert not {name: why for name, why in faults.items() if why}
    return len(pairs)


@pytest.mark.parametrize("target", ["R", "C", "SQLite", "DuckDB"])
def test_a_sample(target):
    assert count_right([case for case in CASES if case["name"] in SAMPLE], target) >= 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", LEAST_SERVED)
def test_every_case(target):
    assert count_right(CASES, target) >= LEAST_SERVED[target]


@pytest.mark.exhaustive
def test_every_proved_maximum_is_served():
    """R and C have an export unless the plan has EM, or a search that no proof stands behind."""
    for model in MODELS:
        updates = [*solved(model).solution.all_updates()]
        is_proved = not any(isinstance(each, Iterate) or not getattr(each, "unimodal", True) for each in updates)
        assert all(bool(attempt(source, model, language)) == is_proved for language in ("r", "c")), model
