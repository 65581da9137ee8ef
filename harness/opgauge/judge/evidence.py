"""All that is amiss with a result that is at fault, and the mildest input that shows it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from opgauge.core.faults import Fault, Kind, Reach
from opgauge.core.quantities import Quantity
from opgauge.judge import reach
from opgauge.judge.form import faults_of_form
from opgauge.judge.measurement import Measurement
from opgauge.judge.stretches import stretches
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import Conventions, by_conventions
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
    trial: Trial, outcome: Outcome, quantity: Quantity, conventions: Conventions
) -> Evidence:
    truths = trial.truths(conventions[0])
    if quantity not in truths:
        return Evidence([], Mildest())
    with np.errstate(all="ignore"):
        formal, arrays = faults_of_form(truths, outcome, quantity), outcome.arrays.get(quantity, [])
        faults = [replace(fault, reach=reach.of_call(trial)) for fault in formal]
        size = truths[quantity][0].value.size
        if not (
            size and arrays and all(a.size == size and a.dtype.kind in "fViub" for a in arrays)
        ):
            return Evidence(faults, Mildest())
        found, measurements = by_conventions(trial, quantity, arrays, conventions)
        is_alike = trial.truths()[quantity][0].value.size == size  # a convention may reshape it
        sizes = reach.demands(trial, quantity)
        sizes = sizes if is_alike else np.full(size, sizes.max(initial=0))
        ranks = reach.ranks(trial, sizes)
        if found.kind == Kind.TRUNCATED:  # of the whole result, whose elements are within budget
            faults.append(Fault(found.kind, reach=reach.REACHES[ranks.min()]))
        candidates = [_mildest(each, sizes, ranks) for each in measurements if each.wrong.size]
        _, mildest = min(candidates, key=lambda each: each[0], default=((), Mildest()))
        return Evidence(faults + stretches(measurements, ranks), mildest)


def oddness(inputs: np.ndarray | float) -> np.ndarray:
    """How far the magnitudes are from 1. An exact 0 is common."""
    with np.errstate(all="ignore"):
        distances = np.nan_to_num(np.abs(np.log(np.abs(inputs))), nan=np.inf, posinf=np.inf)
    return np.where(np.equal(inputs, 0), 1, distances)


def _mildest(
    measured: Measurement, sizes: np.ndarray, ranks: np.ndarray
) -> tuple[tuple[float, ...], Mildest]:
    """By reach; a silent fault first where a loud one is excused; then by the most common input."""
    wrong, trial = measured.wrong, measured.trial
    is_excusable = ~np.isfinite(measured.got[wrong]) & (ranks[wrong] == Reach.EXTREME.rank)
    keys = (ranks[wrong], is_excusable, oddness(sizes[wrong]), -measured.used[wrong])
    first = np.lexsort(keys[::-1])[0]
    element, inputs = int(wrong[first]), trial.lead.astype(np.float64).ravel()
    is_alone = not trial.mixed_axes
    if is_alone and trial.follows_lead(measured.quantity):
        shown = inputs[element]
    else:
        alike = inputs[np.nan_to_num(np.abs(inputs), nan=np.inf, posinf=np.inf) == sizes[element]]
        shown = alike[0] if alike.size else sizes[element]
    numbers = map(float, (shown, measured.truth.value[element], measured.got[element]))
    return tuple(key[first] for key in keys), Mildest(element, measured.backward_pass, *numbers)
