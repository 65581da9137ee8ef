"""JAX and TensorFlow ports. Each imports its framework when it is first called."""

from functools import cache

from fused.known.activations import CUBIC, SCALE, geglu
from fused.known.common import IGNORE
from fused.known.cross_entropies import Z_SCALE, z_loss
from fused.known.other_norms import layer_norm
from fused.known.rms_norms import EPS as RMS_EPS
from fused.known.rms_norms import rms_norm


@cache
def _jax_geglu():
    import jax
    import jax.numpy as jnp

    def terms(gate):
        x = gate.astype(jnp.float32)
        inner = 2 * SCALE * x * (1 + CUBIC * x * x)
        return x, jax.nn.sigmoid(inner), jax.nn.sigmoid(-inner)

    @jax.custom_vjp
    def op(gate, up):
        x, s, _ = terms(gate)
        return (x * s * up.astype(jnp.float32)).astype(gate.dtype)

    def backward(saved, grad):
        gate, up = saved
        x, s, rest = terms(gate)
        grad = grad.astype(jnp.float32)
        slope = s + x * s * rest * 2 * SCALE * (1 + 3 * CUBIC * x * x)
        grad_gate = grad * up.astype(jnp.float32) * slope
        return grad_gate.astype(gate.dtype), (grad * x * s).astype(up.dtype)

    op.defvjp(lambda gate, up: (op(gate, up), (gate, up)), backward)
    return jax.jit(op)


@geglu.sound(framework="jax")
def jax_custom_vjp(gate, up):
    return _jax_geglu()(gate, up)


@cache
def _jax_z_loss():
    import jax
    import jax.numpy as jnp

    def op(logits, labels):
        x = logits.astype(jnp.float32)
        top = jax.lax.stop_gradient(x.max(-1))
        shifted = x - top[:, None]
        log_sum = jnp.log(jnp.exp(shifted).sum(-1))
        chosen = jnp.take_along_axis(shifted, jnp.maximum(labels, 0)[:, None], -1)[:, 0]
        return jnp.where(labels != IGNORE, log_sum - chosen + Z_SCALE * log_sum**2, 0)

    return jax.jit(op)


@z_loss.faulty("The z-loss squares the logsumexp without adding the maximum back.", framework="jax")
def jax_shifted_z(logits, labels):
    return _jax_z_loss()(logits, labels)


@rms_norm.sound(framework="tensorflow")
def tensorflow_custom_gradient(x, weight):
    import tensorflow as tf

    @tf.custom_gradient
    def op(x, weight):
        wide, gain = tf.cast(x, tf.float32), tf.cast(weight, tf.float32)
        rstd = 1 / tf.sqrt(tf.reduce_mean(wide * wide, -1, keepdims=True) + RMS_EPS)
        unit = wide * rstd

        def backward(grad):
            grad = tf.cast(grad, tf.float32)
            along = tf.reduce_mean(grad * gain * unit, -1, keepdims=True)
            grad_x = (grad * gain - unit * along) * rstd
            return tf.cast(grad_x, x.dtype), tf.cast(tf.reduce_sum(grad * unit, 0), weight.dtype)

        return tf.cast(unit * gain, x.dtype), backward

    return op(tf.convert_to_tensor(x), tf.convert_to_tensor(weight))


@layer_norm.faulty(
    "It uses Keras's default epsilon of 1e-3 instead of 1e-5.", framework="tensorflow"
)
def tensorflow_default_eps(x, weight, bias):
    import tensorflow as tf

    wide = tf.cast(x, tf.float32)
    mean, variance = tf.nn.moments(wide, [-1], keepdims=True)
    unit = (wide - mean) * tf.math.rsqrt(variance + 1e-3)
    return tf.cast(unit * tf.cast(weight, tf.float32) + tf.cast(bias, tf.float32), x.dtype)
