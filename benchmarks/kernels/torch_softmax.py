"""torch: softmax and log_softmax."""

import math

import torch

from .registry import faulty, sound
from .torch_helpers import (
    as_packed,
    atomic_sum,
    blocks,
    online_max_and_sum,
    row_max,
    whole_blocks,
    wide,
    widened,
    with_backward,
)


def normalise(shifted, dim=-1):
    weights = shifted.exp()
    return weights / weights.sum(dim, keepdim=True)


def log_normalise(shifted, dim=-1):
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


@sound("softmax")
def softmax_returns_float32(x, dim=-1):
    x = wide(x)
    return normalise(x - row_max(x, dim), dim)


@sound("softmax")
@widened
def softmax_online(x, dim=-1):
    top, total = online_max_and_sum(x, dim)
    return (x - top).exp() / total


@sound("softmax")
@widened
def softmax_base_two(x):
    weights = torch.exp2((x - row_max(x)) * math.log2(math.e))
    return weights * weights.sum(-1, keepdim=True).reciprocal()


@sound("softmax")
@widened
def softmax_hand_written_backward(x, dim=-1):
    y = normalise(x - row_max(x, dim), dim)
    return with_backward(y, lambda up: y * (up - (up * y).sum(dim, keepdim=True)), x)


@faulty("softmax", "does not subtract the maximum")
@widened
def softmax_no_max(x, dim=-1):
    return normalise(x, dim)


@faulty("softmax", "subtracts the whole tensor's maximum, so low rows underflow to 0/0")
@widened
def softmax_global_max(x):
    return normalise(x - x.detach().max())


@faulty("softmax", "the running maximum starts at 0")
@widened
def softmax_max_starts_at_zero(x):
    top, total = online_max_and_sum(x, -1, start=0.0)
    return (x - top).exp() / total


@faulty(
    "softmax", "the running maximum starts at -1e9, so rows below that give 0/0", reach="extreme"
)
@widened
def softmax_max_starts_at_sentinel(x):
    top, total = online_max_and_sum(x, -1, start=-1e9)
    return (x - top).exp() / total


@faulty("softmax", "padding lanes hold -1e4 in place of -inf, and count in rows that lie as low")
@widened
def softmax_finite_padding(x):
    return torch.softmax(blocks(x, 8, -1e4).flatten(-2), -1)[..., : x.shape[-1]]


@faulty("softmax", "a block that is wholly masked gives -inf - -inf = NaN")
@widened
def softmax_masked_block(x):
    parts = blocks(x, min(64, x.shape[-1]), -math.inf)
    tops = row_max(parts)
    top = tops.amax(-2)
    total = ((parts - tops).exp() * (tops - top.unsqueeze(-1)).exp()).sum((-2, -1))
    return (x - top).exp() / total.unsqueeze(-1)


@faulty("softmax", "takes the maximum of the first 1024 classes only")
@widened
def softmax_max_of_first_block(x):
    return normalise(x - row_max(x[..., :1024]))


@faulty("softmax", "accumulates the denominator in 16 bits")
def softmax_half_denominator(x):
    weights = (wide(x) - row_max(x)).exp()
    return (weights / atomic_sum(weights, -1, x.dtype)).to(x.dtype)


@faulty("softmax", "the backward pass keeps only the Jacobian's diagonal")
@widened
def softmax_diagonal_jacobian(x):
    y = torch.softmax(x, -1)
    return with_backward(y, lambda up: up * y * (1 - y), x)


@faulty("softmax", "the backward pass sums over the last axis whatever dim is")
@widened
def softmax_backward_last_axis(x, dim=-1):
    y = torch.softmax(x, dim)
    return with_backward(y, lambda up: y * (up - (up * y).sum(-1, keepdim=True)), x)


@faulty("softmax", "the backward pass accumulates its dot product in 16 bits")
def softmax_half_backward_sum(x):
    y = torch.softmax(wide(x), -1)
    return with_backward(y, lambda up: y * (up - atomic_sum(up * y, -1, x.dtype)), x).to(x.dtype)


@faulty("softmax", "flushes probabilities below e^-20 to zero")
@widened
def softmax_flushes_small(x):
    shifted = x - row_max(x)
    return normalise(shifted.masked_fill(shifted < -20, -math.inf))


@sound("log_softmax")
@widened
def log_softmax_undetached_max(x, dim=-1):
    return log_normalise(x - x.amax(dim, keepdim=True), dim)


@sound("log_softmax")
@widened
def log_softmax_minus_logsumexp(x, dim=-1):
    return x - torch.logsumexp(x, dim, keepdim=True)


@sound("log_softmax")
@widened
def log_softmax_hand_written_backward(x):
    top, total = online_max_and_sum(x, -1)
    y = (x - top) - total.log()
    return with_backward(y, lambda up: up - y.exp() * up.sum(-1, keepdim=True), x)


@faulty("log_softmax", "takes the log of softmax, which underflows to -inf")
@widened
def log_softmax_log_of_softmax(x, dim=-1):
    return torch.softmax(x, dim).log()


@faulty("log_softmax", "leaves the last, partial block of 1024 out of the sum")
@widened
def log_softmax_drops_tail(x):
    shifted = x - row_max(x)
    return shifted - whole_blocks(shifted, 1024).exp().sum(-1, keepdim=True).log()


@faulty("log_softmax", "stores the sum in the input's dtype, and float16 overflows past 65,504")
def log_softmax_narrow_sum(x):
    shifted = wide(x) - row_max(x)
    total = shifted.exp().sum(-1, keepdim=True).to(x.dtype)
    y = shifted - wide(total).log()
    return with_backward(y, lambda up: up - torch.softmax(shifted, -1) * up.sum(-1, True), x)


@faulty("log_softmax", "the backward pass does not sum the upstream over the row")
@widened
def log_softmax_backward_drops_sum(x):
    y = torch.log_softmax(x, -1)
    return with_backward(y, lambda up: up - y.exp() * up, x)


@faulty("log_softmax", "the backward pass sums the upstream in 16 bits")
def log_softmax_half_backward_sum(x):
    y = torch.log_softmax(wide(x), -1)
    return with_backward(y, lambda up: up - y.exp() * atomic_sum(up, -1, x.dtype), x).to(x.dtype)


@faulty("log_softmax", "ignores the input's strides")
def log_softmax_packed_input(x, dim=-1):
    return torch.log_softmax(wide(as_packed(x)), dim).to(x.dtype)


@faulty("log_softmax", "swaps dim to the end but rotates it back, which scrambles ranks above 2")
@widened
def log_softmax_axes_not_restored(x, dim=-1):
    return torch.log_softmax(x.transpose(dim, -1), -1).movedim(-1, dim)
