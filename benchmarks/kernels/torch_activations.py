"""torch: sigmoid, tanh, relu, leaky_relu and prelu."""

import torch
import torch.nn.functional as F

from .registry import faulty, sound
from .torch_helpers import as_packed, atomic_sum, wide, widened, with_backward


@sound("sigmoid")
@widened
def sigmoid_two_branches(x):
    small = torch.where(x >= 0, -x, x).exp()
    return torch.where(x >= 0, 1, small) / (1 + small)


@sound("sigmoid")
@widened
def sigmoid_from_logsigmoid(x):
    return F.logsigmoid(x).exp()


@sound("sigmoid")
@widened
def sigmoid_backward_from_output(x):
    y = 1 / (1 + (-x).exp())
    return with_backward(y, lambda upstream: upstream * y * (1 - y), x)


@faulty("sigmoid", "exp(-x) overflows, so the gradient is NaN far below zero")
@widened
def sigmoid_textbook(x):
    return 1 / (1 + (-x).exp())


@faulty("sigmoid", "0.5 + 0.5 tanh(x/2) cancels in the lower tail")
@widened
def sigmoid_from_tanh(x):
    return 0.5 + 0.5 * torch.tanh(0.5 * x)


@faulty("sigmoid", "clamps the input to ±30, so the lower tail stops at 9e-14")
@widened
def sigmoid_clamped(x):
    return torch.sigmoid(x.clamp(-30, 30))


@faulty("sigmoid", "goes through abs(x), so the gradient at exactly 0 is 0")
@widened
def sigmoid_through_abs(x):
    small = (-x.abs()).exp()
    return torch.where(x >= 0, 1, small) / (1 + small)


@faulty("sigmoid", "the backward pass ignores the upstream's strides")
def sigmoid_packed_upstream(x):
    y = torch.sigmoid(wide(x))
    return with_backward(y.to(x.dtype), lambda upstream: as_packed(upstream) * y * (1 - y), x)


@sound("tanh")
def tanh_in_dtype(x):
    return torch.tanh(x)


@sound("tanh")
@widened
def tanh_from_expm1(x):
    small = torch.expm1(-2 * x.abs())
    y = torch.copysign(small / (small + 2), x)
    return with_backward(y, lambda upstream: upstream * (1 - y * y), x)


@faulty("tanh", "2 sigmoid(2x) - 1 cancels near zero")
@widened
def tanh_from_sigmoid(x):
    return 2 * torch.sigmoid(2 * x) - 1


@faulty("tanh", "expm1(2x) overflows, and inf/inf is NaN")
@widened
def tanh_exp_ratio(x):
    grown = torch.expm1(2 * x)
    return grown / (grown + 2)


@faulty("tanh", "saturates to ±1 from |x| = 9, which suits float32 but not float64")
@widened
def tanh_early_saturation(x):
    return torch.where(x.abs() > 9, x.sign(), torch.tanh(x))


@faulty("tanh", "a Padé approximant that is 1e-4 off near |x| = 5")
@widened
def tanh_pade(x):
    x = x.clamp(-4.97, 4.97)
    square = x * x
    numerator = x * (135135 + square * (17325 + square * (378 + square)))
    return numerator / (135135 + square * (62370 + square * (3150 + square * 28)))


@sound("relu")
def relu_clamp(x):
    """The subgradient at 0 is 1."""
    return x.clamp(min=0)


@sound("relu")
def relu_maximum(x):
    """The subgradient at 0 is 1/2."""
    return torch.maximum(x, torch.zeros_like(x))


@faulty("relu", "turns NaN into 0")
def relu_swallows_nan(x):
    return torch.where(x > 0, x, 0)


@faulty("relu", "multiplies by a mask, so -inf gives NaN", reach="extreme")
def relu_times_mask(x):
    return x * (x > 0)


@faulty("relu", "(x + |x|) / 2 overflows above half of the largest float", reach="extreme")
def relu_mean_with_abs(x):
    return torch.where(x < 0, 0, (x + x.abs()) / 2)


