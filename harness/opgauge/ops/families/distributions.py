"""Log-probabilities and target distributions, along the last axis."""

from collections.abc import Callable

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.draw import Draw, Family
from opgauge.ops.families.pairs import Pair


def normalised(logits: Array) -> Array:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _random(deviation: float) -> Callable[[Draw], Pair]:
    return lambda draw: (normalised(draw.normal(deviation)), normalised(draw.normal(1)))


def _close(draw: Draw) -> Pair:
    logits = draw.normal()
    return normalised(logits + draw.normal(0.01)), normalised(logits)


def _sparse(draw: Draw) -> Pair:
    ruled_out = draw.chance(0.5) & (np.arange(draw.shape[-1]) > 0)
    return normalised(draw.normal(2)), normalised(np.where(ruled_out, -np.inf, draw.normal()))


def _masked(draw: Draw) -> Pair:
    log_q, log_p = _sparse(draw)
    return normalised(np.where(np.isinf(log_p), log_p, log_q)), log_p


_LOGS: dict[str, Callable[[Draw], Pair]] = {
    "normal": _random(2),
    "wide": _random(30),
    "close": _close,
    "peaked": lambda draw: (normalised(draw.normal(2)), normalised(draw.normal(30))),
    "sparse": _sparse,
    "masked": _masked,
    "magnitudes": lambda draw: (
        -draw.magnitudes(1e-3, draw.largest_addend),
        normalised(draw.normal()),
    ),
    "constant": lambda draw: (np.full(draw.shape, -3.5), np.full(draw.shape, np.log(0.5))),
    "tail": lambda draw: (np.where(draw.in_tail(), -1e4, 0), np.zeros(draw.shape)),
}


def _family(logs: Callable[[Draw], Pair]) -> Family:
    def family(draw: Draw) -> dict[str, Array]:
        log_q, log_p = logs(draw)
        return {"input": log_q, "target": log_p if draw.params.get("log_target") else np.exp(log_p)}

    return family


DIVERGENCE_FAMILIES = {name: _family(logs) for name, logs in _LOGS.items()}
