from opgauge_backends.keras.adapter import KerasCalls
from opgauge_backends.tensorflow.adapter import TensorFlow


class Keras(KerasCalls, TensorFlow):
    beneath = "tensorflow"
