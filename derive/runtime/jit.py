"""What a compiled estimator calls. It needs Numba.

LLVM vectorises no loop that calls the C library, so the exponential and the logarithm are spelt out here, to within
an ulp or two. Only reductions over the rows may be reordered: `fastmath` would also undo the stable forms.
"""

from collections.abc import Callable
from math import factorial, inf, nan
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, overload

from derive.errors import DataError
from derive.runtime import whole

compiled = njit(error_model="numpy", nogil=True)
inlined = njit(error_model="numpy", forceinline=True)

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # log 2, of which the first has 32 bits
LOG2_E = 1.4426950408889634
ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which the low bits then hold
MANTISSA, BIAS = 52, 1023
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
LARGEST = float(np.finfo(float).max)
LEAST_NORMAL, SUBNORMAL_SHIFT = 2.0**-1022, 54
FARTHEST_EXPONENT = 800.0  # beyond this, eᶻ is 0 or ∞ anyway
EXP_SERIES = tuple(1 / factorial(k) for k in range(13, -1, -1))  # for |r| ≤ ½ log 2
ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10, 0, -1))  # in s², for |s| ≤ 0.172
RUN = 2000  # factors between √½ and √2 whose product can neither overflow nor underflow
SAMPLED_VALUES = 2048  # of more than this, a sample brackets the median
BRACKET = 1.5  # half its width in the sample, in roots of the sample's size: three standard errors


def _instruction(result: Any, *operands: Any) -> Callable[..., Any]:
    """A function that compiles to what `build(builder, *values)` emits."""

    def decorated(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, *values)

        typed = result(*operands), generate
        by_count = (lambda context, a: typed, lambda context, a, b: typed, lambda context, a, b, c: typed)
        return intrinsic(by_count[len(operands) - 1])

    return decorated


REAL, WHOLE = types.float64, types.int64


@_instruction(REAL, REAL, REAL)
def added(builder: Any, total: Any, term: Any) -> Any:
    return builder.fadd(total, term, flags=("reassoc", "nsz"))


@_instruction(REAL, REAL, REAL)
def _times(builder: Any, product: Any, factor: Any) -> Any:
    return builder.fmul(product, factor, flags=("reassoc", "nsz"))


@_instruction(REAL, REAL, REAL)
def least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", b, a, flags=("nnan", "nsz")), b, a, flags=("nnan", "nsz"))


@_instruction(REAL, REAL, REAL)
def greatest(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a, flags=("nnan", "nsz")), b, a, flags=("nnan", "nsz"))


@_instruction(REAL, REAL, REAL, REAL)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))


@_instruction(WHOLE, REAL)
def bits_of(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.IntType(64))


@_instruction(REAL, WHOLE)
def from_bits(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.DoubleType())


@inlined
def is_finite(x: float) -> bool:
    """LLVM merges comparisons with ∞ and 0 into a test of the bits, which is several times as slow in a vector."""
    return abs(x) <= LARGEST


@inlined
def polynomial(coefficients: tuple, z: float) -> float:
    """With the highest power first."""
    value = coefficients[0]
    for place in range(1, len(coefficients)):
        value = multiply_add(value, z, coefficients[place])
    return value


@inlined
def exp(z: float) -> float:
    """As 2ᵏ·eʳ. The power of 2 comes in two halves, so that it can overflow or be subnormal."""
    z = FARTHEST_EXPONENT if z > FARTHEST_EXPONENT else -FARTHEST_EXPONENT if z < -FARTHEST_EXPONENT else z
    rounded = multiply_add(z, LOG2_E, ROUNDER)
    k, power = rounded - ROUNDER, bits_of(rounded) - bits_of(ROUNDER)
    rest, half = multiply_add(k, -LN2_LOW, multiply_add(k, -LN2_HIGH, z)), power >> 1
    return (
        polynomial(EXP_SERIES, rest)
        * from_bits((half + BIAS) << MANTISSA)
        * from_bits((power - half + BIAS) << MANTISSA)
    )


@inlined
def _split(x: float) -> tuple[float, int]:
    """A positive finite x as m·2ᵏ, with m between √½ and √2."""
    is_subnormal = x < LEAST_NORMAL
    bits = bits_of(x * (2.0**SUBNORMAL_SHIFT if is_subnormal else 1.0))
    power = (bits - ROOT_HALF_BITS) >> MANTISSA
    return from_bits(bits - (power << MANTISSA)), power - (SUBNORMAL_SHIFT if is_subnormal else 0)


