"""Gathers the rows of a run into tables while it goes on."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from opgauge.results.journal import Entry
from opgauge.results.tables import TABLES_OF, table

_ENTRIES_AT_ONCE = 250
"""Rows as Python objects take many times the room that they do in a frame."""


class Collector:
    def __init__(self, kind: str, units: Iterable[str]) -> None:
        """The tables keep the order of the `units`, in whatever order those are done."""
        self.done: set[str] = set()
        self._names = list(TABLES_OF[kind])
        self._positions = {unit: position for position, unit in enumerate(units)}
        self._waiting: list[Entry] = []
        self._pieces: list[dict[str, pd.DataFrame]] = []

    def add(self, entry: Entry) -> None:
        if entry["unit"] in self._positions and entry["unit"] not in self.done:
            self._waiting.append(entry)
            self.done.add(entry["unit"])
        if len(self._waiting) == _ENTRIES_AT_ONCE:
            # In one statement, so that Ctrl-C neither loses rows nor doubles them.
            self._pieces, self._waiting = [*self._pieces, self._piece()], []

    def tables(self) -> dict[str, pd.DataFrame]:
        pieces = [*self._pieces, self._piece()]
        joined = {name: pd.concat([piece[name] for piece in pieces]) for name in self._names}
        return {
            name: frame.sort_index(kind="stable", ignore_index=True)
            for name, frame in joined.items()
        }

    def _piece(self) -> dict[str, pd.DataFrame]:
        """The waiting rows, indexed by the position of their unit."""
        positions = np.array([self._positions[entry["unit"]] for entry in self._waiting], int)
        frames = {}
        for name in self._names:
            rows = [entry.get(name, ()) for entry in self._waiting]
            frame = table(name, (row for each in rows for row in each))
            frames[name] = frame.set_axis(positions.repeat(list(map(len, rows))))
        return frames
