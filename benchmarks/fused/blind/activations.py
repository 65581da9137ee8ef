"""SwiGLU, bias + GELU, soft-capping and Mish."""

import math
from functools import partial

import torch
import torch.nn.functional as F

from ..registry import Fused
from .common import LOG2E, blocks, fuse, shares


def swiglu_reference(gate, up):
    return F.silu(gate) * up


swiglu = Fused("swiglu", swiglu_reference, {"gate": "values[n, h]", "up": "values[n, h]"})


def _swiglu_forward(gate, up, sigmoid=torch.sigmoid):
    g = gate.float()
    return (g * sigmoid(g) * up.float()).to(gate.dtype), (gate, up)


def _swiglu_backward(dy, gate, up, sigmoid=torch.sigmoid):
    dy, g = dy.float(), gate.float()
    s = sigmoid(g)
    return dy * up.float() * (s + g * s * (1 - s)), dy * g * s


@swiglu.sound()
def exp2_reciprocal(gate, up):
    def sigmoid(g):
        return torch.reciprocal(1 + torch.exp2(-LOG2E * g))

    forward = partial(_swiglu_forward, sigmoid=sigmoid)
    return fuse(forward, partial(_swiglu_backward, sigmoid=sigmoid), gate, up)


@swiglu.sound(layouts=["contiguous"])
def flat_grid(gate, up):
    """Needs contiguous tensors."""

    def forward(gate, up):
        out = torch.empty_like(gate)
        for part in blocks(gate.numel(), 32768):
            out.view(-1)[part] = _swiglu_forward(gate.view(-1)[part], up.view(-1)[part])[0]
        return out, (gate, up)

    return fuse(forward, _swiglu_backward, gate, up)


@swiglu.sound()
def rounded_activation(gate, up):
    def forward(gate, up):
        g = gate.float()
        # Rounded before the product, as in the unfused layer.
        return (g / (1 + torch.exp(-g))).to(up.dtype) * up, (gate, up)

    return fuse(forward, _swiglu_backward, gate, up)


@swiglu.faulty("The backward forms exp(-g) / (1 + exp(-g))^2, which is NaN for gates below -88.")
def quotient_rule(gate, up):
    def backward(dy, gate, up):
        dy, g = dy.float(), gate.float()
        e = torch.exp(-g)
        s = 1 / (1 + e)
        return dy * up.float() * (s + g * (e / (1 + e) ** 2)), dy * g * s

    return fuse(_swiglu_forward, backward, gate, up)


@swiglu.faulty("It steps through `up` by the row width, whatever that tensor's strides are.")
def row_pointers(gate, up):
    def forward(gate, up):
        return _swiglu_forward(gate, up.as_strided(up.shape, (up.shape[1], 1)))

    return fuse(forward, _swiglu_backward, gate, up)


