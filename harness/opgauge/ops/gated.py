"""Smooth relatives of ReLU."""

from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Gt

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.ops.activations import activation, logistic, soft_ramp
from opgauge.ops.answer import Answer, Exact
from opgauge.ops.conventions import holding
from opgauge.ops.families.scalars import ACTIVATION_FAMILIES
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.rounding import (
    Lost,
    half_ulp,
    in_sigmoid,
    in_sigmoid_slope,
    in_softplus,
    in_softplus_slope,
    rounds,
    saturating,
)
from opgauge.ops.wide import (
    EXP_GAIN,
    as_float64,
    bell,
    finite,
    like,
    magnitude,
    normal_cdf,
    pi,
    product,
    product_error,
    sum_error,
)

_SATURATED = 64
"""Past this |x|, 1 - sigmoid(x) is exactly 0 in every dtype, and leaves x no error to multiply."""
_UNDERFLOWED = 750
"""Past this, so is exp(-|x|)."""
_HALF_EXP_LIMIT = np.log(FORMATS["float16"].max)
_LINEAR = (1.5957691216057308, -9.96930880911092e-17)
"""2·√(2/π), as a float64 and the rest."""
_CUBIC = (0.07135481627260025, -6.175149918155315e-19)
"""0.044715 times that."""


def _logistic_with(z: Array, rest: Array | float) -> tuple[Array, Array]:
    """`logistic(z + rest)`, where `rest` is what was rounded away from z."""
    up, down = logistic(z)
    moved = up * down * rest
    return up + moved, down - moved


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
    factor = like(input, beta)
    z, rest = input * factor, product_error(input, factor)
    slope, complement = _logistic_with(z, rest)
    y = (soft_ramp(z) + slope * rest) / factor
    size, p, q = magnitude(z), as_float64(slope), as_float64(complement)
    by_beta = 2 * rounds(beta)  # beta itself, and a product or a quotient with it

    def in_value(u: float) -> Array:
        ramp = beta * as_float64(y)
        argument, quotient = by_beta * u * size * p, by_beta * u * ramp
        return (argument + in_softplus(u, ramp, p) + quotient) / beta

    def in_slope(u: float) -> Array:
        argument, chain_rule = by_beta * u * size * p * q, 2 * by_beta * u * p
        return argument + in_softplus_slope(u, size, p, q) + chain_rule

    # Rounding beta·x moves the left tail by |beta·x| roundings.
    growth = 1 + np.clip(-as_float64(z), 0, _UNDERFLOWED) * (beta != 1)
    value = Exact(
        y,
        magnitude(y) * growth,
        cond=product(magnitude(slope), magnitude(input)),
        gain=EXP_GAIN * (1 + 1 / beta),
        lost=in_value,
    )
    # The slope is often exp(z - softplus(z)), in which both terms are about z.
    cond = magnitude(slope) * np.minimum(magnitude(z), _SATURATED)
    gain = EXP_GAIN * max(beta, 1 / beta)
    # Autodiff through log1p(exp(z)) divides the upstream by exp(z), where float16 holds that.
    factor_gain = gain + np.exp(np.where(z < _HALF_EXP_LIMIT, as_float64(z), 0))
    return activation(
        input,
        value,
        Exact(slope, magnitude(slope) * growth, cond=cond, gain=gain, lost=in_slope),
        factor_gain,
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def logsigmoid(input: Array) -> Answer:
    """-log(1 + exp(-x))"""
    y, (slope, complement) = -soft_ramp(-input), logistic(-input)
    size, p, q = magnitude(input), as_float64(slope), as_float64(complement)

    def in_slope(u: float) -> Array:
        """As that of softplus at -x, or as 1 - sigmoid(x)."""
        subtracted = saturating(in_sigmoid(u, q, p), p) + u * p
        return np.maximum(in_softplus_slope(u, size, p, q), subtracted)

    value = Exact(
        y,
        magnitude(y),
        cond=product(p, size),
        gain=2 * EXP_GAIN,
        lost=lambda u: in_softplus(u, magnitude(y), p),
    )
    return activation(
        input, value, Exact(slope, 1.0, cond=p * np.minimum(size, _SATURATED), lost=in_slope)
    )


def _gated(input: Array, gate: Array, gate_slope: Array) -> tuple[Array, Array, Array]:
    """x·gate(x), its derivative, and the sizes of that derivative's two terms."""
    second = product(gate_slope, input)
    return product(gate, input), gate + second, magnitude(gate) + magnitude(second)


def _in_gated(
    size: Array, y: Array, terms: Array, in_gate: Lost, in_gate_slope: Lost
) -> tuple[Lost, Lost]:
    """What those two lose, given what the gate and its slope do; `size` is |x|."""
    gate = cache(in_gate)

    def in_value(u: float) -> Array:
        return size * gate(u) + u * magnitude(y)

    def in_slope(u: float) -> Array:
        products, total = u * terms, u * terms
        return gate(u) + size * in_gate_slope(u) + products + total

    return in_value, in_slope


def _sigmoid_gated(
    input: Array, gate: Array, gate_slope: Array, in_gate: Lost, in_gate_slope: Lost
) -> Answer:
    """For gates that fall as exp(x) on the left, where a sound formula keeps their digits."""
    y, slope, terms = _gated(input, gate, gate_slope)
    in_value, in_slope = _in_gated(magnitude(input), y, terms, in_gate, in_gate_slope)
    extent = np.minimum(magnitude(input), np.where(input > 0, _SATURATED, _UNDERFLOWED))
    gain, scale = EXP_GAIN * (1 + extent), magnitude(gate) * (1 + extent)
    return activation(
        input,
        Exact(y, magnitude(y), cond=terms * extent, gain=gain, lost=in_value),
        Exact(slope, scale, terms=terms, gain=gain, lost=in_slope),
        factor_gain=gain,
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def silu(input: Array) -> Answer:
    """x·sigmoid(x)"""
    gate, other = logistic(input)
    p, q = as_float64(gate), as_float64(other)
    return _sigmoid_gated(
        input,
        gate,
        gate * other,
        lambda u: in_sigmoid(u, p, q),
        lambda u: in_sigmoid_slope(u, p, q),
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def mish(input: Array) -> Answer:
    """x·tanh(softplus(x))"""
    ramp = soft_ramp(input)
    up, down = logistic(2 * ramp)
    gate, tanh_slope, (p, q) = np.tanh(ramp), 4 * up * down, logistic(input)

    @cache
    def in_gate(u: float) -> Array:
        # Two roundings also hold n/(n + 2), where n is e·(e + 2).
        return tanh_slope * in_softplus(u, ramp, p) + 2 * u * gate

    def in_gate_slope(u: float) -> Array:
        """(1 - gate²)·sigmoid(x)"""
        difference = saturating(2 * gate * in_gate(u) + u * gate * gate, tanh_slope)
        sigmoid = tanh_slope * in_softplus_slope(u, np.abs(input), p, q)
        return p * (difference + 2 * u * tanh_slope) + sigmoid

    return _sigmoid_gated(input, gate, tanh_slope * p, in_gate, in_gate_slope)


def _in_half_sum(u: float, gate: Array) -> Array:
    """In the gate (1 + s)/2, where s is an erf or a tanh. It may also be multiplied out."""
    s = np.abs(2 * gate - 1)
    rounded, multiplied_out = np.minimum(s, 0.5) * u / 2, s * u / 2
    return saturating(rounded + multiplied_out, np.minimum(gate, 1 - gate)) + u * gate


def _in_erf_gate(x: Array, gate: Array, density: Array) -> tuple[Lost, Lost]:
    def in_gate(u: float) -> Array:
        argument = 2 * u * np.abs(x) * density  # √2, and the quotient
        return argument + _in_half_sum(u, gate)

    def in_density(u: float) -> Array:
        exponent = 5 * x * x / 2  # the argument's two roundings, doubled by a square that rounds
        exp, constants = 1, 4  # 2/√π and √2, and a product with each
        return u * density * (exponent + exp + constants)

    return in_gate, in_density


def _tanh_gate(x: Array) -> tuple[Array, Array]:
    """GELU's approximate gate and its complement, as sigmoids of twice the tanh's argument."""
    linear, cubic, square = like(x, _LINEAR[0]), like(x, _CUBIC[0]), x * x
    curve = cubic * square
    factor = linear + curve
    in_curve = product_error(cubic, square) + cubic * product_error(x, x) + _CUBIC[1] * square
    in_factor = in_curve + sum_error(linear, curve) + _LINEAR[1]
    return _logistic_with(factor * x, finite(product_error(factor, x) + in_factor * x))


def _in_tanh_gate(x: Array, gate: Array, other: Array, rate: Array) -> tuple[Lost, Lost]:
    def in_argument(u: float) -> Array:
        cubic = 0.044715 * np.abs(x * x * x)
        # Two powers, the coefficient and its product; then a sum, √(2/π) and two products.
        return u * np.sqrt(2 / np.pi) * (4 * cubic + 4 * (np.abs(x) + cubic))

    def in_gate(u: float) -> Array:
        as_tanh_or_sigmoid = np.maximum(_in_half_sum(u, gate), in_sigmoid(u, gate, other))
        return 2 * gate * other * in_argument(u) + as_tanh_or_sigmoid

    def in_gate_slope(u: float) -> Array:
        """(1 - s²)/2 times the argument's rate, which has as many steps as the argument."""
        s, tanh_slope = np.abs(gate - other), 4 * gate * other
        rounded = 2 * s * half_ulp(u, s)
        square = u * s * (1 + s)  # as (g + g·s)·(1 - s), which loses more than s² does
        as_tanh = saturating(rounded + square, tanh_slope) + u * tanh_slope
        difference = np.maximum(as_tanh, 4 * in_sigmoid_slope(u, gate, other))
        return rate / 2 * (difference + tanh_slope * (2 * s * in_argument(u) + 8 * u))

    return in_gate, in_gate_slope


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
        gate, other = _tanh_gate(input)
        gate_slope = product(2 * gate * other, rate)
        slope_scale = 1 + extent * (1 + 3 * 0.044715 * extent**2) / 2
        in_gate = _in_tanh_gate(input, gate, other, rate)
    else:
        gate = normal_cdf(input)
        gate_slope, slope_scale = bell(input) / (root_two * root_pi), 1 + magnitude(gate)
        in_gate = _in_erf_gate(input, gate, gate_slope)
    y, slope, terms = _gated(input, gate, gate_slope)
    in_value, in_slope = _in_gated(magnitude(input), y, terms, *in_gate)

    def in_any_slope(u: float) -> Array:
        """Multiplied out, the slope's small terms may be added to x/2's own 1/2 first."""
        return in_slope(u) + saturating(u, magnitude(slope - gate))

    value = Exact(y, np.maximum(magnitude(y), extent), gain=2.0, lost=in_value)
    return activation(input, value, Exact(slope, slope_scale, terms=terms, lost=in_any_slope))
