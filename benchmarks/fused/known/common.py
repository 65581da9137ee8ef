"""The autograd plumbing and the block reductions that the kernels share."""

import math

import torch
import torch.nn.functional as F
from torch.autograd.function import once_differentiable

IGNORE = -100
LOG2E = math.log2(math.e)
LN2 = math.log(2)


class _Op(torch.autograd.Function):
    @staticmethod
    def forward(ctx, forward, backward, *tensors):
        output, saved = forward(*tensors)
        ctx.save_for_backward(*saved)
        ctx.rule, ctx.count = backward, len(tensors)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx, *upstream):
        grads = ctx.rule(*(grad.float() for grad in upstream), *ctx.saved_tensors)
        return None, None, *grads, *[None] * (ctx.count - len(grads))


def run(forward, backward, *tensors):
    """Apply a hand-written pair as one autograd node.

    `forward(*tensors)` returns the output and the tensors to save. `backward(*upstream, *saved)`
    gets float32 upstream gradients and returns a tuple of gradients for the leading inputs.
    Autograd rounds each gradient to its input's dtype.
    """
    return _Op.apply(forward, backward, *tensors)


def pad(x, block, value=0.0):
    """Fill the last axis up to a whole number of blocks, as a masked load does."""
    return F.pad(x, (0, -x.shape[-1] % block), value=value)


def lane_sum(x, lanes=64):
    """Sum the last axis in a GPU's order: a strided total per lane, then across lanes."""
    return pad(x, lanes).unflatten(-1, (-1, lanes)).sum(-2).sum(-1, keepdim=True)


def running_sum(x, dtype, steps=256):
    """Sum the last axis in at most `steps` additions to an accumulator of `dtype`."""
    parts = pad(x, steps).unflatten(-1, (steps, -1)).sum(-1)
    total = torch.zeros_like(parts[..., 0], dtype=dtype)
    for part in parts.unbind(-1):
        total = (total + part).to(dtype)
    return total


def softmax_stats(x):
    """Each row's maximum and log-sum, kept apart so that a shared offset costs no precision."""
    top = x.amax(-1, keepdim=True)
    return top, (x - top).exp().sum(-1, keepdim=True).log()


def online_stats(blocks, start=-math.inf):
    """`softmax_stats` in one pass over blocks of columns, in base 2."""
    top, total = torch.tensor(start), 0.0
    for block in blocks:
        new = torch.maximum(top, block.amax(-1, keepdim=True))
        added = ((block - new) * LOG2E).exp2().sum(-1, keepdim=True)
        top, total = new, total * ((top - new) * LOG2E).exp2() + added
    return top, total.log2() * LN2


def kept(labels):
    """A column that is true where the label counts."""
    return (labels != IGNORE)[:, None]


def pick(x, labels):
    """A column of each row's value at its label; ignored rows read class 0."""
    return x.gather(1, labels.clamp(min=0)[:, None])


def one_hot(labels, stop, start=0):
    return (labels[:, None] == torch.arange(start, stop)).float()
