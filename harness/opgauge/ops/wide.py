"""Arithmetic in a type wider than the one on trial: float64, or `WIDEST` for float64."""

from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS, Format

if np.finfo(np.longdouble).nmant >= 63:
    WIDEST: Any = np.dtype(np.longdouble)
else:  # it is only float64 on Apple Silicon and Windows
    from numpy_quaddtype import QuadPrecDType

    WIDEST = QuadPrecDType()
EXP_GAIN = 3.0
"""Vector code builds exp as 2·2^(k-1)·polynomial, so an underflowed power is multiplied by 2·√2."""
_MOST_DRIFT = 1 / 256


def wide_type(*formats: Format) -> Any:
    return WIDEST if any(format.bits == 64 for format in formats) else np.dtype(np.float64)


def as_float64(values: Any) -> Array:
    """In float64, which is enough for an error scale and much quicker than a wider type."""
    return np.asarray(values).astype(np.float64, copy=False)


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
    return np.where(factor == 0, 0, factor * values)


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
    eps = FORMATS["float64" if addends.dtype == WIDEST else "float32"].eps
    count = addends.size if axis is None else addends.shape[axis]
    unbiased = np.sqrt(count) * eps
    biased = min(count / 2 * eps, _MOST_DRIFT)
    if biased <= unbiased:
        return np.asarray(unbiased)
    sizes = magnitude(addends)
    sizes = np.sort(sizes.ravel() if axis is None else np.moveaxis(sizes, axis, -1))
    step = eps * sizes.sum(-1, keepdims=True)
    crowd, repeats = max(1, count // 32), 16
    alike = (sizes[..., crowd:] - sizes[..., :-crowd] <= step).any(-1)
    alike |= (sizes[..., repeats:] == sizes[..., :-repeats]).any(-1)
    allowed = np.where(alike, biased, unbiased)
    return allowed if axis is None else np.expand_dims(allowed, axis)
