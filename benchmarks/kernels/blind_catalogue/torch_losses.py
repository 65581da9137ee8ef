"""Losses that are elementwise before their reduction."""

import math

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound

from .torch_common import Pointwise, finish, wide

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def _poisson(v, t, log_input, eps):
    return v.exp() - t * v if log_input else v - t * (v + eps).log()


def _stirling(t):
    safe = t.clamp_min(1)
    return torch.where(t <= 1, 0.0, safe * safe.log() - safe + 0.5 * safe.log() + HALF_LOG_TWO_PI)


@sound("poisson_nll_loss")
def poisson_widened(x, target, log_input=True, full=False, eps=1e-8, reduction="mean"):
    t = wide(target)
    loss = _poisson(wide(x), t, log_input, eps)
    return finish(loss + _stirling(t) if full else loss, reduction, x.dtype)


@sound("poisson_nll_loss")
def poisson_fused(x, target, log_input=True, full=False, eps=1e-8, reduction="mean"):
    t = wide(target)
    loss = Pointwise.apply(
        wide(x),
        lambda v: _poisson(v, t, log_input, eps),
        lambda v, g: g * (v.exp() - t if log_input else 1 - t / (v + eps)),
    )
    return finish(loss + _stirling(t) if full else loss, reduction, x.dtype)


@faulty("poisson_nll_loss", "With full=True, Stirling's term is also added for a target of 1.")
def poisson_stirling_at_one(x, target, log_input=True, full=False, eps=1e-8, reduction="mean"):
    t = wide(target)
    loss = _poisson(wide(x), t, log_input, eps)
    if full:
        term = t * t.log() - t + 0.5 * torch.log(2 * math.pi * t)
        loss = loss + term.masked_fill(t < 1, 0)
    return finish(loss, reduction, x.dtype)


@faulty("poisson_nll_loss", "eps is ignored, so a rate of 0 gives NaN or infinity.")
def poisson_without_eps(x, target, log_input=True, eps=1e-8, reduction="mean"):
    v, t = wide(x), wide(target)
    return finish(v.exp() - t * v if log_input else v - t * v.log(), reduction, x.dtype)


@faulty("poisson_nll_loss", "The log rate is silently capped at 20 inside the exponential.")
def poisson_capped(x, target, reduction="mean"):
    v = wide(x)
    return finish(v.clamp_max(20).exp() - wide(target) * v, reduction, x.dtype)


def _floored(var, eps):
    # As in torch, the floor does not block the gradient.
    var = wide(var).clone()
    with torch.no_grad():
        var.clamp_(min=eps)
    return var


class _Gaussian(torch.autograd.Function):
    @staticmethod
    def forward(ctx, diff, var, eps):
        var = var.clamp_min(eps)
        ctx.save_for_backward(diff, var)
        return 0.5 * (var.log() + diff * (diff / var))

    @staticmethod
    def backward(ctx, grad):
        diff, var = ctx.saved_tensors
        z = diff / var
        return grad * z, 0.5 * grad * (1 / var - z * z), None


@sound("gaussian_nll_loss")
def gaussian_widened(x, target, var, full=False, eps=1e-6, reduction="mean"):
    s = _floored(var, eps)
    loss = 0.5 * (s.log() + (wide(x) - wide(target)).square() / s)
    return finish(loss + HALF_LOG_TWO_PI if full else loss, reduction, x.dtype)


@sound("gaussian_nll_loss")
def gaussian_fused(x, target, var, full=False, eps=1e-6, reduction="mean"):
    loss = _Gaussian.apply(wide(x) - wide(target), wide(var), eps)
    return finish(loss + HALF_LOG_TWO_PI if full else loss, reduction, x.dtype)


@faulty("gaussian_nll_loss", "eps is added to the variance instead of being its floor.")
def gaussian_added_eps(x, target, var, eps=1e-6, reduction="mean"):
    s = wide(var) + eps
    return finish(0.5 * (s.log() + (wide(x) - wide(target)).square() / s), reduction, x.dtype)


