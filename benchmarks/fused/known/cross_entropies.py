"""Cross-entropy fused with a linear layer, with a soft cap and with a z-loss."""

import math
from functools import partial

import torch
import torch.nn.functional as F

from fused.known.common import IGNORE, kept, one_hot, online_stats, pad, pick, run, softmax_stats
from fused.registry import Fused

CAP = 30.0
Z_SCALE = 1e-4
CLASSIFIED = {"logits": "logits[n, v]", "labels": "labels[n] of v or -100"}


def linear_reference(x, weight, labels):
    return F.cross_entropy(F.linear(x, weight).float(), labels, ignore_index=IGNORE)


def softcap_reference(logits, labels):
    capped = CAP * torch.tanh(logits.float() / CAP)
    return F.cross_entropy(capped, labels, ignore_index=IGNORE, reduction="none")


def z_loss_reference(logits, labels):
    logits = logits.float()
    loss = F.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="none")
    return loss + Z_SCALE * logits.logsumexp(-1).square() * (labels != IGNORE)


linear = Fused(
    "linear_cross_entropy",
    linear_reference,
    {"x": "values[n, h]", "weight": "weights[v, h]", "labels": "labels[n] of v or -100"},
)
softcap = Fused("softcap_cross_entropy", softcap_reference, CLASSIFIED)
z_loss = Fused("z_loss_cross_entropy", z_loss_reference, CLASSIFIED)


def _linear_forward(x, weight, labels, count=lambda keep: keep.sum(), mask_gradient=True):
    """The loss and both gradients, over a few chunks of rows so that no full logits exist."""
    wide, total = weight.float(), count(kept(labels))
    loss, grad_x, grad_weight = 0.0, [], torch.zeros_like(wide)
    for rows, wanted in zip(x.float().chunk(4), labels.chunk(4), strict=True):
        logits, keep = rows @ wide.T, kept(wanted)
        top, log_sum = softmax_stats(logits)
        loss = loss + ((top - pick(logits, wanted) + log_sum) * keep).sum()
        slope = (logits - top - log_sum).exp() - one_hot(wanted, len(wide))
        slope = (slope * keep if mask_gradient else slope) / total.clamp(min=1)
        grad_x.append(slope @ wide)
        grad_weight += slope.T @ rows
    return loss / total, (torch.cat(grad_x), grad_weight)


def _linear_backward(grad, grad_x, grad_weight):
    return grad * grad_x, grad * grad_weight


@linear.sound()
def gradients_in_forward(x, weight, labels):
    return run(_linear_forward, _linear_backward, x, weight, labels)


@linear.sound()
def vocabulary_blocks(x, weight, labels):
    def blocks(x, weight):
        return (x.float() @ part.T for part in weight.float().split(512))

    def forward(x, weight, labels):
        top, log_sum = online_stats(blocks(x, weight))
        # The label's logit comes from the same product as the maximum, so they cancel exactly.
        chosen = sum(
            (block * one_hot(labels - 512 * i, block.shape[1])).sum(-1, keepdim=True)
            for i, block in enumerate(blocks(x, weight))
        )
        keep = kept(labels)
        loss = ((top - chosen + log_sum) * keep).sum() / keep.sum()
        return loss, (x, weight, labels, top, log_sum)

    def backward(grad, x, weight, labels, top, log_sum):
        scale = grad * kept(labels) / kept(labels).sum().clamp(min=1)
        grad_x, grad_weight = 0.0, []
        for i, block in enumerate(blocks(x, weight)):
            start, stop = 512 * i, 512 * i + block.shape[1]
            slope = ((block - top - log_sum).exp() - one_hot(labels, stop, start)) * scale
            grad_x = grad_x + slope @ weight[start:stop].float()
            grad_weight.append(slope.T @ x.float())
        return grad_x, torch.cat(grad_weight)

    return run(forward, backward, x, weight, labels)


@linear.sound()
def kept_rows_only(x, weight, labels):
    keep = labels != IGNORE
    logits = F.linear(x[keep], weight).float()
    return -pick(logits.log_softmax(-1), labels[keep]).mean()


@linear.faulty("The mean divides by all rows, ignored ones included.")
def counts_ignored(x, weight, labels):
    forward = partial(_linear_forward, count=lambda keep: torch.tensor(len(keep)))
    return run(forward, _linear_backward, x, weight, labels)


@linear.faulty("The upstream gradient scales the gradient of x but not that of the weight.")
def unscaled_weight_gradient(x, weight, labels):
    def backward(grad, grad_x, grad_weight):
        return grad * grad_x, grad_weight.clone()

    return run(_linear_forward, backward, x, weight, labels)


