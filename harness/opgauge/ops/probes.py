"""Small inputs on which conventions show. They keep off kinks, where frameworks may differ."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opgauge.core.arrays import Array

Probe = Callable[[Array, Array, Mapping[str, Any], np.random.Generator], tuple[Array, Array]]
"""Makes an op's first two tensors, of odd quarters and of whole numbers, given its arguments."""


def plain_probe(quarters: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    return quarters, wholes


def class_probe(
    logits: Array, _: Array, given: Mapping[str, Any], rng: np.random.Generator
) -> tuple[Array, Array]:
    labels = rng.integers(logits.shape[1], size=logits.shape[:1] + logits.shape[2:])
    if "ignore_index" in given:
        labels.flat[:2] = given["ignore_index"], int(given["ignore_index"] == 0)
    return logits, labels


def binary_logit_probe(logits: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    return logits, (wholes >= 0) * 1.0


def probability_probe(logits: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    """Where the logits are large, the first probability is one that a clip would change."""
    p, target = np.minimum(1 / (1 + np.exp(-logits)), 0.96875), (wholes >= 0) * 1.0
    p.flat[0], target.flat[0] = (1e-20 if np.abs(logits).max() > 10 else 0.25), 1
    return p, target


def divergence_probe(
    logits: Array, wholes: Array, given: Mapping[str, Any], _: Any
) -> tuple[Array, Array]:
    log_q = logits - np.log(np.exp(logits).sum(-1, keepdims=True)) - 0.125
    p = np.exp(wholes) / np.exp(wholes).sum(-1, keepdims=True)
    return log_q, np.log(p) if given.get("log_target") else p


def slopes_probe(quarters: Array, *_: Any) -> tuple[Array, Array]:
    return quarters, np.linspace(0.25, 0.75, quarters.shape[1])
