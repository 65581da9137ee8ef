"""Memory layouts. Each returns a fresh array of the same values, with other strides."""

from collections.abc import Callable

import numpy as np

from opgauge.core.arrays import Array

_FILLER = 3  # in the gaps, where a kernel that ignores strides will read it


def contiguous(array: Array) -> Array:
    return array.copy()


def transposed(array: Array) -> Array:
    """The first axis varies fastest."""
    return array.copy(order="F")


def permuted(array: Array) -> Array:
    """Axis 1 varies fastest: channels-last memory, viewed as channels-first."""
    if array.ndim < 3:
        return array.copy(order="F")
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def sliced(array: Array) -> Array:
    """Every second element of a longer array."""
    if array.ndim == 0:
        return array.copy()
    return np.stack([array, np.full_like(array, _FILLER)], -1)[..., 0]


def padded(array: Array) -> Array:
    """Unaligned rows cut from longer ones."""
    if array.ndim == 0:
        return array.copy()
    longer = np.full((*array.shape[:-1], array.shape[-1] + 3), _FILLER, array.dtype)
    longer[..., 1:-2] = array
    return longer[..., 1:-2]


LAYOUTS: dict[str, Callable[[Array], Array]] = {
    layout.__name__: layout for layout in (contiguous, transposed, permuted, sliced, padded)
}


def in_memory(view: Array) -> tuple[Array, list[int], int]:
    """The flat buffer behind an array of one of these layouts, and its strides and offset there."""
    memory = (view if view.base is None else view.base).ravel(order="K")
    offset = (view.ctypes.data - memory.ctypes.data) // view.itemsize
    return memory, [stride // view.itemsize for stride in view.strides], offset
