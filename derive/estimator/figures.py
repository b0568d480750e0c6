"""Pictures of a fit: its likelihood and posterior, and its distribution over the data. Labels are in no language."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from sympy import Symbol

from derive import printer
from derive.errors import ModelError
from derive.estimator.data_figures import BLUE, GREY, ORANGE, Fit, Panel, data_panels
from derive.estimator.direct import compute
from derive.expressions import Quantity, symbol
from derive.extras import import_extra
from derive.runtime.data.inputs import Array

DROPS = (4, 2, 1, 0.5)  # of the contours below the maximum
PANEL_INCHES = (5.6, 3.1)
MARKERS = {":": "s", "--": "x", "-": "."}  # in place of each kind of line, where the values are listed
DEEPEST = 1e3  # nats below the top: contours need a finite floor


def plot(fit: Fit) -> Any:
    """A Matplotlib figure with every panel that the model allows."""
    drawings = panels(fit)
    if not drawings:
        raise ModelError("there is nothing to plot: that takes one or two scalar parameters, or a single data column")
    return _figure(list(drawings.values()))


def png(panel: Panel) -> bytes:
    _figure([panel]).savefig(image := BytesIO(), format="png", dpi=200, metadata={"Software": None})
    return image.getvalue()


def panels(fit: Fit) -> dict[str, Panel]:
    """What can be drawn, by the key of its caption."""
    model, found = fit.solution.problem.model, dict[str, Panel]()
    if model.changes:
        return {"splits": partial(_splits, fit)} | data_panels(fit)
    is_scalar = all(isinstance(name, Symbol) for name in model.parameters)
    if is_scalar and len(model.parameters) == 1:
        found["posterior" if model.priors else "likelihood"] = partial(_curves, fit)
    if is_scalar and len(model.parameters) == 2:
        found["posterior_contours" if model.priors else "contours"] = partial(_contours, fit)
    return found | data_panels(fit)


def _splits(fit: Fit, axes: Any) -> None:
    splits = fit.outcome.splits
    axes.stairs(
        np.where(np.isfinite(splits.profile), splits.profile, np.nan),
        [*splits.lower, splits.upper[-1]],
        baseline=None,
        color=BLUE,
    )
    axes.axvline(fit[splits.name], color=GREY, linestyle=":")
    axes.set_xlabel(printer.text(symbol(splits.name)), parse_math=False)
    axes.set_ylabel("ℓ")


def _figure(drawings: list[Panel]) -> Any:
    width, height = PANEL_INCHES
    figure = import_extra("matplotlib.figure", "plot").Figure((width * len(drawings), height), layout="constrained")
    for draw, axes in zip(drawings, figure.subplots(1, len(drawings), squeeze=False)[0], strict=True):
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
    return figure


def values_on_grid(function: Callable[..., Any], *grids: Array) -> Array:
    """With −∞ wherever there is no finite value."""
    values = _evaluated(function, *grids)
    return np.where(values < np.inf, values, -np.inf)


@np.errstate(all="ignore")
def _evaluated(function: Callable[..., Any], *grids: Array) -> Array:
    return np.vectorize(lambda *point: float(function(*point)), otypes=[float])(*grids)


def log_objective(fit: Fit) -> Callable[..., Any]:
    outcome = fit.outcome
    if not fit.solution.problem.model.priors:
        return outcome.loglik
    return lambda *point: outcome.loglik(*point) + outcome.log_prior(*point)


def _reach(log_value: Callable[[float], Any], centre: float, drop: float) -> tuple[float, float]:
    """How far each way the curve stays within `drop` of its height at the centre, by doubling the distance."""
    distances = (abs(centre) or 1.0) * np.logspace(-9, 2, 74)
    top = values_on_grid(log_value, centre + np.array([0, -distances[0], distances[0]])).max()
    ends = []
    for side in (-1, 1):
        fallen = (each for each in distances if not values_on_grid(log_value, centre + side * each) > top - drop)
        ends.append(centre + side * next(fallen, 3 * (abs(centre) or 1.0)))
    margin = 0.04 * (ends[1] - ends[0])
    return ends[0] - margin, ends[1] + margin


def range_of(fit: Fit, name: Symbol) -> list[float]:
    domain, constants = fit.solution.problem.domains[name], set(fit.solution.problem.model.constants)
    ends = ((domain.lower, -np.inf), (domain.upper, np.inf))
    return [float(compute(end, fit.constants)) if end.free_symbols <= constants else far for end, far in ends]


def _grid(fit: Fit, name: Symbol, lower: float, upper: float, count: int) -> Array:
    domain = fit.solution.problem.domains[name]
    if domain.outcomes:
        return np.unique([float(compute(value, fit.constants)) for value in domain.outcomes])
    least, greatest = range_of(fit, name)
    grid = np.append(np.linspace(max(lower, least), min(upper, greatest), count), fit[name.name])
    return np.unique(np.round(grid) if domain.integer else grid)


def _curves(fit: Fit, axes: Any) -> None:
    problem = fit.solution.problem
    (name,), outcome = problem.parameters, fit.outcome
    estimate, unit = float(fit[name.name]), problem.units[name]
    grid = _grid(fit, name, *_span(fit, estimate), 400)
    shown = partial(_in_unit, unit, name)
    curves = {"likelihood": (outcome.loglik, BLUE, "--" if problem.model.priors else "-")}
    if problem.model.priors:
        curves = {"prior": (outcome.log_prior, GREY, ":"), **curves, "posterior": (log_objective(fit), ORANGE, "-")}
    data = problem.model.observed_names
    for kind, (function, colour, dashes) in curves.items():
        log_values = values_on_grid(function, grid)
        label = printer.text(Quantity(kind, unit), data)
        style = MARKERS[dashes] if problem.domains[name].outcomes else dashes
        is_pole = _evaluated(function, grid) == np.inf  # left out, so that the curve does not drop to 0 there
        heights = np.where(is_pole, np.nan, np.exp(log_values - log_values.max()))
        axes.plot(shown(grid), heights, style, color=colour, label=label)
        peak = estimate if kind == [*curves][-1] else grid[log_values.argmax()]
        is_cut_off = log_values.argmax() in (0, len(grid) - 1) and peak not in range_of(fit, name)
        if kind == [*curves][-1] or not (kind == "prior" or is_cut_off or problem.domains[name].outcomes):
            axes.axvline(shown(peak), color=colour, linewidth=0.8, label="MLE" if kind == "likelihood" else "MAP")
    axes.set_xlabel(printer.text(unit), parse_math=False)
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _span(fit: Fit, estimate: float) -> tuple[float, float]:
    """Wide enough for the posterior and the likelihood, and for the top of the prior if that is near."""
    outcome = fit.outcome
    ends = [*_reach(log_objective(fit), estimate, 5), *_reach(outcome.loglik, estimate, 3)]
    if fit.solution.problem.model.priors:
        around = estimate + (max(ends) - min(ends)) * np.linspace(-3, 3, 121)
        if 0 < (top := int(values_on_grid(outcome.log_prior, around).argmax())) < len(around) - 1:
            ends += [around[max(top - 10, 0)], around[min(top + 10, len(around) - 1)]]
    return min(ends), max(ends)


def _in_unit(unit: Any, name: Symbol, values: Any) -> Any:
    return compute(unit, {name.name: values})


def _contours(fit: Fit, axes: Any) -> None:
    problem, objective = fit.solution.problem, log_objective(fit)
    first, second = problem.parameters
    x, y = (float(fit[name.name]) for name in problem.parameters)
    spans = np.array(
        [_reach(lambda value: objective(value, y), x, DROPS[0]), _reach(lambda value: objective(x, value), y, DROPS[0])]
    )
    for span, name, centre in zip(spans, problem.parameters, (x, y), strict=True):
        # A ridge is longer than the slices through its top.
        error = 3.5 * (fit.se[name.name] or 0)
        span[:] = min(span[0], centre - error), max(span[1], centre + error)
    grids = np.meshgrid(
        *(_grid(fit, name, span[0], span[1], 60) for name, span in zip(problem.parameters, spans, strict=True))
    )
    log_values = values_on_grid(objective, *grids)
    across, up = (partial(_in_unit, problem.units[name], name) for name in (first, second))
    drops = np.maximum(log_values - log_values.max(), -DEEPEST)
    axes.contour(
        across(grids[0]), up(grids[1]), drops, [-drop for drop in DROPS], colors=BLUE, linestyles="-", linewidths=0.9
    )
    axes.plot(across(x), up(y), "o", color=ORANGE)
    label = "MAP" if problem.model.priors else "MLE"
    axes.annotate(label, (across(x), up(y)), (5, 5), textcoords="offset points", color=ORANGE)
    axes.set_xlabel(printer.text(problem.units[first]), parse_math=False)
    axes.set_ylabel(printer.text(problem.units[second]), parse_math=False)
