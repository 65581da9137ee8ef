"""Sorts a tensor's elements without an index or a float64 copy of them all."""

from collections.abc import Iterator

import numpy as np

from opgauge.core.arrays import Array, blocks
from opgauge.ops.wide import as_float64

_MOST_EDGES = 100
"""So that a byte holds the number of a range."""
_DRAWS_PER_EDGE = 64


def places_in_order(array: Array) -> Array:
    """Where each element comes in a stable sort."""
    places, done = np.empty(array.size, np.int32), 0
    for each in _in_order(array):
        places[each], done = np.arange(done, done + each.size), done + each.size
    return places


def _in_order(array: Array) -> Iterator[Array]:
    """The flat positions by rising value. A large array is sorted one range of values at a time."""
    ranges = _ranges(array)
    for number in range(int(ranges.max()) + 1):
        found = (start + np.flatnonzero(block == number) for start, block in blocks(ranges))
        if number % 2:
            yield from found
        else:
            inside = np.concatenate(list(found))
            yield inside[as_float64(array.reshape(-1)[inside]).argsort(kind="stable")]


def _ranges(array: Array) -> Array:
    """The number of each element's range of values. An odd one is a single value, on an edge."""
    ranges, count = np.zeros(array.size, np.uint8), sum(1 for _ in blocks(array))
    if count > 1:
        picks = np.random.default_rng(0).integers(
            array.size, size=(min(count, _MOST_EDGES), _DRAWS_PER_EDGE)
        )
        drawn = np.sort(as_float64(array.reshape(-1)[picks]), axis=None)
        edges = np.unique(drawn[::_DRAWS_PER_EDGE])
        for start, block in blocks(array):
            values = as_float64(block)
            sides = np.searchsorted(edges, values), np.searchsorted(edges, values, "right")
            ranges[start : start + block.size] = sides[0] + sides[1]
    return ranges
