"""Keras's own losses and activations. What it lacks is composed soundly."""

from typing import Any

import keras

from opgauge import Unsupported
from opgauge_backends.keras.composing import (
    classes_last,
    dtype_of,
    kept_labels,
    reduce,
    times,
    weighted,
    widen,
)
from opgauge_backends.keras.ctc import ctc_loss as ctc_loss

Tensor = Any


def precision(x: Tensor) -> dict[str, str]:
    """A loss computes in float32 and returns that, so only a user of float64 names a dtype."""
    return {"dtype": "float64"} if dtype_of(x) == "float64" else {}


def each_element(
    loss: Any, x: Tensor, target: Tensor, reduction: str, weight: Tensor = None, **options: Any
) -> Tensor:
    """Keras averages the last axis first."""
    if weight is not None:
        weight = keras.ops.broadcast_to(weight, x.shape)
    function = loss(reduction=reduction, **precision(x), **options)
    return function(target[..., None], x[..., None], sample_weight=weight)


def weighted_mean(reduction: str, weight: Tensor) -> str:
    return "mean_with_sample_weight" if reduction == "mean" and weight is not None else reduction


def l1_loss(x: Tensor, target: Tensor, reduction: str, weight: Tensor = None) -> Tensor:
    loss = keras.losses.MeanAbsoluteError
    return each_element(loss, x, target, weighted_mean(reduction, weight), weight)


def mse_loss(x: Tensor, target: Tensor, reduction: str, weight: Tensor = None) -> Tensor:
    loss = keras.losses.MeanSquaredError
    return each_element(loss, x, target, weighted_mean(reduction, weight), weight)


def smooth_l1_loss(x: Tensor, target: Tensor, reduction: str, beta: float) -> Tensor:
    error = widen(x) - widen(target)
    losses = keras.ops.abs(error) - beta / 2
    if beta:
        inside = keras.ops.abs(error) < beta
        small = keras.ops.where(inside, error, keras.ops.zeros_like(error))
        losses = keras.ops.where(inside, small * small / (2 * beta), losses)
    return keras.ops.cast(reduce(losses, reduction), x.dtype)


def huber_loss(
    x: Tensor, target: Tensor, reduction: str, delta: float, weight: Tensor = None
) -> Tensor:
    return each_element(keras.losses.Huber, x, target, reduction, weight, delta=delta)


def binary_cross_entropy(
    x: Tensor, target: Tensor, reduction: str, weight: Tensor = None
) -> Tensor:
    return each_element(keras.losses.BinaryCrossentropy, x, target, reduction, weight)


def binary_cross_entropy_with_logits(
    x: Tensor, target: Tensor, reduction: str, weight: Tensor = None, pos_weight: Tensor = None
) -> Tensor:
    if pos_weight is None:
        loss = keras.losses.BinaryCrossentropy
        return each_element(loss, x, target, reduction, weight, from_logits=True)
    logits, t = widen(x), widen(target)
    losses = times(weighted(t, pos_weight), -keras.activations.log_sigmoid(logits))
    losses += times(1 - t, -keras.activations.log_sigmoid(-logits))
    return keras.ops.cast(reduce(weighted(losses, weight), reduction), x.dtype)


def nll_loss(
    x: Tensor,
    target: Tensor,
    reduction: str,
    weight: Tensor = None,
    ignore_index: int | None = None,
) -> Tensor:
    log_p, kept = classes_last(widen(x)), kept_labels(target, ignore_index)
    labels = keras.ops.where(kept, target, keras.ops.zeros_like(target))
    shares = keras.ops.cast(kept, dtype_of(log_p))
    if weight is not None:
        shares *= keras.ops.take(widen(weight), labels)
    picked = keras.ops.take_along_axis(log_p, labels[..., None], -1)[..., 0]
    return keras.ops.cast(reduce(times(shares, -picked), reduction, shares), x.dtype)


def is_unnormalised(mass: Tensor) -> bool:
    """By more than bfloat16's rounding. Only on TensorFlow does the gradient depend on that."""
    if keras.backend.backend() != "tensorflow":
        return False
    return bool(keras.ops.any(keras.ops.abs(keras.ops.sum(widen(mass), -1) - 1) > 0.01))


def cross_entropy(
    x: Tensor,
    target: Tensor,
    reduction: str,
    label_smoothing: float,
    weight: Tensor = None,
    ignore_index: int | None = None,
) -> Tensor:
    logits, dense = classes_last(x), target.shape == x.shape
    options = {"from_logits": True, **precision(x)}
    if dense and weight is None:
        if is_unnormalised(classes_last(target)):
            raise Unsupported("Keras requires each row of targets to sum to 1")
        loss = keras.losses.CategoricalCrossentropy
        function = loss(label_smoothing=label_smoothing, reduction=reduction, **options)
        return function(classes_last(target), logits)
    classes, shares = logits.shape[-1], None
    if dense:
        mass, kept = classes_last(widen(target)), keras.ops.ones_like(logits, "bool")
    else:
        kept = kept_labels(target, ignore_index)
        labels = keras.ops.where(kept, target, 0)
        if weight is not None:
            shares = keras.ops.take(weight, labels)
        if not label_smoothing and len(x.shape) > 1:
            loss = keras.losses.SparseCategoricalCrossentropy
            reduction = weighted_mean(reduction, weight)
            function = loss(ignore_class=ignore_index, reduction=reduction, **options)
            return function(target, logits, sample_weight=shares)
        shares = weighted(keras.ops.cast(kept, dtype_of(widen(x))), shares)
        mass, kept = keras.ops.one_hot(labels, classes, dtype=dtype_of(shares)), kept[..., None]
    mass = weighted((1 - label_smoothing) * mass + label_smoothing / classes, weight)
    log_p = keras.activations.log_softmax(keras.ops.where(kept, widen(logits), 0))
    losses = keras.ops.sum(times(keras.ops.where(kept, mass, 0), -log_p), -1)
    return keras.ops.cast(reduce(losses, reduction, shares), x.dtype)


