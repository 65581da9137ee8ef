"""GroupNorm + SiLU, as in a diffusion model's residual block."""

from functools import partial

import torch
import torch.nn.functional as F

from ..registry import Fused
from .common import fuse

GROUPS = 4
EPS = 1e-6


def reference(x, gamma, beta):
    h = F.group_norm(x.float(), GROUPS, gamma.float(), beta.float(), eps=EPS)
    return (h * torch.sigmoid(h)).to(x.dtype)


group_norm_silu = Fused(
    "group_norm_silu",
    reference,
    {"x": "values[n, c, p]", "gamma": "weights[c]", "beta": "weights[c]"},
    {"c": [8, 12, 36, 320]},
)


def _grouped(x):
    return x.float().reshape(len(x), GROUPS, -1)


def _moments(x):
    z = _grouped(x)
    mean = z.mean(-1, keepdim=True)
    return mean, (z - mean).square().mean(-1, keepdim=True)


def _affine(x, mean, r, gamma, beta):
    unit = ((_grouped(x) - mean) * r).reshape(x.shape)
    return unit, unit * gamma.float()[:, None] + beta.float()[:, None]


def _forward(x, gamma, beta, moments=_moments, eps=EPS):
    mean, variance = moments(x)
    saved = x, mean, torch.rsqrt(variance + eps), gamma, beta
    return F.silu(_affine(*saved)[1]).to(x.dtype), saved


def _backward(dy, x, mean, r, gamma, beta, over_batch=lambda partials: partials.sum(0)):
    unit, h = _affine(x, mean, r, gamma, beta)
    s = torch.sigmoid(h)
    dh = dy.float() * s * (1 + h * (1 - s))
    scaled, u = _grouped(dh * gamma.float()[:, None]), _grouped(unit)
    dx = r * (scaled - scaled.mean(-1, keepdim=True) - u * (scaled * u).mean(-1, keepdim=True))
    return dx.reshape(x.shape), over_batch((dh * unit).sum(-1)), over_batch(dh.sum(-1))


@group_norm_silu.sound()
def recomputed(x, gamma, beta):
    return fuse(_forward, _backward, x, gamma, beta)


@group_norm_silu.sound()
def channel_moments(x, gamma, beta):
    def moments(x):
        variances, means = map(_grouped, torch.var_mean(x.float(), -1, correction=0))
        mean = means.mean(-1, keepdim=True)
        return mean, (variances + (means - mean).square()).mean(-1, keepdim=True)

    return fuse(partial(_forward, moments=moments), _backward, x, gamma, beta)


@group_norm_silu.sound()
def channels_last(x, gamma, beta):
    n, c, p = x.shape
    z = x.float().transpose(1, 2).reshape(n, p, GROUPS, -1)
    z = z - z.mean((1, 3), keepdim=True)
    z = z / (z.square().mean((1, 3), keepdim=True) + EPS).sqrt()
    h = torch.addcmul(beta.float(), z.reshape(n, p, c), gamma.float())
    return F.silu(h).transpose(1, 2).to(x.dtype).contiguous()


@group_norm_silu.faulty("The variance divides by the group's size less one.")
def library_variance(x, gamma, beta):
    variance, mean = torch.var_mean(_grouped(x), -1, keepdim=True)
    return F.silu(_affine(x, mean, torch.rsqrt(variance + EPS), gamma, beta)[1]).to(x.dtype)


@group_norm_silu.faulty("It uses the default epsilon of 1e-5 rather than the layer's 1e-6.")
def default_arguments(x, gamma, beta):
    return fuse(partial(_forward, eps=1e-5), _backward, x, gamma, beta)


@group_norm_silu.faulty("Samples after the 64th are left out of the parameters' gradients.")
def one_reduction_block(x, gamma, beta):
    backward = partial(_backward, over_batch=lambda partials: partials[:64].sum(0))
    return fuse(_forward, backward, x, gamma, beta)
