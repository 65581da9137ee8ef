"""Rows of class logits. Each generator draws a (rows, classes) array."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.draw import Draw, Family

Rows = Callable[[Draw], Array]
LARGEST_OFFSET = 1e4
"""Past this, logsumexp(x) - x[t], the form of most fused kernels, has too few digits left."""


def per_row(draw: Draw) -> Draw:
    return replace(draw, shape=(draw.shape[0], 1))


def _one_class(draw: Draw) -> Array:
    rows, classes = draw.shape
    return np.arange(classes) == draw.rng.integers(classes, size=(rows, 1))


def _offset(offset: float) -> Rows:
    return lambda draw: offset + draw.normal(2)


def _row_offsets(draw: Draw) -> Array:
    row = per_row(draw)
    return row.among([-1, 1]) * row.magnitudes(4, LARGEST_OFFSET) + draw.normal(2)


def _flat(draw: Draw) -> Array:
    levels = np.resize([0.0, -3.25, 50.0, -LARGEST_OFFSET, LARGEST_OFFSET], (draw.shape[0], 1))
    return np.broadcast_to(levels, draw.shape)


def _gaps(draw: Draw) -> Array:
    return np.where(_one_class(draw), 0, -np.abs(draw.exp_limits())) + per_row(draw).normal(8)


def _dominant(draw: Draw) -> Array:
    return draw.normal() + _one_class(draw) * per_row(draw).magnitudes(6, 60)


def _masked(draw: Draw) -> Array:
    """Masks that are scattered, that lead a row, that end it, or that leave one class."""
    rows, classes = draw.shape
    position = np.arange(classes) / classes
    patterns: list[Any] = [position < 0.75, draw.chance(0.5), position >= 0.25, np.True_]
    pattern = np.arange(rows)[:, None] % len(patterns)
    masked = np.choose(pattern, patterns)
    masked &= ~(_one_class(draw) & masked.all(1, keepdims=True))
    return np.where(masked, -np.inf, draw.normal(2))


def _finite_masks(draw: Draw) -> Array:
    """Masks of -1e9, where the dtype holds that, and of the dtype's minimum."""
    logits, lowest = _masked(draw), -draw.format.max
    return np.where(np.isinf(logits), per_row(draw).among([max(-1e9, lowest), lowest]), logits)


def _nan(draw: Draw) -> Array:
    """Every third row has one NaN, which must come out in all of that row and in no other."""
    is_spoilt = np.arange(draw.shape[0])[:, None] % 3 == 0
    return np.where(_one_class(draw) & is_spoilt, np.nan, draw.normal(2))


def _magnitudes(draw: Draw) -> Array:
    """Rows of every size and sign, whose largest class stands well clear of the rest."""
    row = per_row(draw)
    level = row.magnitudes(draw.format.smallest_subnormal, draw.largest_addend / 2)
    return level * (np.where(_one_class(draw), 1, draw.uniform(-0.5, 0.5)) + row.among([-1.5, 0]))


def _extremes(draw: Draw) -> Array:
    """The largest finite values, as when a mask is the dtype's minimum."""
    largest = draw.format.max
    top = per_row(draw).among([largest, 0.0, -largest / 2])
    return np.where(_one_class(draw), top, -largest)


def _ramp(draw: Draw) -> Array:
    """Rising and falling rows, in which a running maximum keeps changing or never does."""
    rows, classes = draw.shape
    return np.resize([12.0, -12.0, 150.0], (rows, 1)) * np.linspace(-1, 1, classes)


def _tail(draw: Draw) -> Array:
    """All of the mass in the last class."""
    return draw.normal() + 24 * (np.arange(draw.shape[1]) == draw.shape[1] - 1)


ROWS: dict[str, Rows] = {
    "normal": lambda draw: draw.normal(2),
    "near-flat": lambda draw: draw.normal(0.25),
    "flat": _flat,
    "wide": lambda draw: draw.normal(30),
    "gaps": _gaps,
    "dominant": _dominant,
    "ties": lambda draw: draw.among([-2.0, 0.0, 1.5]) + per_row(draw).among([0, 100, -100]),
    "offset-up": _offset(LARGEST_OFFSET),
    "offset-down": _offset(-LARGEST_OFFSET),
    "row-offsets": _row_offsets,
    "masked": _masked,
    "finite-masks": _finite_masks,
    "nan": _nan,
    "magnitudes": _magnitudes,
    "extremes": _extremes,
    "ramp": _ramp,
    "tail": _tail,
}


MASKED_FAMILIES = ("masked", "finite-masks", "extremes")


def as_rows(draw: Draw, axis: int) -> Draw:
    classes = draw.shape[axis]
    return replace(draw, shape=(draw.count // classes, classes))


def from_rows(rows: Array, draw: Draw, axis: int) -> Array:
    """Lays (rows, classes) out in the draw's shape, with the classes on `axis`."""
    others = list(draw.shape)
    del others[axis]
    return np.moveaxis(rows.reshape(*others, -1), -1, axis)


def _along_dim(rows: Rows) -> Family:
    def family(draw: Draw) -> dict[str, Array]:
        dim = draw.params.get("dim", -1)
        # A dim out of range is for the op to report.
        axis = dim if -len(draw.shape) <= dim < len(draw.shape) else -1
        return {"input": from_rows(rows(as_rows(draw, axis)), draw, axis)}

    return family


def _negated(rows: Rows) -> Rows:
    return lambda draw: -rows(draw)


SOFTMAX_FAMILIES = {name: _along_dim(rows) for name, rows in ROWS.items()}
SOFTMIN_FAMILIES = {name: _along_dim(_negated(rows)) for name, rows in ROWS.items()}
