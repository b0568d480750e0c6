"""Pictures of a fit beside its data: the density, a Q–Q plot, and a regression's mean."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Basic, Expr

from derive import printer
from derive.algebra.evaluate import evaluate
from derive.algebra.facts import Facts
from derive.algebra.numbers import Undefined
from derive.domains import Domain
from derive.errors import DeriveError, ModelError
from derive.estimator.fitted_law import law_of
from derive.expressions import symbol
from derive.expressions.lags import lag_of
from derive.integrals import support
from derive.integrals.functionals import quantile
from derive.model import Censored, Named
from derive.runtime.data.inputs import Array, as_array

Fit = Any  # `Fit.plot` imports this module
Panel = Callable[[Any], None]

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
MOST_QUANTILES, MOST_POINTS = 60, 2000
MARGIN, NEAR_END = 0.2, 2.0  # in spans of the data


def data_panels(fit: Fit) -> dict[str, Panel]:
    """For one observed column of numbers, by the key of each caption."""
    model, found = fit.solution.problem.model, dict[str, Panel]()
    (statement, *others), columns = model.observations, model.samples[0].columns
    law = statement.law
    has_no_axis = statement.subject.is_Matrix or (isinstance(law, Named) and law.family.labelled)
    if others or has_no_axis or isinstance(law, Censored) or model.single_columns:
        return found
    drawings = {"density": _over_data, "quantiles": _against_quantiles}
    if columns[1:]:
        is_curve = len(columns) == 2 and not columns[1].is_Matrix and columns[1] not in model.label_counts
        drawings = {"regression": _regression} if is_curve else {"fitted": _against_fitted}
    for key, drawing in drawings.items():
        with suppress(DeriveError):
            found[key] = drawing(fit)
    return found


def _numbers(fit: Fit, column: Basic) -> Array:
    if column.name not in fit.inputs:
        raise ModelError("the fit holds only the statistics of its data")
    values = as_array(column.name, fit.inputs[column.name]).ravel()
    if values.dtype.kind not in "biuf":
        raise ModelError("labels have no axis")
    return values.astype(float)


def _point(fit: Fit) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in (fit.constants | fit.estimates).items()}


def _scatter(across: Array, up: Array, line: tuple[Array, Array], labels: tuple[str, str]) -> Panel:
    def draw(axes: Any) -> None:
        every = 1 + len(across) // MOST_POINTS
        axes.plot(across[::every], up[::every], "o", color=BLUE, markersize=3)
        axes.plot(*line, color=ORANGE)
        axes.set_xlabel(labels[0], parse_math=False)
        axes.set_ylabel(labels[1], parse_math=False)

    return draw


def _diagonal(*values: Array) -> tuple[Array, Array]:
    ends = np.array([np.nanmin(values), np.nanmax(values)])
    return ends, ends


def _regression(fit: Fit) -> Panel:
    response, covariate = fit.solution.problem.model.samples[0].columns
    across = _numbers(fit, covariate)
    grid = np.linspace(across.min(), across.max(), 200)
    line = grid, fit.predict({covariate.name: grid})
    return _scatter(across, _numbers(fit, response), line, (_label(covariate), response.name))


def _label(column: Basic) -> str:
    return printer.text(column) if lag_of(column) else column.name


def _against_fitted(fit: Fit) -> Panel:
    response, *covariates = fit.solution.problem.model.samples[0].columns
    seen, means = _numbers(fit, response), fit.predict({each.name: fit.inputs[each.name] for each in covariates})
    return _scatter(means, seen, _diagonal(means, seen), (f"E[{response.name}]", response.name))


def _against_quantiles(fit: Fit) -> Panel:
    """Each value is at the middle of its share of the sample. Of many, the extremes and an even spread are drawn."""
    problem = fit.solution.problem
    (statement,), level = problem.model.observations, symbol("the level")
    if problem.domains[statement.subject].discrete or getattr(getattr(statement.law, "family", None), "period", None):
        raise ModelError("counts and angles have no Q–Q plot")
    values = _numbers(fit, statement.subject)
    weights = np.full(len(values), fit.weights, float)
    order = np.flatnonzero(weights)[np.argsort(values[weights > 0])]
    levels = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    drawn = np.unique(np.linspace(0, len(order) - 1, MOST_QUANTILES).round().astype(int))
    formula, point = quantile(law_of(statement, problem, fit.constants), level, Facts.of(problem)), _point(fit)
    expected = np.array([_value_at(formula, {**point, level.name: each}) for each in levels[drawn]])
    if np.isnan(expected).all():
        raise ModelError("the fitted law has no quantiles that can be worked out")
    seen = values[order][drawn]
    return _scatter(expected, seen, _diagonal(expected, seen), ("F⁻¹(p)", statement.subject.name))


def _over_data(fit: Fit) -> Panel:
    problem = fit.solution.problem
    (column,), size = problem.model.samples[0].columns, problem.model.samples[0].size
    values, domain, point = _numbers(fit, column), problem.domains[column], _point(fit)
    edges, grid = _counted_bins(values, domain) if domain.discrete else _measured_bins(values, _fitted_support(fit))
    densities = [_value_at(problem.densities[size], {**point, column.name: [at]}) for at in grid.tolist()]

    def draw(axes: Any) -> None:
        style = {"color": "#d0d7de", "edgecolor": "white", "rwidth": 0.6 if len(grid) < 12 else 1}
        axes.hist(values, edges, weights=np.full(len(values), fit.weights), density=True, **style)
        axes.plot(grid, densities, "o" if domain.discrete else "-", color=ORANGE, markersize=4)
        axes.xaxis.get_major_locator().set_params(integer=domain.discrete)
        axes.set_xlabel(column.name, parse_math=False)

    return draw


def _counted_bins(values: Array, domain: Domain) -> tuple[Array, Array]:
    """The edges of the bars, and where the masses are marked. A short support is shown whole."""
    low, high = float(values.min()), float(values.max())
    if (domain.upper - domain.lower).is_Integer and domain.upper - domain.lower <= 20:
        low, high = float(domain.lower), float(domain.upper)
    step = np.ceil((high - low + 1) / 60)
    marks = np.array([*map(float, domain.outcomes)]) if domain.outcomes else np.arange(low, high + 1, step)
    return np.arange(low - 0.5, high + step, step), marks


def _fitted_support(fit: Fit) -> tuple[float, float]:
    domain = support(fit.solution.problem.model.observations[0].law)
    lower, upper = (
        float(end) if end.is_number else _value_at(end, _point(fit)) for end in (domain.lower, domain.upper)
    )
    return lower, upper


def _measured_bins(values: Array, ends: tuple[float, float]) -> tuple[Array, Array]:
    """The curve runs to an end of the support that is near the data, and otherwise a little past them."""
    edges = np.histogram_bin_edges(values, min(40, 2 + int(np.sqrt(len(values)))))
    span = edges[-1] - edges[0]
    low = ends[0] if edges[0] - ends[0] < NEAR_END * span else edges[0] - MARGIN * span
    high = ends[1] if ends[1] - edges[-1] < NEAR_END * span else edges[-1] + MARGIN * span
    return edges, np.linspace(low, high, 162)[1:-1]  # the density may be infinite at an end


def _value_at(formula: Expr, point: dict[str, Any]) -> float:
    try:
        return float(evaluate(formula, point))
    except Undefined:
        return np.nan
