"""A density with several peaks, as a sum of parts that have one each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from derive.estimator.uncertainty.grids import Grid
from derive.estimator.uncertainty.regions import ROOT_TOLERANCE
from derive.runtime.data.inputs import Array

SHARPNESS = 4  # the power of the squared distance: a part vanishes to the eighth order at each other peak


def part_around(log_density: Callable[..., Any], peaks: Array, own: int, scales: Array) -> Callable[..., Any]:
    """The density times a smooth weight that is 1 at one of the peaks (m, d) and 0 at the rest. All add up to it."""
    if len(peaks) == 1:
        return log_density
    scales = np.ptp(peaks, axis=0) + scales

    def part(*values: Any) -> Any:
        squares = (((np.stack(values, -1)[..., None, :] - peaks) / np.where(scales > 0, scales, np.inf)) ** 2).sum(-1)
        nearness = -SHARPNESS * np.log(np.maximum(squares, np.finfo(float).tiny))
        return log_density(*values) + special.log_softmax(nearness, -1)[..., own]

    return part


def mixed_moments(shares: Array, means: Sequence[Any], variances: Sequence[Any]) -> tuple[Any, Any]:
    mean = sum(share * each for share, each in zip(shares, means, strict=True))
    between = [np.nan_to_num((each - mean) ** 2) for each in means]  # an infinite mean has an infinite variance anyway
    return mean, sum(share * (own + gap) for share, own, gap in zip(shares, variances, between, strict=True))


def mixed_quantile(share_below: Callable[[float], float], share: float, own: Sequence[float]) -> float:
    """It lies between the parts' `own` quantiles."""
    low, high = min(own), max(own)
    if low == high or share_below(low) >= share:
        return low
    if share_below(high) <= share:
        return high
    return optimize.brentq(lambda z: share_below(z) - share, low, high, xtol=ROOT_TOLERANCE * (high - low))


class Grids:
    """One grid for each part. Together they give the integral, and the marginal distribution of the first axis."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self.log_integral = float(special.logsumexp([grid.log_integral for grid in grids]))
        self.grids, self.shares = grids, np.exp([grid.log_integral - self.log_integral for grid in grids])
        moments = mixed_moments(self.shares, [grid.mean for grid in grids], [grid.variance for grid in grids])
        self.mean, self.variance = map(float, moments)

    def interval(self, tail: float) -> tuple[float, float]:
        lower, upper = sorted(self.grids[0].measure_at(self._quantile(share)) for share in (tail / 2, 1 - tail / 2))
        return lower, upper

    def _quantile(self, share: float) -> float:
        def share_below(z: float) -> float:
            return float(self.shares @ [grid.share_below(z) for grid in self.grids])

        return mixed_quantile(share_below, share, [grid.quantile(share) for grid in self.grids])
