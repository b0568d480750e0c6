"""Why a search found no maximum, in the model's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.newton import Box


def impossible(names: Sequence[str]) -> DataError:
    return DataError(f"no values of {listed(names)} were found under which these data are possible")


def unidentified(names: Sequence[str], objective: str) -> NoEstimate:
    if len(names) == 1:
        return NoEstimate(f"{names[0]} is not identified: the {objective} does not depend on it")
    return NoEstimate(
        f"{listed(names)} are not identified: they can change together and leave the {objective} as it is"
    )


def runaway(
    names: Sequence[str], objective: str, axes: Sequence[Box], point: Any, heading: Any, steep: bool
) -> NoEstimate:
    """Which parameter goes where. A climb that stopped short of every end had met a constraint or a pole."""
    moves = []
    for name, axis, at, side in zip(names, axes, point, heading, strict=True):
        end = axis.upper if side > 0 else axis.lower
        if side and np.isinf(end) and abs(at - axis.centre) > 4 * axis.spread:
            moves.append(f"{name} goes to {'infinity' if side > 0 else 'minus infinity'}")
        elif side and abs(at - end) < abs(axis.centre - end) / 50:
            moves.append(f"{name} goes to {end:.15g}")
    moves = moves or [f"{name} nears {at:.6g}" for name, at in zip(names, point, strict=True)]
    trend = "grows without bound" if steep else "keeps rising, and reaches no maximum,"
    return NoEstimate(f"the {objective} {trend} as {listed(moves)}")


def listed(words: Sequence[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)
