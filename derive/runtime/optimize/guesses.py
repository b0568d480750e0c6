"""Starts for an objective over arrays, which knows nothing of the model but its designs and ranges."""

from collections.abc import Iterator, Sequence

import numpy as np

from derive.runtime.data.inputs import Array
from derive.runtime.floats import TINY
from derive.runtime.optimize.arrays import ArrayObjective
from derive.runtime.optimize.designs import dense
from derive.runtime.optimize.parameters import Parameters
from derive.runtime.optimize.terms import ArrayBody

GUESSING_ROWS, FEW_GUESSING_ROWS = 4096, 512  # for arrays, whose every entry needs rows, and for numbers alone
SUBSETS = 24  # exact fits to a few rows, one of which is likely to miss every outlier
DECADES = 10.0 ** (np.arange(-12, 13) + 0.03)  # not round, so that round data put no start exactly on a constraint
PER_DECADE = 0.1  # nats that a trial value must gain for each decade from the most ordinary one
MOST_RANKED = 12
CLEARANCE = 1e-2  # of the predictor's size


def guessed_points(objective: ArrayObjective, is_concave: bool) -> Array:
    """Feasible points, best first: plain guesses at each predictor in turn, each with the other blocks that suit it."""
    parameters = objective.parameters
    has_arrays = any(block.shape for block in parameters.blocks.values())
    objective = objective.subsample(max(GUESSING_ROWS, 4 * parameters.size) if has_arrays else FEW_GUESSING_ROWS)
    grid = _trial_values(parameters)
    points, guesses = grid[None, len(grid) // 2].copy(), list(_guesses(objective, 0 if is_concave else SUBSETS))
    guessed = np.concatenate([np.zeros(0, int), *(places for places, _ in guesses)])
    is_free = (parameters.lower == -np.inf) & (parameters.upper == np.inf)
    is_scanned = ~(np.isin(range(parameters.size), guessed) & is_free)
    scanned = [
        places
        for name, places in parameters.places.items()
        if is_scanned[places].all()
        and parameters.blocks[name].space != "simplex"
        and not parameters.blocks[name].column
    ]
    for places, values in guesses:
        new = np.repeat(points[:1], len(values), 0)
        is_inside = (parameters.lower[places] < values) & (values < parameters.upper[places])
        new[:, places] = np.where(is_inside, values, new[:, places])
        points = _ranked(objective, np.vstack([points[:MOST_RANKED], new]), grid, scanned)
    points = points if guesses else _ranked(objective, points, grid, scanned)
    return points[np.isfinite(objective.value(points))]


def rescaled(objective: ArrayObjective, points: Array) -> Array:
    """Those that are feasible once each block with an end, such as a spread, has taken its best trial value."""
    parameters = objective.parameters
    blocks = (places for name, places in parameters.places.items() if parameters.blocks[name].space != "simplex")
    scanned = [places for places in blocks if np.isfinite([parameters.lower[places], parameters.upper[places]]).any()]
    points = _ranked(objective, points, _trial_values(parameters), scanned)
    return points[np.isfinite(objective.value(points))]


def _trial_values(parameters: Parameters) -> Array:
    """For each coordinate, values of every size within its range; the middle one is the most ordinary."""
    lower, upper, sizes = parameters.lower, parameters.upper, DECADES[:, None]
    signed = np.concatenate([-DECADES[::-1][::2][:-1], [0], DECADES[::2][1:]])[:, None]
    one_end = np.where(np.isfinite(lower), lower + sizes, np.where(np.isfinite(upper), upper - sizes, signed))
    grid = np.where(np.isfinite(upper - lower), lower + (upper - lower) / (1 + sizes**-0.5), one_end)
    for name, block in parameters.blocks.items():
        if block.space == "positive-definite":
            identity = np.broadcast_to(np.eye(block.shape[-1]), block.shape).ravel()[block.entries]
            grid[:, parameters.places[name]] = sizes * identity
        elif block.space == "simplex":
            grid[:, parameters.places[name]] = 1 / block.shape[-1]
    return grid


def _ranked(objective: ArrayObjective, points: Array, grid: Array, scanned: Sequence[Array]) -> Array:
    """The points, best first, after each scanned block has taken its best trial value."""
    penalty = np.r_[0, PER_DECADE * abs(np.arange(len(grid)) - len(grid) // 2)]
    for places in [*scanned] * (2 if len(scanned) > 1 else 1):
        trials = np.repeat(points[:, None], len(grid) + 1, 1)
        trials[:, 1:, places] = grid[:, places]
        points = trials[np.arange(len(points)), (_finite_value(objective, trials) - penalty).argmax(1)]
    return points[np.argsort(-_finite_value(objective, points), kind="stable")]


def _finite_value(objective: ArrayObjective, points: Array) -> Array:
    """A trial value so extreme that the objective overflows is no start."""
    return np.nan_to_num(objective.value(points), posinf=-np.inf, neginf=-np.inf)


def _guesses(objective: ArrayObjective, subsets: int) -> Iterator[tuple[Array, Array]]:
    """Coordinates, and values to try for them."""
    parameters = objective.parameters
    for term in objective.likelihood:
        *columns, _ = term.rows.block()
        plain = [column for column in columns if column.ndim == 1 and column.dtype == float]
        for body, code in term.bodies if plain and term.rows.count > 1 else ():
            for pieces in body.pieces((*columns, *code), parameters):
                places = np.concatenate([piece.places for piece in pieces])
                if parameters.blocks[parameters.owners[places[0]]].column or np.isinf(parameters.lower[places]).all():
                    matrix = np.hstack([dense(piece, term.rows.count) for piece in pieces])
                    fits = _least_squares(matrix, np.array(plain), subsets)
                    yield places, _clear_of_ends(fits, matrix, parameters.lower[places], parameters.upper[places])
        for matrix in (column for column in columns if column.ndim == 2):
            yield from (
                _moments(matrix, parameters) if any(isinstance(body, ArrayBody) for body, _ in term.bodies) else ()
            )


def _least_squares(matrix: Array, columns: Array, subsets: int) -> Array:
    """Fits to each column and to its logarithm, constant predictors, and exact fits to a few rows.

    The first column is the response. A fit that is moved clear of all the rows suits an end of a support.
    """
    logs = np.log(abs(columns) + 0.1 * (columns == 0) * abs(columns).mean(1, keepdims=True) + TINY)
    targets, scale = np.vstack([np.ones(len(matrix)), columns, logs]).T, abs(matrix).max(0) + TINY
    constant, fit, *others = np.linalg.lstsq(matrix / scale, targets)[0].T / scale
    response, random = columns[0], np.random.default_rng(0)
    gap, levels = 2 * abs(response - matrix @ fit).max(), [-1, 0.5, response.mean(), 1 / response.mean(), logs[0].max()]
    guesses = [fit, *others, *np.outer(levels, constant), fit - gap * constant, fit + gap * constant]
    for turn in range(subsets):
        rows = random.integers(len(matrix), size=matrix.shape[1] + 1)
        target = logs[0] if turn % 3 == 2 else response
        guesses.append(np.linalg.lstsq(matrix[rows] / scale, target[rows])[0] / scale)
    return np.array(guesses)


def _clear_of_ends(fits: Array, matrix: Array, lower: Array, upper: Array) -> Array:
    """Each coefficient is moved into its range, by enough to change the predictor a little."""
    if np.isinf([lower, upper]).all():
        return fits
    sizes = abs(fits @ matrix.T).mean(1, keepdims=True) / (abs(matrix).mean(0) + TINY)
    margins = CLEARANCE * np.minimum(sizes, upper - lower)
    return np.clip(fits, lower + margins, upper - margins)


def _moments(matrix: Array, parameters: Parameters) -> Iterator[tuple[Array, Array]]:
    """A vector as long as the rows may be their mean, and a matrix their covariance or its inverse."""
    covariance = np.atleast_2d(np.cov(matrix.T, bias=True))
    for name, block in parameters.blocks.items():
        if block.shape[-1:] == matrix.shape[1:] and block.space != "simplex":
            values = [matrix.mean(0)] if block.space == "interval" else [covariance, np.linalg.pinv(covariance)]
            yield (
                parameters.places[name],
                np.array([np.broadcast_to(v, block.shape).ravel()[block.entries] for v in values]),
            )
