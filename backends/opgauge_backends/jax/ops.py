"""The calls that users of jax.nn and optax make, and sound compositions of what those lack.

optax is imported where it is used, so that an environment with JAX alone can run the rest.
"""

from typing import Any

import jax
import jax.numpy as jnp

from opgauge import Unsupported
from opgauge_backends.jax.ctc import ctc_loss as ctc_loss

Array = Any


def widen(x: Array) -> Array:
    """Composed ops work in float32 at least."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def reduce(losses: Array, reduction: str, shares: Array = None) -> Array:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    return losses.mean() if shares is None else losses.sum() / widen(shares).sum()


def weighted(losses: Array, weight: Array) -> Array:
    return losses if weight is None else widen(losses) * widen(weight)


def times(factor: Array, values: Array) -> Array:
    """A product in which 0·inf is 0."""
    return factor * jnp.where(factor == 0, 0, values)


def l1_loss(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    losses = weighted(jnp.abs(widen(x) - widen(target)), weight)
    return reduce(losses, reduction, weight).astype(x.dtype)


def mse_loss(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    import optax

    losses = weighted(optax.losses.squared_error(x, target), weight)
    return reduce(losses, reduction, weight).astype(x.dtype)


def smooth_l1_loss(x: Array, target: Array, reduction: str, beta: float) -> Array:
    if beta == 0:
        return l1_loss(x, target, reduction)
    error = widen(x) - widen(target)
    inside = jnp.abs(error) < beta
    quadratic = jnp.square(jnp.where(inside, error, 0)) / (2 * beta)
    losses = jnp.where(inside, quadratic, jnp.abs(error) - beta / 2)
    return reduce(losses, reduction).astype(x.dtype)


def huber_loss(
    x: Array, target: Array, reduction: str, delta: float, weight: Array = None
) -> Array:
    import optax

    losses = weighted(optax.losses.huber_loss(x, target, delta=delta), weight)
    return reduce(losses, reduction).astype(x.dtype)


def binary_cross_entropy(x: Array, target: Array, reduction: str, weight: Array = None) -> Array:
    p, t = widen(x), widen(target)
    # The inner `where` keeps 0/0 out of the gradient of a certain, right prediction.
    losses = -t * jnp.log(jnp.where(t == 0, 1, p)) - (1 - t) * jnp.log1p(-jnp.where(t == 1, 0, p))
    return reduce(weighted(losses, weight), reduction).astype(x.dtype)


def binary_cross_entropy_with_logits(
    x: Array, target: Array, reduction: str, weight: Array = None, pos_weight: Array = None
) -> Array:
    import optax

    if pos_weight is None:
        losses = optax.losses.sigmoid_binary_cross_entropy(x, target)
    else:
        logits, t = widen(x), widen(target)
        losses = times(weighted(t, pos_weight), jax.nn.softplus(-logits))
        losses += times(1 - t, jax.nn.softplus(logits))
    return reduce(weighted(losses, weight), reduction).astype(x.dtype)


def classes_last(x: Array) -> Array:
    return jnp.moveaxis(x, min(1, x.ndim - 1), -1)


def pick(log_p: Array, target: Array, weight: Array, ignore_index: int | None) -> Any:
    """Each label's weighted negative log-probability, and its weight."""
    kept = jnp.full(target.shape, True) if ignore_index is None else target != ignore_index
    labels = jnp.where(kept, target, 0)
    shares = jnp.where(kept, 1 if weight is None else widen(weight)[labels], 0).astype(log_p.dtype)
    return times(shares, -jnp.take_along_axis(log_p, labels[..., None], -1)[..., 0]), shares


def nll_loss(
    x: Array, target: Array, reduction: str, weight: Array = None, ignore_index: int | None = None
) -> Array:
    losses, shares = pick(classes_last(widen(x)), target, weight, ignore_index)
    return reduce(losses, reduction, shares).astype(x.dtype)


