"""Layer norm and L2 normalisation."""

from functools import partial

import torch
import torch.nn.functional as F

from fused.known.common import lane_sum, pad, run
from fused.registry import Fused

EPS = 1e-5
NORM_FLOOR = 1e-6


def layer_norm_reference(x, weight, bias):
    return F.layer_norm(x.float(), x.shape[-1:], weight.float(), bias.float(), EPS).to(x.dtype)


def l2_normalize_reference(x):
    return F.normalize(x.float(), dim=-1, eps=NORM_FLOOR).to(x.dtype)


layer_norm = Fused(
    "layer_norm",
    layer_norm_reference,
    {"x": "values[n, h]", "weight": "weights[h]", "bias": "weights[h]"},
)
l2_normalize = Fused("l2_normalize", l2_normalize_reference, {"x": "values[n, h]"})


def _two_pass(x):
    mean = lane_sum(x) / x.shape[-1]
    return mean, lane_sum((x - mean).square()) / x.shape[-1]


def _layer_norm(x, weight, bias, moments=_two_pass, saved_dtype=torch.float32):
    def forward(x, weight, bias):
        mean, variance = moments(x.float())
        rstd = torch.rsqrt(variance + EPS)
        output = (x.float() - mean) * rstd * weight.float() + bias.float()
        return output.to(x.dtype), (x, weight, mean.to(saved_dtype), rstd)

    def backward(grad, x, weight, mean, rstd):
        unit, scaled = (x.float() - mean) * rstd, grad * weight.float()
        along = (unit * scaled).mean(-1, keepdim=True)
        grad_x = (scaled - scaled.mean(-1, keepdim=True) - unit * along) * rstd
        return grad_x, (grad * unit).sum(0), grad.sum(0)

    return run(forward, backward, x, weight, bias)


@layer_norm.sound()
def two_pass(x, weight, bias):
    return _layer_norm(x, weight, bias)


@layer_norm.sound()
def welford(x, weight, bias):
    def moments(x):
        count, mean, spread = 0, 0.0, 0.0
        for block in x.split(1024, -1):
            size = block.shape[-1]
            variance, centre = torch.var_mean(block, -1, correction=0, keepdim=True)
            step, share = centre - mean, size / (count + size)
            spread = spread + variance * size + step * step * count * share
            count, mean = count + size, mean + step * share
        return mean, spread / count

    return _layer_norm(x, weight, bias, moments)


@layer_norm.sound()
def centred_twice(x, weight, bias):
    centred = x.float()
    # The second pass removes what rounding left of a large mean.
    for _ in range(2):
        centred = centred - centred.mean(-1, keepdim=True)
    root = (centred.square().mean(-1, keepdim=True) + EPS).sqrt()
    return torch.addcmul(bias.float(), centred / root, weight.float()).to(x.dtype)


@layer_norm.faulty("The variance is E[x^2] - E[x]^2, which cancels when a row shares an offset.")
def raw_moments(x, weight, bias):
    def moments(x):
        mean = x.mean(-1, keepdim=True)
        return mean, (x.square().mean(-1, keepdim=True) - mean * mean).clamp(min=0)

    return _layer_norm(x, weight, bias, moments)


@layer_norm.faulty("Padding lanes are centred too, so each adds the squared mean to the variance.")
def unmasked_padding(x, weight, bias):
    def moments(x):
        mean = x.mean(-1, keepdim=True)
        return mean, (pad(x, 32) - mean).square().sum(-1, keepdim=True) / x.shape[-1]

    return _layer_norm(x, weight, bias, moments)


@layer_norm.faulty("The mean is saved for the backward pass in the input's 16-bit dtype.")
def narrow_saved_mean(x, weight, bias):
    return _layer_norm(x, weight, bias, saved_dtype=x.dtype)


def _l2_forward(x, length=lambda x: lane_sum(x * x).sqrt()):
    norm = length(x.float())
    return (x.float() * norm.clamp(min=NORM_FLOOR).reciprocal()).to(x.dtype), (x, norm)


def _l2_backward(grad, x, norm):
    inverse = norm.clamp(min=NORM_FLOOR).reciprocal()
    unit = x.float() * inverse
    # Under the floor the divisor is a constant, so nothing is projected out.
    along = torch.where(norm >= NORM_FLOOR, (grad * unit).sum(-1, keepdim=True), 0)
    return ((grad - unit * along) * inverse,)


@l2_normalize.sound()
def saved_norm(x):
    return run(_l2_forward, _l2_backward, x)


@l2_normalize.sound()
def scaled_by_largest(x):
    def length(x):
        top = x.abs().amax(-1, keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
        return top * (x / top).square().sum(-1, keepdim=True).sqrt()

    return run(partial(_l2_forward, length=length), _l2_backward, x)


@l2_normalize.faulty("The floor applies to the squared norm, so rows shorter than 1e-3 stay short.")
def floor_on_square(x):
    wide = x.float()
    return (wide * wide.square().sum(-1, keepdim=True).clamp(min=NORM_FLOOR).rsqrt()).to(x.dtype)


@l2_normalize.faulty("The floor comes after the square root, so a row of zeros has NaN gradients.")
def root_of_zero(x):
    wide = x.float()
    return (wide / (wide * wide).sum(-1, keepdim=True).sqrt().clamp(min=NORM_FLOOR)).to(x.dtype)


@l2_normalize.faulty("The sum of squares is stored in the input's dtype and overflows float16.")
def narrow_sum_of_squares(x):
    def length(wide):
        return wide.square().sum(-1, keepdim=True).to(x.dtype).float().sqrt()

    return run(partial(_l2_forward, length=length), _l2_backward, x)
