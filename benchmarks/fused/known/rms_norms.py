"""RMS norm, alone and fused with a residual addition."""

from functools import cache, partial

import torch

from fused.known.common import lane_sum, run, running_sum
from fused.registry import Fused

EPS = 1e-6


def rms_norm_reference(x, weight):
    wide = x.float()
    wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + EPS)
    return weight * wide.to(x.dtype)


def add_rms_norm_reference(x, residual, weight):
    total = x + residual
    return rms_norm_reference(total, weight), total


rms_norm = Fused("rms_norm", rms_norm_reference, {"x": "values[n, h]", "weight": "weights[h]"})
add_rms_norm = Fused(
    "add_rms_norm",
    add_rms_norm_reference,
    {"x": "values[n, h]", "residual": "values[n, h]", "weight": "weights[h]"},
)


def _rstd(x):
    return torch.rsqrt(lane_sum(x.float().square()) / x.shape[-1] + EPS)


def _forward(x, weight, statistic=_rstd):
    rstd = statistic(x)
    return (x.float() * rstd * weight.float()).to(weight.dtype), (x, weight, rstd)


def _backward(grad, x, weight, rstd, total=lambda terms: terms.sum(-1)):
    unit, scaled = x.float() * rstd, grad * weight.float()
    grad_x = (scaled - unit * (unit * scaled).mean(-1, keepdim=True)) * rstd
    return grad_x, total((grad * unit).T)


@rms_norm.sound()
def saved_rstd(x, weight):
    return run(_forward, _backward, x, weight)


@rms_norm.sound()
def blocked_and_recomputed(x, weight):
    def statistic(x):
        squares = sum(block.float().square().sum(-1, keepdim=True) for block in x.split(512, -1))
        return 1 / (squares * (1 / x.shape[-1]) + EPS).sqrt()

    def forward(x, weight):
        return _forward(x, weight, statistic)[0], (x, weight)

    def backward(grad, x, weight):
        total = partial(running_sum, dtype=torch.float32, steps=16)
        return _backward(grad, x, weight, statistic(x), total)

    return run(forward, backward, x, weight)


@rms_norm.sound(layouts=["contiguous"])
def packed_rows(x, weight):
    """Needs contiguous tensors."""
    if not (x.is_contiguous() and weight.is_contiguous()):
        raise ValueError("x and weight must be contiguous")

    def statistic(x):
        norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
        return torch.rsqrt(norm * norm / x.shape[-1] + EPS)

    return run(partial(_forward, statistic=statistic), _backward, x, weight)


@rms_norm.faulty("Squares are taken in the input's dtype, so float16 overflows from 256 up.")
def narrow_squares(x, weight):
    def statistic(x):
        return torch.rsqrt((x * x).float().mean(-1, keepdim=True) + EPS)

    return run(partial(_forward, statistic=statistic), _backward, x, weight)


@rms_norm.faulty("The weight's gradient is accumulated over rows in the weight's own dtype.")
def narrow_weight_gradient(x, weight):
    def total(terms):
        # Every row adds to the same slot and is rounded there, as atomic adds are.
        rows, slot = terms.T.to(weight.dtype), torch.zeros(len(x), dtype=torch.long)
        return rows.new_zeros(1, len(weight)).index_put_((slot,), rows, accumulate=True)[0]

    return run(_forward, partial(_backward, total=total), x, weight)


@rms_norm.faulty("It reads x as packed rows whatever its strides are.")
def assumed_strides(x, weight):
    def forward(x, weight):
        return _forward(x.as_strided(x.shape, (x.shape[1], 1)), weight)

    return run(forward, _backward, x, weight)


def _add_forward(x, residual, weight, statistic=_rstd):
    total = x + residual
    output, saved = _forward(total, weight, statistic)
    return (output, total), saved


def _add_backward(grad, grad_total, total, weight, rstd):
    grad_x, grad_weight = _backward(grad, total, weight, rstd)
    return grad_x + grad_total, grad_x + grad_total, grad_weight


@add_rms_norm.sound()
def saved_sum(x, residual, weight):
    return run(_add_forward, _add_backward, x, residual, weight)


@add_rms_norm.sound()
def unrounded_sum(x, residual, weight):
    def forward(x, residual, weight):
        total = x.float() + residual.float()
        output, (_, _, rstd) = _forward(total, weight)
        return (output, total.to(x.dtype)), (x, residual, weight, rstd)

    def backward(grad, grad_total, x, residual, weight, rstd):
        return _add_backward(grad, grad_total, x.float() + residual.float(), weight, rstd)

    return run(forward, backward, x, residual, weight)


@add_rms_norm.sound()
def divided_by_root(x, residual, weight):
    total = x.float() + residual.float()
    root = (lane_sum(total * total, 32) / x.shape[-1] + EPS).sqrt()
    return (total * weight.float() / root).to(x.dtype), total.to(x.dtype)


@add_rms_norm.faulty("The gradient that arrives at the second output, the sum, is dropped.")
def dropped_sum_gradient(x, residual, weight):
    def backward(grad, grad_total, *saved):
        return _add_backward(grad, 0.0, *saved)

    return run(_add_forward, backward, x, residual, weight)


@cache
def _workspace(rows):
    with torch.inference_mode(False):
        return torch.empty(rows, 1)


@add_rms_norm.faulty("Calls share one rstd buffer, so a second forward spoils the first backward.")
def shared_workspace(x, residual, weight):
    def statistic(total):
        buffer = _workspace(len(total))
        # Writing through .data skips the version counter, as a raw pointer does.
        buffer.data.copy_(_rstd(total))
        return buffer

    return run(partial(_add_forward, statistic=statistic), _add_backward, x, residual, weight)


@add_rms_norm.faulty("Epsilon is added after the square root, which inflates tiny rows.")
def eps_outside_root(x, residual, weight):
    def statistic(total):
        return 1 / (total.float().square().mean(-1, keepdim=True).sqrt() + EPS)

    return run(partial(_add_forward, statistic=statistic), _add_backward, x, residual, weight)
