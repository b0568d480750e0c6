"""What the end of a climb really shows. A failed search is not a theorem, and rounding is no peak."""

from dataclasses import replace
from itertools import compress

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array
from derive.runtime.floats import EPSILON
from derive.runtime.messages import in_words
from derive.runtime.optimize.ascent import local_search, varied
from derive.runtime.optimize.failures import destinations
from derive.runtime.optimize.newton import FAR, POLE, STEEP_GAIN, TAKES_PART, trust_region_newton
from derive.runtime.optimize.nonsmooth import AT_WALL, MIDPOINT, e_folds, off_wall, push, rounding, smoothed
from derive.runtime.optimize.objective import Objective
from derive.runtime.optimize.ranges import Range
from derive.runtime.optimize.result import SearchOptions, SearchResult, Status

TIED, TIED_RELATIVE = 1e-7, 1e-12  # outright and as a share of the value: objectives that differ by less are level
NOISY_FALL = 1e-3  # a peak that is lower than the rounding, over one unit, is rounding
CANCELLING, VAGUE = 1e-11, 2.5  # rounding as a share of the value, and a variance in units that it then explains
CANCELLING_MUCH, ROUGHEST = 1e-7, 1e-6  # rounding as a share of the value, and the error that it may leave
QUIET = 1e-5  # nats of rounding; with more, a steep rise may be rounding too
DOUBTFUL, DOUBTFUL_FAR = 100, 0.1  # variances in units: so slight a curvature may be an error in the derivatives
LEAST_FALL = 0.04  # of the fall that the curvature foretells over one unit
CLEAR_FALL = 100  # roundings
NOISE_STEPS = (-0.1, -0.03, 0.03, 0.1)  # in standard errors
LOOK_BACK, SHORTEST_LOOK = 4.0, 0.25  # units along the way that a climb ran off
POLE_GAIN = 0.2  # nats for each e-fold: one row gains 1/2 as its variance shrinks
STEADY = 0.9  # of one step's rate of gain: if the next is as high, the gains have no finite sum
NEAR = 0.05  # units along a ridge: a longer step might leave the data impossible
INWARD = 1e-4  # of the way from an end or a pole to an ordinary point
LOSING_DIGITS = 25  # e-folds from the centre: a difference of two terms may have few digits left there


def unit_at(result: SearchResult, box: Range) -> Array:
    return np.where(result.frozen, box.step_scale, box.unit(result.point))


def _held(
    result: SearchResult, place: int, values: Array, objective: Objective, options: SearchOptions
) -> list[SearchResult]:
    """Climbs from the result, with one coordinate held at each of these values."""
    starts = varied(result.point, [(place, value) for value in values])
    frozen = result.frozen | (np.arange(len(result.point)) == place)
    return local_search(objective, replace(options, listed=None), starts, objective.box, frozen)


def _profile(result: SearchResult, place: int, values: Array, objective: Objective, options: SearchOptions) -> float:
    """The highest that the objective gets with one coordinate held at any of these values."""
    return max(end.value for end in _held(result, place, values, objective, options))


def discount_rounding(result: SearchResult, noise: float, box: Range) -> None:
    """Where the terms nearly cancel, the curvature is far noisier than the value, and a slight one is rounding."""
    result.value -= 4 * noise
    if result.is_maximum:
        variance = result.covariance().diagonal() / unit_at(result, box) ** 2
        if np.any(result.at_kink) and MIDPOINT not in result.notes:  # a true corner is far more curved than rounding
            variance = np.where(result.at_kink, 1 / abs(result.hessian.diagonal()), variance)
        is_cancelling = noise > CANCELLING * (1 + abs(result.value))
        if ((variance * noise > NOISY_FALL) | (is_cancelling & (variance > VAGUE))).any():
            result.shown_to_be(Status.UNATTAINED)
            result.direction = np.sign(result.point - box.centre)
    elif result.status is Status.UNBOUNDED and noise >= QUIET:
        result.status = Status.UNATTAINED


