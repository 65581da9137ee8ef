"""Ports to JAX, which is imported on first call."""

import math

from .activations import CAP, softcap, swiglu
from .alignment import BETA, MIX, dpo, jsd
from .common import IGNORE
from .norms import L2_EPS, RMS_EPS, add_rms_norm, l2_norm
from .vocabulary import Z_WEIGHT, linear_cross_entropy, z_loss


def _jax():
    import jax

    return jax, jax.numpy


def _wide(*arrays):
    return [array.astype("float32") for array in arrays]


@swiglu.sound(framework="jax")
def jax_gated(gate, up):
    jax, _ = _jax()
    g, u = _wide(gate, up)
    return (g * u * jax.nn.sigmoid(g)).astype(gate.dtype)


@softcap.sound(framework="jax")
def jax_capped(scores):
    _, jnp = _jax()
    return (CAP * jnp.tanh(scores.astype("float32") * (1 / CAP))).astype(scores.dtype)


@add_rms_norm.sound(framework="jax")
def jax_prenorm(x, residual, weight):
    _, jnp = _jax()
    a, b, w = _wide(x, residual, weight)
    total = a + b
    y = total / jnp.sqrt(jnp.mean(total * total, -1, keepdims=True) + RMS_EPS) * w
    return y.astype(x.dtype), total.astype(x.dtype)


@l2_norm.faulty("It differentiates a norm, whose gradient is NaN at a zero row.", framework="jax")
def jax_library_norm(q):
    jax, jnp = _jax()
    z = q.astype("float32")
    return (z * jax.lax.rsqrt(jnp.linalg.norm(z, axis=-1, keepdims=True) ** 2 + L2_EPS)).astype(
        q.dtype
    )


@linear_cross_entropy.sound(framework="jax")
def jax_one_hot(hidden, weight, labels):
    jax, jnp = _jax()
    logits = jnp.einsum("nh,vh->nv", *_wide(hidden, weight), precision="highest")
    # An ignored label is out of range, so its one-hot row is all zeros.
    picked = jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, len(weight), dtype="float32")
    count = (labels != IGNORE).sum()
    return jnp.where(count > 0, -picked.sum() / jnp.maximum(count, 1), jnp.nan)


@z_loss.faulty("The z term squares the log-partition of max-shifted logits.", framework="jax")
def jax_shifted(logits, labels):
    jax, jnp = _jax()
    z = logits.astype("float32")
    z = z - jax.lax.stop_gradient(z.max(-1, keepdims=True))
    lse = jnp.log(jnp.exp(z).sum(-1))
    target = jnp.take_along_axis(z, jnp.maximum(labels, 0)[:, None], -1)[:, 0]
    return jnp.where(labels != IGNORE, lse - target + Z_WEIGHT * lse**2, 0.0)


@jsd.sound(framework="jax")
def jax_logaddexp(student, teacher):
    jax, jnp = _jax()
    log_q, log_p = _wide(student, jax.lax.stop_gradient(teacher))
    log_m = jnp.logaddexp(log_q + math.log(1 - MIX), log_p + math.log(MIX))
    terms = (1 - MIX) * jnp.exp(log_q) * (log_q - log_m) + MIX * jnp.exp(log_p) * (log_p - log_m)
    return terms.sum(-1).mean()


@dpo.sound(framework="jax")
def jax_rewards(chosen, rejected, ref_chosen, ref_rejected, chosen_mask, rejected_mask):
    jax, jnp = _jax()

    def reward(policy, ref, mask):
        policy, ref = _wide(policy, jax.lax.stop_gradient(ref))
        return BETA * jnp.where(mask, policy - ref, 0.0).sum(-1)

    margin = reward(chosen, ref_chosen, chosen_mask) - reward(rejected, ref_rejected, rejected_mask)
    return jax.nn.softplus(-margin)
