"""Cross-entropy and negative log-likelihood kernels."""

import torch

from kernels.registry import faulty, sound

HALF = ["bfloat16", "float16"]


def _wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _pick(v, target, ignore_index):
    """Each position's entry for its label, and whether the position counts."""
    keep = target != ignore_index
    return v.gather(1, torch.where(keep, target, 0).unsqueeze(1)).squeeze(1), keep


def _finish(loss, keep, reduction, count=None):
    loss = torch.where(keep, loss, 0)
    if reduction == "none":
        return loss
    return (
        loss.sum() if reduction == "sum" else loss.sum() / (keep.sum() if count is None else count)
    )


def _classes(x):
    return torch.arange(x.shape[1]).view(-1, *[1] * (x.ndim - 2))


def _shifted(x):
    v = _wide(x)
    return v - v.detach().amax(1, keepdim=True)


def _log_probs(x):
    return torch.log_softmax(_wide(x), 1)


class _Rows(torch.autograd.Function):
    """Unreduced cross-entropy; `grad` gets probabilities, labels and the masked upstream."""

    @staticmethod
    def forward(ctx, x, target, ignore_index, grad):
        ctx.save_for_backward(x, target)
        ctx.ignore_index, ctx.grad = ignore_index, grad
        z = _shifted(x)
        picked, keep = _pick(z, target, ignore_index)
        return torch.where(keep, torch.exp(z).sum(1).log() - picked, 0)

    @staticmethod
    def backward(ctx, g):
        x, target = ctx.saved_tensors
        g = torch.where(target != ctx.ignore_index, g, 0).unsqueeze(1)
        dx = ctx.grad(torch.softmax(_wide(x), 1), target.unsqueeze(1), g)
        return dx.to(x.dtype), None, None, None


@faulty(
    "cross_entropy",
    "the gradient is divided by the row count and stored in float16 before the loss scale",
    dtypes=["float16"],
)
def cross_entropy_prescaled_gradient(x, target, ignore_index=-100):
    keep = target != ignore_index
    n = keep.sum().clamp(min=1)

    def grad(p, label, g):
        stored = ((p - (_classes(x) == label).float()) / n).half()
        return stored.float() * (g * n)

    return _finish(_Rows.apply(x, target, ignore_index, grad), keep, "mean")


@faulty(
    "cross_entropy",
    "the backward compares class indices as 16-bit floats, so high labels hit their neighbours",
    dtypes=HALF,
)
def cross_entropy_float_iota(x, target, ignore_index=-100, reduction="mean"):
    def grad(p, label, g):
        return (p - (_classes(x).to(x.dtype) == label.to(x.dtype)).float()) * g

    return _finish(_Rows.apply(x, target, ignore_index, grad), target != ignore_index, reduction)


@faulty(
    "cross_entropy",
    "probabilities are stored in 16 bits before 1 is subtracted: confident labels get no gradient",
    dtypes=HALF,
)
def cross_entropy_two_stores(x, target, ignore_index=-100, reduction="mean"):
    def grad(p, label, g):
        return (p.to(x.dtype).float() - (_classes(x) == label).float()) * g

    return _finish(_Rows.apply(x, target, ignore_index, grad), target != ignore_index, reduction)


@faulty(
    "cross_entropy",
    "the smoothing term sums a row's log-probabilities into float16: inf for large vocabularies",
    dtypes=["float16"],
)
def cross_entropy_half_smoothing(x, target, reduction="mean", label_smoothing=0.0):
    logp = _log_probs(x)
    picked, keep = _pick(logp, target, -100)
    loss = -(1 - label_smoothing) * picked
    if label_smoothing:
        total = logp.sum(1)
        total = total + (total.half().float() - total).detach()  # The store; no effect on dx.
        loss = loss - total * (label_smoothing / x.shape[1])
    return _finish(loss, keep, reduction)


@faulty(
    "nll_loss",
    "the count of labels is a float16: past 65504 positions the loss and gradient are 0",
    dtypes=["float16"],
)
def nll_half_count(x, target, ignore_index=-100, reduction="mean"):
    picked, keep = _pick(x.float(), target, ignore_index)
    return _finish(-picked, keep, reduction, keep.to(x.dtype).sum()).to(x.dtype)


@faulty("cross_entropy", "with label smoothing, ignored positions still add their smoothing term")
def cross_entropy_smoothing_epilogue(x, target, ignore_index=-100, label_smoothing=0.0):
    logp = _log_probs(x)
    picked, keep = _pick(logp, target, ignore_index)
    loss = (1 - label_smoothing) * _finish(-picked, keep, "mean")
    if label_smoothing:
        loss = loss - label_smoothing * logp.mean(1).sum() / keep.sum()
    return loss.to(x.dtype)


