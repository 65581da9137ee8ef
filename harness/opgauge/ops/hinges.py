"""The hinge max(z, 0) of a computed argument, and the two losses that take it of each element."""

from dataclasses import replace

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Branch, Exact, Kink, Reduction, elementwise_loss, reduced
from opgauge.ops.conventions import ELEMENTWISE_REDUCTIONS, holding
from opgauge.ops.families.margins import (
    DISTANCE_FAMILIES,
    RANKING_FAMILIES,
    ranking_probe,
    signs_probe,
)
from opgauge.ops.op import op
from opgauge.ops.rounding import is_inexact, nothing, steps
from opgauge.ops.tensors import PREDICTION
from opgauge.ops.validation import require_shape, require_signs
from opgauge.ops.wide import as_float64, like, magnitude


def may_be_positive(argument: Exact) -> Array:
    """In the bluntest dtype. Elsewhere a hinge and its slope must be exactly 0."""
    return as_float64(argument.value) >= -np.minimum(argument.scale, 1e300) / 16


def hinge(argument: Exact, applies: Array | bool = True) -> Exact:
    """max(z, 0) where it `applies`, and z itself elsewhere."""
    is_open = may_be_positive(argument) | ~np.asarray(applies)
    margin = np.where(applies, np.minimum(as_float64(argument.value), 0), 0)
    before = argument.lost
    return replace(
        argument,
        value=np.where(applies & (argument.value < 0), 0, argument.value),
        scale=np.where(is_open, argument.scale, 0),
        terms=np.where(is_open, argument.sizes, 0),
        drift=np.where(is_open, argument.drift, 0),
        lost=before and (lambda u: np.where(is_open, np.maximum(before(u) + margin, 0), 0)),
    )


def hinge_slope(argument: Exact, applies: Array | bool = True) -> Exact:
    is_plain = ~np.asarray(applies)
    return Exact(
        like(argument.value, (argument.value > 0) | is_plain),
        1.0 * (may_be_positive(argument) | is_plain),
        kink=Branch(lambda may_be_zero: Kink(applies & may_be_zero(argument), 0, 1)),
        judged=~np.isnan(argument.value),
        lost=nothing,
    )


def _same_shapes(**arguments: Array) -> None:
    (_, lead), *others = ((k, a) for k, a in arguments.items() if isinstance(a, np.ndarray))
    for name, array in others:
        require_shape(name, array, lead.shape)


@op(
    families=DISTANCE_FAMILIES,
    validate=_same_shapes,
    probe=signs_probe,
    conventions={**ELEMENTWISE_REDUCTIONS, "margin=1": holding("margin is ignored", margin=1.0)},
)
def hinge_embedding_loss(
    input: Array, target: Array, margin: float = 1.0, *, reduction: Reduction = "mean"
) -> Answer:
    """x if t is 1, and max(margin - x, 0) if t is -1"""
    require_signs(target)
    is_apart = target < 0
    z = np.where(is_apart, like(input, margin) - input, input)
    scale = magnitude(z) + is_apart * abs(margin) * is_inexact(margin)
    argument = Exact(z, scale, lost=steps(is_apart, scale))
    slopes = hinge_slope(argument, is_apart).times(target, 0.0, roundings=0)
    return elementwise_loss(hinge(argument, is_apart), slopes, reduction)


@op(
    families=RANKING_FAMILIES,
    tensors={"input2": PREDICTION},
    validate=_same_shapes,
    probe=ranking_probe,
    conventions={**ELEMENTWISE_REDUCTIONS, "margin=0": holding("margin is ignored", margin=0.0)},
)
def margin_ranking_loss(
    input1: Array,
    input2: Array,
    target: Array,
    margin: float = 0.0,
    *,
    reduction: Reduction = "mean",
) -> Answer:
    """max(margin - t·(x1 - x2), 0), where t is 1 or -1"""
    require_signs(target)
    lead = target * (input1 - input2)
    z, terms = like(input1, margin) - lead, magnitude(lead) + abs(margin)
    rounded = magnitude(lead) + abs(margin) * is_inexact(margin) + magnitude(z) * bool(margin)
    argument = Exact(z, terms, terms, gain=2.0, lost=steps(1, rounded))
    slopes = hinge_slope(argument)
    others = {"input2": lambda upstream: slopes.times(target * upstream)}
    return reduced(hinge(argument), lambda up: slopes.times(-target * up), reduction, None, others)
