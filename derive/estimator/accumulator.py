"""A fit that takes its data in chunks and keeps only their statistics."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from threading import Lock
from typing import Any, Self

import numpy as np

from derive.errors import DataError, DeriveError, NoEstimate
from derive.estimator.fit import Fit
from derive.estimator.program import Program
from derive.language import read_model
from derive.runtime.observations import Observations, Summary, add
from derive.solver import solve_model


class Recorded(Exception):
    """Ends `solve` as soon as the chunk has been summed and checked."""


class Recorder:
    """Stands in for one chunk, and keeps what `solve` asks of it."""

    def __init__(self, rows: Observations, before: int, waiting: set[tuple[int, str]], is_real: bool) -> None:
        self.rows, self.waiting, self.is_real = rows, waiting, is_real
        self.batch, self.count, self.size = rows.batch, rows.count, rows.size
        self.summary = Summary((), rows.count, rows.size)
        rows.rows_before, rows.is_whole = before, False
        waiting |= {(id(self), "reduce"), (id(self), "validate")} if is_real else set()

    def reduce(self, kernel: Callable, *each: Any, merge: Callable = add, **shared: Any) -> tuple:
        self.summary = Summary(self.rows.reduce(kernel, *each, merge=merge, **shared), self.count, self.size, merge)
        self.done("reduce")
        return self.summary.statistics

    def validate(self, *arguments: Any, **options: Any) -> None:
        if self.is_real:
            self.rows.validate(*arguments, **options)
        if options.get("passed", True):  # otherwise a later rule is about to refuse the chunk
            self.done("validate")

    def kept(self, *_: Any) -> Self:
        return self

    def remade(self, function: Callable[[Observations], Observations]) -> Self:
        """The new columns have rules of their own."""
        before, self.rows = self.rows.rows_before, function(self.rows)
        self.rows.rows_before, self.rows.is_whole = before, False
        self.waiting |= {(id(self), "validate")} if self.is_real else set()
        return self

    def done(self, task: str) -> None:
        self.waiting.discard((id(self), task))
        if not self.waiting:
            raise Recorded


class Accumulator:
    """`update` with each chunk, `merge` with other accumulators, and `fit` at any time."""

    def __init__(self, program: Program, data: Any, values: dict[str, Any]) -> None:
        if not program.script.streams:
            why = "it reads the rows more than once"
            if program.script.sums:
                why = "a parameter is bound up with each row of its likelihood, so it has no sufficient statistics"
            raise DeriveError(
                f"this model's estimator cannot take the data in chunks: {why}."
                " Pass them whole to fit, which also takes memory-mapped and Dask arrays"
            )
        self._program, names = program, program.names
        self._inputs = names.gather(data, values, ())
        if early := [name for name in names.columns if name in self._inputs]:
            raise DataError(f"an accumulator starts from the constants; pass {early[0]} to update")
        names.require(self._inputs, names.constants)
        self._constants = program.constants(self._inputs)
        self._summaries: list[Summary | None] = [None] * len(program.layout)
        self._lock = Lock()

    def update(self, data: Any = None, /, **values: Any) -> Self:
        """Take in more rows, of any of the model's samples. A chunk that is refused leaves no trace."""
        program, names = self._program, self._program.names
        inputs = names.gather(data, values, ["weights"])
        if late := [name for name in names.constants if name in values]:
            raise DataError(f"the constant {late[0]} is set when the accumulator is made")
        given = [any(name in inputs for name, _ in sample) for sample in program.layout]
        waiting: set[tuple[int, str]] = set()
        recorders = []
        for sample, is_given, seen in zip(program.layout, given, self._summaries, strict=True):
            if is_given or not any(given):
                names.require(inputs, [name for name, _ in sample])
            is_real = is_given and any(np.shape(inputs[name])[:1] != (0,) for name, _ in sample)
            own = (inputs, inputs.get("*weights")) if is_real else ({name: [np.nan] for name, _ in sample}, None)
            rows = program.rows(sample, *own)
            recorders.append(Recorder(rows, seen.count if seen else 0, waiting, bool(is_real and rows.size)))
        if waiting:
            with suppress(Recorded, NoEstimate):
                program.solve(*recorders, *self._constants)
        return self._absorb([recorder.summary if recorder.is_real else None for recorder in recorders])

    def merge(self, other: "Accumulator") -> Self:
        """Take in all that another accumulator of the same model and constants has seen."""
        is_alike = other._program.model.text == self._program.model.text
        if not is_alike or not all(map(np.array_equal, self._constants, other._constants)):
            raise DataError("accumulators can be merged only if their models and constants are the same")
        return self._absorb(other._summaries)

    @np.errstate(all="ignore")
    def _absorb(self, summaries: list[Summary | None]) -> Self:
        with self._lock:
            pairs = zip(self._summaries, summaries, strict=True)
            self._summaries = [old + new if old and new else old or new for old, new in pairs]
        return self

    def __reduce__(self) -> tuple:
        """Another process derives the model again, so that only text and numbers travel."""
        state = {"_summaries": self._summaries}
        return revived, (self._program.model.text, self._inputs), state

    def fit(self) -> Fit:
        program, summaries = self._program, self._summaries
        for sample, summary in zip(program.layout, summaries, strict=True):
            if summary is None:
                raise DataError(f"{sample[0][0]} is empty: no rows were passed to update")
        return Fit(program, program.solve(*summaries, *self._constants), summaries, self._constants, self._inputs)


def revived(model: str, constants: dict[str, Any]) -> Accumulator:
    return Accumulator(program_of(model), constants, {})


@lru_cache(16)
def program_of(model: str) -> Program:
    return Program(solve_model(read_model(model)))
