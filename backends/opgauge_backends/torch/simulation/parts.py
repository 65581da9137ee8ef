"""Decompositions that torch lacks, or whose steps would leave out a common source of error."""

from collections.abc import Callable
from typing import Any

import torch


def _var_mean(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    mean = x.mean(dim, keepdim=True)
    count = x.numel() / max(1, mean.numel()) - (1 if correction is None else correction)
    variance = (x - mean).square().sum(dim, keepdim=keepdim) / max(0, count)
    return variance, mean.reshape(variance.shape)


def _softmax_backward(upstream: Any, p: Any, dim: int, dtype: Any) -> Any:
    weighted = upstream * p
    return _through_maximum(weighted - p * weighted.sum(dim, keepdim=True), p, dim)


def _log_softmax_backward(upstream: Any, log_p: Any, dim: int, dtype: Any) -> Any:
    return _through_maximum(upstream - log_p.exp() * upstream.sum(dim, keepdim=True), log_p, dim)


def _through_maximum(gradient: Any, result: Any, dim: int) -> Any:
    """Autodiff through `x - max(x)` hands a row's sum, which is all error, to its largest class.

    It is added here and not subtracted, or it would cancel that class's own error.
    """
    is_largest = result == result.amax(dim, keepdim=True)
    return torch.where(is_largest, gradient + gradient.sum(dim, keepdim=True), gradient)


def _rrelu(x: Any, noise: Any, lower: float = 1 / 8, upper: float = 1 / 3, *_: Any) -> Any:
    """In evaluation. In training it is random, and so no reference."""
    return torch.where(x > 0, x, x * ((lower + upper) / 2))


def _multi_margin_backward(
    upstream: Any, x: Any, target: Any, p: Any, margin: Any, weight: Any = None, reduction: int = 1
) -> Any:
    rows, labels = torch.atleast_2d(x), target.reshape(-1, 1)
    excess = (margin - rows.gather(1, labels) + rows).scatter(1, labels, 0)
    slopes = torch.where(excess > 0, 1 if p == 1 else 2 * excess, 0).to(x.dtype)
    slopes = slopes if weight is None else slopes * weight[labels]
    slopes = slopes.scatter(1, labels, -slopes.sum(1, keepdim=True))
    return _per_row(slopes, upstream, reduction).reshape(x.shape)


def _margins(x: Any, target: Any) -> tuple[Any, Any, Any]:
    """The listed classes, which of all are listed, and each listed one's hinge on each other."""
    rows, labels = torch.atleast_2d(x), torch.atleast_2d(target)
    is_listed = (labels < 0).cumsum(1) == 0  # a row's list ends at its first -1
    longest = int(is_listed.sum(1).max())
    labels, is_listed = (labels * is_listed)[:, :longest], is_listed[:, :longest]
    is_target = torch.zeros_like(rows, dtype=torch.int64).scatter_add(1, labels, is_listed * 1) > 0
    hinges = (1 - rows.gather(1, labels)[:, :, None] + rows[:, None, :]).relu()
    return labels, is_target, hinges.where(is_listed[:, :, None] & ~is_target[:, None, :], 0)


def _multilabel_margin(x: Any, target: Any, reduction: int) -> Any:
    _, is_target, hinges = _margins(x, target)
    losses = (hinges.sum((1, 2)) / x.shape[-1]).reshape(x.shape[:-1])
    return (losses, losses.mean(), losses.sum())[reduction], is_target.to(x.dtype).reshape(x.shape)


def _multilabel_margin_backward(upstream: Any, x: Any, target: Any, reduction: int, _: Any) -> Any:
    labels, _, hinges = _margins(x, target)
    pairs = (hinges > 0).to(x.dtype)
    slopes = pairs.sum(1).scatter_add(1, labels, -pairs.sum(2))
    return _per_row(slopes, upstream, reduction).reshape(x.shape)


def _per_row(slopes: Any, upstream: Any, reduction: int) -> Any:
    """Each row is a mean over its classes. Reduction 1 is the mean over the rows."""
    return (
        slopes * upstream.reshape(-1, 1) / (slopes.numel() if reduction == 1 else slopes.shape[1])
    )


PARTS: dict[str, Callable[..., Any]] = {
    "var_mean": _var_mean,
    "var": lambda *args, **kwargs: _var_mean(*args, **kwargs)[0],
    "std": lambda *args, **kwargs: _var_mean(*args, **kwargs)[0].sqrt(),
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax_backward_data": _log_softmax_backward,
    "rrelu_with_noise": _rrelu,
    "multi_margin_loss_backward": _multi_margin_backward,
    "multilabel_margin_loss_forward": _multilabel_margin,
    "multilabel_margin_loss_backward": _multilabel_margin_backward,
}
