"""What Keras adds to the adapter of the framework beneath it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import keras

from opgauge import Adapter, Unavailable, Unsupported
from opgauge.adapter import Dialect
from opgauge.core.arrays import Array
from opgauge_backends.keras import ops as calls
from opgauge_backends.keras.usual import USUAL

_HAS_X64 = hasattr(keras.config, "set_x64_mode")


class KerasCalls(Adapter):
    ops = vars(calls)  # each op is the function of its name
    composed = calls.COMPOSED
    usual = USUAL
    beneath: str

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        super().__init__(device, mode)
        if (chosen := keras.backend.backend()) != self.beneath:  # in the caller's process
            name = "keras" if chosen == "tensorflow" else f"keras:{chosen}"
            raise Unavailable(f"Keras has been imported on {chosen}, which is the backend {name}")

    def versions(self) -> dict[str, str]:
        beneath = {k: v for k, v in super().versions().items() if k != "optax"}
        return {"keras": keras.__version__, **beneath}

    def _needs_x64(self, dtype: str) -> bool:
        """Off TensorFlow, Keras narrows float64 in silence unless it is told not to."""
        return dtype == "float64" and self.beneath != "tensorflow"

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        with ExitStack() as stack:
            # First, as Keras would otherwise set a flag of JAX's for good.
            stack.enter_context(super().scope(dtype))
            if self._needs_x64(dtype) and _HAS_X64:
                stack.callback(keras.config.set_x64_mode, keras.config.x64_mode())
                keras.config.set_x64_mode("explicit_x64")
            yield

    def place(self, array: Array) -> Any:
        if self._needs_x64(array.dtype.name) and not _HAS_X64:
            raise Unsupported(f"Keras {keras.__version__} has float64 on TensorFlow alone")
        return super().place(array)

    def dialect(self, dtype: str) -> Dialect:
        own = super().dialect(dtype)
        settings = {"KERAS_BACKEND": self.beneath}
        settings |= {"KERAS_X64_MODE": "explicit_x64"} if self._needs_x64(dtype) else {}
        return replace(own, imports=f"import os; os.environ.update({settings})\n{own.imports}")
