"""Small float32 inputs on which conventions show, the smallest first."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.core.errors import UsageError
from opgauge.ops.op import Op


def probes(op: Op, given: Mapping[str, Any]) -> Iterator[dict[str, Array]]:
    """They keep off kinks, where frameworks may differ and both be right."""
    rng = np.random.default_rng(0)
    weights = {
        k: np.asarray(v, np.float32)
        for k, v in given.items()
        if k in op.tensors and not isinstance(v, str)
    }
    if any(weight.ndim != 1 or not weight.size for weight in weights.values()):
        raise UsageError(
            "give each weight as a flat list, with one number for each class or column"
        )
    n = max([len(weight) for weight in weights.values()], default=2)
    n = n + 1 if n == 1 else n
    # With all axes alike, a wrong class axis gives a wrong number and not an error.
    shapes: list[Shape] = [(2, n), (1, n, n), (16, n), *([(3, n, n, n)] if n <= 16 else [])]
    for shape, spread in [(shape, spread) for spread in (2, 12) for shape in shapes]:
        if -len(shape) <= given.get("dim", -1) < len(shape):
            tensors = _required(op, given, shape, spread, rng)
            for name in (name for name in op.tensors if name in given):
                weight = weights.get(name, np.arange(1, n + 1, dtype=np.float32))
                is_flat = op.has_channels or name == "pos_weight"
                tensors[name] = weight if is_flat else np.broadcast_to(weight, shape).copy()
            yield tensors


def _required(
    op: Op, given: Mapping[str, Any], shape: Shape, spread: int, rng: np.random.Generator
) -> dict[str, Array]:
    x = np.round(rng.normal(0, spread, shape) * 2) / 2 + 0.25
    x.flat[:2] = -2.75, 1.25
    other: Array = np.round(rng.normal(0, 2, shape))
    if op.labels:
        other = rng.integers(shape[1], size=shape[:1] + shape[2:])
        if "ignore_index" in given:
            other.flat[0], other.flat[1] = given["ignore_index"], int(given["ignore_index"] == 0)
    elif op.name.startswith("binary"):
        other = (other >= 0) * 1.0
        if op.name == "binary_cross_entropy":
            x = np.minimum(1 / (1 + np.exp(-x)), 0.96875)
            x.flat[0], other.flat[0] = (1e-20 if spread > 2 else 0.25), 1
    elif op.name == "kl_div":
        x = x - np.log(np.exp(x).sum(-1, keepdims=True)) - 0.125
        other = np.exp(other) / np.exp(other).sum(-1, keepdims=True)
        other = np.log(other) if given.get("log_target") else other
    elif op.has_channels:
        other = np.linspace(0.25, 0.75, shape[1])
    arrays = zip(op.required, (x, other), strict=False)
    return {name: a if a.dtype.kind == "i" else a.astype(np.float32) for name, a in arrays}
