"""torch: nll_loss and cross_entropy."""

import torch

from .registry import faulty, sound
from .torch_helpers import as_packed, online_max_and_sum, reduce, wide, widened, with_backward


def pick(x, target):
    return x.gather(1, target.unsqueeze(1)).squeeze(1)


def one_hot(target, x):
    return torch.zeros_like(x).scatter(1, target.unsqueeze(1), 1)


def class_loss(log_p, target, kept, weight=None, reduction="mean", smoothing=0.0):
    """The loss of the rows in `kept`, from log-probabilities."""
    weight = log_p.new_ones(log_p.shape[1]) if weight is None else weight
    target = torch.where(kept, target, 0)
    losses = -pick(log_p, target) * weight[target]
    if smoothing:
        shares = (smoothing / len(weight) * weight).reshape(-1, *[1] * (log_p.ndim - 2))
        losses = (1 - smoothing) * losses - (shares * log_p).sum(1)
    losses = torch.where(kept, losses, 0)
    if reduction == "mean":
        return losses.sum() / (weight[target] * kept).sum()
    return reduce(losses, reduction)


@sound("nll_loss")
@widened
def nll_gather(x, target, weight=None, ignore_index=-100, reduction="mean"):
    return class_loss(x, target, target != ignore_index, weight, reduction)


@sound("nll_loss")
@widened
def nll_selects_kept_rows(x, target, ignore_index=-100):
    kept = target != ignore_index
    return -pick(x.movedim(1, -1)[kept], target[kept]).mean()


@faulty("nll_loss", "multiplies by a one-hot matrix, so a -inf in another class gives NaN")
@widened
def nll_one_hot_product(x, target):
    return -(x * one_hot(target, x)).sum(1).mean()


@faulty("nll_loss", "the weighted mean divides by the number of rows")
@widened
def nll_divides_by_rows(x, target, weight=None):
    return class_loss(x, target, target >= 0, weight, "none").mean()


@faulty("nll_loss", "ignores negative labels, not those equal to ignore_index")
@widened
def nll_ignores_negative_labels(x, target, ignore_index=-100):
    return class_loss(x, target, target >= 0)


@faulty("nll_loss", "holds labels in int16, which wraps past 32,767")
@widened
def nll_int16_labels(x, target):
    return -pick(x, target.short().long() % x.shape[1]).mean()


@faulty("nll_loss", "flattens (N, C, ...) to rows without moving the class axis")
@widened
def nll_reshapes_without_permute(x, target):
    return -pick(x.reshape(-1, x.shape[1]), target.flatten()).mean()


@faulty("nll_loss", "holds the row count in the input's dtype, and float16 overflows past 65,504")
def nll_narrow_count(x, target):
    count = torch.ones_like(target, dtype=x.dtype).sum()
    return (-pick(wide(x), target).sum() / wide(count)).to(x.dtype)


@faulty("nll_loss", "ignores the labels' strides")
@widened
def nll_packed_labels(x, target, reduction="mean"):
    return reduce(-pick(x, as_packed(target).clamp(0, x.shape[1] - 1)), reduction)


@sound("cross_entropy")
@widened
def ce_every_option(
    x, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0
):
    kept = target != ignore_index
    return class_loss(x.log_softmax(1), target, kept, weight, reduction, label_smoothing)


@sound("cross_entropy")
def ce_logsumexp(x, target, reduction="mean"):
    x = wide(x)
    return reduce(torch.logsumexp(x, 1) - pick(x, target), reduction)


@sound("cross_entropy")
@widened
def ce_fused_online(x, target, ignore_index=-100):
    kept = target != ignore_index
    target = torch.where(kept, target, 0)
    top, total = online_max_and_sum(x, 1)
    logsumexp = top + total.log()

    def backward(upstream):
        gradient = (x - logsumexp).exp() - one_hot(target, x)
        return gradient * (kept.unsqueeze(1) * (upstream / kept.sum()))

    return with_backward((logsumexp.squeeze(1) - pick(x, target))[kept].mean(), backward, x)


@sound("cross_entropy", probability_targets=True)
@widened
def ce_soft_targets(x, target, reduction="mean"):
    target = target if target.is_floating_point() else one_hot(target, x)
    return reduce(-(target * torch.where(target > 0, x.log_softmax(1), 0)).sum(1), reduction)


@faulty("cross_entropy", "takes the likeliest class of a soft target", probability_targets=True)
@widened
def ce_argmax_of_soft_targets(x, target):
    target = target.argmax(1) if target.is_floating_point() else target
    return -pick(x.log_softmax(1), target).mean()


