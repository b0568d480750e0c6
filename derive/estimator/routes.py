"""Each kind of plan, and the generator that writes its module."""

from collections.abc import Callable
from typing import Any

from derive.estimator.chain import write_chain_module
from derive.estimator.covariance import write_covariance_module
from derive.estimator.groups import write_groups
from derive.estimator.mixture import write_latent_labels, write_listed_mixture
from derive.estimator.regression import write_regression
from derive.estimator.script import Script
from derive.estimator.simplex import write_entrywise, write_listed, write_proportions
from derive.estimator.squares import write_squares
from derive.estimator.stacks import write_stacked_groups, write_stacked_mixture
from derive.solution import Chain, Plan, Solution
from derive.solution.arrays import Covariance, Regression, Squares
from derive.solution.labels import (
    Entrywise,
    Groups,
    LatentLabels,
    Listed,
    ListedMixture,
    Simplex,
    StackedGroups,
    StackedLatentLabels,
)

GENERATORS: dict[type[Plan], Callable[[Script, Any], None]] = {
    Chain: write_chain_module,
    Simplex: write_proportions,
    Entrywise: write_entrywise,
    Listed: write_listed,
    Groups: write_groups,
    ListedMixture: write_listed_mixture,
    LatentLabels: write_latent_labels,
    StackedGroups: write_stacked_groups,
    StackedLatentLabels: write_stacked_mixture,
    Covariance: write_covariance_module,
    Regression: write_regression,
    Squares: write_squares,
}


def write_script(solution: Solution, standalone: bool = False) -> Script:
    script = Script(solution.problem, standalone)
    GENERATORS[type(solution.plan)](script, solution)
    return script
