"""A solution's program, compiled."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
from sympy import Basic, Expr

from derive.algebra.evaluate import evaluate
from derive.codegen.backends.numpy import executed
from derive.codegen.lower import lower
from derive.codegen.lower.inputs import readers_of
from derive.codegen.lower.loglik import whole_loglik
from derive.codegen.program import Program as Code
from derive.errors import ModelError
from derive.estimator.arguments import Names
from derive.estimator.axes import axes_of
from derive.estimator.threads import observations, on_serial_blas
from derive.expressions import Statistic
from derive.runtime.data.inputs import Array, as_matrix, as_weights, is_partitioned, require_one_index
from derive.runtime.observations import Observations
from derive.solution import Solution


class Program:
    """`solve` takes the `rows` of each sample and then the `constants`. Each of `summarisers` takes one sample's."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.model = solution, solution.problem.model
        readers = readers_of(solution.problem)
        self.names, self.axes = Names(self.model), axes_of(self.model, readers)
        self.has_known_arrays = not self.axes.arrays.keys().isdisjoint(self.names.constants)
        self.readers = {name.name: reader for name, reader in readers.items()}
        self.layout = [[(column.name, readers[column]) for column in s.columns] for s in self.model.samples]
        self.orders = {sample.columns[0].name: sample.order for sample in self.model.samples}  # by its first column
        self._lock = Lock()

    @cached_property
    def code(self) -> Code:
        """A small fit that is asked only for its estimates never needs this."""
        return lower(self.solution)

    @cached_property
    def solve(self) -> Callable[..., Any]:
        code = self.code
        with self._lock:
            solve = np.errstate(all="ignore")(executed(code.names, code.solve)[0])
        return on_serial_blas(solve) if as_matrix in self.readers.values() else solve

    @cached_property
    def summarisers(self) -> list[Callable[..., Any]]:
        code = self.code
        with self._lock:
            return [np.errstate(all="ignore")(each) for each in executed(code.names, *code.summarise)]

    def constants(self, inputs: Mapping[str, Any]) -> list[Any]:
        return [self.readers[name](name, inputs[name]) for name in self.names.constants]

    def conform(
        self, samples: Sequence[Any], inputs: Mapping[str, Any], named: Mapping[str, Array]
    ) -> tuple[Sequence[Any], list[Any]]:
        """The arguments of `solve`, with constants in the order of the labels. `named` has those of matrices."""
        if self.has_known_arrays:
            columns = ([name for name, _ in sample] for sample in self.layout)
            constants = {name: inputs[name] for name in self.names.constants}
            samples, inputs = self.axes.conform([*zip(columns, samples, strict=False)], constants, named)
        return samples, self.constants(inputs)

    def rows(self, sample: list[tuple[str, Any]], inputs: Mapping[str, Any], weights: Any = None) -> Observations:
        given = {name: inputs[name] for name, _ in sample}
        if any(map(is_partitioned, (*given.values(), weights))):
            from derive.estimator.partitioned import PartitionedObservations

            rows: Any = PartitionedObservations({name: (reader, given[name]) for name, reader in sample}, weights)
        else:
            require_one_index({"weights": weights} | given)
            rows = observations({name: reader(name, given[name]) for name, reader in sample}, as_weights(weights))
        rows.rows_before = self.orders[sample[0][0]]
        return rows

    def in_statistics(self, expression: Basic, part: Solution | None = None, at_estimates: bool = False) -> Basic:
        """In the parameters, the constants and what a fit collects for the whole or a `part`, if it can be."""
        restate = self.code.restate[(part or self.solution).problem.parameters]
        with self._lock:
            return restate(expression, at_estimates)

    @cached_property
    def loglik(self) -> Expr | None:
        """The log-likelihood of scalar parameters, where the statistics suffice for it."""
        is_sufficient = self.code.streams and self.code.batched
        return self.in_statistics(whole_loglik(self.solution.problem), at_estimates=True) if is_sufficient else None

    @property
    def inference(self) -> Any:
        from derive.inference import Inference

        return Inference.of(self.solution)

    def precisely(self, expression: Expr, values: Mapping[str, Any]) -> Any:
        """Evaluate a result of `in_statistics` with digits to spare."""
        if expression.has(Statistic) or {name.name for name in expression.free_symbols} - set(values):
            raise ModelError("the fit did not collect the statistics that this needs")
        point = {name.name: np.asarray(values[name.name], dtype=float).tolist() for name in expression.free_symbols}
        value = evaluate(expression, point)
        return value if isinstance(value, bool) else float(value)
