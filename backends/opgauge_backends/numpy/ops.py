"""Ordinary NumPy and SciPy code, forward only. It shares nothing with the exact definitions."""

from typing import Any

import numpy as np
from scipy import special

Array = Any


def widen(x: Array) -> Array:
    """Composed ops work in float32 at least: NumPy sums bfloat16 in bfloat16."""
    return x.astype(np.promote_types(x.dtype, np.float32))


def reduce(losses: Array, reduction: str, dtype: Any, shares: Array = None) -> Array:
    if reduction == "sum":
        losses = losses.sum()
    elif reduction == "mean":
        losses = losses.mean() if shares is None else losses.sum() / shares.sum()
    return losses.astype(dtype)


def weighted(losses: Array, weight: Array) -> Array:
    return losses if weight is None else losses * widen(weight)


def l1_loss(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    losses = weighted(np.abs(widen(x) - widen(target)), weight)
    return reduce(losses, reduction, x.dtype, None if weight is None else widen(weight))


def mse_loss(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    losses = weighted(np.square(widen(x) - widen(target)), weight)
    return reduce(losses, reduction, x.dtype, None if weight is None else widen(weight))


def smooth_l1_loss(x: Array, target: Array, reduction: str, beta: float) -> Array:
    error = np.abs(widen(x) - widen(target))
    losses = np.where(error < beta, 0.5 * error * (error / beta), error - 0.5 * beta)
    return reduce(losses, reduction, x.dtype)


def huber_loss(
    x: Array, target: Array, reduction: str, delta: float, weight: Array = None
) -> Array:
    error = widen(x) - widen(target)
    return reduce(
        weighted(special.huber(error.dtype.type(delta), error), weight), reduction, x.dtype
    )


def binary_cross_entropy(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    p, t = widen(x), widen(target)
    losses = -(special.xlogy(t, p) + special.xlog1py(1 - t, -p))
    return reduce(weighted(losses, weight), reduction, x.dtype)


def times(factor: Array, values: Array) -> Array:
    """A product in which 0·inf is 0."""
    return np.where(factor == 0, 0, factor * values)


def binary_cross_entropy_with_logits(
    x: Array, target: Array, reduction: str, weight: Array = None, pos_weight: Array = None
) -> Array:
    logits, t = widen(x), widen(target)
    losses = times(weighted(t, pos_weight), -special.log_expit(logits))
    losses = losses + times(1 - t, -special.log_expit(-logits))
    return reduce(weighted(losses, weight), reduction, x.dtype)


def classes_last(x: Array) -> Array:
    return np.moveaxis(x, min(1, x.ndim - 1), -1)


def pick(log_p: Array, target: Array, weight: Array, ignore_index: int | None) -> Any:
    """Each label's weighted negative log-probability, and its weight."""
    kept = target != ignore_index
    labels = np.where(kept, target, 0)
    shares = np.where(kept, 1 if weight is None else widen(weight)[labels], 0).astype(log_p.dtype)
    return times(shares, -np.take_along_axis(log_p, labels[..., None], -1)[..., 0]), shares


def nll_loss(
    x: Array, target: Array, reduction: str, weight: Array = None, ignore_index: int | None = None
) -> Array:
    losses, shares = pick(classes_last(widen(x)), target, weight, ignore_index)
    return reduce(losses, reduction, x.dtype, shares)


def cross_entropy(
    x: Array,
    target: Array,
    reduction: str,
    label_smoothing: float,
    weight: Array = None,
    ignore_index: int | None = None,
) -> Array:
    log_p = special.log_softmax(classes_last(widen(x)), axis=-1)
    if target.shape == x.shape:
        mass = (1 - label_smoothing) * classes_last(widen(target))
        mass = weighted(mass + label_smoothing / log_p.shape[-1], weight)
        return reduce(times(mass, -log_p).sum(-1), reduction, x.dtype)
    losses, shares = pick(log_p, target, weight, ignore_index)
    if label_smoothing:
        uniform = np.where(target != ignore_index, weighted(-log_p, weight).mean(-1), 0)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    return reduce(losses, reduction, x.dtype, shares)


def kl_div(x: Array, target: Array, reduction: str, log_target: bool) -> Array:
    t = widen(target)
    p, log_p = (np.exp(t), t) if log_target else (t, np.log(t))
    losses = times(p, log_p - widen(x))
    if reduction == "batchmean":
        return (losses.sum() / len(np.atleast_1d(x))).astype(x.dtype)
    return reduce(losses, reduction, x.dtype)


def sigmoid(x: Array) -> Array:
    return special.expit(x)


def tanh(x: Array) -> Array:
    return np.tanh(x)


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def leaky_relu(x: Array, negative_slope: float) -> Array:
    return np.where(x > 0, x, x * x.dtype.type(negative_slope))


def prelu(x: Array, weight: Array) -> Array:
    slopes = weight.reshape(() if weight.size == 1 else (-1, *[1] * (x.ndim - 2)))
    return np.where(x > 0, x, x * slopes)


def softplus(x: Array, beta: float, threshold: float) -> Array:
    if beta == 1:
        return special.softplus(x)
    return (np.maximum(widen(x), 0) + special.softplus(-beta * np.abs(widen(x))) / beta).astype(
        x.dtype
    )


def logsigmoid(x: Array) -> Array:
    return special.log_expit(x)


def elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(widen(x))).astype(x.dtype)


def silu(x: Array) -> Array:
    return times(special.expit(widen(x)), widen(x)).astype(x.dtype)


def mish(x: Array) -> Array:
    return times(np.tanh(special.softplus(widen(x))), widen(x)).astype(x.dtype)


def gelu(x: Array, approximate: str) -> Array:
    z = widen(x)
    if approximate == "tanh":
        return times(special.expit((8 / np.pi) ** 0.5 * (z + 0.044715 * z**3)), z).astype(x.dtype)
    return times(special.ndtr(z), z).astype(x.dtype)


def softmax(x: Array, dim: int) -> Array:
    return special.softmax(x, axis=dim)


def log_softmax(x: Array, dim: int) -> Array:
    return special.log_softmax(x, axis=dim)


COMPOSED = {
    "l1_loss": ("input",),
    "mse_loss": ("input",),
    "smooth_l1_loss": ("input",),
    "huber_loss": ("input",),
    "binary_cross_entropy": ("input",),
    "binary_cross_entropy_with_logits": ("input",),
    "nll_loss": ("input",),
    "cross_entropy": ("input",),
    "kl_div": ("input",),
    "relu": ("input",),
    "leaky_relu": ("input",),
    "prelu": ("input",),
    "softplus": ("beta",),
    "elu": ("input",),
    "silu": ("input",),
    "mish": ("input",),
    "gelu": ("input",),
}
