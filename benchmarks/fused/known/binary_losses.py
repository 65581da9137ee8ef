"""Losses on two outcomes: sigmoid focal loss, dice loss and DPO."""

from functools import partial

import torch
import torch.nn.functional as F

from fused.known.common import LOG2E, lane_sum, run, running_sum
from fused.registry import Fused

ALPHA = 0.25
SMOOTH = 1.0
BETA = 0.1


def focal_reference(logits, targets):
    logits, targets = logits.float(), targets.float()
    p = torch.sigmoid(logits)
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    p_true = p * targets + (1 - p) * (1 - targets)
    return (ALPHA * targets + (1 - ALPHA) * (1 - targets)) * entropy * (1 - p_true) ** 2


def dice_reference(predicted, targets):
    predicted, targets = predicted.float(), targets.float()
    overlap = (predicted * targets).sum(-1)
    return (1 - (2 * overlap + SMOOTH) / (predicted.sum(-1) + targets.sum(-1) + SMOOTH)).mean()


def dpo_reference(chosen, rejected, frozen_chosen, frozen_rejected, chosen_mask, rejected_mask):
    """Takes each token's score under the policy and under the frozen model."""

    def total(scores, mask):
        return (scores.float() * mask).sum(-1)

    policy = total(chosen, chosen_mask) - total(rejected, rejected_mask)
    frozen = total(frozen_chosen, chosen_mask) - total(frozen_rejected, rejected_mask)
    return -F.logsigmoid(BETA * (policy - frozen.detach()))


focal = Fused("focal_loss", focal_reference, {"logits": "logits[n, v]", "targets": "binary[n, v]"})
dice = Fused(
    "dice_loss", dice_reference, {"predicted": "probabilities[n, m]", "targets": "binary[n, m]"}
)
dpo = Fused(
    "dpo_loss",
    dpo_reference,
    {
        "chosen": "values[n, t]",
        "rejected": "values[n, t]",
        "frozen_chosen": "values[n, t]",
        "frozen_rejected": "values[n, t]",
        "chosen_mask": "mask[n, t]",
        "rejected_mask": "mask[n, t]",
    },
)


def _parts(margin):
    """The probability of the true outcome, that of the other, and the cross-entropy."""
    return torch.sigmoid(margin), torch.sigmoid(-margin), -F.logsigmoid(margin)


def _parts_from_one_exp(margin):
    small = (-LOG2E * margin.abs()).exp2()
    high = (1 + small).reciprocal()
    low, right = small * high, margin >= 0
    entropy = small.log1p() - margin.clamp(max=0)
    return torch.where(right, high, low), torch.where(right, low, high), entropy


def _focal(logits, targets, parts=_parts, through_factor=True):
    def terms(logits, targets):
        sign = 2 * targets.float() - 1
        return sign, torch.where(sign > 0, ALPHA, 1 - ALPHA), *parts(sign * logits.float())

    def forward(logits, targets):
        _, alpha, _, miss, entropy = terms(logits, targets)
        return alpha * miss * miss * entropy, (logits, targets)

    def backward(grad, logits, targets):
        sign, alpha, hit, miss, entropy = terms(logits, targets)
        slope = miss + 2 * hit * entropy if through_factor else miss
        return (-grad * sign * alpha * miss * miss * slope,)

    return run(forward, backward, logits, targets)


@focal.sound()
def signed_margin(logits, targets):
    return _focal(logits, targets)


@focal.sound()
def one_exponential(logits, targets):
    return _focal(logits, targets, _parts_from_one_exp)


@focal.sound()
def factor_in_log_space(logits, targets):
    positive = targets > 0
    margin = torch.where(positive, logits.float(), -logits.float())
    factor = (2 * F.logsigmoid(-margin)).exp()
    return torch.where(positive, -ALPHA, ALPHA - 1) * factor * F.logsigmoid(margin)


@focal.faulty("The backward pass treats the modulating factor (1 - p)^2 as a constant.")
def constant_factor(logits, targets):
    return _focal(logits, targets, through_factor=False)


