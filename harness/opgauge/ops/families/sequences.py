"""Frames of log-probabilities with the labels that they should spell, for CTC."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.ops.families.draw import Companion, Draw, Family

_MOST_CELLS = 2**20
"""Frames times sequences times labels, which is what the exact answer costs."""


@dataclass(frozen=True)
class Batch:
    """(N, S) labels, with how many frames and how many labels each sequence has."""

    labels: Array
    frames: Array
    lengths: Array

    @property
    def is_label(self) -> Array:
        return np.arange(self.labels.shape[1]) < self.lengths[:, None]

    @property
    def earliest(self) -> Array:
        """The first frame at which each label can stand, as a repeat needs a blank before it."""
        repeats = np.diff(self.labels, prepend=-1) == 0
        return np.cumsum(1 + repeats, 1) - 1

    @property
    def needed(self) -> Array:
        """The fewest frames that have an alignment."""
        return np.where(self.is_label, self.earliest + 1, 0).max(1)


Batches = Callable[[Draw], Batch]
Frames = Callable[[Draw, Batch], Array]
"""Both are given a draw of shape (T, N, C)."""


def _blank(draw: Draw) -> int:
    return int(draw.params.get("blank", 0))


def _alphabet(draw: Draw) -> Array:
    """Unless the blank is stated, the last class is no label, as a kernel may take it for that."""
    classes = np.arange(draw.shape[2])
    letters = classes[classes != _blank(draw)]
    if "blank" not in draw.params and letters.size > 1:
        return letters[:-1]
    return letters if letters.size else classes


def _unequal(draw: Draw) -> Batch:
    """The first sequence has no padding.

    The others' is made of valid labels, and any of the labels fit in any of the frames. So the
    batch stays valid when a call pattern flips or repeats one of its tensors.
    """
    frames, count, classes = draw.shape
    width = max(1, min(frames // 3, _MOST_CELLS // (frames * count)))
    labels = replace(draw, shape=(count, width)).among(_alphabet(draw))
    used = draw.rng.integers(2 * width - 1, frames + 1, count)
    lengths = draw.rng.integers(1, width + 1, count)
    used[0], lengths[0] = frames, width
    return Batch(labels, used, lengths * (classes > 1))


def _repeats(draw: Draw) -> Batch:
    """Two letters, so that half of the labels repeat; in the first sequence, all of them."""
    batch = _unequal(draw)
    labels = draw.rng.choice(_alphabet(draw)[[0, -1]], batch.labels.shape)
    labels[0] = labels[0, 0]
    return replace(batch, labels=labels)


def _tight(draw: Draw) -> Batch:
    """Just enough frames for one alignment."""
    batch = _repeats(draw)
    return replace(batch, frames=batch.needed)


def _impossible(draw: Draw) -> Batch:
    """Every second sequence lacks one frame. If it has a repeat, its labels alone would fit."""
    batch = _repeats(draw)
    is_short = (np.arange(len(batch.frames)) % 2 == 0) & (batch.needed > 1)
    return replace(batch, frames=np.where(is_short, batch.needed - 1, batch.frames))


def _empty(draw: Draw) -> Batch:
    batch = _unequal(draw)
    return replace(batch, lengths=batch.lengths * (np.arange(len(batch.lengths)) % 2))


def _junk_labels(draw: Draw) -> Batch:
    batch = _unequal(draw)
    junk = draw.rng.choice([-100, -1, _blank(draw), draw.shape[2]], batch.labels.shape)
    return replace(batch, labels=np.where(batch.is_label, batch.labels, junk))


def _normalised(logits: Array) -> Array:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _on_path(draw: Draw, batch: Batch) -> Array:
    """One alignment, which spreads the labels over the frames."""
    path = np.full(draw.shape[:2], _blank(draw))
    sequence, position = np.nonzero(batch.is_label)
    frame = batch.earliest[sequence, position] * batch.frames[sequence] // batch.needed[sequence]
    path[frame, sequence] = batch.labels[sequence, position]
    return path[..., None] == np.arange(draw.shape[2])


def _spread(deviation: float) -> Frames:
    return lambda draw, batch: _normalised(draw.normal(deviation))


def _confident(draw: Draw, batch: Batch) -> Array:
    """As after training: from fairly to wholly sure of one alignment."""
    margins = replace(draw, shape=(draw.shape[1], 1)).magnitudes(6, 40)
    return _normalised(draw.normal() + margins * _on_path(draw, batch))


def _blanks(draw: Draw, batch: Batch) -> Array:
    """As early in training: sure of the blank everywhere, so that each label costs about 90."""
    return _normalised(draw.normal() + 90 * (np.arange(draw.shape[2]) == _blank(draw)))


def _masked(draw: Draw, batch: Batch) -> Array:
    is_masked = draw.chance(0.3) & ~_on_path(draw, batch)
    is_masked &= ~is_masked.all(-1, keepdims=True)
    return _normalised(np.where(is_masked, -np.inf, draw.normal(2)))


def _finite_masks(draw: Draw, batch: Batch) -> Array:
    """Masks of -1e9, where the dtype holds that, and of the dtype's minimum."""
    lowest = -draw.format.max
    masks = replace(draw, shape=(draw.shape[1], 1)).among([max(-1e9, lowest), lowest])
    return np.maximum(_masked(draw, batch), masks)


