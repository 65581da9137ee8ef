"""The four floating-point formats on trial."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opgauge.errors import UsageError, choose

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    eps: float
    smallest_subnormal: float
    smallest_normal: float
    max: float

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.name)

    @property
    def is_half(self) -> bool:
        return self.bits == 16

    @property
    def accumulator(self) -> "Format":
        """The narrowest format that a sound implementation sums in."""
        return FORMATS["float32"] if self.is_half else self

    @property
    def may_flush(self) -> bool:
        """Hardware flushes subnormals to zero in every format but float16."""
        return self.name != "float16"

    def holds(self, other: "Format") -> bool:
        return self.eps <= other.eps and self.max >= other.max

    def round(self, values: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(self.dtype, order="C")

    def ulp(self, values: ArrayLike) -> Array:
        """The spacing of this format at each of the float64 `values`."""
        size = np.clip(np.nan_to_num(np.abs(values)), self.smallest_normal, self.max)
        return np.ldexp(self.eps, np.frexp(size)[1] - 1)


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # slow to import, and another environment may lack it

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def _format(name: str, exponent_bits: int, fraction_bits: int) -> Format:
    eps, top = 2.0**-fraction_bits, 2 ** (exponent_bits - 1) - 1
    normal = 2.0 ** (1 - top)
    return Format(
        name, 1 + exponent_bits + fraction_bits, eps, normal * eps, normal, (2 - eps) * 2.0**top
    )


FORMATS = {
    layout[0]: _format(*layout)
    for layout in (("float16", 5, 10), ("bfloat16", 8, 7), ("float32", 8, 23), ("float64", 11, 52))
}
_ALIASES = {
    "half": "float16",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "double": "float64",
    "fp64": "float64",
}


def dtype_name(dtype: object) -> str:
    """The name of a dtype, given as text or as any framework's dtype object."""
    text = str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))
    text = text.removeprefix("torch.")
    return choose("dtype", _ALIASES.get(text.lower(), text), FORMATS)


def is_labels(array: Array) -> bool:
    return array.dtype.kind in "iu"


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