@focal.faulty("The probability is floored at FLT_MIN before the log, so the loss stops at 87.")
def floored_probability(logits, targets):
    def parts(margin):
        hit = torch.sigmoid(margin)
        return hit, torch.sigmoid(-margin), -hit.clamp(min=torch.finfo(hit.dtype).tiny).log()

    return _focal(logits, targets, parts)


@focal.faulty("The sigmoid is stored in the logits' 16-bit dtype before 1 - p is taken.")
def narrow_sigmoid(logits, targets):
    def parts(margin):
        hit = torch.sigmoid(margin).to(logits.dtype).float()
        return hit, 1 - hit, -F.logsigmoid(margin)

    return _focal(logits, targets, parts)


def _dice_forward(predicted, targets, total=lane_sum, top_smooth=SMOOTH):
    p, t = predicted.float(), targets.float()
    top, bottom = 2 * total(p * t) + top_smooth, total(p + t) + SMOOTH
    return 1 - (top / bottom).mean(), (targets, top, bottom)


def _dice_backward(grad, targets, top, bottom):
    return ((top / bottom - 2 * targets.float()) / bottom * (grad / len(targets)),)


@dice.sound()
def closed_form(predicted, targets):
    return run(_dice_forward, _dice_backward, predicted, targets)


@dice.sound()
def from_mismatch(predicted, targets):
    # For binary targets p + t - 2pt is |p - t|, which does not cancel near a perfect score.
    p, t = predicted.float(), targets.float()
    mismatch = lane_sum(torch.where(t > 0, 1 - p, p), 128)
    return (mismatch * (lane_sum(p + t, 128) + SMOOTH).reciprocal()).mean()


@dice.faulty("The sums are accumulated in the inputs' 16-bit dtype.")
def narrow_sums(predicted, targets):
    def total(terms):
        return running_sum(terms, predicted.dtype).float()[:, None]

    return run(partial(_dice_forward, total=total), _dice_backward, predicted, targets)


@dice.faulty("The numerator is 2 * (overlap + smooth), which doubles its smoothing term.")
def doubled_smoothing(predicted, targets):
    return run(partial(_dice_forward, top_smooth=2 * SMOOTH), _dice_backward, predicted, targets)


def _log_ratio(scores, frozen, mask):
    return torch.where(mask, scores.float() - frozen.float(), 0).sum(-1)


def _dpo(tensors, log_ratio=_log_ratio, parts=_parts, own_mask=True):
    def forward(chosen, rejected, frozen_chosen, frozen_rejected, chosen_mask, rejected_mask):
        margin = log_ratio(chosen, frozen_chosen, chosen_mask)
        margin = margin - log_ratio(rejected, frozen_rejected, rejected_mask)
        _, miss, loss = parts(BETA * margin)
        return loss, (miss, chosen_mask, rejected_mask)

    def backward(grad, miss, chosen_mask, rejected_mask):
        slope = (BETA * grad * miss)[:, None]
        return -slope * chosen_mask, slope * (rejected_mask if own_mask else chosen_mask)

    return run(forward, backward, *tensors[:2], *(fixed.detach() for fixed in tensors[2:]))


@dpo.sound()
def token_ratios(*tensors):
    return _dpo(tensors)


@dpo.sound()
def lanes_and_exp2(*tensors):
    def log_ratio(scores, frozen, mask):
        return lane_sum((scores.float() - frozen.float()) * mask)[:, 0]

    return _dpo(tensors, log_ratio, _parts_from_one_exp)


@dpo.faulty("Sequence totals are rounded to the inputs' 16-bit dtype before they are subtracted.")
def narrow_totals(*tensors):
    def log_ratio(scores, frozen, mask):
        return (scores * mask).sum(-1).float() - (frozen * mask).sum(-1).float()

    return _dpo(tensors, log_ratio)


@dpo.faulty("The loss is log1p(exp(-margin)), which is infinite for margins below -88.")
def naive_softplus(*tensors):
    def parts(margin):
        return torch.sigmoid(margin), torch.sigmoid(-margin), (-margin).exp().log1p()

    return _dpo(tensors, parts=parts)


@dpo.faulty("The backward pass masks the rejected tokens with the chosen sequence's mask.")
def wrong_mask(*tensors):
    return _dpo(tensors, own_mask=False)
