"""A new op: one definition, and one spec. `opgauge check` can then judge any kernel of it."""

from pathlib import Path
from typing import Any

from opgauge import hookimpl
from opgauge.ops.toolkit import (
    BINARY_LOGIT_FAMILIES,
    Answer,
    Exact,
    Op,
    Reduction,
    elementwise_loss,
    like,
    logistic,
    op,
    size,
    soft_ramp,
)


@op("-t·(1 - p)^gamma·log p - (1 - t)·p^gamma·log(1 - p), p = sigmoid(x)", BINARY_LOGIT_FAMILIES)
def focal_loss(
    input: Any, target: Any, *, gamma: float = 2.0, reduction: Reduction = "mean"
) -> Answer:
    power = like(input, gamma)

    def if_positive(x: Any) -> tuple[Any, Any]:
        """The loss for t = 1, and its derivative."""
        (p, q), surprise = logistic(x), soft_ramp(-x)
        return q**power * surprise, -(q**power) * (power * p * surprise + q)

    (hit, hit_slope), (miss, miss_slope) = if_positive(input), if_positive(-input)
    loss = target * hit + (1 - target) * miss
    pull, push = target * hit_slope, (1 - target) * miss_slope
    # Made of log-probabilities, so each is held to 1 + its size, and a power multiplies roundings.
    value = Exact(loss, (1 + gamma) * (1 + size(loss)))
    slope = Exact(
        pull - push, (1 + gamma) * (1 + size(input)).clip(max=64), size(pull) + size(push)
    )
    return elementwise_loss(value, slope, reduction)


@hookimpl
def opgauge_ops() -> list[Op]:
    return [focal_loss]


@hookimpl
def opgauge_spec_folders() -> list[Path]:
    return [Path(__file__).parent]
