"""keras.ops.ctc_loss, which takes logits with the batch first. `losses.CTC` takes no lengths."""

from typing import Any

import keras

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
        raise Unsupported("Keras's ctc_loss has no zero_infinity")
    if len(targets.shape) < len(x.shape) - 1:
        raise Unsupported("Keras's ctc_loss takes only padded targets")
    ops = keras.ops
    logits = ops.swapaxes(ops.reshape(x, (x.shape[0], -1, x.shape[-1])), 0, 1)
    labels = ops.reshape(targets, (logits.shape[0], targets.shape[-1]))
    frames, lengths = ops.reshape(input_lengths, (-1,)), ops.reshape(target_lengths, (-1,))
    losses = ops.ctc_loss(labels, logits, lengths, frames, mask_index=blank)
    if reduction == "mean":
        return ops.mean(losses / ops.cast(ops.maximum(lengths, 1), losses.dtype))
    return ops.sum(losses) if reduction == "sum" else ops.reshape(losses, tuple(x.shape[1:-1]))
