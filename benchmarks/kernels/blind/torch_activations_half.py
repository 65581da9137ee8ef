"""Elementwise activations for 16-bit tensors."""

import math

import torch

from kernels.registry import faulty, sound

HALF = ["bfloat16", "float16"]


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


def _silu_slope(v):
    return torch.sigmoid(v) * (1 + v * torch.sigmoid(-v))


def _gelu(v):
    return 0.5 * v * torch.erfc(-v * math.sqrt(0.5))


def _gelu_slope(v):
    pdf = torch.exp(-0.5 * v * v) / math.sqrt(2 * math.pi)
    return 0.5 * torch.erfc(-v * math.sqrt(0.5)) + v * pdf


@faulty(
    "softplus",
    "exp runs in float16 under float32's threshold of 20: inf for x between 11.1 and 20",
    dtypes=["float16"],
)
def softplus_native_exp(x):
    def value(v):
        return torch.where(v > 20, v, torch.log1p(torch.exp(v.half())).float())

    return _Fused.apply(x, value, lambda v, g: g * torch.sigmoid(v))


@faulty(
    "silu",
    "the backward forms upstream * x in float16, which overflows under loss scaling",
    dtypes=["float16"],
)
def silu_product_rule(x):
    def grad(v, g):
        s = torch.sigmoid(v)
        return g * s + (g * v).half() * (s * torch.sigmoid(-v))

    return _Fused.apply(x, lambda v: v * torch.sigmoid(v), grad)


@faulty(
    "gelu",
    "float32 results are truncated to bfloat16, not rounded: all are biased towards zero",
    dtypes=["bfloat16"],
)
def gelu_upper_halfword(x):
    def store(v):
        return (v.contiguous().view(torch.int32) & -65536).view(torch.float32)

    return _Fused.apply(x, lambda v: store(_gelu(v)), lambda v, g: store(g * _gelu_slope(v)))


@faulty("tanh", "2 * sigmoid(2x) - 1 with a 16-bit sigmoid: small inputs come out 0", dtypes=HALF)
def tanh_from_sigmoid(x):
    def value(v):
        return 2 * torch.sigmoid(2 * v).to(x.dtype) - 1

    return _Fused.apply(x, value, lambda v, g: g / torch.cosh(v) ** 2)


@faulty(
    "mish",
    "the bfloat16 upstream passes through a float16 buffer, so small gradients vanish",
    dtypes=["bfloat16"],
)
def mish_shared_half_path(x):
    def gate(v):
        return torch.tanh(torch.nn.functional.softplus(v))

    def grad(v, g):
        t = gate(v)
        return g.half().float() * (t + v * torch.sigmoid(v) * (1 - t * t))

    return _Fused.apply(x, lambda v: v * gate(v), grad)


@faulty(
    "leaky_relu",
    "the backward flushes float16 subnormals: gradients under 6e-5 become 0",
    dtypes=["float16"],
)
def leaky_relu_packed_math(x, negative_slope=0.01):
    def grad(v, g):
        dx = torch.where(v > 0, g, g * negative_slope)
        return dx.masked_fill(dx.abs() < 2.0**-14, 0)

    return _Fused.apply(x, lambda v: torch.where(v > 0, v, v * negative_slope), grad)


@faulty(
    "logsigmoid",
    "x - softplus(x) with softplus rounded to 16 bits cancels to 0 for moderately positive x",
    dtypes=HALF,
)
def logsigmoid_from_softplus(x):
    def value(v):
        return v - torch.nn.functional.softplus(v).to(x.dtype)

    return _Fused.apply(x, value, lambda v, g: g * torch.sigmoid(-v))


@faulty(
    "sigmoid",
    "inputs are clamped to [-8, 8], so the lower tail is stuck at 3.4e-4 with no gradient",
    dtypes=HALF,
)
def sigmoid_guarded_exp(x):
    return torch.sigmoid(x.float().clamp(-8, 8)).to(x.dtype)


class _PreluTiles(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, accumulator):
        ctx.save_for_backward(x, w)
        ctx.accumulator = accumulator
        return torch.where(x > 0, x, (x.float() * w.float()).to(x.dtype))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g):
        x, w = ctx.saved_tensors
        terms = g.float() * x.float().clamp(max=0)
        dw = torch.zeros_like(w, dtype=ctx.accumulator)
        for tile in terms.split(32):
            dw += tile.sum_to_size(w.shape).to(dw.dtype)
        dx = torch.where(x > 0, g, (g.float() * w.float()).to(x.dtype))
        return dx, dw.to(w.dtype), None


@faulty(
    "prelu",
    "tiles of 32 rows add into a 16-bit weight gradient, which stalls on large batches",
    dtypes=HALF,
)
def prelu_atomic_weight_grad(x, weight):
    return _PreluTiles.apply(x, weight.reshape(-1, *[1] * (x.ndim - 2)), x.dtype)


@sound("prelu", dtypes=HALF)
def prelu_float_partials(x, weight):
    return _PreluTiles.apply(x, weight.reshape(-1, *[1] * (x.ndim - 2)), torch.float32)


@sound("sigmoid", dtypes=HALF)
def sigmoid_stepwise(x):
    e = torch.exp(torch.where(x >= 0, -x, x))
    return torch.where(x >= 0, 1 / (1 + e), e / (1 + e))


@sound("softplus", dtypes=HALF)
def softplus_stepwise(x):
    return torch.where(x > 0, x, 0) + torch.log1p(torch.exp(torch.where(x > 0, -x, x)))


@sound("logsigmoid", dtypes=HALF)
def logsigmoid_stepwise(x):
    return torch.where(x < 0, x, 0) - torch.log1p(torch.exp(torch.where(x < 0, x, -x)))


@sound("silu", dtypes=HALF)
def silu_recompute(x):
    def value(v):
        return v / (1 + torch.exp2(-v * math.log2(math.e)))

    return _Fused.apply(x, value, lambda v, g: g * _silu_slope(v))


@sound("gelu", dtypes=HALF, params={"approximate": "tanh"})
def gelu_tanh_as_sigmoid(x):
    k = 2 * math.sqrt(2 / math.pi)

    def inner(v):
        return k * v * (1 + 0.044715 * v * v)

    def grad(v, g):
        v = v.clamp(-20, 20)  # The slope is exactly 0 or 1 out there.
        u = inner(v)
        return g * torch.sigmoid(u) * (1 + v * torch.sigmoid(-u) * k * (1 + 0.134145 * v * v))

    return _Fused.apply(x, lambda v: v * torch.sigmoid(inner(v)), grad)


@sound("elu", dtypes=HALF)
def elu_masked_branch(x, alpha=1.0):
    v = x.float()
    return torch.where(v > 0, v, alpha * torch.expm1(torch.where(v > 0, 0, v))).to(x.dtype)


@sound("leaky_relu", dtypes=HALF)
def leaky_relu_float_factor(x, negative_slope=0.01):
    factor = torch.where(x > 0, 1.0, float(negative_slope)).float()
    return (x.float() * factor).to(x.dtype)
