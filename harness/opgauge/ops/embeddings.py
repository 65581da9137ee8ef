"""Losses on the angles and the distances between rows."""

from dataclasses import replace
from functools import partial, reduce
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.ops.answer import Answer, Branch, Doubt, Exact, Kink, Reduction, reduced
from opgauge.ops.conventions import ROW_REDUCTIONS, holding
from opgauge.ops.families.embeddings import (
    COSINE_FAMILIES,
    TRIPLET_FAMILIES,
    cosine_probe,
    triplet_probe,
)
from opgauge.ops.hinges import hinge, hinge_slope, may_be_positive
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.rounding import levels, steps
from opgauge.ops.tensors import Tensor
from opgauge.ops.validation import Mismatch, require_rows, require_shape, require_signs
from opgauge.ops.wide import as_float64, drift, finite, like, magnitude, total

_HALF_UNDERFLOW = 2 * FORMATS["float16"].smallest_subnormal


def _rows_reduced(
    losses: Exact, slopes: dict[str, Exact], reduction: Reduction, factor_gain: Array
) -> Answer:
    """`losses` keeps the last axis, at length 1. The first of the `slopes` is the lead's."""

    def gradient(name: str, upstream: Array) -> Exact:
        return slopes[name].times(upstream[..., None], factor_gain)

    lead, *rest = slopes
    others = {name: partial(gradient, name) for name in rest}
    squeezed = losses.summed(like(losses.value, 1), -1)
    return reduced(squeezed, partial(gradient, lead), reduction, others=others)


def _cosine(
    input1: Array, input2: Array, target: Array, margin: float, reduction: Reduction, eps: float
) -> Answer:
    require_signs(target)
    rows = {"input1": input1, "input2": input2}
    squares = {name: total(row * row, -1) + like(row, eps) for name, row in rows.items()}
    lengths = np.sqrt(squares["input1"]) * np.sqrt(squares["input2"])
    inverse, products = np.where(lengths == 0, 0, 1 / lengths), input1 * input2
    cosine = total(products, -1) * inverse
    terms = magnitude(products).sum(-1, keepdims=True) * as_float64(inverse)
    scale = terms + magnitude(cosine)  # of the numerator's errors, and of the denominator's
    gathered = reduce(np.maximum, (drift(a, -1) for a in (products, input1**2, input2**2)))
    # A square that underflows is lost beside the sum of the squares.
    inverses = sum(finite(1 / as_float64(square)) for square in squares.values())
    gain = 1 + input1.shape[-1] * inverses
    # torch keeps eps in a float32 for every dtype, and a copy of its formula may not.
    gathered = gathered + FORMATS["float32"].eps * eps * inverses

    sign, is_apart = target[..., None], target[..., None] < 0
    offset = np.where(is_apart, like(cosine, margin), 1)
    z = sign * (offset - cosine)
    argument = Exact(
        z,
        scale + np.where(is_apart, abs(margin), magnitude(z)),
        terms + magnitude(offset),
        drift=gathered * scale,
        gain=gain,
    )
    switch = hinge_slope(argument, is_apart)

    def slopes(name: str, other: Array) -> Exact:
        own, is_judged = rows[name] / squares[name], (squares[name] > 0) & np.isfinite(z)
        slope = np.where(is_judged, sign * (cosine * own - other * inverse), 0)
        sizes = magnitude(other * inverse) + scale * finite(magnitude(own))
        assert switch.kink
        return Exact(
            slope * switch.value,
            sizes * switch.scale,
            sizes * switch.scale,
            drift=gathered * sizes * switch.scale,
            gain=gain * (1 + sizes),
            kink=switch.kink.times(as_float64(slope)),
            judged=is_judged,
        )

    each = {"input1": slopes("input1", input2), "input2": slopes("input2", input1)}
    # Autodiff divides the upstream by both lengths, and then multiplies it by an element.
    factor_gain = (1 + inverses) * (1 + magnitude(input1) + magnitude(input2))
    return _rows_reduced(hinge(argument, is_apart), each, reduction, factor_gain)


