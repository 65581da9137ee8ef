"""Residual add + RMSNorm, LayerNorm and the L2 norm of queries and keys."""

from functools import partial

import torch
import torch.nn.functional as F

from ..registry import Fused
from .common import blocks, fuse, shares

RMS_EPS = 1e-6
LAYER_EPS = 1e-5
L2_EPS = 1e-6


def add_rms_norm_reference(hidden_states, residual, weight):
    input_dtype = hidden_states.dtype
    residual = hidden_states + residual
    hidden_states = residual.to(torch.float32)
    variance = hidden_states.pow(2).mean(-1, keepdim=True)
    hidden_states = hidden_states * torch.rsqrt(variance + RMS_EPS)
    return weight * hidden_states.to(input_dtype), residual


add_rms_norm = Fused(
    "add_rms_norm",
    add_rms_norm_reference,
    {"x": "values[n, h]", "residual": "values[n, h]", "weight": "weights[h]"},
)


def _rstd(total):
    return torch.rsqrt((total * total).sum(-1, keepdim=True) * (1 / total.shape[-1]) + RMS_EPS)


def _rms_forward(x, residual, weight, rstd=_rstd):
    total = x.float() + residual.float()
    r = rstd(total)
    return ((total * r * weight.float()).to(x.dtype), total.to(x.dtype)), (total, r, weight)


def _rms_backward(dy, d_total, total, r, weight):
    unit, scaled = total.float() * r, dy.float() * weight.float()
    dx = r * (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) + d_total.float()
    return dx, dx.clone(), (dy.float() * unit).sum(0)


@add_rms_norm.sound()
def float32_stream(x, residual, weight):
    return fuse(_rms_forward, _rms_backward, x, residual, weight)


@add_rms_norm.sound()
def blocked_squares(x, residual, weight):
    def rstd(total):
        width = total.shape[-1]
        squares = sum(total[:, c].square().sum(-1, keepdim=True) for c in blocks(width, 256))
        return 1 / torch.sqrt(squares / width + RMS_EPS)

    return fuse(partial(_rms_forward, rstd=rstd), _rms_backward, x, residual, weight)


@add_rms_norm.sound()
def recomputed_rstd(x, residual, weight):
    def forward(x, residual, weight):
        # The next layer sees the rounded stream, so that is what is normalised.
        total = (x + residual).float()
        y = total * (_rstd(total) * weight.float())
        return (y.to(x.dtype), total.to(x.dtype)), (x, residual, weight)

    def backward(dy, d_total, x, residual, weight):
        total = (x + residual).float()
        return _rms_backward(dy, d_total, total, _rstd(total), weight)

    return fuse(forward, backward, x, residual, weight)


@add_rms_norm.faulty("The gradient that arrives at the residual output reaches `residual` only.")
def split_branches(x, residual, weight):
    def backward(dy, d_total, *saved):
        dx, _, d_weight = _rms_backward(dy, torch.zeros_like(d_total), *saved)
        return dx, dx + d_total.float(), d_weight

    return fuse(_rms_forward, backward, x, residual, weight)


@add_rms_norm.faulty("It adds epsilon after the square root, which matters for tiny rows.")
def root_then_epsilon(x, residual, weight):
    def rstd(total):
        return 1 / (total.square().mean(-1, keepdim=True).sqrt() + RMS_EPS)

    return fuse(partial(_rms_forward, rstd=rstd), _rms_backward, x, residual, weight)


@add_rms_norm.faulty("It squares before widening, so float16 entries above 256 zero their row.")
def packed_squares(x, residual, weight):
    def rstd(total):
        return torch.rsqrt(total.to(x.dtype).square().float().mean(-1, keepdim=True) + RMS_EPS)

    return fuse(partial(_rms_forward, rstd=rstd), _rms_backward, x, residual, weight)


@add_rms_norm.faulty("When no gradient is needed it returns the old residual, not the sum.")
def inference_path(x, residual, weight):
    if torch.is_grad_enabled() and any(t.requires_grad for t in (x, residual, weight)):
        return fuse(_rms_forward, _rms_backward, x, residual, weight)
    (y, _), _ = _rms_forward(x, residual, weight)
    return y, residual.clone()


def layer_norm_reference(x, weight, bias):
    out = F.layer_norm(x.float(), x.shape[-1:], weight=weight, bias=bias, eps=LAYER_EPS)
    return out.to(x.dtype)


layer_norm = Fused(
    "layer_norm",
    layer_norm_reference,
    {"x": "values[n, h]", "weight": "weights[h] float32", "bias": "weights[h] float32"},
)


def _two_pass(z):
    mean = z.mean(-1, keepdim=True)
    return mean, (z - mean).square().mean(-1, keepdim=True)


