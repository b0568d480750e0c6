"""The search for a regression's maximum: coordinates, starts, a subsample first, and the reason if there is none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.ascent import Ascent, Terrain
from derive.runtime.gram import Gram
from derive.runtime.inputs import Array
from derive.runtime.layout import Layout, listed
from derive.runtime.newton import Summit
from derive.runtime.outcome import Outcome
from derive.runtime.predictors import Frame, Objective, Summand

FEW_ROWS = 4096
DECADES = 10.0 ** np.arange(-12, 13)


def maximise_regression(
    outcome: Outcome, layout: Layout, samples: Sequence[Summand], priors: Sequence[Summand], terrain: Terrain
) -> None:
    """Give the outcome its estimates and their covariance."""
    objective = Objective(samples, priors, Frame(layout))
    few = max(FEW_ROWS, 50 * layout.size)
    ascent = Ascent(replace(objective, frame=choose_frame(objective, terrain, few)), terrain)
    summit, covariance = search_in_stages(ascent, few) if objective.count > 2 * few else search_all(ascent)
    if not summit.converged:
        raise NoEstimate(why_no_maximum(layout, summit))
    point, frame = summit.point, ascent.objective.frame
    if terrain.rough and (point := middle_of_ties(ascent.objective, summit)) is not summit.point:
        outcome.note(True, "a whole set of coefficients maximises; this is its middle")
    if frame.basis is not None:
        covariance = frame.parameters(frame.parameters(covariance).T)
    outcome.estimates, outcome.covariance = layout.unpack(frame.parameters(point)), lambda: covariance


def choose_frame(objective: Objective, terrain: Terrain, few: int) -> Frame:
    """Refuse collinear columns, and search along orthogonal ones where they nearly are."""
    frame, layout = objective.frame, objective.frame.layout
    if not len(layout.mixed):
        return frame
    with_prior = [name for prior in objective.priors for design in prior.head() for name in design]
    held = np.isin(layout.owners[layout.mixed], with_prior)
    if held.all() and objective.count < len(held):
        return frame
    products = objective.thinned(few).products()
    if products.is_safe and products.norms.all():
        return frame
    products = objective.products() if objective.count > few else products
    prior = Gram.holding(np.diag(held * np.where(products.norms == 0, 1.0, 1e-7 * products.norms) ** 2))
    basis = layout.whitener(products + prior, layout.mixed)
    cornered = terrain.kinks or np.isfinite([layout.lower, layout.upper])[:, layout.mixed].any()
    return frame if cornered else replace(frame, basis=basis)


def search_in_stages(ascent: Ascent, few: int) -> tuple[Summit, Array]:
    """Find the maximum on a subsample, and follow it to all the rows in as few passes as will do."""
    objective = ascent.objective
    summit, covariance = search_all(replace(ascent, objective=objective.thinned(few)))
    if summit.converged:
        spread = ascent.spread(summit.point)
        if objective.count > 32 * few:
            middle = replace(ascent, objective=objective.thinned(objective.count // 16), tolerance=10.0)
            summit, covariance = middle.run(summit.point, spread * 1e4)
        start = approach(ascent, summit.point, covariance) if np.isfinite(covariance).all() else summit.point
        # Newton's last step squares an error of this size, and a maximum is known to be near.
        summit, covariance = replace(ascent, tolerance=5e-5 * objective.count**0.5).run(start, spread * 10)
    return (summit, covariance) if summit.converged and np.isfinite(summit.value) else search_all(ascent)


def approach(ascent: Ascent, point: Array, covariance: Array) -> Array:
    """Two steps with the subsample's curvature, which cost a third of one with the full Hessian."""
    best, highest = point, -np.inf
    for _ in range(0 if ascent.terrain.rough or ascent.terrain.kinks else 2):
        value, gradient, _ = ascent.objective.slopes(point, curved=False)
        if not value > highest:
            return best
        best, highest, point = point, value, point + covariance @ gradient
    return point if ascent.layout.allows(point) else best


def search_all(ascent: Ascent) -> tuple[Summit, Array]:
    """The best regular maximum from the most promising starts, or else the highest point that was reached."""
    starts = starting_points(ascent)
    if not len(starts):
        raise DataError("no values of the parameters were found under which these data are possible")
    tries = 6 if not ascent.terrain.concave else 1
    ends = [ascent.run(start, ascent.spread(start)) for start in starts[:tries]]
    if not any(summit.converged for summit, _ in ends) and len(ascent.layout.mixed) < starts.shape[1]:
        ends += [ascent.run(start, ascent.spread(start)) for start in starts[tries : tries + 3]]
    return max(ends, key=lambda end: (bool(end[0].converged), end[0].value))


def starting_points(ascent: Ascent) -> Array:
    """Feasible points, best first: plain guesses at each predictor in turn, each with the scalars that suit it."""
    objective, lower, upper = ascent.objective, ascent.layout.lower, ascent.layout.upper
    grid = trial_values(lower, upper)
    scalars = [j for j in range(len(lower)) if j not in objective.frame.layout.mixed]
    points = grid[None, len(grid) // 2].copy()
    for places, guesses in guessed_coefficients(objective, 0 if ascent.terrain.concave else 24):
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
    for sample in objective.thinned(max(FEW_ROWS, 4 * frame.layout.size)).samples:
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


def middle_of_ties(objective: Objective, summit: Summit) -> Array:
    """Along each axis on which the objective is level, go to the middle of the level stretch."""
    point, mixed = summit.point, objective.frame.layout.mixed
    curvatures, axes = np.linalg.eigh(-summit.hessian[np.ix_(mixed, mixed)])
    for axis in axes.T[curvatures < 1e-4 + 1e-13 * curvatures.max(initial=0)]:
        ways = np.zeros((2, len(point)))
        ways[:, mixed] = np.outer([-1, 1], axis * summit.unit[mixed])
        near, far, floor = np.zeros((2, 1)), np.full((2, 1), 1e3), objective.value(point) - 1e-13 * objective.count
        for _ in range(55):
            level = objective.value(point + (half := (near + far) / 2) * ways)[:, None] >= floor
            near, far = np.where(level, half, near), np.where(level, far, half)
        if near.sum() > 1e-5:
            point = point + (near * ways).sum(0) / 2
    return point


def why_no_maximum(layout: Layout, summit: Summit) -> str:
    names = list(dict.fromkeys(layout.owners[summit.heading != 0]))
    scalars = summit.heading * ~np.isin(layout.owners, list(layout.columns))
    if summit.ridge or not names:
        return layout.failure(summit.heading, summit.ridge)
    if scalars.any():
        return layout.failure(scalars, False) + ", because the predictor fits the data exactly" * bool(summit.steep)
    matrices = listed(layout.columns[name] for name in layout.columns if layout.counts[name])
    return (
        f"the objective keeps rising as {listed(names)} grow{'s' * (len(names) == 1)} without bound, because the "
        f"columns of {matrices} separate the outcomes; a prior would give an estimate"
    )
