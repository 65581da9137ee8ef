"""The points of the plots of errors, thinned to the largest error in each stretch of the inputs.

A series is `x` and `y` as lists of text, since JSON has no infinity, and perhaps their `labels`.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from opgauge import Results
from opgauge.core.arrays import Array
from opgauge.results.findings import Finding
from opgauge.results.rows import ResultRow, SampleRow, size_of
from opgauge.results.tables import rows_of
from opgauge_reports.html.data.cells import CELL, Json

Cell = tuple[str, str, str]
Samples = dict[Cell, list[SampleRow]]
"""By op, backend and dtype."""
_BINS_IN_A_UNIT = 3
"""Of asinh(log10|x|), the scale of the axis, which has the most room around 1."""
_FINE_BINS_IN_A_UNIT = 12
_MOST_SIZES = 60


def samples_of(results: Results) -> Samples:
    found: Samples = {}
    for row in rows_of(results.table("samples"), SampleRow):
        found.setdefault((row.op, row.backend, row.dtype), []).append(row)
    return found


def texts(values: Any, digits: int = 3) -> list[str]:
    return [f"{x:.{digits}g}" for x in np.asarray(values, float).tolist()]


def by_input(inputs: Array, errors: Array, bins_in_a_unit: int = _BINS_IN_A_UNIT) -> Json:
    """An error that is not finite has a bin of its own, so that it hides no other."""
    kept = ~np.isnan(inputs)
    inputs, errors = inputs[kept], errors[kept]
    exponents = np.log10(np.clip(np.abs(inputs), 5e-324, 1e308))
    bins = np.sign(inputs) * (100 + np.round(np.arcsinh(exponents) * bins_in_a_unit))
    bins += 0.5 * ~np.isfinite(errors)
    order = np.lexsort((-errors, bins))
    worst = order[np.unique(bins[order], return_index=True)[1]]
    return {"x": texts(inputs[worst]), "y": texts(errors[worst], 2)}


def errors(samples: Samples) -> list[Json]:
    """In ulps, for each quantity of each cell."""
    found = []
    for cell, rows in samples.items():
        for quantity in dict.fromkeys(row.quantity for row in rows):
            own = [row for row in rows if row.quantity == quantity and row.case != "surface"]
            points = by_input(_joined(r.input for r in own), _joined(r.ulps for r in own))
            if points["x"]:
                found.append({**dict(zip(CELL, cell, strict=True)), "quantity": quantity, **points})
    return found


def _joined(arrays: Iterable[Any]) -> Array:
    return np.concatenate([[], *arrays])


class WhereItFails:
    """A finding's errors in budgets, beside those of the results that are right."""

    def __init__(self, frame: pd.DataFrame, samples: Samples) -> None:
        self._samples = samples
        sound = frame[frame["verdict"].isin(["accurate", "loose"]) & ~frame["fails"]]
        self._positions = sound.groupby(CELL, sort=False).indices
        names = ("input", "budget_used", "case", "shape", "sizes")
        self._sound = {name: sound[name].to_numpy() for name in names}

    def of(self, part: Finding) -> Json:
        """Of a finding in one dtype. Only `size` is there for every kind of fault."""
        cell = (part.worst.op, part.worst.backend, part.worst.dtype)
        positions = self._positions.get(cell, [])
        sound = {name: column[positions] for name, column in self._sound.items()}
        keys = {(row.case, row.quantity) for row in part.rows}
        sampled = [
            sample
            for sample in self._samples.get(cell, ())
            if (sample.case, sample.quantity) in keys and np.size(sample.budget_used) > 1
        ]
        return {
            "input": _by_input(part.rows, sampled, sound),
            "position": _by_position(part.mildest, sampled),
            "size": _by_size(part.rows, sound),
        }


def _by_input(
    rows: Sequence[ResultRow], sampled: Sequence[SampleRow], sound: dict[str, Array]
) -> Json | None:
    inputs = _joined([[row.input for row in rows], *(sample.input for sample in sampled)])
    used = _joined([[row.budget_used for row in rows], *(s.budget_used for s in sampled)])
    is_wrong = (used > 1) | (np.arange(used.size) < len(rows))
    wrong = by_input(inputs[is_wrong], used[is_wrong], _FINE_BINS_IN_A_UNIT)
    inputs, used = (
        _joined([own[~is_wrong], sound[name]])
        for name, own in (("input", inputs), ("budget_used", used))
    )
    right = by_input(inputs, used, _FINE_BINS_IN_A_UNIT)
    return {"wrong": wrong, "right": right} if wrong["x"] else None


def _by_position(row: ResultRow, sampled: Sequence[SampleRow]) -> Json | None:
    for sample in sampled:
        elements, used = np.asarray(sample.element), np.asarray(sample.budget_used)
        if (sample.case, sample.quantity) == (row.case, row.quantity) and np.any(used > 1):
            return {
                name: {"x": texts(elements[kept], 12), "y": texts(used[kept], 2)}
                for name, kept in (("wrong", used > 1), ("right", used <= 1))
            }
    return None


def _by_size(rows: Sequence[ResultRow], sound: dict[str, Array]) -> Json:
    wrong = ((r.size, math.inf if r.element < 0 else r.budget_used, r.case) for r in rows)
    sizes = map(size_of, sound["shape"], sound["sizes"])
    right = zip(sizes, np.nan_to_num(sound["budget_used"]).tolist(), sound["case"], strict=True)
    return {"wrong": _worst_of_each_size(wrong), "right": _worst_of_each_size(right)}


def _worst_of_each_size(cases: Iterable[tuple[int, float, str]]) -> Json:
    worst = list({case[0]: case for case in sorted(cases)}.values())
    worst = worst[:: 1 + len(worst) // _MOST_SIZES]
    sizes, used, names = zip(*worst, strict=True) if worst else ((), (), ())
    return {"x": texts(sizes, 12), "y": texts(used, 2), "labels": names}
