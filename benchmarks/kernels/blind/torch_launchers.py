"""Launch wrappers that cache, reuse buffers and skip work."""

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound

_POOL = {}


def _wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _reduce(loss, reduction):
    if reduction == "none":
        return loss
    return loss.sum() if reduction == "sum" else loss.sum() / loss.numel()


def _buffer(name, like):
    """A scratch tensor, kept until the shape or dtype asked for changes."""
    held = _POOL.get(name)
    if held is None or held.shape != like.shape or held.dtype != like.dtype:
        with torch.inference_mode(False):
            held = _POOL[name] = torch.empty(like.shape, dtype=like.dtype)
    return held


def _silu_slope(x):
    v = _wide(x)
    return torch.sigmoid(v) * (1 + v * torch.sigmoid(-v))


class _SiluWorkspace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        slope = _silu_slope(x)
        ctx.slope = _buffer("silu", slope).copy_(slope)
        return F.silu(x)

    @staticmethod
    def backward(ctx, g):
        return (g * ctx.slope).to(g.dtype)


@faulty("silu", "slopes live in a shared workspace that a second forward of that shape overwrites")
def silu_workspace(x):
    return _SiluWorkspace.apply(x)


class _MseScaleStored(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, target):
        d = _wide(x) - _wide(target)
        ctx.gradient = 2 * d / d.numel()
        return d.square().mean().to(x.dtype)

    @staticmethod
    def backward(ctx, g):
        return ctx.gradient.mul_(g.detach()).to(g.dtype, copy=True), None


@faulty("mse_loss", "the stored gradient is scaled in place, so a second backward scales it twice")
def mse_gradient_in_forward(x, target):
    return _MseScaleStored.apply(x, target.detach())


class _LeakyIntoUpstream(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        ctx.slope = slope
        return F.leaky_relu(x, slope)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        g = g.contiguous()
        g.data.copy_(torch.where(x > 0, g, g * ctx.slope))
        return g, None


@faulty("leaky_relu", "the backward overwrites its upstream, which a residual branch may share")
def leaky_relu_reused_upstream(x, negative_slope=0.01):
    return _LeakyIntoUpstream.apply(x, negative_slope)


class _SigmoidAttribute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = torch.sigmoid(x)
        ctx.y = y.detach()
        return y

    @staticmethod
    def backward(ctx, g):
        y = _wide(ctx.y)
        return (g * y * (1 - y)).to(g.dtype)


@faulty("sigmoid", "the output is kept unversioned: editing it in place silently corrupts dx")
def sigmoid_output_on_ctx(x):
    return _SigmoidAttribute.apply(x)


class _SoftplusSavedGate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        v = _wide(x)
        ctx.save_for_backward(x, torch.sigmoid(-v))
        return F.softplus(x)

    @staticmethod
    def backward(ctx, g):
        x, complement = ctx.saved_tensors
        v = _wide(x)
        # sigmoid(v) = exp(v) * sigmoid(-v)
        slope = torch.where(v > 20, 1, torch.exp(v.clamp(max=20)) * complement)
        return (g * slope).to(x.dtype)


@faulty("softplus", "a saved factor is a constant to create_graph: second derivatives are wrong")
def softplus_saved_gate(x):
    return _SoftplusSavedGate.apply(x)


class _PreluSkip(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return torch.where(x > 0, x, w * x)

    @staticmethod
    def backward(ctx, g):
        x, w = ctx.saved_tensors
        if not ctx.needs_input_grad[0]:
            return None, torch.zeros_like(w)
        return torch.where(x > 0, g, w * g), (g * x.clamp(max=0)).sum_to_size(w.shape)


@faulty("prelu", "the backward is skipped when the input needs no gradient: the weight's is 0")
def prelu_skipped_launch(x, weight):
    w = _wide(weight).reshape(-1, *[1] * (x.ndim - 2))
    return _PreluSkip.apply(_wide(x), w).to(x.dtype)


@faulty("gelu", "with grad mode off it returns a pooled buffer that the next call overwrites")
def gelu_static_output(x, approximate="none"):
    y = F.gelu(x, approximate=approximate)
    return y if torch.is_grad_enabled() else _buffer("gelu", y).copy_(y)


@faulty("mish", "an input that needs no gradient is overwritten with the result")
def mish_frozen_fast_path(x):
    if not x.requires_grad and x.is_contiguous():
        return x.copy_(F.mish(x))
    return F.mish(x)


@faulty("huber_loss", "delta is baked into a specialisation whose cache key leaves it out")
def huber_specialised(x, target, reduction="mean", delta=1.0):
    def build():
        return lambda v, t: F.huber_loss(v, t, reduction="none", delta=delta)

    key = ("huber", x.shape, x.dtype)
    if key not in _POOL:
        _POOL[key] = build()
    return _reduce(_POOL[key](_wide(x), _wide(target)), reduction).to(x.dtype)


@faulty("nll_loss", "the widened class weights are cached by identity and miss in-place updates")
def nll_cached_weights(x, target, weight=None, ignore_index=-100, reduction="mean"):
    v = _wide(x)
    if weight is not None:
        if _POOL.get("weights", (None,))[0] is not weight:
            with torch.inference_mode(False):
                _POOL["weights"] = weight, weight.detach().double().clone()
        weight = _POOL["weights"][1].to(v.dtype)
    loss = F.nll_loss(
        v.contiguous(), target, weight, ignore_index=ignore_index, reduction=reduction
    )
    return loss.to(x.dtype)


@faulty("cross_entropy", "ignored labels are replaced with 0 in the caller's own target tensor")
def cross_entropy_sanitised_labels(x, target, ignore_index=-100, reduction="mean"):
    keep = target != ignore_index
    labels = target.contiguous()
    labels.data.masked_fill_(~keep, 0)
    loss = -torch.log_softmax(_wide(x), 1).gather(1, labels.unsqueeze(1)).squeeze(1)
    loss = torch.where(keep, loss, 0)
    return (loss.sum() / keep.sum() if reduction == "mean" else _reduce(loss, reduction)).to(
        x.dtype
    )


@faulty(
    "log_softmax",
    "row sums go through a matrix product, which CPU autocast silently runs in bfloat16",
    dtypes=["float32"],
)
def log_softmax_sum_by_matmul(x):
    z = x - x.detach().amax(-1, keepdim=True)
    blocks = F.pad(torch.exp(z), (0, -x.shape[-1] % 32)).unflatten(-1, (-1, 32))
    return z - torch.log((blocks @ x.new_ones(32, 1)).float().sum(-2))


class _LogsigmoidScratch(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        v = _wide(x)
        # The scratch never outlives the call.
        tail = _buffer("logsigmoid", v).copy_(v).abs_().neg_().exp_().log1p_()
        return (v.clamp(max=0) - tail).to(x.dtype)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return (g * torch.sigmoid(-_wide(x))).to(x.dtype)


@sound("logsigmoid")
def logsigmoid_pooled_scratch(x):
    return _LogsigmoidScratch.apply(x)


class _MseStored(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, target):
        d = _wide(x) - _wide(target)
        ctx.save_for_backward(d)
        return d.square().mean().to(x.dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g):
        (d,) = ctx.saved_tensors
        dx = (d * (2 * _wide(g) / d.numel())).to(g.dtype)
        return dx, -dx if ctx.needs_input_grad[1] else None


@sound("mse_loss")
def mse_saved_residual(x, target):
    return _MseStored.apply(x, target)
