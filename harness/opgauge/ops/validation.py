"""What an op's `validate` is made of."""

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.ops.answer import Undefined


class Mismatch(Undefined):
    """The arguments do not fit together."""


def require_shape(name: str, array: Array | None, *shapes: Shape) -> None:
    if array is not None and array.shape not in shapes:
        wanted = " or ".join(dict.fromkeys(str(list(shape)) for shape in shapes))
        raise Mismatch(f"mismatched shapes: {name} has shape {list(array.shape)}, not {wanted}")


def require_signs(target: Array) -> None:
    if not np.all(np.abs(target) == 1):
        raise Undefined("a target is neither 1 nor -1")


def require_axis(input: Array, dim: int) -> None:
    if not -input.ndim <= dim < input.ndim:
        raise Mismatch(f"dim {dim} is out of range for an input of shape {list(input.shape)}")


def require_rows(name: str, array: Array) -> None:
    if array.ndim not in (1, 2):
        raise Mismatch(f"{name} should be one row or a batch of rows, not {list(array.shape)}")
    if not array.shape[-1]:
        raise Undefined("the rows are empty")


def require_broadcast(name: str, array: Array | None, shape: Shape) -> None:
    if array is None:
        return
    pairs = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or any(own not in (1, length) for own, length in pairs):
        raise Mismatch(
            f"mismatched shapes: {name} has shape {list(array.shape)}, "
            f"which does not broadcast to {list(shape)}"
        )
