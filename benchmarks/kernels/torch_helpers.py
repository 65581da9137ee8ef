"""Building blocks of the torch kernels."""

import functools
import math

import torch
import torch.nn.functional as F


def wide(value):
    """Upcast a 16-bit float tensor to float32, and leave anything else as it is."""
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.to(torch.promote_types(value.dtype, torch.float32))
    return value


def widened(kernel):
    """Run a kernel in at least float32, and round its result to the input's dtype."""

    @functools.wraps(kernel)
    def run(x, *tensors, **params):
        params = {name: wide(value) for name, value in params.items()}
        return kernel(wide(x), *map(wide, tensors), **params).to(x.dtype)

    return run


def reduce(losses, reduction):
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.mean()


def atomic_sum(x, dim, dtype):
    """Sum along `dim` one addend at a time, as atomic adds to a buffer of `dtype` do."""
    rows = x.movedim(dim, -1)
    count = math.prod(rows.shape[:-1])
    slots = torch.arange(count, device=x.device).repeat_interleave(rows.shape[-1])
    totals = x.new_zeros(count, dtype=dtype).index_add(0, slots, rows.flatten().to(dtype))
    return totals.reshape(*rows.shape[:-1], 1).movedim(-1, dim).to(x.dtype)


def as_packed(x):
    """Read a tensor's memory in row-major order, as a kernel given only its pointer does."""
    return x.as_strided(x.shape, torch.empty(x.shape, device="meta").stride())


def whole_blocks(x, block, dim=-1):
    """Drop the last, partial block along `dim`, unless it is the only one."""
    length = x.shape[dim]
    return x.narrow(dim, 0, length // block * block or length)


def blocks(x, block, fill):
    """Split the last axis into blocks, and pad the last block with `fill`."""
    return F.pad(x, (0, -x.shape[-1] % block), value=fill).unflatten(-1, (-1, block))


def row_max(x, dim=-1):
    return x.detach().amax(dim, keepdim=True)


def online_max_and_sum(x, dim, start=-math.inf, block=4096):
    """Find each row's maximum and its sum of exp(x - maximum) in one pass over blocks."""
    top = torch.full_like(x.narrow(dim, 0, 1), max(start, torch.finfo(x.dtype).min))
    total = torch.zeros_like(top)
    for part in x.split(block, dim):
        new_top = torch.maximum(top, row_max(part, dim))
        total = total * (top - new_top).exp() + (part - new_top).exp().sum(dim, keepdim=True)
        top = new_top
    return top, total


class _HandWritten(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value, backward, *inputs):
        ctx.rule = backward
        return value.clone()

    @staticmethod
    def backward(ctx, upstream):
        gradients = ctx.rule(upstream)
        return None, None, *(gradients if isinstance(gradients, tuple) else (gradients,))


def with_backward(value, backward, *inputs):
    """Return `value`, with `backward(upstream)` as the gradients of `inputs`."""
    return _HandWritten.apply(value.detach(), backward, *inputs)
