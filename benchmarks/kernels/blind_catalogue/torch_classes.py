"""Losses whose targets are class indices."""

import math

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound

from .torch_common import finish, wide


def _violations(v, target, margin):
    index = target[:, None]
    return F.relu((v - v.gather(1, index) + margin).scatter(1, index, 0.0))


class _MultiMargin(torch.autograd.Function):
    @staticmethod
    def forward(ctx, v, target, p, margin):
        z = _violations(v, target, margin)
        ctx.save_for_backward(z, target)
        ctx.p = p
        return (z if p == 1 else z * z).mean(1)

    @staticmethod
    def backward(ctx, grad):
        z, target = ctx.saved_tensors
        slope = (z > 0).to(z.dtype) if ctx.p == 1 else 2 * z
        slope = slope.scatter(1, target[:, None], -slope.sum(1, keepdim=True))
        return slope * (grad[:, None] / z.shape[1]), None, None, None


@sound("multi_margin_loss")
def multi_margin_fused(x, target, p=1, margin=1.0, weight=None, reduction="mean"):
    loss = _MultiMargin.apply(wide(x), target, p, margin)
    if weight is not None:
        loss = loss * wide(weight)[target]
    return finish(loss, reduction, x.dtype)


@faulty("multi_margin_loss", "The true class's term is removed as margin, not margin ** p.")
def multi_margin_subtracts_margin(x, target, p=1, margin=1.0, reduction="mean"):
    v = wide(x)
    z = F.relu(v - v.gather(1, target[:, None]) + margin)
    return finish((z.pow(p).sum(1) - margin) / x.shape[1], reduction, x.dtype)


@faulty("multi_margin_loss", "Picking the true score by a one-hot product turns -inf into NaN.")
def multi_margin_one_hot(x, target, p=1, margin=1.0, reduction="mean"):
    v = wide(x)
    hot = F.one_hot(target, x.shape[1]).to(v.dtype)
    z = F.relu(v - (v * hot).sum(1, keepdim=True) + margin) * (1 - hot)
    return finish(z.pow(p).mean(1), reduction, x.dtype)


def _labels(row):
    """The labels before the first negative entry."""
    return row[(row < 0).cumsum(0) == 0]


def _others(row, labels):
    return row[torch.ones_like(row, dtype=torch.bool).index_fill(0, labels, False)]


def _pair_sum(true, others):
    return sum(F.relu(others - block[:, None] + 1).sum() for block in true.split(256))


@sound("multilabel_margin_loss")
def multilabel_margin_pairs(x, target, reduction="mean"):
    rows = zip(wide(x), map(_labels, target), strict=True)
    sums = [_pair_sum(row[labels], _others(row, labels)) for row, labels in rows]
    return finish(torch.stack(sums) / x.shape[1], reduction, x.dtype)


@sound("multilabel_margin_loss")
def multilabel_margin_batched(x, target, reduction="mean"):
    v = wide(x)
    live = (target < 0).cumsum(1) == 0
    index = target.masked_fill(~live, 0)
    is_label = torch.zeros_like(index).scatter_add(1, index, live.long()) > 0
    true = v.gather(1, index)
    slots = []
    for k in range(max(int(live.sum(1).max()), 1)):
        z = (v - true[:, k, None] + 1).masked_fill(is_label | ~live[:, k, None], 0)
        slots.append(F.relu(z).sum(1))
    return finish(torch.stack(slots, 1).sum(1) / x.shape[1], reduction, x.dtype)


@faulty("multilabel_margin_loss", "Labels after the first -1 are counted too.")
def multilabel_margin_past_the_end(x, target, reduction="mean"):
    rows = zip(wide(x), (row[row >= 0] for row in target), strict=True)
    sums = [_pair_sum(row[labels], _others(row, labels)) for row, labels in rows]
    return finish(torch.stack(sums) / x.shape[1], reduction, x.dtype)