@linear.faulty("Ignored rows are left out of the loss but still send their softmax as a gradient.")
def ignored_rows_train(x, weight, labels):
    return run(partial(_linear_forward, mask_gradient=False), _linear_backward, x, weight, labels)


def _cap(logits):
    return CAP * torch.tanh(logits.float() * (1 / CAP))


def _softcap(logits, labels, cap=_cap, stats=softmax_stats, chain=True):
    def forward(logits, labels):
        capped = cap(logits)
        top, log_sum = stats(capped)
        loss = (top - pick(capped, labels) + log_sum) * kept(labels)
        return loss[:, 0].clone(), (logits, labels, top, log_sum)

    def backward(grad, logits, labels, top, log_sum):
        slope = (cap(logits) - top - log_sum).exp() - one_hot(labels, logits.shape[1])
        if chain:
            slope = slope / torch.cosh(logits.float() / CAP).square()
        return (slope * grad[:, None] * kept(labels),)

    return run(forward, backward, logits, labels)


@softcap.sound()
def online_base_two(logits, labels):
    return _softcap(logits, labels, stats=lambda capped: online_stats(capped.split(512, -1)))


@softcap.sound()
def saved_logsumexp(logits, labels):
    # Capped logits are at most 30 in size, so one float32 number holds their logsumexp well.
    def stats(capped):
        return capped.logsumexp(-1, keepdim=True), torch.zeros(len(capped), 1)

    return _softcap(logits, labels, stats=stats)


@softcap.faulty("The backward pass leaves out the derivative of the cap.")
def straight_through_cap(logits, labels):
    return _softcap(logits, labels, chain=False)


@softcap.faulty("Padding of -inf is capped to -30 and counts as classes when all logits are low.")
def capped_padding(logits, labels):
    def stats(capped):
        return softmax_stats(pad(capped, 128, CAP * math.tanh(-math.inf)))

    return _softcap(logits, labels, stats=stats)


@softcap.faulty("The cap is applied in the logits' 16-bit dtype, before the cast to float32.")
def narrow_cap(logits, labels):
    return _softcap(logits, labels, cap=lambda x: (CAP * torch.tanh(x / CAP)).float())


def _z_forward(logits, labels, stats=softmax_stats):
    wide = logits.float()
    top, log_sum = stats(wide)
    loss = top - pick(wide, labels) + log_sum + Z_SCALE * (top + log_sum).square()
    return torch.where(kept(labels), loss, 0)[:, 0].clone(), (logits, labels, top, log_sum)


def _z_slope(logits, labels, top, log_sum, factor=2 * Z_SCALE):
    softmax = (logits.float() - top - log_sum).exp()
    slope = softmax - one_hot(labels, logits.shape[1]) + factor * (top + log_sum) * softmax
    return torch.where(kept(labels), slope, 0)


def _z_backward(grad, *saved, factor=2 * Z_SCALE):
    return (grad[:, None] * _z_slope(*saved, factor),)


@z_loss.sound()
def online_softmax(logits, labels):
    forward = partial(_z_forward, stats=lambda x: online_stats(x.split(256, -1)))
    return run(forward, _z_backward, logits, labels)


@z_loss.sound(in_place=True)
def gradient_in_logits(logits, labels):
    """Overwrites the logits with their gradient to save memory."""

    def forward(logits, labels):
        loss, saved = _z_forward(logits, labels)
        buffer = logits.data.contiguous()
        buffer.copy_(_z_slope(*saved))
        return loss, (buffer,)

    return run(forward, lambda grad, slope: (grad[:, None] * slope.float(),), logits, labels)


@z_loss.faulty("The maximum is not subtracted, so the sum of exponentials overflows above 88.")
def no_maximum(logits, labels):
    def stats(x):
        return torch.zeros(len(x), 1), x.exp().sum(-1, keepdim=True).log()

    return run(partial(_z_forward, stats=stats), _z_backward, logits, labels)


@z_loss.faulty("The running maximum starts at 0, so rows of very negative logits underflow.")
def maximum_from_zero(logits, labels):
    forward = partial(_z_forward, stats=lambda x: online_stats(x.split(256, -1), start=0.0))
    return run(forward, _z_backward, logits, labels)


@z_loss.faulty("The gradient of the z-loss lacks the factor of 2 from the square.")
def halved_z_gradient(logits, labels):
    return run(_z_forward, partial(_z_backward, factor=Z_SCALE), logits, labels)
