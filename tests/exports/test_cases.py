"""The reference cases in every language: a few of each kind, or with `-m exhaustive` all that can be exported."""

import numpy as np
import pytest

from tests.exports.targets import RUNNERS, Job, attempt, serves
from tests.reference import cases_with, solved

CASES = [case for case in cases_with("data") if "expect" in case or case.get("refuse") in ("DataError", "NoEstimate")]
SAMPLE = ("normal-offset-1e9", "gamma-shape-near-0-01", "logistic-regression", "normal-constant-data", "nan-in-data")
LEAST_SERVED = {"Python": 190, "R": 160, "C": 160, "Numba": 160, "SQLite": 100, "DuckDB": 100, "PostgreSQL": 100}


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
@pytest.mark.parametrize("target", RUNNERS)
def test_every_case(target):
    assert count_right(CASES, target) >= LEAST_SERVED[target]


@pytest.mark.exhaustive
def test_every_proved_maximum_is_served():
    """Where `fit` has no note about its search, R and C have an export."""
    for case in cases_with("expect"):
        if not any("only a numeric search" in note for note in solved(case["model"]).fit(**case["data"]).notes):
            assert all(solved(case["model"]).source(language) for language in ("r", "c"))
