"""Messages between the harness and a worker, which may have another version of NumPy."""

import pickle
from typing import IO, Any

import numpy as np

from opgauge.core.arrays import Array, numpy_dtype


def _array(dtype: str, shape: tuple[int, ...], data: bytes) -> Array:
    return np.frombuffer(data, numpy_dtype(dtype)).reshape(shape)


def _bytes_of(array: Array) -> pickle.PickleBuffer:
    """Without a copy, as the pickler keeps all that it has written until it is done."""
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return pickle.PickleBuffer(flat.data.toreadonly())


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _array, (value.dtype.name, value.shape, _bytes_of(value))
        return NotImplemented


def send(pipe: IO[bytes], message: Any) -> None:
    _Pickler(pipe, protocol=5).dump(message)
    pipe.flush()
