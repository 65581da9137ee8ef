"""What a backend implements. Judging, timing, sweeping and `check` all go through this."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from opgauge.dtypes import Array

Function = Callable[..., Any]


@dataclass(frozen=True)
class Dialect:
    """A framework's way to write a stand-alone script, as `str.format` templates."""

    imports: str = "import ml_dtypes\nimport numpy as np"
    tensor: str = "np.array({values}, '{dtype}').reshape({shape})"
    strided: str = (
        "np.lib.stride_tricks.as_strided(np.array({values}, '{dtype}')[{offset}:], {shape}, {bytes})"
    )
    """Empty for a framework that has no strides."""
    forward: str = "result = call({tensors})"
    backward: str = ""
    """Sets `result` to the gradient of `call` for the tensor `{wrt}`, given `upstream`."""
    numbers: str = "np.ravel({tensor}).astype(float).tolist()"


class Adapter:
    """A table of op functions, and a framework's way to run them. The defaults suit NumPy arrays.

    An adapter never repairs its framework: it makes the call that the framework's users make.
    """

    ops: ClassVar[Mapping[str, Function]] = {}
    """Each takes the op's tensors by position and its parameters by keyword, named as in torch."""
    composed: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """By op, the arguments that the framework's own call lacks; `input` if it has no such call."""
    differentiates = False
    compiles = False
    """Whether each new shape costs a compilation."""

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        """Raises `Unavailable` if the device is not there."""
        self.device, self.mode = device, mode

    def versions(self) -> dict[str, str]:
        """The version of each library on trial."""
        return {"numpy": np.__version__}

    def device_name(self) -> str:
        return self.device

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        """Surrounds all work in a dtype, and leaves the framework's settings as it found them."""
        return nullcontext()

    def place(self, array: Array) -> Any:
        """A tensor on the device, with the array's strides if the framework has strides."""
        return array

    def fetch(self, tensor: Any) -> Array:
        return np.asarray(tensor)

    def copy(self, tensor: Any) -> Any:
        """A tensor that an in-place function may overwrite."""
        return tensor.copy(order="K") if isinstance(tensor, np.ndarray) else tensor

    def forward(self, function: Function) -> Function:
        """`function(*tensors)` as this mode runs it."""
        return function

    def backward(self, function: Function, positions: tuple[int, ...]) -> Function:
        """`(upstream, *tensors) -> (value, gradients)`, for the tensors at `positions`."""
        raise NotImplementedError

    def synchronize(self, outputs: Any = None) -> None:
        """Waits for `outputs`, and raises if the device has failed."""

    def forget(self) -> None:
        """Frees compiled programs."""

    def dialect(self, dtype: str) -> Dialect:
        return Dialect() if dtype == "bfloat16" else Dialect(imports="import numpy as np")
