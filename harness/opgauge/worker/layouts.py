"""Memory layouts. Each returns a fresh array of the same values, with other strides."""

from collections.abc import Callable

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import Unsupported

_FILLER = 3  # in the gaps, where a kernel that ignores strides will read it
_GUARD = 4096
"""Elements after a buffer: more than a kernel's block."""
_INT32_RANGE = 2**31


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


def _after(count: int) -> Callable[[Array], Array]:
    """Contiguous, but not at the start of its buffer."""

    def layout(array: Array) -> Array:
        buffer = np.concatenate([np.full(count, _FILLER, array.dtype), array.ravel()])
        return buffer[count:].reshape(array.shape)

    return layout


def _expanded(index: Callable[[int], tuple[object, ...]]) -> Callable[[Array], Array]:
    """A part of the array, repeated with stride 0. This alone changes an array's values."""
    return lambda array: np.broadcast_to(np.array(array[index(array.ndim)]), array.shape)  # type: ignore[index]


def distant(array: Array) -> Array:
    """The last row lies 2³¹ elements from the first. Pages that are not touched cost nothing.

    As much room lies before the first, so that an offset that wraps round reads zeros.
    """
    if array.ndim == 0 or len(array) < 2:
        return array.copy()
    step = -(-_INT32_RANGE // (len(array) - 1))
    try:
        buffer = np.zeros(_INT32_RANGE + step * (len(array) - 1) + array.size, array.dtype)
    except MemoryError:
        raise Unsupported("there is no room for rows that lie so far apart") from None
    view = view_of(buffer, array, [step, *in_memory(array.copy())[1][1:]], _INT32_RANGE)
    view[...] = array
    return view


LAYOUTS: dict[str, Callable[[Array], Array]] = {
    layout.__name__: layout for layout in (contiguous, transposed, permuted, sliced, padded)
}
"""Those that a spec may name."""
EXPANDED = {
    "expanded": _expanded(lambda rank: (slice(1),)[:rank]),
    "expanded-last": _expanded(lambda rank: (..., slice(1))[: 2 * rank]),
    "expanded-all": _expanded(lambda rank: (slice(1),) * rank),
}
_ALL = {**LAYOUTS, **EXPANDED, "offset": _after(128), "unaligned": _after(1), "distant": distant}


def laid_out(array: Array, layout: str, guard: float | None = None) -> Array:
    """With a `guard`, its buffer goes on past its end with that value, or with index 0."""
    view = _ALL[layout](array)
    if guard is None or layout == "distant" or not array.size:
        return view
    memory, strides, offset = in_memory(view)
    room = _GUARD + max(0, array.size - memory.size)
    after = np.full(room, 0 if is_discrete(array) else guard, array.dtype)
    return view_of(np.concatenate([memory, after]), array, strides, offset)


def view_of(memory: Array, like: Array, strides: list[int], offset: int) -> Array:
    size = like.itemsize
    return np.ndarray(like.shape, like.dtype, memory, offset * size, [n * size for n in strides])


def in_memory(view: Array) -> tuple[Array, list[int], int]:
    """The flat buffer behind an array of one of these layouts, and its strides and offset there."""
    memory = (view if view.base is None else view.base).ravel(order="K")
    offset = (view.ctypes.data - memory.ctypes.data) // view.itemsize
    return memory, [stride // view.itemsize for stride in view.strides], offset
