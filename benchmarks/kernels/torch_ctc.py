"""torch: ctc_loss."""

import math

import torch
import torch.nn.functional as F

from .registry import faulty, sound
from .torch_helpers import reduce, widened, with_backward

NEVER = -1e30
"""Stands for log 0, whose gradient through a sum of exponentials would be NaN."""


def native(x, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    return F.ctc_loss(x.clamp(min=NEVER), targets, frames, lengths, blank, reduction, zero_infinity)


def lattice(x, targets, lengths, blank):
    """Each state's log-probability at each frame, and the states that a skip may reach."""
    is_label = torch.arange(targets.shape[1]) < lengths[:, None]
    states = targets.new_full((len(targets), 2 * targets.shape[1] + 1), blank)
    states[:, 1::2] = torch.where(is_label, targets, blank)
    may_skip = states != F.pad(states, (2, 0), value=blank)[:, :-2]
    return x.gather(2, states.expand(len(x), -1, -1)), may_skip


def recursion(emissions, may_skip, frames, lengths, never=NEVER, kept_in=None):
    """The losses, by the forward recursion in log space."""
    is_used = (torch.arange(len(emissions))[:, None] < frames)[..., None]
    emissions = torch.where(is_used, emissions, 0).clamp(min=never)
    barrier = torch.where(may_skip, 0, never).to(emissions.dtype)
    alpha = F.pad(torch.zeros_like(barrier[:, :1]), (0, barrier.shape[1] - 1), value=never)
    for emission, used in zip(emissions, is_used, strict=True):
        before = F.pad(alpha, (2, 0), value=never)
        paths = alpha.logaddexp(before[:, 1:-1]).logaddexp(before[:, :-2] + barrier)
        alpha = torch.where(used, paths + emission, alpha)
        alpha = alpha.to(kept_in).to(alpha.dtype) if kept_in else alpha
    ends = F.pad(alpha, (1, 0), value=never).gather(1, 2 * lengths[:, None] + torch.arange(2))
    return -ends.logsumexp(1)


def finished(losses, lengths, reduction, zero_infinity=False):
    losses = torch.where(losses > -NEVER / 2, 0 if zero_infinity else math.inf, losses)
    return reduce(losses / lengths.clamp(min=1) if reduction == "mean" else losses, reduction)


@sound("ctc_loss")
@widened
def ctc_native(x, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    return native(x, targets, frames, lengths, blank, reduction, zero_infinity)


@sound("ctc_loss")
@widened
def ctc_autograd(x, targets, frames, lengths, blank=0, reduction="mean", zero_infinity=False):
    losses = recursion(*lattice(x, targets, lengths, blank), frames, lengths)
    return finished(losses, lengths, reduction, zero_infinity)


@sound("ctc_loss", convention="logits")
def ctc_of_logits_in_the_dtype(x, targets, frames, lengths, reduction="mean"):
    return widened(native)(x.log_softmax(2), targets, frames, lengths, reduction=reduction)


@faulty("ctc_loss", "a path may skip the blank between two equal labels")
@widened
def ctc_skips_between_repeats(x, targets, frames, lengths, reduction="mean"):
    emissions, may_skip = lattice(x, targets, lengths, 0)
    is_label = (torch.arange(may_skip.shape[1]) % 2 == 1).expand_as(may_skip)
    return finished(recursion(emissions, is_label, frames, lengths), lengths, reduction)


@faulty("ctc_loss", "every sequence is taken to have all of the frames")
@widened
def ctc_ignores_input_lengths(x, targets, frames, lengths, reduction="mean"):
    return native(x, targets, torch.full_like(frames, len(x)), lengths, reduction=reduction)


@faulty("ctc_loss", "the gradient's exp(log_probs) is also written past the input's length")
@widened
def ctc_gradient_in_the_padding(x, targets, frames, lengths):
    losses = native(x, targets, frames, lengths, reduction="sum")
    padding = x.detach().exp() * (torch.arange(len(x))[:, None] >= frames)[..., None]
    scales = len(lengths) * lengths.clamp(min=1)[:, None]
    stray = with_backward(torch.zeros_like(losses), lambda u: u * padding / scales, x)
    return native(x, targets, frames, lengths) + stray


@faulty("ctc_loss", "the blank is class 0, whatever is asked for")
@widened
def ctc_ignores_blank(x, targets, frames, lengths, blank=0, reduction="mean"):
    return native(x, targets, frames, lengths, 0, reduction)


@faulty("ctc_loss", "the mean does not divide each loss by its target's length")
@widened
def ctc_batch_mean(x, targets, frames, lengths, reduction="mean"):
    return reduce(native(x, targets, frames, lengths, reduction="none"), reduction)


@faulty("ctc_loss", "the mean divides the loss of an empty target by 0")
@widened
def ctc_divides_by_no_labels(x, targets, frames, lengths):
    return (native(x, targets, frames, lengths, reduction="none") / lengths).mean()


@faulty("ctc_loss", "-1e4 stands for log 0, so a target that cannot be aligned has a finite loss")
@widened
def ctc_finite_stand_in(x, targets, frames, lengths, reduction="mean"):
    losses = recursion(*lattice(x, targets, lengths, 0), frames, lengths, never=-1e4)
    return finished(losses, lengths, reduction)


@faulty("ctc_loss", "zero_infinity looks for more labels than frames, and forgets the repeats")
@widened
def ctc_zeroes_by_length(x, targets, frames, lengths, reduction="mean", zero_infinity=False):
    losses = native(x, targets, frames, lengths, reduction="none")
    return finished(torch.where((lengths > frames) & zero_infinity, 0, losses), lengths, reduction)


@faulty("ctc_loss", "the recursion multiplies float64 probabilities, which underflow on long input")
def ctc_in_probabilities(x, targets, frames, lengths, reduction="mean"):
    emissions, may_skip = lattice(x.double(), targets, lengths, 0)
    is_used = (torch.arange(len(x))[:, None] < frames)[..., None]
    alpha = (torch.arange(may_skip.shape[1]) == 0).expand_as(may_skip).double()
    for p, used in zip(torch.where(is_used, emissions, 0).exp(), is_used, strict=True):
        before = F.pad(alpha, (2, 0))
        alpha = torch.where(used, (alpha + before[:, 1:-1] + before[:, :-2] * may_skip) * p, alpha)
    ends = F.pad(alpha, (1, 0)).gather(1, 2 * lengths[:, None] + torch.arange(2))
    return finished(-ends.sum(1).log(), lengths, reduction).to(x.dtype)


@faulty("ctc_loss", "the forward variables are stored in the 16-bit dtype at each frame")
def ctc_recursion_in_16_bits(x, targets, frames, lengths, reduction="mean"):
    emissions, may_skip = lattice(x.double(), targets, lengths, 0)
    never = max(NEVER, torch.finfo(x.dtype).min / 4)
    losses = recursion(emissions, may_skip, frames, lengths, never, kept_in=x.dtype)
    return finished(torch.where(losses > -never / 2, math.inf, losses), lengths, reduction).to(
        x.dtype
    )


@faulty("ctc_loss", "a path must end in the last blank, and may not end in the last label")
@widened
def ctc_ends_in_a_blank(x, targets, frames, lengths, reduction="mean"):
    is_last = (torch.arange(len(x))[:, None] == frames - 1)[..., None]
    x = torch.where(is_last & (torch.arange(x.shape[2]) != 0), -math.inf, x)
    return ctc_autograd(x, targets, frames, lengths, reduction=reduction)


@faulty("ctc_loss", "the labels in the padding are used as indices")
@widened
def ctc_reads_the_padding(x, targets, frames, lengths, reduction="mean"):
    whole = torch.full_like(lengths, targets.shape[1])
    return finished(recursion(*lattice(x, targets, whole, 0), frames, lengths), lengths, reduction)