@faulty("cross_entropy", "adds 1e-12 inside the log, which caps a row's loss at 27.6")
@widened
def ce_epsilon_in_log(x, target):
    return -(pick(x.softmax(1), target) + 1e-12).log().mean()


@faulty("cross_entropy", "rounds logsumexp to the input's dtype before it subtracts the logit")
def ce_narrow_logsumexp(x, target):
    logsumexp = torch.logsumexp(wide(x), 1).to(x.dtype)
    return (wide(logsumexp) - pick(wide(x), target)).mean().to(x.dtype)


@faulty("cross_entropy", "holds labels in uint16, which wraps past 65,535")
@widened
def ce_uint16_labels(x, target):
    return -pick(x.log_softmax(1), target & 0xFFFF).mean()


@faulty("cross_entropy", "the mean counts ignored rows")
@widened
def ce_counts_ignored_rows(x, target, ignore_index=-100):
    return class_loss(x.log_softmax(1), target, target != ignore_index, reduction="none").mean()


@faulty("cross_entropy", "masks ignored rows by multiplying, so a -inf in class 0 gives NaN")
@widened
def ce_multiplies_by_mask(x, target, ignore_index=-100):
    kept = target != ignore_index
    return -(pick(x.log_softmax(1), target * kept) * kept).sum() / kept.sum()


@faulty("cross_entropy", "takes an ignore_index of 0 to mean none")
@widened
def ce_falsy_ignore_index(x, target, ignore_index=-100):
    return class_loss(x.log_softmax(1), target, target != (ignore_index or -100))


@faulty("cross_entropy", "the backward pass gives ignored rows a gradient")
@widened
def ce_backward_keeps_ignored_rows(x, target, ignore_index=-100):
    kept = target != ignore_index

    def backward(upstream):
        hot = one_hot(torch.where(kept, target, 0), x) * kept.unsqueeze(1)
        return (x.softmax(1) - hot) * (upstream / kept.sum())

    return with_backward(class_loss(x.log_softmax(1), target, kept), backward, x)


@faulty("cross_entropy", "spreads the smoothing over the C - 1 wrong classes")
@widened
def ce_smooths_other_classes(x, target, label_smoothing=0.0):
    smoothing = label_smoothing * x.shape[1] / max(x.shape[1] - 1, 1)
    return class_loss(x.log_softmax(1), target, target >= 0, smoothing=smoothing)


@faulty("cross_entropy", "adds the smoothing term even at 0, so a -inf mask gives 0·inf")
@widened
def ce_always_smooths(x, target, label_smoothing=0.0):
    log_p = x.log_softmax(1)
    uniform = (label_smoothing / x.shape[1] * log_p).sum(1)
    return -((1 - label_smoothing) * pick(log_p, target) + uniform).mean()


@faulty("cross_entropy", "weights the smoothing term by the label's class, not by each class")
@widened
def ce_smoothing_takes_label_weight(x, target, weight=None, label_smoothing=0.0):
    losses = class_loss(x.log_softmax(1), target, target >= 0, None, "none", label_smoothing)
    row_weights = torch.ones_like(losses) if weight is None else weight[target]
    return (losses * row_weights).sum() / row_weights.sum()


@faulty("cross_entropy", "the backward pass drops probabilities below 2^-12")
@widened
def ce_filters_small_gradients(x, target):
    def backward(upstream):
        p = x.softmax(1)
        return (torch.where(p < 2**-12, 0, p) - one_hot(target, x)) * (upstream / target.numel())

    return with_backward(-pick(x.log_softmax(1), target).mean(), backward, x)


@faulty("cross_entropy", "stores the gradient in the logits' memory")
def ce_overwrites_logits(x, target):
    log_p = wide(x).detach().log_softmax(1)
    gradient = (log_p.exp() - one_hot(target, log_p)) / target.numel()
    x.data.copy_(gradient)
    loss = with_backward(-pick(log_p, target).mean(), lambda upstream: upstream * gradient, x)
    return loss.to(x.dtype)


@faulty("cross_entropy", "the backward pass scales every row by the first row's upstream")
@widened
def ce_first_upstream_only(x, target, reduction="mean"):
    def backward(upstream):
        return (x.softmax(1) - one_hot(target, x)) * upstream.flatten()[0]

    return reduce(with_backward(-pick(x.log_softmax(1), target), backward, x), reduction)
