"""Stable textbook formulas in torch, with every step rounded to the input's dtype."""

import math

import torch
import torch.nn.functional as F

from kernels.torch_helpers import reduce, row_max, with_backward

SOUND = {}
"""By name: the op, the function, and options for `check`."""


def sound(op, **options):
    def register(function):
        SOUND[function.__name__] = op, function, options
        return function

    return register


def held(x, constant):
    """torch keeps a Python number in float32, so a constant has to be rounded on purpose."""
    return x.new_tensor(constant)


def gated(x, formula, far=30):
    """Keeps infinities and overflow out of a formula that is 0 or x far from zero."""
    return torch.where(x > far, x, formula(x.clamp(-far * 4, far)))


def two_branches(x):
    small = torch.where(x >= 0, -x, x).exp()
    return torch.where(x >= 0, 1, small) * (1 + small).reciprocal()


def ramp(x):
    return torch.where(x >= 0, x, 0) + torch.where(x >= 0, -x, x).exp().log1p()


def averaged(losses, reduction, weight=None, shares=None):
    """The sums accumulate in float32, as torch's do, but every result is rounded."""
    losses = losses if weight is None else losses * weight
    count = held(losses, losses.numel()) if shares is None else shares.sum()
    if reduction != "mean" or (shares is None and losses.dtype == torch.float16):
        return reduce(losses, reduction)  # float16 cannot hold a long sum, or its count
    if shares is None:
        return losses.sum() * count.reciprocal()
    return (losses.float().sum() / count).to(losses.dtype)


@sound("sigmoid")
def sigmoid_by_autodiff(x):
    return two_branches(x)


@sound("sigmoid")
def sigmoid_times_complement(x):
    y = two_branches(x)
    return with_backward(y, lambda up: up * y * (1 - y), x)


@sound("sigmoid")
def sigmoid_minus_square(x):
    y = two_branches(x)
    return with_backward(y, lambda up: up * (y - y * y), x)


@sound("sigmoid", dtypes="bfloat16")
def sigmoid_plain(x):
    y = 1 / (1 + (-x).exp())
    return with_backward(y, lambda up: (up * (1 - y)) * y, x)


def tanh_quotient(x):
    m = torch.expm1(-2 * torch.where(x >= 0, x, -x))
    return torch.where(x >= 0, -m, m) / (m + 2)


@sound("tanh")
def tanh_by_autodiff(x):
    return tanh_quotient(x)


@sound("tanh")
def tanh_from_output(x):
    y = tanh_quotient(x)
    return with_backward(y, lambda up: up * (1 - y * y), x)


@sound("tanh")
def tanh_multiplied_out(x):
    y = x.tanh()
    return with_backward(y, lambda up: up - up * y * y, x)


@sound("leaky_relu")
def leaky_relu_rounded_slope(x, negative_slope=0.01):
    return torch.where(x > 0, x, x * held(x, negative_slope))


@sound("prelu")
def prelu_in_dtype(x, weight):
    return torch.where(x > 0, x, weight.reshape(-1, *[1] * (x.ndim - 2)) * x)


@sound("softplus")
def softplus_by_autodiff(x, beta=1.0):
    return torch.where(x * beta > 30, x, ramp(x.clamp(max=1e4) * held(x, beta)) / held(x, beta))


@sound("softplus")
def softplus_with_threshold(x):
    return torch.where(x > 10, x, x.clamp(max=10).exp().log1p())


@sound("softplus")
def softplus_from_output(x):
    y = ramp(x)
    return with_backward(y, lambda up: up * -torch.expm1(-y), x)


@sound("logsigmoid")
def logsigmoid_by_autodiff(x):
    return -ramp(-x)


@sound("logsigmoid")
def logsigmoid_one_minus_sigmoid(x):
    return with_backward(-ramp(-x), lambda up: up * (1 - two_branches(x)), x)


@sound("logsigmoid")
def logsigmoid_from_output(x):
    y = -ramp(-x)
    return with_backward(y, lambda up: up * (1 - y.exp()), x)


@sound("elu")
def elu_by_autodiff(x, alpha=1.0):
    return torch.where(x > 0, x, held(x, alpha) * x.clamp(max=0).expm1())


@sound("elu")
def elu_from_output(x, alpha=1.0):
    y = elu_by_autodiff(x, alpha)
    return with_backward(y, lambda up: torch.where(x > 0, up, up * (y + alpha)), x)


@sound("silu")
def silu_by_autodiff(x):
    return gated(x, lambda x: x * x.sigmoid())


@sound("silu")
def silu_two_branches(x):
    return gated(x, lambda x: x * two_branches(x))


@sound("silu")
def silu_factored(x):
    near = x.clamp(-120, 30)
    s = two_branches(near)
    return with_backward(silu_two_branches(x), lambda up: up * s * (1 + near * (1 - s)), x)


