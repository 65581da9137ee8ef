"""Probes for a reference, whose inputs can be remade without one hard trait at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from opgauge.core.arrays import Array
from opgauge.engine.attempt import Attempt
from opgauge.judge.clues import Clue
from opgauge.ops.reference import Reference
from opgauge.ops.wide import finite

_UNBOUNDED = ("values", "weights", "logits")
"""The kinds that may hold any number, so that a changed one is still valid."""


def _row_sizes(array: Array) -> Array:
    return np.abs(finite(array)).max(-1, keepdims=True, initial=0)


def _without_zeros(array: Array) -> Array:
    return np.where(array == 0, np.cos(np.arange(array.size)).reshape(array.shape), array)


def _centred(array: Array) -> Array:
    mean = array.mean(-1, keepdims=True)
    return np.where(np.abs(mean) > 4 * array.std(-1, keepdims=True), array - mean, array)


def _scaled_up(array: Array) -> Array:
    sizes = _row_sizes(array)
    return array / np.where((sizes > 0) & (sizes < 0.25), sizes, 1)


def _scaled_down(array: Array) -> Array:
    sizes = _row_sizes(array)
    return array / np.where(sizes > 8, sizes / 4, 1)


_REMAKES: dict[Clue, Callable[[Array], Array]] = {
    Clue.ZEROS: _without_zeros,
    Clue.TINY_VALUES: _scaled_up,
    Clue.LARGE_VALUES: _scaled_down,
    Clue.SHARED_MEAN: _centred,
}


def remade(failing: Attempt) -> Iterator[tuple[Clue, Attempt | None]]:
    """For each trait that the inputs have, the attempt without it."""
    op, tensors = failing.trial.op, failing.trial.tensors
    if not isinstance(op, Reference):
        return
    names = [k for k, each in op.inputs.items() if each.kind in _UNBOUNDED and each.axes]
    before = {name: tensors[name].astype(np.float64) for name in names}
    for clue, remake in _REMAKES.items():
        with np.errstate(all="ignore"):
            after = {name: remake(array) for name, array in before.items()}
        if not all(np.array_equal(before[k], after[k], equal_nan=True) for k in names):
            yield clue, failing.varied(tensors={**tensors, **after})
