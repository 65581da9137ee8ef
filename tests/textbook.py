"""The plain formulas in mpmath, on object arrays. They share nothing with the exact definitions."""

from itertools import takewhile

import mpmath
import numpy as np
from mpmath import mpf

from textbook_ctc import ctc_loss as ctc_loss

exp, log, tanh_, erfc, sqrt = (
    np.frompyfunc(f, 1, 1) for f in (mpmath.exp, mpmath.log, mpmath.tanh, mpmath.erfc, mpmath.sqrt)
)


def precise(array):
    if array.dtype.kind in "iu":
        return array
    return np.frompyfunc(mpf, 1, 1)(array.astype(np.float64))


def times(factor, values):
    """0·log 0 is 0."""
    return np.frompyfunc(lambda a, b: a * b if a else mpf(0), 2, 1)(factor, values)


def reduce(losses, reduction, weight=None, divisor=None):
    losses = losses if weight is None else losses * weight
    if reduction == "none":
        return losses
    return np.sum(losses) / (1 if reduction == "sum" else divisor or np.size(losses))


def l1_loss(input, target, reduction="mean", weight=None):
    return reduce(abs(input - target), reduction, weight, None if weight is None else weight.sum())


def mse_loss(input, target, reduction="mean", weight=None):
    return reduce(
        (input - target) ** 2, reduction, weight, None if weight is None else weight.sum()
    )


def huber_loss(input, target, reduction="mean", delta=1.0, weight=None):
    error, delta = abs(input - target), mpf(delta)
    losses = np.where(error < delta, error**2 / 2, (error - delta / 2) * delta)
    return reduce(losses, reduction, weight)


def smooth_l1_loss(input, target, reduction="mean", beta=1.0):
    if beta == 0:
        return l1_loss(input, target, reduction)
    return huber_loss(input, target, reduction, beta) / mpf(beta)


def binary_cross_entropy(input, target, reduction="mean", weight=None):
    return reduce(-times(target, log(input)) - times(1 - target, log(1 - input)), reduction, weight)


def binary_cross_entropy_with_logits(input, target, reduction="mean", weight=None, pos_weight=1):
    losses = -times(pos_weight * target, logsigmoid(input)) - times(1 - target, logsigmoid(-input))
    return reduce(losses, reduction, weight)


def nll_loss(input, target, reduction="mean", weight=None, ignore_index=-100, label_smoothing=0):
    log_p = np.moveaxis(input, min(1, input.ndim - 1), -1)
    classes, smoothing = log_p.shape[-1], mpf(label_smoothing)
    weight = np.full(classes, mpf(1)) if weight is None else weight
    if target.shape == input.shape:
        mass, kept, divisor = np.moveaxis(target, min(1, input.ndim - 1), -1), 1, None
    else:
        mass, kept = (
            (target[..., None] == np.arange(classes)) * 1,
            (target != ignore_index)[..., None],
        )
        divisor = np.sum(mass * kept * weight)
    mass = (mass * (1 - smoothing) + smoothing / classes) * weight * kept
    return reduce(-times(mass, log_p).sum(-1), reduction, divisor=divisor)


def cross_entropy(input, target, **rest):
    return nll_loss(log_softmax(input, min(1, input.ndim - 1)), target, **rest)


def kl_div(input, target, reduction="mean", log_target=False):
    p = exp(target) if log_target else target
    losses = times(p, log(p) - input)
    return np.sum(losses) / len(input) if reduction == "batchmean" else reduce(losses, reduction)


def clipped_kl_div(input, target, reduction="mean", log_target=False):
    """Keras clips both distributions."""
    p = exp(target) if log_target else target
    q, p = (np.clip(each, mpf("1e-7"), mpf(1)) for each in (exp(input), p))
    return kl_div(log(q), p, reduction)


def poisson_nll_loss(input, target, log_input=True, full=False, eps=1e-8, reduction="mean"):
    losses = exp(input) - target * input if log_input else input - target * log(input + mpf(eps))
    t = np.where(target > 1, target, mpf(2))
    stirling = np.where(target > 1, t * log(t) - t + log(t * 2 * mpmath.pi) / 2, 0)
    return reduce(losses + stirling * full, reduction)


def gaussian_nll_loss(input, target, var, full=False, eps=1e-6, reduction="mean"):
    v = np.maximum(var[..., None] if var.ndim < input.ndim else var, mpf(eps))
    losses = (log(v) + (input - target) ** 2 / v + log(2 * mpmath.pi) * full) / 2
    return reduce(losses, reduction)


def soft_margin_loss(input, target, reduction="mean"):
    return reduce(softplus(-target * input), reduction)


def multilabel_soft_margin_loss(input, target, weight=None, reduction="mean"):
    losses = binary_cross_entropy_with_logits(input, target, "none", weight)
    return reduce(losses.sum(-1) / input.shape[-1], reduction)


def hinge_embedding_loss(input, target, margin=1.0, reduction="mean"):
    return reduce(np.where(target == 1, input, relu(-input + mpf(margin))), reduction)


