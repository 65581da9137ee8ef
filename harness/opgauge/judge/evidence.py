"""All that is amiss with a result that is at fault, and the mildest input that shows it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from opgauge.core.arrays import Array, blocks
from opgauge.core.faults import REACHES, Fault, Kind, Reach
from opgauge.core.quantities import Quantity
from opgauge.judge import reach
from opgauge.judge.chunks import Chunk, chunks
from opgauge.judge.form import faults_of_form, is_measurable
from opgauge.judge.measurement import Measurement, measure_in
from opgauge.judge.stretches import Stretches
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import Conventions, Excerpts, by_conventions
from opgauge.worker.call import Outcome


@dataclass
class Mildest:
    """A wrong element. Its input is its own, or else the largest of those that it needs."""

    element: int = -1
    backward_pass: int = 0
    input: float = math.nan
    expected: float = math.nan
    got: float = math.nan


@dataclass
class Evidence:
    faults: list[Fault]
    """A verdict tells of one, behind which the others could hide."""
    mildest: Mildest

    @property
    def reach(self) -> Reach:
        reaches = (fault.reach for fault in self.faults if fault.worst > 1)
        return min(reaches, key=lambda each: each.rank, default=Reach.UNKNOWN)


def evidence(
    trial: Trial,
    outcome: Outcome,
    quantity: Quantity,
    conventions: Conventions,
    known: Excerpts | None = None,
) -> Evidence:
    forms, arrays = trial.forms(conventions[0]), outcome.arrays.get(quantity, [])
    if quantity not in forms:
        return Evidence([], Mildest())
    with np.errstate(all="ignore"):
        formal = faults_of_form(forms, outcome, quantity)
        faults = [replace(fault, reach=reach.of_call(trial)) for fault in formal]
        if not is_measurable(forms[quantity], arrays):
            return Evidence(faults, Mildest())
        found, measurements = by_conventions(trial, quantity, arrays, conventions, known)
        stretches, candidates, least_ranks = Stretches(measurements[0]), [], []
        for chunk, in_chunk in _in_full(measurements, arrays):
            sizes = reach.demands(chunk, quantity)
            ranks = reach.ranks(trial, sizes)
            least_ranks.append(ranks.min())
            for position, measured in enumerate(in_chunk):
                stretches.mark(position, measured, ranks)
                if measured.wrong.size:
                    candidates.append(_mildest(position, measured, sizes, ranks))
        if found.kind == Kind.TRUNCATED:  # of the whole result, whose elements are within budget
            faults.append(Fault(found.kind, reach=REACHES[min(least_ranks)]))
        faults += stretches.faults(m for _, each in _in_full(measurements, arrays) for m in each)
        if not candidates:
            return Evidence(faults, Mildest())
        _, mildest = min(candidates, key=lambda each: each[0])
        return Evidence(faults, replace(mildest, input=_shown(trial, quantity, mildest)))


def _in_full(
    measurements: list[Measurement], arrays: list[Array]
) -> Iterator[tuple[Chunk, list[Measurement]]]:
    """Chunk by chunk, every element of the arrays, of which these may be excerpts."""
    first = measurements[0]
    for chunk in chunks(first.trial, first.convention, first.quantity, also_plain=True):
        again = (measure_in(chunk, first.quantity, *each) for each in enumerate(arrays))
        yield chunk, list(again) if first.whole else measurements


def oddness(inputs: np.ndarray | float) -> np.ndarray:
    """How far the magnitudes are from 1. An exact 0 is common."""
    with np.errstate(all="ignore"):
        distances = np.nan_to_num(np.abs(np.log(np.abs(inputs))), nan=np.inf, posinf=np.inf)
    return np.where(np.equal(inputs, 0), 1, distances)


def _mildest(
    position: int, measured: Measurement, sizes: Array, ranks: Array
) -> tuple[tuple[float, ...], Mildest]:
    """By reach; a silent fault first where a loud one is excused; then by the most common input.

    Its input is still the magnitude that it demands.
    """
    keys: tuple[Callable[[Array], Array], ...] = (
        lambda at: ranks[at],
        lambda at: ~np.isfinite(measured.got[at]) & (ranks[at] == Reach.EXTREME.rank),
        lambda at: oddness(sizes[at]),
        lambda at: np.fmin(-measured.used[at], np.inf),
    )
    tied, least = measured.wrong, []
    for key in keys:  # each breaks the ties of those before it
        values = key(tied)
        least.append(values.min())
        tied = tied[values == least[-1]]
    element = int(measured.places_of(tied[0]))
    numbers = (float(each[tied[0]]) for each in (sizes, measured.truth.value, measured.got))
    return (*least, position, element), Mildest(element, measured.backward_pass, *numbers)


def _shown(trial: Trial, quantity: Quantity, mildest: Mildest) -> float:
    """The element's own input, or else the first of the magnitude that it demands."""
    if not trial.mixed_axes and trial.follows_lead(quantity):
        return float(trial.lead.flat[mildest.element])
    for _, block in blocks(trial.lead):
        inputs = block.astype(np.float64)
        alike = inputs[np.where(np.isnan(inputs), np.inf, np.abs(inputs)) == mildest.input]
        if alike.size:
            return float(alike[0])
    return mildest.input
