"""Ports to JAX."""

import jax
import jax.numpy as jnp

from kernels.registry import faulty, sound


def _wide(x):
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _finish(loss, reduction, dtype):
    if reduction == "mean":
        loss = loss.mean()
    elif reduction == "sum":
        loss = loss.sum()
    return loss.astype(dtype)


def _positive_part(z):
    return jnp.where(z < 0, 0, z)


@sound("hardtanh")
def hardtanh_selects(x, min_val=-1.0, max_val=1.0):
    v = _wide(x)
    return jnp.where(v <= min_val, min_val, jnp.where(v >= max_val, max_val, v)).astype(x.dtype)


@sound("selu")
def selu_widened(x):
    return jax.nn.selu(_wide(x)).astype(x.dtype)


@faulty("celu", "It is ELU: the exponent is not divided by alpha.")
def celu_as_elu(x, alpha=1.0):
    return jax.nn.elu(_wide(x), alpha).astype(x.dtype)


@sound("softsign")
def softsign_widened(x):
    v = _wide(x)
    return (v / (1 + jnp.abs(v))).astype(x.dtype)


@faulty("threshold", "Blending by a 0/1 mask turns -inf into NaN.")
def threshold_blended(x, threshold, value):
    v = _wide(x)
    keep = jnp.where(v > threshold, jnp.ones_like(v), jnp.zeros_like(v))
    return (v * keep + value * (1 - keep)).astype(x.dtype)


@sound("softmin")
def softmin_widened(x, dim=-1):
    return jax.nn.softmax(-_wide(x), axis=dim).astype(x.dtype)


@faulty("softmin", "It shifts by the whole tensor's minimum, so distant rows underflow to NaN.")
def softmin_global_shift(x, dim=-1):
    v = _wide(x)
    e = jnp.exp(jax.lax.stop_gradient(v.min()) - v)
    return (e / e.sum(dim, keepdims=True)).astype(x.dtype)


@faulty("glu", "The gate is SiLU, as in SwiGLU, instead of the sigmoid.")
def glu_silu_gate(x, dim=-1):
    a, b = jnp.split(_wide(x), 2, axis=dim)
    return (a * jax.nn.silu(b)).astype(x.dtype)


@sound("soft_margin_loss")
def soft_margin_softplus(x, target, reduction="mean"):
    return _finish(jax.nn.softplus(-_wide(target) * _wide(x)), reduction, x.dtype)


@faulty("hinge_embedding_loss", "The mean divides by the first axis, not by all the elements.")
def hinge_batch_mean(x, target, margin=1.0, reduction="mean"):
    v = _wide(x)
    loss = jnp.where(target == 1, v, _positive_part(margin - v))
    if reduction == "mean":
        return (loss.sum() / x.shape[0]).astype(x.dtype)
    return _finish(loss, reduction, x.dtype)


@sound("margin_ranking_loss")
def ranking_selects(x1, x2, target, margin=0.0, reduction="mean"):
    gap = _wide(x1) - _wide(x2)
    return _finish(_positive_part(margin - jnp.where(target > 0, gap, -gap)), reduction, x1.dtype)


@faulty("cosine_embedding_loss", "Squared norms are taken before widening and overflow float16.")
def cosine_narrow_norms(x1, x2, target, margin=0.0, reduction="mean"):
    def length(x):
        return jnp.sqrt(_wide(jnp.sum(x * x, -1)) + 1e-12)

    cos = jnp.sum(_wide(x1) * _wide(x2), -1) / (length(x1) * length(x2))
    loss = jnp.where(target == 1, 1 - cos, _positive_part(cos - margin))
    return _finish(loss, reduction, x1.dtype)


@faulty("triplet_margin_loss", "Without eps, the gradient is NaN where two rows coincide.")
def triplet_without_eps(anchor, pos, neg, margin=1.0, reduction="mean"):
    a = _wide(anchor)
    gap = jnp.linalg.norm(a - _wide(pos), axis=-1) - jnp.linalg.norm(a - _wide(neg), axis=-1)
    return _finish(_positive_part(gap + margin), reduction, anchor.dtype)


def _violations(x, target, margin):
    v = _wide(x)
    z = v - jnp.take_along_axis(v, target[:, None], axis=1) + margin
    return jax.nn.relu(jnp.where(jnp.arange(x.shape[1]) == target[:, None], 0, z))


@sound("multi_margin_loss")
def multi_margin_widened(x, target, p=1, margin=1.0, reduction="mean"):
    z = _violations(x, target, margin)
    return _finish((z if p == 1 else z * z).mean(1), reduction, x.dtype)


@faulty("multi_margin_loss", "It averages over the C - 1 wrong classes instead of all C.")
def multi_margin_wrong_classes(x, target, p=1, margin=1.0, reduction="mean"):
    z = _violations(x, target, margin)
    return _finish((z if p == 1 else z * z).sum(1) / max(x.shape[1] - 1, 1), reduction, x.dtype)
