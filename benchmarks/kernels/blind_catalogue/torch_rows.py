"""Ops along one axis, and losses over rows of features."""

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound

from .torch_common import Pointwise, finish, wide


class _Softmin(torch.autograd.Function):
    @staticmethod
    def forward(ctx, v, dim):
        e = (v.amin(dim, keepdim=True) - v).exp()
        y = e / e.sum(dim, keepdim=True)
        ctx.save_for_backward(y)
        ctx.dim = dim
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return y * ((grad * y).sum(ctx.dim, keepdim=True) - grad), None


class _SoftminLastAxis(_Softmin):
    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return y * ((grad * y).sum(-1, keepdim=True) - grad), None


@sound("softmin")
def softmin_fused(x, dim=-1):
    return _Softmin.apply(wide(x), dim).to(x.dtype)


@faulty("softmin", "It shifts by the maximum, as softmax does, so wide rows overflow.")
def softmin_max_shift(x, dim=-1):
    v = wide(x)
    e = (v.detach().amax(dim, keepdim=True) - v).exp()
    return (e / e.sum(dim, keepdim=True)).to(x.dtype)


@faulty("softmin", "The backward sums over the last axis whatever dim is.")
def softmin_last_axis_backward(x, dim=-1):
    return _SoftminLastAxis.apply(wide(x), dim).to(x.dtype)


@sound("glu")
def glu_native(x, dim=-1):
    a, b = x.chunk(2, dim)
    return a * b.sigmoid()


@sound("glu")
def glu_widened(x, dim=-1):
    a, b = wide(x).unflatten(dim, (2, -1)).unbind(dim % x.ndim)
    return (a * b.sigmoid()).to(x.dtype)


@faulty("glu", "Values and gates are read interleaved instead of as halves.")
def glu_interleaved(x, dim=-1):
    v = wide(x).movedim(dim, -1)
    return (v[..., ::2] * v[..., 1::2].sigmoid()).movedim(-1, dim).to(x.dtype)


@faulty("glu", "The gate's exponential overflows and gives NaN gradients for very negative gates.")
def glu_naive_gate(x, dim=-1):
    a, b = wide(x).chunk(2, dim)
    return (a / (1 + torch.exp(-b))).to(x.dtype)


def _binary_terms(v, t):
    return -(t * F.logsigmoid(v) + (1 - t) * F.logsigmoid(-v))


@sound("multilabel_soft_margin_loss")
def multilabel_soft_widened(x, target, weight=None, reduction="mean"):
    terms = _binary_terms(wide(x), wide(target))
    if weight is not None:
        terms = terms * wide(weight)
    return finish(terms.mean(-1), reduction, x.dtype)


@sound("multilabel_soft_margin_loss")
def multilabel_soft_fused(x, target, reduction="mean"):
    t = wide(target)
    terms = Pointwise.apply(
        wide(x),
        lambda v: _binary_terms(v, t),
        lambda v, g: g * ((1 - t) * v.sigmoid() - t * (-v).sigmoid()),
    )
    return finish(terms.mean(-1), reduction, x.dtype)


@faulty("multilabel_soft_margin_loss", "The sum reduction does not average over the classes.")
def multilabel_soft_plain_sum(x, target, reduction="mean"):
    terms = _binary_terms(wide(x), wide(target))
    return finish(terms.mean(-1) if reduction == "none" else terms, reduction, x.dtype)


@faulty("multilabel_soft_margin_loss", "Padding to a multiple of 8 classes adds log 2 per pad.")
def multilabel_soft_unmasked_pad(x, target, reduction="mean"):
    pad = (0, -x.shape[-1] % 8)
    terms = _binary_terms(F.pad(wide(x), pad), F.pad(wide(target), pad))
    return finish(terms.sum(-1) / x.shape[-1], reduction, x.dtype)


def _length(v):
    return (v.square().sum(-1) + 1e-12).sqrt()


def _cosine_terms(cos, target, margin):
    return torch.where(target == 1, 1 - cos, (cos - margin).clamp_min(0))


