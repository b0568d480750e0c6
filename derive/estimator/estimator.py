"""The ways to run a solution's estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.estimator.accumulator import Accumulator
from derive.estimator.batch import BatchFit, Job
from derive.estimator.fit import Fit
from derive.estimator.program import Program, is_partitioned
from derive.runtime.grouping import grouped
from derive.runtime.groups import summarised
from derive.runtime.inputs import Array, as_array, as_constants, as_labels, as_numbers
from derive.runtime.labels import code_labels
from derive.runtime.observations import PIECE, Observations
from derive.solution import Solution


class Estimator:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.program = solution, Program(solution)

    def fit(self, data: Any, values: dict[str, Any]) -> Fit | BatchFit:
        program, names = self.program, self.program.names
        inputs, weights = values, None
        if data is not None or values.keys() != names.inputs:
            inputs = names.gather(data, values)
            names.require(inputs, names.columns + names.constants)
            weights = inputs.get("*weights")
        constants = program.constants(inputs) if names.constants else []
        if "*by" in inputs:
            if (batch := self._by_statistics(inputs, constants)) is not None:
                return batch
            labels, codes = code_labels("by", as_labels("by", inputs["*by"]))
            return BatchFit(program, list(self._groups(inputs, codes, constants)), len(labels), labels)
        samples = []
        for sample in program.layout:
            samples.append(program.rows(sample, inputs, weights))
        return Fit(program, program.solve(*samples, *constants), samples, constants, inputs)

    @np.errstate(all="ignore")
    def _by_statistics(self, inputs: dict[str, Any], constants: list[Any]) -> BatchFit | None:
        """The groups of a Dask table from one reduction. Only their rows can say what is wrong with bad data."""
        program, script, (sample, *others) = self.program, self.program.script, self.program.layout
        is_one_pass = script.streams and script.batched and as_labels not in script.readers.values()
        if others or not (is_one_pass and is_partitioned(inputs["*by"])):
            return None
        (first,), known = script.sums.first.values(), dict(zip(program.model.constants, constants, strict=True))
        rows = program.rows([*sample, ("*by", as_labels)], inputs, inputs.get("*weights"))
        kernel, arguments = program.module[first.kernel], map(known.get, first.arguments)
        labels, summary = summarised(rows, "by", len(sample), range(len(sample)), kernel, *arguments)
        batch = BatchFit(program, [Job(np.arange(len(labels)), [summary], constants)], len(labels), labels)
        return None if any(isinstance(error, DataError) for error in batch.errors.values()) else batch

    def _groups(self, inputs: dict[str, Any], codes: Array, constants: list[Any]) -> Iterator[Job]:
        program, parts = self.program, []
        for sample in program.layout:
            columns = {name: reader(name, inputs[name]) for name, reader in sample}
            weights = inputs.get("*weights")
            whole = Observations({**columns, "by": codes}, None if weights is None else as_numbers("weights", weights))
            parts.append(grouped(codes, columns, whole.weights, program.script.batched))
        for pieces in zip(*parts, strict=True):
            yield Job(pieces[0][0], [rows for _, rows in pieces], constants)

    def fit_batch(self, data: Any = None, /, **values: Any) -> BatchFit:
        """A column or constant with one axis more than usual varies along it; the others are shared."""
        program, names = self.program, self.program.names
        inputs = names.gather(data, values, ["weights"])
        names.require(inputs, names.columns + names.constants)
        arrays = {name: self._read_any(name, value) for name, value in inputs.items()}
        stacked = {name: len(array) for name, array in arrays.items() if self._is_stacked(name, array)}
        if len(counts := set(stacked.values())) != 1 or 0 in counts:
            found = ", ".join(f"{name.lstrip('*')} has {count}" for name, count in stacked.items()) or "there are none"
            raise DataError(f"fit_batch needs 2-D columns with one row for each data set, but {found}")
        (count,) = counts
        return BatchFit(program, list(self._pieces(arrays, set(stacked), count)), count)

    def _read_any(self, name: str, value: Any) -> Array:
        is_text = self.program.readers.get(name) is as_labels
        read = as_constants if name in self.program.names.constants else as_array if is_text else as_numbers
        return read(name.lstrip("*"), value)

    def _is_stacked(self, name: str, array: Array) -> bool:
        """Whether the first axis runs over the data sets. That of a known vector or matrix never does."""
        symbol = next((each for each in self.program.script.readers if each.name == name), None)
        is_array, is_constant = getattr(symbol, "is_Matrix", False), name in self.program.names.constants
        usual = array.ndim if is_array and is_constant else 0 if is_constant else 1 + is_array
        if array.ndim not in (usual, usual + 1):
            axes = f"{usual + 1} axes, the first for the data sets"
            raise DataError(f"{name.lstrip('*')} has shape {array.shape}, but must have {axes}")
        return array.ndim > usual

    def _pieces(self, arrays: dict[str, Array], stacked: set[str], count: int) -> Iterator[Job]:
        program = self.program
        step = max(PIECE // max(1, *(arrays[name].shape[-1] for name in program.names.columns)), 1)
        for start in range(0, count, step if program.script.batched else 1):
            sets = slice(start, min(start + step, count)) if program.script.batched else start
            own = {name: array[sets] if name in stacked else array[()] for name, array in arrays.items()}
            weights = own.get("*weights")
            if not program.script.batched:
                yield Job(
                    start, [program.rows(sample, own, weights) for sample in program.layout], program.constants(own)
                )
                continue
            batch = np.arange(count)[sets]
            samples = [
                Observations(
                    {name: np.broadcast_to(own[name], (len(batch), own[name].shape[-1])) for name, _ in sample},
                    weights,
                    batch.shape,
                )
                for sample in program.layout
            ]
            yield Job(batch, samples, [own[name] for name in program.names.constants])

    def accumulator(self, constants: Any = None, /, **values: Any) -> Accumulator:
        return Accumulator(self.program, constants, values)

    def source(self, language: str = "python") -> str:
        from derive.estimator.export import standalone

        if language.lower() != "python":
            raise DeriveError(f"an estimator can be exported as python, but not as {language!r}")
        return standalone(self.solution, self.program.script)
