"""The numbers of a worked example, worked out again from the data by the checker's own arithmetic."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from sympy import Basic, Expr, Float, Symbol

from derive import printer
from derive.algebra.arrays import hat
from derive.algebra.evaluate import STEP, Point, evaluate
from derive.algebra.numbers import Undefined, agree, as_value, mp
from derive.check.claims.rivals import Rivals
from derive.expressions import Quantity, varies
from derive.solution import Line, Problem, Step
from derive.writeup.checks import inline_lines, withheld

MOST_ROWS = 200  # high precision is slow
MOST_PARAMETERS = 5  # the curvature takes 2d(d + 1) evaluations
THREE_DIGITS = 0.01
FLOAT_ERROR = 1e-6  # of a statistic that was summed in floating point
CANCELLED = 1e-12  # of the largest square in the data


def require_numbers_true(problem: Problem, known: Mapping[str, Any], steps: Sequence[Step]) -> None:
    """Each statistic and standard error is worked out again, and the estimates must be a peak. `known` has the data."""
    if (point := _as_point(problem, known)) is None:
        return
    left = None
    for line in (line for step in steps for line in (*inline_lines(step), *step.lines) if isinstance(line, Line)):
        left = left if line.left is None else line.left
        if isinstance(line.right, Float) and left is not None and not left.has(Quantity):
            with suppress(Undefined):
                found, shown = evaluate(left, point), evaluate(line.right, {})
                if not agree(found, shown, FLOAT_ERROR) and abs(found - shown) > _rounding(point):
                    raise withheld(printer.text(Line(left, line.right)))
    if Rivals(problem).refute_peak(point):
        estimates = (Line(hat(name), Float(known[name.name])) for name in problem.parameters)
        raise withheld(printer.text(tuple(estimates)))
    stated: list[Any] = [step.values["errors"] for step in steps if step.reason == "example.errors"]
    for errors in stated:
        with suppress(Undefined, ZeroDivisionError):
            _require_errors_true(problem, point, {each.values["name"]: each.values["value"] for each in errors})


def _require_errors_true(problem: Problem, point: Point, shown: Mapping[Basic, float]) -> None:
    """Each must come from the inverse of the objective's curvature in those parameters that have one."""
    names = [name for name in problem.parameters if hat(problem.units[name]) in shown]
    is_tied = any(len(each.free_symbols.intersection(names)) > 1 and not varies(each) for each in problem.constraints)
    if is_tied or problem.model.equalities or problem.model.effects or len(names) > MOST_PARAMETERS:
        return
    covariance = mp.inverse(-_hessian(problem.objective, point, names))
    for place, name in enumerate(names):
        unit = problem.units[name]
        found = mp.sqrt(covariance[place, place]) * evaluate(unit.diff(name), point)
        if abs(found - shown[hat(unit)]) > THREE_DIGITS * abs(found):
            raise withheld(f"a standard error of {shown[hat(unit)]} for {printer.text(hat(unit))}")


def _hessian(objective: Expr, point: Point, names: Sequence[Symbol]) -> Any:
    """By central differences."""
    steps = {name.name: STEP * (abs(point[name.name]) or 1) for name in names}

    def height(*moves: tuple[str, int]) -> Any:
        moved = dict(point)
        for name, direction in moves:
            moved[name] += direction * steps[name]
        return evaluate(objective, moved)

    hessian = mp.zeros(len(names))
    for (row, first), (column, second) in combinations_with_replacement(enumerate(steps), 2):
        corners = (one * other * height((first, one), (second, other)) for one in (1, -1) for other in (1, -1))
        hessian[row, column] = hessian[column, row] = sum(corners) / (4 * steps[first] * steps[second])
    return hessian


def _as_point(problem: Problem, known: Mapping[str, Any]) -> Point | None:
    """None unless the data are a few unweighted rows of numbers, and every other name is one number."""
    model = problem.model
    columns = [column for sample in model.samples for column in sample.columns]
    scalars = [*model.parameters, *model.constants, *(sample.size for sample in model.samples)]
    if np.ndim(known["*weights"]) or model.label_counts or any(name.is_Matrix for name in (*columns, *scalars)):
        return None
    if any(known[sample.size.name] > MOST_ROWS for sample in model.samples):
        return None
    rows = {column.name: np.ravel(known[column.name]) for column in columns}
    if any(values.dtype.kind not in "biuf" for values in rows.values()):
        return None
    numbers = {name.name: float(known[name.name]) for name in scalars}
    return as_value(numbers | {name: values.astype(float) for name, values in rows.items()})


def _rounding(point: Point) -> Any:
    """What floating point may leave of a sum that cancels to 0."""
    sizes = [abs(each) for values in point.values() if isinstance(values, list) for each in values]
    return CANCELLED * max([1, *filter(mp.isfinite, sizes)]) ** 2
