"""Softmax and log-softmax kernels."""

import math

import torch

from kernels.registry import faulty, sound

HALF = ["bfloat16", "float16"]
LOG2E = math.log2(math.e)


def _wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


class _Fused(torch.autograd.Function):
    """Saves the input; `value` and `grad` get widened tensors and are rounded once."""

    @staticmethod
    def forward(ctx, x, value, grad):
        ctx.save_for_backward(x)
        ctx.grad = grad
        return value(_wide(x)).to(x.dtype)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return ctx.grad(_wide(x), _wide(g)).to(x.dtype), None, None


def _peak(v, dim):
    return v.detach().amax(dim, keepdim=True) if v.shape[dim] else v.new_zeros(())


def _probs(v, dim):
    e = torch.exp(v - _peak(v, dim))
    return e / e.sum(dim, keepdim=True)


def _log_probs(v, dim):
    z = v - _peak(v, dim)
    return z - torch.log(torch.exp(z).sum(dim, keepdim=True))


def _softmax_grad(dim):
    def grad(v, g):
        p = _probs(v, dim)
        return p * (g - (g * p).sum(dim, keepdim=True))

    return grad


def _log_softmax_grad(dim):
    return lambda v, g: g - _probs(v, dim) * g.sum(dim, keepdim=True)


def _online(v, dim, block, start):
    """The running maximum, and the sum of exponentials relative to it."""
    top, total = v.new_full((), start), v.new_zeros(())
    for tile in v.split(block, dim):
        new = torch.maximum(top, _peak(tile, dim))
        total = total * torch.exp(top - new) + torch.exp(tile - new).sum(dim, keepdim=True)
        top = new
    return top, total


@faulty("softmax", "a row whose first 128 entries are all masked with -inf comes out NaN")
def softmax_online_from_minus_inf(x, dim=-1):
    def value(v):
        top, total = _online(v, dim, 128, -math.inf)
        return torch.exp(v - top) / total

    return _Fused.apply(x, value, _softmax_grad(dim))


@faulty(
    "log_softmax",
    "padding lanes load 0 into the row maximum, so very negative rows underflow to infinity",
)
def log_softmax_padded_lanes(x, dim=-1):
    def value(v):
        top = _peak(v, dim)
        if v.shape[dim] % 8:
            top = top.clamp(min=0)
        return v - top - torch.log(torch.exp(v - top).sum(dim, keepdim=True))

    return _Fused.apply(x, value, _log_softmax_grad(dim))


@faulty("softmax", "the backward's grid stops at 65535 rows, and later rows get no gradient")
def softmax_one_program_per_row(x, dim=-1):
    def grad(v, g):
        dx = _softmax_grad(-1)(v, g)
        row = torch.arange(math.prod(v.shape[:-1])).view(*v.shape[:-1], 1)
        return torch.where(row < 65535, dx, 0)

    return _Fused.apply(x.movedim(dim, -1), lambda v: _probs(v, -1), grad).movedim(-1, dim)


@faulty(
    "softmax", "the running denominator is kept in 16 bits and stalls on long rows", dtypes=HALF
)
def softmax_native_denominator(x, dim=-1):
    def value(v):
        e = torch.exp(v - _peak(v, dim))
        total = x.new_zeros(())
        for tile in e.split(64, dim):
            total = (total + tile.sum(dim, keepdim=True)).to(x.dtype)
        return e / total

    return _Fused.apply(x, value, _softmax_grad(dim))


@faulty(
    "softmax",
    "logits are scaled by log2(e) in 16 bits before the shift, which distorts large logits",
    dtypes=HALF,
)
def softmax_prescaled_exp2(x, dim=-1):
    def value(v):
        z = (v * LOG2E).to(x.dtype).float()
        e = torch.exp2(z - _peak(z, dim))
        return e / e.sum(dim, keepdim=True)

    return _Fused.apply(x, value, _softmax_grad(dim))


