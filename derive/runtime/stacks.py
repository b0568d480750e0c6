"""Labels that each have their own vectors or matrices: one array estimator, run on each label's rows."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.runtime.grouping import grouped
from derive.runtime.inputs import Array
from derive.runtime.labels import each_entry
from derive.runtime.observations import Observations, Summary
from derive.runtime.outcome import Outcome, spell
from derive.runtime.simplex import WideOutcome, simplex_outcome
from derive.runtime.tally import by_label


@dataclass
class StackSolver:
    """`own(rows, place, *shared)` solves one label, and `shared(rows)` the deviations from the labels' means.

    Both take a `Summary`, whose statistics are those of `first_pass(rows)`.

    The own estimates are the same for all shared values, so `any_shared` will do to find them. `weights` names the
    labels' probabilities, if they are unknown, and `added` is their prior's power of each.
    """

    names: Sequence[str]
    stacked: Sequence[str]  # those with an axis over the labels
    first_pass: Callable[[Observations], tuple]
    own: Callable[..., Outcome]
    shared: Callable[[Summary], Outcome] | None = None
    any_shared: Callable[[int], Sequence[Any]] = lambda _: ()
    weights: str | None = None
    added: Any = 0

    def summary(self, rows: Observations) -> Summary:
        return Summary(self.first_pass(rows), rows.count, rows.size)

    def solve(self, parts: Sequence[Summary], titles: Sequence[str] = ()) -> WideOutcome:
        """The estimates, each with a leading axis over the labels unless it is shared."""
        own = self._each(parts, titles, self.any_shared(len(parts[0].statistics[0].high) - 1) if self.shared else ())
        means = (mean for each in own for mean in each.estimates.values())
        others = [self.shared(reduce(operator.add, map(_deviations, parts, means)))] if self.shared else []
        common = [value for each in others for value in each.estimates.values()]
        if self.weights:
            others.append(
                simplex_outcome(
                    self.weights,
                    np.array([rows.size for rows in parts])
                    + each_entry(f"the prior on {self.weights}", self.added, len(parts), "labels"),
                )
            )
        outcome = WideOutcome()
        outcome.estimates = self._joined([each.estimates for each in (*own, *others)], len(own))
        outcome.free_parameters = sum(map(_freedom, (*own, *others)))

        def found() -> list[Outcome]:
            return [*(self._each(parts, titles, common) if common else own), *others]

        def variances() -> dict[str, Any]:
            return {k: v**2 for k, v in self._joined([each.standard_errors() for each in found()], len(own)).items()}

        outcome.variances, outcome.covariance = variances, lambda: self._covariance(found(), len(own))
        return outcome

    def _each(self, parts: Sequence[Summary], titles: Sequence[str], shared: Sequence[Any]) -> list[Outcome]:
        found = []
        for place, rows in enumerate(parts):
            try:
                found.append(self.own(rows, place, *shared))
            except DeriveError as error:
                raise type(error)(f"{titles[place]}: {error}" if titles else str(error)) from None
        return found

    def _joined(self, values: list[dict[str, Any]], count: int) -> dict[str, Any]:
        joined = {name: np.array([each[name] for each in values[:count]]) for name in values[0]}
        joined |= {name: value for each in values[count:] for name, value in each.items()}
        return {name: joined[name] for name in self.names}

    def _covariance(self, found: list[Outcome], count: int) -> Array:
        places, start = [], 0
        for each in found:
            sizes = np.cumsum([start, *map(np.size, each.estimates.values())])
            places.append(dict(zip(each.estimates, map(np.arange, sizes[:-1], sizes[1:]), strict=True)))
            start = sizes[-1]
        order = flattened(self._joined(places, count)).astype(int)
        whole = np.zeros((start, start))
        for own, each in zip(map(flattened, places), found, strict=True):
            whole[np.ix_(own, own)] = each.covariance()
        return whole[np.ix_(order, order)]

    def by_label(self, rows: Observations, label: str, place: int, read: list[int]) -> WideOutcome:
        """Rows whose labels are seen, in the column at `place`. The outcome keeps each label's summary."""

        def summarise(codes: Array, columns: dict[str, Array], weights: Array | None) -> list[tuple]:
            parts = [self.summary(part) for _, part in grouped(codes, columns, weights, batched=False)]
            return [(slice(None), (np.array(parts),))]

        labels, (parts,) = by_label(rows, label, place, read, summarise)
        outcome = self.solve(parts, [f"where {label} is {spell(each)}" for each in labels])
        outcome.groups, outcome.labels = parts, dict.fromkeys(self.stacked, labels)
        return outcome

    def loglik(self, parts: Sequence[Summary], shares: Any, own: Sequence[Array], shared: Sequence[Any]) -> Any:
        """With the labels drawn by the probabilities `shares`."""
        try:
            found = self._each(parts, (), shared)
        except DataError:  # the shared values are out of range
            return -np.inf
        drawn = np.sum(np.log(shares) * np.array([part.size for part in parts]))
        return drawn + sum(each.loglik(*values) for each, *values in zip(found, *own, strict=True))


def _deviations(part: Summary, mean: Array) -> Summary:
    """From the Gram matrix of [1 x] to that of [1 x − mean]."""
    shift = np.eye(len(mean) + 1)
    shift[0, 1:] = -mean
    return replace(part, statistics=(part.statistics[0].mapped(shift),))


def _freedom(outcome: Outcome) -> int:
    """A symmetric matrix counts each pair of entries once."""
    sizes = (len(v) * (len(v) + 1) // 2 if np.ndim(v) == 2 else np.size(v) for v in outcome.estimates.values())
    return outcome.free_parameters or sum(sizes)


def flattened(values: dict[str, Any]) -> Array:
    return np.concatenate([np.ravel(value) for value in values.values()])


def member(name: str, stack: Array, place: int, rank: int) -> Any:
    """One label's known number, vector or matrix."""
    if np.ndim(stack) != rank + 1 or len(stack) <= place:
        raise DataError(f"{name} must hold one {('number', 'vector', 'matrix')[rank]} for each label")
    return stack[place]