@inlined
def log(x: float) -> float:
    """As k·log 2 + log m, and log m = 2·atanh((m − 1)/(m + 1))."""
    mantissa, power = _split(x)
    excess, k = mantissa - 1, from_bits(power + bits_of(ROUNDER)) - ROUNDER
    s = excess / (2 + excess)
    small = multiply_add(s, multiply_add(s * s, polynomial(ATANH_SERIES, s * s), -excess), k * LN2_LOW)
    value = multiply_add(k, LN2_HIGH, excess + small)
    return value if (x > 0) & is_finite(x) else -inf if x == 0 else nan if x < 0 else x


@inlined
def log1p(u: float) -> float:
    """With a correction for the rounding of 1 + u."""
    rounded = 1.0 + u
    lost = (u - (rounded - 1)) / rounded
    return log(rounded) + (lost if abs(lost) < 1 else 0.0)


@inlined
def run_from(start: int, count: int) -> tuple[Any, Any]:
    """The ends of a run of rows. They are unsigned, so that no index is tested for counting from the end."""
    return np.uint64(start), np.uint64(min(start + RUN, count))


@inlined
def multiplied(mantissas: float, exponents: int, x: float) -> tuple[float, int]:
    """A product with one more factor. It is 0 or ∞ after such a factor, and NaN after a negative one."""
    mantissa, power = _split(x)
    return _times(mantissas, mantissa if (x > 0) & is_finite(x) else nan if x < 0 else x), exponents + power


@inlined
def log_of_product(mantissas: float, exponents: int) -> float:
    return log(mantissas) + exponents / LOG2_E


@compiled
def _parted(values: np.ndarray, start: int, end: int, pivot: float, takes_ties: bool) -> int:
    """Moves the lesser values to the front without a branch, and gives their end."""
    for place in range(start, end):
        value = values[place]
        values[place], values[start] = values[start], value
        start += (value < pivot) | (takes_ties & (value == pivot))
    return start


@compiled
def _select(values: np.ndarray, rank: int) -> float:
    """The value of that rank, which then has only lesser or equal ones before it."""
    start, end, state = 0, len(values), len(values)
    while end - start > 1:
        state = (state * 1103515245 + 12345) % 2**31  # pivots from all over, whatever the order of the values
        a, b, c = values[start + state % (end - start)], values[(start + end) // 2], values[end - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _parted(values, start, end, pivot, False)
        if split == start:
            split = _parted(values, start, end, pivot, True)
            if rank < split or split == start:
                break
        start, end = (start, split) if rank < split else (split, end)
    return values[rank]


@compiled
def _middle(values: np.ndarray, below: int, count: int) -> float:
    """The median of `count` values, of which these are those from the rank `below` on."""
    high = _select(values, count // 2 - below)
    return high if count % 2 else values[: count // 2 - below].max() / 2 + high / 2


@compiled
def median(values: np.ndarray) -> float:
    count = len(values)
    if count > SAMPLED_VALUES:
        sample = values[:: int(count ** (1 / 3)) | 1].astype(np.float64)
        margin = int(BRACKET * np.sqrt(len(sample)))
        low, high = _select(sample, len(sample) // 2 - margin), _select(sample, len(sample) // 2 + margin)
        inside, below, kept = np.empty(count), 0, 0
        for value in values:
            inside[kept] = value
            below += value < low
            kept += (value >= low) & (value <= high)
        if below < count // 2 < below + kept:
            return _middle(inside[:kept], below, count)
    return _middle(values.astype(np.float64), 0, count)


weighted_median, is_definite = compiled(whole.weighted_median), compiled(whole.is_definite)


@compiled
def coded(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Numbers as codes from 0 in their sorted order, and how many differ."""
    if not (labels == labels).all():
        raise DataError("a label is missing")
    lowest, highest = labels.min(), labels.max()
    if np.float64(highest) - np.float64(lowest) < len(labels) and (labels == np.floor(labels)).all():
        offsets = (labels - lowest).astype(np.int64)
        codes = np.cumsum(np.bincount(offsets) > 0) - 1
        return codes[offsets], codes[-1] + 1
    levels = np.unique(labels)
    return np.searchsorted(levels, labels), len(levels)


@compiled
def order(codes: np.ndarray) -> np.ndarray:
    """The rows' places, by a counting sort of their codes."""
    counts, places = np.bincount(codes), np.empty(len(codes), np.int64)
    next_places = np.cumsum(counts) - counts
    for row, code in enumerate(codes):
        places[next_places[code]] = row
        next_places[code] += 1
    return places


def in_shape(values: Any, shape: tuple) -> np.ndarray:
    """A lone number stands for every entry of a known array."""
    return np.full(shape, values) if np.isscalar(values) else np.asarray(values)


@overload(in_shape, strict=False)
def _in_shape(values: Any, shape: Any) -> Callable[..., np.ndarray]:
    if isinstance(values, types.Number):
        return lambda values, shape: np.full(shape, values)
    return lambda values, shape: np.asarray(values)
