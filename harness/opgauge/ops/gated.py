"""Smooth relatives of ReLU."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Gt

from opgauge.core.arrays import Array
from opgauge.ops.activations import activation, logistic, soft_ramp
from opgauge.ops.answer import Answer, Exact, Kink
from opgauge.ops.conventions import holding
from opgauge.ops.families.scalars import ACTIVATION_FAMILIES
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.wide import EXP_GAIN, as_float64, erfc, like, magnitude, pi, product

_SATURATED = 64
"""Past this |x|, 1 - sigmoid(x) is exactly 0 in every dtype, and leaves x no error to multiply."""
_UNDERFLOWED = 750
"""Past this, so is exp(-|x|)."""


def _linear_above_threshold(plain: Definition, **arguments: Any) -> Answer:
    input, smooth = arguments["input"], plain(**arguments)
    # The product is compared as the dtype computes it, so either side passes at the threshold.
    excess = as_float64(input) * arguments["beta"] - arguments["threshold"]
    is_linear, judged = excess > 0, ~(np.abs(excess) < 0.01 * abs(arguments["threshold"]))

    def pullback(upstream: Array) -> dict[str, Exact]:
        gradient = smooth.pullback(upstream)["input"]
        value = np.where(is_linear, upstream, gradient.value)
        return {"input": replace(gradient, value=value, judged=judged & np.isfinite(input))}

    value = np.where(is_linear, input, smooth.value.value)
    return Answer(replace(smooth.value, value=value, judged=judged), pullback)


@op(
    families=ACTIVATION_FAMILIES,
    elementwise=True,
    conventions={
        "threshold": Convention(
            "returns x where beta·x is above the threshold", _linear_above_threshold
        ),
        "beta=1": holding("beta is ignored", beta=1.0),
    },
)
def softplus(input: Array, beta: Annotated[float, Gt(0)] = 1.0, threshold: float = 20.0) -> Answer:
    """log(1 + exp(beta·x)) / beta

    `threshold` belongs to torch's convention, and is no part of the mathematics.
    """
    z = input * like(input, beta)
    y, slope = soft_ramp(z) / like(input, beta), logistic(z)[0]
    # Rounding beta·x moves the left tail by |beta·x| roundings.
    growth = 1 + np.clip(-as_float64(z), 0, _UNDERFLOWED) * (beta != 1)
    value = Exact(
        y,
        magnitude(y) * growth,
        cond=product(magnitude(slope), magnitude(input)),
        gain=EXP_GAIN * (1 + 1 / beta),
    )
    # The slope is often exp(z - softplus(z)), in which both terms are about z.
    cond = magnitude(slope) * np.minimum(magnitude(z), _SATURATED)
    gain = EXP_GAIN * max(beta, 1 / beta)
    return activation(
        input, value, Exact(slope, magnitude(slope) * growth, cond=cond, gain=gain), gain
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def logsigmoid(input: Array) -> Answer:
    """-log(1 + exp(-x))"""
    y, slope = -soft_ramp(-input), logistic(-input)[0]
    cond = magnitude(slope) * np.minimum(magnitude(input), _SATURATED)
    return activation(input, Exact(y, 1 + magnitude(y)), Exact(slope, 1.0, cond=cond))


@op(
    families=ACTIVATION_FAMILIES,
    elementwise=True,
    conventions={"alpha=1": holding("alpha is ignored", alpha=1.0)},
)
def elu(input: Array, alpha: float = 1.0) -> Answer:
    """x if x > 0, else alpha·(exp(x) - 1)"""
    left, negative = like(input, alpha), np.minimum(input, 0)
    y = np.where(input > 0, input, left * np.expm1(negative))
    slope = np.where(input > 0, 1, left * np.exp(negative))
    # The usual gradient on the left is y + alpha.
    scale = np.where(input < 0, abs(alpha), np.where(input > 0, 1, max(1, abs(alpha))))
    kink = Kink(input == 0, min(alpha, 1), max(alpha, 1))
    return activation(
        input, Exact(y, magnitude(y), gain=1 + abs(alpha)), Exact(slope, scale, kink=kink)
    )


def _gated(input: Array, gate: Array, gate_slope: Array) -> tuple[Array, Array, Array]:
    """x·gate(x), its derivative, and the sizes of that derivative's two terms."""
    second = product(gate_slope, input)
    return product(gate, input), gate + second, magnitude(gate) + magnitude(second)


def _sigmoid_gated(input: Array, gate: Array, gate_slope: Array) -> Answer:
    """For gates that fall as exp(x) on the left, where a sound formula keeps their digits."""
    y, slope, terms = _gated(input, gate, gate_slope)
    extent = np.minimum(magnitude(input), np.where(input > 0, _SATURATED, _UNDERFLOWED))
    gain, scale = EXP_GAIN * (1 + extent), magnitude(gate) * (1 + extent)
    return activation(
        input,
        Exact(y, magnitude(y), cond=terms * extent, gain=gain),
        Exact(slope, scale, terms=terms, gain=gain),
        factor_gain=gain,
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def silu(input: Array) -> Answer:
    """x·sigmoid(x)"""
    p, q = logistic(input)
    return _sigmoid_gated(input, p, p * q)


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def mish(input: Array) -> Answer:
    """x·tanh(softplus(x))"""
    ramp = soft_ramp(input)
    up, down = logistic(2 * ramp)
    return _sigmoid_gated(input, np.tanh(ramp), 4 * up * down * logistic(input)[0])


@op(
    families=ACTIVATION_FAMILIES,
    elementwise=True,
    conventions={
        "tanh": holding("tanh approximation", approximate="tanh"),
        "erf": holding(
            "the exact form, where the tanh approximation is asked for", approximate="none"
        ),
    },
)
def gelu(input: Array, *, approximate: Literal["none", "tanh"] = "none") -> Answer:
    """x·Φ(x); with approximate='tanh', x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2"""
    root_two, root_pi = np.sqrt(like(input, 2)), np.sqrt(pi(input))
    # The usual formula, x·(1 + erf)/2, adds terms of size |x| until erf or tanh is exactly ±1.
    extent = np.minimum(magnitude(input), 8)
    if approximate == "tanh":
        cubic = like(input, 44715) / 10**6
        rate = root_two / root_pi * (1 + 3 * cubic * input * input)
        gate, other = logistic(2 * root_two / root_pi * input * (1 + cubic * input * input))
        gate_slope = product(2 * gate * other, rate)
        slope_scale = 1 + extent * (1 + 3 * 0.044715 * extent**2) / 2
    else:
        gate = erfc(-input / root_two) / 2
        gate_slope, slope_scale = (
            np.exp(-input * input / 2) / (root_two * root_pi),
            1 + magnitude(gate),
        )
    y, slope, terms = _gated(input, gate, gate_slope)
    value = Exact(y, np.maximum(magnitude(y), extent), gain=2.0)
    return activation(input, value, Exact(slope, slope_scale, terms=terms))
