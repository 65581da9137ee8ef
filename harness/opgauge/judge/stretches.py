"""Which elements of a result are wrong, and in what way. A baseline accepts just those."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from opgauge.core.arrays import Array, blocks
from opgauge.core.faults import REACHES, Fault, Kind, Reach
from opgauge.judge.measurement import Measurement
from opgauge.judge.ordering import places_in_order

NEAR_THE_EDGE = 0.5
"""Of the budget. Past this, rounding on another CPU may carry an error over it."""
_MOST_STRETCHES = 256
_KINDS = (Kind.NAN, Kind.INFINITE, Kind.HIDDEN, Kind.ZERO, Kind.INEXACT)
_NEAR, _WRONG = 1, 2
"""An element's mark. That of a wrong one has the rank of its reach added."""
_MARKS = {_WRONG + rank: reach for rank, reach in enumerate(REACHES)} | {_NEAR: Reach.UNKNOWN}


class Stretches:
    """Of all the results for one quantity, which are first marked and then read again.

    Elements near the edge of the budget have stretches too, whose `worst` is at most 1.
    """

    def __init__(self, example: Measurement) -> None:
        self._trial, self._quantity, self._size = example.trial, example.quantity, example.size
        self._marks: dict[Kind, Array] = {}
        self._first_seen: dict[Kind, tuple[int, int]] = {}

    def mark(self, position: int, measured: Measurement, ranks: Array) -> None:
        """Of the result at `position`, given the rank of each element's reach."""
        for kind, indices, used in _notable(measured):
            places = self._places(measured, indices)
            if kind not in self._marks:
                self._marks[kind] = np.zeros(self._size, np.uint8)
            marks = np.where(used > 1, _WRONG + ranks[indices], _NEAR)
            self._marks[kind][places] = np.maximum(self._marks[kind][places], marks)
            seen = position, _KINDS.index(kind)
            self._first_seen[kind] = min(self._first_seen.get(kind, seen), seen)

    def faults(self, measurements: Iterable[Measurement]) -> list[Fault]:
        """The `measurements` are those that were marked."""
        kinds = sorted(self._marks, key=self._first_seen.__getitem__)
        runs = {(kind, mark): _runs(self._marks[kind], mark) for kind in kinds for mark in _MARKS}
        runs = {key: each for key, each in runs.items() if each[0].size}
        worst = {key: np.zeros(firsts.size) for key, (firsts, _, _) in runs.items()}
        for measured in measurements if runs else ():
            for kind, indices, used in _notable(measured):
                places = self._places(measured, indices)
                marks = self._marks[kind][places]
                for key in (key for key in runs if key[0] == kind):
                    chosen = marks == key[1]
                    run = np.searchsorted(runs[key][0], places[chosen], "right") - 1
                    np.maximum.at(worst[key], run, used[chosen])
        return [
            Fault(kind, "", first, last, count, largest, _MARKS[mark])
            for (kind, mark), columns in runs.items()
            for first, last, count, largest in zip(
                *(each.tolist() for each in (*columns, worst[kind, mark])), strict=True
            )
        ]

    def _places(self, measured: Measurement, indices: Array) -> Array:
        places = measured.places_of(indices)
        return places if self._by_input is None else self._by_input[places]

    @cached_property
    def _by_input(self) -> Array | None:
        """An elementwise op's elements are counted in the order of their inputs."""
        trial = self._trial
        if not (trial.op.elementwise and trial.follows_lead(self._quantity)):
            return None
        return places_in_order(trial.lead)


def _notable(measured: Measurement) -> Iterator[tuple[Kind, Array, Array]]:
    """By kind, the elements near or past the edge, with how much of the budget they use."""
    indices = np.flatnonzero(~(measured.used <= NEAR_THE_EDGE))
    used = measured.used[indices]
    used[np.isnan(used)] = np.inf
    for kind, mask in measured.kinds(indices).items():
        if mask.any():
            yield kind, indices[mask], used[mask]


def _runs(marks: Array, mark: int) -> tuple[Array, Array, Array]:
    """The first, the last and the count of each. If there are too many, the closest are joined."""
    firsts = lasts = counts = np.empty(0, np.intp)
    for start, block in blocks(marks):
        if (found := start + np.flatnonzero(block == mark)).size:
            firsts, lasts = np.concatenate([firsts, found]), np.concatenate([lasts, found])
            counts, gaps = np.concatenate([counts, np.ones_like(found)]), firsts[1:] - lasts[:-1]
            cuts = np.flatnonzero(gaps > 1)
            cuts = np.sort(cuts[np.argsort(-gaps[cuts], kind="stable")[: _MOST_STRETCHES - 1]])
            starts, ends = np.append(0, cuts + 1), np.append(cuts, firsts.size - 1)
            firsts, lasts, counts = firsts[starts], lasts[ends], np.add.reduceat(counts, starts)
    return firsts, lasts, counts
