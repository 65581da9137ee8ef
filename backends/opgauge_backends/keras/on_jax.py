from opgauge_backends.jax.adapter import Jax
from opgauge_backends.keras.adapter import KerasCalls


class Keras(KerasCalls, Jax):
    beneath = "jax"