def require_digits(result: SearchResult, objective: Objective, options: SearchOptions) -> None:
    """Rounding in the terms moves a maximum by about their error times its variance, in units."""
    noise = objective.noise(result.point)
    if result.hessian is not None and noise > CANCELLING_MUCH * (objective.size + abs(result.value)):
        is_rough = result.covariance().diagonal() / unit_at(result, objective.box) ** 2 * noise > ROUGHEST
        if is_rough.any():
            names = in_words(compress(options.names, is_rough))
            raise DataError(f"the {options.title}'s terms cancel so nearly that rounding would spoil {names}")


def confirm_maximum(result: SearchResult, objective: Objective, options: SearchOptions) -> None:
    """A very flat top is a maximum only if the profile itself falls on both sides. Otherwise the climb has run off."""
    box = objective.box
    if result.hessian is None or result.value == np.inf:
        return
    variance = result.covariance().diagonal() / unit_at(result, box) ** 2
    is_far = (e_folds(result, box) > FAR) & ~result.frozen
    variance = np.where(is_far & (MIDPOINT in result.notes), np.inf, variance)
    is_doubtful = variance > np.where(is_far, DOUBTFUL_FAR, DOUBTFUL)
    if not is_doubtful.any():
        return
    place = int(np.where(is_doubtful, variance, 0).argmax())
    beside = box.move(result.point, np.array([[-1.0], [1.0]]))[:, place]
    least_fall = max(LEAST_FALL / (2 * variance[place]), CLEAR_FALL * rounding(result.value))
    if _profile(result, place, beside, objective, options) > result.value - least_fall:
        result.shown_to_be(Status.UNATTAINED)
        result.direction = np.sign(result.point - box.centre) * is_doubtful


def is_regular(top: SearchResult, objective: Objective, options: SearchOptions) -> bool:
    """Not if it is a corner of the ranges, or was held at an end from which the objective rises."""
    inward = top.point + INWARD * (objective.box.centre - top.point)
    steps = varied(top.point, [(k, inward[k]) for k, _ in options.closed if top.frozen[k]])
    here, *inside = objective.value(np.array([top.point, *steps]))
    return not (np.all(top.frozen) or any(value > here + TIED for value in inside))


def ridge_through(top: SearchResult, objective: Objective, options: SearchOptions) -> SearchResult | None:
    """A ridge that is as high as a top with corners. Along straight lines it looks like a tie, or like a slope."""
    box, has_corners = objective.box, objective.is_kinked or objective.barrier()
    is_strict = top.is_maximum and MIDPOINT not in top.notes
    if is_strict or not has_corners or top.status is Status.UNBOUNDED or len(top.point) < 2:
        return None
    # With round corners a tie has one maximum. A straight ridge stays level, and a climb slides along a bent one.
    (soft,) = trust_region_newton(smoothed(objective, box, 1.0, widest=1.0), top.point[None], box, top.frozen)
    if soft.is_maximum and options.unimodal:
        return None
    ends = [top, *_held(soft, *_probe_of_ridge(top, soft, box), objective, options)]
    highest = max(end.value for end in ends)
    level = [end for end in ends if end.value >= highest - TIED]
    is_moving = np.ptp([end.point for end in level], axis=0) > TAKES_PART * box.step_scale
    if is_moving.sum() < 2:
        return None
    return replace(level[-1], status=Status.NOT_IDENTIFIED, direction=1.0 * is_moving, level_from=None)


def _probe_of_ridge(top: SearchResult, soft: SearchResult, box: Range) -> tuple[int, Array]:
    """The coordinate that moved most in the climb with round corners, and a value on each side to hold it at."""
    if soft.is_maximum:
        moves, origin, way = (soft.point - top.point) / unit_at(top, box), top.point, LOOK_BACK
    elif soft.status is Status.NOT_IDENTIFIED:
        moves, origin, way = soft.direction, soft.point, NEAR
    else:
        moves, origin, way = soft.direction, box.centre, NEAR
    place = int(np.argmax(abs(moves)))
    return place, box.move(origin, np.array([[-way], [way]]))[:, place]


