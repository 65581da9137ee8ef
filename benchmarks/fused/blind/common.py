"""Pieces that the kernels share."""

import math

import torch

IGNORE = -100
LOG2E = math.log2(math.e)
LN2 = math.log(2)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, forward, backward, *inputs):
        outputs, saved = forward(*inputs)
        ctx.save_for_backward(*saved)
        ctx.rule, ctx.count = backward, len(inputs)
        return outputs

    @staticmethod
    def backward(ctx, *upstream):
        grads = ctx.rule(*upstream, *ctx.saved_tensors)
        grads = grads if isinstance(grads, tuple) else (grads,)
        return None, None, *grads, *[None] * (ctx.count - len(grads))


def fuse(forward, backward, *inputs):
    """Run `forward(*inputs) -> (outputs, saved)` with `backward(*upstream, *saved)` as its rule.

    `backward` gives the gradients of the leading inputs; autograd rounds each to its input's dtype.
    """
    return _Fused.apply(forward, backward, *inputs)


def blocks(length, size):
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def shares(length, count):
    """At most `count` slices that cover an axis."""
    return blocks(length, -(-length // count))


def softplus(x):
    """For hand-written rules only: autograd gets its slope at zero wrong."""
    return x.clamp(min=0) + torch.log1p(torch.exp(-x.abs()))


def log_softmax(x):
    shifted = x - x.detach().amax(-1, keepdim=True)
    return shifted - torch.exp2(shifted * LOG2E).sum(-1, keepdim=True).log()


def pick(x, labels):
    """Each row's entry at its label; an ignored row gives its first."""
    return x.gather(-1, labels.clamp(min=0)[:, None])[:, 0]


def minus_one_hot(x, labels):
    return x - (torch.arange(x.shape[-1]) == labels[:, None]).to(x.dtype)