@faulty("gaussian_nll_loss", "With full=True and a sum, the constant is added only once.")
def gaussian_constant_once(x, target, var, full=False, eps=1e-6, reduction="mean"):
    loss = _Gaussian.apply(wide(x) - wide(target), wide(var), eps)
    loss = finish(loss, reduction, loss.dtype)
    return (loss + HALF_LOG_TWO_PI if full else loss).to(x.dtype)


@faulty("gaussian_nll_loss", "The residual is squared before widening, which overflows float16.")
def gaussian_narrow_square(x, target, var, eps=1e-6, reduction="mean"):
    s = _floored(var, eps)
    return finish(0.5 * (s.log() + wide((x - target).square()) / s), reduction, x.dtype)


@sound("soft_margin_loss")
def soft_margin_fused(x, target, reduction="mean"):
    t = wide(target)
    loss = Pointwise.apply(
        wide(x),
        lambda v: (-t * v).clamp_min(0) + (-(t * v).abs()).exp().log1p(),
        lambda v, g: -g * t * torch.sigmoid(-t * v),
    )
    return finish(loss, reduction, x.dtype)


@faulty("soft_margin_loss", "The max and abs of the stable form give a zero gradient at 0.")
def soft_margin_kinked(x, target, reduction="mean"):
    z = -wide(target) * wide(x)
    return finish(F.relu(z) + (-z.abs()).exp().log1p(), reduction, x.dtype)


@faulty("soft_margin_loss", "An epsilon inside the logarithm caps the loss near 27.6.")
def soft_margin_guarded_log(x, target, reduction="mean"):
    return finish(-(torch.sigmoid(wide(target) * wide(x)) + 1e-12).log(), reduction, x.dtype)


def _hinge(v, target, margin):
    return torch.where(target == 1, v, (margin - v).clamp_min(0))


@sound("hinge_embedding_loss")
def hinge_widened(x, target, margin=1.0, reduction="mean"):
    return finish(_hinge(wide(x), target, margin), reduction, x.dtype)


@sound("hinge_embedding_loss")
def hinge_fused(x, target, margin=1.0, reduction="mean"):
    loss = Pointwise.apply(
        wide(x),
        lambda v: _hinge(v, target, margin),
        lambda v, g: torch.where(target == 1, g, -g.masked_fill(v > margin, 0)),
    )
    return finish(loss, reduction, x.dtype)


@faulty("hinge_embedding_loss", "The mean is a mean of block means, so a short tail weighs more.")
def hinge_block_means(x, target, margin=1.0, reduction="mean"):
    loss = _hinge(wide(x), target, margin)
    if reduction == "mean":
        loss = torch.stack([block.mean() for block in loss.reshape(-1).split(1024)])
    return finish(loss, reduction, x.dtype)


@faulty("hinge_embedding_loss", "Similar pairs are clamped at 0 too.")
def hinge_clamps_both(x, target, margin=1.0, reduction="mean"):
    v = wide(x)
    return finish(torch.where(target == 1, v, margin - v).clamp_min(0), reduction, x.dtype)


def _ranking(x1, x2, target, margin):
    return (margin - wide(target) * (wide(x1) - wide(x2))).clamp_min(0)


@sound("margin_ranking_loss")
def ranking_widened(x1, x2, target, margin=0.0, reduction="mean"):
    return finish(_ranking(x1, x2, target, margin), reduction, x1.dtype)


@faulty("margin_ranking_loss", "The margin is multiplied by the target's sign.")
def ranking_signed_margin(x1, x2, target, margin=0.0, reduction="mean"):
    loss = (wide(target) * (wide(x2) - wide(x1) + margin)).clamp_min(0)
    return finish(loss, reduction, x1.dtype)


@faulty("margin_ranking_loss", "Block sums are accumulated in the input's 16-bit dtype.")
def ranking_narrow_total(x1, x2, target, margin=0.0, reduction="mean"):
    loss = _ranking(x1, x2, target, margin)
    if reduction == "none":
        return loss.to(x1.dtype)
    total = x1.new_zeros(())
    for block in loss.reshape(-1).split(64):
        total = total + block.sum().to(x1.dtype)  # an atomic add into the output
    return (wide(total) / loss.numel()).to(x1.dtype) if reduction == "mean" else total
