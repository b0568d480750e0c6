"""An independent optimiser never beats the fit, and never finds a regular maximum where the fit was refused.

DERIVE_DRAWS sets the number of models, from DERIVE_FIRST_DRAW on.
"""

import os
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from scipy import optimize

import derive
from tests.estimator.drawn_dependence import draw_dependent
from tests.estimator.drawn_models import FAMILIES, draw_model
from tests.estimator.uncertainty_checks import check_intervals, check_posterior

FIRST = int(os.environ.get("DERIVE_FIRST_DRAW", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("DERIVE_DRAWS", len(FAMILIES))))
AWKWARD = {
    "a ridge that bends": 778,
    "an end from which the objective rises to a collapse": 798,
    "a ridge whose limit is an end of the range": 946,
    "a climb that is level only since it is beside an end": 1717,
    "a collapse that rounding stops": 2064,
    "a sum of exponentials that cancels far along a ridge": 2209,
    "a collapse that is level in the shape": 2406,
    "a lobe with no peak": 2762,
    "a crest that thins into a collapse": 3126,
    "a level top in a corner": 4197,
    "a level top with one smooth edge": 2001,
    "a moving support beside rows with no upper limit": 4305,
    "a collapse where the prior is high": 4406,
    "a Cauchy prior on a likelihood that levels off": 4995,
    "a rise that is only rounding": 5125,
    "a funnel beside the rim": 5610,
    "a closed end within the level": 5867,
    "a prior's kink far sharper than the data": 5907,
    "a search that stops just short of the support's end": 6225,
    "a curvature that is singular far along a ridge": 7226,
    "a lobe that levels off beyond reach": 10187,
    "a peak on a prior's kink": 10481,
    "a level top that a climb meets at its end": 10517,
    "a mode that pairs the components of two priors": 10603,
    "a midpoint that rounds to beyond the support": 10957,
}
NARROWED_BY_SHAPE = ("Weibull", "Frechet", "LogLogistic", "Nakagami", "ScaledInvChiSquared")
FAR = 9  # in the logarithm or the logit; beyond it, SciPy's own densities lose their digits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def rivals(draw, seed, *points):
    """Where Nelder–Mead ends from the truth, from beside it and from the points, best first."""
    truth, *others = (np.clip(draw.chart_of(p), -FAR, FAR) for p in ([u.truth for u in draw.unknowns], *points))
    starts = [truth, truth + np.random.default_rng(seed).normal(size=len(truth)), *others]

    def loss(chart):
        return min(-draw.objective(draw.point_at(chart)), 1e300) if abs(chart).max() <= 1.5 * FAR else 1e300

    def descend(start):
        options = {"xatol": 1e-5, "fatol": 1e-9, "initial_simplex": [start, *(start + 0.2 * np.eye(len(start)))]}
        return optimize.minimize(loss, start, method="Nelder-Mead", options=options)

    return sorted(((-found.fun, found.x) for found in map(descend, starts)), key=lambda pair: -pair[0])


def has_collapsed(draw, chart):
    """A scale of almost 0, or a density that is infinite at the end of its support."""
    kinds = [(u.kind, u.value(at)) for u, at in zip(draw.unknowns, draw.point_at(chart), strict=True)]
    values = dict(kinds)
    if draw.family == "InverseGaussian":  # its spread falls as its second parameter grows
        return values["scale"] > 1e3
    if draw.family in NARROWED_BY_SHAPE and any(kind == "shape" and value > 1e3 for kind, value in kinds):
        return True
    return values.get("scale", 1) < 1e-3 or (
        draw.family in ("GEV", "GeneralizedPareto") and not -0.98 < values.get("tail", 0) < 3
    )


def is_regular_maximum(draw, value, chart):
    """Whether the objective falls in every direction, even with the other parameters chosen afresh."""
    if abs(chart).max() > FAR / 2 or has_collapsed(draw, chart) or value < -1e200:
        return False

    def profile(place, step):
        def loss(others):
            return min(-draw.objective(draw.point_at(np.insert(others, place, chart[place] + step))), 1e300)

        others = np.delete(chart, place)
        return -optimize.minimize(loss, others, method="Nelder-Mead").fun if len(others) else -loss(others)

    return all(profile(place, step) < value - 1e-3 for place in range(len(chart)) for step in (-4, -0.5, 0.5, 4))


