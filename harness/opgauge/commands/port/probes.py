"""The float32 inputs on which two frameworks are compared, the smallest first."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.errors import UsageError
from opgauge.ops.op import Op
from opgauge.ops.validation import Mismatch


def probes(op: Op, given: Mapping[str, Any]) -> Iterator[dict[str, Array]]:
    rng = np.random.default_rng(0)
    names = [name for name in op.tensors if name in given]
    weights = {k: np.asarray(given[k], np.float32) for k in names if not isinstance(given[k], str)}
    if any(weight.ndim != 1 or not weight.size for weight in weights.values()):
        raise UsageError(
            "give each weight as a flat list, with one number for each class or column"
        )
    n = max([2, *map(len, weights.values())])
    # With all axes alike, a wrong class axis gives a wrong number and not an error.
    shapes: list[Shape] = [(2, n), (1, n, n), (16, n), *([(3, n, n, n)] if n <= 16 else [])]
    for shape, spread in [(shape, spread) for spread in (2, 12) for shape in shapes]:
        if op.has_axis_for(len(shape), given):
            quarters = np.round(rng.normal(0, spread, shape) * 2) / 2 + 0.25
            quarters.flat[:2] = -2.75, 1.25
            drawn = op.probe(quarters, np.round(rng.normal(0, 2, shape)), given, rng)
            arrays = zip(op.required, drawn, strict=False)
            tensors = {name: a if is_discrete(a) else a.astype(np.float32) for name, a in arrays}
            lists = {k: weights.get(k, np.arange(1, n + 1, dtype=np.float32)) for k in names}
            try:
                op.require_fit(tensors | lists, {k: given[k] for k in given if k in op.defaults})
            except Mismatch:  # it takes a weight for each element
                lists = {k: np.broadcast_to(weight, shape).copy() for k, weight in lists.items()}
            yield tensors | lists
