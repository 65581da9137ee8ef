"""The lengths that a reference's axes take."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from opgauge.cases.model import MAX_ELEMENTS, MAX_RANK
from opgauge.cases.selection import as_list
from opgauge.core.errors import UsageError, unknown
from opgauge.ops.inputs import Inputs, axes_of, class_axes

Sizes = dict[str, int]
Allowed = Mapping[str, Sequence[int]]
"""By axis, the only lengths that it may have."""
THOUSANDS = 4099
# Odd and all different, so that a kernel cannot take one axis for another.
_ROWS = (37, 13, 19)
_BATCHES = (5, 7, 3, 9)
_COLUMNS = (67, 43, 29, 23)
_LONE = 1031
_SMALL_ROWS, _SMALL_COLUMNS = 3, 11


def checked_sizes(given: Any, inputs: Inputs) -> dict[str, list[int]]:
    """The user's `sizes`, with the axes that their declaration or a parameter has fixed."""
    if not isinstance(given, Mapping):
        raise UsageError(f"sizes should be a dict like {{'h': [64, 4096]}}, not {given!r:.60}")
    axes = axes_of(inputs)
    allowed = {axis: [int(axis)] for axis in axes if axis.isdecimal()}
    for axis, lengths in given.items():
        if axis not in axes:
            raise UsageError(f"sizes: {unknown('axis', axis, axes)}")
        listed = as_list(lengths)
        is_whole = all(isinstance(n, Integral) and not isinstance(n, bool) for n in listed)
        if not (listed and is_whole and min(listed) > 0):
            raise UsageError(
                f"sizes[{axis!r}] should be whole numbers above 0, not {lengths!r:.40}"
            )
        allowed[axis] = list(map(int, listed))
    for name, each in inputs.items():
        if len(each.axes) > MAX_RANK:
            raise UsageError(f"{name} has more axes than the limit of {MAX_RANK}")
    return allowed


def sizes_text(sizes: Mapping[str, int]) -> str:
    """Of the axes that the user has named."""
    return ",".join(f"{axis}={n}" for axis, n in sizes.items() if axis.isidentifier())


@dataclass(frozen=True)
class Sizer:
    inputs: Inputs
    allowed: Allowed
    max_size: int | None = None

    @property
    def free(self) -> list[str]:
        return [axis for axis in axes_of(self.inputs) if axis not in self.allowed]

    @property
    def rows(self) -> str:
        """The first axis, along which a case is cut if it must be."""
        return next(iter(axes_of(self.inputs)), "")

    def _is_columns(self, axis: str) -> bool:
        is_leading = any(axis in each.axes[:-1] for each in self.inputs.values())
        return axis in class_axes(self.inputs) or not is_leading

    def largest(self, sizes: Sizes) -> int:
        return max(math.prod(each.shape(sizes)) for each in self.inputs.values())

    @property
    def usual(self) -> Sizes:
        is_deep = any(len(each.axes) > 2 for each in self.inputs.values())
        pools = {True: list(_COLUMNS), False: list(_BATCHES if is_deep else _ROWS)}
        wanted = {}
        for axis in axes_of(self.inputs):
            pool = pools[self._is_columns(axis)]
            wanted[axis] = pool.pop(0) if pool else 2
        sizes = self._nearest(wanted)
        if all(len(each.axes) < 2 for each in self.inputs.values()) and self.rows in self.free:
            sizes[self.rows] = _LONE
        return self.within_limit(sizes)

    def beside(self, axis: str, length: int, smallest: bool = False) -> Sizes:
        """With one axis of that length. If it is long, the others are short."""
        if length <= self.usual[axis]:
            return self.usual | {axis: length}
        rows, columns = (2, 3) if smallest else (_SMALL_ROWS, _SMALL_COLUMNS)
        short = {a: columns if self._is_columns(a) else rows for a in axes_of(self.inputs)}
        return self.within_limit(self._nearest(short) | {axis: length})

    def others(self) -> Iterator[tuple[str, Sizes]]:
        """Each other length of each axis in turn, and then powers of two, for the fast paths."""
        usual = self.usual
        for axis in usual:
            shortest = 3 if axis in class_axes(self.inputs) else 1
            for length in self.allowed.get(axis, (shortest, THOUSANDS)):
                if length != usual[axis]:
                    yield axis, self.beside(axis, length)
        powers = {axis: 2 ** round(math.log2(usual[axis])) for axis in self.free}
        yield "", self.within_limit(usual | powers)

    def halved(self, sizes: Sizes) -> Sizes | None:
        """The longest free axis gives way first. Of the user's own sizes, only the rows do."""
        long = [axis for axis in self.free if sizes[axis] > 3]
        axis = max(long, key=sizes.__getitem__, default=self.rows)
        if sizes.get(axis, 1) == 1 or not axis.isidentifier():
            return None
        return sizes | {axis: (sizes[axis] + 1) // 2}

    def _nearest(self, wanted: Sizes) -> Sizes:
        return {
            axis: min(self.allowed.get(axis, [n]), key=lambda each: abs(math.log(each / n)))
            for axis, n in wanted.items()
        }

    def within_limit(self, sizes: Sizes) -> Sizes:
        limit = min(self.max_size or MAX_ELEMENTS, MAX_ELEMENTS)
        while self.largest(sizes) > limit:
            if not (long := [axis for axis in self.free if sizes[axis] > 1]):
                raise UsageError(
                    f"at {sizes_text(sizes) or 'these sizes'} an input has {self.largest(sizes):,} "
                    f"elements, which is past the limit of {limit:,}; choose smaller sizes"
                )
            axis = max(long, key=sizes.__getitem__)
            sizes = sizes | {axis: (sizes[axis] + 1) // 2}
        return sizes
