"""The estimate on a small data set, at high precision: by its formula where it has one, and otherwise by climbing."""

from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import combinations, pairwise

from sympy import Basic

from derive.algebra.evaluate import Point, evaluate, holds
from derive.algebra.numbers import Undefined, Value, is_matrix, mp, size
from derive.algebra.points import Sampler
from derive.check.claims.estimates import entry_index, generic_index, iterated
from derive.check.claims.hats import held
from derive.expressions import Rows
from derive.solution import Change, Search, Solution

STEP = mp.mpf(2) ** -60
CONVERGED = mp.mpf("1e-17")  # the step after one this small leaves an error of its square
CLEARANCE = mp.mpf("1e-15")  # a peak that is nearer to an end has converged onto it
MOST_STEPS = 30


def at_estimate(solution: Solution, sampler: Sampler, point: Point, which: Collection[Basic]) -> Point | None:
    """The point with `which` parameters at their estimates; None if these data have none, or break a condition."""
    if not which:
        return point
    if solution.problem.model.equalities:  # they may name labels, which made-up data lack
        return None
    searched = [each for each in iterated(solution) if each in which]
    closed = [each for each in which if each not in searched]
    with suppress(Undefined):
        if searched:
            point = _searched(solution, sampler, point, searched, closed)
        point = _filled(solution, point, closed)
        if all(holds(condition, point) for condition in solution.conditions):
            return point
    return None


def _filled(solution: Solution, point: Point, parameters: Collection[Basic]) -> Point:
    point = dict(point)
    # A formula may hold the hat of another that has one, as an M-step's variance holds its mean.
    for parameter in sorted(parameters, key=lambda each: len(held(solution.estimates[each.name], parameters))):
        formula, old = solution.estimates[parameter.name], point[parameter.name]
        index = str(generic_index(solution, formula))
        if isinstance(old, dict):
            count = point.get(str(solution.problem.model.stacks.get(parameter)), len(old))
            labels = (label for label in old if label <= count)  # any further label has no rows
            point[parameter.name] = {
                label: _of_label(solution, formula, {**point, index: label}, old[label]) for label in labels
            }
        elif is_matrix(old) and not formula.is_Matrix:
            entries = [evaluate(formula, {**point, index: 1 + place}) for place in range(old.rows)]
            point[parameter.name] = mp.matrix(entries)
        else:
            point[parameter.name] = evaluate(formula, point)
    return point


def _of_label(solution: Solution, formula: Basic, point: Point, old: Value) -> Value:
    """A label's own array, from a formula for all of it or for its generic entry."""
    if (index := entry_index(solution, formula)) is None:
        return evaluate(formula, point)
    return mp.matrix([evaluate(formula, {**point, str(index): 1 + place}) for place in range(old.rows)])


def _searched(solution: Solution, sampler: Sampler, start: Point, free: list[Basic], closed: list[Basic]) -> Point:
    if any(each in sampler.simplexes | sampler.members or (each.is_Matrix and each.cols != 1) for each in free):
        raise Undefined("only numbers and plain vectors are searched for")

    def placed(vector: Value) -> Point:
        point, values = dict(start), iter(vector)
        for each in free:
            old = start[each.name]
            point[each.name] = mp.matrix([next(values) for _ in old]) if is_matrix(old) else next(values)
        return _filled(solution, point, closed)

    def height(vector: Value, checked: bool = True) -> Value:
        with suppress(Undefined):
            point = placed(vector)
            if not checked or sampler.in_range(point):
                return evaluate(solution.problem.objective, point)
        return -mp.inf

    vector = mp.matrix(
        [cell for each in free for cell in mp.matrix([start[each.name]] if not each.is_Matrix else start[each.name])]
    )
    if changes := [each.change for each in solution.updates(Search) if each.change]:
        return placed(_best_split(height, changes[0], free, start, solution))
    if any(getattr(solution.problem.domains.get(each), "integer", False) for each in free):
        return placed(_walked(height, vector))
    peak = _climbed(height, vector)
    # A parameter that is only ever squared has a level slope at 0, which is the edge of its range and no peak.
    if any(mp.isinf(height(peak + way * move)) for move in _moves(peak, CLEARANCE) for way in (1, -1)):
        raise Undefined("at the edge of the range")
    return placed(peak)


def _best_split(
    height: Callable[..., Value], change: Change, free: list[Basic], point: Point, solution: Solution
) -> Value:
    if free != [change.parameter]:
        raise Undefined("a change point is searched for only if all else has a formula")
    positions = sorted({*evaluate(Rows(change.position, solution.problem.model.samples[0].size), point)})
    midpoints = [mp.matrix([(lower + upper) / 2]) for lower, upper in pairwise(positions)]
    if not midpoints or mp.isinf(height(best := max(midpoints, key=height))):
        raise Undefined("no split has an estimate")
    return best


def _walked(height: Callable[..., Value], vector: Value) -> Value:
    """Step along one whole number to its peak. Of tied values, the larger."""
    here = height(vector)
    for way in (-1, 1):
        for _ in range(10 * MOST_STEPS):
            there = height(vector + way)
            if there < here - abs(here) * CONVERGED or vector.rows > 1:
                break
            vector, here = vector + way, there
        else:
            raise Undefined("no peak was reached")
    if vector.rows > 1:
        raise Undefined("only one whole number is searched for")
    return vector


def _climbed(height: Callable[..., Value], vector: Value) -> Value:
    """Newton's method, with the curvature raised until a step goes uphill."""
    here, damping = height(vector), mp.zero
    for _ in range(MOST_STEPS):
        slope, curvature = _derivatives(lambda at: height(at, False), vector, here)
        scales = mp.diag([abs(curvature[k, k]) + CONVERGED for k in range(vector.rows)])
        for _ in range(MOST_STEPS):
            with suppress(ValueError, ZeroDivisionError):  # not positive definite
                step = mp.cholesky_solve(damping * scales - curvature, slope)
                if not damping and size(step) < CONVERGED * (size(vector) + CONVERGED):
                    return vector + step
                if (there := height(vector + step)) > here:
                    break
            damping = 4 * damping or mp.mpf("0.3")
        else:
            break
        vector, here, damping = vector + step, there, damping / 8 if damping > 0.5 else mp.zero
        if size(vector) > 1e5:
            break
    raise Undefined("no peak was reached")


def _moves(vector: Value, length: Value) -> list[Value]:
    return [length * mp.matrix(mp.unitvector(vector.rows, 1 + k)) for k in range(vector.rows)]


def _derivatives(height: Callable[[Value], Value], vector: Value, here: Value) -> tuple[Value, Value]:
    moves = _moves(vector, STEP)
    ahead, behind = ([height(vector + way * move) for move in moves] for way in (1, -1))
    if mp.isinf(mp.fsum([here, *ahead, *behind])):
        raise Undefined("at the edge of the range")
    curvature = mp.diag([a - 2 * here + b for a, b in zip(ahead, behind, strict=True)])
    for j, k in combinations(range(vector.rows), 2):
        curvature[j, k] = curvature[k, j] = height(vector + moves[j] + moves[k]) - ahead[j] - ahead[k] + here
    return (mp.matrix(ahead) - mp.matrix(behind)) / (2 * STEP), curvature / STEP**2
