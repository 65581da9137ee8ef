"""Which elements of a result are wrong, and in what way. A baseline accepts just those."""

from collections.abc import Iterator, Sequence

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import Fault, Kind, Reach
from opgauge.judge.measurement import Measurement
from opgauge.judge.reach import REACHES

NEAR_THE_EDGE = 0.5
"""Of the budget. Past this, rounding on another CPU may carry an error over it."""
_MOST_STRETCHES = 256


def stretches(measurements: Sequence[Measurement], ranks: Array) -> list[Fault]:
    """Of all the results for one quantity, given the rank of each element's reach.

    Elements near the edge of the budget have stretches too, whose `worst` is at most 1.
    """
    worst: dict[Kind, Array] = {}
    for measurement in measurements:
        used = np.where(np.isnan(measurement.used), np.inf, measurement.used)
        is_notable = used > NEAR_THE_EDGE
        for kind, mask in measurement.kinds().items():
            if (mask & is_notable).any():
                worst[kind] = np.maximum(worst.get(kind, 0), np.where(mask, used, 0))
    trial, order = measurements[0].trial, None
    if worst and trial.op.elementwise and trial.follows_lead(measurements[0].quantity):
        order = np.argsort(trial.lead.astype(np.float64), axis=None, kind="stable")
    found: list[Fault] = []
    ranks = ranks if order is None else ranks[order]
    for kind, used in worst.items():
        used = used if order is None else used[order]
        for rank in np.unique(ranks[used > 1]):
            found += _runs(kind, used, (used > 1) & (ranks == rank), REACHES[rank])
        found += _runs(kind, used, (used > NEAR_THE_EDGE) & (used <= 1), Reach.UNKNOWN)
    return found


def _runs(kind: Kind, used: Array, chosen: Array, reach: Reach) -> Iterator[Fault]:
    """Runs of chosen elements. If there are too many, those that lie closest are joined."""
    positions = np.flatnonzero(chosen)
    if not positions.size:
        return
    gaps = np.diff(positions)
    cuts = np.flatnonzero(gaps > 1)
    cuts = np.sort(cuts[np.argsort(-gaps[cuts], kind="stable")[: _MOST_STRETCHES - 1]])
    starts, ends = np.r_[0, cuts + 1], np.r_[cuts, positions.size - 1]
    worst = np.maximum.reduceat(used[positions], starts)
    columns = (positions[starts], positions[ends], ends - starts + 1, worst)
    for first, last, count, largest in zip(*(each.tolist() for each in columns), strict=True):
        yield Fault(kind, "", first, last, count, largest, reach)
