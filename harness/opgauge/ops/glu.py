"""The gated linear unit, in which one half of an axis gates the other."""

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.activations import logistic
from opgauge.ops.answer import Answer, Exact, Gradients
from opgauge.ops.families.scalars import GLU_FAMILIES
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.rounding import in_sigmoid, in_sigmoid_slope
from opgauge.ops.validation import Mismatch, require_axis
from opgauge.ops.wide import EXP_GAIN, as_float64, magnitude, product


def _splits(input: Array, dim: int) -> None:
    require_axis(input, dim)
    if input.shape[dim] % 2:
        raise Mismatch(f"dim {dim} has the odd length {input.shape[dim]}, so it has no halves")


def _last_axis(plain: Definition, input: Array, dim: int) -> Answer:
    _splits(input, -1)
    return plain(input, -1)


def _glu(input: Array, dim: int, order: int = 1) -> Answer:
    a, b = np.split(input, 2, dim)[::order]
    gate, other = logistic(b)
    y, size, p, q = a * gate, magnitude(a), as_float64(gate), as_float64(other)
    cond, gain = product(p * q, magnitude(b)), EXP_GAIN * (1 + size)

    def joined(of_a: Array, of_b: Array) -> Array:
        return np.concatenate([of_a, of_b][::order], dim)

    def in_slopes(u: float) -> Array:
        return joined(in_sigmoid(u, p, q), size * (in_sigmoid_slope(u, p, q) + u * p * q))

    is_finite = np.isfinite(a) & np.isfinite(b)
    slopes = Exact(
        joined(gate, y * other),
        joined(p, size * p * (1 + p)),  # sigmoid's own, whose usual gradient is y - y²
        cond=joined(cond, size * cond),
        gain=joined(gain, gain),
        judged=joined(is_finite, is_finite),
        lost=in_slopes,
    ).reused()

    def pullback(upstream: Array) -> Gradients:
        return {"input": slopes.times(joined(upstream, upstream), slopes.gain)}

    def in_value(u: float) -> Array:
        return size * (in_sigmoid(u, p, q) + u * p)

    return Answer(Exact(y, magnitude(y), cond=size * cond, gain=gain, lost=in_value), pullback)


@op(
    families=GLU_FAMILIES,
    along="dim",
    validate=_splits,
    conventions={
        "gate-first": Convention(
            "the first half is the gate", lambda plain, input, dim: _glu(input, dim, order=-1)
        ),
        "dim=-1": Convention(
            "the last axis is split, whatever dim is", _last_axis, lambda axes: axes[-1:]
        ),
    },
)
def glu(input: Array, dim: int = -1) -> Answer:
    """a·sigmoid(b), where a and b are the first and the second half of x along dim"""
    return _glu(input, dim)
