"""torch: l1_loss, mse_loss and smooth_l1_loss."""

import torch

from .registry import faulty, sound
from .torch_helpers import (
    as_packed,
    atomic_sum,
    blocks,
    reduce,
    whole_blocks,
    wide,
    widened,
    with_backward,
)


@sound("l1_loss")
@widened
def l1_abs(x, target, reduction="mean"):
    return reduce((x - target).abs(), reduction)


@sound("l1_loss", params={"reduction": "none"})
def l1_in_dtype_where(x, target):
    """The subgradient at zero error is 1."""
    return torch.where(x >= target, x - target, target - x)


@faulty("l1_loss", "smooths |d| as sqrt(d² + 1e-12)")
@widened
def l1_charbonnier(x, target, reduction="mean"):
    return reduce(torch.hypot(x - target, x.new_tensor(1e-6)), reduction)


@faulty("l1_loss", "the gradient d / |d| is NaN at zero error")
@widened
def l1_sign_by_division(x, target):
    error = x - target
    return with_backward(error.abs().mean(), lambda up: error / error.abs() * up / x.numel(), x)


@faulty("l1_loss", "leaves the last, partial block of 4096 out of the sum")
@widened
def l1_drops_tail(x, target):
    return whole_blocks((x - target).abs().flatten(), 4096).sum() / x.numel()


@faulty("l1_loss", "ignores the target's strides")
def l1_packed_target(x, target):
    return (wide(x) - wide(as_packed(target))).abs().mean().to(x.dtype)


@faulty("l1_loss", "squeezes the unreduced loss, which drops axes of length 1")
@widened
def l1_squeezed(x, target, reduction="mean"):
    return reduce((x - target).abs().squeeze(), reduction)


@sound("mse_loss")
@widened
def mse_hand_written_backward(x, target, reduction="mean"):
    error = x - target
    factor = 2 / x.numel() if reduction == "mean" else 2
    return with_backward(reduce(error * error, reduction), lambda up: up * factor * error, x)


@sound("mse_loss")
def mse_block_partials(x, target):
    squares = (wide(x) - wide(target)).square().flatten()
    return blocks(squares, 256, 0.0).sum(-1).sum() / x.numel()


@faulty("mse_loss", "x² - 2xt + t² cancels when the prediction is near the target")
@widened
def mse_expanded(x, target):
    return (x * x - 2 * x * target + target * target).mean()


@faulty("mse_loss", "accumulates the sum in 16 bits")
def mse_half_accumulator(x, target):
    squares = (wide(x) - wide(target)).square().flatten()
    return (atomic_sum(squares, 0, x.dtype)[0] / x.numel()).to(x.dtype)


@faulty("mse_loss", "averages the means of chunks of unequal size")
@widened
def mse_mean_of_chunk_means(x, target):
    chunks = (x - target).square().flatten().split(8192)
    return torch.stack([chunk.mean() for chunk in chunks]).mean()


@faulty("mse_loss", "the backward pass ignores the upstream")
@widened
def mse_ignores_upstream(x, target):
    error = x - target
    return with_backward(error.square().mean(), lambda _: 2 * error / x.numel(), x)


@faulty("mse_loss", "returns float32 even for float64 input")
def mse_returns_float32(x, target, reduction="mean"):
    return reduce((wide(x) - wide(target)).square(), reduction).float()


def smooth_l1_terms(error, beta):
    size = error.abs()
    if beta == 0:
        return size
    inside = size.clamp(max=beta)
    return torch.where(size < beta, 0.5 * inside * (inside / beta), size - 0.5 * beta)


@sound("smooth_l1_loss")
@widened
def smooth_l1_where(x, target, reduction="mean", beta=1.0):
    return reduce(smooth_l1_terms(x - target, beta), reduction)


@sound("smooth_l1_loss")
@widened
def smooth_l1_clamped_gradient(x, target):
    error = x - target
    slope = error.clamp(-1, 1)
    loss = (slope * (error - 0.5 * slope)).mean()
    return with_backward(loss, lambda up: up / x.numel() * slope, x)


@faulty("smooth_l1_loss", "divides by beta in the unused branch: NaN gradients at beta 0")
@widened
def smooth_l1_divides_by_zero_beta(x, target, beta=1.0):
    size = (x - target).abs()
    return torch.where(size < beta, 0.5 * size * size / beta, size - 0.5 * beta).mean()


@faulty("smooth_l1_loss", "computes the Huber loss, which is beta times as large")
@widened
def smooth_l1_is_huber(x, target, reduction="mean", beta=1.0):
    return reduce(beta * smooth_l1_terms(x - target, beta), reduction)


@faulty("smooth_l1_loss", "two strict comparisons leave out an error of exactly beta")
@widened
def smooth_l1_gap_at_beta(x, target, beta=1.0):
    size = (x - target).abs()
    covered = (size < beta) | (size > beta)
    return torch.where(covered, smooth_l1_terms(x - target, beta), 0).mean()


@faulty(
    "smooth_l1_loss",
    "blends the branches with a mask, so an overflowing square gives NaN",
    reach="extreme",
)
@widened
def smooth_l1_mask_blend(x, target):
    size = (x - target).abs()
    inside = (size < 1).to(x.dtype)
    return (inside * (0.5 * size * size) + (1 - inside) * (size - 0.5)).mean()


@faulty("smooth_l1_loss", "the backward pass takes beta to be 1")
@widened
def smooth_l1_backward_drops_beta(x, target, beta=1.0):
    error = x - target
    loss = smooth_l1_terms(error, beta).mean()
    return with_backward(loss, lambda up: up / x.numel() * error.clamp(-1, 1), x)