def _pairs_fit(input1: Array, input2: Array, target: Array, **_: object) -> None:
    require_rows("input1", input1)
    require_shape("input2", input2, input1.shape)
    require_shape("target", target, input1.shape[:-1])


def _padded_squares(plain: Definition, **arguments: Any) -> Answer:
    return _cosine(**arguments, eps=1e-12)


_ROWS = Tensor("n d", gradient=True)


@op(
    families=COSINE_FAMILIES,
    tensors={"input1": _ROWS, "input2": _ROWS, "target": Tensor("n")},
    outputs={"value": Tensor("n", gradient=True)},
    validate=_pairs_fit,
    probe=cosine_probe,
    ranks=(2,),
    conventions={
        "eps=1e-12": Convention("1e-12 is added to each squared length", _padded_squares),
        **ROW_REDUCTIONS,
        "margin=0": holding("margin is ignored", margin=0.0),
    },
)
def cosine_embedding_loss(
    input1: Array,
    input2: Array,
    target: Array,
    margin: float = 0.0,
    *,
    reduction: Reduction = "mean",
) -> Answer:
    """1 - cos(x1, x2) if t is 1, and max(cos(x1, x2) - margin, 0) if t is -1

    The cosine with a row of zeros is 0.
    """
    return _cosine(input1, input2, target, margin, reduction, 0.0)


class _Distance:
    """(Σ|a - b + shift|^p + floor)^(1/p) along the last axis, with its slope for `a`."""

    def __init__(self, a: Array, b: Array, p: float, shift: float, floor: float) -> None:
        difference, count = a - b + like(a, shift), a.shape[-1]
        powers = np.abs(difference) ** like(a, p)
        length = (total(powers, -1) + like(a, floor)) ** (1 / like(a, p))
        size, gathered = as_float64(length), drift(powers, -1)
        # 1/p is rounded, and the root multiplies that by the logarithm.
        growth = 1 + finite(np.abs(np.log(size))) * (p not in (1, 2))
        # Powers that underflow move the root most where it is smallest.
        gain = 1 + count / np.maximum(size, (count * _HALF_UNDERFLOW) ** (1 / p)) ** (p - 1)
        scale = growth * (size + shift * count ** (1 / p))
        lost = steps(growth * (3 + (3 + levels(count)) / p), scale)
        self.length = Exact(length, scale, drift=gathered * scale, gain=gain, lost=lost)

        self.is_corner = (size == 0) | ((difference == 0) & (p == 1))
        """Where any slope from -1 to 1 will do."""
        ratio = np.where(self.is_corner, 0, np.abs(difference) / length)
        self.slope = np.sign(difference) * ratio ** like(a, p - 1)
        largest = finite((magnitude(a - b) + shift) / size) ** (p - 1)
        self.slope_scale = max(1, p - 1) * growth * largest + self.is_corner
        self.slope_drift = gathered * self.slope_scale
        self.slope_gain = 1 + (p - 1) * finite(gain / size)


def _difference(first: Exact, second: Exact, margin: float = 0.0) -> Exact:
    z, terms = first.value - second.value + like(first.value, margin), first.sizes + second.sizes
    last_steps = magnitude(z) + 2 * margin + np.maximum(first.sizes, second.sizes)
    return Exact(
        z,
        first.scale + second.scale + margin,
        terms + margin,
        drift=first.drift + second.drift,
        gain=first.gain + second.gain,
        lost=lambda u: first.loses(u) + second.loses(u) + u * last_steps,
    )


def _nearer(first: Exact, second: Exact) -> Exact:
    """Either may be the one that a dtype takes for the smaller."""
    larger = {
        k: np.maximum(getattr(first, k), getattr(second, k)) for k in ("scale", "drift", "gain")
    }
    value = np.where(second.value < first.value, second.value, first.value)
    return Exact(value, **larger, lost=lambda u: np.maximum(first.loses(u), second.loses(u)))


