"""Elementwise activations."""

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound

from .torch_common import Pointwise, wide

ALPHA = 1.6732632423543772848170429916717
SCALE = 1.0507009873554804934193349852946


@sound("relu6")
def relu6_selects(x):
    return torch.where(x <= 0, 0.0, torch.where(x >= 6, 6.0, x))


@sound("relu6")
def relu6_fused(x):
    return Pointwise.apply(
        x, lambda v: v.clamp(0, 6), lambda v, g: g.masked_fill((v <= 0) | (v >= 6), 0)
    )


@faulty("relu6", "The backward is ReLU's, so gradient flows above 6.")
def relu6_relu_backward(x):
    return Pointwise.apply(x, lambda v: v.clamp(0, 6), lambda v, g: g.masked_fill(v <= 0, 0))


@faulty("relu6", "The difference of two ReLUs cancels for large inputs.")
def relu6_two_relus(x):
    return F.relu(x) - F.relu(x - 6)


@sound("hardtanh")
def hardtanh_fused(x, min_val=-1.0, max_val=1.0):
    return Pointwise.apply(
        x,
        lambda v: v.clamp(min_val, max_val),
        lambda v, g: g.masked_fill((v <= min_val) | (v >= max_val), 0),
    )


@faulty("hardtanh", "The backward has the default limits built in.")
def hardtanh_unit_backward(x, min_val=-1.0, max_val=1.0):
    return Pointwise.apply(
        x, lambda v: v.clamp(min_val, max_val), lambda v, g: g.masked_fill(v.abs() >= 1, 0)
    )


@faulty("hardtanh", "NaN comes out as the lower limit.")
def hardtanh_fmax(x, min_val=-1.0, max_val=1.0):
    v = wide(x)
    v = torch.where(v > min_val, v, min_val)
    return torch.where(v < max_val, v, max_val).to(x.dtype)


@sound("hardsigmoid")
def hardsigmoid_native(x):
    return F.relu6(x + 3) / 6


@sound("hardsigmoid")
def hardsigmoid_fused(x):
    return Pointwise.apply(
        x, lambda v: (v + 3).clamp(0, 6) / 6, lambda v, g: torch.where(v.abs() < 3, g / 6, 0.0)
    )


@faulty("hardsigmoid", "The slope is ONNX's 0.2 instead of 1/6.")
def hardsigmoid_onnx(x):
    return F.hardtanh(0.2 * wide(x) + 0.5, 0.0, 1.0).to(x.dtype)


@faulty("hardsigmoid", "The backward's 1/6 is typed as 0.167.")
def hardsigmoid_short_slope(x):
    return Pointwise.apply(
        x, lambda v: (v + 3).clamp(0, 6) / 6, lambda v, g: torch.where(v.abs() < 3, g * 0.167, 0.0)
    )


def _hardswish(v):
    return v * ((v + 3).clamp(0, 6) / 6)


@sound("hardswish")
def hardswish_native(x):
    return x * (F.relu6(x + 3) / 6)


@sound("hardswish")
def hardswish_fused(x):
    def vjp(v, g):
        return torch.where(v <= -3, 0.0, torch.where(v >= 3, g, g * (v / 3 + 0.5)))

    return Pointwise.apply(x, _hardswish, vjp)


@faulty("hardswish", "It multiplies before dividing by 6, which overflows float16 above 10,917.")
def hardswish_late_division(x):
    return x * F.relu6(x + 3) / 6


@faulty("hardswish", "The backward clamps the slope to [0, 1], though it spans -0.5 to 1.5.")
def hardswish_clamped_slope(x):
    return Pointwise.apply(x, _hardswish, lambda v, g: g * (v / 3 + 0.5).clamp(0, 1))


def _selu(v):
    return SCALE * torch.where(v > 0, v, ALPHA * torch.expm1(v.masked_fill(v > 0, 0)))


@sound("selu")
def selu_fused(x):
    return Pointwise.apply(
        x, _selu, lambda v, g: g * SCALE * torch.where(v > 0, 1, ALPHA * v.exp())
    )


@faulty("selu", "The unselected exponential overflows and makes the gradient NaN.")
def selu_unguarded_where(x):
    v = wide(x)
    return (SCALE * torch.where(v > 0, v, ALPHA * torch.expm1(v))).to(x.dtype)


@faulty("selu", "The constants are cut to four decimals.")
def selu_short_constants(x):
    return (1.0507 * F.elu(wide(x), 1.6733)).to(x.dtype)


def _celu(v, alpha):
    return torch.where(v > 0, v, alpha * torch.expm1(v.masked_fill(v > 0, 0) / alpha))


@sound("celu")
def celu_widened(x, alpha=1.0):
    return _celu(wide(x), alpha).to(x.dtype)


@sound("celu")
def celu_fused(x, alpha=1.0):
    return Pointwise.apply(
        x, lambda v: _celu(v, alpha), lambda v, g: torch.where(v > 0, g, g * (v / alpha).exp())
    )


