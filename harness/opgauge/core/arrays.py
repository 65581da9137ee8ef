"""Arrays and their shapes."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgauge.core.errors import UsageError

Array = NDArray[Any]
Shape = tuple[int, ...]
BLOCK = 2**18


def is_of_ml_dtypes(name: str) -> bool:
    return name.startswith(("bfloat", "float8"))


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if is_of_ml_dtypes(name):
        import ml_dtypes  # another environment may lack it, and can do without these formats

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def reuse_freed_pages() -> None:
    """Once glibc has freed a block this large, it stops handing smaller ones back to the system."""
    np.empty(2**24, np.uint8)


def is_discrete(array: Array) -> bool:
    """Whether it holds indices or booleans."""
    return array.dtype.kind in "iub"


def blocks(array: Array) -> Iterator[tuple[int, Array]]:
    """The flat array in short views, each with its start, so that temporaries stay small."""
    flat = array.reshape(-1)
    return ((start, flat[start : start + BLOCK]) for start in range(0, flat.size, BLOCK))


def same_bits(a: Array, b: Array) -> bool:
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    if a.size <= BLOCK:
        return a.tobytes() == b.tobytes()
    pairs = zip(blocks(a), blocks(b), strict=True)
    return all(x.tobytes() == y.tobytes() for (_, x), (_, y) in pairs)


def shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def parse_shape(text: str) -> Shape:
    try:
        return () if text == "scalar" else tuple(int(n) for n in text.lower().split("x"))
    except ValueError:
        raise UsageError(f"{text!r} is not a shape such as 4096x256") from None


def shortened(shape: Shape, limit: int, axes: Iterable[int]) -> Shape:
    """Shortens `axes`, in turn, until there are no more than `limit` elements."""
    lengths = list(shape)
    for axis in axes:
        if math.prod(lengths) > limit:
            lengths[axis] = max(1, limit // (math.prod(lengths) // lengths[axis]))
    return tuple(lengths)
