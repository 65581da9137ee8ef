"""What Keras adds to the adapter of the framework beneath it."""

from dataclasses import replace

import keras

from opgauge import Adapter, Unavailable
from opgauge.adapter import Dialect
from opgauge_backends.keras import ops as calls
from opgauge_backends.keras.usual import USUAL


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

    def dialect(self, dtype: str) -> Dialect:
        own, setting = super().dialect(dtype), f"os.environ['KERAS_BACKEND'] = {self.beneath!r}"
        return replace(own, imports=f"import os; {setting}\n{own.imports}")
