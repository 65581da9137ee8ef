"""Binary cross-entropy, on probabilities and on logits."""

from dataclasses import replace

import numpy as np

from opgauge.dtypes import Array
from opgauge.inputs.binary import (
    BINARY_LOGIT_FAMILIES,
    BROADCAST_WEIGHTS,
    POSITIVE_WEIGHTS,
    PROBABILITY_FAMILIES,
)
from opgauge.ops.activations import logistic
from opgauge.ops.answer import Answer, Exact, Kink, Reduction, Undefined, elementwise_loss
from opgauge.ops.op import Convention, op, require_broadcast, require_shape
from opgauge.ops.wide import like, product, rough, size


def _weights_broadcast(
    input: Array, target: Array, weight: Array | None, pos_weight: Array | None = None, **_: object
) -> None:
    require_shape("target", target, input.shape)
    require_broadcast("weight", weight, input.shape)
    require_broadcast("pos_weight", pos_weight, input.shape)


def _require_probabilities(name: str, values: Array) -> None:
    if not np.all((values >= 0) & (values <= 1)):
        raise Undefined(f"{name} is outside [0, 1]")


def _log_loss(p: Array, t: Array, log_floor: float) -> tuple[Exact, Exact]:
    _require_probabilities("a probability", p)
    _require_probabilities("a target", t)
    log_p, log_q = np.maximum(np.log(p), log_floor), np.maximum(np.log1p(-p), log_floor)
    loss = -product(t, log_p) - product(1 - t, log_q)
    pull, push = product(t, 1 / p), product(1 - t, 1 / (1 - p))
    terms = size(pull + push)
    # A certain, right prediction sits on the edge of the domain, where 0 is a subgradient too.
    edge = Kink((p == t) & ((p == 0) | (p == 1)), -rough(t), 1 - rough(t))
    return Exact(loss, 1 + size(loss)), Exact(push - pull, terms, terms=terms, kink=edge)


def _reciprocals(p: Array, t: Array) -> Array:
    return np.where(t > 0, 1 / rough(p), 0) + np.where(t < 1, 1 / rough(1 - p), 0)


def _floored(
    input: Array, target: Array, weight: Array | None = None, *, reduction: Reduction = "mean"
) -> Answer:
    loss, slope = _log_loss(input, target, log_floor=-100)
    # torch keeps the constant in a float32 for every dtype.
    variance = np.maximum(input * (1 - input), like(input, np.float32(1e-12)))
    terms = size((target * (1 - input) + (1 - target) * input) / variance)
    slope = replace(slope, value=(input - target) / variance, scale=terms, terms=terms)
    return elementwise_loss(loss, slope, reduction, weight, lever=size(1 / variance))


@op(
    "-weight·(t·log p + (1 - t)·log(1 - p))",
    PROBABILITY_FAMILIES,
    companions={"weight": BROADCAST_WEIGHTS},
    validate=_weights_broadcast,
    conventions={
        "log-floor": Convention(
            "logarithms are floored at -100 and the gradient's denominator at 1e-12", _floored
        )
    },
)
def binary_cross_entropy(
    input: Array, target: Array, weight: Array | None = None, *, reduction: Reduction = "mean"
) -> Answer:
    loss, slope = _log_loss(input, target, log_floor=-np.inf)
    return elementwise_loss(loss, slope, reduction, weight, lever=_reciprocals(input, target))


@op(
    "-weight·(pos_weight·t·log sigmoid(x) + (1 - t)·log sigmoid(-x))",
    BINARY_LOGIT_FAMILIES,
    companions={"weight": BROADCAST_WEIGHTS, "pos_weight": POSITIVE_WEIGHTS},
    validate=_weights_broadcast,
)
def binary_cross_entropy_with_logits(
    input: Array,
    target: Array,
    weight: Array | None = None,
    *,
    reduction: Reduction = "mean",
    pos_weight: Array | None = None,
) -> Answer:
    _require_probabilities("a target", target)
    positive, negative = target if pos_weight is None else pos_weight * target, 1 - target
    bend = np.log1p(np.exp(-np.abs(input)))
    loss = product(positive, np.maximum(-input, 0) + bend)
    loss = loss + product(negative, np.maximum(input, 0) + bend)
    p, q = logistic(input)
    push, pull = negative * p, positive * q
    terms, unit = size(push) + size(pull), 1.0
    # max(x, 0) - x·t + ... subtracts terms of size |x|, which is exact only for t = 0 or 1.
    cancels = (target > 0) & (target < 1)
    if pos_weight is not None:
        unit = np.maximum(1, size(pos_weight))
        cancels |= (target > 0) & (input < 0)
    scale = unit + size(loss) + np.where(cancels, size(input), 0)
    return elementwise_loss(
        Exact(loss, scale, cond=product(terms, size(input))),
        Exact(push - pull, unit, terms=terms, judged=np.isfinite(input)),
        reduction,
        weight,
    )
