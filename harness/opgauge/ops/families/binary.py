"""Probabilities and logits, with targets, for binary cross-entropy."""

from collections.abc import Callable

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.draw import Companion, Draw
from opgauge.ops.families.pairs import ELEMENT_WEIGHTS, Pair, network_logits, with_target

POSITIVE_WEIGHTS: dict[str, Companion] = {
    "per-column": lambda draw, drawn: draw.weights(draw.shape[-1:])
}
BROADCAST_WEIGHTS = {**ELEMENT_WEIGHTS, **POSITIVE_WEIGHTS}


def _hard(draw: Draw) -> Array:
    return draw.among([0.0, 1.0])


def _soft(draw: Draw) -> Array:
    return draw.uniform(0.02, 0.98)


def _certain(draw: Draw) -> Pair:
    target = _hard(draw)
    return np.where(draw.chance(0.5), target, _soft(draw)), target


def _beside_edges(draw: Draw) -> Pair:
    format = draw.format
    edges = [format.smallest_normal, 2 * format.smallest_normal, 1 - format.eps / 2, 1 - format.eps]
    return draw.among(edges), _hard(draw)


def _near_one(draw: Draw) -> Array:
    return 1 - draw.magnitudes(draw.format.eps / 2, 0.25)


def _probability_tail(draw: Draw) -> Pair:
    unlikely = 1024 * draw.format.smallest_normal
    return np.where(draw.in_tail(), unlikely, 1 - draw.format.eps), np.ones(draw.shape)


_PROBABILITIES: dict[str, Callable[[Draw], Pair]] = {
    "normal": lambda draw: (1 / (1 + np.exp(-draw.normal())), _hard(draw)),
    "uniform": lambda draw: (_soft(draw), _hard(draw)),
    "soft": lambda draw: (_soft(draw), _soft(draw)),
    "certain": _certain,
    "beside-edges": _beside_edges,
    "small": lambda draw: (
        draw.magnitudes(max(1e-11, draw.format.smallest_normal), 0.01),
        _hard(draw),
    ),
    "magnitudes": lambda draw: (draw.magnitudes(draw.format.smallest_normal, 0.5), _hard(draw)),
    "subnormal": lambda draw: (
        draw.magnitudes(draw.format.smallest_subnormal, draw.format.smallest_normal),
        _hard(draw),
    ),
    "near-one": lambda draw: (
        _near_one(draw),
        np.where(draw.chance(0.5), _hard(draw), _soft(draw)),
    ),
    "constant": lambda draw: (np.full(draw.shape, 0.15), np.ones(draw.shape)),
    "tail": _probability_tail,
}
PROBABILITY_FAMILIES = {name: with_target(pair) for name, pair in _PROBABILITIES.items()}


def _confident(draw: Draw) -> Pair:
    target = _hard(draw)
    return (2 * target - 1) * draw.magnitudes(4, 1e4), target


def _logit_magnitudes(draw: Draw) -> Pair:
    sizes = draw.magnitudes(draw.format.smallest_subnormal, draw.largest_addend)
    return draw.signs() * sizes, _hard(draw)


_LOGITS: dict[str, Callable[[Draw], Pair]] = {
    "normal": lambda draw: (draw.normal(2), _hard(draw)),
    "soft": lambda draw: (draw.normal(4), _soft(draw)),
    "zero": lambda draw: (0.0 * draw.signs(), draw.among([0.0, 0.25, 1.0])),
    "saturating": lambda draw: (draw.uniform(-24, 24), _hard(draw)),
    "exp-limits": lambda draw: (draw.exp_limits(), draw.among([0.0, 0.25, 1.0])),
    "confident": _confident,
    "magnitudes": _logit_magnitudes,
    "constant": lambda draw: (np.full(draw.shape, -1.7), np.ones(draw.shape)),
    "tail": lambda draw: (np.where(draw.in_tail(), -1e4, 30), np.ones(draw.shape)),
    "network": network_logits,
}
BINARY_LOGIT_FAMILIES = {name: with_target(pair) for name, pair in _LOGITS.items()}
