"""On drawn models, a short program gives the full program's answer, or refuses as that does.

DERIVE_DRAWS sets the number of models, from DERIVE_FIRST_DRAW on.
"""

import os
from inspect import signature

import numpy as np
import pytest

from tests.estimator.drawn_models import draw_model
from tests.estimator.drawn_structures import draw_structure
from tests.exports.targets import RUNNERS, Job, attempt, python_module, serves
from tests.reference import solved

FIRST = int(os.environ.get("DERIVE_FIRST_DRAW", 0))
DRAWS = int(os.environ.get("DERIVE_DRAWS", 200))


def drawn_jobs(seeds):
    """Those that have a short program."""
    jobs = [Job(draw.model, draw.data) for draw in map(draw_model, seeds)]
    jobs += [Job(each.model, each.data) for seed in seeds[::4] for each in draw_structure(seed // 4).spellings]
    return [job for job in jobs if attempt(solved, job.model) and serves("C", job)]


def in_full(job):
    """With weights, a fit never takes the short program."""
    return attempt(job.derivation.fit, job.data, weights=np.ones(len(job.data[job.columns[0].name])))


def disagreement(job, found, wanted):
    if found is None or wanted is None:
        return None if found is wanted else f"{job.model}: {found} for {wanted and dict(wanted)}"
    for name, value in wanted.items():
        error = np.nan_to_num(np.asarray(wanted.se[name], float))
        if not np.all(abs(found[name] - value) <= 1e-7 * abs(value) + 1e-7 * error + 1e-12):
            return f"{job.model}: {name} is {found[name]}, not {value}"
    return None


def assert_agreement(jobs, targets):
    wanted, faults = [*map(in_full, jobs)], []
    for target in targets:
        pairs = [pair for pair in zip(jobs, wanted, strict=True) if serves(target, pair[0])]
        results = zip(pairs, RUNNERS[target]([job for job, _ in pairs]), strict=True)
        faults += [f"{target}: {why}" for (job, fit), found in results if (why := disagreement(job, found, fit))]
    for job, fit in zip(jobs, wanted, strict=True):
        faults += filter(None, [disagreement(job, attempt(job.derivation.fit, job.data), fit)])
        loglik = fit and python_module(job.model)["loglik"]
        known = {name: value for name, value in job.data.items() if loglik and name in signature(loglik).parameters}
        if fit and loglik(**known, **fit) != pytest.approx(fit.loglik, rel=1e-8):
            faults.append(f"{job.model}: the log-likelihood is {loglik(**known, **fit)}, not {fit.loglik}")
    assert not faults, "\n".join(faults)


def test_a_few_drawn_models():
    jobs = drawn_jobs(range(10, 22))
    assert len(jobs) >= 4
    assert_agreement(jobs, ["Python"])


@pytest.mark.exhaustive
def test_many_drawn_models():
    assert_agreement(drawn_jobs(range(FIRST, FIRST + DRAWS)), ["Python", "R", "C", "SQLite", "PostgreSQL"])
