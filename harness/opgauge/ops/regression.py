"""Losses on the difference between a prediction and its target."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

from opgauge.dtypes import Array
from opgauge.inputs.pairs import ELEMENT_WEIGHTS, pair_families
from opgauge.ops.answer import Answer, Exact, Kink, Reduction, elementwise_loss
from opgauge.ops.op import op, require_shape
from opgauge.ops.wide import like, size


def _same_shapes(input: Array, target: Array, weight: Array | None = None, **_: object) -> None:
    # torch broadcasts (3, 1) against (3,) with a warning, Keras squeezes it and optax raises.
    require_shape("target", target, input.shape)
    require_shape("weight", weight, input.shape)


def _absolute(error: Array) -> tuple[Exact, Exact]:
    kink = Kink(error == 0, -1.0, 1.0)
    return Exact(np.abs(error), size(error), gain=2.0), Exact(np.sign(error), 1.0, kink=kink)


@op(
    "|x - t|; with weights, the mean divides by their sum",
    pair_families(power=1),
    companions={"weight": ELEMENT_WEIGHTS},
    validate=_same_shapes,
)
def l1_loss(
    input: Array, target: Array, *, reduction: Reduction = "mean", weight: Array | None = None
) -> Answer:
    return elementwise_loss(*_absolute(input - target), reduction, weight, weighted_mean=True)


@op(
    "(x - t)²; with weights, the mean divides by their sum",
    pair_families(power=2),
    companions={"weight": ELEMENT_WEIGHTS},
    validate=_same_shapes,
)
def mse_loss(
    input: Array, target: Array, *, reduction: Reduction = "mean", weight: Array | None = None
) -> Answer:
    error = input - target
    loss, slope = error * error, 2 * error
    return elementwise_loss(
        Exact(loss, size(loss)),
        Exact(slope, size(slope), gain=4.0),
        reduction,
        weight,
        weighted_mean=True,
    )


@op(
    "(x - t)² / (2·beta) if |x - t| < beta, else |x - t| - beta/2",
    pair_families(power=1),
    validate=_same_shapes,
)
def smooth_l1_loss(
    input: Array,
    target: Array,
    *,
    reduction: Reduction = "mean",
    beta: Annotated[float, Ge(0)] = 1.0,
) -> Answer:
    error = input - target
    if beta == 0:
        return elementwise_loss(*_absolute(error), reduction)
    width = like(error, beta)
    inside = np.abs(error) < width
    loss = np.where(inside, error * error / (2 * width), np.abs(error) - width / 2)
    slope = np.where(inside, error / width, np.sign(error))
    scale = np.where(inside, size(loss), size(error) + beta / 2)
    gain = 1 + 1 / beta
    return elementwise_loss(Exact(loss, scale, gain=gain), Exact(slope, 1.0, gain=gain), reduction)
