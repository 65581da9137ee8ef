"""The piecewise activations, ELU's relatives, softmin and GLU. The sound ones round each step."""

import torch
import torch.nn.functional as F

from kernels.registry import faulty, sound
from kernels.torch_helpers import widened, with_backward


def held(x, constant):
    """torch keeps a Python number in float32, so a constant has to be rounded on purpose."""
    return x.new_tensor(constant)


@sound("relu6")
def relu6_min_max(x):
    return torch.minimum(torch.maximum(x, held(x, 0)), held(x, 6))


@faulty("relu6", "the gradient still flows above 6")
def relu6_open_above(x):
    return with_backward(x.clamp(0, 6), lambda up: up * (x > 0), x)


@sound("hardtanh")
def hardtanh_rounded_bounds(x, min_val=-1.0, max_val=1.0):
    return x.clamp(held(x, min_val), held(x, max_val))


@faulty("hardtanh", "fmin and fmax drop a NaN")
def hardtanh_dropping_nan(x, min_val=-1.0, max_val=1.0):
    return torch.fmin(torch.fmax(x, held(x, min_val)), held(x, max_val))


@sound("hardsigmoid")
def hardsigmoid_as_line(x):
    return (x * held(x, 1 / 6) + 0.5).clamp(0, 1)


@faulty("hardsigmoid", "the slope is 0.2")
@widened
def hardsigmoid_of_keras_2(x):
    return (0.2 * x + 0.5).clamp(0, 1)


@sound("hardswish")
def hardswish_by_relu6(x):
    return x * (F.relu6(x + 3) * held(x, 1 / 6))


@faulty("hardswish", "the gradient leaves out the gate's own slope")
@widened
def hardswish_frozen_gate(x):
    return x * F.hardsigmoid(x).detach()


@sound("selu")
def selu_in_steps(x):
    left = held(x, 1.6732632423543772) * x.clamp(max=0).expm1()
    return held(x, 1.0507009873554805) * torch.where(x > 0, x, left)


@faulty("selu", "the constants have four decimals")
@widened
def selu_short_constants(x):
    return 1.0507 * F.elu(x, 1.6733)


@sound("celu")
def celu_in_steps(x, alpha=1.0):
    return torch.where(x > 0, x, held(x, alpha) * (x.clamp(max=0) * held(x, 1 / alpha)).expm1())


@faulty("celu", "x is not divided by alpha")
def celu_as_elu(x, alpha=1.0):
    return F.elu(x, alpha)


@sound("softsign")
def softsign_by_reciprocal(x):
    rest = (1 + x.abs()).reciprocal()
    return with_backward(x / (1 + x.abs()), lambda up: up * rest * rest, x)


@faulty("softsign", "the gradient's denominator is 1 + x², not (1 + |x|)²")
@widened
def softsign_wrong_square(x):
    return with_backward(F.softsign(x), lambda up: up / (1 + x * x), x)


@sound("tanhshrink")
def tanhshrink_by_square(x):
    return with_backward(x - x.tanh(), lambda up: up * x.tanh() * x.tanh(), x)


@faulty("tanhshrink", "a series of one term is used up to 0.25")
@widened
def tanhshrink_short_series(x):
    return torch.where(x.abs() < 0.25, x.clamp(-1, 1) ** 3 / 3, x - x.tanh())


@sound("softshrink")
def softshrink_by_clamp(x, lambd=0.5):
    return x - x.clamp(-held(x, lambd), held(x, lambd))


@faulty("softshrink", "the left side moves away from zero")
def softshrink_one_sign(x, lambd=0.5):
    return torch.where(x.abs() <= lambd, 0, x - lambd)


@sound("hardshrink")
def hardshrink_rounded_edge(x, lambd=0.5):
    return torch.where(x.abs() <= held(x, lambd), 0, x)


@faulty("hardshrink", "an input equal to lambd is kept")
def hardshrink_keeping_the_edge(x, lambd=0.5):
    return torch.where(x.abs() < lambd, 0, x)


@sound("threshold")
def threshold_rounded_edge(x, threshold, value):
    return torch.where(x <= held(x, threshold), held(x, value), x)


@faulty("threshold", "an input equal to the threshold is kept")
def threshold_keeping_the_edge(x, threshold, value):
    return torch.where(x < threshold, held(x, value), x)


@sound("softmin")
@widened
def softmin_by_minimum(x, dim=-1):
    exps = (x.amin(dim, keepdim=True).detach() - x).exp()
    return exps / exps.sum(dim, keepdim=True)


@faulty("softmin", "it shifts by the maximum, as softmax does")
@widened
def softmin_by_maximum(x, dim=-1):
    exps = (x.amax(dim, keepdim=True).detach() - x).exp()
    return exps / exps.sum(dim, keepdim=True)


@sound("glu")
def glu_in_steps(x, dim=-1):
    values, gates = x.chunk(2, dim)
    return values * gates.sigmoid()


@faulty("glu", "the first half is the gate")
def glu_gate_first(x, dim=-1):
    gates, values = x.chunk(2, dim)
    return values * gates.sigmoid()
