"""tf.nn.ctc_loss, which takes logits. It has one kernel for padded labels and one for sparse."""

from typing import Any

import tensorflow as tf

from opgauge import Unsupported


def ctc_loss(
    x: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int,
    reduction: str,
    zero_infinity: bool,
) -> Any:
    if zero_infinity:
        raise Unsupported("tf.nn.ctc_loss has no zero_infinity")
    logits = tf.reshape(x, [x.shape[0], -1, x.shape[-1]])
    frames = tf.cast(tf.reshape(input_lengths, [-1]), tf.int32)
    lengths = tf.cast(tf.reshape(target_lengths, [-1]), tf.int32)
    labels = tf.cast(targets, tf.int32)
    if len(targets.shape) < len(x.shape) - 1:
        if not tf.executing_eagerly():
            raise Unsupported("XLA has no kernel for CTC on sparse labels")
        labels = tf.RaggedTensor.from_row_lengths(labels, lengths).to_sparse()
    elif x.dtype == tf.float64:
        raise Unsupported("tf.nn.ctc_loss has float64 for sparse labels alone")
    else:  # it asks for zeros in the padding
        labels = labels * tf.sequence_mask(lengths, targets.shape[-1], tf.int32)
    try:
        losses = tf.nn.ctc_loss(labels, logits, lengths, frames, blank_index=blank)
    except tf.errors.InvalidArgumentError as error:
        if "Not enough time" in error.message:
            raise Unsupported("TensorFlow refuses more sparse labels than frames") from None
        raise
    if reduction == "mean":
        return tf.reduce_mean(losses / tf.cast(tf.maximum(lengths, 1), losses.dtype))
    return tf.reduce_sum(losses) if reduction == "sum" else tf.reshape(losses, x.shape[1:-1])