def _layer_forward(x, weight, bias, moments=_two_pass):
    mean, variance = moments(x.float())
    r = torch.rsqrt(variance + LAYER_EPS)
    return ((x.float() - mean) * r * weight + bias).to(x.dtype), (x, mean, r, weight)


def _layer_gradients(dy, unit, r, weight):
    dy = dy.float()
    scaled = dy * weight
    along = (scaled * unit).mean(-1, keepdim=True)
    dx = (scaled - scaled.mean(-1, keepdim=True) - unit * along) * r
    d_weight = torch.stack([(dy[s] * unit[s]).sum(0) for s in shares(len(dy), 8)]).sum(0)
    return dx, d_weight, dy.sum(0)


def _layer_backward(dy, x, mean, r, weight):
    return _layer_gradients(dy, (x.float() - mean.float()) * r, r, weight)


@layer_norm.sound()
def two_passes(x, weight, bias):
    return fuse(_layer_forward, _layer_backward, x, weight, bias)


@layer_norm.sound()
def merged_moments(x, weight, bias):
    def moments(z):
        mean = spread = 0.0
        for c in blocks(z.shape[-1], 512):
            count = c.stop - c.start
            block_mean, block_variance = _two_pass(z[:, c])
            gap = block_mean - mean
            mean = mean + gap * (count / c.stop)
            spread = spread + block_variance * count + gap * gap * (c.start * count / c.stop)
        return mean, spread / z.shape[-1]

    return fuse(partial(_layer_forward, moments=moments), _layer_backward, x, weight, bias)


@layer_norm.faulty("The variance is E[x^2] - E[x]^2, which cancels under a shared offset.")
def one_pass(x, weight, bias):
    def moments(z):
        mean = z.mean(-1, keepdim=True)
        return mean, (z.square().mean(-1, keepdim=True) - mean * mean).clamp(min=0)

    return fuse(partial(_layer_forward, moments=moments), _layer_backward, x, weight, bias)


@layer_norm.faulty("Lanes that pad a row to a multiple of 8 each add mean^2 to the squared sum.")
def vector_loads(x, weight, bias):
    def moments(z):
        width = z.shape[-1]
        z = F.pad(z, (0, -width % 8))
        mean = z.sum(-1, keepdim=True) / width
        return mean, (z - mean).square().sum(-1, keepdim=True) / width

    return fuse(partial(_layer_forward, moments=moments), _layer_backward, x, weight, bias)


@layer_norm.faulty("The backward inverts the rounded output, which fails where a weight is small.")
def from_output(x, weight, bias):
    def forward(x, weight, bias):
        y, (_, _, r, _) = _layer_forward(x, weight, bias)
        return y, (y, r, weight, bias)

    def backward(dy, y, r, weight, bias):
        divisor = torch.copysign(weight.abs().clamp(min=LAYER_EPS), weight)
        return _layer_gradients(dy, (y.float() - bias) / divisor, r, weight)

    return fuse(forward, backward, x, weight, bias)


@layer_norm.faulty("The mean is saved for the backward in the input's 16-bit dtype.")
def compact_statistics(x, weight, bias):
    def forward(x, weight, bias):
        y, (_, mean, r, _) = _layer_forward(x, weight, bias)
        return y, (x, mean.to(x.dtype), r, weight)

    return fuse(forward, _layer_backward, x, weight, bias)


def l2_norm_reference(q):
    q32 = q.float()
    return (q32 * torch.rsqrt((q32 * q32).sum(dim=-1, keepdim=True) + L2_EPS)).type_as(q)


l2_norm = Fused("l2_norm", l2_norm_reference, {"q": "values[b, t, d]"})


def _l2_forward(q):
    z = q.float()
    squares = sum(z[..., c].square().sum(-1, keepdim=True) for c in blocks(z.shape[-1], 512))
    length = torch.sqrt(squares + L2_EPS)
    return (z / length).to(q.dtype), (q, length)


def _l2_backward(dy, q, length):
    dy, unit = dy.float(), q.float() / length
    return (dy - unit * (dy * unit).sum(-1, keepdim=True)) / length


@l2_norm.sound()
def projection(q):
    return fuse(_l2_forward, _l2_backward, q)


@l2_norm.sound()
def scaled_by_peak(q):
    z = q.float()
    # A power of two scales exactly and keeps the squares in range.
    scale = torch.exp2(-z.detach().abs().amax(-1, keepdim=True).clamp(min=1).log2().floor())
    z = z * scale
    return (z / (z.square().sum(-1, keepdim=True) + L2_EPS * scale * scale).sqrt()).to(q.dtype)


@l2_norm.faulty("The backward overwrites the upstream gradient, which other branches may share.")
def gradient_in_place(q):
    def backward(dy, q, length):
        dy = dy.contiguous()
        dy.data.copy_(_l2_backward(dy, q, length))
        return dy

    return fuse(_l2_forward, backward, q)
