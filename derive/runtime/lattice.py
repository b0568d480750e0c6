"""Parameters that are whole numbers, or that take one of a few listed values."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.ends import with_ends
from derive.runtime.explore import Question, Top
from derive.runtime.runaway import listed
from derive.runtime.starts import Axis, box_of
from derive.runtime.surface import Surface


def on_lattice(top: Top, surface: Surface, axes: list[Axis], question: Question, whole: tuple[int, ...]) -> Top:
    """From the maximum over the reals, move to the best neighbour until none is better. Ties go to the larger."""
    box, places, relaxed = box_of(axes), list(whole), top.point[list(whole)]
    frozen = np.isin(range(len(axes)), whole) | (box.lower == box.upper)
    moves = np.array(list(product((-1, 0, 1), repeat=len(whole))))
    centre, seen = np.round(relaxed), set()
    while tuple(centre) not in seen:
        seen.add(tuple(centre))
        starts = np.tile(np.where(top.frozen & ~frozen, box.centre, top.point), (len(moves), 1))
        starts[:, places] = centre + moves
        starts = starts[((box.lower <= starts) & (starts <= box.upper)).all(-1)]
        tops = question.ascend(surface, box, off_ends(starts, box), frozen)
        tops = [found for found in with_ends(tops, surface, axes, question) if found.reached]
        if not tops:
            names = listed([question.names[k] for k in whole])
            raise DataError(f"no whole values of {names} were found under which these data are possible")
        highest = max(found.value for found in tops)
        tied = (found for found in tops if found.value >= highest - 1e-12 - 2e-14 * abs(highest))
        # Among huge numbers rounding ties them all, and there the nearest to the real maximum is the best.
        best = min(tied, key=lambda found: abs(found.point[places] - relaxed - 5 / (5 + abs(relaxed))).sum())
        centre = best.point[places] = np.round(best.point[places])
    return best


def among(
    ascend: Callable[..., list[Top]], listing: dict[int, tuple], surface: Surface, box: Any, starts: Any, frozen: Any
) -> list[Top]:
    """Climb with the listed parameters held at each combination of their values."""
    places, choices = list(listing), np.array(list(product(*listing.values())), float)
    choices = choices[((box.lower[places] <= choices) & (choices <= box.upper[places])).all(-1)]
    points = np.repeat(starts, len(choices), 0)
    points[:, places] = np.tile(choices, (len(starts), 1))
    frozen = np.repeat(np.broadcast_to(frozen, starts.shape), len(choices), 0)
    frozen[:, places] = True
    points, first = np.unique(points, axis=0, return_index=True)
    return ascend(surface, box, points, frozen[first])


def off_ends(points: Any, box: Any) -> Any:
    """Just inside the ends, where the objective may be 0·log 0."""
    return points + 4 * np.spacing(abs(points) + 1) * (1.0 * (points == box.lower) - (points == box.upper))
