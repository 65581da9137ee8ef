"""What an op's `validate` is made of."""

from opgauge.core.arrays import Array, Shape
from opgauge.ops.answer import Undefined


class Mismatch(Undefined):
    """The arguments do not fit together."""


def require_shape(name: str, array: Array | None, *shapes: Shape) -> None:
    if array is not None and array.shape not in shapes:
        wanted = " or ".join(dict.fromkeys(str(list(shape)) for shape in shapes))
        raise Mismatch(f"mismatched shapes: {name} has shape {list(array.shape)}, not {wanted}")


def require_broadcast(name: str, array: Array | None, shape: Shape) -> None:
    if array is None:
        return
    pairs = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or any(own not in (1, length) for own, length in pairs):
        raise Mismatch(
            f"mismatched shapes: {name} has shape {list(array.shape)}, "
            f"which does not broadcast to {list(shape)}"
        )
