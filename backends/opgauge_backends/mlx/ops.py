"""The calls that users of mlx.core and mlx.nn make, and sound compositions of what those lack."""

from typing import Any

import mlx.core as mx
import mlx.nn as nn

from opgauge import Unsupported

Array = Any


def widen(x: Array) -> Array:
    """Composed ops work in float32 at least."""
    return x if x.dtype == mx.float64 else x.astype(mx.float32)


def reduce(losses: Array, reduction: str, shares: Array = None) -> Array:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    return losses.mean() if shares is None else losses.sum() / widen(shares).sum()


def times(factor: Array, values: Array) -> Array:
    """A product in which 0·inf is 0."""
    return factor * mx.where(factor == 0, 0, values)


def l1_loss(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    if weight is None:
        return nn.losses.l1_loss(x, target, reduction)
    losses = nn.losses.l1_loss(widen(x), widen(target), "none") * widen(weight)
    return reduce(losses, reduction, weight).astype(x.dtype)


def mse_loss(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    if weight is None:
        return nn.losses.mse_loss(x, target, reduction)
    losses = nn.losses.mse_loss(widen(x), widen(target), "none") * widen(weight)
    return reduce(losses, reduction, weight).astype(x.dtype)


def smooth_l1_loss(x: Array, target: Array, reduction: str, beta: float) -> Array:
    return nn.losses.smooth_l1_loss(x, target, beta, reduction)


def huber_loss(
    x: Array, target: Array, reduction: str, delta: float, weight: Array = None
) -> Array:
    if weight is None:
        return nn.losses.huber_loss(x, target, delta, reduction)
    losses = nn.losses.huber_loss(widen(x), widen(target), delta) * widen(weight)
    return reduce(losses, reduction).astype(x.dtype)


def binary_cross_entropy(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    weights = None if weight is None else mx.broadcast_to(weight, x.shape)
    return nn.losses.binary_cross_entropy(
        x, target, weights, with_logits=False, reduction=reduction
    )


def binary_cross_entropy_with_logits(
    x: Array, target: Array, reduction: str, weight: Array = None, pos_weight: Array = None
) -> Array:
    if pos_weight is None:
        weights = None if weight is None else mx.broadcast_to(weight, x.shape)
        return nn.losses.binary_cross_entropy(x, target, weights, reduction=reduction)
    logits, t = widen(x), widen(target)
    losses = times(t * widen(pos_weight), mx.logaddexp(-logits, 0))
    losses = losses + times(1 - t, mx.logaddexp(logits, 0))
    return reduce(losses if weight is None else losses * widen(weight), reduction).astype(x.dtype)


def classes_last(x: Array) -> Array:
    return mx.moveaxis(x, min(1, x.ndim - 1), -1)


def pick(log_p: Array, target: Array, weight: Array, ignore_index: int | None) -> Any:
    """Each label's weighted negative log-probability, and its weight."""
    kept = mx.full(target.shape, True) if ignore_index is None else target != ignore_index
    labels = mx.where(kept, target, 0)
    shares = mx.where(kept, 1 if weight is None else widen(weight)[labels], 0).astype(log_p.dtype)
    return times(shares, nn.losses.nll_loss(log_p, labels)), shares


def nll_loss(
    x: Array, target: Array, reduction: str, weight: Array = None, ignore_index: int | None = None
) -> Array:
    if weight is None and ignore_index is None:
        return nn.losses.nll_loss(x, target, min(1, x.ndim - 1), reduction)
    losses, shares = pick(classes_last(widen(x)), target, weight, ignore_index)
    return reduce(losses, reduction, shares).astype(x.dtype)


def log_probabilities(logits: Array) -> Array:
    shifted = logits - mx.stop_gradient(logits.max(-1, keepdims=True))
    return shifted - mx.logsumexp(shifted, -1, keepdims=True)


def require_distributions(target: Array, axis: int) -> None:
    if mx.any(mx.abs(widen(target).sum(axis) - 1) > 0.01):  # more than bfloat16's rounding
        raise Unsupported("MLX's cross-entropy needs targets that sum to 1")


def cross_entropy(
    x: Array,
    target: Array,
    reduction: str,
    label_smoothing: float,
    weight: Array = None,
    ignore_index: int | None = None,
) -> Array:
    """MLX's `weights` are those of the rows, and not of the classes."""
    axis, is_soft = min(1, x.ndim - 1), target.shape == x.shape
    if weight is None and ignore_index is None:
        if label_smoothing == 1:
            raise Unsupported("MLX's label smoothing must be below 1")
        if is_soft:
            require_distributions(target, axis)
        return nn.losses.cross_entropy(x, target, None, axis, label_smoothing, reduction)
    logits, weights = classes_last(widen(x)), 1 if weight is None else widen(weight)
    if is_soft:
        mass = (1 - label_smoothing) * classes_last(widen(target))
        mass = mass + label_smoothing / logits.shape[-1]
        losses = times(mass * weights, -log_probabilities(logits)).sum(-1)
        return reduce(losses, reduction).astype(x.dtype)
    kept = True if ignore_index is None else (target != ignore_index)[..., None]
    log_p = log_probabilities(mx.where(kept, logits, 0))
    losses, shares = pick(log_p, target, weight, ignore_index)
    if label_smoothing:
        uniform = mx.where(kept, -log_p * weights, 0).mean(-1)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    return reduce(losses, reduction, shares).astype(x.dtype)


def kl_div(x: Array, target: Array, reduction: str, log_target: bool) -> Array:
    rows = len(mx.atleast_1d(x))
    if log_target and reduction == "batchmean":
        return nn.losses.kl_div_loss(x.reshape(rows, -1), target.reshape(rows, -1), -1, "mean")
    if log_target:
        return nn.losses.kl_div_loss(x[..., None], target[..., None], -1, reduction)
    p = widen(target)
    losses = times(p, mx.log(mx.where(p == 0, 1, p)) - widen(x))
    total = losses.sum() / rows if reduction == "batchmean" else reduce(losses, reduction)
    return total.astype(x.dtype)


def gaussian_nll_loss(
    x: Array, target: Array, var: Array, full: bool, eps: float, reduction: str
) -> Array:
    if var.shape != x.shape:
        raise Unsupported("MLX's Gaussian loss needs a variance for each element")
    return nn.losses.gaussian_nll_loss(x, target, var, full, eps, reduction)


def margin_ranking_loss(
    x: Array, other: Array, target: Array, margin: float, reduction: str
) -> Array:
    return nn.losses.margin_ranking_loss(x, other, target, margin, reduction)


def triplet_margin_loss(
    anchor: Array,
    positive: Array,
    negative: Array,
    margin: float,
    p: float,
    eps: float,
    swap: bool,
    reduction: str,
) -> Array:
    if swap:
        raise Unsupported("MLX's triplet loss has no swap")
    return nn.losses.triplet_loss(anchor, positive, negative, -1, p, margin, eps, reduction)


def sigmoid(x: Array) -> Array:
    return mx.sigmoid(x)


def tanh(x: Array) -> Array:
    return mx.tanh(x)


def relu(x: Array) -> Array:
    return nn.relu(x)


def leaky_relu(x: Array, negative_slope: float) -> Array:
    return nn.leaky_relu(x, negative_slope)


def prelu(x: Array, weight: Array) -> Array:
    return nn.prelu(x, weight.reshape(() if weight.size == 1 else (-1, *[1] * (x.ndim - 2))))


def softplus(x: Array, beta: float, threshold: float) -> Array:
    if beta == 1:
        return nn.softplus(x)
    z = widen(x)
    linear = beta * z > 40  # where the rest is lost in any dtype, and beta·x might overflow
    curve = mx.logaddexp(beta * mx.where(linear, 0, z), 0) / beta
    return mx.where(linear, z, curve).astype(x.dtype)


def logsigmoid(x: Array) -> Array:
    return nn.log_sigmoid(x)


def elu(x: Array, alpha: float) -> Array:
    return nn.elu(x, alpha)


def silu(x: Array) -> Array:
    return nn.silu(x)


def mish(x: Array) -> Array:
    return nn.mish(x)


def gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return nn.gelu_approx(x)
    return nn.gelu(x)


def softmax(x: Array, dim: int) -> Array:
    return mx.softmax(x, axis=dim)


def log_softmax(x: Array, dim: int) -> Array:
    return nn.log_softmax(x, axis=dim)


def softmin(x: Array, dim: int) -> Array:
    return nn.softmin(x, dim)


def relu6(x: Array) -> Array:
    return nn.relu6(x)


def hardtanh(x: Array, min_val: float, max_val: float) -> Array:
    return nn.hard_tanh(x, min_val, max_val)


def hardswish(x: Array) -> Array:
    return nn.hardswish(x)


def selu(x: Array) -> Array:
    return nn.selu(x)


def celu(x: Array, alpha: float) -> Array:
    return nn.celu(x, alpha)


def softsign(x: Array) -> Array:
    return nn.softsign(x)


def softshrink(x: Array, lambd: float) -> Array:
    return nn.softshrink(x, lambd)


def hardshrink(x: Array, lambd: float) -> Array:
    return nn.hard_shrink(x, lambd)


def glu(x: Array, dim: int) -> Array:
    return nn.glu(x, dim)


COMPOSED = {
    "l1_loss": ("weight",),
    "mse_loss": ("weight",),
    "huber_loss": ("weight",),
    "binary_cross_entropy_with_logits": ("pos_weight",),
    "nll_loss": ("weight", "ignore_index"),
    "cross_entropy": ("weight", "ignore_index"),
    "kl_div": ("input",),  # MLX's own call takes only logarithms, which are not the default
    "softplus": ("beta",),
}
