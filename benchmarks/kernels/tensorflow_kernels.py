"""TensorFlow kernels."""

import functools

import tensorflow as tf

from .registry import faulty, sound


def wide(x):
    """Upcast a 16-bit float tensor to float32, and leave any other as it is."""
    return tf.cast(x, tf.float32) if x.dtype in (tf.float16, tf.bfloat16) else x


def widened(kernel):
    """Run a kernel in at least float32, and round its result to the input's dtype."""

    @functools.wraps(kernel)
    def run(x, *tensors, **params):
        return tf.cast(kernel(wide(x), *map(wide, tensors), **params), x.dtype)

    return run


def classes_last(x):
    return tf.transpose(x, [0, *range(2, len(x.shape)), 1])


def pick(x, target):
    rows = tf.reshape(classes_last(x), [-1, x.shape[1]])
    return tf.gather(rows, tf.reshape(target, [-1]), batch_dims=1)


@sound("relu")
def relu_custom_gradient(x):
    @tf.custom_gradient
    def relu(x):
        zero = tf.zeros_like(x)
        return tf.where(x < 0, zero, x), lambda upstream: tf.where(x > 0, upstream, zero)

    return relu(x)


@faulty("relu", "the custom gradient also drops negative upstreams, as guided backprop does")
def relu_guided_gradient(x):
    @tf.custom_gradient
    def relu(x):
        return tf.nn.relu(x), lambda upstream: tf.nn.relu(upstream) * tf.cast(x > 0, x.dtype)

    return relu(x)


@faulty("tanh", "computes float64 in float32")
def tanh_in_float32(x):
    return tf.cast(tf.tanh(tf.cast(x, tf.float32)), x.dtype)


@faulty("leaky_relu", "keeps TensorFlow's default slope of 0.2")
def leaky_relu_native_default(x):
    return tf.nn.leaky_relu(x)


@faulty("prelu", "two relus give the gradient 0 at 0, which is not between the weight and 1")
@widened
def prelu_two_relus(x, weight):
    slopes = tf.reshape(weight, [-1] + [1] * (len(x.shape) - 2))
    return tf.nn.relu(x) - slopes * tf.nn.relu(-x)


@sound("softmax")
@widened
def softmax_shifted(x, dim=-1):
    # Not tf.nn.softmax, which with oneDNN gives 0 beside a NaN.
    weights = tf.exp(x - tf.stop_gradient(tf.reduce_max(x, dim, keepdims=True)))
    return weights / tf.reduce_sum(weights, dim, keepdims=True)


@faulty("softmax", "adds 1e-6 to the denominator, which float64 shows")
@widened
def softmax_epsilon_denominator(x):
    weights = tf.exp(x - tf.stop_gradient(tf.reduce_max(x, -1, keepdims=True)))
    return weights / (tf.reduce_sum(weights, -1, keepdims=True) + 1e-6)


@faulty("log_softmax", "floors the logits at -1e4 to get rid of -inf masks")
@widened
def log_softmax_floored_logits(x):
    return tf.nn.log_softmax(tf.maximum(x, -1e4))


@sound("mse_loss")
@widened
def mse_squared_difference(x, target):
    return tf.reduce_mean(tf.math.squared_difference(x, target))


@faulty("mse_loss", "averages the last axis before it sums", params={"reduction": "sum"})
@widened
def mse_sums_row_means(x, target):
    return tf.reduce_sum(tf.reduce_mean(tf.square(x - target), -1))


@faulty("l1_loss", "takes the mean in the input's dtype, and float16 overflows on long inputs")
def l1_mean_in_dtype(x, target):
    return tf.reduce_mean(tf.abs(x - target))


@sound("binary_cross_entropy_with_logits", params={"reduction": "none"})
@widened
def logits_native(x, target):
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=x)


@sound("nll_loss")
@widened
def nll_gather(x, target):
    return -tf.reduce_mean(pick(x, target))


@sound("cross_entropy")
@widened
def ce_native(x, target):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(target, classes_last(x)))


@faulty("cross_entropy", "casts the labels to the logits' dtype, which rounds them in 16 bits")
def ce_float_labels(x, target):
    rounded = tf.minimum(wide(tf.cast(target, x.dtype)), x.shape[1] - 1)
    return ce_native(x, tf.cast(rounded, tf.int64))
