"""Pieces that the torch kernels share."""

import torch


def wide(x):
    """Widen 16-bit floats to float32 and keep float64."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def finish(loss, reduction, dtype):
    """Reduce, then round once."""
    if reduction == "mean":
        loss = loss.mean()
    elif reduction == "sum":
        loss = loss.sum()
    return loss.to(dtype)


class Pointwise(torch.autograd.Function):
    """A fused elementwise kernel: `value(x)` and `vjp(x, grad)`, both run widened."""

    @staticmethod
    def forward(ctx, x, value, vjp):
        ctx.save_for_backward(x)
        ctx.vjp_kernel = vjp
        return value(wide(x)).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return ctx.vjp_kernel(wide(x), wide(grad)).to(x.dtype), None, None