def _triplet(
    anchor: Array,
    positive: Array,
    negative: Array,
    margin: float,
    swap: bool,
    reduction: Reduction,
    distance: Any,
) -> Answer:
    near, far = distance(anchor, positive), distance(anchor, negative)
    swapped = distance(positive, negative) if swap else far
    preference = _difference(far.length, swapped.length)
    argument = _difference(near.length, _nearer(far.length, swapped.length), margin)
    is_open, is_swapped = may_be_positive(argument), preference.value > 0

    def slopes(of_near: int, of_far: int, of_swapped: int) -> Exact:
        """Of the tensor that has these signs in the three differences."""
        usual = of_near * near.slope - of_far * far.slope
        other = of_near * near.slope - of_swapped * swapped.slope if swap else usual
        chosen = np.where(is_swapped, other, usual)
        signs = ((near, of_near), (far, of_far), (swapped, of_swapped * swap))
        parts = [each for each, sign in signs if sign]

        def located(may_be_zero: Doubt) -> Kink:
            at_hinge, at_tie = may_be_zero(argument), may_be_zero(preference) & swap
            rival = np.where(at_tie, np.where(is_swapped, usual, other), chosen)
            ends = as_float64([chosen, rival, np.where(at_hinge, 0, chosen)])
            corners = sum(each.is_corner for each in parts)
            where = at_hinge | ((argument.value > 0) & (at_tie | (corners > 0)))
            return Kink(where, ends.min(0) - corners, ends.max(0) + corners)

        scale = is_open * sum(each.slope_scale for each in parts)
        return Exact(
            np.where(argument.value > 0, chosen, 0),
            scale,
            scale,
            drift=is_open * sum(each.slope_drift for each in parts),
            gain=sum(each.slope_gain for each in parts),
            kink=Branch(located),
            judged=np.isfinite(argument.value),
        )

    each = {"anchor": slopes(1, 1, 0), "positive": slopes(-1, 0, 1), "negative": slopes(0, -1, -1)}
    # Autodiff divides the upstream by a length, and then multiplies it by a difference.
    return _rows_reduced(hinge(argument), each, reduction, 2 + 2 * argument.sizes)


def _triplets_fit(anchor: Array, positive: Array, negative: Array, **_: object) -> None:
    if not (anchor.ndim and anchor.shape[-1]):
        raise Mismatch("anchor needs a last axis, which is not empty")
    require_shape("positive", positive, anchor.shape)
    require_shape("negative", negative, anchor.shape)


def _eps_in_the_sum(plain: Definition, p: float, eps: float, **arguments: Any) -> Answer:
    return _triplet(**arguments, distance=partial(_Distance, p=p, shift=0.0, floor=eps))


@op(
    families=TRIPLET_FAMILIES,
    tensors=dict.fromkeys(("anchor", "positive", "negative"), replace(_ROWS, axes="... d")),
    validate=_triplets_fit,
    probe=triplet_probe,
    ranks=(2,),
    conventions={
        "eps-in-sum": Convention(
            "eps is added to the sum of the powers, and not to each difference", _eps_in_the_sum
        ),
        "eps=0": holding("eps is left out", eps=0.0),
        **ROW_REDUCTIONS,
        "margin=1": holding("margin is ignored", margin=1.0),
        "p=2": holding("p is ignored", p=2.0),
        "no-swap": holding("swap is ignored", swap=False),
    },
)
def triplet_margin_loss(
    anchor: Array,
    positive: Array,
    negative: Array,
    margin: Annotated[float, Gt(0)] = 1.0,
    p: Annotated[float, Ge(1)] = 2.0,
    eps: Annotated[float, Ge(0)] = 1e-6,
    swap: bool = False,
    *,
    reduction: Reduction = "mean",
) -> Answer:
    """max(d(a, p) - d(a, n) + margin, 0), where d(x, y) is the p-norm of x - y + eps

    With `swap`, d(p, n) takes the place of d(a, n) if it is smaller.
    """
    distance = partial(_Distance, p=p, shift=eps, floor=0.0)
    return _triplet(anchor, positive, negative, margin, swap, reduction, distance)
