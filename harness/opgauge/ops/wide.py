"""Arithmetic in a type wider than the one on trial: float64, or 128-bit floats for float64."""

from typing import Any

import numpy as np
from numpy_quaddtype import QuadPrecDType

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS, Format

WIDEST = QuadPrecDType()
EXP_GAIN = 3.0
"""Vector code builds exp as 2·2^(k-1)·polynomial, so an underflowed power is multiplied by 2·√2."""
_MOST_DRIFT = 1 / 256


def wide_type(*formats: Format) -> Any:
    return WIDEST if any(format.bits == 64 for format in formats) else np.dtype(np.float64)


def as_float64(values: Any) -> Array:
    """In float64, which is enough for an error scale and much quicker than 128 bits."""
    return np.asarray(values).astype(np.float64, copy=False)


def magnitude(values: Any) -> Array:
    """The absolute values, in float64."""
    return np.abs(as_float64(values))


def like(wide: Array, values: Any) -> Array:
    """`values` in the type of `wide`, so that arithmetic on a parameter is not done in float64."""
    return np.asarray(values, dtype=np.float64).astype(wide.dtype)


def total(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """A sum that keeps its axes if given any. 128-bit floats cannot sum nothing."""
    if values.size == 0:
        return like(values, as_float64(values).sum(axis, keepdims=axis is not None))
    return np.asarray(values.sum(axis, keepdims=axis is not None))


def product(factor: Array, values: Array) -> Array:
    """A product in which a zero factor wins over an infinity, as in 0·log 0."""
    return np.where(factor == 0, 0, factor * values)


def pi(wide: Array) -> Array:
    return np.asarray("3.14159265358979323846264338327950288").astype(wide.dtype)


def erfc(z: Array) -> Array:
    """128-bit floats have none, so theirs is the midpoint rule on erfc's integral, with its pole.

    With a step h the rule's relative error is about exp(-π²/h²), which is 1e-22 here.
    """
    if z.dtype != WIDEST:
        from scipy import special  # slow to import, and only GELU needs it

        return special.erfc(z)
    step, x = 7 / 16, np.minimum(np.abs(z), 40)  # erfc(40) is far below the smallest float64
    square, nodes = x * x, like(z, (np.arange(17) + 0.5) * step) ** 2
    integral = sum(w / (square + node) for w, node in zip(np.exp(-nodes), nodes, strict=True))
    pole = np.where(x < np.pi / step, 2 / (1 + np.exp(2 * pi(z) * x / step)), 0)
    right = np.where(x == 40, 0, 2 * step / pi(z) * x * np.exp(-square) * integral + pole)
    return np.where(z < 0, 2 - right, right)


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
