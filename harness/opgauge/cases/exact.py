"""The exact answer, for callers who want the numbers and no verdict."""

from typing import Any

import numpy as np

from opgauge.cases.parameters import as_tensors, checked_params
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.ops.registry import find_op
from opgauge.ops.wide import QUAD, rough


def exact(op: str, *args: Any, **kwargs: Any) -> Array:
    """The value of `op` in float64, for arguments as `torch.nn.functional` takes them.

    Raises `ValueError` where the mathematics has no answer.
    """
    definition = find_op(op)
    try:
        given = definition.signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise UsageError(f"{definition.name}: {error}") from None
    params = checked_params(
        definition, {k: v for k, v in given.items() if k in definition.defaults}
    )
    arrays = {k: _array(v) for k, v in given.items() if k not in params and v is not None}
    # float64 is wide enough to hold narrower inputs' answers to many more digits than they have.
    wide = QUAD if arrays["input"].itemsize >= 8 else np.dtype(np.float64)
    answer = definition.evaluate(as_tensors(definition, arrays), params, wide)
    with np.errstate(over="ignore", under="ignore"):
        return rough(answer.value.value)


def _array(tensor: Any) -> Array:
    """NumPy cannot read a torch tensor that is bfloat16, has a gradient or is on a GPU."""
    if hasattr(tensor, "detach"):
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
        tensor = (tensor.float() if is_narrow else tensor).detach().cpu()
    return np.asarray(tensor)
