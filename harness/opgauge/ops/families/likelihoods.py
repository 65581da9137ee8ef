"""Rates with counts, and means with variances."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.draw import Companion, Draw, by_position
from opgauge.ops.families.pairs import Pair, pair_families


def _as_input(rates: Array, params: Mapping[str, Any]) -> Array:
    return np.log(rates) if params.get("log_input", True) else rates


def _counted(
    rates: Callable[[Draw], Array], counts: Callable[[Draw], Array] | None = None
) -> Callable[[Draw], Pair]:
    """The counts are drawn from the rates, unless they are given."""

    def pair(draw: Draw) -> Pair:
        drawn = rates(draw)
        target = counts(draw) if counts else draw.rng.poisson(drawn)
        return _as_input(drawn, draw.params), np.asarray(target, np.float64)

    return pair


def _few(draw: Draw) -> Array:
    return draw.among([0, 0, 1, 2, 5])


def _usual_rates(draw: Draw) -> Array:
    return np.exp(np.minimum(draw.normal(1.5), 4))


def _zero_rates(draw: Draw) -> Array:
    """As after a ReLU. A logarithm stops at that of eps, as -inf would be extreme."""
    lowest = 1e-8 if draw.params.get("log_input", True) else 0
    return np.where(draw.chance(0.5), lowest, _usual_rates(draw))


POISSON_FAMILIES = by_position(
    ("input", "target"),
    {
        "normal": _counted(_usual_rates),
        "fractional": _counted(_usual_rates, lambda draw: draw.uniform(0, 3)),
        "mismatched": _counted(
            lambda draw: draw.magnitudes(0.01, 50), lambda d: d.among(range(50))
        ),
        "large-counts": _counted(lambda draw: draw.magnitudes(10, 2000)),
        "tiny-rates": _counted(lambda draw: draw.magnitudes(2**-12, 0.01), _few),
        "magnitudes": _counted(lambda d: d.magnitudes(2**-12, d.largest_addend), _few),
        "zero-rates": _counted(_zero_rates, _few),
        "constant": _counted(lambda draw: np.full(draw.shape, 1.7), lambda d: np.zeros(d.shape)),
        "tail": _counted(lambda d: np.where(d.in_tail(), 90, 2**-20), lambda d: np.zeros(d.shape)),
    },
)


def poisson_probe(quarters: Array, wholes: Array, given: Any, _: Any) -> tuple[Array, Array]:
    """Whether the input is a rate or its logarithm, it is positive and moderate."""
    return np.abs(quarters) % 4, np.abs(wholes)


_PAIRS = pair_families(power=2)


def _spread(variances: Callable[[Draw], Array]) -> Callable[[Draw], tuple[Array, ...]]:
    """Errors that are as large as the variances say."""

    def triple(draw: Draw) -> tuple[Array, ...]:
        var = variances(draw)
        deviation = np.sqrt(np.maximum(var, draw.params.get("eps", 1e-6)))
        target = deviation * draw.normal()
        return target + deviation * draw.normal(), target, var

    return triple


def _of_pairs(name: str, low: float, high: float) -> Callable[[Draw], tuple[Array, ...]]:
    return lambda draw: (*_PAIRS[name](draw).values(), draw.magnitudes(low, high))


def _around_eps(draw: Draw) -> Array:
    return draw.params.get("eps", 1e-6) * draw.among([0, 0.25, 1, 4, 100])


GAUSSIAN_FAMILIES = by_position(
    ("input", "target", "var"),
    {
        **{name: _of_pairs(name, 0.25, 10) for name in ("normal", "close", "some-equal")},
        "small-variances": _spread(lambda draw: draw.magnitudes(1e-3, 0.1)),
        "large-variances": _spread(lambda draw: draw.magnitudes(10, 1e4)),
        "clamped": _spread(_around_eps),
        **{name: _of_pairs(name, 1, 1) for name in ("constant", "tail")},
    },
)


def _shared(kept: tuple[int, ...]) -> Companion:
    return lambda draw, drawn: replace(draw, shape=draw.shape[:-1] + kept).magnitudes(0.25, 10)


SHARED_VARIANCES = {"per-row": _shared(()), "column": _shared((1,))}


def gaussian_probe(quarters: Array, wholes: Array, *_: Any) -> tuple[Array, ...]:
    return quarters, wholes, np.abs(wholes + 0.5)