@sound("silu")
def silu_from_output(x):
    y, s = silu_two_branches(x), two_branches(x)
    return with_backward(y, lambda up: up * (s + y.clamp(max=30) * (1 - s)), x)


@sound("mish")
def mish_by_autodiff(x):
    return gated(x, lambda x: x * F.softplus(x).tanh())


@sound("mish")
def mish_step_by_step(x):
    return gated(x, lambda x: x * ramp(x).tanh())


@sound("mish")
def mish_rational(x):
    near = x.clamp(-120, 5)
    n = near.exp() * (near.exp() + 2)
    gate = n / (n + 2)
    slope = gate + near * two_branches(near) * (1 - gate * gate)
    return with_backward(x.clamp(min=-120) * gate, lambda up: up * slope, x)


def odd_part(x, approximate):
    if approximate == "none":
        return (x / held(x, math.sqrt(2))).erf()
    return (held(x, math.sqrt(2 / math.pi)) * (x + held(x, 0.044715) * x * x * x)).tanh()


@sound("gelu")
def gelu_by_autodiff(x, approximate="none"):
    return gated(x, lambda x: 0.5 * x * (1 + odd_part(x, approximate)), far=8)


@sound("gelu")
def gelu_multiplied_out(x, approximate="none"):
    return gated(x, lambda x: 0.5 * x + 0.5 * x * odd_part(x, approximate), far=8)


@sound("gelu")
def gelu_erfc_and_density(x):
    near = x.clamp(-30, 30)
    gate = 0.5 * (-near * held(x, math.sqrt(0.5))).erfc()
    density = (-0.5 * near * near).exp() * held(x, 1 / math.sqrt(2 * math.pi))
    return with_backward(x.clamp(min=-30) * gate, lambda up: up * (gate + near * density), x)


@sound("gelu", params={"approximate": "tanh"})
def gelu_tanh_factored(x):
    near = x.clamp(-8, 8)
    t = (held(x, 0.79788456) * near * (1 + held(x, 0.044715) * near * near)).tanh()
    rate = held(x, 0.79788456) + held(x, 0.1070322243) * near * near
    slope = 0.5 * near * ((1 - t * t) * rate) + 0.5 * (1 + t)
    return with_backward(x.clamp(min=-8) * 0.5 * (1 + t), lambda up: up * slope, x)


@sound("gelu", params={"approximate": "tanh"})
def gelu_tanh_as_sigmoid(x):
    def formula(x):
        return x * two_branches(held(x, 1.5957691) * (x + held(x, 0.044715) * x**3))

    return gated(x, formula, far=8)


# float16 cannot hold the sum of a longer row.
ROWS = {"max_size": 2**15}


# In float16 its backward pass underflows on a long row, in exp(x)/sum².
@sound("softmax", dtypes="bfloat16")
def softmax_by_autodiff(x, dim=-1):
    e = (x - x.amax(dim, keepdim=True)).exp()
    return e / e.sum(dim, keepdim=True)


@sound("softmax", **ROWS)
def softmax_in_base_two(x, dim=-1):
    e = ((x - row_max(x, dim)) * held(x, math.log2(math.e))).exp2()
    y = e * e.sum(dim, keepdim=True).reciprocal()
    return with_backward(y, lambda up: y * (up - (up * y).sum(dim, keepdim=True)), x)


@sound("softmax")
def softmax_from_output(x, dim=-1):
    y = x.float().softmax(dim).to(x.dtype)
    return with_backward(y, lambda up: up * y - y * (up * y).sum(dim, keepdim=True), x)


def log_normalised(x, dim):
    shifted = x - x.amax(dim, keepdim=True)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


# float16 cannot hold the sum of a row of the upstream under a loss scale.
@sound("log_softmax", dtypes="bfloat16")
def log_softmax_by_autodiff(x, dim=-1):
    return log_normalised(x, dim)


@sound("log_softmax", dtypes="bfloat16")
def log_softmax_from_output(x, dim=-1):
    y = log_normalised(x, dim)
    return with_backward(y, lambda up: up - y.exp() * up.sum(dim, keepdim=True), x)


# Far from zero, a rounded logsumexp cancels, and that is a fault.
@sound("log_softmax", cases=["rows/normal", "rows/near-flat", "rows/masked", "blocks/near-flat"])
def log_softmax_minus_logsumexp(x, dim=-1):
    return x - x.logsumexp(dim, keepdim=True)


@sound("nll_loss", max_size=2**14)
def nll_in_dtype(x, target, weight=None, reduction="mean"):
    losses = -x.gather(1, target.unsqueeze(1)).squeeze(1)
    shares = None if weight is None else weight[target]
    return averaged(losses, reduction, shares, shares)