@pytest.mark.parametrize(
    "seed", [*SEEDS, *(pytest.param(seed, id=name, marks=pytest.mark.exhaustive) for name, seed in AWKWARD.items())]
)
def test_no_optimiser_finds_a_higher_objective(seed):
    draw = draw_model(seed)
    try:
        derivation = derive.solve(draw.model)
        fit = derivation.fit(draw.data)
    except (derive.NoEstimate, derive.DataError) as refusal:
        truth = draw.chart_of([unknown.truth for unknown in draw.unknowns])
        far_out = (draw.point_at(truth + side * way) for way in FAR / 2 * np.eye(len(truth)) for side in (-1, 1))
        value, chart = rivals(draw, seed)[0]
        if is_regular_maximum(draw, value, chart):  # then look further, for somewhere higher that is no collapse
            value, chart = next(pair for pair in rivals(draw, seed, *far_out) if not has_collapsed(draw, pair[1]))
        wrong = value > -1e200 if isinstance(refusal, derive.DataError) else is_regular_maximum(draw, value, chart)
        assert not wrong, f"{draw.model} has a maximum at {draw.point_at(chart)}, but: {refusal}"
        return
    point = [fit[unknown.name] for unknown in draw.unknowns]
    # The fit may be on an end of the support, where SciPy's rounding can put it just outside.
    nudges = np.array([*product((0, 1e-13, -1e-13, 1e-11, -1e-11), repeat=len(point))])
    reached = draw.objective((point * (1 + nudges)).T).max()
    assert all(u.limits[0] <= at <= u.limits[1] for u, at in zip(draw.unknowns, point, strict=True))
    for value, chart in rivals(draw, seed, point):
        better = value > reached + 1e-7 * (1 + abs(value)) and not has_collapsed(draw, chart)
        assert not better, f"{draw.model}: {value} at {draw.point_at(chart)} beats {reached} at {point}"
    errors = [fit.se[unknown.name] for unknown in draw.unknowns]
    if None not in errors and "Laplace" not in draw.model and abs(draw.chart_of(point)).max() < 1.5 * FAR:
        check_curvature(draw, np.array(point), np.array(errors))
    if draw.plain:
        check_units(draw, derivation, point)
    if not any("collapsing" in note for note in fit.notes):  # a region or an integral would take in the collapse
        check_intervals(draw, fit, np.array(point), reached)
        if all(unknown.prior for unknown in draw.unknowns) and len(point) <= 2 and draw.family != "VonMises":
            with suppress(derive.LimitExceeded):  # as where an end of the support cuts across the grid
                check_posterior(draw, fit)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_nor_where_the_rows_depend_on_each_other(seed):
    draw = draw_dependent(seed)
    try:
        fit = derive.solve(draw.model).fit(draw.data)
    except derive.NoEstimate as refusal:
        _, point = draw.best_from(draw.truth)
        assert abs(point).max() > FAR / 2, f"{draw.model} has a maximum at {point}, but: {refusal}"
        return
    assert fit.loglik == pytest.approx(draw.loglik_of(fit), abs=1e-6), draw.model
    for start in (draw.truth, draw.point_of(fit)):
        value, point = draw.best_from(start)
        assert value < fit.loglik + 1e-6, f"{draw.model}: {value} at {point} beats {fit}"


def check_curvature(draw, point, errors):
    """By five-point differences, the slope at the fit is 0 and the curvature gives its standard errors."""

    def slopes(function, at, steps):
        stencil = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
        return np.array([sum(weight * function(at + k * step) for k, weight in stencil.items()) for step in steps])

    def bend(step):
        return draw.objective(point + step) + draw.objective(point - step) - 2 * top

    # Each step lowers the objective by at most 1e-5, so that it stays well within any narrow valley,
    # and along a parabola, as far as rounding shows.
    steps, top = np.diag(errors / 300), draw.objective(point)
    for step in steps:
        for _ in range(30):
            if abs(bend(step)) < 2e-5 and abs(bend(step) - 4 * bend(step / 2)) < 1e-4 * abs(bend(step)) + 1e-11:
                break
            step /= 2
    hessian = slopes(lambda at: slopes(draw.objective, at, steps), point, steps)
    if np.isfinite(hessian).all() and np.linalg.eigvalsh(-hessian).min() > 1e-8:
        covariance, sizes = np.linalg.inv(-hessian), steps.diagonal()
        assert np.sqrt(covariance.diagonal()) * sizes == pytest.approx(errors, rel=1e-3), draw.model
        assert (abs(covariance @ slopes(draw.objective, point, steps)) * sizes < 1e-6 * errors).all(), draw.model


def check_units(draw, derivation, point):
    """Rescaling the data rescales locations and scales, and shifting them shifts the location."""
    kinds = [unknown.kind for unknown in draw.unknowns]
    changes = [(2.0**400, 0), (2.0**-400, 0)] * ("scale" in kinds) + [(1, 2.0**20)] * ("loc" in kinds)
    for factor, shift in changes:
        moved = derivation.fit(
            {key: column if key == "d" else column * factor + shift for key, column in draw.data.items()}
        )
        for unknown, want in zip(draw.unknowns, point, strict=True):
            got = moved[unknown.name] - shift * (unknown.kind == "loc")
            got /= factor if unknown.kind in ("loc", "scale") else 1
            assert got == pytest.approx(want, rel=1e-6, abs=1e-7), (
                f"{draw.model}: {unknown.name} under {factor}·x + {shift}"
            )
