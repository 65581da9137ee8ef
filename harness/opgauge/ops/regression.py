"""Losses on the difference between a prediction and its target."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Exact, Kink, Reduction, elementwise_loss
from opgauge.ops.conventions import ELEMENTWISE_REDUCTIONS, holding, reducing, times
from opgauge.ops.families.pairs import ELEMENT_WEIGHTS, pair_families
from opgauge.ops.op import op
from opgauge.ops.rounding import nothing, rounds, saturating, steps
from opgauge.ops.tensors import TARGET
from opgauge.ops.validation import require_shape
from opgauge.ops.wide import like, magnitude

_WEIGHTED_REDUCTIONS = {
    **ELEMENTWISE_REDUCTIONS,
    "count-mean": reducing(
        "mean divides by the number of elements, not the sum of the weights",
        "mean",
        lambda input, **_: input.size,
    ),
}


def _same_shapes(input: Array, target: Array, weight: Array | None = None, **_: object) -> None:
    # torch broadcasts (3, 1) against (3,) with a warning, Keras squeezes it and optax raises.
    require_shape("target", target, input.shape)
    require_shape("weight", weight, input.shape)


def _of_error(losses: Exact, slopes: Exact, *arguments: Any, **keywords: Any) -> Answer:
    """The error falls as the target rises."""
    opposite = partial(slopes.times, like(slopes.value, -1), 0.0, roundings=0)
    return elementwise_loss(losses, slopes, *arguments, **keywords, target_slopes=opposite)


def _absolute(error: Array) -> tuple[Exact, Exact]:
    kink = Kink(error == 0, -1.0, 1.0)
    size = magnitude(error)
    losses = Exact(np.abs(error), size, gain=2.0, lost=steps(1, size))
    return losses, Exact(np.sign(error), 1.0, kink=kink, lost=nothing)


@op(
    families=pair_families(power=1),
    companions={"weight": ELEMENT_WEIGHTS},
    tensors={"target": TARGET},
    validate=_same_shapes,
    conventions=_WEIGHTED_REDUCTIONS,
)
def l1_loss(
    input: Array, target: Array, *, reduction: Reduction = "mean", weight: Array | None = None
) -> Answer:
    """|x - t|; with weights, the mean divides by their sum"""
    return _of_error(*_absolute(input - target), reduction, weight, weighted_mean=True)


@op(
    families=pair_families(power=2),
    degree=2,
    companions={"weight": ELEMENT_WEIGHTS},
    tensors={"target": TARGET},
    validate=_same_shapes,
    conventions={
        **_WEIGHTED_REDUCTIONS,
        "half": times("half of the squared error", lambda **_: 0.5),
    },
)
def mse_loss(
    input: Array, target: Array, *, reduction: Reduction = "mean", weight: Array | None = None
) -> Answer:
    """(x - t)²; with weights, the mean divides by their sum"""
    error = input - target
    loss, slope = error * error, 2 * error
    size, slope_size = magnitude(loss), magnitude(slope)
    return _of_error(
        Exact(loss, size, lost=steps(3, size)),  # the square doubles the difference's rounding
        Exact(slope, slope_size, gain=4.0, lost=steps(1, slope_size)),
        reduction,
        weight,
        weighted_mean=True,
    )


def _smoothed(error: Array, beta: float) -> tuple[Exact, Exact]:
    width = like(error, beta)
    inside = np.abs(error) < width
    loss = np.where(inside, error * error / (2 * width), np.abs(error) - width / 2)
    slope = np.where(inside, error / width, np.sign(error))
    scale = np.where(inside, magnitude(loss), magnitude(error) + beta / 2)
    gain = 1 + 1 / beta
    by_beta = 2 * rounds(beta)  # beta itself, and a quotient or a product with it

    def in_loss(u: float) -> Array:
        """As two branches, or as c²/(2·beta) + (|d| - c), where c is |d| clipped at beta."""
        size = magnitude(error)
        difference, excess, corner = size, size - beta, (1 + by_beta) * beta / 2
        linear = difference + excess + corner + magnitude(loss)
        return u * np.where(inside, (3 + by_beta) * magnitude(loss), linear)

    def in_slope(u: float) -> Array:
        size = magnitude(slope)
        # Autodiff through the clipped form gives 1 + (d/beta - 1), adding d/beta in two halves.
        return (1 + by_beta) * u * size + inside * saturating(u * (2 + size), size)

    return Exact(loss, scale, gain=gain, lost=in_loss), Exact(slope, 1.0, gain=gain, lost=in_slope)


@op(
    families=pair_families(power=1),
    tensors={"target": TARGET},
    validate=_same_shapes,
    conventions={
        **ELEMENTWISE_REDUCTIONS,
        "huber": times("this is Huber loss, which is beta times as large", lambda beta, **_: beta),
        "beta=1": holding("beta is ignored", beta=1.0),
    },
)
def smooth_l1_loss(
    input: Array,
    target: Array,
    *,
    reduction: Reduction = "mean",
    beta: Annotated[float, Ge(0)] = 1.0,
) -> Answer:
    """(x - t)² / (2·beta) if |x - t| < beta, else |x - t| - beta/2"""
    error = input - target
    return _of_error(*(_smoothed(error, beta) if beta else _absolute(error)), reduction)


@op(
    families=pair_families(power=1),
    companions={"weight": ELEMENT_WEIGHTS},
    tensors={"target": TARGET},
    validate=_same_shapes,
    conventions={
        **ELEMENTWISE_REDUCTIONS,
        "smooth-l1": times(
            "this is smooth L1 loss, which is Huber's over delta", lambda delta, **_: 1 / delta
        ),
        "delta=1": holding("delta is ignored", delta=1.0),
    },
)
def huber_loss(
    input: Array,
    target: Array,
    reduction: Reduction = "mean",
    delta: Annotated[float, Gt(0)] = 1.0,
    weight: Array | None = None,
) -> Answer:
    """(x - t)² / 2 if |x - t| < delta, else delta·(|x - t| - delta/2)"""
    factor, by_delta = like(input, delta), 2 * rounds(delta)
    losses, slopes = (
        each.times(factor, roundings=by_delta) for each in _smoothed(input - target, delta)
    )
    return _of_error(losses, slopes, reduction, weight)
