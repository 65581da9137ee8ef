"""Losses and activations in TensorFlow."""

import tensorflow as tf

from kernels.registry import faulty, sound

HALF = ["bfloat16", "float16"]


def _wide(x):
    return x if x.dtype == tf.float64 else tf.cast(x, tf.float32)


def _fused(x, value, grad):
    """Saves the input; `value` and `grad` get widened tensors and are rounded once."""

    @tf.custom_gradient
    def op(v):
        def backward(g):
            return tf.cast(grad(_wide(v), _wide(tf.convert_to_tensor(g))), v.dtype)

        return tf.cast(value(_wide(v)), v.dtype), backward

    return op(tf.convert_to_tensor(x))


def _reduce(loss, reduction):
    if reduction == "none":
        return loss
    return tf.reduce_sum(loss) if reduction == "sum" else tf.reduce_mean(loss)


def _softplus(v):
    return tf.where(v > 0, v, tf.zeros_like(v)) + tf.math.log1p(tf.exp(tf.where(v > 0, -v, v)))


@faulty(
    "softplus",
    "1 + exp(x) is rounded to 16 bits before the log, so the negative tail is exactly 0",
    dtypes=HALF,
)
def tf_softplus_plain_log(x):
    def value(v):
        return tf.nn.relu(v) + tf.math.log(_wide(tf.cast(1 + tf.exp(-tf.abs(v)), x.dtype)))

    return _fused(x, value, lambda v, g: g * tf.sigmoid(v))


@faulty(
    "kl_div",
    "the target is floored at float16's epsilon inside the log, which skews small probabilities",
    dtypes=["float16"],
    params={"reduction": "batchmean"},
)
def tf_kl_epsilon_floor(x, target):
    t = tf.stop_gradient(_wide(target))
    loss = tf.math.multiply_no_nan(tf.math.log(tf.maximum(t, 2.0**-10)) - _wide(x), t)
    return tf.cast(tf.reduce_sum(loss) / tf.cast(tf.shape(x)[0], tf.float32), x.dtype)


@faulty(
    "binary_cross_entropy_with_logits",
    "the backward applies pos_weight as if targets were 0 or 1: wrong for soft targets",
)
def tf_bce_logits_hard_weighting(x, target, reduction="mean", pos_weight=None):
    t = tf.stop_gradient(_wide(target))
    w = tf.ones_like(t) if pos_weight is None else tf.cast(pos_weight, t.dtype)
    loss = _fused(
        _wide(x),
        lambda v: w * t * _softplus(-v) + (1 - t) * _softplus(v),
        lambda v, g: g * (1 + (w - 1) * t) * ((1 - t) * tf.sigmoid(v) - t * tf.sigmoid(-v)),
    )
    return tf.cast(_reduce(loss, reduction), x.dtype)


_SAVED = {}


@faulty("tanh", "the backward reads the latest input of its shape, not that of its own call")
def tf_tanh_shared_activation(x):
    key = (tuple(x.shape), x.dtype)

    def value(v):
        _SAVED[key] = v
        return tf.tanh(v)

    def grad(_, g):
        return g * 4 * tf.sigmoid(2 * _SAVED[key]) * tf.sigmoid(-2 * _SAVED[key])

    return _fused(x, value, grad)


@sound("log_softmax")
def tf_log_softmax_recompute(x, dim=-1):
    def value(v):
        z = v - tf.reduce_max(v, dim, keepdims=True)
        return z - tf.math.log(tf.reduce_sum(tf.exp(z), dim, keepdims=True))

    def grad(v, g):
        return g - tf.exp(value(v)) * tf.reduce_sum(g, dim, keepdims=True)

    return _fused(x, value, grad)


@sound("logsigmoid", dtypes=HALF)
def tf_logsigmoid_float(x):
    return _fused(x, lambda v: -_softplus(-v), lambda v, g: g * tf.exp(-_softplus(v)))


@sound("mse_loss", dtypes=HALF)
def tf_mse_float(x, target, reduction="mean"):
    return tf.cast(_reduce(tf.square(_wide(x) - _wide(target)), reduction), x.dtype)
