"""The sums of products ZᵀZ of a sample's columns, accurate enough to solve from however ill-conditioned Z is.

Normal equations square the condition number. So a block of rows that is badly conditioned is summed to 32 digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.runtime.data.inputs import Array
from derive.runtime.floats import TINY
from derive.runtime.observations import row_dot

SAFE_EIGENVALUE = 1e-5  # of a matrix with a unit diagonal: plain arithmetic then keeps 11 digits
EXACT_ROWS = 2048  # at a time, to keep the pieces in cache
MOST_CANCELLATION = 1e14  # in forming an orthonormal column: with more, it is all rounding
SHIFT = 1e-15  # of a unit diagonal, for each column: keeps Cholesky's method from failing
TAKES_PART = 1e-6  # of the largest term in a dependence: a column with less is not named in it
UNDERFLOWING = 1e-250  # a sum of squares so small may have lost some of its terms


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b, rounded, and what the rounding lost."""
    rounded = a + b
    taken = rounded - a
    return rounded, (a - (rounded - taken)) + (b - taken)


def power_above(values: Array) -> Array:
    """The next power of two, by which one can scale without rounding."""
    return np.ldexp(1.0, np.frexp(np.maximum(values, TINY))[1])


def short_pieces(matrix: Array) -> tuple[list[Array], list[Array]]:
    """Three leading pieces of each column, so short that sums of their products are exact, and what each leaves."""
    bits = (53 - len(matrix).bit_length()) // 2
    anchor, pieces, rests = 1.5 * 2.0**52 * power_above(abs(matrix).max(0)), [], [matrix]
    for _ in range(3):
        anchor = anchor / 2**bits
        pieces.append((rests[-1] + anchor) - anchor)
        rests.append(rests[-1] - pieces[-1])
    return pieces, rests


def exact_product(left: Array, right: Array, more: Any = 0.0) -> tuple[Array, Array]:
    """leftᵀright + more, to 32 digits, as a rounded value and a remainder (Ozaki's splitting)."""
    a, a_rests = short_pieces(left)
    b, b_rests = (a, a_rests) if right is left else short_pieces(right)
    high, low = a[0].T @ b[0], sum((a[k].T @ b_rests[3 - k] for k in range(3)), a_rests[3].T @ right + more)
    for i, k in ((0, 1), (1, 0), (0, 2), (1, 1), (2, 0)):
        high, lost = two_sum(high, a[i].T @ b[k])
        low += lost
    return two_sum(high, low)


def exceeds(matrix: Array, floor: Any) -> bool:
    """Whether it stays positive definite with `floor` taken off its diagonal."""
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix - np.eye(len(matrix)) * floor)[-1, -1]))
    except np.linalg.LinAlgError:
        return False


class Dependent(Exception):
    """The columns at `places` are linearly dependent."""

    def __init__(self, places: Array) -> None:
        self.places = places