@sound("cross_entropy", max_size=2**14)
def cross_entropy_in_dtype(x, target, weight=None, reduction="mean", label_smoothing=0.0):
    log_p, shares = log_normalised(x, 1), None if weight is None else weight[target]
    if weight is not None:
        log_p = log_p * weight.reshape(-1, *[1] * (x.ndim - 2))
    losses = -log_p.gather(1, target.unsqueeze(1)).squeeze(1)
    if label_smoothing:
        smoothing = held(x, label_smoothing)
        losses = (1 - smoothing) * losses - smoothing * log_p.mean(1)
    return averaged(losses, reduction, None, shares)


@sound("cross_entropy", probability_targets=True, **ROWS)
def cross_entropy_of_probabilities(x, target, reduction="mean"):
    return averaged(-(target * torch.where(target > 0, log_normalised(x, 1), 0)).sum(1), reduction)


@sound("cross_entropy", params={"reduction": "none"}, **ROWS)
def cross_entropy_softmax_minus_one_hot(x, target):
    hot = torch.zeros_like(x).scatter(1, target.unsqueeze(1), 1)
    losses = -log_normalised(x, 1).gather(1, target.unsqueeze(1)).squeeze(1)
    return with_backward(losses, lambda up: (softmax_by_autodiff(x, 1) - hot) * up.unsqueeze(1), x)


@sound("l1_loss")
def l1_in_dtype(x, target, reduction="mean", weight=None):
    return averaged((x - target).abs(), reduction, weight, weight)


@sound("mse_loss")
def mse_in_dtype(x, target, reduction="mean", weight=None):
    return averaged((x - target) * (x - target), reduction, weight, weight)


@sound("smooth_l1_loss")
def smooth_l1_two_branches(x, target, reduction="mean", beta=1.0):
    size, width = (x - target).abs(), held(x, beta)
    if not beta:
        return averaged(size, reduction)
    near = size.clamp(max=2 * beta)
    losses = torch.where(size < width, 0.5 * near * near / width, size - 0.5 * width)
    return averaged(losses, reduction)


@sound("huber_loss")
def huber_clipped(x, target, reduction="mean", delta=1.0, weight=None):
    size, width = (x - target).abs(), held(x, delta)
    near = torch.minimum(size, width)
    return averaged(0.5 * near * near + width * (size - near), reduction, weight)


@sound("huber_loss")
def huber_two_branches(x, target, reduction="mean", delta=1.0):
    size, width = (x - target).abs(), held(x, delta)
    near = size.clamp(max=2 * delta)
    losses = torch.where(size < width, 0.5 * near * near, width * size - 0.5 * width * width)
    return averaged(losses, reduction)


@sound("binary_cross_entropy")
def bce_two_logarithms(p, target, weight=None, reduction="mean"):
    log_p, log_q = torch.where(target > 0, p, 1).log(), (1 - torch.where(target < 1, p, 0)).log()
    return averaged(-(target * log_p + (1 - target) * log_q), reduction, weight)


@sound("binary_cross_entropy_with_logits")
def logits_max_form(x, target, weight=None, reduction="mean"):
    hinge, size = torch.where(x >= 0, x, 0), torch.where(x >= 0, x, -x)
    return averaged(hinge - x * target + (1 + (-size).exp()).log(), reduction, weight)


@sound("binary_cross_entropy_with_logits")
def logits_one_softplus(x, target, reduction="mean", pos_weight=None):
    mass = 1 if pos_weight is None else 1 + (pos_weight - 1) * target
    return averaged((1 - target) * x + mass * ramp(-x), reduction)


@sound("binary_cross_entropy_with_logits")
def logits_two_softpluses(x, target, reduction="mean", pos_weight=None):
    positive = target if pos_weight is None else pos_weight * target
    return averaged(positive * ramp(-x) + (1 - target) * ramp(x), reduction)


@sound("binary_cross_entropy_with_logits", params={"reduction": "none"})
def logits_sigmoid_minus_target(x, target):
    return with_backward(ramp(x) - x * target, lambda up: up * (two_branches(x) - target), x)


@sound("kl_div")
def kl_in_dtype(x, target, reduction="mean", log_target=False):
    p = target.exp() if log_target else target
    log_p = torch.where(p > 0, target, 0) if log_target else torch.where(p > 0, p, 1).log()
    losses = p * log_p - p * torch.where(p > 0, x, 0)
    return losses.sum() / len(x) if reduction == "batchmean" else averaged(losses, reduction)


@sound("mse_loss", params={"reduction": "sum"}, max_size=2**12)
def mse_summed_in_pairs(x, target):
    sums = (x - target).square().flatten()
    while len(sums) > 1:
        sums = F.pad(sums, (0, len(sums) % 2))
        sums = sums[::2] + sums[1::2]
    return sums.sum()


@sound("kl_div")
def kl_factored(x, target):
    log_p, log_q = torch.where(target > 0, target, 1).log(), torch.where(target > 0, x, 0)
    return (target * (log_p - log_q)).mean()