@swiglu.faulty("The backward's grid rounds down, so a partial block after column 1024 gets zeros.")
def column_grid(gate, up):
    def backward(dy, gate, up):
        width = gate.shape[1]
        block = min(width, 1024)
        d_gate, d_up = torch.zeros_like(gate), torch.zeros_like(up)
        for c in blocks(width // block * block, block):
            d_gate[:, c], d_up[:, c] = _swiglu_backward(dy[:, c], gate[:, c], up[:, c])
        return d_gate, d_up

    return fuse(_swiglu_forward, backward, gate, up)


@swiglu.faulty("The backward writes the gradients over both of the caller's input tensors.")
def reused_buffers(gate, up):
    def backward(dy, gate, up):
        d_gate, d_up = _swiglu_backward(dy, gate, up)
        gate.data.copy_(d_gate)
        up.data.copy_(d_up)
        return d_gate, d_up

    return fuse(_swiglu_forward, backward, gate, up)


def bias_gelu_reference(x, bias):
    return F.gelu(x + bias)


bias_gelu = Fused("bias_gelu", bias_gelu_reference, {"x": "values[n, h]", "bias": "weights[h]"})


def _cdf(z):
    return 0.5 * torch.erfc(-math.sqrt(0.5) * z)


def _gelu_slope(z):
    return _cdf(z) + z * torch.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


def _gelu_forward(x, bias):
    z = x.float() + bias.float()
    return (z * _cdf(z)).to(x.dtype), (x, bias)


@bias_gelu.sound()
def erfc_partials(x, bias):
    def backward(dy, x, bias):
        dx = dy.float() * _gelu_slope(x.float() + bias.float())
        return dx, torch.stack([dx[rows].sum(0) for rows in shares(len(x), 16)]).sum(0)

    return fuse(_gelu_forward, backward, x, bias)


@bias_gelu.sound()
def saved_slope(x, bias):
    def forward(x, bias):
        z = x.float() + bias.float()
        cdf = 0.5 + 0.5 * torch.erf(z / math.sqrt(2))
        density = torch.exp2(-0.5 * LOG2E * z * z) * (2 * math.pi) ** -0.5
        return (z * cdf).to(x.dtype), (torch.addcmul(cdf, z, density),)

    def backward(dy, slope):
        dx = dy.float() * slope
        return dx, dx.flip(0).sum(0)

    return fuse(forward, backward, x, bias)


@bias_gelu.faulty("The forward is the exact GELU but the backward is that of the tanh form.")
def cheap_backward(x, bias):
    def backward(dy, x, bias):
        z = x.float() + bias.float()
        k = math.sqrt(2 / math.pi)
        t = torch.tanh(k * (z + 0.044715 * z**3))
        dx = dy.float() * 0.5 * (1 + t + z * (1 - t * t) * k * (1 + 3 * 0.044715 * z * z))
        return dx, dx.sum(0)

    return fuse(_gelu_forward, backward, x, bias)


@bias_gelu.faulty("Each row adds its bias gradient into a buffer of the 16-bit dtype.")
def atomic_bias(x, bias):
    def backward(dy, x, bias):
        dx = dy.float() * _gelu_slope(x.float() + bias.float())
        d_bias = bias.new_zeros(len(bias))
        columns = torch.arange(len(bias)).repeat(len(x))
        return dx, d_bias.index_put_((columns,), dx.to(bias.dtype).flatten(), accumulate=True)

    return fuse(_gelu_forward, backward, x, bias)


@bias_gelu.faulty("The backward takes the slope at x rather than at x + bias.")
def saved_input(x, bias):
    def backward(dy, x, bias):
        dx = dy.float() * _gelu_slope(x.float())
        return dx, dx.sum(0)

    return fuse(_gelu_forward, backward, x, bias)


CAP = 30.0


def softcap_reference(scores):
    scores = scores / CAP
    scores = torch.tanh(scores)
    return scores * CAP


softcap = Fused("softcap", softcap_reference, {"scores": "values[n, v]"})


def _capped(scores, tanh):
    def forward(scores):
        t = tanh(scores.float() * (1 / CAP))
        return (CAP * t).to(scores.dtype), (t,)

    return fuse(forward, lambda dy, t: dy.float() * (1 - t * t), scores)


@softcap.sound()
def expm1_tanh(scores):
    def tanh(u):
        e = torch.expm1(-2 * u.abs())
        return torch.copysign(e / (e + 2), u)

    return _capped(scores, tanh)


@softcap.sound()
def sech_backward(scores):
    def forward(scores):
        return (torch.tanh(scores.float() * (1 / CAP)) * CAP).to(scores.dtype), (scores,)

    def backward(dy, scores):
        # 1 - tanh^2 cancels where the cap saturates.
        e = torch.exp2(scores.float().abs() * (-2 * LOG2E / CAP))
        return dy.float() * 4 * e / (1 + e).square()

    return fuse(forward, backward, scores)


@softcap.faulty("It forms tanh as 2 sigmoid(2u) - 1, which loses the digits of tiny scores.")
def sigmoid_tanh(scores):
    return _capped(scores, lambda u: 2 * torch.sigmoid(2 * u) - 1)


@softcap.faulty("It clamps tanh's argument to 4, so scores beyond 120 stop short of the cap.")
def reduced_range(scores):
    return _capped(scores, lambda u: torch.tanh(u.clamp(-4, 4)))


_workspace = {}


@softcap.faulty("Calls of one shape share a workspace, so a second forward spoils the backward.")
def cached_workspace(scores):
    def forward(scores):
        t = torch.tanh(scores.float() * (1 / CAP))
        if _workspace.get("shape") != t.shape:
            _workspace.update(shape=t.shape, tanh=torch.empty_like(t))
        _workspace["tanh"].data.copy_(t)
        return (CAP * t).to(scores.dtype), (_workspace["tanh"],)

    return fuse(forward, lambda dy, t: dy.float() * (1 - t * t), scores)


mish = Fused("mish", lambda x: x * torch.tanh(F.softplus(x)), {"x": "values[n, c]"})


def _mish(x, threshold):
    def parts(z):
        e = torch.exp(z.clamp(max=threshold))
        n = e * (e + 2)
        return n / (n + 2), 4 * (e / (n + 2)) * ((e + 1) / (n + 2))

    def forward(x):
        z = x.float()
        return torch.where(z > threshold, z, z * parts(z)[0]).to(x.dtype), (x,)

    def backward(dy, x):
        z = x.float()
        gate, slope = parts(z)
        return dy.float() * torch.where(z > threshold, 1.0, gate + z * slope)

    return fuse(forward, backward, x)


@mish.sound()
def one_exponential(x):
    return _mish(x, 20.0)


@mish.sound()
def through_logsigmoid(x):
    z = x.float()
    return (z * torch.tanh(-F.logsigmoid(-z))).to(x.dtype)


@mish.faulty("It switches to the identity above 5, where Mish is still short of it.")
def early_identity(x):
    return _mish(x, 5.0)
