"""Floating-point formats, and the precision of each tensor of a call."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opgauge.core.arrays import Array, blocks, numpy_dtype
from opgauge.core.errors import choose

DEFAULT_DTYPES = ("float16", "bfloat16", "float32", "float64")
_ALIASES = {"half": "float16", "fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
_ALIASES |= {"double": "float64", "fp64": "float64"}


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
        return self if self.bits >= 32 else FORMATS["float32"]

    @property
    def may_flush(self) -> bool:
        """Hardware flushes subnormals to zero, but not those that are normal in float32."""
        return self.smallest_subnormal < FORMATS["float32"].smallest_normal

    @cached_property
    def has_infinity(self) -> bool:
        return bool(np.isinf(self.round(np.inf)))

    def holds(self, other: "Format") -> bool:
        return self.eps <= other.eps and self.max >= other.max

    def round(self, values: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(self.dtype, order="C")

    def stored(self, array: Array) -> Array:
        """Rounded, but not copied if it is in this format already."""
        is_stored = isinstance(array, np.ndarray) and array.dtype == self.dtype
        return array if is_stored and array.flags.c_contiguous else self.round(array)

    def flushed(self, array: Array) -> Array:
        """With zeros for its subnormals. It is the same array if it has none."""
        result = array
        for start, block in blocks(array):
            sizes = np.abs(block.astype(np.float64))
            if (found := np.flatnonzero((sizes != 0) & (sizes < self.smallest_normal))).size:
                result = array.copy() if result is array else result
                result.flat[start + found] = 0
        return result

    def ulp(self, values: ArrayLike) -> Array:
        """The spacing of this format at each of the float64 `values`."""
        size = np.minimum(np.fmax(np.abs(values), self.smallest_normal), self.max)
        return np.ldexp(self.eps, np.frexp(size)[1] - 1)


class _Formats(Mapping[str, Format]):
    """Each is looked up when it is first used, as ml_dtypes may take half a second to import."""

    _NAMES = (*DEFAULT_DTYPES, "float8_e4m3fn", "float8_e5m2")

    def __getitem__(self, name: str) -> Format:
        if name not in self._NAMES:
            raise KeyError(name)
        return _format(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._NAMES)

    def __len__(self) -> int:
        return len(self._NAMES)


@cache
def _format(name: str) -> Format:
    dtype = numpy_dtype(name)
    # For NumPy's own formats, `ml_dtypes.finfo` only asks NumPy.
    info = (np if dtype.isbuiltin == 1 else import_module("ml_dtypes")).finfo(dtype)
    limits = (info.eps, info.smallest_subnormal, info.smallest_normal, info.max)
    return Format(name, info.bits, *map(float, limits))


FORMATS = _Formats()


@dataclass(frozen=True)
class Precision:
    """The formats of one call. Each tensor is stored in its own, and all are computed in one."""

    on_trial: Format
    pinned: Mapping[str, Format] = field(default_factory=dict)
    """The tensors and outputs that keep their format, whichever is on trial."""

    def storage(self, name: str) -> Format:
        """Of a tensor and its gradient, or of an output and its upstream."""
        return self.pinned.get(name, self.on_trial)

    @property
    def computation(self) -> Format:
        """The narrowest that a sound implementation computes in. Eight bits are for storage."""
        return self.on_trial if self.on_trial.bits >= 16 else FORMATS["bfloat16"]


def dtype_name(dtype: object) -> str:
    """The name of a dtype, given as text or as any framework's dtype object."""
    text = str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))
    text = text.removeprefix("torch.")
    return choose("dtype", _ALIASES.get(text.lower(), text), FORMATS)
