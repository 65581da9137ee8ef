"""The families of a reference's inputs. Each tensor is drawn by its kind.

A kind that has no entry for a family is drawn as in `normal`. Every generator draws rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.families.distributions import normalised
from opgauge.ops.families.draw import Draw, Family
from opgauge.ops.families.logits import ROWS, Rows, per_row
from opgauge.ops.inputs import CLASSES, PARAMETER, Input, Inputs

MASKED = ("masked", "finite-masks")
_HUNDREDS = 400
_LARGE = ("hundreds", "gaps", "offset-up", "offset-down", "outliers")


def _in_rows(draw: Draw, period: int, phase: int) -> Array:
    return np.arange(draw.shape[0])[:, None] % period == phase


def _offset(sign: int, deviation: float) -> Rows:
    return lambda draw: sign * per_row(draw).magnitudes(8, _HUNDREDS) + draw.normal(deviation)


def _outliers(draw: Draw) -> Array:
    channels = np.arange(draw.shape[1]) % 23 == 3
    return np.clip(draw.normal() * np.where(channels, 150, 1), -_HUNDREDS, _HUNDREDS)


def _with_zeros(deviation: float) -> Rows:
    return lambda draw: draw.normal(deviation) * ~(_in_rows(draw, 4, 1) | draw.chance(0.1))


def _ties(draw: Draw) -> Array:
    """Round numbers, where functions have their kinks, and constant rows."""
    round_numbers = draw.among([-6, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 6, 20])
    return np.where(_in_rows(draw, 4, 1), per_row(draw).among([-2.75, 0.5, 7]), round_numbers)


_VALUES: dict[str, Rows] = {
    "normal": lambda draw: draw.normal(),
    "wide": lambda draw: draw.uniform(-12, 12),
    "tiny": lambda draw: draw.normal() * per_row(draw).magnitudes(1e-6, 0.1),
    "hundreds": lambda draw: np.clip(draw.normal(120), -_HUNDREDS, _HUNDREDS),
    "gaps": lambda draw: np.clip(draw.exp_limits(), -_HUNDREDS, _HUNDREDS),
    "offset-up": _offset(1, 1),
    "offset-down": _offset(-1, 1),
    "outliers": _outliers,
    "positive": lambda draw: 0.25 + np.abs(draw.normal()),
    "negative": lambda draw: -draw.magnitudes(0.1, 30),
    "zeros": _with_zeros(1),
    "ties": _ties,
}
_LOGITS: dict[str, Rows] = {
    "normal": ROWS["normal"],
    "wide": lambda draw: draw.normal(10),
    "tiny": _VALUES["tiny"],
    "hundreds": _VALUES["hundreds"],
    "gaps": ROWS["gaps"],
    "offset-up": _offset(1, 2),
    "offset-down": _offset(-1, 2),
    "positive": lambda draw: 1 + ROWS["near-flat"](draw),
    "zeros": _with_zeros(2),
    "ties": _ties,
    "peaked": ROWS["dominant"],
    "masked": ROWS["masked"],
    "finite-masks": ROWS["finite-masks"],
}


def _weights(draw: Draw) -> Array:
    """A vector scales or shifts. A matrix keeps the size of what it multiplies, about."""
    rows, columns = draw.shape
    return draw.normal(2 / np.sqrt(columns)) if rows > 1 else 0.5 + draw.normal(0.75)


def _near_ends(draw: Draw) -> Array:
    distance = draw.magnitudes(draw.format.eps / 8, 0.5)
    return np.where(draw.chance(0.5), distance, 1 - distance)


def _chances(draw: Draw) -> Array:
    return draw.uniform(0.02, 0.98)


def _whole_rows(draw: Draw) -> Array:
    return (draw.chance(0.2) | _in_rows(draw, 4, 2)) & ~_in_rows(draw, 4, 1)


_BY_KIND: dict[str, dict[str, Rows]] = {
    "values": _VALUES,
    **dict.fromkeys(CLASSES, _LOGITS),
    "weights": {"normal": _weights, "zeros": lambda draw: _weights(draw) * draw.chance(0.8)},
    "probabilities": {
        "normal": _chances,
        "tiny": lambda draw: draw.magnitudes(1e-7, 0.01),
        "peaked": _near_ends,
        "zeros": lambda draw: _chances(draw) * ~(_in_rows(draw, 4, 1) | draw.chance(0.1)),
        "ties": lambda draw: draw.among([0, 0.25, 0.5, 1]),
    },
    "binary": {"normal": lambda draw: draw.chance(0.4), "zeros": _whole_rows},
    "positive": {
        "normal": lambda draw: draw.magnitudes(0.25, 4),
        "tiny": lambda draw: draw.magnitudes(1e-4, 0.1),
        "hundreds": lambda draw: draw.magnitudes(1, _HUNDREDS),
    },
    "mask": {
        "normal": lambda draw: draw.chance(0.7) | (np.arange(draw.shape[1]) == 0),
        "zeros": _whole_rows,
        "all-ignored": lambda draw: draw.chance(0),
    },
}
_PAIRED = ("values", "logits", "probabilities")
"""In `close`, a later tensor of one of these is near the first, as a student is to its teacher."""


def families_of(inputs: Inputs) -> dict[str, Family]:
    kinds = [each.kind for each in inputs.values()]
    names = ["normal", *(name for kind in kinds for name in _BY_KIND.get(kind, ()))]
    pairs = [(_latent(each), each.axes) for each in inputs.values() if _latent(each) in _PAIRED]
    names += ["close"] * (len(set(pairs)) < len(pairs))
    names += ["own-parameters"] * (PARAMETER in kinds)
    if any(each.ignored is not None for each in inputs.values()):
        names += ["none-ignored", "all-ignored"]
    return {name: partial(_drawn, inputs, name) for name in names}


def _latent(declared: Input) -> str:
    return "logits" if declared.kind in CLASSES else declared.kind


def _drawn(inputs: Inputs, family: str, draw: Draw) -> dict[str, Array]:
    drawn: dict[str, Array] = {}
    firsts: dict[tuple[str, tuple[str, ...]], Array] = {}
    for name, declared in inputs.items():
        own = replace(draw, shape=declared.shape(draw.sizes))
        if declared.own is not None:
            drawn[name] = declared.own if family == "own-parameters" else _near(own, declared.own)
        elif declared.kind != "labels":
            columns = own.shape[-1] if own.shape else 1
            rows = replace(own, shape=(own.count // columns, columns))
            ways = _BY_KIND[declared.kind]
            values = np.broadcast_to(ways.get(family, ways["normal"])(rows), rows.shape)
            if declared.kind == "values" and family in _LARGE:
                values = np.where(_has_turn(inputs, name, rows), values, rows.normal())
            first = firsts.setdefault((_latent(declared), declared.axes), values)
            if first is not values:
                values = _beside(first, values, _latent(declared), family, rows)
            drawn[name] = _FROM_LATENT.get(declared.kind, _same)(values, family, rows)
            drawn[name] = drawn[name].reshape(own.shape)
    for name, declared in inputs.items():
        if declared.kind == "labels":
            logits = firsts.get(("logits", (*declared.axes, declared.into)))
            drawn[name] = _labels(declared, family, draw, logits)
    return drawn


def _has_turn(inputs: Inputs, name: str, rows: Draw) -> Array:
    """Tensors of one shape are large in turn. A product of two such is past float16's range."""
    own = inputs[name]
    alike = [k for k, each in inputs.items() if (each.kind, each.axes) == (own.kind, own.axes)]
    count, columns = rows.shape
    places = np.arange(count)[:, None] if count >= len(alike) else np.arange(columns)
    return places % len(alike) == alike.index(name)


