"""A drawn model's intervals and posterior, against grids over its `scipy.stats` objective."""

import numpy as np
from scipy import integrate, optimize, stats

from tests.estimator.drawn_models import CHARTS

REACH = 7  # of a logarithm, a logit or a location: SciPy's own densities keep their digits so far
FALLS = stats.chi2.isf(0.05, [1, 2]) / 2  # for a smooth maximum, and for an end of the support
NODES = {1: 4001, 2: 121, 3: 15}


def grid_axes(draw, count):
    """Within the typed limits."""
    ends = [np.nan_to_num(CHARTS[u.range][1](np.array(u.limits)), nan=np.inf) for u in draw.unknowns]
    ends = [
        (-np.inf if u.limits[0] == -np.inf else low, high) for u, (low, high) in zip(draw.unknowns, ends, strict=True)
    ]
    return [np.linspace(*np.clip(pair, -2 * REACH, 2 * REACH), count) for pair in ends]


def check_intervals(draw, fit, point, top):
    """Each interval holds every point of a grid that is high enough, and the profile at its ends is no lower."""
    axes = [np.clip(axis / 2, *axis[[0, -1]]) for axis in grid_axes(draw, NODES[len(point)] // 2)]
    charts = np.array(np.meshgrid(*axes)).reshape(len(point), -1)
    values = draw.objective(points := draw.point_at(charts))
    if draw.family in ("GEV", "GeneralizedPareto") and any(may_collapse(u, fit) for u in draw.unknowns):
        return
    for place, unknown in enumerate(draw.unknowns):
        if draw.family == "VonMises" and place == 0:  # an angle's ends may pass ±π
            continue
        lower, upper = interval = fit.interval(unknown.name, method="profile")
        inside = points[place][values > top - FALLS[0] + 1e-3]
        assert unknown.limits[0] <= lower <= point[place] <= upper <= unknown.limits[1], draw.model
        assert ((lower <= inside) & (inside <= upper)).all(), f"{draw.model}: {unknown.name} in {lower, upper}"
        for side, end in ((-1, lower), (1, upper)):
            at = CHARTS[unknown.range][1](end)
            if abs(at) == np.inf and interval.meets_collapse:
                assert draw.family in ("GEV", "GeneralizedPareto") or np.ptp(draw.data["x"]) == 0, draw.model
                continue
            if abs(at) == np.inf:  # it must at least get far
                at = np.copysign(REACH, at)
                end = CHARTS[unknown.range][0](at)
            if abs(at) <= REACH and unknown.limits[0] < end < unknown.limits[1] and (end - point[place]) * side > 0:
                floor = top - FALLS[int(fit.se[unknown.name] is None)] - 1e-3
                starts = [draw.chart_of(point), *charts.T[np.argsort(3 * abs(charts[place] - at) - values)[:12]]]
                if len(point) > 1:  # the other unknowns can be scanned whole
                    others = np.delete(grid_axes(draw, NODES[len(point) - 1]), place, 0)
                    plane = np.insert(np.reshape(np.meshgrid(*others), (len(others), -1)), place, at, 0)
                    starts.insert(0, plane[:, draw.objective(draw.point_at(plane)).argmax()])
                is_reached = any(profile(draw, place, at, start) > floor for start in starts)
                assert is_reached, f"{draw.model}: the profile at {unknown.name} = {end} is too low"


def may_collapse(unknown, fit):
    """Below a shape of −1 the density is infinite at the end of its support."""
    return unknown.kind == "tail" and unknown.value(fit.interval(unknown.name, method="profile")[0]) < -0.9


def profile(draw, place, at, start):
    """The best of the other unknowns, followed out from a start. It is ∞ if they run out of SciPy's reach."""

    def loss(others, at):
        return min(-draw.objective(draw.point_at(np.insert(others, place, at))), 1e300)

    if REACH**2 < abs(start).max() < np.inf:
        return np.inf
    start = np.clip(start, -REACH, REACH)
    others = np.delete(start, place)
    for step in np.linspace(start[place], at, 3)[1:] if len(others) else ():
        simplex = [others, *(others + 0.2 * np.eye(len(others)))]
        others = optimize.minimize(loss, others, (step,), "Nelder-Mead", options={"initial_simplex": simplex}).x
    is_lost = len(others) and (abs(others).max() > REACH or loss(others, at) == 1e300)
    return np.inf if is_lost else -min(loss(others, at + nudge) for nudge in (0, 1e-9, -1e-9))


def log_masses(draw, axes):
    """The log-density of the coordinates."""
    charts = np.meshgrid(*axes, indexing="ij")
    point = draw.point_at(charts)
    slopes = {"real": lambda x: 1, "positive": lambda x: x, "unit": lambda x: x * (1 - x)}
    return draw.objective(point) + sum(np.log(slopes[u.range](x)) for u, x in zip(draw.unknowns, point, strict=True))


def summaries(draw, axes, ends):
    """By the trapezoid rule: the log of the integral, and then each unknown's mean and the mass below its `ends`."""
    logs = log_masses(draw, axes)
    density, found = np.exp(logs - logs.max()), []
    for place, (unknown, axis) in enumerate(zip(draw.unknowns, axes, strict=True)):
        marginal = density if len(axes) == 1 else np.trapezoid(density, axes[1 - place], axis=1 - place)
        below = integrate.cumulative_simpson(marginal, x=axis, initial=0)
        mean = np.trapezoid(marginal * CHARTS[unknown.range][0](axis), axis) / below[-1]
        found += [mean, *np.interp(CHARTS[unknown.range][1](np.array(ends[place])), axis, below / below[-1])]
    return np.array([logs.max() + np.log(below[-1]), *found])


def check_posterior(draw, fit):
    """The evidence, means and credible intervals, wherever a grid and one of half its nodes agree on them."""
    marginals = [fit.posterior[unknown.name] for unknown in draw.unknowns]
    prior_mass = np.prod([np.diff(u.prior.cdf(np.array(u.limits))) for u in draw.unknowns])
    claimed = [fit.log_evidence + np.log(prior_mass), *(x for each in marginals for x in (each.mean, 0.025, 0.975))]
    wide, axes = grid_axes(draw, NODES[len(marginals)]), []
    logs = log_masses(draw, wide)
    for place, axis in enumerate(wide):
        matters = np.flatnonzero(np.moveaxis(logs, place, 0).reshape(len(axis), -1).max(1) > logs.max() - 25)
        if abs(axis[matters]).max() == 2 * REACH:
            return  # the tails are too heavy for this grid
        axes.append(np.linspace(axis[max(matters[0] - 1, 0)], axis[min(matters[-1] + 1, len(axis) - 1)], len(axis)))
    if np.exp((logs := log_masses(draw, axes)) - logs.max()).sum() < 10 ** len(axes):
        return  # the peak falls between its nodes
    ends = [each.interval(0.95) for each in marginals]
    fine, coarse = (summaries(draw, [axis[::step] for axis in axes], ends) for step in (1, 2))
    claimed = np.where(np.isinf(claimed), fine, claimed)  # no grid can show that a mean is infinite
    assert (abs(claimed - fine) <= 5 * abs(fine - coarse).max() + 2e-3 * (1 + abs(fine) / 10)).all(), (
        f"{draw.model}: {claimed} against {fine}"
    )