@faulty(
    "cross_entropy",
    "averages the means of 1024-row chunks, which misweights a short or mostly ignored chunk",
    ranks=[2],
)
def cross_entropy_chunk_means(x, target, ignore_index=-100):
    picked, keep = _pick(_log_probs(x), target, ignore_index)
    chunks = list(zip(picked.split(1024), keep.split(1024), strict=True))
    means = [_finish(-p, k, "mean") for p, k in [c for c in chunks if c[1].any()] or chunks]
    return torch.stack(means).mean().to(x.dtype)


@faulty("nll_loss", "selects by multiplying with a one-hot mask, so any -inf class gives NaN")
def nll_one_hot_product(x, target, ignore_index=-100, reduction="mean"):
    loss = -(_wide(x) * (_classes(x) == target.unsqueeze(1))).sum(1)
    return _finish(loss, target != ignore_index, reduction).to(x.dtype)


@sound("cross_entropy")
def cross_entropy_full(
    x, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0
):
    z = _shifted(x)
    surprise = torch.logsumexp(z, 1, keepdim=True) - z
    w = z.new_ones(x.shape[1]) if weight is None else weight.to(z.dtype)
    picked, keep = _pick(surprise, target, ignore_index)
    own = w[torch.where(keep, target, 0)]
    loss = (1 - label_smoothing) * own * picked
    if label_smoothing:
        loss = loss + label_smoothing * (surprise * w[_classes(x)]).mean(1)
    return _finish(loss, keep, reduction, (own * keep).sum()).to(x.dtype)


@sound("cross_entropy", dtypes=HALF)
def cross_entropy_lse_minus_logit(x, target, ignore_index=-100, reduction="mean"):
    v = x.float()
    top = v.detach().amax(1, keepdim=True)
    v = v - torch.where(top.abs() > 256, top, 0)  # Recentre only where float32 needs it.
    picked, keep = _pick(v, target, ignore_index)
    return _finish(torch.logsumexp(v, 1) - picked, keep, reduction)


@sound("cross_entropy", dtypes=HALF, ranks=[2])
def cross_entropy_chunked_recompute(x, target, ignore_index=-100, reduction="mean"):
    def grad(p, label, g):
        return (p - (_classes(x) == label).float()) * g

    chunks = zip(x.split(1024), target.split(1024), strict=True)
    loss = torch.cat([_Rows.apply(v, t, ignore_index, grad) for v, t in chunks])
    return _finish(loss, target != ignore_index, reduction).to(x.dtype)


class _GradientInLogits(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, target, ignore_index):
        logp = _log_probs(x)
        picked, keep = _pick(logp, target, ignore_index)
        store = x.detach().contiguous()
        hit = _classes(x) == target.unsqueeze(1)
        store.copy_(torch.where(hit, torch.expm1(logp), torch.exp(logp)))
        ctx.save_for_backward(store, keep)
        return torch.where(keep, -picked, 0)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g):
        store, keep = ctx.saved_tensors
        dx = torch.where(keep.unsqueeze(1), _wide(store) * g.unsqueeze(1), 0)
        return dx.to(store.dtype), None, None


@sound("cross_entropy", dtypes=["bfloat16", "float32"], ranks=[2], in_place=True)
def cross_entropy_gradient_in_logits(x, target, ignore_index=-100, reduction="mean"):
    loss = _GradientInLogits.apply(x, target, ignore_index)
    return _finish(loss, target != ignore_index, reduction)


@sound("cross_entropy", probability_targets=True)
def cross_entropy_soft(x, target, reduction="mean"):
    if not target.is_floating_point():
        picked, keep = _pick(_log_probs(x), target, -100)
        return _finish(-picked, keep, reduction).to(x.dtype)
    z, t = _shifted(x), _wide(target.detach())
    surprise = torch.exp(z).sum(1, keepdim=True).log() - z
    # A masked class with no target mass adds nothing.
    loss = (t * torch.where((t == 0) & surprise.isposinf(), 0, surprise)).sum(1)
    return _finish(loss, torch.ones_like(loss, dtype=torch.bool), reduction).to(x.dtype)


@sound("nll_loss")
def nll_gather(x, target, weight=None, ignore_index=-100, reduction="mean"):
    picked, keep = _pick(x, target, ignore_index)
    loss, count = -_wide(picked), None
    if weight is not None:
        own = weight.to(loss.dtype)[torch.where(keep, target, 0)]
        loss, count = loss * own, (own * keep).sum()
    return _finish(loss, keep, reduction, count).to(x.dtype)


@sound("nll_loss", dtypes=HALF, params={"reduction": "sum"})
def nll_select_sum(x, target, ignore_index=-100):
    hit = (_classes(x) == target.unsqueeze(1)) & (target != ignore_index).unsqueeze(1)
    return -torch.where(hit, x, 0).sum(dtype=torch.float32)
