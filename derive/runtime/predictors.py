"""An objective that sees its coefficients only through linear predictors, with gradient Xᵀg and Hessian Xᵀdiag(h)X."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.gram import Gram, gram, side_by_side
from derive.runtime.inputs import Array
from derive.runtime.layout import Layout
from derive.runtime.newton import Slopes
from derive.runtime.observations import Observations, total
from derive.runtime.outcome import Outcome

CACHED_ROWS = 2048  # of a scaled copy
MOST_COPIED = 1 << 20  # values


@dataclass(frozen=True)
class Summand:
    """One sum in the objective: over the rows of a sample, or over the entries of a vector for its prior.

    Each row's term depends on a few variables. `designs(*columns)` gives, for each, the column that each parameter
    in it multiplies: {"w": X, "b": 1} for b + Xw, and {"sigma": 1} for σ. `value(*columns, *variables)` gives the
    term, and `scores` its first derivatives. `slopes`, which also takes the blur, gives the term less its constant,
    the first derivatives, and the upper triangle of the second.
    """

    rows: Observations
    designs: Callable[..., Sequence[Mapping[str, Any]]]
    value: Callable[..., Any]
    scores: Callable[..., tuple]
    slopes: Callable[..., tuple]
    constant: Callable[..., Any] | None = None  # of the columns: what `slopes` leaves out, where that is known
    factor: float = 1.0  # by which a subsample stands for the whole

    def thinned(self, count: int) -> "Summand":
        rows = self.rows.subsample(count)
        return replace(self, rows=rows, factor=self.factor * self.rows.size / rows.size)

    def head(self) -> Sequence[Mapping[str, Any]]:
        *columns, _ = self.rows.subsample(1).block()
        return self.designs(*columns)


def width_of(name: str, samples: Sequence[Summand]) -> int:
    """A vector is as long as the matrices that it multiplies are wide."""
    widths = sorted({design[name].shape[1] for sample in samples for design in sample.head() if name in design})
    if len(widths) > 1:
        raise DataError(f"{name} multiplies matrices of {widths[0]} and of {widths[1]} columns")
    return widths[0]


@dataclass(frozen=True)
class Frame:
    """The coordinates of a search. With a `basis`, the coefficients are basis @ those coordinates."""

    layout: Layout
    basis: Array | None = None

    def parameters(self, point: Array) -> Array:
        """Of a point, or of each column of a matrix."""
        flat = point.copy()
        if self.basis is not None:
            flat[self.layout.mixed] = self.basis @ point[self.layout.mixed]
        return flat

    def matrix(self, design: Mapping[str, Any]) -> tuple[Array, Array]:
        """A variable's design matrix and the coordinates that it multiplies. One row stands for rows that are alike."""
        (name, matrix), *more = design.items()
        places = self.layout.places[name]
        if more or getattr(matrix, "ndim", 0) < 2:
            parts = side_by_side(
                list(design.values()), max(len(part) if np.ndim(part) else 1 for part in design.values())
            )
            matrix = np.hstack(parts)
            places = np.concatenate([self.layout.places[name] for name in design])
        if self.basis is None or places[0] not in self.layout.mixed:
            return matrix, places
        return matrix @ self.basis[np.searchsorted(self.layout.mixed, places)], self.layout.mixed


def block_value(*block: Any, designs: Callable, terms: Callable, frame: Frame, points: Array) -> tuple:
    *columns, weights = block
    matrices = map(frame.matrix, designs(*columns))
    values = terms(*columns, *(points[..., places] @ matrix.T for matrix, places in matrices))
    return (total(values + np.zeros((*points.shape[:-1], len(columns[0]))), weights),)


def block_scores(*block: Any, designs: Callable, terms: Callable, frame: Frame, point: Array) -> tuple:
    matrices, scores = row_terms(block, designs, terms, frame, point)
    return (gradient_of(matrices, scores, len(point)),)


def block_slopes(*block: Any, designs: Callable, terms: Callable, frame: Frame, point: Array, blur: float) -> tuple:
    matrices, (value, *derivatives) = row_terms(block, designs, terms, frame, point, blur)
    hessian, pairs = np.zeros((len(point), len(point))), combinations_with_replacement(matrices, 2)
    for (left, right), second in zip(pairs, derivatives[len(matrices) :], strict=True):
        hessian[left[1][:, None], right[1]] += (part := cross_sums(left[0], second, right[0]))
        if left is not right:
            hessian[right[1][:, None], left[1]] += part.T
    return value.sum(), gradient_of(matrices, derivatives, len(point)), hessian


