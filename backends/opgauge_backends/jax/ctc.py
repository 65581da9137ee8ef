"""optax's CTC loss. It takes logits with the batch first, and masks in place of lengths."""

from typing import Any

import jax.numpy as jnp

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
    import optax

    if zero_infinity:
        raise Unsupported("optax's ctc_loss has no zero_infinity")
    if targets.ndim < x.ndim - 1:
        raise Unsupported("optax's ctc_loss takes only padded targets")
    logits = x.reshape(len(x), -1, x.shape[-1]).swapaxes(0, 1)
    labels = jnp.atleast_2d(targets)

    def paddings(lengths: Any, width: int) -> Any:
        return (jnp.arange(width) >= lengths.reshape(-1, 1)).astype(jnp.float32)

    losses = optax.losses.ctc_loss(
        logits,
        paddings(input_lengths, len(x)),
        labels,
        paddings(target_lengths, labels.shape[1]),
        blank_id=blank,
    ).reshape(x.shape[1:-1])
    if reduction == "mean":
        return (losses / jnp.maximum(target_lengths, 1)).mean()
    return losses.sum() if reduction == "sum" else losses
