"""The calls that users of tf.nn make, and sound compositions of what it lacks."""

from typing import Any

import tensorflow as tf

from opgauge import Unsupported
from opgauge_backends.tensorflow.ctc import ctc_loss as ctc_loss

Tensor = Any


def widen(x: Tensor) -> Tensor:
    """Composed ops work in float32 at least."""
    return x if x.dtype == tf.float64 else tf.cast(x, tf.float32)


def reduce(losses: Tensor, reduction: str, shares: Tensor = None) -> Tensor:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return tf.reduce_sum(losses)
    if shares is None:
        return tf.reduce_mean(losses)
    return tf.reduce_sum(losses) / tf.reduce_sum(widen(shares))


def weighted(losses: Tensor, weight: Tensor) -> Tensor:
    return losses if weight is None else widen(losses) * widen(weight)


def times(factor: Tensor, values: Tensor) -> Tensor:
    """A product in which 0·inf is 0."""
    return factor * tf.where(factor == 0, tf.zeros_like(values), values)


def require_one_dtype(x: Tensor, target: Tensor) -> None:
    if target.dtype != x.dtype:
        raise Unsupported("TensorFlow's call needs the target in the input's dtype")


def l1_loss(x: Tensor, target: Tensor, reduction: str, weight: Tensor = None) -> Tensor:
    losses = weighted(tf.abs(widen(x) - widen(target)), weight)
    return tf.cast(reduce(losses, reduction, weight), x.dtype)


def mse_loss(x: Tensor, target: Tensor, reduction: str, weight: Tensor = None) -> Tensor:
    require_one_dtype(x, target)
    losses = weighted(tf.math.squared_difference(x, target), weight)
    return tf.cast(reduce(losses, reduction, weight), x.dtype)


def smoothed(error: Tensor, beta: float) -> Tensor:
    inside = tf.abs(error) < beta
    quadratic = tf.square(tf.where(inside, error, tf.zeros_like(error))) / (2 * beta)
    return tf.where(inside, quadratic, tf.abs(error) - beta / 2)


def smooth_l1_loss(x: Tensor, target: Tensor, reduction: str, beta: float) -> Tensor:
    if beta == 0:
        return l1_loss(x, target, reduction)
    return tf.cast(reduce(smoothed(widen(x) - widen(target), beta), reduction), x.dtype)


def huber_loss(
    x: Tensor, target: Tensor, reduction: str, delta: float, weight: Tensor = None
) -> Tensor:
    losses = weighted(delta * smoothed(widen(x) - widen(target), delta), weight)
    return tf.cast(reduce(losses, reduction), x.dtype)


def binary_cross_entropy(
    x: Tensor, target: Tensor, reduction: str, weight: Tensor = None
) -> Tensor:
    p, t = widen(x), widen(target)
    # The inner `where` keeps 0/0 out of the gradient of a certain, right prediction.
    losses = -t * tf.math.log(tf.where(t == 0, tf.ones_like(p), p))
    losses -= (1 - t) * tf.math.log1p(-tf.where(t == 1, tf.zeros_like(p), p))
    return tf.cast(reduce(weighted(losses, weight), reduction), x.dtype)


def binary_cross_entropy_with_logits(
    x: Tensor, target: Tensor, reduction: str, weight: Tensor = None, pos_weight: Tensor = None
) -> Tensor:
    require_one_dtype(x, target)
    if pos_weight is None:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(target, x)
    else:
        losses = tf.nn.weighted_cross_entropy_with_logits(target, x, pos_weight)
    return tf.cast(reduce(weighted(losses, weight), reduction), x.dtype)


def classes_last(x: Tensor) -> Tensor:
    rank = len(x.shape)
    return x if rank < 3 else tf.transpose(x, [0, *range(2, rank), 1])


def kept_labels(target: Tensor, ignore_index: int | None) -> Tensor:
    return tf.ones_like(target, tf.bool) if ignore_index is None else target != ignore_index


def pick(log_p: Tensor, target: Tensor, weight: Tensor, ignore_index: int | None) -> Any:
    """Each label's weighted negative log-probability, and its weight."""
    kept = kept_labels(target, ignore_index)
    labels = tf.where(kept, target, tf.zeros_like(target))
    shares = tf.cast(kept, log_p.dtype)
    if weight is not None:
        shares *= tf.gather(widen(weight), labels)
    rank = len(target.shape)
    return times(shares, -tf.gather(log_p, labels, axis=rank, batch_dims=rank)), shares


def nll_loss(
    x: Tensor,
    target: Tensor,
    reduction: str,
    weight: Tensor = None,
    ignore_index: int | None = None,
) -> Tensor:
    losses, shares = pick(classes_last(widen(x)), target, weight, ignore_index)
    return tf.cast(reduce(losses, reduction, shares), x.dtype)


def is_unnormalised(mass: Tensor) -> bool:
    """By more than bfloat16's rounding. A traced call has no values, so it cannot tell."""
    if not tf.executing_eagerly():
        return False
    return bool(tf.reduce_any(tf.abs(tf.reduce_sum(widen(mass), -1) - 1) > 0.01))


