"""The exact answer, for callers who want the numbers and no verdict."""

from typing import Any

import numpy as np

from opgauge.cases.parameters import checked_params
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.ops.registry import find_op
from opgauge.ops.wide import WIDEST, as_float64


def exact(op: str, *args: Any, **kwargs: Any) -> Any:
    """The value of `op` in float64, for arguments as `torch.nn.functional` takes them.

    Several outputs come as a tuple. Raises `ValueError` where the mathematics has no answer.
    """
    definition = find_op(op)
    try:
        given = definition.signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise UsageError(f"{definition.name}: {error}") from None
    params = checked_params(
        definition, {k: v for k, v in given.items() if k in definition.defaults}
    )
    arrays = {k: as_array(v) for k, v in given.items() if k not in params and v is not None}
    # float64 is wide enough to hold narrower inputs' answers to many more digits than they have.
    wide = WIDEST if arrays[definition.lead].itemsize >= 8 else np.dtype(np.float64)
    answer = definition.evaluate(definition.typed(arrays), params, wide)
    with np.errstate(over="ignore", under="ignore"):
        outputs = tuple(as_float64(output.value) for output in answer.outputs)
    return outputs if len(outputs) > 1 else outputs[0]


def as_array(tensor: Any) -> Array:
    """NumPy cannot read a torch tensor that is bfloat16, has a gradient or is on a GPU."""
    if hasattr(tensor, "detach"):
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
        tensor = (tensor.float() if is_narrow else tensor).detach().cpu()
    return np.asarray(tensor)