@faulty(
    "softmax",
    "the denominator is cast to float16: flat rows longer than 65504 come out all 0",
    dtypes=["float16"],
)
def softmax_half_divide(x, dim=-1):
    def value(v):
        e = torch.exp(v - _peak(v, dim))
        return e / e.sum(dim, keepdim=True).half()

    return _Fused.apply(x, value, _softmax_grad(dim))


@faulty(
    "log_softmax",
    "the saved logsumexp is 16-bit, so the backward's probabilities are off for large logits",
    dtypes=HALF,
)
def log_softmax_compact_stats(x, dim=-1):
    def grad(v, g):
        lse = torch.logsumexp(v, dim, keepdim=True).to(x.dtype)
        return g - torch.exp(v - lse) * g.sum(dim, keepdim=True)

    return _Fused.apply(x, lambda v: _log_probs(v, dim), grad)


@faulty(
    "log_softmax",
    "takes the log of float16 probabilities: -inf for classes 17 or more below the top",
    dtypes=["float16"],
)
def log_softmax_reusing_softmax(x, dim=-1):
    return _Fused.apply(x, lambda v: _probs(v, dim).half().float().log(), _log_softmax_grad(dim))


@faulty(
    "log_softmax",
    "the row sum of the upstream is held in float16 and overflows under loss scaling",
    dtypes=["float16"],
)
def log_softmax_half_upstream_sum(x, dim=-1):
    def grad(v, g):
        return g - _probs(v, dim) * g.sum(dim, keepdim=True).half()

    return _Fused.apply(x, lambda v: _log_probs(v, dim), grad)


@sound("softmax")
def softmax_online(x, dim=-1):
    def value(v):
        # A finite start keeps fully masked tiles harmless.
        top, total = _online(v, dim, 1024, torch.finfo(v.dtype).min)
        return torch.exp(v - top) * total.reciprocal()

    return _Fused.apply(x, value, _softmax_grad(dim))


@sound("log_softmax")
def log_softmax_split_rows(x, dim=-1):
    def value(v):
        tiles = v.split(512, dim)
        tops = [_peak(t, dim).clamp(min=torch.finfo(v.dtype).min) for t in tiles]
        sums = [torch.exp(t - m).sum(dim, keepdim=True) for t, m in zip(tiles, tops, strict=True)]
        tops, sums = torch.stack(tops), torch.stack(sums)
        top = tops.amax(0)
        return (v - top) - torch.log((sums * torch.exp(tops - top)).sum(0))

    if x.numel() == 0:
        return x.clone()
    return _Fused.apply(x, value, _log_softmax_grad(dim))


class _SoftmaxExp2(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, dim):
        v = _wide(x)
        e = torch.exp2((v - _peak(v, dim)) * LOG2E)
        y = (e / e.sum(dim, keepdim=True)).to(x.dtype)
        ctx.save_for_backward(y)
        ctx.dim = dim
        return y

    @staticmethod
    def backward(ctx, g):
        (y,) = ctx.saved_tensors
        product = _wide(y) * _wide(g)
        return (product - _wide(y) * product.sum(ctx.dim, keepdim=True)).to(y.dtype), None


@sound("softmax", dtypes=HALF)
def softmax_exp2_saved_output(x, dim=-1):
    return _SoftmaxExp2.apply(x, dim)


@sound("log_softmax", dtypes=["bfloat16"])
def log_softmax_stepwise(x, dim=-1):
    z = x - _peak(x, dim)
    total = torch.exp(z.float()).sum(dim, keepdim=True)
    return z - torch.log(total).to(x.dtype)


@sound("log_softmax", dtypes=HALF, ranks=[2], layouts=["contiguous"])
def log_softmax_float_output(x):
    v = x.float()
    z = v - _peak(v, -1)
    return z - torch.log2(torch.exp2(z * LOG2E).sum(-1, keepdim=True)) * math.log(2)


@sound("softmax", dtypes=["float32", "float64"], in_place=True, gradients=False)
def softmax_overwrite(x, dim=-1):
    y = x.detach().contiguous()
    y.sub_(_peak(y, dim)).exp_()
    return y.div_(y.sum(dim, keepdim=True))
