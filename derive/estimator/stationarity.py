"""Whether a series forgets its past. If it does not, as at a unit root, large-sample theory fails for it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sympy import Expr, S

from derive.algebra.facts import Facts
from derive.domains import REALS
from derive.errors import DeriveError
from derive.estimator.direct import compute
from derive.expressions import Column
from derive.integrals.functionals import mean
from derive.model import Sample
from derive.solution import Problem

MARGIN = 1e-9  # by which a root must stay inside the unit circle


def is_stationary(problem: Problem, values: Mapping[str, Any]) -> bool:
    """At these parameters and constants. It is False unless each mean is linear in the past, or the past is bounded."""
    try:
        return all(_largest_root(problem, sample, values) < 1 - MARGIN for sample in problem.model.samples)
    except DeriveError:
        return False


def _largest_root(problem: Problem, sample: Sample, values: Mapping[str, Any]) -> float:
    """The spectral radius of the companion matrix of the means."""
    laws = {statement.subject.name: statement for statement in sample.statements}
    free = [lag for lag in sample.lags.values() if lag.source in laws and not _is_bounded(problem, Column(lag.source))]
    sources = [*dict.fromkeys(lag.source for lag in free)]
    companion = np.eye(len(sources) * sample.order, k=-len(sources))
    numbers = {name: S(float(values[name.name])) for name in problem.parameters if not name.is_Matrix}
    for row, source in enumerate(sources):
        subject = laws[source].subject
        expected: Expr = mean(subject, subject, laws[source].law, Facts.of(problem))
        for lag in free:
            slope = expected.diff(Column(lag.name)).xreplace(numbers)
            companion[row, (lag.steps - 1) * len(sources) + sources.index(lag.source)] = compute(S(slope), values)
    return float(abs(np.linalg.eigvals(companion)).max(initial=0))


def _is_bounded(problem: Problem, column: Column) -> bool:
    return column in problem.model.label_counts or problem.domains.get(column, REALS).is_bounded
