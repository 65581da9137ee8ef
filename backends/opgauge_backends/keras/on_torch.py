from opgauge_backends.keras.adapter import KerasCalls
from opgauge_backends.torch.adapter import Torch


class Keras(KerasCalls, Torch):
    beneath = "torch"
