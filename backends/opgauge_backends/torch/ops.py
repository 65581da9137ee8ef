"""The ops take their names and arguments from torch, so every call is torch's own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from opgauge import Unsupported


def softplus(x: torch.Tensor, beta: float, threshold: float) -> torch.Tensor:
    """The threshold is what keeps exp from overflowing. Dynamo lets no exception out as it is."""
    if threshold > (709 if x.dtype == torch.float64 else 88) and not torch.compiler.is_compiling():
        raise Unsupported("torch's softplus needs a threshold within exp's range")
    return F.softplus(x, beta, threshold)


def if_implemented(function: Callable[..., Any], *tensors: Any, **params: Any) -> Any:
    """Some losses have no 16-bit kernel on some devices."""
    try:
        return function(*tensors, **params)
    except NotImplementedError as lack:
        raise Unsupported(f"in torch, {lack}") from None


OPS = {
    "l1_loss": F.l1_loss,
    "mse_loss": F.mse_loss,
    "smooth_l1_loss": F.smooth_l1_loss,
    "huber_loss": F.huber_loss,
    "binary_cross_entropy": F.binary_cross_entropy,
    "binary_cross_entropy_with_logits": F.binary_cross_entropy_with_logits,
    "nll_loss": F.nll_loss,
    "cross_entropy": F.cross_entropy,
    "kl_div": F.kl_div,
    "poisson_nll_loss": F.poisson_nll_loss,
    "gaussian_nll_loss": F.gaussian_nll_loss,
    "soft_margin_loss": F.soft_margin_loss,
    "multilabel_soft_margin_loss": F.multilabel_soft_margin_loss,
    "hinge_embedding_loss": F.hinge_embedding_loss,
    "margin_ranking_loss": F.margin_ranking_loss,
    "cosine_embedding_loss": F.cosine_embedding_loss,
    "triplet_margin_loss": F.triplet_margin_loss,
    "multi_margin_loss": partial(if_implemented, F.multi_margin_loss),
    "multilabel_margin_loss": partial(if_implemented, F.multilabel_margin_loss),
    "ctc_loss": partial(if_implemented, F.ctc_loss),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "prelu": F.prelu,
    "softplus": softplus,
    "logsigmoid": F.logsigmoid,
    "elu": F.elu,
    "silu": F.silu,
    "mish": F.mish,
    "gelu": F.gelu,
    "softmax": F.softmax,
    "log_softmax": F.log_softmax,
    "softmin": F.softmin,
    "relu6": F.relu6,
    "hardtanh": F.hardtanh,
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "selu": F.selu,
    "celu": F.celu,
    "softsign": F.softsign,
    "tanhshrink": F.tanhshrink,
    "softshrink": F.softshrink,
    "hardshrink": F.hardshrink,
    "threshold": F.threshold,
    "glu": F.glu,
}
