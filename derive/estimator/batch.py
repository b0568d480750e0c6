"""The results of fitting many data sets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError, ModelError, NoEstimate
from derive.estimator.fit import ByName, expression_of, loglik_of
from derive.estimator.program import Program, executed
from derive.estimator.report import as_html, as_text, digits, entry_name, label_name, plain, title_of
from derive.estimator.script import Script
from derive.estimator.threads import in_threads
from derive.expressions import Statistic, varies
from derive.runtime.inputs import Array
from derive.runtime.observations import Observations, Summary
from derive.runtime.outcome import Outcome, spell

ROWS_PRINTED = 60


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

    With `by`, the data sets are the `groups`, in sorted order; otherwise `groups` counts them from 0.
    """

    def __init__(self, program: Program, jobs: list[Job], count: int, groups: Array | None = None) -> None:
        self._program, self._refusals = program, dict[int, DeriveError]()
        self.groups = np.arange(count) if groups is None else groups
        self._pieces = [piece for piece in in_threads(self._run, jobs) if piece]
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

    @cached_property
    def labels(self) -> dict[str, Array]:
        """What the entries of each vector stand for. A data set that lacks one of these labels has NaN there."""
        names = self._pieces[0].outcome.labels if self._pieces else ()
        return {name: reduce(np.union1d, (piece.outcome.labels[name] for piece in self._pieces)) for name in names}

    def _by_name(self, parts: list[dict[str, Any]]) -> dict[str, Array]:
        return {name: self._joined([part[name] for part in parts], name) for name in self._program.names.parameters}

    def _joined(self, parts: list[Any], name: str = "") -> Array:
        shape = np.shape(parts[0])[len(self._pieces[0].outcome.batch) :] if parts else ()
        labels = self.labels.get(name)
        whole = np.full((len(self.ok), *(shape if labels is None else (len(labels), *shape[1:]))), np.nan)
        for piece, part in zip(self._pieces, parts, strict=True):
            entries = ... if labels is None else np.searchsorted(labels, piece.outcome.labels[name])
            whole[piece.places, entries] = part
        whole[~self.ok] = np.nan
        return whole

    @property
    def errors(self) -> dict[Any, DeriveError]:
        """Why each data set without an estimate has none, by its group."""
        return {self.groups[place].item(): error for place, error in sorted(self._refusals.items())}

    @cached_property
    def se(self) -> Mapping[str, Array]:
        """NaN where a lone fit has None."""

        def of_function(name: str) -> Array:
            raise ModelError(
                f"a batch has standard errors for its parameters only; fit one data set for that of {name}"
            )

        return ByName(self._by_name(self._each(lambda piece: piece.outcome.standard_errors())), of_function)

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
                        found.setdefault(self.groups[place].item(), []).append(message.format(*map(spell, own)))
        return found

    def _each(self, function: Callable[[Piece], Any]) -> list[Any]:
        return in_threads(function, self._pieces)

    def _other(self, name: str) -> Array:
        model = self._program.model
        expression, script = expression_of(name, model), Script(self._program.solution.problem)
        if varies(expression) or expression.has(Statistic) or any(part.is_Matrix for part in expression.free_symbols):
            raise ModelError(f"{name!r} must be an expression in scalar parameters and constants")
        arguments = script.arguments([expression])
        kernel = script.kernel("value_of", arguments, [expression])
        function = executed(script)[kernel]

        def value(piece: Piece) -> Array:
            known = piece.known | piece.outcome.estimates
            return np.broadcast_to(function(*(known[each.name] for each in arguments))[0], piece.outcome.batch)

        return self._joined(self._each(value))

    def as_dict(self) -> dict[str, Any]:
        """Plain values: under "groups", each group's fit or its "error"."""

        def one(place: int, group: Any) -> dict[str, Any]:
            if not self.ok[place]:
                return {"error": str(self._refusals[place])}
            estimates, se = ({name: values[place] for name, values in each.items()} for each in (self, self.se))
            size = int(self.n[place]) if self.n[place].is_integer() else self.n[place]
            notes = {"notes": self.notes[group]} if group in self.notes else {}
            return {"estimates": estimates, "se": se, "loglik": self.loglik[place], "n": size, **notes}

        groups = {label_name(group): one(place, group) for place, group in enumerate(self.groups.tolist())}
        return plain({"groups": groups} | ({"labels": self.labels} if self.labels else {}))

    def _table(self, most: int | None = None) -> tuple[str, list[list[str]], list[str]]:
        entries = [(name, at) for name, values in self.items() for at in np.ndindex(values.shape[1:])]
        rows = [
            [
                "group",
                "n",
                *(cell for name, at in entries for cell in (entry_name(name, at, self.labels.get(name)), "se")),
            ]
        ]
        groups = self.groups[:most].tolist()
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
