"""A worked example's posterior means and intervals, found again by summing likelihood times prior over a grid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sympy import Basic, Expr

from derive import printer
from derive.domains import Domain
from derive.estimator import Fit
from derive.estimator.figures import log_objective, range_of, values_on_grid
from derive.estimator.fit import LEVEL
from derive.estimator.uncertainty.charts import Stretch
from derive.model import Named
from derive.printer import Within
from derive.runtime.data.inputs import Array
from derive.solution import Line, Step
from derive.writeup.checks import withheld

NODES = {1: 801, 2: 81}  # along each axis, by the number of parameters
REACH = 6  # the grid ends sinh(6) ≈ 200 half-widths from the middle of the interval
MOST_ROWS = 2000
UNEVEN = 0.03  # if alternate nodes differ by more in their share of the mass, the grid is too coarse to judge
HEAVIEST = 0.2  # nor can it judge if one node along an axis holds more
TAIL_ERROR = 0.006  # in a probability, beyond what halving the grid shows
MEAN_ERROR = 0.02  # of the grid, as a share of the interval's width
ROUNDING = 1e-3  # of an end that is printed to four digits
NEGLIGIBLE = 1e-5  # of the interval's width: what the outermost nodes may add to a mean


@dataclass(frozen=True)
class Summary:
    """What the page says of one parameter. The `subject` is σ² under a prior on σ²."""

    subject: Expr
    interval: Domain
    mean: Line | None

    @property
    def power(self) -> float:
        return float(self.subject.as_base_exp()[1])

    @property
    def ends(self) -> Array:
        return np.array([self.interval.lower, self.interval.upper], float)


def require_posterior_true(fit: Fit, steps: Iterable[Step]) -> None:
    """The sum knows nothing of the kernel that was recognised, or of the quadrature that stood in for one."""
    stated: list[Mapping[str, Any]] = [step.values for step in steps if step.reason == "example.credible"]
    summaries = [Summary(each["name"], each["interval"], each["mean"] or None) for each in stated]
    names, bases = fit.solution.problem.parameters, tuple(each.subject.as_base_exp()[0] for each in summaries)
    if bases != names or any(each.power < 0 for each in summaries) or not _can_be_summed(fit):
        return
    with np.errstate(all="ignore"):
        axes = [_axis(fit, name, summary) for name, summary in zip(names, summaries, strict=True)]
        subjects = [axis**summary.power for summary, axis in zip(summaries, axes, strict=True)]
        mass = _mass(fit, axes, subjects)
    if _is_resolved(mass):
        for place, (summary, values) in enumerate(zip(summaries, subjects, strict=True)):
            _require_summary_true(summary, values, np.moveaxis(mass, place, 0).reshape(len(values), -1).sum(axis=1))


def _can_be_summed(fit: Fit) -> bool:
    """Whether the posterior is a density of one or two numbers on a line, and cheap to evaluate."""
    problem = fit.solution.problem
    model = problem.model
    has_angles = any(isinstance(each.law, Named) and each.law.family.period for each in model.statements)
    if has_angles or model.effects or model.changes or fit.posterior.method not in ("exact", "quadrature"):
        return False
    is_continuous = not any(name.is_Matrix or problem.domains[name].discrete for name in problem.parameters)
    return is_continuous and len(problem.parameters) in NODES and sum(fit.sizes.values()) <= MOST_ROWS


def _axis(fit: Fit, name: Basic, summary: Summary) -> Array:
    """Values of the parameter, close together within the stated interval and ever further apart outside it."""
    stretch = Stretch(*range_of(fit, name))
    lower, upper = stretch.coordinate(summary.ends ** (1 / summary.power))
    spread = np.sinh(np.linspace(-REACH, REACH, NODES[len(fit.solution.problem.parameters)]))
    return stretch.value((lower + upper) / 2 + spread * (upper - lower) / 2)


def _mass(fit: Fit, axes: list[Array], subjects: list[Array]) -> Array:
    """Each node's probability. The density is of the subjects, as of σ² under a prior on σ²."""
    logs = values_on_grid(log_objective(fit), *np.meshgrid(*axes, indexing="ij"))
    widths = np.meshgrid(*(abs(np.gradient(values)) for values in subjects), indexing="ij")
    mass = np.nan_to_num(np.exp(logs - logs.max()) * np.prod(widths, axis=0), posinf=0)
    return mass / mass.sum()


def _is_resolved(mass: Array) -> bool:
    alternate = product((slice(0, None, 2), slice(1, None, 2)), repeat=mass.ndim)
    if any(np.moveaxis(mass, axis, 0).reshape(len(mass), -1).sum(1).max() > HEAVIEST for axis in range(mass.ndim)):
        return False
    return all(abs(2**mass.ndim * mass[nodes].sum() - 1) < UNEVEN for nodes in alternate)


def _mass_below(points: Array, values: Array, mass: Array) -> Array:
    return np.interp(points, values, (np.cumsum(mass) - mass / 2) / mass.sum())


def _require_summary_true(summary: Summary, values: Array, mass: Array) -> None:
    values, mass = values[mass > 0], mass[mass > 0]
    ends, wanted = summary.ends, np.array([1 - LEVEL, 1 + LEVEL]) / 2
    least, most = (_mass_below(ends + side * ROUNDING * abs(ends), values, mass) for side in (-1, 1))
    error = TAIL_ERROR + abs(_mass_below(ends, values, mass) - _mass_below(ends, values[::2], mass[::2]))
    if any(wanted < least - error) or any(wanted > most + error):
        raise withheld(printer.text(Within(summary.subject, summary.interval)))
    mean, terms, width = summary.mean, values * mass, ends[1] - ends[0]
    has_light_tails = max(abs(terms[0]), abs(terms[-1])) < NEGLIGIBLE * width
    if mean and has_light_tails and abs(terms.sum() - float(mean.right)) > MEAN_ERROR * width:
        raise withheld(printer.text(mean))