@faulty("celu", "The backward keeps ELU's factor of alpha.")
def celu_elu_backward(x, alpha=1.0):
    def vjp(v, g):
        return torch.where(v > 0, g, g * alpha * (v / alpha).exp())

    return Pointwise.apply(x, lambda v: _celu(v, alpha), vjp)


@faulty("celu", "exp(x) - 1 in the input's dtype loses small negative inputs.")
def celu_exp_minus_one(x, alpha=1.0):
    return torch.where(x > 0, x, alpha * (torch.exp(x.masked_fill(x > 0, 0) / alpha) - 1))


def _softsign(v):
    return v / (1 + v.abs())


@sound("softsign")
def softsign_fused(x):
    return Pointwise.apply(x, _softsign, lambda v, g: g / (1 + v.abs()) / (1 + v.abs()))


@faulty("softsign", "The backward drops the absolute value.")
def softsign_signed_backward(x):
    return Pointwise.apply(x, _softsign, lambda v, g: g / (1 + v) / (1 + v))


@faulty("softsign", "It reads a transposed input in memory order and writes in row order.")
def softsign_flat_pointer(x):
    order = sorted(range(x.ndim), key=x.stride, reverse=True)
    flat = x.permute(order).reshape(-1)
    return _softsign(wide(flat)).view(x.shape).to(x.dtype)


@sound("tanhshrink")
def tanhshrink_widened(x):
    v = wide(x)
    return (v - v.tanh()).to(x.dtype)


@sound("tanhshrink")
def tanhshrink_fused(x):
    return Pointwise.apply(x, lambda v: v - v.tanh(), lambda v, g: g * v.tanh().square())


@faulty("tanhshrink", "tanh is a ratio of exponentials, which is NaN for large inputs.")
def tanhshrink_exp_ratio(x):
    def value(v):
        e = torch.expm1(2 * v)
        return v - e / (e + 2)

    return Pointwise.apply(x, value, lambda v, g: g * v.tanh().square())


@faulty("tanhshrink", "The series for small inputs is used up to 0.5, where it is 1% off.")
def tanhshrink_wide_series(x):
    def value(v):
        return torch.where(v.abs() < 0.5, v**3 * (1 / 3 - 2 / 15 * v * v), v - v.tanh())

    return Pointwise.apply(x, value, lambda v, g: g * v.tanh().square())


@sound("softshrink")
def softshrink_widened(x, lambd=0.5):
    v = wide(x)
    return (v.sign() * F.relu(v.abs() - lambd)).to(x.dtype)


@sound("softshrink")
def softshrink_fused(x, lambd=0.5):
    return Pointwise.apply(
        x, lambda v: v - v.clamp(-lambd, lambd), lambda v, g: g.masked_fill(v.abs() <= lambd, 0)
    )


@faulty("softshrink", "NaN falls through both comparisons and comes out as 0.")
def softshrink_three_way(x, lambd=0.5):
    v = wide(x)
    return torch.where(v > lambd, v - lambd, torch.where(v < -lambd, v + lambd, 0.0)).to(x.dtype)


@faulty("softshrink", "float64 inputs are computed in float32.")
def softshrink_always_float(x, lambd=0.5):
    return F.softshrink(x.float(), lambd).to(x.dtype)


@sound("hardshrink")
def hardshrink_masked(x, lambd=0.5):
    return x.masked_fill(wide(x).abs() <= lambd, 0)


@sound("hardshrink")
def hardshrink_fused(x, lambd=0.5):
    def keep(v, source):
        return torch.where((v >= -lambd) & (v <= lambd), 0.0, source)

    return Pointwise.apply(x, lambda v: keep(v, v), keep)


@faulty("hardshrink", "Inputs of magnitude exactly lambd are kept instead of zeroed.")
def hardshrink_open_interval(x, lambd=0.5):
    return x.masked_fill(wide(x).abs() < lambd, 0)


@faulty("hardshrink", "Beyond one block of 4,096 elements, a last partial block is not shrunk.")
def hardshrink_whole_blocks(x, lambd=0.5):
    flat = x.reshape(-1)
    done = max(flat.numel() // 4096, 1) * 4096
    return torch.cat([F.hardshrink(wide(flat[:done]), lambd).to(x.dtype), flat[done:]]).view(
        x.shape
    )


@sound("threshold")
def threshold_masked(x, threshold, value):
    return x.masked_fill(wide(x) <= threshold, value)


@sound("threshold")
def threshold_fused(x, threshold, value):
    return Pointwise.apply(
        x,
        lambda v: torch.where(v <= threshold, value, v),
        lambda v, g: g.masked_fill(v <= threshold, 0),
    )


@faulty("threshold", "The backward tests the output, so it leaks when value exceeds threshold.")
def threshold_output_mask(x, threshold, value):
    def forward(v):
        return torch.where(v <= threshold, value, v)

    return Pointwise.apply(x, forward, lambda v, g: g.masked_fill(forward(v) <= threshold, 0))


@faulty("threshold", "Inputs equal to the threshold are kept instead of replaced.")
def threshold_strict(x, threshold, value):
    return x.masked_fill(wide(x) < threshold, value)