@dataclass(frozen=True)
class Gram:
    """Entry (j, k) is scaleⱼ·scaleₖ·(high + low). The scales are powers of two, which keep squares in range."""

    high: Array
    low: Array
    scale: Array
    widths: tuple[int, ...] = ()  # of the parts that stand side by side in Z

    @classmethod
    def holding(cls, matrix: Array) -> "Gram":
        scale = power_above(np.sqrt(abs(matrix.diagonal())))
        return cls(matrix / scale / scale[:, None], np.zeros_like(matrix), scale)

    def __add__(self, other: "Gram") -> "Gram":
        if self.widths and other.widths and self.widths != other.widths:
            raise DataError("the rows differ in their number of columns")
        scale = np.maximum(self.scale, other.scale)
        mine, theirs = (np.outer(part.scale / scale, part.scale / scale) for part in (self, other))
        high, lost = two_sum(self.high * mine, other.high * theirs)
        return Gram(high, lost + self.low * mine + other.low * theirs, scale, self.widths)

    def __getitem__(self, places: Any) -> "Gram":
        return Gram(self.high[places][:, places], self.low[places][:, places], self.scale[places])

    @property
    def value(self) -> Array:
        return (self.high + self.low) * self.scale * self.scale[:, None]

    @property
    def norms(self) -> Array:
        return np.sqrt(self.high.diagonal()) * self.scale

    @cached_property
    def is_safe(self) -> bool:
        """Whether plain arithmetic will do. A column of zeros loses nothing."""
        diagonal = self.high.diagonal()
        return exceeds(self.high, np.where(diagonal == 0, -1.0, SAFE_EIGENVALUE * diagonal))

    def times(self, matrix: Array) -> Array:
        """(high + low)·matrix."""
        return self.high @ matrix if self.is_safe else exact_product(self.high, matrix, self.low @ matrix)[0]

    def mapped(self, matrix: Array) -> "Gram":
        """The Gram matrix of Z·matrix."""
        matrix = matrix * self.scale[:, None]
        scale = power_above(abs(matrix).max(0))
        matrix = matrix / scale
        high, low = exact_product(self.high, matrix, self.low @ matrix)
        return Gram(*exact_product(matrix, high, matrix.T @ low), scale)

    def whitener(self, most_cancellation: float = MOST_CANCELLATION) -> Array:
        """The upper triangular T for which ZT has orthonormal columns, so that (ZᵀZ)⁻¹ = TTᵀ.

        Each round of Cholesky's method takes seven digits off the condition number.
        """
        norms, roots = self.norms, np.sqrt(self.high.diagonal())
        if not norms.all():
            raise Dependent(np.flatnonzero(norms == 0)[:1])
        basis, inner, unit = np.diag(1 / norms), self.high / roots / roots[:, None], np.eye(len(norms))
        while True:
            safe = exceeds(inner, SAFE_EIGENVALUE)
            shift = 0 if safe else SHIFT * len(inner) - 2 * min(np.linalg.eigvalsh(inner)[0], 0)
            basis = basis @ np.linalg.inv(np.linalg.cholesky(inner + shift * unit).T)
            terms = abs(basis) * norms[:, None]
            if len(lost := np.flatnonzero(~(terms.sum(0) < most_cancellation))):
                raise Dependent(np.flatnonzero(terms[:, lost[0]] > TAKES_PART * terms[:, lost[0]].max()))
            if safe:
                return basis
            inner = self.mapped(basis).value


def side_by_side(columns: Sequence[Any], count: int) -> list[Array]:
    """Numbers, columns and matrices, each as a matrix of `count` rows."""
    filled = (np.asarray(part, float) if np.ndim(part) else np.full(count, part, float) for part in columns)
    return [part if part.ndim == 2 else part[:, None] for part in filled]


def gram(columns: Sequence[Any], weights: Any = None) -> Gram:
    """Σ weightᵢ·zᵢzᵢᵀ over a block."""
    parts = side_by_side(columns, max(len(part) for part in columns if np.ndim(part)))
    found = cheapest_gram(parts, None if weights is None else np.sqrt(weights)[..., None])
    return replace(found, widths=tuple(part.shape[1] for part in parts))


def cheapest_gram(parts: list[Array], roots: Array | None) -> Gram:
    """The first of three ways that is accurate for these rows."""
    weighted = parts if roots is None else [part * roots for part in parts]
    if (found := plain_gram(weighted)) is not None:
        return found
    # Most ill-conditioning is distance from the origin. Sum from the first row, and shift back exactly.
    centred = [np.ones((len(parts[0]), 1)), *(part - part[0] for part in parts)]
    if (found := plain_gram(centred if roots is None else [part * roots for part in centred])) is not None:
        origin = np.concatenate([part[0] for part in parts])
        return found.mapped(np.vstack([origin, np.eye(len(origin))]))
    runs = range(0, len(parts[0]), EXACT_ROWS)
    first, *rest = (exact_gram(np.hstack([part[start : start + EXACT_ROWS] for part in weighted])) for start in runs)
    return sum(rest, first)


def plain_gram(parts: list[Array]) -> Gram | None:
    ends = np.cumsum([0, *(part.shape[1] for part in parts)])
    matrix = np.empty((ends[-1], ends[-1]))
    for i, left in enumerate(parts):
        for k, right in enumerate(parts[: i + 1]):
            are_columns = left.shape[1] == right.shape[1] == 1  # whose product as matrices is five times as slow
            block = row_dot(left[:, 0], right[:, 0]) if are_columns else left.T @ right
            matrix[ends[i] : ends[i + 1], ends[k] : ends[k + 1]] = block
            matrix[ends[k] : ends[k + 1], ends[i] : ends[i + 1]] = block.T
    tiny = matrix.diagonal() < UNDERFLOWING
    underflows = tiny.any() and np.hstack(parts)[:, tiny].any()
    return found if not underflows and (found := Gram.holding(matrix)).is_safe else None


def exact_gram(matrix: Array) -> Gram:
    scale = power_above(abs(matrix).max(0))
    matrix = matrix / scale
    return Gram(*exact_product(matrix, matrix), scale)
