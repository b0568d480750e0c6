"""The numbers of a worked example, worked out again from the data by the checker's own arithmetic."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Float

from derive import printer
from derive.algebra.arrays import hat
from derive.algebra.evaluate import Point, evaluate
from derive.algebra.numbers import Undefined, agree, as_value, mp
from derive.check.claims.rivals import Rivals
from derive.expressions import Quantity
from derive.solution import Line, Problem, Step
from derive.writeup.checks import inline_lines, withheld

MOST_ROWS = 200  # high precision is slow
FLOAT_ERROR = 1e-6  # of a statistic that was summed in floating point
CANCELLED = 1e-12  # of the largest square in the data


def require_numbers_true(problem: Problem, known: Mapping[str, Any], steps: Iterable[Step]) -> None:
    """Each statistic is worked out again from the data, and the estimates must be a peak. `known` holds them all."""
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
