"""Sigmoid focal loss and soft dice loss."""

from functools import partial

import torch
import torch.nn.functional as F

from ..registry import Fused
from .common import blocks, fuse, softplus

ALPHA = 0.25
GAMMA = 2.0
SMOOTH = 1.0


def focal_reference(inputs, targets):
    prob = inputs.sigmoid()
    bce = F.binary_cross_entropy_with_logits(inputs, targets, reduction="none")
    prob_true = targets * prob + (1 - targets) * (1 - prob)
    balance = targets * ALPHA + (1 - targets) * (1 - ALPHA)
    return balance * (1 - prob_true) ** GAMMA * bce


focal = Fused("focal", focal_reference, {"logits": "logits[n, c]", "targets": "binary[n, c]"})


def _signed(logits, targets):
    """The logit of the wrong answer, its sign relative to the input, and the class weight."""
    sign = 1 - 2 * targets.float()
    return logits.float() * sign, sign, torch.where(targets > 0, ALPHA, 1 - ALPHA)


def _focal_forward(logits, targets, bce=softplus):
    wrong, _, balance = _signed(logits, targets)
    return (balance * wrong.sigmoid().square() * bce(wrong)).to(logits.dtype), (logits, targets)


def _focal_backward(dy, logits, targets):
    wrong, sign, balance = _signed(logits, targets)
    miss = wrong.sigmoid()
    slope = miss.square() * (miss + GAMMA * torch.sigmoid(-wrong) * softplus(wrong))
    return dy.float() * sign * balance * slope


@focal.sound()
def signed_logit(logits, targets):
    return fuse(_focal_forward, _focal_backward, logits, targets)


@focal.sound()
def log_space(logits, targets):
    wrong, _, balance = _signed(logits, targets)
    loss = -balance * torch.exp(GAMMA * F.logsigmoid(wrong)) * F.logsigmoid(-wrong)
    return loss.to(logits.dtype)


@focal.faulty("The backward treats the modulating factor as a constant.")
def weighted_bce(logits, targets):
    def backward(dy, logits, targets):
        wrong, sign, balance = _signed(logits, targets)
        return dy.float() * sign * balance * wrong.sigmoid() ** (GAMMA + 1)

    return fuse(_focal_forward, backward, logits, targets)


@focal.faulty("It floors the probability at 1e-12, which caps the loss of confident mistakes.")
def floored_probability(logits, targets):
    def bce(wrong):
        return softplus(wrong).clamp(max=27.631021)  # -log(1e-12)

    return fuse(partial(_focal_forward, bce=bce), _focal_backward, logits, targets)


@focal.faulty("Negatives are weighted by 1 rather than by 1 - alpha.")
def positive_weight(logits, targets):
    wrong, _, _ = _signed(logits, targets)
    balance = torch.where(targets > 0, ALPHA, 1.0)
    return (balance * wrong.sigmoid().square() * F.softplus(wrong)).to(logits.dtype)


def dice_reference(pred, target):
    pred, target = pred.float().flatten(1), target.float().flatten(1)
    intersection = (pred * target).sum(1)
    score = (2.0 * intersection + SMOOTH) / (pred.sum(1) + target.sum(1) + SMOOTH)
    return 1 - score.mean()


dice = Fused(
    "dice", dice_reference, {"pred": "probabilities[n, h, w]", "target": "binary[n, h, w]"}
)


def _dice_forward(pred, target, covered=lambda pixels: pixels):
    p, t = pred.float().flatten(1), target.float().flatten(1)
    overlap, size = torch.zeros(len(p)), torch.full((len(p),), SMOOTH)
    for c in blocks(covered(p.shape[1]), 8192):
        overlap += (p[:, c] * t[:, c]).sum(1)
        size += (p[:, c] + t[:, c]).sum(1)
    return (1 - (2 * overlap + SMOOTH) * size.reciprocal()).mean(), (target, overlap, size)


def _dice_backward(dy, target, overlap, size, smooth=SMOOTH):
    score = ((2 * overlap + smooth) / size)[:, None, None]
    return (score - 2 * target.float()) * (dy / (len(size) * size))[:, None, None]


@dice.sound()
def blocked_sums(pred, target):
    return fuse(_dice_forward, _dice_backward, pred, target)


@dice.sound()
def mismatch_ratio(pred, target):
    p, t = pred.float(), target.float()
    # Summing the disagreement avoids the cancellation in 1 - score.
    mismatch = torch.where(t > 0, 1 - p, p).sum(2).sum(1)
    return (mismatch / ((p + t).sum(2).sum(1) + SMOOTH)).mean()


@dice.sound()
def confusion_counts(pred, target):
    p, t = pred.float(), target.float()
    hits, alarms, misses = torch.stack([p * t, p * (1 - t), (1 - p) * t]).sum((2, 3))
    errors = 0.5 * (alarms + misses)
    return (errors / (hits + errors + 0.5 * SMOOTH)).sum() / len(p)


@dice.faulty("The backward leaves the smoothing term out of the numerator.")
def textbook_gradient(pred, target):
    return fuse(_dice_forward, partial(_dice_backward, smooth=0.0), pred, target)


@dice.faulty("It reads pixels four at a time and leaves the remainder out of the sums.")
def four_wide(pred, target):
    forward = partial(_dice_forward, covered=lambda pixels: pixels // 4 * 4)
    return fuse(forward, _dice_backward, pred, target)


@dice.faulty("A sample with an empty target gets no loss, whatever is predicted for it.")
def skips_background(pred, target):
    p, t = pred.float().flatten(1), target.float().flatten(1)
    losses = 1 - (2 * (p * t).sum(1) + SMOOTH) / ((p + t).sum(1) + SMOOTH)
    return (losses * t.any(1)).mean()
