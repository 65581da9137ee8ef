"""Gated activations: SwiGLU and GeGLU."""

import math
from functools import partial

import torch
import torch.nn.functional as F

from fused.known.common import LOG2E, run
from fused.registry import Fused

GATED = {"gate": "values[n, h]", "up": "values[n, h]"}
SCALE = math.sqrt(2 / math.pi)
CUBIC = 0.044715


def swiglu_reference(gate, up):
    return F.silu(gate) * up


def geglu_reference(gate, up):
    return F.gelu(gate, approximate="tanh") * up


swiglu = Fused("swiglu", swiglu_reference, GATED)
geglu = Fused("geglu", geglu_reference, GATED)


def _gated(activation, gate, up):
    """`activation(x)` gives the value and the slope; the backward pass recomputes both."""

    def forward(gate, up):
        value, _ = activation(gate.float())
        return (value * up.float()).to(gate.dtype), (gate, up)

    def backward(grad, gate, up):
        value, slope = activation(gate.float())
        return grad * up.float() * slope, grad * value

    return run(forward, backward, gate, up)


def _silu(x, sigmoid=torch.sigmoid):
    s = sigmoid(x)
    return x * s, s + x * s * (1 - s)


@swiglu.sound()
def recomputed(gate, up):
    return _gated(_silu, gate, up)


@swiglu.sound()
def exp2_reciprocal(gate, up):
    return _gated(
        partial(_silu, sigmoid=lambda x: (1 + (-LOG2E * x).exp2()).reciprocal()), gate, up
    )


@swiglu.sound()
def product_first(gate, up):
    x = gate.float()
    return (x * up.float() * torch.sigmoid(x)).to(gate.dtype)


@swiglu.faulty("The sigmoid is exp(x) / (1 + exp(x)), which is NaN for gates above 88.")
def exp_ratio(gate, up):
    return _gated(partial(_silu, sigmoid=lambda x: x.exp() / (1 + x.exp())), gate, up)


@swiglu.faulty("Rows wider than one block of 256 lose their last partial block, which stays zero.")
def floor_grid(gate, up):
    width = gate.shape[-1]
    covered = max(width // 256, 1) * 256
    return torch.where(torch.arange(width) < covered, recomputed(gate, up), 0)


@swiglu.faulty("The backward pass stores gradients over the saved inputs, corrupting the caller's.")
def gradients_over_inputs(gate, up):
    def forward(gate, up):
        gate, up = gate.contiguous(), up.contiguous()
        return (F.silu(gate.float()) * up.float()).to(gate.dtype), (gate, up)

    def backward(grad, gate, up):
        value, slope = _silu(gate.float())
        # Writing through .data skips the version counter, as a raw pointer does.
        gate.data.copy_(grad * up.float() * slope)
        up.data.copy_(grad * value)
        return gate.clone(), up.clone()

    return run(forward, backward, gate, up)


def _gelu(x, slope_cubic=3 * CUBIC, square_dtype=torch.float32):
    t = torch.tanh(SCALE * x * (1 + CUBIC * x * x))
    square = (x * x).to(square_dtype).float()
    slope = 0.5 * (1 + t) + 0.5 * x * (1 - t * t) * SCALE * (1 + slope_cubic * square)
    return 0.5 * x * (1 + t), slope


@geglu.sound()
def factored_cubic(gate, up):
    return _gated(_gelu, gate, up)


@geglu.sound()
def sigmoid_form(gate, up):
    def activation(x):
        # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
        inner = 2 * SCALE * (x + CUBIC * x**3)
        s, rest = torch.sigmoid(inner), torch.sigmoid(-inner)
        return x * s, s + x * s * rest * 2 * SCALE * (1 + 3 * CUBIC * x * x)

    return _gated(activation, gate, up)


@geglu.faulty("It computes the erf GELU, which is up to 5e-4 away from the tanh form.")
def erf_form(gate, up):
    return (F.gelu(gate.float()) * up.float()).to(gate.dtype)


@geglu.faulty("The derivative of the cubic term lacks its factor of 3.")
def cubic_slope(gate, up):
    return _gated(partial(_gelu, slope_cubic=CUBIC), gate, up)


@geglu.faulty("The backward pass squares the gate in its own dtype: NaN in float16 from 256 up.")
def narrow_square(gate, up):
    return _gated(partial(_gelu, square_dtype=gate.dtype), gate, up)
