"""Arithmetic in a type wider than the one on trial: float64, or `WIDEST` for float64."""

import math
from typing import Any

import numpy as np

from opgauge.core.arrays import BLOCK, Array
from opgauge.core.formats import FORMATS, Format

if np.finfo(np.longdouble).nmant >= 63:
    WIDEST: Any = np.dtype(np.longdouble)
else:  # it is only float64 on Apple Silicon and Windows
    from numpy_quaddtype import QuadPrecDType

    WIDEST = QuadPrecDType()
EXP_GAIN = 3.0
"""Vector code builds exp as 2·2^(k-1)·polynomial, so an underflowed power is multiplied by 2·√2."""
_MOST_DRIFT = 1 / 256
_CROWDS, _REPEATS = 32, 16


def wide_type(*formats: Format) -> Any:
    return WIDEST if any(format.bits == 64 for format in formats) else np.dtype(np.float64)


def as_float64(values: Any) -> Array:
    """In float64, which is enough for an error scale and much quicker than a wider type."""
    return np.asarray(values).astype(np.float64, copy=False)


def widened(values: Array, wide: Any) -> Array:
    return values if values.dtype == wide else as_float64(values).astype(wide, copy=False)


def magnitude(values: Any) -> Array:
    """The absolute values, in float64."""
    return np.abs(as_float64(values))


def like(wide: Array, values: Any) -> Array:
    """`values` in the type of `wide`, so that arithmetic on a parameter is not done in float64."""
    return np.asarray(values, dtype=np.float64).astype(wide.dtype)


def total(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """A sum that keeps its axes if given any."""
    if values.size == 0:  # numpy-quaddtype cannot sum nothing
        return like(values, as_float64(values).sum(axis, keepdims=axis is not None))
    if values.dtype == WIDEST and isinstance(axis, int):
        # NumPy sums pairwise only along a contiguous axis, and a long plain sum loses too much.
        rows = np.ascontiguousarray(np.moveaxis(values, axis, -1))
        return np.expand_dims(rows.sum(-1), axis)
    return np.asarray(values.sum(axis, keepdims=axis is not None))


def product(factor: Array, values: Array) -> Array:
    """A product in which a zero factor wins over an infinity, as in 0·log 0."""
    is_zero, result = np.equal(factor, 0), np.asarray(factor * values)
    return np.where(is_zero, 0, result) if is_zero.any() else result


def decimal(wide: Array, digits: str) -> Array:
    """A constant that has more digits than float64."""
    return np.asarray(digits).astype(wide.dtype)


def pi(wide: Array) -> Array:
    return decimal(wide, "3.14159265358979323846264338327950288")


def finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def sum_error(a: Array, b: Array) -> Array | float:
    """What `a + b` rounds away, by Knuth's two-sum. `product_error` says where that matters."""
    if a.dtype != WIDEST:
        return 0.0
    both = a + b
    b_part = both - a
    return finite((a - (both - b_part)) + (b - b_part))


def product_error(a: Array, b: Array) -> Array | float:
    """What `a * b` rounds away, by Dekker's product.

    exp(z) multiplies z's rounding by up to 745, which takes nearly all of the 11 bits that x86's
    `longdouble` has over float64. The narrower dtypes have 29 bits or more to spare.
    """
    if a.dtype != WIDEST:
        return 0.0
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return finite(a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low)


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * like(x, 2**32 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def bell(x: Array) -> Array:
    """exp(-x²/2)"""
    return np.exp(-x * x / 2) * (1 - product_error(x, x) / 2)


def normal_cdf(x: Array) -> Array:
    """Φ(x). The widest type has no erfc, so there it is the midpoint rule on erfc's integral.

    With a step h and the integrand's pole, the relative error is about exp(-π²/h²), or 1e-22.
    """
    root_two = np.sqrt(like(x, 2))
    if x.dtype != WIDEST:
        from scipy import special  # slow to import, and only GELU needs it

        return special.erfc(-x / root_two) / 2
    step, size = 7 / 16, np.minimum(np.abs(x), 56)  # Φ(-56) is far below the smallest float64
    z, nodes = size / root_two, like(x, (np.arange(17) + 0.5) * step) ** 2
    square = z * z
    integral = sum(w / (square + node) for w, node in zip(np.exp(-nodes), nodes, strict=True))
    pole = np.where(z < np.pi / step, 1 / (1 + np.exp(2 * pi(x) * z / step)), 0)
    tail = np.where(size == 56, 0, step / pi(x) * z * bell(size) * integral + pole)
    return np.where(x > 0, 1 - tail, tail)


def drift(addends: Array, axis: int | None = None) -> Array:
    """The error that a sound sum may gather, relative to the sum of the addends' sizes.

    Rounding errors mostly cancel and grow as sqrt(n). They share a sign, and grow as n/2, when
    many addends look alike to the accumulator: equal ones, or ones dwarfed by the sum.
    """
    rows, eps = in_rows(addends, axis), accumulator_eps(addends)
    known = drift_of_any(rows.shape[-1], eps)
    return drift_of(np.abs(as_float64(rows), order="C"), eps, axis) if known is None else known


def in_rows(addends: Array, axis: int | None) -> Array:
    """With the addends of each sum on the last axis."""
    return addends.reshape(-1) if axis is None else np.moveaxis(addends, axis, -1)


def accumulator_eps(addends: Array) -> float:
    return FORMATS["float64" if addends.dtype == WIDEST else "float32"].eps


def _drifts(count: int, eps: float) -> tuple[float, float]:
    """Unbiased and biased."""
    return math.sqrt(count) * eps, min(count / 2 * eps, _MOST_DRIFT)


def drift_of_any(count: int, eps: float) -> Array | None:
    """The drift of a sum so short or so long that its addends make no difference."""
    unbiased, biased = _drifts(count, eps)
    if biased <= unbiased:
        return np.asarray(unbiased)
    # If each crowd spanned more than a step, the sum would pass (1 + 2 + ... + 30)·crowd steps.
    return np.asarray(biased) if sum(range(_CROWDS - 1)) * (count // _CROWDS) * eps >= 1 else None


def drift_of(sizes: Array, eps: float, axis: int | None) -> Array:
    """From the sizes of the addends, in rows, which it sorts in place."""
    count = sizes.shape[-1]
    sizes.sort()
    step, crowd = eps * sizes.sum(-1, keepdims=True), max(1, count // _CROWDS)
    alike = (sizes[..., _REPEATS:] == sizes[..., :-_REPEATS]).any(-1)
    for start in range(0, count - crowd, BLOCK):
        highs = sizes[..., start + crowd : start + crowd + BLOCK]
        alike |= (highs - sizes[..., start : start + highs.shape[-1]] <= step).any(-1)
    unbiased, biased = _drifts(count, eps)
    allowed = np.where(alike, biased, unbiased)
    return allowed if axis is None else np.expand_dims(allowed, axis)
