"""The ways to run a solution's estimator."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from derive.codegen.program import NoShortForm
from derive.errors import DataError, DeriveError, NoEstimate
from derive.estimator.accumulator import Accumulator
from derive.estimator.arguments import in_memory
from derive.estimator.batch import BatchFit, Job
from derive.estimator.fit import Fit, inputs_of
from derive.estimator.program import Program
from derive.estimator.series import with_lags, with_lags_within, with_stacked_lags
from derive.estimator.small import SmallFitter
from derive.runtime.by_label import summaries
from derive.runtime.data.axes import carries_labels
from derive.runtime.data.grouping import grouped
from derive.runtime.data.inputs import (
    Array,
    as_constants,
    as_numbers,
    as_weights,
    is_partitioned,
    keys_of,
    require_one_index,
)
from derive.runtime.data.labels import (
    Factor,
    as_factor,
    as_labels,
    code_labels,
    concatenated,
    including,
    label_keys,
    places_among,
)
from derive.runtime.data.lags import too_short
from derive.runtime.messages import spell
from derive.runtime.observations import PIECE, Observations, Summary
from derive.runtime.optimize.given import starting_at
from derive.runtime.tally import tally_labels
from derive.solution import Solution


class Estimator:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.program = solution, Program(solution)

    @cached_property
    def _small(self) -> SmallFitter | None:
        with suppress(NoShortForm):
            return SmallFitter(self.program)
        return None

    def fit(self, data: Any, values: dict[str, Any], is_started: bool = False) -> Fit | BatchFit:
        program, names = self.program, self.program.names
        inputs, weights = values, None
        if data is not None or values.keys() != names.inputs:
            if "start" in values and "start" not in names.inputs:
                return self._from_start(partial(self.fit, is_started=True), data, values)
            inputs = names.gather(data, values)
            names.require(inputs, names.given + names.constants)
            weights = inputs.get("*weights")
            if "*by" in inputs:
                batch = None if program.model.has_lags else self._by_statistics(inputs)
                return self._by_rows(in_memory(inputs)) if batch is None else batch
            inputs = with_lags(program, inputs) if program.model.has_lags else inputs
        if weights is None and not is_started and self._small and (fit := self._small.fit(inputs)) is not None:
            return fit
        samples: Any = [program.rows(sample, inputs, weights) for sample in program.layout]
        named = program.axes.of_matrices(inputs) if program.axes.matrices else {}
        constants: list[Any] = []
        if names.constants:
            samples, constants = program.conform(samples, inputs, named)
        return Fit(program, program.solve(*samples, *constants), samples, constants, inputs, named)

    def _from_start(self, fit: Callable[[Any, dict[str, Any]], Any], data: Any, values: dict[str, Any]) -> Any:
        start = None if values["start"] is None else self.program.names.start(values["start"])
        with starting_at(start):
            return fit(data, {key: value for key, value in values.items() if key != "start"})

    @np.errstate(all="ignore")
    def _by_statistics(self, inputs: dict[str, Any]) -> BatchFit | None:
        """The groups of a Dask table from one reduction. Only their rows can say what is wrong with bad data."""
        program, (sample, *others) = self.program, self.program.layout
        is_one_pass = program.code.streams and program.code.batched and as_labels not in program.readers.values()
        if others or not (is_one_pass and is_partitioned(inputs["*by"])):
            return None
        constants, (summarise,) = program.constants(inputs), program.summarisers
        rows = program.rows([*sample, ("*by", as_labels)], inputs, inputs.get("*weights"))
        each = partial(summaries, lambda own: summarise(own, *constants), True)
        tally = rows.tally("by", partial(tally_labels, "by", len(sample), range(len(sample)), each))
        labels, (sizes, *statistics) = tally.joined()
        groups = labels if tally.categories is None else including("by", tally.categories, labels)
        summary = Summary(tuple(statistics), rows.count, sizes, batch=sizes.shape)
        batch = BatchFit(program, [Job(places_among(groups, labels), [summary], constants)], len(groups), groups, {})
        is_faulty = any(isinstance(error, DataError) for error in batch.errors.values())
        return None if is_faulty else batch

    def _by_rows(self, inputs: dict[str, Any]) -> BatchFit:
        named = self.program.axes.of_matrices(inputs)
        groups, jobs = self._groups(inputs, named, self.program.code.batched)
        batch = BatchFit(self.program, jobs, len(groups), groups, named)
        if order := max(self.program.orders.values()):
            batch.explain(np.flatnonzero(batch.n == 0), too_short(order))
        return batch

    def fit_each(self, data: Any, /, **values: Any) -> dict[Any, Fit | DeriveError]:
        program, names = self.program, self.program.names
        inputs = in_memory(names.gather(data, values))
        names.require(inputs, names.given + names.constants)
        if "*by" not in inputs:
            raise DataError("fit_each needs by=…, the labels of the groups")
        named = program.axes.of_matrices(inputs)
        groups, jobs = self._groups(inputs, named, is_batched=False)
        labels = label_keys(groups)
        fits: dict[Any, Fit | DeriveError] = {
            each: NoEstimate(f"no row has the label {spell(each)}") for each in labels
        }
        for job in jobs:
            own = dict(zip(names.constants, job.constants, strict=True)) | inputs_of(job.samples)
            try:
                outcome = program.solve(*job.samples, *job.constants)
                fits[labels[job.places]] = Fit(program, outcome, job.samples, job.constants, own, named)
            except (DataError, NoEstimate) as error:
                order = max(program.orders.values())
                fits[labels[job.places]] = too_short(order) if order and not job.samples[0].size else error
        return fits

    def _groups(self, inputs: dict[str, Any], named: dict[str, Array], is_batched: bool) -> tuple[Array, list[Job]]:
        program, weights, by = self.program, inputs.get("*weights"), as_labels("by", inputs["*by"])
        labels, codes = code_labels("by", by)
        groups = by.levels if by.is_declared else labels
        places = np.flatnonzero(np.bincount(by.codes)) if by.is_declared else np.arange(len(labels))
        parts, inputs = [], with_lags_within(program, inputs, codes)
        for sample, own in zip(program.layout, program.model.samples, strict=True):
            require_one_index({"by": inputs["*by"], "weights": weights} | {name: inputs[name] for name, _ in sample})
            columns = {name: reader(name, inputs[name]) for name, reader in sample}
            whole = Observations({**columns, "by": codes}, inputs.get(f"*weights of {own.size}", as_weights(weights)))
            parts.append(grouped(codes, columns, whole.weights, is_batched))
        jobs = [
            Job(places[pieces[0][0]], *program.conform([rows for _, rows in pieces], inputs, named))
            for pieces in zip(*parts, strict=True)
        ]
        return groups, jobs

    def fit_batch(self, data: Any = None, /, **values: Any) -> BatchFit:
        """A column or constant with one axis more than usual varies along it; the others are shared."""
        program, names = self.program, self.program.names
        if "start" in values and "start" not in names.inputs:
            return self._from_start(lambda data, rest: self.fit_batch(data, **rest), data, values)
        inputs = in_memory(names.gather(data, values, ["weights"]))
        names.require(inputs, names.given + names.constants)
        labelled = {name: v for name, v in inputs.items() if name in program.axes.arrays and carries_labels(v)}
        arrays = {name: self._read_any(name, value) for name, value in inputs.items() if name not in labelled}
        stacked = {name: len(array) for name, array in arrays.items() if self._is_stacked(name, array)}
        if len(counts := set(stacked.values())) != 1 or 0 in counts:
            found = ", ".join(f"{name.lstrip('*')} has {count}" for name, count in stacked.items()) or "there are none"
            raise DataError(f"fit_batch needs 2-D columns with one row for each data set, but {found}")
        require_one_index({name.lstrip("*"): inputs[name] for name in stacked})
        for sample in program.layout:
            shared = [name for name in (*dict(sample), "*weights") if name not in stacked]
            require_one_index({name.lstrip("*"): inputs.get(name) for name in shared})
        (count,), named, arrays = counts, program.axes.of_matrices(inputs), with_stacked_lags(program, arrays)
        varying = {name for name, array in arrays.items() if self._is_stacked(name, array)}
        return BatchFit(program, list(self._pieces(arrays, varying, count, labelled, named)), count, None, named)

    def _read_any(self, name: str, value: Any) -> Any:
        is_text = self.program.readers.get(name) is as_labels
        read = as_constants if name in self.program.names.constants else stacked_labels if is_text else as_numbers
        return read(name.lstrip("*"), value)

    def _is_stacked(self, name: str, array: Array) -> bool:
        """Whether the first axis runs over the data sets. That of a known vector or matrix never does."""
        symbol = next((each for each in self.program.code.readers if each.name == name), None)
        is_array, is_constant = getattr(symbol, "is_Matrix", False), name in self.program.names.constants
        usual = array.ndim if is_array and is_constant else 0 if is_constant else 1 + is_array
        if array.ndim not in (usual, usual + 1):
            axes = f"{usual + 1} axes, the first for the data sets"
            raise DataError(f"{name.lstrip('*')} has shape {array.shape}, but must have {axes}")
        return array.ndim > usual

    def _pieces(
        self, arrays: dict[str, Array], stacked: set[str], count: int, labelled: dict[str, Any], named: dict[str, Array]
    ) -> Iterator[Job]:
        program = self.program
        piece = 4 * PIECE if program.code.streams else PIECE  # the rows are read once, so they need not stay in cache
        step = max(piece // max(1, *(arrays[name].shape[-1] for name in program.names.columns)), 1)
        for start in range(0, count, step if program.code.batched else 1):
            sets = slice(start, min(start + step, count)) if program.code.batched else start
            own = {name: array[sets] if name in stacked else array[()] for name, array in arrays.items()}
            weights = own.get("*weights")
            if not program.code.batched:
                rows = [program.rows(sample, own, weights) for sample in program.layout]
                yield Job(start, *program.conform(rows, own | labelled, named))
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

    def source(self, language: str = "python", by: str | None = None, full: bool = False) -> str:
        from derive.codegen.exports import exported

        return exported(self.solution, self.program.axes, language, by, full)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        from derive.codegen.backends.short.numba import compiled_estimator
        from derive.codegen.exports import refusing

        with refusing("compiled"):
            return compiled_estimator(self.solution)


def stacked_labels(name: str, values: Any) -> Factor:
    """Labels with one data set a row. The rows of a list, or the columns of a frame, may declare categories."""
    is_frame = bool(keys_of(values))
    is_nested = isinstance(values, list | tuple) and all(hasattr(row, "dtype") and np.ndim(row) for row in values)
    if not is_frame and not (is_nested and values):
        return as_factor(name, values)
    parts = [as_labels(name, part) for part in ([values[key] for key in keys_of(values)] if is_frame else values)]
    if len(set(map(len, parts))) > 1:
        raise DataError(f"the rows of {name} differ in length")
    whole = concatenated(name, parts)
    codes = whole.codes.reshape(len(parts), -1)
    return replace(whole, codes=codes.T if is_frame else codes)
