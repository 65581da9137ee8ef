"""The float32 inputs on which two frameworks are compared, the smallest first."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.errors import UsageError
from opgauge.ops.op import Op
from opgauge.ops.validation import Mismatch

MODERATE, LARGE, EXTREME = 2, 12, 60
"""The spreads of the values. The last reaches past where exp overflows."""


def probes(op: Op, given: Mapping[str, Any], spreads: Sequence[int]) -> list[dict[str, Array]]:
    rng = np.random.default_rng(0)
    names = [name for name in op.tensors if name in given]
    weights = {name: _flat(given[name]) for name in names if not isinstance(given[name], str)}
    params = {name: value for name, value in given.items() if name in op.defaults}
    lengths = {len(weight) for weight in weights.values()} - {1}
    if len(lengths) > 1:
        raise UsageError(f"{' and '.join(weights)} should have the same length")
    shapes = _shapes(op, max(lengths, default=0))
    found, misfit = [], f"{op.along} {given.get(op.along)} is out of range for ranks up to 4"
    for shape, spread in [(shape, spread) for spread in spreads for shape in shapes]:
        if not op.has_axis_for(len(shape), given):
            continue
        quarters = np.round(rng.normal(0, spread, shape) * 2) / 2 + 0.25
        quarters.flat[:2] = -2.75, 1.25
        if spread > MODERATE:  # so that the smallest input, too, shows what large values do
            quarters.flat[-2:] = -2 * spread - 0.25, 2 * spread + 0.25
        drawn = op.probe(quarters, np.round(rng.normal(0, 2, shape)), given, rng)
        arrays = zip(op.required, drawn, strict=False)
        tensors = {name: a if is_discrete(a) else a.astype(np.float32) for name, a in arrays}
        lists = {k: weights.get(k, np.arange(1, shape[-1] + 1, dtype=np.float32)) for k in names}
        if misfit := _misfit(op, tensors | lists, params):  # it may take a weight for each element
            lists = {k: np.broadcast_to(weight, shape).copy() for k, weight in lists.items()}
        if not _misfit(op, tensors | lists, params):
            found.append(tensors | lists)
    if not found:
        raise UsageError(misfit)
    return found


def _flat(weight: Any) -> Array:
    try:
        array = np.asarray(weight, np.float32)
    except (TypeError, ValueError):
        array = np.empty(0, np.float32)
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise UsageError(
            "give each weight as a flat list, with one number for each class or column"
        )
    return array


def _shapes(op: Op, weights: int) -> list[Shape]:
    """With all axes alike, a wrong class axis gives a wrong number and not an error."""
    small, n = (weights, weights) if weights else (2, 4)
    batch = 2 if op.along else 1  # along an axis of length 1 there is nothing to compare
    shapes: list[Shape] = [(2, small), (batch, small, small), (16, n)]
    shapes += [(2, n, n, n)] if n <= 16 else []
    taken = [shape for shape in shapes if len(shape) in op.ranks]
    rank = max(op.ranks)
    return taken if taken[1:] else [(2,) * (rank - 1) + (small,), (8,) * (rank - 1) + (n,)]


def _misfit(op: Op, tensors: Mapping[str, Array], params: Mapping[str, Any]) -> str:
    try:
        op.require_fit(tensors, params)
    except Mismatch as mismatch:
        return str(mismatch)
    return ""