def _near(draw: Draw, own: Array) -> Array:
    """A parameter that is still all ones or zeros would hide a kernel that ignores it."""
    return np.where(own == 0, draw.normal(0.3), own * np.exp(draw.normal(0.3)))


def _beside(first: Array, values: Array, latent: str, family: str, rows: Draw) -> Array:
    if family == "close" and latent in _PAIRED:
        return first * (1 + rows.normal(0.004) * ~_in_rows(rows, 4, 1))
    if family in MASKED and latent == "logits":  # both sides of a loss mask the same classes
        return np.where(first < -1e4, first, rows.normal(2))
    return values


def _same(values: Array, family: str, rows: Draw) -> Array:
    return values


def _distribution(logits: Array, family: str, rows: Draw) -> Array:
    if family == "zeros":
        is_top = np.arange(rows.shape[1]) == logits.argmax(1, keepdims=True)
        logits = np.where(is_top | (rows.chance(0.5) & ~_in_rows(rows, 4, 2)), logits, -np.inf)
    return np.exp(normalised(logits))


_FROM_LATENT: dict[str, Callable[[Array, str, Draw], Array]] = {
    "log_probabilities": lambda logits, family, rows: np.maximum(
        normalised(logits), -rows.format.max if family == "finite-masks" else -np.inf
    ),
    "distribution": _distribution,
    "probabilities": lambda values, family, rows: np.minimum(values, 1),
}


def _labels(declared: Input, family: str, draw: Draw, logits: Array | None) -> Array:
    """The last, a random, the likeliest and the first class in turn; never a masked one."""
    shape, classes = declared.shape(draw.sizes), draw.sizes[declared.into]
    turn = np.arange(int(np.prod(shape)))
    labels = draw.rng.integers(classes, size=turn.size)
    labels[turn % 5 == 0], labels[turn % 5 == 3] = classes - 1, 0
    if logits is not None:
        is_likeliest = (turn % 5 == 2) | (logits[turn, labels] < -1e4)
        labels = np.where(is_likeliest, logits.argmax(1), labels)
    if declared.ignored is not None and family != "none-ignored":
        labels[(turn % 3 == 1) | (family == "all-ignored")] = declared.ignored
    return labels.reshape(shape)
