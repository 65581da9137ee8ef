"""Logits with labels or probability targets, for losses over classes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.ops.families.draw import TAIL, Companion, Draw, Family
from opgauge.ops.families.logits import ROWS, Rows, as_rows, from_rows

Labels = Callable[[Draw, Array], Array]
"""Picks a class for each of the (rows, classes) logits."""


def class_axis(shape: Shape) -> int:
    return 1 if len(shape) > 1 else 0


def _mixed(draw: Draw, logits: Array) -> Array:
    """The last, a random, the likeliest and the first class in turn; never a masked one."""
    rows, classes = draw.shape
    likeliest = logits.argmax(1)
    picks: list[Any] = [classes - 1, draw.rng.integers(classes, size=rows), likeliest, 0]
    labels = np.choose(np.take([0, 1, 2, 3, 1], np.arange(rows) % 5), picks)
    return np.where(np.isinf(logits[np.arange(rows), labels]), likeliest, labels)


def _likeliest(draw: Draw, logits: Array) -> Array:
    return logits.argmax(1)


def _first(draw: Draw, logits: Array) -> Array:
    return np.zeros(draw.shape[0], np.int64)


def _constant(draw: Draw) -> Array:
    return np.broadcast_to(np.where(np.arange(draw.shape[1]), 0.0, -2.3), draw.shape)


def _last_rows(draw: Draw) -> Array:
    """The first class is certain, except in the last rows, where it is all but ruled out."""
    logits = np.full(draw.shape, -40.0)
    logits[:, 0] = 0
    logits[-TAIL:, 0] = -1e4
    return logits


def _labelled(rows: Rows, labels: Labels = _mixed) -> Family:
    def family(draw: Draw) -> dict[str, Array]:
        axis = class_axis(draw.shape)
        flat = as_rows(draw, axis)
        logits = rows(flat)
        target = labels(flat, logits).astype(np.int64)
        if "ignore_index" in draw.params:
            target[1::3] = draw.params["ignore_index"]
        return {
            "input": from_rows(logits, draw, axis),
            "target": from_rows(target, draw, axis).squeeze(axis),
        }

    return family


def _padded(draw: Draw) -> dict[str, Array]:
    """Ignored rows in which every class is masked, as padding often is."""
    drawn = _labelled(ROWS["normal"])(draw)
    ignored = drawn["target"] == draw.params.get("ignore_index")
    masked = np.expand_dims(ignored, class_axis(draw.shape))
    return {**drawn, "input": np.where(masked, -np.inf, drawn["input"])}


CLASS_FAMILIES = {
    **{name: _labelled(rows) for name, rows in ROWS.items()},
    "extremes": _labelled(ROWS["extremes"], _likeliest),
    "finite-masks": _labelled(ROWS["finite-masks"], _likeliest),
    "confident": _labelled(ROWS["dominant"], _likeliest),
    "constant": _labelled(_constant, _first),
    "last-rows": _labelled(_last_rows, _first),
    "padded": _padded,
}
NLL_FAMILIES = {
    "log-probabilities": _labelled(lambda draw: -draw.magnitudes(1e-4, 200)),
    **{
        name: CLASS_FAMILIES[name]
        for name in ("normal", "masked", "magnitudes", "constant", "last-rows", "padded")
    },
    "tiny": _labelled(lambda draw: -draw.magnitudes(draw.format.eps**2, 16 * draw.format.eps**2)),
}

CLASS_WEIGHTS: dict[str, Companion] = {
    "uneven": lambda draw, drawn: draw.weights((draw.shape[class_axis(draw.shape)],)),
    "small": lambda draw, drawn: draw.weights((draw.shape[class_axis(draw.shape)],)) / 512,
}


def _one_hot(draw: Draw, drawn: Mapping[str, Array]) -> Array:
    axis = class_axis(draw.shape)
    hot = np.zeros(draw.shape)
    np.put_along_axis(hot, np.expand_dims(drawn["target"], axis) % draw.shape[axis], 1.0, axis)
    return hot


def _probabilities(draw: Draw, drawn: Mapping[str, Array]) -> Array:
    """Multiples of 1/256, which sum to exactly 1 in every dtype, and 0 at masked classes."""
    axis = class_axis(draw.shape)
    odds = np.exp(draw.normal(1.5)) * (drawn["input"] > -draw.format.max)
    shares = np.floor(224 * odds / odds.sum(axis, keepdims=True)) / 256
    return shares + _one_hot(draw, drawn) * (1 - shares.sum(axis, keepdims=True))


TARGETS: dict[str, Companion] = {
    "one-hot": _one_hot,
    "probabilities": _probabilities,
    "unnormalised": lambda draw, drawn: 2 * _probabilities(draw, drawn),
}
