"""A trial is judged a chunk at a time, so that no truth is as large as its tensors."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial, Truths
from opgauge.ops.windows import Window, Windows


@dataclass(frozen=True)
class Chunk:
    """With an empty window, it is the whole trial."""

    trial: Trial
    convention: str | None
    windows: Windows
    window: Window
    wanted: Collection[Quantity] = ()

    @cached_property
    def truths(self) -> Truths:
        return self.trial.truths_in(self.windows, self.window, self.wanted, self.convention)

    @cached_property
    def flushed_truths(self) -> Truths:
        place = self.windows, self.window
        return self.trial.truths_in(*place, self.wanted, self.convention, flushed=True)

    def cut(self, quantity: Quantity, array: Array) -> Array:
        """The chunk's part of a whole result, flat and in float64."""
        if self.window:
            array = self.windows.cut(self.window, quantity.name, array.reshape(self._of(quantity)))
        return array.astype(np.float64, order="C").reshape(-1)

    def places(self, quantity: Quantity) -> Array | None:
        """The flat position of each of the chunk's elements in the whole result, if it is cut."""
        if not self.window:
            return None
        places, shape = np.zeros((), np.intp), self._of(quantity)
        ranges = self.windows.ranges(self.window, quantity.name, shape)
        for own, length in zip(ranges, shape, strict=True):
            places = places[..., None] * length + np.arange(own.start, own.stop)
        return places.reshape(-1)

    def repeats(self, quantity: Quantity) -> bool:
        """Whether the result sums over chunks, so that an earlier one had the same elements."""
        return any(self.window[axis].start for axis in self._summed(quantity))

    def sources(self, quantity: Quantity) -> list[Window]:
        """The windows of all the inputs that its part of the result depends on."""
        if not (summed := self._summed(quantity)):
            return [self.window]
        kept = [axis for axis in self.window if axis not in summed]
        return [each for each in self.windows if all(each[a] == self.window[a] for a in kept)]

    def _summed(self, quantity: Quantity) -> list[str]:
        return self.windows.lacking(quantity.name, self._of(quantity)) if self.window else []

    def _of(self, quantity: Quantity) -> Shape:
        return self.trial.forms(self.convention)[quantity].shape


class Reader(Protocol):
    @property
    def quantity(self) -> Quantity: ...

    def add(self, chunk: Chunk) -> None: ...


def chunks(
    trial: Trial, convention: str | None, *wanted: Quantity, also_plain: bool = False
) -> Iterator[Chunk]:
    """Those that hold new elements of a wanted result."""
    windows = trial.windows(convention, also_plain=also_plain)
    for window in windows:
        chunk = Chunk(trial, convention, windows, window)
        if new := [quantity for quantity in wanted if not chunk.repeats(quantity)]:
            yield Chunk(trial, convention, windows, window, new)


def read(trial: Trial, convention: str | None, readers: Sequence[Reader]) -> None:
    """Shows each chunk to all of the readers, so that its truths are computed once."""
    with np.errstate(all="ignore"):
        for chunk in chunks(trial, convention, *{reader.quantity for reader in readers}):
            for reader in readers:
                if reader.quantity in chunk.wanted:
                    reader.add(chunk)
