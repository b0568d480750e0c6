"""The results of fitting many data sets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from derive.algebra.facts import Facts
from derive.codegen.backends.numpy import compiled
from derive.errors import DataError, DeriveError, ModelError, NoEstimate
from derive.estimator.axes import EntryLabels, entry_labels, first_axes
from derive.estimator.entries import EntryReader, Expression
from derive.estimator.fitted import ByName, loglik_of
from derive.estimator.program import Program
from derive.estimator.report import as_html, as_text, digits, entry_name, label_name, plain, title_of
from derive.estimator.stored import Record, decoded, encoded, opened, program_of, sealed
from derive.estimator.threads import in_threads
from derive.expressions import Statistic, varies
from derive.runtime.data.inputs import Array
from derive.runtime.data.labels import label_keys, places_among, united
from derive.runtime.messages import spell
from derive.runtime.observations import Observations, Summary
from derive.runtime.outcome import Outcome

ROWS_PRINTED = 60
STORED = {  # the attribute that each key of a stored batch holds
    "groups": "groups",
    "ok": "ok",
    "n": "n",
    "estimates": "estimates",
    "standard errors": "_standard_errors",
    "log-likelihood": "loglik",
    "labels": "entry_labels",
    "notes": "notes",
    "known": "_known",
}


@dataclass
class Job:
    """The arguments of `solve` for the data sets at `places`, or for the one at that place."""

    places: Any
    samples: Sequence[Observations | Summary]
    constants: list[Any]


@dataclass
class Piece:
    places: Any
    outcome: Outcome
    known: dict[str, Any]  # constants and sample sizes


class BatchFit(ByName):
    """Each estimate as an array over the data sets, with NaN for those in `errors`.

    With `by`, the data sets are the `groups`, in the labels' order; otherwise `groups` counts them from 0.
    """

    def __init__(
        self, program: Program, jobs: list[Job], count: int, groups: Array | None, named: Mapping[str, Array]
    ) -> None:
        """`named` has the names of the columns of any matrices."""
        self._program, self._named, self._refusals = program, named, dict[int, DeriveError]()
        self.groups = np.arange(count) if groups is None else groups
        self._pieces = [piece for piece in in_threads(self._run, jobs) if piece]
        has_rows = np.zeros(count, dtype=bool)
        for job in jobs:
            has_rows[job.places] = True
        for place in np.flatnonzero(~has_rows).tolist():
            self._refusals[place] = NoEstimate(f"no row has the label {spell(self.groups[place])}")
        self.ok = np.ones(count, dtype=bool)
        self.ok[list(self._refusals)] = False
        self.n = np.zeros(count)
        for job in jobs:
            self.n[job.places] = sum(rows.size for rows in job.samples)
        self.estimates = self._values = self._by_name([piece.outcome.estimates for piece in self._pieces])

    def _run(self, job: Job) -> Piece | None:
        program = self._program
        try:
            outcome = program.solve(*job.samples, *job.constants)
            outcome.estimates = outcome.checked_estimates()
        except (DataError, NoEstimate) as error:
            if np.ndim(job.places):
                raise
            self._refusals[int(job.places)] = error.with_traceback(None)
            return None
        self._refusals.update({int(job.places[index]): error for index, error in outcome.refusals.items()})
        sizes = {sample.size.name: rows.size for sample, rows in zip(program.model.samples, job.samples, strict=True)}
        return Piece(job.places, outcome, sizes | dict(zip(program.names.constants, job.constants, strict=True)))

    def explain(self, places: Array, reason: DeriveError) -> None:
        """Give some data sets that were refused a plainer reason."""
        self._refusals |= dict.fromkeys(places.tolist(), reason)

    @property
    def labels(self) -> dict[str, Array]:
        """What the entries of each vector stand for. A data set that lacks one of these labels has NaN there."""
        return first_axes(self.entry_labels, self._program.names.parameters)

    @cached_property
    def entry_labels(self) -> EntryLabels:
        """Along every axis of each vector and matrix."""
        return entry_labels(self._program.axes, self._labels_of_rows, self._named)

    @cached_property
    def _labels_of_rows(self) -> dict[str, Array]:
        names = self._pieces[0].outcome.labels if self._pieces else ()
        return {
            name: reduce(partial(united, name), (piece.outcome.labels[name] for piece in self._pieces))
            for name in names
        }

    def _by_name(self, parts: list[dict[str, Any]]) -> dict[str, Array]:
        return {name: self._joined([part[name] for part in parts], name) for name in self._program.names.parameters}

    def _joined(self, parts: list[Any], name: str = "") -> Array:
        shape = np.shape(parts[0])[len(self._pieces[0].outcome.batch) :] if parts else ()
        axes, labels = self._program.axes.arrays.get(name, [""] * len(shape)), self._labels_of_rows
        shape = tuple(len(labels[axis]) if axis in labels else size for axis, size in zip(axes, shape, strict=False))
        whole = np.full((len(self.ok), *shape), np.nan)
        for piece, part in zip(self._pieces, parts, strict=True):
            own = piece.outcome.labels
            entries = (
                places_among(labels[axis], own[axis]) if axis in labels else range(size)
                for axis, size in zip(axes, shape, strict=False)
            )
            whole[(piece.places, *np.ix_(*entries))] = part
        whole[~self.ok] = np.nan
        return whole

    @property
    def errors(self) -> dict[Any, DeriveError]:
        """Why each data set without an estimate has none, by its group."""
        return {self._key(place): error for place, error in sorted(self._refusals.items())}

    @cached_property
    def se(self) -> Mapping[str, Array]:
        """NaN where a lone fit has None."""

        def of_entry(name: str) -> Array:
            if (entry := self._expression(name).lone_entry) and entry[0] in self:
                return entry_of(self._standard_errors[entry[0]], entry[1])
            raise ModelError(
                f"a batch has standard errors for its parameters only; fit one data set for that of {name}"
            )

        return ByName(self._standard_errors, of_entry)

    @cached_property
    def _standard_errors(self) -> dict[str, Array]:
        return self._by_name(self._each(lambda piece: piece.outcome.standard_errors()))

    @cached_property
    def loglik(self) -> Array:
        return self._joined(self._each(lambda piece: loglik_of(self._program, piece.outcome, piece.known)))

    @cached_property
    def notes(self) -> dict[Any, list[str]]:
        """What qualifies the estimates, for each group that has any such note."""
        found: dict[Any, list[str]] = {}
        for piece in self._pieces:
            for where, message, values in piece.outcome.notes:
                for place, applies, *own in np.broadcast(piece.places, where, *values):
                    if applies and self.ok[place]:
                        found.setdefault(self._key(place), []).append(message.format(*map(spell, own)))
        return found

    def _key(self, place: int) -> Any:
        return label_keys(self.groups[place : place + 1])[0]

    def _each(self, function: Callable[[Piece], Any]) -> list[Any]:
        return in_threads(function, self._pieces)

    @cached_property
    def _known(self) -> dict[str, Array]:
        """The sample sizes and the scalar constants, for each data set."""
        model = self._program.model
        scalars = [each for each in (*(s.size for s in model.samples), *model.constants) if not each.is_Matrix]
        return {each.name: self._joined([piece.known[each.name] for piece in self._pieces]) for each in scalars}

    def _expression(self, text: str) -> Expression:
        first = {name: values[0] for name, values in self.estimates.items()}
        return EntryReader(self._program.solution.problem, first, self.entry_labels).read(text)

    @np.errstate(all="ignore")
    def _other(self, name: str) -> Array:
        expression = self._expression(name)
        value = expression.value
        if varies(value) or value.has(Statistic) or any(part.is_Matrix for part in value.free_symbols):
            raise ModelError(f"{name!r} must be an expression in scalar parameters, entries and constants")
        arguments = sorted(value.free_symbols, key=str)
        function = compiled(arguments, value, Facts.of(self._program.solution.problem))
        entries = {key: entry_of(self.estimates[array], place) for key, (array, place) in expression.entries.items()}
        known = self._known | self.estimates | entries
        return np.where(self.ok, function(*(known[each.name] for each in arguments)), np.nan)

    def as_dict(self) -> dict[str, Any]:
        """Plain values: under "groups", each group's fit or its "error"."""

        def one(place: int, group: Any) -> dict[str, Any]:
            if not self.ok[place]:
                return {"error": str(self._refusals[place])}
            estimates, se = ({name: values[place] for name, values in each.items()} for each in (self, self.se))
            size = int(self.n[place]) if self.n[place].is_integer() else self.n[place]
            notes = {"notes": self.notes[group]} if group in self.notes else {}
            return {"estimates": estimates, "se": se, "loglik": self.loglik[place], "n": size, **notes}

        groups = {label_name(group): one(place, group) for place, group in enumerate(label_keys(self.groups))}
        return plain({"groups": groups} | ({"labels": self.labels} if self.labels else {}))

    def _table(self, most: int | None = None) -> tuple[str, list[list[str]], list[str]]:
        entries = [(name, at) for name, values in self.items() for at in np.ndindex(values.shape[1:])]
        rows = [
            [
                "group",
                "n",
                *(
                    cell
                    for name, at in entries
                    for cell in (entry_name(name, at, self.entry_labels.get(name, ())), "se")
                ),
            ]
        ]
        groups = label_keys(self.groups[:most])
        for place, group in enumerate(groups):
            pairs = [(self[name][place][at], self.se[name][place][at]) for name, at in entries]
            cells = (cell for value, error in pairs for cell in (digits(value, error), digits(error, least=3)))
            rows.append([label_name(group), f"{self.n[place]:.15g}", *cells])
        remarks = [
            f"{label_name(groups[place])}: {error}"
            for place, error in sorted(self._refusals.items())
            if place < len(groups)
        ]
        by_note: dict[str, list[str]] = {}
        for group in groups:
            for note in self.notes.get(group, ()):
                by_note.setdefault(note, []).append(label_name(group))
        remarks += [
            f"{'Note' if len(own) == self.ok[:most].sum() > 1 else ', '.join(own)}: {note}"
            for note, own in by_note.items()
        ]
        if len(groups) < len(self.ok):
            remarks.append(f"… of {len(self.ok):,} data sets, {len(self._refusals):,} without an estimate")
        return title_of(self._program.model), rows, remarks

    def __str__(self) -> str:
        return as_text(*self._table())

    def __repr__(self) -> str:
        return as_text(*self._table(ROWS_PRINTED))

    def _repr_html_(self) -> str:
        return as_html(*self._table(ROWS_PRINTED))

    def __reduce__(self) -> tuple:
        """The results travel, and the data do not."""
        refusals = {
            place: [isinstance(error, DataError), str(error), getattr(error, "row", None)]
            for place, error in self._refusals.items()
        }
        results = {key: encoded(getattr(self, attribute)) for key, attribute in STORED.items()}
        return restored, (sealed({"model": self._program.model.text, "refusals": encoded(refusals), **results}),)


def entry_of(values: Array, place: tuple[int, ...]) -> Array:
    """In each data set."""
    return np.moveaxis(values, 0, -1)[place]


def restored(record: Record) -> BatchFit:
    """Pickles name this function, so it stays here."""
    with opened(record, "batch") as content:
        batch = BatchFit.__new__(BatchFit)
        for key, attribute in STORED.items():
            setattr(batch, attribute, decoded(content[key]))
        batch._program, batch._values, batch._refusals = program_of(content["model"]), batch.estimates, {}
        for place, (is_of_data, message, row) in decoded(content["refusals"]).items():
            batch._refusals[place] = error = (DataError if is_of_data else NoEstimate)(message)
            if isinstance(error, DataError):
                error.row = row
        return batch
