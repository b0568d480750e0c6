"""The values that a scan tries for a coordinate, at steps that the data give."""

from collections.abc import Callable
from functools import cache

import numpy as np

from derive.limits import CYCLES, require_within
from derive.runtime.data.inputs import Array
from derive.runtime.optimize.ranges import Range

E_FOLDS = np.arange(-8, 8.1, 0.25) + 0.01  # not round, so that round data put no trial on a pole
BETWEEN_MARKS = 256  # trials at the data's quantiles, and as many again evenly over their span
PEAKS_PER_SCAN = 3
PER_CYCLE = 4  # frequencies for each further cycle over the span, and samples in the shortest cycle
LOWEST_FREQUENCIES = 16  # are always tried, since a trend hides them in a periodogram


@cache
def even_points(count: int, dimension: int) -> Array:
    """Points (count, dimension) that fill the unit cube evenly, the same on every run.

    The first coordinate is a regular grid, and the others step by the powers of the generalised golden ratio. SciPy's
    `qmc` would do as well, but importing it takes longer than most fits.
    """
    ratio = 2.0
    for _ in range(20):
        ratio = (1 + ratio) ** (1 / dimension) if dimension > 1 else 1.0
    order = np.arange(count)[:, None] + 0.5
    others = np.clip(order / ratio ** np.arange(1, dimension) % 1, 0.5 / count, 1 - 0.5 / count)
    return np.hstack([order / count, others])


def trial_values(own: Range) -> Array:
    """Of every size around the centre, in order, and among the data for a location."""
    if own.free:
        values = own.centre + own.step_scale * np.r_[-np.exp(E_FOLDS), np.exp(E_FOLDS)]
    else:
        values = own.move(own.centre, E_FOLDS)
    if own.marks is not None and len(marks := own.marks[np.isfinite(own.marks)]):
        shares = even_points(BETWEEN_MARKS, 1)[:, 0]
        values = np.r_[values, np.quantile(marks, shares), marks[0] + shares * np.ptp(marks)]
    return _inside(own, values)


def _inside(own: Range, values: Array) -> Array:
    return np.unique(np.r_[values[own.contains(values)], own.centre])


def frequency_trials(own: Range, times: Array, power: float, signal: Array, count: int, is_signed: bool) -> Array:
    """For θ in the phase times·θᵖ: the `count` or so values at which the signal's periodogram is highest.

    They cover a typed range, and otherwise go up to two rows a cycle. Both signs are tried if the sign matters.
    """
    gaps = np.diff(np.unique(times))
    if not len(gaps):
        return trial_values(own)
    ends = abs(np.array([own.lower, own.upper, *[0.0] * bool(own.contains(0))])) ** power
    lowest, highest = ends.min(), ends.max()
    highest = highest if highest < np.inf else 2 * lowest + np.pi / np.quantile(gaps, 0.25)
    frequencies, heights = _periodogram(times, signal, highest)
    wanted = np.flatnonzero((frequencies > lowest) & (frequencies <= highest))
    best = frequencies[wanted[np.argsort(-heights[wanted])[:count]]]
    # A wave that is squared, or whose overtone is the stronger, shows at twice its frequency.
    halves = best / 2 if len(best) < len(wanted) else best[:0]
    values = np.r_[best, halves, frequencies[wanted[:LOWEST_FREQUENCIES]]] ** (1 / power)
    return _inside(own, np.r_[values, -values] if is_signed or own.upper <= 0 else values)


def _periodogram(times: Array, signal: Array, highest: float) -> tuple[Array, Array]:
    """Angular frequencies, and the signal's amplitude at each. Rows are moved to the nearest node of a fine grid."""
    step = 2 * np.pi / highest / PER_CYCLE
    nodes = np.rint((times - times.min()) / step)
    require_within(nodes.max() / PER_CYCLE, CYCLES, "cycles of a wave over the data; narrow the range of its period")
    length = PER_CYCLE << int(nodes.max()).bit_length()
    heights = abs(np.fft.rfft(np.bincount(nodes.astype(np.intp), signal), length))
    return 2 * np.pi * np.fft.rfftfreq(length, step), heights


def peaks_along(value: Callable[[Array], Array], point: Array, axis: int, trials: Array) -> Array:
    """The highest local maxima among the points that differ from this one in one coordinate."""
    points = np.repeat(point[None], len(trials), 0)
    points[:, axis] = trials
    values = np.fmax(value(points), -np.inf)
    padded = np.r_[-np.inf, values, -np.inf]
    peaks = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))
    return points[peaks[np.argsort(-values[peaks])[:PEAKS_PER_SCAN]]]
