"""Likelihoods, margins and embeddings. The sound ones round each step where the dtype allows."""

import math

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound
from kernels.torch_helpers import reduce, wide, widened


@sound("poisson_nll_loss")
def poisson_in_steps(x, target, full=False, reduction="mean"):
    t = target.clamp(min=1)
    stirling = torch.where(target > 1, t * t.log() - t + (2 * math.pi * t).log() / 2, 0)
    return reduce(x.exp() - target * x + stirling * full, reduction)


@faulty("poisson_nll_loss", "Stirling's term is added for a count of 1 too")
@widened
def poisson_from_one(x, target, full=False, reduction="mean"):
    t = target.clamp(min=1)
    stirling = torch.where(target >= 1, t * t.log() - t + (2 * math.pi * t).log() / 2, 0)
    return reduce(x.exp() - target * x + stirling * full, reduction)


@sound("gaussian_nll_loss")
@widened
def gaussian_by_deviation(x, target, var, eps=1e-6, reduction="mean"):
    deviation = var.clamp(min=eps).sqrt()
    return reduce(deviation.log() + ((x - target) / deviation).square() / 2, reduction)


@faulty("gaussian_nll_loss", "eps is added to the variance, and is not its floor")
@widened
def gaussian_adding_eps(x, target, var, eps=1e-6, reduction="mean"):
    return reduce(((var + eps).log() + (x - target).square() / (var + eps)) / 2, reduction)


@sound("soft_margin_loss")
def soft_margin_by_logsigmoid(x, target, reduction="mean"):
    return reduce(-F.logsigmoid(target * x), reduction)


@faulty("soft_margin_loss", "exp overflows for a confident mistake")
@widened
def soft_margin_as_written(x, target, reduction="mean"):
    return reduce((-target * x).exp().log1p(), reduction)


@sound("multilabel_soft_margin_loss")
def multilabel_by_logsigmoid(x, target, weight=None, reduction="mean"):
    losses = -(target * F.logsigmoid(x) + (1 - target) * F.logsigmoid(-x))
    return reduce((losses if weight is None else losses * weight).mean(-1), reduction)


@faulty("multilabel_soft_margin_loss", "the classes are summed")
@widened
def multilabel_summing(x, target, reduction="mean"):
    losses = F.binary_cross_entropy_with_logits(x, target, reduction="none")
    return reduce(losses.sum(-1), reduction)


@sound("hinge_embedding_loss")
def hinge_rounded_margin(x, target, margin=1.0, reduction="mean"):
    return reduce(torch.where(target > 0, x, (x.new_tensor(margin) - x).relu()), reduction)


@faulty("hinge_embedding_loss", "a negative input of a similar pair is clipped at 0")
def hinge_clipping_both(x, target, margin=1.0, reduction="mean"):
    return reduce(torch.where(target > 0, x, margin - x).relu(), reduction)


@sound("margin_ranking_loss")
def ranking_rounded_margin(x, other, target, margin=0.0, reduction="mean"):
    return reduce((x.new_tensor(margin) - target * (x - other)).relu(), reduction)


@faulty("margin_ranking_loss", "the margin takes the target's sign")
@widened
def ranking_signed_margin(x, other, target, margin=0.0, reduction="mean"):
    return reduce((-target * (x - other - margin)).relu(), reduction)


def cosine_loss(cosine, target, margin, reduction):
    return reduce(torch.where(target > 0, 1 - cosine, (cosine - margin).relu()), reduction)


def unit(x):
    length = x.norm(dim=-1, keepdim=True)
    return x / torch.where(length > 0, length, 1)


@sound("cosine_embedding_loss")
def cosine_of_unit_rows(x, other, target, margin=0.0, reduction="mean"):
    rows = (unit(wide(each)).to(x.dtype) for each in (x, other))
    return cosine_loss(torch.mul(*rows).sum(-1), target, margin, reduction)


@faulty("cosine_embedding_loss", "an epsilon of 1e-6 is added to the product of the lengths")
@widened
def cosine_large_epsilon(x, other, target, margin=0.0, reduction="mean"):
    cosine = (x * other).sum(-1) / (x.norm(dim=-1) * other.norm(dim=-1) + 1e-6)
    return cosine_loss(cosine, target, margin, reduction)


def triplet_loss(anchor, positive, negative, margin, swap, reduction, distance):
    far = distance(anchor, negative)
    far = torch.minimum(far, distance(positive, negative)) if swap else far
    return reduce((distance(anchor, positive) - far + margin).relu(), reduction)


@sound("triplet_margin_loss")
@widened
def triplet_by_powers(anchor, positive, negative, margin=1.0, p=2, swap=False, reduction="mean"):
    def distance(a, b):
        return (a - b + 1e-6).abs().pow(p).sum(-1).pow(1 / p)

    return triplet_loss(anchor, positive, negative, margin, swap, reduction, distance)


@faulty("triplet_margin_loss", "the distance is expanded into squares, which cancel")
@widened
def triplet_expanded(anchor, positive, negative, margin=1.0, swap=False, reduction="mean"):
    def distance(a, b):
        a = a + 1e-6
        return ((a * a).sum(-1) - 2 * (a * b).sum(-1) + (b * b).sum(-1)).clamp(min=1e-12).sqrt()

    return triplet_loss(anchor, positive, negative, margin, swap, reduction, distance)


@sound("multi_margin_loss")
def multi_margin_in_steps(x, target, p=1, margin=1.0, weight=None, reduction="mean"):
    hinges = (margin - x.gather(1, target[:, None]) + x).relu().scatter(1, target[:, None], 0)
    losses = wide(hinges).pow(p).mean(-1)
    return reduce(losses if weight is None else losses * weight[target], reduction).to(x.dtype)


@faulty("multi_margin_loss", "the mean divides by the sum of the weights, as cross-entropy's does")
@widened
def multi_margin_weighted_mean(x, target, weight=None):
    total = F.multi_margin_loss(x, target, weight=weight, reduction="sum")
    return total / (len(x) if weight is None else weight[target].sum())


def multilabel_hinges(x, target, is_listed, reduction):
    width = 1 + int((is_listed * torch.arange(x.shape[1])).max())
    labels, is_listed = target[:, :width].clamp(min=0), is_listed[:, :width]
    is_label = torch.zeros_like(x).scatter_add(1, labels, is_listed.to(x.dtype)) > 0
    gaps = 1 - (torch.where(is_listed, x.gather(1, labels), 0)[..., None] - x[:, None])
    hinges = torch.where(is_listed[..., None] & ~is_label[:, None], gaps, 0).relu()
    return reduce(hinges.sum((1, 2)) / x.shape[1], reduction)


@sound("multilabel_margin_loss")
@widened
def multilabel_margin_in_pairs(x, target, reduction="mean"):
    return multilabel_hinges(x, target, (target >= 0).cumprod(1) > 0, reduction)


@faulty("multilabel_margin_loss", "labels after the first -1 count too")
@widened
def multilabel_margin_past_the_end(x, target, reduction="mean"):
    return multilabel_hinges(x, target, target >= 0, reduction)
