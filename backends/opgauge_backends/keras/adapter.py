import keras

from opgauge import Unavailable
from opgauge_backends.keras import ops as calls
from opgauge_backends.keras.usual import USUAL
from opgauge_backends.tensorflow.adapter import TensorFlow


class Keras(TensorFlow):
    ops = vars(calls)  # each op is the function of its name
    composed = calls.COMPOSED
    usual = USUAL

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        super().__init__(device, mode)
        if (beneath := keras.backend.backend()) != "tensorflow":
            raise Unavailable(f"Keras is set to run on {beneath}; set KERAS_BACKEND=tensorflow")

    def versions(self) -> dict[str, str]:
        return {"keras": keras.__version__, **super().versions()}