def cross_entropy(
    x: Array,
    target: Array,
    reduction: str,
    label_smoothing: float,
    weight: Array = None,
    ignore_index: int | None = None,
) -> Array:
    import optax

    logits = classes_last(x)
    if target.shape == x.shape:
        mass = classes_last(target)
        if label_smoothing:
            mass = optax.losses.smooth_labels(mass, label_smoothing)
        if weight is None:
            return reduce(optax.losses.softmax_cross_entropy(logits, mass), reduction)
        losses = times(weighted(mass, weight), -jax.nn.log_softmax(widen(logits))).sum(-1)
        return reduce(losses, reduction).astype(x.dtype)
    if weight is None and ignore_index is None and not label_smoothing:
        losses = optax.losses.softmax_cross_entropy_with_integer_labels(logits, target)
        return reduce(losses, reduction)
    kept = True if ignore_index is None else (target != ignore_index)[..., None]
    log_p = jax.nn.log_softmax(jnp.where(kept, widen(logits), 0))
    losses, shares = pick(log_p, target, weight, ignore_index)
    if label_smoothing:
        uniform = jnp.where(kept, weighted(-log_p, weight), 0).mean(-1)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    return reduce(losses, reduction, shares).astype(x.dtype)


def kl_div(x: Array, target: Array, reduction: str, log_target: bool) -> Array:
    import optax

    losses = optax.losses
    divergence = losses.kl_divergence_with_log_targets if log_target else losses.kl_divergence
    if reduction == "batchmean":
        rows = len(jnp.atleast_1d(x))
        return divergence(x.reshape(rows, -1), target.reshape(rows, -1)).mean()
    return reduce(divergence(x[..., None], target[..., None]), reduction)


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
    import optax

    if swap:
        raise Unsupported("optax's triplet loss has no swap")
    losses = optax.losses.triplet_margin_loss(
        anchor,
        positive,
        negative,
        norm_degree=int(p) if p.is_integer() else p,
        margin=margin,
        eps=eps,
    )
    return reduce(losses, reduction)


def sigmoid(x: Array) -> Array:
    return jax.nn.sigmoid(x)


def tanh(x: Array) -> Array:
    return jnp.tanh(x)


def relu(x: Array) -> Array:
    return jax.nn.relu(x)


def leaky_relu(x: Array, negative_slope: float) -> Array:
    return jax.nn.leaky_relu(x, negative_slope)


def prelu(x: Array, weight: Array) -> Array:
    slopes = widen(weight).reshape(() if weight.size == 1 else (-1, *[1] * (x.ndim - 2)))
    return jax.nn.leaky_relu(widen(x), slopes).astype(x.dtype)


def softplus(x: Array, beta: float, threshold: float) -> Array:
    if beta == 1:
        return jax.nn.softplus(x)
    z = widen(x)
    linear = beta * z > 40  # where the rest is lost in any dtype, and beta·x might overflow
    return jnp.where(linear, z, jax.nn.softplus(beta * jnp.where(linear, 0, z)) / beta).astype(
        x.dtype
    )


def logsigmoid(x: Array) -> Array:
    return jax.nn.log_sigmoid(x)


def elu(x: Array, alpha: float) -> Array:
    return jax.nn.elu(x, alpha)


def silu(x: Array) -> Array:
    return jax.nn.silu(x)


def mish(x: Array) -> Array:
    return jax.nn.mish(x)


def gelu(x: Array, approximate: str) -> Array:
    return jax.nn.gelu(x, approximate=approximate == "tanh")


def softmax(x: Array, dim: int) -> Array:
    return jax.nn.softmax(x, axis=dim)


def log_softmax(x: Array, dim: int) -> Array:
    return jax.nn.log_softmax(x, axis=dim)


def relu6(x: Array) -> Array:
    return jax.nn.relu6(x)


def hardtanh(x: Array, min_val: float, max_val: float) -> Array:
    if (min_val, max_val) != (-1, 1):
        raise Unsupported("JAX's hard_tanh has no other bounds than -1 and 1")
    return jax.nn.hard_tanh(x)


def hardsigmoid(x: Array) -> Array:
    return jax.nn.hard_sigmoid(x)


def hardswish(x: Array) -> Array:
    return jax.nn.hard_swish(x)


def selu(x: Array) -> Array:
    return jax.nn.selu(x)


def celu(x: Array, alpha: float) -> Array:
    return jax.nn.celu(x, alpha)


def softsign(x: Array) -> Array:
    return jax.nn.soft_sign(x)


def glu(x: Array, dim: int) -> Array:
    return jax.nn.glu(x, dim)


COMPOSED = {
    "l1_loss": ("input",),
    "mse_loss": ("weight",),
    "smooth_l1_loss": ("input",),
    "huber_loss": ("weight",),
    "binary_cross_entropy": ("input",),
    "binary_cross_entropy_with_logits": ("weight", "pos_weight"),
    "nll_loss": ("input",),
    "cross_entropy": ("weight", "ignore_index", "label_smoothing"),
    "prelu": ("input",),
    "softplus": ("beta",),
}
