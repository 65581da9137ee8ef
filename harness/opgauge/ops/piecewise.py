"""Activations that are made of straight pieces, and hardswish."""

from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from opgauge.core.arrays import Array
from opgauge.ops.activations import activation
from opgauge.ops.answer import Answer, Branch, Doubt, Exact, Kink
from opgauge.ops.conventions import holding
from opgauge.ops.families.scalars import with_kinks
from opgauge.ops.op import Convention, op
from opgauge.ops.rounding import is_at, is_inexact, nothing, steps
from opgauge.ops.validation import Mismatch
from opgauge.ops.wide import as_float64, like, magnitude, product


def _switched(input: Array, passes: Array, *edges: float) -> Exact:
    """A slope of 1 or 0. At an edge, wherever the dtype puts that, it is anything between."""
    at_edge = is_at(input, *edges)
    return Exact(
        like(input, passes), 1.0 * (passes | at_edge), kink=Kink(at_edge, 0, 1), lost=nothing
    )


def _ordered(input: Array, min_val: float, max_val: float) -> None:
    if min_val > max_val:
        raise Mismatch(f"min_val {min_val:g} is above max_val {max_val:g}")


@op(
    families=with_kinks(lambda given: [given.get("min_val", -1), given.get("max_val", 1)]),
    elementwise=True,
    validate=_ordered,
    conventions={"unit": holding("the bounds are -1 and 1", min_val=-1.0, max_val=1.0)},
)
def hardtanh(input: Array, min_val: float = -1.0, max_val: float = 1.0) -> Answer:
    """x, clipped to [min_val, max_val]"""
    y = np.where(input < min_val, like(input, min_val), input)
    y = np.where(input > max_val, like(input, max_val), y)
    slope = _switched(input, (min_val < input) & (input < max_val), min_val, max_val)
    return activation(input, Exact(y, magnitude(y), lost=nothing), slope)


@op(families=with_kinks(lambda given: [0, 6]), elementwise=True)
def relu6(input: Array) -> Answer:
    """x, clipped to [0, 6]"""
    return hardtanh.define(input, 0.0, 6.0)


class _Ramp:
    """x/width + 1/2, clipped to [0, 1]. It is computed so, or as (x + width/2)/width."""

    def __init__(self, input: Array, width: int) -> None:
        line, rise = (input + like(input, width / 2)) / width, magnitude(input) / width
        self.is_inside, self._width = (line > 0) & (line < 1), width
        self.is_near = is_near = rise < 0.55
        """Elsewhere the gate is 0 or 1, however the steps round."""

        def in_line(u: float) -> Array:
            return u * np.maximum(2 * rise + magnitude(line), 3 * magnitude(line))

        self._ends = [Exact(line - end, 0.5 + rise, lost=in_line) for end in (0, 1)]
        gate = np.where(line < 0, 0, np.where(line > 1, 1, line))
        size = magnitude(gate)
        self.gate = Exact(
            gate,
            np.where(self.is_near, 0.5 + rise, size),
            lost=lambda u: np.where(is_near, in_line(u), 2 * u * size),
        )

    def kink(self, inner: Array | float, low: float, high: float) -> Branch:
        """Between the slope inside, and that past the nearer end."""

        def located(may_be_zero: Doubt) -> Kink:
            at_low, at_high = map(may_be_zero, self._ends)
            outer = np.where(at_low, low, high)
            return Kink(at_low | at_high, np.minimum(inner, outer), np.maximum(inner, outer))

        return Branch(located)


def _hardsigmoid(input: Array, width: int) -> Answer:
    ramp = _Ramp(input, width)
    scale, kink = ramp.is_near / width, ramp.kink(1 / width, 0, 0)
    slope = Exact(like(input, ramp.is_inside) / width, scale, kink=kink, lost=steps(1, scale))
    return activation(input, ramp.gate, slope)


def _hardswish(input: Array, width: int) -> Answer:
    ramp = _Ramp(input, width)
    gate, inner = ramp.gate, 2 * input / width + like(input, 0.5)
    second = np.where(ramp.is_near, magnitude(input) / width, 0)

    def in_slope(u: float) -> Array:
        """As gate + x/width, of which each meets the upstream before their sum."""
        return gate.loses(u) + 3 * u * second + u * magnitude(gate.value)

    y = product(gate.value, input)
    size = np.where(np.isfinite(input), magnitude(input), 0)
    value = Exact(
        y, size * gate.scale, lost=lambda u: size * gate.loses(u) + u * magnitude(y), gain=2.0
    )
    slope = Exact(
        np.where(ramp.is_inside, inner, gate.value),
        gate.scale + second,
        terms=magnitude(gate.value) + second,
        kink=ramp.kink(as_float64(inner), 0, 1),
        gain=width,
        lost=in_slope,
    )
    return activation(input, value, slope, factor_gain=width)


def _steeper(define: Any) -> dict[str, Convention]:
    description = "the gate is 0.2·x + 1/2, not x/6 + 1/2"
    return {"slope=0.2": Convention(description, lambda plain, input: define(input, 5))}


_RAMP_FAMILIES = with_kinks(lambda given: [-3, 3])


@op(families=_RAMP_FAMILIES, elementwise=True, conventions=_steeper(_hardsigmoid))
def hardsigmoid(input: Array) -> Answer:
    """x/6 + 1/2, clipped to [0, 1]"""
    return _hardsigmoid(input, 6)


@op(families=_RAMP_FAMILIES, elementwise=True, conventions=_steeper(_hardswish))
def hardswish(input: Array) -> Answer:
    """x·hardsigmoid(x)"""
    return _hardswish(input, 6)


_SHRINKING: dict[str, Any] = {
    "families": with_kinks(lambda given: [sign * given.get("lambd", 0.5) for sign in (-1, 1)]),
    "elementwise": True,
    "conventions": {"lambd=0.5": holding("lambd is ignored", lambd=0.5)},
}


@op(**_SHRINKING)
def softshrink(input: Array, lambd: Annotated[float, Ge(0)] = 0.5) -> Answer:
    """x - lambd·sign(x) if |x| > lambd, else 0"""
    passes = ~(np.abs(input) <= lambd)
    y = np.where(passes, input - like(input, lambd) * np.sign(input), 0)
    slope = _switched(input, passes, -lambd, lambd)
    scale = magnitude(y) + slope.scale * lambd * is_inexact(lambd)
    return activation(input, Exact(y, scale, lost=steps(1, scale)), slope)


def _jumping(input: Array, is_replaced: Array, replacement: float, *edges: float) -> Answer:
    y = np.where(is_replaced, like(input, replacement), input)
    # An edge that the dtype rounds to the input may leave that on either side of the jump.
    is_clear = ~is_at(input, *edges) | np.isin(as_float64(input), edges)
    value = Exact(y, magnitude(y), judged=is_clear, lost=nothing)
    return activation(input, value, _switched(input, ~is_replaced, *edges))


@op(**_SHRINKING)
def hardshrink(input: Array, lambd: Annotated[float, Ge(0)] = 0.5) -> Answer:
    """x if |x| > lambd, else 0"""
    return _jumping(input, np.abs(input) <= lambd, 0.0, -lambd, lambd)


@op(
    families=with_kinks(lambda given: [given.get("threshold", 0)]),
    elementwise=True,
    conventions={"value=0": holding("value is ignored, and is 0", value=0.0)},
)
def threshold(input: Array, threshold: float = 0.0, value: float = 0.0) -> Answer:
    """x if x > threshold, else value"""
    return _jumping(input, input <= threshold, value, threshold)
