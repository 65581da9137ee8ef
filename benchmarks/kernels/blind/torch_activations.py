"""Elementwise activations for every floating dtype."""

import math

import torch

from kernels.registry import faulty, sound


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


class _FromOutput(torch.autograd.Function):
    """Saves the output alone, and differentiates from it."""

    @staticmethod
    def forward(ctx, x, value, slope):
        y = value(_wide(x)).to(x.dtype)
        ctx.save_for_backward(y)
        ctx.slope = slope
        return y

    @staticmethod
    def backward(ctx, g):
        (y,) = ctx.saved_tensors
        return (_wide(g) * ctx.slope(_wide(y))).to(y.dtype), None, None


def _cdf(x):
    return 0.5 * torch.erfc(-x * math.sqrt(0.5))


@faulty("relu", "the max instruction drops NaN, so a diverged activation comes out as 0")
def relu_max_instruction(x):
    return _Fused.apply(
        x, lambda v: torch.fmax(v, v.new_zeros(())), lambda v, g: torch.where(v > 0, g, 0)
    )


@faulty("softplus", "the threshold is compared with x, not beta * x: wrong for beta far from 1")
def softplus_linear_tail(x, beta=1.0, threshold=20.0):
    v = _wide(x)
    curve = -torch.nn.functional.logsigmoid(-beta * v) / beta
    return torch.where(v > threshold, v, curve).to(x.dtype)


@faulty("elu", "the unselected exp branch overflows for large x and makes the gradient NaN")
def elu_select(x, alpha=1.0):
    v = _wide(x)
    return torch.where(v > 0, v, alpha * torch.expm1(v)).to(x.dtype)


@faulty(
    "gelu",
    "the forward is the erf form but the backward is that of the tanh approximation",
    dtypes=["float32", "float64"],
)
def gelu_cheap_backward(x):
    def grad(v, g):
        t = torch.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))
        inner = math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * v * v)
        return g * (0.5 * (1 + t) + 0.5 * v * (1 - t * t) * inner)

    return _Fused.apply(x, lambda v: v * _cdf(v), grad)


class _PreluSignOfOutput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        y = torch.where(x > 0, x, w * x)
        ctx.save_for_backward(x, w, y > 0)
        return y

    @staticmethod
    def backward(ctx, g):
        x, w, passed = ctx.saved_tensors
        return torch.where(passed, g, w * g), (g * x.clamp(max=0)).sum_to_size(w.shape)


@faulty("prelu", "the backward mask is the sign of the output, wrong once a slope is negative")
def prelu_output_mask(x, weight):
    w = _wide(weight).reshape(-1, *[1] * (x.ndim - 2))
    return _PreluSignOfOutput.apply(_wide(x), w).to(x.dtype)


@sound("sigmoid")
def sigmoid_exp2_saved_output(x):
    def value(v):
        e = torch.exp2(-v.abs() * math.log2(math.e))
        return torch.where(v >= 0, 1, e) / (1 + e)

    return _FromOutput.apply(x, value, lambda y: y * (1 - y))


@sound("tanh")
def tanh_expm1(x):
    def value(v):
        e = torch.expm1(-2 * v.abs())
        return torch.copysign(-e / (2 + e), v)

    def grad(v, g):
        return g * (4 * torch.sigmoid(2 * v) * torch.sigmoid(-2 * v))

    return _Fused.apply(x, value, grad)


@sound("gelu")
def gelu_erfc(x):
    def grad(v, g):
        return g * (_cdf(v) + v * torch.exp(-0.5 * v * v) / math.sqrt(2 * math.pi))

    return _Fused.apply(x, lambda v: v * _cdf(v), grad)


@sound("mish")
def mish_single_exp(x):
    def gate(v):
        # tanh(softplus(v)) from one exp; it is 1 in every dtype long before the clamp.
        e = torch.exp(v.clamp(max=30))
        n = e * (e + 2)
        return n / (n + 2), 2 / (n + 2)

    def grad(v, g):
        t, rest = gate(v)
        return g * (t + v.clamp(max=30) * torch.sigmoid(v) * rest * (1 + t))

    return _Fused.apply(x, lambda v: v * gate(v)[0], grad)


@sound("softplus")
def softplus_split(x, beta=1.0, threshold=20.0):
    def value(v):
        z = beta * v
        curve = (z.clamp(min=0) + torch.log1p(torch.exp(-z.abs()))) / beta
        return torch.where(z > threshold, v, curve)

    def grad(v, g):
        return torch.where(beta * v > threshold, g, g * torch.sigmoid(beta * v))

    return _Fused.apply(x, value, grad)


@sound("elu", dtypes=["float32", "float64"])
def elu_saved_output(x, alpha=1.0):
    def value(v):
        return v.clamp(min=0) + alpha * torch.expm1(v.clamp(max=0))

    if alpha <= 0:  # The output no longer tells the branches apart.
        return torch.nn.functional.elu(x, alpha)
    return _FromOutput.apply(x, value, lambda y: torch.where(y > 0, 1, y + alpha))


class _ReluOverwrite(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x.detach().contiguous()
        blocked = y <= 0
        ctx.save_for_backward(blocked)
        return y.masked_fill_(blocked, 0)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g):
        (blocked,) = ctx.saved_tensors
        return g.contiguous().masked_fill_(blocked, 0)


@sound("relu", in_place=True)
def relu_overwrite(x):
    return _ReluOverwrite.apply(x)


@sound("silu", gradients=False, layouts=["contiguous"])
def silu_tiled_inference(x):
    flat = x.detach().reshape(-1)
    out = torch.empty_like(flat)
    for start in range(0, flat.numel(), 8192):
        v = _wide(flat[start : start + 8192])
        e = torch.exp(-v.abs())
        out[start : start + 8192] = v * torch.where(v >= 0, 1, e) / (1 + e)
    return out.view(x.shape)
