"""ELU and its relatives, which are exponential on the left."""

from typing import Annotated

import numpy as np
from annotated_types import Gt

from opgauge.core.arrays import Array
from opgauge.ops.activations import activation
from opgauge.ops.answer import Answer, Exact, Kink
from opgauge.ops.conventions import holding, scaled
from opgauge.ops.families.scalars import ACTIVATION_FAMILIES
from opgauge.ops.op import Convention, op
from opgauge.ops.rounding import rounds, saturating
from opgauge.ops.wide import decimal, finite, like, magnitude, product, product_error

_EXPM1_ROUNDINGS = 3.5
"""Below zero, as tanh(x/2)·(exp(x) + 1), where exp is at most half of its sum."""
_SELU_ALPHA = "1.6732632423543772848170429916717"
_SELU_SCALE = "1.0507009873554804934193349852946"


def _elu(input: Array, left: Array) -> Answer:
    alpha, negative = float(left), np.minimum(input, 0)
    y = np.where(input > 0, input, left * np.expm1(negative))
    slope = np.where(input > 0, 1, left * np.exp(negative))
    # The usual gradient on the left is y + alpha.
    scale = np.where(input < 0, abs(alpha), np.where(input > 0, 1, max(1, abs(alpha))))
    kink = Kink(input == 0, min(alpha, 1), max(alpha, 1))
    size, is_left = magnitude(y), input < 0
    by_alpha = 2 * rounds(alpha)  # alpha itself, and the product with it

    def in_value(u: float) -> Array:
        return is_left * (_EXPM1_ROUNDINGS + by_alpha) * u * size

    def in_slope(u: float) -> Array:
        expm1, total = (
            saturating(_EXPM1_ROUNDINGS * u * size, magnitude(slope)),
            u * magnitude(slope),
        )
        return is_left * (expm1 + by_alpha * u * abs(alpha) + total)

    return activation(
        input,
        Exact(y, size, gain=1 + abs(alpha), lost=in_value),
        Exact(slope, scale, kink=kink, lost=in_slope),
    )


_ALPHA_IGNORED = {"alpha=1": holding("alpha is ignored", alpha=1.0)}


@op(families=ACTIVATION_FAMILIES, elementwise=True, conventions=_ALPHA_IGNORED)
def elu(input: Array, alpha: float = 1.0) -> Answer:
    """x if x > 0, else alpha·(exp(x) - 1)"""
    return _elu(input, like(input, alpha))


def _selu(input: Array, alpha: str, scale: str) -> Answer:
    return scaled(_elu(input, decimal(input, alpha)), decimal(input, scale))


_SHORT_CONSTANTS = Convention(
    "the constants are cut to 1.67326 and 1.0507",
    lambda plain, input: _selu(input, "1.67326", "1.0507"),
)


@op(families=ACTIVATION_FAMILIES, elementwise=True, conventions={"five-decimals": _SHORT_CONSTANTS})
def selu(input: Array) -> Answer:
    """1.0507…·elu(x), with an alpha of 1.6732…"""
    return _selu(input, _SELU_ALPHA, _SELU_SCALE)


_AS_ELU = Convention(
    "this is ELU, which does not divide x by alpha",
    lambda plain, input, alpha: elu.define(input, alpha),
)


@op(families=ACTIVATION_FAMILIES, elementwise=True, conventions={**_ALPHA_IGNORED, "elu": _AS_ELU})
def celu(input: Array, alpha: Annotated[float, Gt(0)] = 1.0) -> Answer:
    """x if x > 0, else alpha·(exp(x/alpha) - 1)"""
    width, negative = like(input, alpha), np.minimum(input, 0)
    z = negative / width
    rest = finite(negative - z * width - product_error(z, width)) / width  # of the quotient
    y, slope = np.where(input > 0, input, width * np.expm1(z)), np.exp(z) * (1 + rest)
    size, is_left = magnitude(y), input <= 0
    by_alpha = 2 * rounds(alpha)  # alpha or its reciprocal, and a product with it

    def in_value(u: float) -> Array:
        return is_left * (_EXPM1_ROUNDINGS + 2 * by_alpha) * u * size

    def in_slope(u: float) -> Array:
        """As exp(x/alpha), or as y/alpha + 1. Autodiff multiplies by alpha, and divides again."""
        argument = by_alpha * u * product(magnitude(slope), magnitude(z))
        from_output = saturating(in_value(u) / alpha, magnitude(slope)) + 2 * by_alpha * u
        return is_left * (argument + from_output + u * magnitude(slope))

    gain = 1 + max(alpha, 1 / alpha)
    return activation(
        input, Exact(y, size, gain=gain, lost=in_value), Exact(slope, 1.0, gain=gain, lost=in_slope)
    )
