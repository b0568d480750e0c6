"""Why a search found no maximum, in the model's terms."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from derive.errors import DataError, NoEstimate
from derive.runtime.data.inputs import Array
from derive.runtime.messages import in_words, spell
from derive.runtime.optimize.objective import Objective
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchOptions, SearchResult, Status

FAR_OUT = 4  # step scales from the centre: a coordinate beyond this has left the data behind
NEAR_END = 1 / 50  # of the way from an end to the centre


def impossible(options: SearchOptions) -> DataError:
    return DataError(f"no values of {in_words(_few(options.names))} were found under which these data are possible")


def not_identified(result: SearchResult, options: SearchOptions) -> NoEstimate:
    names = _few([*compress(options.names, result.direction)])
    if len(names) == 1:
        return NoEstimate(f"{names[0]} is not identified: the {options.title} does not depend on it")
    return NoEstimate(
        f"{in_words(names)} are not identified: they can change together and leave the {options.title} as it is"
    )


def level_top(result: SearchResult, corner: Array, options: SearchOptions) -> NoEstimate:
    moving = np.flatnonzero(result.direction)
    if len(moving) > 1:
        return not_identified(result, options)
    name, at, side = options.names[moving[0]], corner[moving[0]], result.direction[moving[0]]
    return NoEstimate(
        f"{name} is not identified: the {options.title} is at its highest for every {name}"
        f" from {at:.6g} {'up' if side > 0 else 'down'}"
    )


def destinations(result: SearchResult, ranges: Sequence[Range], options: SearchOptions) -> list[str]:
    """Which parameter goes to which end of its range."""
    moves = []
    for name, own, at, side in zip(options.names, ranges, result.point, result.direction, strict=True):
        end = own.end(side)
        if side and np.isinf(end) and side * (at - own.centre) > FAR_OUT * own.step_scale:
            moves.append(f"{name} goes to {'infinity' if side > 0 else 'minus infinity'}")
        elif side and abs(at - end) < NEAR_END * abs(own.centre - end):
            moves.append(f"{name} goes to {end:.15g}")
    return moves


def unattained(result: SearchResult, ranges: Sequence[Range], options: SearchOptions) -> NoEstimate:
    """A climb that stopped short of every end had met a constraint or a pole."""
    places = [f"{name} nears {at:.6g}" for name, at in zip(options.names, result.point, strict=True)]
    way = in_words(_few((ends := destinations(result, ranges, options)) or places))
    if result.status is Status.UNBOUNDED:
        return NoEstimate(f"the {options.title} grows without bound as {way}")
    if ends:
        return NoEstimate(f"no maximum was found: the {options.title} keeps rising as {way}, until rounding hides it")
    return NoEstimate(f"the {options.title} keeps rising, and reaches no maximum, as {way}")


def stalled(result: SearchResult, objective: Objective, options: SearchOptions) -> NoEstimate:
    return NoEstimate(
        f"the search found no maximum, although there may be one: the {options.title} was still rising where it"
        f" stopped, at {place_of(result, objective)}; give a start, or narrow the ranges"
    )


def place_of(result: SearchResult, objective: Objective) -> str:
    values = objective.values_at(result.point).items()
    return in_words(_few([f"{name} = {', '.join(_few([*map(spell, np.ravel(own))]))}" for name, own in values]))


def _few(items: Sequence[str], most: int = 8) -> Sequence[str]:
    return items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} more"]