def kl_div(x: Tensor, target: Tensor, reduction: str, log_target: bool) -> Tensor:
    """Keras takes probabilities on both sides. Making them is our step, so it is done widely."""
    q, p = keras.ops.exp(widen(x)), keras.ops.exp(widen(target)) if log_target else target
    if reduction == "batchmean":
        rows = ([*x.shape, 1][0], -1)
        function = keras.losses.KLDivergence(**precision(x))
        return function(keras.ops.reshape(p, rows), keras.ops.reshape(q, rows))
    return each_element(keras.losses.KLDivergence, q, p, reduction)


def poisson_nll_loss(
    x: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: str
) -> Tensor:
    if log_input or full or eps != keras.config.epsilon():
        raise Unsupported("Keras's Poisson loss takes a rate, has its own eps, and is never full")
    return each_element(keras.losses.Poisson, x, target, reduction)


def sigmoid(x: Tensor) -> Tensor:
    return keras.activations.sigmoid(x)


def tanh(x: Tensor) -> Tensor:
    return keras.activations.tanh(x)


def relu(x: Tensor) -> Tensor:
    return keras.activations.relu(x)


def leaky_relu(x: Tensor, negative_slope: float) -> Tensor:
    return keras.activations.leaky_relu(x, negative_slope)


def prelu(x: Tensor, weight: Tensor) -> Tensor:
    shape = [] if tuple(weight.shape) in ((), (1,)) else [-1, *[1] * (len(x.shape) - 2)]
    slopes = keras.ops.reshape(widen(weight), shape)
    return keras.ops.cast(keras.ops.where(x > 0, widen(x), slopes * widen(x)), x.dtype)


def softplus(x: Tensor, beta: float, threshold: float) -> Tensor:
    if beta == 1:
        return keras.activations.softplus(x)
    z = widen(x)
    linear = beta * z > 40  # where the rest is lost in any dtype, and beta·x might overflow
    curved = (
        -keras.activations.log_sigmoid(-beta * keras.ops.where(linear, keras.ops.zeros_like(z), z))
        / beta
    )
    return keras.ops.cast(keras.ops.where(linear, z, curved), x.dtype)


def logsigmoid(x: Tensor) -> Tensor:
    return keras.activations.log_sigmoid(x)


def elu(x: Tensor, alpha: float) -> Tensor:
    return keras.activations.elu(x, alpha)


def silu(x: Tensor) -> Tensor:
    return keras.activations.silu(x)


def mish(x: Tensor) -> Tensor:
    return keras.activations.mish(x)


def gelu(x: Tensor, approximate: str) -> Tensor:
    return keras.activations.gelu(x, approximate=approximate == "tanh")


def softmax(x: Tensor, dim: int) -> Tensor:
    return keras.activations.softmax(x, axis=dim)


def log_softmax(x: Tensor, dim: int) -> Tensor:
    return keras.activations.log_softmax(x, axis=dim)


def relu6(x: Tensor) -> Tensor:
    return keras.activations.relu6(x)


def hardtanh(x: Tensor, min_val: float, max_val: float) -> Tensor:
    if (min_val, max_val) != (-1, 1):
        raise Unsupported("Keras's hard_tanh has no other bounds than -1 and 1")
    return keras.activations.hard_tanh(x)


def hardsigmoid(x: Tensor) -> Tensor:
    return keras.activations.hard_sigmoid(x)


def hardswish(x: Tensor) -> Tensor:
    return keras.activations.hard_swish(x)


def selu(x: Tensor) -> Tensor:
    return keras.activations.selu(x)


def celu(x: Tensor, alpha: float) -> Tensor:
    return keras.activations.celu(x, alpha)


def softsign(x: Tensor) -> Tensor:
    return keras.activations.softsign(x)


def tanhshrink(x: Tensor) -> Tensor:
    return keras.activations.tanh_shrink(x)


def softshrink(x: Tensor, lambd: float) -> Tensor:
    return keras.activations.soft_shrink(x, lambd)


def hardshrink(x: Tensor, lambd: float) -> Tensor:
    return keras.activations.hard_shrink(x, lambd)


def threshold(x: Tensor, threshold: float, value: float) -> Tensor:
    return keras.activations.threshold(x, threshold, value)


def glu(x: Tensor, dim: int) -> Tensor:
    return keras.activations.glu(x, dim)


COMPOSED: dict[str, tuple[str, ...]] = {
    "smooth_l1_loss": ("input",),
    "binary_cross_entropy_with_logits": ("pos_weight",),
    "nll_loss": ("input",),
    "cross_entropy": ("label_smoothing",),
    "prelu": ("input",),
    "softplus": ("beta",),
}
