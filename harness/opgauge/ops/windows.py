"""Cuts a large call into chunks, along the named axes that its op does not mix."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from opgauge.core.arrays import Array, Shape, is_discrete, shortened
from opgauge.ops.op import Op

MOST_WHOLE = 2**19
"""A call with no more elements is one chunk, and its truths are kept."""
CHUNK = 2**16
"""Elements, unless one row is longer. A chunk's arrays then stay in the CPU's cache."""

Window = Mapping[str, range]
"""The positions of one chunk along each axis that is cut."""


@dataclass(frozen=True)
class Windows:
    op: Op
    rank: int
    lengths: Mapping[str, int]
    """Of the axes that are cut, the outermost first."""
    steps: Shape = ()

    @classmethod
    def of(
        cls,
        op: Op,
        tensors: Mapping[str, Array],
        params: Mapping[str, Any],
        convention: str | None = None,
        also_plain: bool = False,
    ) -> Self:
        """With `also_plain`, they suit the mathematics as well as the convention."""
        lead = tensors[op.lead]
        if lead.size <= MOST_WHOLE or not (op.separable and op.has_axis_for(lead.ndim, params)):
            return cls(op, lead.ndim, {})
        axes = op.axes(op.lead, lead.ndim, lead.ndim)
        whole = set(op.conventions[convention].whole_axes(axes) if convention else ())
        if also_plain or not (whole and op.along):  # or else it works along another axis instead
            whole |= op.mixed_axes(lead.ndim, params) | op.fixed_axes
            if op.tensors[op.lead].masks and lead.ndim > 1:  # the rest of its row tells a mask
                whole.add(axes[op.class_axis(lead.ndim, params)])
        sums_over = dict.fromkeys(axes, 0)
        for name, array in tensors.items():
            own = dict(zip(op.axes(name, array.ndim, lead.ndim), array.shape, strict=True))
            for axis, length in zip(axes, lead.shape, strict=True):
                if own.get(axis) != length:
                    sums_over[axis] += op.tensors[name].gradient
                    if is_discrete(array) or own.get(axis, 1) != 1:  # it is not just broadcast
                        whole.add(axis)
        # The axes that a gradient sums over are cut last, so that its sums are soon complete.
        order = [i for i, axis in enumerate(axes) if axis not in whole]
        order.sort(key=lambda i: sums_over[axes[i]])
        steps = shortened(lead.shape, CHUNK, order)
        cut = [i for i in order if steps[i] < lead.shape[i]]
        lengths = {axes[i]: lead.shape[i] for i in cut}
        return cls(op, lead.ndim, lengths, tuple(steps[i] for i in cut))

    @property
    def plan(self) -> tuple[tuple[str, int], ...]:
        """Each axis that is cut, with its step."""
        return tuple(zip(self.lengths, self.steps, strict=True))

    def __iter__(self) -> Iterator[Window]:
        along_each = (
            [range(start, min(start + step, length)) for start in range(0, length, step)]
            for length, step in zip(self.lengths.values(), self.steps, strict=True)
        )
        for ranges in itertools.product(*along_each):
            yield dict(zip(self.lengths, ranges, strict=True))

    def around(self, name: str, shape: Shape, element: int) -> Window:
        """The first window that holds this element of a whole tensor or output."""
        axes = self.op.axes(name, len(shape), self.rank)
        index = dict(zip(axes, map(int, np.unravel_index(element, shape)), strict=True))
        return next(w for w in self if all(index.get(axis, 0) in w[axis] for axis in w))

    def ranges(self, window: Window, name: str, shape: Shape) -> tuple[range, ...]:
        """Where the window lies in a whole tensor or output of this shape."""
        axes = zip(self.op.axes(name, len(shape), self.rank), shape, strict=True)
        return tuple(window[axis] if axis in window and n > 1 else range(n) for axis, n in axes)

    def cut(self, window: Window, name: str, array: Array) -> Array:
        if not (window and array.ndim):
            return array
        return array[tuple(slice(r.start, r.stop) for r in self.ranges(window, name, array.shape))]

    def lacking(self, name: str, shape: Shape) -> list[str]:
        """The cut axes that a whole tensor or output of this shape is broadcast or summed over."""
        own = dict(zip(self.op.axes(name, len(shape), self.rank), shape, strict=True))
        return [axis for axis in self.lengths if own.get(axis, 1) == 1]

    def ratio(self, window: Window, axes: list[str]) -> Fraction:
        """How many times as many elements the call has along these axes as the chunk has."""
        own = math.prod(len(window[axis]) for axis in axes)
        return Fraction(math.prod(self.lengths[axis] for axis in axes), own)

    def whole_shape(self, output: str, shape: Shape) -> Shape:
        """Of an output that has this shape in a chunk."""
        if not self.lengths:
            return shape
        axes = zip(self.op.axes(output, len(shape), self.rank), shape, strict=True)
        return tuple(self.lengths.get(axis, length) for axis, length in axes)