def _unnormalised(draw: Draw, batch: Batch) -> Array:
    return draw.normal(2) + replace(draw, shape=(*draw.shape[:2], 1)).normal(4)


def _padded_with(junk: Callable[[Draw], Array]) -> Frames:
    def frames(draw: Draw, batch: Batch) -> Array:
        is_used = np.arange(draw.shape[0])[:, None] < batch.frames
        return np.where(is_used[..., None], _normalised(draw.normal(2)), junk(draw))

    return frames


def _nan(draw: Draw, batch: Batch) -> Array:
    """Every third sequence starts with a frame of NaN, which must come out in it alone."""
    log_probs = _normalised(draw.normal(2))
    log_probs[0, ::3] = np.nan
    return log_probs


def _family(batches: Batches, frames: Frames) -> Family:
    def family(draw: Draw) -> dict[str, Array]:
        if len(draw.shape) < 2 or not draw.count:  # the op says what is amiss with the shape
            return dict.fromkeys(_NAMES, np.zeros(draw.shape))
        sequences = draw.shape[1:-1]
        flat = replace(draw, shape=(draw.shape[0], math.prod(sequences), draw.shape[-1]))
        batch = batches(flat)
        arrays = (
            frames(flat, batch).reshape(draw.shape),
            batch.labels.reshape(*sequences, -1),
            batch.frames.reshape(sequences),
            batch.lengths.reshape(sequences),
        )
        return dict(zip(_NAMES, arrays, strict=True))

    return family


_NAMES = ("log_probs", "targets", "input_lengths", "target_lengths")
CTC_FAMILIES = {
    "normal": _family(_unequal, _spread(2)),
    "flat": _family(_unequal, _spread(0)),
    "wide": _family(_unequal, _spread(12)),
    "confident": _family(_unequal, _confident),
    "blanks": _family(_unequal, _blanks),
    "repeats": _family(_repeats, _spread(2)),
    "tight": _family(_tight, _spread(2)),
    "impossible": _family(_impossible, _spread(2)),
    "empty-targets": _family(_empty, _spread(2)),
    "masked": _family(_unequal, _masked),
    "finite-masks": _family(_unequal, _finite_masks),
    "unnormalised": _family(_unequal, _unnormalised),
    "junk-padding": _family(_junk_labels, _padded_with(lambda draw: draw.uniform(-99, 99))),
    "nan-padding": _family(_unequal, _padded_with(lambda draw: draw.among([np.nan, -np.inf]))),
    "nan": _family(_unequal, _nan),
}


def _concatenated(draw: Draw, drawn: Mapping[str, Array]) -> Array:
    targets = drawn["targets"]
    return targets[np.arange(targets.shape[-1]) < drawn["target_lengths"][..., None]]


CTC_TARGETS: dict[str, Companion] = {"concatenated": _concatenated}


def ctc_probe(
    quarters: Array, _: Array, given: Mapping[str, Any], rng: np.random.Generator
) -> tuple[Array, ...]:
    """It has a shape of its own, with as many sequences as frames so that either layout runs.

    Where the quarters are large and `zero_infinity` is set, one sequence has no alignment.
    """
    side = 6 if quarters.size < 32 else 9
    shape = (side, side, max(4, given.get("blank", 0) + 1))
    is_hard = given.get("zero_infinity") and np.abs(quarters).max() > 10
    family = CTC_FAMILIES["impossible" if is_hard else "repeats"]
    stated = {"blank": given["blank"]} if given.get("blank") else {}
    return tuple(family(Draw(rng, shape, FORMATS["float32"], stated)).values())
