"""The ops take their names and arguments from torch, so every call is torch's own."""

import torch
import torch.nn.functional as F

from opgauge import Unsupported


def softplus(x: torch.Tensor, beta: float, threshold: float) -> torch.Tensor:
    """The threshold is what keeps exp from overflowing. Dynamo lets no exception out as it is."""
    if threshold > (709 if x.dtype == torch.float64 else 88) and not torch.compiler.is_compiling():
        raise Unsupported("torch's softplus needs a threshold within exp's range")
    return F.softplus(x, beta, threshold)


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
}