@faulty("relu", "writes its result over the input")
def relu_overwrites_input(x):
    x.data.clamp_(min=0)
    return F.relu(x)


@faulty("relu", "the grid stops at 65,536 elements, and the rest of the output stays 0")
def relu_capped_grid(x):
    head = F.relu(x.flatten()[:65536])
    return F.pad(head, (0, x.numel() - head.numel())).reshape(x.shape)


@sound("leaky_relu")
def leaky_relu_where(x, negative_slope=0.01):
    return torch.where(x >= 0, x, x * negative_slope)


@sound("leaky_relu")
def leaky_relu_default_slope_as_max(x):
    """max(x, slope·x) is right for this slope, which is the only one that it takes."""
    return torch.maximum(x, 0.01 * x)


@faulty("leaky_relu", "max(x, slope·x) picks the wrong branch for a slope above 1")
def leaky_relu_as_max(x, negative_slope=0.01):
    return torch.maximum(x, negative_slope * x)


@faulty("leaky_relu", "both clamps pass the gradient at 0, which becomes 1 + slope")
def leaky_relu_two_clamps(x, negative_slope=0.01):
    return x.clamp(min=0) + negative_slope * x.clamp(max=0)


@faulty("leaky_relu", "the backward pass uses the default slope")
def leaky_relu_backward_default_slope(x, negative_slope=0.01):
    y = F.leaky_relu(x, negative_slope)
    return with_backward(y, lambda upstream: torch.where(x > 0, upstream, 0.01 * upstream), x)


@faulty("leaky_relu", "ignores the input's strides")
def leaky_relu_packed_input(x):
    return F.leaky_relu(as_packed(x))


def per_channel(weight, x):
    return weight.reshape(-1, *[1] * (x.ndim - 2))


def sum_per_slope(terms, weight):
    return terms.transpose(0, 1).reshape(weight.numel(), -1).sum(1).reshape(weight.shape)


def prelu_value(x, weight):
    return torch.where(x > 0, x, per_channel(weight, x) * x)


def prelu_gradients(upstream, x, weight, positive):
    """Return the input's gradient, and the terms that sum to the weight's."""
    dx = torch.where(positive, upstream, per_channel(weight, x) * upstream)
    return dx, torch.where(positive, 0, upstream * x)


@sound("prelu")
@widened
def prelu_where(x, weight):
    return prelu_value(x, weight)


@sound("prelu")
@widened
def prelu_hand_written_backward(x, weight):
    def backward(upstream):
        dx, terms = prelu_gradients(upstream, x, weight, x >= 0)
        return dx, sum_per_slope(terms, weight)

    return with_backward(prelu_value(x, weight), backward, x, weight)


@faulty("prelu", "the backward pass reads the sign from the output, which a negative weight flips")
@widened
def prelu_sign_from_output(x, weight):
    y = prelu_value(x, weight)

    def backward(upstream):
        dx, terms = prelu_gradients(upstream, x, weight, y > 0)
        return dx, sum_per_slope(terms, weight)

    return with_backward(y, backward, x, weight)


@faulty("prelu", "accumulates the weight's gradient in 16 bits")
def prelu_half_weight_gradient(x, weight):
    def backward(upstream):
        dx, terms = prelu_gradients(wide(upstream), wide(x), wide(weight), x > 0)
        rows = terms.transpose(0, 1).reshape(weight.numel(), -1)
        return dx, atomic_sum(rows, 1, weight.dtype).reshape(weight.shape)

    return with_backward(prelu_value(x, weight), backward, x, weight)


@faulty("prelu", "the weight's gradient is always zero")
@widened
def prelu_frozen_weight(x, weight):
    def backward(upstream):
        return prelu_gradients(upstream, x, weight, x > 0)[0], torch.zeros_like(weight)

    return with_backward(prelu_value(x, weight), backward, x, weight)


@faulty("prelu", "takes the channel as index % C, which holds only for rank 2")
@widened
def prelu_channels_last_index(x, weight):
    channel = torch.arange(x.numel(), device=x.device).reshape(x.shape) % weight.numel()
    return torch.where(x > 0, x, weight.flatten()[channel] * x)