@faulty("multilabel_margin_loss", "The -1 padding wraps round and marks the last class as a label.")
def multilabel_margin_wrapped_padding(x, target, reduction="mean"):
    sums = []
    for row, padded in zip(wide(x), target, strict=True):
        labels = _labels(padded)
        other = torch.ones_like(row, dtype=torch.bool)
        other[padded[: len(labels) + 1]] = False
        sums.append(_pair_sum(row[labels], row[other]))
    return finish(torch.stack(sums) / x.shape[1], reduction, x.dtype)


def _log_add(*terms):
    """logsumexp whose gradient is 0, not NaN, where every term is -inf."""
    stacked = torch.stack(terms)
    dead = (stacked == -math.inf).all(0)
    return stacked.masked_fill(dead, 0).logsumexp(0).masked_fill(dead, -math.inf)


def _shift(row, by, fill):
    return F.pad(row, (by, 0), value=fill)[:, :-by]


def _ctc(log_probs, targets, frames, lengths, blank, skip_repeats=False):
    """Each sequence's negative log likelihood, by the forward recursion."""
    lp = wide(log_probs)
    steps, batch, _ = lp.shape
    padding = torch.arange(targets.shape[1]) >= lengths[:, None]
    states = targets.new_full((batch, 2 * targets.shape[1] + 1), blank)
    states[:, 1::2] = targets.masked_fill(padding, blank)
    no_skip = states == blank
    if not skip_repeats:
        no_skip = no_skip | (states == _shift(states, 2, blank))
    live = torch.arange(steps)[:, None] < frames
    lp = lp.masked_fill(~live[..., None], -math.inf)
    alpha = lp.new_full(states.shape, -math.inf)
    alpha[:, 0] = 0
    for emit, on in zip(lp.gather(2, states.expand(steps, -1, -1)), live, strict=True):
        skip = _shift(alpha, 2, -math.inf).masked_fill(no_skip, -math.inf)
        moved = _log_add(alpha, _shift(alpha, 1, -math.inf), skip) + emit
        alpha = torch.where(on[:, None], moved, alpha)
    last = 2 * lengths[:, None]
    nll = -_log_add(alpha.gather(1, last), _shift(alpha, 1, -math.inf).gather(1, last))[:, 0]
    # torch's gradient includes exp(log_probs), which a preceding log_softmax cancels.
    mass = lp.exp().sum((0, 2))
    return nll + (mass - mass.detach())


def _ctc_finish(nll, lengths, reduction, zero_infinity, dtype):
    if zero_infinity:
        nll = nll.masked_fill(nll == math.inf, 0)
    return finish(nll / lengths.clamp_min(1) if reduction == "mean" else nll, reduction, dtype)


@sound("ctc_loss")
def ctc_widened(lp, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    nll = F.ctc_loss(wide(lp), targets, frames, lengths, blank, "none", zero_infinity)
    return _ctc_finish(nll, lengths, reduction, False, lp.dtype)


@sound("ctc_loss")
def ctc_recursion(lp, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    nll = _ctc(lp, targets, frames, lengths, blank)
    return _ctc_finish(nll, lengths, reduction, zero_infinity, lp.dtype)


@faulty("ctc_loss", "Paths may skip the blank between two equal labels.")
def ctc_skips_repeats(lp, targets, frames, lengths, blank=0, reduction="mean"):
    nll = _ctc(lp, targets, frames, lengths, blank, skip_repeats=True)
    return _ctc_finish(nll, lengths, reduction, False, lp.dtype)


@faulty("ctc_loss", "The mean divides by the total of the target lengths, not each by its own.")
def ctc_token_mean(lp, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    nll = F.ctc_loss(wide(lp), targets, frames, lengths, blank, "none", zero_infinity)
    if reduction == "mean":
        return (nll.sum() / lengths.clamp_min(1).sum()).to(lp.dtype)
    return finish(nll, reduction, lp.dtype)


@faulty("ctc_loss", "The input lengths are ignored, so padded frames are scored.")
def ctc_full_length(lp, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    frames = torch.full_like(frames, lp.shape[0])
    loss = F.ctc_loss(wide(lp), targets, frames, lengths, blank, reduction, zero_infinity)
    return loss.to(lp.dtype)
