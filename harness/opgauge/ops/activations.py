"""Elementwise activations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Exact, Gradients, Kink
from opgauge.ops.conventions import holding, moved_channels
from opgauge.ops.families.scalars import ACTIVATION_FAMILIES, PRELU_FAMILIES, PRELU_WEIGHTS
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.probes import slopes_probe
from opgauge.ops.rounding import in_sigmoid, in_sigmoid_slope, levels, saturating, steps
from opgauge.ops.tensors import PER_CHANNEL, Tensor
from opgauge.ops.validation import require_shape
from opgauge.ops.whole import sums
from opgauge.ops.wide import as_float64, finite, like, magnitude, product, total


def activation(
    input: Array, value: Exact, slope: Exact, factor_gain: Array | float | None = None
) -> Answer:
    """An activation from its value and derivative. No gradient is owed at ±inf or NaN."""
    slope = replace(slope, judged=np.isfinite(input)).reused()
    return Answer(value, lambda upstream: {"input": slope.times(upstream, factor_gain)})


def logistic(x: Array) -> tuple[Array, Array]:
    """sigmoid(x) and sigmoid(-x), each to full relative precision."""
    decay = np.exp(-np.abs(x))
    large = 1 / (1 + decay)
    small = decay * large
    return np.where(x < 0, small, large), np.where(x < 0, large, small)


def soft_ramp(x: Array) -> Array:
    """log(1 + exp(x))."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def sigmoid(input: Array) -> Answer:
    """1 / (1 + exp(-x))"""
    y, complement = logistic(input)
    slope = y * complement
    cond = product(magnitude(slope), magnitude(input))
    p, q = as_float64(y), as_float64(complement)
    # The usual gradient, y - y², keeps the left tail and loses the right one.
    return activation(
        input,
        Exact(y, p, cond=cond, lost=lambda u: in_sigmoid(u, p, q)),
        Exact(slope, p * (1 + p), cond=cond, lost=lambda u: in_sigmoid_slope(u, p, q)),
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def tanh(input: Array) -> Answer:
    """(exp(2x) - 1) / (exp(2x) + 1)"""
    y = np.tanh(input)
    up, down = logistic(2 * input)
    size, slope = magnitude(y), 4 * up * down
    in_value = steps(3, size)  # m/(m + 2), where m is expm1(2x)

    def in_slope(u: float) -> Array:
        """As 1 - y² of the output, or by autodiff through that quotient."""
        output, square, quotient_rule = 2 * size * in_value(u), u * size * size, 4 * u * slope
        return saturating(output + square, slope) + quotient_rule

    return activation(input, Exact(y, size, lost=in_value), Exact(slope, 1.0, lost=in_slope))


def _tanh_shortfall(x: Array) -> Array:
    """x - tanh(x). Near 0 it is (x·cosh x - sinh x)/cosh x, whose series has one sign."""
    near = np.where(np.abs(x) < 1, x, 0)
    square, series = near * near, like(x, 0)
    for k in range(12, 0, -1):
        series = (series + 2 * k) * square / (2 * k * (2 * k + 1))
    return np.where(np.abs(x) < 1, near * series / np.cosh(near), x - np.tanh(x))


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def tanhshrink(input: Array) -> Answer:
    """x - tanh(x)"""
    y, gate = _tanh_shortfall(input), np.tanh(input)
    size, square = magnitude(gate), magnitude(gate * gate)

    def in_slope(u: float) -> Array:
        """As tanh², or by autodiff as 1 - (1 + tanh)·(1 - tanh), which cancels near 0."""
        return 8 * u * square + saturating(6 * u, size)

    value = Exact(y, magnitude(input), lost=lambda u: u * (3 * size + magnitude(y)))
    return activation(input, value, Exact(gate * gate, 1.0, lost=in_slope))


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def softsign(input: Array) -> Answer:
    """x / (1 + |x|)"""
    share = 1 / (1 + np.abs(input))
    y = np.where(np.isinf(input), np.sign(input), input * share)
    size, rest = magnitude(y), as_float64(share)
    # The quotient rule subtracts |x|/(1 + |x|)² from 1/(1 + |x|), and may multiply by x last.
    scale, gain = rest * (1 + size), 2 + finite(magnitude(input))
    slope = Exact(share * share, scale, gain=gain, lost=steps(4, scale))
    in_value = steps(3, size)  # the sum, its reciprocal and the product
    return activation(input, Exact(y, size, lost=in_value), slope, factor_gain=gain)


def _two_slopes(input: Array, negative_slope: Array) -> Answer:
    slopes = np.where(input > 0, 1, negative_slope)
    y = np.where(np.isnan(input), input, product(slopes, input))
    left, at_kink = as_float64(negative_slope), input == 0
    kink = Kink(at_kink, np.minimum(left, 1), np.maximum(left, 1))
    slope_scale = np.where(at_kink, np.maximum(np.abs(left), 1), magnitude(slopes))
    size, is_left = magnitude(y), input < 0
    # On the left the slope is rounded to the dtype, and then its product. The right is exact.
    return activation(
        input,
        Exact(y, size, gain=1 + np.abs(left), lost=steps(2 * is_left, size)),
        Exact(slopes, slope_scale, kink=kink, lost=steps(is_left, slope_scale)),
    )


@op(families=ACTIVATION_FAMILIES, elementwise=True)
def relu(input: Array) -> Answer:
    """max(x, 0)"""
    return _two_slopes(input, like(input, 0))


def _leaky(input: Array, slope: Array) -> Answer:
    answer = _two_slopes(input, slope)
    # A zero slope times -inf is 0 as a limit and NaN as a product; either is defensible.
    judged = ~((slope == 0) & (input == -np.inf))
    return replace(answer, value=replace(answer.value, judged=judged))


_OTHER_SLOPES = {
    f"slope={slope}": holding(f"negative slope is {slope}, not 0.01", negative_slope=float(slope))
    for slope in (0.2, 0.3, 0.1, 0.25, 0.02, 0.05, 0.125, 0.5, 0.001, 0)
} | {"slope=0.01": holding("negative_slope is ignored", negative_slope=0.01)}


@op(
    families=ACTIVATION_FAMILIES,
    elementwise=True,
    conventions=_OTHER_SLOPES,
)
def leaky_relu(input: Array, negative_slope: float = 0.01) -> Answer:
    """x if x > 0, else negative_slope·x"""
    return _leaky(input, like(input, negative_slope))


def _one_or_per_channel(input: Array, weight: Array) -> None:
    require_shape("weight", weight, (1,), input.shape[1:2] or (1,), ())


def _channels_last(plain: Definition, input: Array, weight: Array) -> Answer:
    require_shape("weight", weight, (1,), input.shape[-1:], ())
    return _learned_slopes(input, weight, axis=input.ndim - 1)


@op(
    families=PRELU_FAMILIES,
    companions={"weight": PRELU_WEIGHTS},
    validate=_one_or_per_channel,
    tensors={"input": PER_CHANNEL, "weight": Tensor("c", gradient=True)},
    outputs={"value": PER_CHANNEL},
    probe=slopes_probe,
    ranks=(2, 3, 4),
    conventions={
        "channels-last": Convention("channel axis is last", _channels_last, moved_channels)
    },
)
def prelu(input: Array, weight: Array) -> Answer:
    """x if x > 0, else weight[c]·x, with channels c on axis 1"""
    return _learned_slopes(input, weight, axis=1)


def _learned_slopes(input: Array, weight: Array, axis: int) -> Answer:
    shared = weight.size == 1
    answer = _leaky(input, weight.reshape(() if shared else (-1, *[1] * (input.ndim - axis - 1))))

    def by_weight(array: Array) -> Array:
        """One row for each weight, of the elements that it acts on."""
        rows = array if shared else np.moveaxis(array, axis, 0)
        return np.reshape(rows, (weight.size, input.size // max(1, weight.size)))

    def of_weight(upstream: Array) -> Exact:
        over, addends = sums(), by_weight(np.where(input < 0, input * upstream, 0))

        def summed(name: str, part: Callable[[], Array]) -> Array:
            return over.total(name, part).reshape(weight.shape)

        terms = summed("terms", lambda: magnitude(addends).sum(1))
        return Exact(
            summed("value", lambda: total(addends, 1)),
            terms,
            terms=terms,
            drift=(over.drift(addends, 1) * terms.reshape(-1, 1)).reshape(weight.shape),
            gain=1 + summed("gain", lambda: by_weight(1 + magnitude(upstream)).sum(1)),
            judged=np.asarray(summed("odd", lambda: by_weight(~np.isfinite(input)).sum(1)) == 0),
            lost=steps(1 + levels(over.count(addends.shape[1])), terms),  # products, and their sum
        )

    def pullback(upstream: Array) -> Gradients:
        return {**answer.pullback(upstream), "weight": partial(of_weight, upstream)}

    return Answer(answer.value, pullback)
