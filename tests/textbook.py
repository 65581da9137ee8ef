"""The plain formulas in mpmath, on object arrays. They share nothing with the exact definitions."""

from functools import partial

import mpmath
import numpy as np
from mpmath import mpf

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


def _clipped_kl_div(input, target, reduction="mean", log_target=False):
    """Keras clips both distributions."""
    p = exp(target) if log_target else target
    q, p = (np.clip(each, mpf("1e-7"), mpf(1)) for each in (exp(input), p))
    return kl_div(log(q), p, reduction)


def sigmoid(input):
    return 1 / (1 + exp(-input))


def tanh(input):
    return tanh_(input)


def relu(input):
    return np.where(input > 0, input, mpf(0))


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


def log_softmax(input, dim=-1, counts=1):
    return input - log((exp(input) * counts).sum(dim, keepdims=True))


def number(trial, row):
    """The element of the value, or of a gradient, that a row of the results names.

    Long inputs are cheap: only what bears on the element is evaluated, and equal values once.
    """
    formula = partial(globals()[row.op], **trial.case.params)
    if (row.op, row.convention) == ("kl_div", "clip=1e-7"):
        formula = partial(_clipped_kl_div, **trial.case.params)
    name = row.quantity.partition(":")[2]
    upstream = trial.upstreams[row.upstream]["value"] if name else None
    cut = _one_line if row.op in ("softmax", "log_softmax") else _distinct_terms
    function, tensors, position, upstream = cut(trial, formula, row.element, upstream)
    value = function(**tensors)
    if not name:
        return float(np.ravel(value)[position])
    x = tensors[name].flat[position]
    if row.convention == "log-floor":  # torch's slope, which is not the derivative of its value
        slope = (x - tensors["target"].flat[position]) / max(
            x * (1 - x), mpf(np.float32(1e-12).item())
        )
        mean = trial.case.params.get("reduction", "mean") == "mean"
        return float(slope * np.ravel(upstream)[0] / (trial.lead.size if mean else 1))
    if mpmath.isinf(x):
        return 0.0
    step = max(abs(x), 1) * mpf(2) ** -80
    tensors[name].flat[position] = x + step
    return float(np.sum((function(**tensors) - value) * upstream) / step)


def _classes(rows, apart):
    """The first of each class of equal rows, and each row's class. Class 0 is `apart` alone."""
    others = np.arange(len(rows)) != apart
    keys = np.column_stack([others, rows.astype(np.float64)])
    return np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]


def _one_line(trial, formula, element, upstream):
    """The line of a softmax that holds the element."""
    index, dim = list(np.unravel_index(element, trial.lead.shape)), trial.case.params.get("dim", -1)
    place, index[dim] = index[dim], slice(None)
    line = trial.lead[tuple(index)]
    firsts, classes = _classes(line, place)
    if upstream is not None:
        # A masked class's slope is the limit of a very low one's, which can be differenced.
        line = np.where(line == -np.inf, -1e9, line.astype(np.float64))
        summed = np.full(len(firsts), mpf(0))
        np.add.at(summed, classes, precise(upstream[tuple(index)]))
        upstream = summed
    function = partial(formula, dim=0, counts=np.bincount(classes).astype(object))
    return function, {"input": precise(line[firsts])}, 0, upstream


def _distinct_terms(trial, formula, element, upstream):
    """The terms that matter, of an activation or of a loss. A term is an element or a sample."""
    tensors, params, lead = trial.tensors, trial.case.params, trial.lead
    has_classes = trial.op.name in ("nll_loss", "cross_entropy")
    reduction = "none" if trial.op.elementwise else params.get("reduction", "mean")
    is_plain = tensors.keys() <= {"input", "target"} and reduction != "batchmean"
    if has_classes:
        is_plain &= lead.ndim == 2 and not np.any(
            tensors["target"] == params.get("ignore_index", -100)
        )
    if not is_plain:
        upstream = None if upstream is None else precise(upstream)
        return formula, {k: precise(a) for k, a in tensors.items()}, element, upstream
    terms = tensors if has_classes else {k: a.ravel() for k, a in tensors.items()}
    term, position = divmod(element, lead.shape[1] if has_classes and upstream is not None else 1)
    size = len(terms["input"])
    if reduction == "none" or upstream is not None:
        chosen, counts = [term], np.array([1], object)
    else:
        rows = np.column_stack([a.astype(np.float64) for a in terms.values()])
        chosen, classes = _classes(rows, term)
        counts = np.bincount(classes).astype(object)
    if upstream is not None:
        upstream = mpf(float(upstream.flat[term if reduction == "none" else 0]))

    def function(**tensors):
        if reduction == "none":
            return formula(**tensors)
        total = np.sum(formula(**tensors, reduction="none") * counts)
        return total / (size if reduction == "mean" else 1)

    return function, {k: precise(a[chosen]) for k, a in terms.items()}, position, upstream
