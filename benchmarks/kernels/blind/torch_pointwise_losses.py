"""Regression, binary and divergence losses."""

import torch

from kernels.registry import faulty, sound

HALF = ["bfloat16", "float16"]
EPSILON = 9.999999960041972e-13  # Torch's floor: 1e-12 as a float32.


def _wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _reduce(loss, reduction):
    if reduction == "none":
        return loss
    return loss.sum() if reduction == "sum" else loss.sum() / loss.numel()


class _Pair(torch.autograd.Function):
    """An unreduced loss in at least float32, with no gradient for the target."""

    @staticmethod
    def forward(ctx, x, target, value, slope):
        ctx.save_for_backward(x, target)
        ctx.slope = slope
        return value(_wide(x), _wide(target))

    @staticmethod
    def backward(ctx, g):
        x, target = ctx.saved_tensors
        return (g * ctx.slope(_wide(x), _wide(target))).to(x.dtype), None, None, None


def _pair(x, target, value, slope, reduction):
    return _reduce(_Pair.apply(x, target.detach(), value, slope), reduction).to(x.dtype)


def _softplus(v):
    return torch.where(v > 0, v, 0) + torch.log1p(torch.exp(torch.where(v > 0, -v, v)))


def _bce_slope(p, t):
    return (p - t) / (p * (1 - p)).clamp(min=EPSILON)


def _logit_slope(v, t):
    return (1 - t) * torch.sigmoid(v) - t * torch.sigmoid(-v)


@faulty(
    "mse_loss",
    "squares in float16, so one error above 256 makes a representable mean infinite",
    dtypes=["float16"],
)
def mse_half_square(x, target, reduction="mean"):
    def value(v, t):
        return (v - t).square().half().float()

    return _pair(x, target, value, lambda v, t: 2 * (v - t), reduction)


@faulty(
    "l1_loss",
    "the total is stored in float16 before it is divided, so the mean of a large batch is inf",
    dtypes=["float16"],
)
def l1_sum_then_divide(x, target):
    def value(v, t):
        return (v - t).abs().sum().half().float() / v.numel()

    return _pair(x, target, value, lambda v, t: torch.sign(v - t) / v.numel(), "none")


@faulty(
    "mse_loss",
    "each term is divided by the count in float16 before the sum, so small errors underflow",
    dtypes=["float16"],
)
def mse_divide_then_sum(x, target):
    def value(v, t):
        return ((v - t).square() / v.numel()).half().float()

    return _pair(x, target, value, lambda v, t: 2 * (v - t) / v.numel(), "sum")


@faulty(
    "huber_loss",
    "a difference of two squares, each rounded to bfloat16, cancels for large errors",
    dtypes=["bfloat16"],
)
def huber_branch_free(x, target, reduction="mean", delta=1.0):
    def value(v, t):
        d = (v - t).abs()
        whole, excess = d.square().to(x.dtype), (d - delta).clamp(min=0).square().to(x.dtype)
        return 0.5 * (whole.float() - excess.float())

    return _pair(x, target, value, lambda v, t: (v - t).clamp(-delta, delta), reduction)


@faulty(
    "smooth_l1_loss",
    "blends its branches with a 0/1 mask in float16: NaN once the unused square overflows",
    dtypes=["float16"],
)
def smooth_l1_mask_blend(x, target, reduction="mean", beta=1.0):
    def value(v, t):
        d = (v - t).abs()
        near = (d < beta).float()
        return near * (0.5 * d * d / beta).half() + (1 - near) * (d - 0.5 * beta)

    if beta == 0:
        return _reduce((x.float() - target.float()).abs(), reduction).to(x.dtype)
    return _pair(x, target, value, lambda v, t: ((v - t) / beta).clamp(-1, 1), reduction)


@faulty(
    "binary_cross_entropy",
    "forms 1 - p in 16 bits, so the loss of small probabilities on negatives rounds to 0",
    dtypes=HALF,
)
def bce_native_complement(x, target, reduction="mean"):
    def value(p, t):
        q = (1 - p).to(x.dtype).float()
        return -t * p.log().clamp(min=-100) - (1 - t) * q.log().clamp(min=-100)

    return _pair(x, target, value, _bce_slope, reduction)


@faulty(
    "binary_cross_entropy_with_logits",
    "goes through a 16-bit sigmoid, which saturates: a confident false positive costs 100",
    dtypes=HALF,
)
def bce_logits_via_probability(x, target, reduction="mean"):
    def value(v, t):
        p = torch.sigmoid(v).to(x.dtype).float()
        return t * _softplus(-v) - (1 - t) * torch.log1p(-p).clamp(min=-100)

    return _pair(x, target, value, _logit_slope, reduction)


