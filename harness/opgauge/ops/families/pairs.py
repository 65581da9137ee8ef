"""Predictions and targets for regression losses."""

import math
from collections.abc import Callable

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.draw import Companion, Draw, Family

Pair = tuple[Array, Array]

ELEMENT_WEIGHTS: dict[str, Companion] = {"uneven": lambda draw, drawn: draw.weights(draw.shape)}


def _close(draw: Draw) -> Pair:
    """Large values that differ in their last digits."""
    target = draw.rounded(draw.signs() * draw.magnitudes(1, 1000))
    return target + draw.among(range(-8, 9)) * draw.format.ulp(target), target


def _equal(draw: Draw) -> Pair:
    target = np.where(draw.chance(0.25), 0.0 * draw.signs(), draw.normal())
    return np.where(target == 0, 0.0 * draw.signs(), target), target


def _some_equal(draw: Draw) -> Pair:
    prediction, target = _equal(draw)
    return np.where(draw.chance(0.5), prediction, draw.normal()), target


def _at_beta(draw: Draw) -> Pair:
    """Errors on, just beside and around the point where smooth L1 or Huber loss turns linear."""
    beta = draw.params.get("beta", draw.params.get("delta", 1.0))
    beside = beta + draw.among([-2, -1, 0, 0, 1, 2]) * draw.format.ulp(beta)
    errors = np.where(draw.chance(0.5), beside, beta * draw.uniform(0.5, 1.5))
    return draw.signs() * errors, np.zeros(draw.shape)


def _tail(draw: Draw) -> Pair:
    target = draw.normal()
    return np.where(draw.in_tail(), target + 40, target), target


def _errors(draw: Draw, low: float, high: float) -> Pair:
    errors = draw.signs() * draw.magnitudes(low, high)
    target = errors * draw.uniform(-0.5, 0.5)
    return target + errors, target


def network_logits(draw: Draw) -> Pair:
    """w2·tanh(w1·x) and a target, over axes (w1, w2, example), with weights from -4 to 4.

    The examples have a seed of their own, so that two losses can be plotted on one network.
    """
    (first, second), examples = (*draw.shape, 1)[:2], math.prod(draw.shape[2:])
    rng = np.random.default_rng(1)
    x, target = rng.normal(size=examples), rng.random(examples)
    w1, w2 = np.linspace(-4, 4, first)[:, None, None], np.linspace(-4, 4, second)[:, None]
    logits = w2 * np.tanh(w1 * x)
    return logits.reshape(draw.shape), np.broadcast_to(target, logits.shape).reshape(draw.shape)


def _network(draw: Draw) -> Pair:
    logits, target = network_logits(draw)
    return 1 / (1 + np.exp(-logits)), target


def pair_families(power: int) -> dict[str, Family]:
    """The families of a loss that grows as |error| to this power."""

    def largest(draw: Draw) -> float:
        return draw.largest_addend ** (1 / power)

    pairs: dict[str, Callable[[Draw], Pair]] = {
        "normal": lambda draw: (draw.normal(2), draw.normal(2)),
        "close": _close,
        "equal": _equal,
        "some-equal": _some_equal,
        "at-beta": _at_beta,
        # A mean shows only its largest errors, so each band is a family of its own.
        "small": lambda draw: _errors(draw, 1e-3, 1e-2),
        "tiny": lambda draw: _errors(draw, draw.format.eps**2 / 16, draw.format.eps**2),
        "huge": lambda draw: _errors(draw, largest(draw) / 4, largest(draw)),
        "magnitudes": lambda draw: _errors(draw, draw.format.smallest_subnormal, largest(draw)),
        "constant": lambda draw: (np.full(draw.shape, 1.8), np.full(draw.shape, 0.1)),
        "tail": _tail,
        "network": _network,
    }
    return {name: with_target(pair) for name, pair in pairs.items()}


def with_target(pair: Callable[[Draw], Pair]) -> Family:
    return lambda draw: dict(zip(("input", "target"), pair(draw), strict=True))
