"""Ports to TensorFlow, which is imported on first call."""

import math

from .activations import bias_gelu, mish
from .common import IGNORE
from .norms import LAYER_EPS, layer_norm
from .vision import ALPHA, focal
from .vocabulary import Z_WEIGHT, z_loss


def _tf():
    import tensorflow

    return tensorflow


@bias_gelu.sound(framework="tensorflow")
def tf_erfc(x, bias):
    tf = _tf()
    z = tf.cast(x, tf.float32) + tf.cast(bias, tf.float32)
    return tf.cast(0.5 * z * tf.math.erfc(-math.sqrt(0.5) * z), x.dtype)


@mish.faulty("Its log(1 + exp(x)) makes the gradient NaN above 88.", framework="tensorflow")
def tf_spelled_out(x):
    tf = _tf()
    z = tf.cast(x, tf.float32)
    return tf.cast(z * tf.tanh(tf.math.log1p(tf.exp(z))), x.dtype)


@layer_norm.sound(framework="tensorflow")
def tf_centred(x, weight, bias):
    tf = _tf()
    z = tf.cast(x, tf.float32)
    z -= tf.reduce_mean(z, -1, keepdims=True)
    deviation = tf.sqrt(tf.reduce_mean(z * z, -1, keepdims=True) + LAYER_EPS)
    return tf.cast(z / deviation * weight + bias, x.dtype)


@z_loss.sound(framework="tensorflow")
def tf_sparse(logits, labels):
    tf = _tf()
    z = tf.cast(logits, tf.float32)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(labels, 0), z)
    losses += Z_WEIGHT * tf.square(tf.reduce_logsumexp(z, -1))
    return tf.where(labels != IGNORE, losses, 0.0)


def _focal(logits, targets, softplus):
    tf = _tf()
    t = tf.cast(targets, tf.float32)
    wrong = tf.cast(logits, tf.float32) * (1 - 2 * t)
    balance = ALPHA * t + (1 - ALPHA) * (1 - t)
    return tf.cast(balance * tf.square(tf.sigmoid(wrong)) * softplus(wrong), logits.dtype)


@focal.sound(framework="tensorflow")
def tf_softplus(logits, targets):
    return _focal(logits, targets, _tf().nn.softplus)


@focal.faulty(
    "Its relu and abs both have slope 0 at a logit of exactly zero, so the gradient is off there.",
    framework="tensorflow",
)
def tf_stable_form(logits, targets):
    tf = _tf()
    return _focal(logits, targets, lambda z: tf.nn.relu(z) + tf.math.log1p(tf.exp(-tf.abs(z))))
