"""A fit that takes its data in chunks and keeps only their statistics."""

from threading import Lock
from typing import Any, Self

import numpy as np

from derive.errors import DataError, DeriveError
from derive.estimator.fit import Fit
from derive.estimator.format_1 import migrated
from derive.estimator.program import Program
from derive.estimator.series import continued
from derive.estimator.stored import Record, decoded, encoded, opened, program_of, sample_records, samples_from, sealed
from derive.runtime.data.axes import plain_constant
from derive.runtime.data.inputs import Array
from derive.runtime.observations import Summary


class Accumulator:
    """`update` with each chunk, `merge` with other accumulators, and `fit` at any time."""

    def __init__(self, program: Program, data: Any, values: dict[str, Any]) -> None:
        if not program.code.streams:
            why = "it reads the rows more than once"
            if program.code.batched:
                why = "a parameter is bound up with each row of its likelihood, so it has no sufficient statistics"
            raise DeriveError(
                f"this model's estimator cannot take the data in chunks: {why}."
                " Pass them whole to fit, which also takes memory-mapped and Dask arrays"
            )
        self._program, names = program, program.names
        inputs = names.gather(data, values, ())
        if early := [name for name in names.columns if name in inputs]:
            raise DataError(f"an accumulator starts from the constants; pass {early[0]} to update")
        names.require(inputs, names.constants)
        self._constants = {name: plain_constant(name, inputs[name]) for name in names.constants}
        program.conform([], self._constants, {})  # so that a malformed constant is refused at once
        self._named: dict[str, Array] = {}  # the names of the columns of matrices
        self._summaries: list[Summary | None] = [None] * len(program.layout)
        self._last_rows: dict[str, Any] = {}  # of a series, as the past of its next chunk
        self._lock = Lock()

    def update(self, data: Any = None, /, **values: Any) -> Self:
        """Take in more rows, of any of the model's samples. A chunk that is refused leaves no trace."""
        program, names = self._program, self._program.names
        inputs = names.gather(data, values, ["weights"])
        if late := [name for name in names.constants if name in values]:
            raise DataError(f"the constant {late[0]} is set when the accumulator is made")
        inputs, last_rows = continued(program, inputs, self._last_rows) if program.model.has_lags else (inputs, {})
        given = [any(name in inputs for name, _ in sample) for sample in program.layout]
        named = self._with_names(program.axes.of_matrices(inputs))
        constants, summaries = program.conform([], self._constants, named)[1], list[Summary | None]()
        for sample, is_given, seen, summarise in zip(
            program.layout, given, self._summaries, program.summarisers, strict=True
        ):
            if is_given or not any(given):
                names.require(inputs, [name for name, _ in sample])
            is_real = is_given and not all(is_empty(inputs[name]) for name, _ in sample)
            if is_real and (rows := program.rows(sample, inputs, inputs.get("*weights"))).size:
                rows.rows_before, rows.is_whole = rows.rows_before + (seen.count if seen else 0), False
                summarise(rows, *constants)
                summaries.append(rows.summary())
            else:
                summaries.append(None)
        self._absorb(summaries, named)._last_rows = last_rows
        return self

    def merge(self, other: "Accumulator") -> Self:
        """Take in all that another accumulator of the same model and constants has seen."""
        is_alike = other._program.model.text == self._program.model.text
        if not is_alike or self._constants != other._constants:
            raise DataError("accumulators can be merged only if their models and constants are the same")
        if self._program.model.has_lags:
            raise DataError("parts of a series cannot be merged, since they have an order: pass them to update in turn")
        return self._absorb(other._summaries, self._with_names(other._named))

    def _with_names(self, named: dict[str, Array]) -> dict[str, Array]:
        """Statistics are added column by column, so each chunk must have its columns in one order."""
        for matrix, names in self._named.items():
            if list(named.get(matrix, names)) != list(names):
                before, now = (", ".join(map(str, each)) for each in (names, named[matrix]))
                raise DataError(f"the columns of {matrix} were {before}, but are {now}")
        return self._named | named

    @np.errstate(all="ignore")
    def _absorb(self, summaries: list[Summary | None], named: dict[str, Array]) -> Self:
        with self._lock:
            pairs = zip(self._summaries, summaries, strict=True)
            self._summaries = [old + new if old and new else old or new for old, new in pairs]
            self._named = self._named | named
        return self

    def fit(self) -> Fit:
        program = self._program
        for sample, summary in zip(program.layout, self._summaries, strict=True):
            if summary is None:
                raise DataError(f"{sample[0][0]} is empty: no rows were passed to update")
        samples, constants = program.conform(self._summaries, self._constants, self._named)
        return Fit(program, program.solve(*samples, *constants), samples, constants, self._constants, self._named)

    @np.errstate(all="ignore")
    def __reduce__(self) -> tuple:
        content = {
            "model": self._program.model.text,
            "constants": encoded(self._constants),
            "column names": encoded(self._named),
            "samples": sample_records(self._program, self._summaries),
        }
        content |= {"last rows": encoded(self._last_rows)} if self._last_rows else {}
        return restored, (sealed(content),)

    @np.errstate(all="ignore")
    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only a pickle of format 1 has a state."""
        self._summaries = samples_from(self._program, migrated(self._program, state))


def is_empty(values: Any) -> bool:
    if isinstance(values, list | tuple):  # whose shape NumPy would find by making an array of it
        return not values
    return not hasattr(values, "divisions") and np.shape(values)[:1] == (0,)


def restored(record: Record) -> Accumulator:
    """Pickles name this function, so it stays here."""
    with opened(record, "accumulator") as content:
        program = program_of(content["model"])
        accumulator = Accumulator(program, decoded(content["constants"]), {})
        accumulator._last_rows = decoded(content["last rows"]) if "last rows" in content else {}
        return accumulator._absorb(samples_from(program, content["samples"]), decoded(content["column names"]))


def revived(model: str, constants: dict[str, Any]) -> Accumulator:
    """Pickles of format 1 name this function, so it stays here."""
    return Accumulator(program_of(model), constants, {})
