"""What a family draws its inputs from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opgauge.core.arrays import Array, Shape
from opgauge.core.formats import FORMATS, Format

TAIL = 3
"""How many last elements or rows hold all of the loss in the `tail` families."""


@dataclass(frozen=True)
class Draw:
    """A seeded source of float64 arrays of one shape, to be rounded to `format`."""

    rng: np.random.Generator
    shape: Shape
    format: Format
    params: Mapping[str, Any]
    """The parameters that the case states; the others are at their defaults."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Of every axis of a reference's tensors."""

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def largest_addend(self) -> float:
        """A size that the dtype can weight, and its accumulator can sum over the whole array."""
        return min(self.format.max, self.format.accumulator.max / max(1, self.count)) / 32

    def normal(self, deviation: float = 1.0) -> Array:
        return self.rng.normal(0, deviation, self.shape)

    def uniform(self, low: float, high: float) -> Array:
        """One value from each of `count` equal slices of the range, so that none is missed."""
        order, values = self._order(), self.rng.random(self.count)
        values += order  # in place, as a tensor may be large
        values *= high - low
        values /= max(1, self.count)
        values += low
        return values.reshape(self.shape)

    def magnitudes(self, low: float, high: float) -> Array:
        """Positive values, as many in each binade."""
        values = self.uniform(math.log2(low), math.log2(high))
        return np.minimum(np.exp2(values, out=values), high, out=values)

    def signs(self) -> Array:
        return np.where(self.chance(0.5), -1.0, 1.0)

    def chance(self, probability: float) -> Array:
        return self.rng.random(self.shape) < probability

    def among(self, values: ArrayLike) -> Array:
        """Each of `values` about equally often, in a random order."""
        pool = self.rng.permutation(np.asarray(values))
        return pool[self._order() % pool.size].reshape(self.shape)

    def _order(self) -> Array:
        order = np.arange(self.count, dtype=np.int32)
        self.rng.shuffle(order)
        return order

    def rounded(self, values: ArrayLike) -> Array:
        return self.format.round(values).astype(np.float64)

    def in_tail(self) -> Array:
        return (np.arange(self.count) >= self.count - TAIL).reshape(self.shape)

    def exp_limits(self) -> Array:
        """Values of both signs around where exp(x) or exp(2x) overflows, underflows or is lost."""
        limits = [
            abs(math.log(edge)) / divisor
            for format in {self.format: 0, self.format.accumulator: 0, FORMATS["float32"]: 0}
            for edge in (format.max, format.smallest_normal, format.smallest_subnormal, format.eps)
            for divisor in (1, 2)
        ]
        return self.signs() * (self.among(limits) + self.uniform(-1.5, 1.5))

    def weights(self, shape: Shape) -> Array:
        """Uneven positive weights."""
        return np.exp2(self.rng.uniform(-3, 2, shape))


Family = Callable[[Draw], dict[str, Array]]
"""Draws the tensors that an op requires."""

Companion = Callable[[Draw, Mapping[str, Array]], Array]
"""Draws one more tensor, given those of the family."""


def by_position(
    names: tuple[str, ...], draws: Mapping[str, Callable[[Draw], tuple[Array, ...]]]
) -> dict[str, Family]:
    """Families of functions that each return the tensors of these names, in this order."""

    def family(arrays: Callable[[Draw], tuple[Array, ...]]) -> Family:
        return lambda draw: dict(zip(names, arrays(draw), strict=True))

    return {name: family(arrays) for name, arrays in draws.items()}
