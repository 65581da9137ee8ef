"""torch: binary_cross_entropy and binary_cross_entropy_with_logits."""

import torch
import torch.nn.functional as F

from .registry import faulty, sound
from .torch_helpers import blocks, reduce, wide, widened, with_backward

BCE = "binary_cross_entropy"
LOGITS = "binary_cross_entropy_with_logits"


def weighted(values, weight):
    return values if weight is None else values * weight


def bce_terms(p, target):
    # A term whose label is 0 must not see log(0), in the value or in the gradient.
    log_p = torch.where(target > 0, p, 1).log()
    log_q = (-torch.where(target < 1, p, 0)).log1p()
    return -(target * log_p + (1 - target) * log_q)


@sound(BCE)
@widened
def bce_guarded_logs(p, target, weight=None, reduction="mean"):
    return reduce(weighted(bce_terms(p, target), weight), reduction)


@sound(BCE)
@widened
def bce_xlogy_hand_written_backward(p, target):
    def backward(upstream):
        share = upstream / p.numel()
        towards_one = torch.where(target > 0, share * target / p, 0)
        return torch.where(target < 1, share * (1 - target) / (1 - p), 0) - towards_one

    loss = -(torch.xlogy(target, p) + torch.xlogy(1 - target, 1 - p)).mean()
    return with_backward(loss, backward, p)


@faulty(BCE, "0·log(0) is NaN where the prediction is exactly right")
@widened
def bce_textbook(p, target):
    return -(target * p.log() + (1 - target) * (-p).log1p()).mean()


@faulty(BCE, "clips the probability to [1e-7, 1 - 1e-7]")
@widened
def bce_clipped(p, target, reduction="mean"):
    return reduce(bce_terms(p.clamp(1e-7, 1 - 1e-7), target), reduction)


@faulty(BCE, "treats soft labels as 0 or 1")
@widened
def bce_hard_labels_only(p, target):
    return bce_terms(p, target.round()).mean()


@faulty(BCE, "the weighted mean divides by the sum of the weights, not by the count")
@widened
def bce_divides_by_weights(p, target, weight=None):
    count = p.numel() if weight is None else weight.expand_as(p).sum()
    return weighted(bce_terms(p, target), weight).sum() / count


@faulty(BCE, "the backward pass floors p(1 - p) at 1e-6")
@widened
def bce_floored_gradient(p, target):
    def backward(upstream):
        return upstream / p.numel() * (p - target) / (p * (1 - p)).clamp(min=1e-6)

    return with_backward(bce_terms(p, target).mean(), backward, p)


def logit_terms(x, target, pos_weight=None):
    return -(weighted(target, pos_weight) * F.logsigmoid(x) + (1 - target) * F.logsigmoid(-x))


@sound(LOGITS)
@widened
def logits_two_logsigmoids(x, target, weight=None, reduction="mean", pos_weight=None):
    return reduce(weighted(logit_terms(x, target, pos_weight), weight), reduction)


@sound(LOGITS)
@widened
def logits_max_form(x, target, reduction="mean"):
    """The subgradients at 0, 1/2 from maximum and 0 from abs, add up to the true gradient."""
    hinge = torch.maximum(x, torch.zeros_like(x))
    return reduce(hinge - x * target + (-x.abs()).exp().log1p(), reduction)


@sound(LOGITS, params={"reduction": "sum"})
def logits_fused_sum(x, target):
    x, target = wide(x), wide(target)
    loss = ((1 - target) * x - F.logsigmoid(x)).sum()
    return with_backward(loss, lambda upstream: upstream * (torch.sigmoid(x) - target), x)


@faulty(LOGITS, "clamp and abs give the gradient 1 - t at a logit of exactly 0")
@widened
def logits_kink_at_zero(x, target):
    return (x.clamp(min=0) - x * target + (-x.abs()).exp().log1p()).mean()


@faulty(LOGITS, "goes through sigmoid, which rounds to 0 or 1")
@widened
def logits_through_sigmoid(x, target):
    return bce_terms(torch.sigmoid(x), target).mean()


@faulty(LOGITS, "softplus returns x above 20, which is 2e-9 off in float64")
@widened
def logits_softplus_threshold(x, target, reduction="mean"):
    return reduce(target * F.softplus(-x) + (1 - target) * F.softplus(x), reduction)


@faulty(LOGITS, "pos_weight scales the whole loss, which is right for hard labels only")
@widened
def logits_pos_weight_as_weight(x, target, pos_weight=None):
    weight = None if pos_weight is None else target * pos_weight + (1 - target)
    return weighted(logit_terms(x, target), weight).mean()


@faulty(LOGITS, "the backward pass leaves out pos_weight")
@widened
def logits_backward_drops_pos_weight(x, target, pos_weight=None):
    loss = logit_terms(x, target, pos_weight).mean()
    return with_backward(loss, lambda up: up / x.numel() * (torch.sigmoid(x) - target), x)


@faulty(LOGITS, "padding lanes each add log 2 to the sum")
@widened
def logits_counts_padding(x, target):
    lanes = logit_terms(blocks(x.flatten(), 8, 0.0), blocks(target.flatten(), 8, 0.0))
    return lanes.sum() / x.numel()
