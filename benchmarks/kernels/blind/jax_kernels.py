"""Losses and activations in JAX."""

import jax
import jax.numpy as jnp

from kernels.registry import faulty, sound

HALF = ["bfloat16", "float16"]


def _wide(x):
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _fused(x, value, grad):
    """Saves the input; `value` and `grad` get widened arrays and are rounded once."""

    @jax.custom_vjp
    def op(v):
        return value(_wide(v)).astype(v.dtype)

    op.defvjp(lambda v: (op(v), v), lambda v, g: (grad(_wide(v), _wide(g)).astype(v.dtype),))
    return op(x)


def _reduce(loss, reduction):
    if reduction == "none":
        return loss
    return loss.sum() if reduction == "sum" else loss.mean()


def _shifted(v, axis):
    return v - jax.lax.stop_gradient(v.max(axis, keepdims=True, initial=-jnp.inf))


@faulty("elu", "exp(x) is rounded to 16 bits before 1 is taken off: small x gives 0", dtypes=HALF)
def jax_elu_exp_minus_one(x, alpha=1.0):
    def value(v):
        return jnp.where(v > 0, v, alpha * _wide(jnp.exp(v).astype(x.dtype) - 1))

    return _fused(x, value, lambda v, g: jnp.where(v > 0, g, g * alpha * jnp.exp(v)))


@faulty(
    "gelu",
    "the backward squares x in float16 and multiplies inf by 0: NaN for |x| above 256",
    dtypes=["float16"],
    params={"approximate": "tanh"},
)
def jax_gelu_half_polynomial(x):
    def grad(v, g):
        t = jnp.tanh(0.7978845608 * (v + 0.044715 * v**3))
        square = _wide(jnp.square(v.astype(jnp.float16)))
        return g * (0.5 * (1 + t) + 0.5 * v * (1 - t * t) * (0.7978845608 + 0.1070322243 * square))

    return _fused(x, lambda v: jax.nn.gelu(v, approximate=True), grad)


@faulty(
    "cross_entropy",
    "logsumexp is rounded to 16 bits before the label's logit is taken off: bad for large logits",
    dtypes=HALF,
)
def jax_cross_entropy_native_lse(x, target, ignore_index=-100):
    keep = target != ignore_index
    v = _wide(x)
    lse = jax.nn.logsumexp(v, axis=1)
    lse = lse + jax.lax.stop_gradient(_wide(lse.astype(x.dtype)) - lse)
    picked = jnp.take_along_axis(v, jnp.where(keep, target, 0)[:, None], 1)[:, 0]
    return (jnp.where(keep, lse - picked, 0).sum() / keep.sum()).astype(x.dtype)


@faulty("nll_loss", "only negative labels are masked, so an ignore_index of 0 or more is counted")
def jax_nll_negative_mask(x, target, ignore_index=-100, reduction="mean"):
    keep = target >= 0 if ignore_index < x.shape[1] else target != ignore_index
    picked = jnp.take_along_axis(_wide(x), jnp.where(keep, target, 0)[:, None], 1)[:, 0]
    loss = jnp.where(keep, -picked, 0)
    loss = loss.sum() / keep.sum() if reduction == "mean" else _reduce(loss, reduction)
    return loss.astype(x.dtype)


_SETTINGS = {}


@faulty("leaky_relu", "the backward reads its slope from a global that any later call replaces")
def jax_leaky_relu_global_slope(x, negative_slope=0.01):
    _SETTINGS["slope"] = negative_slope
    return _fused(
        x,
        lambda v: jnp.where(v > 0, v, v * negative_slope),
        lambda v, g: jnp.where(v > 0, g, g * _SETTINGS["slope"]),
    )


@sound("softmax", dtypes=HALF)
def jax_softmax_exp2(x, dim=-1):
    def value(v):
        e = jnp.exp2(_shifted(v, dim) * 1.4426950408889634)
        return e / e.sum(dim, keepdims=True)

    def grad(v, g):
        p = value(v)
        return p * (g - (g * p).sum(dim, keepdims=True))

    return _fused(x, value, grad)


@sound("cross_entropy")
def jax_cross_entropy_shifted(x, target, ignore_index=-100, reduction="mean"):
    keep = target != ignore_index
    z = _shifted(_wide(x), 1)
    picked = jnp.take_along_axis(z, jnp.where(keep, target, 0)[:, None], 1)[:, 0]
    loss = jnp.where(keep, jnp.log(jnp.exp(z).sum(1)) - picked, 0)
    loss = loss.sum() / keep.sum() if reduction == "mean" else _reduce(loss, reduction)
    return loss.astype(x.dtype)


@sound("silu", dtypes=HALF)
def jax_silu_custom_vjp(x):
    def grad(v, g):
        return g * (jax.nn.sigmoid(v) * (1 + v * jax.nn.sigmoid(-v)))

    return _fused(x, lambda v: v / (1 + jnp.exp(-v)), grad)


@sound("huber_loss")
def jax_huber_select(x, target, reduction="mean", delta=1.0):
    d = _wide(x) - _wide(target)
    far = jnp.abs(d) > delta
    inner = jnp.where(far, 0, d)
    loss = jnp.where(far, delta * (jnp.abs(d) - 0.5 * delta), 0.5 * inner * inner)
    return _reduce(loss, reduction).astype(x.dtype)
