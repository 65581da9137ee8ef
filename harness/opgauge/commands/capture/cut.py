"""Which rows of a call's tensors are kept. Named axes keep the tensors in step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from opgauge.adapter import Window
from opgauge.cases.model import checked_shape
from opgauge.core.arrays import Shape
from opgauge.core.errors import Unsupported
from opgauge.ops.op import Op


@dataclass(frozen=True)
class Cut:
    lead: str
    axes: Mapping[str, list[str]]
    """Of each tensor, once it is broadcast."""
    shapes: Mapping[str, Shape]
    lengths: Mapping[str, int]
    """Of each axis, in the model."""
    kept: Mapping[str, range]

    @classmethod
    def of(cls, op: Op, params: Mapping[str, Any], shapes: Mapping[str, Shape], most: int) -> "Cut":
        """The first rows, up to `most` elements. One row is kept, however long it is."""
        if any(0 in shape for name, shape in shapes.items() if op.tensors[name].kind == "float"):
            raise Unsupported("a tensor is empty")
        alike = [name for name in shapes if op.tensors[name].axes == op.tensors[op.lead].axes]
        rank = max(len(shapes[name]) for name in alike)
        if not op.has_axis_for(rank, params):
            raise Unsupported(f"its input has no axis for {op.along}")
        axes = {n: op.axes(n, rank if n in alike else len(s), rank) for n, s in shapes.items()}
        lengths: dict[str, int] = {}
        for name, shape in shapes.items():
            for axis, length in _along(axes[name], shape):
                lengths[axis] = length if lengths.get(axis, 1) == 1 else lengths[axis]
        own = {axis: lengths[axis] for axis in axes[op.lead]}
        short = _shortened(own, _whole_axes(op, params, axes[op.lead]), most)
        kept = {axis: range(length) for axis, length in (lengths | short).items()}
        cut = cls(op.lead, axes, shapes, lengths, kept)
        for name in shapes:
            checked_shape(list(cut.kept_shape(name)))
        return cut

    @property
    def full_shape(self) -> Shape:
        return tuple(self.lengths[axis] for axis in self.axes[self.lead])

    def kept_shape(self, name: str) -> Shape:
        return tuple(len(self.kept[axis]) for axis in self.axes[name])

    def around(self, name: str, position: Shape) -> "Cut":
        """As many rows, starting as near to this element of a tensor as they can."""
        kept = dict(self.kept)
        for axis, index in _along(self.axes[name], position):
            start = min(index, self.lengths[axis] - len(kept[axis]))
            kept[axis] = range(start, start + len(kept[axis]))
        return replace(self, kept=kept)

    @property
    def window(self) -> Window:
        return {
            name: tuple(
                slice(self.kept[axis].start, self.kept[axis].stop)
                if length == self.lengths[axis]
                else slice(None)  # it is broadcast
                for axis, length in _along(self.axes[name], shape)
            )
            for name, shape in self.shapes.items()
        }

    def __str__(self) -> str:
        """As an index of the first tensor."""
        rows = ((self.kept[axis], self.lengths[axis]) for axis in self.axes[self.lead])
        parts = (":" if len(kept) == n else f"{kept.start}:{kept.stop}" for kept, n in rows)
        return f"{self.lead}[{', '.join(parts)}]"


def _along(axes: list[str], numbers: Shape) -> list[tuple[str, int]]:
    """As in broadcasting, a tensor with too few axes lacks the leading ones."""
    return list(zip(axes[len(axes) - len(numbers) :], numbers, strict=True))


def _whole_axes(op: Op, params: Mapping[str, Any], axes: list[str]) -> set[str]:
    whole = op.mixed_axes(len(axes), params) | op.fixed_axes
    if not whole and op.tensors[op.lead].masks and len(axes) > 1:
        return {axes[-1]}  # the classes of an op that takes each apart, such as a divergence
    return whole


def _shortened(lengths: Mapping[str, int], whole: set[str], most: int) -> dict[str, int]:
    """Two are kept of an axis if there is room, as one alone would lose its stride."""
    short = dict(lengths)
    *leading, last = [*lengths] or [""]
    steps = [*((axis, 2) for axis in leading), *((axis, 1) for axis in leading), (last, 1)]
    for axis, least in steps:
        size = math.prod(short.values())
        if size > most and axis not in whole:
            short[axis] = min(short[axis], max(least, most // (size // short[axis])))
    return short