def margin_ranking_loss(input1, input2, target, margin=0.0, reduction="mean"):
    return reduce(relu(-target * (input1 - input2) + mpf(margin)), reduction)


def cosine_embedding_loss(input1, input2, target, margin=0.0, reduction="mean", eps=0):
    lengths = sqrt(((input1**2).sum(-1) + eps) * ((input2**2).sum(-1) + eps))
    cosine = (input1 * input2).sum(-1) / np.where(lengths == 0, 1, lengths)
    return reduce(np.where(target == 1, 1 - cosine, relu(cosine - mpf(margin))), reduction)


def triplet_margin_loss(
    anchor,
    positive,
    negative,
    margin=1.0,
    p=2,
    eps=1e-6,
    swap=False,
    reduction="mean",
    inside=False,
):
    """`inside` puts eps in the sum, as optax and MLX do."""
    shift, floor = (0, mpf(eps)) if inside else (mpf(eps), 0)

    def distance(a, b):
        return ((abs(a - b + shift) ** mpf(p)).sum(-1) + floor) ** (1 / mpf(p))

    far = distance(anchor, negative)
    far = np.minimum(far, distance(positive, negative)) if swap else far
    return reduce(relu(distance(anchor, positive) - far + mpf(margin)), reduction)


def _hinges(row, labels, margin, p):
    others = [x for i, x in enumerate(row) if i not in labels]
    gaps = np.array([mpf(margin) - row[j] + x for j in labels for x in others], object)
    return np.sum(relu(gaps) ** p, initial=mpf(0)) / len(row)


def multi_margin_loss(input, target, p=1, margin=1.0, weight=None, reduction="mean"):
    losses = [_hinges(row, [label], margin, p) for row, label in zip(input, target, strict=True)]
    return reduce(np.array(losses), reduction, None if weight is None else weight[target])


def multilabel_margin_loss(input, target, reduction="mean"):
    lists = ([*takewhile(lambda label: label >= 0, labels)] for labels in target)
    losses = [_hinges(row, labels, 1, 1) for row, labels in zip(input, lists, strict=True)]
    return reduce(np.array(losses), reduction)


def sigmoid(input):
    return 1 / (1 + exp(-input))


def tanh(input):
    return tanh_(input)


def relu(input):
    return threshold(input)


def leaky_relu(input, negative_slope=0.01):
    return np.where(input > 0, input, times(mpf(negative_slope), input))


def prelu(input, weight):
    slopes = weight.reshape(() if weight.size == 1 else (-1, *[1] * (input.ndim - 2)))
    return np.where(input > 0, input, times(slopes, input))


def softplus(input, beta=1.0, threshold=None):
    return log(1 + exp(input * mpf(beta))) / mpf(beta)


def logsigmoid(input):
    return log(sigmoid(input))


def elu(input, alpha=1.0):
    return np.where(input > 0, input, (exp(input) - 1) * mpf(alpha))


def selu(
    input, alpha="1.6732632423543772848170429916717", scale="1.0507009873554804934193349852946"
):
    return elu(input, alpha) * mpf(scale)


def celu(input, alpha=1.0):
    return np.where(input > 0, input, (exp(input / mpf(alpha)) - 1) * mpf(alpha))


def threshold(input, threshold=0.0, value=0.0):
    return np.where(input <= threshold, mpf(value), input)


def hardtanh(input, min_val=-1.0, max_val=1.0):
    return np.where(input >= max_val, mpf(max_val), threshold(input, min_val, min_val))


def relu6(input):
    return hardtanh(input, 0, 6)


def hardsigmoid(input):
    return relu6(input + 3) / 6


def hardswish(input):
    return times(hardsigmoid(input), input)


def softshrink(input, lambd=0.5):
    return input - hardtanh(input, -lambd, lambd)


def hardshrink(input, lambd=0.5):
    return np.where(abs(input) <= lambd, mpf(0), input)


def tanhshrink(input):
    return input - tanh(input)


def softsign(input):
    return np.where(abs(input) == mpmath.inf, hardtanh(input), input / (1 + abs(input)))


def glu(input, dim=-1):
    values, gates = np.split(input, 2, dim)
    return values * sigmoid(gates)


def silu(input):
    return times(sigmoid(input), input)


def mish(input):
    return times(tanh(softplus(input)), input)


def gelu(input, approximate="none"):
    near = np.clip(input, mpf(-50), mpf(50))  # mpmath's erfc cannot take huge arguments
    if approximate == "tanh":
        gate = (1 + tanh((near + near**3 * mpf("0.044715")) * sqrt(2 / mpmath.pi))) / 2
    else:
        gate = erfc(-near / sqrt(2)) / 2
    return times(np.where(input < -50, 0, gate), input)


def softmax(input, dim=-1, counts=1):
    """Each logit stands for `counts` equal ones."""
    exps = exp(input)
    return exps / (exps * counts).sum(dim, keepdims=True)


def softmin(input, dim=-1, counts=1):
    return softmax(-input, dim, counts)


def log_softmax(input, dim=-1, counts=1):
    return input - log((exp(input) * counts).sum(dim, keepdims=True))