def row_terms(block: tuple, designs: Callable, terms: Callable, frame: Frame, point: Array, *more: Any) -> tuple:
    """The variables' design matrices, and each of the `terms` for every row, times its weight."""
    *columns, weights = block
    matrices, count = [frame.matrix(design) for design in designs(*columns)], len(columns[0])
    found = terms(*columns, *(matrix @ point[places] for matrix, places in matrices), *more)
    found = found if weights is None else [term * weights for term in found]
    return matrices, [term if getattr(term, "size", 1) == count > 1 else np.full(count, term) for term in found]


def gradient_of(matrices: Sequence[tuple[Array, Array]], scores: Sequence[Array], size: int) -> Array:
    gradient = np.zeros(size)
    for (matrix, places), score in zip(matrices, scores, strict=False):
        gradient[places] += column_sums(matrix, score)
    return gradient


def column_sums(matrix: Array, values: Array) -> Array:
    return values @ matrix if len(matrix) > 1 else values.sum() * matrix[0]


def cross_sums(left: Array, values: Array, right: Array) -> Any:
    """leftᵀ diag(values) right."""
    if len(left) == 1:
        return np.outer(left, column_sums(right, values))
    if len(right) == 1:
        return np.outer(values @ left, right)
    runs = [slice(start, start + CACHED_ROWS) for start in range(0, len(left), CACHED_ROWS)]
    if left is right and values.max() <= 0:  # a matrix times its own transpose takes half the work
        roots = np.sqrt(-values)[:, None]
        return -sum(scaled.T @ scaled for scaled in (left[run] * roots[run] for run in runs))
    return sum((left[run] * values[run, None]).T @ right[run] for run in runs)


def block_gram(*block: Any, designs: Callable, layout: Layout, names: Sequence[str]) -> tuple:
    *columns, weights = block
    count = len(columns[0])
    predictors = [design for design in designs(*columns) if next(iter(design)) in names]
    return tuple(
        gram(
            [design[name] if name in design else np.zeros((count, len(layout.places[name]))) for name in names], weights
        )
        for design in predictors
    )


@dataclass(frozen=True)
class Objective:
    """The log-likelihood of the `samples` plus the log of the `priors`, in the coordinates of `frame`."""

    samples: Sequence[Summand]
    priors: Sequence[Summand]
    frame: Frame

    @property
    def count(self) -> int:
        return max(sample.rows.count for sample in self.samples)

    def thinned(self, count: int) -> "Objective":
        return replace(self, samples=[sample.thinned(count) for sample in self.samples])

    def _summed(self, block: Callable[..., tuple], kernel: str, **shared: Any) -> list[Any]:
        sums = []
        for part in (*self.samples, *self.priors):
            found = part.rows.reduce(
                block, designs=part.designs, terms=getattr(part, kernel), frame=self.frame, **shared
            )
            sums.append([part.factor * value for value in found])
        return [sum(values) for values in zip(*sums, strict=True)]

    def value(self, points: Array) -> Array:
        """At each of the points (..., p), with −∞ where the model forbids one."""
        values = self._summed(block_value, "value", points=points)[0]
        return np.where(np.isnan(values), -np.inf, values)

    def gradient(self, point: Array) -> Array:
        return self._summed(block_scores, "scores", point=point)[0]

    def slopes(self, point: Array, blur: float = 0.0) -> Slopes:
        value, gradient, hessian = self._summed(block_slopes, "slopes", point=point, blur=blur)
        return np.asarray(value), gradient, hessian

    def products(self) -> Gram:
        """The Gram matrix of all the columns that the coefficients multiply."""
        layout = self.frame.layout
        names = [name for name in layout.places if name in layout.columns]
        first, *rest = (
            products
            for sample in self.samples
            for products in sample.rows.reduce(block_gram, designs=sample.designs, layout=layout, names=names)
        )
        return sum(rest, first)


def keep_likelihood(
    outcome: Outcome, layout: Layout, samples: Sequence[Summand], reached: Callable[[], Any] | None = None
) -> None:
    """Give the outcome its log-likelihood. Large data are not copied, so their value at the estimate is taken now.

    That is what the samples' `slopes` have `reached` there, plus their constants.
    """
    kept = [replace(sample, rows=sample.rows.kept(MOST_COPIED / layout.size)) for sample in samples]
    objective = Objective(kept, (), Frame(layout))

    def loglik(*parameters: Any) -> Any:
        points = layout.pack(dict(zip(layout.places, parameters, strict=True)))
        return np.where(layout.allows(points), objective.value(points), -np.inf)[()]

    outcome.loglik = loglik
    if objective.count > MOST_COPIED / layout.size:
        if reached and all(sample.constant for sample in samples):
            peak = reached() + sum(sample.rows.reduce(block_constant, term=sample.constant)[0] for sample in samples)
        else:
            peak = loglik(*outcome.estimates.values())
        outcome.peak = lambda: (peak,)


def block_constant(*block: Any, term: Callable) -> tuple:
    *columns, weights = block
    return (total(np.broadcast_to(term(*columns), len(columns[0])), weights),)
