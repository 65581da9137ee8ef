"""Reductions over a vocabulary: linear cross-entropy, z-loss and entropy."""

from functools import partial

import torch
import torch.nn.functional as F

from ..registry import Fused
from .common import IGNORE, LN2, LOG2E, blocks, fuse, log_softmax, minus_one_hot, pick, shares

Z_WEIGHT = 1e-4


def _online(parts, start=-torch.inf):
    """Each row's maximum, and the log of its sum of exponentials relative to that."""
    top, total = torch.tensor(start), 0.0
    for z in parts:
        new = torch.maximum(top, z.amax(-1))
        total = total * torch.exp(top - new) + torch.exp(z - new[:, None]).sum(-1)
        top = new
    return top, total.log()


def linear_cross_entropy_reference(hidden, weight, labels):
    logits = F.linear(hidden, weight).float()
    return F.cross_entropy(logits, labels, ignore_index=IGNORE)


linear_cross_entropy = Fused(
    "linear_cross_entropy",
    linear_cross_entropy_reference,
    {"hidden": "values[n, h]", "weight": "weights[v, h]", "labels": "labels[n] of v or -100"},
)


def _chunk(hidden, weight, labels):
    """Per-token losses and their gradients by the logits, ignored tokens included."""
    log_p = log_softmax(hidden.float() @ weight.float().T)
    return -pick(log_p, labels), minus_one_hot(log_p.exp(), labels)


def _token_chunks(hidden, weight, labels):
    kept = labels != IGNORE
    share = kept / kept.sum().clamp(min=1)
    total, d_hidden, d_weight = 0.0, [], 0.0
    for rows in shares(len(hidden), 4):
        losses, d_logits = _chunk(hidden[rows], weight, labels[rows])
        d_logits *= share[rows, None]
        total = total + (losses * kept[rows]).sum()
        d_hidden.append(d_logits @ weight.float())
        d_weight = d_weight + d_logits.T @ hidden[rows].float()
    return total / kept.sum(), (torch.cat(d_hidden), d_weight)


def _scale(dy, *grads):
    return tuple(dy * grad for grad in grads)


def _vocabulary_blocks(hidden, weight, labels, floor=0.0):
    columns = blocks(len(weight), 512)

    def forward(hidden, weight, labels):
        h, w, kept = hidden.float(), weight.float(), labels != IGNORE
        target = torch.zeros(len(h))

        def logits():
            for c in columns:
                z = h @ w[c].T
                target.add_((z * (torch.arange(c.start, c.stop) == labels[:, None])).sum(-1))
                yield z

        top, log_sum = _online(logits())
        loss = ((top - target + log_sum) * kept).sum() / kept.sum()
        return loss, (hidden, weight, labels, top, log_sum)

    def backward(dy, hidden, weight, labels, top, log_sum):
        h, w, kept = hidden.float(), weight.float(), labels != IGNORE
        share = dy * kept / kept.sum().clamp(min=1)
        d_hidden, d_weight = 0.0, []
        for c in columns:
            p = torch.exp(h @ w[c].T - top[:, None] - log_sum[:, None])
            d_logits = minus_one_hot(p * (p >= floor), labels - c.start)
            d_logits *= share[:, None]
            d_hidden = d_hidden + d_logits @ w[c]
            d_weight.append(d_logits.T @ h)
        return d_hidden, torch.cat(d_weight)

    return fuse(forward, backward, hidden, weight, labels)


@linear_cross_entropy.sound()
def gradients_in_forward(hidden, weight, labels):
    return fuse(_token_chunks, _scale, hidden, weight, labels)


@linear_cross_entropy.sound()
def recomputed_blocks(hidden, weight, labels):
    return _vocabulary_blocks(hidden, weight, labels)


@linear_cross_entropy.faulty("It averages the chunks' means, though they keep unequal counts.")
def checkpointed_chunks(hidden, weight, labels):
    means = []
    for rows in shares(len(hidden), 4):
        kept = labels[rows] != IGNORE
        losses = -pick(log_softmax(hidden[rows].float() @ weight.float().T), labels[rows])
        means.append((losses * kept).sum() / kept.sum().clamp(min=1))
    return torch.stack(means).mean()


@linear_cross_entropy.faulty("The upstream gradient scales the hidden gradient only.")
def last_layer(hidden, weight, labels):
    def backward(dy, d_hidden, d_weight):
        return dy * d_hidden, d_weight.clone()

    return fuse(_token_chunks, backward, hidden, weight, labels)


@linear_cross_entropy.faulty("The backward drops probabilities below 2^-12, however many.")
def sparse_gradient(hidden, weight, labels):
    return _vocabulary_blocks(hidden, weight, labels, floor=2.0**-12)


@linear_cross_entropy.faulty("Ignored tokens still add their softmax to the weight's gradient.")
def late_mask(hidden, weight, labels):
    def forward(hidden, weight, labels):
        kept = labels != IGNORE
        losses, d_logits = _chunk(hidden, weight, labels)
        d_logits /= kept.sum().clamp(min=1)
        grads = d_logits @ weight.float() * kept[:, None], d_logits.T @ hidden.float()
        return (losses * kept).sum() / kept.sum(), grads

    return fuse(forward, _scale, hidden, weight, labels)


