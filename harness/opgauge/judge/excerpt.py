"""The few elements of a large result that decide its verdict, gathered chunk by chunk.

Each chunk gives its extremes, so the verdict, the worst element and the counts are those of the
whole. A clue rests on medians and shares, for which an even sample is kept too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import Chunk
from opgauge.judge.measurement import Counts, Measurement, measure_in
from opgauge.judge.truncation import cut_short
from opgauge.ops.answer import Kink

SAMPLE = 2**14
"""The most elements in a sample."""
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Its multiples spread evenly, whatever the period of the places."""
_OWN = ("places", "got", "errors", "used", "flushed")
_OF_TRUTH = ("value", "accurate", "budget", "hardware")
Columns = dict[str, Array]


class Reading:
    """Measures the arrays that an outcome has for a quantity: whole, or else as excerpts."""

    def __init__(
        self, quantity: Quantity, arrays: Sequence[Array], kept: Array | None = None
    ) -> None:
        """An excerpt also has the elements at the `kept` places."""
        self.quantity, self._arrays, self._kept = quantity, arrays, kept
        self._whole: list[Measurement] = []
        self._excerpts: dict[int, _Excerpt] = {}

    def add(self, chunk: Chunk) -> None:
        for position, array in enumerate(self._arrays):
            measured = measure_in(chunk, self.quantity, position, array)
            if chunk.window:
                self._excerpts.setdefault(position, _Excerpt()).add(measured, self._kept)
            else:
                self._whole.append(measured)

    def measurements(self) -> list[Measurement]:
        return self._whole or [excerpt.joined() for excerpt in self._excerpts.values()]


class _Excerpt:
    def __init__(self) -> None:
        self._extremes: list[Columns] = []
        self._wrong, self._inexact = _Sample(), _Sample()
        self._counts = Counts(0, 0)

    def add(self, measured: Measurement, kept: Array | None) -> None:
        columns, cut = _columns(measured), cut_short(measured)
        self._counts = Counts(self._counts.failed + measured.failed, self._counts.cut + cut.size)
        if measured.size <= SAMPLE:
            self._extremes.append(columns)
        else:
            self._extremes.append(_taken(columns, np.r_[tuple(_extremes(measured, cut))]))
            # Truncation is told by the share of the inexact ones, which must not be favoured.
            self._wrong.add(columns, np.setdiff1d(measured.wrong, cut, assume_unique=True))
            if measured.truth.format.bits <= 16:
                self._inexact.add(columns, np.flatnonzero(measured.got != measured.truth.value))
        if kept is not None:
            self._extremes.append(_taken(columns, np.flatnonzero(np.isin(columns["places"], kept))))
        self._pattern = _with_columns(measured, _taken(columns, np.arange(0)))

    def joined(self) -> Measurement:
        columns = _joined([*self._extremes, *self._wrong.parts, *self._inexact.parts])
        _, in_order = np.unique(columns["places"], return_index=True)
        return replace(_with_columns(self._pattern, _taken(columns, in_order)), whole=self._counts)


class _Sample:
    """All of the elements that it is given, until there are too many; then an even share."""

    def __init__(self) -> None:
        self.parts: list[Columns] = []
        self._halvings = 0

    def add(self, columns: Columns, indices: Array) -> None:
        if indices.size:
            self.parts.append(_taken(columns, indices[self._keeps(columns["places"][indices])]))
        while sum(part["places"].size for part in self.parts) > SAMPLE:
            self._halvings += 1
            columns = _joined(self.parts)
            self.parts = [_taken(columns, np.flatnonzero(self._keeps(columns["places"])))]

    def _keeps(self, places: Array) -> Array:
        return places.astype(np.uint64) * _GOLDEN <= np.uint64((2**64 - 1) >> self._halvings)


def _extremes(measured: Measurement, cut: Array) -> Iterator[Array | np.intp | int]:
    """The positions at which each maximum or minimum that a verdict takes is reached."""
    truth, wrong = measured.truth, measured.wrong
    yield from (measured.used.argmax(), measured.used.argmin())
    yield measured.inexactness.argmax()
    yield np.fmax(measured.inaccuracies, 0).argmax()
    if truth.kink:
        yield truth.clearest_kink
    if cut.size:
        yield cut[measured.ulps_at(cut).argmax()]
    if wrong.size:
        yield from (wrong[0], measured.contenders, wrong[np.abs(truth.value[wrong]).argmin()])
    if wrong.size and measured.is_paired:
        inputs = measured.inputs(wrong)
        yield wrong[[inputs.argmin(), inputs.argmax()]]


def _columns(measured: Measurement) -> Columns:
    truth = measured.truth
    columns = {name: getattr(measured, name) for name in _OWN}
    columns |= {name: getattr(truth, name) for name in _OF_TRUTH}
    columns["judged"] = True if truth.judged is None else truth.judged
    columns["on_kink"] = truth.kink.where if truth.kink else False
    columns["unit"] = truth.kink.unit if truth.kink else 1.0
    return {name: np.broadcast_to(each, measured.got.shape) for name, each in columns.items()}


def _with_columns(pattern: Measurement, columns: Columns) -> Measurement:
    """Its errors are known, so its truth needs nothing that only finding them does."""
    kink = Kink(columns["on_kink"], np.nan, np.nan, columns["unit"])
    truth = replace(
        pattern.truth,
        **{name: columns[name] for name in _OF_TRUTH},  # type: ignore[arg-type]
        remainder=None,
        kink=kink if kink.where.any() else None,
        judged=columns["judged"],
    )
    return replace(pattern, truth=truth, **{name: columns[name] for name in _OWN})  # type: ignore[arg-type]


def _taken(columns: Columns, indices: Array) -> Columns:
    return {name: column[indices] for name, column in columns.items()}


def _joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
