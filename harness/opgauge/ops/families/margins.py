"""Inputs for losses with a margin: signed targets, ranked pairs, and scores with labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.binary import BINARY_LOGIT_FAMILIES
from opgauge.ops.families.classes import CLASS_FAMILIES
from opgauge.ops.families.draw import Draw, Family, by_position
from opgauge.ops.families.pairs import Pair, pair_families

_MOST_LABELS = 5


def _signed(family: Family) -> Family:
    def signed(draw: Draw) -> dict[str, Array]:
        drawn = family(draw)
        return {**drawn, "target": np.where(drawn["target"] > 0.5, 1.0, -1.0)}

    return signed


SIGNED_LOGIT_FAMILIES = {
    name: _signed(family)
    for name, family in BINARY_LOGIT_FAMILIES.items()
    if name not in ("soft", "network")
}


def _around(draw: Draw, place: float) -> Array:
    """On it, a few ulps away, and near it."""
    beside = place + draw.among([-2, -1, 0, 0, 1, 2]) * draw.format.ulp(place or 1)
    return np.where(draw.chance(0.5), beside, place + draw.signs() * draw.magnitudes(1e-3, 1))


def _magnitudes(draw: Draw) -> Array:
    return draw.signs() * draw.magnitudes(draw.format.smallest_subnormal, draw.largest_addend)


def _with_nan(draw: Draw) -> Array:
    return np.where(draw.chance(0.2), np.nan, draw.normal(2))


_DISTANCES: dict[str, Callable[[Draw], Pair]] = {
    "normal": lambda draw: (draw.normal(2), draw.signs()),
    "distances": lambda draw: (np.abs(draw.normal()), draw.signs()),
    "at-margin": lambda draw: (_around(draw, draw.params.get("margin", 1.0)), draw.signs()),
    "magnitudes": lambda draw: (_magnitudes(draw), draw.signs()),
    "nan": lambda draw: (_with_nan(draw), draw.signs()),
    "constant": lambda draw: (np.full(draw.shape, -0.7), np.full(draw.shape, -1.0)),
    "tail": lambda draw: (np.where(draw.in_tail(), -40.0, 30), np.full(draw.shape, -1.0)),
}


DISTANCE_FAMILIES = by_position(("input", "target"), _DISTANCES)


def _ranked(pair: Family, is_mixed: bool = True) -> Callable[[Draw], tuple[Array, ...]]:
    """Unless it is mixed, the first should be the smaller, and so each loss is its error."""
    return lambda draw: (*pair(draw).values(), draw.signs() if is_mixed else -np.ones(draw.shape))


def _ranked_at_margin(draw: Draw) -> tuple[Array, ...]:
    target, second = draw.signs(), draw.among([0.0, 0.0, 0.25, -1.0])
    return second + target * _around(draw, draw.params.get("margin", 0.0)), second, target


_PAIRS = pair_families(power=1)
RANKING_FAMILIES = by_position(
    ("input1", "input2", "target"),
    {
        **{name: _ranked(_PAIRS[name]) for name in ("normal", "close", "some-equal", "magnitudes")},
        **{name: _ranked(_PAIRS[name], is_mixed=False) for name in ("constant", "tail")},
        "at-margin": _ranked_at_margin,
        "nan": lambda draw: (_with_nan(draw), draw.normal(2), draw.signs()),
    },
)


def _scores_at_margin(draw: Draw) -> dict[str, Array]:
    """Each other class is about a margin below the label."""
    target = CLASS_FAMILIES["normal"](draw)["target"]
    is_label = target[..., None] == np.arange(draw.shape[-1])
    scores = np.where(is_label, 0, -_around(draw, draw.params.get("margin", 1.0)))
    return {"input": scores, "target": target}


_OF_CLASSES = ("normal", "near-flat", "wide", "ties", "row-offsets", "masked", "confident", "nan")
SCORE_FAMILIES = {
    **{name: CLASS_FAMILIES[name] for name in (*_OF_CLASSES, "constant", "last-rows")},
    "at-margin": _scores_at_margin,
}


def _listing(family: Family, junk: bool = False) -> Family:
    """Rows with 1, 2, ... labels and with none. What follows the first -1 may be `junk`."""

    def listed(draw: Draw) -> dict[str, Array]:
        drawn, classes = family(draw), draw.shape[-1]
        first, places = drawn["target"][..., None], np.arange(classes)
        row = np.arange(first.size).reshape(first.shape)
        counts = np.minimum((row + 1) % (_MOST_LABELS + 1), classes)
        step = 1 + replace(draw, shape=first.shape).among(range(max(1, classes // _MOST_LABELS)))
        labels = (first + places * step) % classes
        is_listed = (places < counts) & np.isfinite(np.take_along_axis(drawn["input"], labels, -1))
        is_junk = junk & (places > counts)
        return {**drawn, "target": np.where(is_listed | is_junk, labels, -1)}

    return listed


MULTILABEL_FAMILIES = {
    **{name: _listing(family) for name, family in SCORE_FAMILIES.items()},
    "junk-padding": _listing(SCORE_FAMILIES["normal"], junk=True),
}


def signs_probe(quarters: Array, wholes: Array, *_: Any) -> tuple[Array, Array]:
    return quarters, np.where(wholes >= 0, 1.0, -1.0)


def ranking_probe(quarters: Array, wholes: Array, _: Any, rng: Any) -> tuple[Array, ...]:
    return quarters, wholes, rng.choice([-1.0, 1.0], wholes.shape)


def scores_probe(quarters: Array, _: Array, given: Any, rng: Any) -> tuple[Array, Array]:
    """No two scores of a row differ by a multiple of a half."""
    classes = quarters.shape[-1]
    apart = np.arange(classes) / 2 ** (classes.bit_length() + 1)
    return quarters + apart, rng.integers(classes, size=quarters.shape[:-1])


def multilabel_probe(quarters: Array, wholes: Array, given: Any, rng: Any) -> tuple[Array, Array]:
    scores, first = scores_probe(quarters, wholes, given, rng)
    places = np.arange(classes := scores.shape[-1])
    is_listed = places < 1 + rng.integers(max(1, classes - 1), size=first.shape)[..., None]
    return scores, np.where(is_listed, (first[..., None] + places) % classes, -1)