class _Cosine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        la, lb = _length(a)[..., None], _length(b)[..., None]
        ua, ub = a / la, b / lb
        cos = (ua * ub).sum(-1, keepdim=True)
        ctx.save_for_backward(ua, ub, la, lb, cos)
        return cos.squeeze(-1).clone()

    @staticmethod
    def backward(ctx, grad):
        ua, ub, la, lb, cos = ctx.saved_tensors
        grad = grad[..., None]
        return grad * (ub - cos * ua) / la, grad * (ua - cos * ub) / lb


@sound("cosine_embedding_loss")
def cosine_widened(x1, x2, target, margin=0.0, reduction="mean"):
    a, b = wide(x1), wide(x2)
    cos = (a * b).sum(-1) / (_length(a) * _length(b))
    return finish(_cosine_terms(cos, target, margin), reduction, x1.dtype)


@sound("cosine_embedding_loss")
def cosine_fused(x1, x2, target, margin=0.0, reduction="mean"):
    cos = _Cosine.apply(wide(x1), wide(x2))
    return finish(_cosine_terms(cos, target, margin), reduction, x1.dtype)


@faulty("cosine_embedding_loss", "The norms are treated as constants in the backward.")
def cosine_constant_norms(x1, x2, target, margin=0.0, reduction="mean"):
    a, b = wide(x1), wide(x2)
    cos = (a * b).sum(-1) / (_length(a) * _length(b)).detach()
    return finish(_cosine_terms(cos, target, margin), reduction, x1.dtype)


@faulty("cosine_embedding_loss", "There is no epsilon, so a row of zeros gives NaN.")
def cosine_without_eps(x1, x2, target, margin=0.0, reduction="mean"):
    a, b = wide(x1), wide(x2)
    cos = (a * b).sum(-1) / (a.norm(dim=-1) * b.norm(dim=-1))
    return finish(_cosine_terms(cos, target, margin), reduction, x1.dtype)


def _distance(a, b, p, eps):
    return torch.linalg.vector_norm(a - b + eps, p, dim=-1)


@sound("triplet_margin_loss")
def triplet_widened(anchor, pos, neg, margin=1.0, p=2.0, eps=1e-6, swap=False, reduction="mean"):
    a, near, far = wide(anchor), wide(pos), wide(neg)
    apart = _distance(a, far, p, eps)
    if swap:
        apart = torch.minimum(apart, _distance(near, far, p, eps))
    loss = (_distance(a, near, p, eps) - apart + margin).clamp_min(0)
    return finish(loss, reduction, anchor.dtype)


class _Euclidean(torch.autograd.Function):
    @staticmethod
    def forward(ctx, diff):
        norm = diff.square().sum(-1).sqrt()
        ctx.save_for_backward(diff, norm)
        return norm

    @staticmethod
    def backward(ctx, grad):
        diff, norm = ctx.saved_tensors
        return grad[..., None] * (diff / norm.masked_fill(norm == 0, 1)[..., None])


@sound("triplet_margin_loss")
def triplet_fused(anchor, pos, neg, margin=1.0, eps=1e-6, reduction="mean"):
    a = wide(anchor)
    gap = _Euclidean.apply(a - wide(pos) + eps) - _Euclidean.apply(a - wide(neg) + eps)
    return finish((gap + margin).clamp_min(0), reduction, anchor.dtype)


@faulty("triplet_margin_loss", "The swapped distance is always Euclidean, whatever p is.")
def triplet_swap_default_p(anchor, pos, neg, margin=1.0, p=2.0, swap=False, reduction="mean"):
    a, near, far = wide(anchor), wide(pos), wide(neg)
    apart = F.pairwise_distance(a, far, p)
    if swap:
        apart = torch.minimum(apart, F.pairwise_distance(near, far))
    loss = (F.pairwise_distance(a, near, p) - apart + margin).clamp_min(0)
    return finish(loss, reduction, anchor.dtype)


@faulty("triplet_margin_loss", "Distances by expanding the square cancel for nearby large rows.")
def triplet_expanded(anchor, pos, neg, margin=1.0, reduction="mean"):
    def distance(a, b):
        squared = (a * a).sum(-1) - 2 * (a * b).sum(-1) + (b * b).sum(-1)
        return squared.clamp_min(1e-12).sqrt()

    a = wide(anchor) + 1e-6
    loss = (distance(a, wide(pos)) - distance(a, wide(neg)) + margin).clamp_min(0)
    return finish(loss, reduction, anchor.dtype)