def cross_entropy(
    x: Tensor,
    target: Tensor,
    reduction: str,
    label_smoothing: float,
    weight: Tensor = None,
    ignore_index: int | None = None,
) -> Tensor:
    logits, dense = classes_last(x), target.shape == x.shape
    if weight is None and ignore_index is None and not label_smoothing:
        if dense and is_unnormalised(classes_last(target)):
            raise Unsupported("TensorFlow requires each row of targets to sum to 1")
        if dense:
            losses = tf.nn.softmax_cross_entropy_with_logits(classes_last(target), logits)
        else:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(target, logits)
        return reduce(losses, reduction)
    if dense:
        mass = (1 - label_smoothing) * classes_last(widen(target))
        mass = weighted(mass + label_smoothing / logits.shape[-1], weight)
        losses = tf.reduce_sum(times(mass, -tf.nn.log_softmax(widen(logits))), -1)
        return tf.cast(reduce(losses, reduction), x.dtype)
    kept, logits = kept_labels(target, ignore_index)[..., None], widen(logits)
    log_p = tf.nn.log_softmax(tf.where(kept, logits, tf.zeros_like(logits)))
    losses, shares = pick(log_p, target, weight, ignore_index)
    if label_smoothing:
        uniform = tf.reduce_mean(weighted(-log_p, weight) * tf.cast(kept, log_p.dtype), -1)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    return tf.cast(reduce(losses, reduction, shares), x.dtype)


def kl_div(x: Tensor, target: Tensor, reduction: str, log_target: bool) -> Tensor:
    t = widen(target)
    p, log_p = (tf.exp(t), t) if log_target else (t, tf.math.log(t))
    losses = times(p, log_p - widen(x))
    if reduction == "batchmean":
        return tf.cast(tf.reduce_sum(losses) / [*x.shape, 1][0], x.dtype)
    return tf.cast(reduce(losses, reduction), x.dtype)


def poisson_nll_loss(
    x: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: str
) -> Tensor:
    if not log_input:
        raise Unsupported("TensorFlow's Poisson loss takes only the logarithm of the rate")
    require_one_dtype(x, target)
    return reduce(tf.nn.log_poisson_loss(target, x, compute_full_loss=full), reduction)


def sigmoid(x: Tensor) -> Tensor:
    return tf.nn.sigmoid(x)


def tanh(x: Tensor) -> Tensor:
    return tf.nn.tanh(x)


def relu(x: Tensor) -> Tensor:
    return tf.nn.relu(x)


def leaky_relu(x: Tensor, negative_slope: float) -> Tensor:
    return tf.nn.leaky_relu(x, negative_slope)


def prelu(x: Tensor, weight: Tensor) -> Tensor:
    shared = weight.shape.num_elements() == 1
    slopes = tf.reshape(widen(weight), [] if shared else [-1, *[1] * (len(x.shape) - 2)])
    return tf.cast(tf.where(x > 0, widen(x), slopes * widen(x)), x.dtype)


def softplus(x: Tensor, beta: float, threshold: float) -> Tensor:
    if beta == 1:
        return tf.nn.softplus(x)
    z = widen(x)
    linear = beta * z > 40  # where the rest is lost in any dtype, and beta·x might overflow
    curved = tf.nn.softplus(beta * tf.where(linear, tf.zeros_like(z), z)) / beta
    return tf.cast(tf.where(linear, z, curved), x.dtype)


def logsigmoid(x: Tensor) -> Tensor:
    return tf.math.log_sigmoid(x)


def elu(x: Tensor, alpha: float) -> Tensor:
    if alpha == 1:
        return tf.nn.elu(x)
    z = widen(x)
    left = alpha * tf.math.expm1(tf.where(z > 0, tf.zeros_like(z), z))
    return tf.cast(tf.where(z > 0, z, left), x.dtype)


def silu(x: Tensor) -> Tensor:
    return tf.nn.silu(x)


def mish(x: Tensor) -> Tensor:
    z = widen(x)
    # Beyond these the gate is exactly 0 or 1, and x times an upstream might overflow.
    near = tf.where(z < -800, -800 * tf.ones_like(z), tf.where(z > 40, tf.zeros_like(z), z))
    return tf.cast(tf.where(z > 40, z, near * tf.tanh(tf.nn.softplus(near))), x.dtype)


def gelu(x: Tensor, approximate: str) -> Tensor:
    return tf.nn.gelu(x, approximate=approximate == "tanh")


def softmax(x: Tensor, dim: int) -> Tensor:
    return tf.nn.softmax(x, axis=dim)


def log_softmax(x: Tensor, dim: int) -> Tensor:
    return tf.nn.log_softmax(x, axis=dim)


def relu6(x: Tensor) -> Tensor:
    return tf.nn.relu6(x)


def selu(x: Tensor) -> Tensor:
    return tf.nn.selu(x)


def softsign(x: Tensor) -> Tensor:
    return tf.nn.softsign(x)


COMPOSED = {
    "l1_loss": ("input",),
    "mse_loss": ("weight",),
    "smooth_l1_loss": ("input",),
    "huber_loss": ("input",),
    "binary_cross_entropy": ("input",),
    "binary_cross_entropy_with_logits": ("weight",),
    "nll_loss": ("input",),
    "cross_entropy": ("weight", "ignore_index", "label_smoothing"),
    "kl_div": ("input",),
    "prelu": ("input",),
    "softplus": ("beta",),
    "elu": ("alpha",),
    "mish": ("input",),
}
