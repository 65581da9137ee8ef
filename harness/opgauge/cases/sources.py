"""Turns a spec's description of a tensor into numbers."""

import math
from pathlib import Path

import numpy as np

from opgauge.cases.exact import exact
from opgauge.cases.model import Source, checked_shape
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError


def materialise(source: Source, rng: np.random.Generator, folder: Path) -> Array:
    """Raises `ValueError`, with a message for the user, if the description does not hold up."""
    shape = tuple(source.shape or ())
    if source.fill is not None:
        try:
            return np.broadcast_to(source.fill, shape)
        except ValueError:
            raise UsageError(
                f"mismatched shapes: fill does not broadcast to {source.shape}"
            ) from None
    if source.tile is not None:
        if source.tile.size == 0:
            raise UsageError("tile has no numbers to repeat")
        repeats = -(-math.prod(shape) // source.tile.size)
        return np.tile(source.tile.ravel(), repeats)[: math.prod(shape)].reshape(shape)
    if source.linspace:
        return np.linspace(*source.linspace, math.prod(shape)).reshape(shape)
    if source.normal:
        return rng.normal(*source.normal, shape)
    if source.uniform:
        return rng.uniform(*source.uniform, shape)
    if source.labels:
        return rng.integers(source.labels, size=shape)
    if source.op is not None:
        values = exact(source.op, source.of, **source.params)
    else:
        values = source.values if source.file is None else _read_npy(folder / source.file)
    if source.shape is None:
        return values
    if values.size != math.prod(shape):
        raise UsageError(f"mismatched shapes: {values.size} numbers do not make {source.shape}")
    return values.reshape(shape)


def _read_npy(path: Path) -> Array:
    try:  # mapped, so that the size is known before anything is read; this never unpickles
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # NumPy's header parser raises many kinds
        raise UsageError(f"{path} is not a .npy file of plain numbers: {error}") from None
    checked_shape(list(array.shape))
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{path} holds {array.dtype}, not real numbers; save bfloat16 as float32")
    return np.array(array)