def z_loss_reference(logits, target):
    logits = logits.float()
    loss = F.cross_entropy(logits, target, reduction="none")
    lse = torch.logsumexp(logits, dim=-1)
    z_loss = (Z_WEIGHT * lse**2).masked_fill(target == IGNORE, 0.0)
    return loss + z_loss


z_loss = Fused(
    "z_loss", z_loss_reference, {"logits": "logits[n, v]", "labels": "labels[n] of v or -100"}
)


def _z_forward(logits, labels, start=-torch.inf):
    z = logits.float()
    top, log_sum = _online(z.split(1024, -1), start)
    losses = top - pick(z, labels) + log_sum + Z_WEIGHT * (top + log_sum).square()
    return torch.where(labels != IGNORE, losses, 0.0), (logits, labels, top, log_sum)


def _z_backward(dy, logits, labels, top, log_sum, slope=2 * Z_WEIGHT):
    p = torch.exp(logits.float() - top[:, None] - log_sum[:, None])
    grad = minus_one_hot(p, labels) + p * (slope * (top + log_sum))[:, None]
    return torch.where((labels != IGNORE)[:, None], grad * dy[:, None], 0.0)


@z_loss.sound()
def online_softmax(logits, labels):
    return fuse(_z_forward, _z_backward, logits, labels)


@z_loss.sound(in_place=True)
def logits_as_buffer(logits, labels):
    """Contiguous float32 logits are overwritten with their distance from the row's maximum."""

    def forward(logits, labels):
        z = logits.data.float().contiguous()
        top = z.amax(-1)
        z -= top[:, None]
        log_sum = torch.exp2(z * LOG2E).sum(-1).log2() * LN2
        lse = top + log_sum
        losses = (log_sum - pick(z, labels)).addcmul(lse, lse, value=Z_WEIGHT)
        return losses * (labels != IGNORE), (z, labels, lse, log_sum)

    def backward(dy, z, labels, lse, log_sum):
        p = torch.exp2((z - log_sum[:, None]) * LOG2E)
        grad = minus_one_hot(p * (1 + 2 * Z_WEIGHT * lse)[:, None], labels)
        return grad * (dy * (labels != IGNORE))[:, None]

    return fuse(forward, backward, logits, labels)


@z_loss.faulty("The gradient of the squared log-partition lacks its factor of 2.")
def folded_scale(logits, labels):
    return fuse(_z_forward, partial(_z_backward, slope=Z_WEIGHT), logits, labels)


@z_loss.faulty("The running maximum starts at zero, so rows far below zero underflow.")
def zeroed_accumulators(logits, labels):
    return fuse(partial(_z_forward, start=0.0), _z_backward, logits, labels)


@z_loss.faulty("Ignored tokens still pay the z term.")
def added_afterwards(logits, labels):
    z = logits.float()
    losses = -pick(log_softmax(z), labels) * (labels != IGNORE)
    return losses + Z_WEIGHT * z.logsumexp(-1).square()


def entropy_reference(logits):
    log_probs = logits.float().log_softmax(dim=-1)
    return -(log_probs.exp() * log_probs).sum(dim=-1)


entropy = Fused("entropy", entropy_reference, {"logits": "logits[n, v]"})


def _entropy_forward(logits, rebase=True):
    z = logits.float()
    top, total, moment = z[:, 0], 0.0, 0.0
    for part in z.split(512, -1):
        new = torch.maximum(top, part.amax(-1))
        shifted, drop = part - new[:, None], top - new
        if rebase:
            moment = moment + drop * total
        e = shifted.exp()
        moment = moment * drop.exp() + (e * shifted).sum(-1)
        total = total * drop.exp() + e.sum(-1)
        top = new
    return total.log() - moment / total, (logits, top, total, moment / total)


def _entropy_backward(dy, logits, top, total, centre):
    shifted = logits.float() - top[:, None]
    return shifted.exp() * (centre[:, None] - shifted) * (dy / total)[:, None]


@entropy.sound()
def online_moment(logits):
    return fuse(_entropy_forward, _entropy_backward, logits)


@entropy.sound()
def in_bits(logits):
    z = logits.float()
    bits = (z - z.detach().amax(-1, keepdim=True)) * LOG2E
    e = torch.exp2(bits)
    total = e.sum(-1)
    return LN2 * (total.log2() - (e * bits).sum(-1) / total)


@entropy.faulty("When a later block raises the maximum, the moment is rescaled but not shifted.")
def rescaled_moment(logits):
    return fuse(partial(_entropy_forward, rebase=False), _entropy_backward, logits)


@entropy.faulty("It takes log(p + 1e-6), which understates the entropy of the unlikely classes.")
def guarded_log(logits):
    p = logits.float().softmax(-1)
    return -(p * torch.log(p + 1e-6)).sum(-1)
