"""torch: the smooth activations, Huber loss and KL divergence."""

import math

import torch
import torch.nn.functional as F

from .registry import faulty, sound
from .torch_helpers import reduce, widened


def gated(x, gate):
    """x·gate(x), where the gate is exactly 0 or 1 far from zero."""
    near = x.clamp(-800, 40)
    return torch.where(x > 40, x, near * gate(near))


@sound("huber_loss")
@widened
def huber_clamped(x, target, reduction="mean", delta=1.0):
    error = x - target
    inner = error.clamp(-delta, delta).detach()
    return reduce(inner * (error - inner / 2), reduction)


@faulty("huber_loss", "leaves delta out of the linear part's slope")
@widened
def huber_unit_slope(x, target, delta=1.0):
    error = (x - target).abs()
    return torch.where(error < delta, error.clamp(max=delta) ** 2 / 2, error - delta / 2).mean()


@faulty("huber_loss", "is smooth L1 loss")
@widened
def huber_as_smooth_l1(x, target, delta=1.0):
    return F.smooth_l1_loss(x, target, beta=delta)


@sound("kl_div")
@widened
def kl_masked(x, target, reduction="mean"):
    losses = torch.xlogy(target, target) - target * x.masked_fill(target == 0, 0)
    return losses.sum() / len(x) if reduction == "batchmean" else reduce(losses, reduction)


@faulty("kl_div", "0·log 0 is NaN where the target rules a class out")
@widened
def kl_textbook(x, target):
    return (target * (target.log() - x)).mean()


@faulty("kl_div", "adds 1e-8 inside the logarithm")
@widened
def kl_epsilon(x, target):
    return (target * ((target + 1e-8).log() - x.masked_fill(target == 0, 0))).mean()


@sound("softplus")
@widened
def softplus_from_logsigmoid(x):
    return -F.logsigmoid(-x)


@faulty("softplus", "log(1 + e) loses the left tail")
@widened
def softplus_without_log1p(x):
    return torch.where(x > 40, x, (1 + x.clamp(max=40).exp()).log())


@faulty("softplus", "clamp and abs give the gradient 1 at exactly 0")
@widened
def softplus_kink_at_zero(x):
    return x.clamp(min=0) + (-x.abs()).exp().log1p()


@sound("logsigmoid")
@widened
def logsigmoid_from_softplus(x):
    return -F.softplus(-x, threshold=40)


@faulty("logsigmoid", "sigmoid underflows far below zero")
@widened
def logsigmoid_textbook(x):
    return x.sigmoid().log()


@sound("elu")
@widened
def elu_from_expm1(x, alpha=1.0):
    return torch.where(x > 0, x, alpha * x.clamp(max=0).expm1())


@faulty("elu", "exp(x) - 1 cancels just below zero")
@widened
def elu_without_expm1(x):
    return torch.where(x > 0, x, x.clamp(max=0).exp() - 1)


@faulty("elu", "the unused branch overflows, so the gradient is NaN far above zero")
@widened
def elu_unguarded(x):
    return torch.where(x > 0, x, x.expm1())


@sound("silu")
@widened
def silu_guarded(x):
    return gated(x, torch.sigmoid)


@faulty("silu", "the backward pass treats the gate as a constant")
@widened
def silu_detached_gate(x):
    return gated(x, lambda near: near.sigmoid().detach())


@faulty("silu", "the gate from tanh cancels in the left tail")
@widened
def silu_from_tanh(x):
    return gated(x, lambda near: (1 + (near / 2).tanh()) / 2)


@sound("mish")
@widened
def mish_guarded(x):
    return gated(x, lambda near: near.exp().log1p().tanh())


@faulty("mish", "the rational form squares 1 + exp(x), and cancels in the left tail")
@widened
def mish_rational(x):
    return gated(x, lambda near: 1 - 2 / ((1 + near.exp()) ** 2 + 1))


@sound("gelu")
@widened
def gelu_from_erf(x):
    return gated(x, lambda near: (1 + (near / math.sqrt(2)).erf()) / 2)


@faulty("gelu", "is the tanh approximation")
@widened
def gelu_always_tanh(x):
    return torch.where(x > 40, x, F.gelu(x.clamp(-40, 40), approximate="tanh"))


@faulty("gelu", "writes 1/√2 with eight digits, which shows in float64")
@widened
def gelu_short_constant(x):
    return gated(x, lambda near: (1 + (near * 0.70710678).erf()) / 2)
