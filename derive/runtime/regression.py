"""The search for a regression's maximum: coordinates, starts, a subsample first, and the reason if there is none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.ascent import Ascent, Peak
from derive.runtime.gram import Gram
from derive.runtime.inputs import Array
from derive.runtime.layout import Layout, in_words
from derive.runtime.newton import Summit
from derive.runtime.outcome import Outcome
from derive.runtime.predictors import Frame, Objective, Summand

COARSE_ROWS = 4096
DECADES = 10.0 ** (np.arange(-12, 13) + 0.03)  # not round, so that round data put no start exactly on a constraint


def maximise_regression(
    outcome: Outcome, layout: Layout, samples: Sequence[Summand], priors: Sequence[Summand], **terrain: Any
) -> Callable[[], Any]:
    """Give the outcome its estimates and their covariance. `terrain` is as `Ascent` takes it.

    The result gives the samples' share of the objective there.
    """
    ascent = Ascent(Objective(samples, priors, Frame(layout)), **terrain)
    few = max(
        min(ascent.objective.count // 200, COARSE_ROWS) if ascent.concave else COARSE_ROWS, 1024, 50 * layout.size
    )
    coarse = ascent.objective.thinned(few) if ascent.objective.count > 4 * few else ascent.objective
    frame = choose_frame(ascent, coarse)
    ascent, coarse = replace(ascent, objective=replace(ascent.objective, frame=frame)), replace(coarse, frame=frame)
    peak = search_in_stages(ascent, coarse) if coarse.count < ascent.objective.count else search_all(ascent)
    if not peak.summit.converged:
        raise NoEstimate(why_no_maximum(layout, peak.summit))
    outcome.note(peak.tied, "a whole set of coefficients maximises; the estimate is its middle")
    outcome.note(not ascent.unimodal, "the objective may have other maxima; this is the highest that the search found")
    outcome.estimates = layout.unpack(frame.parameters(peak.summit.point))
    outcome.covariance = lambda: frame.parameters(frame.parameters(peak.covariance).T)
    return lambda: peak.summit.value - (Objective((), priors, frame).slopes(peak.summit.point)[0] if priors else 0)


def choose_frame(ascent: Ascent, coarse: Objective) -> Frame:
    """Refuse collinear columns, and search along orthogonal ones where they nearly are."""
    objective, frame, layout = ascent.objective, ascent.objective.frame, ascent.layout
    if not len(layout.mixed):
        return frame
    with_prior = [name for prior in objective.priors for design in prior.head() for name in design]
    held = np.isin(layout.owners[layout.mixed], with_prior)
    if held.all() and objective.count < len(held):
        return frame
    products = coarse.products()
    if products.is_safe and products.norms.all():
        return frame
    products = objective.products() if objective.count > coarse.count else products
    prior = Gram.holding(np.diag(held * np.where(products.norms == 0, 1.0, 1e-7 * products.norms) ** 2))
    basis = layout.whitener(products + prior, layout.mixed)
    cornered = ascent.settle or np.isfinite([layout.lower, layout.upper])[:, layout.mixed].any()
    return frame if cornered else replace(frame, basis=basis)


def search_in_stages(ascent: Ascent, coarse: Objective) -> Peak:
    """Find the maximum on a subsample, and follow it to all the rows in as few passes as will do."""
    objective = ascent.objective
    first = near = search_all(replace(ascent, objective=coarse), tolerance=1.0)
    if not first.summit.converged:
        return search_all(ascent)
    start, peak = first.summit.point, None
    if not (ascent.settle or ascent.follow):
        if objective.count > 24 * coarse.count:
            middle = replace(ascent, objective=objective.thinned(objective.count // 12))
            near = middle.sprint(start, 0.1 * objective.count**0.5, is_near=True) or first
        tolerance = min(1e-4 * objective.count**0.5, 0.1)  # the last step leaves the square of its length over √n
        peak = ascent.sprint(approach(objective, near, tolerance), tolerance, is_near=True)
    peak = peak or ascent.run(start, ascent.spread(start))
    return peak if peak.summit.converged and np.isfinite(peak.summit.value) else search_all(ascent)


def approach(objective: Objective, near: Peak, tolerance: float) -> Array:
    """Steps with a subsample's curvature, at a quarter of the cost of Newton's, until the next would be short."""
    point, last = near.summit.point, np.inf
    for turn in range(6):
        gradient = objective.gradient(point)
        length = np.sqrt(gradient @ (step := near.covariance @ gradient))
        if not length < last:
            break
        point = point + step
        if turn and length**2 < 0.7 * tolerance * last:
            break
        last = length
    return point


def search_all(ascent: Ascent, tolerance: float = 1e-6) -> Peak:
    """The best regular maximum from the most promising starts, or else the highest point that was reached."""
    only_coefficients = len(ascent.layout.mixed) == ascent.layout.size
    if ascent.concave and only_coefficients and (peak := ascent.sprint(np.zeros(ascent.layout.size), tolerance)):
        return peak
    starts = starting_points(ascent)
    if not len(starts):
        raise DataError("no values of the parameters were found under which these data are possible")
    tries = 1 if ascent.unimodal else 12 if ascent.objective.priors else 2 if ascent.concave else 6
    peaks = [ascent.run(start, ascent.spread(start)) for start in starts[:tries]]
    if not any(peak.summit.converged for peak in peaks) and not only_coefficients:
        peaks += [ascent.run(start, ascent.spread(start)) for start in starts[tries : tries + 3]]
    return max(peaks, key=lambda peak: (bool(peak.summit.converged), peak.summit.value))


def starting_points(ascent: Ascent) -> Array:
    """Feasible points, best first: plain guesses at each predictor in turn, each with the scalars that suit it."""
    objective, lower, upper = ascent.objective, ascent.layout.lower, ascent.layout.upper
    grid = trial_values(lower, upper)
    scalars = [j for j in range(len(lower)) if j not in objective.frame.layout.mixed]
    points = grid[None, len(grid) // 2].copy()
    for places, guesses in guessed_coefficients(objective, 0 if ascent.concave else 24):
        new = np.repeat(points[:1], len(guesses), 0)
        inside = (lower[places] < guesses) & (guesses < upper[places])
        new[:, places] = np.where(inside, guesses, new[:, places])
        points = ranked(objective, np.vstack([points, new]), grid, scalars)
    points = points if len(points) > 1 else ranked(objective, points, grid, scalars)
    return points[np.isfinite(objective.value(points))]


def trial_values(lower: Array, upper: Array) -> Array:
    """For each coordinate, values of every size within its range; the middle one is the most ordinary."""
    sizes = DECADES[:, None]
    signed = np.concatenate([-DECADES[::-1][::2][:-1], [0], DECADES[::2][1:]])[:, None]
    one_end = np.where(np.isfinite(lower), lower + sizes, np.where(np.isfinite(upper), upper - sizes, signed))
    return np.where(np.isfinite(upper - lower), lower + (upper - lower) / (1 + sizes**-0.5), one_end)


def ranked(objective: Objective, points: Array, grid: Array, scalars: list[int]) -> Array:
    """The points, best first, after each scalar has taken its best trial value."""
    for j in scalars * (1 + (len(scalars) > 1)):
        for point in points:
            trials = np.repeat(point[None], len(grid) + 1, 0)
            trials[1:, j] = grid[:, j]
            point[:] = trials[objective.value(trials).argmax()]
    return points[np.argsort(-objective.value(points), kind="stable")]


def guessed_coefficients(objective: Objective, subsets: int) -> Iterator[tuple[Array, Array]]:
    """Least squares on each column and on its logarithm, constant predictors, and exact fits to a few rows."""
    frame, random = objective.frame, np.random.default_rng(0)
    for sample in objective.thinned(max(COARSE_ROWS, 4 * frame.layout.size)).samples:
        *columns, _ = sample.rows.block()
        plain = np.array([column for column in columns if column.ndim == 1 and column.dtype == float])
        logs = np.log(abs(plain) + 0.1 * (plain == 0) * abs(plain).mean(1, keepdims=True) + 1e-300)
        targets = np.vstack([np.ones(sample.rows.count), plain, logs]).T
        for matrix, places in map(frame.matrix, sample.designs(*columns)):
            if places[0] in frame.layout.mixed and len(matrix) == len(targets):
                scale = abs(matrix).max(0) + 1e-300
                fits = np.linalg.lstsq(matrix / scale, targets)[0] / scale[:, None]
                (constant, fit), gap = fits.T[:2], 2 * abs(plain[0] - matrix @ fits[:, 1]).max()
                levels = np.array([-1, 0.5, plain[0].mean(), 1 / plain[0].mean(), logs[0].max()])
                guesses = [*fits.T[1:], *np.outer(levels, constant), fit - gap * constant, fit + gap * constant]
                for turn in range(subsets):
                    rows = random.integers(len(matrix), size=len(places) + 1)
                    target = targets[rows, 1 + len(plain) * (turn % 3 == 2)]
                    guesses.append(np.linalg.lstsq(matrix[rows] / scale, target)[0] / scale)
                yield places, np.array(guesses)


def why_no_maximum(layout: Layout, summit: Summit) -> str:
    names = list(dict.fromkeys(layout.owners[summit.heading != 0]))
    scalars = summit.heading * ~np.isin(layout.owners, list(layout.columns))
    if summit.ridge or not names:
        return layout.failure(summit.heading, summit.ridge)
    if scalars.any():
        exact = bool(summit.steep and (scalars < 0).any())
        return layout.failure(scalars, False) + ", because the predictor fits the data exactly" * exact
    matrices = in_words(layout.columns[name] for name in layout.columns if layout.counts[name])
    return (
        f"the objective keeps rising as {in_words(names)} grow{'s' * (len(names) == 1)} without bound, because the "
        f"columns of {matrices} separate the outcomes; a prior would give an estimate"
    )
