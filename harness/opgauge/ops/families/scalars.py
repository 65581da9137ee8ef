"""Inputs for elementwise activations."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.ops.families.draw import Companion, Draw, Family


def _magnitudes(draw: Draw) -> Array:
    return draw.signs() * draw.magnitudes(draw.format.smallest_subnormal, draw.format.max)


def _special(draw: Draw) -> Array:
    format = draw.format
    edges = [0.0, format.smallest_subnormal, format.smallest_normal, 1.0, format.max, np.inf]
    return draw.among([*edges, *(-edge for edge in edges), np.nan])


def _bit_patterns(draw: Draw) -> Array:
    """Given 65,536 elements: every 16-bit value, or each of a wider dtype's leading 16 bits."""
    bits = draw.format.bits
    leading = draw.among(np.arange(2**16, dtype=np.uint64)) << np.uint64(bits - 16)
    trailing = draw.rng.integers(2 ** (bits - 16), size=draw.shape, dtype=np.uint64)
    with np.errstate(invalid="ignore"):
        values = (leading | trailing).astype(f"uint{bits}").view(draw.format.dtype)
        values = values.astype(np.float64)
    return np.where(np.isnan(values), np.nan, values)  # no signalling NaNs


_SCALARS: dict[str, Callable[[Draw], Array]] = {
    "normal": lambda draw: draw.normal(2),
    "near-zero": lambda draw: draw.signs() * draw.magnitudes(draw.format.eps / 64, 1),
    "saturating": lambda draw: draw.uniform(-24, 24),
    "exp-limits": Draw.exp_limits,
    "magnitudes": _magnitudes,
    "special": _special,
    "bit-patterns": _bit_patterns,
}


def _alone(values: Callable[[Draw], Array]) -> Family:
    return lambda draw: {"input": values(draw)}


ACTIVATION_FAMILIES = {name: _alone(values) for name, values in _SCALARS.items()}


def with_kinks(places: Callable[[Mapping[str, Any]], list[float]]) -> dict[str, Family]:
    """The usual families, and one around the places that `places` makes of a case's parameters."""

    def kinks(draw: Draw) -> Array:
        place = draw.rounded(draw.among(places(draw.params)))
        beside = place + draw.among([-2, -1, 0, 0, 1, 2]) * draw.format.ulp(place)
        return np.where(draw.chance(0.5), beside, place + draw.signs() * draw.magnitudes(1e-4, 1))

    return {**ACTIVATION_FAMILIES, "kinks": _alone(kinks)}


def _halves(values: Callable[[Draw], Array], gates: Callable[[Draw], Array]) -> Family:
    """Joined along `dim`, which gains one element if it is odd."""

    def family(draw: Draw) -> dict[str, Array]:
        dim, shape = draw.params.get("dim", -1), list(draw.shape)
        axis = dim if -len(shape) <= dim < len(shape) else -1  # or else the op reports it
        shape[axis] = (shape[axis] + 1) // 2
        half = replace(draw, shape=tuple(shape))
        return {"input": np.concatenate([values(half), gates(half)], axis)}

    return family


GLU_FAMILIES = {
    **{name: _halves(_SCALARS["normal"], gates) for name, gates in _SCALARS.items()},
    "large-values": _halves(lambda d: d.signs() * d.magnitudes(1, 1e4), _SCALARS["saturating"]),
}


def _one_slope(slope: float) -> Companion:
    return lambda draw, drawn: np.array([slope])


def _channel_slopes(draw: Draw, drawn: Mapping[str, Array]) -> Array:
    """Distinct slopes, of which the first are negative, above 1 and zero."""
    slopes = draw.rng.uniform(0.02, 0.9, draw.shape[1:2] or (1,))
    edges = [-0.6, 1.7, 0.0][: slopes.size]
    slopes[: len(edges)] = edges
    return slopes


PRELU_WEIGHTS: dict[str, Companion] = {
    "per-channel": _channel_slopes,
    "shared": _one_slope(0.3),
    "shared-negative": _one_slope(-0.7),
    "shared-steep": _one_slope(2.3),
}


def _with_slopes(values: Callable[[Draw], Array]) -> Family:
    return lambda draw: {"input": values(draw), "weight": _channel_slopes(draw, {})}


def _summable_magnitudes(draw: Draw) -> Array:
    return draw.signs() * draw.magnitudes(draw.format.smallest_subnormal, draw.largest_addend)


def _negative_tail(draw: Draw) -> Array:
    return np.where(draw.in_tail(), -FORMATS["float16"].max / 64, 1) * draw.uniform(1, 2)


PRELU_FAMILIES = {
    "normal": _with_slopes(_SCALARS["normal"]),
    "special": _with_slopes(_special),
    "magnitudes": _with_slopes(_summable_magnitudes),
    # One sign and a small size: the weight's gradient is a long sum that float16 can hold.
    "negative": _with_slopes(lambda draw: -draw.uniform(0.05, 0.15)),
    "tail": _with_slopes(_negative_tail),
}
