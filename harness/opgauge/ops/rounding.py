"""What a textbook formula can lose in 16 bits, with half an ulp at each step.

Throughout, `u` is half an eps: the most that one rounding loses, relative to its result.
docs/budgets.md names the formulas.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS

Lost = Callable[[float], Array | float]
"""From `u` to the absolute error of every step, the last one included."""
_EXPONENT_BITS = np.int64(0x7FF << 52)


def nothing(u: float) -> float:
    return 0.0


def steps(count: Array | float, sizes: Array) -> Lost:
    """So many roundings, each of which moves the result by `u` times these sizes."""
    return lambda u: u * count * sizes


def half_ulp(u: float, sizes: Array) -> Array:
    """One rounding of a number that is the same in every order of the steps."""
    return u * (np.asarray(sizes, np.float64).view(np.int64) & _EXPONENT_BITS).view(np.float64)


def rounds(constant: float) -> bool:
    """Whether a product with it rounds."""
    return abs(math.frexp(constant)[0]) not in (0, 0.5)


@lru_cache
def _as_stored(constant: float) -> list[float]:
    with np.errstate(over="ignore"):
        return [float(FORMATS[name].round(constant)) for name in DEFAULT_DTYPES]


def is_inexact(constant: float) -> bool:
    """Whether a dtype rounds the constant itself."""
    return set(_as_stored(constant)) != {constant}


def is_at(values: Array, *constants: float) -> Array:
    """Where a value is one of the constants, as any dtype rounds that."""
    return np.isin(values.astype(np.float64), [_as_stored(each) for each in constants])


def levels(count: int) -> int:
    """The roundings that each addend meets in a pairwise sum."""
    return max(count - 1, 0).bit_length()


def saturating(lost: Array | float, distance: Array) -> Array:
    """For what lies within `distance` of a number that the dtype holds, such as 1.

    A rounding then loses no more than the distance, and the next no more than twice that.
    """
    return np.minimum(lost, 3 * distance)


def in_sigmoid(u: float, p: Array, q: Array) -> Array:
    """In p = 1 - q, as 1/(1 + exp(-x)), or on the left as exp(x) times 1/(1 + exp(x))."""
    exp, quotient = u * q, u
    total = saturating(u, np.minimum(p, q))
    reciprocal = total * (p < q)
    return p * (exp + total + reciprocal + quotient)


def in_sigmoid_slope(u: float, p: Array, q: Array) -> Array:
    """In p·q, as y·(1 - y) or y - y² of the output, or by autodiff through e/(1 + e)."""
    output, square = in_sigmoid(u, p, q) * np.abs(p - q), u * p * p
    from_output = saturating(output + square, q) + 2 * u * p * q
    small = np.minimum(p, q)
    through_numerator, through_denominator = 2 * small, 5 * small * small
    by_autodiff = u * (through_numerator + through_denominator + 2 * p * q)
    return np.maximum(from_output, by_autodiff)


def in_softplus(u: float, y: Array, p: Array) -> Array:
    """In y = log1p(exp(x)) or max(x, 0) + log1p(exp(-|x|)), whose slope is p."""
    exp, log1p = p, y
    total = np.minimum(y, math.log(2)) * (p > 0.5)  # log1p's own, where the sum is the last step
    return u * (exp + log1p + total)


def in_softplus_slope(u: float, size: Array, p: Array, q: Array) -> Array:
    """In p, as sigmoid(x), by autodiff, or as exp(x - y) of the output; `size` is |x|."""
    small = np.minimum(p, q)
    difference = saturating(half_ulp(u, 1 + size), small)  # y on the right, x - y on the left
    return in_sigmoid(u, p, q) + p * (difference + u)
