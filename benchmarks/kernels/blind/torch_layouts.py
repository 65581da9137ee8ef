"""Kernels that address memory themselves, as a pointer kernel would."""

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound


def _wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _dense(t):
    """Whether some order of the axes is contiguous."""
    return t.permute(sorted(range(t.ndim), key=t.stride, reverse=True)).is_contiguous()


def _linear(t):
    """The first numel() elements from the tensor's pointer on."""
    return t.as_strided((t.numel(),), (1,))


class _Launch(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, value, grad):
        ctx.save_for_backward(x)
        ctx.grad = grad
        return value(x)

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return ctx.grad(x, g).to(x.dtype), None, None


def _tanh_grad(x, g):
    v = _wide(x)
    return g * (4 * torch.sigmoid(2 * v) * torch.sigmoid(-2 * v))


def _relu_grad(x, g):
    return torch.where(x <= 0, 0, g)


@faulty("tanh", "a dense but permuted upstream gradient is read as if it were row-major")
def tanh_flat_upstream(x):
    def grad(v, g):
        g = g if _dense(g) else g.contiguous()
        return _tanh_grad(v, _linear(g).view(g.shape))

    return _Launch.apply(x, torch.tanh, grad)


@faulty("relu", "vector loads round the pointer down to 16 bytes, shifting unaligned slices")
def relu_vector_loads(x):
    def value(v):
        v = v.contiguous()
        offset = v.storage_offset() - v.storage_offset() % (16 // v.element_size())
        return torch.relu(v.as_strided(v.shape, v.stride(), offset))

    return _Launch.apply(x, value, _relu_grad)


@faulty("elu", "the output inherits channels-last strides but is written in row-major order")
def elu_empty_like(x, alpha=1.0):
    def value(v):
        if not v.is_contiguous(memory_format=torch.channels_last):
            v = v.contiguous()
        out = torch.empty_like(v)
        _linear(out).copy_(F.elu(v, alpha).reshape(-1))
        return out

    def grad(v, g):
        return torch.where(v > 0, g, g * (alpha * torch.exp(_wide(v).clamp(max=0))))

    return _Launch.apply(x, value, grad)


@faulty("softmax", "takes the row length for the row stride: wrong on a column slice", ranks=[2])
def softmax_packed_rows(x):
    def value(v):
        if v.stride(1) != 1 or v.stride(0) < v.shape[1]:
            v = v.contiguous()
        return torch.softmax(_linear(v).view(v.shape), -1)

    def grad(v, g):
        p = torch.softmax(_wide(v), -1)
        return p * (g - (g * p).sum(-1, keepdim=True))

    return _Launch.apply(x, value, grad)


@faulty("cross_entropy", "labels are read with stride 1, whatever their stride is", ranks=[2])
def cross_entropy_label_pointer(x, target, ignore_index=-100, reduction="mean"):
    labels = _linear(target) if target.stride(0) else target
    labels = torch.where((labels >= 0) & (labels < x.shape[1]), labels, ignore_index)
    loss = F.cross_entropy(_wide(x), labels, ignore_index=ignore_index, reduction=reduction)
    return loss.to(x.dtype)


@sound("tanh", dtypes=["bfloat16", "float16"])
def tanh_memory_order(x):
    def value(v):
        v = v if _dense(v) else v.contiguous()
        # Same strides on both sides, so any order of traversal will do.
        out = torch.empty_strided(v.shape, v.stride(), dtype=v.dtype)
        _linear(out).copy_(torch.tanh(_linear(v).float()))
        return out

    return _Launch.apply(x, value, _tanh_grad)
