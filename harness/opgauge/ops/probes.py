"""Small inputs on which conventions show. They keep off kinks, where frameworks may differ."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from opgauge.core.arrays import Array

Probe = Callable[[Array, Array, Mapping[str, Any], np.random.Generator], tuple[Array, ...]]
"""Makes an op's required tensors, of odd quarters and of whole numbers, given its arguments."""


def _is_extreme(logits: Array) -> bool:
    return bool(np.abs(logits).max() > 88)  # where exp overflows


def plain_probe(quarters: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    return quarters, wholes


def class_probe(
    logits: Array, _: Array, given: Mapping[str, Any], rng: np.random.Generator
) -> tuple[Array, Array]:
    labels = rng.integers(logits.shape[1], size=logits.shape[:1] + logits.shape[2:])
    if given.get("ignore_index") is not None:
        labels.flat[:2] = given["ignore_index"], int(given["ignore_index"] == 0)
    return logits, labels


def binary_logit_probe(logits: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    return logits, (wholes >= 0) * 1.0


def probability_probe(logits: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    """Where the logits are large, the first probability is one that a clip would change."""
    p, target = np.minimum(1 / (1 + np.exp(-logits)), 0.96875), (wholes >= 0) * 1.0
    p.flat[0], target.flat[0] = (1e-20 if np.abs(logits).max() > 10 else 0.25), 1
    if _is_extreme(logits):  # certain predictions, and no subnormal, which some flush to 0
        p = np.where(p < 1e-30, 0, p)
        p.flat[1:3] = target.flat[1:3] = 0, 1
        target[p == 0] = 0
    return p, target


def divergence_probe(
    logits: Array, wholes: Array, given: Mapping[str, Any], _: Any
) -> tuple[Array, Array]:
    log_q = logits - np.log(np.exp(logits).sum(-1, keepdims=True)) - 0.125
    p = np.exp(wholes) / np.exp(wholes).sum(-1, keepdims=True)
    if given.get("log_target"):
        return log_q, np.log(p)
    return log_q, np.where(_is_extreme(logits) & (wholes < 0), 0, p)


def slopes_probe(quarters: Array, *_: Any) -> tuple[Array, Array]:
    return quarters, np.linspace(0.25, 0.75, quarters.shape[1])


def as_taken(tensors: dict[str, Array], quirks: Collection[str]) -> dict[str, Array]:
    """A probe as a call with these quirks takes it, where torch's form would fail or hide them."""
    lead, array = next(iter(tensors.items()))
    if "logits" in quirks:
        array = array + np.float32(0.5)
    if "batch-major" in quirks:
        array = array.swapaxes(0, 1).copy()
    return tensors | {lead: array}
