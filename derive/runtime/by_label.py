"""One estimator for every label: on their rows in batches of like size, or on their statistics alone."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from derive.errors import DeriveError, NoEstimate
from derive.runtime.covariance import Covariance, LabelCovariance, arrow, label_covariance, shapes_of
from derive.runtime.data.coding import label_totals
from derive.runtime.data.complete import CompleteRows
from derive.runtime.data.grouping import GroupRows, grouped
from derive.runtime.data.inputs import Array
from derive.runtime.data.labels import including, places_among
from derive.runtime.data.scattered import ScatteredRows
from derive.runtime.messages import spell
from derive.runtime.observations import Observations, Summary
from derive.runtime.outcome import Outcome
from derive.runtime.tally import tally_labels

NO_VARIANCE = 1e-14  # along an axis of a correlation matrix: less is rounding
NUDGE = 1e-3  # standard errors of a shared parameter, over which the labels' estimates are differenced
NEGLIGIBLE = 1e-300  # the weight of the row that stands in for a label that has none


class PerLabel(NamedTuple):
    """Marks an argument that has a first axis over the labels."""

    values: Any


class Groups:
    """The rows of each label, in `pieces` that each have some labels' places and their rows.

    `rows` are all of them, with their codes in the column at `place`. `own` names the arrays that the labels estimate.
    If the rows are a batch, so is every result, with the labels last.
    """

    def __init__(self, label: str, labels: Array, own: Sequence[str], rows: Observations, place: int) -> None:
        self.label, self.labels, self.own, self.rows, self.place = label, labels, own, rows, place
        self.shape = (*rows.batch, len(labels))
        self.pieces: list[tuple[Any, Any]] = []
        self.sizes: Array

    def add_empty(self, places: Array, rows: Observations | None) -> None:
        """Labels with no rows have only their prior, for which one row of no weight stands in."""
        if len(places) and rows is None:
            unseen = spell(self.labels[places[0]])
            is_lagged = not self.label.isidentifier()
            advice = (
                "leave out the last row, or add a prior"
                if is_lagged
                else f"remove it from the categories of {self.label}"
            )
            raise NoEstimate(
                f"no row has {self.label} = {unseen}, so the data say nothing of that label's parameters; {advice}"
            )
        self.pieces += [(place, rows) for place in places.tolist()]

    def _results(self, function: Callable[..., Any], values: Sequence[Any], offsets: Sequence[Array] = ()) -> list[Any]:
        found = []
        for places, rows in self.pieces:
            arguments = [self.argument(value, places) for value in values]
            try:
                found.append(function(_with_offsets(rows, offsets) if offsets else rows, *arguments))
            except DeriveError as error:
                raise self._refusal(int(np.min(places)), error) if np.ndim(places) == 0 else error from None
        return found

    def argument(self, value: Any, places: Any) -> Any:
        if len(self.shape) == 1:
            return value.values[places] if isinstance(value, PerLabel) else value
        if not isinstance(value, PerLabel) and not np.ndim(value):
            return value
        return np.broadcast_to(value.values if isinstance(value, PerLabel) else value[:, None], self.shape).ravel()

    def _refusal(self, place: int, error: DeriveError) -> DeriveError:
        return type(error)(f"where {self.label} is {spell(self.labels[place])}: {error}")

    def joined(self, parts: Sequence[Any], axes: int | None = None) -> Array:
        """One array over the labels, from one for each piece. A label's own value has so many `axes`."""
        if axes is None:
            axes = 0 if np.ndim(self.pieces[0][0]) else np.ndim(parts[0])
        own = np.shape(parts[0])[np.ndim(parts[0]) - axes :]
        whole = np.empty((np.prod(self.shape), *own))
        for (places, _), part in zip(self.pieces, parts, strict=True):
            whole[places] = part
        return whole.reshape(*self.shape, *own)

    def filled(self, value: Any) -> Array:
        """The same number or array for every label."""
        return np.broadcast_to(value, self.shape + np.shape(value))

    def each(self, function: Callable[..., tuple], *values: Any) -> list[Array]:
        """The results of `function(rows, *values)` for every label."""
        return [self.joined(parts) for parts in zip(*self._results(function, values), strict=True)]

    def solve(
        self, outcome: Outcome | None, function: Callable[..., Outcome], *values: Any, offsets: Callable | None = None
    ) -> "ByLabel":
        """If any label is refused, so is the whole. `offsets` makes further columns from those of all the rows."""
        found = self._results(function, values, offsets(*self.rows.block()[:-1]) if offsets else ())
        pairs = zip(self.pieces, found, strict=True)
        refusals = {places[place]: error for (places, _), each in pairs for place, error in each.refusals.items()}
        if refusals and len(self.shape) == 1:
            raise self._refusal(min(refusals), refusals[min(refusals)])
        result = ByLabel(self, found)
        if outcome is not None and len(self.shape) == 1:
            outcome.notes += result.notes
        elif outcome is not None:
            outcome.refusals |= {place // self.shape[-1]: error for place, error in refusals.items()}
        return result

    def pooled(self, label: int | None) -> Observations:
        """All the rows, or those of one label, as if they had one label."""
        rows = self.rows if label is None else self.rows.at(np.flatnonzero(self.rows.columns[self.place] == label))
        columns = dict(zip(rows.names, rows.columns, strict=True))
        return Observations(columns | {rows.names[self.place]: np.zeros(rows.count, np.intp)}, rows.weights)


def _with_offsets(rows: GroupRows, offsets: Sequence[Array]) -> GroupRows:
    found = copy(rows)
    found.names = [*rows.names, *(f"offset {place}" for place in range(len(offsets)))]
    found.columns = [*rows.columns, *(offset[getattr(rows, "places", [0])] for offset in offsets)]
    return found


def stand_in(values: Sequence[Any] | None) -> Observations | None:
    if values is None:
        return None
    return Observations({str(k): np.array([value], float) for k, value in enumerate(values)}, np.array([NEGLIGIBLE]))


def label_sizes(rows: Observations, place: int, count: int) -> Array:
    """The total weight of each label, whose codes are the column at `place`."""
    if isinstance(rows, CompleteRows) and place == len(rows.names) - 1:
        return rows.component_weights.sum(-1)
    return copy(rows).reduce(lambda *block: (label_totals(block[place], block[-1], count),))[0]


def groups_of_rows(
    groups: Groups, read: Sequence[int], is_batched: bool, empty_row: Sequence[Any] | None = None
) -> Groups:
    """With the columns at the places `read`."""
    rows = groups.rows
    groups.sizes = label_sizes(rows, groups.place, len(groups.labels))
    if isinstance(rows, CompleteRows) and groups.place == len(rows.names) - 1:
        groups.pieces = rows.by_component(read, is_batched)
        return groups
    codes = rows.columns[groups.place].astype(np.intp)
    seen, counted = np.flatnonzero(groups.sizes), slice(None) if rows.weights is None else np.flatnonzero(rows.weights)
    columns = {rows.names[place]: rows.columns[place][counted] for place in read}
    weights = None if rows.weights is None else rows.weights[counted]
    for places, part in grouped(np.searchsorted(seen, codes[counted]), columns, weights, is_batched):
        part.places = np.arange(rows.count)[counted][part.places] if weights is not None else part.places
        groups.pieces.append((seen[places], part))
    groups.add_empty(np.flatnonzero(groups.sizes == 0), stand_in(empty_row))
    return groups


class Table(NamedTuple):
    """The labels of a column in order, their total weights, and the `pieces` of their statistics."""

    labels: Array
    sizes: Array
    pieces: list[tuple[Any, Summary]]


def tabulate(
    rows: Observations,
    label: str,
    place: int,
    read: Sequence[int] = (),
    summarise: Callable[[Observations], Any] | None = None,
    is_batched: bool = True,
    scatters: bool = False,
) -> Table:
    """In one pass. `summarise` takes one label's rows, or a batch of them, and reduces them once.

    It `scatters` if it takes only totals and moments.
    """
    each = summarise and (
        partial(scattered_summaries, summarise) if scatters else partial(summaries, summarise, is_batched)
    )
    tally = rows.tally(label, partial(tally_labels, label, place, read, each))
    labels, (first, *statistics) = tally.joined()
    categories = rows.categories.get(label, tally.categories)
    order = labels if categories is None else including(label, categories, labels)
    places = np.arange(len(labels)) if categories is None else places_among(order, labels)
    if first.dtype == object:
        pieces, first = [*zip(places.tolist(), first, strict=True)], np.array([part.size for part in first])
    else:
        pieces = [(places, Summary(tuple(statistics), rows.count, first, batch=first.shape))]
    return Table(order, np.bincount(places, first, len(order)), pieces)


def frequency_table(table: Table) -> Observations:
    """Each label's code as one row, with its weight."""
    return Observations({"label": np.arange(len(table.labels))}, table.sizes)


def summaries(
    summarise: Callable[[Observations], Any],
    is_batched: bool,
    codes: Array,
    columns: dict[str, Array],
    weights: Array | None,
) -> list[tuple]:
    """Runs of labels with their statistics. Those that cannot be batched are kept as one `Summary` each."""
    parts = [*grouped(codes, columns, weights, is_batched)]
    for _, part in parts:
        summarise(part)
    if is_batched:
        return [(places, (part.size, *(part.statistics or ()))) for places, part in parts]
    return [(slice(None), (np.array([part.summary() for _, part in parts]),))]


def scattered_summaries(
    summarise: Callable[[Any], Any], codes: Array, columns: dict[str, Array], weights: Array | None
) -> list[tuple]:
    summarise(rows := ScatteredRows(codes, columns, weights))
    return [(slice(None), (rows.size, *(rows.statistics or ())))]


def groups_of_table(
    label: str,
    table: Table,
    own: Sequence[str],
    summarise: Callable[[Observations], Any],
    empty_row: Sequence[Any] | None = None,
) -> Groups:
    codes = np.arange(len(table.labels))
    groups = Groups(label, table.labels, own, Observations({label: codes}), 0)
    groups.pieces, groups.sizes = [*table.pieces], table.sizes
    if (empty := stand_in(empty_row)) is not None and not table.sizes.all():
        summarise(empty)
    groups.add_empty(np.flatnonzero(table.sizes == 0), empty and empty.summary())  # type: ignore[arg-type]
    return groups


def label_rows(groups: Groups, *columns: Array) -> Observations:
    """The labels as rows that are weighted by their sizes: their codes, and then these columns."""
    named = {str(place): column for place, column in enumerate((np.arange(len(groups.labels)), *columns))}
    return Observations(named, groups.sizes)


def equivalent_rows(groups: Groups, moments: Callable[[Any], tuple]) -> Observations:
    """Vectors and their labels' codes: 2d rows for each label, with the mean and scatter of its own."""
    means, scatters = groups.each(moments)
    roots = np.sqrt(np.diagonal(scatters, 0, -2, -1))
    units = np.where(roots > 0, roots, 1)[..., None]
    variances, axes = np.linalg.eigh(scatters / units / units.mT)
    variances = np.where(variances > NO_VARIANCE, variances, 0)
    count = 2 * means.shape[-1]
    steps = (roots[..., None] * axes * np.sqrt(variances * count / 2 / groups.sizes[:, None])[:, None]).mT
    vectors = (means[:, None] + np.concatenate([steps, -steps], 1)).reshape(-1, means.shape[-1])
    codes = np.repeat(np.arange(len(means)), count)
    return Observations({"vector": vectors, groups.label: codes}, groups.sizes[codes] / count)


class ByLabel:
    """The outcomes of all the labels, with each estimate as one array over them."""

    def __init__(self, groups: Groups, outcomes: Sequence[Outcome]) -> None:
        self.groups, self.outcomes = groups, outcomes
        self.names = dict(zip(groups.own, outcomes[0].estimates, strict=True))
        self.estimates = self._by_name([each.estimates for each in outcomes])

    def _by_name(self, parts: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
        return {array: self.groups.joined([part[name] for part in parts]) for array, name in self.names.items()}

    def covariance(self) -> LabelCovariance:
        return label_covariance(
            shapes_of(self.estimates),
            lambda: self._by_name([each.standard_errors() for each in self.outcomes]),
            lambda: self.groups.joined([each.covariance_matrix() for each in self.outcomes], axes=2),
        )

    def statistics(self) -> dict[str, Array]:
        found = [each.statistics() for each in self.outcomes]
        return {name: self.groups.joined([part[name] for part in found]) for name in found[0]}

    def loglik(self, *values: Any) -> Any:
        pieces = zip(self.groups.pieces, self.outcomes, strict=True)
        return sum(
            np.sum(each.loglik(*(self.groups.argument(v, places) for v in values))) for (places, _), each in pieces
        )

    @cached_property
    def notes(self) -> list[tuple[Any, str, tuple]]:
        """Each kind once, for the first label that has it."""
        found: dict[str, list[tuple[int, list[Any]]]] = {}
        for (places, _), each in zip(self.groups.pieces, self.outcomes, strict=True):
            for where, message, values in each.notes:
                at, applies, *shown = map(np.atleast_1d, np.broadcast_arrays(places, where, *values))
                found.setdefault(message, []).extend((at[k], [v[k] for v in shown]) for k in np.flatnonzero(applies))
        notes = []
        for message, places in (pair for pair in found.items() if pair[1]):
            place, shown = min(places, key=lambda pair: pair[0])
            others = f" (and likewise for {len(places) - 1} more)" if places[1:] else ""
            notes.append(
                (
                    True,
                    f"where {{}} is {{}}{others}: {message}",
                    (self.groups.label, self.groups.labels[place], *shown),
                )
            )
        return notes


def coupled_covariance(solve: Callable[..., ByLabel], shared: Outcome) -> Covariance:
    """Where `solve` gives each label's estimates from the shared ones, which are numbers, they move with those."""
    point, between = np.array([*shared.estimates.values()], float), shared.uncertainty()
    own = solve(*point)
    if not own.estimates:
        return between

    def entries(at: Array) -> Array:
        return np.hstack([each.reshape(len(each), -1) for each in solve(*at).estimates.values()])

    rates = np.zeros((*entries(point).shape, len(point)))
    for place, step in enumerate(NUDGE * np.diag(np.nan_to_num([*between.errors().values()]))):
        if step[place] > 0:
            rates[..., place] = (entries(point + step) - entries(point - step)) / (2 * step[place])
    return arrow(own.covariance(), between, rates)