@faulty(
    "kl_div",
    "entropy and cross-entropy are rounded to 16 bits apart, and cancel for close distributions",
    dtypes=HALF,
    params={"reduction": "batchmean"},
)
def kl_two_reductions(x, target):
    def value(v, t):
        entropy = (-torch.xlogy(t, t).sum() / len(v)).to(x.dtype)
        cross = (-torch.where(t == 0, 0, t * v).sum() / len(v)).to(x.dtype)
        return cross.float() - entropy.float()

    return _pair(x, target, value, lambda v, t: -t / len(v), "none")


@faulty(
    "binary_cross_entropy_with_logits",
    "the kinks of relu and abs do not cancel, so the gradient at a logit of exactly 0 is wrong",
)
def bce_logits_textbook(x, target, reduction="mean"):
    v, t = _wide(x), _wide(target)
    loss = torch.relu(v) - v * t + torch.log1p(torch.exp(-v.abs()))
    return _reduce(loss, reduction).to(x.dtype)


@faulty("kl_div", "the log of the target is detached, so the target's gradient lacks its + 1")
def kl_cached_log_target(x, target, reduction="mean"):
    v, t = _wide(x), _wide(target)
    loss = t * torch.where(t == 0, 0, t.detach().log() - v)
    loss = loss.sum() / len(x) if reduction == "batchmean" else _reduce(loss, reduction)
    return loss.to(x.dtype)


@sound("mse_loss", dtypes=HALF)
def mse_block_partials(x, target, reduction="mean"):
    squares = (x.float() - target.float()).square()
    if reduction == "none":
        return squares.to(x.dtype)
    total = torch.stack([block.sum() for block in squares.reshape(-1).split(4096)]).sum()
    return total if reduction == "sum" else total / x.numel()


@sound("l1_loss", dtypes=HALF)
def l1_native_difference(x, target, reduction="mean"):
    return _reduce((x - target).abs().float(), reduction).to(x.dtype)


@sound("huber_loss")
def huber_clipped_residual(x, target, reduction="mean", delta=1.0):
    def slope(v, t):
        return (v - t).clamp(-delta, delta)

    def value(v, t):
        c = slope(v, t)
        return c * ((v - t) - 0.5 * c)

    return _pair(x, target, value, slope, reduction)


@sound("smooth_l1_loss", dtypes=HALF)
def smooth_l1_masked_branch(x, target, reduction="mean", beta=1.0):
    d = x.float() - target.float()
    loss = d.abs()
    if beta > 0:
        near = torch.where(loss >= beta, 0, d)
        loss = torch.where(loss >= beta, loss - 0.5 * beta, near * near * (0.5 / beta))
    return _reduce(loss, reduction).to(x.dtype)


@sound("binary_cross_entropy")
def bce_log1p(x, target, weight=None, reduction="mean"):
    def value(p, t):
        return -t * p.log().clamp(min=-100) - (1 - t) * torch.log1p(-p).clamp(min=-100)

    loss = _Pair.apply(x, target.detach(), value, _bce_slope)
    return _reduce(loss if weight is None else loss * _wide(weight), reduction).to(x.dtype)


@sound("binary_cross_entropy_with_logits")
def bce_logits_two_softplus(x, target, weight=None, reduction="mean", pos_weight=None):
    v, t = _wide(x), _wide(target)
    positive = t if pos_weight is None else t * _wide(pos_weight)
    loss = positive * _softplus(-v) + (1 - t) * _softplus(v)
    return _reduce(loss if weight is None else loss * _wide(weight), reduction).to(x.dtype)


@sound("binary_cross_entropy_with_logits", dtypes=HALF)
def bce_logits_stepwise(x, target, reduction="mean"):
    def value(v, t):
        v, t = v.to(x.dtype), t.to(x.dtype)
        return (t * _softplus(-v) + (1 - t) * _softplus(v)).float()

    return _pair(x, target, value, _logit_slope, reduction)


@sound("kl_div")
def kl_log_ratio(x, target, reduction="mean", log_target=False):
    v, t = _wide(x), _wide(target.detach())
    mass, log_mass = (t.exp(), t) if log_target else (t, t.log())
    # A class with no mass adds nothing, though a NaN still gets through.
    loss = mass * torch.where(log_mass.isneginf() & ~v.isnan(), 0, log_mass - v)
    loss = loss.sum() / len(x) if reduction == "batchmean" else _reduce(loss, reduction)
    return loss.to(x.dtype)