def confirm_failure(result: SearchResult, objective: Objective, options: SearchOptions) -> None:
    """A climb shows that there is no maximum only if it rose all the way to an end, a constraint or a pole."""
    if result.status not in (Status.UNBOUNDED, Status.UNATTAINED) or result.hessian is None or result.is_shown:
        return
    box, grain = objective.box, EPSILON * abs(result.point) / result.unit
    is_walled = push(result, objective, box) > AT_WALL
    if is_walled and options.unimodal and not (objective.barrier(strict=True) or (e_folds(result, box) > FAR).any()):
        result.status = Status.STALLED  # there is no pole, nothing runs off, and the constraint can be reached
        return
    if is_walled or abs(result.hessian.diagonal()) @ grain**2 > POLE:
        result.direction = result.direction * (e_folds(result, box) > FAR)  # the others stop short of any end
        result.level_from = result.level_from if result.direction.any() else None
        return
    place, distance = _furthest(result, box)
    if distance < FAR and (result.status is Status.UNBOUNDED or not destinations(result, objective.ranges, options)):
        _stall(result, objective)
    elif not result.frozen[place]:
        rise = result.value - _looking_back(result, place, LOOK_BACK, objective, options)
        if rise < -QUIET:
            _stall(result, objective)
        elif rise < STEEP_GAIN * LOOK_BACK:
            result.status = Status.UNATTAINED
        elif distance > LOSING_DIGITS:
            nearer, nearest = (_looking_back(result, place, k * LOOK_BACK, objective, options) for k in (2, 3))
            if abs(nearer - nearest) < STEEP_GAIN * LOOK_BACK:  # it had levelled off, and then rose by rounding
                result.status, result.value = Status.UNATTAINED, nearer


def gains_steadily(result: SearchResult, objective: Objective, options: SearchOptions) -> bool:
    """Whether a climb that rounding stopped had kept up its gain for each e-fold, as on the way to a pole."""
    place, distance = _furthest(result, objective.box)
    way = min(LOOK_BACK, distance / 4)
    if result.frozen[place] or way < SHORTEST_LOOK:
        return False
    earlier = [_looking_back(result, place, k * way, objective, options) for k in (3, 2, 1)]
    first, second, last = np.diff([*earlier, result.value]) / way  # rounding blurs the last
    return bool(min(first, last) > POLE_GAIN and second > STEADY * first)


def _furthest(result: SearchResult, box: Range) -> tuple[int, float]:
    """The coordinate that ran off furthest, and by how many e-folds."""
    distance = e_folds(result, box) * ((result.direction != 0) | ~np.any(result.direction))
    return int(distance.argmax()), float(distance.max())


def _looking_back(result: SearchResult, place: int, way: float, objective: Objective, options: SearchOptions) -> float:
    """The profile so many e-folds nearer to the centre."""
    own, at = objective.ranges[place], result.point[place]
    towards_centre = own.centre + (at - own.centre) / np.exp(way)
    earlier = towards_centre if own.free else own.move(at, -way * np.sign(at - own.centre))
    return _profile(result, place, np.array([earlier]), objective, options)


def _stall(result: SearchResult, objective: Objective) -> None:
    """A climb may have stopped on a spike of rounding. Then its derivatives do not foretell the values nearby."""
    _, gradient, hessian = objective.derivatives(result.point, result.unit)
    lengths = np.outer(NOISE_STEPS, ~result.frozen / np.sqrt(np.maximum(abs(hessian.diagonal()), 1.0)))
    steps = (lengths[..., None] * np.eye(len(gradient))).reshape(-1, len(gradient))
    foretold = result.value + steps @ gradient + np.vecdot(steps @ hessian, steps) / 2
    errors = abs(objective.value(result.point + steps * result.unit) - foretold)
    result.status, result.value = Status.STALLED, result.value - 4 * errors.max(initial=0.0, where=errors < np.inf)


def is_level_at_wall(result: SearchResult, objective: Objective) -> bool:
    """Whether a climb is pressed against a constraint at which the objective, however steep, stays finite."""
    if push(result, objective, objective.box) <= AT_WALL or not np.isfinite(result.value):
        return False
    further_in = off_wall(result, objective, objective.box, np.exp(LOOK_BACK))
    at_wall, inside = objective.value(np.array([result.point, further_in]))
    return bool(at_wall - inside < STEEP_GAIN * LOOK_BACK)
