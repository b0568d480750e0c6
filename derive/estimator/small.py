"""Fits of small data by the short program. The full one runs only where that refuses, or if more is asked for."""

from collections.abc import Sized
from contextvars import copy_context
from functools import cached_property
from typing import Any

import numpy as np

from derive.codegen.backends.short.floats import MOST_ROWS, float_function
from derive.estimator.fit import Fit
from derive.estimator.program import Program
from derive.runtime.data.inputs import as_column, as_constant, is_partitioned, require_one_index

with np.errstate(all="ignore"):
    QUIET = copy_context()  # running in a copy of this costs a tenth as much as `errstate`


class SmallFit(Fit):
    """It has its own copy of the columns, among the short program's `arguments`."""

    _named: dict[str, Any] = {}  # noqa: RUF012

    def __init__(
        self, program: Program, estimates: dict[str, float], arguments: list[Any], inputs: dict[str, Any]
    ) -> None:
        self.estimates = self._values = estimates
        self._program, self._arguments, self._inputs = program, arguments, inputs

    @cached_property
    def _samples(self) -> list[Any]:  # type: ignore[override]
        columns = dict(zip(self._program.names.columns, self._arguments, strict=False))
        return [self._program.rows(sample, columns) for sample in self._program.layout]

    @cached_property
    def _constants(self) -> list[Any]:  # type: ignore[override]
        return [*map(np.float64, self._arguments[len(self._program.names.columns) :])]

    def __reduce__(self) -> tuple:
        self._outcome  # noqa: B018  # collects the statistics that travel
        return super().__reduce__()


class SmallFitter:
    def __init__(self, program: Program) -> None:
        self.program, self.estimate = program, float_function(program.solution)
        self.columns, self.constants = program.names.columns, program.names.constants

    def fit(self, inputs: dict[str, Any]) -> SmallFit | None:
        arguments: list[Any] = []
        try:
            for name in self.columns:
                column = inputs[name]
                if type(column) is not np.ndarray or column.ndim != 1:
                    column = self.converted(name, inputs)
                if not 0 < len(column) <= MOST_ROWS:
                    return None
                arguments.append(column.astype(float, casting="same_kind"))
            for name in self.constants:
                arguments.append(float(as_constant(name, inputs[name])))
            estimates = QUIET.copy().run(self.estimate, *arguments)
        except (ValueError, ArithmeticError, TypeError):
            return None
        return SmallFit(self.program, estimates, arguments, inputs)

    def converted(self, name: str, inputs: dict[str, Any]) -> Any:
        """Any other kind of column, or an empty one in place of what would be costly to convert."""
        column = inputs[name]
        if is_partitioned(column) or (isinstance(column, Sized) and len(column) > MOST_ROWS):
            return ()
        for sample in self.program.layout:
            require_one_index({own: inputs[own] for own, _ in sample})
        return as_column(name, column)
