"""Rows that are compared with each other, along the last axis."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.draw import TAIL, Draw, by_position

Rows = Callable[[Draw], Array]


def _each_row(draw: Draw) -> Draw:
    return replace(draw, shape=(*draw.shape[:-1], 1))


def _sized(low: float, high: float) -> Rows:
    """A size for each row."""
    return lambda draw: _each_row(draw).magnitudes(low, high)


def _in_tail(draw: Draw) -> Array:
    """Only the last columns matter."""
    return np.where(np.arange(draw.shape[-1]) >= draw.shape[-1] - TAIL, 8, 2**-7)


def _some_zero(draw: Draw) -> Array:
    return _each_row(draw).among([0.0, 1.0, 1.0])


def _at_angles(
    cosines: Rows = lambda draw: _each_row(draw).uniform(-1, 1),
    sizes: Rows = lambda draw: np.ones(()),
    offset: float = 0.0,
) -> Callable[[Draw], tuple[Array, ...]]:
    """Pairs of rows whose cosines are about these."""

    def triple(draw: Draw) -> tuple[Array, ...]:
        first, cosine = draw.normal(), cosines(draw)
        second = cosine * first + np.sqrt(1 - cosine * cosine) * draw.normal()
        target = _each_row(draw).among([1.0, -1.0])[..., 0]
        return offset + first * sizes(draw), offset + second * sizes(draw), target

    return triple


def _nearly_parallel(draw: Draw) -> Array:
    row = _each_row(draw)
    return row.signs() * np.where(row.chance(0.25), 1, 1 - row.magnitudes(1e-8, 1e-2))


COSINE_FAMILIES = by_position(
    ("input1", "input2", "target"),
    {
        "normal": _at_angles(),
        "parallel": _at_angles(_nearly_parallel),
        "orthogonal": _at_angles(lambda draw: np.zeros(())),
        "lengths": _at_angles(sizes=_sized(0.02, 30)),
        "tiny": _at_angles(sizes=_sized(1e-5, 1e-3)),
        "zero-rows": _at_angles(sizes=_some_zero),
        "one-sign": _at_angles(sizes=lambda draw: np.full((), 0.05), offset=0.3),
        "tail": _at_angles(sizes=_in_tail),
    },
)


def _triplets(near: Rows, far: Rows, anchors: Rows = Draw.normal) -> Callable[[Draw], Any]:
    """The positive and the negative lie about so far from the anchor, in each column."""

    def triple(draw: Draw) -> tuple[Array, ...]:
        anchor = draw.rounded(anchors(draw))
        return anchor, anchor + near(draw) * draw.normal(), anchor + far(draw) * draw.normal()

    return triple


def _within_margin(draw: Draw) -> Array:
    """Lengths up to two margins, so that some hinges are closed and some are open."""
    lengths = draw.params.get("margin", 1.0) * _each_row(draw).uniform(0.1, 2)
    return lengths / draw.shape[-1] ** (1 / draw.params.get("p", 2))


def _in_line(draw: Draw) -> tuple[Array, ...]:
    """The negative is often nearer to the positive, which independent rows never are."""
    anchor, step = draw.normal(0.1), _within_margin(draw) * draw.normal()
    along, aside = _each_row(draw).uniform(-1, 2), _within_margin(draw) * draw.normal(0.3)
    return anchor, anchor + step, anchor + along * step + aside


def _constant(draw: Draw) -> tuple[Array, ...]:
    return tuple(np.full(draw.shape, value) for value in (0.1, 0.8, -0.2))


TRIPLET_FAMILIES = by_position(
    ("anchor", "positive", "negative"),
    {
        "normal": _triplets(_sized(0.5, 1.5), _sized(0.5, 1.5)),
        "near": _triplets(_within_margin, _within_margin, lambda draw: draw.normal(0.1)),
        "in-line": _in_line,
        "identical": _triplets(lambda draw: 0.1 * _some_zero(draw), _within_margin),
        "far": _triplets(_sized(10, 25), _sized(10, 25)),
        "offset": _triplets(_sized(1, 2), _sized(1, 2), lambda draw: 80 + draw.normal()),
        "tail": _triplets(_in_tail, _within_margin),
        "constant": _constant,
    },
)


def cosine_probe(quarters: Array, wholes: Array, *_: Any) -> tuple[Array, ...]:
    signs = np.resize([1.0, -1.0], quarters.shape[:-1])
    return quarters, wholes + np.linspace(0.125, 0.375, wholes.shape[-1]) ** 2, signs


def triplet_probe(quarters: Array, wholes: Array, _: Any, rng: Any) -> tuple[Array, ...]:
    return quarters, wholes, rng.permuted(wholes, axis=-1) + 0.125
